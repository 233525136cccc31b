// The kernel language's parser.
#pragma once

#include "core/base/datum.h"
#include "core/base/error.h"
#include "core/ir/program.h"

// A kernel's text, and what is needed to read it.
typedef struct Source {
    const char *text;
    const char *origin; // what messages call the text: a path, or "kernel"
    const Datum *sizes; // a table of sizes by name, or NULL; a size that the text does not use is an error
} Source;

// Parses and type-checks a kernel, without simplifying or verifying it. On failure returns NULL, with a
// message that gives line and column and points at the place with a caret. The result refers to `arena` only.
Program *program_parse(Arena *arena, Source source, Error *error);

// Whether `spelling` may name a loop or a buffer: an ASCII identifier that the language does not reserve.
bool is_valid_name(const char *spelling);
