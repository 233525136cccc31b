-- Drives the real program in a private tmux server, as a user would from a shell. Nothing here sleeps for a
-- set time: it waits for what the screen should come to show.
local test = require "tests.lua.harness"

local PATIENCE_SECONDS = tonumber(os.getenv("TEST_PATIENCE") or 90)

local Terminal = {}
Terminal.__index = Terminal

function Terminal:tmux(...)
  local words = {}
  for position, word in ipairs {...} do words[position] = test.quoted((tostring(word):gsub(";$", "\\;"))) end
  local output, status = test.shell(("%s %s 2>&1"):format(self.command, table.concat(words, " ")))
  assert(status == 0, output)
  return output
end

-- The screen's text, without trailing spaces; or with its colours as escape sequences.
function Terminal:screen(with_colours)
  return (self:tmux("capture-pane", with_colours and "-pe" or "-p"):gsub(" +\n", "\n"))
end

-- Polls until a function of the screen's text returns something, and returns the text.
function Terminal:wait_until(what, is_ready)
  local deadline = os.time() + PATIENCE_SECONDS
  repeat
    local screen = self:screen()
    if is_ready(screen) then return screen end
    os.execute("sleep 0.01")
  until os.time() > deadline
  error(("waited in vain for %s:\n%s"):format(what, self:screen()), 0)
end

-- Waits until the screen has every one of these texts, and none of those that start with "not ".
function Terminal:wait(...)
  local parts = {...}
  return self:wait_until(table.concat(parts, " and "), function(screen)
    for _, part in ipairs(parts) do
      local absent = part:match("^not (.*)")
      if (screen:find(absent or part, 1, true) ~= nil) == (absent ~= nil) then return false end
    end
    return true
  end)
end

-- Waits until the screen is exactly this.
function Terminal:shows(golden)
  if not pcall(self.wait_until, self, "the screen", function(screen) return screen == golden end) then
    test.equal(self:screen(), golden)
  end
end

-- Presses keys by their names in tmux, such as "Enter", "C-c" and "j".
function Terminal:press(...)
  self:tmux("send-keys", ...)
end

function Terminal:type(text)
  self:tmux("send-keys", "-l", "--", text)
end

function Terminal:enter(text)
  self:type(text .. "\r")
end

function Terminal:paste(text)
  self:tmux("load-buffer", test.write(self.folder .. "/pasted", text))
  self:tmux("paste-buffer", "-p")
end

-- Escape must be seen to have arrived before the next key is sent, or the two would be one Alt key.
function Terminal:browse()
  self:press("Escape")
  return self:wait(": i type")
end

-- Sends a mouse event at a column and row, counted from 1.
function Terminal:mouse(action, column, row)
  self:type(("\27[<%d;%d;%dM"):format(({click = 0, up = 64, down = 65})[action], column, row))
end

function Terminal:resize(columns, rows)
  self:tmux("resize-window", "-x", columns, "-y", rows)
end

-- Starts the program from the shell.
function Terminal:run(arguments)
  local words = {}
  for position, argument in ipairs(arguments) do words[position] = test.quoted(argument) end
  test.write(self.folder .. "/start", ("echo $$ >pid\nexec env %s %s %s\n"):format(arguments.environment or "",
    test.quoted(test.program), table.concat(words, " ")))
  self:enter("clear; sh start")
end

function Terminal:signal(name)
  assert(os.execute(("kill -%s %s"):format(name, test.read(self.folder .. "/pid"))))
end

-- Waits for the shell's prompt, which shows the last exit status.
function Terminal:wait_for_exit(status)
  return self:wait_until("exit status " .. status, function(screen)
    return screen:find("%[" .. status .. "%]%$\n*$")
  end)
end

-- Whether the terminal is as the shell left it: on the main screen, with a cursor, no mouse, and its line modes.
function Terminal:check_restored()
  test.equal(self:tmux("display", "-p", "#{alternate_on} #{mouse_any_flag} #{cursor_flag}"), "0 0 1\n")
  self:enter('clear; [ "$(stty -g)" = "$modes" ] && echo "modes are" same')
  self:wait("modes are same")
end

-- Leaves by Ctrl-D from an empty prompt or a pane. Under the sanitizers, the status tells of leaks too.
function Terminal:quit()
  self:press("C-d")
  self:wait_for_exit(0)
end

-- Opens a terminal for the current case, in an empty folder, and starts the program on a list of arguments.
-- The list may also have `columns`, `rows`, `files` to write first, `environment` as words for env, and the
-- `state` folder to share with another terminal.
return function(arguments)
  local folder = test.folder()
  local terminal = setmetatable({folder = folder, state = arguments.state or folder .. "/state"}, Terminal)
  for name, text in pairs(arguments.files or {}) do test.write(folder .. "/" .. name, text) end
  test.write(folder .. "/tmux.conf", "set -g status off\nset -g default-terminal tmux-256color\n")
  terminal.command = ("env -u TMUX LC_ALL=C.UTF-8 tmux -u -S %s/socket -f %s/tmux.conf"):format(folder, folder)
  terminal:tmux("new-session", "-d", "-x", arguments.columns or 80, "-y", arguments.rows or 24, "-c", folder,
    "env", "-u", "NO_COLOR", "-u", "COLORFGBG", "-u", "VISUAL", "-u", "LOOPWRIGHT_THEME", "-u", "ENV",
    "INPUTRC=/dev/null", "PS1=[$?]$ ", "XDG_STATE_HOME=" .. terminal.state, "HOME=" .. folder, "dash", "-i")
  test.after(function() pcall(terminal.tmux, terminal, "kill-server") end)
  terminal:wait("[0]$")
  terminal:enter("modes=$(stty -g); echo shell is' 'ready")
  terminal:wait("shell is ready")
  terminal:run(arguments)
  return terminal
end
