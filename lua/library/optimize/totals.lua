-- Plans for sums with few results and many terms for each: down columns, over a whole array, and into bins.
local loopwright = require "loopwright"
local nests = require "loopwright.autoschedule.nests"
local outline = require "loopwright.outline"
local vectors = require "loopwright.optimize.vectors"

local ROUNDS = 8 -- how many loads a thread has in flight
local MOST_TERMS_OF_A_BLOCK, MOST_BINS = 1 << 13, 1 << 13

local totals = {}

local function fetch_ahead(arrays, is_written, at, width)
  for _, name in ipairs(arrays) do
    if not is_written[name] then vectors.try_registers(vectors.TOGETHER, name, false, at, width) end
  end
end

local function block_per_strip(band, terms, width, lanes_across, threads)
  local names, arrays, is_written = loopwright.names(band), vectors.arrays_along(band[#band].name, terms)
  local strip, across, lanes = split(names[#names], {lanes_across, width})
  local round, load, down = split(terms.name, {ROUNDS // 2, threads // lanes_across})
  names[#names] = strip
  reorder(down, across, round, load, lanes)
  bind(names, "block.x")
  bind(down, "thread.x", {reduce = true})
  bind(across, "thread.x")
  note("A block has a strip of columns, and its threads share the way down them.")
  fetch_ahead(arrays, is_written, round, width)
end

---With few results, a thread for each would leave most of the GPU idle.
---@param contest Contest gets the plans that suit the nest
---@param band OutlineNode[] its independent loops
function totals.add_column_plans(contest, band)
  local inner, results = nests.inner_loops(band[#band]), nests.iterations(band)
  local terms = inner[1]
  if #inner ~= 1 or (terms.extent or 0) < nests.BLOCK or results >= nests.ENOUGH_THREADS or results < nests.WARP
    or terms.binding or outline.kind_of(terms.name) ~= "reduction" then
    return
  end
  local width, strides = vectors.width_along(band[#band], terms)
  for _, shape in ipairs(strides and {} or {{32, 256}, {8, 256}, {8, 1024}, {2, 256}}) do
    contest[#contest + 1] = function() block_per_strip(band, terms, width, shape[1], shape[2]) end
  end
end

local function in_one_block(band, threads)
  local round, thread = split(vectors.collapsed(loopwright.names(band)), threads)
  reorder(thread, round)
  bind(thread, "thread.x", {reduce = true})
  note("So short a sum is not worth a launch of its own.")
end

local function over_blocks(band, width, turns, has_bins)
  local arrays, is_written = vectors.arrays_along(band[#band].name, band[#band])
  local block, rest = split(vectors.collapsed(loopwright.names(band)), turns * ROUNDS * nests.BLOCK * width)
  bind(block, "block.x", {reduce = true})
  note("Each block adds its share to the result atomically.")
  local _, known = outline.current()
  if has_bins then
    rest = select(3, split_reduction(rest, 1, {at = block}))
    note("It counts into bins of its own first, in shared memory.")
  end
  for _, loop in ipairs(nests.inner_loops(nests.find(block))) do
    if not known[loop.name] and not nests.any_loop(loop, function(inner) return inner.name == rest end) then
      bind(select(2, split(loop.name, nests.BLOCK)), "thread.x")
    end
  end
  local turn, round, thread = split(rest, {ROUNDS, nests.BLOCK, width})
  reorder(thread, turn, round)
  bind(thread, "thread.x", {reduce = true})
  fetch_ahead(arrays, is_written, turn, width)
end

---@param contest Contest gets the plans that suit the nest
---@param nest OutlineNode one whose outermost loop is not independent
function totals.add_plans(contest, nest)
  local band = nests.band_from(nest, "reduction")
  local last = band[#band]
  if not last or not last.extent or #nests.inner_loops(last) > 0 then return end
  if nests.iterations(band) <= MOST_TERMS_OF_A_BLOCK then
    contest.may_decline = false -- by itself it may model as no better, but it saves launches for its neighbours
    local threads = nests.iterations(band) > 4 * nests.BLOCK and 4 * nests.BLOCK or nests.BLOCK
    contest[#contest + 1] = function() in_one_block(band, threads) end
    return
  end
  local results = 0
  for _, access in ipairs(outline.accesses(last)) do
    local elements = access.writes and 1.0 or 0
    for _, extent in ipairs(outline.buffers()[access.buffer].shape) do elements = elements * extent end
    results = math.max(results, elements)
  end
  local width = vectors.width_along(last, last)
  for _, turns in ipairs(results > MOST_BINS and {} or results > 1 and {2, 8} or {1, 4}) do
    contest[#contest + 1] = function() over_blocks(band, width, turns, results > 1) end
  end
end

return totals
