-- The tree of steps: moving about it, taking steps together, and repeating a branch.
local test = require "tests.lua.harness"
local loopwright = require "loopwright"

local SCALE = [[
kernel scale(X: f32[N], out Y: f32[N]):
  for i in N:
    Y[i] = 2 * X[i]
]]

local function output_of(code)
  local result = test.loopwright {"run", "-e", code}
  test.equal(result.errors, "")
  return result.output
end

test.case("commands say when no kernel is loaded", function()
  test.rejects(function() split("i", 2) end, "split: no kernel is loaded")
  test.rejects(ir, 'use("matmul")')
  test.equal(steps(), {})
end)

test.case("undo stops at the first step, and redo at the last", function()
  use("matmul")
  local loaded = ir()
  test.rejects(undo, "nothing to undo")
  split("i", 4)
  split("j", 4)
  local last = ir()
  test.rejects(redo, "nothing to redo")
  test.rejects(function() undo(3) end, "can go only 2 steps")
  undo(2)
  test.equal(ir(), loaded)
  redo(2)
  test.equal(ir(), last)
end)

test.case("a load can be undone", function()
  use("matmul")
  local before = ir()
  kernel(SCALE, {N = 8})
  undo()
  test.equal(ir(), before)
end)

test.case("a step after an undo starts a branch, and redo follows the one last visited", function()
  use("matmul")
  local start = here()
  split("i", 16)
  local first, first_text = here(), ir()
  undo()
  split("i", 32)
  local second_text = ir()
  undo()
  redo()
  test.equal(ir(), second_text)
  jump(first)
  jump(0)
  test.equal(here(), start)
  redo()
  test.equal(ir(), first_text)
  test.equal(steps()[first], {number = first, parent = start, command = 'split("i", 16)', current = true})
  test.equal(steps()[first + 1].parent, start)
end)

test.case("steps() draws the tree", function()
  test.equal(output_of [[
    use("matmul", {M=64, N=64, K=64}); split("k", 8)
    for _, size in ipairs {16, 32, 8} do jump(2); split("i", size); split("j", size) end
    jump(5); mark("best"); steps()]], [[
   1  use("matmul", {K=64, M=64, N=64, type="f32"})
   2  split("k", 8)
   3  +-split("i", 16)
   4  | split("j", 16)
>  5  +-split("i", 32)  [best]
   6  | split("j", 32)
   7  `-split("i", 8)
   8    split("j", 8)
]])
end)

test.case("marks name steps, and move", function()
  use("matmul")
  mark("start")
  local start = here()
  split("i", 4)
  jump("start")
  test.equal(here(), start)
  redo()
  mark("start")
  test.equal(steps()[start].mark, nil)
  test.rejects(function() jump("strat") end, 'no step is marked "strat"; the marks are start')
  test.rejects(function() jump(10000) end, "there is no step 10000")
  test.rejects(function() jump() end, "expected a step's number or mark")
end)

test.case("times stay with their steps, and compare says which won", function()
  use("matmul", {M = 64, N = 64, K = 64})
  local plain, plain_ms = here(), time {on = "cpu"}.ms
  reorder("k", "j")
  test.equal(compare(plain).speedup, nil)
  local ms = time {on = "cpu"}.ms
  local result = compare(plain, here())
  test.equal({result.a.ms, result.b.ms, result.b.device, result.speedup}, {plain_ms, ms, "cpu", plain_ms / ms})
  test.contains(result.diff, "\n+ ", "\n- ")
  test.equal(compare(plain, plain).diff, "")
  local report = output_of 'use("matmul", {M=32, N=32, K=32}); time(); split("i", 4); time(); steps(); compare(1)'
  test.equal(select(2, report:gsub("%(fastest on cpu%)", "")), 1)
  test.contains(report, "--- step 1: use(", '+++ step 2: split("i", 4)', "times as fast as step")
end)

test.case("together is one step, and returns what its function does", function()
  use("matmul")
  local loaded, start = ir(), here()
  test.equal({together(function()
    note("before")
    split("i", 4)
    note("between")
    return together(function() return split("j", 4) end)
  end)}, {"j0", "j1"})
  test.equal(#steps(), start + 1)
  test.equal(steps()[here()].command, 'together: split("i", 4); split("j", 4)')
  test.equal({steps()[start].note, steps()[here()].note}, {nil, "before\nbetween"})
  undo()
  test.equal(ir(), loaded)
end)

test.case("together takes all of its steps or none", function()
  use("matmul")
  test.refuses(function() together(function() split("i", 4); parallel("k") end) end)
  test.raises(function() together(function() split("i", 4); error("second thoughts") end) end, "second thoughts")
  test.rejects(function() together(function() split("i", 4); undo() end) end, "inside together")
  test.rejects(function() together(function() use("matmul") end) end, "inside together")
  test.rejects(function() together("i") end, "expected a function")
end)

test.case("together checks limits only at its end", function()
  kernel(SCALE, {N = 4096})
  test.refuses(function() bind("i", "thread.x") end)
  test.refuses(function() together(function() bind("i", "thread.x") end) end, "together ends past a limit")
  together(function()
    bind("i", "thread.x")
    bind("i", "block.x")
  end)
  test.equal({loops()[1].binding, findings()}, {"block.x", {}})
end)

test.case("dry_run leaves no trace, not even in where redo goes", function()
  use("matmul")
  split("i", 4)
  local text = ir()
  undo()
  local before = steps()
  test.equal({dry_run(split, "j", 8)}, {true, "j0", "j1"})
  test.contains(select(2, dry_run(parallel, "k")), "refused:")
  test.equal(steps(), before)
  redo()
  test.equal(ir(), text)
end)

test.case("a command written in Lua takes ordinary steps, all or none", function()
  loopwright.command {
    name = "split_both", signature = "split_both(a, b)", summary = "", description = "", example = "",
    run = function(a, b)
      split(a, 2)
      split(b, 2)
    end,
  }
  use("matmul")
  test.rejects(function() _G.split_both("i", "nowhere") end, "history_test.lua:", "nowhere")
  local start = here()
  _G.split_both("i", "j")
  test.equal(here(), start + 2)
end)

test.case("a change of target is a step, and checks the program again", function()
  target("sm_90")
  kernel([[
kernel big(X: f32[128, 256], out Y: f32[128, 256]):
  for b in 1 @ block.x:
    buffer S: f32[128, 256] @ shared
    for i in 128, j in 256:
      S[i, j] = X[i, j]
    for p in 128, q in 256:
      Y[p, q] = S[p, q]
]])
  test.equal(findings(), {})
  test.equal(target("sm_75"), "sm_75")
  test.equal(findings()[1].kind, "limit")
  undo()
  test.equal({target(), findings()}, {"sm_90", {}})
  test.rejects(function() target("sm_12") end, "sm_80")
end)

test.case("resize repeats the branch, with its notes, and keeps the old one", function()
  use("matmul", {M = 100, type = "f16"})
  split("i", 8)
  local wanted = ir()
  use("matmul", {M = 64, type = "f16"})
  together(function() split("i", 8) end)
  note("rows")
  local old, old_text = here(), ir()
  resize {M = 100}
  test.equal({ir(), steps()[here()].note}, {wanted, "rows"})
  jump(old)
  test.equal(ir(), old_text)
end)

test.case("resize changes nothing if a step fails at the new size", function()
  kernel(SCALE, {N = 64})
  bind("i", "thread.x")
  test.refuses(function() resize {N = 5000} end, 'bind("i", "thread.x"), fails on the new kernel')
  test.rejects(function() resize {Q = 5} end, "Q")
  test.rejects(function() resize(5) end, "resize{M=256}")
end)

local function edited_with(editor, code)
  return test.loopwright {"-e", 'use("matmul", {M=8, N=8, K=8}); split("i", 4); split("k", 2)', input = code,
    environment = {VISUAL = editor}}
end

test.case("edit repeats the steps on the edited kernel", function()
  local result = edited_with("sed -i 's/= 0/= 1/'", "edit()\nir()")
  test.contains(result.output, "with 2 steps repeated", "j] = 1", "k1 in 2")
end)

test.case("edit keeps the kernel when a step no longer applies", function()
  local result = edited_with([[sed -i 's/\bk\b/r/g']], "edit()\nir()")
  test.contains(result.output, "with 1 step repeated", 'step 3, split("k", 2), fails', "i1 in 4", "for r in 8")
end)

test.case("edit keeps text that does not load, and survives an editor that fails", function()
  local result = edited_with("sed -i 's/= 0$/= 0 +/; t; s/+$/+ 5/'", "edit()\nhere()\nedit()\nir()")
  test.contains(result.errors, "your text is kept")
  test.contains(result.output, "3\n", "with 2 steps repeated")
  test.contains(edited_with("false", "edit()").errors, "the editor (false) failed")
end)
