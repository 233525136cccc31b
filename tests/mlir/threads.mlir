// Each block reverses its row through shared memory, twice over, and adds what each thread first read.
func.func @mirror(%X: memref<4x32xf32>, %Y: memref<4x32xf32>) {
  affine.parallel (%row) = (0) to (4) {
    %line = memref.alloc() : memref<32xf32, #gpu.address_space<workgroup>>
    affine.parallel (%t) = (0) to (32) {
      %mine = affine.load %X[%row, %t] : memref<4x32xf32>
      %last = affine.for %pass = 0 to 2 iter_args(%v = %mine) -> (f32) {
        affine.store %v, %line[%t] : memref<32xf32, #gpu.address_space<workgroup>>
        gpu.barrier
        %other = affine.load %line[31 - %t] : memref<32xf32, #gpu.address_space<workgroup>>
        gpu.barrier // before the next pass overwrites the line
        %sum = arith.addf %other, %mine : f32
        affine.yield %sum : f32
      }
      affine.store %last, %Y[%row, %t] : memref<4x32xf32>
    }
  }
  return
}
