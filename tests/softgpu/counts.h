// The memory traffic of a launch, appended to the file that SOFTGPU_COUNTS names.
#pragma once

#include "tests/softgpu/races.h"

// One instruction's accesses, at most one for each lane, as the memory system sees them.
typedef struct Request {
    uint32_t global_lanes, shared_lanes;
    uint64_t global_addresses[WARP_SIZE], shared_addresses[WARP_SIZE];
} Request;

// Sets `launch->counts` if counts are wanted.
void begin_counts(Launch *launch);
void request_add(Request *request, const Access *access);
// Charges a request, of `size` bytes in each lane, to its instruction.
void count_request(const Launch *launch, const Instruction *instruction, const Request *request,
                   unsigned size);
void write_counts(const Launch *launch);
