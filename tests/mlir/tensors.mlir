// Tensors, with the ways in which one can outlive the operation that would overwrite it.
#same = affine_map<(d0, d1) -> (d0, d1)>
#flipped = affine_map<(d0, d1) -> (d1, d0)>
#row = affine_map<(d0, d1) -> (d0)>
!square = tensor<4x4xf32>

func.func @matmul(%A: tensor<5x7xf32>, %B: tensor<7x6xf32>) -> tensor<5x6xf32> {
  %zero = arith.constant 0.0 : f32
  %0 = tensor.empty() : tensor<5x6xf32>
  %1 = linalg.fill ins(%zero : f32) outs(%0 : tensor<5x6xf32>) -> tensor<5x6xf32>
  %2 = linalg.matmul ins(%A, %B : tensor<5x7xf32>, tensor<7x6xf32>) outs(%1 : tensor<5x6xf32>) -> tensor<5x6xf32>
  return %2 : tensor<5x6xf32>
}

func.func @reused(%A: !square, %B: !square) -> (!square, !square, !square) {
  %0 = linalg.matmul ins(%A, %B : !square, !square) outs(%A : !square) -> !square
  %1 = linalg.matmul ins(%B, %A : !square, !square) outs(%0 : !square) -> !square
  %2 = linalg.matmul ins(%1, %1 : !square, !square) outs(%1 : !square) -> !square
  %3 = linalg.generic {indexing_maps = [#flipped, #same], iterator_types = ["parallel", "parallel"]}
      ins(%2 : !square) outs(%2 : !square) {
  ^bb0(%in: f32, %out: f32):
    %4 = arith.subf %in, %out : f32
    linalg.yield %4 : f32
  } -> !square
  return %0, %3, %1 : !square, !square, !square
}

func.func @exchanged(%A: !square, %B: !square) -> (!square, !square) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %start = linalg.add ins(%A, %B : !square, !square) outs(%A : !square) -> !square
  %r:2 = scf.for %i = %c0 to %c3 step %c1 iter_args(%p = %start, %q = %start) -> (!square, !square) {
    %line = tensor.extract_slice %start[%i, 0] [1, 4] [1, 1] : !square to tensor<4xf32>
    %next = tensor.insert_slice %line into %p[0, %i] [4, 1] [1, 1] : tensor<4xf32> into !square
    %copy = bufferization.alloc_tensor() copy(%q) : !square
    %other = bufferization.alloc_tensor() copy(%next) : !square
    scf.yield %copy, %other : !square, !square
  }
  return %r#0, %r#1 : !square, !square
}

func.func @ragged_tiles(%A: tensor<7x5xi32>, %B: tensor<5x4xi32>, %C: tensor<7x4xi32>) -> tensor<7x4xi32> {
  %0 = scf.forall (%t) in (3) shared_outs(%out = %C) -> (tensor<7x4xi32>) {
    %first = affine.apply affine_map<(d0) -> (d0 * 3)>(%t)
    %rows = affine.min affine_map<(d0) -> (3, 7 - d0 * 3)>(%t)
    %a = tensor.extract_slice %A[%first, 0] [%rows, 5] [1, 1] : tensor<7x5xi32> to tensor<?x5xi32>
    %c = tensor.extract_slice %out[%first, 0] [%rows, 4] [1, 1] : tensor<7x4xi32> to tensor<?x4xi32>
    %1 = linalg.matmul ins(%a, %B : tensor<?x5xi32>, tensor<5x4xi32>) outs(%c : tensor<?x4xi32>) -> tensor<?x4xi32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %1 into %out[%first, 0] [%rows, 4] [1, 1] : tensor<?x4xi32> into tensor<7x4xi32>
    }
  }
  return %0 : tensor<7x4xi32>
}

func.func @layers(%x: tensor<1x6x7x2xi8>, %w: tensor<2x3x2x3xi8>) -> tensor<6x2xi32> {
  %pad = arith.constant -3 : i8
  %zero = arith.constant 0 : i32
  %padded = tensor.pad %x low[0, 1, 0, 0] high[0, 1, 2, 0] {
  ^bb0(%n: index, %h: index, %v: index, %c: index):
    tensor.yield %pad : i8
  } : tensor<1x6x7x2xi8> to tensor<1x8x9x2xi8>
  %0 = tensor.empty() : tensor<1x4x5x3xi32>
  %1 = linalg.fill ins(%zero : i32) outs(%0 : tensor<1x4x5x3xi32>) -> tensor<1x4x5x3xi32>
  %2 = linalg.conv_2d_nhwc_hwcf {strides = dense<[2, 1]> : tensor<2xi64>, dilations = dense<[1, 2]> : tensor<2xi64>}
      ins(%padded, %w : tensor<1x8x9x2xi8>, tensor<2x3x2x3xi8>) outs(%1 : tensor<1x4x5x3xi32>) -> tensor<1x4x5x3xi32>
  %window = tensor.empty() : tensor<2x3xi32>
  %least = arith.constant dense<-100000> : tensor<1x2x2x3xi32>
  %3 = linalg.pooling_nhwc_max {strides = dense<2> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}
      ins(%2, %window : tensor<1x4x5x3xi32>, tensor<2x3xi32>) outs(%least : tensor<1x2x2x3xi32>) -> tensor<1x2x2x3xi32>
  %4 = tensor.collapse_shape %3 [[0, 1, 2, 3]] : tensor<1x2x2x3xi32> into tensor<12xi32>
  %5 = tensor.expand_shape %4 [[0, 1]] output_shape [6, 2] : tensor<12xi32> into tensor<6x2xi32>
  return %5 : tensor<6x2xi32>
}

func.func @rearranged(%A: tensor<2x3x4xf32>, %B: tensor<4x3x2xf32>) -> (tensor<4x2xf32>, tensor<4x5xf32>) {
  %0 = tensor.empty() : tensor<4x2x3xf32>
  %1 = linalg.transpose ins(%A : tensor<2x3x4xf32>) outs(%0 : tensor<4x2x3xf32>) permutation = [2, 0, 1]
  %ones = arith.constant dense<1.0> : tensor<4x2x2xf32>
  %2 = linalg.batch_matmul ins(%1, %B : tensor<4x2x3xf32>, tensor<4x3x2xf32>) outs(%ones : tensor<4x2x2xf32>) -> tensor<4x2x2xf32>
  %start = arith.constant dense<[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0], [7.0, 8.0]]> : tensor<4x2xf32>
  %3 = linalg.reduce { arith.addf } ins(%2 : tensor<4x2x2xf32>) outs(%start : tensor<4x2xf32>) dimensions = [1]
  %low = arith.constant dense<"0x000080FF000080FF000080FF0000803F"> : tensor<4xf32>
  %4 = linalg.reduce ins(%3 : tensor<4x2xf32>) outs(%low : tensor<4xf32>) dimensions = [1]
    (%in: f32, %most: f32) {
      %6 = arith.maximumf %in, %most : f32
      linalg.yield %6 : f32
    }
  %wide = tensor.empty() : tensor<4x5xf32>
  %5 = linalg.broadcast ins(%4 : tensor<4xf32>) outs(%wide : tensor<4x5xf32>) dimensions = [1]
  return %3, %5 : tensor<4x2xf32>, tensor<4x5xf32>
}

func.func @best(%A: tensor<3x6xf32>) -> (tensor<3xf32>, tensor<3xi32>) {
  %low = arith.constant dense<0xFF800000> : tensor<3xf32>
  %none = arith.constant dense<-1> : tensor<3xi32>
  %r:2 = linalg.generic {indexing_maps = [#same, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%A : tensor<3x6xf32>) outs(%low, %none : tensor<3xf32>, tensor<3xi32>) {
  ^bb0(%in: f32, %most: f32, %place: i32):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i32
    %is_more = arith.cmpf ogt, %in, %most : f32
    %0 = arith.select %is_more, %in, %most : f32
    %1 = arith.select %is_more, %here, %place : i32
    linalg.yield %0, %1 : f32, i32
  } -> (tensor<3xf32>, tensor<3xi32>)
  return %r#0, %r#1 : tensor<3xf32>, tensor<3xi32>
}
