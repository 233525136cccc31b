// Values that are provably zero, or -inf, in some iterations, because of what a mask has put in their way.
#pragma once

#include "core/analysis/dependence.h"

typedef enum Known { KNOWN_NOTHING, KNOWN_ZERO, KNOWN_LOWEST } Known;

// What is known of a part of the statement that `user` is a site of, throughout a scope that lies within that
// statement's loops. `all` is a walk of the whole program, and has `user`.
Known value_known(Context *context, const Program *program, Sites all, const Site *user, const Value *value,
                  const Scope *scope);

// What a proof that a term is idle has met on its way, and what it took for granted.
typedef struct MaskSearch {
    bool may_assume;   // true if whatever meets a masked value may be taken to be finite
    bool has_assumed;  // true once that has been relied on
    bool needs_a_term; // true if that was a maximum or a divisor, which is finite only if some term is not
                       // masked
    Conditions masks;  // the conditions of every `select` that the value passes through
} MaskSearch;

// As value_known for the whole of an assignment's value, but it follows zeroes and -inf through arithmetic
// too. A zero may then have either sign.
Known term_known(Context *context, const Program *program, Sites all, const Site *target, const Scope *scope,
                 MaskSearch *search);
