-- The current program as a tree, for schedules that work on any kernel: `require "loopwright.outline"`.
local outline = {}

---@class OutlineAccess
---@field buffer string
---@field indices string[] as printed; none for a scalar
---@field writes boolean

---@class OutlineNode
---@field kind "program"|"loop"|"if"|"once"|"assign"
---@field parent? OutlineNode
---@field children OutlineNode[]
---@field name? string of a loop
---@field extent? integer of a loop, where it is constant
---@field binding? string of a loop
---@field accesses? OutlineAccess[] of an assignment, its target first

---@param list string indices, or the loops of one line
---@return string[] parts cut at the commas that no bracket holds
function outline.parts_of(list)
  local parts = {}
  for part in list:gsub("%b()", function(group) return (group:gsub(",", "\0")) end):gmatch("[^,]+") do
    parts[#parts + 1] = part:gsub("\0", ","):match("^%s*(.-)%s*$")
  end
  return parts
end

local function accesses_in(text, is_buffer)
  local accesses = {}
  for name, after in text:gmatch("%f[%w_]([%a_][%w_]*)()") do
    if is_buffer[name] and text:sub(after, after) ~= "(" then
      local indices = outline.parts_of(text:match("^%[(.-)%]", after) or "")
      accesses[#accesses + 1] = {buffer = name, indices = indices, writes = #accesses == 0}
    end
  end
  return accesses
end

local function add_child(parent, node)
  node.parent, node.children = parent, {}
  table.insert(parent.children, node)
  return node
end

-- Adds what a line of the program says under `parent`, and returns the node that the lines below it belong to.
local function add_line(parent, text, loops_here, is_buffer)
  for _, loop in ipairs(loops_here or {}) do
    parent = add_child(parent, {kind = "loop", name = loop.name, extent = loop.extent, binding = loop.binding})
  end
  if loops_here then return parent end
  if text:find(":$") then return add_child(parent, {kind = text == "once:" and "once" or "if"}) end
  if text:find("=") then add_child(parent, {kind = "assign", accesses = accesses_in(text, is_buffer)}) end
end

---Declarations and barriers are left out, and an `else` is an `if` of its own.
---@return OutlineNode program
---@return table<string, OutlineNode> loops by name
function outline.read()
  local loops_on, is_buffer = {}, {}
  for _, loop in ipairs(loops()) do
    loops_on[loop.line] = loops_on[loop.line] or {}
    table.insert(loops_on[loop.line], loop)
  end
  for _, buffer in ipairs(buffers()) do is_buffer[buffer.name] = true end
  local program, line = {kind = "program", children = {}}, 0
  local owner_at = {[2] = program}
  for indent, text in ir():gmatch("( *)([^\n]*)\n") do
    line = line + 1
    if line > 1 and owner_at[#indent] then
      owner_at[#indent + 2] = add_line(owner_at[#indent], text, loops_on[line], is_buffer)
    end
  end
  local by_name = {}
  for _, loop in ipairs(outline.collect(program, "loop")) do by_name[loop.name] = loop end
  return program, by_name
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

---@param name string
---@return table? buffer its entry in buffers()
function outline.buffer(name)
  for _, buffer in ipairs(buffers()) do
    if buffer.name == name then return buffer end
  end
end

---@param access OutlineAccess
---@param loop string
---@return number stride in elements from one iteration to the next; math.huge if the loop moves between rows
function outline.stride(access, loop)
  local variable = "%f[%w_]" .. loop .. "%f[^%w_]"
  for dimension, index in ipairs(access.indices) do
    if index:find(variable) then
      return dimension < #access.indices and math.huge or tonumber(index:match("%f[%w_](%d+) %* " .. variable)) or 1
    end
  end
  return 0
end

---@param loop string
---@return "independent"|"reduction"|"sequential" kind by the dependences that the loop carries
function outline.kind_of(loop)
  local _, carried = assert(dry_run(deps, loop))
  for _, dependence in ipairs(carried) do
    if dependence.kind ~= "reduction" then return "sequential" end
  end
  return #carried > 0 and "reduction" or "independent"
end

return outline
