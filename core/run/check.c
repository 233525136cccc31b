// The `check` request.
#include <math.h>

#include "core/run/answers.h"
#include "core/run/verdict.h"

// Simple statements that either program may run in one pass: about a quarter of a second's worth when, as in
// a naive matrix product, nearly every one misses the cache.
static const double budget = 48e6;

typedef struct Check {
    Trial trial;
    const Subject *subject;
    Datum *passes;
    bool has_evidence;
} Check;

static bool run_pass(Task *task, Check *check, Distribution distribution) {
    Trial *trial = &check->trial;
    if (!trial_draw(trial, distribution))
        return false;
    if (check->subject->gpu || trial->sample.is_whole) {
        double seconds;
        trial_reset_outputs(trial);
        if (!subject_run(task, check->subject, trial->arrays, &seconds))
            return false;
        trial_gather(trial);
    } else {
        trial_run_windows(trial, check->subject->cpu);
    }
    datum_push(task->arena, check->passes, datum_string(task->arena, distribution_name(distribution)));
    check->has_evidence |= verdict_evidence(trial).written > 0;
    return verdict_compare(trial, trial->may_round, subject_place(check->subject));
}

static bool check_subject(Task *task, Subject *subject) {
    Check check = {.subject = subject, .passes = datum_table(task->arena)};
    Trial *trial = &check.trial;
    bool is_full = field_boolean(task->request.body, "full");
    if (!trial_begin(task, trial, subject, is_full ? INFINITY : budget, subject->is_on_gpu) ||
        !subject_start(task, subject, (COptions){.poisoned = true, .ranged = !trial->sample.is_whole}) ||
        !subject_load(task, subject))
        return false;
    if (trial_has_exact_inputs(trial) && !run_pass(task, &check, DISTRIBUTION_INTEGERS))
        return false;
    if (!run_pass(task, &check, DISTRIBUTION_REALS))
        return false;
    // Logarithms of negative numbers, and long products of small ones, agree whatever the schedule did.
    Evidence evidence = verdict_evidence(trial);
    if ((evidence.finite < 0.75 || evidence.is_all_zero) && !run_pass(task, &check, DISTRIBUTION_POSITIVE))
        return false;
    if (!check.has_evidence)
        return error_set(
            task->error, ERROR_MISMATCH,
            "nothing could be compared: on every kind of input tried, the program as first loaded "
            "leaves its outputs undefined or NaN");
    field_set_integer(task->arena, task->reply, "elements", trial->sample.elements);
    field_set_integer(task->arena, task->reply, "total", trial->sample.total);
    field_set_boolean(task->arena, task->reply, "exact", trial->is_exact);
    field_set_real(task->arena, task->reply, "max_error", trial->max_error);
    datum_set(task->arena, task->reply, "passes", check.passes);
    return true;
}

bool answer_check(Task *task) {
    return subject_answer(task, check_subject);
}
