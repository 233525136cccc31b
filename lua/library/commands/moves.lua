-- The command moves: each transform that applies to a loop, tried with arguments that suit it.
local loopwright = require "loopwright"
local outline = require "loopwright.outline"

local MOST_CACHES = 4

local function split_factor(loop)
  local factor = 32
  while loop.extent and factor > 2 and factor >= loop.extent do factor = factor // 2 end
  return factor
end

local function next_sibling(loop)
  local siblings = loop.parent.children
  for position, sibling in ipairs(siblings) do
    if sibling == loop then return siblings[position + 1] end
  end
end

-- The first axis of a kind that no loop round this one, or inside it, has taken.
local function free_axis(loop, kind)
  local taken, outer = {}, outline.outer_loop(loop)
  for _, inner in ipairs(outline.collect(loop, "loop")) do taken[inner.binding or ""] = true end
  while outer do taken[outer.binding or ""], outer = true, outline.outer_loop(outer) end
  for _, letter in ipairs {"x", "y", "z"} do
    if not taken[kind .. "." .. letter] then return kind .. "." .. letter end
  end
  return kind .. ".x"
end

local function add_loop_moves(add, loop)
  local name, factor = loop.name, split_factor(loop)
  local outer, inner, following = outline.outer_loop(loop), outline.collect(loop, "loop")[1], next_sibling(loop)
  add("split", "%q, %d", name, factor)
  if outer then add("reorder", "%q, %q", name, outer.name) end
  if inner then
    add("reorder", "%q, %q", inner.name, name)
    add("tile", "{%q, %q}, {%d, %d}", name, inner.name, factor, split_factor(inner))
    add("collapse", "%q, %q", name, inner.name)
  end
  if following and following.kind == "loop" then add("fuse", "%q, %q", name, following.name) end
  if #loop.children > 1 then add("fission", "%q", name) end
  add("peel", "%q, -1", name)
  if outer then add("skew", "%q, %q, 1", name, outer.name) end
  add("reverse", "%q", name)
end

local function add_claims(add, loop)
  local name, reduces = loop.name, outline.kind_of(loop.name) == "reduction"
  for _, kind in ipairs {"block", "thread"} do
    add("bind", "%q, %q%s", name, free_axis(loop, kind), reduces and ", {reduce=true}" or "")
  end
  add("parallel", "%q", name)
  add("vectorize", "%q", name)
  add("unroll", (loop.extent or math.huge) <= 16 and "%q" or "%q, {factor=4}", name)
  if reduces then add("split_reduction", "%q, %d", name, math.min(4, split_factor(loop))) end
end

local function add_storage_moves(add, loop, program)
  local name, names, count, written = loop.name, {}, {}, {}
  for _, access in ipairs(outline.accesses(loop)) do
    if #access.indices > 0 and not count[access.buffer] then names[#names + 1] = access.buffer end
    count[access.buffer] = (count[access.buffer] or 0) + 1
    written[access.buffer] = written[access.buffer] or access.writes
  end
  local total, is_temporary, has_cache = {}, {}, false
  for _, access in ipairs(outline.accesses(program)) do total[access.buffer] = (total[access.buffer] or 0) + 1 end
  for _, buffer in ipairs(buffers()) do is_temporary[buffer.name] = buffer.role == "temporary" end
  for position, buffer in ipairs(names) do
    if position <= MOST_CACHES then
      add(written[buffer] and "cache_write" or "cache_read", "%q, {at=%q}", buffer, name)
    end
    if is_temporary[buffer] and count[buffer] < total[buffer] then
      add(written[buffer] and "fuse_consumer" or "compute_at", "%q, %q", buffer, name)
    elseif is_temporary[buffer] then
      has_cache = true
    end
  end
  if has_cache and #outline.collect(loop, "if") > 0 then add("unguard", "%q", name) end
  if has_cache then add("pipeline", "%q, {stages=2}", name) end
end

local function try(name, call)
  local legal, problem = dry_run(assert(load(call, "=moves", "t", _ENV)))
  local reason = not legal and tostring(problem):gsub("^moves:%d+: ", ""):gsub("^refused: ", "") or nil
  return {name = name, call = call, legal = legal, reason = reason}
end

local function report(list)
  local legal, others = {}, {}
  for _, move in ipairs(list) do
    if move.legal then
      legal[#legal + 1] = "+ " .. move.call
    else
      others[#others + 1] = ("x %s\n    %s"):format(move.call, move.reason:match("[^\n]*"))
    end
  end
  loopwright.report(table.concat(table.move(others, 1, #others, #legal + 1, legal), "\n"))
end

local function moves(name)
  local program, by_name = outline.read()
  local loop = by_name[name]
  if not loop then
    if type(name) ~= "string" then error('expected a loop\'s name in quotes, as in moves("i")') end
    local known = loopwright.names(loops())
    local meant = loopwright.closest(name, known)
    error(("there is no loop %q; %s"):format(name,
      meant and "did you mean " .. meant .. "?" or "the loops are " .. table.concat(known, ", ")))
  end
  local list = {}
  local function add(transform, format, ...)
    list[#list + 1] = try(transform, ("%s(%s)"):format(transform, format:format(...)))
  end
  add_loop_moves(add, loop)
  add_claims(add, loop)
  add_storage_moves(add, loop, program)
  report(list)
  return list
end

loopwright.command {
  name = "moves",
  signature = "moves(loop)",
  summary = "Which transforms are legal on a loop now, and why the others are not",
  description = "Tries each transform that applies to the loop, with arguments that suit it, and keeps none. Returns "
    .. "a list of {name, call, legal, reason}. The call is Lua that takes the step; another factor or axis may get "
    .. "another answer.",
  example = 'use("matmul")\nmoves("k")',
  topic = "look",
  arguments = 1,
  needs_program = true,
  run = moves,
}
