-- The command schedule_matmul: the steps of scripts/sgemm.lua, for any matrix product and any tile sizes.
-- It is made of ordinary commands, so a copy of it is a good start for a schedule of your own.
local loopwright = require "loopwright"
local outline = require "loopwright.outline"
local product = require "loopwright.product"

local DEFAULTS = {BM = 128, BN = 128, BK = 8, TM = 8, TN = 8, stages = 2}

local function gcd(a, b)
  while b > 0 do a, b = b, a % b end
  return a
end

local function read_tiles(options)
  local tiles = {}
  for name, default in pairs(DEFAULTS) do
    local given = options[name] or default
    tiles[name] = type(given) == "number" and math.tointeger(given)
    if not tiles[name] or tiles[name] < 1 then
      error(("%s must be a whole number from 1, not %s"):format(name, tostring(given)))
    end
  end
  if tiles.BM % tiles.TM ~= 0 or tiles.BN % tiles.TN ~= 0 then
    error(("a thread's tile, %dx%d, must divide the block's, %dx%d"):format(tiles.TM, tiles.TN, tiles.BM, tiles.BN))
  end
  return tiles
end

-- A side of the block's tile becomes groups, warps, lanes and a vector. A thread's rows come in groups of
-- four, so that neighbouring lanes read neighbouring 16 bytes.
local function split_side(loop, block, thread, most_lanes)
  local vector, threads = gcd(thread, 4), block // thread
  local lanes = gcd(threads, most_lanes)
  local side = {name = loop, width = vector}
  side.block, side.group, side.warp, side.lane, side.vector =
    split(loop, {thread // vector, threads // lanes, lanes, vector})
  return side
end

local function stage(operand, options, transposes)
  local staged = cache_read(operand.buffer, options)
  note(("The block copies its tile of %s together."):format(operand.buffer))
  if transposes then
    pad(staged, 4)
    note("That tile is transposed on its way in, and padding keeps the writes out of each other's banks.")
  end
  return staged
end

-- A thread reads a row of the shared tile for each k, so an operand that runs along k is transposed on its way in.
-- An asynchronous copy cannot pass through registers, so it transposes one element at a time.
local function stage_operand(operand, k, at, tiles, read, is_asynchronous)
  local rank, order = #operand.indices, {}
  local transposes = rank > 1 and outline.stride(operand, k) == 1
  for dimension = 1, rank do order[dimension] = dimension end
  if transposes then order[rank - 1], order[rank] = rank, rank - 1 end
  local width = not transposes and 4 or is_asynchronous and 1 or gcd(tiles.BK, 4)
  return stage(operand, {at = at, space = "shared", order = order, vector = width, read = read}, transposes)
end

-- A gathered tile is indexed by the loops that read it, so it is a plain matrix wherever its elements come from.
local function gather_operand(operand, side, loops, k_step, at, read)
  local by = {{k_step}, {side.group, side.warp, side.lane, side.vector}}
  local options = {at = at, space = "shared", by = by, read = read, vector = 1}
  if product.runs_straight(operand, side.name, loops) then options.vector = side.width end
  local transposes = product.runs_straight(operand, loops[3], loops)
  if transposes then options.by, options.order, options.vector = {by[2], by[1]}, {2, 1}, 4 end
  return stage(operand, options, transposes)
end

local function last_copy_of(loop)
  local last
  for _, other in ipairs(loops()) do last = other.origin == loop and other.name or last end
  return last
end

local function schedule_matmul(options)
  options = options or {}
  local tiles = read_tiles(options)
  local names = options.loops or {"i", "j", "k"}
  if type(names) ~= "table" or #names ~= 3 then error('loops lists three names, as in {loops={"i", "j", "k"}}') end
  local k = names[3]
  local found = product.find(table.unpack(names))
  product.privatize_scratch(found, k)
  local operands, batch = found.factors, product.find_batch(names[1])

  local rows = split_side(names[1], tiles.BM, tiles.TM, 8)
  note("Rows: blocks, warps, lanes, and the few that each thread has.")
  local columns = split_side(names[2], tiles.BN, tiles.TN, 4)
  note("Columns likewise.")
  local k_tile, k_step = split(k, tiles.BK)
  note("The sum goes in steps whose tiles fit in shared memory.")
  local slow, fast = rows, columns
  if options.zigzag then slow, fast = columns, rows end
  reorder(rows.block, columns.block, rows.warp, columns.warp, rows.lane, columns.lane, k_tile, k_step, slow.group,
    slow.vector, fast.group, fast.vector)
  note("The sum goes outside a thread's own elements.")
  if options.epilogue then
    fuse_consumer(found.results[1], columns.block)
    note("Each block finishes its own tile, so the product need not reach memory.")
  end
  bind(columns.block, "block.x")
  note("A block for each tile of the result, across...")
  bind(rows.block, "block.y")
  note("...and down.")
  if #batch > 0 then
    bind(batch, "block.z")
    note("The products of a batch are independent.")
  end
  bind({rows.warp, columns.warp, rows.lane, columns.lane}, "thread.x")
  note("Each thread has a small tile of its own, so that every element that it loads is used several times.")

  -- A scratch sum is declared inside the threads, and the user's own statement takes it to the result.
  for _, result in ipairs(found.results) do
    cache_write(result,
      {at = found.is_scratch and columns.lane or columns.block, space = "register", vector = columns.width})
    note("A thread's sums stay in registers until the last term.")
  end
  if options.epilogue or found.is_scratch then
    vectorize(last_copy_of(columns.vector))
    note("Neighbouring results leave together.")
  end
  local staged, sides = {}, {}
  for position, operand in ipairs(operands) do
    local read = found.reads[position]
    sides[position] = outline.stride(operand, names[1]) ~= 0 and rows or columns
    staged[position] = options.gather and gather_operand(operand, sides[position], names, k_step, k_tile, read)
      or stage_operand(operand, k, k_tile, tiles, read, options.async)
  end
  for position, side in ipairs(sides) do
    cache_read(staged[position], {at = k_step, space = "register", vector = side.width})
    note("For each term, a thread loads a piece of a column or a row of the tile.")
  end
  unguard(k_tile)
  note("Ragged edges become zeroes, so that the arithmetic needs no test.")
  if options.zigzag then zigzag(slow.vector) end
  if tiles.stages > 1 then
    pipeline(k_tile, {stages = tiles.stages, async = options.async})
    note("The next tiles arrive while these are used.")
  end
  if tiles.stages > 1 and tiles.BK % 2 == 0 then
    pipeline(k_step, {stages = 2, across = k_tile})
    note("So do the next term's registers, even across the barrier.")
  else
    unroll(k_step)
    note("Unrolled, the loads of later terms can start early.")
  end
  if options.interleave then interleave(k_step) end
end

loopwright.command {
  name = "schedule_matmul",
  signature = "schedule_matmul{BM=, BN=, BK=, TM=, TN=, stages=, async=, interleave=, zigzag=, loops=, epilogue=, "
    .. "gather=}",
  summary = "Schedule a matrix product for a GPU, with these tile sizes",
  description = "A block computes BM x BN elements (128 x 128), taking BK (8) terms of the sum at a time through "
    .. "`stages` (2) slots of shared memory, and a thread keeps TM x TN (8 x 8) of them in registers. `loops` names "
    .. 'the rows, the columns and the sum (`{"i", "j", "k"}`); independent loops round them are a batch. With '
    .. "`epilogue=true`, the nest that reads the product is fused in, and `gather=true` builds the tiles by their "
    .. "loops, as a convolution needs. `async=true` copies by `cp.async`, "
    .. "`interleave=true` deals those copies out among the arithmetic, and `zigzag=true` goes down one column of a "
    .. "thread's tile and up the next. The steps are ordinary ones, and their source "
    .. "is lua/library/commands/schedule_matmul.lua.",
  example = 'use("matmul")\nschedule_matmul{BM=64, BN=64, BK=16, TM=4, TN=4}',
  arguments = 0,
  options = {"BM", "BN", "BK", "TM", "TN", "stages", "async", "interleave", "zigzag", "loops", "epilogue", "gather"},
  run = schedule_matmul,
}
