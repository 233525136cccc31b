-- How the cost of a step grows with the program: the same steps on a program, and on one ten times as long.
local bench = require "loopwright.bench"

local SMALL, LARGE, REPEATS = 40, 400, 9
-- Ten times, and a fifth more for the longer program's cache misses and for noise.
local TARGET = {most = 12}

local function repeated(count, text)
  local parts = {}
  for number = 1, count do
    parts[number] = text:gsub("@(%a+)", {n = number, previous = number - 1})
  end
  return table.concat(parts)
end

-- Each shape makes a kernel of about `count` assignments, and lists the steps that are timed on it.
local SHAPES = {
  {
    title = "a chain of nests, each a launch with its own temporary",
    load = function(count)
      kernel("kernel chain(T0: f32[256, 256], out Y: f32[256, 256]):\n" .. repeated(count, [[
  buffer T@n: f32[256, 256]
  for i@n in 256 @ block.x, j@n in 256 @ thread.x:
    T@n[i@n, j@n] = T@previous[i@n, j@n] + 1
]]) .. ("  for i in 256, j in 256:\n    Y[i, j] = T%d[i, j]\n"):format(count))
    end,
    steps = {'split("j", 32)', 'reorder("j0", "i")', 'bind("i", "block.x")', 'bind("j1", "thread.x")',
      'cache_read("T0", {at="i1", space="shared"})', 'inline("T5")', "simplify()"},
  },
  {
    title = "one nest, whose statements hand on temporaries",
    load = function(count)
      kernel("kernel fused(X: f32[256, 256], out Y: f32[256, 256]):\n  for i in 256, j in 256:\n"
        .. "    buffer T0: f32\n    T0 = X[i, j]\n" .. repeated(count, [[
    buffer T@n: f32
    T@n = T@previous * X[i, j] + 1
]]) .. ("    Y[i, j] = T%d\n"):format(count))
    end,
    steps = {'reorder("j", "i")', 'split("i", 30)', 'bind("j", "block.x")', 'bind("i1", "thread.x")',
      'cache_read("X", {at="i0", space="shared"})', 'fission("i1")'},
  },
  {
    title = "one nest, whose statements write columns of one array",
    load = function(count)
      kernel("kernel columns(X: f32[64, 64, 512], out Y: f32[64, 64, 512]):\n  for i in 64, j in 64:\n"
        .. repeated(count, "    Y[i, j, @n] = X[i, j, @n] - X[i, j, @previous]\n"))
    end,
    steps = {'reorder("j", "i")', 'split("i", 16)', 'parallel("j")', 'bind("j", "block.x")', 'bind("i1", "thread.x")',
      'fission("i1")'},
  },
  {
    title = "one block, with a phase and a barrier for each statement",
    load = function(count)
      kernel("kernel phases(X: f32[64, 16], out Y: f32[64, 16]):\n  for b in 64:\n    buffer T0: f32[16]\n"
        .. "    for t0 in 16 @ thread.x:\n      T0[t0] = X[b, t0]\n" .. repeated(count, [[
    buffer T@n: f32[16]
    for t@n in 16 @ thread.x:
      T@n[t@n] = T@previous[15 - t@n] + 1
]]) .. ("    for t in 16:\n      Y[b, t] = T%d[t]\n"):format(count))
    end,
    steps = {"sync()", 'bind("b", "block.x")', 'bind("t", "thread.x")', 'cache_read("X", {at="b", space="shared"})'},
  },
  {
    title = "the SGEMM, with its inner loop written out",
    load = function(count)
      use("matmul", {M = 1024, N = 1024, K = 1600})
      tile({"i", "j"}, {16, 16})
      split("k", count)
      unroll("k1", {expand = true})
    end,
    steps = {'bind("i0", "block.y")', 'bind("j0", "block.x")', 'bind("i1", "thread.y")', 'bind("j1", "thread.x")',
      'cache_write("C", {at="j1", space="register"})', 'cache_read("A", {at="k0", space="shared"})',
      'cache_read("B", {at="k0", space="shared"})', 'pipeline("k0", {stages=2})'},
  },
}

local function milliseconds(from, step)
  jump(from)
  local start = os.clock()
  bench.quietly(step)
  return 1000 * (os.clock() - start)
end

-- The two programs take turns, so that a busy moment falls on both. Returns the least time of each.
local function time_step(places, step)
  local least = {math.huge, math.huge}
  for _ = 1, REPEATS do
    for size, place in ipairs(places) do least[size] = math.min(least[size], milliseconds(place, step)) end
  end
  for size, place in ipairs(places) do
    jump(place)
    step()
    places[size] = here()
  end
  return least[1], least[2]
end

target("sm_90")
local ratios = {}
for _, shape in ipairs(SHAPES) do
  bench.heading(("From %d to %d assignments: %s"):format(SMALL, LARGE, shape.title))
  bench.quietly(function()
    local places = {}
    for size, count in ipairs {SMALL, LARGE} do
      shape.load(count)
      places[size] = here()
    end
    for _, command in ipairs(shape.steps) do
      local small, large = time_step(places, assert(load(command)))
      table.insert(ratios, large / small)
      bench.figure(("%s: %.2f to %.1f ms"):format(command:match("^[%w_]+"), small, large), large / small, "%.1f times",
        TARGET)
    end
  end)
end
bench.heading(("All %d steps"):format(#ratios))
bench.figure("median", bench.median(ratios), "%.1f times", TARGET)
