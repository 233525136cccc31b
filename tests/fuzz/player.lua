-- What runs in the processes that tests/fuzz/batch.lua starts: it plays sessions, and chooses those that are worth
-- a compile.
local judge = require "tests.fuzz.judge"
local kernels = require "tests.fuzz.random_kernels"
local moves = require "tests.fuzz.random_moves"
local plans = require "tests.fuzz.random_plans"
local random = require "tests.fuzz.random"
local sizes = require "tests.fuzz.sizes"

local player = {}

-- Past this, every step is slow, and shows nothing that a smaller program would not.
local LONGEST_PROGRAM = 9000

-- What a program may have: a pattern, a name, and how much it adds to the worth of a run on each back end.
local LANDMARKS = {
  {"@ block", "blocks", gpu = 0.1}, {"barrier", "barriers", gpu = 0.3}, {"once:", "once", cpu = 0.1, gpu = 0.1},
  {"register%(", "registers across phases", gpu = 0.2}, {"slotted", "slots", gpu = 0.2},
  {"@ async", "asynchronous copies", gpu = 0.6}, {"@ [%w.]+ reduce", "reduce loops", gpu = 0.6},
  {"@ wgmma", "wgmma", gpu = 1}, {"@ tma", "copies by TMA", gpu = 1}, {"specialized", "producer warps", gpu = 1},
  {"@ mma", "tensor cores", gpu = 1}, {"@ vector", "vector loops", cpu = 0.6, gpu = 0.2},
  {"select%(", "selects", cpu = 0.6, gpu = 0.4}, {"@ parallel", "parallel loops", cpu = 0.2},
  {"@ register", "register buffers", cpu = 0.2}, {"@ local", "local buffers", cpu = 0.2},
  {": size in ", "run-time sizes", cpu = 0.1, gpu = 0.4}, {"\n +let ", "indices from data", cpu = 0.1, gpu = 0.4},
  {", [%w_]+ m[ai][xn]= ", "paired extrema", cpu = 0.3, gpu = 0.4},
  {", [%w_]+%b[] m[ai][xn]= ", "paired extrema in arrays", cpu = 0.3, gpu = 0.4},
  {"@ thread.x scan", "scans over threads", gpu = 1}, {"fast_%w+%(", "fast forms", gpu = 0.5},
  {": u%d", "unsigned integers", cpu = 0.2, gpu = 0.2}, {": e%dm%d", "8-bit floats", cpu = 0.2, gpu = 0.2},
  {" [&|^] ", "bit operators", cpu = 0.2, gpu = 0.2},
}

-- Follows a plan for some nests. Returns whether there was one.
local function follow_plans(nests, try, wander)
  local distraction, is_as_planned = random.pick {0, 0, 0, 0.1, 0.3}, true
  -- A step is a transform's name and its arguments, or a whole call. One that lacks its loop is left out.
  local function take(ending, name, ...)
    if random.chance(distraction) then wander(2) end
    if not name:find("(", 1, true) and select("#", ...) > 0 and (...) == nil then return end
    local step = name:find("(", 1, true) and name or moves.call(name, ...)
    local results = table.pack(try(step .. (is_as_planned and distraction == 0 and ending or "")))
    -- A buffer that is too narrow to swizzle changes nothing that follows.
    is_as_planned = is_as_planned and (results[1] or name == "swizzle")
    return table.unpack(results, 2, results.n)
  end
  local side, is_in_one_block, eagerness = random.pick {"cpu", "gpu"}, random.chance(0.4), random.pick {0.5, 0.9, 1}
  local has_planned = false
  for _, nest in ipairs(random.shuffled(nests)) do
    local plan = random.chance(eagerness) and plans.choose(nest, side)
    if plan then
      nest.is_in_one_block = is_in_one_block
      plan(nest, function(...) return take("", ...) end, function(...) return take(judge.DEMANDED, ...) end)
      has_planned, is_as_planned = true, false
    end
  end
  return has_planned
end

local has_gpu

-- Returns true if there is a GPU, and NVRTC to compile for it.
function player.has_gpu()
  if has_gpu == nil then has_gpu = gpu() and select(2, dry_run(doctor)).NVRTC or false end
  return has_gpu
end

-- Each accepted step earns each back end a share of a compile, its rate. A program that is worth much is compiled
-- as soon as one has been earned, and a dull one only when this many more have gone unspent.
local PATIENCE = 5

-- Nearly all of a session's cost is the optimiser's, and grows with the program. One of this length, in characters,
-- loses up to the whole worth of a good one.
local COSTLY_LENGTH = {cpu = 600, gpu = 2500}

-- One session in this many ends on the interpreter, which needs no compile.
local INTERPRETER_PERIOD = 23

local function visit_back_ends(session, credit)
  local worth = {cpu = 0, gpu = 0}
  for _, landmark in ipairs(LANDMARKS) do
    if session.text:find(landmark[1]) then
      judge.say("reached", landmark[2])
      worth.cpu, worth.gpu = worth.cpu + (landmark.cpu or 0), worth.gpu + (landmark.gpu or 0)
    end
  end
  if session.seed % INTERPRETER_PERIOD == 0 then session:check_back_end("interpreter") end
  for _, side in ipairs {"cpu", "gpu"} do
    local cost = #session.text / COSTLY_LENGTH[side] * math.random()
    local is_due = credit[side] > PATIENCE * math.max(0, 0.5 + cost - worth[side])
    if is_due and (side == "cpu" or session:runs_on_gpu() and player.has_gpu()) then
      credit[side] = credit[side] - 1
      session:check_back_end(side)
    end
  end
end

-- `fixed_sizes` are those that were given at load, though the kernel is right for their whole ranges.
local function play(session, nests, fixed_sizes, rates, credit)
  local function try(step)
    if #session.text >= LONGEST_PROGRAM then return false end
    local results = table.pack(session:try(step))
    for side, rate in pairs(results[1] and rates or {}) do credit[side] = credit[side] + rate end
    return table.unpack(results, 1, results.n)
  end
  local function wander(most)
    for _ = 1, math.random(0, most) do try(moves.random()) end
  end
  if random.chance(0.03) then
    try("autoschedule()")
    wander(8)
  elseif random.chance(0.04) then
    try(random.pick {"optimize()", "optimize{reassociate=false}"} .. judge.DEMANDED)
    wander(random.pick {0, 0, 6})
  elseif follow_plans(nests, try, wander) then
    -- A schedule as planned is what people run, and what compilers optimise hardest.
    wander(random.pick {0, 0, 4, 16})
  else
    wander(30)
  end
  for _, size in ipairs(fixed_sizes) do
    try(moves.call("vary", size.name, size.from, size.to, {step = size.step > 1 and size.step or nil}))
    wander(2)
  end
  if random.chance(0.15) then try(random.pick {"sync()", "simplify()"}) end
  visit_back_ends(session, credit)
end

-- Plays a random session for each seed. `rates` has, for the "cpu" and the "gpu", how many sessions should go
-- through that back end for each accepted step.
function player.explore(first_seed, last_seed, rates)
  -- The hook that looks out for Ctrl-C halves the evaluator's speed, and this process is short-lived.
  debug.sethook()
  collectgarbage("incremental", 400)
  local credit = {cpu = 0, gpu = 0}
  for seed = first_seed, last_seed do
    math.randomseed(seed)
    local text, nests = kernels.random()
    local fixed_sizes = random.chance(0.3) and sizes.declared(text) or {}
    if #fixed_sizes > 0 then text = sizes.fixed(text) end
    judge.session(seed, text, function(session) play(session, nests, fixed_sizes, rates, credit) end)
  end
  judge.say("done")
end

-- Plays sessions that have been written down, each {seed, kernel, steps}, up to the first that fails
-- after it has loaded.
function player.replay(cases)
  debug.sethook()
  for _, case in ipairs(cases) do
    local has_loaded = false
    local has_passed = judge.session(case.seed, case.kernel, function(session)
      has_loaded = true
      for _, step in ipairs(case.steps) do
        local on = step:match("^%-%- on the (%a+)")
        if not on then
          session:try(step)
        elseif on ~= "gpu" or session:runs_on_gpu() then
          session:check_back_end(on)
        end
      end
    end)
    if not has_passed and has_loaded then break end
  end
  judge.say("done")
end

return player
