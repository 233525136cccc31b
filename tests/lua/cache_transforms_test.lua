-- The transforms that bind loops, stage data, lay it out and fetch it ahead.
-- needs: softgpu
local test = require "tests.lua.harness"
local promise = require "tests.lua.promise"

local function matvec(rows, columns)
  kernel([[
    kernel matvec(A: f32[M, K], X: f32[K], inout Y: f32[M]):
      for i in M, k in K:
        Y[i] += A[i, k] * X[k] ]], {M = rows, K = columns})
  split("i", 32)
  split("k", 8)
end

local function bound_matvec(rows, columns)
  matvec(rows, columns)
  bind("i0", "block.x")
  bind("i1", "thread.x")
end

local function transpose()
  kernel [[
    kernel transpose(X: f32[21, 35], out Y: f32[35, 21]):
      for j in 35, i in 21:
        Y[j, i] = X[i, j] ]]
  tile({"j", "i"}, {16, 8})
  bind("j0", "block.y"); bind("i0", "block.x")
  bind("j1", "thread.y"); bind("i1", "thread.x")
  return cache_read("X", {at = "i0", space = "shared"})
end

test.case("bind takes the loop's copies along, in either spelling", function()
  use("matmul", {M = 5, N = 7, K = 3})
  reorder("k", "j")
  bind("i", "blockIdx.x")
  bind("j", "threadIdx.x")
  test.ir [[
    kernel matmul(A: f32[5, 3], B: f32[3, 7], out C: f32[5, 7]):
      for i in 5 @ block.x:
        for j_init in 7 @ thread.x from(j):
          C[i, j_init] = 0
        for k in 3:
          for j in 7 @ thread.x:
            C[i, j] += A[i, k] * B[k, j] ]]
  promise.kept()
end)

test.case("bind gives a varying loop a constant extent", function()
  kernel [[
    kernel triangle(X: i32[9], inout L: i32[9, 9]):
      for i in 1..9, j in i..9:
        L[i, j] += X[j] ]]
  bind("i", "block.x")
  bind("j", "thread.x")
  test.ir [[
    kernel triangle(X: i32[9], inout L: i32[9, 9]):
      for i in 1..9 @ block.x:
        for j in 1..9 @ thread.x:
          if i <= j:
            L[i, j] += X[j] ]]
  promise.kept()
end)

test.case("bind to none makes a loop plain again", function()
  use("matmul", {M = 5, N = 7, K = 3})
  reorder("k", "j")
  local plain = ir()
  bind("j", "thread.x")
  unroll("k", {factor = 2})
  test.refuses(function() split("j", 2) end, 'bind("j", "none")')
  bind({"j", "k"}, "none")
  test.equal(ir(), plain)
  bound_matvec(45, 20)
  cache_write("Y", {at = "i0", space = "register"})
  cache_read("X", {at = "k0", space = "shared"})
  bind("i1", "none")
  promise.kept()
end)

test.case("bind's refusals and mistakes", function()
  use("matmul", {M = 70000, N = 2000, K = 80})
  test.refuses(function() bind("k", "thread.x") end, "C[0, 0]", "reduce=true")
  test.refuses(function() bind("i", "block.z") end, "70000 blocks", "65535")
  test.refuses(function() bind("j", "thread.x") end, "2000 threads", "1024")
  test.refuses(function() bind("k", "thread.z", {reduce = true}) end, "80 threads along thread.z", "64")
  test.rejects(function() bind("i", "block") end, "block.x")
  test.rejects(function() bind("i", "vthread") end, "thread.x")
  test.rejects(function() bind("block.x", "i") end, "block.x")
  test.rejects(function() bind("i") end, "axis")
  test.rejects(function() bind("k", "thread.x", {reduce = "yes"}) end, "reduce")
  use("matmul", {M = 8, N = 8, K = 8})
  bind("i", "thread.x")
  test.refuses(function() bind("j", "block.x") end, "inside the thread loop i", 'reorder("j", "i")')
end)

test.case("cache_read in shared memory, under a tail", function()
  bound_matvec(45, 20)
  test.equal(cache_read("X", {at = "k0", space = "shared"}), "X_shared")
  test.ir [[
    kernel matvec(A: f32[45, 20], X: f32[20], inout Y: f32[45]):
      for i0 in 2 @ block.x:
        for k0 in 3:
          buffer X_shared: f32[8] @ shared cache(X)
          for X_t in 8 @ thread.x spread:
            if 8 * k0 + X_t < 20:
              X_shared[X_t] = X[8 * k0 + X_t]
          barrier
          for i1 in 32 @ thread.x:
            if 32 * i0 + i1 < 45:
              for k1 in 8:
                if 8 * k0 + k1 < 20:
                  Y[32 * i0 + i1] += A[32 * i0 + i1, 8 * k0 + k1] * X_shared[k1]
          barrier]]
  promise.kept()
end)

test.case("a register cache is exactly what its thread touches", function()
  kernel [[
    kernel groups(X: f32[128], out Y: f32[128]):
      for t in 16 @ thread.x, g in 2, e in 4:
        Y[64 * g + 4 * t + e] = X[64 * g + 4 * t + e] ]]
  test.equal(cache_read("X", {at = "t", space = "register", vector = 4}), "X_reg")
  test.ir [[
    kernel groups(X: f32[128], out Y: f32[128]):
      for t in 16 @ thread.x:
        buffer X_reg: f32[8] @ register cache(X)
        for X_0 in 2:
          for X_v in 4 @ vector:
            X_reg[4 * X_0 + X_v] = X[64 * X_0 + 4 * t + X_v]
        for g in 2:
          for e in 4:
            Y[64 * g + 4 * t + e] = X_reg[4 * g + e] ]]
  promise.kept()
end)

test.case("a cache of a window is as wide as the window", function()
  kernel [[
    kernel strided(X: i32[23], W: i32[3], inout Y: i32[11]):
      for i in 11, r in 3:
        Y[i] += X[2 * i + r] * W[r] ]]
  split("i", 4)
  test.equal(cache_read("X", {at = "i0", space = "local"}), "X_local")
  test.ir [[
    kernel strided(X: i32[23], W: i32[3], inout Y: i32[11]):
      for i0 in 3:
        buffer X_local: i32[9] @ local cache(X)
        for X_0 in 9:
          if 8 * i0 + X_0 < 23:
            X_local[X_0] = X[8 * i0 + X_0]
        for i1 in 4:
          if 4 * i0 + i1 < 11:
            for r in 3:
              Y[4 * i0 + i1] += X_local[2 * i1 + r] * W[r] ]]
  promise.kept()
  undo()
  cache_read("X", {at = "i0", space = "local", by = {"r", "i1"}})
  test.ir [[
    kernel strided(X: i32[23], W: i32[3], inout Y: i32[11]):
      for i0 in 3:
        buffer X_local: i32[3, 4] @ local cache(X)
        for X_0 in 3:
          for X_1 in 4:
            if 4 * i0 + X_1 < 11:
              X_local[X_0, X_1] = X[8 * i0 + 2 * X_1 + X_0]
        for i1 in 4:
          if 4 * i0 + i1 < 11:
            for r in 3:
              Y[4 * i0 + i1] += X_local[r, i1] * W[r] ]]
  promise.kept()
end)

test.case("a global cache is packed by a launch of its own", function()
  use("matmul", {M = 5, N = 10, K = 3})
  split("j", 4)
  bind("i", "block.x")
  bind("j1", "thread.x")
  test.equal(cache_read("B", {space = "global", by = {"j0", "k", "j1"}}), "B_global")
  test.ir [[
    kernel matmul(A: f32[5, 3], B: f32[3, 10], out C: f32[5, 10]):
      buffer B_global: f32[3, 3, 4] @ global cache(B)
      for B_0 in 3:
        for B_1 in 3:
          for B_2 in 4:
            if 4 * B_0 + B_2 < 10:
              B_global[B_0, B_1, B_2] = B[B_1, 4 * B_0 + B_2]
      for i in 5 @ block.x:
        for j0 in 3:
          for j1 in 4 @ thread.x:
            if 4 * j0 + j1 < 10:
              C[i, 4 * j0 + j1] = 0
              for k in 3:
                C[i, 4 * j0 + j1] += A[i, k] * B_global[j0, k, j1] ]]
  promise.kept()
  test.equal(#compile(), 2)
end)

test.case("cache_read's refusals and mistakes", function()
  matvec(45, 20)
  test.rejects(function() cache_read("A", "shared") end, "usage: cache_read(")
  test.rejects(function() cache_read("A", {at = "k0", space = "smem"}) end, "shared")
  test.rejects(function() cache_read("A", {at = "k0", scope = "shared"}) end, "space")
  test.rejects(function() cache_read("A", {at = "k", space = "shared"}) end, "k0")
  test.rejects(function() cache_read("A", {at = "i0", space = "local", order = {1, 1}}) end, "order")
  test.rejects(function() cache_read("A", {at = "i0", space = "local", order = {0, 1}}) end, "order")
  test.rejects(function() cache_read("A", {at = "i0", space = "local", vector = 0}) end, "vector")
  test.refuses(function() cache_read("A", {at = "i0", space = "local", by = {"i1"}}) end, "every inner loop")
  kernel [[
    kernel scan(inout V: i32[8], out W: i32[8]):
      for i in 1..8:
        V[i] += V[i - 1]
      for j in 8:
        W[j] = 0]]
  test.refuses(function() cache_read("V", {space = "local"}) end, "stale copy")
  test.rejects(function() cache_read("V", {at = "j", space = "local"}) end, "j does not read V")
end)

test.case("cache_write copies in only what may be read", function()
  use("matmul", {M = 5, N = 7, K = 3})
  split("j", 4)
  test.equal(cache_write("C", {at = "j0", space = "local"}), "C_local")
  test.ir [[
    kernel matmul(A: f32[5, 3], B: f32[3, 7], out C: f32[5, 7]):
      for i in 5:
        for j0 in 2:
          buffer C_local: f32[1, 4] @ local cache(C)
          for j1 in 4:
            if 4 * j0 + j1 < 7:
              C_local[0, j1] = 0
              for k in 3:
                C_local[0, j1] += A[i, k] * B[k, 4 * j0 + j1]
          for C_0 in 4:
            if 4 * j0 + C_0 < 7:
              C[i, 4 * j0 + C_0] = C_local[0, C_0] ]]
  promise.kept()
  bound_matvec(45, 20)
  test.equal(cache_write("Y", {at = "i0", space = "register"}), "Y_reg")
  test.ir [[
    kernel matvec(A: f32[45, 20], X: f32[20], inout Y: f32[45]):
      for i0 in 2 @ block.x:
        buffer Y_reg: f32[32, 1] @ register(1) cache(Y)
        for i1_init in 32 @ thread.x from(i1):
          if 32 * i0 + i1_init < 45:
            Y_reg[i1_init, 0] = Y[32 * i0 + i1_init]
        for i1 in 32 @ thread.x:
          if 32 * i0 + i1 < 45:
            for k0 in 3:
              for k1 in 8:
                if 8 * k0 + k1 < 20:
                  Y_reg[i1, 0] += A[32 * i0 + i1, 8 * k0 + k1] * X[8 * k0 + k1]
        for i1_out in 32 @ thread.x from(i1):
          if 32 * i0 + i1_out < 45:
            Y[32 * i0 + i1_out] = Y_reg[i1_out, 0] ]]
  promise.kept()
end)

test.case("cache_write's refusals and mistakes", function()
  kernel [[
    kernel scatter(X: i32[6], inout Y: i32[8]):
      for i in 6, r in 3:
        Y[i + r] += X[i] ]]
  test.refuses(function() cache_write("Y", {space = "local", by = {"i", "r"}}) end, "would have two cells")
  test.rejects(function() cache_write("X", {at = "i", space = "local"}) end, "X", "cache_read")
end)

test.case("unguard", function()
  kernel [[
    kernel squares(X: f32[20], inout Y: f32[45]):
      for i in 45, k in 20:
        Y[i] += X[k] * X[k] ]]
  split("i", 32)
  bind("i0", "block.x")
  bind("i1", "thread.x")
  split("k", 8)
  cache_write("Y", {at = "i0", space = "register"})
  cache_read("X", {at = "k0", space = "shared"})
  unguard("k0")
  test.ir [[
    kernel squares(X: f32[20], inout Y: f32[45]):
      for i0 in 2 @ block.x:
        buffer Y_reg: f32[32, 1] @ register(1) cache(Y)
        for i1_init in 32 @ thread.x from(i1):
          Y_reg[i1_init, 0] = select(32 * i0 + i1_init < 45, Y[32 * i0 + i1_init], 0)
        for k0 in 3:
          buffer X_shared: f32[8] @ shared cache(X)
          for X_t in 8 @ thread.x spread:
            X_shared[X_t] = select(8 * k0 + X_t < 20, X[8 * k0 + X_t], 0)
          barrier
          for i1 in 32 @ thread.x:
            for k1 in 8:
              Y_reg[i1, 0] += X_shared[k1] * X_shared[k1]
          barrier
        for i1_out in 32 @ thread.x from(i1):
          if 32 * i0 + i1_out < 45:
            Y[32 * i0 + i1_out] = Y_reg[i1_out, 0] ]]
  promise.kept()
  test.rejects(function() unguard("X_shared") end, "X_shared is a buffer")
end)

test.case("unguard keeps a guard whose extra terms would count", function()
  for _, update in ipairs {"+= X[k] + 1", "*= X[k]", "max= -abs(X[k])", "+= X[k] / X[k]", "= X[k]", "+= X[k] * w"} do
    kernel("kernel fold(X: f32[10], w: f32, inout S: f32[1]):\n  for k in 10:\n    S[0] " .. update)
    split("k", 4)
    cache_read("X", {at = "k0", space = "local"})
    pcall(unguard, "k0")
    assert(ir():match("if [^\n]*k1[^\n]*:\n *S%[0%]"), ir())
  end
end)

test.case("permute, pad and swizzle", function()
  local staged = transpose()
  permute(staged, {2, 1})
  pad(staged, 1)
  test.ir [[
    kernel transpose(X: f32[21, 35], out Y: f32[35, 21]):
      for j0 in 3 @ block.y, i0 in 3 @ block.x:
        buffer X_shared: f32[16, 8] @ shared pad(1) cache(X)
        for X_t in 128 @ thread.x spread:
          if 16 * j0 + X_t % 16 < 35 and 8 * i0 + X_t // 16 < 21:
            X_shared[X_t % 16, X_t // 16] = X[8 * i0 + X_t // 16, 16 * j0 + X_t % 16]
        barrier
        for j1 in 16 @ thread.y:
          if 16 * j0 + j1 < 35:
            for i1 in 8 @ thread.x:
              if 8 * i0 + i1 < 21:
                Y[16 * j0 + j1, 8 * i0 + i1] = X_shared[j1, i1] ]]
  promise.kept()
  test.equal(compile()[1].shared_bytes, 16 * 9 * 4)
  undo(2)
  local before = ir()
  swizzle(staged)
  test.equal(ir(), (before:gsub("@ shared", "@ shared swizzle")))
  promise.kept()
end)

test.case("the layouts' refusals and mistakes", function()
  local staged = transpose()
  test.refuses(function() permute("X", {2, 1}) end, "X is a parameter")
  test.refuses(function() pad("Y", 1) end, "Y is a parameter", 'try: cache_write("Y"')
  test.refuses(function() swizzle("X") end, "X is a parameter")
  test.rejects(function() permute(staged, {1, 2, 3}) end, "2")
  test.rejects(function() permute(staged, {1, 0}) end, "from 1")
  test.rejects(function() pad(staged, -1) end, "-1")
  local held = cache_read(staged, {at = "i1", space = "register"})
  test.equal(held, "X_reg")
  test.refuses(function() swizzle(held) end, "X_reg")
end)

test.case("multibuffer saves a barrier", function()
  bound_matvec(64, 24)
  cache_read("X", {at = "k0", space = "shared"})
  test.equal(promise.count("barrier"), 2)
  test.refuses(function() multibuffer("X", "k0", 2) end, "X is a parameter")
  test.rejects(function() multibuffer("X_shared", "k0", 0) end, "0")
  test.refuses(function() multibuffer("X_shared", "k1", 2) end, "X_shared")
  multibuffer("X_shared", "k0", 2)
  test.ir [[
    kernel matvec(A: f32[64, 24], X: f32[24], inout Y: f32[64]):
      for i0 in 2 @ block.x:
        buffer X_shared: f32[2, 8] @ shared slotted cache(X)
        for k0 in 3:
          for X_t in 8 @ thread.x spread:
            X_shared[k0 % 2, X_t] = X[8 * k0 + X_t]
          barrier
          for i1 in 32 @ thread.x:
            for k1 in 8:
              Y[32 * i0 + i1] += A[32 * i0 + i1, 8 * k0 + k1] * X_shared[k0 % 2, k1] ]]
  promise.kept()
  test.refuses(function() multibuffer("X_shared", "k0", 2) end, "already has slots")
  kernel [[
    kernel delay(X: i32[8], out Y: i32[8]):
      buffer T: i32[1]
      for i in 8:
        if i == 0:
          T[0] = 0
        Y[i] = T[0]
        T[0] = X[i] ]]
  test.refuses(function() multibuffer("T", "i", 2) end, "may carry values")
end)

test.case("reuse_shared", function()
  kernel [[
    kernel twice(X: f32[64], out Y: f32[64], out Z: f32[64]):
      buffer P: f32[64] @ shared
      buffer Q: f32[64] @ shared
      for a in 64 @ thread.x:
        P[a] = X[a]
      barrier
      for b in 64 @ thread.x:
        Y[b] = P[63 - b]
      for c in 64 @ thread.x:
        Q[c] = 2 * X[c]
      barrier
      for d in 64 @ thread.x:
        Z[d] = Q[63 - d] ]]
  test.rejects(function() reuse_shared("P") end, "usage: reuse_shared()")
  reuse_shared()
  test.ir [[
    kernel twice(X: f32[64], out Y: f32[64], out Z: f32[64]):
      buffer P: f32[64] @ shared reused
      buffer Q: f32[64] @ shared reused
      for a in 64 @ thread.x:
        P[a] = X[a]
      barrier
      for b in 64 @ thread.x:
        Y[b] = P[63 - b]
      barrier
      for c in 64 @ thread.x:
        Q[c] = 2 * X[c]
      barrier
      for d in 64 @ thread.x:
        Z[d] = Q[63 - d] ]]
  promise.needs_every_barrier()
  promise.kept()
  test.equal(compile()[1].shared_bytes, 256)
end)

test.case("pipeline through registers", function()
  bound_matvec(64, 28)
  cache_read("X", {at = "k0", space = "shared"})
  pipeline("k0", {stages = 2})
  test.ir [[
    kernel matvec(A: f32[64, 28], X: f32[28], inout Y: f32[64]):
      for i0 in 2 @ block.x:
        buffer X_shared: f32[2, 8] @ shared slotted cache(X)
        for X_t_pro in 8 @ thread.x spread:
          X_shared[0, X_t_pro] = X[X_t_pro]
        for k0 in 4:
          buffer X_stage: f32[8] @ register(1) cache(X)
          if k0 < 3:
            for X_t in 8 @ thread.x spread:
              if 8 * k0 + X_t < 20:
                X_stage[X_t] = X[8 * k0 + X_t + 8]
          barrier
          for i1 in 32 @ thread.x:
            for k1 in 8:
              if 8 * k0 + k1 < 28:
                Y[32 * i0 + i1] += A[32 * i0 + i1, 8 * k0 + k1] * X_shared[k0 % 2, k1]
          if k0 < 3:
            for X_t_out in 8 @ thread.x spread from(X_t):
              if 8 * k0 + X_t_out < 20:
                X_shared[(k0 + 1) % 2, X_t_out] = X_stage[X_t_out] ]]
  promise.needs_every_barrier()
  promise.kept()
end)

test.case("pipeline with asynchronous copies", function()
  bound_matvec(64, 32)
  cache_read("X", {at = "k0", space = "shared", vector = 4})
  pipeline("k0", {stages = 3, async = true})
  test.ir [[
    kernel matvec(A: f32[64, 32], X: f32[32], inout Y: f32[64]):
      for i0 in 2 @ block.x:
        buffer X_shared: f32[3, 8] @ shared slotted cache(X)
        for k0_pro in 2 @ unroll:
          for X_t_pro in 2 @ thread.x spread, X_v_pro in 4 @ vector:
            X_shared[k0_pro, 4 * X_t_pro + X_v_pro] = X[8 * k0_pro + 4 * X_t_pro + X_v_pro] @ async
          commit
        wait 1
        barrier
        for k0 in 4:
          if k0 < 2:
            for X_t in 2 @ thread.x spread, X_v in 4 @ vector:
              X_shared[(k0 + 2) % 3, 4 * X_t + X_v] = X[8 * k0 + 4 * X_t + X_v + 16] @ async
          commit
          for i1 in 32 @ thread.x:
            for k1 in 8:
              Y[32 * i0 + i1] += A[32 * i0 + i1, 8 * k0 + k1] * X_shared[k0 % 3, k1]
          wait 1
          barrier]]
  promise.needs_every_barrier()
  promise.kept()
end)

test.case("pipeline's refusals and mistakes", function()
  bound_matvec(64, 32)
  test.refuses(function() pipeline("k0", {stages = 2}) end, "no cache is made at k0")
  cache_read("X", {at = "k0", space = "shared"})
  cache_read("X_shared", {at = "k1", space = "register"})
  test.rejects(function() pipeline("k0", {stages = 1}) end, "stages", "2")
  test.rejects(function() pipeline("k0", 2) end, "stages=")
  test.rejects(function() pipeline("k0", {stages = 2, across = "k1"}) end, "a loop round k0")
  test.refuses(function() pipeline("k1", {stages = 2, across = "k0"}) end, 'pipeline("k0"')
  test.refuses(function() pipeline("k1", {stages = 2, async = true}) end, "from global to shared")
  test.after(function() target("sm_90") end)
  target("sm_75")
  test.refuses(function() pipeline("k0", {stages = 2, async = true}) end, "sm_80")
end)

test.case("sync places barriers afresh", function()
  kernel [[
    kernel flip(X: f32[3, 64], out Y: f32[3, 64]):
      barrier
      for r in 3:
        buffer S: f32[64]  @ shared
        for a in 64 @ thread.x:
          S[a] = X[r, a]
        for b in 64 @ thread.x:
          Y[r, b] = S[63 - b] ]]
  test.equal(promise.faults(), {"race S"})
  test.rejects(function() sync("r") end, "usage: sync()")
  sync()
  test.ir [[
    kernel flip(X: f32[3, 64], out Y: f32[3, 64]):
      for r in 3:
        buffer S: f32[64] @ shared
        for a in 64 @ thread.x:
          S[a] = X[r, a]
        barrier
        for b in 64 @ thread.x:
          Y[r, b] = S[63 - b]
        barrier]]
  promise.needs_every_barrier()
  promise.kept()
end)

test.case("align widens a window's rows to whole vectors, within the input", function()
  local text = "kernel k(%s X: f32[16], out Y: f32[16]):\n  for i in 16: Y[i] = select(i >= 1, X[i - 1], 0) + X[i]\n"
  kernel(text:format(""))
  split("i", 4)
  cache_read("X", {at = "i0", space = "register", vector = 4, align = true})
  test.contains(ir(), "X_reg: f32[8]", "X_reg[4 * X_0 + X_v] = X[4 * i0 + 4 * X_0 + X_v - 4]", "+ X_reg[i1 + 4]")
  test.agrees()
  kernel(text:format("inout"))
  test.refuses(function() cache_read("X", {vector = 4, align = true}) end, "it suits only an input")
end)
