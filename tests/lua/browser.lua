-- Opens a local page in headless Chromium, which is kept off the network.
local test = require "tests.lua.harness"

-- Returns what Chromium prints. Skips the current case where there is no Chromium; with CI=true, that is a failure.
return function(page, options)
  if select(2, test.shell("command -v chromium")) ~= 0 then
    assert(os.getenv("CI") ~= "true", "chromium is missing")
    test.skip("chromium is missing")
  end
  local home = test.quoted(test.folder())
  -- Its sandbox does not start as root or in most containers, and the page is the test's own.
  local output, status = test.shell(("env -u DISPLAY HOME=%s XDG_CONFIG_HOME=%s timeout 300 chromium --headless "
    .. "--no-sandbox --disable-gpu --disable-dev-shm-usage --disable-background-networking --disable-component-update "
    .. "--no-proxy-server --host-resolver-rules='MAP * ~NOTFOUND' %s %s 2>%s/log || { cat %s/log; exit 1; }"):format(
    home, home, options, test.quoted("file://" .. page), home, home))
  assert(status == 0, output)
  return output
end
