// The lines of a C or CUDA file as they are written, and the line of the program that each came from.
#pragma once

#include "core/base/arena.h"

typedef struct OutputLine {
    const char *text; // it may hold several lines, of which only the first is indented
    int depth, origin;
    const char *defines; // an identifier, if the line only defines that and can go when nothing uses it
} OutputLine;
typedef LIST(OutputLine) Output;

// Source code whose line n came from line origins.items[n - 1] of the program, or from none if that is 0.
typedef struct Emitted {
    const char *text;
    LIST(int) origins;
} Emitted;

// The prelude and then the lines, with `indent` spaces for each level.
Emitted output_finish(Arena *arena, const char *prelude, Output output, int indent);
