// Arithmetic on index expressions. Each is a constant and a sorted sum of terms, and every constructor keeps
// that form, so comparing two is comparing their terms.
#include "core/ir/index.h"

#include <string.h>

#include "core/base/random.h"

static Index *index_allocate(Arena *arena, int64_t constant, int capacity) {
    Index *index = arena_allocate(arena, sizeof(Index) + (size_t)capacity * sizeof(Term));
    index->constant = constant;
    return index;
}

const Index *index_constant(Arena *arena, int64_t constant) {
    return index_allocate(arena, constant, 0);
}

const Index *index_of_term(Arena *arena, Term term) {
    Index *index = index_allocate(arena, 0, 1);
    if (term.coefficient)
        index->terms[index->count++] = term;
    return index;
}

const Index *index_of_atom(Arena *arena, Term term) {
    term.coefficient = 1;
    return index_of_term(arena, term);
}

const Index *index_variable(Arena *arena, Name variable) {
    return index_of_atom(arena, (Term){.kind = TERM_VARIABLE, .variable = variable});
}

const Index *index_size(Arena *arena, const Size *size) {
    return index_of_term(arena, (Term){size->step, TERM_SIZE, .size = size});
}

bool term_is_extremum(Term term) {
    return term.kind == TERM_MIN || term.kind == TERM_MAX;
}

int term_operand_count(Term term) {
    if (!term.operand)
        return term.kind == TERM_LOOKUP ? term.lookup->arguments.count : 0;
    return term.kind == TERM_QUOTIENT || term.kind == TERM_REMAINDER ? 1 : 2;
}

const Index *term_operand(Term term, int position) {
    return term.kind == TERM_LOOKUP ? term.lookup->arguments.items[position]
           : position               ? term.other
                                    : term.operand;
}

static int integer_compare(int64_t a, int64_t b) {
    return (a > b) - (a < b);
}

int atom_compare(Term a, Term b) {
    if (a.kind != b.kind)
        return integer_compare(a.kind, b.kind);
    if (a.kind == TERM_VARIABLE)
        return a.variable == b.variable ? 0 : strcmp(a.variable, b.variable);
    if (a.kind == TERM_SIZE)
        return strcmp(a.size->name, b.size->name);
    int order = a.kind == TERM_LOOKUP ? lookup_compare(a.lookup, b.lookup) : 0, count = term_operand_count(a);
    for (int i = 0; i < count && !order; i++)
        order = index_compare(term_operand(a, i), term_operand(b, i));
    return order || count > 1 ? order : integer_compare(a.divisor, b.divisor);
}

int index_compare(const Index *a, const Index *b) {
    if (a->count != b->count)
        return integer_compare(a->count, b->count);
    for (int i = 0; i < a->count; i++) {
        int order = atom_compare(a->terms[i], b->terms[i]);
        if (order || a->terms[i].coefficient != b->terms[i].coefficient)
            return order ? order : integer_compare(a->terms[i].coefficient, b->terms[i].coefficient);
    }
    return integer_compare(a->constant, b->constant);
}

bool index_equal(const Index *a, const Index *b) {
    return a == b || index_compare(a, b) == 0;
}

const Index *index_add_scaled(Arena *arena, const Index *a, int64_t factor, const Index *b) {
    Index *sum = index_allocate(arena, integer_add(a->constant, integer_multiply(factor, b->constant)),
                                a->count + b->count);
    for (int i = 0, j = 0; i < a->count || j < b->count;) {
        int order = i == a->count ? 1 : j == b->count ? -1 : atom_compare(a->terms[i], b->terms[j]);
        Term term = order <= 0 ? a->terms[i] : b->terms[j];
        int64_t from_a = order <= 0 ? a->terms[i++].coefficient : 0;
        int64_t from_b = order >= 0 ? b->terms[j++].coefficient : 0;
        term.coefficient = integer_add(from_a, integer_multiply(factor, from_b));
        if (term.coefficient)
            sum->terms[sum->count++] = term;
    }
    return sum;
}

const Index *index_add(Arena *arena, const Index *a, const Index *b) {
    return index_add_scaled(arena, a, 1, b);
}

const Index *index_subtract(Arena *arena, const Index *a, const Index *b) {
    return index_add_scaled(arena, a, -1, b);
}

const Index *index_offset(Arena *arena, const Index *index, int64_t constant) {
    return constant ? index_add(arena, index, &(Index){.constant = constant}) : index;
}

const Index *index_scale(Arena *arena, const Index *index, int64_t factor) {
    return factor == 1 ? index : index_add_scaled(arena, &(Index){0}, factor, index);
}

void index_divide_terms(Arena *arena, const Index *index, int64_t divisor, const Index **whole,
                        const Index **rest) {
    Index *divided = index_allocate(arena, 0, index->count);
    Index *left = index_allocate(arena, index->constant, index->count);
    for (int i = 0; i < index->count; i++) {
        Term term = index->terms[i];
        if (term.coefficient % divisor) {
            left->terms[left->count++] = term;
        } else {
            term.coefficient /= divisor;
            divided->terms[divided->count++] = term;
        }
    }
    *whole = divided;
    *rest = left;
}

// As index_divide_terms, and whole multiples of the constant go too.
static void take_multiples(Arena *arena, const Index *index, int64_t divisor, const Index **whole,
                           const Index **rest) {
    index_divide_terms(arena, index, divisor, whole, rest);
    int64_t multiples = (*rest)->count ? index->constant / divisor : floor_divide(index->constant, divisor);
    *whole = index_offset(arena, *whole, multiples);
    *rest = index_offset(arena, *rest, -multiples * divisor);
}

const Index *index_quotient(Arena *arena, const Index *index, int64_t divisor) {
    const Index *whole, *rest;
    take_multiples(arena, index, divisor, &whole, &rest);
    if (!rest->count)
        return whole;
    return index_add(
        arena, whole,
        index_of_atom(arena, (Term){.kind = TERM_QUOTIENT, .operand = rest, .divisor = divisor}));
}

const Index *index_remainder(Arena *arena, const Index *index, int64_t divisor) {
    const Index *whole, *rest;
    take_multiples(arena, index, divisor, &whole, &rest);
    if (!rest->count)
        return rest;
    return index_of_atom(arena, (Term){.kind = TERM_REMAINDER, .operand = rest, .divisor = divisor});
}

static const Index *extremum(Arena *arena, TermKind kind, const Index *a, const Index *b) {
    const Index *difference = index_subtract(arena, a, b);
    if (!difference->count)
        return (difference->constant < 0) == (kind == TERM_MIN) ? a : b;
    bool swap = index_compare(a, b) < 0;
    return index_of_atom(arena, (Term){.kind = kind, .operand = swap ? b : a, .other = swap ? a : b});
}

const Index *index_min(Arena *arena, const Index *a, const Index *b) {
    return extremum(arena, TERM_MIN, a, b);
}

const Index *index_max(Arena *arena, const Index *a, const Index *b) {
    return extremum(arena, TERM_MAX, a, b);
}

// Each pair of terms is multiplied by itself, so that an address can still be taken apart by its loops.
const Index *index_multiply(Arena *arena, const Index *index, const Index *factor) {
    const Index *product = index_scale(arena, index, factor->constant);
    for (int i = 0; i < factor->count; i++) {
        const Index *other = index_of_atom(arena, factor->terms[i]),
                    *part = index_scale(arena, other, index->constant);
        for (int j = 0; j < index->count; j++)
            part = index_add(
                arena, part,
                index_of_term(arena, (Term){index->terms[j].coefficient, TERM_PRODUCT,
                                            index_of_atom(arena, index->terms[j]), .other = other}));
        product = index_add_scaled(arena, product, factor->terms[i].coefficient, part);
    }
    return product;
}

const Index *index_ratio(Arena *arena, const Index *index, const Index *divisor) {
    return index_is_constant(divisor) ? index_quotient(arena, index, integer_max(1, divisor->constant))
                                      : index_of_term(arena, (Term){1, TERM_RATIO, index, .other = divisor});
}

const Index *index_rebuild_atom(Arena *arena, Term term, const Index *const *operands) {
    if (term.kind == TERM_LOOKUP)
        return index_of_atom(
            arena, (Term){.kind = TERM_LOOKUP, .lookup = lookup_rebuilt(arena, term.lookup, operands)});
    if (term.kind == TERM_QUOTIENT)
        return index_quotient(arena, operands[0], term.divisor);
    if (term.kind == TERM_REMAINDER)
        return index_remainder(arena, operands[0], term.divisor);
    if (term.kind == TERM_RATIO)
        return index_ratio(arena, operands[0], operands[1]);
    return term.kind == TERM_PRODUCT ? index_multiply(arena, operands[0], operands[1])
                                     : extremum(arena, term.kind, operands[0], operands[1]);
}

int index_weight(const Index *index, int limit) {
    int weight = 0;
    for (int i = 0; i < index->count && weight <= limit; i++) {
        weight++;
        for (int j = 0; j < term_operand_count(index->terms[i]); j++)
            weight += index_weight(term_operand(index->terms[i], j), limit - weight);
    }
    return weight;
}

bool index_has(const Index *index, TermKind kind) {
    bool has = false;
    for (int i = 0; i < index->count && !has; i++) {
        has = index->terms[i].kind == kind;
        for (int j = 0; j < term_operand_count(index->terms[i]) && !has; j++)
            has = index_has(term_operand(index->terms[i], j), kind);
    }
    return has;
}

bool index_is_uniform(const Index *index) {
    return !index_has(index, TERM_VARIABLE) && !index_has(index, TERM_LOOKUP);
}

int atoms_find(Atoms atoms, Term atom) {
    for (int i = 0; i < atoms.count; i++)
        if (atom_compare(atoms.items[i], atom) == 0)
            return i;
    return -1;
}

void index_collect_atoms(Arena *arena, const Index *index, TermKind kind, Atoms *atoms) {
    for (int i = 0; i < index->count; i++) {
        Term term = index->terms[i];
        for (int j = 0; j < term_operand_count(term); j++)
            index_collect_atoms(arena, term_operand(term, j), kind, atoms);
        term.coefficient = 1;
        if (term.kind == kind && atoms_find(*atoms, term) < 0)
            PUSH(arena, *atoms, term);
    }
}

int64_t index_largest_number(const Index *index) {
    int64_t largest = integer_abs(index->constant);
    for (int i = 0; i < index->count; i++)
        largest = integer_max(largest, integer_abs(index->terms[i].coefficient));
    return largest;
}

bool index_is_constant(const Index *index) {
    return index->count == 0;
}

bool index_is(const Index *index, int64_t constant) {
    return index->count == 0 && index->constant == constant;
}

bool term_uses_any(Term term, Names variables) {
    if (term.kind == TERM_VARIABLE)
        return names_contain(variables, term.variable);
    for (int i = 0; i < term_operand_count(term); i++)
        if (index_uses_any(term_operand(term, i), variables))
            return true;
    return false;
}

bool index_uses_any(const Index *index, Names variables) {
    for (int i = 0; i < index->count; i++)
        if (term_uses_any(index->terms[i], variables))
            return true;
    return false;
}

bool index_uses(const Index *index, Name variable) {
    return index_uses_any(index, (Names){.items = &variable, .count = 1});
}

void index_collect_variables(Arena *arena, const Index *index, Names *variables) {
    for (int i = 0; i < index->count; i++) {
        Term term = index->terms[i];
        if (term.kind == TERM_VARIABLE)
            names_add(arena, variables, term.variable);
        for (int j = 0; j < term_operand_count(term); j++)
            index_collect_variables(arena, term_operand(term, j), variables);
    }
}

int64_t index_coefficient(const Index *index, Name variable) {
    for (int i = 0; i < index->count; i++)
        if (index->terms[i].kind == TERM_VARIABLE && index->terms[i].variable == variable)
            return index->terms[i].coefficient;
    return 0;
}

const Index *index_terms_using(Arena *arena, const Index *index, Names variables) {
    Index *part = index_allocate(arena, 0, index->count);
    for (int i = 0; i < index->count; i++)
        if (term_uses_any(index->terms[i], variables))
            part->terms[part->count++] = index->terms[i];
    return part;
}

// The atom after substitution, or NULL when that leaves it as it is.
static const Index *substitute_atom(Arena *arena, Term term, Substitution substitution) {
    int count = term_operand_count(term);
    if (!count) {
        Name name = term.kind == TERM_SIZE ? term.size->name : term.variable;
        for (int i = 0; i < substitution.count; i++) {
            const Index *value = substitution.items[i].value;
            if (substitution.items[i].variable == name)
                return value && term.kind == TERM_SIZE ? index_quotient(arena, value, term.size->step)
                                                       : value;
        }
        return NULL;
    }
    const Index *few[2], **operands = count > 2 ? NEW_ARRAY(arena, const Index *, count) : few;
    bool is_changed = false;
    for (int i = 0; i < count; i++) {
        operands[i] = index_substitute(arena, term_operand(term, i), substitution);
        is_changed |= operands[i] != term_operand(term, i);
    }
    return is_changed ? index_rebuild_atom(arena, term, operands) : NULL;
}

const Index *index_substitute(Arena *arena, const Index *index, Substitution substitution) {
    const Index *result = index;
    for (int i = 0; i < index->count; i++) {
        Term term = index->terms[i];
        const Index *atom = substitute_atom(arena, term, substitution);
        if (atom)
            result = index_add_scaled(arena, index_subtract(arena, result, index_of_term(arena, term)),
                                      term.coefficient, atom);
    }
    return result;
}

const Index *index_replace(Arena *arena, const Index *index, Name variable, const Index *value) {
    return index_substitute(arena, index,
                            (Substitution){.items = &(Replacement){variable, value}, .count = 1});
}

static int64_t typical_value(const Lookup *lookup, const int64_t *arguments) {
    int64_t span = integer_max(1, arguments[1] - arguments[0]), last = lookup->rising_length - 1;
    if (lookup->is_fallback)
        return arguments[0];
    if (last > 0)
        return arguments[0] + (int64_t)((double)integer_max(0, integer_min(last, arguments[2])) /
                                        (double)last * (double)(span - 1));
    uint64_t bits = 0;
    for (int i = 2; i < lookup->arguments.count && i < MAX_TYPICAL_OPERANDS; i++)
        bits = random_bits(bits, (uint64_t)arguments[i]);
    return arguments[0] + (int64_t)(bits % (uint64_t)span);
}

int64_t atom_apply(Term term, const int64_t *operands) {
    switch (term.kind) {
    case TERM_QUOTIENT:
        return floor_divide(operands[0], term.divisor);
    case TERM_REMAINDER:
        return floor_remainder(operands[0], term.divisor);
    case TERM_MIN:
        return integer_min(operands[0], operands[1]);
    case TERM_MAX:
        return integer_max(operands[0], operands[1]);
    case TERM_RATIO:
        return floor_divide(operands[0], integer_max(1, operands[1]));
    case TERM_LOOKUP:
        return typical_value(term.lookup, operands);
    default:
        return integer_multiply(operands[0], operands[1]);
    }
}

static int64_t evaluate_atom(Term term, Names variables, const int64_t *values) {
    if (!term.operand) {
        int position = names_find(variables, term.kind == TERM_SIZE     ? term.size->name
                                             : term.kind == TERM_LOOKUP ? term.lookup->name
                                                                        : term.variable);
        if (term.kind == TERM_SIZE)
            return (position < 0 ? term.size->value : values[position]) / term.size->step;
        if (position >= 0 || term.kind == TERM_VARIABLE)
            return position < 0 ? 0 : values[position];
    }
    int64_t operands[MAX_TYPICAL_OPERANDS] = {0};
    for (int i = 0; i < term_operand_count(term) && i < MAX_TYPICAL_OPERANDS; i++)
        operands[i] = index_evaluate(term_operand(term, i), variables, values);
    return atom_apply(term, operands);
}

int64_t index_evaluate(const Index *index, Names variables, const int64_t *values) {
    int64_t sum = index->constant;
    for (int i = 0; i < index->count; i++)
        sum = integer_add(sum, integer_multiply(index->terms[i].coefficient,
                                                evaluate_atom(index->terms[i], variables, values)));
    return sum;
}

const Index *index_copy(Arena *arena, const Index *index) {
    Index *copy = index_allocate(arena, index->constant, index->count);
    for (; copy->count < index->count; copy->count++) {
        Term term = index->terms[copy->count];
        if (term.kind == TERM_SIZE) {
            term.size = CLONE(arena, Size, term.size);
        } else if (term.kind == TERM_LOOKUP) {
            const Index **arguments = NEW_ARRAY(arena, const Index *, term_operand_count(term));
            for (int i = 0; i < term_operand_count(term); i++)
                arguments[i] = index_copy(arena, term_operand(term, i));
            term.lookup = lookup_rebuilt(arena, term.lookup, arguments);
        } else if (term.operand) {
            if (term_operand_count(term) == 2)
                term.other = index_copy(arena, term.other);
            term.operand = index_copy(arena, term.operand);
        }
        copy->terms[copy->count] = term;
    }
    return copy;
}

Condition condition_new(Arena *arena, const Index *index, Relation relation) {
    // An equation and its negative are one condition, and get one form.
    if (relation != RELATION_NON_NEGATIVE && index->count && index->terms[0].coefficient < 0)
        index = index_scale(arena, index, -1);
    return (Condition){index, relation};
}

Condition condition_less(Arena *arena, const Index *a, const Index *b) {
    return condition_at_most(arena, index_offset(arena, a, 1), b);
}

Condition condition_at_most(Arena *arena, const Index *a, const Index *b) {
    return (Condition){index_subtract(arena, b, a), RELATION_NON_NEGATIVE};
}

Condition condition_same(Arena *arena, const Index *a, const Index *b) {
    return condition_new(arena, index_subtract(arena, a, b), RELATION_ZERO);
}

Condition condition_negate(Arena *arena, Condition condition) {
    if (condition.relation == RELATION_NON_NEGATIVE)
        return condition_less(arena, condition.index, index_constant(arena, 0));
    return (Condition){condition.index,
                       condition.relation == RELATION_ZERO ? RELATION_NON_ZERO : RELATION_ZERO};
}

bool relation_holds(Relation relation, int64_t value) {
    return relation == RELATION_NON_NEGATIVE ? value >= 0 : (value == 0) == (relation == RELATION_ZERO);
}

bool conditions_hold(Conditions conditions, Names variables, const int64_t *values) {
    for (int i = 0; i < conditions.count; i++)
        if (!relation_holds(conditions.items[i].relation,
                            index_evaluate(conditions.items[i].index, variables, values)))
            return false;
    return true;
}

bool conditions_contain(Conditions conditions, Condition condition) {
    for (int i = 0; i < conditions.count; i++)
        if (conditions.items[i].relation == condition.relation &&
            index_equal(conditions.items[i].index, condition.index))
            return true;
    return false;
}

void conditions_add(Arena *arena, Conditions *conditions, Condition condition) {
    if (!conditions_contain(*conditions, condition))
        PUSH(arena, *conditions, condition);
}

void conditions_add_all(Arena *arena, Conditions *conditions, Conditions more) {
    for (int i = 0; i < more.count; i++)
        conditions_add(arena, conditions, more.items[i]);
}

Conditions conditions_of(Arena *arena, Condition condition) {
    return (Conditions){.items = CLONE(arena, Condition, &condition), .count = 1};
}

Conditions conditions_substitute(Arena *arena, Conditions conditions, Substitution substitution) {
    Conditions result = {0};
    for (int i = 0; i < conditions.count; i++) {
        Condition condition = conditions.items[i];
        conditions_add(
            arena, &result,
            condition_new(arena, index_substitute(arena, condition.index, substitution), condition.relation));
    }
    return result;
}

bool index_has_term(const Index *index, Term term) {
    for (int i = 0; i < index->count; i++)
        if (index->terms[i].coefficient == term.coefficient && !atom_compare(index->terms[i], term))
            return true;
    return false;
}
