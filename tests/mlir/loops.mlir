// Loops on memrefs. Each function here, and in the files beside this one, is run by MLIR too.
#shifted = affine_map<(d0) -> (d0 + 1)>
#band = affine_set<(d0, d1) : (d0 - d1 + 1 >= 0, d1 - d0 + 1 >= 0)>

func.func @rows(%A: memref<5x6xf32>, %x: memref<6xf32>, %y: memref<5xf32>) {
  %zero = arith.constant 0.0 : f32
  affine.for %i = 0 to 5 {
    %sum = affine.for %j = 0 to 6 iter_args(%partial = %zero) -> (f32) {
      %a = affine.load %A[%i, %j] : memref<5x6xf32>
      %b = affine.load %x[%j] : memref<6xf32>
      %product = arith.mulf %a, %b : f32
      %next = arith.addf %partial, %product : f32
      affine.yield %next : f32
    }
    affine.store %sum, %y[%i] : memref<5xf32>
  }
  return
}

func.func @transpose_in_place(%A: memref<5x5xf32>) {
  affine.for %i = 0 to 5 {
    affine.for %j = #shifted(%i) to 5 {
      %upper = affine.load %A[%i, %j] : memref<5x5xf32>
      %lower = affine.load %A[%j, %i] : memref<5x5xf32>
      affine.store %lower, %A[%i, %j] : memref<5x5xf32>
      affine.store %upper, %A[%j, %i] : memref<5x5xf32>
    }
  }
  return
}

func.func @divide_by_first(%x: memref<6xf64>) {
  %first = affine.load %x[0] : memref<6xf64>
  affine.for %i = 0 to 6 {
    %0 = affine.load %x[%i] : memref<6xf64>
    %1 = arith.divf %0, %first : f64
    affine.store %1, %x[%i] : memref<6xf64>
  }
  return
}

func.func @fibonacci(%seed: memref<2xi32>, %y: memref<9xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c7 = arith.constant 7 : index
  %a0 = memref.load %seed[%c0] : memref<2xi32>
  %b0 = memref.load %seed[%c1] : memref<2xi32>
  %last:2 = scf.for %i = %c0 to %c7 step %c1 iter_args(%a = %a0, %b = %b0) -> (i32, i32) {
    %next = arith.addi %a, %b : i32
    memref.store %a, %y[%i] : memref<9xi32>
    scf.yield %b, %next : i32, i32
  }
  affine.store %last#0, %y[7] : memref<9xi32>
  affine.store %last#1, %y[8] : memref<9xi32>
  return
}

func.func @bands(%A: memref<7x7xf32>, %B: memref<7x7xf32>) {
  %minus = arith.constant -1.5 : f32
  affine.for %tile = 0 to 7 step 3 {
    affine.for %i = affine_map<(d0) -> (d0)>(%tile) to min affine_map<(d0) -> (d0 + 3, 7)>(%tile) {
      affine.for %j = 0 to 7 {
        %v = affine.if #band(%i, %j) -> f32 {
          %a = affine.load %A[(%i + 5) mod 7, (%j - 3) floordiv 2 + 2] : memref<7x7xf32>
          affine.yield %a : f32
        } else {
          affine.yield %minus : f32
        }
        affine.store %v, %B[%i, %j] : memref<7x7xf32>
      }
    }
  }
  return
}

func.func @clip(%x: memref<12xf32>, %count: memref<i32>) {
  %limit = arith.constant 1.0 : f32
  %one = arith.constant 1 : i32
  affine.for %i = 0 to 12 {
    %v = affine.load %x[%i] : memref<12xf32>
    %over = arith.cmpf ugt, %v, %limit : f32
    scf.if %over {
      affine.store %limit, %x[%i] : memref<12xf32>
      %0 = affine.load %count[] : memref<i32>
      %1 = arith.addi %0, %one : i32
      affine.store %1, %count[] : memref<i32>
    } else {
      %0 = arith.negf %v : f32
      affine.store %0, %x[%i] : memref<12xf32>
    }
  }
  return
}

func.func @bytes(%x: memref<16xi8>, %y: memref<8x16xi32>) {
  %c3 = arith.constant 3 : i8
  %c-7 = arith.constant -7 : i8
  affine.for %i = 0 to 16 {
    %v = affine.load %x[%i] : memref<16xi8>
    %0 = arith.divui %v, %c3 : i8
    %1 = arith.remsi %v, %c-7 : i8
    %2 = arith.floordivsi %v, %c-7 : i8
    %3 = arith.shrsi %v, %c3 : i8
    %4 = arith.muli %v, %v : i8
    %5 = arith.maxui %v, %c3 : i8
    %6 = arith.cmpi ult, %v, %c-7 : i8
    %7 = arith.ceildivsi %v, %c3 : i8
    %w0 = arith.extui %0 : i8 to i32
    %w1 = arith.extsi %1 : i8 to i32
    %w2 = arith.extsi %2 : i8 to i32
    %w3 = arith.extsi %3 : i8 to i32
    %w4 = arith.extsi %4 : i8 to i32
    %w5 = arith.extui %5 : i8 to i32
    %w6 = arith.extsi %6 : i1 to i32
    %w7 = arith.extsi %7 : i8 to i32
    affine.store %w0, %y[0, %i] : memref<8x16xi32>
    affine.store %w1, %y[1, %i] : memref<8x16xi32>
    affine.store %w2, %y[2, %i] : memref<8x16xi32>
    affine.store %w3, %y[3, %i] : memref<8x16xi32>
    affine.store %w4, %y[4, %i] : memref<8x16xi32>
    affine.store %w5, %y[5, %i] : memref<8x16xi32>
    affine.store %w6, %y[6, %i] : memref<8x16xi32>
    affine.store %w7, %y[7, %i] : memref<8x16xi32>
  }
  return
}

func.func @roundings(%x: memref<9xf32>, %y: memref<4x9xf64>) {
  %tenth = arith.constant 0.1 : f32
  affine.for %i = 0 to 9 {
    %v = affine.load %x[%i] : memref<9xf32>
    %narrow = arith.mulf %v, %tenth : f32
    %0 = arith.extf %narrow : f32 to f64
    %fused = math.fma %v, %v, %narrow : f32
    %1 = arith.extf %fused : f32 to f64
    %whole = arith.fptosi %v : f32 to i16
    %2 = arith.sitofp %whole : i16 to f64
    %up = math.ceil %v : f32
    %wide = arith.extf %tenth : f32 to f64
    %up64 = arith.extf %up : f32 to f64
    %3 = arith.mulf %up64, %wide : f64
    affine.store %0, %y[0, %i] : memref<4x9xf64>
    affine.store %1, %y[1, %i] : memref<4x9xf64>
    affine.store %2, %y[2, %i] : memref<4x9xf64>
    affine.store %3, %y[3, %i] : memref<4x9xf64>
  }
  return
}

memref.global "private" constant @weights : memref<2x2xf32> = dense<[[0.5, -1.0], [2.0, 0.25]]>

func.func private @twice(%v: f32) -> f32 {
  %0 = arith.addf %v, %v : f32
  return %0 : f32
}

func.func @views(%A: memref<6x8xf32>, %y: memref<2x2xf32>) {
  %w = memref.get_global @weights : memref<2x2xf32>
  %corner = memref.subview %A[1, 2] [2, 2] [3, 2] : memref<6x8xf32> to memref<2x2xf32, strided<[24, 2], offset: 10>>
  %held = memref.alloca() : memref<2x2xf32>
  memref.copy %corner, %held : memref<2x2xf32, strided<[24, 2], offset: 10>> to memref<2x2xf32>
  %flat = memref.collapse_shape %held [[0, 1]] : memref<2x2xf32> into memref<4xf32>
  affine.parallel (%i, %j) = (0, 0) to (2, 2) {
    %0 = affine.load %flat[%j * 2 + %i] : memref<4xf32>
    %1 = affine.load %w[%i, %j] : memref<2x2xf32>
    %2 = func.call @twice(%1) : (f32) -> f32
    %3 = arith.subf %0, %2 : f32
    affine.store %3, %y[%i, %j] : memref<2x2xf32>
  }
  return
}

func.func @totals(%x: memref<8xi32>, %y: memref<2xi32>) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c8 = arith.constant 8 : index
  %five = arith.constant 5 : i32
  %sum = scf.parallel (%i) = (%c0) to (%c8) step (%c2) init (%five) -> i32 {
    %v = memref.load %x[%i] : memref<8xi32>
    scf.reduce(%v : i32) {
    ^bb0(%a: i32, %b: i32):
      %0 = arith.addi %a, %b : i32
      scf.reduce.return %0 : i32
    }
  }
  %product = affine.parallel (%i) = (0) to (8) reduce ("muli") -> (i32) {
    %v = affine.load %x[%i] : memref<8xi32>
    affine.yield %v : i32
  }
  affine.store %sum, %y[0] : memref<2xi32>
  affine.store %product, %y[1] : memref<2xi32>
  return
}

func.func @lanes(%x: memref<10xf32>, %A: memref<3x4xf32>) {
  %c0 = arith.constant 0 : index
  %c7 = arith.constant 7 : index
  %pad = arith.constant 9.0 : f32
  %0 = affine.vector_load %x[0] : memref<10xf32>, vector<4xf32>
  affine.vector_store %0, %x[1] : memref<10xf32>, vector<4xf32>
  %1 = vector.transfer_read %x[%c7], %pad : memref<10xf32>, vector<4xf32>
  %2 = arith.addf %0, %1 : vector<4xf32>
  %3 = vector.broadcast %2 : vector<4xf32> to vector<2x4xf32>
  %4 = vector.extract %1[2] : f32 from vector<4xf32>
  %5 = vector.insert %4, %3[1, 0] : f32 into vector<2x4xf32>
  vector.transfer_write %5, %A[%c0, %c0] {in_bounds = [true, true]} : vector<2x4xf32>, memref<3x4xf32>
  %6 = vector.reduction <maxnumf>, %2 : vector<4xf32> into f32
  affine.store %6, %A[2, 3] : memref<3x4xf32>
  return
}

func.func @masked(%x: memref<10xf32>, %y: memref<10xf32>) {
  %c10 = arith.constant 10 : index
  %ones = arith.constant dense<1.0> : vector<4xf32>
  affine.for %i = 0 to 10 step 4 {
    %left = arith.subi %c10, %i : index
    %mask = vector.create_mask %left : vector<4xi1>
    %a = vector.maskedload %x[%i], %mask, %ones : memref<10xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
    %b = vector.maskedload %y[%i], %mask, %ones : memref<10xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
    %c = vector.fma %a, %a, %b : vector<4xf32>
    vector.maskedstore %y[%i], %mask, %c : memref<10xf32>, vector<4xi1>, vector<4xf32>
  }
  return
}
