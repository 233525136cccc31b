-- Replays the shipped schedules at small sizes that their tiles do not divide.
local loopwright = require "loopwright"

local shipped = {}

-- For each kernel of the library. Most sides pass one tile, so that there is an edge and an inside.
shipped.ragged = {
  matmul = {M = 131, N = 141, K = 27},
  matmul_bias_relu = {M = 131, N = 141, K = 27},
  batched_matmul = {batch = 2, M = 131, N = 41, K = 19},
  matvec = {M = 13, K = 645},
  transpose = {M = 70, N = 133},
  sum = {N = 20011},
  softmax = {R = 3, N = 1301},
  layer_norm = {R = 3, N = 1301},
  conv2d = {N = 2, C = 5, H = 9, W = 59, F = 11},
  blur = {H = 37, W = 71},
  stencil = {T = 37, N = 1100},
  quantized_matmul = {M = 131, N = 41, K = 37},
  attention = {H = 2, M = 37, N = 269, D = 19},
}

local ragged_for_script = {split_k = {M = 131, N = 21, K = 301}, cpu_matmul = {M = 19, N = 301, K = 530}}

-- The names of the schedules: the scripts that are neither lessons nor benchmarks.
function shipped.names()
  local names = {}
  for _, script in ipairs(select(2, assert(dry_run(scripts)))) do
    if not script.name:find("/") then names[#names + 1] = script.name end
  end
  return names
end

-- Runs a script without its checks and timings. Returns the numbers of its steps, and of those that it times.
-- With `sizes` nil, they are the ragged ones.
function shipped.replay(name, sizes)
  local first, timed = #steps() + 1, {}
  local globals = setmetatable({check = function() end}, {__index = _ENV})
  function globals.time()
    timed[#timed + 1] = here()
    return {ms = 1, gflops = 1, gbps = 1, device = "nothing"}
  end
  function globals.use(kernel_name, given)
    local settings = {}
    for key, value in pairs(given or {}) do settings[key] = value end
    for key, value in pairs(sizes or ragged_for_script[name] or shipped.ragged[kernel_name]) do
      settings[key] = value
    end
    use(kernel_name, settings)
  end
  assert(load(loopwright.files()["scripts/" .. name .. ".lua"], "@" .. name, "t", globals))()
  local taken = {}
  for number = first, #steps() do taken[#taken + 1] = number end
  return taken, timed
end

return shipped
