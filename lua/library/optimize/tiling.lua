-- Gives each sum of products a tiled schedule, on the best instruction that takes it.
local attempts = require "loopwright.optimize.attempts"
local contractions = require "loopwright.optimize.contractions"
local epilogues = require "loopwright.optimize.epilogues"
local loopwright = require "loopwright"
local nests = require "loopwright.autoschedule.nests"
local outline = require "loopwright.outline"
local windows = require "loopwright.optimize.windows"

local WHY = "This tiles a matrix product, so that what is fetched is used many times."
-- With fewer rows for each column of a tile, a block for each tile of rows would leave multiprocessors idle.
local FEWEST_WALKED_ROWS = 32

local tiling = {}

-- Makes one loop each of the rows, the columns and the sum. Returns those.
local function make_matrices(found)
  local order, names = {}, {}
  for _, kind in ipairs {"batch", "rows", "columns", "sums"} do
    for _, loop in ipairs(found[kind]) do order[#order + 1] = loop.name end
  end
  if not nests.is_in_order(order) then
    reorder(table.unpack(order))
    note("The batch goes outermost, and then the result's rows and columns, round the sum.")
  end
  for position, kind in ipairs {"rows", "columns", "sums"} do
    names[position] = found[kind][1].name
    if #found[kind] > 1 then
      names[position] = collapse(table.unpack(loopwright.names(found[kind])))
      note("These loops together are one side of a matrix product.")
    end
  end
  return names
end

local function on_tensor_cores(schedule, found, consumer, options)
  return function()
    options.loops, options.consumer, options.gather = make_matrices(found), consumer, found.gathers and "as stored"
    if #found.batch > 0 then
      bind(loopwright.names(found.batch), "block.y")
      note("The products of a batch are independent.")
    end
    schedule(options)
  end
end

local function on_ordinary_cores(found, consumer, rows, columns)
  return function()
    schedule_matmul {loops = make_matrices(found), epilogue = consumer, gather = found.gathers, BM = rows,
      BN = columns, TM = rows // 16, TN = columns // 16}
  end
end

local function element_bytes(found)
  return outline.buffers()[found.factors[1].buffer].element_bytes
end

local function suits_tensor_cores(found)
  return found.is_plain and element_bytes(found) <= 2
end

local function hopper_tiles(found, products)
  if found.gathers then
    local tiles = {{tile = {128, 128}}, {tile = {128, 128}, stages = 3}}
    tiles[3] = nests.iterations(found.rows) % 256 == 0 and {tile = {256, 128}, stages = 3} or nil
    -- Bands of tiles would put digits of digits in every index, which take seconds to prove.
    for _, options in ipairs(tiles) do options.group, options.persist = 1, false end
    return tiles
  end
  local tiles, rows = {}, nests.iterations(found.rows) > 64 and 128 or 64
  if #outline.following(found.columns[1]) > 0 and nests.iterations(found.columns) <= epilogues.WIDEST_TILE then
    return {{tile = {rows, 8 * math.ceil(nests.iterations(found.columns) / 8)}}}
  end
  for _, columns in ipairs {256, 128, 64} do
    tiles[#tiles + 1] = products * columns <= 256 and {tile = {rows, columns}} or nil
  end
  return tiles
end

-- Lists of plans, each of which is tried only if none of the last list was accepted.
local function tiers_for(found, consumer)
  local tiers, products = {}, #found.sums[#found.sums].children
  if suits_tensor_cores(found) then
    tiers = {{kind = "wgmma"}, {kind = "mma", on_tensor_cores(tensor_matmul, found, consumer, {})}}
    -- With run-time sizes the steps are slow to prove, and the size that a choice would go by is only a guess.
    for position, options in ipairs(hopper_tiles(found, products)) do
      if position == 1 or not outline.current().statement.sizes then
        tiers[1][position] = on_tensor_cores(hopper_matmul, found, consumer, options)
      end
    end
    for _, side in ipairs {128, 64} do
      local options = {tile = {side, side, 32}, warps = {4, 1}, stages = 3, prefetch = side == 64}
      table.insert(tiers[2], on_tensor_cores(tensor_matmul, found, consumer, options))
    end
  end
  local is_light = products == 1 and #found.factors == 2 and element_bytes(found) <= 4
  tiers[#tiers + 1] = {
    kind = "multiply-add", on_ordinary_cores(found, consumer, 128, is_light and 128 or 64),
    on_ordinary_cores(found, consumer, 64, 128), on_ordinary_cores(found, consumer, 64, 64),
  }
  return tiers
end

-- Tries the best instruction first, and with each, first taking in the nest that reads the result.
local function tile_product(found, choice)
  local result, nest = found.assignment.accesses[1].buffer, outline.loops_round(found.assignment)[1]
  local later = outline.following(nest)[1]
  local has_reader = later and outline.buffers()[result].role == "temporary"
    and #outline.uses(later)[result].readers > 0
  for _, consumer in ipairs(has_reader and {true, false} or {false}) do
    for _, contest in ipairs(tiers_for(found, consumer)) do
      contest.why, contest.nest, contest.nests = WHY, nest.name, consumer and 2 or 1
      if choice:take_fastest(contest) then return true end
    end
  end
  return false
end

local function product_in(nest)
  return contractions.within(nests.find(nest))
end

-- A gathered product's result is no matrix, so each sum must be a scalar before it is tiled.
local function tile_gathered(nest, choice)
  local found = product_in(nest)
  if not found.is_scalar then
    local band = nests.band_from(nests.find(nest), "independent")
    if dry_run(epilogues.take_reader, nest, found) then
      nest = epilogues.take_reader(nest, found)
    else
      cache_write(found.assignment.accesses[1].buffer, {at = band[#band].name, space = "local"})
      note("Each sum is built up apart from memory.")
      simplify {squeeze = true}
      note("It is then a scalar.")
    end
    found = product_in(nest)
  end
  windows.order_sums(found)
  windows.repack_weights(found, suits_tensor_cores(found))
  return tile_product(found, choice)
end

-- Takes some steps that prepare a nest and then those that tile it, or else none of either.
local function tile_after(prepare, choice, nest, ...)
  return attempts.try(WHY, function(...) assert(tile_product(product_in(prepare(nest, ...)), choice)) end, ...)
end

---Tiles the product in a nest, with whatever can join it.
---@param nest OutlineNode
---@param choice Choice
---@return boolean taken
function tiling.schedule(nest, choice)
  local found = contractions.within(nest)
  if not found then return false end
  if found.gathers then
    -- These steps are too slow to rehearse twice, and a convolution that cannot be tiled is rare.
    return attempts.take(WHY, function() assert(tile_gathered(nest.name, choice)) end)
  end
  local twin = epilogues.find_twin(nest, found)
  if twin and tile_after(epilogues.take_twin, choice, nest.name, found, twin) then return true end
  if epilogues.is_read_in_halves(nest, found) and tile_after(epilogues.take_halves, choice, nest.name, found) then
    return true
  end
  local rows = nests.iterations(found.batch) * nests.iterations(found.rows)
  local is_tall = rows >= FEWEST_WALKED_ROWS * math.min(nests.iterations(found.columns), epilogues.WIDEST_TILE)
  local count = is_tall and suits_tensor_cores(found) and epilogues.count_row_nests(nest, found) or 0
  return count > 0 and tile_after(epilogues.take_row_nests, choice, nest.name, found, count)
    or tile_product(found, choice)
end

return tiling
