func.func @f(%x: f32) {
  %m = tensor.empty() : memref<4xf32>
  linalg.fill ins(%x : f32) outs(%m : memref<4xf32>)
  return
}
