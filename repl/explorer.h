// The explorer: the program in one pane, other views of the session in a second, and the console below.
#pragma once

#include "repl/options.h"

// Runs until the user leaves, and closes the terminal, which must be open. Returns the exit status.
int explorer_run(const Options *options);
