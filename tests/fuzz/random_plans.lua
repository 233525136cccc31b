-- Whole schedules of the kinds that people write, with random sizes and in random order. Single random steps
-- would almost never line up into these. A plan takes a nest of tests/fuzz/random_kernels.lua and a function that
-- tries a step and returns its results; whatever is refused, it carries on. A third argument, `demand`, is a
-- function like that for steps that are known to be legal as long as the session has gone as planned.
local moves = require "tests.fuzz.random_moves"
local random = require "tests.fuzz.random"

local chance, maybe, pick = random.chance, random.maybe, random.pick

local plans = {}

local function joined(...)
  local result = {}
  for _, list in ipairs {...} do table.move(list, 1, #list, #result + 1, result) end
  return result
end

-- Runs some functions: in the order given, or in any.
local function in_some_order(actions)
  for _, action in ipairs(chance(0.5) and actions or random.shuffled(actions)) do action() end
end

-- Splits loops alike. Returns the new loops by level, outermost first, or nothing if a split fails.
local function split_all(try, names, factors)
  local levels = {{}, {}, {}}
  for _, name in ipairs(names) do
    local parts = {try("split", name, factors())}
    if #parts == 0 then return end
    for level, part in ipairs(parts) do table.insert(levels[level], part) end
  end
  return table.unpack(levels)
end

local function bind_all(try, names, kind)
  if #names > 3 or #names > 1 and chance(0.4) then return try("bind", names, kind .. ".x") end
  for position, name in ipairs(names) do
    try("bind", name, kind .. "." .. ("xyz"):sub(#names - position + 1):sub(1, 1))
  end
end

local function declared(name)
  for _, buffer in ipairs(buffers()) do
    if buffer.name == name then return buffer end
  end
  return {}
end

-- Takes a few random steps of the transforms named.
local function vary(try, names)
  for _ = 1, math.random(3) do try(moves.random(names)) end
end

local LOOP_STEPS = {"reverse", "reverse", "reverse", "split", "unroll", "peel", "reorder", "skew", "rename", "sync"}

local function vector() return maybe(0.5, pick {2, 4, 4}) end

local function adjust_storage(try, buffer)
  if buffer and chance(0.15) then try("pad", buffer, pick {1, 4}) end
  if buffer and chance(0.25) then try("swizzle", buffer) end
end

-- Takes the steps that hand a tiled nest's copies to TMA, and that change which blocks and warps run it.
local function by_tma(nest, try, blocks, stage)
  in_some_order {
    function() if chance(0.85) then try("stream", stage, {stages = pick {2, 2, 3, 5}}) end end,
    function()
      if chance(0.5) then try("cache_write", nest.target, {at = blocks[#blocks], space = "shared", copy = "tma"}) end
    end,
  }
  in_some_order {
    function() if chance(0.5) then try("specialize", stage) end end,
    function()
      local group = #blocks > 1 and maybe(0.5, pick {2, 3}) or nil
      if chance(0.6) then try("persist", blocks, {blocks = pick {1, 1, 2, 3}, group = group}) end
    end,
  }
end

-- Makes block, thread and element tiles, with caches at each level, pipelined.
local function tiled_for_gpu(nest, try)
  local function factors() return {pick {2, 2, 3, 4}, pick {1, 2, 2, 4}} end
  local blocks, threads, elements = split_all(try, nest.parallel, factors)
  local outer, inner = split_all(try, {nest.reduction[1]}, function() return pick {2, 2, 3, 4, 4, 8} end)
  if not blocks or not outer then return end
  try("reorder", table.unpack(joined(blocks, threads, outer, inner, {nest.reduction[2]}, elements)))
  local stage, step = outer[1] or blocks[#blocks], inner[1]
  local actions = {function() bind_all(try, blocks, "block") end, function() bind_all(try, threads, "thread") end}
  actions[#actions + 1] = maybe(0.8, function()
    local at = pick {blocks[#blocks], threads[#threads]}
    try("cache_write", nest.target, {at = at, space = "register", vector = vector()})
  end)
  for _, buffer in ipairs(nest.reads) do
    actions[#actions + 1] = maybe(0.9, function()
      local order = maybe(0.2, {2, 1})
      local staged = try("cache_read", buffer, {at = stage, space = "shared", vector = vector(), order = order})
      adjust_storage(try, staged)
      if step and chance(0.7) then
        try("cache_read", staged or buffer, {at = step, space = "register", vector = vector()})
      end
    end)
  end
  actions[#actions + 1] = maybe(0.3, function() try(pick {"vectorize", "unroll"}, elements[#elements]) end)
  in_some_order(actions)
  if chance(0.7) then try("unguard", stage) end
  if chance(0.15) then try("zigzag", elements[1]) end
  if chance(0.35) then by_tma(nest, try, blocks, stage) end
  if step and chance(0.85) then try("pipeline", stage, {stages = pick {2, 2, 2, 3, 4}, async = maybe(0.35, true)}) end
  if step and chance(0.7) then try("pipeline", step, {stages = 2, across = maybe(0.75, stage)}) end
  if step and chance(0.5) then try("interleave", step) end
  if chance(0.1) then try("reuse_shared") end
  if chance(0.3) then vary(try, LOOP_STEPS) end
end

-- Makes tiles whose rows are whole 16 bytes, and streams them.
local function streamed(nest, try)
  local rows, columns = table.unpack(pick {{4, 8}, {8, 4}, {8, 8}, {2, 4}, {4, 4}})
  local i0, j0, i1, j1 = try("tile", nest.parallel, {rows, columns})
  local k0, k1 = try("split", nest.reduction[1], pick {4, 4, 8})
  if not (i0 and k0) then return end
  local actions = {
    function() bind_all(try, {i0, j0}, "block") end,
    function() bind_all(try, {i1, j1}, "thread") end,
    maybe(0.7, function() try("cache_write", nest.target, {at = j1, space = "register"}) end),
  }
  for _, buffer in ipairs(nest.reads) do
    actions[#actions + 1] = maybe(0.9, function()
      local staged = try("cache_read", buffer, {at = k0, space = "shared", vector = vector()})
      if staged and chance(0.3) then try("swizzle", staged, 32) end
    end)
  end
  in_some_order(actions)
  if chance(0.5) then try("unguard", k0) end
  if chance(0.2) then
    try("pipeline", k0, {stages = pick {2, 3}, async = true})
    try("interleave", k1)
  end
  by_tma(nest, try, {i0, j0}, k0)
  if chance(0.2) then try("reuse_shared") end
  if chance(0.6) then vary(try) end
end

-- The terms that one instruction sums. For f16 there are two instructions.
local DEPTHS = {f32 = 8, bf16 = 16, i8 = 32}

local function tensor_cores(nest, try, demand)
  local type = declared(nest.reads[1]).type
  local depth = DEPTHS[type] or pick {16, 16, 8}
  -- Each side has warps, then instructions of one warp; often there is just one of either.
  local rows, columns = pick {{1, 1}, {1, 1}, {1, 2}, {2, 1}}, pick {{1, 1}, {1, 2}, {1, 2}, {2, 1}, {2, 2}}
  local i0, i1, i2, i3 = try("split", nest.parallel[1], joined(rows, {16}))
  local j0, j1, j2, j3 = try("split", nest.parallel[2], joined(columns, {8}))
  local k0, k1, k2 = try("split", nest.reduction[1], {pick {1, 1, 2}, depth})
  if not (i0 and j0 and k0) then return end
  try("reorder", i0, j0, i1, j1, k0, k1, i2, j2, i3, j3, k2)
  local sum = nest.target .. (declared(nest.target).role == "inout" and "" or "#2")
  local nests = nest.twin and {try("fission", i3, {after = sum})} or {i3}
  bind_all(try, {i0, j0}, "block")
  try("bind", {i1, j1}, "warp")
  for _, result in ipairs {nest.target, nest.twin} do try("cache_write", result, {at = j0, space = "fragment"}) end
  for _, buffer in ipairs(nest.reads) do
    if type == "f32" then try("precision", buffer, "tf32") end
    local width = maybe(0.7, type == "f32" and 4 or 8)
    local staged = chance(0.8) and try("cache_read", buffer, {at = k0, space = "shared", vector = width}) or nil
    adjust_storage(try, staged)
    try("cache_read", staged or buffer, {at = k1, space = "fragment"})
  end
  try("unguard", k0)
  local instruction = "mma.m16n8k" .. depth
  local tensorize = (nest.variant == "plain" or nest.variant == "twin") and demand or try
  if #nests == 2 then
    tensorize(("together(function() %s; %s end)"):format(moves.call("tensorize", nests[1], instruction),
      moves.call("tensorize", nests[2], instruction)))
  else
    tensorize("tensorize", i3, instruction)
  end
  if chance(0.5) then try("pipeline", k0, {stages = pick {2, 3, 4}, async = maybe(0.7, true)}) end
  if chance(0.4) then try("pipeline", k1, {stages = 2, across = maybe(0.7, k0)}) end
  if chance(0.5) then try("reverse", pick {i2, j2}) end
  vary(try, LOOP_STEPS)
end

local function warpgroups(nest, try)
  local type = declared(nest.reads[1]).type
  local depth, width = DEPTHS[type] or 16, type == "i8" and pick {8, 16} or pick {8, 16, 16, 16, 32, 64}
  local i0, i1, i2 = try("split", nest.parallel[1], {pick {1, 1, 1, 2}, 64})
  local j0, j1, j2 = try("split", nest.parallel[2], {pick {1, 1, 2}, width})
  local k0, k1, k2 = try("split", nest.reduction[1], {pick {1, 1, 1, 2}, depth})
  if not (i0 and j0 and k0) or nest.twin then return end
  try("reorder", i0, j0, i1, k0, k1, j1, i2, j2, k2)
  bind_all(try, {i0, j0}, "block")
  try("bind", i1, "warpgroup")
  try("cache_write", nest.target, {at = j0, space = "fragment"})
  for position, buffer in ipairs(nest.reads) do
    if type == "f32" then try("precision", buffer, "tf32") end
    local is_turned = position == 2 and (type == "f32" or type == "i8" or width == 8)
    local options = {at = k0, space = "shared", vector = vector(), order = is_turned and {2, 1} or nil}
    options.copy = maybe(0.1, "tma")
    local staged = try("cache_read", buffer, options)
    if staged and not (chance(0.5) and dry_run(swizzle, staged, 64) and try("swizzle", staged, 64)) then
      try("swizzle", staged, 32)
    end
    if staged and position == 1 and chance(0.15) then try("cache_read", staged, {at = k1, space = "fragment"}) end
  end
  try("unguard", k0)
  try("tensorize", i2, ("wgmma.m64n%dk%d"):format(width, depth))
  if chance(0.3) then try("pipeline", k0, {stages = pick {3, 4}, ahead = maybe(0.7, 1), async = maybe(0.7, true)}) end
  by_tma(nest, try, {i0, j0}, k0)
  if chance(0.15) then try("reuse_shared") end
  if chance(0.5) then vary(try, LOOP_STEPS) end
end

-- Takes the library's schedule for a product, on tensor cores if they can take it, and then some further steps.
local function composite(nest, try, demand)
  local names, type = joined(nest.parallel, nest.reduction), declared(nest.reads[1]).type
  local take = nest.variant and nest.variant ~= "twin" and demand or try
  if nest.is_tensor and chance(0.3) then
    for _, buffer in ipairs(type == "f32" and nest.reads or {}) do try("precision", buffer, "tf32") end
    try("hopper_matmul", {
      loops = names, tile = {64, 16, (DEPTHS[type] or 16) * pick {1, 1, 2}}, stages = pick {1, 2, 2, 3},
      specialize = chance(0.5), persist = chance(0.5),
    })
  elseif nest.is_tensor then
    for _, buffer in ipairs(type == "f32" and nest.reads or {}) do try("precision", buffer, "tf32") end
    local warps, depth = {pick {1, 1, 2}, pick {1, 2}}, DEPTHS[type] or 16
    take("tensor_matmul", {
      loops = names, buffers = {nest.reads[1], nest.reads[2] or nest.reads[1], nest.target}, warps = warps,
      tile = {16 * warps[1] * pick {1, 1, 2}, 8 * warps[2] * pick {1, 2, 2}, depth * pick {1, 1, 2}},
      stages = pick {1, 1, 2, 3}, prefetch = maybe(0.3, false),
    })
  else
    local rows, columns = pick {1, 2, 4}, pick {1, 2, 4}
    take("schedule_matmul", {
      loops = names, TM = rows, TN = columns, BM = rows * pick {2, 4}, BN = columns * pick {2, 4}, BK = pick {2, 3, 4},
      stages = pick {1, 2, 2, 3},
    })
  end
  vary(try, LOOP_STEPS)
  vary(try, LOOP_STEPS)
end

local function tiled_for_cpu(nest, try)
  local tail = maybe(0.3, "peel")
  local tiles, elements = split_all(try, nest.parallel, function() return pick {2, 3, 4, 8}, {tail = tail} end)
  local outer, inner = split_all(try, {nest.reduction[1]}, function() return pick {2, 3, 4} end)
  if not tiles or not outer then return end
  try("reorder", table.unpack(chance(0.5) and joined(outer, tiles, inner, elements) or
    joined(tiles, outer, inner, elements)))
  local actions = {
    function() try("cache_write", nest.target, {at = tiles[#tiles], space = pick {"register", "local"}}) end,
    function() try("vectorize", elements[#elements]) end,
    function() try("unroll", elements[1], {expand = maybe(0.3, true)}) end,
    function() try("parallel", tiles[1]) end,
  }
  for _, buffer in ipairs(nest.reads) do
    actions[#actions + 1] = function()
      local by = maybe(0.4, random.shuffled(joined(inner, random.subset(elements, 1))))
      try("cache_read", buffer, {at = pick(joined(tiles, outer)), space = "local", by = by})
    end
  end
  in_some_order(actions)
  if outer[1] and chance(0.5) then try("unguard", outer[1]) end
  if outer[1] and chance(0.5) then try("pipeline", outer[1], {stages = pick {2, 3}}) end
end

local function spread_over_threads(try, loop, width, is_reduction)
  local step, thread, lane = try("split", loop, chance(0.5) and {width, pick {2, 4}} or width)
  if not step then return end
  if chance(0.8) then try("reorder", thread, step) end
  try("bind", thread, "thread.x", {reduce = is_reduction or nil})
  if lane and chance(0.4) then try("vectorize", lane) end
end

local function reduced_on_gpu(nest, try, demand)
  local loop, width = nest.reduction[1], pick {2, 3, 4, 8, 32, 33, 48}
  if chance(0.3) then
    local take = nest.is_plain_reduction and demand or try
    local _, partial = take("split_reduction", loop, pick {2, 3, 4}, {interleave = maybe(0.5, true)})
    if partial then try("bind", partial, pick {"block.x", "thread.x"}) end
    return
  end
  if chance(0.4) then
    local chunk, rest = try("split", loop, pick {4, 8, 16})
    if not chunk then return end
    try("reorder", table.unpack(joined({chunk}, nest.parallel)))
    try("bind", chunk, "block.z", {reduce = true})
    loop = rest
  end
  in_some_order {
    function() bind_all(try, nest.parallel, "block") end,
    function() spread_over_threads(try, loop, width, true) end,
  }
end

-- A block reduces several rows, whose number need not divide the rows there are. They go to its warps, to its
-- threads' other axis, or several to each thread.
local function rows_in_a_block(nest, try)
  local rows = joined(nest.parallel)
  local blocks, across, each = try("split", table.remove(rows), chance(0.4) and {pick {1, 2, 3}, pick {2, 3, 4}}
    or pick {2, 3, 4, 4, 8})
  local axis, step, threads = pick {"thread.y", "thread.y", "warp"}, nil, nest.reduction[1]
  if chance(0.7) then step, threads = try("split", threads, axis == "warp" and 32 or pick {2, 4, 8, 16, 32, 32, 48}) end
  if not (blocks and threads) then return end
  local inner = joined({step}, {each})
  if #inner > 0 then try("reorder", threads, table.unpack(chance(0.7) and inner or random.shuffled(inner))) end
  in_some_order {
    function() bind_all(try, joined(rows, {blocks}), "block") end,
    function() try("bind", across, axis) end,
    function() try("bind", threads, "thread.x", {reduce = true}) end,
  }
  if chance(0.2) then try("cache_write", nest.target, {at = pick {across, threads}, space = "register"}) end
end

-- Gives each element, or each few, a thread: in one block, where the nests are phases of a launch, or in several.
local function mapped_to_threads(nest, try)
  local loops = joined(nest.parallel)
  if nest.is_in_one_block then return try("bind", loops, "thread.x") end
  local blocks, threads, lanes = try("split", table.remove(loops), chance(0.5) and {pick {2, 8, 32}, pick {2, 4, 8}}
    or pick {4, 16, 32, 48})
  if not blocks then return end
  in_some_order {
    function() bind_all(try, joined(loops, {blocks}), "block") end,
    function() try("bind", threads, "thread.x") end,
    function() try("vectorize", lanes) end,
  }
end

-- Makes an inner loop as long as a vector or a few, which is marked so or left for the C compiler to find.
local function in_vectors(nest, try)
  local outer, inner = nest.parallel[1], nest.parallel[#nest.parallel]
  local factor = pick {4, 8, 16, 16, 16, 32}
  if chance((nest.width or 0) > factor and 0.6 or 0.15) then
    local tiles, lanes = try("split", inner, factor, {tail = maybe(0.3, "peel")})
    outer, inner = outer == inner and tiles or outer, lanes
  end
  if chance(0.5) then try("vectorize", inner) end
  if chance(0.1) then try("parallel", outer) end
end

-- Caches of one buffer, and of its caches, in any spaces, before and after a loop is pipelined.
local function cached_again_and_again(nest, try)
  local places, loop = joined(nest.parallel), nest.reduction[1]
  if chance(0.7) then try("bind", nest.parallel, "thread.x") end
  local parts = chance(0.5) and {try("split", loop, pick {2, 4})} or {loop}
  places = joined({places[#places]}, parts)
  local chain = {pick(nest.reads)}
  local function cache(at, space)
    chain[#chain + 1] = try("cache_read", chance(0.7) and chain[#chain] or pick(chain), {at = at, space = space})
  end
  cache(parts[1], chance(0.6) and "shared" or pick(moves.SPACES))
  in_some_order {
    function() try("pipeline", parts[1], {stages = pick {2, 3}, async = maybe(0.7, true)}) end,
    function() cache(pick(places), pick(moves.SPACES)) end,
  }
  vary(try, {"cache_read", "cache_read", "cache_read", "cache_write", "rename", "precision"})
end

local function row_per_block(nest, try)
  local width = pick {2, 4, 5, 8, 32, 48}
  local actions = {function() try("bind", nest.parallel[1], "block.x") end}
  for position, loop in ipairs(nest.row_loops) do
    actions[#actions + 1] = function() spread_over_threads(try, loop, width, position < #nest.row_loops) end
  end
  actions[#actions + 1] = function()
    try("cache_read", nest.reads[1], {at = nest.parallel[1], space = pick {"register", "shared"}, vector = vector()})
  end
  in_some_order(actions)
end

-- Producers computed in, or consumers fused into, the tiles of a nest.
local function fused_in_tiles(nest, try)
  local tiles, elements = split_all(try, nest.parallel, function() return pick {2, 3, 4} end)
  if not tiles then return end
  try("reorder", table.unpack(joined(tiles, elements)))
  local actions = {function() try("fuse_consumer", nest.target, pick(tiles)) end}
  for _, buffer in ipairs(nest.reads) do
    if declared(buffer).role == "temporary" then
      actions[#actions + 1] = function() try("compute_at", buffer, pick(tiles)) end
    end
  end
  if chance(0.6) then
    actions[#actions + 1] = function() bind_all(try, tiles, "block") end
    actions[#actions + 1] = function() bind_all(try, elements, "thread") end
  end
  in_some_order(actions)
end

-- Shares a running result out: over the threads of a block, or in runs that are independent, or both.
local function scanned(nest, try)
  local loop, rows = nest.scan, joined(nest.parallel)
  if chance(0.4) then
    local runs, within, totals = try("split_scan", loop, pick {2, 3, 4, 8, 32})
    if not runs then return end
    if chance(0.3) then return try("parallel", runs) end
    if chance(0.3) then return vary(try) end
    if #rows == 0 and chance(0.6) then
      try("bind", runs, "block.x")
      if chance(0.6) then try("bind", totals, "block.x") end
      return try("bind", within, "thread.x", {scan = true})
    end
    if #rows > 0 then bind_all(try, rows, "block") end
    return try("bind", runs, "thread.x")
  end
  local threads = loop
  if chance(0.85) then
    local width = pick {32, 32, 32, 64, 96}
    threads = select(2, try("split", loop, chance(0.5) and {width, pick {2, 3, 4}} or width))
  end
  in_some_order {
    function()
      if #rows == 0 then return end
      if chance(0.7) then return bind_all(try, rows, "block") end
      local blocks, across = try("split", rows[1], pick {2, 3})
      try("bind", blocks, "block.x")
      try("bind", across, pick {"thread.y", "warp"})
    end,
    function() try("bind", threads, "thread.x", {scan = true}) end,
  }
end

-- Keeps only a window of each stage of a chain of stencils: by sliding it, or by fusing the stages with a lag.
local function windowed(nest, try)
  local loop, stages = nest.parallel[1], nest.stages
  if chance(0.4) then
    for position = #stages, 1, -1 do
      local stage = stages[position]
      loop = try("fuse", stage.loop, loop, {shift = stage.reach + pick {0, 0, 0, 1, -1}}) or stage.loop
    end
    for _, stage in ipairs(stages) do try("slide", stage.buffer, loop) end
    return
  end
  local strips
  if chance(0.5) then strips, loop = try("split", loop, pick {2, 3, 4, 8}) end
  if not loop then return end
  if chance(0.2) then loop = try("split", loop, 2) or loop end
  if chance(0.15) then try(pick {"shift", "peel"}, loop, pick {1, 2, -1}) end
  for position = #stages, 1, -1 do
    if chance(0.3) then try("compute_at", stages[position].buffer, loop) end
    try("slide", stages[position].buffer, loop)
  end
  local window = chance(0.4) and try("cache_read", nest.input, {at = loop, space = pick(moves.SPACES)})
  if window then try("slide", window, loop) end
  if strips and chance(0.5) then try("bind", strips, pick {"block.x", "thread.x"}) end
  if strips and chance(0.2) then try("parallel", strips) end
  if chance(0.4) then try("bind", nest.parallel[2], "thread.x") end
end

-- Shares out updates whose places come from data, which then need atomics or a private copy for each part.
local function scattered(nest, try)
  local outer, inner = try("split", nest.scatter, pick {2, 4, 8, 32})
  if not outer then return end
  in_some_order {
    function() if chance(0.7) then try("bind", outer, "block.x", {reduce = true}) end end,
    function() if chance(0.7) then try("bind", inner, "thread.x", {reduce = true}) end end,
    function()
      if chance(0.4) then try("cache_write", nest.target, {at = outer, space = pick {"shared", "local"}}) end
    end,
    function() if chance(0.5) then try("bind", nest.parallel[1], pick {"thread.x", "thread.y", "block.y"}) end end,
  }
  if chance(0.2) then try("split_reduction", pick {outer, inner}, 2) end
end

-- Readers come first, since each that is trimmed may leave some of its writer's work unread.
local function trimmed(nest, try)
  try("simplify()")
  if ir():find("f16", 1, true) then try("widen()") end
  for _, loop in ipairs(nest.masked_loops) do
    if try("trim", loop) then try("trim", loop) end
  end
end

local function plan_for(nest, side)
  if nest.masked_loops then return trimmed end
  if nest.is_stage and chance(0.85) then return nil end
  if nest.scan then return scanned end
  if nest.stages then return windowed end
  if nest.scatter then return scattered end
  if nest.row_loops then return row_per_block end
  if nest.is_aligned then return streamed end
  if nest.is_tensor then return pick {tensor_cores, composite, warpgroups} end
  if nest.is_map and chance(0.85) then return side == "gpu" and mapped_to_threads or in_vectors end
  if nest.is_contraction and chance(0.55) then return chance(0.15) and composite or tiled_for_gpu end
  if #nest.reduction > 0 and #nest.parallel == 0 then return reduced_on_gpu end
  if #nest.reduction > 0 and chance(nest.is_contraction and 0.5 or 0.75) then
    return pick {reduced_on_gpu, rows_in_a_block, rows_in_a_block, cached_again_and_again}
  end
  if #nest.parallel == 0 then return nil end
  if side == "gpu" then return pick {tiled_for_gpu, tiled_for_gpu, fused_in_tiles, mapped_to_threads} end
  return pick {tiled_for_cpu, tiled_for_cpu, fused_in_tiles, in_vectors}
end

-- Returns a plan that suits the nest, or nil. `side`, "cpu" or "gpu", is where the kernel's other nests are going.
function plans.choose(nest, side)
  local plan = plan_for(nest, side)
  return plan and function(_, try, demand)
    demand = demand or try
    for _, scratch in ipairs(_G.privatize and chance(0.8) and nest.shared_scratch or {}) do
      demand("privatize", scratch, nest.parallel[#nest.parallel])
    end
    plan(nest, try, demand)
    if nest.has_functions and chance(0.3) then try(moves.random {"approximate"}) end
  end
end

return plans
