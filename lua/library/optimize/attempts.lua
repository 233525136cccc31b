-- How optimize takes steps: a plan at a time, all of it or none, and each step with a note that says why.
local native = require "loopwright.native"
local plans = require "loopwright.autoschedule.plans"

local attempts = {}

---Gives a note to each step since `first` that has none.
---@param first integer a step on the way to the current one
---@param why string
function attempts.explain(first, why)
  native.note_since(first, why)
end

---Takes a plan's steps if all are accepted, as autoschedule does.
---@param why string the note for those that have none of their own
---@param plan function
---@param ... any its arguments
---@return boolean taken
function attempts.try(why, plan, ...)
  local first = here()
  if not plans.attempt(plan, ...) then return false end
  attempts.explain(first, why)
  return true
end

---As `try`, for one step that cannot be inexact. It is all or nothing by itself, so it needs no dry run.
---@param why string
---@param command function
---@param ... any its arguments
---@return boolean taken
function attempts.try_step(why, command, ...)
  local is_taken = pcall(command, ...)
  if is_taken then note(why) end
  return is_taken
end

---As `try`, for a plan that has been rehearsed. Should it fail after all, its steps are left on a branch.
---@param why string
---@param plan function
---@return boolean taken
function attempts.take(why, plan)
  local first = here()
  local is_taken = pcall(plans.take_checked, plan)
  attempts.explain(first, why)
  if not is_taken then jump(first) end
  return is_taken
end

return attempts
