-- Each kernel of the library computes what its name says, on numbers small enough to work out by hand.
local test = require "tests.lua.harness"

local function close(got, wanted)
  test.equal(#got, #wanted)
  for position, value in ipairs(wanted) do
    assert(math.abs(got[position] - value) < 1e-4, ("element %d is %g, not %g"):format(position, got[position], value))
  end
end

local function counting(count)
  local list = {}
  for position = 1, count do list[position] = position end
  return list
end

test.case("the products", function()
  use("matmul_bias_relu", {M = 1, N = 2, K = 2})
  close(eval({A = {1, 2}, B = {3, 4, 5, 6}, bias = {1, -20}}).C, {14, 0})
  use("batched_matmul", {batch = 2, M = 1, N = 1, K = 2, type = "i8"})
  close(eval({A = {100, 100, 3, 4}, B = {100, 100, 7, 8}}).C, {20000, 53})
  use("matvec", {M = 2, K = 2})
  close(eval({A = {1, 2, 3, 4}, X = {5, 6}}).Y, {17, 39})
end)

test.case("transpose and sum", function()
  use("transpose", {M = 2, N = 3})
  close(eval({X = counting(6)}).Y, {1, 4, 2, 5, 3, 6})
  use("sum", {N = 10})
  test.equal(eval({X = counting(10)}).S, 55)
end)

test.case("softmax does not overflow, and layer_norm scales and shifts", function()
  use("softmax", {R = 1, N = 2})
  close(eval({X = {200, 200 + math.log(3)}}).Y, {0.25, 0.75})
  use("layer_norm", {R = 1, N = 2})
  close(eval({X = {1, 5}, gamma = {2, 3}, beta = {10, 20}}).Y, {8, 23})
end)

test.case("conv2d pads and strides, in both layouts", function()
  for _, layout in ipairs {"nchw", "nhwc"} do
    use("conv2d", {N = 1, C = 1, H = 3, W = 3, F = 1, R = 2, S = 2, stride = 2, padding = 1, layout = layout})
    close(eval({X = counting(9), weights = {1, 2, 3, 4}, bias = {100}}).Y, {104, 118, 136, 177})
  end
  test.rejects(function() use("conv2d", {H = 1, padding = 0}) end, "does not fit")
  test.rejects(function() use("conv2d", {stride = 0}) end, "stride must be at least 1")
end)

test.case("blur and stencil", function()
  use("blur", {H = 1, W = 2})
  close(eval({X = counting(12)}).Y, {6, 7})
  use("stencil", {T = 2, N = 4})
  close(eval({U = {0, 16, 0, 0, 0, 0, 0, 0}}).U, {0, 5, 4, 0, 0, 8, 4, 0})
end)

test.case("quantized_matmul rounds and clamps", function()
  use("quantized_matmul", {M = 1, N = 1, K = 2})
  close(eval({X = {0.25, 100}, W = {127, -1.2}}).Y, {(1 * 127 + 127 * -1) / 5})
  close(eval({X = {0.5, 1}, W = {127, 10.4}}).Y, {(3 * 127 + 5 * 10) / 5})
end)

test.case("attention weighs the values by the scaled scores", function()
  use("attention", {H = 1, M = 1, N = 2, D = 4})
  local inputs = {Q = {2, 0, 0, 0}, K = {0, 0, 0, 0, math.log(3), 0, 0, 0}, V = {4, 0, 0, 8, 0, 4, 0, 8}}
  close(eval(inputs).O, {1, 3, 0, 8})
end)
