-- Names, notes and files' names stay text: in C, CUDA, MLIR and saved Lua, and on a terminal.
local test = require "tests.lua.harness"

local ATTACKS = {
  "*/ ATTACK(); /*", "\nATTACK();//", "\\\nATTACK", '"); ATTACK(); ("', "]] ATTACK() --[[", "]=]\n]] ATTACK() --]",
  "\rATTACK()", "??/\n#include <ATTACK>", "\u{202E}ATTACK\u{2066}", "\u{2028}ATTACK()", "\27]2;ATTACK\7", "\x9BATTACK",
}

local KERNEL = "kernel k(X: f32[32], out Y: f32[32]):\n  for i in 32 @ thread.x:\n    Y[i] = X[i]\n"

local function has_raw_controls(text)
  return not utf8.len(text) or text:find("[\0-\8\11-\31\127]") or text:find("\xC2[\x80-\x9F]")
    or text:find("\xE2\x80[\x8E\x8F\xA8-\xAE]") or text:find("\xE2\x81[\xA6-\xA9]") or false
end

test.case("a loop or a buffer cannot be given a name that is not an identifier", function()
  kernel(KERNEL)
  for _, attack in ipairs(ATTACKS) do
    local name = "a" .. attack
    test.raises(function() rename("i", name) end, "name")
    test.raises(function() rename("X", name) end, "name")
    test.raises(function() split("i", 2, {names = {name, "b"}}) end, "name")
  end
end)

test.case("names that mean something in C do not change the result", function()
  kernel [[
    kernel system(asm: f32[2], out _Pragma: f32[2]):
      for __LINE__ in 2:
        _Pragma[__LINE__] = asm[__LINE__]
  ]]
  test.equal(eval({asm = {1, 2}}, {on = "cpu"}), {_Pragma = {1, 2}})
end)

test.case("notes, marks, comments and files' names reach no generated code, and come back from save", function()
  local folder = test.folder()
  kernel(KERNEL)
  local clean = {emit("c"), emit("cuda"), emit("mlir")}
  for _, attack in ipairs(ATTACKS) do
    local comment = attack:gsub("[\r\n]", "%0#")
    open(test.write(("%s/%s.loop"):format(folder, attack:gsub("/", "|")), "#" .. comment .. "\n" .. KERNEL))
    note(attack)
    mark(attack)
    test.equal({emit("c"), emit("cuda"), emit("mlir")}, clean)
    save(folder .. "/saved.lua")
    local saved, calls = test.read(folder .. "/saved.lua"), {}
    test.equal(has_raw_controls(saved), false, saved)
    assert(load(saved, "=saved", "t", setmetatable({}, {__index = function(_, name)
      return function(first) calls[#calls + 1] = (name == "note" or name == "mark") and first or name end
    end})))()
    test.equal(calls, {"session_format", "target", "kernel", attack, attack})
  end
end)

test.case("names from MLIR become identifiers", function()
  open(test.write(test.folder() .. "/named.mlir", [[
    func.func @"f(){} */ ATTACK(); \0A#x"(%a.b$c-d: memref<2xf32>) {
      %c = arith.constant 1.5 : f32
      affine.for %i-j = 0 to 2 { affine.store %c, %a.b$c-d[%i-j] : memref<2xf32> }
      return
    }
  ]]))
  test.equal(ir():match("^kernel [%w_]+%(out ([%w_]+): f32%[2%]%):\n") ~= nil, true, ir())
  test.lacks(emit("c"), "ATTACK()", "$")
  test.equal(select(2, next(eval {})), {1.5, 1.5})
end)

-- What a terminal with no screen is sent by a shell command, in which $L is the program.
local function on_terminal(folder, command)
  local output = test.shell(("cd %s && L=%s TERM=dumb SHELL=/bin/sh script -qec %s /dev/null </dev/null"):format(folder,
    test.quoted(test.program), test.quoted(command)))
  return (output:gsub("\r\n", "\n"))
end

test.case("no control character reaches a terminal from run or the line REPL", function()
  local folder = test.folder()
  test.write(folder .. "/\27[2J.lua", [[
    local text = "<\27]2;a\7\r\8\0\u{9B}\x9B\u{202E}\u{200F}é>"
    use("sum") note((text:gsub("\0", ""))) mark("\27[5m") steps()
    print(text) io.write(text, "\n") io.stdout:write(text, "\n") io.stderr:write(text, "\n")
    io.stdout:setvbuf("no")
    for byte in (text .. "\n"):gmatch(".") do io.write(byte) end
    warn("@on") warn("\27c")
    print(pcall(kernel, "kernel \u{9B}2J\27c"))
    print(pcall(open, "\27c.mlir"))
    error("\27[2J")
  ]])
  for _, command in ipairs {'"$L" run ./*.lua', '"$L" run --trust ./*.lua', 'echo | "$L" ./*.lua'} do
    local shown = on_terminal(folder, command)
    test.equal(has_raw_controls(shown), false, shown)
    test.contains(shown, ("<^[]2;a^G^M^H^@\\u{9B}\\x9B\\u{202E}\\u{200F}é>\n"):rep(5), "Lua warning: ^[c",
      "./^[[2J.lua:9: ^[[2J")
  end
  test.contains(on_terminal(folder, [["$L" run "$(printf -- '--\033c')"]]), "there is no option --^[c")
  test.equal(test.loopwright {"run", "-e", [[io.write("\27\255")]]}.output, "\27\255")
end)
