// The session's handle on the worker: the process in which kernels are compiled and run, so that a crash, a
// hang or a sticky CUDA error never costs the session. The worker is this same executable, started when first
// needed and again after it is lost. core/run/requests.h holds what it can be asked to do.
#pragma once

#include "core/run/wire.h"

typedef struct Runner Runner;

// Creating a runner starts nothing. Destroying it ends the worker, and accepts NULL.
Runner *runner_create(void);
void runner_destroy(Runner *runner);

// Called about twenty times a second while the runner waits for the worker, with what the worker is doing
// ("compiling for sm_90"). It may call interrupt_request, which ends the worker and fails the request.
typedef void (*Progress)(void *user, const char *activity);
void runner_set_progress(Runner *runner, Progress progress, void *user);

// Sends a request and waits for its reply, which is allocated in `arena`. Gives up when the worker has spent
// LOOPWRIGHT_TIMEOUT seconds on one activity.
bool runner_ask(Runner *runner, Arena *arena, Message request, Message *reply, Error *error);

typedef struct Gpu {
    const char *name; // as the driver gives it: "NVIDIA H100 80GB HBM3"
    int architecture; // 90
} Gpu;

// The GPU that kernels run on, or NULL when there is none. The answer is found once, and lives as long as the
// runner. Without a driver it takes microseconds and no worker; with one it waits for the driver to start.
const Gpu *runner_gpu(Runner *runner);

// One thing that running kernels can use.
typedef struct Diagnosis {
    const char *subject; // "C compiler", "NVRTC", "GPU"
    bool found;
    const char *detail; // its version and place, or why it is missing
    const char *advice; // when it is missing: what that costs, and how to get it; otherwise ""
} Diagnosis;
typedef LIST(Diagnosis) Diagnoses;

// Looks for the compiler, OpenMP, OpenBLAS, NVRTC, the driver, a GPU and cuBLAS. Fails only if the worker
// does.
bool runner_diagnose(Runner *runner, Arena *arena, Diagnoses *diagnoses, Error *error);

// The same findings as `loopwright doctor` prints them, ending in a newline.
const char *diagnoses_text(Arena *arena, Diagnoses diagnoses);

// The whole of `loopwright worker`: answers requests on standard input and output until the input ends, and
// returns the exit status. `main` calls it before it sets up anything else.
int worker_main(void);
