-- The command tensor_matmul: a schedule for matrix products on tensor cores. It tiles the product down to one
-- instruction, stages the factors through shared memory into fragments, and pipelines both copies. It is made of
-- ordinary commands, so a copy of it is a good start for a schedule of your own.
local loopwright = require "loopwright"
local product = require "loopwright.product"

local INSTRUCTION_ROWS, INSTRUCTION_COLUMNS, CHUNK_BYTES = 16, 8, 16

---@param type string the factors' element type
---@return table instruction the deepest one that the target has
local function choose_instruction(type)
  local best
  for _, entry in ipairs(select(2, dry_run(instructions))) do
    local suits = entry.available and entry.threads == 32 and entry.operands == (type == "f32" and "tf32" or type)
    if suits and (not best or entry.k > best.k) then
      best = entry
    end
  end
  return best or error(("refused: %s has no tensor-core instruction for %s"):format(target(), type), 0)
end

---@param loop string
---@param extent integer of a block's tile
---@param warps integer
---@param per_instruction integer
---@param blocks? string the loop over tiles, if `loop` is already one tile
---@return string ... the loops over blocks, warps, instructions and one instruction's elements
local function split_tile(loop, extent, warps, per_instruction, blocks)
  local count = product.divide(extent, warps * per_instruction, "the tile along " .. loop)
  if blocks then return blocks, split(loop, {count, per_instruction}) end
  return split(loop, {warps, count, per_instruction})
end

---@param options table
local function tensor_matmul(options)
  options = options or {}
  local names = product.prepare(options)
  local i, j, k = table.unpack(names.loops)
  local instruction, vector = choose_instruction(names.type), CHUNK_BYTES // names.element_bytes
  local asynchronous = target() ~= "sm_75"
  local walks = #names.row_results > 0
  local usual_columns = math.max(32, (walks and 64 or 128) >> #names.results - 1)
  local rows, columns, depth = table.unpack(options.tile or {128, usual_columns, 4 * vector})
  -- Without cp.async the next tile waits in registers, which leaves fewer for the result.
  local warp_rows, warp_columns = table.unpack(options.warps or walks and {4, 1} or {2, asynchronous and 2 or 4})
  local stages = options.stages or (asynchronous and 4 or 2)

  local i0, i1, i2, i3 = split_tile(i, rows, warp_rows, INSTRUCTION_ROWS, options.blocks and options.blocks[1])
  note("Rows: blocks, warps, instructions, and the 16 rows of one instruction.")
  local j0, j1, j2, j3 =
    split_tile(j, columns, warp_columns, INSTRUCTION_COLUMNS, options.blocks and options.blocks[2])
  note("Columns likewise, 8 to an instruction.")
  local steps = product.divide(depth, instruction.k, "the tile's depth")
  local k0, k1, k2 = split(k, {steps, instruction.k})
  note("The sum: tiles in shared memory, instructions, and the terms of one instruction.")
  reorder(i0, j0, i1, j1, k0, k1, i2, j2, i3, j3, k2)
  note("The instruction's three loops go innermost.")
  local nests = product.separate(names, i3)
  if options.consumer then
    fuse_consumer(names.results[1], j0)
    note("Each block finishes its own tile, so the product need not reach memory.")
  end
  bind(walks and {i0} or {i0, j0}, "block.x")
  note(walks and "A block for each tile of rows, along which it walks." or "A block for each tile of the result.")
  bind({i1, j1}, "warp")
  note("Tensor cores are driven by whole warps.")
  for _, result in ipairs(names.results) do
    cache_write(result, {at = names.is_scratch and j1 or j0, space = "fragment"})
    note("The sums stay in registers, spread over each warp's lanes.")
  end
  product.hold_row_results(names, i0)
  for position, factor in ipairs(names.factors) do
    local side = names.has_rows[position] and {i1, i2, i3} or {j1, j2, j3}
    local by, _, is_straight = product.gathering(names, position, side, {k1, k2})
    local staged = cache_read(factor, {
      at = k0, space = "shared", by = options.gather and by or nil, read = names.reads[position],
      vector = options.gather and not is_straight and 1 or vector,
    })
    note(("The block copies its tile of %s together, 16 bytes to a thread."):format(factor))
    local padding = options.padding and options.padding[position]
    if padding then
      pad(staged, padding)
      note("Padding starts each row in other banks.")
    elseif dry_run(swizzle, staged) then
      swizzle(staged)
      note("A swizzle puts the rows that are read together in different banks.")
    end
    cache_read(staged, {at = k1, space = "fragment"})
    note("Each warp takes what its next instructions need.")
  end
  unguard(k0)
  note("Ragged edges become zeroes, since an instruction always does its whole tile.")
  for _, nest in ipairs(nests) do
    tensorize(nest, instruction.name)
    note("The innermost nest becomes one instruction, and the fragments go to their lanes.")
  end
  if stages > 1 then
    pipeline(k0, {stages = stages, async = asynchronous})
    note(("Tiles are fetched %d ahead, with one barrier for each."):format(stages - 1))
  end
  if stages > 1 and steps > 1 and options.prefetch ~= false then
    pipeline(k1, {stages = 2, across = k0})
    note("Fragments are loaded one instruction ahead too, even across that barrier.")
  end
end

loopwright.command {
  name = "tensor_matmul",
  signature = "tensor_matmul{tile=, warps=, stages=, padding=, prefetch=, loops=, buffers=, blocks=, "
    .. "consumer=, gather=}",
  summary = "Schedule a matrix product for tensor cores, as ordinary steps.",
  description = "`tile` is a block's rows, columns and depth, `warps` its warps down and across, and `stages` the "
    .. "length of its pipeline (1 for none). The tiles are swizzled, unless `padding` gives each factor's. "
    .. "`prefetch=false` loads fragments only when they are needed, which saves registers. `loops` and `buffers` "
    .. "name the rows, columns and sum, and the two factors and the result, which are otherwise read off the "
    .. "product; if the rows and columns are already "
    .. "tiled, `blocks` names the loops over the tiles. `consumer=true` fuses the nest that "
    .. "reads the result, and `gather=true` builds the tiles by their loops, as im2col needs. With "
    .. '`gather="as stored"`, each tile also follows its factor\'s layout in memory, which is faster. The instruction '
    .. "follows the factors' type and the target; f32 needs `precision` first.",
  example = 'use("matmul", {type="bf16"})\ntensor_matmul{tile={128, 64, 32}, stages=3}',
  arguments = 0,
  options = {"tile", "warps", "stages", "padding", "prefetch", "loops", "buffers", "blocks", "consumer", "gather"},
  run = tensor_matmul,
}
