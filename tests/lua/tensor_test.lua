-- needs: softgpu
local promise = require "tests.lua.promise"
local test = require "tests.lua.harness"

-- The schedule up to the point at which it could be tensorized.
local function prepare(sizes, depth, without_unguard)
  target("sm_90")
  use("matmul", sizes)
  split("i", {2, 16}); split("j", {2, 8}); split("k", depth or 16)
  reorder("i0", "j0", "i1", "j1", "k0", "i2", "j2", "k1")
  bind("i0", "block.y"); bind("j0", "block.x"); bind({"i1", "j1"}, "warp")
  cache_write("C", {at = "j0", space = "fragment"})
  for _, factor in ipairs {"A", "B"} do
    cache_read(cache_read(factor, {at = "k0", space = "shared"}), {at = "k0", space = "fragment"})
  end
  if not without_unguard then unguard("k0") end
end

local function count(text, word)
  return select(2, text:gsub(word, ""))
end

test.case("tensorize marks the nest, and puts the fragments on their lanes", function()
  target("sm_90")
  kernel [[
    kernel tile(A: f16[16, 16], B: f16[16, 8], inout C: f32[16, 8]):
      for w in 1 @ warp:
        for i in 16, j in 8, k in 16:
          C[i, j] += A[i, k] * B[k, j]
  ]]
  cache_write("C", {at = "w", space = "fragment"})
  cache_read(cache_read("A", {space = "shared", vector = 8}), {at = "w", space = "fragment"})
  cache_read("B", {at = "w", space = "fragment"})
  test.contains(findings()[1].message, "no instruction uses it yet")
  test.rejects(function() emit("cuda") end, "unfinished")
  tensorize("i", "mma.m16n8k16")
  test.ir [[
    kernel tile(A: f16[16, 16], B: f16[16, 8], inout C: f32[16, 8]):
      buffer A_shared: f16[16, 16] @ shared cache(A)
      for A_t in 32 @ thread.x spread, A_v in 8 @ vector:
        A_shared[A_t // 2, 8 * (A_t % 2) + A_v] = A[A_t // 2, 8 * (A_t % 2) + A_v]
      barrier
      for w in 1 @ warp:
        buffer C_frag: f32[16, 8] @ fragment cache(C)
        for lane in 32 @ thread.x:
          for C_0 in 2:
            for C_v in 2 @ vector:
              C_frag[8 * C_0 + lane // 4, 2 * (lane % 4) + C_v] = C[8 * C_0 + lane // 4, 2 * (lane % 4) + C_v]
        buffer A_frag: f16[16, 16] @ fragment cache(A)
        for A_x in 16 @ ldmatrix.x4:
          for A_y in 16:
            A_frag[A_x, A_y] = A_shared[A_x, A_y]
        buffer B_frag: f16[16, 8] @ fragment cache(B)
        for lane_2 in 32 @ thread.x:
          for B_0 in 2:
            for B_v in 2 @ vector:
              B_frag[8 * B_0 + 2 * (lane_2 % 4) + B_v, lane_2 // 4] = B[8 * B_0 + 2 * (lane_2 % 4) + B_v, lane_2 // 4]
        for i in 16 @ mma.m16n8k16:
          for j in 8:
            for k in 16:
              C_frag[i, j] += A_frag[i, k] * B_frag[k, j]
        for lane_3 in 32 @ thread.x:
          for C_0_2 in 2:
            for C_v_2 in 2 @ vector:
              C[8 * C_0_2 + lane_3 // 4, 2 * (lane_3 % 4) + C_v_2] = C_frag[8 * C_0_2 + lane_3 // 4, 2 * (lane_3 % 4) + C_v_2]
  ]]
  promise.exact_on_both()
end)

test.case("the four-stage f16 session is exact at ragged sizes, and with fewer tiles than stages", function()
  for _, sizes in ipairs {{M = 128, N = 128, K = 160}, {M = 100, N = 136, K = 72}, {M = 37, N = 41, K = 19}} do
    target("sm_90")
    use("matmul", {M = sizes.M, N = sizes.N, K = sizes.K, type = "f16"})
    split("i", {2, 4, 16}); split("j", {2, 8, 8}); split("k", {2, 16})
    reorder("i0", "j0", "i1", "j1", "k0", "k1", "i2", "j2", "i3", "j3", "k2")
    bind("i0", "block.y"); bind("j0", "block.x"); bind({"i1", "j1"}, "warp")
    cache_write("C", {at = "j0", space = "fragment"})
    for _, factor in ipairs {"A", "B"} do
      local staged = cache_read(factor, {at = "k0", space = "shared", vector = 8})
      swizzle(staged)
      cache_read(staged, {at = "k1", space = "fragment"})
    end
    unguard("k0")
    tensorize("i3", "mma.m16n8k16")
    pipeline("k0", {stages = 4, async = true})
    pipeline("k1", {stages = 2, across = "k0"})
    test.equal(count(ir():match("for k0 in.*"), "barrier"), sizes.K > 32 and 1 or 0, "barriers in k0")
    test.contains(ir(), "@ ldmatrix.x4:", "@ ldmatrix.x4.trans:", "@ async", "commit", "wait 2")
    promise.exact_on_both()
  end
end)

test.case("every type works with either factor transposed, and other tiles and stages", function()
  local variants = {
    {"f16", "A[i, k] * B[j, k]", {tile = {64, 32, 32}, stages = 2}},
    {"f16", "B[k, j] * A[k, i]", {tile = {32, 64, 16}, warps = {1, 4}, stages = 8}},
    {"bf16", "A[k, i] * B[j, k]", {tile = {32, 16, 48}, warps = {2, 1}, stages = 3}},
    {"f32", "A[i, k] * B[k, j]", {tile = {32, 32, 16}, stages = 4, padding = {4, 4}}},
    {"f32", "A[k, i] * B[j, k]", {tile = {48, 16, 8}, warps = {3, 2}, stages = 5}},
    {"i8", "A[i, k] * B[j, k]", {tile = {32, 32, 64}, stages = 3}},
    {"i8", "A[k, i] * B[k, j]", {tile = {32, 16, 32}, warps = {1, 1}, stages = 1}},
  }
  for _, variant in ipairs(variants) do
    local type, product, options = table.unpack(variant)
    target("sm_90")
    kernel(([[
      kernel product(A: %s[%s], B: %s[%s], out C: %s[M, N]):
        for i in M, j in N:
          C[i, j] = 0
          for k in K:
            C[i, j] += %s
    ]]):format(type, product:find("A[i", 1, true) and "M, K" or "K, M", type,
      product:find("B[k", 1, true) and "K, N" or "N, K", type == "i8" and "i32" or "f32", product),
      {M = 56, N = 40, K = 80})
    if type == "f32" then precision("A", "tf32"); precision("B", "tf32") end
    tensor_matmul(options)
    promise.exact_on_both()
  end
end)

test.case("the instruction's loops may come in any order", function()
  prepare {M = 32, N = 16, K = 32, type = "f16"}
  reorder("k1", "j2", "i2")
  tensorize("k1", "mma.m16n8k16")
  promise.exact_on_both()
end)

test.case("sm_75 has its own instruction, and is offered the synchronous pipeline", function()
  prepare {M = 32, N = 16, K = 32, type = "f16"}
  target("sm_75")
  test.refuses(function() tensorize("i2", "mma.m16n8k16") end, "needs sm_80", "try: mma.m16n8k8")
  test.refuses(function() pipeline("k0", {async = true}) end, "need sm_80", "without async=true")
  use("matmul", {M = 100, N = 136, K = 72, type = "f16"})
  tensor_matmul {tile = {64, 64, 16}}
  test.contains(ir(), "mma.m16n8k8")
  test.lacks(ir(), "async")
  promise.exact_on_both()
  test.equal(compile()[1].spill_bytes, 0)
end)

test.case("a nest that does not match is told what is at fault, and what would mend it", function()
  local f16 = {M = 64, N = 32, K = 64, type = "f16"}
  prepare(f16, 32)
  test.refuses(function() tensorize("i2", "mma.m16n8k16") end, "k1 has extent 32", 'try: split("k1", 16)')
  test.refuses(function() tensorize("i2", "mma.m16n8k32") end, "multiplies i8 into i32", "A_frag is f16",
    'try: "mma.m16n8k16"')
  test.refuses(function() tensorize("j2", "mma.m16n8k16") end, "has 2 loops (j2, k1)")
  test.refuses(function() tensorize("k0", "mma.m16n8k16") end, "k0 holds more than one statement")
  test.rejects(function() tensorize("i2", "mma.m16n16k16") end, 'did you mean "mma.m16n8k16"')
  prepare({M = 50, N = 32, K = 64, type = "f16"}, 16, true)
  test.refuses(function() tensorize("i2", "mma.m16n8k16") end, "guarded by", "unguard")
  prepare({M = 64, N = 32, K = 64}, 8)
  test.refuses(function() tensorize("i2", "mma.m16n8k8") end, "tf32, which rounds", 'try: precision("A_frag", "tf32")')
  use("matmul", {M = 16, N = 8, K = 16, type = "f16"})
  fission("i")
  test.refuses(function() tensorize("i", "mma.m16n8k16") end, "C is not a fragment", 'try: cache_write("C"')
  cache_write("C", {space = "fragment"})
  cache_read("A", {space = "fragment"})
  cache_read("B", {space = "fragment"})
  test.refuses(function() tensorize("i", "mma.m16n8k16") end, "no loop round it is bound to warps")
end)

test.case("an instruction's loops, and the alignment that ldmatrix needs, are kept", function()
  prepare {M = 32, N = 16, K = 32, type = "f16"}
  tensorize("i2", "mma.m16n8k16")
  test.refuses(function() split("j2", 4) end, "part of the instruction")
  test.refuses(function() unroll("i2") end, "bound to mma.m16n8k16")
  test.refuses(function() pad("A_shared", 1) end, "16 aligned bytes")
  undo()
  pad("A_shared", 1)
  tensorize("i2", "mma.m16n8k16")
  test.lacks(ir(), "ldmatrix.x4:")
  promise.exact_on_both()
end)

test.case("a missing or too lax wait, or a missing commit, is a race", function()
  prepare {M = 32, N = 16, K = 128, type = "f16"}
  tensorize("i2", "mma.m16n8k16")
  pipeline("k0", {stages = 3, async = true})
  local text = ir()
  for _, edit in ipairs {{"wait 1", "wait 2"}, {" +wait 1\n", ""}, {" +commit\n", ""}, {" +barrier\n", ""}} do
    local position = 1
    while text:find(edit[1], position) do
      local first, last = text:find(edit[1], position)
      kernel(text:sub(1, first - 1) .. edit[2] .. text:sub(last + 1))
      test.contains(findings()[1].message, "race on A_shared")
      position = last + 1
    end
    assert(position > 1, edit[1])
  end
end)

-- Bank passes for each request of each shared-memory opcode, as the software GPU counts them in the compiled PTX.
local function passes_per_request(schedule)
  local counts = test.folder() .. "/counts"
  local run = test.loopwright {"run", "-e", schedule .. " check()", environment = {SOFTGPU_COUNTS = counts}}
  test.equal(run.status, 0, run.errors)
  local worst = {}
  local pattern = "opcode=(%S+)[^\n]*shared_requests=(%d+) shared_passes=(%d+)"
  for opcode, requests, passes in test.read(counts):gmatch(pattern) do
    local kind = opcode:match("^%a+")
    if requests ~= "0" then worst[kind] = math.max(worst[kind] or 0, passes / requests) end
  end
  return worst
end

test.case("swizzled and padded operands are free of bank conflicts, and plain ones are not", function()
  test.needs_nvrtc()
  local f16 = 'use("matmul", {M=128, N=128, K=64, type="f16"}) '
  -- Sixteen bytes for each of 32 lanes take four passes at best.
  test.equal(passes_per_request(f16 .. "tensor_matmul()"), {ldmatrix = 4, cp = 4})
  test.equal(passes_per_request(f16 .. "tensor_matmul{padding={8, 8}}").ldmatrix, 4)
  test.equal(passes_per_request(f16 .. "tensor_matmul{padding={0, 0}}").ldmatrix, 32)
  local tf32 = 'use("matmul", {M=128, N=128, K=32}) precision("A", "tf32") precision("B", "tf32") '
  test.equal(passes_per_request(tf32 .. "tensor_matmul{padding={false, 8}}"), {ldmatrix = 4, cp = 4, ld = 1})
end)

test.case("instructions() lists the table", function()
  local listed = {}
  for _, entry in ipairs(instructions()) do listed[entry.name .. " " .. (entry.operands or "")] = entry.target end
  test.equal(listed["mma.m16n8k8 f16"], "sm_75")
  test.equal(listed["mma.m16n8k8 tf32"], "sm_80")
  test.equal(listed["mma.m16n8k32 i8"], "sm_80")
  test.equal(listed["ldmatrix.x4.trans "], "sm_75")
end)

local TWO_PRODUCTS = [[
kernel k(X: f16[70, 40], W: f16[144, 40], out Y: f16[70, 72]):
  for i in 70, j in 72:
    buffer gate: f32
    buffer up: f32
    gate = 0
    up = 0
    for k in 40:
      gate += X[i, k] * W[j, k]
      up += X[i, k] * W[j + 72, k]
    Y[i, j] = gate * up
]]

local ROW_MAXIMA = [[
kernel k(X: f16[70, 40], W: f16[300, 40], out Y: f32[70]):
  for i in 70:
    Y[i] = -inf
    for j in 300:
      buffer sum: f32
      sum = 0
      for k in 40: sum += X[i, k] * W[j, k]
      Y[i] max= sum
]]

for _, name in ipairs {"schedule_matmul", "tensor_matmul", "hopper_matmul"} do
  test.case(name .. " gives two products one tile of the factor that they share", function()
    target("sm_90")
    kernel(TWO_PRODUCTS)
    _G[name]()
    test.equal(select(2, ir():gsub("buffer [XW]_shared[_%d]*:", "")), 3)
    promise.kept()
  end)
  if name ~= "schedule_matmul" then
    test.case(name .. " walks a block along the rows that are reduced", function()
      target("sm_90")
      kernel(ROW_MAXIMA)
      _G[name]()
      test.contains(ir(), "buffer Y_frag", "@ thread.x reduce")
      promise.kept()
    end)
  end
end
