-- eval and .npy files. NumPy 1.24 wrote the fixtures; tests/outside/numpy_test.lua tries every type against it.
local test = require "tests.lua.harness"

local PLAIN, SCALAR = "tests/fixtures/npy/plain.npy", "tests/fixtures/npy/scalar.npy"

local function load_copier()
  kernel [[
    kernel copy(X: f32[2, 3], n: i64, out Y: f32[2, 3], out m: i64):
      m = n
      for i in 2, j in 3:
        Y[i, j] = X[i, j] ]]
end

test.case("files are read as NumPy wrote them, and written as it would", function()
  load_copier()
  local folder = test.folder()
  local save = {Y = folder .. "/y.npy", m = folder .. "/m.npy"}
  test.equal(eval({X = PLAIN, n = SCALAR}), {Y = {1, 2, 3, 4, 5, 6}, m = -1 << 62})
  test.equal(eval({X = "tests/fixtures/npy/fortran-big-endian-3.npy", n = -1 << 62}, {save = save}), save)
  test.equal({test.read(save.Y), test.read(save.m)}, {test.read(PLAIN), test.read(SCALAR)})
  test.equal(eval({X = save.Y, n = 3}, {save = {Y = save.Y}}), {Y = save.Y, m = 3})
end)

test.case("a file cut short at any byte says so", function()
  load_copier()
  local whole, path = test.read(PLAIN), test.folder() .. "/x.npy"
  for length = 0, #whole - 1 do
    test.write(path, whole:sub(1, length))
    test.rejects(function() eval({X = path, n = 0}) end, length == 0 and "is empty" or length < 128 and
      "is cut short, inside its header" or ("is cut short: it has %d of its 6 elements"):format((length - 128) // 4))
  end
end)

test.case("headers as other writers space them, and damaged ones", function()
  load_copier()
  local path = test.folder() .. "/x.npy"
  local function with_header(header, version)
    test.write(path, "\x93NUMPY" .. (version or "\1\0") .. string.pack("<s2", header) .. test.read(PLAIN):sub(129))
    return function() return eval({X = path, n = 0}).Y end
  end
  test.equal(with_header('{"shape":(2L,3L),"fortran_order" : False,"descr":"<f4"}')(), {1, 2, 3, 4, 5, 6})
  local start = "{'descr': '<f4', 'fortran_order': False, 'shape': "
  for _, header in ipairs {"", "{}", "{'descr", "{'descr': '", "{'descr': '<'}", start, start .. "(2, 3",
    start .. "(2, 3)", start .. "(-2, 3)}", start .. "(2, 3), 'more': 1}", "{'fortran_order': 0}"} do
    test.rejects(with_header(header), "has a damaged header")
  end
  test.rejects(with_header(start .. "(99999999999999999999999, 3)}"), "has the shape")
  test.rejects(with_header(start .. "(" .. ("1, "):rep(5000) .. ")}"), "but X has (2, 3)")
  test.rejects(with_header(start .. "(2, 3)}", "\4\0"), "version 4 of the format")
  test.rejects(with_header(start .. "(2, 3)}", "\2\0"), "has a damaged header")
end)

test.case("mistakes in the call", function()
  load_copier()
  local inputs, folder = {X = PLAIN, n = 0}, test.folder()
  test.rejects(function() eval({X = SCALAR, n = 0}) end, "holds int64, but X is f32")
  test.rejects(function() eval({X = folder .. "/absent.npy", n = 0}) end, "cannot read", "No such file")
  test.rejects(function() eval({X = folder, n = 0}) end, "cannot read", "Is a directory")
  test.rejects(function() eval({X = PLAIN .. "\0", n = 0}) end, "eval: ")
  test.rejects(function() eval(inputs, {save = "y.npy"}) end, "`save` takes paths by name")
  test.rejects(function() eval(inputs, {save = {X = "x.npy"}}) end, "`X` is not an output; the outputs are: Y, m")
  test.rejects(function() eval(inputs, {save = {Y = true}}) end, "must be a string")
  test.rejects(function() eval(inputs, {save = {Y = "a.npy", m = "a.npy"}}) end, "cannot both be saved in a.npy")
  test.rejects(function() eval(inputs, {save = {Y = folder .. "/absent/y.npy"}}) end, "cannot write")
  kernel("kernel large(X: f64[200000000], out y: f64):\n  y = X[0]")
  test.rejects(function() eval({X = PLAIN}) end, "the inputs must take less than 1024 MB")
end)

test.case("a script that is not trusted saves only in the working folder", function()
  local outer = test.folder()
  os.execute("mkdir " .. test.quoted(outer .. "/inner"))
  local result = test.loopwright {"run", "-", folder = outer .. "/inner", input = [[
    kernel "kernel one(out y: f32):\n  y = 1"
    eval({}, {save = {y = "y.npy"}})
    eval({}, {save = {y = "../y.npy"}})]]}
  test.contains(result.errors, "../y.npy", "--trust")
  test.equal(test.shell(("cd %s && find . -type f"):format(test.quoted(outer))), "./inner/y.npy\n")
end)
