// What the user's names, and the element types, are called in C and in CUDA.
#pragma once

#include "core/ir/program.h"

// A name itself, unless the language, its headers or the emitted code have a use for it. Distinct names stay
// distinct.
const char *c_name(Arena *arena, Name name);
const char *cuda_identifier(Arena *arena, Name name);

// The type from <stdint.h>, or C's own, in which elements are stored. Halves are stored as their bits.
const char *c_storage_type(Type type);
