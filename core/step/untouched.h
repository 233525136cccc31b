// Finds the launches that a step has left alone, so that what was proven of them need not be proven again.
#pragma once

#include "core/ir/program.h"
#include "core/solver/context.h"

// Fills in the context's `untouched`. `bare` is `before` without its barriers, and the transform made `after`
// of it.
void note_untouched_launches(Context *context, const Program *before, const Program *bare,
                             const Program *after);
