-- Holds core/run's declarations against a toolkit's headers, through tests/fixtures/declarations.c.
local test = require "tests.lua.harness"

local declarations = {}

-- Raises an error unless they agree with the headers in some folders. Returns a line for each header that it saw.
-- `edit` may change the preprocessed source first.
function declarations.compare(folders, edit)
  local flags, program = {"-DENUMERATIONS_ARE_INTS"}, test.folder() .. "/declarations"
  for _, folder in ipairs(folders) do flags[#flags + 1] = "-isystem " .. test.quoted(folder) end
  local source, status = test.shell(("cc -E -P -std=c11 -D_GNU_SOURCE -I. %s tests/fixtures/declarations.c 2>&1")
    :format(table.concat(flags, " ")))
  assert(status == 0, source:match("[^\n]*error[^\n]*"))
  -- An enumeration is passed as an int is, but C holds the two types apart.
  source = source:gsub("typedef%s+enum([^{};]*%b{})%s*([%w_]+)%s*;", "enum %1; typedef int %2;")
  local output
  output, status = test.shell(("cc -w -std=c11 %s -o %s 2>&1 && %s"):format(
    test.write(program .. ".i", edit and edit(source) or source), program, program))
  assert(status == 0, output)
  -- The later version has the same parameters, and drivers before 12.8 lack it.
  output = output:gsub("cuEventElapsedTime is cuEventElapsedTime_v2\n", "")
  test.lacks(output, " is ")
  return output
end

return declarations
