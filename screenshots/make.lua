-- Makes the screenshots from the running program, in an xterm. `make screenshots` runs it under Xvfb.
local test = require "tests.lua.harness"
local start = require "tests.terminal.tmux"

local COLOURS = {dark = "-bg '#1c1c1c' -fg '#dadada'", light = "-bg white -fg black"}

-- xterm draws when it will, so the picture is taken again until two in a row are the same.
local function photograph(terminal, name, arguments)
  local window_file, path = terminal.folder .. "/window", ("screenshots/%s.png"):format(name)
  local attach = ("echo $WINDOWID >%s; exec %s attach"):format(window_file, terminal.command)
  assert(os.execute(("LC_ALL=C.UTF-8 xterm -tn xterm-256color -fa 'DejaVu Sans Mono' -fs 11 -b 8 -bw 0 %s "
    .. "-geometry %dx%d -e sh -c %s >/dev/null 2>&1 &"):format(COLOURS[arguments.theme], arguments.columns,
    arguments.rows, test.quoted(attach))))
  terminal:wait_until("xterm", function() return terminal:tmux("list-clients") ~= "" end)
  local picture
  repeat
    local previous = picture
    assert(os.execute(("sleep 0.3; import -window %d -strip -define png:exclude-chunks=date,time %s"):format(
      tonumber(test.read(window_file)), path)))
    picture = test.read(path)
  until picture == previous
end

local missing = 0

local function screenshot(name, arguments, act)
  missing = missing + 1
  test.case(name, function()
    arguments.theme = arguments.theme or "dark"
    arguments.columns, arguments.rows = arguments.columns or 80, arguments.rows or 24
    arguments.environment = "LOOPWRIGHT_THEME=" .. arguments.theme
    local terminal = start(arguments)
    terminal:wait("F1 help")
    act(terminal)
    terminal:wait("not Ctrl-C cancel")
    photograph(terminal, name, arguments)
    missing = missing - 1
  end)
end

local function walk_to(terminal, command)
  for number = 2, math.huge do
    terminal:press("Right")
    local screen = terminal:wait((" step %d "):format(number), "not Ctrl-C cancel")
    if screen:find(" step %d+  [^\n]*" .. command) then return end
  end
end

screenshot("walk", {"sgemm", columns = 150, rows = 42}, function(terminal)
  walk_to(terminal, 'cache_read%("A_shared')
end)

screenshot("folded", {"sgemm"}, function(terminal)
  terminal:browse()
  terminal:type(">")
  terminal:wait("end of sgemm.lua")
  terminal:type("Fg")
  terminal:wait("▸")
end)

screenshot("code", {"sgemm", "-e", "print()", columns = 170, rows = 44}, function(terminal)
  terminal:wait("end of sgemm.lua")
  terminal:press("F4")
  terminal:wait("CUDA")
  terminal:browse()
  terminal:type("1g/+=\r")
  terminal:wait("fma")
end)

local WAVEFRONT = [[
kernel wavefront(inout A: f32[64, 64]):
  for i in 1..64:
    for j in 0..63:
      A[i, j] = A[i - 1, j + 1] + 1
]]

screenshot("refusal", {"wavefront.loop", files = {["wavefront.loop"] = WAVEFRONT}}, function(terminal)
  terminal:enter('reorder("j", "i")')
  terminal:wait("refused:")
end)

screenshot("loop", {"-e", 'use("matmul"); split("i", 32)', columns = 150, rows = 34}, function(terminal)
  terminal:browse()
  terminal:type("Gk\r")
  terminal:wait("Legal moves")
end)

screenshot("steps", {"-e", 'use("matmul", {M=512, N=512, K=512}); mark("naive")', columns = 150, rows = 20,
  theme = "light"}, function(terminal)
  terminal:enter('time(); for _, n in ipairs{8, 32, 128} do jump("naive"); tile({"j", "k"}, {n, n}); '
    .. 'reorder("k1", "j1"); time() end')
  terminal:wait(" step 7 ", "fastest", "not Ctrl-C cancel")
  terminal:press("Left", "Right")
  terminal:wait(" step 7 ", "not GFLOP/s")
end)

assert(missing == 0, "some screenshots could not be made")
