// A sum is repaired in place if it starts at 0 and nothing else in the loops uses it. Otherwise its terms go
// to a temporary that does start so, and that is added to it afterwards.
#include "core/rewrite/repairing.h"

#include <math.h>

#include "core/ir/print.h"
#include "core/rewrite/element_nests.h"

typedef struct Repairing {
    Joining *fusion;
    Step *step;
    Arena *arena;
    const Dependent *sum;
    Access cell;           // where the terms go
    Block update, finish;  // what takes the statement's place, and what follows the loop for each element
    Conditions exists;     // these hold where an element has a term
    const Value *has_term; // where no conditions can say so, this does
} Repairing;

static const char *sum_text(const Repairing *repairing) {
    return site_text(repairing->arena, repairing->sum->site);
}

static void append_assignment(Arena *arena, Block *block, Access target, Operator update,
                              const Value *value) {
    PUSH(arena, *block, statement_assign(arena, target, update, value));
}

// Declares a temporary before the loop, with a zero for each element.
static bool declare_zeroed(Repairing *repairing, const char *suffix, Type type, Access *cell) {
    Step *step = repairing->step;
    const Elements *elements = &repairing->sum->elements;
    const Buffer *buffer = buffer_for_elements(
        step, elements, step_fresh_name(step, "%s_%s", elements->site->access.buffer, suffix), type);
    if (!buffer)
        return false;
    *cell = cell_for_element(step->arena, elements, buffer->name);
    PUSH(step->arena, repairing->fusion->before, statement_buffer(step->arena, buffer));
    block_append(
        step->arena, &repairing->fusion->before,
        over_elements(step, elements, "_init", (Conditions){0},
                      block_assigning(step->arena, *cell, OPERATOR_NONE, value_integer(step->arena, 0))));
    return true;
}

static bool choose_cell(Repairing *repairing) {
    const Joining *fusion = repairing->fusion;
    Context *context = repairing->step->context;
    const Site *site = repairing->sum->site;
    bool is_alone = true;
    for (int i = 0; i < fusion->both.count; i++) {
        const Site *other = fusion->both.items[i];
        if (other->buffer != site->buffer || other->order == site->order)
            continue;
        Dependence conflict = {site, other,
                               question_same_element(context, site, other, fusion->first->parent)};
        is_alone = false;
        if (!(dependence_is_reduction(repairing->step->program, conflict) &&
              !block_contains(fusion->behind, other->statement)) &&
            question_possible(conflict.question))
            return dependence_refuse(conflict,
                                     "%s is right only once the fused loop has ended, but is used before",
                                     site->access.buffer);
    }
    // The statements that move before the first loop may set the sum, so its start is that at the second.
    repairing->cell = site->access;
    return (is_alone &&
            elements_start_at(context, fusion->all, &repairing->sum->elements, fusion->second, 0)) ||
           declare_zeroed(repairing, "sum", site->buffer->type, &repairing->cell);
}

static bool find_terms(Repairing *repairing) {
    Arena *arena = repairing->arena;
    Access flag;
    if (elements_with_terms(repairing->step->context, &repairing->sum->elements, &repairing->exists))
        return true;
    repairing->exists = (Conditions){0};
    if (!declare_zeroed(repairing, "has_term", TYPE_I32, &flag))
        return false;
    append_assignment(arena, &repairing->update, flag, OPERATOR_MAX, value_integer(arena, 1));
    repairing->has_term = value_load(arena, flag);
    return true;
}

// The first loop's only update of a buffer, if that is a reduction by an operator; or NULL.
static const Site *only_update(const Joining *fusion, Name buffer, Operator combine) {
    const Site *update = NULL;
    for (int i = 0; i < fusion->both.count; i++) {
        const Site *site = fusion->both.items[i];
        if (site->access.buffer != buffer || !site->writes || !scope_within(site->home, fusion->first))
            continue;
        if (update || site->combine != combine || site->statement->pair ||
            !site_is_reduction(fusion->step->program, site))
            return NULL;
        update = site;
    }
    return update;
}

static bool same_terms(const Repairing *repairing, const Site *source) {
    const Joining *fusion = repairing->fusion;
    return reduces_same_terms(&fusion->consumer, fusion->both, source, repairing->sum,
                              fusion->second->variable) ||
           step_refuse(repairing->step,
                       "%s is not the %s of this same %s, over the same iterations\n  %s\n  %s",
                       source->access.buffer, source->combine == OPERATOR_MAX ? "maximum" : "sum",
                       value_text(repairing->arena, repairing->sum->repair.x, (Names){0}),
                       site_text(repairing->arena, source), sum_text(repairing));
}

// The running maximum's old value and its shift. A loop that has been fused before has them already.
static Shift shift_of(Joining *fusion, const Site *maximum) {
    Step *step = fusion->step;
    Arena *arena = step->arena;
    Name name = maximum->access.buffer;
    RunningMaximum running;
    for (int i = 0; i < fusion->shifts.count; i++)
        if (fusion->shifts.items[i].maximum.buffer == name)
            return fusion->shifts.items[i];
    Shift shift = {.maximum = maximum->access};
    if (find_running_maximum(arena, sites_within(arena, fusion->all, fusion->first), name, &running) &&
        running.shift->home == fusion->first) {
        shift.old = running.old->access;
        shift.shift = running.shift->access;
    } else {
        Block body = {0};
        shift.old = declare_scalar(step, &body, name, "old", maximum->buffer->type);
        append_assignment(arena, &body, shift.old, OPERATOR_NONE, value_load(arena, shift.maximum));
        // It is saved just before the nest that raises it.
        int position = 0;
        while (!statement_writes(fusion->first_body.items[position], name))
            position++;
        PUSH(arena, body, fusion->first_body.items[position]);
        fusion->first_body =
            block_splice(arena, fusion->first_body, fusion->first_body.items[position], 1, body);
        shift.shift = declare_scalar(step, &fusion->rescaling, name, "shift", maximum->buffer->type);
        append_assignment(arena, &fusion->rescaling, shift.shift, OPERATOR_NONE,
                          shift_value(arena, value_load(arena, shift.maximum)));
    }
    PUSH(arena, fusion->shifts, shift);
    return shift;
}

static Access scale_of(Joining *fusion, const Site *maximum, const Repair *repair) {
    Arena *arena = fusion->step->arena;
    Shift shift = shift_of(fusion, maximum);
    for (int i = 0; i < fusion->scales.count; i++)
        if (repairs_decay_alike(arena, &fusion->scales.items[i].repair, repair) &&
            value_equal(arena, fusion->scales.items[i].repair.centre, repair->centre))
            return fusion->scales.items[i].scale;
    Access scale = declare_scalar(fusion->step, &fusion->rescaling, maximum->access.buffer, "scale",
                                  maximum->buffer->type);
    append_assignment(
        arena, &fusion->rescaling, scale, OPERATOR_NONE,
        repair_exponential(arena, repair, value_load(arena, shift.old), value_load(arena, shift.shift)));
    PUSH(arena, fusion->scales, (Scale){scale, *repair});
    return scale;
}

static const Value *undefined_where(Arena *arena, const Value *test, const Value *value) {
    return value_operation(arena, OPERATOR_SELECT, test, value_literal(arena, (Literal){.real = NAN}), value);
}

// Whether a factor divides by a sum of a maximum's own exponentials, as an earlier fusion left it. One of
// those is 1, so the weights are no smaller without the factor.
static bool divides_by_total(const Joining *fusion, Name maximum, Multiplier factor) {
    Step *step = fusion->step;
    OnlineSoftmax online;
    if (!factor.divides || factor.value->kind != VALUE_LOAD ||
        !find_online_softmax(step->context, step->program, fusion->all, fusion->first, maximum, &online))
        return false;
    Block later = block_collect(step->arena, fusion->behind, STATEMENT_ASSIGN);
    for (int i = 0; i < later.count; i++) {
        const Value *stored = later.items[i]->value;
        if (later.items[i]->target.buffer == factor.value->access.buffer &&
            (later.items[i]->update || !stored->operand_count ||
             !value_equal(step->arena, stored,
                          undefined_where(step->arena, stored->operands[0], factor.value))))
            return false;
    }
    for (int i = 0; i < online.sums.count; i++) {
        const Dependent *total = &online.sums.items[i].sum;
        if (access_equal(total->site->access, factor.value->access) && is_only_exponential(total->value))
            return true;
    }
    return false;
}

static bool repair_exponential_sum(Repairing *repairing) {
    Joining *fusion = repairing->fusion;
    Step *step = repairing->step;
    Arena *arena = repairing->arena;
    const Repair *repair = &repairing->sum->repair;
    Name name = repair->centre->access.buffer;
    const Site *maximum = only_update(fusion, name, OPERATOR_MAX);
    if (!maximum || statement_writes(&(Statement){.body = fusion->behind}, name))
        return step_refuse(step,
                           "an exponential can be repaired only if what it subtracts is a maximum that %s "
                           "finds in one statement, and %s is not\n  %s",
                           fusion->first->variable, name, sum_text(repairing));
    const Scope *outer = fusion->first->parent;
    Elements one = {maximum, outer, .scope = outer};
    Names loops = scope_variables(arena, maximum->home, outer);
    for (int i = 0; i < loops.count; i++)
        if (access_uses(maximum->access, loops.items[i]) ||
            !access_equal(maximum->access, repair->centre->access))
            return step_refuse(step,
                               "%s must find one maximum, the one that the sum subtracts\n  %s\n  %s\n  try: "
                               "fusing with the loops that choose it outside, and reordering afterwards",
                               fusion->first->variable, site_text(arena, maximum), sum_text(repairing));
    if (!elements_start_at(step->context, fusion->all, &one, fusion->first, -INFINITY))
        return step_refuse(step, "%s must start at -inf, to be the maximum of its terms alone\n  %s", name,
                           site_text(arena, maximum));
    if (!same_terms(repairing, maximum))
        return false;
    for (int i = 0; i < repair->factors.count && repair->may_underflow; i++)
        if (!divides_by_total(fusion, name, repair->factors.items[i]))
            return step_refuse(
                step,
                "without %s, a weight could vanish in its narrow type\n  %s\n  Only a division by the "
                "sum of the exponentials, fused with their maximum already, can move out of such a cast.",
                value_text(arena, repair->factors.items[i].value, (Names){0}), sum_text(repairing));
    Access scale = scale_of(fusion, maximum, repair);
    block_append(
        arena, &fusion->rescaling,
        over_elements(step, &repairing->sum->elements, "_scale", (Conditions){0},
                      block_assigning(arena, repairing->cell, OPERATOR_MULTIPLY, value_load(arena, scale))));
    // Two passes would have taken -inf from -inf in every term.
    const Value *is_undefined = is_lowest_value(arena, value_load(arena, maximum->access));
    if (repairing->has_term)
        is_undefined = value_operation(arena, OPERATOR_AND, is_undefined, repairing->has_term, NULL);
    append_assignment(arena, &repairing->finish, repairing->cell, OPERATOR_NONE,
                      undefined_where(arena, is_undefined, value_load(arena, repairing->cell)));
    return true;
}

// The update of the sum that a value is a constant multiple of, when the statements that stay behind have
// run.
static const Site *summed_into(const Joining *fusion, const Value *value, Type type, int position) {
    Arena *arena = fusion->step->arena;
    value = value_without_constants(value, type);
    if (value->kind == VALUE_CAST && type_is_native_float(value->type))
        return summed_into(fusion, value->operands[0], type, position);
    if (value->kind != VALUE_LOAD)
        return NULL;
    while (--position >= 0) {
        const Statement *statement = fusion->behind.items[position];
        if (!statement_writes(statement, value->access.buffer))
            continue;
        if (statement->kind != STATEMENT_ASSIGN || !access_equal(statement->target, value->access))
            return NULL;
        const Value *stored = statement->update
                                  ? value_operation(arena, statement->update, value, statement->value, NULL)
                                  : statement->value;
        return summed_into(fusion, stored, type, position);
    }
    const Site *update = only_update(fusion, value->access.buffer, OPERATOR_ADD);
    return update && access_equal(update->access, value->access) ? update : NULL;
}

// Welford's update gives the squares about its own mean, and the second loop's centre may differ from that by
// rounding, or by a factor. The squares about any centre are those, plus count * (mean - centre)^2.
static bool repair_squares(Repairing *repairing) {
    Joining *fusion = repairing->fusion;
    Step *step = repairing->step;
    Arena *arena = repairing->arena;
    const Dependent *sum = repairing->sum;
    Type type = sum->site->buffer->type;
    const Site *total = summed_into(fusion, sum->repair.centre, type, fusion->behind.count);
    if (!total || sum->elements.loops.count || !type_is_native_float(type))
        return step_refuse(step,
                           "squares can be repaired only in f32 or f64, and about one mean: a sum that %s "
                           "finds, times or over a constant\n  %s",
                           fusion->first->variable, sum_text(repairing));
    if (!same_terms(repairing, total))
        return false;
    int64_t most = 1;
    for (int i = 0; i < sum->elements.terms.count; i++) {
        Range range = scope_find(sum->site->home, sum->elements.terms.items[i])->range;
        most = integer_multiply(most, range.high - range.low + 1);
    }
    Access state[4] = {[3] = repairing->cell};
    if (!declare_zeroed(repairing, "count", most <= INT32_MAX ? TYPE_I32 : TYPE_I64, &state[0]) ||
        !declare_zeroed(repairing, "mean", type, &state[2]))
        return false;
    state[1] = declare_scalar(step, &repairing->update, sum->site->access.buffer, "delta", type);
    block_append(arena, &repairing->update, variance_update(arena, state, sum->repair.x));
    const Value *count = value_load(arena, state[0]),
                *gap = value_operation(arena, OPERATOR_SUBTRACT, value_load(arena, state[2]),
                                       sum->repair.centre, NULL);
    const Value *correction = value_operation(
        arena, OPERATOR_MULTIPLY, value_operation(arena, OPERATOR_MULTIPLY, count, gap, NULL), gap, NULL);
    if (repairing->has_term)
        correction =
            value_operation(arena, OPERATOR_SELECT, repairing->has_term, correction, value_integer(arena, 0));
    append_assignment(arena, &repairing->finish, repairing->cell, OPERATOR_ADD, correction);
    return true;
}

static void report(const Repairing *repairing) {
    const Repair *repair = &repairing->sum->repair;
    Name name = repairing->sum->site->access.buffer;
    if (repair->exponential)
        step_report(repairing->step, "%s is rescaled whenever %s rises", name, repair->centre->access.buffer);
    if (repair->is_square)
        step_report(repairing->step, "%s follows a running mean, by Welford's update", name);
    for (int i = 0; i < repair->factors.count; i++)
        step_report(repairing->step, "%s is %s by %s after the loop", name,
                    repair->factors.items[i].divides ? "divided" : "multiplied",
                    value_text(repairing->arena, repair->factors.items[i].value, (Names){0}));
}

bool repair_sum(Joining *fusion, const Dependent *sum) {
    Step *step = fusion->step;
    Arena *arena = step->arena;
    Repairing repairing = {fusion, step, arena, .sum = sum};
    if (!choose_cell(&repairing) || !find_terms(&repairing) ||
        (sum->repair.exponential && !repair_exponential_sum(&repairing)) ||
        (sum->repair.is_square && !repair_squares(&repairing)))
        return false;
    if (!sum->repair.is_square)
        append_assignment(arena, &repairing.update, repairing.cell, OPERATOR_ADD, sum->value);
    const Value *plain = value_load(arena, repairing.cell),
                *result = value_with_factors(arena, plain, sum->repair.factors);
    if (repairing.has_term && result != plain)
        result = value_operation(arena, OPERATOR_SELECT, repairing.has_term, result, plain);
    bool is_in_place = repairing.cell.buffer == sum->site->access.buffer;
    // Adding -0 changes nothing, not even the sign of a zero.
    if (repairing.has_term && !is_in_place)
        result = value_operation(arena, OPERATOR_SELECT, repairing.has_term, result,
                                 value_literal(arena, (Literal){.real = -0.0}));
    if (result != plain || !is_in_place)
        append_assignment(arena, &repairing.finish, sum->site->access,
                          is_in_place ? OPERATOR_NONE : OPERATOR_ADD, result);
    block_append(arena, &fusion->after,
                 over_elements(step, &sum->elements, "_end", repairing.exists, repairing.finish));
    fusion->second_body = block_splice(arena, fusion->second_body, sum->site->statement, 1, repairing.update);
    report(&repairing);
    return true;
}
