#include "core/run/trial.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/run/clock.h"
#include "core/run/interpret.h"
#include "core/run/tolerance.h"

enum { INTERPRETER_SLOWDOWN = 4, EVIDENCE_ELEMENTS = 65536 };

static const Buffer *buffer_of(const Trial *trial, const Window *window) {
    return trial->original->parameters.items[window->parameter];
}

static bool same_parameters(const Program *a, const Program *b) {
    bool same = a->parameters.count == b->parameters.count;
    for (int i = 0; same && i < a->parameters.count; i++) {
        const Buffer *x = a->parameters.items[i], *y = b->parameters.items[i];
        same = x->type == y->type && x->role == y->role && x->rank == y->rank &&
               memcmp(x->shape, y->shape, (size_t)x->rank * sizeof *x->shape) == 0;
    }
    return same;
}

static bool is_tf32(const Value *value) {
    return value->kind == VALUE_TF32;
}

static Leeway leeway_of(Task *task, const Subject *subject) {
    bool rounded = field_boolean(task->request.body, "rounded");
    Leeway leeway = {rounded || field_boolean(task->request.body, "reassociated"),
                     rounded && program_has_value(task->arena, subject->program, is_tf32)};
    if (!subject->is_on_gpu)
        return leeway;
    // A program can be loaded with these in it, and then no step has marked it.
    leeway.is_allowed |= program_has_value(task->arena, subject->program, value_is_approximate);
    Block loops = block_collect(task->arena, subject->program->body, STATEMENT_LOOP);
    for (int i = 0; i < loops.count; i++)
        leeway.is_allowed |= loops.items[i]->reduce || loops.items[i]->binding == BINDING_INSTRUCTION;
    return leeway;
}

// An array for each window, with elements of the window's own type, or else of f64.
static void **allocate_windows(const Trial *trial, bool of_own_type) {
    void **arrays = NEW_ARRAY(trial->task->arena, void *, trial->sample.windows.count);
    for (int i = 0; i < trial->sample.windows.count; i++) {
        const Window *window = &trial->sample.windows.items[i];
        Type type = of_own_type ? buffer_of(trial, window)->type : TYPE_F64;
        arrays[i] = task_allocate(trial->task, integer_multiply(box_elements(&window->box), type_size(type)));
        if (!arrays[i])
            return NULL;
    }
    return arrays;
}

static const CpuKernel *build_reference(const Trial *trial, const Program *program) {
    return compiler_build(
        trial->task, program,
        (COptions){.sequential = true, .poisoned = true, .ranged = !trial->sample.is_whole});
}

bool trial_begin(Task *task, Trial *trial, const Subject *subject, double budget, bool runs_whole) {
    *trial = (Trial){.task = task,
                     .original = task_program(task, "original"),
                     .draw.seed = (uint64_t)field_integer(task->request.body, "seed"),
                     .leeway = leeway_of(task, subject)};
    if (!trial->original)
        return false;
    if (!same_parameters(trial->original, subject->program))
        return error_set(task->error, ERROR_MISMATCH,
                         "the kernel's parameters are not those of the program as first loaded");
    trial->arrays = arrays_allocate(task, trial->original);
    if (!trial->arrays)
        return false;
    const Program *current = runs_whole ? NULL : subject->program;
    trial->sample = sample_choose(task->arena, trial->original, current, budget, trial->draw.seed);
    if (trial->sample.total == 0)
        return error_set(task->error, ERROR_USAGE, "the kernel has no `out` or `inout` parameter to compare");
    trial->reference = build_reference(trial, trial->original);
    if (!trial->reference && !subject->is_on_gpu)
        return false;
    if (!trial->reference)
        trial->sample = sample_choose(task->arena, trial->original, current, budget / INTERPRETER_SLOWDOWN,
                                      trial->draw.seed);
    trial->expected = allocate_windows(trial, true);
    trial->found = allocate_windows(trial, true);
    return trial->expected && trial->found;
}

static bool is_inexact_function(const Value *value) {
    return value_is_approximate(value) ||
           (value->kind == VALUE_OPERATION &&
            (value->operation == OPERATOR_SQRT || value->operation == OPERATOR_DIVIDE));
}

bool trial_has_exact_inputs(const Trial *trial) {
    bool has_floats = false;
    for (int i = 0; i < trial->original->buffers.count; i++)
        has_floats |= type_is_float(trial->original->buffers.items[i]->type);
    return !has_floats || !program_has_value(trial->task->arena, trial->original, is_inexact_function);
}

static void gather_box(const Box *box, const Buffer *buffer, const char *array, char *gathered) {
    size_t size = (size_t)type_size(buffer->type);
    int64_t count = box_elements(box), run = box_run_length(box, buffer);
    for (int64_t n = 0; n < count; n += run)
        memcpy(gathered + (size_t)n * size, array + (size_t)box_position(box, buffer, n) * size,
               (size_t)run * size);
}

static void clear_box(const Box *box, const Buffer *buffer, double *array) {
    int64_t count = box_elements(box), run = box_run_length(box, buffer);
    for (int64_t n = 0; n < count; n += run)
        memset(array + box_position(box, buffer, n), 0, (size_t)run * sizeof *array);
}

// One program's part in a trial.
typedef struct Run {
    const Program *program;
    const CpuKernel *kernel; // or NULL to interpret
    Side side;
    void *const *arrays;
    int offset; // from a parameter to the array that is gathered: 0, or that to its bounds
    void *const *gathered;
} Run;

static void gather_window(const Trial *trial, const Run *run, int position) {
    const Window *window = &trial->sample.windows.items[position];
    int parameter = window->parameter + run->offset;
    gather_box(&window->box, run->program->parameters.items[parameter], run->arrays[parameter],
               run->gathered[position]);
}

// Starts afresh what a slice needs of the outputs; or with no slice, all of them.
static void reset_outputs(const Trial *trial, const Run *run, const Slice *slice) {
    for (int i = 0; i < trial->original->parameters.count; i++) {
        const Buffer *parameter = trial->original->parameters.items[i];
        Box whole = box_whole(parameter);
        const Box *box = slice ? slice->needs[i] : &whole;
        if (!box || !buffer_is_output(parameter))
            continue;
        array_fill(trial->original, run->arrays, i, box, trial->draw);
        if (run->offset)
            clear_box(box, parameter, run->arrays[run->offset + i]);
    }
}

static bool run_sample(const Trial *trial, Run run) {
    for (int i = 0; i < trial->sample.windows.count; i++) {
        const Slice *slice = trial->sample.is_whole ? NULL : &trial->sample.windows.items[i].slices[run.side];
        if (slice || i == 0) {
            reset_outputs(trial, &run, slice);
            if (run.kernel)
                run.kernel->entry(run.arrays, slice ? slice->ranges : NULL, clock_seconds);
            else if (!interpret(trial->task, run.program, run.arrays, slice ? slice->ranges : NULL))
                return false;
        }
        gather_window(trial, &run, i);
    }
    return true;
}

bool trial_draw(Trial *trial, Distribution distribution) {
    task_announce(trial->task, "running the program as first loaded on %s", distribution_name(distribution));
    trial->draw.distribution = distribution;
    trial->has_bounds = false;
    arrays_fill(trial->original, trial->arrays, false, trial->draw);
    return run_sample(
        trial, (Run){trial->original, trial->reference, SIDE_ORIGINAL, trial->arrays, 0, trial->expected});
}

void trial_reset_outputs(const Trial *trial) {
    arrays_fill(trial->original, trial->arrays, true, trial->draw);
}

void trial_gather(const Trial *trial) {
    Run run = {.program = trial->original, .arrays = trial->arrays, .gathered = trial->found};
    for (int i = 0; i < trial->sample.windows.count; i++)
        gather_window(trial, &run, i);
}

void trial_run_windows(const Trial *trial, const CpuKernel *kernel) {
    task_announce(trial->task, "running part of the kernel on the CPU");
    run_sample(trial, (Run){trial->original, kernel, SIDE_CURRENT, trial->arrays, 0, trial->found});
}

static bool compute_bounds(Trial *trial, Leeway leeway) {
    Task *task = trial->task;
    ToleranceOptions options = {trial->draw.distribution == DISTRIBUTION_INTEGERS, leeway.tf32};
    const Program *program = tolerance_program(task->arena, trial->original, options);
    const CpuKernel *kernel = trial->reference ? build_reference(trial, program) : NULL;
    trial->bounds = trial->bounds ? trial->bounds : allocate_windows(trial, false);
    if (!trial->bounds || (trial->reference && !kernel))
        return false;
    int count = trial->original->parameters.count, held = task->cleanups.count;
    void **arrays = arena_copy(task->arena, trial->arrays, (size_t)count * sizeof *arrays,
                               2 * (size_t)count * sizeof *arrays);
    for (int i = 0; i < count; i++) {
        if (buffer_is_output(trial->original->parameters.items[i])) {
            arrays[count + i] = task_allocate(task, buffer_bytes(program->parameters.items[count + i]));
            if (!arrays[count + i])
                return false;
        }
    }
    task_announce(task, "bounding the rounding errors");
    trial->has_bounds =
        run_sample(trial, (Run){program, kernel, SIDE_ORIGINAL, arrays, count, trial->bounds});
    task_clean_up(task, held);
    return trial->has_bounds;
}

// 0 for equal numbers, for two NaNs and for zeroes of either sign; NaN for a NaN and a number.
static double distance(Literal a, Literal b) {
    if (a.is_integer)
        return (double)((uint64_t)integer_max(a.integer, b.integer) -
                        (uint64_t)integer_min(a.integer, b.integer));
    return a.real == b.real || (isnan(a.real) && isnan(b.real)) ? 0 : fabs(a.real - b.real);
}

typedef struct Differences {
    int64_t count;
    int window; // of the first
    int64_t element;
    double largest_allowed;
} Differences;

static Differences find_differences(const Trial *trial, void *const *bounds) {
    Differences differences = {0};
    for (int i = 0; i < trial->sample.windows.count; i++) {
        const Window *window = &trial->sample.windows.items[i];
        Type type = buffer_of(trial, window)->type;
        int64_t count = box_elements(&window->box);
        if (memcmp(trial->expected[i], trial->found[i], (size_t)count * (size_t)type_size(type)) == 0)
            continue;
        for (int64_t n = 0; n < count; n++) {
            double error =
                distance(element_read(type, trial->expected[i], n), element_read(type, trial->found[i], n));
            if (error == 0 || (bounds && error <= ((const double *)bounds[i])[n])) {
                differences.largest_allowed = fmax(differences.largest_allowed, error);
            } else if (differences.count++ == 0) {
                differences.window = i;
                differences.element = n;
            }
        }
    }
    return differences;
}

static bool is_poison(Type type, const unsigned char *elements, int64_t position) {
    for (int i = 0; i < type_size(type); i++)
        if (elements[position * type_size(type) + i] != poison_byte(type))
            return false;
    return true;
}

static const char *element_text(Arena *arena, Type type, const void *elements, int64_t position) {
    Literal element = element_read(type, elements, position);
    if (type != TYPE_I8 && is_poison(type, elements, position))
        return "undefined";
    if (element.is_integer)
        return arena_format(arena, "%" PRId64, element.integer);
    return isnan(element.real) ? "NaN" : arena_format(arena, "%.*g", type == TYPE_F64 ? 17 : 9, element.real);
}

static bool report_mismatch(const Trial *trial, Differences differences, bool has_bounds, const char *place) {
    Arena *arena = trial->task->arena;
    Error *error = trial->task->error;
    int position = differences.window;
    const Window *window = &trial->sample.windows.items[position];
    const Buffer *buffer = buffer_of(trial, window);
    error_set(error, ERROR_MISMATCH, "mismatch: %s is %s on %s, but %s in the program as first loaded",
              element_name(arena, buffer, box_position(&window->box, buffer, differences.element)),
              element_text(arena, buffer->type, trial->found[position], differences.element), place,
              element_text(arena, buffer->type, trial->expected[position], differences.element));
    if (has_bounds)
        error_append(error, "\n  rounding could explain a difference of %.2g there",
                     ((const double *)trial->bounds[position])[differences.element]);
    return error_append(
        error, "\n  wrong: %" PRId64 " of the %" PRId64 " elements compared, on %s with seed %" PRId64,
        differences.count, trial->sample.elements, distribution_name(trial->draw.distribution),
        (int64_t)trial->draw.seed);
}

bool trial_compare(Trial *trial, Leeway leeway, const char *place) {
    Differences differences = find_differences(trial, NULL);
    if (differences.count == 0) {
        trial->is_exact |= !leeway.is_allowed || trial->draw.distribution == DISTRIBUTION_INTEGERS;
        return true;
    }
    if (leeway.is_allowed) {
        if (!trial->has_bounds && !compute_bounds(trial, leeway))
            return false;
        differences = find_differences(trial, trial->bounds);
        trial->max_error = fmax(trial->max_error, differences.largest_allowed);
    }
    return differences.count == 0 || report_mismatch(trial, differences, leeway.is_allowed, place);
}

Evidence trial_evidence(const Trial *trial) {
    Evidence evidence = {.is_all_zero = true};
    double seen = 0;
    for (int i = 0; i < trial->sample.windows.count; i++) {
        const Window *window = &trial->sample.windows.items[i];
        Type type = buffer_of(trial, window)->type;
        // The start of a window stands for it, unless nothing has been written there.
        int64_t count = box_elements(&window->box);
        for (int64_t n = 0; n < count && (n < EVIDENCE_ELEMENTS || evidence.written == 0); n++, seen++) {
            Literal element = element_read(type, trial->expected[i], n);
            bool is_written =
                element.is_integer ? !is_poison(type, trial->expected[i], n) : !isnan(element.real);
            evidence.written += is_written;
            evidence.finite += is_written && isfinite(element.real);
            evidence.is_all_zero &= !is_written || (element.integer == 0 && element.real == 0);
        }
    }
    evidence.written /= seen;
    evidence.finite /= seen;
    return evidence;
}
