// Adding a transform takes a file that defines it, and its name in this list.
#include "core/transform/step.h"

#define EVERY_TRANSFORM(ENTRY) ENTRY(sync)

#define DECLARE(name) extern const Transform transform_##name;
EVERY_TRANSFORM(DECLARE)

#define POINT_TO(name) &transform_##name,
const Transform *const transforms[] = {EVERY_TRANSFORM(POINT_TO) NULL};
