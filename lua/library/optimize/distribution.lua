-- Cuts apart nests that were written for one core, in which work that suits a GPU shares its loops with other work.
-- Each statement gets a nest of its own, and whatever belongs together is fused again later.
local attempts = require "loopwright.optimize.attempts"
local nests = require "loopwright.autoschedule.nests"
local outline = require "loopwright.outline"

local distribution = {}

local function cut_wherever_legal(name)
  local loop = nests.find(name)
  if #loop.children < 2 or pcall(fission, name) then return end
  for position = #loop.children - 1, 1, -1 do
    local child = loop.children[position]
    if child.kind == "loop" and pcall(fission, name, {after = child.name}) then return end
  end
end

local function cut_all(nest)
  local all, count = outline.collect(nest, "loop"), #outline.current().children
  for position = #all, 0, -1 do
    local loop = all[position] or nest
    local may_share_scratch = #loop.children > 1 and outline.kind_of(loop.name) == "sequential"
    for _, access in ipairs(may_share_scratch and outline.accesses(loop) or {}) do
      if access.writes and outline.stride(access, loop.name) == 0 then pcall(privatize, access.buffer, loop.name) end
    end
    cut_wherever_legal(loop.name)
  end
  assert(#outline.current().children > count)
end

---A product that overwrites one of its own factors must run in order, unless it reads a copy of that.
---@param nest OutlineNode
function distribution.copy_overwritten_factors(nest)
  for _, assignment in ipairs(outline.collect(nest, "assign")) do
    local result, position = assignment.accesses[1].buffer, nil
    for candidate, reader in ipairs(outline.uses()[result].readers) do
      position = reader == assignment and candidate or position
    end
    if position and assignment.statement.operator == "+=" and #outline.loops_round(assignment) >= 3 then
      attempts.try("The product reads only old values, so with a copy of those its rows are independent.", function()
        cache_read(result, {space = "global", read = position})
        assert(outline.kind_of(nest.name) == "independent")
      end)
      return
    end
  end
end

---@param nest OutlineNode
---@param why string
---@return boolean was_cut false, with no step taken, unless the outermost loop could be
function distribution.cut(nest, why)
  return #outline.collect(nest, "assign") > 1 and attempts.try(why, cut_all, nest)
end

return distribution
