// Runs kernels on softgpu, for the tests of softgpu itself.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "tests/softgpu/api.h"

#define DECLARE_POINTER(name, ...) __typeof__(name) *(name);
typedef struct SoftgpuDriver {
    DRIVER_API(DECLARE_POINTER)
} SoftgpuDriver;

extern SoftgpuDriver softgpu;

// A test that gets a fresh context, an empty log, and none of softgpu's other variables set.
#define SOFTGPU_TEST(test) cmocka_unit_test_setup_teardown(test, softgpu_set_up, softgpu_tear_down)
int softgpu_set_up(void **state);
int softgpu_tear_down(void **state);

// Kernel source as a string. It cannot hold preprocessor lines.
#define SOURCE(...) #__VA_ARGS__

// Host memory that is copied to the device before a launch, and back after it.
typedef struct SoftgpuArray {
    void *data;
    size_t size;
} SoftgpuArray;

// clang-format off
#define ARRAY(array) {(array), sizeof(array)}
// clang-format on

typedef struct SoftgpuLaunch {
    unsigned grid[3], block[3]; // a 0 means 1
    unsigned shared;
    SoftgpuArray arrays[6]; // the kernel's parameters; one without data is a null pointer
} SoftgpuLaunch;

// PTX for CUDA C that defines `kernel`, valid until the next call. In the source, KERNEL(parameters) begins
// that definition, and `t` is the thread's x index. Skips the test where NVRTC is missing.
const char *softgpu_compile(const char *source);
// PTX for a kernel with this body. %rd0 holds its one parameter and %r0 the thread's x index; %p, %h, %r and
// %rd, of 1, 16, 32 and 64 bits, go up to 15.
const char *softgpu_assemble(const char *body);
// Loads PTX that must be valid, and returns a kernel.
void *softgpu_load(const char *ptx, const char *name);
// Launches a kernel and waits for it.
Result softgpu_launch(void *kernel, SoftgpuLaunch launch);

// Runs `kernel` from this PTX, and asserts that it succeeds.
void softgpu_run(const char *ptx, SoftgpuLaunch launch);
// Asserts that it fails with `code`, and that softgpu's message matches an extended regular expression.
// Resets the context afterwards.
void softgpu_expect_failure(const char *ptx, SoftgpuLaunch launch, Result code, const char *pattern);
// Asserts that what softgpu has reported since the last call matches an extended regular expression.
void softgpu_expect_report(const char *pattern);

// A file's text, valid until the next call; NULL if it cannot be opened.
const char *softgpu_read_file(const char *path);
