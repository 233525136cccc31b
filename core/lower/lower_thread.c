// Lowers a launch's control flow to that of one thread. A bound loop becomes a number computed from the
// block's or the thread's, and a statement outside an axis's loops runs only where what is left of that
// number is 0.
#include "core/analysis/fragments.h"
#include "core/ir/simplifier.h"
#include "core/lower/lowering.h"
#include "core/lower/unrolling.h"

// Where in the block a statement is: along each axis, the part of the thread's position that no loop has
// taken.
typedef struct Position {
    const Scope *scope;
    const Index *unclaimed[3];
    bool in_phase;
} Position;

static void lower_block(Lowering *lowering, Block block, Position position);

// Defines a bound loop's variable from a position on its axis, and returns what is left of that position.
static const Index *claim_position(Lowering *lowering, const Statement *loop, const Index *position,
                                   const Scope *scope) {
    Arena *arena = lowering->arena;
    int64_t stride = loop_axis_stride(loop);
    const Index *offset = index_simplify(arena, index_quotient(arena, position, stride), scope);
    lowering_define(lowering, loop->name, index_add(arena, loop->lower, offset), scope);
    return index_simplify(arena, index_remainder(arena, position, stride), scope);
}

static void lower_thread_loop(Lowering *lowering, const Statement *loop, Position position,
                              bool needs_group) {
    Arena *arena = lowering->arena;
    Nodes *outer = lowering->nodes;
    const Index **unclaimed = &position.unclaimed[binding_axis(loop->binding)];
    Condition takes_part =
        condition_less(arena, *unclaimed, index_constant(arena, loop_extent(loop) * loop_axis_stride(loop)));
    if (condition_truth(takes_part, position.scope) != TRUTH_ALWAYS)
        lowering_enter_if(lowering,
                          conditions_of(arena, condition_simplify(arena, takes_part, position.scope)),
                          position.scope);
    else if (needs_group)
        lowering_enter_group(lowering,
                             arena_format(arena, "%s @ %s", loop->name, binding_name(loop->binding)),
                             position.scope);
    const Layout *shared = binding_is_warp(loop->binding)
                               ? NULL
                               : lane_loop_sharing(arena, lowering->placement, loop, position.scope);
    *unclaimed = claim_position(
        lowering, loop, shared ? layout_first_holder(arena, shared, *unclaimed) : *unclaimed, position.scope);
    // Once ptxas sees that a warp's lanes agree on their warpgroup, it keeps the descriptors of its tiles in
    // uniform registers. That counts where arithmetic on the lanes competes with the wgmmas for issue slots.
    // A lone warpgroup's number must stay a constant, since it may index registers.
    ((Node *)lowering->nodes->items[lowering->nodes->count - 1])->is_broadcast =
        loop->binding == BINDING_WARPGROUP && loop_extent(loop) > 1 &&
        lowering->placement->shares_fragments && block_binds(loop->body, binding_is_instruction);
    position.scope = scope_enter(arena, position.scope, loop);
    lower_lane_partials(lowering, loop, position.scope);
    const Statement *inner = loop->body.count == 1 ? loop->body.items[0] : NULL;
    if (inner && inner->kind == STATEMENT_LOOP && binding_is_thread(inner->binding))
        lower_thread_loop(lowering, inner, position, false);
    else
        lower_block(lowering, loop->body, position);
    lower_lane_totals(lowering, loop, position.scope);
    lowering->nodes = outer;
}

static void lower_phase(Lowering *lowering, const Statement *root, const Scope *scope) {
    Arena *arena = lowering->arena;
    int position_of_phase = map_find(lowering->events, root);
    // A nest that holds no access does nothing.
    if (position_of_phase < 0)
        return;
    const Phase *phase = lowering->region->events.items[position_of_phase].phase;
    if (lower_scan(lowering, phase, scope))
        return;
    Position position = {.scope = scope, .in_phase = true};
    const Index *thread = index_variable(arena, thread_variable()), *rest = thread;
    for (int axis = 0; axis < 3; axis++) {
        position.unclaimed[axis] =
            index_simplify(arena, index_remainder(arena, rest, phase->shape[axis]), scope);
        rest = index_quotient(arena, rest, phase->shape[axis]);
    }
    int substitute_count = lowering->substitutes.count;
    lower_partial_results(lowering, phase, scope);
    Nodes *outer = lowering->nodes;
    lowering->line = root->line;
    bool is_whole_block = phase->threads == lowering->region->threads;
    if (!is_whole_block)
        lowering_enter_if(
            lowering,
            conditions_of(arena, condition_less(arena, thread, index_constant(arena, phase->threads))),
            scope);
    lower_thread_loop(lowering, root, position, is_whole_block);
    lowering->nodes = outer;
    lower_combining(lowering, phase, scope);
    lowering->substitutes.count = substitute_count;
}

static void lower_plain_loop(Lowering *lowering, const Statement *loop, Position position) {
    const Scope *outer = position.scope;
    int64_t unrolling = lowering->is_in_multiplies
                            ? loop_extent(loop)
                            : loop_unrolling(lowering->arena, lowering->placement, loop);
    Block in_flight = lowering->is_in_multiplies ? (Block){0} : lower_overlap_start(lowering, loop, outer);
    lower_stream_start(lowering, loop, outer);
    // Copies of a loop that only starts asynchronous work would gain nothing.
    if (!unrolling && (loop->binding == BINDING_STREAM || in_flight.count))
        unrolling = 1;
    OpenLoop open = lowering_start_loop(lowering, loop, unrolling, outer);
    position.scope = scope_enter(lowering->arena, outer, loop);
    lower_block(lowering, loop->body, position);
    lower_stream_pass_end(lowering, loop, position.scope);
    lowering_end_loop(lowering, open);
    lower_overlap_end(lowering, loop, in_flight, outer);
    lower_stream_end(lowering, loop, outer);
}

static bool only_starts_copies(Nodes nodes) {
    bool does = true;
    for (int i = 0; i < nodes.count && does; i++) {
        const Node *node = nodes.items[i];
        does = node->kind == NODE_ASYNCHRONOUS_COPY ||
               ((node->kind == NODE_IF || node->kind == NODE_LOOP || node->kind == NODE_GROUP ||
                 node->kind == NODE_DEFINE) &&
                only_starts_copies(node->body) && only_starts_copies(node->otherwise));
    }
    return does;
}

// A branch round copies that stand among unrolled arithmetic would cut that into pieces, and ptxas would work
// out its addresses again in each.
static bool is_better_as_predicate(const Lowering *lowering, const Node *guard) {
    const Scope *phase = scope_phase_root(guard->scope);
    return phase && !phase->statement->spread && lowering->unrolled.count && !guard->otherwise.count &&
           only_starts_copies(guard->body);
}

// The tests of unrolled loops' variables stay a branch inside, which the compiler removes.
static void make_predicate(Lowering *lowering, Node *guard) {
    Conditions open = {0}, known = {0};
    for (int i = 0; i < guard->conditions.count; i++) {
        Conditions *sort =
            index_uses_any(guard->conditions.items[i].index, lowering->unrolled) ? &known : &open;
        PUSH(lowering->arena, *sort, guard->conditions.items[i]);
    }
    if (!open.count)
        return;
    if (known.count) {
        Node *inner = CLONE(lowering->arena, Node, guard);
        inner->conditions = known;
        guard->body = (Nodes){0};
        PUSH(lowering->arena, guard->body, inner);
    }
    guard->conditions = open;
    guard->is_predicate = true;
}

// A mask on a fragment is one test for each register. It is written as what they all share against what
// unrolling makes a constant, since NVRTC would add each constant to the shared part anew. The names of the
// two sides are added to the scope.
static Conditions share_mask(Lowering *lowering, const Statement *guard, const Scope **scope) {
    Arena *arena = lowering->arena;
    const Statement *masked = guard->body.count == 1 ? guard->body.items[0] : guard;
    if (masked->kind != STATEMENT_ASSIGN || masked->value->kind != VALUE_LITERAL ||
        guard->conditions.count != 1 ||
        program_buffer(lowering->program, masked->target.buffer)->space != SPACE_FRAGMENT)
        return guard->conditions;
    Condition mask = guard->conditions.items[0];
    const Index *own = index_offset(arena, index_terms_using(arena, mask.index, lowering->unrolled),
                                    mask.index->constant),
                *sides[] = {index_subtract(arena, mask.index, own), index_scale(arena, own, -1)};
    if (sides[0]->count < 2 || !own->count)
        return guard->conditions;
    for (int i = 0; i < 2; i++) {
        Name name = lowering_fresh_name(lowering, masked->target.buffer, i ? "place" : "reach");
        Range range = index_range(sides[i], *scope);
        lowering_define(lowering, name, sides[i], *scope);
        *scope = scope_enter(arena, *scope,
                             statement_loop(arena, name, index_constant(arena, range.low),
                                            index_constant(arena, range.high + 1), (Block){0}));
        sides[i] = index_variable(arena, name);
    }
    return conditions_of(arena,
                         condition_new(arena, index_subtract(arena, sides[0], sides[1]), mask.relation));
}

static void lower_if(Lowering *lowering, const Statement *statement, Position position) {
    const Scope *scope = position.scope;
    const Scope *tested = scope;
    Conditions conditions = share_mask(lowering, statement, &tested);
    Node *node = lowering_add(lowering, NODE_IF, tested);
    node->conditions = conditions;
    Nodes *outer = lowering_enter(lowering, &node->body);
    position.scope = scope_enter(lowering->arena, scope, statement);
    lower_block(lowering, statement->body, position);
    lowering_enter(lowering, &node->otherwise);
    position.scope = scope_enter_otherwise(lowering->arena, scope, statement);
    lower_block(lowering, statement->otherwise, position);
    if (is_better_as_predicate(lowering, node))
        make_predicate(lowering, node);
    lowering->nodes = outer;
}

static bool holds_prefetch(const Lowering *lowering, const Storage *storage) {
    bool is_in_loop = false,
         are_all_guarded = storage->space == SPACE_REGISTER &&
                           storage->bytes <= (int64_t)MAX_THREAD_REGISTERS * REGISTER_BYTES;
    for (const Scope *entry = storage->scope; entry != lowering->region->scope && entry;
         entry = entry->parent)
        is_in_loop |= entry->variable && !binding_is_gpu(entry->statement->binding);
    for (int i = 0; i < storage->events.count && is_in_loop && are_all_guarded; i++) {
        const Event *event = storage->events.items[i];
        bool is_guarded = !event->site->writes;
        for (const Scope *entry = event->uniform; scope_depth(entry) > scope_depth(storage->scope);
             entry = entry->parent)
            is_guarded |= entry->conditions.count > 0;
        are_all_guarded = is_guarded;
    }
    return is_in_loop && are_all_guarded;
}

static void lower_statement(Lowering *lowering, const Statement *statement, Position position) {
    lowering->line = statement->line;
    switch (statement->kind) {
    case STATEMENT_LOOP:
        if (binding_is_thread(statement->binding) && position.in_phase)
            lower_thread_loop(lowering, statement, position, true);
        else if (binding_is_thread(statement->binding))
            lower_phase(lowering, statement, position.scope);
        else if (statement->binding == BINDING_INSTRUCTION)
            lower_instruction(lowering, statement, position.scope);
        else if (statement->binding == BINDING_TMA)
            lower_transfer(lowering, statement, position.scope);
        else if (statement->binding != BINDING_VECTOR || !lower_vector(lowering, statement, position.scope))
            lower_plain_loop(lowering, statement, position);
        break;
    case STATEMENT_IF:
        lower_if(lowering, statement, position);
        break;
    case STATEMENT_ASSIGN:
        lower_assignment(lowering, statement, position.scope);
        break;
    case STATEMENT_BUFFER: {
        const LoweredArray *array =
            lowering->arrays[map_find(lowering->program->positions, statement->buffer->name)];
        if (array && array->space == SPACE_REGISTER) {
            Node *declaration = lowering_add(lowering, NODE_DECLARE, position.scope);
            declaration->array = array;
            declaration->is_prefetch =
                holds_prefetch(lowering, placement_storage(lowering->placement, statement->buffer->name));
        }
        break;
    }
    case STATEMENT_BARRIER:
        if (multiplies_read_plain_writes(lowering))
            lowering_synchronise(lowering, NODE_FENCE, QUEUE_STORES, 0, position.scope);
        lowering_add(lowering, NODE_BARRIER, position.scope)->is_within_warps =
            lowering->is_within_warps[map_find(lowering->events, statement)];
        break;
    case STATEMENT_COMMIT:
        lowering_synchronise(lowering, NODE_COMMIT, QUEUE_COPIES, 0, position.scope);
        break;
    case STATEMENT_WAIT:
        lowering_synchronise(lowering, NODE_WAIT, QUEUE_COPIES, statement->pending_groups, position.scope);
        break;
    case STATEMENT_ONCE:
        break; // It is always on the host.
    }
}

// Whether a statement is run whole by one thread of those that reach it.
static bool runs_on_one_thread(const Lowering *lowering, const Statement *statement) {
    if (statement->kind == STATEMENT_ASSIGN)
        return !lowering_event(lowering, statement)->is_collective;
    if (statement->kind == STATEMENT_LOOP &&
        (binding_is_thread(statement->binding) || binding_is_tma(statement->binding)))
        return false;
    for (int i = 0; i < statement->body.count + statement->otherwise.count; i++) {
        const Statement *inner = i < statement->body.count
                                     ? statement->body.items[i]
                                     : statement->otherwise.items[i - statement->body.count];
        if (inner->kind != STATEMENT_BUFFER && !runs_on_one_thread(lowering, inner))
            return false;
    }
    return statement->kind == STATEMENT_LOOP || statement->kind == STATEMENT_IF;
}

static void lower_multiplies(Lowering *lowering, Block group, Position position) {
    lower_multiplies_start(lowering, group, position.scope);
    for (int i = 0; i < group.count; i++)
        lower_statement(lowering, group.items[i], position);
    lower_multiplies_end(lowering, group, position.scope);
}

static void lower_block(Lowering *lowering, Block block, Position position) {
    Arena *arena = lowering->arena;
    Conditions chosen = {0};
    Position alone = position;
    for (int axis = 0; axis < 3; axis++) {
        Condition first = condition_new(arena, position.unclaimed[axis], RELATION_ZERO);
        if (condition_truth(first, position.scope) != TRUTH_ALWAYS)
            conditions_add(arena, &chosen, first);
        alone.unclaimed[axis] = index_constant(arena, 0);
    }
    for (int i = 0; i < block.count;) {
        int multiplies = lowering->is_in_multiplies
                             ? 0
                             : multiplies_at_start(lowering, block_slice(block, i, block.count));
        if (multiplies) {
            lower_multiplies(lowering, block_slice(block, i, i + multiplies), position);
            i += multiplies;
            continue;
        }
        if (!chosen.count || !runs_on_one_thread(lowering, block.items[i])) {
            lower_statement(lowering, block.items[i++], position);
            continue;
        }
        lowering->line = block.items[i]->line;
        Nodes *outer = lowering_enter_if(lowering, chosen, position.scope);
        for (; i < block.count && runs_on_one_thread(lowering, block.items[i]); i++)
            lower_statement(lowering, block.items[i], alone);
        lowering->nodes = outer;
    }
    lower_slots_end(lowering, block, position.scope);
}

// As claim_position, for the block loop at a position in the launch's nest. The loops further in on its axis
// may follow run-time sizes.
static const Index *claim_block(Lowering *lowering, Scopes nest, int depth, const Index *position,
                                const Scope *scope) {
    Arena *arena = lowering->arena;
    const Statement *loop = nest.items[depth]->statement;
    const Index *stride = index_constant(arena, 1);
    for (int i = depth + 1; i < nest.count; i++) {
        const Statement *inner = nest.items[i]->statement;
        if (inner->kind == STATEMENT_LOOP && inner->binding == loop->binding)
            stride = index_multiply(arena, stride, index_subtract(arena, inner->upper, inner->lower));
    }
    if (index_is_constant(stride))
        return claim_position(lowering, loop, position, scope);
    lowering_define(lowering, loop->name, index_add(arena, loop->lower, index_ratio(arena, position, stride)),
                    scope);
    const Index *offset = index_subtract(arena, index_variable(arena, loop->name), loop->lower);
    return index_subtract(arena, position, index_multiply(arena, offset, stride));
}

void lower_thread(Lowering *lowering) {
    Arena *arena = lowering->arena;
    const Region *region = lowering->region;
    const Scope *scope = scope_declare(arena, region->host, thread_variable(), region->threads);
    const Index *unclaimed[3], *zero = index_constant(arena, 0);
    for (int axis = 0; axis < 3; axis++) {
        unclaimed[axis] = index_variable(arena, block_variable(axis));
        scope = scope_declare(arena, scope, block_variable(axis), region->grid[axis]);
    }
    Scopes entries = scope_entries(arena, region->scope, region->host);
    for (int i = 0; i < entries.count; i++) {
        const Statement *statement = entries.items[i]->statement;
        lowering->line = statement->line;
        if (statement->kind == STATEMENT_LOOP)
            unclaimed[binding_axis(statement->binding)] =
                claim_block(lowering, entries, i, unclaimed[binding_axis(statement->binding)], scope);
        else
            lowering_enter_if(lowering, statement->conditions, scope);
        scope = scope_enter(arena, scope, statement);
    }
    scope = lower_rings_start(lowering, scope);
    lower_block(lowering, region->body,
                (Position){scope, .unclaimed = {index_variable(arena, thread_variable()), zero, zero}});
    lower_rings_end(lowering, scope);
}
