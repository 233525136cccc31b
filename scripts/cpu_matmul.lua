-- A matrix product for the CPU: packed panels, a register tile, vectors and threads.
use("matmul", {M = 1024, N = 1024, K = 1024})
note("The same transforms serve a CPU. Its caches fill themselves, but only what is contiguous uses them well.")

local function describe_processors()
  local file <close> = io.open("/proc/cpuinfo")
  return file and file:read("a") or ""
end
local description = describe_processors()
local _, processors = description:gsub("%f[%w]processor%s*:", "")

-- The register tile is `rows` by two vectors. AVX-512 has 32 registers of 16 floats, and AVX2 has 16 of 8.
local rows, lanes = 6, 8
if description:find("avx512f") then rows, lanes = 8, 16 end
-- Wide panels are faster, as long as there is one for each thread.
local panel = processors <= 4 and 256 or processors <= 8 and 128 or 64

split("i", rows)
split("j", {panel // (2 * lanes), 2, lanes})
split("k", 512)
reorder("j0", "k0", "i0", "j1", "k1", "i1", "j2", "j3")
note("From the outside in: a panel of B that fits the second-level cache, a few rows of A that fit the first, and a "
  .. "tile of C that fits the registers.")

cache_read("B", {at = "k0", space = "local", by = {"j1", "k1", "j2", "j3"}, vector = lanes})
note("`by` packs the panel in the order in which the loops will read it.")
cache_read("A", {at = "i0", space = "local", by = {"i1", "k1"}, vector = lanes})
note("A's rows are packed too. In place they lie a power of two apart, and would evict each other.")
cache_write("C", {at = "j1", space = "register", vector = lanes})
note("The tile of C stays in registers for a whole stretch of k.")
unguard("k0")
note("At the edges the panels are filled with zeroes, so that the inner loops need no test.")

vectorize("j3")
unroll("j2")
unroll("i1")
note("For each k: two loads of B, and for each row a broadcast of A and two fused multiply-adds.")
parallel("j0")
note("Each thread takes panels of its own. Every sum is still in its first order, so the result is exact.")
mark("packed")
check()
time()
