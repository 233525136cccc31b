// How far a right result may be from the original program's, once sums are reordered or rounded otherwise.
#pragma once

#include "core/ir/program.h"

typedef struct ToleranceOptions {
    bool on_integers; // the inputs are integers, so operations that give small integers are exact
    bool tf32;        // every f32 that is read may have been cut to tf32
} ToleranceOptions;

// A program with the same loops, which does all that the given one does, and also carries a running bound on
// the rounding error of each element that it writes. After the given parameters it has an f64 array for each
// of them: those of the outputs must start at zero, and end with the bounds, and the others are not used.
const Program *tolerance_program(Arena *arena, const Program *program, ToleranceOptions options);
