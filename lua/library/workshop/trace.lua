-- Follows the current program's loops, without computing any value, to count what small CPU programs cost.
local outline = require "loopwright.outline"

local trace = {}

local FLOATS_PER_LINE = 8

-- Indices and conditions are Lua already, once the loops' names cannot be mistaken for Lua's words.
local function as_lua(expression)
  return (expression:gsub("!=", "~="):gsub("%f[%w_][%a_][%w_]*", function(word)
    return (word == "and" or word == "min" or word == "max") and word or "v_" .. word
  end))
end

-- Returns the Lua that opens a line's loops, and the Lua that closes them. Parallel iterations start together.
local function loop_code(text)
  local opening, closing = "", ""
  for _, part in ipairs(outline.parts_of(text:match("^for (.*):$"))) do
    local name, range, binding = part:match("^(%S+) in ([^@]*)(.*)$")
    local first, limit = range:match("^(.-)%.%.(.*)$")
    local head = ("for v_%s = %s, (%s) - 1 do "):format(name, as_lua(first or "0"), as_lua(limit or range))
    if binding:find("parallel") then
      opening = opening .. "do local start, finish = clock, clock " .. head .. "clock = start "
      closing = "finish = max(finish, clock) end clock = finish end " .. closing
    else
      opening, closing = opening .. head, "end " .. closing
    end
  end
  return opening, closing
end

-- An assignment reads its operands and then touches its target.
local function assignment_code(text, layouts)
  local touches = {}
  for name, indices in text:gmatch("([%a_][%w_]*)%[(.-)%]") do
    local address = "0"
    for dimension, index in ipairs(outline.parts_of(indices)) do
      address = ("(%s) * %d + (%s)"):format(address, layouts[name].shape[dimension], as_lua(index))
    end
    touches[#touches + 1] = ("touch(%d + (%s) // %d) "):format(layouts[name].first_line, address, FLOATS_PER_LINE)
  end
  return table.concat(touches, "", 2) .. (touches[1] or "") .. "clock = clock + 1 "
end

-- Calls `touch` on the cache line of each access, and returns the length of the longest chain of assignments.
local function follow(touch)
  local layouts, code, open = {}, {"local touch, min, max = ... local clock = 0"}, {}
  for position, buffer in ipairs(buffers()) do
    layouts[buffer.name] = {shape = buffer.shape, first_line = position << 40}
  end
  for indent, text in ir():gmatch("\n( +)([^\n]*)") do
    local is_else = text == "else:"
    while #open > 0 and open[#open].indent >= #indent + (is_else and 1 or 0) do
      code[#code + 1] = table.remove(open).closing
    end
    local closing
    if is_else then
      code[#code + 1] = "else"
    elseif text:find("^for ") then
      code[#code + 1], closing = loop_code(text)
    elseif text:find(":$") then
      code[#code + 1], closing = ("if %s then"):format(as_lua(text:match("^if (.*):$") or "1")), "end"
    elseif text:find("=") and not text:find("^buffer ") then
      code[#code + 1] = assignment_code(text, layouts)
    end
    if closing then open[#open + 1] = {indent = #indent, closing = closing} end
  end
  while #open > 0 do code[#code + 1] = table.remove(open).closing end
  return assert(load(table.concat(code, "\n") .. "\nreturn clock", "=trace", "t", {}))(touch, math.min, math.max)
end

---@return integer span how many assignments run one after another, when each parallel iteration has a core
function trace.span()
  return follow(function() end)
end

---@param capacity integer lines of 8 elements, of which the one least recently used is evicted
---@return integer misses
function trace.misses(capacity)
  -- A ring of the lines held, through the sentinel 0.
  local newer, older, held, misses = {[0] = 0}, {[0] = 0}, 0, 0
  follow(function(line)
    local leaving = newer[line] and line or held == capacity and newer[0]
    if leaving ~= line then misses = misses + 1 end
    if leaving then
      newer[older[leaving]], older[newer[leaving]] = newer[leaving], older[leaving]
      newer[leaving] = nil
    else
      held = held + 1
    end
    local newest = older[0]
    newer[newest], older[line], newer[line], older[0] = line, newest, 0, line
  end)
  return misses
end

return trace
