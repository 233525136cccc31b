-- What runs in the processes that tests/fuzz/campaign.lua starts.
local judge = require "tests.fuzz.judge"
local kernels = require "tests.fuzz.kernels"
local moves = require "tests.fuzz.moves"
local plans = require "tests.fuzz.plans"
local random = require "tests.fuzz.random"

local player = {}

-- Past this, every step is slow, and shows nothing that a smaller program would not.
local LONGEST_PROGRAM = 9000

local LANDMARKS = {
  {"@ block", "blocks"}, {"barrier", "barriers"}, {"register%(", "registers across phases"}, {"slotted", "slots"},
  {"@ async", "asynchronous copies"}, {" reduce", "reduce loops"}, {"@ mma", "tensor cores"}, {"once:", "once"},
}

local function play(session, nests, sample)
  local function try(step)
    if #session.text < LONGEST_PROGRAM then return session:try(step) end
  end
  local function wander(most)
    for _ = 1, math.random(0, most) do try(moves.random()) end
  end
  local distraction = random.pick {0, 0, 0.1, 0.3}
  local function try_call(name, ...)
    if random.chance(distraction) then wander(2) end
    if _G[name] and (...) ~= nil or name == "reuse_shared" and _G[name] then return try(moves.call(name, ...)) end
  end
  local has_planned = false
  for _, nest in ipairs(random.shuffled(nests)) do
    local plan = random.chance(0.65) and plans.choose(nest)
    if plan then plan(nest, try_call) end
    has_planned = has_planned or plan
  end
  wander(has_planned and 8 or 30)
  for _, landmark in ipairs(LANDMARKS) do
    if session.text:find(landmark[1]) then judge.say("reached", landmark[2]) end
  end
  if random.chance(sample) then session:check_back_end("cpu") end
  if random.chance(2 * sample) and session:runs_on_gpu() and player.has_gpu() then session:check_back_end("gpu") end
end

local has_gpu

function player.has_gpu()
  if has_gpu == nil then has_gpu = gpu() and select(2, dry_run(doctor)).NVRTC or false end
  return has_gpu
end

-- Plays a random session for each seed. `sample` is the share of them that also go through the C back end;
-- twice that share of those with GPU loops go through the GPU.
function player.explore(first_seed, last_seed, sample)
  -- The hook that looks out for Ctrl-C halves the evaluator's speed, and this process is short-lived.
  debug.sethook()
  for seed = first_seed, last_seed do
    math.randomseed(seed)
    local text, nests = kernels.random()
    judge.session(seed, text, function(session) play(session, nests, sample) end)
  end
  judge.say("done")
end

-- Plays a session that has been written down: {seed, kernel, steps}.
function player.replay(case)
  judge.session(case.seed, case.kernel, function(session)
    for _, step in ipairs(case.steps) do
      local on = step:match("^%-%- on the (%a+)")
      if not on then
        session:try(step)
      elseif on == "cpu" or session:runs_on_gpu() then
        session:check_back_end(on)
      end
    end
  end)
  judge.say("done")
end

return player
