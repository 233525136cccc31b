-- What values mean: the same bits from the CPU's C and from the GPU's CUDA, against numbers worked out here.
-- needs: softgpu
local test = require "tests.lua.harness"
local promise = require "tests.lua.promise"

local inf, nan = math.huge, 0 / 0

-- Numbers as text, which tells -0 from 0.
local function bits(list)
  local words = {}
  for n, x in ipairs(list) do
    words[n] = x ~= x and "nan" or (math.type(x) == "integer" and "%d" or "%.17g"):format(x)
  end
  return words
end

-- One kernel of `count` threads. Each input is {type, values}. Each row is {type, update and expression, wanted,
-- old value}, where `wanted` is a list or a function of the position from 1.
local function gives(count, inputs, rows)
  local parameters, lines, values, wanted = {}, {}, {}, {}
  for name, input in pairs(inputs) do
    table.insert(parameters, ("%s: %s[%d]"):format(name, input[1], count))
    values[name] = input[2]
  end
  table.sort(parameters)
  for n, row in ipairs(rows) do
    local name = "R" .. n
    table.insert(parameters, ("inout %s: %s[%d]"):format(name, row[1], count))
    lines[n] = ("    %s[i] %s"):format(name, row[2])
    values[name], wanted[n] = {}, {}
    for at = 1, count do
      local value = type(row[3]) == "table" and row[3][at] or row[3](at)
      values[name][at], wanted[n][at] = row[4] or 0, row[1]:match("f") and value * 1.0 or value
    end
  end
  kernel(("kernel values(%s):\n  for i in %d @ thread.x:\n%s"):format(table.concat(parameters, ", "), count,
    table.concat(lines, "\n")))
  promise.reloads()
  local wrong = {}
  for _, on in ipairs {"cpu", "gpu"} do
    if on == "gpu" and #wrong == 0 then test.needs_nvrtc() end
    local outputs = eval(values, {on = on})
    for n, row in ipairs(rows) do
      local _, message = pcall(test.equal, bits(outputs["R" .. n]), bits(wanted[n]), row[1] .. " " .. row[2])
      wrong[#wrong + 1] = message and on .. ": " .. message
    end
  end
  assert(#wrong == 0, table.concat(wrong, "\n"))
  -- The interpreter that check compares with must agree too.
  test.equal(check {on = "gpu"}.max_error, 0)
end

local function single(x) return (string.unpack("f", string.pack("f", x))) end

test.case("integers wrap, divide towards zero, and give 0 for x / 0", function()
  local inputs, rows = {}, {}
  for _, width in ipairs {8, 16, 32, 64} do
    local least = -1 << width - 1
    local function wrap(x) return width == 64 and x or (x - least) % (1 << width) + least end
    local function divide(x, y) return y == 0 and 0 or wrap((x - math.fmod(x, y)) // y) end
    local A, B = {least, ~least, least, -7, 7, 100, ~least, 0}, {-1, ~least, 0, 2, -2, 100, 1, least}
    local type = "i" .. width
    inputs["A" .. width], inputs["B" .. width] = {type, A}, {type, B}
    for expression, meaning in pairs {
      ["= a + b"] = function(a, b) return wrap(a + b) end,
      ["= a - b"] = function(a, b) return wrap(a - b) end,
      ["= a * b"] = function(a, b) return wrap(a * b) end,
      ["= a / b"] = divide,
      ["= a / 0"] = function() return 0 end,
      ["= a / -1"] = function(a) return wrap(-a) end,
      ["= -a / 4"] = function(a) return divide(wrap(-a), 4) end,
      ["= (a + b) / 2"] = function(a, b) return divide(wrap(a + b), 2) end,
      ["= abs(a)"] = function(a) return wrap(math.abs(a)) end,
      ["= a + 1 > a"] = function(a) return wrap(a + 1) > a and 1 or 0 end,
      ["= max(a * b, min(a, b))"] = function(a, b) return math.max(wrap(a * b), math.min(a, b)) end,
      ["= select(a * 2, a, b)"] = function(a, b) return wrap(a * 2) ~= 0 and a or b end,
      ["= a < 200"] = function(a) return a < wrap(200) and 1 or 0 end,
      ["+= a * b"] = function(a, b) return wrap(99 + a * b) end,
      ["*= a"] = function(a) return wrap(99 * a) end,
      ["min= a + b"] = function(a, b) return math.min(99, wrap(a + b)) end,
    } do
      local text = expression:gsub("%f[%a][ab]%f[%A]", function(x) return x:upper() .. width .. "[i]" end)
      rows[#rows + 1] = {type, text, function(n) return meaning(A[n], B[n]) end, 99}
    end
  end
  gives(8, inputs, rows)
end)

test.case("floats truncate and saturate to integers", function()
  local F = {inf, -inf, nan, 2.75, -2.75, 200, -40960, 2 ^ 31, 2 ^ 63, -0.5}
  local inputs, rows = {}, {}
  for _, from in ipairs {"f16", "bf16", "f32", "f64"} do
    local values = table.move(F, 1, #F, 1, {})
    if from == "f16" then values[8], values[9] = inf, inf end
    inputs["X" .. from] = {from, values}
    for _, width in ipairs {8, 16, 32, 64} do
      local least = -1 << width - 1
      rows[#rows + 1] = {"i" .. width, "= X" .. from .. "[i]", function(n)
        local x = values[n]
        return x ~= x and 0 or x >= ~least and ~least or x <= least and least or math.tointeger((math.modf(x)))
      end}
    end
  end
  gives(#F, inputs, rows)
end)

test.case("an expression is computed in the highest type of its operands and its destination", function()
  local e = 2 ^ -10
  gives(2, {
    H = {"f16", {1 + e, 300}}, B = {"bf16", {1 + 2 ^ -7, 2 ^ 100}}, F = {"f32", {1 + 2 ^ -23, 0.5}},
    D = {"f64", {1 + 2 ^ -11 + 2 ^ -40, 1 + 2 ^ -8 + 2 ^ -40}}, S = {"i8", {100, -128}},
    N = {"i32", {2049, (1 << 24) + (1 << 16) + 1}}, L = {"i64", {(1 << 53) + 1, (1 << 60) + (1 << 36) + 1}},
  }, {
    {"f32", "= H[i] * H[i]", {1 + 2 * e + e * e, 90000}},
    {"f16", "= H[i] * H[i]", {1 + 2 * e, inf}},
    {"f32", "= f16(H[i] * H[i])", {1 + 2 * e, inf}},
    {"f16", "= H[i] * H[i] - H[i]", {e, inf}},
    {"f16", "+= H[i] * H[i]", {2 * e, inf}, -1},
    {"bf16", "+= B[i] * B[i]", {2 ^ -6, inf}, -1},
    {"f16", "= H[i] * B[i] - 1", {e + 2 ^ -7 + 2 ^ -17, inf}},
    {"f32", "= H[i] * B[i] / B[i]", {1 + e, 300}},
    {"i32", "= S[i] * S[i]", {10000, 16384}},
    {"i32", "= i8(S[i] * S[i])", {16, 0}},
    {"i8", "= (S[i] + N[i] * 0 + S[i]) / 4", {50, -64}},
    {"f32", "= S[i] / 8", {12.5, -16}},
    {"f32", "= i32(S[i] / 8)", {12, -16}},
    {"i32", "+= F[i]", {-1, -2}, -3},
    {"i8", "max= N[i]", {1, 1}, 5},
    {"f64", "= F[i] * F[i]", {1 + 2 ^ -22 + 2 ^ -46, 0.25}},
    -- Each conversion rounds once, and not by way of f32 or f64.
    {"f16", "= D[i]", {1 + e, 1 + 4 * e}},
    {"bf16", "= D[i]", {1, 1 + 2 ^ -7}},
    {"f16", "= N[i]", {2048, inf}},
    {"bf16", "= N[i]", {2048, 2 ^ 24 + 2 ^ 17}},
    {"f32", "= L[i]", {2 ^ 53, 2 ^ 60 + 2 ^ 37}},
    {"i64", "= L[i] + 1", {(1 << 53) + 2, (1 << 60) + (1 << 36) + 2}},
    {"f16", "= index(i + 2049)", {2048, 2050}},
    {"bf16", "= index(i + 16842752)", {2 ^ 24, 2 ^ 24 + 2 ^ 17}},
    {"i8", "= index(200 * i + 100) / 2", {50, 22}},
    {"i64", "= index(1000000000000 * i - 1)", {-1, 999999999999}},
  })
end)

test.case("only += a * b is fused", function()
  local x, y = 1 + 2 ^ -13, 1 + 2 ^ -30
  gives(1, {F = {"f32", {x}}, D = {"f64", {y}}, One = {"f32", {1}}}, {
    {"f32", "+= F[i] * F[i]", {2 ^ -12 + 2 ^ -26}, -1},
    {"f32", "= R2[i] + F[i] * F[i]", {2 ^ -12 + 2 ^ -26}, -1},
    {"f32", "= F[i] * F[i] + R3[i]", {2 ^ -12 + 2 ^ -26}, -1},
    {"f32", "= F[i] * F[i] - One[i]", {2 ^ -12}},
    {"f32", "= R5[i] - F[i] * F[i]", {-2 ^ -12}, 1},
    {"f32", "+= f32(F[i] * F[i])", {2 ^ -12}, -1},
    {"f32", "+= F[i] * F[i] - One[i]", {2 ^ -12}},
    {"f32", "+= -(F[i] * F[i])", {-2 ^ -12}, 1},
    {"f64", "+= D[i] * D[i]", {2 ^ -29 + 2 ^ -60}, -1},
    {"f64", "= D[i] * D[i] - One[i]", {2 ^ -29}},
  })
end)

test.case("literals take the expression's type, and keep every bit", function()
  gives(1, {F = {"f32", {3}}}, {
    {"f32", "= F[i] * 0.1", {single(3 * single(0.1))}},
    {"f64", "= F[i] * 0.1", {3 * 0.1}},
    {"f64", "= f32(0.1)", {single(0.1)}},
    {"f16", "= 0.1", {1638 / 16384}},
    {"bf16", "= 0.1", {205 / 2048}},
    {"f16", "= 70000", {inf}},
    {"f16", "= 6e-8", {2 ^ -24}},
    {"f32", "= 1e-45", {2 ^ -149}},
    {"f32", "= 1e39", {inf}},
    {"f32", "= 16777217", {2 ^ 24}},
    {"f32", "= 1 / 3", {single(1 / 3)}},
    {"f64", "= 5e-324", {2 ^ -1074}},
    {"f64", "= 1.7976931348623157e308", {1.7976931348623157e308}},
    {"f32", "= -0.0", {-0.0}},
    {"f32", "= - -F[i] - -2", {5}},
    {"f32", "= F[i] - (F[i] - 1) / (F[i] / 3)", {1}},
    {"f64", "= -inf", {-inf}},
    {"bf16", "= nan", {nan}},
    {"i32", "= 7 / 2", {3}},
    {"i32", "= -2147483648", {-2147483648}},
    {"i8", "= 300", {44}},
    {"i64", "= 9007199254740993", {9007199254740993}},
    {"i64", "= -9223372036854775808", {math.mininteger}},
  })
end)

test.case("zeroes, infinities and NaN in every floating-point type", function()
  local inputs, rows = {}, {}
  for _, type in ipairs {"f16", "bf16", "f32", "f64"} do
    inputs["A" .. type] = {type, {0.0, -0.0, nan, 4, -inf, -2.5}}
    inputs["B" .. type] = {type, {-0.0, 0.0, 1, nan, inf, 0}}
    for expression, wanted in pairs {
      ["= max(a, b)"] = {0.0, 0.0, 1, 4, inf, 0},
      ["= min(a, b)"] = {-0.0, -0.0, 1, 4, -inf, -2.5},
      ["max= a"] = {0.0, 0.0, 0, 4, 0, 0},
      ["= -a"] = {-0.0, 0.0, nan, -4, inf, 2.5},
      ["= abs(a)"] = {0, 0, nan, 4, inf, 2.5},
      ["= a + 0"] = {0, 0, nan, 4, -inf, -2.5},
      ["= a * 0"] = {0, -0.0, nan, 0, nan, -0.0},
      ["= a / b"] = {nan, nan, nan, nan, nan, -inf},
      ["= floor(a)"] = {0, -0.0, nan, 4, -inf, -3},
      ["= sqrt(a)"] = {0, -0.0, nan, 2, nan, nan},
      ["= a == b"] = {1, 1, 0, 0, 0, 0},
      ["= a != b"] = {0, 0, 1, 1, 1, 1},
      ["= a <= b and b < 5"] = {1, 1, 0, 0, 0, 1},
      ["= select(a, 1, 2)"] = {2, 2, 1, 1, 1, 1},
    } do
      local text = expression:gsub("%f[%a][ab]%f[%A]", function(x) return x:upper() .. type .. "[i]" end)
      rows[#rows + 1] = {type, text, wanted}
    end
  end
  gives(6, inputs, rows)
end)

test.case("// and % floor below zero, and an affine select reads only its chosen arm", function()
  local X, rows = promise.numbers(12), {}
  for _, index in ipairs {"(i - 7) // 4", "(i - 7) // 3", "(5 - 3 * i) % 8", "(5 - 3 * i) % 7", "-(i // 5)", "-i // 5",
    "((i - 9) // 2 - i) % 5", "((2 - i) % 6 - 4) // 3", "max(3 - i, -4) // 2", "min(i - 6, 1) % 3",
    "(-3000000000 * i) // 7", "(1 - 3000000000 * i) % 1000"} do
    local meaning = load("local i, min, max = ..., math.min, math.max; return " .. index)
    rows[#rows + 1] = {"i64", "= index(" .. index .. ")", function(n) return meaning(n - 1) end}
  end
  rows[#rows + 1] = {"i32", "= X[(3 - 5 * i) % 12]", function(n) return X[(8 - 5 * n) % 12 + 1] end}
  rows[#rows + 1] = {"i32", "= select(2 <= i < 5, X[5 * i - 10], 9)", function(n) return X[5 * n - 14] or 9 end}
  rows[#rows + 1] = {"i32", "= select(i > 0, -1, X[1000000 * i])", function(n) return n > 1 and -1 or X[1] end}
  gives(12, {X = {"i32", X}}, rows)
end)

test.case("names that mean something in C or CUDA", function()
  local names = {"float", "int", "blockIdx", "threadIdx", "warpSize", "thread", "class", "this", "new", "half", "main",
    "fmaf", "expf", "float4", "uint32_t", "NULL", "NAN", "INFINITY", "errno", "linux", "__shared__", "_", "__", "_Bool",
    "asm", "not", "xor", "restrict", "typeof", "atomicAdd", "lane", "shared", "int_", "min", "index", "exp", "f32",
    "y0", "M_PI", "CUDART_VERSION", "dim3", "size_t", "true", "memset", "free", "out", "kernel"}
  local parameters, lines, inputs, wanted = {}, {}, {}, {}
  for n, name in ipairs(names) do
    parameters[n], inputs[name], wanted[name] = ("inout %s: f32[2]"):format(name), {n, 1}, {n + n * n, 2}
    lines[n] = ("      %s[double] += %s[double] * max(%s[double], min(exp(0), 0))"):format(name, name, name)
  end
  kernel(([[
kernel printf(%s, out template: f32[1]):
  for gridDim in 1 @ block.x:
    buffer __syncthreads: f32[1] @ shared
    __syncthreads[0] = 0
    barrier
    for double in 2 @ thread.x reduce:
%s
      __syncthreads[0] += 1
    barrier
    template[0] = __syncthreads[0] ]]):format(table.concat(parameters, ", "), table.concat(lines, "\n")))
  wanted.template = {2}
  promise.reloads()
  test.equal(eval(inputs, {on = "cpu"}), wanted)
  test.needs_nvrtc()
  test.equal(eval(inputs, {on = "gpu"}), wanted)
end)

test.case("offsets are 64-bit only where 32 bits could overflow", function()
  local function line_of(rows, name)
    kernel([[
      kernel column(Wide: i8[R, 65536], out Narrow: i8[R]):
        for b in R // 256 @ block.x, t in 256 @ thread.x:
          Narrow[256 * b + t] = Wide[256 * b + t, 65535] ]], {R = rows})
    return emit("cuda"):match(".*" .. name .. "(%b[])")
  end
  local function is_wide(offset) return (offset:find("LL") or offset:find("long")) ~= nil end
  test.equal(is_wide(line_of(32768, "Wide")), false)
  test.equal(is_wide(line_of(32768 + 256, "Wide")), true)
  test.equal(is_wide(line_of(32768 + 256, "Narrow")), false)
end)

test.case("a guard and a loop variable past 32 bits", function()
  kernel [[
    kernel far(out Y: i64[4, 3]):
      for t in 4 @ thread.x, k in 2147483646..2147483649:
        Y[t, k - 2147483646] = 0
        if 1000000000 * t + k > 4147483646:
          Y[t, k - 2147483646] = index(2000000000 * t + k)]]
  local wanted = {0, 0, 0, 0, 0, 0, 0, 6147483647, 6147483648, 8147483646, 8147483647, 8147483648}
  test.equal(eval({}, {on = "cpu"}).Y, wanted)
  test.needs_nvrtc()
  test.equal(eval({}, {on = "gpu"}).Y, wanted)
end)
