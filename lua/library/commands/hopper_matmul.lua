-- The command hopper_matmul: a schedule for matrix products on an H100, with wgmma and TMA. It is made of ordinary
-- commands, so a copy of it is a good start for a schedule of your own. scripts/hopper_gemm.lua explains each.
local loopwright = require "loopwright"
local outline = require "loopwright.outline"
local product = require "loopwright.product"

local INSTRUCTION_ROWS, INSTRUCTION_BYTES, PANEL_BYTES, CHUNK_BYTES = 64, 32, 128, 16
local WARPS_PER_GROUP, BAND, MOST_STAGES = 4, 16, 8
-- What a block may have, less a little for mbarriers.
local SHARED_BYTES = 227 * 1024 - 256
local TILES = {{128, 256}, {128, 192}, {128, 128}, {128, 64}, {64, 128}, {64, 64}}
local TILES_MODELLED = 3

---@param command function
---@return boolean taken false if the step would be refused, and so was not taken
local function try(command, ...)
  if not dry_run(command, ...) then return false end
  command(...)
  return true
end

---@param buffer string
---@return integer bytes the widest swizzle that its rows allow
local function widest_swizzle(buffer)
  local tile = outline.buffers()[buffer]
  local bytes = PANEL_BYTES
  while bytes > 32 and tile.shape[#tile.shape] * tile.element_bytes % bytes ~= 0 do bytes = bytes // 2 end
  return bytes
end

---Puts a copy of a whole matrix on the GPU, in a launch of its own. A transposing one goes through shared memory, so
---that both its reads and its writes run along rows.
---@param nest string[] its loops, outermost first
---@param source string
---@param transposes boolean
---@param word integer how many elements fill 4 bytes
local function schedule_copy(nest, source, transposes, word)
  local columns, rows = table.remove(nest), table.remove(nest)
  local row_tiles, column_tiles, row, column = tile({rows, columns}, transposes and {32 * word, 32} or {8, 128})
  local along, down = transposes and row or column, transposes and column or row
  local lane, vector = split(along, transposes and word or 4)
  local round, warp = split(down, 8)
  reorder(warp, lane, round, vector)
  table.move({row_tiles, column_tiles}, 1, 2, #nest + 1, nest)
  bind(nest, "block.x")
  bind({warp, lane}, "thread.x")
  vectorize(vector)
  if transposes then pad(cache_read(source, {at = column_tiles, space = "shared", vector = word}), word) end
end

---wgmma transposes only 16-bit factors, and does not round tf32. TMA does neither, so such a factor is copied first.
---@param names ProductNames
---@param position integer
local function prepare_factor(names, position)
  local access, source = names.found.factors[position], names.factors[position]
  local transposes = outline.stride(access, names.loops[3]) ~= 1
  if names.element_bytes == 2 or #access.indices < 2 or not transposes and names.type ~= "f32" then return end
  local known, order = {}, {}
  for _, loop in ipairs(loops()) do known[loop.name] = true end
  for dimension = 1, #access.indices do order[dimension] = dimension end
  if transposes then order[#order - 1], order[#order] = #order, #order - 1 end
  names.factors[position] = cache_read(source, {space = "global", order = order, read = names.reads[position]})
  note(transposes and ("wgmma can transpose only 16-bit factors, so a launch of its own turns %s round."):format(source)
    or ("wgmma does not round to tf32, so a launch of its own will round %s."):format(source))
  local nest = {}
  for _, loop in ipairs(loops()) do nest[#nest + 1] = not known[loop.name] and loop.name or nil end
  schedule_copy(nest, source, transposes, 4 // names.element_bytes)
end

---Splits a loop by those of the factors that are more than 1, and by those that must be kept.
---@param loop string
---@param factors integer[] for warpgroups, instructions and one instruction
---@param keeps_groups boolean true if there must be a loop over warpgroups, even of one
---@param blocks? string the loop over tiles, if `loop` is already one tile
---@return {blocks: string, groups: string?, instructions: string?, elements: string, inside: string[]}
local function split_side(loop, factors, keeps_groups, blocks)
  local roles, kept = {}, {}
  for position, role in ipairs {"groups", "instructions", "elements"} do
    if factors[position] > 1 or role == "groups" and keeps_groups then
      roles[#roles + 1], kept[#kept + 1] = role, factors[position]
    end
  end
  if blocks then table.remove(kept, 1) end
  local inside = #kept > 0 and {split(loop, kept)} or {loop}
  local side = {blocks = blocks or table.remove(inside, 1), inside = inside}
  for position, role in ipairs(roles) do side[role] = inside[position] end
  return side
end

---@param ... string? names, some of which may be nil
---@return string[] present
local function those_present(...)
  local present = {}
  for position = 1, select("#", ...) do present[#present + 1] = select(position, ...) end
  return present
end

---@class HopperPlan
---@field rows integer
---@field columns integer
---@field depth integer
---@field groups integer[] the warpgroups down and across
---@field stages integer

---@param options table
---@param names ProductNames
---@param sides integer[]
---@return HopperPlan
local function plan_for(options, names, sides)
  local rows, columns, depth = sides[1], sides[2], sides[3] or PANEL_BYTES // names.element_bytes
  local groups = {math.min(2, math.max(1, rows // INSTRUCTION_ROWS)), 1}
  if options.warps then
    groups = {product.divide(options.warps[1], WARPS_PER_GROUP, "the number of warps down"), options.warps[2] or 1}
  end
  -- The result leaves through two slots of one panel each.
  local room = SHARED_BYTES - (options.store == "threads" and 0 or 2 * rows * PANEL_BYTES)
  local lines = 0
  for position = 1, #names.factors do lines = lines + (names.has_rows[position] and rows or columns) end
  local fitting = room // (lines * depth * names.element_bytes)
  local stages = options.stages or math.max(2, math.min(MOST_STAGES, fitting))
  return {rows = rows, columns = columns, depth = depth, groups = groups, stages = stages}
end

---@param options table
---@param names ProductNames
---@param at string the loop over a block's tiles
local function store_by_tma(options, names, at)
  if options.store == "threads" then return end
  for _, buffer in ipairs(outline.current().statement.parameters) do
    if buffer.role == "out" or buffer.role == "inout" then
      if try(cache_write, buffer.name, {at = at, space = "shared", copy = "tma"}) then
        note("The result leaves through shared memory by TMA, a part at a time, and TMA clips the edges.")
      elseif options.store == "tma" then
        cache_write(buffer.name, {at = at, space = "shared", copy = "tma"})
      end
    end
  end
  for _, result in ipairs(names.results) do
    if outline.buffers()[result] and outline.buffers()[result].role == "temporary" then
      try(cache_write, result, {at = at, space = "shared", copy = "tma"})
    end
  end
end

---@param options table
---@param plan HopperPlan
---@param k0 string
---@return boolean is_streamed
local function fill_ahead(options, plan, k0)
  if plan.stages < 2 then return false end
  if options.stream ~= false and try(stream, k0, {stages = plan.stages}) then
    note(("TMA fills a ring of %d slots, ahead of the tensor cores."):format(plan.stages))
    return true
  end
  local stages = math.min(plan.stages, MOST_STAGES)
  local ahead = math.max(1, stages - 2)
  if not try(pipeline, k0, {stages = stages, ahead = ahead, async = true}) then pipeline(k0, {stages = 2}) end
  note("TMA does not make these copies, so the threads do. A spare slot lets each wgmma run on into the next step.")
  return false
end

---@param options table
---@param names ProductNames
---@param plan HopperPlan
local function take_steps(options, names, plan)
  local i, j, k = table.unpack(names.loops)
  local tiles = options.blocks and {} or product.find_batch(i)
  local width = product.divide(plan.columns, plan.groups[2], "the tile's columns")
  local terms = INSTRUCTION_BYTES // names.element_bytes
  local slabs = product.divide(plan.rows, plan.groups[1] * INSTRUCTION_ROWS, "the tile's rows")
  local blocks = options.blocks or {}
  local rows = split_side(i, {plan.groups[1], slabs, INSTRUCTION_ROWS}, true, blocks[1])
  note("Rows: blocks, warpgroups, and the 64 rows of each instruction.")
  local columns = split_side(j, {plan.groups[2], 1, width}, false, blocks[2])
  note(("Columns likewise. One instruction takes all %d of a warpgroup's."):format(width))
  local i0, j0, groups = rows.blocks, columns.blocks, those_present(rows.groups, columns.groups)
  local k0, k1, k2 = split(k, {product.divide(plan.depth, terms, "the tile's depth"), terms})
  note("The sum: tiles in shared memory, instructions, and the terms of one instruction.")
  reorder(those_present(i0, j0, groups[1], groups[2], k0, k1, rows.instructions, rows.elements, columns.elements, k2))
  note("The instruction's three loops go innermost.")
  local nests = product.separate(names, rows.elements)
  if options.consumer then
    fuse_consumer(names.results[1], j0)
    note("Each block finishes its own tile, so the product need not reach memory.")
  end
  local walks = #names.row_results > 0
  table.move({i0, j0}, 1, walks and 1 or 2, #tiles + 1, tiles)
  bind(tiles, "block.x")
  note(walks and "A block for each tile of rows, along which it walks." or "A block for each tile of the result.")
  bind(groups, "warpgroup")
  note("Four warps issue each wgmma together.")
  local sums = {}
  for position, result in ipairs(names.results) do
    sums[position] = cache_write(result, {at = names.is_scratch and groups[#groups] or j0, space = "fragment"})
    note("The sums stay in registers, spread over each warpgroup's lanes.")
  end
  product.hold_row_results(names, i0)
  for position, factor in ipairs(names.factors) do
    local side = names.has_rows[position] and rows or columns
    local by, along_sum, is_straight = product.gathering(names, position, side.inside, {k1, k2})
    local staged = cache_read(factor, {
      at = k0, space = "shared", by = options.gather and by or nil,
      vector = options.gather and not is_straight and 1 or CHUNK_BYTES // names.element_bytes,
      order = options.gather and not along_sum and names.element_bytes ~= 2 and {2, 1} or nil,
      read = names.reads[position],
    })
    note(("wgmma reads its tile of %s straight from shared memory..."):format(factor))
    swizzle(staged, widest_swizzle(staged))
    note("...in the swizzle that it and TMA both know.")
  end
  unguard(k0)
  note("Ragged edges become zeroes, since an instruction always does its whole tile.")
  for position, nest in ipairs(nests) do
    if outline.buffers()[sums[position]].element_bytes == 2 and not names.type:find("^[iu]8") then
      precision(sums[position], "f32")
      note("Tensor cores add in f32, so the result is rounded once, at the end.")
    end
    tensorize(nest, ("wgmma.m64n%dk%d"):format(width, terms))
    note("The innermost nest becomes one instruction, and the sums go to their lanes.")
  end
  local is_streamed = fill_ahead(options, plan, k0)
  if not walks then store_by_tma(options, names, j0) end
  if is_streamed and options.specialize ~= false and try(specialize, k0) then
    note("A producer warp makes the fills, so the warpgroups need not wait for each other.")
  end
  if options.blocks or options.group == 1 and options.persist == false then return end
  local is_persistent = options.persist or is_streamed and options.persist == nil
  local walk = {group = walks and 1 or options.group or BAND, blocks = not is_persistent and 2 ^ 31 - 1 or nil}
  -- With run-time sizes the tiles may have no numbering that the solver can follow.
  if outline.current().statement.sizes and not options.persist and not dry_run(persist, tiles, walk) then return end
  persist(tiles, walk)
  note(is_persistent and "One block to a multiprocessor walks over the tiles, in bands that share what is in L2."
    or "The tiles go in bands, so that the blocks that run together share what is in L2.")
end

---Orders the tiles by the rounds that they need, times what a step of each costs in multiplying or in reading shared
---memory. That is only to spare the model the hopeless ones.
---@param names ProductNames
---@return integer[][] tiles the likeliest few, largest first
local function likely_tiles(names)
  local _, by_name = outline.current()
  local batch = 1
  for _, loop in ipairs(product.find_batch(names.loops[1])) do batch = batch * (by_name[loop].extent or 1) end
  local rows, columns = by_name[names.loops[1]].extent or 1, by_name[names.loops[2]].extent or 1
  local multiprocessors, ranked = 132, {}
  for position, sides in ipairs(TILES) do
    local count = batch * -(-rows // sides[1]) * -(-columns // sides[2])
    local cost = math.max(sides[1] * sides[2] / 32, sides[1] * (sides[2] / 64 + 2) + sides[2])
    -- A thread has registers for so many sums and no more.
    cost = sides[2] * #names.results > TILES[1][2] and math.huge or -(-count // multiprocessors) * cost
    ranked[position] = {sides = sides, cost = cost + position / #TILES}
  end
  table.sort(ranked, function(a, b) return a.cost < b.cost end)
  local tiles = {}
  for position = 1, TILES_MODELLED do tiles[position] = ranked[position].sides end
  table.sort(tiles, function(a, b) return a[1] * (a[2] + 1) > b[1] * (b[2] + 1) end)
  return tiles
end

---@param options table
---@param names ProductNames
---@return HopperPlan
local function choose_plan(options, names)
  if options.tile then return plan_for(options, names, options.tile) end
  if options.blocks then
    local _, by_name = outline.current()
    return plan_for(options, names, {by_name[names.loops[1]].extent, by_name[names.loops[2]].extent})
  end
  local tiles, best, least = likely_tiles(names), nil, math.huge
  for _, sides in ipairs(tiles) do
    local plan = plan_for(options, names, sides)
    local fits, modelled = dry_run(function()
      take_steps(options, names, plan)
      return estimate {gpu = "H100"}
    end)
    -- A smaller tile moves more bytes, so it must win by more than the model can tell apart.
    if fits and modelled.ms < 0.97 * least then best, least = plan, modelled.ms end
  end
  -- If every tile is refused, taking the steps for one says why.
  return best or plan_for(options, names, tiles[1])
end

---@param options table
local function hopper_matmul(options)
  options = options or {}
  local has_wgmma = false
  for _, entry in ipairs(select(2, dry_run(instructions))) do
    has_wgmma = has_wgmma or entry.available and entry.threads == 128
  end
  if not has_wgmma then
    error(("refused: wgmma is only on sm_90, and the target is %s\n  try: tensor_matmul(), which uses mma.sync")
      :format(target()), 0)
  end
  if options.padding then error("wgmma and TMA need swizzled tiles, so there can be no `padding`") end
  if options.store and options.store ~= "tma" and options.store ~= "threads" then
    error(('store is "tma" or "threads", not %s'):format(tostring(options.store)))
  end
  local names = product.prepare(options)
  if not options.gather and not options.blocks and names.found then
    for position = 1, #names.factors do prepare_factor(names, position) end
    names.reads = product.find(table.unpack(names.loops)).reads
  end
  take_steps(options, names, choose_plan(options, names))
end

loopwright.command {
  name = "hopper_matmul",
  signature = "hopper_matmul{tile=, stages=, warps=, group=, stream=, store=, specialize=, persist=, loops=, "
    .. "buffers=, blocks=, consumer=, gather=}",
  summary = "Schedule a matrix product for an H100, with wgmma and TMA, as ordinary steps.",
  description = "`tile` is a block's rows, columns and depth; without it, the time model picks one for the shape. "
    .. "`stages` is the length of the ring, by default all that fits, and `warps` the warps down, in fours, and "
    .. "across. `group` is the height of a band of tiles (16). TMA loads and stores, a producer warp and persistent "
    .. 'blocks are used where they can be, unless `stream`, `specialize` or `persist` is false or `store` is '
    .. '`"threads"`. Rows that are not multiples of 16 bytes, and gathered tiles, go by `pipeline`. The other options '
    .. "are those of `tensor_matmul`. f32 needs `precision` first. Factors in tf32, and those in i8 whose rows do not "
    .. "run along the sum, are rounded or transposed by a launch of their own.",
  example = 'use("matmul", {type="bf16", M=256, N=256, K=256})\nhopper_matmul{tile={128, 128, 64}}',
  arguments = 0,
  options = {
    "tile", "stages", "warps", "group", "stream", "store", "specialize", "persist", "loops", "buffers", "blocks",
    "consumer", "gather", "padding", "prefetch",
  },
  run = hopper_matmul,
}
