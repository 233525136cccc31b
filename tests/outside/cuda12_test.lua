-- CUDA 12, the first release and the last: its headers, its NVRTC and its cuBLAS. pip fetches NVIDIA's own packages
-- into the build folder, about 2 GB once unpacked.
-- needs: softgpu
local test = require "tests.lua.harness"
local declarations = require "tests.lua.declarations"

local RELEASES = {
  {name = "12.0", runtime = "12.0.146", nvcc = "12.0.140", nvrtc = "12.0.140", cublas = "12.0.2.224"},
  {name = "12.9", runtime = "12.9.79", nvcc = "12.9.86", nvrtc = "12.9.86", cublas = "12.9.1.4"},
}

-- Returns the folder that holds one folder for each package.
local function install(release)
  local folder = ("%s/cuda-%s"):format(test.program:match("(.*)/"), release.name)
  local output, status = test.shell((([[
    [ -d FOLDER ] || { rm -rf FOLDER.part && python3 -m pip install -q --no-deps --target FOLDER.part \
      nvidia-cuda-runtime-cu12==$runtime nvidia-cuda-nvcc-cu12==$nvcc nvidia-cuda-nvrtc-cu12==$nvrtc \
      nvidia-cublas-cu12==$cublas && mv FOLDER.part FOLDER; } 2>&1
  ]]):gsub("%$(%l+)", release):gsub("FOLDER", {FOLDER = test.quoted(folder)})))
  test.equal(status, 0, output)
  return folder .. "/nvidia/"
end

-- Each is checked at ragged sizes, and compiled at its own.
local SCHEDULES = [[
  local shipped, bench = require "tests.lua.shipped", require "loopwright.bench"
  for _, name in ipairs(shipped.names()) do
    if not name:find("^cpu_") then
      shipped.replay(name)
      check {on = "gpu"}
      bench.replay(name)
      for _, launch in ipairs(compile()) do assert(launch.spill_bytes == 0, name .. " spills") end
    end
  end
  print("all compiled")
]]

for _, release in ipairs(RELEASES) do
  local function case(name, body)
    test.case(("CUDA %s: %s"):format(release.name, name), function()
      local folder = install(release)
      body(folder, {
        LOOPWRIGHT_NVRTC = folder .. "cuda_nvrtc/lib/libnvrtc.so.12",
        LOOPWRIGHT_CUBLAS = folder .. "cublas/lib/libcublas.so.12",
        SOFTGPU_VERSION = release.name:gsub("%.", "0") .. "0",
        CC = "tests/fixtures/hasty-cc",
      })
    end)
  end

  case("types, constants and names agree with the headers", function(folder)
    local headers = {}
    for position, name in ipairs {"cuda_runtime", "cuda_nvcc", "cuda_nvrtc", "cublas"} do
      headers[position] = folder .. name .. "/include"
    end
    test.contains(declarations.compare(headers), "saw cuda.h " .. release.name, "saw nvrtc.h",
      "saw cublas_v2.h " .. release.name)
  end)

  case("the libraries have every symbol, and a cuBLAS that cannot start costs only the baseline", function(_, settings)
    local code = 'doctor(); use("matmul", {M=4, N=4, K=4}); bind("i", "block.x"); time()'
    local result = test.loopwright {"run", "-e", code, environment = settings}
    test.contains(result.output .. result.errors, "found    NVRTC " .. release.name, "measured on softgpu",
      ("no baseline: cuBLAS %s could not start on this device: CUBLAS_STATUS_"):format(release.name))
  end)

  case("every shipped schedule is right, and compiles with no spills", function(_, settings)
    local result = test.loopwright {"run", "-e", SCHEDULES, environment = settings}
    test.equal({result.errors, result.status}, {"", 0})
    test.contains(result.output, "all compiled")
  end)
end
