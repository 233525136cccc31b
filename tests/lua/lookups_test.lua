-- needs: softgpu
-- Indices that come from data: gathers, scatters and loop bounds, and what steps may do with them.
local test = require "tests.lua.harness"

local SCATTER = [[
kernel scatter(At: i32[40], X: f32[40], inout Y: f32[8]):
  for i in 40:
    let r = At[i] in 0..8
    Y[r] %s X[i]
]]

test.case("a let is clamped to its range, and eval counts how often", function()
  kernel [[
kernel pick(At: i64[4], X: f32[8], out Y: f32[4]):
  for i in 4:
    let r = 2 * At[i] + 1 in 2..8
    Y[i] = X[r]
]]
  for _, device in ipairs {"cpu", "interpreter"} do
    local outputs, clamped = eval({At = {-5, 1, 3, 1 << 40}, X = {0, 1, 2, 3, 4, 5, 6, 7}}, {on = device})
    test.equal({outputs.Y, clamped}, {{2, 3, 7, 7}, 2})
  end
end)

test.case("let is still a name", function()
  kernel "kernel k(X: f32[2], out let: f32[2]):\n  for i in 2:\n    let[i] = X[i]\n"
  test.equal(eval({X = {1, 2}}).let, {1, 2})
end)

test.case("a range that leaves the array is a finding, and an index straight from data says what to write", function()
    kernel((SCATTER:format("="):gsub("0%.%.8", "0..9")))
  test.contains(findings()[1].message, "Y[8]", "r=8")
  test.rejects(function() kernel((SCATTER:format("="):gsub("Y%[r%]", "Y[At[i]]"))) end, "let ")
end)

test.case("a scattered assignment stays in order", function()
  kernel(SCATTER:format("="))
  test.refuses(function() parallel("i") end, "Y[")
  test.refuses(function() reverse("i") end, "Y[")
  test.refuses(function() bind("i", "thread.x", {reduce = true}) end, "Y[")
  split("i", 7)
  test.agrees()
end)

test.case("a scattered update is a reduction", function()
  for _, operator in ipairs {"+=", "max="} do
    kernel(SCATTER:format(operator))
    test.refuses(function() bind("i", "thread.x") end, "reduce=true")
    bind("i", "thread.x", {reduce = true})
    test.agrees()
  end
end)

test.case("a write through a let defines no element", function()
    kernel [[
kernel k(At: i32[8], out Y: f32[8]):
  buffer T: f32[8]
  for i in 8:
    let r = At[i] in 0..8
    T[r] = 1
  for j in 8:
    Y[j] = T[j]
]]
      test.contains(findings()[1].message, "T[0]")
end)

local function runs(role)
  kernel(([[
kernel runs(Starts: u8[4], X: f32[16], %s Y: f32[3]):
  for i in 3:
    let first = Starts[i] in 0..17
    let last = Starts[i + 1] in 0..17
    for k in first..last:
      Y[i] -= X[k]
]]):format(role))
end

test.case("a sum that was never started is found, though only data says whether it has terms", function()
  runs("out")
  test.contains(findings()[1].message, "Y[0]")
  runs("inout")
  test.equal(findings(), {})
end)

test.case("unguard copes with guards that read data", function()
  runs("inout")
  cache_read("X", {at = "i"})
  unguard("i")
  test.agrees()
end)


test.case("a let reads at its own line, and no step moves it past a write", function()
  kernel [[
kernel chase(inout Next: i32[16], out Y: i32[16]):
  for i in 16:
    let r = Next[i] in 0..16
    Next[i] = 15 - i
    Y[i] = Next[r]
]]
  local Next = {}
  for position = 1, 16 do Next[position] = position % 16 end
  local wanted = eval({Next = Next}).Y
  test.equal({wanted[1], wanted[16]}, {2, 15})
  test.refuses(function() parallel("i") end, "Next[")
  test.refuses(function() fission("i") end, "Next[")
  unroll("i", {expand = true, factor = 2})
  test.equal(eval({Next = Next}).Y, wanted)
  test.agrees()
end)

test.case("a cache holds the rows that are gathered", function()
  kernel [[
kernel rows(At: i32[20], X: f32[1000, 8], out Y: f32[20, 8]):
  for i in 20:
    let r = At[i] in 0..1000
    for d in 8:
      Y[i, d] = X[r, d]
]]
  split("i", 8)
  cache_read("X", {at = "i0"})
  test.ir [[
kernel rows(At: i32[20], X: f32[1000, 8], out Y: f32[20, 8]):
  for i0 in 3:
    buffer X_local: f32[8, 8] @ local cache(X)
    for X_0 in 8:
      if 8 * i0 + X_0 < 20:
        let r = At[8 * i0 + X_0] in 0..1000
        for X_1 in 8:
          X_local[X_0, X_1] = X[r, X_1]
    for i1 in 8:
      if 8 * i0 + i1 < 20:
        for d in 8:
          Y[8 * i0 + i1, d] = X_local[i1, d]
]]
  test.agrees()
end)

test.case("split_reduction gives a histogram private bins", function()
  use("histogram", {N = 100, bins = 7})
  split_reduction("i", 4, {dim = 1})
  test.ir [[
kernel histogram(X: i32[100], out counts: i32[7]):
  for b in 7:
    counts[b] = 0
  buffer counts_part: i32[4, 7]
  for i0_init in 4 @ from(i0):
    for counts_init0 in 7:
      counts_part[i0_init, counts_init0] = 0
  for i0 in 4:
    for i1 in 25:
      let bin = X[25 * i0 + i1] in 0..7
      counts_part[i0, bin] += 1
  for counts_out0 in 7:
    for i0_out in 4 @ from(i0):
      counts[counts_out0] += counts_part[i0_out, counts_out0]
]]
  parallel("i0")
  test.agrees()
end)

test.case("a loop whose bounds come from data is no thread loop, but its pieces are", function()
  use("sparse_matvec", {M = 5, N = 9, Z = 2000})
  test.refuses(function() bind("k", "thread.x", {reduce = true}) end, "1024")
  bind("i", "block.x")
  bind(select(2, split("k", 32)), "thread.x", {reduce = true})
  test.agrees()
end)

test.case("pages of a cache are found through a table, up to a length for each sequence", function()
  kernel [[
kernel paged(Lengths: i32[3], Pages: i32[3, 4], K: f32[10, 16], out S: f32[3]):
  for b in 3:
    let length = Lengths[b] in 0..65
    S[b] = 0
    for t in length:
      let page = Pages[b, t // 16] in 0..10
      S[b] += K[page, t % 16]
]]
  split("t", 16)
  bind("b", "block.x")
  bind("t1", "thread.x", {reduce = true})
  test.agrees()
end)

test.case("a guard from data may be what keeps a read among the written elements", function()
  kernel [[
kernel k(inout C: f32[4], A: i32[4], E: f32[16]):
  buffer T: f32[18]
  for e in 16:
    T[e] = E[e]
  for p in 18, i in 4:
    let k = A[i] in 0..17
    if p < k:
      C[i] += T[p] + select(k >= 2, T[k - 2], 0)
    for q in p..k:
      C[i] += T[p]
]]
  test.equal(findings(), {})
end)

test.case("a guard on a lookup that was moved out of another is simplified as loading would", function()
  use("sparse_matvec", {M = 8, N = 5, Z = 34})
  tile({"i", "k"}, {3, 3})
  peel("k1", 5)
  reorder("k1_pro", "i1")
  local text = ir()
  kernel(text)
  test.equal(ir(), text)
end)

test.case("a gathered cache looks up no index that a cache of the indices lacks", function()
  kernel [[
kernel k(E: i32[35], D: f32[1000], out C: f32):
  C = 0
  for k in 35:
    let p = E[k] in 0..1000
    C += D[p]
]]
  split("k", 3)
  cache_read("E")
  cache_read("D")
  test.contains(ir(), "if D_0 < 35:")
  test.agrees()
end)
