// Reductions that `reduce` loops share out to threads and blocks.
#pragma once

#include "core/analysis/placement.h"

// Whether a loop carries a dependence between reductions like the site: of its buffer, and with its operator.
bool loop_reduces(Context *context, const Program *program, const Scope *entry, const Site *site);

// Decides how each update among a launch's events is combined.
void reductions_classify(Context *context, const Program *program, Region *region);

// What a partial result of the site's reduction starts from. Only a NaN leaves a NaN unchanged under min and
// max, so the infinities serve only a buffer that cannot hold one.
Literal reduction_identity(Arena *arena, const Program *program, const Site *site);

// How an event with COMBINING_AT_END is combined: by shuffles among runs of `lanes` threads, and then, if a
// group is larger than that, through shared memory.
typedef struct ReductionPlan {
    int64_t group, lanes;
    int64_t scratch_bytes;
} ReductionPlan;
ReductionPlan reduction_plan(const Event *event);
