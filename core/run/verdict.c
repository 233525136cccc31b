#include "core/run/verdict.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { EVIDENCE_ELEMENTS = 65536 };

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
        Type type = trial_buffer(trial, window)->type;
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
    const Buffer *buffer = trial_buffer(trial, window);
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

bool verdict_compare(Trial *trial, bool allows_rounding, const char *place) {
    Differences differences = find_differences(trial, NULL);
    if (differences.count == 0) {
        trial->is_exact |= !allows_rounding || trial->draw.distribution == DISTRIBUTION_INTEGERS;
        return true;
    }
    if (allows_rounding) {
        if (!trial_bound(trial))
            return false;
        differences = find_differences(trial, trial->bounds);
        trial->max_error = fmax(trial->max_error, differences.largest_allowed);
    }
    return differences.count == 0 || report_mismatch(trial, differences, allows_rounding, place);
}

Evidence verdict_evidence(const Trial *trial) {
    Evidence evidence = {.is_all_zero = true};
    double seen = 0;
    for (int i = 0; i < trial->sample.windows.count; i++) {
        const Window *window = &trial->sample.windows.items[i];
        Type type = trial_buffer(trial, window)->type;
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
