-- `loopwright run`, the line REPL, and what errors say.
local test = require "tests.lua.harness"
local loopwright = require "loopwright"

local COPY = "kernel copy(X: f32[N], out Y: f32[N]):\n  for i in N:\n    Y[i] = X[i]\n"

test.case("run takes a file, standard input and -e, in that order", function()
  local script = test.write(test.folder() .. "/a b é.lua", '\xEF\xBB\xBF#!/usr/bin/env loopwright\r\nprint("file")\r\n')
  test.equal(test.loopwright {"run", "-e", "print(1)", script, "-e", "print(2)"},
    {status = 0, output = "file\n1\n2\n", errors = ""})
  test.equal(test.loopwright {"run", "-", input = 'io.write("a") print("b", 1)'}.output, "ab\t1\n")
end)

test.case("a failed script has status 1 and gives its line", function()
  local result = test.loopwright {"run", "-", "-e", "print('after')", input = 'use("matmul")\n\nparallel("k")\n'}
  test.equal({result.status, result.output}, {1, ""})
  test.contains(result.errors, "stdin:3: refused: ")
  test.equal(test.loopwright {"run", "missing.lua"},
    {status = 1, output = "", errors = "cannot read missing.lua: No such file or directory\n"})
  test.equal(test.loopwright {"run", "-e", "error({code = 7})"}.errors, "{code=7}\n")
end)

test.case("bad usage has status 2", function()
  for message, arguments in pairs {
    ["did you mean --resume?"] = {"--resum"},
    ["-e needs a value"] = {"run", "-e"},
    ["--set takes NAME=VALUE"] = {"run", "-", "--set", "M"},
    ["12x is not a whole number"] = {"run", "-", "--set", "M=12x"},
    ["expected one file"] = {"run", "a.lua", "b.lua"},
    ["doctor takes no arguments"] = {"doctor", "now"},
  } do
    local result = test.loopwright(arguments)
    test.equal(result.status, 2)
    test.contains(result.errors, message, "--help")
  end
  test.contains(test.loopwright {"--help"}.output, "usage: loopwright")
end)

test.case("--set overrides sizes and options wherever a kernel is loaded", function()
  local code = ('use("matmul", {M=8}); print(ir()); kernel(%q, {N=5}); print(ir())'):format("# M\n" .. COPY)
  local result = test.loopwright {"run", "-e", code, "--set", "M=3", "--set=N=7", "--set", "type=f16", "--set", "Q=1"}
  test.contains(result.output, "A: f16[3, 1024], B: f16[1024, 7]", "copy(X: f32[7]")
  test.equal({result.status, result.errors}, {0, "warning: --set Q changed nothing: no kernel has that size\n"})
end)

test.case("run opens a .loop file, and --set supplies its sizes", function()
  local path = test.write(test.folder() .. "/copy.loop", COPY)
  test.contains(test.loopwright {"run", path, "--set", "N=9", "-e", "print(ir())"}.output, "for i in 9:")
  test.contains(test.loopwright {"run", path}.errors, "copy.loop:1:")
end)

test.case("--print-after-all prints each step that is kept", function()
  local code = ('kernel(%q, {N=8}); dry_run(split, "i", 2); together(function() split("i", 4) end)'):format(COPY)
  test.equal(test.loopwright {"run", "--print-after-all", "-e", code}.output, [[
# step 1: kernel copy {N=8}
kernel copy(X: f32[8], out Y: f32[8]):
  for i in 8:
    Y[i] = X[i]

# step 2: together: split("i", 4)
kernel copy(X: f32[8], out Y: f32[8]):
  for i0 in 2:
    for i1 in 4:
      Y[4 * i0 + i1] = X[4 * i0 + i1]

]])
end)

test.case("a loaded program's faults are reported", function()
  local result = test.loopwright {"run", "-e", ("kernel(%q, {N=8})"):format((COPY:gsub("X%[i%]", "X[i + 1]")))}
  test.equal(result.status, 0)
  test.contains(result.output, "fault: ")
end)

test.case("notes and errors are printed without control characters, and never start with @", function()
  local result = test.loopwright {"run", "-e", [[
    note("@a\n\27]0;b\7 \u{9B} \xFF é"); require("loopwright").report("@c"); error("\27[2J", 0)]]}
  test.equal({result.output, result.errors}, {"-- @a\n-- ^[]0;b^G \\u{9B} \\xFF é\n @c\n", "^[[2J\n"})
end)

test.case("every file of the library and of scripts/ is built in", function()
  local files = loopwright.files()
  for path in test.shell("find lua/library scripts -name '*.lua'"):gmatch("[^\n]+") do
    test.equal(files[path], test.read(path), path)
  end
end)

test.case("a pipe gets a line REPL that prints values and survives errors", function()
  local result = test.loopwright {input = [[
1 + 1
use("matmul", {M=2, N=3, K=4})
nothing()
for n = 1, 2 do
  print(n)
end
split("k", 2)
buffers()[1]
loops()
gpu
quit
print("never")
]]}
  test.equal(result, {status = 0, errors = "attempt to call a nil value (global 'nothing')\n", output = [[
2
1
2
"k0", "k1"
{name="A", role="in", shape={2, 4}, space="global", type="f32"}
{
  {name="i", extent=2, line=2},
  {name="j", extent=3, line=3},
  {name="k0", extent=2, line=5},
  {name="k1", extent=2, line=6},
}
gpu(): The GPU that kernels run on, or nil
]]})
end)

test.case("tables that are long, deep or circular print briefly", function()
  local show = require("loopwright.inspect").show
  local circle, long = {}, {}
  circle.self = circle
  for n = 1, 1000 do long[n] = n end
  test.equal(show(circle), "{self={...}}")
  test.contains(show(long), "\n  1, 2, 3, ", "... 800 more")
end)

test.case("Ctrl-C stops a runaway loop, however it catches errors", function()
  local spin = 'local sender = io.popen("sleep 0.1; kill -INT $PPID") local function spin() while true do end end '
  for _, loop in ipairs {"spin()", "while true do pcall(spin) end", "while true do xpcall(spin, tostring) end",
    "while true do coroutine.resume(coroutine.create(spin)) end"} do
    local result = test.loopwright {"run", "-e", spin .. loop}
    test.equal(result.status, 1)
    test.contains(result.errors, "interrupted")
  end
end)

test.case("use checks its name, sizes and options", function()
  test.equal(use()[1], {name = "matmul", summary = use()[1].summary,
    sizes = {M = 1024, N = 1024, K = 1024, type = "f32"}})
  test.rejects(function() use("matmull") end, "command_line_test.lua:", "did you mean matmul?")
  test.rejects(function() use("matmul", {Z = 1}) end, "no size or option Z")
  test.rejects(function() use("matmul", {M = 1.5}) end, "M must be a whole number")
  test.rejects(function() use("matmul", {type = "f8"}) end, "f32|f16|bf16|i8")
  use("matmul", {type = "i8"})
  test.equal({buffers()[1].type, buffers()[3].type}, {"i8", "i32"})
end)

test.case("habits from TVM and Halide, and slips, get advice", function()
  use("matmul")
  for code, advice in pairs {
    ['cache("A", "shared")'] = "use cache_read(buffer",
    ['compute_root("C")'] = "compute_at(buffer, loop)",
    ['gpu_blocks("i")'] = 'bind(loop, "block.x")',
    ['s[C].split("i", 32)'] = "there is no schedule object",
    ['C.split("i", 32)'] = "commands act on the current program",
    ['("C"):gpu_threads("i")'] = 'bind(loop, "thread.x")',
    ['spilt("i", 32)'] = "did you mean split?",
    ["split(i, 32)"] = 'write "i" and not i',
    ['save("x.lua", {al=true})'] = "did you mean all?",
    ['split("i", print)'] = "found a function",
    ["local t = {} t[1] = t reorder(t)"] = "nested too deeply",
  } do
    test.rejects(assert(load(code)), advice)
  end
  test.contains(test.loopwright {"run", "-e", 'split("i", factor=32)'}.errors, "options go by name in a table")
  test.contains(test.loopwright {"run", "-e", "time = 3; time()"}.errors, "time was a command until")
end)

test.case("assigning to a global breaks no command", function()
  local result = test.loopwright {"run", "-e", 'ipairs, table, loops = 1, 2, 3; use("matmul"); help("use")'}
  test.equal({result.status, result.errors}, {0, ""})
end)

test.case("completion knows commands, options, and the names in the program", function()
  local completion = require "loopwright.completion"
  use("matmul")
  split("i", 4)
  mark("rows")
  for line, wanted in pairs {
    ["x = und"] = "undo(",
    ["math.flo"] = "floor(",
    ['split("i'] = "i0 i1",
    ['reorder("j", \'k'] = "k'",
    ['cache_read("'] = "A B C",
    ['cache_read("A", {sp'] = "space=",
    ['cache_read("A", {at="i1", space="sh'] = 'shared"',
    ['cache_read("A", {space="a,)", at="i'] = "i0 i1",
    ['bind({"i0", "i'] = "i0 i1",
    ['bind({"i0", "i1"}, "thread.'] = "thread.x thread.y thread.z",
    ['use("matmul", {type="b'] = 'bf16"',
    ["resize{M"] = "M=",
    ['check{on="c'] = 'cpu"',
    ['jump("'] = 'rows"',
    ['help "dry'] = 'dry_run"',
    ['target("sm_90'] = 'sm_90"',
    ["-- und"] = "",
  } do
    local result = completion.complete(line)
    test.equal(table.concat(result.matches, " ") .. (#result.matches == 1 and result.ending or ""), wanted, line)
  end
  test.equal(completion.hint('x = save("a(", {').signature, "save(path, {all=})")
  test.equal(completion.hint('save("a") '), nil)
end)
