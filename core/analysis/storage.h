// The part of placing a program that decides where each buffer lives.
#pragma once

#include "core/analysis/placement.h"

enum { SHARED_ALIGNMENT = 16 };

// Fills in the storage of a placement that has its regions, and lays out their shared memory.
void storage_place(Arena *arena, Placement *placement);

// Whether two different buffers overlap in shared memory.
bool storage_overlaps(const Storage *a, const Storage *b);
