// The command cache_write, which keeps what a loop's body writes in a faster buffer until the body ends.
//
//   for j in N:                       for j in N:
//     C[i, j] = 0                       buffer C_reg: f32[1, 1] @ register
//     for k in K:                 ->    C_reg[0, 0] = 0
//       C[i, j] += ...                  for k in K: C_reg[0, 0] += ...
//                                       C[i, j] = C_reg[0, 0]
#include "core/rewrite/cache_options.h"

static bool apply(Step *step) {
    return stage_as_asked(step, true);
}

const Transform transform_cache_write = {
    .name = "cache_write",
    .signature = "cache_write(buffer, {at=, space=, order=, by=, vector=, copy=})",
    .summary = "Keep what a loop's body writes of a buffer in a cache, and copy it out at the end. Returns "
               "the cache.",
    .description = "The options are those of `cache_read`, but for `align` and `read`. The old values are "
                   "copied in only "
                   "if the body may "
                   "read them, and only what it writes is copied out. A temporary that is used nowhere else "
                   "is simply replaced by the cache. With `copy=\"tma\"`, a shared cache is stored by TMA, "
                   "which needs rows of a multiple of 16 bytes. If one nest writes it all, it leaves 128 "
                   "bytes of each row at a time, through two slots.",
    .example = "use(\"matmul\")\ncache_write(\"C\", {at=\"j\", space=\"register\"})",
    .argument_count = 1,
    .options = {"at", "space", "order", "by", "vector", "copy"},
    .apply = apply,
};
