-- Random kernels that stay in bounds and read nothing undefined, in several forms. Consumers are made first, and a
-- buffer is as large as its accesses need; then each temporary gets a nest that writes the whole of it.
local draft = require "tests.fuzz.draft"
local indirect_forms = require "tests.fuzz.indirect_forms"
local masked_forms = require "tests.fuzz.masked_forms"
local operator_forms = require "tests.fuzz.operator_forms"
local random = require "tests.fuzz.random"
local running_forms = require "tests.fuzz.running_forms"

local chance, pick = random.chance, random.pick
local access, enter, write = draft.access, draft.enter, draft.write
local combined, shifted, variable = draft.combined, draft.shifted, draft.variable
local condition, extent_within = draft.condition, draft.extent_within
local plain_indices = draft.plain_indices

local kernels = {}

-- Each form takes a draft, and adds nests to it.
local forms = {}
for _, others in ipairs {indirect_forms, masked_forms, operator_forms, running_forms} do
  for name, form in pairs(others) do forms[name] = form end
end

local function with(list, item)
  local result = table.move(list, 1, #list, 1, {})
  result[#result + 1] = item
  return result
end

-- Writes every element of a buffer whose shape is settled: a map, or a reduction.
local function produce(self, target)
  local nest, loops = self:nest(target, pick {0, 0.15, 0.4}), {}
  target.is_pending = false
  for dimension, extent in ipairs(target.shape) do
    enter(nest, loops, self:loop(extent, loops, true, target.sizes[dimension]), nest.parallel)
  end
  local cell = access(target, plain_indices(loops))
  if #loops > 0 and chance(0.5) then
    return write(nest, #loops, "%s = %s", cell, self:value(loops, nest, 2))
  end
  local operator, outer = draft.operator(), #loops
  local start = chance(0.2) and "3" or draft.start(operator, target.type)
  if target.role ~= "inout" then write(nest, outer, "%s = %s", cell, start) end
  for count = 1, pick {1, 1, 2} do
    local extent = count == 1 and outer < 2 and chance(0.4) and math.random(20, 70) or extent_within(loops, 500)
    enter(nest, loops, self:loop(extent, loops), nest.reduction)
  end
  local is_guarded = chance(0.1)
  if is_guarded then write(nest, #loops, "if %s:", condition(loops)) end
  local function term() return self:value(loops, nest, 1) end
  write(nest, #loops + (is_guarded and 1 or 0), "%s", draft.update(cell, operator, term))
  if chance(0.15) then write(nest, outer, "%s = max(%s, 0) + 1", cell, cell) end
end

-- Adds an output of random shape, and the nests that produce it.
function forms.pipeline(self)
  local target, loops = self:buffer(chance(0.7) and "out" or "inout", pick {0, 1, 1, 2, 2, 2, 3}), {}
  for dimension in ipairs(target.shape) do
    target.shape[dimension] = extent_within(loops, 150)
    loops[dimension] = {low = 1, high = target.shape[dimension]}
  end
  produce(self, target)
end

-- Returns a list, a matrix, or an image with a few channels. Compilers unroll short loops whole and vectorise the
-- loop round them, so both short and long extents matter at each depth, and so do whole vectors and warps.
local function map_shape()
  return pick {
    {pick {3, 19, 32, 48, 64, 64, 100, 128, 128, 256}},
    {pick {2, 5, 8, 9, 18, 20, 24}, pick {3, 4, 8, 16, 16, 19, 32, 32, 33, 40}},
    {math.random(18, 21), pick {16, 32, 32, 33}},
    {math.random(2, 4), pick {5, 8, 9, 12, 15, 16}, pick {2, 3, 4, 4, 8}},
  }
end

-- Writes a cell by way of a scratch scalar or a small scratch array, which each iteration fills before it reads.
local function through_scratch(self, nest, loops, cell, value)
  local depth, extent = #loops, random.maybe(0.65, pick {2, 2, 3, 4})
  local scratch = self:scratch(nest, depth, extent, chance(0.35))
  if not extent then
    write(nest, depth, "%s = %s", scratch, value())
    return write(nest, depth, "%s = %s * %s - %s", cell, scratch, scratch, value())
  end
  if chance(0.5) then
    for position = 0, extent - 1 do write(nest, depth, "%s[%d] = %s", scratch, position, value()) end
  else
    local loop = self:loop(extent, {}, true, false)
    write(nest, depth, "%s", loop.header)
    write(nest, depth + 1, "%s[%s] = %s + index(%s)", scratch, loop.name, value(), loop.name)
  end
  local other = chance(0.5) and (" - %s[%d]"):format(scratch, math.random(0, extent - 1)) or ""
  write(nest, depth, "%s = %s[%s %% %d]%s", cell, scratch, pick(loops).name, extent, other)
end

-- Adds element-wise nests over arrays of one shape, each of which may read what those before it wrote.
function forms.maps(self)
  local shape, sources, nests, count = map_shape(), {}, {}, pick {1, 1, 1, 2, 2, 3}
  for stage = 1, count do
    local role = stage < count and chance(0.3) and "temporary" or chance(0.8) and "out" or "inout"
    local target = self:buffer(role, #shape)
    local nest, loops, indices = self:nest_over(target, shape)
    local function source()
      local buffer = chance(0.35) and nests[1] and sources[#sources] or chance(0.25) and pick(sources)
      if not buffer then
        buffer = self:buffer("in", #shape)
        table.insert(sources, 1, buffer)
      end
      table.insert(nest.reads, buffer.name)
      return buffer
    end
    local function load() return access(source(), indices) end
    local function value()
      local roll = math.random(10)
      if roll <= 4 then return draft.select_on_data(load) end
      if roll <= 7 then return draft.padded(chance(0.7) and self:buffer("in", #shape) or source(), indices) end
      if roll == 8 then return ("%s(%s, %s)"):format(pick {"min", "max"}, load(), load()) end
      return ("(%s %s %s)"):format(load(), pick {"+", "-", "*"}, chance(0.5) and load() or "3")
    end
    local cell = access(target, indices)
    if chance(0.25) then
      through_scratch(self, nest, loops, cell, value)
    else
      write(nest, #loops, "%s %s= %s", cell, target.role == "inout" and pick {"", "+", "max"} or "", value())
    end
    nest.is_map, nests[stage], sources[#sources + 1] = true, nest, target
  end
  self.nests = nests
end

-- One loop over each row feeds several accumulators: outputs, or scalars that are stored afterwards.
function forms.statistics(self)
  local shape = pick {{}, {math.random(2, 11)}, {math.random(2, 11)}, {math.random(2, 11)}, {2, math.random(2, 5)}}
  local input, accumulators = self:buffer("in", #shape + 1, self.type), {}
  for position = 1, pick {1, 1, 2, 2, 3} do
    accumulators[position] = {buffer = self:buffer(pick {"out", "inout"}, #shape, self.type)}
  end
  local nest, loops, indices = self:nest_over(accumulators[1].buffer, shape)
  local outer = #loops
  for _, accumulator in ipairs(accumulators) do
    accumulator.operator = chance(0.3) and pick {"max", "min"} or draft.operator()
    accumulator.cell = access(accumulator.buffer, indices)
    if accumulator.buffer.role == "out" then
      if chance(0.3) then
        accumulator.output = accumulator.cell
        accumulator.cell = self:scratch(nest, outer, nil, outer > 0 and chance(0.4))
      end
      write(nest, outer, "%s = %s", accumulator.cell, draft.start(accumulator.operator, self.type))
    end
  end
  local loop = enter(nest, loops, self:loop(pick {4, 7, 8, 16, 19, 32, 32, 33, 48, 64}, {}, true), nest.reduction)
  local element, weights = access(input, plain_indices(loops)), nil
  local function term()
    if chance(0.6) then return element end
    weights = weights or self:buffer("in", 1, self.type)
    local weight = access(weights, {variable(loop)})
    if chance(0.75) then return ("%s * %s"):format(element, pick {element, weight}) end
    return draft.select_on_data(function() return pick {element, weight} end)
  end
  local is_guarded = chance(0.2)
  if is_guarded then write(nest, #loops, "if %s:", condition(loops)) end
  for _, accumulator in ipairs(accumulators) do
    write(nest, #loops + (is_guarded and 1 or 0), "%s", draft.update(accumulator.cell, accumulator.operator, term))
  end
  for _, accumulator in ipairs(accumulators) do
    if accumulator.output then write(nest, outer, "%s = %s", accumulator.output, accumulator.cell) end
  end
  nest.reads = {input.name, weights and weights.name}
  nest.is_plain_reduction = not is_guarded and #accumulators == 1 and not accumulators[1].output
end

-- Adds a recurrence along each row, in a scratch scalar that is declared inside the rows' loop or outside it.
function forms.recurrence(self)
  local input, output = self:buffer("in", 2), self:buffer("out", 2)
  local nest, loops = self:nest_over(output, {math.random(2, 12)})
  local state = self:scratch(nest, 1, nil, chance(0.7))
  write(nest, 1, "%s = %d", state, math.random(0, 1))
  enter(nest, loops, self:loop(math.random(2, 12), loops, true), {})
  local indices = plain_indices(loops)
  write(nest, 2, pick {"%s = %s - %s", "%s = max(%s, %s)", "%s = %s + 2 * %s"}, state, access(input, indices), state)
  write(nest, 2, "%s = %s", access(output, indices), state)
  nest.reads = {input.name}
end

-- Adds the nest that reads a product: a bias and a ReLU, more or less.
local function consume(self, product, shape)
  local result = self:buffer("out", 2)
  local nest, loops, indices = self:nest_over(result, shape)
  write(nest, 2, "%s = max(%s + %s, 0)", access(result, indices), access(product, indices), self:load(loops, nest))
  table.insert(nest.reads, product.name)
end

-- Adds a matrix product or a convolution, perhaps with a nest that consumes its result. The sum may be kept in a
-- scalar, the second factor may be the first, and a second product may share the first factor. With `sizes` and a
-- type for the factors, it is one that tensor cores can take.
function forms.contraction(self, sizes, input_type)
  local m, n, k = pick {4, 5, 7, 8, 8, 9, 12, 16}, pick {3, 4, 7, 8, 8, 11, 16}, pick {3, 4, 6, 7, 8, 9, 12}
  if sizes then m, n, k = table.unpack(sizes) end
  -- These products are slow to evaluate even once, so fewer of them get run-time sizes.
  if sizes and chance(0.6) then self.variability = 0 end
  local variant = pick {"plain", "plain", "plain", "plain", "consumed", "consumed", "scalar", "square", "twin"}
  local type = sizes and (input_type == "i8" and "i32" or "f32")
  local target = self:buffer(variant == "consumed" and "temporary" or chance(0.75) and "out" or "inout", 2, type)
  if variant == "consumed" then consume(self, target, {m, n}) end
  local nest, loops, indices = self:nest_over(target, {m, n})
  local cells = {access(target, indices)}
  if variant == "scalar" then cells[1] = self:scratch(nest, 2, nil, false, target.type) end
  if variant == "twin" then
    local twin = self:buffer(target.role, 2, target.type)
    cells[2], nest.twin = access(twin, indices), twin.name
  end
  for _, cell in ipairs(cells) do
    if target.role ~= "inout" or variant == "scalar" then write(nest, 2, "%s = 0", cell) end
  end
  local is_usual = sizes ~= nil or chance(0.55)
  local i, j = table.unpack(indices)
  local p = variable(enter(nest, loops, self:loop(k, loops, is_usual or chance(0.4)), nest.reduction))
  local function factor(subscripts, buffer)
    if not is_usual and chance(0.25) then subscripts = {i, combined(p, pick {1, 2}, j)} end
    if not buffer and chance(0.2) then subscripts = {subscripts[2], subscripts[1]} end
    if not buffer then
      buffer = self:buffer(chance(self.constness) and "const" or "in", 2, input_type)
      table.insert(nest.reads, buffer.name)
    end
    return access(buffer, subscripts), buffer
  end
  local first, first_buffer = factor {i, p}
  for _, cell in ipairs(cells) do
    local second = variant == "square" and factor({j, p}, first_buffer) or factor {p, j}
    local function term() return ("%s %s %s"):format(first, not is_usual and chance(0.2) and "+" or "*", second) end
    write(nest, 3, "%s", is_usual and cell .. " += " .. term() or draft.update(cell, draft.operator(), term))
  end
  if variant == "scalar" then write(nest, 2, "%s = %s", access(target, indices), cells[1]) end
  nest.is_contraction, nest.is_tensor, nest.variant = true, sizes ~= nil, is_usual and variant or nil
end

-- Adds a matrix product of sizes and a type that suit tensor cores.
function forms.tensor_product(self)
  local sizes = {pick {16, 16, 16, 20, 32}, pick {8, 8, 11, 16, 16, 24}, pick {16, 16, 19, 32, 40, 48}}
  forms.contraction(self, sizes, pick {"f16", "f16", "f16", "bf16", "f32", "i8"})
end

-- Adds a product whose rows are multiples of 16 bytes, as TMA needs.
function forms.aligned_product(self)
  forms.contraction(self, {pick {3, 8, 12}, pick {4, 8, 12}, pick {8, 12, 20, 28}}, pick {"f32", "f32", "f64"})
  for _, nest in ipairs(self.nests) do nest.is_tensor, nest.is_aligned = nil, nest.is_tensor end
end

-- Statements at any depth that update arrays in place.
local function in_place_block(self, nest, loops, depth)
  for _ = 1, #loops == 0 and 1 or pick {1, 1, 1, 2, 2, 3} do
    if #loops < nest.depth and (#loops == 0 or chance(0.75)) then
      local loop = self:loop(extent_within(loops, #loops == 0 and nest.depth > 2 and 4 or 200), loops)
      write(nest, depth, "%s", loop.header)
      in_place_block(self, nest, with(loops, loop), depth + 1)
    else
      local branches = chance(0.15) and {("if %s:"):format(condition(loops)), random.maybe(0.4, "else:")} or {false}
      for _, branch in ipairs(branches) do
        local target = pick(nest.own)
        if branch then write(nest, depth, "%s", branch) end
        local cell = access(target, self:subscripts(target, loops, nest))
        local function term() return self:value(loops, nest, 1) end
        local statement = chance(0.5) and cell .. " = " .. term() or draft.update(cell, draft.operator(), term)
        write(nest, depth + (branch and 1 or 0), "%s", statement)
      end
    end
  end
end

-- Adds nests that update one or two arrays in place, and so have dependences.
function forms.in_place(self)
  local own = {self:buffer("inout", pick {1, 2, 2}), chance(0.5) and self:buffer("inout", pick {0, 1, 2, 2}) or nil}
  for _ = 1, pick {1, 1, 2} do
    local nest = self:nest(own[1], pick {0.1, 0.3, 0.5})
    nest.own, nest.depth = own, pick {1, 2, 2, 2, 3}
    in_place_block(self, nest, {}, 0)
  end
end

-- Adds sweeps over an array in time, as a stencil makes.
function forms.sweeps(self)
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

-- Adds a nest that, for each row, reduces into temporaries of the row's own and then maps, as softmax does.
function forms.rows(self)
  local input, output = self:buffer("in", 2), self:buffer(chance(0.8) and "out" or "inout", 2)
  local nest, outer, width = self:nest(output, 0), {}, pick {3, 7, 8, 16, 19, 32, 33, 48, 64, 70}
  local row, previous = enter(nest, outer, self:loop(math.random(1, 4), {}, true), nest.parallel), "1"
  nest.reads, nest.row_loops = {input.name}, {}
  for stage = pick {1, 2, 2}, 0, -1 do
    local loop, operator = self:loop(width, {}, true), draft.operator()
    local indices = plain_indices {row, loop}
    local term = ("%s - %s"):format(access(input, indices), previous)
    if stage > 0 then
      previous = self:scratch(nest, 1, nil, chance(0.15))
      write(nest, 1, "%s = %s", previous, draft.start(operator, self.type))
    end
    write(nest, 1, "%s", loop.header)
    write(nest, 2, "%s", stage > 0 and draft.update(previous, operator, function() return term end)
      or access(output, indices) .. " = " .. term)
    table.insert(nest.row_loops, loop.name)
  end
end

-- Each form with its weight. A tensor product takes many times as long to evaluate as the others.
local WEIGHTS = {
  {"pipeline", 18}, {"contraction", 18}, {"in_place", 14}, {"maps", 20}, {"statistics", 16}, {"rows", 5},
  {"sweeps", 3}, {"recurrence", 2}, {"tensor_product", 5}, {"aligned_product", 4},
  {"gather", 4}, {"scatter", 5}, {"segments", 4}, {"extrema", 7}, {"scan", 8}, {"stencils", 8}, {"bits", 4},
  {"functions", 5}, {"masked", 5},
}

-- If set, every kernel has this form, or one of several that commas part.
kernels.form = os.getenv("FUZZ_FORM")

local function attempt()
  local self = draft.new()
  local chosen = {}
  for name in (kernels.form or ""):gmatch("[^,]+") do chosen[#chosen + 1] = name end
  forms[pick(chosen) or random.weighted(WEIGHTS)](self)
  for _, buffer in ipairs(self.buffers) do
    local size = 1
    for _, extent in ipairs(buffer.shape) do size = size * extent end
    if size > (buffer.is_pending and 300 or 1500) then return nil end
    if buffer.is_pending then produce(self, buffer) end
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
