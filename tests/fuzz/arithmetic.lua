-- The kernel language's numbers, from its definition. Integers are Lua integers, and floats are Lua floats.
local arithmetic = {}

local INF = math.huge
local RANK = {i8 = 1, i16 = 2, i32 = 3, i64 = 4, f16 = 5, bf16 = 5, f32 = 6, f64 = 7}

-- Set by any float result that is not a small integer. While it is clear, sums may be taken in any order.
arithmetic.inexact = false

function arithmetic.is_type(name) return RANK[name] ~= nil end
function arithmetic.is_float(type) return RANK[type] >= RANK.f16 end

function arithmetic.join(a, b)
  if a ~= b and RANK[a] == RANK[b] then return "f32" end
  return RANK[a] > RANK[b] and a or b
end

local function exponent_of(x)
  return (string.unpack("i8", string.pack("d", x)) >> 52 & 2047) - 1023
end

local function rounder(precision, lowest_exponent, highest_exponent)
  local small, overflow = 2.0 ^ (precision - 3), 2.0 ^ (highest_exponent + 1)
  return function(x)
    if x % 1 == 0 and x < small and x > -small or x == INF or x == -INF then return x end
    arithmetic.inexact = true
    if precision == 53 or x ~= x then return x end
    -- A double this large has no digit below the last one wanted, so adding it rounds to even.
    local shift = 1.5 * 2.0 ^ (math.max(exponent_of(x), lowest_exponent) + 53 - precision)
    local rounded = x + shift - shift
    if rounded == 0 then return x * 0 end
    return rounded >= overflow and INF or rounded <= -overflow and -INF or rounded
  end
end

local function wrapper(bits)
  local half, mask = 1 << bits - 1, (1 << bits) - 1
  return function(x) return (x + half & mask) - half end
end

-- fit[type](x) rounds a float, or wraps an integer, into the type.
arithmetic.fit = {
  i8 = wrapper(8), i16 = wrapper(16), i32 = wrapper(32), i64 = wrapper(64),
  f16 = rounder(11, -14, 15), bf16 = rounder(8, -126, 127),
  f32 = rounder(24, -126, 127), f64 = rounder(53, -1022, 1023),
}

function arithmetic.saturate(x, bits)
  local limit = 2.0 ^ (bits - 1)
  if x ~= x then return 0 end
  if x >= limit then return (1 << bits - 1) - 1 end
  if x <= -limit then return -(1 << bits - 1) end
  return x < 0 and math.ceil(x) or math.floor(x)
end

function arithmetic.divide(a, b)
  if b == 0 then return 0 end
  return (a - math.fmod(a, b)) // b
end

function arithmetic.min(a, b)
  if a == b then return (a == 0 and 1 / a < 0) and a or b end
  return (a < b or b ~= b) and a or b
end

function arithmetic.max(a, b)
  if a == b then return (a == 0 and 1 / a > 0) and a or b end
  return (a > b or b ~= b) and a or b
end

function arithmetic.tf32(x)
  if x == 0 or x ~= x or math.abs(x) == INF then return x end
  local unit = 2.0 ^ (math.max(exponent_of(x), -126) - 10)
  local rounded = (math.abs(x) / unit + 0.5) // 1 * unit * (x < 0 and -1 or 1)
  if rounded ~= x then arithmetic.inexact = true end
  return rounded
end

local function halves(x)
  local scaled = x * (2 ^ 27 + 1)
  local high = scaled - (scaled - x)
  return high, x - high
end

-- a * b + c for doubles, from the exact errors of the product (Dekker) and of the sum (Knuth).
function arithmetic.fused(a, b, c)
  local product = a * b
  local sum = product + c
  local a_high, a_low = halves(a)
  local b_high, b_low = halves(b)
  local part = sum - product
  local lost = (a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low) +
    ((product - (sum - part)) + (c - part))
  return (lost == 0 or lost ~= lost) and sum or sum + lost
end

return arithmetic
