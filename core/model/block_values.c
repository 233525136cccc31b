// Evaluates indices in four ways: in one thread, in a warp's lanes at once, at an arbitrary point, and over
// intervals. Guards are tried on intervals first, since most of them hold or fail for a whole block.
#include "core/model/block_values.h"

#include <string.h>

#include "core/base/table.h"

// In place of a thread's number, this asks for the value at the arbitrary point.
enum { PROBE = -1 };

const BlockVariable *values_find(const BlockValues *values, Name name) {
    static const BlockVariable absent = {.traits = {.is_known = true}};
    int position = map_find(values->positions, name);
    return position < 0 ? &absent : &values->variables.items[position];
}

void values_set(BlockValues *values, Name name, BlockVariable variable) {
    int position = map_add(values->arena, &values->positions, name, values->variables.count);
    if (position == values->variables.count)
        PUSH(values->arena, values->variables, variable);
    values->variables.items[position] = variable;
}

static IndexTraits joined(IndexTraits a, IndexTraits b) {
    return (IndexTraits){a.is_known && b.is_known, a.varies || b.varies,
                         a.depth > b.depth ? a.depth : b.depth};
}

IndexTraits values_atom_traits(const BlockValues *values, Term term) {
    if (term.kind == TERM_VARIABLE)
        return values_find(values, term.variable)->traits;
    IndexTraits traits = {.is_known = term.operand != NULL};
    if (!term.operand || term_operand_count(term) != 1) {
        for (int i = 0; i < term_operand_count(term); i++)
            traits = joined(traits, values_traits(values, term_operand(term, i)));
        return traits;
    }
    for (int i = 0; i < term.operand->count; i++) {
        Term inner = term.operand->terms[i];
        // In each copy of a loop that is unrolled by two, `k % 2` is a constant.
        int64_t copies = inner.kind == TERM_VARIABLE ? values_find(values, inner.variable)->copies : 0;
        if (term.kind != TERM_REMAINDER || !copies ||
            integer_multiply(copies, inner.coefficient) % term.divisor)
            traits = joined(traits, values_atom_traits(values, inner));
    }
    return traits;
}

IndexTraits values_traits(const BlockValues *values, const Index *index) {
    IndexTraits traits = {.is_known = true};
    for (int i = 0; i < index->count; i++)
        traits = joined(traits, values_atom_traits(values, index->terms[i]));
    return traits;
}

// The atom of a compound term, from the values of its operands.
static int64_t combine(const Term *term, int64_t operand, int64_t other) {
    if (term->kind == TERM_MIN || term->kind == TERM_MAX)
        return term->kind == TERM_MIN ? integer_min(operand, other) : integer_max(operand, other);
    if (term->kind == TERM_RATIO)
        return floor_divide(operand, integer_max(1, other));
    if (term->kind == TERM_PRODUCT)
        return integer_multiply(operand, other);
    if (term->divisor & (term->divisor - 1))
        return (term->kind == TERM_QUOTIENT ? floor_divide : floor_remainder)(operand, term->divisor);
    return term->kind == TERM_QUOTIENT ? operand >> __builtin_ctzll((uint64_t)term->divisor)
                                       : operand & (term->divisor - 1);
}

// The arbitrary point lies outside the loops' ranges, where a sum may wrap.
static int64_t add_product(int64_t sum, int64_t a, int64_t b) {
    return (int64_t)((uint64_t)sum + (uint64_t)a * (uint64_t)b);
}

static int64_t atom_in_thread(const BlockValues *values, const Term *term, int thread) {
    if (term->kind == TERM_SIZE)
        return term->size->value / term->size->step;
    if (term->kind == TERM_LOOKUP) {
        int64_t operands[MAX_TYPICAL_OPERANDS] = {0};
        for (int i = 0; i < term_operand_count(*term) && i < MAX_TYPICAL_OPERANDS; i++)
            operands[i] = values_in_thread(values, term_operand(*term, i), thread) % INTEGER_LIMIT;
        // A probe must tell lookups apart, as a value in their range might not.
        uint64_t bits = hash_bytes(0, term->lookup->name, strlen(term->lookup->name));
        return thread == PROBE ? (int64_t)(hash_bytes(bits, operands, sizeof operands) >> 24)
                               : atom_apply(*term, operands);
    }
    if (term->kind != TERM_VARIABLE)
        return combine(term, values_in_thread(values, term->operand, thread) % INTEGER_LIMIT,
                       term_operand_count(*term) == 2 ? values_in_thread(values, term->other, thread) : 0);
    const BlockVariable *variable = values_find(values, term->variable);
    return thread == PROBE        ? variable->probe
           : variable->of_threads ? variable->of_threads[thread]
                                  : variable->value;
}

int64_t values_in_thread(const BlockValues *values, const Index *index, int thread) {
    int64_t sum = index->constant;
    for (int i = 0; i < index->count; i++)
        sum = add_product(sum, index->terms[i].coefficient, atom_in_thread(values, &index->terms[i], thread));
    return sum;
}

int64_t values_probe(const BlockValues *values, const Index *index) {
    return values_in_thread(values, index, PROBE);
}

int64_t values_atom_probe(const BlockValues *values, Term term) {
    return atom_in_thread(values, &term, PROBE);
}

void values_in_warp(const BlockValues *values, const Index *index, int warp, int64_t lanes[WARP_SIZE]) {
    int64_t uniform = index->constant;
    memset(lanes, 0, WARP_SIZE * sizeof *lanes);
    for (int i = 0; i < index->count; i++) {
        const Term *term = &index->terms[i];
        int64_t computed[WARP_SIZE], other[WARP_SIZE] = {0};
        const int64_t *atoms = computed;
        if (term->kind == TERM_VARIABLE) {
            const BlockVariable *variable = values_find(values, term->variable);
            if (!variable->of_threads) {
                uniform = add_product(uniform, term->coefficient, variable->value);
                continue;
            }
            atoms = variable->of_threads + (ptrdiff_t)warp * WARP_SIZE;
        } else if (!term->operand) {
            for (int lane = 0; lane < WARP_SIZE; lane++)
                computed[lane] = atom_in_thread(values, term, warp * WARP_SIZE + lane);
        } else {
            values_in_warp(values, term->operand, warp, computed);
            if (term_operand_count(*term) == 2)
                values_in_warp(values, term->other, warp, other);
            for (int lane = 0; lane < WARP_SIZE; lane++)
                computed[lane] = combine(term, computed[lane], other[lane]);
        }
        for (int lane = 0; lane < WARP_SIZE; lane++)
            lanes[lane] = add_product(lanes[lane], term->coefficient, atoms[lane]);
    }
    for (int lane = 0; lane < WARP_SIZE; lane++)
        lanes[lane] = add_product(lanes[lane], 1, uniform);
}

// A lookup takes no more values than its arguments do, and for what it touches it does not matter which.
static Range lookup_range(const BlockValues *values, Term term) {
    int64_t lows[MAX_TYPICAL_OPERANDS] = {0}, highs[MAX_TYPICAL_OPERANDS] = {0}, count = 1;
    for (int i = 0; i < term_operand_count(term) && i < MAX_TYPICAL_OPERANDS; i++) {
        Range range = values_range(values, term_operand(term, i));
        lows[i] = range.low;
        highs[i] = range.high;
        count = integer_multiply(count, range.high - range.low + 1);
    }
    if (term.lookup->rising_length || term.lookup->is_fallback || count == 1)
        return (Range){atom_apply(term, lows), atom_apply(term, highs)};
    return (Range){lows[0], integer_min(highs[1], integer_add(lows[0], count)) - 1};
}

Range values_atom_range(const BlockValues *values, Term term) {
    if (term.kind == TERM_VARIABLE)
        return values_find(values, term.variable)->range;
    if (term.kind == TERM_SIZE)
        return (Range){term.size->value / term.size->step, term.size->value / term.size->step};
    if (term.kind == TERM_LOOKUP)
        return lookup_range(values, term);
    Range operand = values_range(values, term.operand),
          other = term_operand_count(term) == 2 ? values_range(values, term.other) : operand;
    if (term.kind == TERM_REMAINDER &&
        floor_divide(operand.low, term.divisor) != floor_divide(operand.high, term.divisor))
        return (Range){0, term.divisor - 1};
    return (Range){combine(&term, operand.low, other.low), combine(&term, operand.high, other.high)};
}

Range values_range(const BlockValues *values, const Index *index) {
    Range sum = {index->constant, index->constant};
    for (int i = 0; i < index->count; i++)
        sum = range_add_scaled(sum, index->terms[i].coefficient, values_atom_range(values, index->terms[i]));
    return sum;
}

BlockVariable values_define(const BlockValues *values, const Index *index, int64_t offset) {
    BlockVariable variable = {values_traits(values, index), values_in_thread(values, index, 0) + offset,
                              .probe = add_product(values_probe(values, index), 1, offset)};
    variable.range = (Range){variable.value, variable.value};
    if (!variable.traits.varies)
        return variable;
    int64_t *of_threads = NEW_ARRAY(values->arena, int64_t, values->warps * WARP_SIZE);
    for (int warp = 0; warp < values->warps; warp++)
        values_in_warp(values, index, warp, of_threads + (ptrdiff_t)warp * WARP_SIZE);
    for (int thread = 0; thread < values->warps * WARP_SIZE; thread++) {
        of_threads[thread] += offset;
        variable.range = (Range){integer_min(variable.range.low, of_threads[thread]),
                                 integer_max(variable.range.high, of_threads[thread])};
    }
    variable.of_threads = of_threads;
    return variable;
}

void values_filter(const BlockValues *values, Conditions conditions, uint32_t *lanes) {
    for (int i = 0; i < conditions.count; i++) {
        Condition condition = conditions.items[i];
        Range range = values_range(values, condition.index);
        bool is_decided = range.low == range.high || range.low > 0 || range.high < 0 ||
                          (range.low == 0 && condition.relation == RELATION_NON_NEGATIVE);
        if (is_decided && relation_holds(condition.relation, range.low))
            continue;
        for (int warp = 0; warp < values->warps; warp++) {
            int64_t tested[WARP_SIZE];
            if (is_decided || !lanes[warp]) {
                lanes[warp] = 0;
                continue;
            }
            values_in_warp(values, condition.index, warp, tested);
            for (int lane = 0; lane < WARP_SIZE; lane++)
                lanes[warp] &= ~((uint32_t)!relation_holds(condition.relation, tested[lane]) << lane);
        }
    }
}
