// A running error analysis, to first order: an operation's error is that which its operands' errors can
// cause, plus its own rounding. A sum's bound thus grows with the magnitudes of its terms and partial sums,
// however much they cancel. Throughout, an error of NULL is zero.
#include "core/run/tolerance.h"

#include <math.h>

#include "core/ir/walk.h"
#include "core/run/work.h"

// Two programs each make these errors, in different orders, and tensor cores cut where others round.
static const double safety = 4;
// How many roundings' worth two maths libraries may differ in exp and its kin.
static const double library_roundings = 3;

static const struct {
    int precision;
    double smallest;
} formats[TYPE_COUNT] = {
    [TYPE_F16] = {11, 0x1p-24},
    [TYPE_BF16] = {8, 0x1p-133},
    [TYPE_F32] = {24, 0x1p-149},
    [TYPE_F64] = {53, 0x1p-1022},
};

typedef struct Analysis {
    Arena *arena;
    const Program *program;
    ToleranceOptions options;
    Name *names; // those of the buffers' bounds, in the order of the program's buffers
} Analysis;

static const Value *number(const Analysis *analysis, double real) {
    return value_literal(analysis->arena, (Literal){.real = real});
}

static const Value *apply(const Analysis *analysis, Operator operation, const Value *a, const Value *b) {
    return value_operation(analysis->arena, operation, a, b, NULL);
}

static const Value *magnitude(const Analysis *analysis, const Value *value) {
    return apply(analysis, OPERATOR_ABS, value, NULL);
}

static const Value *or_zero(const Analysis *analysis, const Value *error) {
    return error ? error : number(analysis, 0);
}

static const Value *choose(const Analysis *analysis, const Value *test, const Value *a, const Value *b) {
    return a || b ? value_operation(analysis->arena, OPERATOR_SELECT, test, or_zero(analysis, a),
                                    or_zero(analysis, b))
                  : NULL;
}

static const Value *plus(const Analysis *analysis, const Value *a, const Value *b) {
    return a && b ? apply(analysis, OPERATOR_ADD, a, b) : a ? a : b;
}

// An error times a magnitude, or over one. An infinity is no less exact for it.
static const Value *scaled(const Analysis *analysis, const Value *error, Operator operation,
                           const Value *factor) {
    if (!error)
        return NULL;
    const Value *product = apply(analysis, operation, error, magnitude(analysis, factor));
    return choose(analysis, apply(analysis, OPERATOR_LESS, product, number(analysis, INFINITY)), product,
                  NULL);
}

static const Value *rounding_to(const Analysis *analysis, const Value *result, int precision,
                                double smallest) {
    const Value *error = plus(
        analysis, scaled(analysis, number(analysis, ldexp(safety, -precision)), OPERATOR_MULTIPLY, result),
        number(analysis, safety * smallest));
    if (!analysis->options.on_integers)
        return error;
    // With room to spare, since another order has other partial sums.
    const Value *is_small = apply(analysis, OPERATOR_LESS, magnitude(analysis, result),
                                  number(analysis, ldexp(1, precision - 2)));
    const Value *is_whole =
        apply(analysis, OPERATOR_EQUAL, result, apply(analysis, OPERATOR_FLOOR, result, NULL));
    return choose(analysis, apply(analysis, OPERATOR_AND, is_small, is_whole), NULL, error);
}

static const Value *rounding(const Analysis *analysis, const Value *result, Type type) {
    return type_is_float(type)
               ? rounding_to(analysis, result, formats[type].precision, formats[type].smallest)
               : NULL;
}

static const Value *tf32_rounding(const Analysis *analysis, const Value *value) {
    return rounding_to(analysis, value, formats[TYPE_F16].precision + 1, formats[TYPE_F32].smallest);
}

// The error left by taking the whole part of a value: none, unless an integer is within its error.
static const Value *whole_part_error(const Analysis *analysis, const Value *value, const Value *error) {
    if (!error)
        return NULL;
    const Value *above = apply(analysis, OPERATOR_FLOOR, apply(analysis, OPERATOR_ADD, value, error), NULL);
    const Value *below =
        apply(analysis, OPERATOR_FLOOR, apply(analysis, OPERATOR_SUBTRACT, value, error), NULL);
    return choose(analysis, apply(analysis, OPERATOR_UNEQUAL, above, below),
                  plus(analysis, error, number(analysis, 1)), NULL);
}

static const Value *conversion_error(const Analysis *analysis, const Value *value, const Value *error,
                                     Type from, Type to) {
    if (type_is_float(from) && !type_is_float(to))
        return whole_part_error(analysis, value, error);
    return from != to && type_join(from, to) != to ? plus(analysis, error, rounding(analysis, value, to))
                                                   : error;
}

// Bounds are computed in f64, where an integer expression would not wrap or truncate unless it is cast.
static const Value *as_computed(const Analysis *analysis, const Value *value, Type type) {
    return type_is_float(type) ? value : value_cast(analysis->arena, type, value);
}

static Access bound_of(const Analysis *analysis, Access access) {
    int position = 0;
    while (analysis->program->buffers.items[position]->name != access.buffer)
        position++;
    access.buffer = analysis->names[position];
    return access;
}

static const Value *load_error(const Analysis *analysis, const Value *load) {
    const Buffer *buffer = program_buffer(analysis->program, load->access.buffer);
    bool is_written = buffer->role == ROLE_TEMPORARY || buffer_is_output(buffer);
    return is_written ? value_load(analysis->arena, bound_of(analysis, load->access)) : NULL;
}

// The error of a test that gives 1 or 0: 1, if the two things compared are within `error` of each other.
static const Value *test_error(const Analysis *analysis, const Value *a, const Value *b, const Value *error) {
    if (!error)
        return NULL;
    return apply(analysis, OPERATOR_LESS, magnitude(analysis, apply(analysis, OPERATOR_SUBTRACT, a, b)),
                 error);
}

// The error that an operation takes over from its operands, whose values are `x` and whose errors are `e`.
static const Value *inherited_error(const Analysis *analysis, Operator operation, const Value *result,
                                    const Value *const *x, const Value *const *e) {
    switch (operation) {
    case OPERATOR_MULTIPLY:
        return plus(analysis, scaled(analysis, e[0], OPERATOR_MULTIPLY, x[1]),
                    scaled(analysis, e[1], OPERATOR_MULTIPLY, x[0]));
    case OPERATOR_DIVIDE:
        return scaled(analysis, plus(analysis, e[0], scaled(analysis, e[1], OPERATOR_MULTIPLY, result)),
                      OPERATOR_DIVIDE, x[1]);
    case OPERATOR_MIN:
    case OPERATOR_MAX:
        return e[0] && e[1] ? apply(analysis, OPERATOR_MAX, e[0], e[1]) : plus(analysis, e[0], e[1]);
    case OPERATOR_EXP:
        return scaled(analysis, e[0], OPERATOR_MULTIPLY, result);
    case OPERATOR_LOG:
        return scaled(analysis, e[0], OPERATOR_DIVIDE, x[0]);
    case OPERATOR_SQRT:
        return e[0] ? apply(analysis, OPERATOR_SUBTRACT,
                            apply(analysis, OPERATOR_SQRT, plus(analysis, x[0], plus(analysis, e[0], e[0])),
                                  NULL),
                            result)
                    : NULL;
    case OPERATOR_RSQRT:
        return scaled(analysis, scaled(analysis, e[0], OPERATOR_MULTIPLY, result), OPERATOR_DIVIDE, x[0]);
    case OPERATOR_FLOOR:
        return whole_part_error(analysis, x[0], e[0]);
    case OPERATOR_SELECT: {
        const Value *sure = choose(analysis, x[0], e[1], e[2]);
        const Value *either =
            plus(analysis, magnitude(analysis, apply(analysis, OPERATOR_SUBTRACT, x[1], x[2])),
                 plus(analysis, e[1], e[2]));
        return e[0] ? choose(analysis, apply(analysis, OPERATOR_GREATER, e[0], number(analysis, 0)), either,
                             sure)
                    : sure;
    }
    default:
        if (operation >= OPERATOR_LESS && operation <= OPERATOR_UNEQUAL)
            return test_error(analysis, x[0], x[1], plus(analysis, e[0], e[1]));
        return plus(analysis, e[0], e[1]);
    }
}

static const Value *operation_error(const Analysis *analysis, const Value *value, const Value *const *errors,
                                    Type type) {
    const Value *operands[3] = {0}, *result = as_computed(analysis, value, type);
    for (int i = 0; i < value->operand_count; i++)
        operands[i] = as_computed(analysis, value->operands[i], type);
    const Value *error = inherited_error(analysis, value->operation, result, operands, errors);
    if (value_is_approximate(value))
        return plus(analysis, error,
                    scaled(analysis, rounding(analysis, result, type), OPERATOR_MULTIPLY,
                           number(analysis, library_roundings)));
    if (value->operation == OPERATOR_DIVIDE && !type_is_float(type) && error)
        return apply(analysis, OPERATOR_NEGATE,
                     apply(analysis, OPERATOR_FLOOR, apply(analysis, OPERATOR_NEGATE, error, NULL), NULL),
                     NULL);
    bool rounds = value->operation <= OPERATOR_DIVIDE || value->operation == OPERATOR_SQRT;
    return rounds ? plus(analysis, error, rounding(analysis, result, type)) : error;
}

static const Value *value_error(const Analysis *analysis, const Value *value, Type type) {
    bool is_cast = value->kind == VALUE_CAST || value->kind == VALUE_TF32;
    Type inner = is_cast ? value_type(analysis->program, value->operands[0], value->type) : type;
    const Value *errors[3] = {0};
    for (int i = 0; i < value->operand_count; i++)
        errors[i] = value_error(analysis, value->operands[i], inner);
    if (value->kind == VALUE_OPERATION)
        return operation_error(analysis, value, errors, type);
    if (value->kind == VALUE_GUARDED && (errors[0] || errors[1]))
        return value_guarded(analysis->arena, value->conditions, or_zero(analysis, errors[0]),
                             or_zero(analysis, errors[1]));
    if (is_cast) {
        const Value *error = conversion_error(analysis, as_computed(analysis, value->operands[0], inner),
                                              errors[0], inner, value->type);
        return value->kind == VALUE_TF32 && error ? plus(analysis, error, tf32_rounding(analysis, value))
                                                  : error;
    }
    if (value->kind != VALUE_LOAD)
        return NULL;
    bool is_cut =
        analysis->options.tf32 && program_buffer(analysis->program, value->access.buffer)->type == TYPE_F32;
    return plus(analysis, load_error(analysis, value), is_cut ? tf32_rounding(analysis, value) : NULL);
}

static const Statement *bound_assignment(const Analysis *analysis, const Statement *assignment) {
    Type type = statement_type(analysis->program, assignment);
    const Value *result = assignment->value, *error = value_error(analysis, result, type);
    if (assignment->update != OPERATOR_NONE) {
        // In another order, this term could be rounded while it is the whole of the sum.
        if (assignment->update == OPERATOR_ADD)
            error = plus(analysis, error, rounding(analysis, result, type));
        const Value *before = value_load(analysis->arena, assignment->target);
        result = apply(analysis, assignment->update, before, result);
        error =
            operation_error(analysis, result, (const Value *[3]){load_error(analysis, before), error}, type);
    }
    error = conversion_error(analysis, as_computed(analysis, result, type), error, type,
                             program_buffer(analysis->program, assignment->target.buffer)->type);
    return statement_assign(analysis->arena, bound_of(analysis, assignment->target), OPERATOR_NONE,
                            or_zero(analysis, error));
}

static const Buffer *bound_buffer(const Analysis *analysis, const Buffer *buffer) {
    Buffer *bounds = CLONE(analysis->arena, Buffer, buffer);
    bounds->name = bound_of(analysis, (Access){.buffer = buffer->name}).buffer;
    bounds->type = TYPE_F64;
    bounds->role = buffer->role == ROLE_TEMPORARY ? ROLE_TEMPORARY : ROLE_INOUT;
    bounds->value_count = 0;
    return bounds;
}

static Block add_bound(Rewriter *rewriter, Statement *rebuilt, const Statement *original,
                       const Scope *scope) {
    (void)scope;
    const Analysis *analysis = rewriter->user;
    Block block = {0};
    if (original->kind == STATEMENT_ASSIGN)
        PUSH(rewriter->arena, block, bound_assignment(analysis, original));
    if (original->kind == STATEMENT_BUFFER)
        PUSH(rewriter->arena, block,
             statement_buffer(rewriter->arena, bound_buffer(analysis, original->buffer)));
    PUSH(rewriter->arena, block, rebuilt);
    return block;
}

const Program *tolerance_program(Arena *arena, const Program *program, ToleranceOptions options) {
    Analysis analysis = {arena, program, options, NEW_ARRAY(arena, Name, program->buffers.count)};
    for (int i = 0; i < program->buffers.count; i++) {
        Name name = name_of(arena_format(arena, "bound%d", i));
        while (program_buffer(program, name) || program_loop(program, name))
            name = name_of(arena_format(arena, "%s_", name));
        analysis.names[i] = name;
    }
    Program model = *program;
    model.parameters.capacity = 0;
    for (int i = 0; i < program->parameters.count; i++)
        PUSH(arena, model.parameters, bound_buffer(&analysis, program->parameters.items[i]));
    Rewriter rewriter = {.arena = arena, .user = &analysis, .statement = add_bound};
    return program_with_body(arena, &model, rewrite_block(&rewriter, program->body, NULL));
}
