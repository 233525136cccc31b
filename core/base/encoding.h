// Text as editors, shells and web pages save it.
#pragma once

#include "core/base/arena.h"

// The bytes as a UTF-8 string with plain spaces and line feeds. UTF-16 is known by its byte-order mark.
// Colour codes are dropped, and any other control character becomes `?`.
const char *plain_text(Arena *arena, const char *bytes, size_t length);
