-- The command autoschedule: a sound, coalesced GPU mapping for any kernel, made of ordinary commands.
--
-- Each nest gets the first of a few plans that is accepted. Nothing here proves anything: a plan is only a
-- guess at what is fast, and every one of its steps is checked like a step that was typed.
local loopwright = require "loopwright"
local outline = require "loopwright.outline"

local WARP, BLOCK = 32, 256
local ENOUGH_THREADS = 65536 -- to keep a large GPU busy
local MOST_BLOCKS_OF_A_SUM = 1024 -- each ends with an atomic update
local STRIDED = 8 -- a lane that reads 4 bytes by itself moves a sector of 32

local function find(name)
  local _, by_name = outline.read()
  return by_name[name]
end

local function adds_no_finding(plan, ...)
  local known = {}
  for _, finding in ipairs(findings()) do known[finding.message] = true end
  plan(...)
  for _, finding in ipairs(findings()) do assert(known[finding.message] or finding.kind ~= "unfinished") end
end

-- Takes a plan's steps if all of them are accepted and leave nothing unfinished, and otherwise none.
local function attempt(plan, ...)
  if not dry_run(adds_no_finding, plan, ...) then return false end
  plan(...)
  return true
end

local function extent_once_bound(name)
  bind(name, "block.x", {reduce = true})
  return find(name).extent
end

-- Where the extent varies, the largest; and a loop that cannot be bound to find that out is taken to be long.
local function extent_of(loop)
  if not loop.extent then
    local known, extent = dry_run(extent_once_bound, loop.name)
    loop.extent = known and extent or 4 * BLOCK
  end
  return loop.extent
end

local function is_bound(loop, kind)
  return (loop.binding or ""):find("^" .. kind) ~= nil
end

local function is_on_threads(loop)
  return (is_bound(loop, "thread") or is_bound(loop, "warp")) and not loop.binding:find("spread")
end

local function is_on_blocks(loop)
  return is_bound(loop, "block")
end

local function any_loop(node, passes)
  if node.kind == "loop" and passes(node) then return true end
  for _, child in ipairs(node.children) do
    if any_loop(child, passes) then return true end
  end
  return false
end

-- Copies that the block shares out by itself, instructions and short vectors are left as they are.
local function is_free(loop)
  return not loop.binding or loop.binding == "parallel" or is_bound(loop, "unroll")
    or loop.binding == "vector" and extent_of(loop) > 16
end

-- The loops directly in a node's body, or under its conditions.
local function inner_loops(node)
  local found = {}
  for _, loop in ipairs(outline.collect(node, "loop")) do
    if outline.outer_loop(loop) == (node.kind == "loop" and node or nil) then found[#found + 1] = loop end
  end
  return found
end

-- The perfectly nested loops from this one down, for as long as they are of one kind.
local function band_from(node, kind)
  local band = {}
  while node and node.kind ~= "assign" do
    if node.kind == "loop" then
      if not is_free(node) or outline.kind_of(node.name) ~= kind then break end
      band[#band + 1] = node
    end
    node = #node.children == 1 and node.children[1] or nil
  end
  return band
end

local function iterations(loops)
  local count = 1.0
  for _, loop in ipairs(loops) do count = count * extent_of(loop) end
  return count
end

-- The memory traffic of one pass through a node, in accesses, when neighbouring threads differ in `lane`.
local function traffic(node, lane)
  local total = 0
  for _, access in ipairs(node.accesses or {}) do
    local stride = lane and outline.stride(access, lane.name) or 1
    if node.parent.binding == "vector" and node.parent ~= lane then stride = stride / extent_of(node.parent) end
    if #access.indices > 0 then total = total + math.max(1 / STRIDED, math.min(stride, STRIDED)) end
  end
  for _, child in ipairs(node.children) do total = total + traffic(child, lane) end
  return total * (node.kind == "loop" and extent_of(node) or 1)
end

-- The loops in a node's body that a block's threads had best share, and the time that one pass then takes.
local function choose_thread_loops(node)
  local chosen, time = {}, 0
  for _, child in ipairs(node.children) do
    local best, least = choose_thread_loops(child)
    if child.kind == "assign" then least = traffic(child) end
    if child.kind == "loop" then
      least = least * extent_of(child)
      if not is_free(child) then
        best = {}
      elseif extent_of(child) > 1 and outline.kind_of(child.name) ~= "sequential" then
        local shared = traffic(child, child) / math.min(extent_of(child), BLOCK)
        if shared <= least then best, least = {child}, shared end
      end
    end
    table.move(best, 1, #best, #chosen + 1, chosen)
    time = time + least
  end
  return chosen, time
end

-- Makes a loop at most `count` long. Returns it, and the loop over such pieces if one was needed.
local function cut(loop, count)
  if extent_of(loop) <= count then return loop.name end
  local outer, inner = split(loop.name, count)
  return inner, outer
end

local function share_among_threads(loop)
  local reduce = outline.kind_of(loop.name) == "reduction"
  local thread, round = cut(loop, BLOCK)
  if round then reorder(thread, round) end
  bind(thread, "thread.x", reduce and {reduce = true} or nil)
  -- A short loop leaves room for the one round it.
  local outer, room = loop.parent, BLOCK // extent_of(loop)
  if room > 1 and outer.kind == "loop" and #outer.children == 1 and is_free(outer)
    and outline.kind_of(outer.name) == "independent" then
    bind((cut(outer, room)), "thread.y")
  end
end

local function add_threads(node)
  for _, loop in ipairs((choose_thread_loops(node))) do
    -- Binding a loop binds its _init and _out copies too.
    local current = find(loop.name)
    if current and is_free(current) then attempt(share_among_threads, current) end
  end
end

local function reorder_if_needed(names)
  local _, by_name = outline.read()
  for position = 2, #names do
    if outline.outer_loop(by_name[names[position]]) ~= by_name[names[position - 1]] then
      return reorder(table.unpack(names))
    end
  end
end

-- A sum that a thread builds up in global memory is better built up in a register.
local function keep_sums_in_registers(thread)
  local seen = {}
  for _, loop in ipairs(outline.collect(find(thread), "loop")) do
    for _, access in ipairs(outline.accesses(loop)) do
      if access.writes and #access.indices > 0 then
        seen[access.buffer] = seen[access.buffer] ~= false and outline.stride(access, loop.name) == 0
      end
    end
  end
  for _, buffer in ipairs(buffers()) do
    if seen[buffer.name] and buffer.space == "global" then
      attempt(cache_write, buffer.name, {at = thread, space = "register"})
    end
  end
end

local function stage_rows(buffer, loop)
  pad(cache_read(buffer, {at = loop, space = "shared"}), 1)
end

-- Where each thread walks along a row of its own, the block fetches the rows together, a stretch at a time.
local function coalesce_rows(thread)
  local inner = inner_loops(find(thread))
  local loop = #inner == 1 and inner[1]
  if not loop or not is_free(loop) or extent_of(loop) < WARP // 2 then return end
  local strided = {}
  for _, access in ipairs(outline.accesses(loop)) do
    if outline.stride(access, thread) >= STRIDED and outline.stride(access, loop.name) == 1 then
      strided[access.buffer] = strided[access.buffer] ~= false and not access.writes
    end
  end
  attempt(function()
    local stretch
    for _, buffer in ipairs(loopwright.keys(strided)) do
      stretch = stretch or strided[buffer] and split(loop.name, WARP)
      if strided[buffer] then stage_rows(buffer, stretch) end
    end
  end)
end

-- The plans for a band of independent loops.

-- A thread for each iteration. `lane` numbers neighbouring threads, and the band's inner loops fill up the block.
local function thread_per_iteration(band, lane)
  local outer_of, threads, room = {}, {}, BLOCK
  local function take(loop)
    local thread, outer = cut(loop, room)
    table.insert(threads, 1, thread)
    outer_of[loop], room = outer or false, room // math.max(1, math.min(extent_of(loop), room))
  end
  take(lane)
  for position = #band, 1, -1 do
    if band[position] ~= lane and room > 1 then take(band[position]) end
  end
  local blocks = {}
  for _, loop in ipairs(band) do
    if outer_of[loop] ~= false then blocks[#blocks + 1] = outer_of[loop] or loop.name end
  end
  reorder_if_needed(table.move(threads, 1, #threads, #blocks + 1, {table.unpack(blocks)}))
  if #blocks > 0 then bind(blocks, "block.x") end
  bind(threads, "thread.x")
  keep_sums_in_registers(threads[#threads])
  coalesce_rows(threads[#threads])
end

-- A block for each iteration, whose threads share the loops inside.
local function block_per_iteration(band)
  bind(loopwright.names(band), "block.x")
  add_threads(find(band[#band].name))
end

-- Where a buffer runs along `across` and the others along `lane`, it crosses over in a padded shared tile.
local function transpose_through_shared(band, lane, across, buffer)
  local across_tile, across_round, across_thread = split(across.name, {WARP * WARP // BLOCK, BLOCK // WARP})
  local lane_tile, lane_thread = split(lane.name, WARP)
  local blocks = {}
  for position, loop in ipairs(band) do
    blocks[position] = loop == lane and lane_tile or loop == across and across_tile or loop.name
  end
  reorder_if_needed(table.move({across_thread, lane_thread, across_round}, 1, 3, #blocks + 1, {table.unpack(blocks)}))
  bind(blocks, "block.x")
  bind({across_thread, lane_thread}, "thread.x")
  stage_rows(buffer, blocks[#blocks])
end

local function attempt_transpose(band, lane)
  if #inner_loops(band[#band]) > 0 or extent_of(lane) < WARP // 2 then return false end
  for _, access in ipairs(outline.accesses(lane)) do
    for _, across in ipairs(band) do
      if not access.writes and outline.stride(access, lane.name) >= STRIDED and extent_of(across) >= WARP // 2
        and outline.stride(access, across.name) == 1 then
        return attempt(transpose_through_shared, band, lane, across, access.buffer)
      end
    end
  end
  return false
end

-- The loop along which the band's accesses are closest together. Of two as good, the one that writes run along.
local function best_lane(band)
  local written, best, least = outline.accesses(band[1])[1], nil, math.huge
  for _, loop in ipairs(band) do
    local cost = traffic(band[1], loop) * (written and outline.stride(written, loop.name) == 1 and 0.99 or 1)
    if extent_of(loop) == 1 then cost = cost * STRIDED * STRIDED end
    if cost <= least then best, least = loop, cost end
  end
  return best
end

-- Whether a block for each iteration is faster than a thread, without scattering accesses that were coalesced.
local function prefers_blocks(band, lane, copies)
  local body, count = band[#band], copies * iterations(band)
  local thread_loops, time_of_block = choose_thread_loops(body)
  if #thread_loops == 0 then return false end
  local along_lane, along_inner = 0, 0
  for _, loop in ipairs(thread_loops) do
    along_lane, along_inner = along_lane + traffic(loop, lane), along_inner + traffic(loop, loop)
  end
  if count >= WARP and along_inner > 2 * along_lane then return false end
  local time_of_thread = traffic(body, lane) / extent_of(body)
  return time_of_block / math.min(count, ENOUGH_THREADS / BLOCK) < time_of_thread / math.min(count, ENOUGH_THREADS)
end

-- `copies` is the number of blocks that are already round the band.
local function map_independent_band(band, copies)
  local lane = best_lane(band)
  if prefers_blocks(band, lane, copies) and attempt(block_per_iteration, band) then return true end
  return attempt_transpose(band, lane) or attempt(thread_per_iteration, band, lane)
    or attempt(block_per_iteration, band)
end

-- The plans for other nests.

-- Threads add up interleaved shares, so that they read neighbours, and blocks combine theirs by atomics.
local function reduce_across_blocks(band)
  local name = #band > 1 and collapse(table.unpack(loopwright.names(band))) or band[1].name
  local rounds = math.ceil(iterations(band) / (BLOCK * MOST_BLOCKS_OF_A_SUM))
  local block, round, thread = split(name, {math.max(rounds, 8), BLOCK})
  reorder(thread, round)
  bind(block, "block.x", {reduce = true})
  bind(thread, "thread.x", {reduce = true})
end

local function reduce_in_one_block(band)
  share_among_threads(find(#band > 1 and collapse(table.unpack(loopwright.names(band))) or band[1].name))
end

-- Succeeds if the band's loops are still independent once they are outside the others.
local function move_outwards(band, others)
  local order = loopwright.names(band)
  reorder(table.unpack(table.move(others, 1, #others, #order + 1, order)))
  for _, loop in ipairs(band) do assert(outline.kind_of(loop.name) == "independent") end
end

-- Where neither of two loops is independent, the iterations on each diagonal may be.
local function sweep_diagonals(outer, inner, slope)
  skew(inner, outer, slope)
  reorder(inner, outer)
  assert(outline.kind_of(outer) == "independent")
end

-- The nests that the program has now and had not before, such as the pieces of one that was cut.
local function nests_beside(name, known)
  local program, by_name = outline.read()
  local names = {}
  for _, loop in ipairs(inner_loops(outline.outer_loop(by_name[name]) or program)) do
    if loop.name == name or not known[loop.name] then names[#names + 1] = loop.name end
  end
  return names
end

-- Independent loops from inside can go round those that are not. Returns the nests that result.
local function attempt_interchange(loop)
  local _, known = outline.read()
  local inner, passed = loop, {}
  while #inner_loops(inner) == 1 do
    passed[#passed + 1], inner = inner.name, inner_loops(inner)[1]
    local band = band_from(inner, "independent")
    while #band > 0 and iterations(band) >= WARP do
      if attempt(move_outwards, band, passed) then return nests_beside(inner.name, known) end
      table.remove(band)
    end
  end
end

-- Returns the loop that now stays on the host.
local function attempt_wavefront(loop)
  local band = band_from(loop, "sequential")
  if #band < 2 or #inner_loops(band[2]) > 0 or math.min(extent_of(band[1]), extent_of(band[2])) < WARP then return end
  for slope = 1, 3 do
    if attempt(sweep_diagonals, band[1].name, band[2].name, slope) then return band[2].name end
  end
end

-- A loop round several deep nests, each with parallel work of its own, is cut so that each is a launch.
local function attempt_fission(band)
  local last, deep = band[#band], 0
  for _, loop in ipairs(inner_loops(last)) do
    if #inner_loops(loop) > 0 and outline.kind_of(loop.name) == "independent" then deep = deep + 1 end
  end
  if deep < 2 or iterations(band) >= ENOUGH_THREADS / BLOCK then return end
  local _, known = outline.read()
  if attempt(fission, last.name) then
    if #band == 1 then return nests_beside(last.name, known) end
    return {band[1].name}
  end
end

local function add_blocks(loop)
  local band = band_from(loop, "independent")
  return #band > 0 and attempt(bind, loopwright.names(band), "block.x")
end

local map_nest

local function map_nests(names)
  for _, name in ipairs(names) do map_nest(name) end
  return true
end

-- Each of these returns whether it dealt with the nest.

local function finish_bound_nest(loop)
  if not is_on_blocks(loop) then return is_on_threads(loop) or not any_loop(loop, is_on_blocks) and add_blocks(loop) end
  if any_loop(loop, is_on_threads) then return true end
  local blocks = loop.extent
  while #inner_loops(loop) == 1 and is_on_blocks(inner_loops(loop)[1]) do
    loop = inner_loops(loop)[1]
    blocks = blocks * loop.extent
  end
  local band = blocks < ENOUGH_THREADS / BLOCK and #loop.children == 1 and band_from(loop.children[1], "independent")
  if not (band and #band > 0 and map_independent_band(band, blocks)) then add_threads(loop) end
  return true
end

local function map_independent_nest(loop)
  local band = band_from(loop, "independent")
  local pieces = attempt_fission(band)
  return pieces and map_nests(pieces) or map_independent_band(band, 1)
end

local function map_dependent_nest(loop)
  local pieces = attempt_interchange(loop)
  if pieces then return map_nests(pieces) end
  local diagonals = attempt_wavefront(loop)
  if diagonals then return map_nests(loopwright.names(inner_loops(find(diagonals)))) end
  local band = band_from(loop, "reduction")
  if #band == 0 then return false end
  return iterations(band) > 8 * BLOCK and attempt(reduce_across_blocks, band) or attempt(reduce_in_one_block, band)
end

function map_nest(name)
  local loop = find(name)
  if not loop then return end
  local done
  if any_loop(loop, is_on_blocks) or any_loop(loop, is_on_threads) then
    done = finish_bound_nest(loop)
  elseif not is_free(loop) then
    done = loop.binding == "vector" and attempt(share_among_threads, loop)
  elseif outline.kind_of(name) == "independent" then
    done = map_independent_nest(loop)
  else
    done = map_dependent_nest(loop)
  end
  -- The loop stays on the host, round the launches of its body.
  if not done then map_nests(loopwright.names(inner_loops(find(name)))) end
end

local function is_on_gpu()
  local program = outline.read()
  return any_loop(program, is_on_blocks) or any_loop(program, is_on_threads)
end

local function run_on_one_thread(loop)
  bind((split(loop.name, extent_of(loop))), "block.x")
end

local function autoschedule()
  local start = here()
  map_nests(loopwright.names(inner_loops(outline.read())))
  -- A shared buffer that is declared outside every loop confines the kernel to one block.
  if not is_on_gpu() then add_threads((outline.read())) end
  for _, loop in ipairs(is_on_gpu() and {} or inner_loops(outline.read())) do
    if attempt(run_on_one_thread, loop) then
      return loopwright.report("no loop's iterations are independent, so one thread runs the kernel")
    end
  end
  if not is_on_gpu() then
    loopwright.report("there is no loop to bind, so the kernel stays on the CPU")
  elseif here() == start then
    loopwright.report("there is nothing left to bind")
  end
end

loopwright.command {
  name = "autoschedule",
  signature = "autoschedule()",
  summary = "Give any kernel a sound, coalesced GPU mapping",
  description = "Independent loops go to blocks and threads, with neighbouring threads on neighbouring addresses. "
    .. "Long reductions are shared among threads, which may reassociate them, and a loop that must run in order stays "
    .. "on the host, round the launches. What is already bound stays so. The steps are ordinary ones, which steps() "
    .. "shows and undo() takes back one by one; their source is lua/library/commands/autoschedule.lua. It is a start: "
    .. "it does not tile for reuse.",
  example = 'use("layer_norm")\nautoschedule()',
  arguments = 0,
  run = autoschedule,
}
