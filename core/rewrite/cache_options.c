// Turns the options of a cache command into a Staging, with a space and a name where the user gave none.
#include "core/rewrite/cache_options.h"

#include "core/analysis/placement.h"
#include "core/ir/provenance.h"
#include "core/lower/vector_plan.h"
#include "core/rewrite/box_copy.h"
#include "core/rewrite/staging.h"

static bool read_space(Step *step, const Scope *inside, Space *space) {
    if (step_option(step, "space")->kind == DATUM_NIL) {
        *space = !block_binds(step->program->body, binding_is_gpu) ? SPACE_LOCAL
                 : scope_phase_root(inside)                        ? SPACE_REGISTER
                                                                   : SPACE_SHARED;
        return true;
    }
    return step_space(step, step_option(step, "space"), "space", space);
}

static bool read_groups(Step *step, const Datum *by, LoopGroups *groups) {
    Names all = {0};
    int count = by->items.count ? by->items.count : 1;
    for (int i = 0; i < count; i++) {
        int start = all.count;
        if (!step_loop_names(step, by->items.count ? by->items.items[i] : by, &all))
            return false;
        PUSH(step->arena, *groups, (Names){.items = all.items + start, .count = all.count - start});
    }
    return true;
}

static bool choose_read(Step *step, Name at, Name source, Staging *staging) {
    const Datum *given = step_option(step, "read");
    int count = given->kind == DATUM_NIL ? 0 : reads_within(step, at, source).count;
    int64_t number;
    if (!count)
        return true;
    if (!step_integer(step, given, "read", 1, count, &number))
        return false;
    PUSH(step->arena, staging->reads, (int)number - 1);
    return true;
}

bool stage_as_asked(Step *step, bool writes) {
    static const char *const suffixes[SPACE_COUNT] = {"", "global", "shared", "reg", "frag", "local", "all"};
    const Datum *order = step_option(step, "order"), *by = step_option(step, "by"),
                *vector = step_option(step, "vector");
    const Buffer *source;
    Loop at = {0};
    int permutation[MAX_RANK];
    Staging staging = {.writes = writes, .vector = 1};
    if (!step_buffer(step, step_argument(step, 0), &source) ||
        (step_option(step, "at")->kind != DATUM_NIL && !step_loop(step, step_option(step, "at"), &at)))
        return false;
    if (!read_space(step, at.name ? scope_enter(step->arena, at.scope, at.statement) : NULL,
                    &staging.cache.space) ||
        (by->kind != DATUM_NIL && !read_groups(step, by, &staging.by)))
        return false;
    if (staging.by.count > MAX_RANK)
        return step_misuse(step, "`by` may list at most %d loops", MAX_RANK);
    staging.order_count = staging.by.count ? staging.by.count : source->rank - buffer_hidden_rank(source);
    if (order->kind != DATUM_NIL && !step_permutation(step, order, staging.order_count, permutation))
        return false;
    if (vector->kind != DATUM_NIL &&
        !step_integer(step, vector, "vector", 1, LONGEST_VECTOR, &staging.vector))
        return false;
    if ((at.name && !step_require_no_instruction(step, at)) ||
        !choose_read(step, at.name, source->name, &staging))
        return false;
    if (!step_flag(step, "align", &staging.aligns))
        return false;
    // What the wider rows take in must be defined, and no other thread may be writing it.
    if (staging.aligns && source->role != ROLE_INPUT && source->role != ROLE_CONST)
        return step_refuse(
            step, "align reads elements that the loop does not, so it suits only an input, and %s is written",
            source->name);
    staging.source = source->name;
    staging.at = at.name;
    staging.order = order->kind == DATUM_NIL ? NULL : permutation;
    staging.cache.name = step_fresh_name(step, "%s_%s", cache_name_stem(step->program, source->name),
                                         suffixes[staging.cache.space]);
    step_return(step, staging.cache.name);
    static const char *const copiers[] = {"threads", "tma"};
    int copier = 0;
    if (step_option(step, "copy")->kind != DATUM_NIL &&
        !step_choice(step, step_option(step, "copy"), "copy", copiers, LENGTH(copiers), &copier))
        return false;
    return copier ? stage_by_tma(step, &staging) : stage(step, &staging);
}
