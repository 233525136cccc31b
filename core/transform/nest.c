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

// Renames every copy of a loop but the heaviest, or but the one that holds `kept`.
static Block name_copies_of(Step *step, Block block, Name name, Name kept) {
    Arena *arena = step->arena;
    Block loops = block_collect(arena, block, STATEMENT_LOOP), copies = {0};
    int keeper = 0, heaviest = -1;
    for (int i = 0; i < loops.count; i++) {
        if (loops.items[i]->name != name)
            continue;
        int weight = kept ? names_contain(block_names(arena, loops.items[i]->body), kept)
                          : weight_of(step->program, loops.items[i]->body);
        if (weight > heaviest) {
            heaviest = weight;
            keeper = copies.count;
        }
        PUSH(arena, copies, loops.items[i]);
    }
    for (int i = 0; i < copies.count; i++) {
        if (i == keeper)
            continue;
        Name fresh = step_fresh_name(step, "%s_%s", name, i < keeper ? "init" : "out");
        Block renamed =
            block_rename(arena, block_of(arena, copies.items[i]), (Names){.items = &name, .count = 1},
                         (Names){.items = &fresh, .count = 1});
        block = block_splice(arena, block, copies.items[i], 1, renamed);
    }
    return block;
}

static Block name_copies(Step *step, Block block, Name kept) {
    Names names = block_names(step->arena, block), repeated = {0};
    for (int i = 0; i < names.count; i++)
        if (names_find(names, names.items[i]) != i)
            names_add(step->arena, &repeated, names.items[i]);
    for (int i = 0; i < repeated.count; i++)
        block = name_copies_of(step, block, repeated.items[i], kept);
    return block;
}

Block nest_name_copies(Step *step, Block block) {
    return name_copies(step, block, NULL);
}

typedef struct Expansion {
    Name buffer;
    int position;
    LIST(const Index *) indices;
} Expansion;

static Access expand_access(Rewriter *rewriter, Access access, const Scope *scope) {
    (void)scope;
    const Expansion *expansion = rewriter->user;
    if (access.buffer != expansion->buffer)
        return access;
    int added = expansion->indices.count;
    const Index **indices = NEW_ARRAY(rewriter->arena, const Index *, access.rank + added);
    for (int i = 0; i < access.rank + added; i++)
        indices[i] = i < expansion->position           ? access.indices[i]
                     : i < expansion->position + added ? expansion->indices.items[i - expansion->position]
                                                       : access.indices[i - added];
    return (Access){access.buffer, access.rank + added, indices};
}

Block nest_insert_indices(Arena *arena, Block block, Name buffer, int position, const Index *const *indices,
                          int count) {
    Expansion expansion = {buffer, .position = position};
    for (int i = 0; i < count; i++)
        PUSH(arena, expansion.indices, indices[i]);
    return rewrite_block(&(Rewriter){arena, &expansion, .access = expand_access}, block, NULL);
}

const Buffer *nest_expand_buffer(Step *step, const Buffer *buffer, Scopes entries, Block *block) {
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
    *block = nest_insert_indices(arena, *block, buffer->name, first_added, added, count);
    return expanded;
}

static bool is_leaf(const Statement *statement) {
    return statement->kind == STATEMENT_ASSIGN || statement->kind >= STATEMENT_BARRIER;
}

// Counts leaves until `stop` is met. True if it was.
static bool count_leaves(const Statement *statement, const Statement *stop, int *count) {
    if (statement == stop)
        return true;
    *count += is_leaf(statement);
    for (int i = 0; i < statement->body.count + statement->otherwise.count; i++)
        if (count_leaves(i < statement->body.count ? statement->body.items[i]
                                                   : statement->otherwise.items[i - statement->body.count],
                         stop, count))
            return true;
    return false;
}

int nest_leaves_before(const Statement *root, const Statement *inner) {
    int count = 0;
    count_leaves(root, inner, &count);
    return count;
}

int nest_leaves(const Statement *statement) {
    return nest_leaves_before(statement, NULL);
}

// What the block is with only its leaves from `first` up to `end`, and the declarations that those use.
static Block keep_leaves(Arena *arena, Block block, int *seen, int first, int end, Names lifted) {
    Block kept = {0}, result = {0};
    for (int i = 0; i < block.count; i++) {
        const Statement *statement = block.items[i];
        Statement *copy = statement_with_body(arena, statement,
                                              keep_leaves(arena, statement->body, seen, first, end, lifted));
        copy->otherwise = keep_leaves(arena, statement->otherwise, seen, first, end, lifted);
        if (is_leaf(statement)
                ? *seen >= first && *seen < end
                : copy->body.count || copy->otherwise.count || statement->kind == STATEMENT_BUFFER)
            PUSH(arena, kept, copy);
        *seen += is_leaf(statement);
    }
    for (int i = 0; i < kept.count; i++)
        if (kept.items[i]->kind != STATEMENT_BUFFER || (!names_contain(lifted, kept.items[i]->buffer->name) &&
                                                        block_touches(kept, kept.items[i]->buffer->name)))
            PUSH(arena, result, kept.items[i]);
    return block_slice(result, 0, result.count);
}

static int piece_of(const Site *site, const int *cuts, int cut_count) {
    int piece = 0;
    while (piece < cut_count && site->order >= cuts[piece])
        piece++;
    return piece;
}

static bool cut(Step *step, const Statement *root, const Scope *scope, const int *cuts, int cut_count,
                Name kept) {
    Arena *arena = step->arena;
    Sites sites = block_events(arena, step->program, block_of(arena, root), scope);
    Sites spanning = {0};
    Names lifted = {0};
    for (int i = 0; i < sites.count; i++) {
        const Site *later = sites.items[i];
        for (int j = 0; j < i && later->buffer; j++) {
            const Site *earlier = sites.items[j];
            if (earlier->buffer != later->buffer ||
                piece_of(earlier, cuts, cut_count) == piece_of(later, cuts, cut_count))
                continue;
            if (later->declared != scope && !names_contain(lifted, later->buffer->name)) {
                PUSH(arena, lifted, later->buffer->name);
                PUSH(arena, spanning, later);
            }
            Dependences backwards = dependences_between(step->context, later, earlier, scope);
            for (int k = 0; k < backwards.count; k++)
                if (!dependence_may_reverse(step->program, backwards.items[k], step->transform->name))
                    return false;
        }
    }
    Block whole = block_of(arena, root), result = {0};
    for (int i = 0; i < spanning.count; i++) {
        const Buffer *expanded =
            nest_expand_buffer(step, spanning.items[i]->buffer,
                               scope_entries(arena, spanning.items[i]->declared, scope), &whole);
        if (!expanded)
            return false;
        PUSH(arena, result, statement_buffer(arena, expanded));
    }
    for (int piece = 0; piece <= cut_count; piece++)
        block_append(arena, &result,
                     keep_leaves(arena, whole, &(int){0}, piece ? cuts[piece - 1] : 0,
                                 piece < cut_count ? cuts[piece] : INT32_MAX, lifted));
    step_replace(step, root, name_copies(step, result, kept));
    return true;
}

bool nest_cut(Step *step, const Statement *root, const Scope *scope, const int *cuts, int cut_count) {
    return cut(step, root, scope, cuts, cut_count, NULL);
}

// Expands what is declared on the path between two loops, and declares it before the outer one.
static bool clear_declarations(Step *step, Name outer_name, Name inner_name) {
    Arena *arena = step->arena;
    for (;;) {
        Loop outer = step_find_loop(step, outer_name), inner = step_find_loop(step, inner_name);
        const Scope *entry = inner.scope;
        const Statement *declaration = NULL;
        for (; scope_depth(entry) > scope_depth(outer.scope) && !declaration;
             entry = declaration ? entry : entry->parent) {
            Block body = entry->in_otherwise ? entry->statement->otherwise : entry->statement->body;
            for (int i = 0; i < body.count; i++)
                declaration = body.items[i]->kind == STATEMENT_BUFFER ? body.items[i] : declaration;
        }
        if (!declaration)
            return true;
        Block nest = block_splice(arena, block_of(arena, outer.statement), declaration, 1, (Block){0});
        const Buffer *expanded =
            nest_expand_buffer(step, declaration->buffer, scope_entries(arena, entry, outer.scope), &nest);
        if (!expanded)
            return false;
        Block result = block_of(arena, statement_buffer(arena, expanded));
        block_append(arena, &result, nest);
        step_replace(step, outer.statement, result);
    }
}

bool nest_isolate(Step *step, Name outer_name, Name inner_name) {
    Loop outer = step_find_loop(step, outer_name);
    const Statement *inner = program_loop(step->program, inner_name);
    int before = nest_leaves_before(outer.statement, inner), cuts[2] = {before, before + nest_leaves(inner)};
    if (cuts[1] == before)
        return step_refuse(step, "%s holds no statement; simplify() removes it", inner_name);
    return cut(step, outer.statement, outer.scope, cuts, 2, inner_name) &&
           clear_declarations(step, outer_name, inner_name);
}
