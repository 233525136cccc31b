-- needs: softgpu
local test = require "tests.lua.harness"
local shipped = require "tests.lua.shipped"

for _, name in ipairs(shipped.names()) do
  if not name:find("^cpu_") then
    test.case(name .. " is right on the GPU wherever it is timed", function()
      test.needs_nvrtc()
      local _, timed = shipped.replay(name)
      test.equal(timed[#timed], here(), "the last step is timed")
      for _, number in ipairs(timed) do
        jump(number)
        test.equal(check({on = "gpu"}).device, "softgpu")
      end
    end)
  end
end

-- These run at a copy's speed only if every access to global memory moves 16 bytes.
for _, name in ipairs {"transpose", "sum", "softmax", "layer_norm", "matvec"} do
  test.case(name .. " reads 16 bytes at a time, and keeps nothing in local memory", function()
    test.needs_nvrtc()
    require("loopwright.bench").replay(name)
    local ptx = emit("ptx")
    test.contains(ptx, "ld.global.nc.v4.")
    test.lacks(ptx, "ld.global.nc.f32", ".local")
  end)
end

for _, tiles in ipairs {
  {BM = 64, BN = 32, BK = 16, TM = 4, TN = 2},
  {BM = 24, BN = 20, BK = 5, TM = 3, TN = 1, stages = 3},
  {BM = 32, BN = 64, BK = 4, TM = 8, TN = 8, stages = 1},
} do
  test.case(("schedule_matmul is right with tiles of %dx%dx%d"):format(tiles.BM, tiles.BN, tiles.BK), function()
    test.needs_nvrtc()
    use("matmul", {M = 67, N = 70, K = 37})
    schedule_matmul(tiles)
    test.equal(check({on = "gpu"}).exact, true)
    test.equal(compile()[1].block, {tiles.BM * tiles.BN // (tiles.TM * tiles.TN), 1, 1})
  end)
end

test.case("schedule_matmul finds operands that are transposed, swapped and named otherwise", function()
  test.needs_nvrtc()
  kernel [[
kernel f(P: f32[19, 70], Q: f32[45, 19], inout R: f32[70, 45]):
  for y in 70, x in 45, z in 19:
    R[y, x] += Q[x, z] * P[z, y]
]]
  schedule_matmul {BM = 32, BN = 32, TM = 4, TN = 4, loops = {"y", "x", "z"}}
  test.equal(check({on = "gpu"}).exact, true)
end)

test.case("schedule_matmul changes nothing when it fails", function()
  use("matmul")
  test.rejects(function() schedule_matmul {TM = 7} end, "must divide")
  test.rejects(function() schedule_matmul {BK = 0} end, "BK must be a whole number")
  test.refuses(function() schedule_matmul {TM = 1, TN = 1} end, "threads")
  use("softmax")
  test.rejects(schedule_matmul, 'there is no loop "j"')
end)
