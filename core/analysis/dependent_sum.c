// Each value gets a form, from the forms of its operands, by a small table of rules. With r for what is
// unfinished, and G and x for what does not depend on it:
//
//   H(r)                 is the same for all the terms of an element
//   x - r                is a deviation, and so is c * (x - r) for a constant c > 0
//   exp(c * (x - r))     is a term, and so are (x - r) * (x - r), G * H(r) and G / H(r)
//   term * G             is a term, and so are term / G, term * H(r), -term and a cast of an exponential
//
// Anything else cannot be repaired. Scalars that are set once in the loop are seen through.
#include "core/analysis/dependent_sum.h"

#include <math.h>

// Beyond these, a rate could overflow or vanish as it is computed.
static const double least_rate = 1e-18, greatest_rate = 1e18;

typedef enum FormKind { FORM_OTHER, FORM_PLAIN, FORM_FACTOR, FORM_DEVIATION, FORM_TERM } FormKind;

typedef struct TermForm {
    FormKind kind;
    const Value *value; // a term less its factors, or else the value with dependent scalars written out
    Repair repair;
    bool is_reversed; // true for a deviation that is `r - x`
} TermForm;

typedef struct Classifying {
    const Consumer *consumer;
    Arena *arena;
    Map scalars; // the position in `forms` of each scalar that depends on what is unfinished
    LIST(TermForm) forms;
} Classifying;

static bool is_operation(const Value *value, Operator operation) {
    return value->kind == VALUE_OPERATION && operator_exact_form(value->operation) == operation;
}

// Bounds a positive constant, which may follow run-time sizes. False for any other value.
static bool bound_constant(const Value *value, double bounds[2]) {
    double a[2] = {0}, b[2] = {0};
    if (value->kind == VALUE_LITERAL) {
        bounds[0] = bounds[1] = literal_as_float(value->literal, TYPE_F64);
    } else if (value->kind == VALUE_INDEX && index_is_uniform(value->index)) {
        Range range = index_range(value->index, NULL);
        bounds[0] = (double)range.low;
        bounds[1] = (double)range.high;
    } else if (!value->operand_count || !bound_constant(value->operands[0], a) ||
               (value->operand_count > 1 && !bound_constant(value->operands[1], b))) {
        return false;
    } else {
        for (int i = 0; i < 2; i++)
            bounds[i] = is_operation(value, OPERATOR_MULTIPLY)                           ? a[i] * b[i]
                        : is_operation(value, OPERATOR_DIVIDE)                           ? a[i] / b[!i]
                        : is_operation(value, OPERATOR_SQRT)                             ? sqrt(a[i])
                        : is_operation(value, OPERATOR_RSQRT)                            ? 1 / sqrt(a[!i])
                        : value->kind == VALUE_CAST && type_is_native_float(value->type) ? a[i]
                                                                                         : 0;
    }
    return bounds[0] >= least_rate && bounds[1] <= greatest_rate;
}

static bool is_rate(const Value *value, Type type) {
    double bounds[2];
    return type_is_float(type) && bound_constant(value, bounds) &&
           (type_is_native_float(type) || (value->kind == VALUE_LITERAL && type_round(type, bounds[0]) > 0 &&
                                           type_round(type, bounds[1]) < INFINITY));
}

// The position of the operand that is a positive constant factor or divisor; or -1.
static int rate_position(const Value *value, Type type) {
    bool multiplies = is_operation(value, OPERATOR_MULTIPLY);
    if ((multiplies || is_operation(value, OPERATOR_DIVIDE)) && is_rate(value->operands[1], type))
        return 1;
    return multiplies && is_rate(value->operands[0], type) ? 0 : -1;
}

const Value *value_without_constants(const Value *value, Type type) {
    for (int rate; (rate = rate_position(value, type)) >= 0;)
        value = value->operands[!rate];
    return value;
}

static Multipliers with_factor(Arena *arena, Multipliers factors, const Value *value, bool divides) {
    factors.capacity = 0;
    PUSH(arena, factors, (Multiplier){value, divides});
    return factors;
}

const Value *value_with_factors(Arena *arena, const Value *value, Multipliers factors) {
    for (int i = 0; i < factors.count; i++)
        value = value_operation(arena, factors.items[i].divides ? OPERATOR_DIVIDE : OPERATOR_MULTIPLY, value,
                                factors.items[i].value, NULL);
    return value;
}

const Value *repair_exponential(Arena *arena, const Repair *repair, const Value *x, const Value *centre) {
    const Value *deviation = value_operation(arena, OPERATOR_SUBTRACT, x, centre, NULL);
    return value_operation(arena, repair->exponential, value_with_factors(arena, deviation, repair->rates),
                           NULL, NULL);
}

static bool factors_equal(Arena *arena, Multipliers a, Multipliers b) {
    bool equal = a.count == b.count;
    for (int i = 0; i < a.count && equal; i++)
        equal = a.items[i].divides == b.items[i].divides &&
                value_equal(arena, a.items[i].value, b.items[i].value);
    return equal;
}

bool repairs_decay_alike(Arena *arena, const Repair *a, const Repair *b) {
    return operator_exact_form(a->exponential) == operator_exact_form(b->exponential) &&
           factors_equal(arena, a->rates, b->rates);
}

static bool is_exponential(const Value *value) {
    return is_operation(value, OPERATOR_EXP) || is_operation(value, OPERATOR_EXP2);
}

bool is_only_exponential(const Value *value) {
    while (value->kind == VALUE_CAST && type_is_float(value->type))
        value = value->operands[0];
    return is_exponential(value);
}

static bool match_deviation(Arena *arena, const Value *value, Type type, Repair *repair) {
    int rate = rate_position(value, type);
    if (rate < 0) {
        repair->x = value->operands[0];
        repair->centre = value->operands[1];
        return is_operation(value, OPERATOR_SUBTRACT);
    }
    if (!match_deviation(arena, value->operands[!rate], type, repair))
        return false;
    PUSH(arena, repair->rates, (Multiplier){value->operands[rate], is_operation(value, OPERATOR_DIVIDE)});
    return true;
}

bool match_exponential(Arena *arena, const Value *value, Type type, Repair *repair) {
    *repair = (Repair){.exponential = is_exponential(value) ? value->operation : OPERATOR_NONE};
    return repair->exponential && match_deviation(arena, value->operands[0], type, repair);
}

static const Value *without_load(Arena *arena, const Value *value, const Value *old) {
    if (value == old)
        return NULL;
    for (int i = 0; i < 2 && value->kind == VALUE_OPERATION && value->operand_count == 2; i++) {
        const Value *rest = without_load(arena, value->operands[i], old), *other = value->operands[!i];
        if (!rest)
            return value->operation == OPERATOR_SUBTRACT
                       ? value_operation(arena, OPERATOR_NEGATE, other, NULL, NULL)
                       : other;
        if (rest != value->operands[i])
            return value_operation(arena, value->operation, i ? other : rest, i ? rest : other, NULL);
    }
    return value;
}

const Value *update_term(Arena *arena, const Statement *update) {
    return update->update ? update->value : without_load(arena, update->value, statement_fold(update).old);
}

const Site *scalar_definition(const Consumer *consumer, Sites sites, Name buffer) {
    const Site *definition = NULL;
    for (int i = 0; i < sites.count; i++) {
        const Site *site = sites.items[i];
        if (site->access.buffer != buffer)
            continue;
        if (definition
                ? site->writes || !scope_within(site->home, definition->home)
                : site->reads || site->access.rank || scope_depth(site->declared) < consumer->local_depth)
            return NULL;
        definition = definition ? definition : site;
    }
    return definition;
}

// Whether a value is the same in every iteration of some loops: it uses none, and reads nothing that changes.
static bool is_invariant(const Consumer *consumer, const Value *value, Names loops) {
    Indices indices = {0};
    value_collect_indices(consumer->context->arena, value, &indices);
    for (int i = 0; i < indices.count; i++)
        if (index_uses_any(indices.items[i], loops) || index_uses_any(indices.items[i], consumer->varying))
            return false;
    for (int i = 0; i < consumer->sites.count; i++)
        if (consumer->sites.items[i]->writes && value_reads(value, consumer->sites.items[i]->access.buffer))
            return false;
    return true;
}

// The loops round a site that are inside the consumer's.
static Names inner_loops(const Classifying *classifying, const Site *site) {
    return scope_variables(classifying->arena, site->home, classifying->consumer->outer);
}

static TermForm other(void) {
    return (TermForm){FORM_OTHER, NULL, {0}, false};
}

// A term, or a plain value, times or over something else.
static TermForm scale_term(Classifying *classifying, const Value *operation, TermForm term, TermForm by,
                           bool is_first, Names loops) {
    Arena *arena = classifying->arena;
    bool divides = is_operation(operation, OPERATOR_DIVIDE);
    if (term.kind == FORM_DEVIATION || by.kind == FORM_DEVIATION || (divides && !is_first))
        return other();
    term.kind = FORM_TERM;
    if (by.kind == FORM_FACTOR || (by.kind == FORM_PLAIN && term.repair.is_square &&
                                   is_invariant(classifying->consumer, by.value, loops))) {
        term.repair.factors = with_factor(arena, term.repair.factors, by.value, divides);
        return term;
    }
    // Of two terms, the second may bring only factors.
    if (term.repair.is_square || by.repair.is_square || by.repair.exponential ||
        (divides && by.kind != FORM_PLAIN))
        return other();
    for (int i = 0; i < by.repair.factors.count; i++)
        term.repair.factors = with_factor(arena, term.repair.factors, by.repair.factors.items[i].value,
                                          by.repair.factors.items[i].divides);
    term.value = value_operation(arena, operation->operation, is_first ? term.value : by.value,
                                 is_first ? by.value : term.value, NULL);
    return term;
}

static TermForm square_of(TermForm deviation) {
    deviation.repair.is_square = true;
    return deviation.repair.rates.count ? other()
                                        : (TermForm){FORM_TERM, deviation.value, deviation.repair, false};
}

static TermForm classify_product(Classifying *classifying, const Value *value, const TermForm *forms,
                                 Type type, Names loops) {
    Arena *arena = classifying->arena;
    int rate = rate_position(value, type);
    if (rate >= 0 && forms[rate].kind == FORM_PLAIN && forms[!rate].kind == FORM_DEVIATION) {
        TermForm form = forms[!rate];
        form.repair.rates = with_factor(arena, form.repair.rates, value->operands[rate],
                                        is_operation(value, OPERATOR_DIVIDE));
        return form;
    }
    if (forms[0].kind == FORM_DEVIATION && forms[1].kind == FORM_DEVIATION)
        return is_operation(value, OPERATOR_MULTIPLY) && !forms[1].repair.rates.count &&
                       value_equal(arena, forms[0].value, forms[1].value)
                   ? square_of(forms[0])
                   : other();
    bool is_second = forms[0].kind == FORM_FACTOR ||
                     (forms[0].kind == FORM_PLAIN && forms[1].kind == FORM_TERM) ||
                     forms[1].repair.exponential;
    return scale_term(classifying, value, forms[is_second], forms[!is_second], !is_second, loops);
}

static TermForm classify_operation(Classifying *classifying, const Value *value, const TermForm *forms,
                                   Type type, Names loops) {
    Arena *arena = classifying->arena;
    TermForm form = forms[0];
    if (is_operation(value, OPERATOR_MULTIPLY) || is_operation(value, OPERATOR_DIVIDE))
        return classify_product(classifying, value, forms, type, loops);
    for (int i = 0; i < 2 && is_operation(value, OPERATOR_SUBTRACT); i++)
        if (forms[i].kind == FORM_PLAIN && forms[!i].kind == FORM_FACTOR)
            return (TermForm){
                FORM_DEVIATION, value, {.x = forms[i].value, .centre = forms[!i].value}, i == 1};
    if (is_exponential(value) && form.kind == FORM_DEVIATION && !form.is_reversed &&
        form.repair.centre->kind == VALUE_LOAD) {
        form.repair.exponential = value->operation;
        return (TermForm){FORM_TERM,
                          repair_exponential(arena, &form.repair, form.repair.x, form.repair.centre),
                          form.repair, false};
    }
    if (is_operation(value, OPERATOR_POW) && form.kind == FORM_DEVIATION &&
        value->operands[1]->kind == VALUE_LITERAL && literal_as_float(value->operands[1]->literal, type) == 2)
        return square_of(form);
    if (is_operation(value, OPERATOR_NEGATE) && form.kind == FORM_TERM && form.repair.is_square) {
        form.repair.factors = with_factor(arena, form.repair.factors, value_integer(arena, -1), false);
        return form;
    }
    bool are_alike =
        value->operand_count == 2 && forms[1].kind == FORM_TERM && !forms[1].repair.is_square &&
        repairs_decay_alike(arena, &form.repair, &forms[1].repair) &&
        factors_equal(arena, form.repair.factors, forms[1].repair.factors) &&
        (!form.repair.exponential || (value_equal(arena, form.repair.x, forms[1].repair.x) &&
                                      value_equal(arena, form.repair.centre, forms[1].repair.centre)));
    if (form.kind != FORM_TERM || form.repair.is_square ||
        !(is_operation(value, OPERATOR_NEGATE) ||
          (are_alike && (is_operation(value, OPERATOR_ADD) || is_operation(value, OPERATOR_SUBTRACT)))))
        return other();
    form.repair.may_underflow |= forms[1].repair.may_underflow;
    form.value =
        value_operation(arena, value->operation, form.value, are_alike ? forms[1].value : NULL, NULL);
    return form;
}

// The form of a value that was computed in `inner`, stored as `cast` and is now used in `type`.
static TermForm converted(TermForm form, Type inner, Type cast, Type type) {
    bool is_idle = inner == cast && cast == type;
    // An exponential is at most 1 whether or not its centre is final, so no type overflows on it.
    bool may_round = form.kind == FORM_TERM && form.repair.exponential && type_is_float(cast) &&
                     ((type_row(cast)->saturates_at == 0 && !form.repair.factors.count) ||
                      is_only_exponential(form.value));
    form.repair.may_underflow |= !is_idle && form.repair.factors.count &&
                                 type_row(cast)->lowest_exponent > type_row(TYPE_F32)->lowest_exponent;
    return is_idle || may_round ? form : other();
}

static TermForm classify_load(Classifying *classifying, const Value *load, Type type) {
    const Consumer *consumer = classifying->consumer;
    int position = map_find(classifying->scalars, load->access.buffer);
    if (position < 0 || !classifying->forms.items)
        return (TermForm){names_contain(consumer->unfinished, load->access.buffer) ? FORM_FACTOR : FORM_PLAIN,
                          load,
                          {0},
                          false};
    TermForm form = classifying->forms.items[position];
    Type stored = program_buffer(consumer->program, load->access.buffer)->type;
    if (form.kind == FORM_FACTOR)
        return form;
    form = converted(form, stored, stored, type);
    form.value = form.kind == FORM_TERM && !form.repair.is_square ? load : form.value;
    return form;
}

static TermForm classify(Classifying *classifying, const Value *value, Type type, Names loops) {
    const Consumer *consumer = classifying->consumer;
    if (value->kind == VALUE_LOAD) {
        TermForm form = classify_load(classifying, value, type);
        return form.kind == FORM_FACTOR && !is_invariant(consumer, form.value, loops) ? other() : form;
    }
    bool is_cast = value->kind == VALUE_CAST || value->kind == VALUE_TF32;
    Type inner = is_cast ? value_type(consumer->program, value->operands[0], value->type) : type;
    TermForm forms[3] = {0};
    Value *rebuilt = CLONE(classifying->arena, Value, value);
    FormKind most = FORM_PLAIN;
    for (int i = 0; i < value->operand_count; i++) {
        forms[i] = classify(classifying, value->operands[i], inner, loops);
        if (forms[i].kind == FORM_OTHER)
            return other();
        rebuilt->operands[i] = forms[i].value;
        most = forms[i].kind > most ? forms[i].kind : most;
    }
    if (most == FORM_PLAIN)
        return (TermForm){FORM_PLAIN, value, {0}, false};

    if (most == FORM_FACTOR && is_invariant(consumer, rebuilt, loops))
        return (TermForm){FORM_FACTOR, rebuilt, {0}, false};
    if (!type_is_float(inner) || value->kind == VALUE_GUARDED)
        return other();
    if (!is_cast)
        return classify_operation(classifying, rebuilt, forms, type, loops);
    TermForm form = converted(forms[0], inner, value->kind == VALUE_TF32 ? TYPE_F16 : value->type, type);
    form.value = form.kind == FORM_TERM && !form.repair.is_square ? rebuilt : form.value;
    return form;
}

static bool depends(const Classifying *classifying, const Site *site) {
    return map_has(classifying->scalars, site->access.buffer) ||
           names_contain(classifying->consumer->unfinished, site->access.buffer);
}

static bool add_scalar(Classifying *classifying, Dependent *dependent) {
    const Consumer *consumer = classifying->consumer;
    const Site *site = dependent->site;
    if (scalar_definition(consumer, consumer->sites, site->access.buffer) != site)
        return false;
    Type type = statement_type(consumer->program, site->statement), stored = site->buffer->type;
    TermForm form = classify(classifying, site->statement->value, type, inner_loops(classifying, site));
    if (form.kind == FORM_FACTOR)
        form.value = value_cast(classifying->arena, stored, form.value);
    else
        form = converted(form, type, stored, stored);
    map_add(classifying->arena, &classifying->scalars, site->access.buffer, classifying->forms.count);
    PUSH(classifying->arena, classifying->forms, form);
    dependent->value = form.kind == FORM_TERM && !form.repair.is_square ? form.value : NULL;
    return form.kind != FORM_OTHER;
}

static bool add_sum(Classifying *classifying, Dependent *dependent) {
    const Consumer *consumer = classifying->consumer;
    const Site *site = dependent->site;
    dependent->is_sum = true;
    if (!site_is_reduction(consumer->program, site) || !type_is_float(site->buffer->type) ||
        !elements_of(consumer->context, site, consumer->outer, &dependent->elements))
        return false;
    TermForm form = classify(classifying, update_term(classifying->arena, site->statement),
                             site->buffer->type, dependent->elements.terms);
    dependent->value = form.value;
    dependent->repair = form.repair;
    // A factor that a scalar brought with it may use loops that run through this sum's terms.
    for (int i = 0; i < form.repair.factors.count; i++)
        if (!is_invariant(consumer, form.repair.factors.items[i].value, dependent->elements.terms))
            return false;
    // Without its factors, a narrow sum could overflow where it did not with them.
    return form.kind == FORM_TERM && (type_is_native_float(site->buffer->type) || !form.repair.factors.count);
}

bool find_dependents(const Consumer *consumer, Dependents *dependents, const Site **reader) {
    Classifying classifying = {consumer, .arena = consumer->context->arena};
    bool is_dependent = false;
    for (int i = 0; i < consumer->sites.count; i++) {
        const Site *site = *reader = consumer->sites.items[i];
        if (depends(&classifying, site) && (site->writes || site->is_lookup))
            return false;
        is_dependent |= depends(&classifying, site);
        if (!site->writes || !is_dependent)
            continue;
        is_dependent = false;
        Dependent dependent = {.site = site};
        bool is_sum = site->combine == OPERATOR_ADD && scope_depth(site->declared) < consumer->local_depth;
        if (!(is_sum ? add_sum : add_scalar)(&classifying, &dependent))
            return false;
        PUSH(classifying.arena, *dependents, dependent);
    }
    return true;
}
