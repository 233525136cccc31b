// A history as a script that replays it. docs/explorer.md gives the format.
#pragma once

#include "core/history/history.h"

enum { SESSION_FORMAT_VERSION = 1 };

// The current branch, from its load; or every step, ending at the current one.
const char *save_branch(Arena *arena, const History *history);
const char *save_tree(Arena *arena, const History *history);
