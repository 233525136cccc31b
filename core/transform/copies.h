// Naming the copies that steps make of loops and buffers.
#pragma once

#include "core/transform/transform.h"

// A copy of the block in which each loop and buffer that it declares has a new name that ends in `suffix`.
Block nest_duplicate(Step *step, Block block, const char *suffix);

// Makes names unique again after loops were copied. The copy that holds the deepest original statement keeps
// the name; earlier ones get _init and later ones _out.
// With `kept`, the copy that holds that loop does.
Block nest_name_copies(Step *step, Block block, Name kept);
