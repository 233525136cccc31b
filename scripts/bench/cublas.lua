-- The SGEMM session's kernel beside cuBLAS in true f32. time() runs the two in turns, on the same data.
local bench = require "loopwright.bench"

local SIZES = {{M = 4096, N = 2048, K = 1024}, {M = 4096, N = 4096, K = 4096}, {M = 1024, N = 1024, K = 1024}}

local device = gpu()
bench.heading("sgemm's share of the speed of cuBLAS" .. (device and ", measured on " .. device.name or ""))
if not device then return print("  There is no GPU here, so this was not measured.") end
for _, sizes in ipairs(SIZES) do
  local timed = bench.quietly(function()
    bench.replay("sgemm", function() return sizes end)
    return time()
  end)
  local title = ("%dx%dx%d, at %.0f GFLOP/s"):format(sizes.M, sizes.N, sizes.K, timed.gflops)
  if timed.baseline_ms then
    bench.figure(title, timed.baseline_ms / timed.ms, "%.2f", {least = 0.95})
  else
    print(("  %s, has no baseline: %s"):format(title, timed.no_baseline))
  end
end
