// Plain data as a script writes it: the arguments and results of commands.
#pragma once

#include <stdint.h>

#include "core/base/text.h"

typedef enum DatumKind {
    DATUM_NIL,
    DATUM_BOOLEAN,
    DATUM_INTEGER,
    DATUM_REAL,
    DATUM_STRING,
    DATUM_TABLE
} DatumKind;

// Fields are searched one by one, so whatever reads a table from outside takes no more than this many.
enum { MAX_DATUM_FIELDS = 4096 };

typedef struct Datum Datum;

typedef struct Field {
    const char *key;
    const Datum *value;
} Field;

// A zeroed Datum is nil. A table has a list part and named fields.
struct Datum {
    DatumKind kind;
    bool boolean;
    int64_t integer;
    double real;
    const char *string;
    LIST(const Datum *) items;
    LIST(Field) fields;
};

// Constructors. The string is copied. A table is filled by datum_push and datum_set.
const Datum *datum_boolean(Arena *arena, bool boolean);
const Datum *datum_integer(Arena *arena, int64_t integer);
const Datum *datum_real(Arena *arena, double real);
const Datum *datum_number(Arena *arena, double number); // an integer if it is whole
const Datum *datum_string(Arena *arena, const char *string);
Datum *datum_table(Arena *arena);
void datum_push(Arena *arena, Datum *table, const Datum *item);
void datum_set(Arena *arena, Datum *table, const char *key, const Datum *value);

// A table's item (from 0) or field. Nil, never NULL, when it is absent or `table` is NULL or no table.
const Datum *datum_item(const Datum *table, int position);
const Datum *datum_field(const Datum *table, const char *key);

// A table with the fields of `first`, and those of `second` in their place or after them. Either may be NULL.
Datum *datum_merged(Arena *arena, const Datum *first, const Datum *second);

// A deep copy.
const Datum *datum_copy(Arena *arena, const Datum *datum);

// Appends the datum as a one-line Lua literal, with every control character escaped.
void datum_print(Text *text, const Datum *datum);
