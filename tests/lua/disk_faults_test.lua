-- The disk fills up, or the program is killed, while it writes. The session, and the old file, survive.
local test = require "tests.lua.harness"

-- What the sessions below call. fill(n) leaves n pages free.
local PRELUDE = [[
function fill(pages)
  os.execute(("cat /dev/zero >>filler 2>/dev/null; truncate -s -%d filler"):format(4096 * (pages or 0)))
end
function free() os.remove("filler") end
function shell(command) local pipe <close> = io.popen(command); return pipe:read("a") end
]]

-- Runs a shell script in a file system of its own, of 1 MB, which also holds the journals. $lw runs the program.
local function on_small_disk(script)
  local folder = test.folder()
  local mount = ([[unshare -rm sh -c 'mount -t tmpfs -o size=1m none %s && cd %s && eval "$0"' ]])
    :format(folder, folder)
  if select(2, test.shell(mount .. "true 2>&1")) ~= 0 then test.skip("no file system can be mounted here") end
  return (test.shell(("lw=%s prelude=%s XDG_STATE_HOME=%s/state LOOPWRIGHT_CUDA=none %s 2>&1"):format(
    test.quoted(test.program), test.quoted(PRELUDE), folder, mount .. test.quoted(script))))
end

local function run(code)
  return '"$lw" run -e "$prelude" -e ' .. test.quoted(code) .. "\n"
end

local function typed(lines, options)
  return ('printf %%s %s | "$lw" %s\n'):format(test.quoted(PRELUDE .. lines), options or "")
end

-- Whatever is written of this is over two pages long.
local LONG = [[
use("matmul", {M=64, N=64, K=256}); note(("x"):rep(9000))
bind("i", "block.x"); bind("j", "thread.x"); unroll("k", {expand=true})
]]

local WRITERS = {
  'save("old")', 'save("old", {all=true})', 'emit("cuda", "old")', 'emit("c", "old")', 'emit("mlir", "old")',
  'emit("loop", "old")', 'jump(1); export("old")',
}

local function attempt(writer)
  return ([[print("@", select(2, pcall(function() %s end)):match("cannot write.*"), shell("ls old*; cat old"))
    ]]):format(writer)
end

local function spared(reason)
  return ("@\tcannot write old: %s\told\nthe old one\n"):format(reason)
end

local function count(text, part)
  return select(2, text:gsub(part:gsub("%p", "%%%0"), ""))
end

test.case("on a full disk each writer keeps the old file and nothing else, and works once there is room", function()
  local code = {LONG}
  for _, writer in ipairs(WRITERS) do
    code[#code + 1] = ('os.execute("echo the old one >old"); fill(0); %s; fill(1); %s; free(); %s; '
      .. 'assert(#shell("cat old") > 8192); '):format(attempt(writer), attempt(writer), writer)
  end
  local output = on_small_disk(run(table.concat(code) .. 'print("steps", #steps())'))
  test.equal(count(output, spared("No space left on device")), 2 * #WRITERS, output)
  test.contains(output, "steps\t4")
end)

test.case("on a full disk eval keeps the old .npy file", function()
  local output = on_small_disk(run([[
    kernel("kernel k(out Y: f32[4000]):\n  for i in 4000:\n    Y[i] = 1\n")
    os.execute("echo the old one >old"); fill(1)
  ]] .. attempt('eval({}, {save={Y="old"}})')))
  test.contains(output, spared("No space left on device"))
end)

test.case("under a limit on file size each writer keeps the old file, and leaves nothing beside it", function()
  local folder, code = test.folder(), {PRELUDE, LONG}
  test.write(folder .. "/old", "the old one\n")
  for _, writer in ipairs(WRITERS) do code[#code + 1] = attempt(writer) end
  local result = test.loopwright {"run", "-e", table.concat(code), folder = folder, before = "ulimit -f 8"}
  test.equal({count(result.output, spared("File too large")), result.status}, {#WRITERS, 0}, result.output)
end)

test.case("output that cannot be written fails the run", function()
  local output, status = test.shell(test.quoted(test.program) .. [[ run -e 'print(1)' 2>&1 >/dev/full]])
  test.contains(output, "could not write all of the output")
  test.equal(status, 1)
end)

test.case("a full folder for temporary files fails one command, and costs no compiler flag", function()
  local output = on_small_disk("export TMPDIR=$PWD OMP_NUM_THREADS=2\n" .. run([[
    use("matmul", {M=4, N=4, K=4}); parallel("i")
    fill(0); print(pcall(check)); free(); print("threads", check().threads, shell("ls"))]]))
  test.contains(output, "the C compiler `cc` failed", "No space left on device", "threads\t2\t\n")
end)

local RESUMED = [["$lw" run --resume -e 'print("@ has", #select(2, dry_run(steps)))']] .. "\n"
local FOUR_STEPS = 'use("matmul")\nsplit("i", 2)\nfill(0)\nnote(("x"):rep(9000))\nsplit("j", 2)\nsplit("k", 2)\n'

test.case("a journal on a full disk warns once, and keeps the steps before", function()
  local output = on_small_disk(typed(FOUR_STEPS .. 'print("at", here())\n') .. RESUMED)
  test.equal(count(output, "cannot write the journal"), 1, output)
  test.contains(output, "No space left on device", "at\t4", "@ has\t2")
  test.lacks(output, "left out")
end)

test.case("a journal catches up when there is room again", function()
  local output = on_small_disk(typed(FOUR_STEPS .. 'free()\nsplit("k0", 2)\n') .. RESUMED)
  test.contains(output, "@ has\t5")
  test.lacks(output, "left out")
end)

test.case("resuming on a nearly full disk does not hide the whole journal behind a part of it", function()
  local output = on_small_disk(typed((FOUR_STEPS:gsub("fill%(0%)", ""))) .. run("fill(1)") .. typed("", "--resume")
    .. RESUMED .. "ls state/loopwright/journals | wc -l")
  test.contains(output, "cannot write the journal", "@ has\t4\n1\n")
end)

-- More steps than a session lives to take. Each line says what it has done only after doing it, and long notes make
-- for long writes.
local function many_steps(first)
  return ("awk -v first=%d %s"):format(first, test.quoted([[BEGIN {
    if (first == 1) print "use(\"matmul\"); save(\"saved.lua\"); io.write(\"@ 1\\n\"); io.flush()"
    for (n = first + (first == 1); n < first + 60; n++)
      printf "jump(0); split(\"i\", %d); note((\"n\"):rep(40000)); save(\"saved.lua\"); io.write(\"@ %d\\n\"); io.flush()\n",
        n % 1000 + 2, n
  }]]))
end

test.case("killed at random moments, it resumes with every step reported, and its saved file replays", function()
  local seed = tonumber(os.getenv("SEED")) or os.time()
  math.randomseed(seed)
  for _ = 1, 4 do
    local folder, known = test.folder(), 0
    for life = 1, 6 do
      -- Every other life is cut short as soon as its own journal appears, while the resumed steps are copied there.
      local moment = life % 2 == 0 and "set -- loopwright/journals/*; [ $# -gt $before ]" or "grep -q @ log"
      local output = test.shell(([[cd %s; : >log; set -- loopwright/journals/*; before=$#
        %s | XDG_STATE_HOME=$PWD LOOPWRIGHT_CUDA=none %s %s >log 2>&1 &
        until %s || ! kill -0 $!; do :; done; %s kill -KILL $!; wait; cat log]]):format(folder, many_steps(known + 1),
        test.quoted(test.program), life > 1 and "--resume" or "", moment,
        life % 2 == 0 and "" or ("sleep %.4f;"):format(0.05 * math.random())))
      local reported = math.max(known, tonumber(output:match("^.*@ (%d+)\n") or 0))
      local result = test.loopwright {"run", "--resume", "-e", [[
        local all = select(2, dry_run(steps))
        for n = 2, #all do assert(all[n].command == ('split("i", %d)'):format(n % 1000 + 2), all[n].command) end
        print("@ has", #all)
        replay("saved.lua")]], folder = folder, environment = {XDG_STATE_HOME = folder}}
      local context = ("seed %d, life %d, %d reported:\n%s%s"):format(seed, life, reported, result.output:sub(1, 500),
        result.errors)
      known = tonumber(result.output:match("@ has\t(%d+)"))
      assert(result.status == 0 and known >= reported and not result.output:find("left out"), context)
    end
  end
end)
