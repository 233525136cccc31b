-- Drops dead work, and works out each cheap temporary where it is read.
local attempts = require "loopwright.optimize.attempts"
local contractions = require "loopwright.optimize.contractions"
local nests = require "loopwright.autoschedule.nests"
local outline = require "loopwright.outline"

local MOST_REPEATED_OPERATIONS = 48 -- how much arithmetic an element may gain, to save a trip to memory

local inlining = {}

local function operations_in(value)
  local count = value.operator and 1 or 0
  for _, operand in ipairs(value.operands or {}) do count = count + operations_in(operand) end
  return count
end

-- How often a reader would work out each element. Arithmetic that an inner loop does not change is done once for it.
local function repeats_in(reader, writer)
  local loops, innermost = outline.loops_round(reader), 0
  for position, loop in ipairs(loops) do
    for _, access in ipairs(reader.accesses) do
      if access.buffer == writer.accesses[1].buffer and outline.stride(access, loop.name) > 0 then
        innermost = position
      end
    end
  end
  return nests.iterations(table.move(loops, 1, innermost, 1, {}))
    / math.max(1, nests.iterations(outline.loops_round(writer)))
end

local function is_worth_inlining(use)
  local writer, cost, loads, repeats = use.writers[1], 0, 0, 0
  if not writer or #use.readers == 0 then return false end
  for _, piece in ipairs(use.writers) do
    if piece.statement.operator ~= "=" then return false end
    cost, loads = cost + operations_in(piece.statement.value), loads + #piece.accesses - 1
  end
  for _, reader in ipairs(use.readers) do
    -- A tile is made by copies, so a product's factors must be plain elements, or padding.
    if contractions.of(reader) and (loads ~= 1 or cost > 0) then return false end
    -- A function of one element adds no load, and the reader is likely to be waiting for memory anyway.
    local each = repeats_in(reader, writer)
    repeats = repeats + (#writer.accesses > 2 and each or math.min(each, 9))
  end
  return cost * (repeats - 1) <= MOST_REPEATED_OPERATIONS and cost <= 4 * MOST_REPEATED_OPERATIONS
end

-- Whether a temporary is worked out from a product, and has its maximum taken: attention's scaled and masked scores.
local function holds_scores(use, uses)
  local has_maximum, has_product = false, false
  for _, reader in ipairs(use.readers) do
    has_maximum = has_maximum or reader.statement.operator == "max=" and reader.statement.value.kind == "access"
  end
  for _, access in ipairs(has_maximum and use.writers[1].accesses or {}) do
    for _, writer in ipairs(uses[access.buffer].writers) do has_product = has_product or contractions.of(writer) end
  end
  return has_product
end

---Simplifies the program, if that changes it.
function inlining.drop_dead_work()
  attempts.try("Work that nothing reads is dropped, and so are loops and dimensions of one element.", function()
    local before = ir()
    simplify {squeeze = true}
    assert(ir() ~= before)
  end)
end

---Shortens the loops that work out more of a temporary than is read, as before a slice.
function inlining.drop_unread_elements()
  local uses, loops = outline.uses(), {}
  for _, buffer in ipairs(buffers()) do
    local use, elements, most_read = uses[buffer.name], 1.0, 0
    for _, extent in ipairs(buffer.shape) do elements = elements * extent end
    for _, reader in ipairs(use.readers) do
      most_read = math.max(most_read, nests.iterations(outline.loops_round(reader)))
    end
    local is_sliced = buffer.role == "temporary" and use.writers[1] and most_read < elements
    for _, loop in ipairs(is_sliced and outline.loops_round(use.writers[1]) or {}) do loops[#loops + 1] = loop.name end
  end
  for _, loop in ipairs(loops) do attempts.try("Nothing reads what the other iterations work out.", trim, loop) end
end

---@param keeps_scores? boolean true to keep what FlashAttention would hold in registers
function inlining.inline_temporaries(keeps_scores)
  local uses = outline.uses()
  for _, buffer in ipairs(buffers()) do
    local use = uses[buffer.name]
    local why = ("Working %s out where it is read costs less than a trip to memory."):format(buffer.name)
    if buffer.role == "temporary" and #buffer.shape > 0 and buffer.space == "global" and is_worth_inlining(use)
      and not (keeps_scores and holds_scores(use, uses)) and attempts.try_step(why, inline, buffer.name) then
      uses = outline.uses()
    end
  end
end

return inlining
