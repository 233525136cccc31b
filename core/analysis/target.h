// GPU architectures, and the limits that steps are checked against.
#pragma once

#include <stdint.h>

#include "core/base/error.h"

enum { WARP_SIZE = 32, MAX_BLOCK_THREADS = 1024, MAX_STATIC_SHARED_BYTES = 49152 };

typedef struct Target {
    const char *name; // "sm_90"
    int architecture; // 90
    int64_t shared_bytes_per_block, shared_bytes_per_multiprocessor;
    int threads_per_multiprocessor, blocks_per_multiprocessor;
} Target;

// The target with this name. Otherwise NULL, with a message that lists the names.
const Target *target_find(const char *name, Error *error);

// The newest target that is not newer than a device of this architecture; the oldest, if all are.
const Target *target_for_architecture(int architecture);

// What steps are checked against when there is no GPU: sm_90.
const Target *target_default(void);
