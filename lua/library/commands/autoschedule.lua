-- The command autoschedule: a sound, coalesced GPU mapping for any kernel, made of ordinary commands.
--
-- This file chooses: each nest gets the first plan that suits it and is accepted. The plans are in
-- lua/library/autoschedule/. Nothing here proves anything, since each step is checked like one that was typed.
local guesses = require "loopwright.autoschedule.guesses"
local loopwright = require "loopwright"
local nests = require "loopwright.autoschedule.nests"
local outline = require "loopwright.outline"
local plans = require "loopwright.autoschedule.plans"

local WARP, BLOCK, ENOUGH_THREADS, STRIDED = nests.WARP, nests.BLOCK, nests.ENOUGH_THREADS, nests.STRIDED
local find, extent_of, is_on_threads = nests.find, nests.extent_of, nests.is_on_threads
local is_on_blocks, any_loop, is_free = nests.is_on_blocks, nests.any_loop, nests.is_free
local inner_loops, band_from, iterations = nests.inner_loops, nests.band_from, nests.iterations
local attempt = plans.attempt

local LARGEST_SCRATCH = 4096 -- in elements; a larger copy for each thread would cost more than it gains

local function attempt_transpose(band, lane)
  if #inner_loops(band[#band]) > 0 or extent_of(lane) < WARP // 2 then return false end
  for _, access in ipairs(outline.accesses(lane)) do
    for _, across in ipairs(band) do
      if not access.writes and outline.stride(access, lane.name) >= STRIDED and extent_of(across) >= WARP // 2
        and outline.stride(access, across.name) == 1 then
        return attempt(plans.transpose_through_shared, band, lane, across, access.buffer)
      end
    end
  end
  return false
end

local function is_long_and_ordered(loop)
  return #inner_loops(loop) == 0 and extent_of(loop) >= BLOCK and outline.kind_of(loop.name) == "sequential"
end

-- `copies` is the number of blocks that are already round the band.
local function map_independent_band(band, copies)
    local lane, inner = guesses.best_lane(band), inner_loops(band[#band])
  if #inner == 1 and is_long_and_ordered(inner[1]) and attempt(plans.scan_in_one_block, inner[1], band) then
    return true
  end

  if guesses.prefers_blocks(band, lane, copies) and attempt(plans.block_per_iteration, band) then return true end
  return attempt_transpose(band, lane) or attempt(plans.thread_per_iteration, band, lane)
    or attempt(plans.block_per_iteration, band)
end

-- The nests that the program has now and had not before, such as the pieces of one that was cut.
local function nests_beside(name, known)
  local program, by_name = outline.current()
  local names = {}
  for _, loop in ipairs(inner_loops(outline.outer_loop(by_name[name]) or program)) do
    if loop.name == name or not known[loop.name] then names[#names + 1] = loop.name end
  end
  return names
end

-- Independent loops from inside can go round those that are not. Returns the nests that result.
local function attempt_interchange(loop)
  local _, known = outline.current()
  local inner, passed = loop, {}
  while #inner_loops(inner) == 1 do
    passed[#passed + 1], inner = inner.name, inner_loops(inner)[1]
    local band = band_from(inner, "independent")
    while #band > 0 and iterations(band) >= WARP do
      if attempt(plans.move_outwards, band, passed) then return nests_beside(inner.name, known) end
      table.remove(band)
    end
  end
end

-- Returns the loop that now stays on the host.
local function attempt_wavefront(loop)
  local band = band_from(loop, "sequential")
  if #band < 2 or #inner_loops(band[2]) > 0 or math.min(extent_of(band[1]), extent_of(band[2])) < WARP then return end
  for slope = 1, 3 do
    if attempt(plans.sweep_diagonals, band[1].name, band[2].name, slope) then return band[2].name end
  end
end

-- A loop round several deep nests, each with parallel work of its own, is cut so that each is a launch.
local function attempt_fission(band)
  local last, deep = band[#band], 0
  for _, loop in ipairs(inner_loops(last)) do
    if #inner_loops(loop) > 0 and outline.kind_of(loop.name) == "independent" then deep = deep + 1 end
  end
  if deep < 2 or iterations(band) >= ENOUGH_THREADS / BLOCK then return end
  local _, known = outline.current()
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
  if not (band and #band > 0 and map_independent_band(band, blocks)) then plans.add_threads(loop) end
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
    if is_long_and_ordered(loop) then
    return extent_of(loop) > 64 * BLOCK and attempt(plans.scan_across_blocks, loop)
      or attempt(plans.scan_in_one_block, loop)
  end
  local band = band_from(loop, "reduction")

  if #band == 0 then return false end
  return iterations(band) > 8 * BLOCK and attempt(plans.reduce_across_blocks, band)
    or attempt(plans.reduce_in_one_block, band)
end

function map_nest(name)
  local loop = find(name)
  if not loop then return end
  local done
  if any_loop(loop, is_on_blocks) or any_loop(loop, is_on_threads) then
    done = finish_bound_nest(loop)
  elseif not is_free(loop) then
    done = loop.binding == "vector" and attempt(plans.share_among_threads, loop)
  elseif outline.kind_of(name) == "independent" then
    done = map_independent_nest(loop)
  else
    done = map_dependent_nest(loop)
  end
  -- The loop stays on the host, round the launches of its body.
  if not done then map_nests(loopwright.names(inner_loops(find(name)))) end
end

-- The small temporaries through which a loop's iterations conflict; none if anything else keeps them in order.
local function scratch_of(loop)
  local scratch = {}
  local can_ask, carried = dry_run(deps, loop)
  for _, dependence in ipairs(can_ask and carried or {}) do
    local buffer, elements = outline.buffers()[dependence.buffer], 1.0
    for _, extent in ipairs(buffer.shape) do elements = elements * extent end
    if dependence.kind ~= "reduction" then
      if buffer.role ~= "temporary" or elements > LARGEST_SCRATCH then return {} end
      scratch[buffer.name] = true
    end
  end
  return loopwright.keys(scratch)
end

-- Inner loops come first, since a buffer that is private to one is private to those round it too.
local function privatize_scratch()
  local is_temporary = {}
  for _, buffer in ipairs(buffers()) do is_temporary[buffer.name] = buffer.role == "temporary" end
  local all = outline.collect(outline.current(), "loop")
  for position = #all, 1, -1 do
    local loop, writes_temporary = all[position], false
    for _, access in ipairs(outline.accesses(loop)) do
      writes_temporary = writes_temporary or access.writes and is_temporary[access.buffer]
    end
    local scratch = writes_temporary and not loop.binding and scratch_of(loop.name) or {}
    if #scratch > 0 then attempt(plans.privatize_scratch, loop.name, scratch) end
  end
end

local function is_on_gpu()
  local program = outline.current()
  return any_loop(program, is_on_blocks) or any_loop(program, is_on_threads)
end

local function autoschedule()
  local start = here()
  privatize_scratch()
  map_nests(loopwright.names(inner_loops(outline.current())))
  -- A shared buffer that is declared outside every loop confines the kernel to one block.
  if not is_on_gpu() then plans.add_threads((outline.current())) end
  for _, loop in ipairs(is_on_gpu() and {} or inner_loops(outline.current())) do
    if attempt(plans.run_on_one_thread, loop) then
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
    .. "Scratch buffers that stand in the way are made private. "
    .. "Long reductions are shared among threads, which may reassociate them, and a loop that must run in order stays "
    .. "on the host, round the launches. What is already bound stays so. The steps are ordinary ones, which steps() "
    .. "shows and undo() takes back one by one; their source is under lua/library/autoschedule/. It is a start: "
    .. "it does not tile for reuse.",
  example = 'use("layer_norm")\nautoschedule()',
  arguments = 0,
  run = autoschedule,
}
