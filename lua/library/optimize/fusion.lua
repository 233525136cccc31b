-- Takes temporaries out of global memory, by fusing the nests that write and read them.
local attempts = require "loopwright.optimize.attempts"
local contractions = require "loopwright.optimize.contractions"
local loopwright = require "loopwright"
local nests = require "loopwright.autoschedule.nests"
local outline = require "loopwright.outline"
local vectors = require "loopwright.optimize.vectors"

local ENOUGH_BLOCKS, LITTLE_WORK = 128, 1 << 16

local fusion = {}

local function work_of(nest)
  local most = 0
  for _, assignment in ipairs(outline.collect(nest, "assign")) do
    most = math.max(most, nests.iterations(outline.loops_round(assignment)))
  end
  return most
end

-- The loops round an assignment: the independent ones in the order of an access's dimensions, and then those that
-- reduce. Returns nil if there is a loop of any other kind.
local function natural_order(assignment, access)
  local loops, ranks = outline.loops_round(assignment), {}
  for position, loop in ipairs(loops) do
    local kind = loop.binding and "sequential" or outline.kind_of(loop.name)
    if kind == "sequential" then return nil end
    local dimension = #access.forms + 1
    for candidate, index in ipairs(kind == "independent" and access.forms or {}) do
      if outline.weight(index, loop.name) then dimension = candidate end
    end
    ranks[loop.name] = dimension * #loops + position
  end
  local order = loopwright.names(loops)
  table.sort(order, function(a, b) return ranks[a] < ranks[b] end)
  return order
end

-- Splits each loop that an access takes apart into digits, as the reader of a reshaped array does.
local function split_digits(access)
  local divisors = {}
  for _, index in ipairs(access.forms) do
    for _, term in ipairs(index.terms or {}) do
      local loop = term.operator == "%" and term.operands[1].text
      if loop and nests.find(loop) then divisors[loop] = term.operands[2].constant end
    end
  end
  for _, loop in ipairs(loopwright.keys(divisors)) do split(loop, divisors[loop], {tail = "exact"}) end
end

---Gives the nest after this one the order in which it reads a buffer. It fails if that nest does not read it.
---@param nest string
---@param buffer string
---@return string reader its outermost loop
function fusion.align_reader(nest, buffer)
  local function find_read()
    local reader = outline.following(nests.find(nest))[1]
    local assignment = assert(outline.uses(reader)[buffer].readers[1])
    for _, access in ipairs(#outline.collect(reader, "assign") == 1 and assignment.accesses or {}) do
      if access.buffer == buffer then return reader, assignment, access end
    end
    return reader
  end
  local reader, _, read = find_read()
  if not read then return reader.name end
  split_digits(read)
  local order = assert(natural_order(select(2, find_read())))
  if not nests.is_in_order(order) then reorder(table.unpack(order)) end
  return order[1]
end

-- The loops that a nest's assignments all have round them, in the order of the one element that they write; or nil.
local function order_of_nest(nest)
  local assignments = outline.collect(nest, "assign")
  local first = assignments[1] and assignments[1].accesses[1]
  for position = 2, #assignments do
    local other = assignments[position].accesses[1]
    if other.buffer ~= first.buffer or table.concat(other.indices, ",") ~= table.concat(first.indices, ",")
      or #outline.loops_round(assignments[1]) ~= #nests.band_from(nest, "independent") then
      return nil
    end
  end
  return first and natural_order(assignments[1], first)
end

---Gives each nest that builds one array the order of that, so that nests on the same rows begin alike.
function fusion.order_loops()
  for _, name in ipairs(loopwright.names(nests.inner_loops(outline.current()))) do
    local order = order_of_nest(nests.find(name))
    if order and #order > 1 and not nests.is_in_order(order) then
      attempts.try("The loops follow the result, so that other nests can share the outer ones.", reorder,
        table.unpack(order))
    end
  end
end

local function share_a_buffer(first, second)
  local is_used = {}
  for _, access in ipairs(outline.accesses(first)) do is_used[access.buffer] = true end
  for _, access in ipairs(outline.accesses(second)) do
    if is_used[access.buffer] then return true end
  end
  return false
end

-- Fuses two loops, after splitting the longer if it is a multiple of the other. Returns what is then next inside each.
local function fuse_level(loops)
  local names, inside = loopwright.names(loops), {}
  local shortest = math.min(loops[1].extent, loops[2].extent)
  for side, loop in ipairs(loops) do
    assert(loop.extent % shortest == 0 and (loop.extent == shortest or not loop.varies))
    inside[side] = #loop.children == 1 and loop.children[1].name
    if loop.extent > shortest then names[side], inside[side] = split(loop.name, loop.extent // shortest) end
  end
  fuse(names[1], names[2])
  assert(outline.kind_of(names[1]) == "independent")
  return names[1], inside
end

-- Fuses as many outer loops of two nests as stay independent. Returns the outermost, and their iterations.
local function fuse_bands(first, second, levels)
  local names, outermost, iterations, depth = {first, second}, nil, 1, 0
  while names[1] and names[2] and depth < levels do
    local _, by_name = outline.current()
    local loops = {by_name[names[1]], by_name[names[2]]}
    if loops[1].binding or loops[2].binding or not (loops[1].extent and loops[2].extent) then break end
    if levels == math.huge and not dry_run(fuse_level, loops) then break end
    local fused
    fused, names = fuse_level(loops)
    outermost, iterations = outermost or fused, iterations * math.min(loops[1].extent, loops[2].extent)
    depth = depth + 1
  end
  return outermost, iterations, depth
end

---Fuses the outer loops of two nests until they number so many rows. It fails if they never do.
---@param first string
---@param second string
---@param rows number
---@return string outermost, string innermost
function fusion.fuse_rows(first, second, rows)
  local names, outermost, innermost, iterations = {first, second}, nil, nil, 1
  while iterations < rows do
    local _, by_name = outline.current()
    local loops = {by_name[names[1]], by_name[names[2]]}
    innermost, names = fuse_level(loops)
    outermost, iterations = outermost or innermost, iterations * math.min(loops[1].extent, loops[2].extent)
  end
  assert(iterations == rows)
  return outermost, innermost
end

---Shrinks each temporary that is used only inside a loop to what one iteration needs.
---@param loop string
function fusion.shrink_within(loop)
  local start, all, inside = here(), outline.uses(), outline.uses(nests.find(loop))
  for _, buffer in ipairs(buffers()) do
    local use, own = all[buffer.name], inside[buffer.name]
    if buffer.role == "temporary" and #own.writers > 0 and #own.writers == #use.writers and #own.readers == #use.readers
      and outline.stride(own.writers[1].accesses[1], loop) > 0 then
      cache_write(buffer.name, {at = loop, space = "local"})
      assert(not outline.buffers()[buffer.name])
    end
  end
  if here() ~= start then simplify {squeeze = true} end
  attempts.explain(start, "Each iteration needs only its own part of these temporaries.")
end

local function sets_result_of(nest, contraction)
  local assignments = outline.collect(nest, "assign")
  return #assignments == 1 and assignments[1].accesses[1].buffer == contraction.assignment.accesses[1].buffer
end

-- Of a nest with a long loop inside its independent ones, whether memory runs along that loop or across it; else nil.
local function direction_of(nest)
  local band = nests.band_from(nest, "independent")
  local inner = #band > 0 and nests.inner_loops(band[#band])[1]
  if not inner or #nests.inner_loops(inner) > 0 or nests.extent_of(inner) < nests.BLOCK then return nil end
  return select(2, vectors.width_along(inner, inner)) and "across" or "along"
end

-- Returns the fused nest's name, if the two were fused.
local function try_pair(first, second)
  local product = contractions.within(second)
  if contractions.within(first) or product and not sets_result_of(first, product) then return nil end
  local widths = {}
  for side, nest in ipairs {first, second} do widths[side] = nests.iterations(nests.band_from(nest, "independent")) end
  -- A nest that only sets a few starting values joins any neighbour, since the one that needs them may come next.
  local only_starts = math.min(work_of(first), work_of(second)) <= math.min(widths[1], widths[2])
  if not share_a_buffer(first, second) and not only_starts then return nil end
  -- Threads cannot be laid out to suit both a pass along rows and one down columns.
  local directions = product and {} or {direction_of(first), direction_of(second)}
  if directions[1] and directions[2] and directions[1] ~= directions[2] then return nil end
  local _, name, iterations, depth = dry_run(fuse_bands, first.name, second.name, math.huge)
  if not depth or depth == 0 then return nil end
  local loses_nothing = iterations >= math.max(widths[1], widths[2])
  if product and not loses_nothing or not loses_nothing and iterations < ENOUGH_BLOCKS
    and math.max(work_of(first), work_of(second)) > LITTLE_WORK then
    return nil
  end
  local start = here()
  fuse_bands(first.name, second.name, depth)
  attempts.explain(start, "These nests go over the same rows, so one launch can do both while a row is at hand.")
  return name
end

---Fuses neighbouring nests that are not bound yet, where that leaves enough blocks.
---@param only_products? boolean true to fuse only what sets a product's result with that product
function fusion.fuse_nests(only_products)
  local position = 1
  while true do
    local children = outline.current().children
    local first, second = children[position], children[position + 1]
    if not second then return end
    local may_fuse = first.kind == "loop" and second.kind == "loop"
      and (not only_products or contractions.within(second))
      and not nests.any_loop(first, outline.level) and not nests.any_loop(second, outline.level)
    position = position + (may_fuse and try_pair(first, second) and 0 or 1)
  end
end

---Shrinks each temporary that one nest has to itself, to what one iteration of that nest's outer loops needs.
function fusion.shrink_temporaries()
  local uses = outline.uses()
  for _, buffer in ipairs(buffers()) do
    local use, common = uses[buffer.name], nil
    local users = table.move(use.readers, 1, #use.readers, #use.writers + 1, {table.unpack(use.writers)})
    for _, assignment in ipairs(users) do
      local loops = outline.loops_round(assignment)
      common = common or loops
      for position = 1, #common do
        if common[position] ~= loops[position] then common = table.move(common, 1, position - 1, 1, {}) break end
      end
    end
    local is_candidate = buffer.role == "temporary" and buffer.space == "global" and #buffer.shape > 0
    for position = is_candidate and common and #common or 0, 1, -1 do
      local function shrink()
        cache_write(buffer.name, {at = common[position].name, space = "local"})
        assert(not outline.buffers()[buffer.name])
      end
      local why = ("Each iteration needs only its own part of %s, which fits on the chip."):format(buffer.name)
      local nest = nests.find(common[1].name)
      local is_taken = nests.any_loop(nest, outline.level) or contractions.within(nest)
      if is_taken or attempts.try(why, shrink) then break end
    end
  end
end

return fusion
