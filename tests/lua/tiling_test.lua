local test = require "tests.lua.harness"

test.case("a skewed loop is cut on a fixed grid, so that it can be tiled", function()
  use("stencil", {T = 11, N = 37})
  test.refuses(function() tile({"t", "i"}, {4, 8}) end, "tile would")
  skew("i", "t", 1)
  tile({"t", "i"}, {4, 8})
  test.equal(check().exact, true)
end)

test.case("tiles on a fixed grid cover a loop that starts below zero", function()
  use("stencil", {T = 11, N = 37})
  skew("i", "t", -3)
  split("i", {2, 3})
  test.equal(check().exact, true)
end)

test.case("a loop that starts at whole tiles needs no guard", function()
  kernel("kernel f(out Y: f32[64]):\n  for i in 4, j in 16 * i..16 * i + 16:\n    Y[j] = 1\n")
  split("j", 4)
  test.lacks(ir(), "if ")
end)

test.case("a cache replaces a temporary whose values never leave the loop", function()
  kernel [[
kernel f(X: f32[8, 8], out Y: f32[8, 8]):
  buffer T: f32[8, 8]
  for i in 8:
    for a in 8:
      T[i, a] = 2 * X[i, a]
    for b in 8:
      Y[i, b] = T[i, 7 - b]
]]
  cache_write("T", {at = "i"})
  test.lacks(ir(), "buffer T:")
  check()
end)

test.case("a temporary that carries values between iterations outlives its cache", function()
  kernel [[
kernel f(X: f32[8], out Y: f32[8]):
  buffer T: f32[8]
  for i in 8:
    T[i] = X[i]
    if i > 0:
      T[i] += T[i - 1]
    Y[i] = T[i]
]]
  cache_write("T", {at = "i"})
  test.contains(ir(), "buffer T:")
  check()
end)

test.case("a register tile stays on the stack beside a large panel", function()
  use("matmul", {M = 8, N = 256, K = 256})
  split("j", 64)
  cache_read("B")
  cache_write("C", {at = "j0"})
  test.lacks(emit("c"), "allocate")
end)
