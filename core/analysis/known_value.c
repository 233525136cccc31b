// Follows a value back through the last write of each temporary that it reads. An exponential of `x - shift`
// is zero where x is -inf, if the shift is one that fuse_reduction makes, which is never -inf or NaN.
#include "core/analysis/known_value.h"

#include <math.h>

#include "core/analysis/online.h"
#include "core/analysis/preimage.h"
#include "core/analysis/reduction.h"

typedef struct Inquiry {
    Context *context;
    const Program *program;
    Sites all;
    const Scope *scope;
    MaskSearch *search; // NULL unless arithmetic is to be followed
    int *loads;         // how many have been followed so far
} Inquiry;

// A chain of temporaries that each read the last twice would otherwise take exponential time.
enum { MOST_LOADS_FOLLOWED = 256 };

static Known known(const Inquiry *inquiry, const Site *user, const Value *value, Type type);

// What is still known of a value once it is held in a type.
static Known held_in(Type type, Known known) {
    return known == KNOWN_LOWEST && (!type_is_float(type) || type_row(type)->saturates_at > 0) ? KNOWN_NOTHING
                                                                                               : known;
}

static bool is_never_nan(const Inquiry *inquiry, const Value *load) {
    Site maximum = {.buffer = program_buffer(inquiry->program, load->access.buffer), .combine = OPERATOR_MAX};
    return maximum.buffer->role == ROLE_TEMPORARY && type_is_float(maximum.buffer->type) &&
           !isnan(reduction_identity(inquiry->context->arena, inquiry->program, &maximum).real);
}

static bool is_shift(const Inquiry *inquiry, const Value *value) {
    Arena *arena = inquiry->context->arena;
    const Buffer *buffer =
        value->kind == VALUE_LOAD ? program_buffer(inquiry->program, value->access.buffer) : NULL;
    if (!buffer || buffer->role != ROLE_TEMPORARY)
        return false;
    Sites sites = sites_of_buffer(arena, inquiry->all, buffer->name);
    for (int i = 0; i < sites.count; i++) {
        const Value *stored = sites.items[i]->statement->value,
                    *maximum = stored->operand_count == 3 ? stored->operands[2] : stored;
        if (sites.items[i]->writes &&
            (sites.items[i]->reads || maximum->kind != VALUE_LOAD ||
             !value_equal(arena, stored, shift_value(arena, maximum)) ||
             program_buffer(inquiry->program, maximum->access.buffer)->type != buffer->type ||
             !is_never_nan(inquiry, maximum)))
            return false;
    }
    return true;
}

static Known known_load(const Inquiry *inquiry, const Site *user, Access access) {
    Context *context = inquiry->context;
    Sites sites = sites_of_buffer(context->arena, inquiry->all, access.buffer);
    const Site *last = NULL;
    for (int i = 0; i < sites.count; i++)
        last = sites.items[i]->writes ? sites.items[i] : last;
    if (!last || last->reads || last->order >= user->order || last->buffer->role != ROLE_TEMPORARY)
        return KNOWN_NOTHING;
    const Scope *outer = scope_common(last->home, user->home);
    for (int i = 0; i < sites.count; i++)
        if (sites.items[i]->writes && sites.items[i] != last &&
            scope_depth(scope_common(sites.items[i]->home, last->home)) > scope_depth(outer))
            return KNOWN_NOTHING;
    if (!scope_within(inquiry->scope, outer) || !site_is_injective(context, last, outer) ||
        !site_covers(context, last, outer, inquiry->scope, access.indices))
        return KNOWN_NOTHING;
    Substitution iteration = site_preimage(context->arena, last, outer, access.indices).iteration;
    return held_in(last->buffer->type,
                   known(inquiry, last, value_substitute(context->arena, last->statement->value, iteration),
                         statement_type(inquiry->program, last->statement)));
}

static Known known_arm(const Inquiry *inquiry, const Site *user, const Value *value, Type type) {
    Context *context = inquiry->context;
    if (inquiry->search)
        conditions_add_all(context->arena, &inquiry->search->masks, value->conditions);
    if (!question_possible(question_where(question_at(context, inquiry->scope), 0, value->conditions)))
        return known(inquiry, user, value->operands[1], type);
    if (!inquiry->search)
        return KNOWN_NOTHING;
    Known chosen = known(inquiry, user, value->operands[0], type),
          otherwise = known(inquiry, user, value->operands[1], type);
    return chosen == otherwise || proves_all(context, inquiry->scope, value->conditions) ? chosen
                                                                                         : KNOWN_NOTHING;
}

static Known assuming(MaskSearch *search, Known known, bool needs_a_term) {
    search->has_assumed |= search->may_assume;
    search->needs_a_term |= needs_a_term;
    return search->may_assume ? known : KNOWN_NOTHING;
}

static Known known_result(const Inquiry *inquiry, const Site *user, const Value *value, Type type) {
    Known operands[3] = {0};
    for (int i = 0; i < value->operand_count; i++)
        operands[i] = known(inquiry, user, value->operands[i], type);
    Known a = operands[0], b = operands[1];
    bool has_lowest = a == KNOWN_LOWEST || b == KNOWN_LOWEST;
    if (has_lowest && value_without_constants(value, type) != value)
        return KNOWN_LOWEST;
    switch (operator_exact_form(value->operation)) {
    case OPERATOR_EXP:
    case OPERATOR_EXP2:
        return a == KNOWN_LOWEST ? KNOWN_ZERO : KNOWN_NOTHING;
    case OPERATOR_ADD:
        return a == b ? a : has_lowest ? assuming(inquiry->search, KNOWN_LOWEST, false) : KNOWN_NOTHING;
    case OPERATOR_SUBTRACT:
        return a == KNOWN_LOWEST && !b ? assuming(inquiry->search, a, true) : KNOWN_NOTHING;
    case OPERATOR_MULTIPLY:
        if (has_lowest || (!a && !b))
            return KNOWN_NOTHING;
        return a == b || !type_is_float(type) ? KNOWN_ZERO : assuming(inquiry->search, KNOWN_ZERO, false);
    case OPERATOR_DIVIDE:
        return a == KNOWN_ZERO && !b && type_is_float(type) ? assuming(inquiry->search, a, true)
                                                            : KNOWN_NOTHING;
    default:
        return KNOWN_NOTHING;
    }
}

static Known known(const Inquiry *inquiry, const Site *user, const Value *value, Type type) {
    Repair repair;
    switch (value->kind) {
    case VALUE_LITERAL:
        return value_is_zero(value)                                      ? KNOWN_ZERO
               : literal_as_float(value->literal, TYPE_F64) == -INFINITY ? held_in(type, KNOWN_LOWEST)
                                                                         : KNOWN_NOTHING;
    case VALUE_LOAD:
        return ++*inquiry->loads > MOST_LOADS_FOLLOWED ? KNOWN_NOTHING
                                                       : known_load(inquiry, user, value->access);
    case VALUE_CAST:
    case VALUE_TF32:
        return held_in(value->type, known(inquiry, user, value->operands[0],
                                          value_type(inquiry->program, value->operands[0], value->type)));
    case VALUE_GUARDED:
        return known_arm(inquiry, user, value, type);
    default:
        if (match_exponential(inquiry->context->arena, value, type, &repair) &&
            is_shift(inquiry, repair.centre) && known(inquiry, user, repair.x, type) == KNOWN_LOWEST)
            return KNOWN_ZERO;
        return inquiry->search && value->kind == VALUE_OPERATION ? known_result(inquiry, user, value, type)
                                                                 : KNOWN_NOTHING;
    }
}

Known value_known(Context *context, const Program *program, Sites all, const Site *user, const Value *value,
                  const Scope *scope) {
    return known(&(Inquiry){context, program, all, scope, NULL, &(int){0}}, user, value,
                 statement_type(program, user->statement));
}

Known term_known(Context *context, const Program *program, Sites all, const Site *target, const Scope *scope,
                 MaskSearch *search) {
    return known(&(Inquiry){context, program, all, scope, search, &(int){0}}, target,
                 target->statement->value, statement_type(program, target->statement));
}
