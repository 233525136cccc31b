// What the explorer shares with the commands profile and picture.
#pragma once

#include "core/cost/picture.h"
#include "lua/session.h"

// The pictures' names, then NULL.
extern const char *const picture_names[];

// Draws a picture of the program after a step, or of the steps that lead to it. Runs no Lua.
bool entry_picture(Arena *arena, const Entry *entry, const char *name, Framing framing, Picture *picture,
                   Error *error);
