// Taking loop nests apart and putting them together: the moves that several transforms, and settling, share.
#pragma once

#include "core/transform/transform.h"

// `body` inside a copy of the loop, `if`, `else` or `once` that a scope entry stands for; and inside several,
// the first outermost. An empty body stays empty.
Block nest_wrap(Arena *arena, const Scope *entry, Block body);
Block nest_wrap_all(Arena *arena, Scopes entries, Block body);

// A loop like `loop` round `body`, with as much of a guard that covers the whole body moved outside it as
// does not depend on it. Guards stay inside loops that are bound to the GPU.
Block nest_loop_under_guards(Arena *arena, const Statement *loop, Block body);

// The loop with a constant extent that holds all its iterations, and a guard inside that keeps just those.
Statement *nest_constant_extent(Context *context, const Statement *loop, const Scope *scope);

// A copy of the block in which each loop and buffer that it declares has a new name that ends in `suffix`.
Block nest_duplicate(Step *step, Block block, const char *suffix);

// Makes names unique again after loops were copied. The copy that holds the deepest original statement keeps
// the name; earlier ones get _init and later ones _out.
// With `kept`, the copy that holds that loop does.
Block nest_name_copies(Step *step, Block block, Name kept);

// The block with `count` more indices in each access of a buffer, from `position` on.
Block nest_insert_indices(Arena *arena, Block block, Name buffer, int position, const Index *const *indices,
                          int count);

// A buffer with a new dimension for each of the loops among `entries`; the accesses in `block` are rewritten
// to match. NULL, with a refusal, when that would be too large.
const Buffer *nest_expand_buffer(Step *step, const Buffer *buffer, Scopes entries, Block *block);

// The same for many buffers, in one rewriting: plan each, then expand. A zeroed Expansions is empty.
typedef struct Expansions {
    Map buffers; // positions in `plans`
    LIST(struct Expansion *) plans;
} Expansions;
const Buffer *nest_plan_expansion(Step *step, Expansions *expansions, const Buffer *buffer, Scopes entries);
Block nest_expand(Arena *arena, Expansions *expansions, Block block);

// Moves the thread loops of a phase inwards, past every loop that holds `pivot`, or is it: a loop or a
// declaration. With no pivot, past every loop that holds a thread loop, so that each nest of them is perfect.
bool nest_sink_threads(Step *step, const Statement *root, const Statement *pivot);
