-- Finds sums of products by their accesses, convolutions included. Any reduction counts whose terms combine elements
-- that are each used for many results, such as a matrix of distances: it is the reuse that tiling is for.
local nests = require "loopwright.autoschedule.nests"
local outline = require "loopwright.outline"

local SMALLEST_SIDE = 8 -- below this, a tile would be mostly padding
local LONG_SIDE = 2048

local contractions = {}

---@class Contraction
---@field assignment OutlineNode
---@field factors OutlineAccess[] what its terms read, but for scalars
---@field batch OutlineNode[] the loops that index the result and the factors of both sides
---@field rows OutlineNode[] those of the result and one side's factors
---@field columns OutlineNode[] those of the result and the other's, which run along the result's rows if any do
---@field sums OutlineNode[] those that do not index the result
---@field is_scalar boolean true if the sum is built in one element, which each result uses afresh
---@field is_plain boolean true if each term is one element times another, as tensor cores need
---@field gathers boolean true if a side has several loops, as in a convolution

local function uncast(value)
  while value.kind == "cast" do value = value.operands[1] end
  return value
end

-- Spells out which factors use a loop, as in "+-" for the first of two.
local function users_of(factors, loop)
  local users = ""
  for _, factor in ipairs(factors) do users = users .. (outline.stride(factor, loop.name) > 0 and "+" or "-") end
  return users
end

-- The loops round an assignment that run through its terms, and the access that its results end up in.
local function find_sums(assignment, is_scalar)
  local loops, is_sum, result, is_fresh = outline.loops_round(assignment), {}, assignment.accesses[1], false
  local sum = result.buffer
  for position = #loops, 1, -1 do
    -- A sum belongs to the loops in which it starts afresh, and a scalar goes on to whatever they write.
    for _, child in ipairs(loops[position].children) do
      local target = child.kind == "assign" and child.statement.operator == "=" and child.accesses[1]
      is_fresh = is_fresh or target and target.buffer == sum
      result = is_scalar and target and target.buffer ~= sum and #target.indices > 0 and target or result
    end
    is_sum[loops[position]] = not is_fresh and outline.stride(assignment.accesses[1], loops[position].name) == 0
  end
  return is_sum, result
end

---@param assignment OutlineNode
---@return Contraction? contraction nil unless it reduces terms, each of whose factors is used many times
function contractions.of(assignment)
  if assignment.statement.operator == "=" or assignment.statement.second_target then return nil end
  local found = {assignment = assignment, factors = {}, batch = {}, rows = {}, columns = {}, sums = {}}
  for position, access in ipairs(assignment.accesses) do
    if position > 1 and access.buffer == assignment.accesses[1].buffer then return nil end
    found.factors[#found.factors + 1] = position > 1 and #access.indices > 0 and access or nil
  end
  if #found.factors < 2 then return nil end
  found.is_scalar = true
  for _, index in ipairs(assignment.accesses[1].indices) do
    found.is_scalar = found.is_scalar and tonumber(index) ~= nil
  end
  local is_sum, result = find_sums(assignment, found.is_scalar)
  local row_users
  for _, loop in ipairs(outline.loops_round(assignment)) do
    local users = users_of(found.factors, loop)
    local is_side = not is_sum[loop] and users:find("%+") and users:find("%-")
    row_users = row_users or is_side and users
    local is_opposite = is_side and users:gsub(".", {["+"] = "-", ["-"] = "+"}) == row_users
    if loop.binding or is_side and users ~= row_users and not is_opposite then return nil end
    table.insert(found[is_sum[loop] and "sums" or not is_side and "batch" or is_opposite and "columns" or "rows"], loop)
  end
  local rows, columns = nests.iterations(found.rows), nests.iterations(found.columns)
  found.is_plain = assignment.statement.operator == "+=" and uncast(assignment.statement.value).operator == "*"
    and #assignment.accesses == 3
  -- Tensor cores multiply padding faster than memory brings the other factor.
  local is_free = found.is_plain and outline.buffers()[found.factors[1].buffer].element_bytes <= 2
    and math.max(rows, columns) >= LONG_SIDE
  if math.min(rows, columns) < (is_free and 2 or SMALLEST_SIDE) or nests.iterations(found.sums) < SMALLEST_SIDE then
    return nil
  end
  -- A side that is reduced afterwards must be the columns, since a warp holds whole rows.
  local row, column = found.rows[#found.rows].name, found.columns[#found.columns].name
  local stride = outline.stride(result, row)
  if (stride == 1 or stride == 0 and found.is_scalar) and outline.stride(result, column) > 0 then
    found.rows, found.columns = found.columns, found.rows
  end
  found.gathers = #found.rows + #found.columns + #found.sums > 3
  return found
end

---@param node OutlineNode
---@return Contraction? contraction the first in a nest
function contractions.within(node)
  for _, assignment in ipairs(outline.collect(node, "assign")) do
    local found = contractions.of(assignment)
    if found then return found end
  end
end

return contractions
