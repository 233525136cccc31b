-- The view of a dump's stages.
local test = require "tests.lua.harness"
local start = require "tests.terminal.tmux"

local MIRROR = test.read("tests/mlir/threads.mlir")

local function exploring(columns)
  local dump = ""
  for _, stage in ipairs {
    {"Start", MIRROR},
    {"Renumber", (MIRROR:gsub("%%mine", "%%0"))},
    {"DropBarrier", (MIRROR:gsub("gpu.barrier //[^\n]*", ""))},
    {"Subtract", (MIRROR:gsub("addf", "subf"))},
  } do
    dump = dump .. ("// -----// IR Dump After %s //----- //\n%s"):format(stage[1], stage[2])
  end
  local terminal = start {"passes.txt", files = {["passes.txt"] = dump}, columns = columns, rows = 30}
  terminal:wait("Stages]", "1   Start", "1 more changes nothing", "not Renumber")
  return terminal
end

test.case("a dump opens on its stages, whose changes are walked and searched", function()
  local terminal = exploring(80)
  terminal:press(".")
  terminal:wait("2   Renumber")
  terminal:press(".", "j", "Enter")
  terminal:wait("stage 3 of 4, against 2: DropBarrier", "-         gpu.barrier", "not func.func")
  terminal:press(".")
  terminal:wait("func.func @mirror")
  terminal:press("Left")
  terminal:wait("stage 1 of 4: Start")
  terminal:press("Left")
  terminal:wait("no earlier stage")
  terminal:type("/subf")
  terminal:press("Enter", "*")
  terminal:wait("stage 4 of 4", "+         %sum = arith.subf")
  terminal:quit()
end)

test.case("the audit marks the list, and a stage is taken up from it", function()
  local terminal = exploring(140)
  terminal:wait("not kernel mirror")
  terminal:press("a")
  terminal:wait("Start  same", "! DropBarrier  same, race", "! Subtract  differs")
  terminal:press("]", "Enter")
  terminal:wait("stage 3 of 4", "there is a race on line")
  terminal:press("o")
  terminal:wait("[1 IR]", "kernel mirror", "1 fault")
  terminal:quit()
end)
