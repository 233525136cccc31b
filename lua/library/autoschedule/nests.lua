-- What autoschedule asks about the loops of the current program, which are nodes of its outline. A band is a run of
-- perfectly nested loops that are all independent, all reductions or all sequential.
local outline = require "loopwright.outline"

local nests = {
  WARP = 32,
  BLOCK = 256,
  ENOUGH_THREADS = 65536, -- how many threads keep a large GPU busy
  STRIDED = 8, -- a lane that reads 4 bytes by itself moves a sector of 32
}

---@param name string
---@return OutlineNode? loop the loop of that name, in the outline of the current program
function nests.find(name)
  local _, by_name = outline.current()
  return by_name[name]
end

local function extent_once_bound(name)
  bind(name, "block.x", {reduce = true})
  return nests.find(name).extent
end

---Where the extent varies, this is the largest. A loop that cannot be bound to find that out is taken to be long.
---@param loop OutlineNode
---@return integer extent
function nests.extent_of(loop)
  if not loop.extent and not loop.longest then
    local known, extent = dry_run(extent_once_bound, loop.name)
    loop.longest = known and extent or 4 * nests.BLOCK
  end
  return loop.extent or loop.longest
end

---A copy that is merely spread over the block's threads does not count, since it gives the computation none.
---@param loop OutlineNode
---@return boolean
function nests.is_on_threads(loop)
  local level = outline.level(loop)
  return (level == "thread" or level == "warp") and not loop.statement.spread
end

---@param loop OutlineNode
---@return boolean
function nests.is_on_blocks(loop)
  return outline.level(loop) == "block"
end

---@param node OutlineNode
---@param passes fun(loop: OutlineNode): boolean
---@return boolean found true if the node, or a loop below it, is a loop that passes
function nests.any_loop(node, passes)
  if node.kind == "loop" and passes(node) then return true end
  for _, child in ipairs(node.children) do
    if nests.any_loop(child, passes) then return true end
  end
  return false
end

---Whether autoschedule may bind a loop. What is on the GPU already, instructions and short vectors stay as they are.
---@param loop OutlineNode
---@return boolean
function nests.is_free(loop)
  return not loop.binding or loop.binding == "parallel" or loop.binding == "unroll"
    or loop.binding == "vector" and nests.extent_of(loop) > 16
end

---@param node OutlineNode a loop, or the program
---@return OutlineNode[] loops those directly in the node's body, or under its conditions
function nests.inner_loops(node)
  local found = {}
  for _, loop in ipairs(outline.collect(node, "loop")) do
    if outline.outer_loop(loop) == (node.kind == "loop" and node or nil) then found[#found + 1] = loop end
  end
  return found
end

---@param node OutlineNode
---@param kind "independent"|"reduction"|"sequential"
---@return OutlineNode[] band the perfectly nested loops from this one down, while they are free and of that kind
function nests.band_from(node, kind)
  local band = {}
  while node and node.kind ~= "assign" do
    if node.kind == "loop" then
      if not nests.is_free(node) or outline.kind_of(node.name) ~= kind then break end
      band[#band + 1] = node
    end
    node = #node.children == 1 and node.children[1] or nil
  end
  return band
end

---@param loops OutlineNode[]
---@return number count the product of their extents, as a float so that it cannot overflow
function nests.iterations(loops)
  local count = 1.0
  for _, loop in ipairs(loops) do count = count * nests.extent_of(loop) end
  return count
end

---@param names string[] loops
---@return boolean is_so true if each is the next loop inside the one before
function nests.is_in_order(names)
  local _, by_name = outline.current()
  for position = 2, #names do
    if outline.outer_loop(by_name[names[position]]) ~= by_name[names[position - 1]] then return false end
  end
  return true
end

return nests
