-- Files as people save them give the same result as clean ones, or a message that names the cause.
local test = require "tests.lua.harness"

local LOOP = [[
# café
kernel scale(X: f32[4], out Y: f32[4]):
  for i in 4:
    Y[i] = X[i] * 2.5
]]

local MLIR = [[
// café
func.func @scale(%X: memref<4xf32>, %Y: memref<4xf32>) {
  %c = arith.constant 2.5 : f32
  affine.for %i = 0 to 4 {
    %x = affine.load %X[%i] : memref<4xf32>
    %y = arith.mulf %x, %c : f32
    affine.store %y, %Y[%i] : memref<4xf32>
  }
  return
}
]]

local SCRIPT = "kernel [[\n" .. LOOP:gsub("[^\n]+", "      %0") .. '      ]]\nnote("café, 2.5")\n'
local DUMP = "// -----// IR Dump After CSE (cse) //----- //\n" .. MLIR
local SAMPLES = {lua = SCRIPT, loop = LOOP, mlir = MLIR, txt = DUMP .. DUMP:gsub("2%.5", "3.5")}

local function utf16(text, order)
  local units = {}
  for _, code in utf8.codes(text) do units[#units + 1] = string.pack(order .. "I2", code) end
  return table.concat(units)
end

local function replacing(pattern, replacement)
  return function(text) return (text:gsub(pattern, replacement)) end
end

local FORMS = {
  CRLF = replacing("\n", "\r\n"),
  CR = replacing("\n", "\r"),
  ["a byte-order mark"] = function(text) return "\u{FEFF}" .. text end,
  ["UTF-16 from PowerShell"] = function(text) return utf16("\u{FEFF}" .. text:gsub("\n", "\r\n"), "<") end,
  ["UTF-16, high byte first"] = function(text) return utf16("\u{FEFF}" .. text, ">") end,
  tabs = replacing("  ", "\t"),
  ["no final newline"] = replacing("\n$", ""),
  ["Ctrl-Z at the end"] = replacing("\n$", "\r\n\26"),
  ["non-breaking spaces"] = replacing(" ", "\u{A0}"),
  ["narrow and zero-width spaces"] = replacing(" ", "\u{202F}\u{200B}"),
  ["colour codes"] = replacing("%a+", "\27[1;32m\27[K%0\27(B\27[m"),
}

local function scaled()
  return eval {X = {1, 2, 3, 4.5}}.Y
end

for _, form in ipairs(require("loopwright").keys(FORMS)) do
  test.case("a script, a kernel, MLIR and a dump with " .. form, function()
    local folder = test.folder()
    for suffix, text in pairs(SAMPLES) do
      local read = suffix == "lua" and replay or open
      read(test.write(folder .. "/clean." .. suffix, text))
      local clean = ir()
      test.contains(clean, "2.5")
      use("sum")
      read(test.write(folder .. "/saved." .. suffix, FORMS[form](text)))
      test.equal(ir(), clean, suffix)
      test.equal(steps()[here()].note, suffix == "lua" and "café, 2.5" or nil)
    end
  end)
end

test.case("standard input, -e, the prompt, dofile, require and lessons read text the same way", function()
  local folder, saved = test.folder(), FORMS["UTF-16 from PowerShell"]
  test.write(folder .. "/module.lua", saved("return\u{A0}'café'"))
  test.write(folder .. "/lesson.lua", saved([[return {title = "Café", tasks = {{start = "use 'sum'", text = "",
    goal = "", hints = {}, solution = "", judge = function() end}}}]]))
  local code = "print(require\u{A0}'module',\u{A0}dofile 'module.lua', loadfile('module.lua')())"
  for _, arguments in ipairs {{"run", "-", input = saved(code)}, {"run", "-e", code}, {input = code .. "\r\n"}} do
    arguments.folder = folder
    test.equal(test.loopwright(arguments), {status = 0, output = "café\tcafé\tcafé\n", errors = ""})
  end
  test.contains(test.loopwright {"learn", "lesson.lua", folder = folder}.output, "== Café, task 1 of 1")
end)

test.case("paths may have spaces, accents and a suffix in capitals", function()
  local folder = test.folder() .. "/Übung 1 (é)"
  assert(os.execute("mkdir " .. test.quoted(folder)))
  for suffix, text in pairs(SAMPLES) do
    local name = "größer als." .. suffix:upper()
    test.write(folder .. "/" .. name, text)
    local result = test.loopwright {"run", name, "-e", 'save("ma séance.lua")', folder = folder}
    test.equal({result.status, result.errors}, {0, ""})
    use("sum")
    replay(folder .. "/ma séance.lua")
    test.equal(scaled(), {2.5, 5, 7.5, 11.25})
  end
end)

test.case("what cannot be read is named", function()
  local folder = test.folder()
  for suffix, text in pairs(SAMPLES) do
    local path = test.write(folder .. "/wide." .. suffix, utf16(text, "<"))
    test.rejects(function() (suffix == "lua" and replay or open)(path) end, path .. " has zero bytes",
      "UTF-16 with no byte-order mark")
  end
  test.rejects(function() replay(test.write(folder .. "/slide.lua", "use(“sum”)")) end, "slide.lua:1:", "curl quotes")
  test.rejects(function() replay(test.write(folder .. "/ansi.lua", "use\xA0'sum'")) end, "non-breaking space")
  test.rejects(function() open(test.write(folder .. "/cut.loop", utf16("\u{FEFF}" .. LOOP, "<"):sub(1, -4))) end,
    "cut.loop:4:")
end)

test.case("save keeps the characters that reading would change", function()
  local text, path = "a\u{A0}b\r\n\u{FEFF}\27[1m\u{200B}\f\26", test.folder() .. "/saved.lua"
  use("sum")
  note(text)
  save(path)
  replay(path)
  test.equal(steps()[here()].note, text)
end)

test.case("a decimal-comma locale changes no number, even when a script asks for it", function()
  local folder = test.folder()
  if not os.execute(("localedef -i de_DE -f ISO-8859-1 %s/de_DE 2>/dev/null"):format(folder)) then
    test.skip("the package locales is missing")
  end
  local german = ("LOCPATH=%s LC_ALL=de_DE"):format(folder)
  test.equal(test.shell(german .. " locale decimal_point"), ",\n")
  test.write(folder .. "/scale.mlir", MLIR)
  local script = [[
    open("scale.mlir") save("saved.lua") replay("saved.lua")
    print(ir(), emit("c"), emit("mlir"), io.open("saved.lua"):read("a"))
    print(eval {X = {1, 2, 3, 4.5}}.Y[4], ("%.2f"):format(0.5), tonumber("1.5"), tonumber("1,5"), "a" < "B")
  ]]
  local plain = test.loopwright {"run", "-", input = script, folder = folder}.output
  test.contains(plain, "11.25\t0.50\t1.5\tnil\tfalse\n")
  for prelude, month in pairs {[""] = "March", ['assert(os.setlocale(""))'] = "M\xE4rz",
    ['assert(os.setlocale("de_DE", "numeric"))'] = "March"} do
    test.equal(test.loopwright {"run", "-", input = prelude .. script .. 'print(os.date("!%B", 6e6))', folder = folder,
      environment = {LOCPATH = folder, LC_ALL = "de_DE"}}.output, plain .. month .. "\n")
  end
end)
