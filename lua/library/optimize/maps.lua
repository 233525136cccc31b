-- Plans for nests in which each result is worked out by one thread: maps, stencils, pooling and short sums.
local attempts = require "loopwright.optimize.attempts"
local loopwright = require "loopwright"
local nests = require "loopwright.autoschedule.nests"
local outline = require "loopwright.outline"
local vectors = require "loopwright.optimize.vectors"

local LARGEST_WINDOW = 49 -- in elements; a thread's registers must hold several
local CACHED_BYTES = 1 << 20 -- an array of this size stays in the GPU's caches whatever the order

local maps = {}

-- Numbers some loops in one row, and deals that out to blocks and threads. Returns the loop over threads.
local function deal_out(names)
  local _, by_name = outline.current()
  -- Only the outermost of collapsed loops may follow a run-time size.
  local first = 1
  for position = 2, #names do first = by_name[names[position]].varies and position or first end
  local block, thread = split(vectors.collapsed({table.unpack(names, first)}), nests.BLOCK)
  note("The work is numbered in one row, and cut into blocks.")
  local blocks = {table.unpack(names, 1, first - 1)}
  blocks[#blocks + 1] = block
  bind(blocks, "block.x")
  note("Nothing passes between the blocks.")
  bind(thread, "thread.x")
  return thread
end

-- The band's names, with the last split so that a thread has neighbours; and the loop over those, if there is one.
local function split_off_lanes(band, width)
  local names, lanes = loopwright.names(band), nil
  if width > 1 then
    names[#names], lanes = split(names[#names], width)
    note("A thread takes neighbours, 16 bytes of them if it can.")
  end
  return names, lanes
end

local function in_vectors(band, width)
  local names, lanes = split_off_lanes(band, width)
  if not nests.is_in_order(names) then
    reorder(table.unpack(names))
    note("The iterations that read the same part of a large array come together, while it is in the cache.")
  end
  deal_out(names)
  if lanes then
    vectorize(lanes)
    note(vectors.TOGETHER)
  end
end

-- The band, with the loops that a large array does not use just outside the last; or nil if that changes nothing.
local function order_for_reuse(band)
  local declared, outer, inner = outline.buffers(), {}, {}
  for position = 1, #band - 1 do
    local is_reused = false
    for _, access in ipairs(vectors.global_accesses(band[#band])) do
      local bytes = declared[access.buffer].element_bytes
      for _, extent in ipairs(declared[access.buffer].shape) do bytes = bytes * extent end
      is_reused = is_reused or bytes > CACHED_BYTES and outline.stride(access, band[position].name) == 0
    end
    table.insert(is_reused and inner or outer, band[position])
  end
  if #outer == 0 or #inner == 0 or inner[1] == band[#outer + 1] then return nil end
  inner[#inner + 1] = band[#band]
  return table.move(inner, 1, #inner, #outer + 1, outer)
end

-- Whether neighbouring iterations of a loop read some of the same elements.
local function overlaps_along(loop, node)
  local first_spelling = {}
  for _, access in ipairs(vectors.global_accesses(node)) do
    for dimension, index in ipairs(access.writes and {} or access.forms) do
      local key = index.coefficients[loop.name] and access.buffer .. dimension
      if key and (#loopwright.keys(index.coefficients) > 1 or (first_spelling[key] or index.text) ~= index.text) then
        return true
      end
      if key then first_spelling[key] = index.text end
    end
  end
  return false
end

local function cache_arrays(node, at, writes, aligned_width)
  local is_written, declared = {}, outline.buffers()
  for _, access in ipairs(vectors.global_accesses(node)) do
    if #access.forms > 0 then is_written[access.buffer] = is_written[access.buffer] or access.writes end
  end
  for _, name in ipairs(loopwright.keys(is_written)) do
    local aligns = aligned_width and (declared[name].role == "in" or declared[name].role == "const") or nil
    if is_written[name] == writes then
      vectors.try_registers(vectors.TOGETHER, name, writes, at, aligns and aligned_width, aligns)
    end
  end
end

-- As deal_out, but it splits at most one loop and collapses none, since windows are hard to prove on digits.
local function deal_out_whole(names)
  local _, by_name = outline.current()
  local threads, room = {}, nests.BLOCK
  while #names > 1 and by_name[names[#names]].extent <= room and not by_name[names[#names]].varies do
    table.insert(threads, 1, table.remove(names))
    room = room // by_name[threads[1]].extent
  end
  if room > 1 then
    local extent, inner = by_name[names[#names]].extent
    names[#names], inner = split(names[#names], math.ceil(extent / math.ceil(extent / room)))
    table.insert(threads, 1, inner)
  end
  bind(names, "block.x")
  bind(threads, "thread.x")
  return threads[#threads]
end

local function in_patches(band, width, tall, height)
  local names, lanes = split_off_lanes(band, width)
  local rows
  if tall then
    names[tall], rows = split(names[tall], height)
    note("It takes several rows too, since their windows overlap.")
    reorder(table.unpack(table.move({rows, lanes}, 1, 2, #names + 1, {table.unpack(names)})))
  end
  local thread = deal_out_whole(names)
  cache_arrays(band[#band], thread, false, width)
  cache_arrays(band[#band], thread, true)
  if ir():find(", 0)", 1, true) then
    attempts.try("The padding is in the registers, so the arithmetic needs no test.", unguard, thread)
  end
end

local function in_short_rows(band)
  local thread = deal_out(loopwright.names(band))
  note("A row is so short that one thread takes all of it.")
  cache_arrays(band[#band], thread, false)
  cache_arrays(band[#band], thread, true)
end

local function summing_vectors(band, width, terms)
  local names, lanes = split_off_lanes(band, width)
  reorder(terms.name, lanes)
  note("Each term is added to all of a thread's results at once.")
  local thread = deal_out(names)
  cache_arrays(band[#band], thread, true)
  for _, name in ipairs((vectors.arrays_along(band[#band].name, terms))) do
    vectors.try_registers(vectors.TOGETHER, name, false, terms.name, width)
  end
end

local function add_patches(contest, band, width)
  local last, tall = band[#band], nil
  for position = #band - 1, 1, -1 do tall = tall or overlaps_along(band[position], last) and position end
  if not tall and not overlaps_along(last, last) then return end
  for _, height in ipairs(tall and {4, 2} or {1}) do
    contest[#contest + 1] = function() in_patches(band, width, tall, height) end
  end
  if tall and width >= 4 then contest[#contest + 1] = function() in_patches(band, width // 2, tall, 8) end end
end

---@param contest Contest gets the plans that suit the nest
---@param band OutlineNode[] its independent loops
function maps.add_plans(contest, band)
  local last = band[#band]
  local inner, width, strides = nests.inner_loops(last), vectors.width_along(last, last)
  local window = 1
  for _, assignment in ipairs(outline.collect(last, "assign")) do
    window = math.max(window, nests.iterations({table.unpack(outline.loops_round(assignment), #band + 1)}))
  end
  if strides then
    contest[#contest + 1] = #inner > 0 and window <= LARGEST_WINDOW and function() in_short_rows(band) end or nil
    return
  end
  if window <= LARGEST_WINDOW then add_patches(contest, band, width) end
  if #inner == 0 then
    local reordered = order_for_reuse(band)
    contest[#contest + 1] = function() in_vectors(band, width) end
    contest[#contest + 1] = reordered and function() in_vectors(reordered, width) end or nil
  elseif #inner == 1 and width > 1 and nests.iterations(band) >= nests.ENOUGH_THREADS then
    contest[#contest + 1] = function() summing_vectors(band, width, inner[1]) end
  end
end

return maps
