-- The loops and accesses of the current program, for schedules that work on any kernel:
-- `require "loopwright.outline"`.
--
-- An outline is tree() made convenient for asking about nests. Each node knows its parent, an assignment lists its
-- accesses, and the statements that compute nothing are left out.
local native = require "loopwright.native"

local outline = {}

---@class OutlineAccess
---@field buffer string
---@field indices string[] as printed; none for a scalar
---@field forms table[] the same indices as tree() gives them, with their coefficients
---@field writes boolean

---@class OutlineNode
---@field kind "program"|"loop"|"if"|"once"|"assign"
---@field parent? OutlineNode
---@field children OutlineNode[]
---@field statement table what tree() has for the node, with its line and marks
---@field name? string of a loop
---@field extent? integer of a loop, where it is constant, or at the usual values of the run-time sizes
---@field varies? boolean true if a loop's extent depends on a run-time size
---@field longest? integer its greatest extent, once nests.extent_of has worked that out
---@field binding? string of a loop
---@field accesses? OutlineAccess[] of an assignment, its target first

local function add_accesses(accesses, expression)
  if expression.kind == "access" then
    local texts = {}
    for dimension, index in ipairs(expression.indices) do texts[dimension] = index.text end
    accesses[#accesses + 1] =
      {buffer = expression.buffer, indices = texts, forms = expression.indices, writes = #accesses == 0}
  end
  for _, operand in ipairs(expression.operands or {}) do add_accesses(accesses, operand) end
  return accesses
end

---@param assignment table a statement of tree()
---@return OutlineAccess[] accesses its target, and then what it reads from left to right
function outline.accesses_of(assignment)
  local accesses = add_accesses(add_accesses({}, assignment.target), assignment.value)
  if assignment.second_target then
    table.insert(accesses, add_accesses({}, assignment.second_target)[1])
    add_accesses(accesses, assignment.second_value)
  end
  return accesses
end

local function add_child(parent, statement)
  local node = {kind = statement.kind, parent = parent, children = {}, statement = statement}
  table.insert(parent.children, node)
  return node
end

local function add_block(parent, block, by_name)
  for _, statement in ipairs(block) do
    if statement.kind == "assign" then
      add_child(parent, statement).accesses = outline.accesses_of(statement)
    elseif statement.body then
      local node = add_child(parent, statement)
      if statement.kind == "loop" then
        node.name, node.binding = statement.name, statement.binding
        node.extent = statement.extent or statement.usual_extent
        node.varies = statement.usual_extent ~= nil
        by_name[node.name] = node
      end
      add_block(node, statement.body, by_name)
      if statement.otherwise then add_block(add_child(parent, statement), statement.otherwise, by_name) end
    end
  end
end

---Declarations, barriers, commits and waits are left out, and an `else` is an `if` of its own.
---@return OutlineNode program
---@return table<string, OutlineNode> loops by name
function outline.read()
  local program, by_name = {kind = "program", children = {}, statement = tree()}, {}
  add_block(program, program.statement.body, by_name)
  return program, by_name
end

local kept = {}

-- What has been worked out about the current program so far.
local function memory()
  if kept.serial ~= native.serial() then kept = {serial = native.serial(), kinds = {}} end
  return kept
end

---As `read`, but the same tables come back until the program changes, so they must be left as they are.
---@return OutlineNode program
---@return table<string, OutlineNode> loops by name
function outline.current()
  local known = memory()
  if not known.program then known.program, known.by_name = outline.read() end
  return known.program, known.by_name
end

---@return table<string, table> buffers as tree() has them, and not to be changed
function outline.buffers()
  return outline.current().statement.buffers
end

local LEVELS = {
  ["block.x"] = "block", ["block.y"] = "block", ["block.z"] = "block", warp = "warp",
  ["thread.x"] = "thread", ["thread.y"] = "thread", ["thread.z"] = "thread",
}

---@param loop {binding: string?} a loop of an outline, of tree() or of loops()
---@return "block"|"warp"|"thread"|nil level the part of a GPU that runs each iteration, if the loop is bound to one
function outline.level(loop)
  return LEVELS[loop.binding]
end

---@param node OutlineNode
---@param kind string
---@return OutlineNode[] found those of a kind below the node, in program order
function outline.collect(node, kind)
  local found = {}
  local function visit(parent)
    for _, child in ipairs(parent.children) do
      if child.kind == kind then found[#found + 1] = child end
      visit(child)
    end
  end
  visit(node)
  return found
end

---@param node OutlineNode
---@return OutlineAccess[] accesses every access below the node, in program order
function outline.accesses(node)
  local accesses = {}
  for _, assignment in ipairs(outline.collect(node, "assign")) do
    table.move(assignment.accesses, 1, #assignment.accesses, #accesses + 1, accesses)
  end
  return accesses
end

---@param node OutlineNode
---@return OutlineNode? loop the nearest loop round the node
function outline.outer_loop(node)
  repeat node = node.parent until not node or node.kind == "loop"
  return node
end

---@param node OutlineNode
---@return OutlineNode[] siblings those that come after it
function outline.following(node)
  local siblings = node.parent.children
  for position, sibling in ipairs(siblings) do
    if sibling == node then return table.move(siblings, position + 1, #siblings, 1, {}) end
  end
  return {}
end

---@param node OutlineNode
---@return OutlineNode[] loops all those round the node, outermost first
function outline.loops_round(node)
  local loops, loop = {}, outline.outer_loop(node)
  while loop do
    table.insert(loops, 1, loop)
    loop = outline.outer_loop(loop)
  end
  return loops
end

---@param node? OutlineNode by default, the whole program
---@return table<string, {writers: OutlineNode[], readers: OutlineNode[]}> uses for each buffer, the assignments below
---the node that write it and those that read it, once for each read
function outline.uses(node)
  local uses = setmetatable({}, {__index = function(all, name)
    all[name] = {writers = {}, readers = {}}
    return all[name]
  end})
  for _, assignment in ipairs(outline.collect(node or outline.current(), "assign")) do
    for _, access in ipairs(assignment.accesses) do
      table.insert(uses[access.buffer][access.writes and "writers" or "readers"], assignment)
    end
  end
  return uses
end

---@param name string
---@return table? buffer its entry in buffers()
function outline.buffer(name)
  for _, buffer in ipairs(buffers()) do
    if buffer.name == name then return buffer end
  end
end

---@param index table an index of tree()
---@param loop string
---@return integer? weight the size of the loop's coefficient, even inside a division; nil if the index does not use it
function outline.weight(index, loop)
  if index.coefficients[loop] then return math.abs(index.coefficients[loop]) end
  for _, term in ipairs(index.terms or {}) do
    for _, operand in ipairs(term.operands) do
      local weight = outline.weight(operand, loop)
      -- A `let` may land anywhere when what it depends on moves.
      if weight then return term.operator == "let" and math.maxinteger or weight end
    end
  end
end

---@param access OutlineAccess
---@param loop string
---@return number stride in elements from one iteration to the next; math.huge if the loop moves between rows
function outline.stride(access, loop)
  for dimension, index in ipairs(access.forms) do
    local weight = outline.weight(index, loop)
    if weight then return dimension < #access.forms and math.huge or weight end
  end
  return 0
end

local function find_kind(loop)
  local is_known, carried = dry_run(deps, loop)
  -- The loops within an instruction cannot be asked about, or shared out.
  if not is_known and carried:find("refused:", 1, true) then return "sequential" end
  assert(is_known, carried)
  for _, dependence in ipairs(carried) do
    if dependence.kind ~= "reduction" then return "sequential" end
  end
  return #carried > 0 and "reduction" or "independent"
end

---@param loop string
---@return "independent"|"reduction"|"sequential" kind by the dependences that the loop carries
function outline.kind_of(loop)
  local kinds = memory().kinds
  kinds[loop] = kinds[loop] or find_kind(loop)
  return kinds[loop]
end

return outline
