-- needs: softgpu
local bench = require "loopwright.bench"
local promise = require "tests.lua.promise"
local test = require "tests.lua.harness"

for _, name in ipairs {"hgemm", "tf32_matmul", "int8_matmul", "conv2d_implicit_gemm"} do
  test.case(name .. " is exact, and compiles without spills for every target", function()
    test.needs_nvrtc()
    for _, architecture in ipairs {"sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_120"} do
      target(architecture)
      bench.replay(name)
      for _, launch in ipairs(compile()) do
        test.equal({launch.spill_bytes, launch.stack_bytes}, {0, 0}, architecture)
      end
      if architecture == "sm_75" or architecture == "sm_90" then
        resize(name:find("conv") and {N = 2, H = 9, W = 7, C = 8, F = 24} or {M = 100, N = 136, K = 72})
        promise.exact_on_both()
      end
    end
  end)
end
