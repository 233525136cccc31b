-- What the plans for memory-bound nests share: which arrays a loop walks along, and moving those 16 bytes at a time.
local attempts = require "loopwright.optimize.attempts"
local loopwright = require "loopwright"
local nests = require "loopwright.autoschedule.nests"
local outline = require "loopwright.outline"

local CHUNK_BYTES, MOST_LANES = 16, 8

local vectors = {TOGETHER = "Neighbouring elements move together."}

---As outline.stride, but a loop that runs on from the end of one row into the next, as after a reshape, has 1.
---@param access OutlineAccess
---@param loop string
---@return number
function vectors.stride(access, loop)
  local last = access.forms[#access.forms]
  return last and outline.weight(last, loop) == 1 and 1 or outline.stride(access, loop)
end

---@param node OutlineNode
---@return OutlineAccess[] accesses those below the node that go to global memory
function vectors.global_accesses(node)
  local accesses, declared = {}, outline.buffers()
  for _, access in ipairs(outline.accesses(node)) do
    accesses[#accesses + 1] = declared[access.buffer].space == "global" and access or nil
  end
  return accesses
end

---@param loop OutlineNode
---@param node OutlineNode whose accesses count
---@return integer width how many iterations of the loop make 16 bytes, or the most of those that divide its extent
---@return boolean strides true if some access to memory strides along it
function vectors.width_along(loop, node)
  local narrowest, strides, declared = CHUNK_BYTES, false, outline.buffers()
  for _, access in ipairs(vectors.global_accesses(node)) do
    local stride = vectors.stride(access, loop.name)
    if stride > 0 and stride <= 2 then narrowest = math.min(narrowest, declared[access.buffer].element_bytes) end
    -- An index from data lands anywhere, whichever threads take it.
    strides = strides or stride >= nests.STRIDED and stride ~= math.maxinteger
  end
  local width = math.min(MOST_LANES, CHUNK_BYTES // narrowest)
  while (loop.extent or 1) % width ~= 0 do width = width // 2 end
  return width, strides
end

---@param loop string
---@param node OutlineNode
---@return string[] names of the arrays that the loop walks along the rows of
---@return table<string, boolean> is_written by the node, for each array
function vectors.arrays_along(loop, node)
  local is_along, is_written, names = {}, {}, {}
  for _, access in ipairs(vectors.global_accesses(node)) do
    is_along[access.buffer] = is_along[access.buffer] ~= false and vectors.stride(access, loop) == 1
    is_written[access.buffer] = is_written[access.buffer] or access.writes
  end
  for _, name in ipairs(loopwright.keys(is_along)) do names[#names + 1] = is_along[name] and name or nil end
  return names, is_written
end

---Keeps what an iteration uses of an array in registers, if that is accepted.
---@param why string
---@param name string
---@param is_written boolean?
---@param at string
---@param width? integer of the copy's vectors; by default 16 bytes
---@param aligns? boolean as cache_read's option
---@return boolean taken
function vectors.try_registers(why, name, is_written, at, width, aligns)
  width = width or math.min(MOST_LANES, CHUNK_BYTES // outline.buffers()[name].element_bytes)
  return attempts.try_step(why, is_written and cache_write or cache_read, name,
    {at = at, space = "register", vector = width, align = aligns})
end

---@param names string[] perfectly nested loops
---@return string loop the one that they have become
function vectors.collapsed(names)
  return #names > 1 and collapse(table.unpack(names)) or names[1]
end

return vectors
