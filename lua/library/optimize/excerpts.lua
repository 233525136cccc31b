-- Cuts some nests out of the program, as a kernel of their own. Plans are compared on that, since the rest of the
-- program may not run on a GPU yet, and since each step on it is then as quick as the nests are small.
local outline = require "loopwright.outline"

local excerpts = {}

local function lines_of(text)
  local lines = {}
  for line in text:gmatch("([^\n]*)\n") do lines[#lines + 1] = line end
  return lines
end

local function words_in(text)
  local is_there = {}
  for word in text:gmatch("[%a_][%w_]*") do is_there[word] = true end
  return is_there
end

---@param members OutlineNode[] outermost statements that follow each other
---@return string text a kernel whose parameters include each temporary that they share with others
function excerpts.text(members)
  local program = outline.current()
  local lines, statements = lines_of(ir()), program.statement.body
  local header, inside, outside = table.concat(lines, "\n", 1, statements[1].line - 1), {}, {}
  for position, statement in ipairs(statements) do
    local is_member = statement.line >= members[1].statement.line and statement.line <= members[#members].statement.line
    local part, following = is_member and inside or outside, statements[position + 1]
    if statement.kind ~= "buffer" then
      table.move(lines, statement.line, following and following.line - 1 or #lines, #part + 1, part)
    end
  end
  local body, own, shared = table.concat(inside, "\n"), {}, {}
  local is_inside, is_outside = words_in(body), words_in(table.concat(outside, "\n"))
  for _, statement in ipairs(statements) do
    if statement.kind == "buffer" and is_inside[statement.name] and is_outside[statement.name] then
      shared[#shared + 1] = ", inout " .. lines[statement.line]:match("buffer ([^@]*)")
    elseif statement.kind == "buffer" and is_inside[statement.name] then
      own[#own + 1] = lines[statement.line] .. "\n"
    end
  end
  -- An output may be read here that another nest has written.
  header = header:gsub("%f[%w_]out ", "inout "):match("^(.*)%):")
  return ("%s%s):\n%s%s\n"):format(header, table.concat(shared), table.concat(own), body)
end

return excerpts
