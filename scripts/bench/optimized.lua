-- What optimize makes of other people's kernels, as modelled for an H100, and how long it takes. Run it from the root
-- of a clone. The first part needs LOOPWRIGHT_SHARED set to a folder whose models/ has, for each PyTorch function,
-- NAME.mlir and a NAME.json with its `kind` and the `bytes` that it must move.
local bench = require "loopwright.bench"
local contractions = require "loopwright.optimize.contractions"
local inlining = require "loopwright.optimize.inlining"
local nests = require "loopwright.autoschedule.nests"
local outline = require "loopwright.outline"
local windows = require "loopwright.optimize.windows"

local function modelled_after(plan, ...)
  return bench.quietly(function(...)
    plan(...)
    return estimate({gpu = "H100"}).ms
  end, ...)
end

local function copied_bytes_per_millisecond()
  return (1 << 31) / modelled_after(function()
    kernel("kernel copy(X: f32[N], out Y: f32[N]):\n  for i in N: Y[i] = X[i]\n", {N = 1 << 28})
    split("i", {256, 4})
    bind("i0", "block.x")
    bind("i1", "thread.x")
    vectorize("i2")
  end)
end

local PRODUCT = [[
kernel product(A: %s[B0, M, K], B: %s[B0, N, K], out C: %s[B0, M, N]):
  for b in B0, i in M, j in N:
    buffer sum: f32
    sum = 0
    for k in K: sum += A[b, i, k] * B[b, j, k]
    C[b, i, j] = sum
]]

-- The time of a plain matrix product of a contraction's size and type, by the command that suits it.
local function plain_product_milliseconds(found)
  local type = outline.buffers()[found.factors[2].buffer].type
  local sizes = {}
  for name, kind in pairs {B0 = "batch", M = "rows", N = "columns", K = "sums"} do
    sizes[name] = math.tointeger(nests.iterations(found[kind]))
  end
  return modelled_after(function()
    kernel(PRODUCT:format(type, type, type), sizes)
    if type == "f32" then schedule_matmul() else hopper_matmul() end
  end)
end

-- The products are found as optimize finds them, so a transposed convolution's has no zeroes.
local function products_milliseconds()
  inlining.drop_dead_work()
  inlining.inline_temporaries()
  local total = 0
  for position = 1, #outline.current().children do
    windows.split_by_phase(outline.current().children[position])
    local found = contractions.within(outline.current().children[position])
    total = total + (found and plain_product_milliseconds(found) or 0)
  end
  return total
end

local function report_models(folder)
  local speed, slowest, paths = copied_bytes_per_millisecond(), 0, {}
  local listing <close> = assert(io.popen('ls "$LOOPWRIGHT_SHARED"/models/*.json'))
  for path in listing:lines() do paths[#paths + 1] = path end
  for _, kind in ipairs {"memory", "matrix"} do
    bench.heading(kind == "memory" and ("Time over that of the bytes at a copy's %.0f GB/s"):format(speed / 1e6)
      or "Time over that of plain products of the same sizes")
    for _, path in ipairs(paths) do
      local file <close> = assert(io.open(path))
      local facts, name = file:read("a"), path:match("([^/]*)%.json$")
      if facts:match('"kind": *"(%a+)"') == kind then
        local source, start = ("%s/models/%s.mlir"):format(folder, name), os.clock()
        local ms = modelled_after(function() open(source) optimize() end)
        slowest = math.max(slowest, os.clock() - start)
        local floor = kind == "memory" and facts:match('"bytes": *(%d+)') / speed
          or bench.quietly(function() open(source) return products_milliseconds() end)
        local rate = kind == "matrix" and (", %.0f TFLOP/s"):format(facts:match('"flops": *(%d+)') / ms / 1e9) or ""
        bench.figure(name .. rate, ms / floor, "%.2f", {most = kind == "memory" and 1.25 or 1.4})
      end
    end
  end
  bench.heading("Processor time")
  bench.figure("open and optimize, the slowest", slowest, "%.2f s", {most = 2})
end

-- In each, $ is the nest's number and # that of the one before.
local MAP = "  for i$ in N, j$ in N: T$[i$, j$] = tanh(T#[i$, j$]) + B[j$]\n"
local NORM = "  for i$ in N:\n    buffer s$: f32\n    s$ = 0\n    for a$ in N: s$ += T#[i$, a$] * T#[i$, a$]\n"
  .. "    for j$ in N: T$[i$, j$] = T#[i$, j$] * rsqrt(s$)\n"
local LAYER = "  for i$ in N, j$ in N:\n    T$[i$, j$] = 0\n    for k$ in N: T$[i$, j$] += T#[i$, k$] * W[j$, k$]\n"

local function seconds_for_chain(forms, count)
  local parts = {("kernel chain(T0: f32[N, N], W: f32[N, N], B: f32[N], out T%d: f32[N, N]):\n"):format(count)}
  for number = 1, count do
    parts[#parts + 1] = number < count and ("  buffer T%d: f32[N, N]\n"):format(number) or ""
    parts[#parts + 1] = forms[(number - 1) % #forms + 1]:gsub("%$", number):gsub("#", number - 1)
  end
  local start = os.clock()
  bench.quietly(function()
    kernel(table.concat(parts), {N = 1024})
    optimize()
  end)
  return os.clock() - start
end

target("sm_90")
if os.getenv("LOOPWRIGHT_SHARED") then report_models(os.getenv("LOOPWRIGHT_SHARED")) end

bench.heading("PolyBench: the time of autoschedule's mapping over that of optimize's")
for _, entry in ipairs(dofile("tests/lua/polybench.lua")) do
  local function after(command)
    return modelled_after(function()
      kernel(entry.text, {N = entry.N})
      command()
    end)
  end
  bench.figure(entry.name, after(autoschedule) / after(optimize), "%.1f")
end

bench.heading("Processor time of optimize on a chain of nests")
for _, chain in ipairs {
  {"maps", {MAP}}, {"maps and norms", {MAP, NORM, MAP}}, {"maps, norms and products", {MAP, NORM, MAP, LAYER, MAP}},
} do
  local seconds = {}
  for position, count in ipairs {25, 50, 100} do
    seconds[position] = seconds_for_chain(chain[2], count)
    bench.figure(("%d %s"):format(count, chain[1]), seconds[position], "%.2f s")
  end
  bench.figure("100 over 25", seconds[3] / seconds[1], "%.1f", {most = 6})
end
