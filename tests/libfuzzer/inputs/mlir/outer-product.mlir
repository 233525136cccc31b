func.func @f(%x: memref<4xf32>, %C: memref<4x4xf32>) {
  %c0 = arith.constant 0 : index
  %v = vector.load %x[%c0] : memref<4xf32>, vector<4xf32>
  %p = vector.outerproduct %v, %v : vector<4xf32>, vector<4xf32>
  %q = vector.outerproduct %v, %v, %p {kind = #vector.kind<add>} : vector<4xf32>, vector<4xf32>
  vector.store %q, %C[%c0, %c0] : memref<4x4xf32>, vector<4x4xf32>
  return
}
