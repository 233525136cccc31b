// The release, as --version, the packages and the worker's greeting give it.
#pragma once

#define LOOPWRIGHT_VERSION "0.1.0"
