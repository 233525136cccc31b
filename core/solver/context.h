// What one step's analyses share.
#pragma once

#include "core/base/arena.h"
#include "core/base/map.h"
#include "core/target/architecture.h"

typedef struct isl_ctx isl_ctx;
typedef struct Placement Placement;

// Start one as `Context context = {.arena = arena, .target = target, .error = error};`.
typedef struct Context {
    Arena *arena;
    const Target *target;
    Error *error;
    Arena scratch; // memory for the work on one question
    isl_ctx *isl;
    const Placement *placement; // the placement that was made last
    int64_t operations;         // the work done on questions so far, in multiplications of a coefficient
    bool reassociated;          // true if a proof relied on reordering a floating-point reduction
    // The outermost block loops that the step has left as they were, with and without their barriers. The
    // last step settled and verified them. Each has the position in `settled` of the one with barriers.
    Map untouched;
    const struct Statement *const *settled;
} Context;

// The isl context, made on first use, with a fresh allowance of `operations`. Effort is counted this way,
// not in seconds, so that a session that replays on one machine replays on all.
isl_ctx *context_isl(Context *context, unsigned long operations);

// The operations that isl has made since context_isl, to within an eighth. It clears isl's error.
int64_t context_isl_operations(Context *context);

// The most operations that the questions of one step may take together: a few seconds' worth.
#define MAX_STEP_OPERATIONS INT64_C(4000000000)

// Whether they are spent. Every question that is not trivial is then answered with ANSWER_UNKNOWN.
bool context_is_exhausted(const Context *context);

// Frees what the context owns, which is not `arena`.
void context_release(Context *context);
