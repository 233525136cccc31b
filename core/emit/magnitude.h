// How wide an integer the arithmetic of an index needs.
#pragma once

#include "core/ir/scope.h"

// A bound on the size of each coefficient of an index, and of each partial sum of its terms, in any order.
static inline int64_t index_magnitude(const Index *index, const Scope *scope) {
    int64_t magnitude = integer_abs(index->constant);
    for (int i = 0; i < index->count; i++) {
        Range range = atom_range(index->terms[i], scope);
        int64_t largest = integer_max(1, integer_max(integer_abs(range.low), integer_abs(range.high)));
        magnitude =
            integer_add(magnitude, integer_multiply(integer_abs(index->terms[i].coefficient), largest));
    }
    return magnitude;
}
