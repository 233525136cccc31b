// Caches: making one, recognising one, and taking one out again. A cache is a temporary that is marked
// with its source, with a nest that copies into it before its uses, or out of it after them.
#pragma once

#include "core/analysis/footprint.h"
#include "core/rewrite/transform.h"

typedef struct Staging {
    Name source;
    Name at;          // the loop whose body is staged; NULL for the whole program
    bool writes;      // true if the cache takes the writes too
    Buffer cache;     // its name, space and layout; the rest is worked out
    const int *order; // for each of the cache's dimensions, the source's, past its owners and slots; or NULL
    int order_count;  // how many of the last dimensions `order` permutes
    LoopGroups by;    // if set, the cache has a dimension for each of these groups instead
    int64_t vector;
    bool aligns;     // true if the rows of an input's cache are widened to whole, aligned vectors
    LIST(int) reads; // which of the reads of the source inside `at` are staged, from 0; empty for all
} Staging;

// Adds the cache, its copies in and out, and redirects the accesses.
bool stage(Step *step, const Staging *staging);

// If the buffer is a cache that `stage` could make again, takes it out, so that its uses go to its source,
// and says how it was made.
bool unstage(Step *step, Name cache, Staging *staging);

// Packs a buffer's footprint in place, so that with `per_thread` its leading dimensions name the thread that
// uses each part. If threads share it, it is left with no owners.
bool repack(Step *step, Name buffer, bool per_thread);

// The loads of a buffer inside a loop, or with no loop in the whole program, in program order.
Sites reads_within(Step *step, Name at, Name buffer);

// The only assignment in a statement that is otherwise just loops and guards, or NULL.
const Statement *sole_assignment(const Statement *statement);

// Rewrites the accesses of a footprint's sites in `block`, from which they were collected, to the cells of
// the buffer `cache`. `dimensions` lists the footprint's dimensions that it keeps, in its order.
Block footprint_redirect(Arena *arena, const Footprint *footprint, Block block, const Buffer *cache,
                         const int *dimensions);
