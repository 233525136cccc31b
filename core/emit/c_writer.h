// What the files of the C emitter share.
#pragma once

#include "core/base/text.h"
#include "core/emit/c.h"
#include "core/emit/names.h"
#include "core/ir/print.h"
#include "core/ir/scope.h"

typedef struct CWriter {
    Arena *arena;
    const Program *program;
    COptions options;
    Text helpers, body;
    Names defined;     // the helpers written so far
    Listing listing;   // empty unless origins are wanted
    LIST(int) origins; // of the lines of `body`, as far as the last statement written
    size_t traced;     // how many bytes of `body` they cover
} CWriter;

// c_statement.c

// Appends the statements of the kernel's function to `body`.
void c_statements(CWriter *writer, Block statements);

// A buffer's extents from dimension `first` on, as in [64][32].
const char *c_dimensions(Arena *arena, const Buffer *buffer, int first);

// Gives an origin to the lines of `body` that have none yet.
void c_trace(CWriter *writer, int origin);

// c_helpers.c

// Defines the helper function `stem`_`type`, such as add_i32, unless that has been done. Returns its name.
const char *c_helper(CWriter *writer, const char *stem, Type type);

// c_expression.c

// Whether no part of an index, summed in any order, can overflow an int.
bool c_index_fits_int(const Index *index, const Scope *scope);

const char *c_index(CWriter *writer, const Index *index, const Scope *scope);
const char *c_conditions(CWriter *writer, Conditions conditions, const Scope *scope);

// An assignment, without its semicolon.
const char *c_assignment(CWriter *writer, const Statement *assignment, const Scope *scope);
