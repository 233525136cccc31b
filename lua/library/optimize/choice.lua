-- Chooses among the plans for a nest: by the time model, and then by a GPU's own times if there is leave to take them.
local attempts = require "loopwright.optimize.attempts"
local excerpts = require "loopwright.optimize.excerpts"
local nests = require "loopwright.autoschedule.nests"
local outline = require "loopwright.outline"
local plans = require "loopwright.autoschedule.plans"
local sweeps = require "loopwright.sweep"

local CLEARLY_FASTER = 0.97 -- neither the model nor a short timing can tell less apart

---@class Choice
---@field gpu string? the one to model
---@field seconds number how long may still be spent on timing
---@field finish function takes the steps that will follow every plan
---@field timed integer how many plans have been timed
---@field verdicts table<string, integer|false> what has been chosen, so that a rehearsed choice is not made twice
local Choice = {}
Choice.__index = Choice

local choice = {}

---@param gpu string?
---@param seconds number
---@param finish function
---@return Choice
function choice.new(gpu, seconds, finish)
  return setmetatable({gpu = gpu, seconds = seconds, finish = finish, timed = 0, verdicts = {}}, Choice)
end

local function is_all_bound()
  for _, nest in ipairs(nests.inner_loops(outline.current())) do
    if not nests.any_loop(nest, outline.level) then return false end
  end
  return true
end

-- Returns the milliseconds that a measure gives an excerpt after a plan; or nil if a step or the measure fails.
function Choice:rehearse(text, plan, measure)
  local succeeded, ms = dry_run(function()
    if text then kernel(text) end
    plans.take_checked(plan)
    if not is_all_bound() then autoschedule() end
    self.finish()
    return measure()
  end)
  return succeeded and ms or nil
end

local function least_of(entries, key)
  local best
  for _, entry in ipairs(entries) do
    if entry[key] and (not best or entry[key] < CLEARLY_FASTER * best[key]) then best = entry end
  end
  return best
end

-- Times the entries from the most promising on, while there is time left.
function Choice:measure(text, entries)
  local queue = {table.unpack(entries)}
  table.sort(queue, function(a, b)
    return a.modelled < b.modelled or a.modelled == b.modelled and a.position < b.position
  end)
  for _, entry in ipairs(#queue > 1 and queue or {}) do
    if self.seconds <= 0 then return end
    local start = sweeps.now()
    entry.measured = self:rehearse(text, entry.plan, function() return time({on = "gpu"}).ms end)
    self.seconds, self.timed = self.seconds - (sweeps.now() - start), self.timed + 1
  end
end

-- Returns the position of the best candidate, 0 if the plain mapping is better still, or false if all are refused.
function Choice:judge(text, candidates, may_decline)
  local entries = {}
  for position, plan in ipairs(candidates) do
    local ms = self:rehearse(text, plan, function() return estimate({gpu = self.gpu}).ms end)
    entries[#entries + 1] = ms and {position = position, plan = plan, modelled = ms} or nil
  end
  if #entries == 0 then return false end
  local plain = may_decline and self:rehearse(text, autoschedule, function() return estimate({gpu = self.gpu}).ms end)
  entries[#entries + 1] = plain and {position = 0, plan = autoschedule, modelled = plain} or nil
  self:measure(text, entries)
  return (least_of(entries, "measured") or least_of(entries, "modelled")).position
end

---@class Contest
---@field why string the note for the steps that have none of their own
---@field nest string the outermost loop of the nest
---@field nests? integer how many nests the plans touch, from that one on; by default 1
---@field kind string tells this list of plans from others for the same nests
---@field may_decline? boolean true to take none of them if autoschedule would do better
---@field [integer] function the plans; a tie goes to the earlier

---Takes the fastest of some plans.
---@param contest Contest
---@return boolean settled false if every plan was refused
function Choice:take_fastest(contest)
  if #contest == 0 then return false end
  local nest = nests.find(contest.nest)
  local text = excerpts.text {nest, table.unpack(outline.following(nest), 1, (contest.nests or 1) - 1)}
  local key = contest.kind .. text
  -- An excerpt does not load if it needs a `let` from outside it, and then the whole program has to serve.
  if self.verdicts[key] == nil then
    self.verdicts[key] = self:judge(dry_run(kernel, text) and text or nil, contest, contest.may_decline)
  end
  local position = self.verdicts[key]
  return position == 0 or position and attempts.take(contest.why, contest[position])
end

return choice
