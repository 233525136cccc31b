-- Finds a product, a maximum of its results and a second product weighted by their exponentials, and makes one pass
-- of them on tensor cores. scripts/flash_attention.lua explains the same steps.
local attempts = require "loopwright.optimize.attempts"
local attention = require "loopwright.optimize.attention_chains"
local loopwright = require "loopwright"
local nests = require "loopwright.autoschedule.nests"
local outline = require "loopwright.outline"

local QUERIES = 128

local online_softmax = {}

-- The first assignment in a loop with this operator and so many accesses, inside so many further loops.
local function find_update(loop, operator, accesses, depth)
  for _, assignment in ipairs(outline.collect(loop, "assign")) do
    local inner = outline.outer_loop(assignment)
    if assignment.statement.operator == operator and #assignment.accesses == accesses
      and (depth == 0 and inner or outline.outer_loop(inner)) == loop then
      return {pass = loop.name, inner = inner, accesses = assignment.accesses}
    end
  end
end

-- The passes are the loops from the first product to the second, but for those that only set starting values.
local function find_parts(query)
  local scores, maximum, values
  local passes = {}
  for _, loop in ipairs(nests.inner_loops(query)) do
    local is_past = values
    values = values or maximum and find_update(loop, "+=", 3, 1)
    maximum = maximum or scores and find_update(loop, "max=", 2, 0)
    scores = scores or find_update(loop, "+=", 3, 1)
    if scores and not is_past and #outline.accesses(loop) > 1 then passes[#passes + 1] = loop.name end
  end
  if not values then return nil end
  local first, second = scores.accesses, values.accesses
  local by_query = outline.stride(first[2], query.name) > 0 and 2 or 3
  local by_weight = #second[2].indices == 0 and 2 or 3
  return {
    passes = passes, depth = scores.inner, width = values.inner,
    queries = first[by_query].buffer, keys = first[5 - by_query].buffer,
    weights = second[by_weight].buffer, values = second[5 - by_weight].buffer,
  }
end

local function fragments_of(nest)
  local is_wanted = {}
  for _, access in ipairs(outline.accesses(nests.find(nest))) do
    if access.writes and outline.buffers()[access.buffer].role == "temporary" then is_wanted[access.buffer] = true end
  end
  return loopwright.keys(is_wanted)
end

-- Makes one pass over the keys, for blocks of queries. Returns the new loops, by their roles.
local function go_online(band, parts, by_warpgroups)
  local team, tile_keys = by_warpgroups and 64 or 32, by_warpgroups and 128 or 64
  local block, warp, row = split(band[#band].name, {QUERIES // team, team})
  note("A block takes a tile of queries, and each of its teams of lanes a part of that.")
  reverse(block)
  note("Later queries may meet more keys, so their blocks start first.")
  local pieces = {split(parts.passes, tile_keys)}
  note("All the passes over the keys are cut into the same tiles.")
  local tiles, key, value = pieces[1], pieces[2], pieces[#pieces]
  for position = 3, #pieces, 2 do
    fuse_reduction(tiles, pieces[position])
    note("What has been summed follows the running maximum, so one pass over the keys is enough.")
  end
  local uses = outline.uses(nests.find(tiles))
  for _, name in ipairs(loopwright.keys(uses)) do
    local writer = uses[name].writers[1]
    if writer and outline.stride(writer.accesses[1], tiles) > 0 then
      cache_write(name, {at = tiles})
      note("No score outlives its tile.")
    end
  end
  reorder(tiles, warp, row)
  note("Each tile of keys now meets all the block's queries.")
  if #band > 1 then
    bind(table.move(loopwright.names(band), 1, #band - 1, 1, {}), "block.y")
    note("Heads and sequences are independent.")
  end
  bind(block, "block.x")
  note("So are the tiles of queries.")
  bind(warp, by_warpgroups and "warpgroup" or "warp")
  note("A team of lanes keeps its own queries' maxima and sums from the first tile to the last.")
  return {block = block, warp = warp, row = row, tiles = tiles, key = key, value = value, tile_keys = tile_keys}
end

local function stage_factors(parts, loops, first, second, by_warpgroups)
  for position, name in ipairs {parts.queries, parts.keys, parts.values} do
    local staged = cache_read(name, {at = position == 1 and loops.block or loops.tiles, space = "shared", vector = 8})
    note(position == 1 and "The block reads its queries once." or ("The teams share each tile of %s."):format(name))
    if by_warpgroups then swizzle(staged, 128) else swizzle(staged) end
    note("A swizzle spreads each column over the banks.")
    if not by_warpgroups then
      cache_read(staged, {at = position == 3 and second[2] or first[1], space = "fragment"})
      note("mma.sync takes each factor from registers.")
    end
  end
  -- The product is the weights' last reader. Their total may be another.
  local read = #outline.uses(nests.find(loops.warp))[parts.weights].readers
  cache_read(parts.weights, by_warpgroups and {at = loops.warp, read = read, space = "fragment"}
    or {at = second[1], space = "fragment"})
  note("The weights lie just as the second product wants them, so they never leave their lanes.")
end

local function use_tensor_cores(parts, loops, by_warpgroups)
  fission(loops.value)
  note("The weights are worked out first, and then used.")
  local rows = {fission(loops.row)}
  note("Each stage is done for all the team's queries before the next.")
  -- Turing's instruction is half as deep, and it has no asynchronous copies.
  local is_turing = target() == "sm_75"
  local function shape(columns) return by_warpgroups and {16, columns, 64} or {is_turing and 8 or 16, 8, 16} end
  local shapes = {shape(loops.tile_keys), shape(parts.width.extent)}
  local first = {tile({parts.depth.name, loops.key, loops.row}, shapes[1])}
  note("The scores are the queries times the keys, in tiles of one instruction.")
  local second = {tile({loops.value, parts.width.name, rows[#rows]}, shapes[2])}
  note("The result is the weights times the values, likewise.")
  place(fragments_of(loops.block), "fragment")
  note("Scores, weights and sums stay in registers.")
  stage_factors(parts, loops, first, second, by_warpgroups)
  unguard(loops.tiles, {finite = true})
  note("An instruction cannot skip a key, so any beyond a mask or an edge gets a score of -inf.")
  for position, product in ipairs {first, second} do
    local terms, columns, queries = table.unpack(shapes[position])
    tensorize(product[4], ("%s.m%dn%dk%d"):format(by_warpgroups and "wgmma" or "mma", queries, columns, terms))
    note("The innermost nest becomes one instruction.")
  end
  if by_warpgroups then
    stream(loops.tiles, {stages = 3})
    note("TMA fills a ring of three tiles of keys and values.")
    specialize(loops.tiles)
    note("A producer does the filling, so one warpgroup can multiply while the other exponentiates.")
  elseif not is_turing then
    pipeline(loops.tiles, {stages = 2, async = true})
    note("The next keys and values arrive while these are used.")
  end
end

---@param nest OutlineNode
---@return boolean taken
function online_softmax.schedule(nest)
  local chain = attention.find_chain(nest)
  local band = chain and {} or nests.band_from(nest, "independent")
  if not chain and not (#band > 0 and find_parts(band[#band])) then return false end
  local function plan(by_warpgroups)
    local name = chain and attention.fuse_chain(chain) or nest.name
    attention.arrange_passes(name)
    local queries = nests.band_from(nests.find(name), "independent")
    local parts = find_parts(queries[#queries])
    use_tensor_cores(parts, go_online(queries, parts, by_warpgroups), by_warpgroups)
  end
  local why = "This prepares attention for one pass over its keys."
  return attempts.try(why, plan, true) or attempts.try(why, plan, false)
end

return online_softmax
