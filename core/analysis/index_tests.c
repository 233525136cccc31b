// Reads integer arithmetic on indices back as indices. That is exact as long as no value leaves its type.
#include "core/analysis/index_tests.h"

typedef struct TestReading {
    Arena *arena;
    const Program *program;
    const Scope *scope;
} TestReading;

static const Index *as_index(const TestReading *reading, const Value *value, Type type);

static const Index *as_unbounded_index(const TestReading *reading, const Value *value, Type type) {
    Arena *arena = reading->arena;
    if (value->kind == VALUE_INDEX)
        return value->index;
    if (value->kind == VALUE_LITERAL)
        return value->literal.is_integer && value->literal.integer >= -MAX_INDEX_CONSTANT &&
                       value->literal.integer <= MAX_INDEX_CONSTANT
                   ? index_constant(arena, value->literal.integer)
                   : NULL;
    if (value->kind == VALUE_CAST)
        return value_type(reading->program, value->operands[0], value->type) == value->type
                   ? as_index(reading, value->operands[0], value->type)
                   : NULL;
    if (value->kind != VALUE_OPERATION ||
        (value->operation != OPERATOR_ADD && value->operation != OPERATOR_SUBTRACT))
        return NULL;
    const Index *a = as_index(reading, value->operands[0], type),
                *b = as_index(reading, value->operands[1], type);
    return a && b ? index_add_scaled(arena, a, value->operation == OPERATOR_ADD ? 1 : -1, b) : NULL;
}

static const Index *as_index(const TestReading *reading, const Value *value, Type type) {
    const Index *index =
        type == TYPE_I32 || type == TYPE_I64 ? as_unbounded_index(reading, value, type) : NULL;
    if (!index)
        return NULL;
    Range range = index_range(index, reading->scope);
    int64_t most = type == TYPE_I32 ? INT32_MAX : MAX_INDEX_CONSTANT;
    return range.low >= -most && range.high <= most ? index : NULL;
}

static bool is_number(const Value *value, int64_t number) {
    while (value->kind == VALUE_CAST)
        value = value->operands[0];
    return value->kind == VALUE_LITERAL && value->literal.is_integer && value->literal.integer == number;
}

static bool is_negation(const Value *value) {
    return value->kind == VALUE_OPERATION &&
           (value->operation == OPERATOR_NOT ||
            (value->operation == OPERATOR_BIT_XOR && is_number(value->operands[1], 1)));
}

static bool add_comparison(const TestReading *reading, const Value *value, Type type,
                           Conditions *conditions) {
    Arena *arena = reading->arena;
    Operator operation = value->operation;
    bool is_swapped = operation == OPERATOR_GREATER || operation == OPERATOR_AT_LEAST;
    const Index *a = as_index(reading, value->operands[is_swapped], type),
                *b = as_index(reading, value->operands[!is_swapped], type);
    if (!a || !b)
        return false;
    conditions_add(arena, conditions,
                   operation == OPERATOR_LESS || operation == OPERATOR_GREATER ? condition_less(arena, a, b)
                   : operation == OPERATOR_AT_MOST || operation == OPERATOR_AT_LEAST
                       ? condition_at_most(arena, a, b)
                   : operation == OPERATOR_EQUAL ? condition_same(arena, a, b)
                                                 : condition_negate(arena, condition_same(arena, a, b)));
    return true;
}

static bool add_test(const TestReading *reading, const Value *value, Type type, Conditions *conditions);

static bool add_opposite(const TestReading *reading, const Value *value, Type type, Conditions *conditions) {
    Conditions own = {0};
    if (!add_test(reading, value, type, &own) || own.count != 1)
        return false;
    conditions_add(reading->arena, conditions, condition_negate(reading->arena, own.items[0]));
    return true;
}

// Whatever this accepts is 1 or 0, which every type holds.
static bool add_test(const TestReading *reading, const Value *value, Type type, Conditions *conditions) {
    const Value *const *operands = value->operands;
    if (value->kind == VALUE_CAST)
        return add_test(reading, operands[0], value_type(reading->program, operands[0], value->type),
                        conditions);
    if (is_number(value, 1))
        return true;
    if (value->kind == VALUE_GUARDED && is_number(operands[0], 1) && is_number(operands[1], 0)) {
        conditions_add_all(reading->arena, conditions, value->conditions);
        return true;
    }
    Operator operation = value->kind == VALUE_OPERATION ? value->operation : OPERATOR_NONE;
    if (operation == OPERATOR_AND || operation == OPERATOR_BIT_AND)
        return add_test(reading, operands[0], type, conditions) &&
               add_test(reading, operands[1], type, conditions);
    if (is_negation(value))
        return add_opposite(reading, operands[0], type, conditions);
    if (operation < OPERATOR_LESS || operation > OPERATOR_UNEQUAL)
        return false;
    if (add_comparison(reading, value, type, conditions))
        return true;
    return operation >= OPERATOR_EQUAL && is_number(operands[1], 0) &&
           (operation == OPERATOR_EQUAL ? add_opposite : add_test)(reading, operands[0], type, conditions);
}

bool test_as_conditions(Arena *arena, const Program *program, const Value *cast, const Scope *scope,
                        Conditions *conditions, bool *is_negated) {
    *conditions = (Conditions){0};
    *is_negated = false;
    const Value *value = cast;
    Type type = cast->kind == VALUE_CAST ? cast->type : TYPE_I8;
    // The opposite of several conditions is no list of conditions, so the outermost negations are taken off.
    for (; value->kind == VALUE_CAST || is_negation(value); value = value->operands[0]) {
        *is_negated ^= is_negation(value);
        type = value->kind == VALUE_CAST ? value_type(program, value->operands[0], value->type) : type;
    }
    return cast->kind == VALUE_CAST &&
           add_test(&(TestReading){arena, program, scope}, value, type, conditions);
}
