-- How long time() takes to answer, by the wall clock. The first figure includes starting the worker, and each first
-- time includes all its compilers.
local bench = require "loopwright.bench"

local TARGET = {most = 1.5}

local function seconds_for_time(on)
  local start = bench.now()
  local timed = time {on = on}
  return bench.now() - start, timed
end

-- The earlier step is another schedule of the same program, as a tuner or a user would try next.
local function measure(script, sizes, on)
  local first, again, other, timed = bench.quietly(function()
    bench.replay(script, function() return sizes end)
    local first, timed = seconds_for_time(on)
    local again = seconds_for_time(on)
    undo()
    return first, again, seconds_for_time(on), timed
  end)
  bench.heading(("From time() to its answer: %s at %dx%dx%d, measured on %s"):format(script, sizes.M, sizes.N, sizes.K,
    timed.processor or timed.device))
  bench.figure("the first time", first, "%.2f s", TARGET)
  bench.figure("again, unchanged", again, "%.2f s", TARGET)
  bench.figure("another schedule of the same program", other, "%.2f s", TARGET)
end

measure("cpu_matmul", {M = 1024, N = 1024, K = 1024}, "cpu")
if not gpu() then return print("  There is no GPU here, so sgemm was not measured.") end
measure("sgemm", {M = 4096, N = 2048, K = 1024}, "gpu")
measure("sgemm", {M = 4096, N = 4096, K = 4096}, "gpu")
