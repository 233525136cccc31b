// Warp requests: what the 32 lanes of a warp ask of memory in one instruction, from the lowered addresses.
#pragma once

#include "core/lower/address.h"

enum { SECTOR_BYTES = 32, BANKS = 32, BANK_BYTES = 4 };

// One load or store instruction of a launch. An update of memory is two.
typedef struct MemoryAccess {
    const Region *region;
    const Event *event;
    Space space; // global or shared
    bool write;
    int lane_bytes;
    int64_t requests; // that its loops make, counting those that guards leave with no lane
    // How a request's addresses are found.
    Address address;
    Scopes entries;
    int64_t *weights; // for each entry that is a thread loop, its phase_weight
    int64_t *strides; // for each entry that is a loop, how far one request moves it; 0 if it does not
    int lanes;        // that give an address
} MemoryAccess;
typedef LIST(MemoryAccess) MemoryAccesses;

// The loads and stores of global and shared memory, in program order.
MemoryAccesses placement_accesses(Arena *arena, const Placement *placement);

typedef struct Request {
    int warp;
    uint32_t active;              // a bit for each lane that takes part
    int64_t addresses[WARP_SIZE]; // in bytes, from the start of the buffer
} Request;

// The request with this number, below access->requests. The innermost loop counts fastest, and warps slowest.
Request access_request(const MemoryAccess *access, int64_t number);

// What a request costs. Shared memory serves wide accesses a group of lanes at a time; `ways` is the most
// passes that any group takes, and `least_passes` the number of groups.
typedef struct RequestCost {
    int sectors, ideal_sectors;
    int passes, least_passes, ways;
    int cycles; // the passes, halved where wide accesses come in equal pairs, which share one
    int bytes;  // that the lanes ask for
} RequestCost;
RequestCost request_cost(const Request *request, int lane_bytes);

// How many lanes shared memory serves together.
int lanes_per_pass(int lane_bytes);
