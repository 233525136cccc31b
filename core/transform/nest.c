#include "core/transform/nest.h"

#include "core/ir/simplify.h"

Block nest_wrap(Arena *arena, const Scope *entry, Block body) {
    if (!body.count)
        return body;
    Statement *copy = statement_with_body(arena, entry->statement, entry->in_otherwise ? (Block){0} : body);
    copy->otherwise = entry->in_otherwise ? block_slice(body, 0, body.count) : (Block){0};
    return block_of(arena, copy);
}

Block nest_wrap_all(Arena *arena, Scopes entries, Block body) {
    for (int i = entries.count - 1; i >= 0; i--)
        body = nest_wrap(arena, entries.items[i], body);
    return body;
}

Block nest_loop_under_guards(Arena *arena, const Statement *loop, Block body) {
    Conditions outside = {0}, inside = {0};
    while (!binding_is_gpu(loop->binding) && body.count == 1 && body.items[0]->kind == STATEMENT_IF &&
           !body.items[0]->otherwise.count) {
        Conditions conditions = body.items[0]->conditions;
        for (int i = 0; i < conditions.count; i++)
            conditions_add(arena, index_uses(conditions.items[i].index, loop->name) ? &inside : &outside,
                           conditions.items[i]);
        body = body.items[0]->body;
    }
    return block_guarded(
        arena, outside,
        block_of(arena, statement_with_body(arena, loop, block_guarded(arena, inside, body))));
}

// The least of the bounds on upper - lower that pairs of their operands give.
static int64_t most_iterations(Arena *arena, Conditions bounds, Name variable, const Scope *scope) {
    int64_t most = INTEGER_LIMIT;
    for (int i = 0; i < bounds.count; i++)
        for (int j = 0; j < bounds.count; j++)
            if (index_coefficient(bounds.items[i].index, variable) > 0 &&
                index_coefficient(bounds.items[j].index, variable) < 0)
                most = integer_min(most, index_range(index_simplify(arena,
                                                                    index_add(arena, bounds.items[i].index,
                                                                              bounds.items[j].index),
                                                                    scope),
                                                     scope)
                                                 .high +
                                             1);
    return integer_max(most, 1);
}

Statement *nest_constant_extent(Context *context, const Statement *loop, const Scope *scope) {
    Arena *arena = context->arena;
    Statement *copy = statement_with_body(arena, loop, loop->body);
    if (loop_extent(loop) > 0)
        return copy;
    Conditions bounds = loop_bounds_on(arena, loop, index_variable(arena, loop->name));
    Range range = scope_enter(arena, scope, loop)->range;
    int64_t extent = most_iterations(arena, bounds, loop->name, scope);
    // Fixed bounds read better, and are used unless counting from the moving lower bound takes fewer
    // iterations.
    if (range.high - range.low + 1 <= extent) {
        copy->lower = index_constant(arena, range.low);
        extent = range.high - range.low + 1;
    }
    copy->upper = index_offset(arena, copy->lower, extent);
    copy->body = block_guarded(arena, bounds, loop->body);
    return copy;
}

Block nest_duplicate(Step *step, Block block, const char *suffix) {
    Names from = block_names(step->arena, block), to = {0};
    for (int i = 0; i < from.count; i++)
        PUSH(step->arena, to, step_fresh_name(step, "%s%s", from.items[i], suffix));
    return block_rename(step->arena, block, from, to);
}

// Ranks blocks by their deepest statement. One that computes outranks any mere copy, and one that reads
// outranks one that only sets a constant at the same depth.
static int weight_of(const Program *program, Block block) {
    enum { PER_LOOP = 2, COMPUTES = 1000 };
    int weight = 0;
    for (int i = 0; i < block.count; i++) {
        const Statement *statement = block.items[i];
        int inside =
            (int)integer_max(weight_of(program, statement->body), weight_of(program, statement->otherwise));
        if (statement->kind == STATEMENT_ASSIGN) {
            const Value *source = statement_copied(program, statement, true);
            bool stages = source && (program_buffer(program, source->access.buffer)->space ||
                                     program_buffer(program, statement->target.buffer)->space);
            inside = (stages ? 0 : COMPUTES) + (statement->value->kind != VALUE_LITERAL);
        }
        weight = (int)integer_max(weight, inside + (statement->kind == STATEMENT_LOOP ? PER_LOOP : 0));
    }
    return weight;
}

typedef struct Copies {
    Map positions; // of the loops to rename, in `names`
    Names names;
} Copies;

static Block rename_copies(Arena *arena, Block block, const Copies *copies) {
    Block result = {0};
    for (int i = 0; i < block.count; i++) {
        const Statement *statement = block.items[i];
        int position = map_find(copies->positions, statement);
        if (position >= 0) {
            statement = block_rename(arena, block_of(arena, statement),
                                     (Names){.items = &(Name){statement->name}, .count = 1},
                                     (Names){.items = &copies->names.items[position], .count = 1})
                            .items[0];
        } else if (statement->body.count || statement->otherwise.count) {
            Statement *copy =
                statement_with_body(arena, statement, rename_copies(arena, statement->body, copies));
            copy->otherwise = rename_copies(arena, statement->otherwise, copies);
            statement = copy;
        }
        PUSH(arena, result, statement);
    }
    return block_slice(result, 0, result.count);
}

// Renames every copy of a loop but the heaviest, or but the one that holds `kept`.
static Block name_copies_of(Step *step, Block block, Name name, Name kept) {
    Arena *arena = step->arena;
    Block loops = block_collect(arena, block, STATEMENT_LOOP), found = {0};
    int keeper = 0, heaviest = -1;
    for (int i = 0; i < loops.count; i++) {
        if (loops.items[i]->name != name)
            continue;
        int weight = kept ? names_contain(block_names(arena, loops.items[i]->body), kept)
                          : weight_of(step->program, loops.items[i]->body);
        if (weight > heaviest) {
            heaviest = weight;
            keeper = found.count;
        }
        PUSH(arena, found, loops.items[i]);
    }
    Copies copies = {0};
    for (int i = 0; i < found.count; i++)
        if (i != keeper)
            map_add(arena, &copies.positions, found.items[i], i - (i > keeper));
    step_fresh_names(step, arena_format(arena, "%s_init", name), keeper, &copies.names);
    step_fresh_names(step, arena_format(arena, "%s_out", name), found.count - keeper - 1, &copies.names);
    return rename_copies(arena, block, &copies);
}

Block nest_name_copies(Step *step, Block block, Name kept) {
    Names names = block_names(step->arena, block), repeated = {0};
    Map first = {0};
    for (int i = 0; i < names.count; i++)
        if (map_add(step->arena, &first, names.items[i], i) != i)
            names_add(step->arena, &repeated, names.items[i]);
    for (int i = 0; i < repeated.count; i++)
        block = name_copies_of(step, block, repeated.items[i], kept);
    return block;
}

typedef struct Expansion {
    int position;
    LIST(const Index *) indices;
} Expansion;

static Access expand_access(Rewriter *rewriter, Access access, const Scope *scope) {
    (void)scope;
    const Expansions *expansions = rewriter->user;
    int plan = map_find(expansions->buffers, access.buffer);
    if (plan < 0)
        return access;
    const Expansion *expansion = expansions->plans.items[plan];
    int added = expansion->indices.count;
    const Index **indices = NEW_ARRAY(rewriter->arena, const Index *, access.rank + added);
    for (int i = 0; i < access.rank + added; i++)
        indices[i] = i < expansion->position           ? access.indices[i]
                     : i < expansion->position + added ? expansion->indices.items[i - expansion->position]
                                                       : access.indices[i - added];
    return (Access){access.buffer, access.rank + added, indices};
}

static void plan_insertion(Arena *arena, Expansions *expansions, Name buffer, int position,
                           const Index *const *indices, int count) {
    Expansion *expansion = CLONE(arena, Expansion, &(Expansion){.position = position});
    for (int i = 0; i < count; i++)
        PUSH(arena, expansion->indices, indices[i]);
    map_add(arena, &expansions->buffers, buffer, expansions->plans.count);
    PUSH(arena, expansions->plans, expansion);
}

Block nest_expand(Arena *arena, Expansions *expansions, Block block) {
    return expansions->plans.count
               ? rewrite_block(&(Rewriter){arena, expansions, .access = expand_access}, block, NULL)
               : block;
}

Block nest_insert_indices(Arena *arena, Block block, Name buffer, int position, const Index *const *indices,
                          int count) {
    Expansions one = {0};
    plan_insertion(arena, &one, buffer, position, indices, count);
    return nest_expand(arena, &one, block);
}

const Buffer *nest_plan_expansion(Step *step, Expansions *expansions, const Buffer *buffer, Scopes entries) {
    Arena *arena = step->arena;
    Buffer *expanded = CLONE(arena, Buffer, buffer);
    const Index *added[MAX_RANK];
    int first_added = buffer_hidden_rank(buffer), count = 0;
    for (int i = 0; i < entries.count; i++) {
        const Scope *entry = entries.items[i];
        if (!entry->variable)
            continue;
        bool counted = loop_extent(entry->statement) > 0;
        int64_t extent = counted ? loop_extent(entry->statement) : entry->range.high - entry->range.low + 1;
        if (expanded->rank == MAX_RANK ||
            integer_multiply(buffer_elements(expanded), extent) > MAX_INDEX_CONSTANT) {
            step_refuse(step, "%s would need a copy for each iteration of %s, which is too many",
                        buffer->name, entry->variable);
            return NULL;
        }
        int position = first_added + count;
        for (int dimension = expanded->rank++; dimension > position; dimension--)
            expanded->shape[dimension] = expanded->shape[dimension - 1];
        expanded->shape[position] = extent;
        const Index *first = counted ? entry->statement->lower : index_constant(arena, entry->range.low);
        added[count++] = index_subtract(arena, index_variable(arena, entry->variable), first);
    }
    plan_insertion(arena, expansions, buffer->name, first_added, added, count);
    return expanded;
}

const Buffer *nest_expand_buffer(Step *step, const Buffer *buffer, Scopes entries, Block *block) {
    Expansions one = {0};
    const Buffer *expanded = nest_plan_expansion(step, &one, buffer, entries);
    *block = nest_expand(step->arena, &one, *block);
    return expanded;
}
