-- Settling and the verifier: the order of steps, placed barriers, and programs that are loaded with a fault.
-- needs: softgpu
local test = require "tests.lua.harness"
local promise = require "tests.lua.promise"

local function each_order(list, visit, fixed)
  fixed = fixed or 0
  if fixed == #list then return visit(list) end
  for n = fixed + 1, #list do
    list[fixed + 1], list[n] = list[n], list[fixed + 1]
    each_order(list, visit, fixed + 1)
    list[fixed + 1], list[n] = list[n], list[fixed + 1]
  end
end

local function outline()
  local shapes, vectors = {}, 0
  for _, buffer in ipairs(buffers()) do shapes[buffer.name] = {buffer.space, table.unpack(buffer.shape)} end
  for _, loop in ipairs(loops()) do vectors = vectors + (loop.binding == "vector" and 1 or 0) end
  return {buffers = shapes, barriers = promise.count("barrier"), vectors = vectors, findings = findings()}
end

-- Every order of the steps gives the same outline, and every distinct program the right results.
local function in_any_order(steps)
  local start, first, seen = here(), nil, {}
  each_order(steps, function(order)
    jump(start)
    local name = table.concat(order, "; ")
    local accepted, message = pcall(assert(load(name)))
    assert(accepted, ("%s\n%s"):format(name, message))
    first = first or outline()
    test.equal(outline(), first, name)
    test.lacks(ir(), "_init_out")
    seen[ir()] = here()
  end)
  for _, step in pairs(seen) do
    jump(step)
    promise.needs_every_barrier()
    promise.kept()
  end
  return first
end

test.case("the order of binding, caching and vectorising a matmul does not matter", function()
  use("matmul", {M = 13, N = 22, K = 10})
  split("i", {4, 2}); split("j", {3, 4}); split("k", 4)
  reorder("i0", "j0", "i1", "j1", "k0", "k1", "i2", "j2")
  local result = in_any_order {
    'bind("i0", "block.y"); bind("j0", "block.x")',
    'bind("i1", "thread.y")',
    'bind("j1", "thread.x")',
    'cache_read("B", {at="k0", space="shared", vector=4})',
    'cache_write("C", {at="j0", space="register"})',
  }
  test.equal(result.buffers.B_shared, {"shared", 4, 12})
  test.equal(result.buffers.C_reg, {"register", 4, 3, 2, 4})
  test.equal(result.barriers, 2)
end)

test.case("nor does it for a stencil", function()
  kernel [[
    kernel slope(X: f32[102], out Y: f32[100]):
      for i in 100:
        Y[i] = X[i + 2] - X[i] ]]
  split("i", {8, 4})
  local result = in_any_order {
    'bind("i0", "block.x")',
    'bind("i1", "thread.x")',
    'vectorize("i2")',
    'cache_read("X", {at="i0", space="shared"})',
    'cache_write("Y", {at="i1", space="register", vector=4})',
  }
  test.equal(result.buffers.X_shared, {"shared", 34})
  test.equal(result.barriers, 1)
end)

test.case("nor for a register cache of a shared one", function()
  use("matmul", {M = 9, N = 10, K = 7})
  split("i", {2, 3}); split("j", {4, 2}); split("k", 4)
  reorder("i0", "j0", "i1", "j1", "k0", "k1", "i2", "j2")
  in_any_order {
    'bind("i0", "block.y"); bind("j0", "block.x")',
    'bind({"i1", "j1"}, "thread.x")',
    'cache_read(cache_read("A", {at="k0", space="shared", order={2, 1}}), {at="k1", space="register"})',
    'cache_write("C", {at="j0", space="register"})',
  }
end)

test.case("nor for a reduction", function()
  kernel [[
    kernel norms(X: i32[3, 50], out S: i32[3]):
      for i in 3:
        S[i] = 0
        for k in 50:
          S[i] += X[i, k] * X[i, k] ]]
  split("k", 16)
  in_any_order {
    'bind("i", "block.x")',
    'bind("k1", "thread.x", {reduce=true})',
    'cache_read("X", {at="k0", space="shared"})',
    'cache_write("S", {at="i", space="shared"})',
  }
end)

-- Each is marked, stays off the GPU, gives its sequential result on the CPU, and is sound once repaired.
for name, case in pairs {
  ["a missing barrier"] = {fault = "race S", repair = sync, wanted = {4, 3, 2, 1}, [[
    buffer S: i32[4] @ shared
    for a in 4 @ thread.x:
      S[a] = X[a]
    for b in 4 @ thread.x:
      Y[b] = S[3 - b] ]]},
  ["a race in global memory, across a back edge"] = {fault = "race Y", repair = sync, wanted = {4, 3, 2, 1}, [[
    for r in 2:
      for a in 4 @ thread.x:
        Y[(a + r) % 4] = X[3 - (a + r) % 4] ]]},
  ["a barrier that only some trips run"] = {fault = "race S", repair = sync, wanted = {4, 3, 2, 1}, [[
    buffer S: i32[2, 2] @ shared
    for r in 2:
      for a in 2 @ thread.x:
        S[r, a] = X[2 * r + a]
      if r == 0:
        barrier
      for b in 2 @ thread.x:
        Y[2 - 2 * r + b] = S[r, 1 - b] ]]},
  ["a barrier inside a thread loop"] = {fault = "race a", repair = sync, wanted = {1, 2, 3, 4}, [[
    for a in 4 @ thread.x:
      Y[a] = X[a]
      barrier]]},
  ["a copy that is read before its wait"] = {fault = "race S", wanted = {1, 2, 3, 4}, [[
    buffer S: i32[4] @ shared
    for a in 4 @ thread.x:
      S[a] = X[a] @ async
    commit
    barrier
    for b in 4 @ thread.x:
      Y[b] = S[b]
    wait 0]]},
  ["a false claim"] = {fault = "claim a", wanted = {1, 3, 6, 10}, repair = function() bind("a", "none") end, [[
    Y[0] = X[0]
    for a in 1..4 @ block.x:
      Y[a] = Y[a - 1] + X[a] ]]},
  ["a reduction that is not marked"] = {fault = "claim k", wanted = {10, 10, 10, 10},
    repair = function() bind("k", "thread.x", {reduce = true}) end, [[
    for a in 4 @ block.x:
      Y[a] = 0
      for k in 4 @ thread.x:
        Y[a] += X[k] ]]},
  ["blocks inside threads"] = {fault = "claim b", wanted = {1, 2, 3, 4}, repair = function() reorder("b", "a") end, [[
    for a in 2 @ thread.x:
      for b in 2 @ block.x:
        Y[2 * a + b] = X[2 * a + b] ]]},
  ["too much shared memory"] = {fault = "limit shared memory", wanted = {1, 2, 3, 4},
    repair = function() inline("S") end, [[
    buffer S: i32[100000] @ shared
    for a in 4 @ thread.x:
      S[a] = X[a]
    for b in 4 @ thread.x:
      Y[b] = S[b] ]]},
  ["a register that two threads use"] = {fault = "claim R", wanted = {4, 3, 2, 1},
    repair = function() inline("R") end, [[
    buffer R: i32[4] @ register(1)
    for a in 4 @ thread.x:
      R[a] = X[a]
    for b in 4 @ thread.x:
      Y[b] = R[3 - b] ]]},
  ["a read of something never written"] = {fault = "undefined T", wanted = {1, 2, 3, 4}, repair = simplify, [[
    buffer T: i32[4]
    buffer U: i32[4]
    for a in 4 @ thread.x:
      U[a] = T[a]
      Y[a] = X[a] ]]},
} do
  test.case("loading " .. name, function()
    kernel("kernel faulty(X: i32[4], out Y: i32[4]):\n" .. case[1])
    test.equal(promise.faults()[1], case.fault)
    local inputs = {X = {1, 2, 3, 4}}
    test.raises(function() eval(inputs, {on = "gpu"}) end, "GPU")
    test.raises(function() check {on = "gpu"} end, "GPU")
    test.raises(function() time {on = "gpu"} end, "GPU")
    test.equal(eval(inputs).Y, case.wanted)
    if not case.repair then return end
    case.repair()
    test.equal(findings(), {})
    test.needs_nvrtc()
    test.equal(eval(inputs, {on = promise.has_gpu_loops() and "gpu" or "cpu"}).Y, case.wanted)
  end)
end

test.case("a program that can go out of bounds runs nowhere", function()
  kernel [[
    kernel stray(X: i32[4], out Y: i32[4]):
      buffer T: i32[4]
      for a in 4 @ thread.x:
        T[a] = X[a + 1]
        Y[a] = X[a] ]]
  test.equal(promise.faults(), {"bounds X"})
  test.contains(findings()[1].message, "X[4]", "a=3")
  for _, on in ipairs {"cpu", "gpu"} do
    test.raises(function() eval({X = {1, 2, 3, 4}}, {on = on}) end, "out of bounds")
  end
  simplify()
  test.equal(findings(), {})
  test.equal(eval({X = {1, 2, 3, 4}}, {on = "cpu"}).Y, {1, 2, 3, 4})
end)

test.case("a fault that was loaded stays marked through other steps, and excuses no new one", function()
  kernel [[
    kernel sums(inout A: i32[8, 8]):
      for i in 1..8 @ parallel:
        for j in 1..8:
          A[i, j] = A[i - 1, j] + A[i, j - 1] ]]
  test.refuses(function() vectorize("j") end, "j cannot be @ vector")
  split("j", 2)
  test.equal(promise.faults(), {"claim i"})
  rename("i", "row")
  test.equal(promise.faults(), {"claim row"})
end)

test.case("an unfinished program is accepted, marked, and runs on the CPU", function()
  use("matmul", {M = 4, N = 5, K = 6})
  cache_read("A", {at = "i", space = "shared"})
  test.equal({findings()[1].kind, findings()[1].subject}, {"unfinished", "A_shared"})
  promise.kept("cpu")
  test.raises(function() check {on = "gpu"} end, "GPU")
  bind("i", "block.x")
  test.equal(findings(), {})
  promise.kept()
end)

test.case("together checks the limits only at its end", function()
  use("matmul", {M = 512, N = 4, K = 512})
  reorder("j", "i")
  bind("j", "block.x")
  local function too_large() cache_read("A", {at = "j", space = "shared"}) end
  test.refuses(too_large, "1048576 bytes of shared memory")
  test.refuses(function() together(too_large) end, "1048576 bytes of shared memory")
  together(function()
    too_large()
    inline("A_shared")
  end)
  test.equal(findings(), {})
end)

test.case("a launch that a step leaves alone keeps its barriers, unless a buffer that it uses changes", function()
  kernel [[
kernel k(X: f32[4, 64], out Y: f32[4, 64]):
  buffer T: f32[4, 64]
  for i in 4 @ block.x:
    buffer S: f32[64]
    for j in 64 @ thread.x: S[j] = X[i, j]
    barrier
    barrier
    for l in 64 @ thread.x: T[i, l] = S[63 - l]
  for m in 4, n in 64: Y[m, n] = T[m, n]
]]
  local function barriers() return select(2, ir():gsub("barrier", "")) end
  bind("m", "block.x")
  test.equal(barriers(), 1)
  bind("n", "thread.x")
  test.equal({barriers(), findings()}, {1, {}})
  permute("T", {2, 1})
  test.equal({barriers(), findings()}, {1, {}})
  test.agrees()
end)
