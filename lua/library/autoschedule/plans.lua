-- The plans that autoschedule tries on a nest. A plan is a function that takes ordinary steps, and raises an error
-- where one is refused. `attempt` tries a plan in a dry run first, so that one which fails leaves nothing behind.
local guesses = require "loopwright.autoschedule.guesses"
local loopwright = require "loopwright"
local nests = require "loopwright.autoschedule.nests"
local outline = require "loopwright.outline"

local WARP, BLOCK, STRIDED = nests.WARP, nests.BLOCK, nests.STRIDED
local find, extent_of, is_free = nests.find, nests.extent_of, nests.is_free
local inner_loops, iterations = nests.inner_loops, nests.iterations

local MOST_BLOCKS_OF_A_SUM = 1024 -- each block ends with an atomic update

local plans = {}

local may_be_inexact = true

---Says whether plans may change a result's last bits, until the value that it returns is closed.
---@param allowed boolean
---@return table restorer
function plans.allow_inexact(allowed)
  local before = may_be_inexact
  may_be_inexact = allowed
  return setmetatable({}, {__close = function() may_be_inexact = before end})
end

local function require_exact_since(first)
  local all, number = steps {model = false}, here()
  while number ~= first do
    for _, admission in ipairs {"reassociates:", "rounds:", " zeroes: ", "assumes "} do
      assert(not (all[number].report or ""):find(admission, 1, true))
    end
    number = all[number].parent
  end
end

---Takes a plan's steps, and raises an error if they leave something unfinished, or are inexact where they must not be.
---@param plan function
---@param ... any its arguments
function plans.take_checked(plan, ...)
  local known, first = {}, here()
  for _, finding in ipairs(findings()) do known[finding.message] = true end
  plan(...)
  for _, finding in ipairs(findings()) do assert(known[finding.message] or finding.kind ~= "unfinished") end
  if not may_be_inexact then require_exact_since(first) end
end

---Takes a plan's steps if all of them are accepted and leave nothing unfinished, and otherwise takes none.
---@param plan function
---@param ... any its arguments
---@return boolean taken
function plans.attempt(plan, ...)
  if not dry_run(plans.take_checked, plan, ...) then return false end
  plan(...)
  return true
end

-- Makes a loop at most `count` long. Returns it, and the loop over such pieces if one was needed.
local function cut(loop, count)
  if extent_of(loop) <= count then return loop.name end
  local outer, inner = split(loop.name, count)
  return inner, outer
end

---Binds a loop to a block's threads. One that is longer than a block is taken in rounds.
---@param loop OutlineNode
function plans.share_among_threads(loop)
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

---Shares the most promising loops of a node's body among threads, as far as that is accepted.
---@param node OutlineNode
function plans.add_threads(node)
  for _, loop in ipairs((guesses.choose_thread_loops(node))) do
    -- Binding a loop binds its copies too.
    local current = find(loop.name)
    if current and is_free(current) then plans.attempt(plans.share_among_threads, current) end
  end
end

local function reorder_if_needed(names)
  if not nests.is_in_order(names) then reorder(table.unpack(names)) end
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
      plans.attempt(cache_write, buffer.name, {at = thread, space = "register"})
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
  plans.attempt(function()
    local stretch
    for _, buffer in ipairs(loopwright.keys(strided)) do
      stretch = stretch or strided[buffer] and split(loop.name, WARP)
      if strided[buffer] then stage_rows(buffer, stretch) end
    end
  end)
end

-- The plans for a band of independent loops.

---Gives each iteration a thread. The band's inner loops fill up what the lane leaves of a block.
---@param band OutlineNode[]
---@param lane OutlineNode the loop that numbers neighbouring threads
function plans.thread_per_iteration(band, lane)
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

---Gives each iteration a block, whose threads share the loops inside.
---@param band OutlineNode[]
function plans.block_per_iteration(band)
  bind(loopwright.names(band), "block.x")
  plans.add_threads(find(band[#band].name))
end

---Stages a buffer in a padded shared tile, so that both its reads and the other accesses are coalesced.
---@param band OutlineNode[]
---@param lane OutlineNode the loop that the other buffers run along
---@param across OutlineNode the loop that this one runs along
---@param buffer string
function plans.transpose_through_shared(band, lane, across, buffer)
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

-- The plans for other nests.

---Threads add up interleaved shares, so that they read neighbours, and blocks combine theirs by atomics.
---@param band OutlineNode[] the loops of a reduction
function plans.reduce_across_blocks(band)
  local name = #band > 1 and collapse(table.unpack(loopwright.names(band))) or band[1].name
  local rounds = math.ceil(iterations(band) / (BLOCK * MOST_BLOCKS_OF_A_SUM))
  local block, round, thread = split(name, {math.max(rounds, 8), BLOCK})
  reorder(thread, round)
  bind(block, "block.x", {reduce = true})
  bind(thread, "thread.x", {reduce = true})
end

---Shares a reduction among the threads of one block.
---@param band OutlineNode[] the loops of the reduction
function plans.reduce_in_one_block(band)
  plans.share_among_threads(find(#band > 1 and collapse(table.unpack(loopwright.names(band))) or band[1].name))
end

---Shares a running result among the threads of one block. It fails if the loop is no scan.
---@param loop OutlineNode
---@param band? OutlineNode[] independent loops round it, each of whose iterations gets a block
function plans.scan_in_one_block(loop, band)
  if band then bind(loopwright.names(band), "block.x") end
  bind(select(2, split(loop.name, BLOCK)), "thread.x", {scan = true})
end

---Gives each run of a long scan a block.
---@param loop OutlineNode
function plans.scan_across_blocks(loop)
  local runs, within, totals = split_scan(loop.name, 16 * BLOCK)
  bind(runs, "block.x")
  plans.share_among_threads(inner_loops(find(totals))[1])
  plans.scan_in_one_block(find(within))
end

---Reorders a band outside other loops. It fails unless the band's loops are still independent there.
---@param band OutlineNode[]
---@param others string[] the loops round it, outermost first
function plans.move_outwards(band, others)
  local order = loopwright.names(band)
  reorder(table.unpack(table.move(others, 1, #others, #order + 1, order)))
  for _, loop in ipairs(band) do assert(outline.kind_of(loop.name) == "independent") end
end

---Where neither of two loops is independent, the iterations on each diagonal may be. It fails if they are not.
---@param outer string
---@param inner string
---@param slope integer
function plans.sweep_diagonals(outer, inner, slope)
  skew(inner, outer, slope)
  reorder(inner, outer)
  assert(outline.kind_of(outer) == "independent")
end

---Gives each iteration its own scratch buffers. It fails if something else keeps the iterations in order.
---@param loop string
---@param scratch string[]
function plans.privatize_scratch(loop, scratch)
  for _, buffer in ipairs(scratch) do privatize(buffer, loop) end
  assert(outline.kind_of(loop) ~= "sequential")
end

---Puts a nest that has no parallel work in a launch of one thread.
---@param loop OutlineNode
function plans.run_on_one_thread(loop)
  local longest = extent_of(loop)
  for _, size in ipairs(loop.varies and outline.current().statement.sizes or {}) do longest = longest + size.to end
  -- A length may be a multiple of a size, so the piece grows until one holds it all.
  local function take_steps()
    bind((split(loop.name, longest)), "block.x")
  end
  while loop.varies and longest < 1 << 28 and not dry_run(take_steps) do longest = 4 * longest end
  take_steps()
end

return plans
