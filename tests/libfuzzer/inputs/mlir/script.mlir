func.func @f(%A: memref<6x8xf32>, %B: memref<8x4xf32>, %C: memref<6x4xf32>) {
  linalg.matmul ins(%A, %B : memref<6x8xf32>, memref<8x4xf32>) outs(%C : memref<6x4xf32>)
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root
    %tiled, %loops:2 = transform.structured.tile_using_for %op tile_sizes [0, 3, 4] interchange = [0, 2, 1]
    %init, %fill, %split, %sum = transform.structured.split_reduction %tiled {split_factor = 2, inner_parallel}
    transform.structured.vectorize %op
    transform.yield
  }
}
