// The process-wide request to stop, which long operations poll.
#pragma once

#include <stdbool.h>

// Asks whatever is running to fail with ERROR_INTERRUPTED. Safe in a signal handler.
void interrupt_request(void);

// Whether a request stands. It does until interrupt_clear.
bool interrupt_requested(void);
void interrupt_clear(void);
