-- Shell commands for the tests that use other people's programs.
local test = require "tests.lua.harness"

local tools = {}

-- Runs a script with bash -e in a folder, and returns all that it prints. It must succeed.
function tools.run(folder, script)
  local output, status = test.shell(("cd %s && bash -e -c %s 2>&1"):format(test.quoted(folder), test.quoted(script)))
  assert(status == 0, script .. "\n" .. output)
  return output
end

-- The absolute path of a Python that has NumPy. Debian's own may not be the first on the PATH.
function tools.python()
  local found = test.shell([[for python in python3 /usr/bin/python3; do
    $python -c 'import numpy, sys; print(sys.executable)' 2>/dev/null && break; done]])
  return found:match("[^\n]+") or error("no Python has NumPy; install python3-numpy")
end

return tools
