-- Plans for nests that make passes over rows, such as a softmax or a matrix times a vector. A block takes a row.
local attempts = require "loopwright.optimize.attempts"
local loopwright = require "loopwright"
local nests = require "loopwright.autoschedule.nests"
local outline = require "loopwright.outline"
local vectors = require "loopwright.optimize.vectors"

local SHORTEST_ROW, MOST_THREADS, ENOUGH_ROWS = 32, 1024, 64
local MOST_HELD = 32 -- how many elements of a row a thread may keep in registers
local IN_FLIGHT = 16 -- how many elements a thread loads before it waits, where a row is streamed

local rows = {}

---@class Pass
---@field chain OutlineNode[] the perfect nest in the row's body that threads share
---@field kind "independent"|"reduction"
---@field length number? its iterations, unless data decide that
---@field across OutlineNode? a long loop inside it that runs along memory, where the pass itself does not
---@field is_deep boolean true if there are loops inside it

-- The perfect nest of loops from one down.
local function chain_from(loop)
  local chain = {loop}
  while #chain[#chain].children == 1 and chain[#chain].children[1].kind == "loop" do
    chain[#chain + 1] = chain[#chain].children[1]
  end
  return chain
end

-- Returns a pass and its vector width, unless its loops must run in order or none runs along memory.
local function read_pass(loop)
  local pass = {chain = chain_from(loop), kind = "independent", length = 1.0}
  for _, inner in ipairs(pass.chain) do
    local own = not inner.binding and outline.kind_of(inner.name) or "sequential"
    if own == "sequential" or #pass.chain > 1 and (inner.varies or not inner.extent) then return nil end
    pass.kind, pass.length = own == "reduction" and own or pass.kind, inner.extent and pass.length * inner.extent
  end
  local last = pass.chain[#pass.chain]
  local inside, width, strides = nests.inner_loops(last), vectors.width_along(last, loop)
  pass.is_deep = #inside > 0
  if not pass.is_deep then return not strides and pass or nil, pass.length and width or 8 end
  local across = #inside == 1 and (inside[1].extent or 0) >= nests.WARP and inside[1]
  pass.across = across and not select(2, vectors.width_along(across, loop)) and across or nil
  return (pass.across or not across) and pass or nil, 8
end

-- A row that does not stay in registers is better read once for all its reductions.
local function fuse_passes(passes)
  local kept = {}
  for _, pass in ipairs(passes) do
    local last = kept[#kept]
    if last and last.kind == "reduction" and pass.kind == "reduction" and not last.is_deep and not pass.is_deep
      and attempts.try("One pass does for both reductions.", fuse_reduction, last.outer, pass.outer) then
      table.move(pass.arrays, 1, #pass.arrays, #last.arrays + 1, last.arrays)
    else
      kept[#kept + 1] = pass
    end
  end
  return kept
end

-- Returns the loop over a thread's rounds.
local function share_pass(pass, threads, row)
  if outline.kind_of(pass.outer) ~= "sequential" then
    local round, thread = split(pass.outer, threads)
    note("The row's threads take it in rounds, side by side.")
    reorder(thread, round)
    note("Each thread goes through all its rounds.")
    bind(thread, "thread.x", {reduce = pass.kind == "reduction"})
    note(pass.kind == "reduction" and "Each keeps a partial result, and shuffles combine those."
      or "Its elements are independent of the other threads'.")
    return round
  end
  local _, known = outline.current()
  local _, thread, round = split_reduction(pass.outer, threads, {interleave = true, at = row})
  note("Each thread has running results of its own, and these are combined at the end.")
  reorder(thread, round)
  bind(thread, "thread.x")
  for _, loop in ipairs(loops()) do
    if not known[loop.name] and not loop.binding and loop.extent == threads and loop.name ~= round then
      bind(loop.name, "thread.x", {reduce = true})
    end
  end
  return round
end

local function share_among_warps(pass, threads)
  local across, width = pass.across.name, vectors.width_along(pass.across, pass.across)
  local arrays, writes = vectors.arrays_along(across, pass.across)
  local round, warp = split(vectors.collapsed(loopwright.names(pass.chain)), threads // nests.WARP)
  width = math.min(width, pass.across.extent // nests.WARP)
  local turn, lane = split(across, {nests.WARP, width})
  reorder(warp, round)
  reorder(lane, turn)
  bind(warp, "warp", {reduce = pass.kind == "reduction"})
  bind(lane, "thread.x", {reduce = outline.kind_of(lane) == "reduction"})
  note("Each warp takes a row of the inner loop at a time, and its lanes read along that.")
  for _, name in ipairs(arrays) do vectors.try_registers(vectors.TOGETHER, name, writes[name], turn, width) end
end

-- Cuts a pass into what one thread takes at a time: `batch` vectors, each a whole block's width from the last.
local function cut_pass(pass, threads, width, batch)
  local last = pass.chain[#pass.chain]
  local cut = {kind = pass.kind, is_deep = pass.is_deep, outer = vectors.collapsed(loopwright.names(pass.chain))}
  cut.arrays, cut.writes = vectors.arrays_along(last.name, pass.chain[1])
  if pass.is_deep then
    for _, access in ipairs(vectors.global_accesses(last)) do
      cut.arrays[#cut.arrays + 1] = not access.writes and outline.stride(access, last.name) > 1 and access.buffer or nil
    end
  elseif pass.length and batch > 1 then
    local round, member, thread, lanes = split(cut.outer, {batch, threads, width})
    note("A thread takes several vectors at a time, so that it has many loads in flight.")
    reorder(thread, member)
    cut.outer, cut.lanes = collapse(round, thread), lanes
  elseif pass.length then
    cut.outer, cut.lanes = split(cut.outer, width)
    note("A thread takes neighbours, 16 bytes of them if it can.")
  end
  return cut
end

-- Has the block read the arrays that several passes read only once, into shared memory.
local function share_rows(found, row, width)
  local visits = {}
  for _, pass in ipairs(found) do
    local arrays, writes = vectors.arrays_along(pass.chain[#pass.chain].name, pass.chain[1])
    for _, name in ipairs(arrays) do visits[name] = writes[name] and -math.huge or (visits[name] or 0) + 1 end
  end
  local start = here()
  for _, name in ipairs(loopwright.keys(visits)) do
    if visits[name] > 1 then cache_read(name, {at = row, space = "shared", vector = width}) end
  end
  assert(here() ~= start)
  attempts.explain(start, "The row is too long for registers, but shared memory holds it from pass to pass.")
end

-- Returns the innermost loop over blocks.
local function bind_rows(band, threads)
  if threads >= nests.WARP then
    bind(loopwright.names(band), "block.x")
    note("A block has a row, so that it can pass its sums on through shared memory.")
    return band[#band].name
  end
  local block, row = split(vectors.collapsed(loopwright.names(band)), nests.BLOCK // 2 // threads)
  bind(block, "block.x")
  bind(row, "thread.y")
  note("A row has work for only some of a warp's lanes, so a block has many.")
  return block
end

-- With a `batch`, the row is streamed: reductions are fused, and a thread loads so many vectors at a time. With none,
-- the row stays in registers from pass to pass, if it fits.
local function block_per_row(band, found, width, threads, batch)
  local passes, visits, is_written, is_cached, fits = {}, {}, {}, {}, true
  local row = bind_rows(band, threads)
  for _, pass in ipairs(found) do
    fits = fits and (pass.length or 0) <= MOST_HELD * threads
    if pass.across then
      share_among_warps(pass, threads)
    else
      passes[#passes + 1] = cut_pass(pass, threads, width, batch or 1)
    end
  end
  for _, pass in ipairs(batch and {} or passes) do
    for _, name in ipairs(pass.arrays) do
      visits[name], is_written[name] = (visits[name] or 0) + 1, is_written[name] or pass.writes[name]
    end
  end
  passes = batch and fuse_passes(passes) or passes
  for _, pass in ipairs(passes) do pass.round = share_pass(pass, threads, row) end
  for _, name in ipairs(fits and loopwright.keys(visits) or {}) do
    local why = ("A thread meets the same elements of %s in each pass, so it keeps them."):format(name)
    is_cached[name] = visits[name] > 1 and vectors.try_registers(why, name, is_written[name], row, width)
  end
  for _, pass in ipairs(passes) do
    local is_vectorized = pass.kind == "independent" and pass.lanes and width > 1
      and attempts.try_step(vectors.TOGETHER, vectorize, pass.lanes)
    local is_done = setmetatable({}, {__index = is_cached})
    for _, name in ipairs((pass.lanes and width * (batch or 1) > 1 or pass.is_deep) and pass.arrays or {}) do
      if not is_done[name] and (not is_vectorized or (batch or 1) > 1 and not pass.writes[name]) then
        vectors.try_registers(vectors.TOGETHER, name, pass.writes[name], pass.round, pass.lanes and width)
      end
      is_done[name] = true
    end
  end
end

---@param contest Contest gets the plans that suit the nest
---@param band OutlineNode[] its independent loops
function rows.add_plans(contest, band)
  local passes, width, longest, is_measurable = {}, 8, 0, true
  for position, loop in ipairs(nests.inner_loops(band[#band])) do
    local pass, own_width = read_pass(loop)
    if not pass then return end
    passes[position], width = pass, math.min(width, own_width)
    longest, is_measurable = math.max(longest, pass.length or 0), is_measurable and pass.length and not pass.across
  end
  local function add(threads, batch)
    contest[#contest + 1] = function() block_per_row(band, passes, width, threads, batch) end
  end
  -- A few long rows need more blocks than one each.
  if #passes == 0 or longest < SHORTEST_ROW and is_measurable
    or nests.iterations(band) < ENOUGH_ROWS and longest > MOST_HELD * MOST_THREADS then
    return
  end
  local threads = nests.WARP
  while threads < MOST_THREADS and threads * MOST_HELD < longest do threads = 2 * threads end
  for count = threads, math.min(2 * threads, MOST_THREADS), threads do
    if count * MOST_HELD >= longest then add(count) end
  end
  for _, lanes in ipairs {4, 8, 16} do
    if is_measurable and lanes * width <= longest and longest <= 2 * lanes * width then add(lanes) end
  end
  if is_measurable and threads < nests.BLOCK then return end
  for _, count in ipairs {nests.BLOCK, MOST_THREADS} do
    add(count, 1)
    if longest >= count * IN_FLIGHT then add(count, IN_FLIGHT // width) end
  end
  contest[#contest + 1] = is_measurable and #passes > 1 and function()
    block_per_row(band, passes, width, MOST_THREADS)
    share_rows(passes, band[#band].name, width)
  end or nil
end

return rows
