-- Runs random sessions in other processes, so that a crash or a hang is one more failure, and shrinks failures.
local loopwright = require "loopwright"
local moves = require "tests.fuzz.moves"
local test = require "tests.lua.harness"

local campaign = {}

local SESSIONS_IN_BATCH, SECONDS_FOR_BATCH, SECONDS_FOR_REPLAY = 250, 300, 30

local function count(tally, key)
  tally[key] = (tally[key] or 0) + 1
end

local function new_tally()
  return {sessions = 0, total = 0, accepted = {}, refused = {}, rejected = {}, reached = {}, reasons = {}}
end

-- A message without its names and numbers.
local function gist(message)
  return (message:match("[^\n]*"):gsub("`.-`", "_"):gsub("%b[]", ""):gsub("[%w_.#-]*[%d_%u][%w_.#]*", "_")
    :gsub("%f[%w](%l)%1?%f[%W]", "_"):sub(1, 90))
end

local function record_outcome(tally, event, step, text)
  local name = step:match("^[%w_]+")
  count(tally[event], name)
  if event == "accepted" then
    tally.total = tally.total + 1
    if step:find("across=") then count(tally.reached, "pipelines across a loop") end
  else
    count(tally.reasons, name .. ": " .. gist(text:gsub("^" .. name .. ": ", "")))
  end
end

-- Runs a call of tests/fuzz/player.lua, and adds to the tally. Returns the failed cases, each
-- {seed, kernel, steps, kind, message}, and the last seed begun.
local function run_player(options, call, seconds, tally)
  local code = ('%s; require("tests.fuzz.player").%s'):format(options.prelude or "", call)
  -- NVRTC merges neighbouring loads of half-filled caches, and outputs are compared anyway.
  local command = "SOFTGPU_ALLOW_UNWRITTEN=1 timeout -k 5 %d %s run -e %s 2>&1"
  local output, status = test.shell(command:format(seconds, test.quoted(test.program),
    test.quoted(code)))
  local failures, case, is_done, complaints = {}, nil, false, {}
  for line in output:gmatch("[^\n]+") do
    local event, text = line:gsub("\1", "\n"):match("^@(%a+) (.*)")
    if event == "session" then
      case = {seed = tonumber(text:match("%d+")), kernel = text:match(" (.*)"), steps = {}}
      tally.sessions, complaints = tally.sessions + 1, {}
    elseif event == "step" then
      table.insert(case.steps, text)
    elseif event == "failed" then
      case.kind, case.message = text:match("(%a+) (.*)")
      table.insert(failures, case)
    elseif event == "reached" then
      count(tally.reached, text)
    elseif event == "done" then
      is_done = true
    elseif event then
      record_outcome(tally, event, case.steps[#case.steps], text)
    elseif #complaints < 30 then
      table.insert(complaints, line)
    end
  end
  assert(case, output)
  if status ~= 0 then
    table.insert(failures, {
      seed = case.seed, kernel = case.kernel, steps = case.steps,
      kind = is_done and "leak" or status == 124 and "hang" or "crash",
      message = ("exit status %d\n%s"):format(status, table.concat(complaints, "\n")),
    })
  end
  return failures, case.seed
end

-- Plays a case again. Returns it as it failed, which may be at an earlier step; or nil.
function campaign.replay(case, options)
  local call = moves.call("replay", {seed = case.seed, kernel = case.kernel, steps = case.steps})
  return run_player(options or {}, call, SECONDS_FOR_REPLAY, new_tally())[1]
end

local function without(list, first, last)
  return table.move(list, last + 1, #list, first, table.move(list, 1, first - 1, 1, {}))
end

local function lines_of(text)
  local lines = {}
  for line in text:gmatch("[^\n]+") do lines[#lines + 1] = line end
  return lines
end

-- Calls `offer` with each simpler list of steps, and kernel, until it returns true.
local function each_simplification(case, offer)
  for _, size in ipairs {4, 1, 2} do
    for first = #case.steps - size + 1, 1, -size do
      if offer(without(case.steps, first, first + size - 1), case.kernel) then return true end
    end
  end
  for position, step in ipairs(case.steps) do
    for start, option in step:gmatch("()(%a+=)") do
      local shorter = table.move(case.steps, 1, #case.steps, 1, {})
      local rest = step:sub(start + #option):gsub("^%b{}", ""):gsub("^[^,}]*,? ?", "", 1)
      shorter[position] = (step:sub(1, start - 1) .. rest):gsub(", }", "}"):gsub(", {}%)", ")")
      if offer(shorter, case.kernel) then return true end
    end
  end
  local lines = lines_of(case.kernel)
  for first = #lines, 2, -1 do
    local last = first
    while lines[last + 1] and #lines[last + 1]:match("^ *") > #lines[first]:match("^ *") do last = last + 1 end
    if offer(case.steps, table.concat(without(lines, first, last), "\n") .. "\n") then return true end
  end
  for start, group in case.kernel:gmatch("[ (]()(%b())") do
    local masked = group:gsub("%b[]", function(subscripts) return (subscripts:gsub(" ", "\1")) end)
    local left = masked:match("^%((%S+) [-+*/] ")
    local simpler = left and case.kernel:sub(1, start - 1) .. left:gsub("\1", " ") .. case.kernel:sub(start + #group)
    if simpler and offer(case.steps, simpler) then return true end
  end
end

-- A case that fails in the same way, from which no step, option or statement can be dropped.
function campaign.shrink(case, options)
  local tried, deadline = {}, os.time() + 60
  local function offer(steps, kernel)
    local key = kernel .. table.concat(steps, "\n")
    if tried[key] or os.time() > deadline then return false end
    tried[key] = true
    local failure = campaign.replay({seed = case.seed, kernel = kernel, steps = steps}, options)
    if not failure or failure.kind ~= case.kind then return false end
    if not case.message:find("^element") and gist(failure.message) ~= gist(case.message) then return false end
    case = failure
    return true
  end
  repeat until not each_simplification(case, offer)
  return case
end

-- A case as a session that `loopwright run` takes, and back.
function campaign.text(case)
  return ("-- %s, with inputs from seed %d: %s\nkernel([[\n%s]])\n%s\n"):format(case.kind, case.seed,
    case.message:gsub("\n+$", ""):gsub("\n", "\n-- "), case.kernel, table.concat(case.steps, "\n"))
end

function campaign.read(text)
  local seed, kernel, steps = text:match("seed (%d+).-\nkernel%(%[%[\n(.-)%]%]%)\n(.*)")
  assert(seed, "this is not a session from the fuzzer")
  return {seed = tonumber(seed), kernel = kernel, steps = lines_of(steps)}
end

local function signature(case)
  return ("%s %s %s"):format(case.kind, (case.steps[#case.steps] or ""):match("^[^(]*"), gist(case.message))
end

local function shrunk_signature(case)
  local names = {}
  for _, step in ipairs(case.steps) do names[step:match("^[^(]*")] = true end
  return signature(case) .. table.concat(loopwright.keys(names), " ")
end

-- Plays sessions from `options.seed` on, until `options.steps` steps have been accepted or `options.seconds`
-- have passed. `options.found` is called with each distinct failure, shrunk, and may return true to stop;
-- `options.progress`, if given, is called with the tally after each batch. Returns the tally.
function campaign.run(options)
  local tally, seed, deadline = new_tally(), options.seed, os.time() + (options.seconds or math.huge)
  local seen, seen_shrunk = {}, {}
  tally.failures = 0
  while tally.total < options.steps and os.time() < deadline do
    local last = seed + math.min(SESSIONS_IN_BATCH, (options.steps - tally.total) // 8 + 1) - 1
    local call = ("explore(%d, %d, %q)"):format(seed, last, options.sample)
    local failures, last_begun = run_player(options, call, SECONDS_FOR_BATCH, tally)
    seed, tally.failures = last_begun + 1, tally.failures + #failures
    for _, failure in ipairs(failures) do
      count(seen, signature(failure))
      -- Failures that look alike may have different causes, so a few of each are shrunk.
      failure = seen[signature(failure)] <= 3 and campaign.shrink(failure, options)
      if failure and not seen_shrunk[shrunk_signature(failure)] then
        seen_shrunk[shrunk_signature(failure)] = true
        if options.found(failure) then return tally end
      end
    end
    if options.progress then options.progress(tally) end
  end
  return tally
end

-- The tally as a table to print. With `reasons`, it also lists that many of the commonest reasons for failing.
function campaign.summary(tally, reasons)
  local lines = {("%-18s %9s %9s %9s"):format("transform", "accepted", "refused", "mistaken")}
  for _, name in ipairs {"together", table.unpack(moves.names)} do
    lines[#lines + 1] = ("%-18s %9d %9d %9d"):format(name, tally.accepted[name] or 0, tally.refused[name] or 0,
      tally.rejected[name] or 0)
  end
  for _, what in ipairs(loopwright.keys(tally.reached)) do
    lines[#lines + 1] = ("%9d sessions reached %s"):format(tally.reached[what], what)
  end
  local commonest = loopwright.keys(tally.reasons)
  table.sort(commonest, function(a, b) return tally.reasons[a] > tally.reasons[b] end)
  for position = 1, math.min(reasons or 0, #commonest) do
    lines[#lines + 1] = ("%9d %s"):format(tally.reasons[commonest[position]], commonest[position])
  end
  lines[#lines + 1] = ("%d steps accepted in %d sessions, of which %d failed"):format(tally.total, tally.sessions,
    tally.failures)
  return table.concat(lines, "\n")
end

return campaign
