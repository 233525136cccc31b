-- Dumps of passes: their stages, what each changed, and the audit.
local test = require "tests.lua.harness"

local MIRROR = test.read("tests/mlir/threads.mlir")

local function replaced(text, old, new)
  local first, last = assert(text:find(old, 1, true))
  return text:sub(1, first - 1) .. new .. text:sub(last + 1)
end

local function dump_of(...)
  local parts = {}
  for i, text in ipairs {...} do
    parts[i] = ("// -----// IR Dump After Pass%d (p%d) //----- //\n%s\n"):format(i, i, text)
  end
  return test.write(test.folder() .. "/passes.txt", table.concat(parts))
end

local function column(records, key)
  local values = {}
  for i, record in ipairs(records) do values[i] = record[key] end
  return values
end

local RENUMBERED = "module {\n" .. MIRROR:gsub("%%mine", "%%7"):gsub("%%other", "%%mine"):gsub("\n *", "\n") .. "}"
local WRONG = replaced(MIRROR, "%other, %mine", "%other, %v")
local RACING = replaced(MIRROR, "gpu.barrier //", "//")
local LOWERED = "llvm.func @mirror(%0: !llvm.ptr) {\nllvm.br ^bb1\n^bb1:\nllvm.return\n}"

test.case("stages that change nothing but names are hidden", function()
  local path = dump_of(MIRROR, RENUMBERED, WRONG, LOWERED)
  open(path)
  test.equal(column(stages(), "changed"), {true, false, true, true})
  test.equal(stages()[3].title, "Pass3 (p3)")
  test.equal(column(stages {find = "llvm.br"}, "number"), {4})
  local listed = test.loopwright {"run", path}.output
  test.contains(listed, "1  Pass1", "3  Pass3", "4 stages")
  test.lacks(listed, "Pass2")
end)

test.case("a diff shows changed operands, and not renumbered values, indented afresh", function()
  open(dump_of(RENUMBERED, WRONG, LOWERED))
  local changed = {}
  for line in stage(2):gmatch("[^\n]+") do changed[#changed + 1] = line:match("^[-+].*") end
  test.equal(changed, {"-         %sum = arith.addf %mine, %7 : f32", "+         %sum = arith.addf %other, %v : f32"})
  test.contains(stage(2, {full = true}), "  func.func @mirror")
  test.contains(stage(3), "+   llvm.br ^bb1\n+ ^bb1:\n")
  test.rejects(function() stage(4) end, "from 1 to 3")
end)

test.case("functions that are printed in turn are each compared with their own", function()
  local other = replaced(WRONG, "@mirror", "@other")
  open(dump_of(MIRROR, other, MIRROR, other))
  test.equal(column(stages(), "changed"), {true, true, false, false})
  test.equal(column(audit(), "verdict"), {"same", "unread", "same", "unread"})
end)

test.case("separators and titled modules part stages too", function()
  local path = test.write(test.folder() .. "/steps.txt", "#map = affine_map<(d0) -> (d0)>\nAt first\nmodule {\n" ..
    MIRROR .. "}then this\nmodule {\n" .. replaced(MIRROR, "0 to 2", "0 to #map(3)") .. "}\n\n// -----\n" .. WRONG)
  open(path, {stage = 2})
  test.equal(column(stages(), "title"), {"At first", "then this", "mirror"})
  test.contains(ir(), "for pass_ in 3")
end)

test.case("any stage that imports can be taken up", function()
  open(dump_of(LOWERED, MIRROR, WRONG))
  test.contains(ir(), "+ X[row")
  open_stage(3)
  test.contains(ir(), "+= other[")
  unroll("pass_")
  check()
  test.rejects(function() open_stage(1) end, "passes.txt:2:1:", "llvm.func is not supported")
end)

test.case("the audit finds wrong results, races and bounds, and changes nothing", function()
  open(dump_of(MIRROR, RENUMBERED, RACING, WRONG, replaced(MIRROR, "31 - %t", "32 - %t"), LOWERED, MIRROR))
  local before, found = ir(), audit()
  test.equal(column(found, "verdict"), {"same", "same", "same", "differs", "differs", "unread", "same"})
  test.equal(column(found, "race"), {false, false, true, false, false, false, false})
  test.contains(found[3].conflict, "line[", "read by thread", "written later by thread")
  test.contains(found[4].reason, "Y[0, ")
  test.contains(found[5].reason, "line[32]")
  test.contains(found[6].reason, "llvm.func")
  test.equal(ir(), before)
end)

test.case("a barrier that only some threads reach is a race", function()
  local guarded = "affine.if affine_set<(d0) : (d0 - 4 >= 0)>(%t) {\ngpu.barrier\n}\n"
  open(dump_of(MIRROR, replaced(MIRROR, "gpu.barrier\n", guarded)))
  test.contains(audit()[2].conflict, "every thread")
end)

test.case("the stages round a damaged one still open", function()
  local path = dump_of(MIRROR, MIRROR:sub(1, 400), WRONG, MIRROR:sub(1, 700))
  local result = test.loopwright {"run", path}
  test.equal(result.status, 0)
  assert((result.errors .. result.output):find("stage 2 is damaged: %S*passes.txt:%d+:%d+: "))
  open(path, {stage = 3})
  test.rejects(function() open_stage(4) end, "the text ends before")
end)

test.case("a file cut anywhere gives a place, or opens", function()
  local path = test.folder() .. "/cut.mlir"
  for length = 1, #MIRROR, 7 do
    test.write(path, MIRROR:sub(1, length))
    local opened, message = dry_run(open, path)
    assert(opened or message:find("cut.mlir:%d+:%d+: "), message)
  end
end)
