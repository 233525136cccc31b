-- Brings attention to the textbook's form, whichever way it was written: one loop over the queries, in whose body each
-- pass over the keys has a loop of its own. An importer gives a nest for each operation, with every score in memory.
local attempts = require "loopwright.optimize.attempts"
local contractions = require "loopwright.optimize.contractions"
local fusion = require "loopwright.optimize.fusion"
local nests = require "loopwright.autoschedule.nests"
local outline = require "loopwright.outline"

local attention = {}

local function finds_maximum(nest)
  for _, assignment in ipairs(outline.collect(nest, "assign")) do
    if assignment.statement.operator == "max=" then return true end
  end
  return false
end

---@class AttentionChain
---@field members string[] the nests from the first product to the second, and those that only start their results
---@field strangers string[] the other statements among them
---@field queries number how many rows all the members have
---@field result string what the second product writes

local function only_starts(nest)
  return #outline.accesses(nest) == 1
end

-- A loop's name, or an assignment's as move knows it.
local function name_of(node)
  local buffer = node.accesses and node.accesses[1].buffer
  for position, writer in ipairs(buffer and outline.uses()[buffer].writers or {}) do
    if writer == node then return buffer .. "#" .. position end
  end
  return node.name
end

---Looks for a maximum of what a product gives, and then a second product over the same keys.
---@param nest OutlineNode
---@return AttentionChain?
function attention.find_chain(nest)
  local first = contractions.within(nest)
  if not first or first.is_scalar then return nil end
  local chain = {members = {nest.name}, strangers = {}}
  chain.queries = nests.iterations(first.batch) * nests.iterations(first.rows)
  local is_derived, has_maximum = {[first.assignment.accesses[1].buffer] = true}, false
  for _, later in ipairs(outline.following(nest)) do
    local accesses, is_member = later.accesses or outline.accesses(later), later.kind == "loop" and only_starts(later)
    for _, access in ipairs(accesses) do is_member = is_member or is_derived[access.buffer] end
    if later.kind ~= "loop" and (is_member or later.kind ~= "assign") then return nil end
    for _, access in ipairs(accesses) do
      is_derived[access.buffer] = is_derived[access.buffer] or is_member and access.writes
    end
    table.insert(is_member and chain.members or chain.strangers, name_of(later))
    has_maximum = has_maximum or is_member and finds_maximum(later)
    local second = is_member and contractions.within(later)
    if second then
      chain.result = second.assignment.accesses[1].buffer
      return has_maximum and nests.iterations(second.sums) == nests.iterations(first.columns) and chain or nil
    end
  end
end

---Fuses a chain's nests, and the one that reads its result, down to the loop over the queries.
---@param chain AttentionChain
---@return string nest
function attention.fuse_chain(chain)
  local start, nest, query = here(), chain.members[1], nil
  for _, stranger in ipairs(chain.strangers) do move(stranger, {before = nest}) end
  for position = 2, #chain.members do nest, query = fusion.fuse_rows(nest, chain.members[position], chain.queries) end
  attempts.explain(start, "A query needs only its own scores, so all the work on it goes in one body.")
  local function take_reader() return fusion.fuse_rows(nest, fusion.align_reader(nest, chain.result), chain.queries) end
  start = here()
  if dry_run(take_reader) then nest, query = take_reader() end
  attempts.explain(start, "A query's result is finished where it is made.")
  fusion.shrink_within(query)
  return nest
end

-- The innermost of the independent loops that a nest starts with.
local function query_of(nest)
  local band = nests.band_from(nests.find(nest), "independent")
  return band[#band]
end

-- Makes the keys the outer loop of the second product, and works each weight out just before its use.
local function weigh_in_one_pass(nest)
  local last
  for _, assignment in ipairs(outline.collect(query_of(nest), "assign")) do
    last = assignment.statement.operator == "+=" and #assignment.accesses == 3 and #outline.loops_round(assignment)
      == #outline.loops_round(query_of(nest)) + 3 and assignment or last
  end
  local inner = outline.outer_loop(last)
  if outline.stride(last.accesses[1], inner.name) > 0 then return end
  local start, keys = here(), inner.name
  reorder(keys, inner.parent.name)
  local uses, weights = outline.uses(query_of(nest)), nil
  for position = 2, 3 do weights = uses[last.accesses[position].buffer].writers[1] or weights end
  move(last.accesses[1].buffer, {before = weights.parent.name})
  fusion.shrink_within(fuse(weights.parent.name, keys))
  attempts.explain(start, "Each weight is used as soon as it is known, on a whole row of values.")
end

---Gives the body of a loop over queries one loop for each pass over the keys, which stops at any mask.
---@param nest string
function attention.arrange_passes(nest)
  weigh_in_one_pass(nest)
  local passes = nests.inner_loops(query_of(nest))
  for position = #passes, 1, -1 do
    attempts.try("Masked keys weigh nothing, so they are never visited.", function()
      -- Queries that start at different tiles cannot share an instruction, so a sliding window stays a mask.
      assert(nests.find(trim(passes[position].name, {finite = true})).statement.lower.text == "0")
    end)
  end
end

return attention
