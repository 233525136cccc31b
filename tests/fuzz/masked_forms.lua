-- A form of random kernel whose terms are masked by their indices, as in causal attention or a transposed convolution.
-- Some masks leave an identity, so that `trim` can skip their iterations, and others only look as if they did.
local draft = require "tests.fuzz.draft"
local random = require "tests.fuzz.random"

local chance, pick = random.chance, random.pick
local access, write = draft.access, draft.write

local forms = {}

-- In each, $i is the row and $j the place in it.
local MASKS = {
  "$j <= $i", "$j > $i", "$j < 2 * $i + 1", "2 * $j >= $i", "$j == $i", "$j != $i", "$j >= $i and $j < $i + 3",
  "($i + $j) % 2 == 0", "($j - $i) % 3 == 1", "$j == 2 * ($j // 2)", "$j % 2 != 0 and $j > 1", "$j < $i or $j > 4",
  "i8(i64(index($j)) > i64(index($i)))", "i8(i32(index($j)) - i32(index($i)) < 2)", "i8(i8(index(40 * $j)) > 3)",
  "i8(not i8(i32(index($j)) == 3))", "i8(i8(i32(index($j)) >= 2) & i8(i32(index($j)) <= i32(index($i))))",
}
local WRAPPINGS = {"%s", "%s", "%s", "%s * 2", "%s * $x", "f32(%s)", "i8(f32(%s))", "%s + $x", "-%s", "%s + %s"}

function forms.masked(self)
  local input, output = self:buffer("in", 2), self:buffer("inout", 1)
  local nest, rows, indices = self:nest_over(output, {math.random(2, 7)})
  local width, mask, is_float = pick {4, 5, 7, 9}, pick(MASKS), self.type:find("^[fbe]")
  local operator = is_float and chance(0.35) and "max" or "+"
  local identity = operator == "max" and "-inf" or "0"
  nest.reads, nest.masked_loops = {input.name}, {}
  -- Opens a pass over the row, and returns a function that fills in a text's $i, $j and $x.
  local function open_pass()
    local loop = self:loop(width, {}, true, false)
    local element = access(input, draft.plain_indices {rows[1], loop})
    write(nest, 1, "%s", loop.header)
    table.insert(nest.masked_loops, 1, loop.name)
    return function(text) return (text:gsub("%$(%a)", {i = rows[1].name, j = loop.name, x = element})) end
  end
  local function masked(value)
    local other = chance(0.85) and identity or pick {"1", "0"}
    local own = chance(0.85) and mask or pick(MASKS)
    return chance(0.6) and ("select(%s, %s, %s)"):format(own, value, other)
      or ("select(%s, %s, %s)"):format(own, other, value)
  end
  local term, is_masked = "$x", false
  for _ = 1, math.random(0, 2) do
    local scratch, masks = self:scratch(nest, 1, width, chance(0.2)), chance(0.5)
    write(nest, 2, "%s", open_pass()(("%s[$j] = %s"):format(scratch, masks and masked(term) or term .. " * 3 + 1")))
    term, is_masked = scratch .. "[$j]", is_masked or masks
  end
  for _ = 1, pick {1, 1, 2} do
    local value = pick(WRAPPINGS):gsub("%%s", function() return is_masked and chance(0.8) and term or masked(term) end)
    write(nest, 2, "%s", open_pass()(("%s %s= %s"):format(access(output, indices), operator, value)))
  end
end

return forms
