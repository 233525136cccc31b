-- A short, seeded run of the schedule fuzzer, and proof that it can fail.
-- needs: softgpu
local campaign = require "tests.fuzz.campaign"
local evaluator = require "tests.fuzz.evaluator"
local moves = require "tests.fuzz.moves"
local test = require "tests.lua.harness"

test.case("the evaluator knows undefined cells, bounds and padding", function()
  local heading = "kernel k(X: i8[2, 2], out Y: i8[3]):\n  buffer T: i8[1]\n  for i in 2:\n    "
  local function run(statement) return evaluator.run(heading .. statement .. "\n", {{100, 100, 3, 4}}) end
  test.equal(run("Y[i] = select(i > 0, X[i - 1, 1] + X[0, 0], index((i - 1) // 2))").arrays[2], {-1, -56})
  test.equal(run("Y[i] = i64(-9223372036854775808) < 0").arrays[2], {1, 1})
  test.equal(run("Y[i] = 0 * T[0]").arrays[2], {})
  test.equal({run("Y[i] = X[0, i + 1]")}, {nil, "line 4 goes out of bounds"})
end)

test.case("random schedules keep the result, and every transform is accepted at times", function()
  local tally = campaign.run {
    seed = 1, steps = 4000, sample = 0.04,
    found = function(case) error(campaign.text(case), 0) end,
  }
  for _, name in ipairs(moves.names) do assert(tally.accepted[name], name .. " was never accepted") end
  assert(tally.reached["agreement on the cpu"] and tally.reached.barriers, campaign.summary(tally))
  test.needs_nvrtc()
  assert(tally.reached["agreement on the gpu"])
end)

test.case("a transform's example is enough to draw varied steps that are accepted", function()
  math.randomseed(1)
  for _, name in ipairs {"split", "tile", "reorder", "skew", "peel", "cache_read", "compute_at", "unroll"} do
    local draw, accepted = moves.generator_from_example(require("loopwright").find_command(name)), {}
    use("blur", {H = 6, W = 7})
    for _ = 1, 60 do
      local step = moves.call(name, draw(moves.view()))
      accepted[step] = dry_run(load(step)) or nil
    end
    assert(#require("loopwright").keys(accepted) > 1, name)
  end
end)

local function first_failure(kind, transform, prelude)
  local found
  campaign.run {
    seed = 1, steps = 20000, sample = 0, prelude = prelude,
    found = function(case)
      found = case.kind == kind and (case.steps[#case.steps] or ""):find(transform .. "(", 1, true) and case
      return found
    end,
  }
  return assert(found, "nothing was found")
end

test.case("a reorder with no legality check is found out, and shrunk", function()
  -- Where reorder refuses, this one swaps two loops in the text.
  local prelude = [[
    local checked = reorder
    function reorder(a, b, ...)
      local succeeded, message = pcall(checked, a, b, ...)
      local pattern = ("for (%s in %%d+):(\n +)for (%s in %%d+):(\n +[^\n]*\n)$"):format(b, a)
      if succeeded then return end
      if not (message:find("refused") and ir():find(pattern)) then error(message, 0) end
      kernel((ir():gsub(pattern, "for %3:%2for %1:%4")))
    end]]
  local case = first_failure("result", "reorder", prelude)
  assert(#case.steps <= 2, campaign.text(case))
  local reread = campaign.read(campaign.text(case))
  test.equal(campaign.replay(reread, {prelude = prelude}).message, case.message)
  test.equal(campaign.replay(reread), nil)
end)

test.case("a crash is found, and shrunk", function()
  local case = first_failure("crash", "peel", "function peel() os.exit(70) end")
  test.equal(#case.steps, 1)
end)
