// What the files of the C emitter share.
#pragma once

#include "core/base/text.h"
#include "core/emit/c.h"
#include "core/emit/names.h"
#include "core/ir/scope.h"

typedef struct CWriter {
    Arena *arena;
    const Program *program;
    COptions options;
    Output lines;
    Text helpers;
    Names defined; // the helpers written so far
} CWriter;

// c_statement.c

// Writes the statements of the kernel's function.
void c_statements(CWriter *writer, Block statements);

// A buffer's extents from dimension `first` on, as in [64][32].
const char *c_dimensions(Arena *arena, const Buffer *buffer, int first);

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
