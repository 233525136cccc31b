-- Random chains of the operations that models are made of, a nest for each, at sizes where optimize's plans apply. The
-- schedule fuzzer's kernels are too small for most of those. Any plan that is accepted may be taken, and not only the
-- fastest, and the result is checked on the GPU.
local choice = require "loopwright.optimize.choice"
local plans = require "loopwright.autoschedule.plans"
local random = require "tests.fuzz.random"

local pick = random.pick

local models = {}

local SIDES = {8, 16, 24, 33, 40, 64, 70, 96, 128, 136, 200, 264}
local LONG_SIDES = {64, 300, 1024, 2050, 4104, 9000}

-- Each gives, for an input of R rows and C columns, the inputs that it adds, its nests, and its result's shape. In
-- those, X is its input and Y its result, @ is a suffix of its own, and $ the type.
local OPERATIONS = {
  function(R, C)
    local value = pick {"X[i@, j@] * 2 + B@[j@]", "tanh(X[i@, j@]) * B@[j@]", "X[i@, j@] / (1 + exp(-B@[j@]))"}
    return "B@: $[C]", "for i@ in R, j@ in C: Y[i@, j@] = " .. value, R, C
  end,
  function(R, C) return nil, "for i@ in C, j@ in R: Y[i@, j@] = X[j@, i@]", C, R end,
  function(R, C)
    return nil, [[
buffer M@: f32[R]
buffer S@: f32[R]
for a@ in R:
  M@[a@] = -inf
  for b@ in C: M@[a@] max= X[a@, b@]
for z@ in R: S@[z@] = 0
for c@ in R, d@ in C: S@[c@] += exp(X[c@, d@] - M@[c@])
for i@ in R, j@ in C: Y[i@, j@] = exp(X[i@, j@] - M@[i@]) / S@[i@] ]], R, C
  end,
  function(R, C)
    return nil, [[
buffer M@: f32[R]
buffer S@: f32[R]
for z@ in R: M@[z@] = 0
for a@ in R, b@ in C: M@[a@] += X[a@, b@]
for y@ in R: S@[y@] = 0
for c@ in R, d@ in C: S@[c@] += (X[c@, d@] - M@[c@] / C) * (X[c@, d@] - M@[c@] / C)
for i@ in R, j@ in C: Y[i@, j@] = (X[i@, j@] - M@[i@] / C) * rsqrt(S@[i@] / C + 1)]], R, C
  end,
  function(R, C)
    local down = random.chance(0.5)
    return nil, ([[
buffer S@: f32[%s]
for z@ in %s: S@[z@] = 0
for a@ in R, b@ in C: S@[%s] += X[a@, b@]
for i@ in %s: Y[0, i@] = S@[i@] ]]):format(down and "C" or "R", down and "C" or "R", down and "b@" or "a@",
      down and "C" or "R"), 1, down and C or R
  end,
  function(R, C)
    local N, is_twin = C > 300 and 16 or pick(SIDES), random.chance(0.3)
    local turned = random.chance(0.5)
    local function product(name)
      return ([[
buffer %s@: f32[R, N]
for i%s@ in R, j%s@ in N:
  %s@[i%s@, j%s@] = 0
  for k%s@ in C: %s@[i%s@, j%s@] += X[i%s@, k%s@] * W%s@[ORDER]
]]):gsub("ORDER", turned and "j%%s@, k%%s@" or "k%%s@, j%%s@"):gsub("%%s", name)
    end
    local shape = turned and "$[N, C]" or "$[C, N]"
    local nests = product "P" .. (is_twin and product "Q" or "")
      .. "for m@ in R, n@ in N: Y[m@, n@] = max(P@[m@, n@], 0)" .. (is_twin and " * Q@[m@, n@] / C" or " / 8")
    return (("WP@: " .. shape .. (is_twin and ", WQ@: " .. shape or "")):gsub("N", N)), nests:gsub("N", N), R, N
  end,
  function(R, C)
    local stride, side, padding = pick {1, 1, 2}, pick {2, 3, 3, 5}, pick {0, 1, 2}
    local rows, columns = (R + 2 * padding - side) // stride + 1, (C + 2 * padding - side) // stride + 1
    local is_pool = random.chance(0.4) and padding < side
    if math.min(R, C) < side then return nil, "for i@ in R, j@ in C: Y[i@, j@] = -X[i@, j@]", R, C end
    local y, x = ("%d * i@ + r@ - %d"):format(stride, padding), ("%d * j@ + s@ - %d"):format(stride, padding)
    return ("K@: $[%d, %d]"):format(side, side), ([[
buffer S@: f32[%d, %d]
for i@ in %d, j@ in %d:
  S@[i@, j@] = %s
  for r@ in %d, s@ in %d: S@[i@, j@] %s= select(0 <= %s < R and 0 <= %s < C, X[%s, %s], %s)%s
for m@ in %d, n@ in %d: Y[m@, n@] = S@[m@, n@] ]]):format(rows, columns, rows, columns, is_pool and "-inf" or "0",
      side, side, is_pool and "max" or "+", y, x, y, x, is_pool and "-inf" or "0", is_pool and "" or " * K@[r@, s@]",
      rows, columns), rows, columns
  end,
  function(R, C)
    local filters, stride, padding = pick {16, 24, 72}, pick {1, 2}, pick {0, 1}
    local columns = (C + 2 * padding - 3) // stride + 1
    if C < 3 or R > 300 then return nil, "for i@ in R, j@ in C: Y[i@, j@] = X[i@, j@] + 1", R, C end
    local x = ("%d * j@ + s@ - %d"):format(stride, padding)
    return ("K@: $[%d, R, 3]"):format(filters), ([[
buffer S@: f32[%d, %d]
for y@ in %d, z@ in %d: S@[y@, z@] = 0
for i@ in %d, j@ in %d, c@ in R, s@ in 3: S@[i@, j@] += select(0 <= %s < C, X[c@, %s], 0) * K@[i@, c@, s@]
for m@ in %d, n@ in %d: Y[m@, n@] = S@[m@, n@] / 16]]):format(filters, columns, filters, columns, filters, columns, x,
      x, filters, columns), filters, columns
  end,
  function(R, C)
    if C ~= 64 or R > 300 then return nil, "for i@ in R, j@ in C: Y[i@, j@] = abs(X[i@, j@])", R, C end
    local score = pick {"S@[a@, b@] / 8", "select(b@ > a@ + 3, -inf, S@[a@, b@] / 8)", "S@[a@, b@] / 8 + G@[b@]"}
    return "G@: $[77], K@: $[77, C], V@: $[77, C]", ([[
buffer S@: f32[R, 77]
buffer U@: f32[R, 77]
buffer M@: f32[R]
buffer Z@: f32[R]
buffer P@: $[R, 77]
buffer O@: f32[R, C]
for i@ in R, j@ in 77:
  S@[i@, j@] = 0
  for k@ in C: S@[i@, j@] += X[i@, k@] * K@[j@, k@]
for a@ in R, b@ in 77: U@[a@, b@] = %s
for c@ in R:
  M@[c@] = -inf
  for d@ in 77: M@[c@] max= U@[c@, d@]
for z@ in R: Z@[z@] = 0
for e@ in R, f@ in 77: Z@[e@] += exp(U@[e@, f@] - M@[e@])
for g@ in R, h@ in 77: P@[g@, h@] = exp(U@[g@, h@] - M@[g@]) / Z@[g@]
for p@ in R, q@ in C:
  O@[p@, q@] = 0
  for r@ in 77: O@[p@, q@] += P@[p@, r@] * V@[r@, q@]
for m@ in R, n@ in C: Y[m@, n@] = O@[m@, n@] ]]):format(score), R, C
  end,
}

-- Returns the text of a kernel.
function models.random()
  local type, count = pick {"f32", "f16", "f16", "bf16"}, math.random(3)
  local R, C = table.unpack(pick {
    {pick(SIDES), pick(SIDES)}, {pick(SIDES), 64}, {pick {3, 8, 24}, pick(LONG_SIDES)},
    {pick(LONG_SIDES), pick {8, 16, 33}},
  })
  local parameters, body = {("T0: %s[%d, %d]"):format(type, R, C)}, {}
  for number = 1, count do
    local inputs, nests, rows, columns = pick(OPERATIONS)(R, C)
    local names = {R = R, C = C, X = "T" .. number - 1, Y = "T" .. number}
    local function filled(text)
      return (text:gsub("%f[%w_]%u%f[^%w_@]", names):gsub("@", "_" .. number):gsub("%$", type))
    end
    local result = ("T%d: %s[%d, %d]"):format(number, type, rows, columns)
    parameters[#parameters + 1] = inputs and filled(inputs) or nil
    table.insert(number == count and parameters or body, (number == count and "out " or "buffer ") .. result)
    body[#body + 1], R, C = filled(nests), rows, columns
  end
  return ("kernel model(%s):\n%s\n"):format(table.concat(parameters, ", "),
    (("\n" .. table.concat(body, "\n")):gsub("\n", "\n  "):sub(2)))
end

local function any_accepted(chooser, text, candidates)
  -- A plan that counts as timed is kept, however slow the model says that it is.
  chooser.timed = chooser.timed + 1
  local positions = {}
  for position = 1, #candidates do positions[position] = position end
  for _, position in ipairs(random.shuffled(positions)) do
    local is_accepted = dry_run(function()
      if text then kernel(text) end
      plans.take_checked(candidates[position])
    end)
    if is_accepted then return position end
  end
  return false
end

-- Optimizes and checks the kernels of some seeds. Returns how many reached each of some landmarks, or raises the
-- first failure.
function models.run(from, to)
  local chooser, reached = getmetatable(choice.new()), {}
  local judge = chooser.judge
  local _ <close> = setmetatable({}, {__close = function() chooser.judge = judge end})
  chooser.judge = any_accepted
  for seed = from, to do
    math.randomseed(seed)
    local text, architecture = models.random(), pick {"sm_90", "sm_90", "sm_80"}
    target(architecture)
    local succeeded, result = dry_run(function()
      kernel(text)
      local fault = optimize()
      assert(not fault, fault)
      assert(#findings() == 0, "it is left unfinished")
      check {on = "gpu"}
      return ir()
    end)
    if not succeeded then error(("seed %d, on %s: %s\n%s"):format(seed, architecture, result, text), 0) end
    for _, landmark in ipairs {"@ wgmma", "@ mma", "@ vector", "reduce", "_shift"} do
      reached[landmark] = result:find(landmark, 1, true) and (reached[landmark] or 0) + 1 or reached[landmark]
    end
  end
  return reached
end

return models
