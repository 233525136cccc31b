-- needs: softgpu
-- A room of laptops with no CUDA, and one GPU behind a real sshd on loopback. It needs openssh-server, and runs
-- the server as the present user, with keys and a port of its own.
local test = require "tests.lua.harness"

local CLIENTS = 30
local GPU = 'use("matmul", {M=%d, N=8, K=4}); bind("i", "block.x"); bind("j", "thread.x"); '
local ENDLESS = 'use("matmul", {M=512, N=512, K=4096}); bind("i", "block.x"); bind("j", "thread.x"); '

-- Starts a server for the current case, whose logins print a banner. Returns a launcher, and the server's folder.
local function server()
  test.needs_nvrtc()
  local folder = test.folder()
  local environment = ("PATH=%s:/usr/bin:/bin LD_LIBRARY_PATH=%s LOOPWRIGHT_LOCKS=%s SOFTGPU_COUNTS=%s/counts")
    :format(test.program:match("(.*)/"), os.getenv("LD_LIBRARY_PATH"), folder, folder)
  test.write(folder .. "/login", ("echo $PPID >%s/connection; echo Welcome to the lab; exec env %s %s\n")
    :format(folder, environment, "$SSH_ORIGINAL_COMMAND"))
  local output = test.shell(([[
    cd FOLDER && ssh-keygen -qt ed25519 -N '' -f host && ssh-keygen -qt ed25519 -N '' -f user || exit
    [ "$(id -u)" != 0 ] || mkdir -p /run/sshd
    for port in $(shuf -i 20000-30000 -n 20); do
      /usr/sbin/sshd -f /dev/null -E FOLDER/log -h FOLDER/host -o ListenAddress=127.0.0.1:$port -o PidFile=FOLDER/pid \
        -o AuthorizedKeysFile=FOLDER/user.pub -o StrictModes=no -o PasswordAuthentication=no -o PermitUserRC=no \
        -o 'ForceCommand=exec sh FOLDER/login'
      for _ in $(seq 100); do [ -s pid ] && break; sleep 0.05; done
      [ -s pid ] && echo "[127.0.0.1]:$port $(cat host.pub)" >known && echo "port $port" && break
    done 2>&1; cat log]]):gsub("FOLDER", folder))
  local port = assert(output:match("port (%d+)"), output)
  test.after(function() os.execute(("kill $(cat %s/pid)"):format(folder)) end)
  return ("ssh -F /dev/null -o IdentitiesOnly=yes -o UserKnownHostsFile=%s/known -i %s/user -p %s 127.0.0.1")
    :format(folder, folder, port), folder
end

local function laptop(launcher, code)
  return ("env LOOPWRIGHT_CUDA=none LOOPWRIGHT_NVRTC=none LOOPWRIGHT_CUBLAS=none %s run --gpu %s -e %s")
    :format(test.quoted(test.program), test.quoted(launcher), test.quoted(code))
end

test.case("thirty laptops at once are all served, and no kernel runs during another's timing", function()
  local launcher, folder = server()
  local commands = {}
  for client = 1, CLIENTS do
    commands[client] = ("(%s; echo status $?) >%s/client%d 2>&1 &"):format(laptop(launcher,
      GPU:format(client) .. 'print("elements", check().elements); time()'), folder, client)
  end
  os.execute(table.concat(commands, "\n") .. "\nwait")
  local waited = 0
  for client = 1, CLIENTS do
    local output = test.read(folder .. "/client" .. client)
    test.contains(output, "\n  Welcome to the lab\n", ("elements\t%d\n"):format(8 * client), "measured on softgpu",
      "status 0")
    if output:find("waiting for a turn on softgpu") then waited = waited + 1 end
  end
  assert(waited > 0, "nobody was told of a wait")
  -- A client's grid is its number. Its first three launches are checks, and the rest are its timing.
  local launches, previous = {}, nil
  for client in test.read(folder .. "/counts"):gmatch("grid=(%d+)") do
    launches[client] = (launches[client] or 0) + 1
    if launches[client] > 4 then test.equal(previous, client, "the launch before a timed one") end
    previous = client
  end
  for client = 1, CLIENTS do assert(launches[tostring(client)] > 5) end
end)

-- Sends a signal to the server's end of a connection while a kernel runs behind it.
local function cut(signal)
  local launcher, folder = server()
  local code = ENDLESS .. "print(pcall(check)); print(#steps()); " .. GPU:format(2) .. "print(check().device)"
  return test.shell(([[
    LAPTOP 2>&1 &
    until [ -e FOLDER/*.lock ] && ! flock -n FOLDER/*.lock true; do kill -0 $! || exit; sleep 0.1; done
    first=$(cat FOLDER/connection)
    kill -SIGNAL $first
    while [ "$(cat FOLDER/connection)" = $first ] && kill -0 $!; do sleep 0.1; done
    kill -KILL $first 2>/dev/null
    wait $!; echo "status $?"]]):gsub("%u%u%u%u%u+",
    {LAPTOP = laptop(launcher, code), FOLDER = folder, SIGNAL = signal}))
end

test.case("a dropped connection loses no step, frees the GPU, and is made again", function()
  test.contains(cut("KILL"), "` was lost while running the kernel on softgpu", "\n3\n", "\nsoftgpu\nstatus 0")
end)

test.case("so is one that goes silent", function()
  test.contains(cut("STOP"), "was lost: nothing came for 20 s while running", "\n3\n", "\nsoftgpu\nstatus 0")
end)

test.case("a terminal, and a key that is not accepted, are explained", function()
  local launcher = server()
  local function said(changed) return (test.shell(laptop(changed, GPU:format(2) .. "time()") .. " 2>&1")) end
  test.contains(said((launcher:gsub("^ssh", "ssh -tt"))), "gives the worker a terminal")
  test.contains(said((launcher:gsub("/user ", "/host "))), "Permission denied", "no terminal to ask questions on")
end)

test.case("tune works through it", function()
  local output = test.shell(laptop(server(), [[use("matmul", {M=16, N=16, K=8})
    print(tune(schedule_matmul, {BM={8, 16}, BN=16, TM=2, TN=2})[2].device)]]) .. " 2>&1")
  test.contains(output, "tune tried 2 of 2 candidates", "\nsoftgpu\n")
end)
