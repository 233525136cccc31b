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

local function take_steps(nest, by_warpgroups)
  local band = nests.band_from(nests.find(nest), "independent")
  local parts = find_parts(band[#band])
  local team, tile_keys = by_warpgroups and 64 or 32, by_warpgroups and 128 or 64
  local block, warp, row = split(band[#band].name, {QUERIES // team, team})
  reverse(block)
  note("Later queries may meet more keys, so their blocks start first.")
  local pieces = {split(parts.passes, tile_keys)}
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
  if #band > 1 then bind(table.move(loopwright.names(band), 1, #band - 1, 1, {}), "block.y") end
  bind(block, "block.x")
  bind(warp, by_warpgroups and "warpgroup" or "warp")
  fission(value)
  local rows, width = {fission(row)}, parts.width.extent
  -- Turing's instruction is half as deep, and it has no asynchronous copies.
  local is_turing = target() == "sm_75"
  local terms = is_turing and 8 or 16
  local first = {tile({parts.depth.name, key, row}, by_warpgroups and {16, tile_keys, 64} or {terms, 8, 16})}
  local second = {tile({value, parts.width.name, rows[#rows]}, by_warpgroups and {16, width, 64} or {terms, 8, 16})}
  place(fragments_of(block), "fragment")
  note("Scores, weights and sums stay in registers.")
  for position, name in ipairs {parts.queries, parts.keys, parts.values} do
    local staged = cache_read(name, {at = position == 1 and block or tiles, space = "shared", vector = 8})
    if by_warpgroups then swizzle(staged, 128) else swizzle(staged) end
    if not by_warpgroups then cache_read(staged, {at = position == 3 and second[2] or first[1], space = "fragment"}) end
  end
  -- The product is the weights' last reader. Their total may be another.
  local read = #outline.uses(nests.find(warp))[parts.weights].readers
  cache_read(parts.weights, by_warpgroups and {at = warp, read = read, space = "fragment"}
    or {at = second[1], space = "fragment"})
  unguard(tiles, {finite = true})
  tensorize(first[4], by_warpgroups and ("wgmma.m64n%dk16"):format(tile_keys) or "mma.m16n8k" .. terms)
  tensorize(second[4], by_warpgroups and ("wgmma.m64n%dk16"):format(width) or "mma.m16n8k" .. terms)
  if by_warpgroups then
    stream(tiles, {stages = 3})
    specialize(tiles)
  elseif not is_turing then
    pipeline(tiles, {stages = 2, async = true})
  end
  if not is_turing then note("The next keys and values arrive while these are used.") end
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
    take_steps(name, by_warpgroups)
  end
  local why = "This makes two products on tensor cores of a tile of queries and a tile of keys."
  return attempts.try(why, plan, true) or attempts.try(why, plan, false)
end

return online_softmax
