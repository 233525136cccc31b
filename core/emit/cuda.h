// Prints a lowered program as CUDA C that needs no header.
#pragma once

#include "core/lower/module.h"

// Source code, with the IR line (from 1, or 0) that each of its lines came from: line n came from
// origins.items[n - 1].
typedef struct CudaSource {
    const char *text;
    LIST(int) origins;
} CudaSource;

// One extern "C" __global__ function per launch. Its results do not depend on the compiler's --fmad setting.
CudaSource emit_cuda(Arena *arena, const Module *module);

// A file to take away: the same text, and after it the host's functions of interface.h, which NVRTC skips.
const char *emit_cuda_file(Arena *arena, const Module *module);
