-- The transforms that reshape loops and move statements.
local test = require "tests.lua.harness"
local promise = require "tests.lua.promise"

local function scale(size)
  kernel([[
    kernel scale(X: i32[N], inout Y: i32[N]):
      for i in N:
        Y[i] += 3 * X[i] ]], {N = size})
end

local function matmul() use("matmul", {M = 7, N = 10, K = 5}) end

local function wave()
  kernel [[
    kernel wave(inout A: i32[7, 9]):
      for i in 1..7, j in 8:
        A[i, j] = A[i - 1, j + 1] + 1]]
end

local function triangle()
  kernel [[
    kernel triangle(X: i32[9], inout L: i32[9, 9]):
      for i in 9, j in i..9:
        L[i, j] += X[i] - 2 * X[j] ]]
end

local function chain()
  kernel [[
    kernel chain(X: i32[11], out Y: i32[11], out Z: i32[11]):
      for i in 11:
        Y[i] = X[i] + 1
      for j in 11:
        Z[j] = 2 * Y[j] ]]
end

test.case("split by a divisor needs no guard", function()
  scale(24)
  test.equal({split("i", {3, 2})}, {"i0", "i1", "i2"})
  test.ir [[
    kernel scale(X: i32[24], inout Y: i32[24]):
      for i0 in 4:
        for i1 in 3:
          for i2 in 2:
            Y[6 * i0 + 2 * i1 + i2] += 3 * X[6 * i0 + 2 * i1 + i2] ]]
  test.equal({split("i0", 2, {tail = "exact"})}, {"i0_0", "i0_1"})
  test.equal({split("i1", 3, {names = {"once_only", "X"}})}, {"once_only", "X_2"})
end)

test.case("split guards a tail, or peels it", function()
  local X, Y, wanted = promise.numbers(23), promise.numbers(23, 2), {}
  for n = 1, 23 do wanted[n] = Y[n] + 3 * X[n] end
  scale(23)
  split("i", 5)
  test.ir [[
    kernel scale(X: i32[23], inout Y: i32[23]):
      for i0 in 5:
        for i1 in 5:
          if 5 * i0 + i1 < 23:
            Y[5 * i0 + i1] += 3 * X[5 * i0 + i1] ]]
  test.equal(eval {X = X, Y = Y}.Y, wanted)
  undo()
  split("i", 5, {tail = "peel"})
  test.ir [[
    kernel scale(X: i32[23], inout Y: i32[23]):
      for i0 in 4:
        for i1 in 5:
          Y[5 * i0 + i1] += 3 * X[5 * i0 + i1]
      for i_tail in 20..23:
        Y[i_tail] += 3 * X[i_tail] ]]
  test.equal(eval {X = X, Y = Y}.Y, wanted)
end)

test.case("split of a loop that starts elsewhere, varies, or is shorter than the factor", function()
  triangle()
  split("j", 4)
  test.ir [[
    kernel triangle(X: i32[9], inout L: i32[9, 9]):
      for i in 9:
        for j0 in i // 4..3:
          for j1 in 4:
            if i <= 4 * j0 + j1 and 4 * j0 + j1 < 9:
              L[i, 4 * j0 + j1] += X[i] - 2 * X[4 * j0 + j1] ]]
  promise.kept()
  undo()
  split("j", 4, {tail = "peel"})
  split("i", 16)
  promise.kept()
end)

test.case("split's refusals and mistakes", function()
  scale(23)
  test.refuses(function() split("i", 5, {tail = "exact"}) end, "5 does not divide 23")
  test.rejects(function() split("j", 4) end, "j", "i")
  test.rejects(function() split("X", 4) end, "X", "buffer")
  test.rejects(function() split("i") end, "usage: split(")
  test.rejects(function() split("i", 0) end, "0")
  test.rejects(function() split("i", 2.5) end, "2.5")
  test.rejects(function() split("i", {}) end, "inner extent")
  test.rejects(function() split("i", 4, 2) end, "usage: split(")
  test.rejects(function() split("i", {factor = 4}) end, 'split("i", 32)')
  test.rejects(function() split("i", 4, {tail = "pad"}) end, "guard", "peel", "exact")
  test.rejects(function() split("i", 4, {name = {"a", "b"}}) end, "names")
  test.rejects(function() split("i", 4, {names = {"a"}}) end, "2 names")
  test.rejects(function() split("i", 4, {names = {"a", "for"}}) end, "for")
  split("i", 4)
  test.rejects(function() split("i", 2) end, "i0", "i1")
  bind("i1", "thread.x")
  test.refuses(function() split("i1", 2) end, "i1 is bound to thread.x")
end)

test.case("reorder splits off what is in the way, no further out than it must", function()
  matmul()
  reorder("k", "j")
  test.ir [[
    kernel matmul(A: f32[7, 5], B: f32[5, 10], out C: f32[7, 10]):
      for i in 7:
        for j_init in 10 @ from(j):
          C[i, j_init] = 0
        for k in 5:
          for j in 10:
            C[i, j] += A[i, k] * B[k, j] ]]
  promise.kept()
  undo()
  reorder("k", "i")
  test.ir [[
    kernel matmul(A: f32[7, 5], B: f32[5, 10], out C: f32[7, 10]):
      for i_init in 7 @ from(i):
        for j_init in 10 @ from(j):
          C[i_init, j_init] = 0
      for k in 5:
        for j in 10:
          for i in 7:
            C[i, j] += A[i, k] * B[k, j] ]]
  promise.kept()
end)

test.case("reorder expands a temporary that the split-off statements share", function()
  kernel [[
    kernel squares(X: i32[5, 7], out Y: i32[5]):
      for i in 5:
        buffer s: i32
        s = 0
        for k in 7:
          s += X[i, k]
        Y[i] = s * s]]
  reorder("k", "i")
  test.ir [[
    kernel squares(X: i32[5, 7], out Y: i32[5]):
      buffer s: i32[5]
      for i_init in 5 @ from(i):
        s[i_init] = 0
      for k in 7:
        for i in 5:
          s[i] += X[i, k]
      for i_out in 5 @ from(i):
        Y[i_out] = s[i_out] * s[i_out] ]]
  promise.kept()
end)

test.case("reorder works out triangular bounds", function()
  triangle()
  reorder("j", "i")
  test.ir [[
    kernel triangle(X: i32[9], inout L: i32[9, 9]):
      for j in 9:
        for i in j + 1:
          L[i, j] += X[i] - 2 * X[j] ]]
  promise.kept()
end)

test.case("reorder's refusals and mistakes", function()
  wave()
  test.refuses(function() reorder("j", "i") end, "reorder would run a read before the write it depends on",
    "A[1, 1] is written at (i=1, j=1)", "and read later at (i=2, j=0)", 'try: skew("j", "i", 1) first')
  test.rejects(function() reorder("j") end, "at least two loops")
  test.rejects(function() reorder("j", "j") end, "j is named twice")
  chain()
  test.refuses(function() reorder("j", "i") end, "not in one nest")
end)

test.case("tile", function()
  matmul()
  test.equal({tile({"i", "j"}, {4, 5})}, {"i0", "j0", "i1", "j1"})
  test.ir [[
    kernel matmul(A: f32[7, 5], B: f32[5, 10], out C: f32[7, 10]):
      for i0 in 2:
        for j0 in 2:
          for i1 in 4:
            if 4 * i0 + i1 < 7:
              for j1 in 5:
                C[4 * i0 + i1, 5 * j0 + j1] = 0
                for k in 5:
                  C[4 * i0 + i1, 5 * j0 + j1] += A[4 * i0 + i1, k] * B[k, 5 * j0 + j1] ]]
  promise.kept()
  wave()
  test.refuses(function() tile({"i", "j"}, {2, 2}) end, "tile would", "is written at", 'try: skew("j", "i", 1)')
  test.rejects(function() tile({"i", "j"}, {2, 2, 2}) end, "one size for each of the 2 loops")
  test.rejects(function() tile("i", "j", 2, 2) end, "usage: tile(")
end)

test.case("collapse", function()
  matmul()
  test.refuses(function() collapse("i", "k") end, "k is not the next loop inside i")
  test.refuses(function() collapse("j", "i") end, "i is not the next loop inside j")
  test.rejects(function() collapse("i") end, "at least two")
  test.equal(collapse("i", "j"), "i_j")
  test.ir [[
    kernel matmul(A: f32[7, 5], B: f32[5, 10], out C: f32[7, 10]):
      for i_j in 70:
        C[i_j // 10, i_j % 10] = 0
        for k in 5:
          C[i_j // 10, i_j % 10] += A[i_j // 10, k] * B[k, i_j % 10] ]]
  split("i_j", 16)
  promise.kept()
  triangle()
  collapse("i", "j")
  test.ir [[
    kernel triangle(X: i32[9], inout L: i32[9, 9]):
      for i_j in 81:
        if i_j // 9 <= i_j % 9:
          L[i_j // 9, i_j % 9] += X[i_j // 9] - 2 * X[i_j % 9] ]]
  promise.kept()
end)

test.case("collapse undoes a split", function()
  scale(24)
  collapse(split("i", {3, 2}))
  test.ir [[
    kernel scale(X: i32[24], inout Y: i32[24]):
      for i0_i1_i2 in 24:
        Y[i0_i1_i2] += 3 * X[i0_i1_i2] ]]
end)

test.case("fuse", function()
  chain()
  test.equal(fuse("i", "j"), "i")
  test.ir [[
    kernel chain(X: i32[11], out Y: i32[11], out Z: i32[11]):
      for i in 11:
        Y[i] = X[i] + 1
        Z[i] = 2 * Y[i] ]]
  kernel [[
    kernel uneven(X: i32[11], out Y: i32[9], inout Z: i32[11]):
      for i in 9:
        Y[i] = X[i] + 1
      for j in 2..11:
        Z[j] = 2 * Y[j - 2] ]]
  fuse("i", "j")
  test.ir [[
    kernel uneven(X: i32[11], out Y: i32[9], inout Z: i32[11]):
      for i in 11:
        if i < 9:
          Y[i] = X[i] + 1
        if i >= 2:
          Z[i] = 2 * Y[i - 2] ]]
  promise.kept()
end)

test.case("fuse's refusals and mistakes", function()
  kernel [[
    kernel ahead(X: i32[9], out Y: i32[9], out Z: i32[8], out W: i32[8]):
      for i in 9:
        Y[i] = X[i]
      for j in 8:
        Z[j] = Y[j + 1]
      for k in 8:
        W[k] = 1]]
  test.refuses(function() fuse("i", "j") end, "Y[1] is written at (i=1)", "read later at (j=0)")
  test.refuses(function() fuse("i", "k") end, "not next to each other")
  test.rejects(function() fuse("i", "i") end, "named twice")
  matmul()
  test.rejects(function() fuse("i", "j") end, "collapse")
end)

test.case("fission", function()
  matmul()
  test.equal({fission("i", {after = "C"})}, {"i_init", "i"})
  test.ir [[
    kernel matmul(A: f32[7, 5], B: f32[5, 10], out C: f32[7, 10]):
      for i_init in 7 @ from(i):
        for j_init in 10 @ from(j):
          C[i_init, j_init] = 0
      for i in 7:
        for j in 10:
          for k in 5:
            C[i, j] += A[i, k] * B[k, j] ]]
  promise.kept()
  kernel [[
    kernel three(X: i32[7], out Y: i32[7], out Z: i32[7]):
      for i in 7:
        buffer t: i32
        t = X[i] * X[i]
        Y[i] = t + 1
        Z[i] = t - Y[i] ]]
  fission("i")
  test.ir [[
    kernel three(X: i32[7], out Y: i32[7], out Z: i32[7]):
      buffer t: i32[7]
      for i in 7:
        t[i] = X[i] * X[i]
      for i_out in 7 @ from(i):
        Y[i_out] = t[i_out] + 1
      for i_out_2 in 7 @ from(i):
        Z[i_out_2] = t[i_out_2] - Y[i_out_2] ]]
  promise.kept()
end)

test.case("fission's refusals and mistakes", function()
  kernel [[
    kernel relay(inout P: i32[6], out Q: i32[5], out R: i32[2]):
      for i in 5:
        Q[i] = P[i]
        P[i + 1] = 7
      for j in 2:
        R[j] = 0]]
  test.refuses(function() fission("i") end, "P[1] is written at (i=0)", "read later at (i=1)")
  test.refuses(function() fission("j") end, "nothing to cut")
  test.rejects(function() fission("i", {after = "R"}) end, "not inside i")
  test.rejects(function() fission("i", {after = "Q#2"}) end, 'no statement "Q#2"')
end)

test.case("peel", function()
  scale(23)
  split("i", 5)
  test.equal(peel("i0", -1), "i0_tail")
  test.equal(peel("i0", 2), "i0_pro")
  test.ir [[
    kernel scale(X: i32[23], inout Y: i32[23]):
      for i0_pro in 2:
        for i1_pro in 5:
          Y[5 * i0_pro + i1_pro] += 3 * X[5 * i0_pro + i1_pro]
      for i0 in 2..4:
        for i1 in 5:
          Y[5 * i0 + i1] += 3 * X[5 * i0 + i1]
      for i0_tail in 4..5:
        for i1_tail in 5:
          if 5 * i0_tail + i1_tail < 23:
            Y[5 * i0_tail + i1_tail] += 3 * X[5 * i0_tail + i1_tail] ]]
  promise.kept()
  test.rejects(function() peel("i0", 0) end, "at least one iteration")
  parallel("i0")
  bind("i1", "thread.x")
  test.refuses(function() peel("i1", 1) end, "i1 is bound to thread.x")
end)

test.case("peel of more iterations than a loop may have", function()
  triangle()
  peel("j", 3)
  peel("j", -2)
  test.ir [[
    kernel triangle(X: i32[9], inout L: i32[9, 9]):
      for i in 9:
        for j_pro in i..min(i + 3, 9):
          L[i, j_pro] += X[i] - 2 * X[j_pro]
        for j in i + 3..7:
          L[i, j] += X[i] - 2 * X[j]
        for j_tail in max(i + 3, 7)..9:
          L[i, j_tail] += X[i] - 2 * X[j_tail] ]]
  promise.kept()
end)

test.case("skew makes a wavefront", function()
  wave()
  test.refuses(function() skew("i", "j", 1) end, "only by a loop round it")
  test.rejects(function() skew("j", "i", 0.5) end, "0.5")
  skew("j", "i", 2)
  test.ir [[
    kernel wave(inout A: i32[7, 9]):
      for i in 1..7:
        for j in 2 * i..2 * i + 8:
          A[i, j - 2 * i] = A[i - 1, j - 2 * i + 1] + 1]]
  reorder("j", "i")
  parallel("i")
  test.ir [[
    kernel wave(inout A: i32[7, 9]):
      for j in 2..20:
        for i in max(j // 2 - 3, 1)..min(j // 2 + 1, 7) @ parallel:
          A[i, j - 2 * i] = A[i - 1, j - 2 * i + 1] + 1]]
  promise.kept()
end)

test.case("reverse", function()
  wave()
  test.refuses(function() reverse("i") end, "A[1, 1] is written at (i=1, j=1)")
  reverse("j")
  test.ir [[
    kernel wave(inout A: i32[7, 9]):
      for i in 1..7:
        for j in 8:
          A[i, 7 - j] = A[i - 1, 8 - j] + 1]]
  promise.kept()
  triangle()
  reverse("j")
  reverse("i")
  promise.kept()
end)

test.case("move", function()
  kernel [[
    kernel order(X: i32[5], out Y: i32[5], out Z: i32[5], out W: i32[5]):
      for i in 5:
        Y[i] = X[i]
        Z[i] = X[i] + 1
        Y[i] *= Z[i]
      for j in 5:
        W[j] = X[j] ]]
  test.refuses(function() move("Y#2", {before = "Z"}) end, "Z[0] is written")
  test.refuses(function() move("Y", {after = "Y#2"}) end, "Y[0] is written")
  test.refuses(function() move("Z", {before = "W"}) end, "not in one body")
  test.rejects(function() move("Z") end, "before=", "after=")
  test.rejects(function() move("Z", {before = "Y", after = "Y"}) end, "either")
  test.rejects(function() move("X", {before = "Y"}) end, "X")
  move("Y", {after = "Z"})
  move("j", {before = "i"})
  test.ir [[
    kernel order(X: i32[5], out Y: i32[5], out Z: i32[5], out W: i32[5]):
      for j in 5:
        W[j] = X[j]
      for i in 5:
        Z[i] = X[i] + 1
        Y[i] = X[i]
        Y[i] *= Z[i] ]]
  promise.kept()
end)

test.case("simplify", function()
  kernel [[
    kernel untidy(X: i32[8], inout Y: i32[8]):
      buffer Unread: i32[8]
      for a in 1, b in 8:
        Unread[b] = X[b]
        for never in 3..3:
          Y[b] = 0
      for c in 2..3, d in 16:
        if d < 7:
          Y[d] += X[c] ]]
  simplify()
  test.ir [[
    kernel untidy(X: i32[8], inout Y: i32[8]):
      for d in 7:
        Y[d] += X[2] ]]
  promise.kept()
  test.rejects(function() simplify("d") end, "usage: simplify{squeeze=}")
end)

test.case("rename", function()
  matmul()
  test.equal(rename("i", "row"), "row")
  test.equal(rename("k", "j"), "j_2")
  test.equal(rename(cache_write("C", {at = "j", space = "local"}), "sum"), "sum")
  test.ir [[
    kernel matmul(A: f32[7, 5], B: f32[5, 10], out C: f32[7, 10]):
      for row in 7:
        for j in 10:
          buffer sum: f32[1, 1] @ local cache(C)
          sum[0, 0] = 0
          for j_2 in 5:
            sum[0, 0] += A[row, j_2] * B[j_2, j]
          C[row, j] = sum[0, 0] ]]
  promise.kept()
  test.refuses(function() rename("A", "Left") end, "A is a parameter")
  test.rejects(function() rename("row", "two words") end, "two words")
  test.rejects(function() rename("row", "barrier") end, "barrier")
  test.rejects(function() rename("rwo", "r") end, "row")
end)

test.case("parallel and vectorize claim independence", function()
  matmul()
  test.refuses(function() parallel("k") end, "C[0, 0]", "k=0", "k=1")
  test.refuses(function() vectorize("k") end, "C[0, 0]", "k=0", "k=1")
  reorder("k", "j")
  split("j", 4)
  parallel("i")
  vectorize("j1")
  test.ir [[
    kernel matmul(A: f32[7, 5], B: f32[5, 10], out C: f32[7, 10]):
      for i in 7 @ parallel:
        for j_init in 10 @ from(j):
          C[i, j_init] = 0
        for k in 5:
          for j0 in 3:
            for j1 in 4 @ vector:
              if 4 * j0 + j1 < 10:
                C[i, 4 * j0 + j1] += A[i, k] * B[k, 4 * j0 + j1] ]]
  promise.kept()
end)

test.case("a later step may not make a claim false", function()
  wave()
  parallel("j")
  skew("j", "i", 2)
  test.refuses(function() reorder("j", "i") end, "j cannot be @ parallel")
end)

test.case("unroll", function()
  matmul()
  unroll("k")
  unroll("j", {factor = 4})
  test.ir [[
    kernel matmul(A: f32[7, 5], B: f32[5, 10], out C: f32[7, 10]):
      for i in 7:
        for j in 10 @ unroll(4):
          C[i, j] = 0
          for k in 5 @ unroll:
            C[i, j] += A[i, k] * B[k, j] ]]
  promise.kept()
  scale(7)
  split("i", 3)
  unroll("i1", {expand = true})
  test.ir [[
    kernel scale(X: i32[7], inout Y: i32[7]):
      for i0 in 3:
        Y[3 * i0] += 3 * X[3 * i0]
        if i0 < 2:
          Y[3 * i0 + 1] += 3 * X[3 * i0 + 1]
        if i0 < 2:
          Y[3 * i0 + 2] += 3 * X[3 * i0 + 2] ]]
  promise.kept()
  scale(7)
  unroll("i", {expand = true, factor = 2})
  test.ir [[
    kernel scale(X: i32[7], inout Y: i32[7]):
      for i in 4:
        Y[2 * i] += 3 * X[2 * i]
        if i < 3:
          Y[2 * i + 1] += 3 * X[2 * i + 1] ]]
  promise.kept()
end)

test.case("unroll's refusals and mistakes", function()
  scale(1000000)
  test.refuses(function() unroll("i") end, "1000000 iterations", "factor=")
  test.refuses(function() unroll("i", {expand = true}) end, "1000000")
  test.rejects(function() unroll("i", 4) end, "factor=")
  test.rejects(function() unroll("i", {factor = 0}) end, "factor")
end)

test.case("together is all or nothing, and one undo", function()
  matmul()
  local before = ir()
  test.refuses(function()
    together(function()
      split("i", 2)
      parallel("k")
    end)
  end, "C[0, 0]")
  together(function()
    split("i", 2)
    split("j", 2)
  end)
  test.equal(promise.loop_names(), "i0 i1 j0 j1 k")
  undo()
  test.equal(ir(), before)
end)
