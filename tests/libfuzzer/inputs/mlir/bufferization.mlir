func.func @f(%A: memref<2x3xf16>, %B: memref<4x3xf16>) {
  %a = bufferization.to_tensor %A : memref<2x3xf16>
  %k = arith.constant dense<"0x003C0040004200440045007C"> : tensor<2x3xf16>
  %j = tensor.concat dim(0) %a, %k : (tensor<2x3xf16>, tensor<2x3xf16>) -> tensor<4x3xf16>
  %m = bufferization.to_memref %j : memref<4x3xf16>
  memref.copy %m, %B : memref<4x3xf16> to memref<4x3xf16>
  return
}
