-- The schedule fuzzer: `make fuzz`. docs/fuzzing.md describes it and its settings.
local campaign = require "tests.fuzz.campaign"
local test = require "tests.lua.harness"

local function setting(name, default)
  local text = os.getenv(name)
  return text and assert(tonumber(text), name .. " must be a number") or default
end

if os.getenv("FUZZ_REPLAY") then
  local failed = 0
  for path in os.getenv("FUZZ_REPLAY"):gmatch("%S+") do
    local failure = campaign.replay(campaign.read(test.read(path)))
    print(("%s: %s"):format(path, failure and failure.kind .. ": " .. failure.message or "passed"))
    failed = failed + (failure and 1 or 0)
  end
  if failed > 0 then error(("%d still fail"):format(failed), 0) end
  return
end

local folder, started = os.getenv("FUZZ_FINDINGS") or "build/fuzz", os.time()
local last_shown = started

local function free_path()
  for number = 1, math.maxinteger do
    local path = ("%s/%02d.lua"):format(folder, number)
    local file <close> = io.open(path)
    if not file then return path end
  end
end

local tally = campaign.run {
  seed = setting("FUZZ_SEED", 1),
  steps = setting("FUZZ_STEPS", 200000),
  seconds = setting("FUZZ_SECONDS"),
  sample = setting("FUZZ_SAMPLE", 0.015),
  found = function(case)
    os.execute("mkdir -p " .. test.quoted(folder))
    print(("%s: %s: %s"):format(test.write(free_path(), campaign.text(case)), case.kind, case.message:match("[^\n]*")))
  end,
  progress = function(tally)
    if os.time() < last_shown + 30 then return end
    last_shown = os.time()
    print(("%d s: %d steps accepted, %d sessions failed"):format(last_shown - started, tally.total, tally.failures))
  end,
}
print(("%s, in %d s"):format(campaign.summary(tally, setting("FUZZ_REASONS", 0)), os.time() - started))
if tally.failures > 0 then error("the failures are in " .. folder, 0) end
