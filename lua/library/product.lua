-- What the commands that schedule products share. A product is found by the names of its three loops, and its result
-- and factors are the accesses inside the loop of the sum. That loop may hold several products, as SwiGLU's does.
local loopwright = require "loopwright"
local outline = require "loopwright.outline"

local product = {}

---@class Product
---@field results string[] a buffer for each statement
---@field factors OutlineAccess[] from left to right; one that several statements share comes once
---@field reads table<integer, integer> for a factor whose buffer is another's too, the option `read` of cache_read
---@field is_scratch boolean true if the sums are built in temporaries that serve every row or column in turn

local function add_factors(found, reads)
  local is_listed, spellings, counts = {}, {}, {}
  for _, read in ipairs(reads) do spellings[read.buffer] = (spellings[read.buffer] or 0) + 1 end
  for _, read in ipairs(reads) do
    local text = read.buffer .. "[" .. table.concat(read.indices, ",")
    counts[read.buffer] = (counts[read.buffer] or 0) + 1
    if is_listed[text] then
      found.reads[is_listed[text]] = nil
    else
      table.insert(found.factors, read)
      is_listed[text] = #found.factors
      found.reads[#found.factors] = spellings[read.buffer] > 1 and counts[read.buffer] or nil
    end
  end
end

---@param i string the loop over rows
---@param j string over columns
---@param k string over the terms of the sum
---@return Product
function product.find(i, j, k)
  local _, by_name = outline.current()
  for _, name in ipairs {i, j, k} do
    if not by_name[name] then
      error(('there is no loop %q; name the rows, the columns and the sum, as in {loops={"i", "j", "k"}}'):format(name))
    end
  end
  local found, reads = {results = {}, factors = {}, reads = {}}, {}
  local assignments = outline.collect(by_name[k], "assign")
  for position = 1, math.max(1, #assignments) do
    local accesses = assignments[position] and assignments[position].accesses or {}
    local count = #reads
    for read = 2, #accesses do reads[#reads + 1] = #accesses[read].indices > 0 and accesses[read] or nil end
    if #reads < count + 2 then
      error(("the body of %s is not a product such as C[i, j] += A[i, k] * B[k, j]"):format(k))
    end
    found.results[position] = accesses[1].buffer
  end
  add_factors(found, reads)
  local result = assignments[1].accesses[1]
  found.is_scratch = outline.buffers()[result.buffer].role == "temporary"
    and (outline.stride(result, i) == 0 or outline.stride(result, j) == 0)
  return found
end

---Gives each element of each result a scratch sum of its own, if they all share one so far.
---@param found Product
---@param k string
function product.privatize_scratch(found, k)
  if not found.is_scratch then return end
  local _, by_name = outline.current()
  local inner = outline.outer_loop(by_name[k])
  for position, result in ipairs(found.results) do
    if inner and dry_run(privatize, result, inner.name) then
      found.results[position] = privatize(result, inner.name)
    end
  end
end

---@param i string the loop over rows
---@return string[] batch the independent loops round it that are not bound yet, outermost first
function product.find_batch(i)
  local _, by_name = outline.current()
  local batch, outer = {}, outline.outer_loop(by_name[i])
  while outer and not outer.binding and outline.kind_of(outer.name) == "independent" do
    table.insert(batch, 1, outer.name)
    outer = outline.outer_loop(outer)
  end
  return batch
end

-- The loops that come after the product's columns in the body of its rows.
local function find_later_passes(j)
  local _, by_name = outline.current()
  local passes = {}
  for _, sibling in ipairs(by_name[j] and by_name[j].parent.kind == "loop" and outline.following(by_name[j]) or {}) do
    passes[#passes + 1] = sibling.kind == "loop" and sibling or nil
  end
  return passes
end

-- What some passes along a row reduce into.
local function find_row_results(passes)
  local is_result = {}
  for _, pass in ipairs(passes) do
    for _, assignment in ipairs(outline.kind_of(pass.name) == "reduction" and outline.collect(pass, "assign") or {}) do
      local target = assignment.accesses[1]
      if assignment.statement.operator ~= "=" and outline.stride(target, pass.name) == 0 then
        is_result[target.buffer] = true
      end
    end
  end
  return loopwright.keys(is_result)
end

---@class ProductNames
---@field loops string[] the rows, the columns and the sum
---@field factors string[]
---@field reads table<integer, integer> as a Product has them
---@field has_rows boolean[] for each factor, true if it goes with the result's rows and false if with its columns
---@field results string[]
---@field found Product? nil if the sum holds anything but plain products
---@field is_scratch boolean
---@field row_results string[] what the columns are reduced into; if anything, a block must walk along them
---@field follows_memory boolean true if gathered tiles are laid out as their factors are
---@field keeps_rows boolean true if later passes reduce the rows, each of which must then lie in one tile
---@field type string the factors' element type
---@field element_bytes integer

---Reads the options `loops` and `buffers` of a tensor-core command, and gives a scratch sum to each element.
---@param options table
---@return ProductNames
function product.prepare(options)
  local i, j, k = table.unpack(options.loops or {"i", "j", "k"})
  local is_plain, found = pcall(product.find, i, j, k)
  local a, b, c = table.unpack(options.buffers or {"A", "B", "C"})
  local names = {
    loops = {i, j, k}, factors = {a, b}, reads = a == b and {1, 2} or {}, has_rows = {true, false}, results = {c},
    found = is_plain and found or nil, is_scratch = is_plain and found.is_scratch,
    follows_memory = options.gather == "as stored",
  }
  if names.is_scratch then product.privatize_scratch(found, k) end
  if is_plain and not options.buffers then
    names.reads = found.reads
    for position, factor in ipairs(found.factors) do
      names.factors[position], names.has_rows[position] = factor.buffer, outline.stride(factor, i) > 0
    end
  end
  if names.is_scratch or is_plain and not options.buffers then names.results = found.results end
  local first = outline.buffers()[names.factors[1]]
  if not first then
    error(("there is no buffer %q; name the factors and the result with the option `buffers`"):format(a))
  end
  names.type, names.element_bytes = first.type, first.element_bytes
  local later = find_later_passes(j)
  names.keeps_rows = #find_row_results(later) > 0
  names.row_results = find_row_results {select(2, outline.current())[j], table.unpack(later)}
  -- A scratch sum starts afresh in each column, and is no result of the row.
  for position = #names.row_results, 1, -1 do
    for _, result in ipairs(names.results) do
      if names.row_results[position] == result then table.remove(names.row_results, position) end
    end
  end
  return names
end

---Gives each product a nest of its own, since each will be one instruction.
---@param names ProductNames
---@param loop string the outermost of an instruction's three loops
---@return string[] loops that loop in each nest
function product.separate(names, loop)
  if #names.results == 1 then return {loop} end
  local separated = {fission(loop)}
  note("Each product gets a nest of its own, the size of one instruction.")
  return separated
end

---Whether a factor's rows run along one of a product's loops, with no gaps, from a start that no other moves.
---@param factor OutlineAccess
---@param loop string
---@param loops string[] the product's three
---@return boolean
function product.runs_straight(factor, loop, loops)
  local last = factor.forms[#factor.forms]
  for _, other in ipairs(loops) do
    if other ~= loop and outline.weight(last, other) then return false end
  end
  for _, term in ipairs(last.terms or {}) do
    if outline.weight({coefficients = {}, terms = {term}}, loop) then
      return term.operator == "%" and term.coefficient == 1
    end
  end
  return last.coefficients[loop] == 1
end

---Lays out a gathered tile: as a row-major matrix, or with `gather="as stored"` the way that its factor's rows run.
---@param names ProductNames
---@param position integer
---@param side string[] the loops within a tile's rows or columns, whichever the factor goes with
---@param terms string[] those within a tile's terms
---@return string[][] by the option of that name for cache_read
---@return boolean along_sum true if the terms come last
---@return boolean is_straight false if the lanes should take neighbouring elements, and not 16 bytes each
function product.gathering(names, position, side, terms)
  local along_sum, is_straight = names.has_rows[position], true
  local factor = names.follows_memory and names.found and names.found.factors[position]
  if factor and factor.buffer == names.factors[position] and #factor.forms > 0 then
    local own = names.loops[names.has_rows[position] and 1 or 2]
    along_sum = not outline.weight(factor.forms[#factor.forms], own)
    is_straight = product.runs_straight(factor, along_sum and names.loops[3] or own, names.loops)
  end
  return along_sum and {side, terms} or {terms, side}, along_sum, is_straight
end

---Keeps the results of a reduction along the product's rows with the lanes that hold those rows.
---@param names ProductNames
---@param at string the loop over tiles of rows
function product.hold_row_results(names, at)
  if names.keeps_rows then
    place(names.results, "fragment")
    note("A tile holds whole rows, so they stay in registers for every later pass.")
    local _, by_name = outline.current()
    for _, loop in ipairs(outline.collect(by_name[at], "loop")) do
      local body = #loop.children == 1 and loop.children[1].kind == "if" and loop.children[1] or loop
      if loop.statement.origin and not loop.binding and #body.children > 1 and #outline.collect(loop, "loop") > 1 then
        fission(loop.name)
        note("Each pass is made over all the rows before the next.")
      end
    end
  end
  for _, name in ipairs(names.row_results) do
    local is_global = outline.buffers()[name].space == "global"
    if is_global then cache_write(name, {at = at, space = "fragment"}) else place(name, "fragment") end
    note("The lanes that have a row's sums reduce them by shuffles, so the product never reaches memory.")
  end
end

---@param whole integer
---@param part integer
---@param what string what `whole` is, for the message
---@return integer parts
function product.divide(whole, part, what)
  if whole % part ~= 0 then error(("%s, %d, must be a multiple of %d"):format(what, whole, part)) end
  return whole // part
end

return product
