-- Other people's MLIR files, exactly as they were saved. They are in $LOOPWRIGHT_SHARED/inputs.
local test = require "tests.lua.harness"

local INPUTS = (os.getenv("LOOPWRIGHT_SHARED") or "../shared") .. "/inputs/"

local function buffer_named(name)
  for _, buffer in ipairs(buffers()) do
    if buffer.name == name then return buffer end
  end
end

local function round_trip()
  local before, path = ir(), test.folder() .. "/kernel.mlir"
  emit("mlir", path)
  open(path)
  test.equal(ir(), before)
end

-- A letter for each stage: its verdict's first, in capitals if it races.
local function audited()
  local letters, found = "", audit()
  for _, stage in ipairs(found) do
    letters = letters .. (stage.race and stage.verdict:upper() or stage.verdict):sub(1, 1)
  end
  return letters, found
end

for _, case in ipairs {
  {"buddy-gpu-matmul", "out0[i, j] += f32(arg0[i, k] * arg1[k, j])"},
  {"buddybench-Conv2DNchwFchw", "input[n, c, h + r, w + s]",
    sizes = {input = {2, 3, 8, 8}, filter = {4, 3, 3, 3}, output = {2, 4, 6, 6}}},
  {"buddybench-Gemm", "arg5[arg8, arg9] *= arg4",
    sizes = {arg0 = 20, arg1 = 30, arg2 = 10, arg5 = {20, 30}, arg6 = {20, 10}, arg7 = {10, 30}}},
  {"buddybench-Gemm", "arg3[0] = 1.5", func = "gemm_init_array",
    sizes = {arg0 = 4, arg1 = 3, arg2 = 2, arg3 = {1}, arg4 = {1}, arg5 = {4, 3}, arg6 = {4, 2}, arg7 = {2, 3}}},
  {"buddybench-Trmm", "for arg7 in arg5 + 1..20", sizes = {arg0 = 20, arg1 = 30, arg3 = {20, 20}, arg4 = {20, 30}}},
  {"iree-conv2d-f16-f32", "+= lhs[n, c, h + r, w + s] * rhs[f, c, r, s]",
    func = "conv2d_accumulate_2_2_32_32_times_3_3_2_dtype_f16_f16_f32"},
  {"polymer-gemm", "C[i, j] *= beta", sizes = {A = {4, 5}, B = {5, 6}, C = {4, 6}}},
  {"scalehls-resnet-block", "buffer padded: i8[1, 64, 58, 58]"},
} do
  test.case(case[1] .. " opens, runs and comes back from export", function()
    open(INPUTS .. "mlir/" .. case[1] .. ".mlir", {sizes = case.sizes, func = case.func})
    test.contains(ir(), case[2])
    check()
    round_trip()
  end)
end

test.case("each split of a reduction has its partial results", function()
  for stage, shape in ipairs {{16, 32, 4}, {4}, {5, 2, 4}, {16, 32, 4}, {4}, {5, 2, 4}} do
    open(INPUTS .. "split-reduction.txt", {stage = stage})
    test.equal(buffer_named("out0_part").shape, shape)
    check()
    undo()
    test.equal(buffer_named("out0_part"), nil)
  end
end)

test.case("the quantised matmul is found after its log, and its constants hoist", function()
  open(INPUTS .. "constant-hoisting.txt")
  hoist_constants()
  test.contains(ir():match("once:(.-)\n  %S"), "t18 max= ", "t30[", "t35 = ")
  check()
end)

test.case("every stage of the convolution is the same, on the grid that it implies", function()
  open(INPUTS .. "conv-passes.txt")
  test.contains(ir(), "block_z in 8 @ block.z, block_y in 1 @ block.y, block_x in 1 @ block.x")
  test.equal(audited(), "sssssss")
end)

test.case("the tensor-core dump is read as far as its threads are loops", function()
  open(INPUTS .. "matmul-tensorcore-passes.txt")
  test.equal(#stages(), 103)
  test.equal(audited(), ("s"):rep(27) .. ("u"):rep(76))
  test.contains(stage(103), "nvvm.barrier0")
end)

test.case("the audit finds where the SGEMM walkthrough breaks", function()
  open(INPUTS .. "sgemm-steps.txt")
  local letters, found = audited()
  test.equal(letters, ("s"):rep(11) .. "dddd" .. "DDDDDD")
  test.contains(found[12].reason, "t2[")
  test.contains(found[16].conflict, "race on t3", "race on t4", "by thread")
  open_stage(21)
  round_trip()
end)

-- The loads from shared memory take the layout of the stores, a barrier ends each pass of the main loop, and the
-- last prefetch reads the slot that was just filled.
local function repaired(number, text)
  local function literal(words) return (words:gsub("%p", "%%%0"):gsub("N", "(%%%%[%%w_]+)")) end
  local layout = number < 14 and " * 8 + %1 * 4" or " * 4 + %1 * 64"
  text = text:gsub(literal("(((%arg2 * 16 + %arg3) mod 32) floordiv 4 + (((%arg2 * 16 + %arg3) floordiv 32) " ..
    "floordiv 4 + N * 2) * 8) * 4"), "%%arg2" .. layout)
  text = text:gsub(literal("(%arg3 mod 4 + (((%arg2 * 16 + %arg3) floordiv 32) mod 4 + N * 4) * 4) * 4"),
    "%%arg3" .. layout)
  if number >= 18 then
    return (text:gsub(literal("(%arg4 floordiv 8) mod 2, %c0"), "(%%arg4 floordiv 8 + 1) mod 2, %%c0"))
  end
  return number >= 16 and text:gsub("0 to 1024 step 8 {\n", "%0gpu.barrier\n") or text
end

test.case("and clears a copy in which those faults are repaired", function()
  local parts = {}
  for text in (test.read(INPUTS .. "sgemm-steps.txt") .. "module @"):gmatch("(.-)module @") do
    parts[#parts + 1] = repaired(#parts, text)
  end
  open(test.write(test.folder() .. "/repaired.txt", table.concat(parts, "module @")))
  test.equal(audited(), ("s"):rep(21))
end)
