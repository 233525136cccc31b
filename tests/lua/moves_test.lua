local test = require "tests.lua.harness"

local function kinds(loop)
  local found = {}
  for _, dependence in ipairs(deps(loop)) do found[#found + 1] = dependence.kind .. " " .. dependence.buffer end
  table.sort(found)
  return found
end

local function find_move(loop, call)
  for _, move in ipairs(moves(loop)) do
    if move.call == call then return move end
  end
  error("no move " .. call)
end

test.case("deps tells the four kinds apart", function()
  use("matmul", {M = 4, N = 4, K = 4})
  test.equal(kinds("i"), {})
  test.equal(kinds("k"), {"reduction C"})
  use("stencil", {T = 4, N = 8})
  test.equal(kinds("t"), {"anti U", "flow U", "output U"})
  test.equal(kinds("i"), {})
end)

test.case("deps shows two iterations that conflict", function()
  kernel("kernel scan(inout A: f32[8]):\n  for i in 1..8:\n    A[i] = A[i - 1] * 2\n")
  test.contains(deps("i")[1].text, "flow on A", "A[1] is written at (i=1)", "read later at (i=2)")
end)

test.case("a buffer declared in a loop is new in each iteration", function()
  use("softmax", {R = 4, N = 8})
  test.equal(kinds("i"), {})
  test.equal(kinds("a"), {"reduction top"})
end)

test.case("moves says why a step is not legal", function()
  use("stencil", {T = 4, N = 8})
  local move = find_move("t", 'reorder("i", "t")')
  test.equal({move.name, move.legal}, {"reorder", false})
  test.contains(move.reason, "reorder would", "(t=0, ")
  skew("i", "t", 1)
  test.equal(find_move("t", 'reorder("i", "t")').legal, true)
end)

test.case("moves offers a reduction its own steps", function()
  use("sum", {N = 64})
  test.equal(find_move("i", 'bind("i", "thread.x", {reduce=true})').legal, true)
  test.equal(find_move("i", 'split_reduction("i", 4)').legal, true)
  test.equal(find_move("i", 'parallel("i")').legal, false)
end)

test.case("on every loop of the library, a move is legal exactly when its call is accepted", function()
  for _, entry in ipairs(use()) do
    use(entry.name)
    local text, taken = ir(), #steps()
    for _, loop in ipairs(loops()) do
      for _, move in ipairs(moves(loop.name)) do
        test.equal((dry_run(load(move.call))), move.legal, entry.name .. ": " .. move.call)
      end
    end
    test.equal({ir(), #steps()}, {text, taken})
  end
end)

test.case("a loop that is not there is a mistake in the call", function()
  use("matmul")
  for _, command in ipairs {deps, moves} do
    test.rejects(function() command("ii") end, 'there is no loop "ii"')
    test.rejects(function() command(3) end, "name")
  end
end)
