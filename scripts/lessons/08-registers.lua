-- Lesson 8: tiling once more, inside each thread.
local facts = require "loopwright.workshop.facts"

local function judge_sums()
  local nest = facts.main_nest()
  if nest.threads < 32 then return "a block has less than one warp" end
  if facts.space_of(nest.node.accesses[1].buffer) ~= "register" then return "the sums are not kept in registers" end
  local written = 0
  for _, access in ipairs(facts.profile().accesses) do
    if access.buffer == "C" and access.write then written = written + access.requests end
  end
  -- One request writes at least 32 elements.
  if written > 1024 * 1024 // 32 then return "C is still written more than once" end
end

-- How many numbers the assignments take from shared memory, for each multiply-add.
local function shared_reads()
  local reads = 0
  for _, nest in ipairs(facts.nests()) do
    for position = 2, #nest.node.accesses do
      if facts.space_of(nest.node.accesses[position].buffer) == "shared" then
        reads = reads + nest.blocks * nest.threads * nest.serial
      end
    end
  end
  return reads / 1024 ^ 3
end

return {
  title = "Register tiles",
  minutes = 10,
  tasks = {
    {
      start = [[
        use("matmul")
        split("i", {16, 4}); split("j", {16, 4}); split("k", 8)
        reorder("i0", "j0", "i1", "j1", "k0", "k1", "i2", "j2")
        bind("i0", "block.y"); bind("j0", "block.x")
        bind("i1", "thread.y"); bind("j1", "thread.x")]],
      text = [[
        Registers are the fastest store, and each thread has up to 255 of its own. Here a thread computes 4 by 4
        elements of C (loops i2 and j2), but adds every product straight into global memory.
        `cache_write("C", {at=..., space="register"})` keeps what one iteration of loop `at` writes, and copies it
        out at the end.]],
      goal = "sum in registers, and write each element of C once.",
      judge = judge_sums,
      hints = {
        "The sums must outlive the whole of k, so `at` is a loop outside k0.",
        'The block loop "j0" holds both the clearing and the sums.',
      },
      solution = 'cache_write("C", {at="j0", space="register"})',
      moral = [[
        `register(2)` says that the first two indices of C_reg name the thread that owns the rest. In CUDA, it is
        an array of 16 floats.]],
    },
    {
      start = [[
        use("matmul")
        split("i", {16, 4}); split("j", {16, 4}); split("k", 8)
        reorder("i0", "j0", "i1", "j1", "k0", "k1", "i2", "j2")
        bind("i0", "block.y"); bind("j0", "block.x")
        bind("i1", "thread.y"); bind("j1", "thread.x")
        cache_write("C", {at = "j0", space = "register"})
        cache_read("A", {at = "k0", space = "shared"})
        cache_read("B", {at = "k0", space = "shared"})]],
      text = [[
        A and B now come through shared memory, but two reads for each multiply-add are more than it can supply.
        For one value of k1, a thread's 16 multiply-adds need only 4 numbers of A_shared and 4 of B_shared. A cache
        can have a cache: use `cache_read` with `space="register"`.]],
      goal = "at most 0.5 reads of shared memory for each multiply-add.",
      judge = function()
        local reads = shared_reads()
        return judge_sums() or facts.unstaged("A", "B")
          or reads > 0.5 and ("%.3g reads of shared memory for each multiply-add"):format(reads)
      end,
      hints = {
        'The buffers to cache are "A_shared" and "B_shared".',
        'The 4 numbers change with k1, so copy them at="k1".',
      },
      solution = [[
        cache_read("A_shared", {at="k1", space="register"})
        cache_read("B_shared", {at="k1", space="register"})]],
      moral = [[
        An n by n tile needs 2 / n reads for each multiply-add. The fastest kernels take 8 by 8, and pay for it in
        registers: fewer threads fit on the GPU at once, which `profile()` calls occupancy.]],
    },
  },
}
