-- The samples of MLIR in this folder, kernels that are hard to export, and data to run them on.
local test = require "tests.lua.harness"

local samples = {}

-- Each public function on memrefs or on tensors, as {name, path, kind}.
function samples.functions()
  local found = {}
  for _, file in ipairs {{"loops", "memref"}, {"tensors", "tensor"}} do
    local path = "tests/mlir/" .. file[1] .. ".mlir"
    for name in test.read(path):gmatch("func%.func @([%w_]+)") do
      found[#found + 1] = {name = name, path = path, kind = file[2]}
    end
  end
  return found
end

function samples.library()
  local names = {}
  for i, entry in ipairs(use()) do names[i] = entry.name or entry end
  return names
end

function samples.size(buffer)
  local size = 1
  for _, extent in ipairs(buffer.shape) do size = size * extent end
  return size
end

-- Those of the current program that a caller passes.
function samples.parameters()
  local parameters = {}
  for _, buffer in ipairs(buffers()) do
    if buffer.role ~= "temporary" and buffer.role ~= "const" then parameters[#parameters + 1] = buffer end
  end
  return parameters
end

-- Reals have all the digits of an f32, so that a rounding more or less shows.
function samples.inputs()
  local inputs = {}
  math.randomseed(7)
  for _, buffer in ipairs(samples.parameters()) do
    local values = {}
    for i = 1, samples.size(buffer) do
      values[i] = buffer.type:find("^i") and math.random(-128, 127) or math.random(-1 << 23, 1 << 23) / (1 << 21)
    end
    if buffer.role ~= "out" then inputs[buffer.name] = values end
  end
  return inputs
end

samples.kernels = {
  ["awkward values"] = function()
    kernel [[
      kernel values(X: f32[8], N: i32[8], const W: i16[2, 4] = [1, -2, 3, 0, -1, 6, 7, 8], s: f64, out Y: f32[6, 8],
                    out Q: i32[4, 8], inout B: i8[8]):
        for i in 8:
          Y[0, i] = select(X[i] < 0.1 and X[i] != -2.0, sqrt(abs(X[i])), -inf)
          Y[1, i] = f32(X[i] * s) + N[i] / 1e+20
          Y[2, i] = select(i % 3 != 1 and i >= 1, X[i - 1], index(2 * i - 5))
          Y[3, i] = tf32(X[i]) * (X[i] > 1)
          Y[4, i] = max(floor(X[i]), -1)
          Y[4, i] = Y[4, i] * 3
          Y[5, i] = 0.3
          Y[5, i] += f32(X[i] * X[i])
          Y[5, i] += X[i] * N[i]
          Q[0, i] = N[i] / W[i // 4, i % 4]
          Q[1, i] = X[i] * 1000000000
          Q[2, i] = -N[i] / 7 + abs(i8(N[i] * 3))
          Q[3, i] = i32(X[i]) - index(min(i, 3))
          B[i] max= X[i] * 100]]
  end,
  ["awkward bounds"] = function()
    kernel [=[
      kernel bounds(X: f32[20], const k: f32 = 1.5, inout Y: f32[20]):
        buffer T: f32
        once:
          T = k * k
        for i in 6:
          for j in max(1, i - 2)..min(2 * i, 7):
            Y[j] += X[(i - j) // 2 + 5] * T
          for m in min(i, 3)..max(i, 4) + 1:
            if m == 2 and i < 4:
              Y[max(m, i) // 2] *= X[m]
            else:
              Y[19 - m] min= X[2 * m]]=]
  end,
  ["a pipelined GPU schedule"] = function()
    use("matmul", {M = 20, N = 18, K = 21})
    tile({"i", "j"}, {8, 8})
    split("k", 4)
    reorder("i0", "j0", "i1", "j1", "k0", "k1")
    bind("i0", "block.y"); bind("j0", "block.x"); bind("i1", "thread.y"); bind("j1", "thread.x")
    cache_write("C", {at = "j0", space = "register"})
    pad(cache_read("A", {at = "k0", space = "shared"}), 1)
    cache_read("B", {at = "k0", space = "shared"})
    pipeline("k0", {stages = 3, async = true})
    unroll("k1", {factor = 2})
  end,
}

return samples
