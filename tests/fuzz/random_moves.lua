-- Random single steps on the current program: mostly plausible, and sometimes not.
local loopwright = require "loopwright"
local naming = require "tests.fuzz.naming"
local random = require "tests.fuzz.random"

local chance, maybe, pick = random.chance, random.maybe, random.pick

local moves = {}

local AXES = {"block.x", "block.x", "block.y", "block.z", "thread.x", "thread.x", "thread.x", "thread.y", "thread.z",
  "warp", "warpgroup"}
moves.SPACES = {"shared", "shared", "shared", "register", "register", "register", "local", "local", "global", "global"}
moves.APPROXIMATED = {"div", "exp", "exp2", "log", "log2", "sqrt", "tanh", "sin", "cos"}
local FACTORS = {1, 2, 2, 2, 3, 3, 4, 4, 5, 8}

-- Returns a value as Lua writes it, with keys in order so that a seed always gives the same text.
local function literal(value)
  if type(value) ~= "table" then return ("%q"):format(value) end
  local parts = {}
  for position, item in ipairs(value) do parts[position] = literal(item) end
  for _, key in ipairs(loopwright.keys(value)) do parts[#parts + 1] = key .. "=" .. literal(value[key]) end
  return "{" .. table.concat(parts, ", ") .. "}"
end

-- Returns a call as a line of Lua. An empty table of options at the end is left out.
function moves.call(name, ...)
  return (("%s(%s)"):format(name, literal({...}):sub(2, -2)):gsub(", {}%)$", ")"))
end

-- The current program as a tree. A node is {name, text, parent, children}: a loop, with `extent`, or an
-- assignment, named as commands name it. Its text is all the lines that it spans. A search that finds nothing
-- suitable gives something else, and sets `is_hopeless`.
local View = {}
View.__index = View

-- Returns a view of the current program.
function moves.view()
  local view = setmetatable({loops = loops(), buffers = buffers(), statements = {}}, View)
  local root = {children = {}, text = "", indent = -1}
  local top, number, next_loop, writes = root, 0, 1, {}
  local function add(node, indent)
    node.parent, node.children, node.text, node.indent = top, {}, "", indent
    table.insert(top.children, node)
    table.insert(view.statements, node)
    top = node
  end
  for spaces, line in ir():gmatch("( *)([^\n]+)") do
    number = number + 1
    while top.indent >= #spaces do top = top.parent end
    while view.loops[next_loop] and view.loops[next_loop].line == number do
      add(view.loops[next_loop], #spaces)
      next_loop = next_loop + 1
    end
    local written = #spaces > 0 and line:gsub("%b[]", ""):gsub(", [%w_]+", "", 1):match("^([%w_]+) [-+*minax]*= ")
    if written then
      writes[written] = (writes[written] or 0) + 1
      add({name = writes[written] == 1 and written or written .. "#" .. writes[written]}, #spaces)
    end
    local node = top
    while node.parent do node.text, node = node.text .. " " .. line .. "\n", node.parent end
  end
  return view
end

-- Returns any loop, or a placeholder if the program has none.
function View:loop()
  return pick(self.loops) or {name = "nothing", children = {}, text = "", parent = {children = {}}}
end

-- Returns up to `count` loops, each inside the one before.
function View:chain(count)
  local loop = self:loop()
  if loop.parent.line and chance(0.5) then loop = loop.parent end
  local chain = {}
  while loop and #chain < count do
    chain[#chain + 1] = loop.name
    local inner = {}
    for _, child in ipairs(loop.children) do inner[#inner + 1] = child.line and child or nil end
    loop = pick(inner)
  end
  if #chain == 1 then chain[2], self.is_hopeless = self:loop().name, true end
  return chain
end

-- Returns a buffer that passes the test, if there is one.
function View:buffer(test)
  local candidates = {}
  for _, buffer in ipairs(self.buffers) do candidates[#candidates + 1] = test(buffer) and buffer or nil end
  self.is_hopeless = self.is_hopeless or #candidates == 0
  return chance(0.97) and pick(candidates) or pick(self.buffers)
end

local function mentions(node, buffer) return node.text:find("%f[%w_]" .. buffer.name .. "%f[^%w_]") end
local function writes_to(node, buffer) return ("\n" .. node.text):find("\n " .. buffer.name .. "[ [,]") end
local function is_temporary(buffer) return buffer.role == "temporary" end

-- Returns a loop that passes the test, if there is one.
function View:loop_that(test)
  local candidates = {}
  for _, loop in ipairs(self.loops) do candidates[#candidates + 1] = test(loop) and loop or nil end
  self.is_hopeless = self.is_hopeless or #candidates == 0
  return chance(0.95) and pick(candidates) or self:loop()
end

function View:free_loop()
  return self:loop_that(function(loop) return not loop.binding or chance(0.1) end)
end

function View:reader_of(buffer)
  return self:loop_that(function(loop) return mentions(loop, buffer) and not writes_to(loop, buffer) end)
end

function View:holder_of_buffer()
  return self:loop_that(function(loop) return loop.text:find("^[^\n]*\n buffer ") end)
end

function View:reduction()
  return self:loop_that(function(loop)
    local target = loop.text:match("\n ([^\n]-) [-+*minax]+= ") or loop.text:match("\n ([^\n]-) = [minax(]*%1[ ,]")
    return target and not mentions({text = target}, loop)
  end)
end

-- Returns a loop that reads a running result after it updates it, or before.
function View:scan()
  return self:loop_that(function(loop)
    local target = loop.text:match("\n ([%w_]+)[^\n ]* [-+*minax]+= ")
      or loop.text:match("\n ([%w_]+) = [minax(]*%1[ ,]")
    return target and loop.text:find("%] = [^\n]-%f[%w_]" .. target .. "%f[^%w_]")
  end)
end

local function permutation(count)
  local order = {}
  for position = 1, count do order[position] = position end
  return random.shuffled(order)
end

local function loops_inside(node, names)
  for _, child in ipairs(node.children) do
    names[#names + 1] = child.line and child.name or nil
    loops_inside(child, names)
  end
  return names
end

local function reads_from(node, buffer)
  local pattern = "%f[%w_]" .. buffer.name .. "%f[^%w_]"
  return node.text:find("= [^\n]-" .. pattern) or node.text:find(pattern .. "[^\n]-[-+*xn]= ")
end

-- Returns true if all that a loop does is one plain copy, as the loops that fill caches do.
local function only_copies(loop)
  local _, assignments = loop.text:gsub("[%]%w_] [-+*minax]*= ", "")
  return assignments == 1 and loop.text:gsub(" @ async", ""):find("%] = [%w_]+%b[]\n")
end

local function cache(view, touches)
  local at = view:loop()
  -- A cache inside another's copy comes between that copy and its source, which the other's marks may rely on.
  for _ = 1, chance(0.3) and 6 or 0 do
    if not (only_copies(at) and (at.text:find("@ async") or chance(0.4))) then at = view:loop() end
  end
  local buffer = view:buffer(function(buffer) return touches(at, buffer) end)
  local options = {
    at = maybe(0.95, at.name), space = pick(moves.SPACES),
    vector = maybe(0.25, pick {2, 4}), order = #buffer.shape > 1 and maybe(0.2, permutation(#buffer.shape)) or nil,
  }
  options.align = options.vector and touches == reads_from and maybe(0.4, true) or nil
  local inner = loops_inside(at, {})
  if not options.order and #inner > 0 and chance(0.15) then options.by = random.shuffled(random.subset(inner, 2)) end
  return buffer.name, options
end

local function one_loop(view) return view:loop().name end
local function nothing() end

-- A transform's weight, and a function that gives its arguments. One that is not here gets them from its example.
local generators = {
  split = {8, function(view)
    return view:free_loop().name, chance(0.2) and {pick(FACTORS), pick(FACTORS)} or pick(FACTORS),
      {tail = maybe(0.3, pick {"peel", "peel", "exact"})}
  end},
  reorder = {7, function(view) return table.unpack(random.shuffled(random.subset(view:chain(4), 2))) end},
  tile = {2, function(view) return view:chain(2), {pick(FACTORS), pick(FACTORS)} end},
  collapse = {2, function(view) return table.unpack(view:chain(pick {2, 2, 3})) end},
  fuse = {3, function(view)
    local function follower(loop)
      for position, sibling in ipairs(loop.parent.children) do
        if sibling == loop then return loop.parent.children[position + 1] end
      end
    end
    local first = view:loop_that(function(loop) return (follower(loop) or {}).line end)
    return first.name, (follower(first) or view:loop()).name, {shift = maybe(0.4, pick {1, 1, 2, 3, -1})}
  end},
  fuse_reduction = {1, function(view)
    local function later_loop(loop)
      local is_past = false
      for _, sibling in ipairs(loop.parent.children) do
        if is_past and sibling.line then return sibling end
        is_past = is_past or sibling == loop
      end
    end
    local first = view:loop_that(later_loop)
    return first.name, (later_loop(first) or view:loop()).name
  end},
  fuse_products = {4, function(view) view.is_hopeless = not ir():find("+= f32(", 1, true) end},
  widen = {2, function(view) view.is_hopeless = not ir():find("f16", 1, true) end},
  place = {1, function(view)
    return view:buffer(is_temporary).name, pick {"register", "register", "shared", "shared", "local", "global"}
  end},
  fission = {3, function(view)
    local loop = view:loop_that(function(loop) return #loop.children > 1 end)
    return loop.name, {after = maybe(0.4, (pick(loop.children) or loop).name)}
  end},
  peel = {2, function(view) return view:loop().name, pick {1, 1, 2, 5, -1, -1, -3} end},
  skew = {2, function(view)
    local chain = view:chain(2)
    return chain[2], chain[1], pick {1, 1, 2, -1}
  end},
  reverse = {2, one_loop},
  shift = {2, function(view) return view:loop().name, pick {1, 1, 2, 5, -1, -3} end},
  slide = {4, function(view)
    local buffer = view:buffer(is_temporary)
    return buffer.name, view:loop_that(function(loop) return reads_from(loop, buffer) end).name
  end},
  split_scan = {3, function(view) return view:scan().name, pick(FACTORS) end},
  approximate = {1, function(view)
    local text, names = ir(), {}
    for _, name in ipairs(moves.APPROXIMATED) do
      names[#names + 1] = text:find(name == "div" and " / " or "%f[%w_]" .. name .. "%(") and name or nil
    end
    view.is_hopeless = #names == 0
    return #names > 0 and random.subset(names, 1) or {pick(moves.APPROXIMATED)}
  end},
  move = {2, function(view)
    local statement, other = view:loop(), view:loop()
    for _ = 1, #view.statements do
      statement = pick(view.statements)
      other = pick(statement.parent.children)
      if other ~= statement then break end
    end
    view.is_hopeless = other == statement
    return statement.name, {[pick {"before", "after"}] = other.name}
  end},
  simplify = {0.8, function() return {squeeze = maybe(0.5, true)} end},
  trim = {1.5, function(view)
    return view:loop_that(function(loop) return loop.text:find("select(", 1, true) or chance(0.2) end).name
  end},
  rename = {1.5, function(view)
    local kind, names = pick {"loop", "buffer"}, {}
    for position, named in ipairs(kind == "loop" and view.loops or view.buffers) do names[position] = named.name end
    return kind == "loop" and view:loop().name or view:buffer(is_temporary).name,
      chance(0.2) and "fresh" or naming.awkward(kind, names)
  end},
  bind = {7, function(view)
    if chance(0.1) then return view:scan().name, "thread.x", {scan = true} end
    return chance(0.15) and view:chain(2) or view:loop().name, pick(AXES), {reduce = maybe(0.15, true)}
  end},
  parallel = {1, one_loop},
  vectorize = {2, function(view)
    return view:loop_that(function(loop) return #loops_inside(loop, {}) == 0 end).name
  end},
  unroll = {2, function(view)
    local loop = view:loop()
    local is_small = #loop.text * (loop.extent or loop.usual_extent or 4) < 1500
    return loop.name, {factor = maybe(0.3, pick {2, 3, 4}), expand = is_small and maybe(0.5, true) or nil}
  end},
  cache_read = {5, function(view) return cache(view, reads_from) end},
  cache_write = {4, function(view) return cache(view, writes_to) end},
  unguard = {2, function(view) return view:holder_of_buffer().name end},
  compute_at = {5, function(view)
    local buffer = view:buffer(is_temporary)
    return buffer.name, view:reader_of(buffer).name
  end},
  inline = {3, function(view) return view:buffer(is_temporary).name end},
  fuse_consumer = {4, function(view)
    local buffer = view:buffer(is_temporary)
    return buffer.name, view:loop_that(function(loop) return writes_to(loop, buffer) end).name
  end},
  hoist_constants = {1, nothing},
  split_reduction = {4, function(view)
    local loop = view:reduction()
    return loop.name, pick {2, 2, 3, 4, 7},
      {interleave = maybe(0.5, true), dim = maybe(0.2, math.random(3)), at = maybe(0.3, loop.parent.name)}
  end},
  permute = {2, function(view)
    local buffer = view:buffer(function(buffer) return is_temporary(buffer) and #buffer.shape > 1 end)
    return buffer.name, permutation(chance(0.7) and #buffer.shape or 2)
  end},
  pad = {1, function(view) return view:buffer(is_temporary).name, pick {1, 2, 4} end},
  swizzle = {3, function(view)
    return view:buffer(function(buffer)
      return is_temporary(buffer) and (buffer.shape[#buffer.shape] or 1) * buffer.type:match("%d+") % 256 == 0
    end).name, maybe(0.3, pick {32, 32, 64, 128})
  end},
  multibuffer = {1.5, function(view)
    local loop = view:holder_of_buffer()
    return loop.text:match("buffer ([%w_]+)") or view:buffer(is_temporary).name, loop.name, pick {2, 2, 3}
  end},
  reuse_shared = {0.7, nothing},
  pipeline = {3, function(view)
    local loop = view:holder_of_buffer()
    return loop.name, {stages = pick {2, 2, 2, 3, 4}, async = maybe(0.25, true), across = maybe(0.25, loop.parent.name),
      ahead = maybe(0.15, 1)}
  end},
  precision = {2, function(view)
    local type = pick {"tf32", "tf32", "tf32", "f32", "f64", "f64"}
    return view:buffer(function(buffer)
      if type == "tf32" then return buffer.type == "f32" and buffer.role ~= "out" end
      return is_temporary(buffer) and buffer.type:find("f")
    end).name, chance(0.03) and "i64" or type
  end},
  tensorize = {0.2, function(view) return view:loop().name, "mma.m16n8k16" end},
  zigzag = {2, function(view) return view:chain(2)[1] end},
  persist = {2, function(view)
    return chance(0.6) and view:chain(2) or view:loop().name, {blocks = pick(FACTORS), group = maybe(0.4, pick {2, 3})}
  end},
  stream = {1, function(view) return view:holder_of_buffer().name, {stages = pick {2, 2, 3, 5}} end},
  specialize = {0.5, function(view)
    return view:loop_that(function(loop) return loop.binding == "stream" end).name
  end},
  interleave = {0.5, one_loop},
  sync = {0.3, nothing},
}

generators.launch_bounds = _G.launch_bounds and {1, function(view)
  return view:loop_that(function(loop) return (loop.binding or ""):find("^block") end).name, pick {0, 1, 2, 2, 4}
end}

generators.privatize = _G.privatize and {2, function(view)
  local buffer = view:buffer(is_temporary)
  return buffer.name, view:loop_that(function(loop)
    return writes_to(loop, buffer) and not loop.text:find("buffer " .. buffer.name .. ":", 1, true)
  end).name
end}

-- Returns a value like one in an example, with this program's loops and buffers in place of the example's. `loops`
-- are some that nest, to be taken first.
local function varied(value, kinds, view, loops)
  if kinds[value] == "loop" then return table.remove(loops) or view:loop().name end
  if kinds[value] then return view:buffer(function(buffer) return buffer.role == kinds[value] end).name end
  if math.type(value) == "integer" then return chance(0.3) and value or pick(FACTORS) * (value < 0 and -1 or 1) end
  if type(value) ~= "table" then return value end
  local copy = {}
  for position, item in ipairs(value) do copy[position] = varied(item, kinds, view, loops) end
  for _, key in ipairs(loopwright.keys(value)) do copy[key] = maybe(0.8, varied(value[key], kinds, view, loops)) end
  return copy
end

-- Returns a generator for any transform, made from the arguments that its example calls it with.
function moves.generator_from_example(command)
  local arguments, kinds = nil, {}
  local function record(...)
    arguments = {...}
    for _, loop in ipairs(loops()) do kinds[loop.name] = "loop" end
    for _, buffer in ipairs(buffers()) do kinds[buffer.name] = buffer.role end
    return _G[command.name](...)
  end
  assert(dry_run(load(command.example, "=example", "t", setmetatable({[command.name] = record}, {__index = _G}))))
  return function(view)
    local nested = random.shuffled(view:chain(2))
    view.is_hopeless = false
    return table.unpack(varied(arguments, kinds, view, nested))
  end
end

for _, command in ipairs(loopwright.commands()) do
  -- A command written in Lua can only take the steps of other transforms.
  local is_composite = command.name == "together"
    or loopwright.files()["lua/library/commands/" .. command.name .. ".lua"]
  if command.topic == "transform" and not generators[command.name] and not is_composite then
    generators[command.name] = {2, moves.generator_from_example(command)}
  end
end

-- The transforms that are tried.
moves.names = loopwright.keys(generators)

local weights = {}
for position, name in ipairs(moves.names) do weights[position] = {name, generators[name][1]} end

local function single(view, names)
  local name, step
  repeat
    name, view.is_hopeless = names and pick(names) or random.weighted(weights), false
    step = moves.call(name, generators[name][2](view))
  until not view.is_hopeless or chance(0.08)
  return step
end

local last_text, last_view

-- Returns a step, as a line of Lua: of any transform, or of one in a list of names.
function moves.random(names)
  local text = ir()
  if text ~= last_text then last_text, last_view = text, moves.view() end
  if chance(0.02) then return ("together(function() %s; %s end)"):format(single(last_view), single(last_view)) end
  return single(last_view, names)
end

return moves
