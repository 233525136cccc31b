// What tidying leaves alone because it would take away a name or change an extent.
#include "core/analysis/index_tests.h"
#include "core/rewrite/transform.h"

// Turns each guard on the whole body that compares the loop's variable with a constant into a bound.
static void absorb_guard(Arena *arena, Statement *loop) {
    const Statement *guard = loop->body.count == 1 ? loop->body.items[0] : NULL;
    for (int i = 0;
         guard && guard->kind == STATEMENT_IF && !guard->otherwise.count && i < guard->conditions.count;
         i++) {
        Condition condition = guard->conditions.items[i];
        int64_t weight = condition.index->count == 1 ? index_coefficient(condition.index, loop->name) : 0;
        if (integer_abs(weight) != 1 || condition.relation == RELATION_NON_ZERO)
            continue;
        int64_t edge = -weight * condition.index->constant;
        if (weight > 0 || condition.relation == RELATION_ZERO)
            loop->lower = index_max(arena, loop->lower, index_constant(arena, edge));
        if (weight < 0 || condition.relation == RELATION_ZERO)
            loop->upper = index_min(arena, loop->upper, index_constant(arena, edge + 1));
    }
}

// The buffers that an output depends on, through any number of others. Temporaries that only feed each other,
// as the place of a maximum that nobody asked for does, are not among them.
static Map find_live(Arena *arena, Sites sites) {
    Map live = {0};
    for (int count = -1; count != live.count;) {
        count = live.count;
        for (int i = sites.count - 1; i >= 0; i--) {
            const Site *site = sites.items[i];
            if (site->buffer->role != ROLE_TEMPORARY || site->statement->pair || site->is_lookup ||
                map_has(live, site->statement->target.buffer))
                map_add(arena, &live, site->access.buffer, i);
        }
    }
    return live;
}

static Block simplify_statement(Rewriter *rewriter, Statement *rebuilt, const Statement *original,
                                const Scope *scope) {
    if (original->kind == STATEMENT_BUFFER || original->kind == STATEMENT_ASSIGN) {
        Name name = original->kind == STATEMENT_BUFFER ? original->buffer->name : original->target.buffer;
        return map_has(*(Map *)rewriter->user, name) ? block_of(rewriter->arena, rebuilt) : (Block){0};
    }
    bool in_instruction = scope_find_binding(scope, binding_is_indivisible) != NULL;
    if (original->kind != STATEMENT_LOOP || original->spread || in_instruction ||
        (original->binding && original->binding != BINDING_UNROLL))
        return block_of(rewriter->arena, rebuilt);
    absorb_guard(rewriter->arena, rebuilt);
    if (loop_extent(rebuilt) == 1)
        return block_replace_variable(rewriter->arena, rebuilt->body, rebuilt->name, rebuilt->lower);
    return loop_extent(rebuilt) == 0 ? (Block){0} : block_of(rewriter->arena, rebuilt);
}

static const Value *test_indices(Rewriter *rewriter, const Value *rebuilt, const Value *original,
                                 const Scope *scope) {
    (void)original;
    const Step *step = rewriter->user;
    Conditions conditions;
    bool is_negated;
    if (rebuilt->kind != VALUE_OPERATION || rebuilt->operation != OPERATOR_SELECT ||
        !test_as_conditions(step->arena, step->program, rebuilt->operands[0], scope, &conditions,
                            &is_negated))
        return rebuilt;
    const Value *guarded = value_guarded(step->arena, conditions, rebuilt->operands[1 + is_negated],
                                         rebuilt->operands[2 - is_negated]);
    // The test's cast may be what sets the type of the whole expression.
    return value_type(step->program, guarded, TYPE_I8) == value_type(step->program, rebuilt, TYPE_I8)
               ? guarded
               : rebuilt;
}

// Whether a dimension can go: it has one element, in a temporary that is laid out plainly.
static bool is_spare(const Buffer *buffer, int dimension) {
    return buffer->shape[dimension] == 1 && !buffer->extents[dimension] && buffer->role == ROLE_TEMPORARY &&
           !buffer_hidden_rank(buffer) && !buffer->padding && !buffer->swizzled &&
           buffer->space != SPACE_FRAGMENT;
}

static Access squeeze_access(Rewriter *rewriter, Access access, const Scope *scope) {
    (void)scope;
    const Buffer *buffer = program_buffer(((const Step *)rewriter->user)->program, access.buffer);
    Indices kept = {0};
    for (int i = 0; i < access.rank; i++)
        if (!is_spare(buffer, i))
            PUSH(rewriter->arena, kept, access.indices[i]);
    return (Access){access.buffer, kept.count, kept.items};
}

static Block squeeze_declaration(Rewriter *rewriter, Statement *rebuilt, const Statement *original,
                                 const Scope *scope) {
    (void)scope;
    if (original->kind == STATEMENT_BUFFER) {
        Buffer *squeezed = CLONE(rewriter->arena, Buffer, original->buffer);
        squeezed->rank = 0;
        for (int i = 0; i < original->buffer->rank; i++)
            if (!is_spare(original->buffer, i))
                buffer_copy_extent(squeezed, squeezed->rank++, original->buffer, i);
        for (int i = squeezed->rank; i < original->buffer->rank; i++)
            buffer_set_extent(squeezed, i, NULL, 0);
        // Its shape no longer follows its source's, so it is a temporary like any other.
        squeezed->source = squeezed->rank == original->buffer->rank ? squeezed->source : NULL;
        rebuilt->buffer = squeezed;
    }
    return block_of(rewriter->arena, rebuilt);
}

static bool apply(Step *step) {
    bool squeezes = false;
    if (!step_flag(step, "squeeze", &squeezes))
        return false;
    step->program =
        program_with_body(step->arena, step->program,
                          rewrite_block(&(Rewriter){step->arena, step, .value = test_indices,
                                                    .access = squeezes ? squeeze_access : NULL,
                                                    .statement = squeezes ? squeeze_declaration : NULL},
                                        step->program->body, NULL));
    for (int64_t size = -1; size != block_size(step->program->body);) {
        size = block_size(step->program->body);
        Map live = find_live(step->arena, program_sites(step->arena, step->program));
        Block body = rewrite_block(&(Rewriter){step->arena, &live, .statement = simplify_statement},
                                   step->program->body, NULL);
        step->program = program_with_body(step->arena, step->program, body);
    }
    return true;
}

const Transform transform_simplify = {
    .name = "simplify",
    .signature = "simplify{squeeze=}",
    .summary = "Remove loops of one iteration or none, and temporaries that no output depends on.",
    .description = "It also turns a guard against a constant into the loop's bound, and a `select` whose "
                   "test depends only on indices into one that tests them directly. With `squeeze=true`, "
                   "temporaries lose their dimensions of one element. Bound loops are left as "
                   "they are. Indices and dead guards need no step: every step simplifies those.",
    .example = "use(\"matmul\", {K=8})\nsplit(\"k\", 8)\nsimplify()",
    .options = {"squeeze"},
    .apply = apply,
};
