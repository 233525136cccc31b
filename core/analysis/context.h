// What one step's analyses share.
#pragma once

#include "core/analysis/target.h"
#include "core/base/arena.h"

typedef struct isl_ctx isl_ctx;

// Start one as `Context context = {.arena = arena, .target = target, .error = error};`.
typedef struct Context {
    Arena *arena;
    const Target *target;
    Error *error;
    Arena scratch; // for the work on one question
    isl_ctx *isl;
    bool reassociated; // a proof relied on reordering a floating-point reduction
} Context;

// The isl context, made on first use, with a fresh allowance of `operations`. Effort is counted this way,
// not in seconds, so that a session that replays on one machine replays on all.
isl_ctx *context_isl(Context *context, unsigned long operations);

// Frees what the context owns, which is not `arena`.
void context_release(Context *context);
