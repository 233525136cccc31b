// How a picture is to be drawn.
#pragma once

#include "core/base/name.h"

// A name may be NULL, and the line 0, to let the picture choose.
typedef struct Framing {
    int width, height; // in characters
    Name loop, buffer;
    int line;
} Framing;
