-- Prints the command table as definitions for the Lua language server.
local completion = require "loopwright.completion"
local loopwright = require "loopwright"

-- The types of parameters and options, by their names in the signatures. Others take any value. A name that
-- means something else in one command is also given after that command's.
local TYPES = {}
for kind, names in pairs {
  string = "loop buffer statement path name text format axis type instruction architecture arch old new at across " ..
    "before after space tail on cubin title",
  integer = "count factor parts slots elements dim vector stages seed width height BM BN BK TM TN",
  boolean = "reduce expand interleave async full all take",
  ["string|string[]"] = "loops",
  ["integer|integer[]"] = "factors",
  ["integer[]"] = "order",
  ["function"] = "body",
  table = "tune.space",
} do
  for name in names:gmatch("%S+") do TYPES[name] = kind end
end

-- With no program loaded, the prompt's completion offers just the fixed words for a place in a call. They are
-- suggestions: any string passes.
local function type_of(name, typed)
  local kinds, kind = {}, TYPES[typed:match("[%w_]+") .. "." .. name] or TYPES[name] or "any"
  if kind == "string" then
    for _, word in ipairs(select(2, assert(dry_run(completion.complete, typed .. '"'))).matches) do
      kinds[#kinds + 1] = ("%q"):format(word)
    end
  end
  kinds[#kinds + 1] = kind
  return table.concat(kinds, "|")
end

-- The names before any table of options, as Lua would take them.
local function parameters_of(command)
  local names, seen = {}, {}
  for name in command.signature:gsub("^[%w_]+", ""):gsub("%b{}", ""):gmatch("[%w_.]+") do
    name = name == "function" and "body" or seen[name] and "other_" .. name or name
    names[#names + 1], seen[name] = name, true
  end
  return names
end

local function define(command)
  local names, typed = parameters_of(command), command.name .. "("
  local annotations = {}
  for position, name in ipairs(names) do
    local is_required = name == "..." or position == 1 and command.topic == "transform"
    annotations[position] = ("---@param %s%s %s"):format(name, is_required and "" or "?", type_of(name, typed))
    typed = typed .. "nil, "
  end
  if #command.options > 0 then
    print(("\n---@class loopwright.%s_options"):format(command.name))
    for _, option in ipairs(command.options) do
      print(("---@field %s? %s"):format(option, type_of(option, ("%s{%s="):format(typed, option))))
    end
    names[#names + 1] = "options"
    annotations[#annotations + 1] = ("---@param options? loopwright.%s_options"):format(command.name)
  end
  local prose = ("%s.\n\n%s\n\n```lua\n%s\n```"):format(command.summary:gsub("^%l", string.upper):gsub("%.$", ""),
    command.description, (command.example:gsub("\n+$", "")))
  print("\n---" .. prose:gsub("\n", "\n---"))
  for _, annotation in ipairs(annotations) do print(annotation) end
  print(("---@return any ...\nfunction %s(%s) end"):format(command.name, table.concat(names, ", ")))
end

print("---@meta _\n-- The commands of loopwright, for the Lua language server. Made from the program's command table.")
for _, command in ipairs(loopwright.commands()) do define(command) end
