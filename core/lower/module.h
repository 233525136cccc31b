// A program as the GPU runs it: launches, the arrays they use, and the host's loops round them.
#pragma once

#include "core/analysis/target.h"
#include "core/ir/program.h"

typedef struct Placement Placement;

// One kernel function. Its arguments are a device pointer for each of `buffers` (scalars too), then an
// int64_t for each of `host_variables`.
typedef struct Launch {
    const char *name; // the extern "C" symbol
    int64_t grid[3], block[3];
    int64_t shared_bytes;         // in all
    int64_t dynamic_shared_bytes; // to ask for at the launch: 0, or all of it when that is above 48 KB
    Buffers buffers;
    Names host_variables;
    bool once; // it is under `once:`
} Launch;

// An array in device memory. Parameters are dense and row-major; a temporary's layout is the kernels' affair.
typedef struct DeviceArray {
    const Buffer *buffer;
    int64_t bytes; // to allocate: a multiple of 4
} DeviceArray;

typedef struct Module {
    const Program *program;
    const Target *target;
    const Placement *placement;
    LIST(DeviceArray) arrays; // the parameters in order, then the global temporaries
    LIST(Launch) launches;
} Module;

// Lowers a program. Fails, saying why, when it has no GPU loop or has any finding.
const Module *module_lower(Arena *arena, const Program *program, const Target *target, Error *error);

// The launch that starts at a statement, or NULL.
const Launch *module_launch_at(const Module *module, const Statement *statement);

// Called with a launch's position in the module and the values of its host variables. False stops the run.
typedef bool (*LaunchVisitor)(void *user, int launch, const int64_t *host_values);

// Runs the host's part of the program, calling `visit` for each launch in turn. False if that stopped it.
bool module_run_host(const Module *module, LaunchVisitor visit, void *user);
