-- The files that emit gives, as far as cc can judge them. tests/outside/exporting_test.lua adds nvcc and Python.
local test = require "tests.lua.harness"

local function build_and_run(folder, main)
  test.write(folder .. "/main.c", main)
  local output, status = test.shell(("cd %s && { cc -std=c11 -O1 -Wall -Wextra -Werror -fopenmp *.c -lm && " ..
    "./a.out; } 2>&1"):format(test.quoted(folder)))
  assert(status == 0, output)
  return output
end

test.case("two sizes link into one program, with their constants inside", function()
  local folder = test.folder()
  for name, size in pairs {small = 2, large = 100000} do
    kernel([[
      kernel scale(x: f32, const Table: f16[2, 2] = [1, 2, 3, -0.5], const Same: i32[N] = 7, out y: f32):
        y = x * Table[1, 1] + Same[N - 1] ]], {N = size})
    emit("c", ("%s/%s.c"):format(folder, name), {name = name})
    emit("h", ("%s/%s.h"):format(folder, name), {name = name})
  end
  test.equal(build_and_run(folder, [[
#include <stdio.h>
#include "small.h"
#include "large.h"
int main(void) {
    float a, b;
    return small_cpu(2, &a) || large_cpu(4, &b) || printf("%g %g", a, b) < 0;
}]]), "6 5")
  test.contains(ir(), "kernel scale(")
  test.lacks(emit("h"), "launch")
  for _, name in ipairs {"", "2x", "a b", "f(void); int g", "\u{e9}", 3} do
    test.rejects(function() emit("c", nil, {name = name}) end, "`name` must be a name")
  end
end)

test.case("a temporary that there is no memory for is reported, also from threads", function()
  local folder = test.folder()
  kernel [[
    kernel big(X: f32[2], out Y: f32[2]):
      buffer Outer: f32[200000]
      for i in 2 @ parallel:
        buffer Inner: f32[300000]
        Inner[i] = X[i]
        Outer[i] = Inner[i]
      for j in 2:
        Y[j] = Outer[j] ]]
  emit("c", folder .. "/big.inc")
  test.equal(build_and_run(folder, [[
#include <stdio.h>
#include <stdlib.h>
static size_t most;
static _Atomic int held;
#define malloc(bytes) ((bytes) > most ? NULL : ((void)held++, malloc(bytes)))
#define free(block) ((void)held--, free(block))
#include "big.inc"
int main(void) {
    float X[2] = {1, 2}, Y[2];
    for (most = 0; most <= 2000000; most += 1000000) {
        int result = big_cpu(X, Y);
        printf("%d %d, ", result, held);
    }
}]]), "-1 0, -1 0, 0 0, ")
end)

test.case("the CUDA file launches what the host would, and NVRTC is shown only the kernels", function()
  use("stencil", {T = 3, N = 5000})
  autoschedule()
  local kernels, host = emit("cuda"):match("(.*)\n#ifndef __CUDACC_RTC__(.*)#endif\n$")
  test.lacks(kernels, "#include", "cudaStream_t")
  for name in kernels:gmatch("\n(stencil_kernel[%w_]*)%(") do test.contains(host, "lw_launch(" .. name .. ", {") end
  test.contains(host, "for (int t = ", 'extern "C" int stencil_launch(')
  test.contains(emit("h"), "int stencil_launch(", "int stencil_cpu(")
end)
