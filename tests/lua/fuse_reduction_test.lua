-- The command fuse_reduction: its three rules, what it refuses, and split_reduction over what it makes.
-- needs: softgpu
local dependent = require "tests.fuzz.dependent_reductions"
local promise = require "tests.lua.promise"
local test = require "tests.lua.harness"

local function load(between, second, first, start)
  kernel(([[
kernel k(X: f32[5, 12], W: f32[12], inout Y: f32[5], inout Z: f32[5, 12]):
  for i in 5:
    buffer r: f32
    buffer s: f32
    r = %s
    for a in 12:
      %s
    %s
    for b in 12:
      %s
]]):format(start or "-inf", first or "r max= X[i, a]", between, second))
end

local function fused(...)
  load(...)
  test.equal(fuse_reduction("a", "b"), "a")
end

test.case("a softmax becomes an online one, and says that it rounds", function()
  use("softmax", {R = 3, N = 70})
  fuse_reduction("a", "b")
  test.ir [[
    kernel softmax(X: f32[3, 70], out Y: f32[3, 70]):
      for i in 3:
        buffer top: f32
        buffer total: f32
        top = -inf
        total = 0
        for a in 70:
          buffer top_old: f32
          top_old = top
          top max= X[i, a]
          buffer top_shift: f32
          top_shift = select(top == -inf, 0, top)
          buffer top_scale: f32
          top_scale = exp(top_old - top_shift)
          total *= top_scale
          total += exp(X[i, a] - top_shift)
        total = select(top == -inf, nan, total)
        for c in 70:
          Y[i, c] = exp(X[i, c] - top) / total
  ]]
  test.equal(steps()[here()].rounded, true)
  promise.kept()
end)

test.case("squares about a mean follow Welford's update, which loses nothing to a large mean", function()
  use("layer_norm", {R = 1, N = 4})
  fuse_reduction("a", "b")
  test.ir [[
    kernel layer_norm(X: f32[1, 4], gamma: f32[4], beta: f32[4], out Y: f32[1, 4]):
      for i in 1:
        buffer total: f32
        buffer squares: f32
        total = 0
        squares = 0
        buffer squares_count: i32
        squares_count = 0
        buffer squares_mean: f32
        squares_mean = 0
        for a in 4:
          total += X[i, a]
          buffer squares_delta: f32
          squares_count += 1
          squares_delta = X[i, a] - squares_mean
          squares_mean += squares_delta / squares_count
          squares += squares_delta * (X[i, a] - squares_mean)
        squares += squares_count * (squares_mean - total / 4) * (squares_mean - total / 4)
        for c in 4:
          Y[i, c] = (X[i, c] - total / 4) * rsqrt(squares / 4 + 1e-05) * gamma[c] + beta[c]
  ]]
  local inputs = {X = {1e6 - 3, 1e6 + 3, 1e6 - 3, 1e6 + 3}, gamma = {1, 1, 1, 1}, beta = {0, 0, 0, 0}}
  for _ = 1, 2 do
    for position, y in ipairs(eval(inputs).Y) do assert(math.abs(y - (-1) ^ position) < 0.01, y) end
    pcall(split_reduction, "a", 3)
  end
  test.contains(ir(), "squares_mean_part")
end)

test.case("a factor moves after the loop, and a sum that does not start at 0 gets a temporary", function()
  fused("s = rsqrt(r + 1)", "Y[i] += X[i, b] * s * W[b]", "r += X[i, a] * X[i, a]", "0")
  test.ir [[
    kernel k(X: f32[5, 12], W: f32[12], inout Y: f32[5], inout Z: f32[5, 12]):
      for i in 5:
        buffer r: f32
        buffer s: f32
        r = 0
        buffer Y_sum: f32
        Y_sum = 0
        for a in 12:
          r += X[i, a] * X[i, a]
          Y_sum += X[i, a] * W[a]
        s = rsqrt(r + 1)
        Y[i] += Y_sum * s
  ]]
  promise.kept()
end)

test.case("all 2,401 rows of four awkward values come out as two passes give them, also in parts", function()
  local values, X = {-math.huge, math.huge, 0 / 0, 0, 1, -200, 200}, {}
  for row = 0, 2400 do
    for column = 0, 3 do X[#X + 1] = values[row // (7 ^ column | 0) % 7 + 1] end
  end
  kernel [[
kernel k(X: f32[2401, 4], out Y: f32[2401]):
  for i in 2401:
    buffer top: f32
    top = -inf
    for a in 4:
      top max= X[i, a]
    Y[i] = 0
    for b in 4:
      Y[i] += exp(X[i, b] - top)
]]
  local wanted = eval({X = X}).Y
  local function compare(on)
    for row, got in ipairs(eval({X = X}, {on = on}).Y) do
      local y = wanted[row]
      assert(y ~= y and got ~= got or math.abs(got - y) < 1e-6, ("row %d is %g, not %g"):format(row, got, y))
    end
  end
  fuse_reduction("a", "b")
  compare("cpu")
  split_reduction("a", 3)
  compare("cpu")
  bind("i", "block.x")
  test.needs_nvrtc()
  compare("gpu")
end)

test.case("a row with no term keeps its sum, and does not become NaN", function()
  for _, rule in ipairs {{"-inf", "max=", "exp(X[%s] - r)"}, {"0", "+=", "X[%s] / r"}} do
    for _, loop in ipairs {"for $ in i:\n      if 0 == 0:", "for $ in 3:\n      if $ > 2 - i:"} do
      kernel(([[
kernel k(X: f32[3], inout Y: f32[2]):
  for i in 2:
    buffer r: f32
    r = %s
    %s
        r %s X[a]
    %s
        Y[i] += %s
]]):format(rule[1], loop:gsub("%$", "a"), rule[2], loop:gsub("%$", "b"), rule[3]:format("b")))
      fuse_reduction("a", "b")
      test.equal(eval({X = {2, 2, 2}, Y = {7, 7}}).Y, {7, 8})
    end
  end
end)

test.case("a third loop that divides by the sum joins the same running maximum", function()
  kernel [[
kernel k(X: f32[5, 12], W: f32[12], out Y: f32[5]):
  for i in 5:
    buffer top: f32
    buffer total: f32
    top = -inf
    for a in 12:
      top max= X[i, a]
    total = 0
    for b in 12:
      total += exp(X[i, b] - top)
    Y[i] = 0
    for c in 12:
      Y[i] += exp(X[i, c] - top) / total * W[c]
]]
  fuse_reduction("a", "b")
  fuse_reduction("a", "c")
  test.equal({promise.count("top_old = top"), promise.count("Y[i] = Y[i] / total")}, {1, 1})
  promise.kept()
  split_reduction("a", 4)
  promise.kept()
end)

test.case("fuse offers it", function()
  load("pass", "Y[i] += exp(X[i, b] - r)")
  test.refuses(function() fuse("a", "b") end, 'try: fuse_reduction("a", "b")')
end)

test.case("with nothing to repair it is exact", function()
  fused("Y[i] = 0", "Y[i] += W[b]")
  test.equal(steps()[here()].rounded, nil)
  test.equal(promise.kept().max_error, 0)
end)

local OTHER_READER = "this statement would use r before a has finished"

for _, case in ipairs {
  {"a stored weight", OTHER_READER, "pass", "Z[i, b] = exp(X[i, b] - r)"},
  {"a negative rate", OTHER_READER, "pass", "Y[i] += exp((X[i, b] - r) * -2)"},
  {"a factor under a narrowing cast", OTHER_READER, "pass", "Y[i] += f16(X[i, b] * r)"},
  {"a shared scratch scalar", 'try: privatize("s", "b")', "pass", "s = exp(X[i, b] - r)\n      Y[i] += s"},
  {"another x", "r is not the maximum of this same W[b]", "pass", "Y[i] += exp(W[b] - r)"},
  {"fewer terms", "over the same iterations", "pass", "if b > 3:\n        Y[i] += exp(X[i, b] - r)"},
  {"a maximum from 0", "r must start at -inf", "pass", "Y[i] += exp(X[i, b] - r)", nil, "0"},
  {"a minimum", "is a maximum that a finds", "pass", "Y[i] += exp(X[i, b] - r)", "r min= X[i, a]"},
  {"a maximum that changes", "is a maximum that a finds", "r += 1", "Y[i] += exp(X[i, b] - r)"},
  {"a partial sum that is read", "Y is right only once the fused loop has ended", "pass",
    "Y[i] += exp(X[i, b] - r)\n      Z[i, b] = Y[i]"},
  {"an x that changes", "over the same iterations", "pass", "Z[i, b] = 1\n      Y[i] += exp(Z[i, b] - r)",
    "r max= Z[i, a]"},
  {"an output between the loops", "cannot move before a", "Z[i, 0] = r", "Y[i] += exp(X[i, b] - r)"},
  {"squares about a maximum", "about one mean", "pass", "Y[i] += (X[i, b] - r) * (X[i, b] - r)"},
} do
  test.case(case[1] .. " is refused", function()
    load(table.unpack(case, 3, 6))
    test.refuses(function() fuse_reduction("a", "b") end, case[2])
  end)
end

test.case("the loops must be alike, in order and in one body", function()
  use("softmax", {R = 3, N = 70})
  test.rejects(function() fuse_reduction("b", "a") end, "name the loop that reduces first")
  test.refuses(function() fuse_reduction("i", "a") end, "not in one body")
  split("a", 8)
  test.refuses(function() fuse_reduction("a0", "b") end, "must have the same bounds", "splitting both alike")
end)

test.case("split_reduction trusts nothing that only looks like an online form", function()
  use("softmax", {R = 3, N = 70})
  fuse_reduction("a", "b")
  local text = ir()
  for _, change in ipairs {
    {"total = 0", "total = 1"}, {"top = %-inf", "top = 0"},
    {"exp%(top_old %- top_shift%)", "exp(2 * (top_old - top_shift))"},
    {"%+= exp%(X%[i, a%]", "+= exp(X[i, 0]"}, {"top_old = top\n", "top_old = top + 1\n"},
    {"total %*= top_scale", "total *= top_scale\n      Y[i, a] = top_shift"},
  } do
    local changed, count = text:gsub(change[1], change[2], 1)
    test.equal(count, 1)
    kernel(changed)
    test.refuses(function() split_reduction("a", 4) end, "before its partial results are combined")
  end
end)

test.case("fold=true makes an exponent one multiply-add, and says what it assumes", function()
  use("softmax", {R = 3, N = 70})
  approximate {"exp", fold = true}
  test.contains(ir(), "scaled_exponent += X[i, b] * 1.4426950408889634", "total += fast_exp2(scaled_exponent)")
  promise.kept()
  test.rejects(function() approximate {"div", fused = true} end, "the one option is fold=true")
end)

test.case("random dependent reductions are repaired or refused, as each must be", function()
  test.needs_nvrtc()
  local tally = dependent.run(1, 240, 24)
  for what, least in pairs {fuse_reduction = 100, split_reduction = 80, threads = 80, refused = 50, gpu = 3} do
    assert((tally[what] or 0) >= least, what)
  end
end)

test.case("a division by the total moves out of a narrow weight, and no other factor does", function()
  local function load_weights(type, factor)
    kernel(([[
kernel k(X: f32[40], V: f16[40], out Y: f32):
  buffer top: f32
  buffer total: f32
  top = -inf
  for a in 40: top max= X[a]
  total = 0
  for b in 40: total += exp(X[b] - top)
  Y = 0
  for c in 40: Y += %s(exp(X[c] - top) %s) * V[c]
]]):format(type, factor))
    fuse_reduction("a", "b")
  end
  load_weights("f16", "/ total")
  fuse_reduction("a", "c")
  test.contains(ir(), "Y += f16(exp(X[a] - top_shift)) * V[a]", "Y = Y / total")
  test.agrees()
  load_weights("f16", "* total")
  test.refuses(function() fuse_reduction("a", "c") end, "without total, a weight could vanish in its narrow type")
  -- bf16 has the range of f32.
  load_weights("bf16", "* total")
  fuse_reduction("a", "c")
  test.agrees()
end)
