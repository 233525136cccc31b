-- Takes the steps of one session, and holds each against the promise. It writes a line for each event as it
-- happens, so that whoever reads them knows what was under way if this process dies:
--
--   @session SEED KERNEL    @step LUA    @accepted    @refused WHY    @rejected WHY
--   @reached WHAT           @ran SIDE    @failed KIND WHY             @done
--
-- Each program is compared with the one before it, so a step that claims to be exact is held to every bit even
-- after others have reassociated. A kernel with run-time sizes is judged at each of several sets of their values,
-- which are called its instances.
local data = require "tests.fuzz.data"
local evaluator = require "tests.fuzz.evaluator"
local rounding = require "tests.fuzz.rounding"
local sizes = require "tests.fuzz.sizes"

local judge = {}

-- What ends the text of a step that is known to be legal.
judge.DEMANDED = " -- must be accepted"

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

local function set_of(list)
  local set = {}
  for _, item in ipairs(list) do set[item] = true end
  return set
end

-- These ask for nothing that could be illegal in a program with no fault.
local HARMLESS = set_of {"sync", "simplify", "rename"}

-- What may not be renamed.
local FIXED_NAMES = {"parameter", "part of the instruction"}

-- These leave every access where it was in the order of execution, on its thread, so they can cause no race.
local ORDER_KEEPING = set_of {"split", "peel", "unroll", "skew", "shift"}

-- These may add zeroes to a sum, which turns -0 into +0, or leave them out.
local UNGUARDING = {"unguard", "trim", "optimize()", "schedule_matmul", "tensor_matmul", "hopper_matmul"}

-- What a message has when it comes from a fault in the product, and not from a judgement of the step.
local INTERNAL = {"internal", "attempt to ", "bad argument", "stack overflow", "(null)", "assertion failed"}

local function has_any(text, pieces)
  for _, piece in ipairs(pieces) do
    if text:find(piece, 1, true) then return true end
  end
  return false
end

-- The kernel at one set of sizes: {source, seed, sizes, parameters, drawn}, and the `result` of the current program.
local Instance = {}
Instance.__index = Instance

-- Returns the instances of a program that was made from the kernel `source`.
local function instances_of(source, text, seed)
  local instances = {}
  for position, values in ipairs(sizes.samples(text, sizes.given(source), seed)) do
    instances[position] = setmetatable({
      source = source, seed = seed, sizes = values, parameters = evaluator.parameters(source, values), drawn = {},
    }, Instance)
  end
  return instances
end

function Instance:fail(kind, text)
  fail(kind, next(self.sizes) and ("%s, at %s"):format(text, sizes.text(self.sizes)) or text)
end

-- Returns the inputs of one kind, which are drawn only once.
function Instance:inputs(kind)
  local key = (kind.are_integers and "integers" or "reals") .. (kind.has_specials and " and specials" or "")
  self.drawn[key] = self.drawn[key] or data.draw(self.source, self.parameters, self.seed, kind)
  self.drawn[key].sizes = self.sizes
  return self.drawn[key]
end

-- Returns a program's results on one kind of data.
function Instance:evaluate(text, kind)
  local result, problem = evaluator.run(text, self:inputs(kind))
  return result or self:fail("bounds", problem)
end

local function agree(x, y, type, strictness)
  if strictness == "definedness" or x ~= x and y ~= y then return true end
  if x == y then return x ~= 0 or strictness ~= "bits" or 1 / x == 1 / y end
  return (strictness == "nearly" or strictness == "roughly") and rounding.is_close(x, y, type, strictness)
end

-- Returns where outputs, listed like the parameters, first differ; or nil. `strictness` is "bits"; "values", for
-- which -0 equals +0; "nearly" or "roughly", for functions; or "definedness". Any NaN equals any other.
function Instance:difference(wanted, got, strictness)
  for position, parameter in ipairs(self.parameters) do
    local a, b = wanted[position], got[position]
    for element = 1, (parameter.role == "out" or parameter.role == "inout") and parameter.size or 0 do
      local x, y = a[element], b[element]
      if x and (x ~= y or x == 0) and not (y and agree(x, y, parameter.type, strictness)) then
        return ("element %d of %s is %s, not %s"):format(element - 1, parameter.name, y or "undefined", x)
      end
    end
  end
end

-- Ends the session with a failure of this kind if the outputs differ.
function Instance:require_same(kind, wanted, got, strictness)
  local difference = self:difference(wanted, got, strictness)
  if difference then self:fail(kind, difference) end
end

-- Returns true if some step on the way to the current program has said that it reassociates or rounds.
local function has_owned_up()
  for _, taken in ipairs(steps()) do
    if taken.current then return taken.reassociated or taken.rounded end
  end
end

local function compiled(step)
  return assert(load("return " .. step, "=step"))
end

-- Returns true if a step says that it reassociates or rounds. The tree of steps tells only whether any step so far
-- has, so the step is taken again on a fresh load.
local function owns_up(before, step)
  local succeeded, answer = dry_run(function()
    kernel(before)
    compiled(step)()
    return has_owned_up()
  end)
  if not succeeded then fail("reload", "the step fails once the program has been read back: " .. tostring(answer)) end
  return answer
end

-- Small integers give equal results in any order, for as long as they keep every sum exact.
function Session:check_on_integers(instance, before)
  for _, has_specials in ipairs {false, self.kind.has_specials or nil} do
    local kind = {are_integers = true, has_specials = has_specials}
    local wanted, got = instance:evaluate(before, kind), instance:evaluate(self.text, kind)
    local is_exact = wanted.is_exact and got.is_exact
    instance:require_same("result", wanted.arrays, got.arrays, is_exact and "values" or "definedness")
    if not is_exact then say("reached", "a reassociation that no exact inputs could test") end
  end
end

-- Requires the results to be what they were before the step, as nearly as the step says that they are.
function Session:check_result(instance, before, step)
  local previous = instance.result
  instance.result = instance:evaluate(self.text, self.kind)
  if instance.result == previous then return end
  local difference = instance:difference(previous.arrays, instance.result.arrays,
    has_any(step, UNGUARDING) and "values" or "bits")
  if not difference then return end
  -- What `approximate` rounds is rounded only on a GPU, so here it has no excuse.
  if step == "" or step:find("^approximate") or not owns_up(before, step) then instance:fail("result", difference) end
  local name, type = step:match('^precision%("([%w_]+)", "(%w+)"')
  if not name then return self:check_on_integers(instance, before) end
  local wanted, got = rounding.without_precision(before, self.text, name, type)
  instance:require_same("precision", instance:evaluate(wanted, self.kind).arrays,
    instance:evaluate(got, self.kind).arrays, "bits")
end

-- `vary` takes all the steps again, at sizes that no earlier program had. So its result is compared with the kernel as
-- it was written, as nearly as all those steps together allow.
function Session:check_variation()
  self.instances = instances_of(self.source, self.text, self.seed)
  for _, instance in ipairs(self.instances) do
    instance.result = instance:evaluate(self.text, self.kind)
    local difference = instance:difference(instance:evaluate(self.source, self.kind).arrays, instance.result.arrays,
      self.has_unguarded and "values" or "bits")
    if difference and not has_owned_up() then instance:fail("result", difference) end
    if difference then self:check_on_integers(instance, self.source) end
  end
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

local function is_plain_loop(name)
  for _, loop in ipairs(loops()) do
    if loop.name == name then return not loop.binding end
  end
end

local function check_refusal(step, message)
  local name, is_refusal = step:match("^[%w_]+"), message:find("refused:", 1, true)
  if has_any(message, INTERNAL) then fail("internal", message) end
  if step:find(judge.DEMANDED, 1, true) then fail("demand", message) end
  if is_refusal and HARMLESS[name] and not (name == "rename" and has_any(message, FIXED_NAMES)) then
    fail("refusal", message)
  end
  if ORDER_KEEPING[name] and message:find("there is a race") and is_plain_loop(step:match('"(.-)"')) then
    fail("witness", message)
  end
end

-- A step may widen a loop or a cache to the whole range of a run-time size. Past this many iterations of one
-- statement, evaluating the program would look like a hang.
local MOST_ITERATIONS = 300000

local function iterations_of(statements)
  local most = 1
  for _, statement in ipairs(statements or {}) do
    local extent = statement.extent or statement.usual_extent or 1
    most = math.max(most, extent * iterations_of(statement.body), iterations_of(statement.otherwise))
  end
  return most
end

local function is_too_large(text)
  return text:find(": size in ") and text:find("\n.*%d%d%d%d") and iterations_of(tree().body) > MOST_ITERATIONS
end

-- Takes a step, given as Lua. Returns true and its results, or false if it was not accepted.
function Session:try(step)
  say("step", step)
  local results = table.pack(pcall(compiled(step)))
  local before = self.text
  self.text = ir()
  if not results[1] then
    local message = tostring(results[2]):gsub("^step:1: ", "")
    say(message:find("refused:", 1, true) and "refused" or "rejected", message:match("[^\n]*"))
    if self.text ~= before then fail("changed", "the step failed, yet changed the program: " .. message) end
    check_refusal(step, message)
    return false
  end
  say("accepted")
  if step:find("^optimize") and results[2] then fail("internal", results[2]) end
  self.has_unguarded = self.has_unguarded or has_any(step, UNGUARDING)
  if self.text ~= before then
    if is_too_large(self.text) then
      self:check_text()
      say("reached", "a program too large to evaluate")
      error(Stop)
    elseif step:find("^vary%(") then
      self:check_variation()
    else
      for _, instance in ipairs(self.instances) do self:check_result(instance, before, step) end
    end
    self:check_text()
  end
  return table.unpack(results, 1, results.n)
end

local function without_place(message)
  return (message:gsub("^%S+:%d+: ", ""))
end

-- Returns the values that an instance gives to the current program's run-time sizes, by name.
function Session:run_time_sizes(instance)
  local values = {}
  for _, size in ipairs(sizes.declared(self.text)) do values[size.name] = instance.sizes[size.name] end
  return values
end

-- Returns the outputs that a back end gives on one kind of data, listed like the parameters.
function Session:run(instance, on, kind)
  local inputs, got = self:run_time_sizes(instance), {}
  for position, parameter in ipairs(instance.parameters) do
    inputs[parameter.name] = parameter.role ~= "out" and instance:inputs(kind)[position] or nil
  end
  local succeeded, outputs, clamped = pcall(eval, inputs, {on = on})
  if not succeeded then instance:fail(on, without_place(outputs)) end
  -- The count is that of the kernel as it was loaded, which `vary` loads anew.
  if self.loaded:find("\n +let ") and not next(sizes.given(self.source)) then
    local wanted = instance:evaluate(self.loaded, kind).clamped
    if clamped ~= wanted then instance:fail("clamps", ("eval counts %s, not %d"):format(clamped, wanted)) end
    if wanted > 0 then say("reached", "a run that clamps an index") end
  end
  for position, parameter in ipairs(instance.parameters) do
    got[position] = #parameter.shape == 0 and {outputs[parameter.name]} or outputs[parameter.name]
  end
  return got
end

function Session:compare_back_end(instance, on, has_specials)
  local is_reordered = on == "gpu" and rounding.is_reordered_on_gpu(self.text)
  local kind = {are_integers = is_reordered, has_specials = has_specials}
  local is_known = not is_reordered and has_specials == self.kind.has_specials
  local wanted = is_known and instance.result or instance:evaluate(self.text, kind)
  local strictness = rounding.of_functions(self.source, self.text, on, has_specials)
  if is_reordered then strictness = strictness == "bits" and wanted.is_exact and "values" or "definedness" end
  -- A run whose values cannot be compared still shows races and stray accesses.
  instance:require_same(on, wanted.arrays, self:run(instance, on, kind), strictness)
  if strictness == "definedness" and not has_specials then say("reached", "a run with no values to compare") end
end

-- Runs the program on the "interpreter", the "cpu" or the "gpu", on plain data and on data with special values.
function Session:check_back_end(on)
  say("step", "-- on the " .. on)
  say("ran", on)
  if on == "gpu" and _G.estimate then
    local succeeded, result = pcall(estimate)
    if not (succeeded and result.ms > 0 and result.ms < math.huge) then
      fail("estimate", "there is no modelled time: " .. tostring(succeeded and result.ms or result))
    end
  end
  for _, instance in ipairs(self.instances) do
    self:compare_back_end(instance, on, false)
    self:compare_back_end(instance, on, true)
  end
  if on == "interpreter" then self:check_the_check() end
end

-- The evaluator has found the program right, so the product's own `check` must raise no alarm. It is given the ragged
-- sizes, unless one is zero: it turns empty arrays down.
function Session:check_the_check()
  local instance = self.instances[#self.instances]
  for _, value in pairs(instance.sizes) do instance = value == 0 and self.instances[1] or instance end
  local values = self:run_time_sizes(instance)
  local succeeded, message = pcall(check, {on = "interpreter", sizes = next(values) and values})
  if not succeeded then instance:fail("check", without_place(message)) end
end

-- Returns true if the program has GPU loops and no findings.
function Session:runs_on_gpu()
  return (self.text:find("@ block") or self.text:find("@ thread") or self.text:find("@ warp")) and #findings() == 0
end

-- Loads a kernel, and calls `play` with the session. Nothing is kept afterwards. Returns whether all went well.
function judge.session(seed, text, play)
  say("session", seed .. " " .. text)
  evaluator.forget()
  local succeeded, problem = dry_run(function()
    local loaded, message = pcall(kernel, text, sizes.given(text))
    if not loaded or first_fault() then fail("load", loaded and first_fault() or message) end
    local self = setmetatable({
      seed = seed, source = text, loaded = ir(), text = ir(), instances = instances_of(text, text, seed),
      kind = {has_specials = seed % 5 < 2},
    }, Session)
    -- The first program is the text as it was written, so that what loading does to it is judged too.
    for _, instance in ipairs(self.instances) do
      instance.result = instance:evaluate(text, self.kind)
      self:check_result(instance, text, "")
    end
    self:check_text()
    play(self)
  end)
  if not succeeded and problem ~= Stop then say("failed", "fuzzer " .. tostring(problem)) end
  return succeeded
end

return judge
