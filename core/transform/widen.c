// The command widen, which computes 16-bit expressions in f32, and so rounds each once.
//
//   Y[i] = X[i] * (tanh(X[i]) + 1)        ->        Y[i] = f32(X[i]) * (tanh(X[i]) + 1)
//
// An expression is computed in the highest type among its loads and casts, so one cast raises all of it.
#include "core/rewrite/transform.h"

typedef struct Raising {
    Arena *arena;
    const Program *program;
    int count;
} Raising;

// The operations that round to an expression's own type. A cast starts another expression.
static int count_roundings(const Value *value) {
    int count = value->kind == VALUE_OPERATION && operator_row(value->operation)->rounding;
    for (int i = 0; i < value->operand_count && value->kind != VALUE_CAST && value->kind != VALUE_TF32; i++)
        count += count_roundings(value->operands[i]);
    return count;
}

// Numbers and indices keep the values that the narrow type gave them. The first load or cast gets the new
// cast.
static const Value *raised(Raising *raising, const Value *value, Type narrow, bool *is_raised) {
    Arena *arena = raising->arena;
    if (value->kind == VALUE_LITERAL) {
        double rounded = literal_as_float(value->literal, narrow);
        return rounded == literal_as_float(value->literal, TYPE_F32)
                   ? value
                   : value_literal(arena, (Literal){.real = rounded});
    }
    bool is_leaf = value->kind == VALUE_LOAD || value->kind == VALUE_CAST || value->kind == VALUE_INDEX;
    if (is_leaf && (value->kind == VALUE_INDEX || value_type(raising->program, value, TYPE_I8) != narrow))
        value = value_cast(arena, narrow, value);
    if (is_leaf) {
        value = *is_raised ? value : value_cast(arena, TYPE_F32, value);
        *is_raised = true;
        return value;
    }
    Value *copy = CLONE(arena, Value, value);
    for (int i = 0; i < value->operand_count; i++)
        copy->operands[i] = raised(raising, value->operands[i], narrow, is_raised);
    return copy;
}

static const Value *widened(Raising *raising, const Value *value, Type type) {
    bool is_raised = false;
    if ((type != TYPE_F16 && type != TYPE_BF16) || count_roundings(value) < 2)
        return value;
    const Value *result = raised(raising, value, type, &is_raised);
    raising->count += is_raised;
    return is_raised ? result : value;
}

static const Value *widen_casts(Raising *raising, const Value *value) {
    Value *copy = CLONE(raising->arena, Value, value);
    for (int i = 0; i < value->operand_count; i++)
        copy->operands[i] = widen_casts(raising, value->operands[i]);
    // A conversion to an integer would turn a last bit into a whole unit.
    if (value->kind == VALUE_CAST && type_is_float(value->type))
        copy->operands[0] = widened(raising, copy->operands[0],
                                    value_type(raising->program, value->operands[0], value->type));
    return copy;
}

static Block widen_statement(Rewriter *rewriter, Statement *rebuilt, const Statement *original,
                             const Scope *scope) {
    (void)scope;
    Raising *raising = rewriter->user;
    if (original->kind != STATEMENT_ASSIGN ||
        !type_is_float(program_buffer(raising->program, original->target.buffer)->type))
        return block_of(rewriter->arena, rebuilt);
    rebuilt->value = widen_casts(raising, rebuilt->value);
    // An update's type is that of its sum too, which is for precision to change.
    if (!statement_fold(original).combine)
        rebuilt->value = widened(raising, rebuilt->value, statement_type(raising->program, original));
    return block_of(rewriter->arena, rebuilt);
}

static bool apply(Step *step) {
    Raising raising = {step->arena, step->program, 0};
    Block body = rewrite_block(&(Rewriter){step->arena, &raising, .statement = widen_statement},
                               step->program->body, NULL);
    if (!raising.count)
        return step_refuse(step, "no expression in f16 or bf16 rounds more than once");
    step->program = program_with_body(step->arena, step->program, body);
    step->rounded = true;
    step_report(step, "rounds: %d expression%s now computed in f32", raising.count,
                raising.count == 1 ? " is" : "s are");
    return true;
}

const Transform transform_widen = {
    .name = "widen",
    .signature = "widen()",
    .summary = "Compute each expression in f16 or bf16 in f32, and round it once.",
    .description =
        "An expression in a 16-bit type is rounded after every operation, which costs a GPU two instructions "
        "each time. Casts and stores still round, and so do the updates of a sum. PyTorch's own kernels "
        "compute this way. The step says that it rounds.",
    .example =
        "kernel \"kernel k(X: f16[8], out Y: f16[8]): for i in 8: Y[i] = X[i] * (tanh(X[i]) + 1)\"\nwiden()",
    .apply = apply,
};
