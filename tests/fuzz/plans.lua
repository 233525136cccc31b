-- Whole schedules of the kinds that people write, with random sizes and in random order. Single random steps
-- would almost never line up into these. A plan takes a nest of tests/fuzz/kernels.lua and a function that
-- tries a step and returns its results; whatever is refused, it carries on.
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

local function vector() return maybe(0.5, pick {2, 4, 4}) end

local function adjust_storage(try, buffer)
  if buffer and chance(0.15) then try("pad", buffer, pick {1, 4}) end
  if buffer and chance(0.25) then try("swizzle", buffer) end
end

-- Block, thread and element tiles, with caches at each level, pipelined.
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
  if step and chance(0.85) then try("pipeline", stage, {stages = pick {2, 2, 2, 3, 4}, async = maybe(0.35, true)}) end
  if step and chance(0.7) then try("pipeline", step, {stages = 2, across = maybe(0.75, stage)}) end
  if chance(0.1) then try("reuse_shared") end
end

local function tensor_cores(nest, try)
  local type
  for _, buffer in ipairs(buffers()) do type = buffer.name == nest.reads[1] and buffer.type or type end
  local i0, i1, i2 = try("split", nest.parallel[1], {pick {1, 2}, 16})
  local j0, j1, j2 = try("split", nest.parallel[2], {pick {1, 2}, 8})
  local k0, k1, k2 = try("split", nest.reduction[1], {pick {1, 2}, type == "f32" and 8 or 16})
  if not (i0 and j0 and k0) then return end
  try("reorder", i0, j0, i1, j1, k0, k1, i2, j2, k2)
  bind_all(try, {i0, j0}, "block")
  try("bind", {i1, j1}, "warp")
  try("cache_write", nest.target, {at = j0, space = "fragment"})
  for _, buffer in ipairs(nest.reads) do
    if type == "f32" then try("precision", buffer, "tf32") end
    local staged = try("cache_read", buffer, {at = k0, space = "shared", vector = maybe(0.7, type == "f32" and 4 or 8)})
    adjust_storage(try, staged)
    try("cache_read", staged or buffer, {at = k1, space = "fragment"})
  end
  try("unguard", k0)
  try("tensorize", i2, type == "f32" and "mma.m16n8k8" or "mma.m16n8k16")
  if chance(0.7) then try("pipeline", k0, {stages = pick {2, 3, 4}, async = maybe(0.7, true)}) end
  if chance(0.5) then try("pipeline", k1, {stages = 2, across = maybe(0.7, k0)}) end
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

local function reduced_on_gpu(nest, try)
  local loop, width = nest.reduction[1], pick {2, 3, 4, 8, 32, 33, 48}
  if chance(0.3) then
    local _, partial = try("split_reduction", loop, pick {2, 3, 4}, {interleave = maybe(0.5, true)})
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
    actions[#actions + 1] = buffer:find("^[TUVW]") and function() try("compute_at", buffer, pick(tiles)) end or nil
  end
  if chance(0.6) then
    actions[#actions + 1] = function() bind_all(try, tiles, "block") end
    actions[#actions + 1] = function() bind_all(try, elements, "thread") end
  end
  in_some_order(actions)
end

-- A plan that suits the nest, or nil.
function plans.choose(nest)
  if nest.row_loops then return row_per_block end
  if nest.is_tensor then return tensor_cores end
  if nest.is_contraction and chance(0.6) then return tiled_for_gpu end
  if #nest.reduction > 0 and (#nest.parallel == 0 or chance(0.4)) then return reduced_on_gpu end
  return #nest.parallel > 0 and pick {tiled_for_gpu, tiled_for_cpu, fused_in_tiles} or nil
end

return plans
