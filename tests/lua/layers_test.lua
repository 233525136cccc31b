-- tests/layers, which `make lint` runs on the source, catches each kind of breach.
local test = require "tests.lua.harness"

-- What it says of a tree with one file, and its exit status.
local function judge(path, text)
  local root = test.folder()
  assert(os.execute(("cd %s && mkdir -p docs core lua repl tests/softgpu %s"):format(root, path:match(".*/"))))
  test.write(root .. "/docs/architecture.md", test.read("docs/architecture.md"))
  test.write(root .. "/" .. path, text .. "\n")
  return test.shell("tests/layers " .. root)
end

test.case("each breach is reported with its place", function()
  for _, case in ipairs {
    {"core/ir/a.c", '#include "core/transform/step.h"', "core/ir may not include core/transform/step.h"},
    {"core/ir/a.c", "#  include <core/run/task.h>", "core/ir may not include"},
    {"core/history/a.h", '#include "lua/session.h"', "core/history may not include"},
    {"lua/a.c", '#include "repl/view.h"', "lua may not include"},
    {"core/ir/a.c", '#include "core/ir/../run/task.h"', "is not the path of a room"},
    {"core/ir/a.c", '#include "index.h"', "is not the path of a room"},
    {"repl/a.c", '#include "tests/unit/random_index.h"', "is not the path of a room"},
    {"core/run/a.c", '#include "tests/softgpu/api.h"', "share no code"},
    {"tests/softgpu/a.c", '#include "core/base/arena.h"', "share no code"},
    {"core/attic/a.c", "int a;", "core/attic is not in the table"},
    {"core/run/a.c", "#include <lauxlib.h>", "nothing of Lua"},
    {"core/cost/a.c", "#include <termios.h>", "terminals"},
    {"lua/a.c", "#include <readline/readline.h>", "terminals"},
    {"core/ir/a.c", 'printf("%d", 1);', "never prints"},
    {"core/ir/a.c", [[if (c == '"') fputs("a", stderr);]], "never prints"},
    {"core/run/a.c", "exit(1);", "never exits"},
    {"core/ir/a.c", "_exit(1);", "never exits"},
    {"core/ir/a.c", "abort();", "never exits"},
  } do
    local output, status = judge(case[1], case[2])
    test.contains(output, case[1] .. ":1: ", case[3])
    assert(status ~= 0, case[2])
  end
end)

test.case("what is allowed passes", function()
  test.equal({judge("core/emit/a.c", [[
#include <stdio.h>
#include "core/ir/index.h"
snprintf(text, 9, "\"printf(stderr); exit(1)"); // never exit()
if (!(bytes = malloc(1)))
    abort();]])}, {"", 0})
end)
