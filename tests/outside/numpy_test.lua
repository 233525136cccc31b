-- NumPy writes what eval reads, and reads what eval writes. It needs Debian's python3-numpy.
local test = require "tests.lua.harness"
local tools = require "tests.outside.tools"

local python = tools.python()

local function numpy(folder, code)
  return tools.run(folder, ("%s -c %s"):format(test.quoted(python), test.quoted("import numpy as np\n" .. code)))
end

local function copier(type, shape)
  local loops, indices = {}, {}
  for extent in shape:gmatch("%d+") do
    indices[#indices + 1] = "i" .. #indices
    loops[#loops + 1] = indices[#indices] .. " in " .. extent
  end
  local element = #indices > 0 and "[" .. table.concat(indices, ", ") .. "]" or ""
  kernel(("kernel copy(X: %s%s, out Y: %s%s):\n%s    Y%s = X%s"):format(type, shape, type, shape,
    #loops > 0 and "  for " .. table.concat(loops, ", ") .. ":\n" or "", element, element))
end

for type, dtype in pairs {i8 = "i1", i16 = "i2", i32 = "i4", i64 = "i8", f16 = "f2", f32 = "f4", f64 = "f8"} do
  test.case(type .. ", in every version, byte order and element order", function()
    local folder = test.folder()
    for _, shape in ipairs {"", "[7]", "[5, 61, 3, 23]"} do
      local names = numpy(folder, ([[
shape, dtype = (%s), np.dtype("%s")
X = np.frombuffer(np.random.default_rng(1).bytes(int(np.prod(shape)) * dtype.itemsize), dtype).reshape(shape)
X = np.where(X == X, X, dtype.type(1))
np.save("wanted", X)
for version in 1, 2, 3:
  for order in "CF":
    for end, ending in ("little", "<"), ("big", ">"):
      with open(f"{version}{order}{end}.npy", "wb") as file:
        np.lib.format.write_array(file, X.astype(dtype.newbyteorder(ending), order=order), (version, 0))
        print(file.name)]]):format(shape:gsub("%[(.*)%]", "%1,"), dtype))
      copier(type, shape)
      for name in names:gmatch("%S+") do
        eval({X = folder .. "/" .. name}, {save = {Y = folder .. "/from " .. name}})
      end
      test.equal(numpy(folder, [[
import glob
X, read = np.load("wanted.npy"), [np.load(name, mmap_mode="r") for name in glob.glob("from *")]
print(sum((Y.dtype, Y.shape, Y.tobytes()) == (X.dtype, X.shape, X.tobytes()) for Y in read))]]), "12\n")
    end
  end)
end

test.case("bf16 comes from float32 or from raw bytes, and goes to float32", function()
  local folder = test.folder()
  numpy(folder, [[
X = np.array([1 + 2**-8, 1 + 3 * 2**-8, 1 + 2**-8 + 2**-20, -np.inf, np.nan], ">f4")
np.save("real", X)
np.save("raw", np.array([0x3F80, 0x3F82, 0x3F81, 0xFF80, 0x7FC0], "u2").view("V2"))]])
  copier("bf16", "[5]")
  for _, name in ipairs {"real", "raw"} do
    eval({X = ("%s/%s.npy"):format(folder, name)}, {save = {Y = folder .. "/y.npy"}})
    test.equal(numpy(folder, 'Y = np.load("y.npy"); print(Y.dtype, *(Y * 128))'),
      "float32 128.0 130.0 129.0 -inf nan\n")
  end
end)

test.case("more elements than a Lua list may have", function()
  local folder = test.folder()
  numpy(folder, 'np.save("x", np.resize(np.arange(101, dtype="i1"), 70000000))')
  copier("i8", "[70000000]")
  test.rejects(function() eval({X = folder .. "/x.npy"}) end, "Y has more than", "use a .npy file")
  eval({X = folder .. "/x.npy"}, {save = {Y = folder .. "/y.npy"}})
  test.equal(numpy(folder, 'print(np.array_equal(np.load("x.npy"), np.load("y.npy")))'), "True\n")
end)

test.case("what else NumPy and Python save is named", function()
  local folder = test.folder()
  numpy(folder, [[
import pickle
X = np.ones((2, 3), "f4")
for name, array in dict(double=X.astype("f8"), byte=X.astype("u1"), truth=X > 0, complex=X * 1j, text=X.astype("U4"),
                        dates=np.zeros((2, 3), "M8[s]"), objects=X.astype(object), turned=X.T, flat=X.ravel(),
                        scalar=X[0, 0], nothing=X[:0], records=np.zeros((2, 3), [("\u03b1", "f4")])).items():
  with open(name, "wb") as file, np.testing.suppress_warnings() as quiet:
    quiet.filter(UserWarning)
    np.save(file, array)
np.savez("archive", X=X)
pickle.dump(X, open("pickle", "wb"))
np.savetxt("columns", X)]])
  copier("f32", "[2, 3]")
  for name, message in pairs {
    double = "holds float64, but X is f32; save it with .astype(np.float32)", byte = "holds uint8",
    truth = "holds bool",
    complex = "holds complex64", text = "holds no numbers: its type is U4", dates = "holds no numbers",
    objects = "holds pickled Python objects", turned = "has the shape (3, 2), but X has (2, 3)",
    flat = "has the shape (6,)", scalar = "has the shape ()", nothing = "has the shape (0, 3)",
    records = "holds records",
    ["archive.npz"] = "is a zip archive", pickle = "is a Python pickle", columns = "is not a .npy file",
  } do
    test.rejects(function() eval({X = folder .. "/" .. name}) end, ("eval: %s/%s %s"):format(folder, name, message))
  end
end)
