// What the program as first loaded gives on random inputs, for a sample of the outputs. Inputs and results
// are kept for the next request about the same program and seed.
#pragma once

#include "core/run/inputs.h"
#include "core/run/sample.h"
#include "core/run/subject.h"

typedef struct Trial {
    Task *task;
    const Program *original;
    const CpuKernel *reference; // the original, compiled; NULL when it is interpreted
    Sample sample;
    const Subject *subject;
    const Program *sliced; // the subject's program, if the sample must be cheap for it too
    double budget;
    Draw draw;
    void **arrays;            // for each parameter
    void **expected, **found; // for each window, its elements side by side
    void **bounds;            // likewise, in f64; NULL until trial_bound
    bool may_round;           // the subject's results may differ from the original's, within the bounds
    bool is_tf32;             // it cuts what it reads to tf32
    bool is_exact;            // some pass has shown results equal where they had to be
    double max_error;         // the largest absolute difference that has been allowed
} Trial;

// Reads the original from the request, and chooses a sample whose cost is about `budget`. With `runs_whole`,
// only the original's cost counts. It starts to compile the original in the background. A subject on a GPU is
// tried even when there is no C compiler.
bool trial_begin(Task *task, Trial *trial, const Subject *subject, double budget, bool runs_whole);

// Whether inputs exist on which every operation is exact: not if the program divides, or takes exp or a root.
bool trial_has_exact_inputs(const Trial *trial);

// The output that a window is part of.
const Buffer *trial_buffer(const Trial *trial, const Window *window);

// Fills the inputs, and finds what to expect.
bool trial_draw(Trial *trial, Distribution distribution);

// Finds how far from that a right result may be. trial_foresee_bounds starts the compiler that this needs on
// random reals, in the background.
bool trial_bound(Trial *trial);
void trial_foresee_bounds(const Trial *trial);

// Starts every output afresh, for a whole run. After the run, trial_gather takes the sample from the arrays.
void trial_reset_outputs(const Trial *trial);
void trial_gather(const Trial *trial);

// Runs a kernel that was built `ranged` on each window in turn, and gathers its results.
void trial_run_windows(const Trial *trial, const CpuKernel *kernel);
