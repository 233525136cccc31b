-- Prepares a product whose sides have several loops each, as a convolution's do, for tiles that are gathered.
local attempts = require "loopwright.optimize.attempts"
local contractions = require "loopwright.optimize.contractions"
local loopwright = require "loopwright"
local nests = require "loopwright.autoschedule.nests"
local outline = require "loopwright.outline"

local SMALL_SHARE = 1 / 8 -- a factor this much smaller than the result is cheap to lay out afresh

local windows = {}

-- The loop whose remainder an index uses, and the divisor.
local function find_phase(index)
  for _, term in ipairs(index.terms or {}) do
    local loop = term.operator == "%" and next(term.operands[1].coefficients)
    if loop then return loop, term.operands[2].constant end
  end
end

---Where padding lies between a factor's elements, as in a transposed convolution, each result meets only some of the
---window. The results that meet the same part are a product of their own.
---@param nest OutlineNode
function windows.split_by_phase(nest)
  local found = contractions.within(nest)
  local is_divided = false
  for _, factor in ipairs(found and found.gathers and found.factors or {}) do
    is_divided = is_divided or table.concat(factor.indices):find("//", 1, true)
  end
  for position, sum in ipairs(is_divided and found.sums or {}) do
    attempts.try("The results of each phase are a product of their own, without the zeroes.", function()
      local _, before = outline.current()
      trim(sum.name, {finite = true})
      local after = contractions.within(nests.find(nest.name))
      assert(after.sums[position].extent < before[sum.name].extent)
      for _, access in ipairs(after.assignment.accesses) do
        for _, index in ipairs(access.forms) do
          local loop, period = find_phase(index)
          if loop and nests.find(loop).extent > period then return split(loop, period) end
        end
      end
    end)
  end
end

local function elements_in(access)
  local count = 1.0
  for _, extent in ipairs(outline.buffers()[access.buffer].shape) do count = count * extent end
  return count
end

---Puts the longest loop of the sum innermost, so that a tile lies at one place in the window.
---@param found Contraction
function windows.order_sums(found)
  table.sort(found.sums, function(a, b)
    if nests.extent_of(a) ~= nests.extent_of(b) then return nests.extent_of(a) < nests.extent_of(b) end
    return #outline.loops_round(a) < #outline.loops_round(b)
  end)
end

---Copies a small factor so that its rows run as its tiles' will.
---@param found Contraction
---@param along_sum boolean true if those run along the sum, as tensor cores like; false if across it
function windows.repack_weights(found, along_sum)
  for _, access in ipairs(found.factors) do
    local order, ranks = {}, {}
    local side = outline.stride(access, found.rows[1].name) > 0 and found.rows or found.columns
    local sums = loopwright.names(found.sums)
    local loops = along_sum and {side[1].name, table.unpack(sums)} or table.move({side[1].name}, 1, 1, #sums + 1, sums)
    for dimension, index in ipairs(access.forms) do
      order[dimension], ranks[dimension] = dimension, dimension - #access.forms
      for rank, loop in ipairs(loops) do ranks[dimension] = outline.weight(index, loop) and rank or ranks[dimension] end
    end
    table.sort(order, function(a, b) return ranks[a] < ranks[b] or ranks[a] == ranks[b] and a < b end)
    local results = nests.iterations(found.batch) * nests.iterations(found.rows) * nests.iterations(found.columns)
    if #side == 1 and order[#order] ~= #order and elements_in(access) <= SMALL_SHARE * results then
      cache_read(access.buffer, {space = "global", order = order})
      note("This factor is small, so a launch of its own lays it out as its tiles will want it.")
    end
  end
end

return windows
