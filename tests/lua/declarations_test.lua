-- What core/run declares of CUDA, against the toolkit that is installed. tests/outside/cuda12_test.lua has older ones.
local test = require "tests.lua.harness"
local declarations = require "tests.lua.declarations"

local HOME = os.getenv("CUDA_HOME") or "/usr/local/cuda"

local function exists(path)
  local file <close> = io.open(path)
  return file ~= nil
end

test.case("types, constants and names agree with the toolkit's headers", function()
  if not exists(HOME .. "/include/cuda.h") then test.skip("the CUDA headers are missing") end
  test.contains(declarations.compare {HOME .. "/include"}, "saw cuda.h")
end)

test.case("a pointer to the wrong type would be noticed", function()
  if not exists(HOME .. "/include/cuda.h") then test.skip("the CUDA headers are missing") end
  local agrees, problem = pcall(declarations.compare, {HOME .. "/include"}, function(source)
    return (source:gsub("float %*milliseconds", "double *milliseconds"))
  end)
  test.equal(agrees, false)
  test.contains(problem, "static assertion failed", "cuEventElapsedTime")
end)

test.case("the toolkit's stub exports each of the driver's symbols, and is known for a stub", function()
  local stub = HOME .. "/lib64/stubs/libcuda.so"
  if not exists(stub) then test.skip("the toolkit has no stub") end
  local output = test.loopwright {"doctor", environment = {LOOPWRIGHT_CUDA = stub}}.output
  test.contains(output, "a toolkit's stub")
  test.lacks(output, "it lacks")
end)
