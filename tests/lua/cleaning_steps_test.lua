-- The steps that clear up after an importer: trim, widen, fuse_products, and inline and simplify on its forms.
-- needs: softgpu
local promise = require "tests.lua.promise"
local test = require "tests.lua.harness"

local function last_report()
  return steps({model = false})[here()].report or ""
end

local MASKED_SOFTMAX = [[
kernel k(X: f32[6, 6], V: f32[6], out Y: f32[6]):
  for i in 6:
    buffer S: f32[6]
    for j in 6: S[j] = select(MASK, -inf, 2 * X[i, j])
    buffer top: f32
    top = -inf
    for a in 6: top max= S[a]
    Y[i] = 0
    for b in 6: Y[i] += exp(S[b] - top) * V[b]
]]

test.case("trim stops each pass at a causal mask, readers first", function()
  kernel((MASKED_SOFTMAX:gsub("MASK", "j > i")))
  test.refuses(function() trim("j") end, "no iterations of j can be proven to do nothing")
  test.refuses(function() trim("b") end, "try: {finite=true}")
  test.equal(trim("b", {finite = true}), "b")
  test.contains(last_report(), "drops zeroes", "assumes finite values")
  trim("a")
  test.equal(last_report(), "")
  trim("j")
  test.ir [[
    kernel k(X: f32[6, 6], V: f32[6], out Y: f32[6]):
      for i in 6:
        buffer S: f32[6]
        for j in i + 1:
          S[j] = 2 * X[i, j]
        buffer top: f32
        top = -inf
        for a in i + 1:
          top max= S[a]
        Y[i] = 0
        for b in i + 1:
          Y[i] += exp(S[b] - top) * V[b]
  ]]
  promise.kept()
end)

test.case("trim keeps the NaN of a row that is wholly masked", function()
  kernel((MASKED_SOFTMAX:gsub("MASK", "j >= i")))
  test.refuses(function() trim("b", {finite = true}) end, "the mask may cover all of b")
end)

test.case("trim gives a loop the steps of its mask's period", function()
  kernel [[
kernel k(X: i32[8], W: i32[5], inout Y: i32[12]):
  for h in 12, r in 5:
    Y[h] += select((h + r) % 2 == 0, X[(h + r) // 2], 0) * W[r]
]]
  trim("r")
  test.ir [[
    kernel k(X: i32[8], W: i32[5], inout Y: i32[12]):
      for h in 12:
        for r in 3:
          if 2 * r + h % 2 < 5:
            Y[h] += X[(h + h % 2) // 2 + r] * W[2 * r + h % 2]
  ]]
  promise.kept()
end)

for what, body in pairs {
  ["a mask that leaves no identity"] = "Y[i] += select(j <= i, X[j], 1)",
  ["a store to an output"] = "Y[j] = select(j <= i, X[j], 0)",
  ["a maximum that may be NaN so far"] = "Y[i] max= select(j <= i, X[j], -inf)",
  ["another statement that is not masked"] = "Y[i] += select(j <= i, X[j], 0)\n    Y[i] += 1",
} do
  test.case("trim refuses " .. what, function()
    kernel("kernel k(X: f32[4], inout Y: f32[4]):\n  for i in 4, j in 4:\n    " .. body)
    test.refuses(function() trim("j", {finite = true}) end, "no iterations of j can be proven to do nothing")
  end)
end

test.case("simplify makes conditions of tests that depend only on indices, unless they could wrap", function()
  kernel [[
kernel k(X: f32[8], out Y: f32[8, 8], out Z: f32[8, 8]):
  for i in 8, j in 8:
    Y[i, j] = select(i8(not i8(i8(i64(index(j)) <= i64(index(i))) and i8(i32(index(i)) - i32(index(j)) < 3))), 0, X[j])
    Z[i, j] = select(i8(i8(index(40 * j)) > 0), 0, X[j])
]]
  simplify()
  test.contains(ir(), "Y[i, j] = select(j <= i and i < j + 3, X[j], 0)", "select(i8(i8(index(40 * j)) > 0), 0, X[j])")
  promise.kept()
end)

test.case("simplify squeezes temporaries only when it is asked to, and never parameters", function()
  kernel [[
kernel k(X: f32[4, 1], out Y: f32[4, 1]):
  buffer T: f32[1, 4, 1]
  for i in 4: T[0, i, 0] = X[i, 0]
  for j in 4: Y[j, 0] = T[0, 3 - j, 0]
]]
  simplify()
  test.contains(ir(), "T: f32[1, 4, 1]")
  simplify {squeeze = true}
  test.contains(ir(), "T: f32[4]\n", "Y[j, 0] = T[3 - j]")
  promise.kept()
end)

test.case("widen rounds an expression once, and leaves its numbers, casts and sums as they were", function()
  kernel [[
kernel k(X: f16[4], out Y: f16[4], inout S: f16, out N: i32[4]):
  for i in 4:
    Y[i] = X[i] * X[i] * 0.1 - f16(X[i] + 1)
    S += X[i] * X[i] * X[i]
    N[i] = X[i] * X[i] / 3
]]
  widen()
  test.ir [[
    kernel k(X: f16[4], out Y: f16[4], inout S: f16, out N: i32[4]):
      for i in 4:
        Y[i] = f32(X[i]) * X[i] * 0.0999755859375 - f16(X[i] + 1)
        S += X[i] * X[i] * X[i]
        N[i] = X[i] * X[i] / 3
  ]]
  test.contains(last_report(), "rounds: 1 expression is now computed in f32")
  -- The square of 300 is past the range of f16, and a tenth of it is not.
  test.equal(eval({X = {300, 0, 0, 0}, S = 0}).Y[1], 8696)
  promise.kept()
  test.refuses(widen, "no expression in f16 or bf16 rounds more than once")
end)

test.case("fuse_products drops the cast round a product, and nothing else", function()
  kernel [[
kernel k(A: f32[8], inout C: f32, inout D: f32):
  for k in 8:
    C += f32(A[k] * A[k])
    D += f16(A[k] * A[k])
]]
  fuse_products()
  test.ir [[
    kernel k(A: f32[8], inout C: f32, inout D: f32):
      for k in 8:
        C += A[k] * A[k]
        D += f16(A[k] * A[k])
  ]]
  test.equal(steps({model = false})[here()].rounded, true)
  promise.kept()
  test.refuses(fuse_products, "no sum has a product with a cast round it")
end)

local PIECES = [[
kernel k(inout X: f32[6], out Y: f32[12]):
  buffer T: f32[12]
  for z in 12: T[z] = 7
  for i in 4: T[i] = -X[i]
  for j in 3: T[2 * j + 3] = X[j + 3]
  BETWEEN
  for n in 12: Y[n] = T[n]
]]

test.case("inline makes a select of a temporary that is set in pieces, in which the last piece wins", function()
  kernel((PIECES:gsub("BETWEEN", "pass")))
  inline("T")
  test.lacks(ir(), "T[")
  test.equal(eval({X = {1, 2, 3, 4, 5, 6}}).Y, {-1, -2, -3, 4, 7, 5, 7, 6, 7, 7, 7, 7})
  promise.kept()
  kernel((PIECES:gsub("BETWEEN", "X[4] = 0")))
  test.refuses(function() inline("T") end, "would read X after it is overwritten")
  kernel((PIECES:gsub("BETWEEN", "for m in 2:\n    T[m] = 1\n    T[1 - m] = 2")))
  test.refuses(function() inline("T") end, "in nests of their own")
end)

test.case("simplify removes temporaries that only feed each other", function()
  kernel [[
kernel k(X: f32[6], out Y: f32):
  buffer at: i32
  at = 0
  Y = -inf
  for i in 6:
    buffer next: i32
    next = select(X[i] > Y, i, at)
    Y max= X[i]
    at = next
]]
  simplify()
  test.ir [[
    kernel k(X: f32[6], out Y: f32):
      Y = -inf
      for i in 6:
        Y max= X[i]
  ]]
end)

test.case("inline takes a piece that one read never meets", function()
  kernel [[
kernel k(X: f32[2], out Y: f32):
  buffer T: f32[2]
  T[0] = X[0] + 1
  T[1] = X[1] + 2
  Y = T[0] * T[1]
]]
  inline("T")
  test.equal(eval({X = {1, 3}}).Y, 10)
  promise.kept()
end)
