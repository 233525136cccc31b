-- Takes the steps of one session, and holds each against the promise. It writes a line for each event as it
-- happens, so that whoever reads them knows what was under way if this process dies:
--
--   @session SEED KERNEL    @step LUA    @accepted    @refused WHY    @rejected WHY
--   @reached WHAT           @failed KIND WHY          @done
local arithmetic = require "tests.fuzz.arithmetic"
local evaluator = require "tests.fuzz.evaluator"

local judge = {}

local Session = {}
Session.__index = Session

-- What Session's functions raise to end a session, having said why.
local Stop = {}

local function say(event, text)
  io.stdout:write("@", event, " ", (text or ""):gsub("\n", "\1"), "\n"):flush()
end
judge.say = say

local function fail(kind, text)
  say("failed", kind .. " " .. text)
  error(Stop)
end

-- Inputs come from a generator of their own, so that a session has the same ones when it is replayed.
local function make_inputs(parameters, seed, are_integers)
  local inputs = {}
  for position, parameter in ipairs(parameters) do
    local state, list, fit = seed * 7919 + parameter.name:byte(), {}, arithmetic.fit[parameter.type]
    local is_float = arithmetic.is_float(parameter.type)
    for element = 1, parameter.size do
      state = state * 6364136223846793005 + 1442695040888963407
      local whole = (state >> 61) - 4
      whole = whole < 0 and whole or whole + 1
      if are_integers then
        list[element] = is_float and whole + 0.0 or whole
      else
        list[element] = fit(is_float and (state >> 30) / 2 ^ 32 - 2 or (state >> 56) - 128)
      end
    end
    inputs[position] = list
  end
  return inputs
end

function Session:draw(are_integers)
  self.are_integers, self.inputs = are_integers, make_inputs(self.parameters, self.seed, are_integers)
  local problem
  self.expected, problem = evaluator.run(self.original, self.inputs)
  if not self.expected then fail("load", problem) end
end

-- Where outputs, listed like the parameters, first differ; or nil.
function Session:difference(wanted, got)
  for position, parameter in ipairs(self.parameters) do
    local a, b = wanted[position], got[position]
    for element = 1, (parameter.role == "out" or parameter.role == "inout") and parameter.size or 0 do
      local x, y = a[element], b[element]
      if x and x ~= y and (x == x or y == y) then
        return ("element %d of %s is %s, not %s"):format(element - 1, parameter.name, y or "undefined", x)
      end
    end
  end
end

local function may_round_otherwise()
  for _, step in ipairs(steps()) do
    if step.current then return step.reassociated or step.rounded end
  end
end

function Session:evaluate()
  local result, problem = evaluator.run(self.text, self.inputs)
  if not result then fail("bounds", problem) end
  self.result = result
  return self:difference(self.expected.arrays, result.arrays)
end

-- Reals show any change of order. Once a step has owned up to one, integers take over, for as long as they
-- keep every sum exact.
function Session:check_result()
  local difference = self:evaluate()
  if not difference then return end
  if not may_round_otherwise() then fail("result", difference) end
  if not self.are_integers then
    self:draw(true)
    return self:check_result()
  end
  if self.expected.is_exact and self.result.is_exact or difference:find("undefined") then fail("result", difference) end
  say("reached", "an end for want of exact inputs")
  error(Stop)
end

local function first_fault()
  for _, finding in ipairs(findings()) do
    if finding.kind ~= "unfinished" then return finding.message end
  end
end

function Session:check_text()
  local fault = first_fault()
  if fault then fail("fault", fault) end
  local succeeded, text, problem = dry_run(function()
    kernel(self.text)
    return ir(), first_fault()
  end)
  if not succeeded or problem then fail("reload", problem or text) end
  if text ~= self.text then fail("reprint", "the program reads back as:\n" .. text) end
end

-- Takes a step, given as Lua. Returns its results, or nothing if it was not accepted.
function Session:try(step)
  say("step", step)
  local results = table.pack(pcall(assert(load("return " .. step, "=step"))))
  local before = self.text
  self.text = ir()
  if not results[1] then
    local message = tostring(results[2]):gsub("^step:1: ", "")
    say(message:find("refused:", 1, true) and "refused" or "rejected", message:match("[^\n]*"))
    if self.text ~= before then fail("changed", "the step failed, yet changed the program: " .. message) end
    if message:find("internal", 1, true) then fail("internal", message) end
    return
  end
  say("accepted")
  if self.text ~= before then
    self:check_result()
    self:check_text()
  end
  return table.unpack(results, 2, results.n)
end

function Session:check_back_end(on)
  say("step", ('-- on the %s'):format(on))
  -- A GPU combines partial results in an order of its own.
  if on == "gpu" and (self.text:find(" reduce") or self.text:find("@ mma")) then
    self:draw(true)
    self:evaluate()
    if not self.result.is_exact then return end
  end
  local inputs, got = {}, {}
  local parameters = evaluator.parameters(self.text)
  for position, parameter in ipairs(parameters) do
    inputs[parameter.name] = parameter.role ~= "out" and self.inputs[position] or nil
  end
  local succeeded, outputs = pcall(eval, inputs, {on = on})
  if not succeeded then fail(on, (outputs:gsub("^%S+:%d+: ", ""))) end
  for position, parameter in ipairs(parameters) do
    got[position] = #parameter.shape == 0 and {outputs[parameter.name]} or outputs[parameter.name]
  end
  local difference = self:difference(self.result.arrays, got)
  if difference then fail(on, difference) end
  say("reached", "agreement on the " .. on)
end

function Session:runs_on_gpu()
  return (self.text:find("@ block") or self.text:find("@ thread") or self.text:find("@ warp")) and #findings() == 0
end

-- Loads a kernel, and calls `play` with the session. Nothing is kept afterwards.
function judge.session(seed, text, play)
  say("session", seed .. " " .. text)
  evaluator.forget()
  local succeeded, problem = dry_run(function()
    local loaded, message = pcall(kernel, text)
    if not loaded or first_fault() then fail("load", loaded and first_fault() or message) end
    local self = setmetatable({seed = seed, text = ir()}, Session)
    -- The original is the text as it was written, so that what loading does to it is judged too.
    self.original, self.parameters = text, evaluator.parameters(text)
    self:draw(seed % 3 == 0)
    self:check_result()
    self:check_text()
    play(self)
  end)
  if not succeeded and problem ~= Stop then say("failed", "fuzzer " .. tostring(problem)) end
end

return judge
