// Names of loops and buffers. They are interned for the life of the process, so equal names are equal
// pointers.
#pragma once

#include <stdbool.h>

#include "core/base/arena.h"

typedef const char *Name;
typedef LIST(Name) Names;

// The one Name with this spelling, or with the spelling of the first `length` bytes.
Name name_of(const char *spelling);
Name name_of_bytes(const char *bytes, size_t length);

// The position of `name` in the list, or -1; and whether it is there.
int names_find(Names names, Name name);
bool names_contain(Names names, Name name);

// Appends `name` unless it is there.
void names_add(Arena *arena, Names *names, Name name);

// The names, separated by commas.
const char *names_joined(Arena *arena, Names names);

// The candidate that `spelling` is most likely a slip for, or NULL when none is close.
const char *closest_spelling(const char *spelling, const char *const *candidates, int count);
