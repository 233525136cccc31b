-- What the program's C asks of the commands, through session_ask.
local queries = {}

---@param name string a loop's
---@return {deps: table[]?, moves: table[]?, problem: string?} facts what the explorer shows of a picked loop
function queries.loop(name)
  local succeeded, facts = pcall(function() return {deps = deps(name), moves = moves(name)} end)
  return succeeded and facts or {problem = tostring(facts)}
end

---@param architecture string
---@return table[] launches what `compile` says of each, for the cost model
function queries.launches(architecture)
  return compile {arch = architecture}
end

return queries
