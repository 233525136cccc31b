-- Counts the machine instructions of the current program: `require "loopwright.sass"`. Needs NVRTC and nvdisasm.
local sass = {}

sass.HOW_TO_INSTALL = "nvdisasm was not found. It comes with the CUDA toolkit, or by itself with\n"
  .. "  micromamba create -n sass -c conda-forge cuda-nvdisasm\n"
  .. "Put it on the PATH, or name it in NVDISASM."

local NVDISASM = '"${NVDISASM:-nvdisasm}"'

---@class SassKernel what compile() says of a launch, and its instructions without their NOPs
---@field opcodes string[] such as "LDG.E.128", in order
---@field main_loop string[] those of the longest loop; none if there is no loop

---@return boolean
function sass.is_available()
  return os.execute(NVDISASM .. " --version >/dev/null 2>&1") == true
end

-- A loop is a branch back to a label. One that passes an EXIT returns from code that was moved out of line.
local function read_kernel(listing)
  local opcodes, labels, first, last, exit = {}, {}, 1, 0, 0
  for line in listing:gmatch("[^\n]+") do
    local label, instruction = line:match("^%s*(%.L[%w_]+):"), line:match("^%s*/%*%x+%*/%s+([^;]*)")
    local opcode = instruction and instruction:gsub("^@%S+%s+", ""):match("^%u[%w_.]*")
    if label then labels[label] = #opcodes + 1 end
    if opcode and opcode ~= "NOP" then
      opcodes[#opcodes + 1] = opcode
      if instruction:find("^EXIT") then exit = #opcodes end
      local target = opcode:find("^BRA") and labels[instruction:match("%.L[%w_]+")]
      if target and target > exit and #opcodes - target > math.max(0, last - first) then
        first, last = target, #opcodes
      end
    end
  end
  return {opcodes = opcodes, main_loop = table.move(opcodes, first, last, 1, {})}
end

---@param listing string what `nvdisasm -c` prints
---@return table<string, SassKernel> kernels by name
function sass.parse(listing)
  local kernels = {}
  for name, start in listing:gmatch("\n%.text%.([%w_]+):()") do
    kernels[name] = read_kernel(listing:sub(start, listing:find("\n%s*%.section", start)))
  end
  return kernels
end

---@param architecture string such as "sm_90"
---@return SassKernel[] launches
function sass.disassemble(architecture)
  local path = os.tmpname()
  local _ <close> = setmetatable({}, {__close = function() os.remove(path) end})
  local _, launches = assert(dry_run(compile, {arch = architecture, cubin = path}))
  local pipe = assert(io.popen(("%s -c '%s'"):format(NVDISASM, path)))
  local kernels = sass.parse(pipe:read("a"))
  if not pipe:close() then error(sass.is_available() and "nvdisasm could not read the cubin" or sass.HOW_TO_INSTALL) end
  for _, launch in ipairs(launches) do
    launch.opcodes, launch.main_loop = kernels[launch.name].opcodes, kernels[launch.name].main_loop
  end
  return launches
end

---@param opcodes string[]
---@param pattern string a Lua pattern for the start of an opcode, such as "HMMA" or "LDG.*%.128"
---@return integer count
function sass.count(opcodes, pattern)
  local count = 0
  for _, opcode in ipairs(opcodes) do
    if opcode:find("^" .. pattern) then count = count + 1 end
  end
  return count
end

return sass
