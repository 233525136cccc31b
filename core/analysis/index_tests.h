// Tests that are written on values but depend only on indices, as PyTorch's masks are once they are inlined.
#pragma once

#include "core/ir/scope.h"

// The conditions under which a cast of such a test is not 0; or, if `is_negated` is set, under which it is.
// False if it is anything else, or could wrap.
bool test_as_conditions(Arena *arena, const Program *program, const Value *cast, const Scope *scope,
                        Conditions *conditions, bool *is_negated);
