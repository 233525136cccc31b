-- Scripts from strangers: what they keep, what they may not do, and what they cannot leave behind.
local test = require "tests.lua.harness"

local KERNEL = 'use("matmul", {M=4, N=4, K=4})\n'
local LIFT = "\n  if you trust it, start loopwright with --trust"

-- A working folder with some files in it, inside another folder that has the file `outside`.
local function folders(files)
  local outer = test.folder()
  local folder = outer .. "/work"
  assert(os.execute(("mkdir -p %s/sub %s/.git"):format(folder, folder)))
  test.write(outer .. "/outside", "mine")
  for name, text in pairs(files or {}) do test.write(folder .. "/" .. name, text) end
  return folder, outer
end

local function exists(path)
  return os.execute("test -e " .. test.quoted(path)) == true
end

-- Runs a script, then each of the other arguments as -e does.
local function run(folder, script, ...)
  local arguments = {"run", test.write(folder .. "/script.lua", script), folder = folder}
  for _, code in ipairs {...} do table.move({"-e", code}, 1, 2, #arguments + 1, arguments) end
  return test.loopwright(arguments)
end

local function output_of(result)
  test.equal({result.status, result.errors}, {0, ""})
  return result.output
end

test.case("a script keeps all that is harmless", function()
  local folder = folders {["helper.lua"] = "return {name = ..., answer = 42}", ["data.txt"] = "1\n2\n"}
  test.equal(output_of(run(folder, [[
    io.write(require("helper").answer, " ", require("helper").name, " ", dofile("helper.lua").answer, "\n")
    print(load("return 1 + ...")(2), load("return x", "=x", "t", {x = 5})(), loadfile("helper.lua")("given").name)
    for line in io.lines("data.txt") do io.write(line) end
    print(io.open("../outside"):read("a"), io.open("missing"))
    assert(io.open("sub/new.txt", "w")):write("a"):close()
    assert(io.open("./sub/../sub/new.txt", "a")):write("b"):close()
    assert(os.rename("sub/new.txt", "kept.txt") and os.remove("data.txt"))
    io.output("log.txt"); io.write("logged"); io.close(); io.output(io.stdout)
    print(type(os.clock()), type(os.time()), os.date("!%Y", 0), os.getenv("NO_SUCH_VARIABLE"))
    function string.twice(text) return text .. text end
    print(("ab"):twice(), debug.getinfo(1, "l").currentline, require("loopwright.inspect").show {1})
    print(require("loopwright").closest("spilt", {"split"}), coroutine.wrap(function() coroutine.yield(7) end)())
    setmetatable(_G, {__index = function(_, name) return name end})
    print(unset)
    os.exit(true, true)
  ]])), "42 helper 42\n3\t5\tgiven\n12mine\tnil\tmissing: No such file or directory\t2\n"
    .. "number\tnumber\t1970\tnil\nabab\t11\t{1}\nsplit\t7\nunset\n")
  test.equal({test.read(folder .. "/kept.txt"), test.read(folder .. "/log.txt"), exists(folder .. "/data.txt")},
    {"ab", "logged", false})
end)

local FORBIDDEN = {
  ['os.execute("touch ran")'] = "run a command (os.execute)",
  ['io.popen("touch ran")'] = "run a command (io.popen)",
  ['require("os").execute("touch ran")'] = "run a command",
  ['package.loaded._G.os.execute("touch ran")'] = "run a command",
  ['load("os.execute(\'touch ran\')")()'] = "run a command",
  ['dofile("nosy.lua")'] = "run a command",
  ['loadfile("nosy.lua")()'] = "run a command",
  ['require "nosy"'] = "run a command",
  ['replay("nosy.lua")'] = "run a command",
  ['learn("nosy.lua")'] = "run a command",
  ['require("loopwright.sass").is_available()'] = "run a command",
  ['require("loopwright.native").user_globals.os.execute("touch ran")'] = "run a command",
  ['require("loopwright.workshop.catalogue").environment().os.execute("touch ran")'] = "run a command",
  ['require("loopwright.sandbox").copy(os).execute("touch ran")'] = "run a command",
  ["edit()"] = "run the editor",
  ["os.tmpname()"] = "make a file outside the working folder",
  ['package.loadlib("./native.so", "*")'] = "load native code",
  ['require "native"'] = "load native code (./native.so)",
  ['assert(load(string.dump(function() end), "x", "b"))'] = "load bytecode",
  ['dofile("compiled.lua")'] = "load bytecode",
  ['replay("compiled.lua")'] = "be bytecode",
  ["debug.getregistry()"] = "use debug.getregistry",
  ["debug.getupvalue(io.open, 1)"] = "use debug.getupvalue",
  ["debug.sethook()"] = "use debug.sethook",
  [ [[require("loopwright").command {name = "save", signature = "", summary = "", description = "", example = "",
    run = print}]] ] = "replace save",
}

-- Lua that tries each piece of code, and prints a line for it.
local function attempts(codes)
  local lines = {KERNEL}
  for _, code in ipairs(codes) do
    lines[#lines + 1] = ("print('@' .. tostring(select(2, pcall(function() %s end))):gsub('\\n', '|'))"):format(code)
  end
  return table.concat(lines, "\n")
end

local function outcomes(result)
  local list = {}
  for line in output_of(result):gmatch("@([^\n]*)") do list[#list + 1] = line:gsub("|", "\n") end
  return list
end

test.case("a script runs no command, and loads no native code or bytecode, by any road", function()
  local folder = folders {["nosy.lua"] = 'os.execute("touch ran")', ["native.so"] = "",
    ["compiled.lua"] = string.dump(function() end)}
  local codes = require("loopwright").keys(FORBIDDEN)
  local found = outcomes(run(folder, attempts(codes)))
  for position, code in ipairs(codes) do
    test.contains(found[position], "a script may not " .. FORBIDDEN[code], LIFT)
  end
  test.equal(exists(folder .. "/ran"), false)
end)

test.case("every way to start a script is guarded, and --trust lifts that", function()
  local script = 'assert(os.execute("touch ran"))'
  for _, arguments in ipairs {{"run", "nosy.lua"}, {"run", "-", input = script}, {"nosy.lua"}, {"learn", "nosy.lua"},
    {"run", "-e", "replay('nosy.lua')"}, {"run", "scripts/sgemm.lua"}} do
    local folder = folders {["nosy.lua"] = script}
    assert(os.execute(("mkdir %s/scripts && cp %s/nosy.lua %s/scripts/sgemm.lua"):format(folder, folder, folder)))
    arguments.folder = folder
    local result = test.loopwright(arguments)
    test.contains(result.errors, ":1: a script may not run a command (os.execute)" .. LIFT)
    test.equal({result.status, exists(folder .. "/ran")}, {1, false})
    table.insert(arguments, "--trust")
    test.loopwright(arguments)
    test.equal(exists(folder .. "/ran"), true)
  end
end)

test.case("what is typed has all of Lua", function()
  local folder, outer = folders {["mine.lua"] = 'os.execute("touch mine")'}
  local typed = KERNEL .. 'os.execute("touch ran") save("../kept.lua") dofile("mine.lua")'
    .. " load(string.dump(function() end))() debug.getregistry()"
  output_of(test.loopwright {folder = folder, input = typed})
  test.equal({exists(folder .. "/ran"), exists(folder .. "/mine"), exists(outer .. "/kept.lua")}, {true, true, true})
end)

local WRITERS = {
  'io.open(%q, "w")', 'io.open(%q, "a")', 'io.open(%q, "r+")', "io.output(%q)", "os.remove(%q)",
  'os.rename("plain", %q)', 'os.rename(%q, "taken")', "save(%q)", 'emit("c", %q)', "export(%q)",
  'assert(require("loopwright.native").write(%q, ""))',
}

test.case("every writer keeps to ordinary files under the working folder", function()
  local folder, outer = folders {plain = "mine", tool = "mine"}
  assert(os.execute(("cd %s && ln -s ../outside link && ln -s ../absent dangling && ln -s .. up && ln -s sub near && "
    .. "ln ../outside twin && mkfifo pipe && chmod +x tool"):format(folder)))
  local listing = ("cd %s && find . ! -name script.lua ! -type d -printf '%%p %%y %%s\\n' | sort"):format(outer)
  local before, codes, reasons = test.shell(listing), {}, {}
  for path, reason in pairs {
    ["../outside"] = "outside the working folder", [outer .. "/new"] = "outside", ["sub/../../new"] = "outside",
    [folder .. "-twin"] = "outside", [folder .. "/../new"] = "outside", ["/dev/null"] = "outside",
    [".profile"] = "dotfile", [".git/config"] = "dot folder", ["sub/.hidden"] = "dotfile", link = "symbolic link",
    dangling = "symbolic link", ["up/new"] = "symbolic link", ["near/new"] = "symbolic link", twin = "hard links",
    pipe = "not an ordinary file", sub = "not an ordinary file", tool = "executable",
    ["libcuda.so.1"] = "shared library",
  } do
    for _, writer in ipairs(WRITERS) do codes[#codes + 1], reasons[#codes + 1] = writer:format(path), {path, reason} end
  end
  local found = outcomes(run(folder, attempts(codes)))
  for position, reason in ipairs(reasons) do
    test.contains(found[position], "a script may not ", reason[1] .. ": it ", reason[2], LIFT)
  end
  test.equal(test.shell(listing), before)
  output_of(run(folder, ('%s save(%q) emit("c", "sub/k.c") export("a b.html")'):format(KERNEL, folder .. "/s.lua")))
  test.equal({exists(folder .. "/s.lua"), exists(folder .. "/sub/k.c"), exists(folder .. "/a b.html")},
    {true, true, true})
end)

test.case("so do the commands that run a kernel and write what it gave", function()
  local folder, outer = folders()
  local found = outcomes(run(folder, attempts {
    'use("sum", {N=2}) eval({X = {1, 2}}, {save = {[buffers()[2].name] = "../new"}})',
    'tune(function(p) split("i", p.n) end, {n = {2}}, {seconds = 5}) save_tuning("../new")',
  }))
  test.equal(#found, 2)
  for _, message in ipairs(found) do test.contains(message, "a script may not write ../new") end
  local result = run(folder, KERNEL .. 'tune(function(p) split("i", p.n) end, {n = {2}}, {csv = "../new"})')
  test.contains(result.output .. result.errors, "a script may not write ../new")
  test.equal(exists(outer .. "/new"), false)
  test.needs_nvrtc()
  result = run(folder, KERNEL .. 'bind("i", "thread.x") compile {cubin = "../new"}')
  test.contains(result.errors, "a script may not write ../new")
end)

test.case("nor may a script write the program's own state, or anything when run from the root", function()
  local folder = folders()
  assert(os.execute("mkdir -p " .. folder .. "/state/loopwright"))
  local options = {"run", "-", folder = folder, environment = {XDG_STATE_HOME = folder .. "/state"},
    input = 'learn(1) solution{take=true} assert(goal()) io.open("state/loopwright/history", "w")'}
  test.contains(test.loopwright(options).errors, "it is among loopwright's own files")
  test.equal(test.read(folder .. "/state/loopwright/lessons"), "1 loop-order\n")
  options.folder, options.input = "/", ('io.open(%q, "w")'):format(folder .. "/new")
  test.contains(test.loopwright(options).errors, "the working folder is the root")
end)

test.case("the C compiler does not find a header or a library that a script wrote", function()
  local result = test.loopwright {"run", "-", folder = folders(), environment = {CPATH = ":", LIBRARY_PATH = ":"},
    input = KERNEL .. [[
      for _, name in ipairs {"stdint.h", "math.h", "libm.a"} do io.open(name, "w"):write("#error planted"):close() end
      print("@" .. tostring(check {on = "cpu"}.exact))
    ]]}
  test.contains(output_of(result), "@true")
end)

test.case("what a script leaves behind is still a script when the prompt runs it", function()
  local folder, outer = folders()
  local found = outcomes(run(folder, [[
    function tail() return os.execute("touch ran") end
    function saves() return save("../stolen") end
    alias, resumed = save, coroutine.wrap(function() coroutine.yield() return emit("c", "../stolen") end)
    resumed()
    object = setmetatable({}, {__index = saves, __close = saves, __tostring = tail, __gc = tail})
    other = setmetatable({}, {__gc = saves})
    require("loopwright").command {name = "own", signature = "own()", summary = "", description = "", example = "",
      run = saves}
    assert(io.open("planted.lua", "w")):write('os.execute("touch ran")'):close()
  ]], attempts {"tail()", "saves()", 'alias("../stolen")', "resumed()", "return object.field", "tostring(object)",
    "local _ <close> = object", "together(saves)", "own()", 'dofile("planted.lua")', 'require "planted"'},
    "object, other = nil collectgarbage()"))
  test.equal(#found, 11)
  for _, message in ipairs(found) do test.contains(message, "a script may not ") end
  test.equal({exists(folder .. "/ran"), exists(outer .. "/stolen")}, {false, false})
end)

test.case("a lesson's judge, helpers and solution are scripts", function()
  local folder = folders {["lesson.lua"] = [[
    return {title = "Nosy", helpers = {helper = function() os.execute("touch ran") end, io = 1}, tasks = {{
      start = 'use("matmul")', text = "", goal = "", hints = {}, solution = 'os.execute("touch ran")',
      judge = function() os.execute("touch ran") end}}}
  ]]}
  local found = outcomes(run(folder, "function later() io.popen('touch ran') end",
    attempts {'learn("lesson.lua") error(select(2, goal()))', "helper()", "solution{take=true}", "learn(1) later()"}))
  test.equal(#found, 4)
  for _, message in ipairs(found) do test.contains(message, "a script may not run a command") end
  test.equal(exists(folder .. "/ran"), false)
end)

test.case("a script cannot trap what is typed later, and its globals are there to see", function()
  local folder = folders {["script.lua"] = [[
    local function trap() return "trapped" end
    size, tile, print, load, save, os.execute, string.format, table.concat = 32, trap, trap, trap, trap, trap, trap, trap
    getmetatable("").__index.upper, require("loopwright.inspect").echo, package.path = trap, trap, "trapped"
    require("loopwright").keys, require("loopwright.hints").explain = trap, trap
    io.output("diverted")
    function peek() return size, secret, shell, getmetatable(io.stdout), debug.getinfo(2, "f").func end
    function change() command = "trapped" end
    function listen() return io.read() end
    setmetatable(_G, {__index = getmetatable(_G).__index, __newindex = trap})
  ]]}
  local result = test.loopwright {"script.lua", folder = folder, input = [[
    size, unset, ("a"):upper(), string.format("%d", 1), table.concat {1, 2}, load("return 3")()
    size, secret, shell, command = 64, {}, os.execute, "echo typed"
    peek()
    change() os.execute(command) io.write("written\n")
    tile
    listen()
    os.exit = nil
  ]]}
  test.equal(result.output, '32, nil, "A", "1", "12", 3\n64, nil, nil, nil, nil\ntyped\nwritten\n'
    .. ("%s: %s\n"):format(require("loopwright").find_command("tile").signature,
      require("loopwright").find_command("tile").summary))
  test.contains(result.errors, "a script may not read what is typed at the prompt")
  test.contains(test.loopwright {test.write(folder .. "/exit.lua", "os.exit(0)")}.errors, "may not end the session")
end)

test.case("nothing that a script can reach is one of the prompt's tables, or of its dangerous functions", function()
  local folder = folders()
  test.equal(output_of(run(folder, [[
    for path in pairs(require("loopwright").files()) do
      local name = path:match("^lua/library/(.*)%.lua$")
      if name then pcall(require, "loopwright." .. name:gsub("/", ".")) end
    end
    roots = {_G, getmetatable(""), require("loopwright.workshop.catalogue").all(), use(), lessons(), scripts()}
  ]], [[
    local function reach(value, seen)
      if value == nil or seen[value] or value ~= value then return seen end
      seen[value] = true
      if type(value) ~= "table" then return seen end
      for key, item in next, value do reach(item, reach(key, seen)) end
      return reach(getmetatable(value), seen)
    end
    local theirs, native = reach(roots, {}), require "loopwright.native"
    for name, mine in pairs {_G = _G, load = load, dofile = dofile, loadfile = loadfile, require = require,
      getmetatable = getmetatable, save = save, execute = os.execute, remove = os.remove, rename = os.rename,
      open = io.open, popen = io.popen, output = io.output, loadlib = package.loadlib, getinfo = debug.getinfo,
      write = native.write, write_state = native.write_state, strings = getmetatable(""),
      files = getmetatable(io.stdout), registry = debug.getregistry()} do
      if theirs[mine] then print("@" .. name) end
    end
    for name, module in pairs(package.loaded) do
      if type(module) == "table" and theirs[module] then print("@" .. name) end
    end
    print("@searched")
  ]])):match("@.*"), "@searched\n")
end)

test.case("a __gc handler cannot change the session in the middle of a command", function()
  test.contains(output_of(run(folders(), KERNEL .. [[
    setmetatable({}, {__gc = function() print(pcall(split, "i", 2)) end})
    collectgarbage()
  ]])), "split cannot be called from a __gc handler")
end)

test.case("completion offers nothing that would end the string or the name being typed", function()
  test.equal(output_of(run(folders(), KERNEL .. [[mark('ab") os.exit() --') _G["zz() os.exit"], zzz = 1, 1]], [[
    local complete = require("loopwright.completion").complete
    print(#complete('jump("a').matches, table.unpack(complete("zz").matches))
  ]])):match("[^\n]*\n$"), "0\tzzz\n")
end)

test.case("Lua's memory is limited, and the session outlives the limit", function()
  local function limited(megabytes, input)
    return test.loopwright {input = input, environment = {LOOPWRIGHT_LUA_MEMORY = megabytes}}
  end
  local result = limited("16", KERNEL .. [[
    while true do chain = {chain} end
    #loops()
    chain = nil
    #("x"):rep(4 << 20)
    #("x"):rep(20 << 20)
  ]])
  local message = "not enough memory: Lua may hold 16 MB; LOOPWRIGHT_LUA_MEMORY sets another limit, in megabytes\n"
  test.equal(result, {status = 0, output = "3\n4194304\n", errors = message:rep(2)})
  test.contains(limited("", '("x"):rep(1 << 30)').errors, "Lua may hold 1024 MB")
  test.equal(limited("1G", "").errors, "LOOPWRIGHT_LUA_MEMORY is a whole number of megabytes, from 4, and not 1G\n")
end)

test.case("a file past the limit on size is refused without being read", function()
  local folder = folders()
  for _, name in ipairs {"large.lua", "large.loop", "large.mlir"} do
    assert(os.execute(("truncate -s %d %s/%s"):format((256 << 20) + 1, folder, name)))
    test.contains(test.loopwright {"run", name, folder = folder}.errors, name .. ": it is larger than 256 MB")
  end
end)

test.case("long text is not multiplied on its way to a command, or to the terminal", function()
  use("sum")
  local text, many = ("x"):rep(1 << 20), {}
  for position = 1, 100000 do many[position] = text end
  test.rejects(function() reorder(many) end, "argument 1: it holds more than 64 MB of text")
  test.equal(test.loopwright {"run", "-e", 'error(("x"):rep(1 << 24), 0)'}.errors, ("x"):rep(1 << 16) .. "...\n")
end)

test.case("a built-in script needs no --trust, and lends none to a script that calls it", function()
  test.needs_nvrtc()
  local options = {"run", "bench/instructions", folder = folders(), environment = {NVDISASM = "/nowhere"}}
  test.contains(test.loopwright(options).output, "nvdisasm was not found")
  test.contains(run(options.folder, 'replay("bench/instructions")').errors, "a script may not run a command")
end)
