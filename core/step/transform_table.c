// Adding a transform takes a file that defines it, and its name in this list.
#include "core/step/step.h"

// clang-format off
#define EVERY_TRANSFORM(ENTRY) \
    ENTRY(split)               \
    ENTRY(reorder)             \
    ENTRY(tile)                \
    ENTRY(collapse)            \
    ENTRY(fuse)                \
    ENTRY(fission)             \
    ENTRY(peel)                \
    ENTRY(skew)                \
    ENTRY(shift)               \
    ENTRY(reverse)             \
    ENTRY(zigzag)              \
    ENTRY(move)                \
    ENTRY(simplify)            \
    ENTRY(rename)              \
    ENTRY(bind)                \
    ENTRY(persist)             \
    ENTRY(launch_bounds)       \
    ENTRY(parallel)            \
    ENTRY(vectorize)           \
    ENTRY(unroll)              \
    ENTRY(cache_read)          \
    ENTRY(cache_write)         \
    ENTRY(privatize)           \
    ENTRY(place)               \
    ENTRY(unguard)             \
    ENTRY(compute_at)          \
    ENTRY(slide)               \
    ENTRY(inline)              \
    ENTRY(fuse_consumer)       \
    ENTRY(fuse_products)       \
    ENTRY(trim)                \
    ENTRY(widen)               \
    ENTRY(fuse_reduction)      \
    ENTRY(hoist_constants)     \
    ENTRY(split_reduction)     \
    ENTRY(split_scan)          \
    ENTRY(permute)             \
    ENTRY(pad)                 \
    ENTRY(swizzle)             \
    ENTRY(multibuffer)         \
    ENTRY(reuse_shared)        \
    ENTRY(pipeline)            \
    ENTRY(interleave)          \
    ENTRY(stream)              \
    ENTRY(specialize)          \
    ENTRY(precision)           \
    ENTRY(approximate)         \
    ENTRY(tensorize)           \
    ENTRY(sync)
// clang-format on

#define DECLARE(name) extern const Transform transform_##name;
EVERY_TRANSFORM(DECLARE)

#define POINT_TO(name) &transform_##name,
const Transform *const transforms[] = {EVERY_TRANSFORM(POINT_TO) NULL};
