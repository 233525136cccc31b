-- The command optimize.
-- needs: softgpu
local polybench = require "tests.lua.polybench"
local shipped = require "tests.lua.shipped"
local test = require "tests.lua.harness"

local function optimized(options)
  test.needs_nvrtc()
  local start = here()
  test.equal({optimize(options)}, {})
  local all, number = steps {model = false}, here()
  while number ~= start do
    assert(all[number].note, all[number].command .. " has no note")
    number = all[number].parent
  end
  test.equal(findings(), {})
end

local function commands_taken()
  local all, commands, number = steps {model = false}, {}, here()
  while number do
    commands[#commands + 1], number = all[number].command, all[number].parent
  end
  return commands
end

local function global_temporaries()
  local names = {}
  for _, buffer in ipairs(buffers()) do
    names[#names + 1] = buffer.role == "temporary" and buffer.space == "global" and buffer.name or nil
  end
  return names
end

-- Each is written as an importer would give it, a nest for each operation, with a real size and a ragged one.
for _, case in ipairs {
  {"a normalisation of rows", "ld.global.nc.v4", {R = 4096, N = 1024}, {R = 5, N = 1100}, [[
kernel k(X: f16[R, N], G: f16[N], out Y: f16[R, N]):
  buffer W: f32[R, N]
  buffer Q: f32[R, N]
  buffer S: f32[R]
  buffer U: f32[R]
  for i in R, j in N: W[i, j] = X[i, j]
  for a in R, b in N: Q[a, b] = W[a, b] * W[a, b]
  for z in R: S[z] = 0
  for c in R, d in N: S[c] += Q[c, d]
  for e in R: U[e] = rsqrt(S[e] / N + 0.001)
  for m in R, n in N: Y[m, n] = W[m, n] * U[m] * G[n]
]]},
  {"the logarithm of a sum over long rows", "ld.global.nc.v4", {R = 1024, N = 100000}, {R = 64, N = 33000}, [[
kernel k(X: f32[R, N], out Y: f32[R]):
  buffer M: f32[R]
  buffer E: f32[R, N]
  buffer S: f32[R]
  for z in R: M[z] = -inf
  for i in R, j in N: M[i] max= X[i, j]
  for a in R, b in N: E[a, b] = exp(X[a, b] - M[a])
  for y in R: S[y] = 0
  for c in R, d in N: S[c] += E[c, d]
  for m in R: Y[m] = M[m] + log(S[m])
]]},
  {"sums down columns", "ld.global.nc.v4", {R = 16384, N = 4096}, {R = 700, N = 72}, [[
kernel k(X: f32[R, N], out Y: f32[N]):
  for z in N: Y[z] = 0
  for i in R, j in N: Y[j] += X[i, j]
]]},
  {"a layer in f16", "wgmma", {M = 1024, N = 1024, K = 512}, {M = 130, N = 72, K = 40}, [[
kernel k(X: f16[M, K], W: f16[N, K], B: f16[N], out Y: f16[M, N]):
  buffer T: f32[K, N]
  buffer P: f32[M, N]
  for a in K, b in N: T[a, b] = W[b, a]
  for c in M, d in N: P[c, d] = 0
  for i in M, k in K, j in N: P[i, j] += f32(X[i, k] * T[k, j])
  for m in M, n in N: Y[m, n] = max(P[m, n] + B[n], 0)
]]},
  {"a gated layer", "wgmma", {M = 1024, N = 1024, K = 512}, {M = 70, N = 72, K = 40}, [[
kernel k(X: bf16[M, K], G: bf16[N, K], U: bf16[N, K], out Y: bf16[M, N]):
  buffer P: f32[M, N]
  buffer Q: f32[M, N]
  for i in M, j in N:
    P[i, j] = 0
    for k in K: P[i, j] += X[i, k] * G[j, k]
  for a in M, b in N:
    Q[a, b] = 0
    for c in K: Q[a, b] += X[a, c] * U[b, c]
  for m in M, n in N: Y[m, n] = Q[m, n] * P[m, n] / (1 + exp(-P[m, n]))
]]},
  {"a score for each row of a layer", "wgmma", {M = 32768, N = 512, K = 512}, {M = 8200, N = 264, K = 8}, [[
kernel k(X: f16[M, K], W: f16[N, K], out Y: f32[M]):
  buffer P: f32[M, N]
  buffer S: f32[M]
  for i in M, j in N:
    P[i, j] = 0
    for k in K: P[i, j] += X[i, k] * W[j, k]
  for z in M: S[z] = 0
  for a in M, b in N: S[a] += P[a, b] * P[a, b]
  for m in M: Y[m] = sqrt(S[m])
]]},
  {"a gated layer with one matrix", "wgmma", {M = 1024, N = 1024, K = 512}, {M = 70, N = 72, K = 40}, [[
kernel k(X: f16[M, K], W: f16[2 * N, K], out Y: f16[M, N]):
  buffer P: f32[M, 2 * N]
  for i in M, j in 2 * N:
    P[i, j] = 0
    for k in K: P[i, j] += X[i, k] * W[j, k]
  for m in M, n in N: Y[m, n] = max(P[m, n], 0) * P[m, n + N]
]]},
  {"a softmax of a narrow layer", "wgmma", {M = 32768, N = 60, K = 1024}, {M = 700, N = 20, K = 24}, [[
kernel k(X: f16[M, K], W: f16[N, K], out Y: f32[M, N]):
  buffer P: f32[M, N]
  buffer T: f32[M]
  buffer S: f32[M]
  for i in M, j in N:
    P[i, j] = 0
    for k in K: P[i, j] += X[i, k] * W[j, k]
  for a in M:
    T[a] = -inf
    for b in N: T[a] max= P[a, b]
  for z in M: S[z] = 0
  for c in M, d in N: S[c] += exp(P[c, d] - T[c])
  for m in M, n in N: Y[m, n] = exp(P[m, n] - T[m]) / S[m]
]]},
  {"pooling", "ld.global.nc.v4", {C = 4096, H = 56}, {C = 3, H = 24}, [[
kernel k(X: f16[C, 2 * H, 2 * H], out Y: f16[C, H, H]):
  for c in C, y in H, x in H:
    Y[c, y, x] = -inf
    for r in 3, s in 3:
      Y[c, y, x] max= select(2 * y + r >= 1 and 2 * x + s >= 1, X[c, 2 * y + r - 1, 2 * x + s - 1], -inf)
]]},
  {"a short convolution that is sliced", "ld.global.nc.v4", {C = 16384, L = 2048}, {C = 5, L = 264}, [[
kernel k(X: bf16[C, L], W: bf16[C, 4], out Y: bf16[C, L]):
  buffer T: f32[C, L + 3]
  for t in L + 3, c in C:
    T[c, t] = 0
    for r in 4: T[c, t] += select(3 <= t + r < L + 3, X[c, t + r - 3], 0) * W[c, r]
  for m in C, n in L: Y[m, n] = max(T[m, n], 0)
]]},
  {"a softmax of short rows", "ld.global.nc.v4", {R = 1 << 19, N = 64}, {R = 300, N = 64}, [[
kernel k(X: f32[R, N], out Y: f32[R, N]):
  buffer S: f32[R]
  for z in R: S[z] = 0
  for i in R, j in N: S[i] += exp(X[i, j])
  for m in R, n in N: Y[m, n] = exp(X[m, n]) / S[m]
]]},
} do
  test.case(case[1] .. " becomes one launch with no temporary", function()
    target("sm_90")
    kernel(case[5], case[3])
    local _, plain = assert(dry_run(function() autoschedule() return estimate().ms end))
    optimized()
    test.equal({#compile(), global_temporaries()}, {1, {}})
    test.contains(emit("ptx"), case[2])
    assert(estimate().ms < (case[1] == "pooling" and 1 or 0.9) * plain)
    kernel(case[5], case[4])
    optimized()
    test.equal(case[2] == "wgmma" and global_temporaries() or {}, {})
    check {on = "gpu"}
  end)
end

for architecture, instruction in pairs {sm_80 = "@ mma.", sm_90 = "@ wgmma."} do
  test.case("the textbook's attention becomes FlashAttention on " .. architecture, function()
    target(architecture)
    use("grouped_attention", {H = 2, L = 140, D = 64})
    optimized()
    test.contains(ir(), instruction, "top_scale")
    test.equal({#compile(), global_temporaries(), check({on = "gpu"}).device}, {1, {}, "softgpu"})
  end)
end

-- Every score is in memory, the mask is a test of values, and the weights are rounded after they are divided.
local EXPORTED_ATTENTION = [[
kernel k(Q: f16[B, L, H, 64], K: f16[B, L, H, 64], V: f16[B, L, H, 64], out O: f16[B, L, 64 * H]):
  buffer S: f32[B * H, L, L]
  buffer X: f32[B * H, L, L]
  buffer M: f32[B * H, L, 1]
  buffer Z: f32[B * H, L, 1]
  buffer P: f16[B * H, L, L]
  buffer R: f32[B * H, L, 64]
  for g in B * H, i in L, j in L:
    S[g, i, j] = 0
    for k in 64: S[g, i, j] += Q[g // H, i, g % H, k] * K[g // H, j, g % H, k]
  for a in B * H, b in L, c in L: X[a, b, c] = select(i8(i64(index(c)) > i64(index(b))), -inf, S[a, b, c] / 8)
  for d in B * H, e in L:
    M[d, e, 0] = -inf
    for f in L: M[d, e, 0] max= X[d, e, f]
  for l in B * H, m in L: Z[l, m, 0] = 0
  for n in B * H, o in L, p in L: Z[n, o, 0] += exp(X[n, o, p] - M[n, o, 0])
  for q in B * H, r in L, s in L: P[q, r, s] = exp(X[q, r, s] - M[q, r, 0]) / Z[q, r, 0]
  for t in B * H, u in L, v in 64:
    R[t, u, v] = 0
    for w in L: R[t, u, v] += P[t, u, w] * V[t // H, w, t % H, v]
  for x in B, y in L, z in 64 * H: O[x, y, z] = R[H * x + z // 64, y, z % 64]
]]

for architecture, instruction in pairs {sm_80 = "@ mma.", sm_90 = "@ wgmma."} do
  test.case("attention as PyTorch exports it becomes FlashAttention on " .. architecture, function()
    target(architecture)
    kernel(EXPORTED_ATTENTION, {B = 2, H = 2, L = 140})
    optimized()
    test.contains(ir(), instruction)
    test.contains(table.concat(commands_taken(), "\n"), 'trim("j"')
    test.equal({#compile(), global_temporaries(), check({on = "gpu"}).device}, {1, {}, "softgpu"})
  end)
end

for type, instruction in pairs {f32 = "@ register", f16 = "@ wgmma."} do
  test.case("a transposed convolution in " .. type .. " is tiled, and multiplies none of its zeroes", function()
    target("sm_90")
    kernel(([[
kernel k(X: $[2, 16, 6, 6], W: $[16, 24, 3, 3], out Y: f32[2, 24, 12, 12]):
  buffer P: $[2, 16, 14, 14]
  for a in 2, b in 16, d in 14, e in 14: P[a, b, d, e] = 0
  for g in 2, i in 16, j in 6, l in 6: P[g, i, 2 * j + 1, 2 * l + 1] = X[g, i, j, l]
  for m in 2, o in 24, p in 12, q in 12: Y[m, o, p, q] = 0
  for n in 2, f in 24, h in 12, w in 12, c in 16, r in 3, s in 3:
    Y[n, f, h, w] += P[n, c, h + r, w + s] * W[c, f, 2 - r, 2 - s]
]]):gsub("%$", type) .. "")
    optimized()
    test.contains(ir(), instruction, "X_shared")
    test.contains(table.concat(commands_taken(), "\n"), 'trim("r"', 'trim("s"')
    check {on = "gpu"}
  end)
end

test.case("fast forms are used only where every result has 16 bits, and none is rounded to a whole number", function()
  for value, wanted in pairs {
    ["f16, exp(X[i]) / 3"] = true, ["f32, exp(X[i]) / 3"] = false, ["f16, floor(X[i] / 3)"] = false,
    ["f16, i32(X[i] / 3)"] = false, ["f16, X[i] * (tanh(X[i]) + 1)"] = true, ["f16, tanh(f32(X[i])) + 1"] = false,
  } do
    kernel(("kernel k(X: f16[4096], out Y: %s[4096]): for i in 4096: Y[i] = %s"):format(value:match("(.-), (.*)")))
    optimized()
    test.equal(ir():find("fast_") ~= nil, wanted, value)
  end
end)

-- The others are recurrences, stencils and plain matrix-vector products, on which autoschedule does about as well.
local IS_TILED_OR_CUT = {
  gemm = true, two_mm = true, three_mm = true, atax = true, bicg = true, syrk = true, syr2k = true, doitgen = true,
  covariance = true, trmm = true,
}

test.case("PolyBench comes out right, and its products and sums much faster than by autoschedule", function()
  target("sm_90")
  for _, entry in ipairs(polybench) do
    if IS_TILED_OR_CUT[entry.name] then
      kernel(entry.text, {N = entry.N})
      local _, plain = assert(dry_run(function() autoschedule() return estimate().ms end))
      optimized()
      assert(estimate().ms < plain / 4, entry.name)
    end
    kernel(entry.text, {N = entry.name == "doitgen" and 12 or IS_TILED_OR_CUT[entry.name] and 70 or 10})
    optimized()
    local is_right, problem = pcall(check, {on = IS_TILED_OR_CUT[entry.name] and "gpu" or "interpreter"})
    assert(is_right, ("%s: %s"):format(entry.name, problem))
  end
end)

test.case("every kernel of the library comes out right, and no slower than by autoschedule", function()
  target("sm_90")
  for _, entry in ipairs(use()) do
    use(entry.name, shipped.ragged[entry.name])
    local _, plain = assert(dry_run(function() autoschedule() return estimate().ms end))
    optimized()
    assert(estimate().ms <= 1.05 * plain, entry.name)
    assert(pcall(check, {on = "gpu"}))
  end
end)

test.case("with reassociate=false every bit stays", function()
  for _, name in ipairs {"layer_norm", "matmul_bias_relu", "sum", "cross_entropy"} do
    use(name, shipped.ragged[name])
    optimized {reassociate = false}
    local step = steps({model = false})[here()]
    assert(not step.reassociated and not step.rounded, name)
  end
  use("matvec", shipped.ragged.matvec)
  optimized {reassociate = false}
  test.equal(check({on = "gpu"}).max_error, 0)
end)

test.case("if its plans fail, it says why and gives what autoschedule gives", function()
  local maps = require "loopwright.optimize.maps"
  local add_plans = maps.add_plans
  test.after(function() maps.add_plans = add_plans end)
  function maps.add_plans() error("no plans today", 0) end
  use("blur")
  local _, plain = assert(dry_run(function() autoschedule() return ir() end))
  test.equal({optimize(), ir()}, {"no plans today", plain})
end)

test.case("its options are checked before any step", function()
  use("softmax")
  test.rejects(function() optimize {gpu = "H1000"} end, "H100")
  test.rejects(function() optimize {reassociate = 1} end, "true or false")
  test.rejects(function() optimize {seconds = -1} end, "seconds is a number from 0")
end)

test.case("with seconds, plans are timed and the fastest is taken", function()
  local timed = {}
  local function script(seconds)
    return ('use("softmax", {R=8, N=2048}) optimize{seconds=%s} check{on="gpu"}'):format(seconds)
  end
  test.needs_nvrtc()
  for position, seconds in ipairs {1e-9, 600} do
    local run = test.loopwright {"run", "-e", script(seconds)}
    test.equal(run.status, 0, run.errors)
    timed[position] = tonumber(run.output:match("(%d+) plans? w%a+ timed on"))
  end
  test.equal(timed, {1, 3})
  local without = test.loopwright {"run", "-e", "use('softmax') optimize{seconds=5}",
    environment = {LOOPWRIGHT_CUDA = "none"}}
  test.contains(without.output, "there is no GPU to time plans on")
end)
