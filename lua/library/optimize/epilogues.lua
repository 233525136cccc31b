-- Joins a product with the nests after it, before it is tiled. Its sum then becomes a scalar, which tiling turns into
-- registers. The simplest case, one reader of each element, needs none of this: fuse_consumer does that after tiling.
local attempts = require "loopwright.optimize.attempts"
local contractions = require "loopwright.optimize.contractions"
local fusion = require "loopwright.optimize.fusion"
local nests = require "loopwright.autoschedule.nests"
local outline = require "loopwright.outline"

local epilogues = {WIDEST_TILE = 256}

local function rows_of(found)
  return nests.iterations(found.batch) * nests.iterations(found.rows)
end

local function elements_of(found)
  return rows_of(found) * nests.iterations(found.columns)
end

local function result_of(found)
  return found.assignment.accesses[1].buffer
end

local function next_after(nest)
  return outline.following(nests.find(nest))[1]
end

local function share_a_factor(first, second)
  for position = 2, #first.assignment.accesses do
    if #outline.uses(second.sums[1])[first.assignment.accesses[position].buffer].readers > 0 then return true end
  end
  return false
end

---@param nest OutlineNode
---@param found Contraction its product
---@return Contraction? twin a product of the same shape in the next nest, with a factor in common
function epilogues.find_twin(nest, found)
  local later = outline.following(nest)[1]
  local twin = later and later.kind == "loop" and contractions.within(later)
  return twin and not found.gathers and not twin.gathers and rows_of(twin) == rows_of(found)
    and elements_of(twin) == elements_of(found) and twin.sums[1].extent == found.sums[1].extent
    and share_a_factor(found, twin) and twin or nil
end

---Fuses the nest that reads a product, if it reads each element in turn, and keeps the sums in scalars.
---@param nest string
---@param found Contraction
---@return string nest
function epilogues.take_reader(nest, found)
  local start = here()
  local fused, element = fusion.fuse_rows(nest, fusion.align_reader(nest, result_of(found)), elements_of(found))
  attempts.explain(start, "Each sum is finished where it is made, so it need not reach memory.")
  fusion.shrink_within(element)
  return fused
end

---@param nest string
---@param found Contraction
---@param twin Contraction
---@return string nest
function epilogues.take_twin(nest, found, twin)
  local start = here()
  nest = fusion.fuse_rows(nest, next_after(nest).name, elements_of(found))
  fuse_reduction(found.sums[1].name, twin.sums[1].name)
  attempts.explain(start, "These products share a factor, which one tile then serves.")
  return epilogues.take_reader(nest, found)
end

---@param nest OutlineNode
---@param found Contraction
---@return boolean is_so true if the next nest reads two of the product's elements for each of its own, as a gated layer
---does whose two matrices are kept as one
function epilogues.is_read_in_halves(nest, found)
  local later = outline.following(nest)[1]
  local reader = later and outline.uses(later)[result_of(found)].readers[1]
  return reader and 2 * nests.iterations(outline.loops_round(reader)) == elements_of(found) or false
end

---Makes two products of one that is read in halves, in the nest that reads them.
---@param nest string
---@param found Contraction
---@return string nest
function epilogues.take_halves(nest, found)
  local start, columns = here(), found.columns[1]
  local halves, column = split(columns.name, columns.extent // 2)
  reorder(column, halves)
  local fused, element = fusion.fuse_rows(nest, next_after(nest).name, elements_of(found) // 2)
  local result = cache_write(result_of(found), {at = element, space = "local"})
  cache_write(result, {at = halves, space = "local"})
  simplify {squeeze = true}
  unroll(halves, {expand = true})
  inline(result)
  local sums = nests.inner_loops(nests.find(element))
  fuse_reduction(sums[1].name, sums[2].name)
  attempts.explain(start, "Each result needs one sum from each half of the product, so the two are made side by side.")
  return fused
end

---@param nest OutlineNode
---@param found Contraction
---@return integer count of the nests after it that make passes along its rows, or work on what those give; or 0 if
---none of them reduces
function epilogues.count_row_nests(nest, found)
  local count, reduces, rows = 0, false, rows_of(found)
  for position, later in ipairs(found.gathers and {} or outline.following(nest)) do
    local band, reads = nests.band_from(later, "independent"), #outline.uses(later)[result_of(found)].readers > 0
    local is_per_row = nests.iterations(band) == rows
    if contractions.within(later) or not is_per_row and not (reads and nests.iterations(band) == elements_of(found))
      or is_per_row and not reads and #nests.inner_loops(band[#band]) > 0 then
      break
    end
    count, reduces = position, reduces or reads and is_per_row
  end
  return reduces and count or 0
end

---@param nest string
---@param found Contraction
---@param count integer as count_row_nests gives it
---@return string nest
function epilogues.take_row_nests(nest, found, count)
  local start, row = here()
  for _ = 1, count do nest, row = fusion.fuse_rows(nest, next_after(nest).name, rows_of(found)) end
  local passes = nests.inner_loops(nests.find(row))
  -- A row that fits in one tile can stay there for any number of passes. A longer one must be used as it is made.
  for position = 2, nests.iterations(found.columns) > epilogues.WIDEST_TILE and #passes or 0 do
    fuse_reduction(passes[1].name, passes[position].name)
  end
  attempts.explain(start, "Each row is used where it is made, so the product need not reach memory.")
  fusion.shrink_within(passes[1].name)
  fusion.shrink_within(row)
  return nest
end

return epilogues
