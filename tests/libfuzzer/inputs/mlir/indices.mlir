// {sizes={n=3, A={24}}}
func.func @f(%n: index, %A: memref<?xi32>, %B: memref<4x6xi32>) {
  %c2 = arith.constant 2 : index
  %R = memref.reinterpret_cast %A to offset: [0], sizes: [4, 6], strides: [6, 1] : memref<?xi32> to memref<4x6xi32>
  %S = memref.cast %B : memref<4x6xi32> to memref<?x6xi32>
  affine.for %i = 0 to affine_map<()[s0] -> (s0 * 8)>()[%n] {
    %d:2 = affine.delinearize_index %i into (4, 6) : index, index
    %l = affine.linearize_index [%d#0, %d#1] by (4, 6) : index
    %q = arith.ceildivsi %l, %c2 : index
    %h = arith.shrui %q, %c2 : index
    %x = memref.load %R[%h, %d#1] : memref<4x6xi32>
    %w = arith.index_cast %q : index to i32
    %y = arith.remui %x, %w : i32
    memref.store %y, %S[%d#0, %d#1] : memref<?x6xi32>
  }
  return
}
