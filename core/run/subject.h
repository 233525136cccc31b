// The current program of a request, made ready on the device that the request names.
#pragma once

#include "core/run/compiler.h"
#include "core/run/gpu.h"

typedef struct Subject {
    const Program *program;
    bool is_on_gpu;
    const CpuKernel *cpu; // one of these two, once loaded
    const GpuKernel *gpu;
} Subject;

// Reads the program from the request.
bool subject_read(Task *task, Subject *subject);

// Compiles it, and names its device in the reply. The options matter on the CPU.
bool subject_load(Task *task, Subject *subject, COptions options);

// What messages call its device: "the CPU", or the GPU's name.
const char *subject_place(const Subject *subject);

// Runs all of it on an array for each parameter. `seconds` is the wall-clock time; on the CPU, less `once:`.
bool subject_run(Task *task, const Subject *subject, void *const *arrays, double *seconds);
