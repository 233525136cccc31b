// Moving a guard into the data: as zeroes in a factor of a product, or as -inf in the terms of a maximum.
#pragma once

#include "core/rewrite/transform.h"

// Takes the assignment that is `order`-th in the program, and a condition under which it runs. If it is the
// only reader of a temporary whose indices decide the condition, has that hold zeroes where the condition
// fails. The assignment keeps its guard, so no result changes.
void mask_factor(Step *step, int order, Condition condition);

// Takes a guarded assignment that is the maximum of a temporary's elements, and one of its guard's
// conditions. If nothing reads the elements for which that fails, sets them to -inf, in a nest of their own
// just before. No result changes. Returns whether it did.
bool mask_scores(Step *step, int order, Condition condition);

// The index that has the same value at the write of an element as `index` has at its read; or NULL.
const Index *index_at_write(Arena *arena, const Index *index, const Site *read, const Site *write);
