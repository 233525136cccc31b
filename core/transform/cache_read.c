// The command cache_read, which copies what a loop's body reads into a faster buffer first.
//
//   for k0 in 128:                    for k0 in 128:
//     ... A[i, 8 * k0 + k1] ...  ->     buffer A_shared: f32[128, 8] @ shared
//                                       for ...: A_shared[x, y] = A[x, 8 * k0 + y]
//                                       ... A_shared[i, k1] ...
#include "core/rewrite/cache_options.h"

static bool apply(Step *step) {
    return stage_as_asked(step, false);
}

const Transform transform_cache_read = {
    .name = "cache_read",
    .signature = "cache_read(buffer, {at=, space=, order=, by=, vector=, align=, read=, copy=})",
    .summary = "Copy what a loop's body reads of a buffer into a cache, and read that. Returns the cache.",
    .description =
        "The copy is made in each iteration of `at`, or once if there is none. `space` is `\"shared\"`, "
        "`\"register\"`, `\"fragment\"`, `\"local\"` (the CPU's), `\"global\"`, or `\"replicated\"`, which "
        "gives every thread of the block, or of a warp, the same registers. A shared cache holds what "
        "the whole block reads, and the block's threads fill it together; a register cache holds what one "
        "thread reads, without the gaps. `order={2, 1}` transposes the cache. `by={loops}` gives it one "
        "dimension for each of those loops, which packs panels and builds im2col; a list in place of a loop "
        "counts one dimension with several. `vector=n` copies n "
        "elements at a time, and `align=true` widens an input's rows to whole vectors, as a window's halo "
        "needs. `read=n` stages only the n-th of the reads inside `at`, as a matrix times its "
        "own "
        "transpose needs. `copy=\"tma\"` has TMA fill a shared cache, and the block wait for it; `stream` "
        "fills ahead. It makes no difference whether loops are bound before or after.",
    .example = "use(\"matmul\")\ntile({\"i\", \"j\"}, {16, 16})\nsplit(\"k\", 16)\nbind(\"i0\", "
               "\"block.y\"); bind(\"j0\", \"block.x\")\nbind(\"i1\", \"thread.y\"); bind(\"j1\", "
               "\"thread.x\")\ncache_read(\"A\", {at=\"k0\", space=\"shared\"})",
    .argument_count = 1,
    .options = {"at", "space", "order", "by", "vector", "align", "read", "copy"},
    .apply = apply,
};
