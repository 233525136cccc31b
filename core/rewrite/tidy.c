// Simplifies a program without changing a bit of its result: indices are simplified in their scopes, and
// guards that always or never hold are removed, with whatever that leaves empty.
#include "core/rewrite/tidy.h"

#include "core/ir/lets.h"
#include "core/ir/pairs.h"
#include "core/ir/simplifier.h"
#include "core/ir/walk.h"
#include "core/solver/question.h"

typedef struct Tidying {
    Context *context;
    const Program *program;
    bool again; // true if a removal may have made more possible
} Tidying;

// Simplifies the conditions and drops each that the scope and the others imply. False if they never hold.
static bool prune(Tidying *tidying, Conditions *conditions, const Scope *scope) {
    Context *context = tidying->context;
    Conditions open = {0}, kept = {0};
    for (int i = 0; i < conditions->count; i++) {
        Condition condition = condition_simplify(context->arena, conditions->items[i], scope);
        if (condition_truth(condition, scope) != TRUTH_ALWAYS)
            conditions_add(context->arena, &open, condition);
    }
    if (open.count && !question_possible(question_where(question_at(context, scope), 0, open)))
        return false;
    for (int i = 0; i < open.count; i++) {
        const Scope *others =
            scope_assume(context->arena, scope_assume(context->arena, scope, kept),
                         (Conditions){.items = open.items + i + 1, .count = open.count - i - 1});
        if (!proves(context, others, open.items[i]))
            PUSH(context->arena, kept, open.items[i]);
    }
    *conditions = kept;
    conditions->capacity = 0;
    return true;
}

static const Index *tidy_index(Rewriter *rewriter, const Index *index, const Scope *scope) {
    const Index *simpler = index_simplify(rewriter->arena, index, scope);
    // Ranges, and so other indices, can depend on a bound that has just become simpler.
    ((Tidying *)rewriter->user)->again |= simpler != index && scope && !index_equal(simpler, index);
    return simpler;
}

// What a test made only of numbers gives, or -1. Only numbers that every type holds exactly are worked on.
static int64_t constant_test(const Value *value) {
    if (value->kind == VALUE_LITERAL)
        return value->literal.is_integer && value->literal.integer >= 0 && value->literal.integer <= INT8_MAX
                   ? value->literal.integer
                   : -1;
    if (value->kind != VALUE_OPERATION || value->operand_count != 2 || value->operation == OPERATOR_DIVIDE ||
        operator_row(value->operation)->needs_integers)
        return -1;
    int64_t a = constant_test(value->operands[0]), b = constant_test(value->operands[1]);
    const OperatorRow *row = operator_row(value->operation);
    int64_t result = row->on_integers ? row->on_integers(a, b) : -1;
    return a < 0 || b < 0 || result < 0 || result > INT8_MAX ? -1 : result;
}

// Whether the parser would take the value's text for arithmetic on indices.
static bool is_only_integers(const Value *value) {
    bool is_only =
        value->kind == VALUE_LITERAL
            ? value->literal.is_integer
            : value->kind == VALUE_OPERATION && !operator_row(value->operation)->needs_integers &&
                  (!operator_is_call(value->operation) || operator_row(value->operation)->reduces_by);
    for (int i = 0; i < value->operand_count && is_only; i++)
        is_only = is_only_integers(value->operands[i]);
    return is_only;
}

static const Value *tidy_value(Rewriter *rewriter, const Value *rebuilt, const Value *original,
                               const Scope *scope) {
    Tidying *tidying = rewriter->user;
    Arena *arena = rewriter->arena;
    if (rebuilt->kind == VALUE_GUARDED) {
        Conditions conditions = rebuilt->conditions;
        return prune(tidying, &conditions, scope)
                   ? value_guarded(arena, conditions, rebuilt->operands[0], rebuilt->operands[1])
                   : rebuilt->operands[1];
    }
    // A test that has lost all its loads would be read back as a test of indices, and settled then.
    int64_t test = rebuilt->kind == VALUE_OPERATION && rebuilt->operation == OPERATOR_SELECT
                       ? constant_test(rebuilt->operands[0])
                       : -1;
    if (test >= 0)
        return rebuilt->operands[test ? 1 : 2];
    // One whose outcome may depend on its type has to stay a test of values.
    if (rebuilt->kind == VALUE_OPERATION && rebuilt->operation == OPERATOR_SELECT &&
        is_only_integers(rebuilt->operands[0]))
        return value_operation(arena, OPERATOR_SELECT,
                               value_operation(arena, OPERATOR_ADD, rebuilt->operands[0],
                                               value_index(arena, index_constant(arena, 0)), NULL),
                               rebuilt->operands[1], rebuilt->operands[2]);
    if (rebuilt->kind == VALUE_OPERATION)
        return value_operation(arena, rebuilt->operation, rebuilt->operands[0], rebuilt->operands[1],
                               rebuilt->operands[2]);
    if (rebuilt->kind != VALUE_CAST && rebuilt->kind != VALUE_TF32)
        return rebuilt;
    // An arm that was dropped may have set the type in which the rest is computed.
    Type type = value_type(tidying->program, original->operands[0], original->type);
    Value *cast = CLONE(arena, Value, rebuilt);
    if (value_type(tidying->program, rebuilt->operands[0], rebuilt->type) != type)
        cast->operands[0] = value_cast(arena, type, rebuilt->operands[0]);
    return cast;
}

// The type and the fusing of an assignment follow from its form, so a new form may need a cast to keep them.
static void keep_meaning(Arena *arena, const Program *program, Statement *assignment,
                         const Statement *original) {
    Type type = statement_type(program, original);
    bool fused = statement_is_fused(program, original);
    if (original->pair && pair_type(program, assignment) != pair_type(program, original))
        assignment->pair =
            CLONE(arena, Pair,
                  (&(Pair){assignment->pair->target,
                           value_cast(arena, pair_type(program, original), assignment->pair->value)}));
    const Value *value = assignment->value,
                *term = assignment->update ? NULL : value_added_to(value, assignment->target);
    if (term) {
        assignment->update = OPERATOR_ADD;
        assignment->value = value = term;
    }
    if (fused && statement_type(program, assignment) != type)
        assignment->value = value_operation(
            arena, OPERATOR_MULTIPLY, value_cast(arena, type, value->operands[0]), value->operands[1], NULL);
    else if (statement_type(program, assignment) != type || statement_is_fused(program, assignment) != fused)
        assignment->value = value_cast(arena, type, value);
}

static Block tidy_if(Tidying *tidying, Statement *statement, const Scope *scope) {
    Arena *arena = tidying->context->arena;
    const Statement *inner = statement->body.count == 1 ? statement->body.items[0] : NULL;
    // The outer guard may be what keeps the inner one's lookups in bounds.
    if (inner && inner->kind == STATEMENT_IF && !inner->otherwise.count && !statement->otherwise.count &&
        !(tidying->program->has_lookups && statement_lookups(arena, inner).count)) {
        conditions_add_all(arena, &statement->conditions, inner->conditions);
        statement->body = inner->body;
    }
    if (!prune(tidying, &statement->conditions, scope))
        return statement->otherwise;
    if (!statement->conditions.count || (!statement->body.count && !statement->otherwise.count))
        return statement->body;
    if (!statement->body.count && statement->conditions.count == 1) {
        tidying->again = true;
        return block_guarded(arena,
                             conditions_of(arena, condition_negate(arena, statement->conditions.items[0])),
                             statement->otherwise);
    }
    return block_of(arena, statement);
}

static Block tidy_statement(Rewriter *rewriter, Statement *rebuilt, const Statement *original,
                            const Scope *scope) {
    Tidying *tidying = rewriter->user;
    if (rebuilt->kind == STATEMENT_IF)
        return tidy_if(tidying, rebuilt, scope);
    if (rebuilt->kind == STATEMENT_ASSIGN) {
        keep_meaning(rewriter->arena, tidying->program, rebuilt, original);
        // A copy that lies wholly beyond an edge has become a plain store of zero.
        rebuilt->asynchronous &= !value_is_zero(rebuilt->value) || value_is_zero(original->value);
    }
    bool holds_nothing =
        (rebuilt->kind == STATEMENT_LOOP || rebuilt->kind == STATEMENT_ONCE) && !rebuilt->body.count;
    return holds_nothing ? (Block){0} : block_of(rewriter->arena, rebuilt);
}

Block block_tidy(Context *context, const Program *program, Block block, const Scope *scope) {
    enum { MOST_ROUNDS = 5 };
    Tidying tidying = {context, program, true};
    for (int round = 0; round < MOST_ROUNDS && tidying.again; round++) {
        tidying.again = false;
        block = rewrite_block(&(Rewriter){context->arena, &tidying, .index = tidy_index, .value = tidy_value,
                                          .statement = tidy_statement},
                              block, scope);
    }
    return block;
}

Program *program_tidy(Context *context, const Program *program) {
    program = program->has_lookups ? program_with_lookups_marked(context->arena, program) : program;
    Block body = {0};
    for (int i = 0; i < program->body.count; i++) {
        Block one = block_slice(program->body, i, i + 1);
        block_append(context->arena, &body,
                     map_has(context->untouched, one.items[0]) ? one
                                                               : block_tidy(context, program, one, NULL));
    }
    return program_with_body(context->arena, program, block_slice(body, 0, body.count));
}

Block block_simplify(Arena *arena, Block block, const Scope *scope) {
    return rewrite_block(&(Rewriter){arena, &(Tidying){0}, .index = tidy_index}, block, scope);
}
