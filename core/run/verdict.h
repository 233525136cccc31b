// Judges the results that a trial has gathered.
#pragma once

#include "core/run/trial.h"

// Compares what was gathered with what was expected. Fails with ERROR_MISMATCH, naming `place` as its source.
bool verdict_compare(Trial *trial, bool allows_rounding, const char *place);

// What share of the expected elements can tell a wrong result from a right one. None can if all are zero.
typedef struct Evidence {
    double written, finite; // not poison or NaN; and not infinite either
    bool is_all_zero;
} Evidence;
Evidence verdict_evidence(const Trial *trial);
