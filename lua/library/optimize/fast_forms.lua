-- Cheapens arithmetic whose results are rounded to 16 bits: it rounds each expression only once, and uses the fast
-- forms of exp and division, whose 21 good bits are plenty, and that of tanh where it was computed in 16 bits.
local attempts = require "loopwright.optimize.attempts"
local outline = require "loopwright.outline"

local IS_STEPPED = {floor = true, ceil = true, round = true}
local IS_NARROW = {f16 = true, bf16 = true}

local fast_forms = {}

local function is_integer(type)
  return type:find("^[iu]%d") ~= nil
end

-- Whether a value is a fraction that could come out just below a whole number.
local function is_fraction(value, declared)
  if value.kind == "access" then return not is_integer(declared[value.buffer].type) end
  if value.kind == "cast" then return not is_integer(value.type) end
  if value.kind == "operation" and value.operator:find("^[<>=!]") then return false end
  for position, operand in ipairs(value.operands or {}) do
    if (position > 1 or value.operator ~= "select") and is_fraction(operand, declared) then return true end
  end
  return false
end

-- Whether a value rounds a fraction to a whole number anywhere.
local function is_stepped(value, declared)
  if IS_STEPPED[value.operator]
    or value.kind == "cast" and is_integer(value.type) and is_fraction(value.operands[1], declared) then
    return true
  end
  for _, operand in ipairs(value.operands or {}) do
    if is_stepped(operand, declared) then return true end
  end
  return false
end

---@return boolean allowed true if every output has 16 bits, and nothing could turn a last bit into a whole unit
function fast_forms.are_allowed()
  local declared = outline.buffers()
  for _, assignment in ipairs(outline.collect(outline.current(), "assign")) do
    local target = declared[assignment.accesses[1].buffer]
    if target.role ~= "temporary" and not IS_NARROW[target.type]
      or is_stepped({kind = "cast", type = target.type, operands = {assignment.statement.value}}, declared) then
      return false
    end
  end
  return true
end

-- Whether an expression reads anything wider than 16 bits, short of the casts in it, which start others.
local function is_wide(value, declared)
  local type = value.kind == "access" and declared[value.buffer].type or value.kind == "cast" and value.type
  if type then return type == "f32" or type == "f64" end
  for _, operand in ipairs(value.operands or {}) do
    if is_wide(operand, declared) then return true end
  end
  return false
end

-- Whether some tanh in a value is computed in more than 16 bits. `is_narrow` says so of the value itself.
local function has_wide_tanh(value, is_narrow, declared)
  if value.kind == "cast" then is_narrow = IS_NARROW[value.type] and not is_wide(value.operands[1], declared) end
  for _, operand in ipairs(value.operands or {}) do
    if has_wide_tanh(operand, is_narrow, declared) then return true end
  end
  return value.operator == "tanh" and not is_narrow
end

-- The fast tanh has only 11 good bits, which is as many as a tanh in f16 is rounded to anyway.
local function is_every_tanh_narrow()
  local declared = outline.buffers()
  for _, assignment in ipairs(outline.collect(outline.current(), "assign")) do
    local type = declared[assignment.accesses[1].buffer].type
    if has_wide_tanh({kind = "cast", type = type, operands = {assignment.statement.value}}, false, declared) then
      return false
    end
  end
  return true
end

---Takes those of the steps that the program has a use for.
function fast_forms.use()
  if ir():find("%f[%w_]tanh%(") and is_every_tanh_narrow() then
    attempts.try_step("This tanh is rounded to 16 bits, and the fast form has 11 good ones, as f16 does.", approximate,
      {"tanh"})
  end
  attempts.try_step("Rounding after every operation would cost more than the operations do.", widen)
  local text, operators = ir(), {}
  operators[#operators + 1] = text:find("%f[%w_]exp%(") and "exp" or nil
  operators[#operators + 1] = text:find(" / ", 1, true) and "div" or nil
  if #operators > 0 then
    attempts.try_step("The results are rounded to 16 bits, so the 21 that the fast forms get right are plenty.",
      approximate, operators)
  end
end

return fast_forms
