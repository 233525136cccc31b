// Finding accesses that nothing orders, whichever of them happens to run first here.
#pragma once

#include "tests/softgpu/launch.h"

// One thread's access to bytes that lie within a region.
typedef struct Access {
    Warp *warp;
    const Instruction *instruction;
    unsigned lane;
    Region *region;
    uint64_t offset;
    unsigned size; // at most 16
} Access;

// Checks an access to shared or global memory against the history of its bytes, then adds it to that history.
// Fails the launch on a race or on a conflict with a copy in flight, and notes a read of unwritten shared
// memory.
void track_access(const Access *access, AccessKind kind);
// The same for a read by each of `lanes`, at its own offset. Most of a kernel's accesses come through here.
void track_reads(Access access, uint32_t lanes, const uint64_t *offsets);
// Marks the source or the destination of an asynchronous copy as in flight, and later as landed.
void track_copy(const Access *access, bool in_flight);
// Fails the launch if it has read unwritten shared memory.
void report_unwritten_read(Launch *launch);
// Frees the launch's histories.
void forget_histories(Launch *launch);
