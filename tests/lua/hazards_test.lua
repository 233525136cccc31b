-- Schedules of the kinds that loop compilers get wrong. Each list of steps is accepted with the result kept, or its
-- last step is refused; `either` allows both, so long as the result is kept.
-- needs: softgpu
local test = require "tests.lua.harness"
local promise = require "tests.lua.promise"

local function hazard(name, text, schedules)
  for number, schedule in ipairs(schedules) do
    test.case(("%s #%d"):format(name, number), function()
      kernel(text)
      test.equal(promise.faults(), {})
      local verdict = schedule[1]
      for n = 2, #schedule do
        local step = assert(load(schedule[n]))
        if verdict == "refuse" and n == #schedule then return test.refuses(step) end
        local accepted, message = pcall(step)
        assert(accepted or verdict == "either" and message:find("refused:"), message)
        if not accepted then break end
      end
      promise.kept()
    end)
  end
end

local blocks = 'bind("i0", "block.x"); bind("i1", "thread.x")'

hazard("a window that is read backwards, past a tail", [[
  kernel mirror(X: i32[45], W: i32[3], inout Y: i32[43]):
    for i in 43, r in 3:
      Y[i] += X[44 - i - r] * W[r] ]], {
  {"accept", 'split("i", 16)', blocks, 'cache_read("X", {at="i0", space="shared", vector=4})'},
  {"accept", 'split("i", 16)', 'cache_read("X", {at="i1", space="register"})', blocks, 'unguard("i0")'},
  {"accept", 'split("i", 16)', 'reverse("i0")', 'cache_read("X", {at="i0", space="local"})',
    'pipeline("i0", {stages=3})'},
})

hazard("a padded read", [[
  kernel same(X: f32[21], W: f32[3], inout Y: f32[21]):
    for i in 21, r in 3:
      Y[i] += select(1 <= i + r < 22, X[i + r - 1], 7) * W[r] ]], {
  {"accept", 'split("i", 8)', blocks, 'cache_read("X", {at="i0", space="shared"})',
    'cache_write("Y", {at="i1", space="register"})', 'unguard("i0")'},
  {"accept", 'cache_read("X", {space="global", by={"i", "r"}})'},
  {"accept", 'peel("i", 1)', 'peel("i", -1)', 'unroll("r", {expand=true})', 'simplify()'},
})

hazard("one buffer read in two ways", [[
  kernel gram(A: i32[10, 7], out G: i32[10, 10]):
    for i in 10, j in 10:
      G[i, j] = 0
      for k in 7:
        G[i, j] += A[i, k] * A[j, k] ]], {
  {"accept", 'tile({"i", "j"}, {4, 4})', 'bind("j0", "block.y"); bind("j1", "thread.y")', blocks,
    'cache_read("A", {at="j0", space="shared"})'},
  {"accept", 'split("k", 4)', 'cache_read("A", {at="k0", space="register"})', 'unguard("k0")', 'pipeline("k0")'},
})

hazard("writes that skip elements", [[
  kernel holes(X: i32[6, 6], inout Y: i32[6, 6], inout Z: i32[40]):
    for i in 6, j in 0..i + 1:
      Y[i, j] = X[j, i]
      if (i + j) % 3 != 0:
        Z[6 * i + j] = X[i, j] ]], {
  {"accept", 'cache_write("Y", {space="local"})', 'cache_write("Z", {space="local"})'},
  {"accept", 'split("i", 4)', blocks, 'cache_write("Y", {at="i0", space="shared", vector=2})',
    'cache_write("Z", {at="i0", space="register", vector=4})'},
  {"accept", 'tile({"i", "j"}, {4, 4})', 'cache_write("Z", {at="j0", space="local"})', 'unguard("j0")'},
})

hazard("blocks whose writes interleave", [[
  kernel weave(X: i32[24], inout Y: i32[24]):
    for i0 in 3, i1 in 8:
      Y[3 * i1 + i0] += X[i1] ]], {
  {"accept", blocks, 'cache_write("Y", {at="i0", space="shared"})'},
  {"accept", 'parallel("i0")', 'cache_write("Y", {at="i0", space="local", vector=4})'},
})

hazard("a transpose in place", [[
  kernel swap(inout A: i32[7, 7]):
    for i in 7, j in 0..i:
      buffer t: i32
      t = A[i, j]
      A[i, j] = A[j, i]
      A[j, i] = t]], {
  {"accept", 'bind("i", "block.x")', 'bind("j", "thread.x")'},
  {"accept", 'fission("j")', 'bind("i", "block.x")', 'bind("j", "thread.x")'},
  {"accept", 'tile({"i", "j"}, {3, 2})', 'cache_write("A", {at="j0", space="local"})'},
  {"refuse", 'inline("t")'},
  {"refuse", 'move("A#2", {before="A"})'},
})

hazard("a scalar that carries a value", [[
  kernel running(X: i32[9], out Y: i32[9]):
    buffer s: i32
    s = 0
    for i in 9:
      s += X[i]
      Y[i] = s]], {
  {"refuse", 'fission("i")'},
  {"refuse", 'vectorize("i")'},
  {"refuse", 'bind("i", "thread.x", {reduce=true})'},
  {"refuse", 'multibuffer("s", "i", 2)'},
  {"refuse", 'compute_at("s", "i")'},
  {"accept", 'split("i", 4)', 'cache_write("s", {at="i0", space="register"})', 'unguard("i0")'},
})

hazard("the last write wins", [[
  kernel last(X: i32[5, 7], out Y: i32[5], out Z: i32[11]):
    for i in 5, j in 7:
      Y[i] = X[i, j]
      Z[i + j] = X[i, j] ]], {
  {"refuse", 'reverse("j")'},
  {"refuse", 'reorder("j", "i")'},
  {"refuse", 'bind("j", "thread.x", {reduce=true})'},
  {"accept", 'split("j", 4)', 'cache_read("X", {at="j0", space="local"})', 'cache_write("Y", {at="i", space="local"})',
    'cache_write("Z", {at="i", space="local"})', 'unguard("i")'},
})

hazard("a dependence of distance four", [[
  kernel hop(inout A: f32[23]):
    for i in 4..23:
      A[i] = A[i - 4] * 2]], {
  {"accept", 'split("i", 4)', 'vectorize("i1")', 'bind("i1", "thread.x")'},
  {"accept", 'split("i", 4)', 'reorder("i1", "i0")', 'bind("i1", "block.x")'},
  {"accept", 'split("i", 3)', 'bind("i1", "thread.x")', 'cache_read("A", {at="i0", space="shared"})'},
  {"refuse", 'split("i", 5)', 'vectorize("i1")'},
  {"refuse", 'split("i", 3)', 'reorder("i1", "i0")'},
  {"either", 'split("i", 4)', 'cache_read("A", {at="i0", space="local"})', 'pipeline("i0")'},
  {"accept", 'split("i", 2)', 'cache_read("A", {at="i0", space="local"})', 'pipeline("i0")'},
  {"either", 'split("i", 2)', 'cache_read("A", {at="i0", space="local"})', 'pipeline("i0", {stages=3})'},
})

hazard("a dependence that wraps round", [[
  kernel ring(inout A: i32[8], inout B: i32[8]):
    for i in 8:
      A[i] += A[(i - 3) % 8]
    for j in 8:
      B[(3 * j - 5) % 8] += A[j] ]], {
  {"refuse", 'parallel("i")'},
  {"accept", 'fuse("i", "j")'},
  {"accept", 'bind("j", "thread.x")', 'cache_write("B", {at="j", space="register"})'},
  {"accept", 'split("j", 3)', 'cache_write("B", {at="j0", space="local"})'},
})

hazard("a reduction whose result is read between its rounds", [[
  kernel rounds(X: i32[3, 40], inout S: i32[1], out Y: i32[3, 40]):
    for r in 3:
      for k in 40:
        S[0] += X[r, k]
      for j in 40:
        Y[r, j] = X[r, j] - S[0] ]], {
  {"accept", 'bind("k", "thread.x", {reduce=true})', 'bind("j", "thread.x")'},
  {"accept", 'split_reduction("k", 7)', 'bind("k0", "thread.x")'},
  {"accept", 'bind("k", "block.x", {reduce=true})', 'bind("j", "thread.x")'},
  {"refuse", 'fuse("k", "j")'},
  {"refuse", 'fuse_consumer("S", "k")'},
  {"refuse", 'split_reduction("r", 2)'},
})

hazard("reductions over a triangle, and under a condition", [[
  kernel partial(X: i32[9, 9], inout Top: i32[9], inout P: i8[9]):
    for i in 9, k in 0..i:
      Top[i] max= -abs(X[i, k])
      if k % 2 == 1:
        P[i] *= i8(X[k, i])]], {
  {"accept", 'bind("i", "block.x")', 'bind("k", "thread.x", {reduce=true})'},
  {"accept", 'fission("k")', 'split_reduction("k", 4, {interleave=true})', 'split_reduction("k_out", 3)'},
  {"either", 'split_reduction("k", 3)'},
})

hazard("a producer with two consumers", [[
  kernel fork(X: i32[12], inout Y: i32[10], out Z: i32[12]):
    buffer T: i8[12]
    for p in 12:
      T[p] = X[p] * 50 + index(p)
    for i in 10:
      Y[i] += T[i + 2] / 3
    for j in 12:
      Z[j] = T[11 - j] ]], {
  {"refuse", 'compute_at("T", "i")'},
  {"accept", 'inline("T")'},
  {"accept", 'split("p", 5)', 'fuse_consumer("T", "p0")'},
  {"accept", 'split("p", 5)', 'fuse_consumer("T", "p0")', 'fuse_consumer("T", "p0")'},
  {"accept", 'fuse("i", "j")', 'split("i", 4)', 'compute_at("T", "i0")'},
  {"refuse", 'fuse("p", "i")'},
})

hazard("a producer that is not repeatable", [[
  kernel bump(inout V: i32[9], out Y: i32[8]):
    buffer T: i32[9]
    for p in 9:
      V[p] += 1
      T[p] = V[p]
    for i in 8:
      Y[i] = T[i] + T[i + 1] ]], {
  {"refuse", 'compute_at("T", "i")'},
  {"accept", 'inline("T")'},
  {"accept", 'fission("p")', 'compute_at("T", "i")'},
})

hazard("a temporary that is written twice", [[
  kernel patch(X: i32[8], out Y: i32[8]):
    buffer T: i32[8]
    for p in 8:
      T[p] = X[p]
    T[3] = 0
    for i in 8:
      Y[i] = T[7 - i] ]], {
  {"either", 'inline("T")'},
  {"either", 'compute_at("T", "i")'},
  {"either", 'fuse_consumer("T", "p")'},
})

hazard("rows whose length is no multiple of the vector", [[
  kernel rows(A: i8[5, 18], H: f16[5, 6], D: f64[5, 5], out Y: f32[5, 7]):
    for i in 5, j in 5:
      Y[i, j + 2] = A[i, 2 * j + 1] + H[i, 5 - j] + D[i, j]
    for p in 5, q in 2:
      Y[p, q] = 0]], {
  {"accept", 'split("j", 4)', 'bind("i", "block.x"); bind("j0", "thread.x")', 'vectorize("j1")', 'vectorize("q")'},
  {"accept", 'bind("j", "thread.x")', 'pad(cache_read("A", {space="shared", vector=16}), 3)',
    'cache_read("H", {at="i", space="shared", vector=8})', 'cache_read("D", {at="i", space="shared", vector=2})',
    'pipeline("i", {stages=3, async=true})'},
})

hazard("loops that start below zero, or are empty", [[
  kernel below(X: i32[12], inout Y: i32[12]):
    for i in -5..6:
      for k in i..2:
        Y[i + 5] += X[k + 5] * index(k // 2 + i % 3)]], {
  {"accept", 'split("i", 4)', blocks, 'cache_read("X", {at="i0", space="shared"})'},
  {"accept", 'split("k", 3, {tail="peel"})', 'split("i", 4, {tail="peel"})'},
  {"accept", 'reorder("k", "i")', 'skew("i", "k", -2)', 'reorder("i", "k")'},
  {"accept", 'split("k", 2)', 'cache_read("X", {at="k0", space="local"})', 'pipeline("k0", {stages=3})'},
  {"accept", 'cache_write("Y", {at="i", space="register"})', 'unroll("k", {expand=true})'},
  {"accept", 'collapse("i", "k")', 'bind("i_k", "thread.x", {reduce=true})'},
})

hazard("a pipeline that runs many times", [[
  kernel batches(A: i32[3, 32, 10], X: i32[3, 10], inout Y: i32[3, 32]):
    for b in 3, i in 32, k in 10:
      Y[b, i] += A[b, i, k] * X[b, k] ]], {
  {"accept", 'split("k", 4)', 'bind("i", "thread.x")', 'cache_read("X", {at="k0", space="shared"})', 'pipeline("k0")'},
  {"accept", 'split("k", 4)', 'bind("i", "thread.x")', 'cache_read("X", {at="k0", space="shared"})',
    'pipeline("k0", {stages=3, async=true})', 'unroll("k0", {expand=true})'},
  {"accept", 'split("k", 4)', 'reorder("k0", "i")', 'cache_read("X", {at="k0", space="shared"})',
    'pipeline("k0", {stages=2, async=true})', 'bind("i", "thread.x")', 'peel("k0", -1)'},
  {"either", 'split("k", 4)', 'bind("i", "thread.x")', 'cache_read("X", {at="k0", space="shared"})',
    'pipeline("k0", {across="b"})'},
})

hazard("a barrier under a condition on the block", [[
  kernel some(X: i32[4, 40], inout Y: i32[4, 40]):
    for b in 4, i in 40:
      if b % 2 == 0 and i >= 3:
        for k in 0..b + i // 16:
          Y[b, i] += X[b, 39 - k]
      else:
        Y[b, i] = X[b, 39 - i] ]], {
  {"accept", 'bind("b", "block.x"); bind("i", "thread.x")', 'cache_read("X", {at="k", space="shared"})'},
  {"accept", 'bind("b", "block.x"); bind("i", "thread.x")', 'cache_read("X", {at="i", space="shared"})'},
  {"accept", 'split("i", 16)', 'reorder("k", "i1")'},
})

hazard("a time-stepped stencil", [[
  kernel heat(inout U: i32[2, 20]):
    for t in 5, x in 1..19:
      U[(t + 1) % 2, x] = U[t % 2, x - 1] - U[t % 2, x + 1] ]], {
  {"accept", 'bind("x", "thread.x")', 'cache_write("U", {space="shared"})'},
  {"accept", 'skew("x", "t", 1)', 'tile({"t", "x"}, {2, 4})', 'bind("x1", "thread.x")'},
  {"refuse", 'tile({"t", "x"}, {2, 4})'},
  {"refuse", 'bind("x", "thread.x")', 'cache_write("U", {space="register"})'},
})
