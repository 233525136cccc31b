-- A short, seeded run of the schedule fuzzer, and proof that it can fail.
-- needs: softgpu
local arithmetic = require "tests.fuzz.arithmetic"
local batch = require "tests.fuzz.batch"
local campaign = require "tests.fuzz.campaign"
local cases = require "tests.fuzz.cases"
local evaluator = require "tests.fuzz.evaluator"
local models = require "tests.fuzz.random_models"
local moves = require "tests.fuzz.random_moves"
local rounding = require "tests.fuzz.rounding"
local sizes = require "tests.fuzz.sizes"
local tallies = require "tests.fuzz.tallies"
local test = require "tests.lua.harness"

test.case("the evaluator knows undefined cells, bounds and padding", function()
  local heading = "kernel k(X: i8[2, 2], out Y: i8[3]):\n  buffer T: i8[1]\n  for i in 2:\n    "
  local function run(statement) return evaluator.run(heading .. statement .. "\n", {{100, 100, 3, 4}}) end
  test.equal(run("Y[i] = select(i > 0, X[i - 1, 1] + X[0, 0], index((i - 1) // 2))").arrays[2], {-1, -56})
  test.equal(run("Y[i] = i64(-9223372036854775808) < 0").arrays[2], {1, 1})
  test.equal(run("Y[i] = 0 * T[0]").arrays[2], {})
  test.equal({run("Y[i] = X[0, i + 1]")}, {nil, "line 4 goes out of bounds"})
end)

test.case("the evaluator fuses a product with an addition, and with nothing else", function()
  -- The square of a is 1 + 2^-11 + 2^-24, whose last term only a fused operation keeps.
  local a = 1 + 2 ^ -12
  local function run(statement, start)
    return evaluator.run("kernel k(a: f32, inout X: f32):\n  " .. statement .. "\n", {{a}, {start}}).arrays[2][1]
  end
  for _, statement in ipairs {"X += a * a", "X = X + a * a", "X = a * a + X"} do
    test.equal(run(statement, -1.0), 2 ^ -11 + 2 ^ -24, statement)
  end
  test.equal(run("X = X + a * a + 0", -1.0), 2 ^ -11)
  test.equal(run("X = X - a * a", 1.0), -2 ^ -11)
  test.equal(run("X -= a * a", 1.0), -2 ^ -11)
  test.equal(run("X -= a - 1", 1.0), 1 - 2 ^ -12)
  -- That square is a tie, which an addend too small for a double to hold must still break.
  test.equal(run("X += a * a", 2 ^ -100), 1 + 2 ^ -11 + 2 ^ -23)
  test.equal(run("X += a * a", 0.0), 1 + 2 ^ -11)
end)

test.case("the evaluator rounds to f32 as the processor does", function()
  math.randomseed(1)
  for _ = 1, 20000 do
    local x = math.random(-1 << 26, 1 << 26) * 2.0 ^ math.random(-180, 100)
    test.equal(arithmetic.fit.f32(x), (string.unpack("f", string.pack("f", x))))
  end
end)

local function evaluated(heading, body, inputs)
  return evaluator.run(("kernel k(%s):\n  %s\n"):format(heading, body), inputs)
end

test.case("the evaluator knows unsigned integers, 8-bit floats and bit operators", function()
  local function value(type, text) return evaluated("out Y: " .. type, "Y = " .. text, {}).arrays[1][1] end
  test.equal({value("u8", "0 - 1"), value("u8", "f32(-3)"), value("i8", "u8(200) > 100")}, {255, 0, 1})
  test.equal({value("i8", "-8 >> 1"), value("i8", "-8 >> 9"), value("i8", "1 << 8"), value("i32", "8 >> -1")},
    {-4, -1, 0, 0})
  test.equal({value("i32", "1 | 6 ^ 3 & ~1 << 1"), value("i32", "not 1 == 2 or 0")}, {7, 1})
  test.equal({value("e4m3", "inf"), value("e4m3", "17"), value("e5m2", "-1e9")}, {448, 16, -57344})
  test.equal({value("f32", "round(2.5)"), value("f32", "round(3.5)"), 1 / value("f32", "ceil(-0.5)")},
    {2, 4, -math.huge})
  assert(math.abs(value("f64", "erf(1)") - 0.8427007929497149) < 1e-15)
end)

test.case("the evaluator clamps indices from data, at the sizes that it is given", function()
  local result = evaluated("N: size in 1..9, P: i8[N], out Y: i8[N + 1]",
    "for i in N:\n    let r = P[i] in 0..N + 1\n    Y[r] = i", {{-5, 2, 7}, sizes = {N = 3}})
  test.equal({result.arrays[2], result.clamped}, {{0, nil, 1, 2}, 2})
end)

test.case("the evaluator lets an index be undefined only while nothing uses it", function()
  local function run(statement)
    return evaluated("out Y: i8[2]", "buffer T: i8\n  let r = T in 0..2\n  " .. statement, {})
  end
  test.equal(run("Y[0] = 1").arrays[1], {1})
  for _, statement in ipairs {"Y[r] = 1", "Y[0] = select(r == 1, 1, 2)", "Y[min(r, 1)] = 1", "Y[0] = r"} do
    test.equal(run(statement), nil, statement)
  end
end)

test.case("the evaluator breaks the ties of a paired extremum by the lower place", function()
  local function place(values)
    return evaluated("X: f32[3], out top: f32, out at: i32",
      "top = nan\n  at = 7\n  for i in 3:\n    top, at max= X[i], index(2 - i)", {values}).arrays[3][1]
  end
  test.equal({place {1.0, 1.0, 0 / 0}, place {0.0, -0.0, -1.0}, place {0 / 0, 0 / 0, 0 / 0}}, {1, 2, 0})
end)

test.case("a run-time size is tried at its usual value, its small end and another", function()
  local samples = sizes.samples("kernel k(N: size in 1..99 step 4 = 16, X: f32[N]):\n", {}, 1)
  test.equal({#samples, samples[1], samples[2], samples[3].N % 4}, {3, {N = 16}, {N = 4}, 0})
end)

test.case("a function is compared within a bound only where nothing uses its result", function()
  local function strictness(value)
    local text = "kernel k(X: f32, out Y: f32):\n  Y = " .. value .. "\n"
    return rounding.of_functions(text, text, "cpu")
  end
  test.equal({strictness "X / 3", strictness "exp(X / 3)", strictness "floor(exp(X))"},
    {"bits", "nearly", "definedness"})
end)

local ALIGNED = 'require("tests.fuzz.random_kernels").form = "aligned_product"'

local MASKED = 'require("tests.fuzz.random_kernels").form = "masked"'

local IRREGULAR = 'require("tests.fuzz.random_kernels").form = '
  .. '"gather,scatter,segments,extrema,scan,scan,stencils,bits,functions"'

local function stop_at(case) error(cases.text(case), 0) end

test.case("random schedules keep the result under each C compiler, and every transform is accepted at times", function()
  local tally = campaign.run {seed = 1, steps = 2500, cpu = 24, batch = 60, shrink = 10, found = stop_at}
  -- Few random kernels have rows that TMA can copy.
  local aligned = campaign.run {seed = 1, steps = 600, batch = 60, shrink = 10, found = stop_at, prelude = ALIGNED}
  -- Few have masks, or long expressions in 16 bits.
  local masked = campaign.run {seed = 1, steps = 500, batch = 100, shrink = 10, found = stop_at, prelude = MASKED}
  assert(masked.accepted.optimize, tallies.summary(masked))
  for _, name in ipairs(moves.names) do
    assert(tally.accepted[name] or aligned.accepted[name] or masked.accepted[name], name .. " was never accepted")
  end
  for _, compiler in ipairs(batch.COMPILERS.cpu) do assert(tally.compilers[compiler], tallies.summary(tally)) end
  assert(tally.total >= 2500 and tally.cpu >= 24 and tally.reached.barriers, tallies.summary(tally))
end)

test.case("random gathers, pairs, scans and windows keep the result on every back end", function()
  test.needs_nvrtc()
  local tally = campaign.run {
    seed = 1, steps = 500, cpu = 2, gpu = 10, batch = 90, shrink = 10, found = stop_at, prelude = IRREGULAR,
  }
  for _, name in ipairs {"approximate", "shift", "slide", "split_scan", "vary"} do
    assert(tally.accepted[name], name .. " was never accepted")
  end
  for _, landmark in ipairs {
    "run-time sizes", "indices from data", "a run that clamps an index", "paired extrema", "scans over threads",
    "fusions with a lag", "fast forms", "unsigned integers", "8-bit floats", "bit operators",
  } do
    assert(tally.reached[landmark], "no session reached " .. landmark)
  end
  assert(tally.interpreter > 0, tallies.summary(tally))
end)

test.case("random rings keep the result", function()
  test.needs_nvrtc()
  local tally =
    campaign.run {seed = 1, steps = 300, gpu = 20, batch = 60, shrink = 10, found = stop_at, prelude = ALIGNED}
  assert(tally.reached["copies by TMA"] and tally.reached["producer warps"], tallies.summary(tally))
end)

test.case("random schedules keep the result on each GPU", function()
  test.needs_nvrtc()
  local tally = campaign.run {seed = 1001, steps = 0, gpu = 24, batch = 20, shrink = 10, found = stop_at}
  assert(tally.gpu >= 24 and tally.compilers.sm_90 and tally.compilers.sm_100, tallies.summary(tally))
end)

test.case("optimize's plans are right on random models", function()
  test.needs_nvrtc()
  local reached = models.run(1, tonumber(os.getenv("MODEL_SEEDS") or 16))
  assert(reached["@ vector"] and reached.reduce and (reached["@ wgmma"] or reached["@ mma"]))
end)

test.case("the tallies of shards add up", function()
  local shard, sum = tallies.new(), tallies.new()
  tallies.record_step(shard, "accepted", 'split("i", 2)', "")
  tallies.count(shard.compilers, "gcc -march=native")
  tallies.add(sum, tallies.text(shard):rep(3))
  test.equal({sum.total, sum.accepted, sum.compilers}, {3, {split = 3}, {["gcc -march=native"] = 3}})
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
    seed = 1, steps = 20000, batch = 50, prelude = prelude,
    found = function(case)
      found = case.kind == kind and (case.steps[#case.steps] or ""):find(transform .. "(", 1, true) and case
      return found
    end,
  }
  return assert(found, "nothing was found")
end

test.case("a reorder with no legality check is found out, and shrunk", function()
  -- Where reorder refuses, this one swaps two loops in the text. To be quick, the sessions take no other step, and
  -- all their kernels have dependences, fixed sizes and affine indices.
  local prelude = [[
    require("tests.fuzz.random_kernels").form = "in_place"
    local draft = require "tests.fuzz.draft"
    local new = draft.new
    function draft.new()
      local made = new()
      made.variability, made.indirectness = 0, 0
      return made
    end
    local moves = require "tests.fuzz.random_moves"
    local any_step = moves.random
    function moves.random() return any_step {"reorder"} end
    require("tests.fuzz.random_plans").choose = function() end
    local checked = reorder
    function reorder(a, b, ...)
      local succeeded, message = pcall(checked, a, b, ...)
      local pattern = ("for (%s in %%d+):(\n +)for (%s in %%d+):(\n +[^\n]*\n)$"):format(b, a)
      if succeeded then return end
      if not (message:find("refused") and ir():find(pattern)) then error(message, 0) end
      kernel((ir():gsub(pattern, "for %3:%2for %1:%4")))
    end]]
  local case = first_failure("result", "reorder", prelude)
  assert(#case.steps <= 2, cases.text(case))
  local reread = cases.read(cases.text(case))
  test.equal(cases.replay(reread, prelude).message, case.message)
  test.equal(cases.replay(reread), nil)
end)

test.case("a crash is found, and shrunk", function()
  local case = first_failure("crash", "peel", "function peel() os.exit(70) end")
  test.equal(#case.steps, 1)
end)

-- The kind of failure that some steps end in when a prelude has spoilt a command. Unspoilt, they must pass.
local function verdict(prelude, steps)
  local case = {
    seed = 2, compilers = {cpu = "cc", gpu = "sm_90"}, steps = steps, kernel = [[
kernel k(A: f32[40], B: f32[40], inout S: f32, out Y: f32[40], out Z: f32[40]):
  for i in 40:
    S += A[i]
  for j in 40:
    Y[j] = B[j] * 2
    Z[j] = min(abs(A[j]), 0)
]]}
  test.equal(cases.replay(case), nil)
  return (cases.replay(case, prelude) or {}).kind
end

test.case("a step that claims to be exact is held to every bit, also after one that was not", function()
  test.equal(verdict('function unroll() kernel((ir():gsub("%* 2", "* 2.0000002"))) end',
    {'reverse("i")', 'unroll("j")'}), "result")
  test.equal(verdict('function unroll() kernel((ir():gsub("= min", "= -min"))) end', {'unroll("j")'}), "result")
end)

test.case("precision may change only what it names", function()
  test.equal(verdict('local real = precision; function precision(...) real(...); real("A", "tf32") end',
    {'precision("B", "tf32")'}), "precision")
end)

test.case("some refusals are failures", function()
  test.equal(verdict('function sync() error("refused: no") end', {"sync()"}), "refusal")
  test.equal(verdict('function split() error("refused: there is a race") end', {'split("j", 4)'}), "witness")
  test.equal(verdict("function split(loop) return loop.x.y end", {'split("j", 4)'}), "internal")
  test.equal(verdict('function split() error("refused: no") end', {'split("j", 4) -- must be accepted'}), "demand")
end)

test.case("a step that is wrong only at the small end of a size's range is found out", function()
  local case = {
    seed = 2, compilers = {cpu = "cc", gpu = "sm_90"}, steps = {'vary("N", 1, 99)', 'unroll("j")'}, kernel = [[
kernel k(X: f32[N], out Y: f32[N, 2]):
  for i in N, j in 2:
    Y[i, j] = X[i]
# sizes: N=8
]]}
  test.equal(cases.replay(case), nil)
  local prelude = 'function unroll() kernel((ir():gsub("= X%[i%]", "= select(N > 1, X[i], 0)"))) end'
  local failure = cases.replay(case, prelude)
  test.contains(failure.message, "at N=1")
  test.equal(cases.replay(cases.read(cases.text(failure)), prelude).message, failure.message)
end)

test.case("a back end is run on special values", function()
  local prelude = [[
    local real = eval
    function eval(...)
      local outputs = real(...)
      for position, y in ipairs(outputs.Y) do outputs.Y[position] = y == y and y or 0.0 end
      return outputs
    end]]
  test.equal(verdict(prelude, {"-- on the cpu"}), "cpu")
end)
