-- MLIR that is easy to misread: namesakes, layouts, signs and NaNs.
local test = require "tests.lua.harness"

local NAN = 0 / 0

local function open_text(text, options)
  open(test.write(test.folder() .. "/f.mlir", text), options)
end

local function words(cells)
  local list = {}
  for n, cell in ipairs(cells) do list[n] = cell ~= cell and "nan" or ("%g"):format(cell) end
  return table.concat(list, " ")
end

test.case("a symbol is looked for in the module that is named, and then in its user's", function()
  local function kernel_in(module, amount)
    return ([[
      gpu.module @MODULE {
        func.func @amount() -> i32 {
          %n = arith.constant AMOUNT : i32
          return %n : i32
        }
        gpu.func @k(%x: memref<i32>) kernel {
          %a = memref.load %x[] : memref<i32>
          %n = func.call @amount() : () -> i32
          %b = arith.muli %a, %n : i32
          memref.store %b, %x[] : memref<i32>
          gpu.return
        }
      }
    ]]):gsub("%u+", {MODULE = module, AMOUNT = amount})
  end
  local text = kernel_in("a", 2) .. kernel_in("b", 5) .. [[
    func.func @f(%x: memref<i32>) {
      %n = arith.constant 1 : index
      gpu.launch_func @b::@k blocks in (%n, %n, %n) threads in (%n, %n, %n) args(%x : memref<i32>)
      gpu.launch_func @a::@k blocks in (%n, %n, %n) threads in (%n, %n, %n) args(%x : memref<i32>)
      return
    }]]
  open_text(text)
  test.contains(ir(), "x *= 5\n  x *= 2")
  open_text(text, {func = "b::k"})
  test.lacks(ir(), "x *= 2")
end)

test.case("a reinterpreted memref is read in the order of memory, or refused", function()
  local function open_laid_out(layout, offset)
    open_text(([[
      func.func @f(%a: memref<3x2xi32, LAYOUT>, %b: memref<4xi32>) {
        %flat = memref.reinterpret_cast %a to offset: [OFFSET], sizes: [4], strides: [1]
            : memref<3x2xi32, LAYOUT> to memref<4xi32, strided<[1], offset: OFFSET>>
        memref.copy %flat, %b : memref<4xi32, strided<[1], offset: OFFSET>> to memref<4xi32>
        return
      }]]):gsub("%u+", {LAYOUT = layout, OFFSET = offset}), nil)
    return eval{a = {1, 2, 3, 4, 5, 6}}.b
  end
  test.equal(open_laid_out("strided<[1, 3]>", 1), {3, 5, 2, 4})
  test.equal(open_laid_out("affine_map<(i, j) -> (j, i)>", 0), {1, 3, 5, 2})
  test.equal(open_laid_out("strided<[2, 1], offset: 7>", 8), {2, 3, 4, 5})
  for _, layout in ipairs {"strided<[4, 1]>", "strided<[?, 1]>", "strided<[2, 1], offset: ?>"} do
    test.rejects(function() open_laid_out(layout, 0) end, "the layout of a")
  end
  test.rejects(function()
    open_text [[
      func.func @f(%a: memref<2x2xi32>, %b: memref<2x2xi32, strided<[1, 1]>>) {
        memref.copy %a, %b : memref<2x2xi32> to memref<2x2xi32, strided<[1, 1]>>
        return
      }]]
  end, "two elements one place")
end)

test.case("true is -1 wherever an i1 is read with a sign", function()
  open_text [[
    func.func @f(%a: tensor<4xi1>, %b: tensor<4xi1>)
        -> (tensor<4xi1>, tensor<4xi1>, tensor<4xi1>, tensor<4xf32>, tensor<4xf32>, tensor<1xi32>) {
      %less = arith.cmpi slt, %a, %b : tensor<4xi1>
      %most = arith.maxsi %a, %b : tensor<4xi1>
      %sum = linalg.add ins(%a, %b : tensor<4xi1>, tensor<4xi1>) outs(%a : tensor<4xi1>) -> tensor<4xi1>
      %e = tensor.empty() : tensor<4xf32>
      %signed = linalg.copy ins(%a : tensor<4xi1>) outs(%e : tensor<4xf32>) -> tensor<4xf32>
      %plain = linalg.copy {cast = #linalg.type_fn<cast_unsigned>} ins(%a : tensor<4xi1>)
          outs(%e : tensor<4xf32>) -> tensor<4xf32>
      %m = arith.constant dense<[ [1, 2, 4, 8] ]> : tensor<1x4xi32>
      %z = arith.constant dense<0> : tensor<1xi32>
      %dot = linalg.matvec ins(%m, %a : tensor<1x4xi32>, tensor<4xi1>) outs(%z : tensor<1xi32>) -> tensor<1xi32>
      return %less, %most, %sum, %signed, %plain, %dot
          : tensor<4xi1>, tensor<4xi1>, tensor<4xi1>, tensor<4xf32>, tensor<4xf32>, tensor<1xi32>
    }]]
  test.equal(eval{a = {0, 0, 1, 1}, b = {0, 1, 0, 1}}, {out0 = {0, 0, 1, 0}, out1 = {0, 0, 0, 1}, out2 = {0, 1, 1, 1},
    out3 = {0, 0, -1, -1}, out4 = {0, 0, 1, 1}, out5 = {-12}})
end)

test.case("unsigned loops and conversions use the top bit", function()
  open_text [[
    func.func @f(%x: tensor<1xf64>) -> (tensor<1xi32>, tensor<1xi64>) {
      %from = arith.constant 126 : i8
      %to = arith.constant -126 : i8
      %one = arith.constant 1 : i8
      %zero = arith.constant 0 : i32
      %sum = scf.for unsigned %i = %from to %to step %one iter_args(%s = %zero) -> (i32) : i8 {
        %plain = arith.extui %i : i8 to i32
        %signed = arith.extsi %i : i8 to i32
        %both = arith.addi %plain, %signed : i32
        %next = arith.addi %s, %both : i32
        scf.yield %next : i32
      }
      %t = tensor.from_elements %sum : tensor<1xi32>
      %u = arith.fptoui %x : tensor<1xf64> to tensor<1xi64>
      return %t, %u : tensor<1xi32>, tensor<1xi64>
    }]]
  test.equal(eval{x = {3 * 2.0 ^ 62}}, {out0 = {2 * (126 + 127) + 2}, out1 = {3 << 62}})
end)

test.case("a maximum passes a NaN on, and is still a reduction", function()
  for dimension, wanted in pairs {[0] = "7 nan nan", [1] = "3 nan nan"} do
    open_text([[
      func.func @f(%x: memref<3x3xf32>, %top: memref<3xf32>) {
        linalg.reduce { arith.maximumf } ins(%x : memref<3x3xf32>) outs(%top : memref<3xf32>)
            dimensions = ]] .. ("[%d]"):format(dimension) .. [[

        return
      }]])
    test.equal(words(eval{x = {1, 2, 3, 4, NAN, 6, 7, 8, 9}, top = {0, 0, NAN}}.top), wanted)
    split_reduction(dimension == 0 and "i" or "j", 3)
    check()
  end
end)

local function open_rows(rest)
  open_text([[
    #all = affine_map<(i, j) -> (i, j)>
    #row = affine_map<(i, j) -> (i)>
    !all = tensor<2x4xf32>
    !row = tensor<2xf32>
    func.func @f(%x: !all) -> (]] .. rest:match("return .-: (.*)") .. [[) {
      %low = arith.constant dense<0xFF800000> : !row
      %zero = arith.constant dense<0.0> : !row
      %first = arith.constant dense<0> : tensor<2xi64>
      %m:2 = linalg.generic {indexing_maps = [#all, #row, #row], iterator_types = ["parallel", "reduction"]}
          ins(%x : !all) outs(%low, %first : !row, tensor<2xi64>) {
      ^bb0(%a: f32, %top: f32, %at: i64):
        %j = linalg.index 1 : index
        %here = arith.index_cast %j : index to i64
        %most = arith.maximumf %a, %top : f32
        %beats = arith.cmpf ogt, %a, %top : f32
        %place = arith.select %beats, %here, %at : i64
        linalg.yield %most, %place : f32, i64
      } -> (!row, tensor<2xi64>)
      %e = linalg.generic {indexing_maps = [#all, #row, #all], iterator_types = ["parallel", "parallel"]}
          ins(%x, %m#0 : !all, !row) outs(%x : !all) {
      ^bb0(%a: f32, %top: f32, %old: f32):
        %less = arith.subf %a, %top : f32
        %power = math.exp %less : f32
        linalg.yield %power : f32
      } -> !all
      ]] .. rest .. "\n}")
end

test.case("the place of a maximum is a paired extremum, which stops at a NaN", function()
  open_rows "return %m#0, %m#1 : !row, tensor<2xi64>"
  local found = eval{x = {1, 2, NAN, 9, -1, -0.0, 0.0, -3}}
  test.equal({words(found.out0), found.out1}, {"nan 0", {1, 1}})
  test.equal(eval{x = {1, 5, 5, 2, -1 / 0, -1 / 0, -1 / 0, -1 / 0}}.out1, {1, 0})
  bind("j", "thread.x", {reduce = true})
  test.contains(ir(), "first_nan: i32 @ replicated")
  test.equal(eval({x = {1, 2, NAN, 9, NAN, 5, 0, 7}}, {on = "interpreter"}).out1, {1, 0})
end)

test.case("a softmax needs no record of NaNs, and its numerators alone do", function()
  local x = {0, NAN, 0, 0, 1, 1, 1, 1}
  open_rows [[
    %s = linalg.generic {indexing_maps = [#all, #row], iterator_types = ["parallel", "reduction"]}
        ins(%e : !all) outs(%zero : !row) {
    ^bb0(%a: f32, %sum: f32):
      %more = arith.addf %a, %sum : f32
      linalg.yield %more : f32
    } -> !row
    %y = linalg.generic {indexing_maps = [#all, #row, #all], iterator_types = ["parallel", "parallel"]}
        ins(%e, %s : !all, !row) outs(%x : !all) {
    ^bb0(%a: f32, %sum: f32, %old: f32):
      %share = arith.divf %a, %sum : f32
      linalg.yield %share : f32
    } -> !all
    return %y : !all]]
  test.lacks(ir(), "nan", "select")
  test.equal(words(eval{x = x}.out0), "nan nan nan nan 0.25 0.25 0.25 0.25")
  open_rows "return %e : !all"
  test.equal(words(eval{x = x}.out0), "nan nan nan nan 1 1 1 1")
  test.contains(ir(), "saw_nan")
end)

test.case("a vector's reduction starts from what leaves every term as it is", function()
  open_text [[
    func.func @f(%x: vector<2xf32>, %n: vector<2xi8>, %m: vector<2xi1>) -> (f32, i8, i8, i1) {
      %least = vector.reduction <minnumf>, %x : vector<2xf32> into f32
      %most = vector.reduction <maxui>, %n : vector<2xi8> into i8
      %both = vector.reduction <and>, %n : vector<2xi8> into i8
      %any = vector.reduction <or>, %m : vector<2xi1> into i1
      return %least, %most, %both, %any : f32, i8, i8, i1
    }]]
  local found = eval{x = {NAN, NAN}, n = {-3, 6}, m = {0, 1}}
  test.equal(words {found.out0, found.out1, found.out2, found.out3}, "nan -3 4 1")
end)
