-- The command optimize: from any kernel to a fused and tiled GPU schedule, by ordinary steps with notes.
--
-- This file gives the order of the work, whose parts are in lua/library/optimize/. Nothing there proves anything,
-- since each step is checked like one that was typed.
local attempts = require "loopwright.optimize.attempts"
local choice = require "loopwright.optimize.choice"
local contractions = require "loopwright.optimize.contractions"
local distribution = require "loopwright.optimize.distribution"
local excerpts = require "loopwright.optimize.excerpts"
local fast_forms = require "loopwright.optimize.fast_forms"
local fusion = require "loopwright.optimize.fusion"
local inlining = require "loopwright.optimize.inlining"
local loopwright = require "loopwright"
local maps = require "loopwright.optimize.maps"
local nests = require "loopwright.autoschedule.nests"
local online_softmax = require "loopwright.optimize.online_softmax"
local outline = require "loopwright.outline"
local plans = require "loopwright.autoschedule.plans"
local rows = require "loopwright.optimize.rows"
local tiling = require "loopwright.optimize.tiling"
local totals = require "loopwright.optimize.totals"
local windows = require "loopwright.optimize.windows"

local TOO_SLOW = 1.05 -- against the plain mapping; the model cannot tell less apart
local NESTS_OF_A_PIECE = 8

-- Offers each outermost nest that is not bound yet to a function, once. Its steps may add nests, and take others away.
local function for_each_free_nest(schedule)
  local is_seen = {}
  repeat
    local free
    for _, nest in ipairs(outline.current().children) do
      if not free and nest.kind == "loop" and not is_seen[nest.name] and not nests.any_loop(nest, outline.level) then
        free = nest
      end
    end
    if free then
      is_seen[free.name] = true
      schedule(free)
    end
  until not free
end

local function map_the_rest()
  local start = here()
  for _, nest in ipairs(outline.current().children) do
    if not nests.any_loop(nest, outline.level) then
      autoschedule()
      return attempts.explain(start, "What is left gets the plain mapping of autoschedule.")
    end
  end
end

local function tile_products(chooser)
  fusion.order_loops()
  fusion.fuse_nests(true)
  for_each_free_nest(windows.split_by_phase)
  local was_cut = false
  for_each_free_nest(function(nest)
    if contractions.within(nest) and not tiling.schedule(nest, chooser) then
      was_cut = distribution.cut(nest, "A product is tiled in a launch of its own.") or was_cut
    end
  end)
  return was_cut
end

local function schedule_stream(nest, chooser)
  local band = nests.band_from(nest, "independent")
  for _, loop in ipairs(band) do
    if loop.binding or not loop.extent then return end
  end
  local contest = {
    why = "Memory bounds this nest, so neighbouring threads take neighbouring addresses.", nest = nest.name,
    kind = "stream", may_decline = true,
  }
  if #band == 0 then
    totals.add_plans(contest, nest)
  else
    rows.add_plans(contest, band)
    totals.add_column_plans(contest, band)
    maps.add_plans(contest, band)
  end
  chooser:take_fastest(contest)
end

local function take_steps(chooser)
  inlining.drop_dead_work()
  inlining.inline_temporaries(true)
  inlining.drop_dead_work()
  attempts.try("A product and its addition become one instruction.", fuse_products)
  for_each_free_nest(online_softmax.schedule)
  inlining.inline_temporaries()
  inlining.drop_unread_elements()
  for_each_free_nest(function(nest)
    if outline.kind_of(nest.name) == "sequential" then distribution.copy_overwritten_factors(nest) end
    if outline.kind_of(nest.name) ~= "independent" then
      distribution.cut(nests.find(nest.name), "Only some of these statements need the loop's order.")
    end
  end)
  if tile_products(chooser) then tile_products(chooser) end
  fusion.fuse_nests()
  fusion.shrink_temporaries()
  for_each_free_nest(function(nest) schedule_stream(nest, chooser) end)
  map_the_rest()
  chooser.finish()
end

-- The program as kernels of a few nests each; or as false, if it is small enough to be taken whole.
local function cut_into_pieces()
  local children, pieces = outline.current().children, {}
  if #children <= NESTS_OF_A_PIECE then return {false} end
  for first = 1, #children, NESTS_OF_A_PIECE do
    local last = math.min(#children, first + NESTS_OF_A_PIECE - 1)
    pieces[#pieces + 1] = excerpts.text {table.unpack(children, first, last)}
  end
  return pieces
end

-- Whether the plain mapping of the program as it was would be faster than it is now. The pieces are mapped one at a
-- time, and only until their times add up to more.
local function is_plain_faster(start, pieces, gpu)
  local is_modelled, modelled = dry_run(estimate, {gpu = gpu})
  local left = is_modelled and modelled.ms / TOO_SLOW or math.huge
  for _, text in ipairs(pieces) do
    local is_mapped, ms = dry_run(function()
      if text then kernel(text) else jump(start) end
      map_the_rest()
      return estimate({gpu = gpu}).ms
    end)
    if not is_mapped or ms >= left then return false end
    left = left - ms
  end
  return true
end

local function read_seconds(seconds)
  if seconds == nil then return 0 end
  local is_valid = type(seconds) == "number" and seconds >= 0
  if not is_valid then error("seconds is a number from 0, such as 30") end
  if gpu() then return seconds end
  loopwright.report("there is no GPU to time plans on, so the time model chooses among them")
  return 0
end

local function optimize(options)
  options = options or {}
  if options.reassociate ~= nil and type(options.reassociate) ~= "boolean" then
    error("reassociate is true or false")
  end
  local modelled_gpu, start, seconds = options.gpu, here(), read_seconds(options.seconds)
  -- A wrong name must be reported, and not taken for a reason to turn every plan down.
  local is_known, problem = dry_run(function()
    kernel "kernel one(out Y: f32[1]): for i in 1 @ block.x: Y[i] = 0"
    estimate {gpu = modelled_gpu}
  end)
  if not is_known then error(problem, 0) end
  local _ <close> = plans.allow_inexact(options.reassociate ~= false)
  local pieces = cut_into_pieces()
  local may_approximate = options.reassociate ~= false and fast_forms.are_allowed()
  local chooser = choice.new(modelled_gpu, seconds, may_approximate and fast_forms.use or function() end)
  local has_planned, fault = pcall(take_steps, chooser)
  if seconds > 0 then
    local plans_were = chooser.timed == 1 and "plan was" or "plans were"
    loopwright.report(("%d %s timed on %s"):format(chooser.timed, plans_were, gpu().name))
  end
  -- The model must not overrule what the GPU has said.
  if has_planned and (chooser.timed > 0 or not is_plain_faster(start, pieces, modelled_gpu)) then return end
  local cause = has_planned and "those steps did not pay" or ("its plans failed (%s)"):format(fault)
  loopwright.report(cause .. ", so they stay on a branch, and the plain mapping takes their place")
  jump(start)
  map_the_rest()
  if not has_planned then return fault end
end

loopwright.command {
  name = "optimize",
  signature = "optimize{gpu=, reassociate=, seconds=}",
  summary = "Fuse and tile any kernel for a GPU, by steps that can be read and undone",
  description = "It drops dead work, inlines cheap temporaries, tiles sums of products on the best instruction that "
    .. "the target has, fuses nests that share their rows, and moves 16 bytes at a time. It chooses among plans by "
    .. "`estimate`, for `gpu` if that is given. With `seconds` and a GPU, it spends about that long on timing them, "
    .. "and goes by those times. What is left goes to `autoschedule`. Each step has a note that says why. With "
    .. "`reassociate=false` it takes no step that reassociates, rounds, adds or drops zeroes, or assumes finite "
    .. "values. It returns nothing; but should its plans fail, it maps the kernel by `autoschedule`, and returns why.",
  example = 'use("layer_norm")\noptimize()',
  arguments = 0,
  options = {"gpu", "reassociate", "seconds"},
  run = optimize,
}
