-- Lesson 9: fill one tile while reading another.
local facts = require "loopwright.workshop.facts"

local STAGED = [[
  use("matmul")
  tile({"i", "j"}, {16, 16}); split("k", 16)
  bind("i0", "block.y"); bind("j0", "block.x")
  bind("i1", "thread.y"); bind("j1", "thread.x")
  cache_write("C", {at = "j1", space = "register"})
  cache_read("A", {at = "k0", space = "shared"})
  cache_read("B", {at = "k0", space = "shared"})]]

local function judge_barriers()
  local barriers = facts.repeated_barriers()
  return facts.unstaged("A", "B") or barriers > 1 and ("each iteration has %d barriers"):format(barriers)
end

return {
  title = "Double buffering",
  minutes = 10,
  tasks = {
    {
      start = STAGED,
      text = [[
        This is the program of lesson 6. Its second barrier stops a fast warp from refilling a tile that a slow one
        still reads. If the iterations took turns with two copies of the tile, there would be nothing to stop.
        `multibuffer("A_shared", "k0", 2)` gives a buffer two such slots.]],
      goal = "one barrier in each iteration of k0.",
      judge = judge_barriers,
      hints = {"The barrier stays while any buffer needs it.", "B_shared is refilled too."},
      solution = [[
        multibuffer("A_shared", "k0", 2)
        multibuffer("B_shared", "k0", 2)]],
      moral = [[
        Iteration k0 uses slot `k0 % 2`. Twice the shared memory has bought half the barriers. But each iteration
        still asks for its tiles, and then waits hundreds of cycles for them.]],
    },
    {
      start = STAGED,
      text = [[
        Here are the single tiles again. To hide the wait, ask for the next tiles before computing with these ones.
        `pipeline(loop, {stages=2})` gives two slots to each cache that is made in a loop, and fills them one
        iteration ahead.]],
      goal = "both tiles are fetched an iteration ahead, with one barrier.",
      judge = function()
        return facts.unstaged("A", "B") or facts.not_prefetched("A", "B") or judge_barriers()
      end,
      hints = {
        "pipeline makes the slots itself. If you used multibuffer, undo() that first.",
        "The loop is the one in which A_shared and B_shared are declared.",
      },
      solution = 'pipeline("k0", {stages=2})',
      moral = [[
        A prologue (the `_pro` loops) fetches the first tiles. Each iteration then starts its loads at the top,
        computes while they travel, and stores them at the bottom. `picture("pipeline")` shows the timeline.]],
    },
  },
}
