// Compares results with those of the program as first loaded, on a sample of the outputs.
#pragma once

#include "core/run/inputs.h"
#include "core/run/sample.h"
#include "core/run/subject.h"

// Whether right results may differ from the original's, within the bound of core/run/tolerance.h.
typedef struct Leeway {
    bool is_allowed, tf32;
} Leeway;

typedef struct Trial {
    Task *task;
    const Program *original;
    const CpuKernel *reference; // the original, compiled; NULL when it is interpreted
    Sample sample;
    Draw draw;
    void **arrays;            // for each parameter
    void **expected, **found; // for each window, its elements side by side
    void **bounds;            // likewise, in f64; computed when first needed
    bool has_bounds;
    Leeway leeway;    // that the subject has
    bool is_exact;    // some pass has shown results equal where they had to be
    double max_error; // the largest absolute difference that has been allowed
} Trial;

// Reads the original from the request, and chooses a sample whose cost is about `budget`. With `runs_whole`,
// only the original's cost counts. A subject on a GPU is tried even when there is no C compiler.
bool trial_begin(Task *task, Trial *trial, const Subject *subject, double budget, bool runs_whole);

// Whether inputs exist on which every operation is exact: not if the program divides, or takes exp or a root.
bool trial_has_exact_inputs(const Trial *trial);

// Fills the inputs, and finds what to expect.
bool trial_draw(Trial *trial, Distribution distribution);

// Starts every output afresh, for a whole run. After the run, trial_gather takes the sample from the arrays.
void trial_reset_outputs(const Trial *trial);
void trial_gather(const Trial *trial);

// Runs a kernel that was built `ranged` on each window in turn, and gathers its results.
void trial_run_windows(const Trial *trial, const CpuKernel *kernel);

// Compares what was gathered with what was expected. Fails with ERROR_MISMATCH, naming `place` as its source.
bool trial_compare(Trial *trial, Leeway leeway, const char *place);

// What share of the expected elements can tell a wrong result from a right one. None can if all are zero.
typedef struct Evidence {
    double written, finite; // not poison or NaN; and not infinite either
    bool is_all_zero;
} Evidence;
Evidence trial_evidence(const Trial *trial);
