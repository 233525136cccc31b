-- Random kernels that stay in bounds and read nothing undefined. Consumers are made first, and a buffer is as
-- large as its accesses need; then each temporary gets a nest that writes the whole of it.
local random = require "tests.fuzz.random"

local chance, pick = random.chance, random.pick

local kernels = {}

local MAIN_TYPES = {"f32", "f32", "f32", "f32", "f32", "f32", "i32", "i32", "f64", "f16", "i8", "i64"}
local TYPES = {"i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64"}
local EXTENTS = {1, 2, 3, 3, 4, 4, 5, 6, 7, 8, 8, 9, 11, 12, 13, 16, 17}
local UPDATES = {"+", "+", "+", "+", "+", "max", "min", "*"}
local IDENTITIES = {["+"] = "0", ["*"] = "1", max = "-100", min = "100"}

-- A kernel being made.
local Kernel = {}
Kernel.__index = Kernel

function Kernel:name(letters)
  self.counts[letters] = (self.counts[letters] or 0) + 1
  local count = self.counts[letters] - 1
  return letters:sub(count % #letters + 1, count % #letters + 1):rep(count // #letters + 1)
end

function Kernel:buffer(role, rank, type)
  local buffer = {
    name = self:name(role == "temporary" and "TUVW" or (role == "in" or role == "const") and "ABDEFG" or "CXYZ"),
    role = role, type = type or (chance(0.1) and pick(TYPES) or self.type), shape = {},
  }
  for dimension = 1, rank do buffer.shape[dimension] = 1 end
  table.insert(self.buffers, buffer)
  return buffer
end

-- A loop is {name, low, high, header}, where its variable stays from low to high. `outer` loops may bound it.
function Kernel:loop(extent, outer, is_plain)
  local loop = {name = self:name("ijkpqrstuvwxyzabcdefghlmn"), low = 0, high = extent - 1}
  local bounds, other = tostring(extent), not is_plain and pick(outer)
  if other and chance(0.25) then
    bounds = pick {
      ("min(%d, %s + %d)"):format(extent, other.name, math.random(0, 2)),
      ("max(0, %s - %d)..%d"):format(other.name, math.random(0, 2), extent),
      ("max(0, %s - 2)..min(%d, %s + 2)"):format(other.name, extent, other.name),
      ("min(%d, (%s + 3) // 2)"):format(extent, other.name),
    }
  elseif not is_plain and chance(0.15) then
    loop.low = math.random(-3, 3)
    loop.high = loop.low + extent - 1
    bounds = ("%d..%d"):format(loop.low, loop.high + 1)
  end
  loop.header = ("for %s in %s:"):format(loop.name, bounds)
  return loop
end

-- An extent that keeps the iterations of a nest with these loops under a limit.
local function extent_within(loops, limit)
  for _, loop in ipairs(loops) do limit = limit // (loop.high - loop.low + 1) end
  return math.max(2, math.min(limit, pick(EXTENTS)))
end

-- An index is {text, low, high}.

local function variable(loop)
  return {text = loop.name, low = loop.low, high = loop.high}
end

local function shifted(index, offset)
  if offset == 0 then return index end
  return {text = ("%s + %d"):format(index.text, offset), low = index.low + offset, high = index.high + offset}
end

local function combined(a, factor, b)
  local ends = {factor * b.low, factor * b.high}
  return {text = ("%s + %d * (%s)"):format(a.text, factor, b.text), low = a.low + math.min(ends[1], ends[2]),
    high = a.high + math.max(ends[1], ends[2])}
end

local ZERO = {text = "0", low = 0, high = 0}

local function wild_index(loops, main)
  local index, roll = variable(main), math.random(12)
  if roll <= 2 then index = combined(ZERO, pick {2, 3, -1, -1, -2}, index) end
  if roll >= 2 and roll <= 5 then index = combined(index, pick {1, 1, 1, -1, 2, 4}, variable(pick(loops))) end
  if chance(0.2) then
    local divisor = pick {2, 2, 3, 4}
    index = shifted(index, math.random(-5, 1))
    if chance(0.5) then return {text = ("(%s) %% %d"):format(index.text, divisor), low = 0, high = divisor - 1} end
    local text = ("(%s) // %d"):format(index.text, divisor)
    return {text = text, low = index.low // divisor, high = index.high // divisor}
  end
  return index
end

-- Grows the buffer to hold the access.
local function access(buffer, indices)
  local texts = {}
  for dimension, index in ipairs(indices) do
    index = shifted(index, math.max(0, -index.low))
    texts[dimension], buffer.shape[dimension] = index.text, math.max(buffer.shape[dimension], index.high + 1)
  end
  return #texts == 0 and buffer.name or ("%s[%s]"):format(buffer.name, table.concat(texts, ", "))
end

local function plain_indices(loops)
  local indices = {}
  for position, loop in ipairs(loops) do indices[position] = variable(loop) end
  return indices
end

local function random_indices(rank, loops, wildness)
  local order, indices = random.subset(loops, rank), {}
  if chance(0.3) then order = random.shuffled(order) end
  for dimension = 1, rank do
    local main = order[dimension] or pick(loops)
    local index = chance(wildness) and wild_index(loops, main) or variable(main)
    indices[dimension] = chance(wildness / 5) and ZERO or shifted(index, chance(wildness) and math.random(0, 2) or 0)
  end
  return indices
end

-- A buffer to read: an input, old or new, or a temporary that some earlier nest is to produce.
function Kernel:source(rank, nest)
  local candidates = {}
  for _, buffer in ipairs(self.buffers) do
    if buffer.role == "in" or buffer.role == "const" or buffer.is_pending then candidates[#candidates + 1] = buffer end
  end
  local buffer = chance(0.35) and pick(candidates)
  if not buffer and self.temporaries_left > 0 and chance(0.5) then
    self.temporaries_left = self.temporaries_left - 1
    buffer = self:buffer("temporary", math.max(1, math.min(rank, 2)))
    buffer.is_pending = true
  end
  buffer = buffer or self:buffer(chance(self.constness) and "const" or "in", rank)
  table.insert(nest.reads, buffer.name)
  return buffer
end

local function condition(loops)
  local a, b = pick(loops), pick(loops)
  local middle = math.random(a.low, a.high)
  return pick {
    ("%s < %d"):format(a.name, middle + 1), ("%s >= %d"):format(a.name, middle), ("%s != %d"):format(a.name, middle),
    ("%s + %s <= %d"):format(a.name, b.name, middle + b.high // 2), ("(%s - 1) %% 2 == 0"):format(a.name),
    ("%s >= %d and %s < %d"):format(a.name, middle, b.name, b.high),
  }
end

function Kernel:load(loops, nest)
  local own = nest.own and chance(0.45) and pick(nest.own)
  local buffer = own or self:source(math.random(chance(0.1) and 0 or 1, math.min(#loops, 3)), nest)
  local indices = random_indices(#buffer.shape, loops, nest.wildness)
  local edge = indices[1]
  if edge and edge.high > edge.low and chance(0.06) then
    -- Padding: the subscript would be -1, but for the condition.
    indices[1] = {text = ("%s - %d"):format(edge.text, edge.low + 1), low = 0, high = edge.high - edge.low - 1}
    return ("select(%s > %d, %s, %d)"):format(edge.text, edge.low, access(buffer, indices), math.random(0, 1))
  end
  return access(buffer, indices)
end

function Kernel:value(loops, nest, depth)
  local function operand() return self:value(loops, nest, depth - 1) end
  local roll = math.random(depth > 0 and 24 or 10)
  if roll <= 9 then return self:load(loops, nest) end
  if roll == 10 then return ("index(%s)"):format(wild_index(loops, pick(loops)).text) end
  if roll <= 18 then return ("(%s %s %s)"):format(operand(), pick {"+", "+", "-", "*", "*"}, operand()) end
  if roll <= 20 then return ("(%s %s %d)"):format(operand(), pick {"+", "*", "*", "/"}, math.random(1, 3)) end
  if roll == 21 then return ("%s(%s, %s)"):format(pick {"min", "max"}, operand(), chance(0.5) and "0" or operand()) end
  if roll == 22 then return ("%s(%s)"):format(pick {"abs", "-", pick(TYPES)}, operand()) end
  if roll == 23 then return ("select(%s < %s, %s, 2)"):format(operand(), self:load(loops, nest), operand()) end
  return ("select(%s, %s, %s)"):format(condition(loops), operand(), operand())
end

-- A nest is its lines, and what a plan needs to know of it: the names of its parallel and reduction loops, of
-- the buffer that it writes, and of those that it reads.
function Kernel:nest(target, wildness)
  local nest = {lines = {}, parallel = {}, reduction = {}, reads = {}, target = target.name, wildness = wildness}
  table.insert(self.nests, 1, nest)
  return nest
end

local function write(nest, depth, format, ...)
  table.insert(nest.lines, ("  "):rep(depth + 1) .. format:format(...))
end

local function enter(nest, loops, loop, names)
  write(nest, #loops, "%s", loop.header)
  loops[#loops + 1], names[#names + 1] = loop, loop.name
  return loop
end

local function with(list, item)
  local result = table.move(list, 1, #list, 1, {})
  result[#result + 1] = item
  return result
end

-- Writes every element of a buffer whose shape is settled: a map, or a reduction.
function Kernel:produce(target)
  local nest, loops = self:nest(target, pick {0, 0.15, 0.4}), {}
  target.is_pending = false
  for _, extent in ipairs(target.shape) do enter(nest, loops, self:loop(extent, loops, true), nest.parallel) end
  local cell = access(target, plain_indices(loops))
  if #loops > 0 and chance(0.5) then
    return write(nest, #loops, "%s = %s", cell, self:value(loops, nest, 2))
  end
  local update, outer = pick(UPDATES), #loops
  if target.role ~= "inout" then write(nest, outer, "%s = %s", cell, chance(0.2) and "3" or IDENTITIES[update]) end
  for count = 1, pick {1, 1, 2} do
    local extent = count == 1 and outer < 2 and chance(0.4) and math.random(20, 70) or extent_within(loops, 500)
    enter(nest, loops, self:loop(extent, loops), nest.reduction)
  end
  local is_guarded = chance(0.1)
  if is_guarded then write(nest, #loops, "if %s:", condition(loops)) end
  write(nest, #loops + (is_guarded and 1 or 0), "%s %s= %s", cell, update, self:value(loops, nest, 1))
  if chance(0.15) then write(nest, outer, "%s = max(%s, 0) + 1", cell, cell) end
end

function Kernel:pipeline()
  local target, loops = self:buffer(chance(0.7) and "out" or "inout", pick {0, 1, 1, 2, 2, 2, 3}), {}
  for dimension in ipairs(target.shape) do
    target.shape[dimension] = extent_within(loops, 150)
    loops[dimension] = {low = 1, high = target.shape[dimension]}
  end
  self:produce(target)
end

-- A matrix product or a convolution, perhaps with a nest that consumes its result.
function Kernel:contraction(sizes)
  local m, n, k = pick {4, 5, 7, 8, 8, 9, 12, 16}, pick {3, 4, 7, 8, 8, 11, 16}, pick {3, 4, 6, 7, 8, 9, 12}
  if sizes then m, n, k = table.unpack(sizes) end
  local has_consumer, input_type = chance(0.25), sizes and pick {"f16", "bf16", "f32"}
  local target = self:buffer(has_consumer and "temporary" or chance(0.75) and "out" or "inout", 2, sizes and "f32")
  if has_consumer then
    local result, loops = self:buffer("out", 2), {}
    local consumer = self:nest(result, 0)
    for _, extent in ipairs {m, n} do enter(consumer, loops, self:loop(extent, loops, true), consumer.parallel) end
    local indices = plain_indices(loops)
    write(consumer, 2, "%s = max(%s + %s, 0)", access(result, indices), access(target, indices),
      self:load(loops, consumer))
    table.insert(consumer.reads, target.name)
  end
  local nest, loops = self:nest(target, 0), {}
  local i = variable(enter(nest, loops, self:loop(m, loops, true), nest.parallel))
  local j = variable(enter(nest, loops, self:loop(n, loops, true), nest.parallel))
  local cell = access(target, {i, j})
  if target.role ~= "inout" then write(nest, 2, "%s = 0", cell) end
  local p = variable(enter(nest, loops, self:loop(k, loops, sizes or chance(0.7)), nest.reduction))
  local factors = {}
  for position, indices in ipairs {{i, p}, {p, j}} do
    if not sizes and chance(0.12) then indices = {i, combined(p, pick {1, 2}, j)} end
    if chance(0.2) then indices = {indices[2], indices[1]} end
    local buffer = self:buffer(chance(self.constness) and "const" or "in", 2, input_type)
    factors[position] = access(buffer, indices)
    table.insert(nest.reads, buffer.name)
  end
  local update = not sizes and chance(0.1) and pick(UPDATES) or "+"
  write(nest, 3, "%s %s= %s %s %s", cell, update, factors[1], not sizes and chance(0.1) and "+" or "*", factors[2])
  nest.is_contraction, nest.is_tensor = true, sizes ~= nil
end

function Kernel:tensor_product()
  self:contraction {pick {16, 16, 20}, pick {8, 8, 11, 16}, pick {16, 16, 19, 32}}
end

-- Statements at any depth that update arrays in place.
function Kernel:in_place_block(nest, loops, depth)
  for _ = 1, #loops == 0 and 1 or pick {1, 1, 1, 2, 2, 3} do
    if #loops < nest.depth and (#loops == 0 or chance(0.75)) then
      local loop = self:loop(extent_within(loops, #loops == 0 and nest.depth > 2 and 4 or 200), loops)
      write(nest, depth, "%s", loop.header)
      self:in_place_block(nest, with(loops, loop), depth + 1)
    else
      local branches = chance(0.15) and {("if %s:"):format(condition(loops)), random.maybe(0.4, "else:")} or {false}
      for _, branch in ipairs(branches) do
        local target = pick(nest.own)
        if branch then write(nest, depth, "%s", branch) end
        local cell = access(target, random_indices(#target.shape, loops, nest.wildness))
        local update = chance(0.5) and "" or pick(UPDATES)
        write(nest, depth + (branch and 1 or 0), "%s %s= %s", cell, update, self:value(loops, nest, 1))
      end
    end
  end
end

function Kernel:in_place()
  local own = {self:buffer("inout", pick {1, 2, 2}), chance(0.5) and self:buffer("inout", pick {0, 1, 2, 2}) or nil}
  for _ = 1, pick {1, 1, 2} do
    local nest = self:nest(own[1], pick {0.1, 0.3, 0.5})
    nest.own, nest.depth = own, pick {1, 2, 2, 2, 3}
    self:in_place_block(nest, {}, 0)
  end
end

-- Sweeps over one array in time, as a stencil makes.
function Kernel:sweeps()
  local grid, size = self:buffer("inout", 1), math.random(4, 18)
  local other = chance(0.6) and self:buffer("inout", 1) or grid
  local nest = self:nest(grid, 0)
  write(nest, 0, "%s", self:loop(math.random(2, 5), {}, true).header)
  for _, pair in ipairs(other == grid and {{grid, grid}} or {{other, grid}, {grid, other}}) do
    local loop = self:loop(size, {}, true)
    local function cell(buffer, offset) return access(buffer, {shifted(variable(loop), offset)}) end
    write(nest, 1, "%s", loop.header)
    write(nest, 2, "%s = %s - %s", cell(pair[1], 1), cell(pair[2], math.random(0, 1)), cell(pair[2], math.random(1, 2)))
  end
end

-- For each row, reductions into temporaries of the row's own and then a map, as softmax has.
function Kernel:rows()
  local input, output = self:buffer("in", 2), self:buffer(chance(0.8) and "out" or "inout", 2)
  local nest, outer, width = self:nest(output, 0), {}, pick {3, 7, 8, 16, 19, 32, 33, 48, 64, 70}
  local row, previous = enter(nest, outer, self:loop(math.random(1, 4), {}, true), nest.parallel), "1"
  nest.reads, nest.row_loops = {input.name}, {}
  for stage = pick {1, 2, 2}, 0, -1 do
    local loop, update = self:loop(width, {}, true), pick(UPDATES)
    local indices = plain_indices {row, loop}
    local term = ("%s - %s"):format(access(input, indices), previous)
    previous = self:name("TUVW")
    if stage > 0 then
      write(nest, 1, "buffer %s: %s", previous, self.type)
      write(nest, 1, "%s = %s", previous, IDENTITIES[update])
    end
    write(nest, 1, "%s", loop.header)
    write(nest, 2, "%s %s= %s", stage > 0 and previous or access(output, indices), stage > 0 and update or "", term)
    table.insert(nest.row_loops, loop.name)
  end
end

local function declaration(buffer)
  local shape = #buffer.shape > 0 and "[" .. table.concat(buffer.shape, ", ") .. "]" or ""
  return ("%s: %s%s"):format(buffer.name, buffer.type, shape)
end

function Kernel:text()
  local parameters, lines = {}, {}
  for _, buffer in ipairs(self.buffers) do
    if buffer.role == "temporary" then
      lines[#lines + 1] = "  buffer " .. declaration(buffer)
    else
      parameters[#parameters + 1] = (buffer.role == "in" and "" or buffer.role .. " ") .. declaration(buffer)
    end
  end
  for _, nest in ipairs(self.nests) do table.move(nest.lines, 1, #nest.lines, #lines + 1, lines) end
  return ("kernel fuzz(%s):\n%s\n"):format(table.concat(parameters, ", "), table.concat(lines, "\n"))
end

local FORMS = {
  "pipeline", "pipeline", "pipeline", "pipeline", "contraction", "contraction", "contraction", "contraction",
  "in_place", "in_place", "in_place", "in_place", "sweeps", "rows",
}

local function attempt()
  local self = setmetatable({
    buffers = {}, nests = {}, counts = {}, type = pick(MAIN_TYPES), temporaries_left = pick {0, 0, 1, 1, 2},
    constness = pick {0, 0, 0, 0.6},
  }, Kernel)
  self[_G.tensorize and chance(0.04) and "tensor_product" or pick(FORMS)](self)
  for _, buffer in ipairs(self.buffers) do
    local size = 1
    for _, extent in ipairs(buffer.shape) do size = size * extent end
    if size > (buffer.is_pending and 300 or 1500) then return nil end
    if buffer.is_pending then self:produce(buffer) end
  end
  return self
end

-- Returns a kernel's text, and its nests in program order.
function kernels.random()
  local made
  repeat made = attempt() until made
  return made:text(), made.nests
end

return kernels
