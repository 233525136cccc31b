// A program on the GPU: its compiled kernels and its arrays in device memory.
#pragma once

#include "core/lower/module.h"
#include "core/run/driver.h"

typedef struct GpuKernel {
    Task *task;
    const Driver *driver;
    const Module *module;
    DeviceFunction *functions; // for each launch
    DevicePointer *arrays;     // for each of the module's arrays, so the parameters come first
} GpuKernel;

// Compiles and loads a program with no findings, and allocates its arrays, for as long as the task lasts.
GpuKernel *gpu_load(Task *task, const Program *program);

// Copies every parameter to the GPU, and poisons the temporaries there.
bool gpu_upload(const GpuKernel *kernel, void *const *arrays);

// Queues the launches, with or without those under `once:`. It does not wait for them.
bool gpu_launch(const GpuKernel *kernel, bool with_once);

// Waits for what has been queued, and copies the outputs back.
bool gpu_download(const GpuKernel *kernel, void *const *arrays);
