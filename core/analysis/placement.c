#include "core/analysis/placement.h"

enum { SHARED_ALIGNMENT = 16, SWIZZLED_ALIGNMENT = 128 };

int binding_axis(Binding binding) {
    if (binding == BINDING_WARP)
        return 1;
    return (int)binding - (binding_is_block(binding) ? BINDING_BLOCK_X : BINDING_THREAD_X);
}

// The largest product of extents bound like `binding` along any path into the block.
static int64_t axis_extent(Block block, Binding binding) {
    int64_t largest = 1;
    for (int i = 0; i < block.count; i++) {
        const Statement *statement = block.items[i];
        int64_t extent =
            integer_max(axis_extent(statement->body, binding), axis_extent(statement->otherwise, binding));
        if (statement->kind == STATEMENT_LOOP && statement->binding == binding)
            extent = integer_multiply(extent, integer_max(1, loop_extent(statement)));
        largest = integer_max(largest, extent);
    }
    return largest;
}

int64_t loop_axis_stride(const Statement *loop) {
    return axis_extent(loop->body, loop->binding);
}

Phase phase_of(const Statement *root) {
    Block block = {.items = &root, .count = 1};
    Phase phase = {.root = root, .threads = 1};
    for (int axis = 0; axis < 3; axis++)
        phase.shape[axis] = axis_extent(block, (Binding)(BINDING_THREAD_X + axis));
    if (block_binds(block, binding_is_warp)) {
        phase.shape[0] = integer_max(phase.shape[0], WARP_SIZE);
        phase.shape[1] = integer_multiply(phase.shape[1], axis_extent(block, BINDING_WARP));
    }
    for (int axis = 0; axis < 3; axis++)
        phase.threads = integer_multiply(phase.threads, phase.shape[axis]);
    return phase;
}

const Scope *scope_phase_root(const Scope *scope) {
    const Scope *root = NULL;
    for (; (scope = scope_find_binding(scope, binding_is_thread)); scope = scope->parent)
        root = scope;
    return root;
}

Scopes scope_thread_loops(Arena *arena, const Scope *scope, const Scope *outer) {
    Scopes entries = scope_entries(arena, scope, outer), loops = {0};
    for (int axis = 2; axis >= 0; axis--) {
        for (int i = 0; i < entries.count; i++) {
            const Scope *entry = entries.items[i];
            if (entry->variable && binding_is_thread(entry->statement->binding) &&
                binding_axis(entry->statement->binding) == axis)
                PUSH(arena, loops, entry);
        }
    }
    return loops;
}

int64_t phase_weight(const Phase *phase, const Statement *loop) {
    int64_t weight = loop_axis_stride(loop);
    for (int axis = 0; axis < binding_axis(loop->binding); axis++)
        weight = integer_multiply(weight, phase->shape[axis]);
    return weight;
}

static const Index *thread_in_phase(Arena *arena, const Phase *phase, const Scope *scope,
                                    bool first_of_group) {
    const Index *thread = index_constant(arena, 0);
    for (; (scope = scope_find_binding(scope, binding_is_thread)); scope = scope->parent) {
        const Statement *loop = scope->statement;
        if (!first_of_group || !loop->reduce)
            thread = index_add_scaled(arena, thread, phase_weight(phase, loop),
                                      index_subtract(arena, index_variable(arena, loop->name), loop->lower));
    }
    return thread;
}

const Index *scope_thread(Arena *arena, const Scope *scope) {
    const Scope *root = scope_phase_root(scope);
    if (!root)
        return index_constant(arena, 0);
    Phase phase = phase_of(root->statement);
    return thread_in_phase(arena, &phase, scope, false);
}

bool statement_needs_host(const Statement *statement) {
    return statement->kind == STATEMENT_ONCE ||
           block_binds((Block){.items = &statement, .count = 1}, binding_is_block);
}

bool statement_runs_on_host(const Statement *statement) {
    return statement_needs_host(statement) &&
           !(statement->kind == STATEMENT_LOOP && binding_is_block(statement->binding));
}

bool region_is_once(const Region *region) {
    const Scope *outermost = region->host;
    while (outermost && outermost->parent)
        outermost = outermost->parent;
    return outermost && outermost->statement->kind == STATEMENT_ONCE;
}

// Whether the reduction loop `entry` carries a dependence on the site's buffer.
static bool reduces_over(Context *context, const Program *program, const Scope *entry, const Site *site) {
    if (!entry->statement->reduce || scope_depth(site->declared) >= entry->depth)
        return false;
    Dependences carried = dependences_carried(context, program, entry->statement, entry->parent);
    for (int i = 0; i < carried.count; i++)
        if (carried.items[i].first->buffer == site->buffer)
            return true;
    return false;
}

// Whether each thread can keep one partial result for the site until its phase ends.
static bool can_combine_at_end(Arena *arena, const Event *event, const Event *other) {
    const Site *site = other->site;
    if (!site->writes || site->statement->update != event->site->statement->update ||
        scope_depth(site->declared) > scope_depth(event->uniform))
        return false;
    Scopes entries = scope_entries(arena, site->scope, event->uniform);
    int64_t threads = 1;
    for (int i = 0; i < entries.count; i++) {
        const Statement *loop = entries.items[i]->variable ? entries.items[i]->statement : NULL;
        if (loop && binding_is_thread(loop->binding))
            threads = integer_multiply(threads, loop_extent(loop));
        bool names_group =
            loop && binding_is_thread(loop->binding) && !loop->reduce && index_is_constant(loop->lower);
        for (int dimension = 0; loop && !names_group && dimension < site->access.rank; dimension++)
            if (index_uses(site->access.indices[dimension], loop->name))
                return false;
    }
    return threads == event->phase->threads && scope_find_binding(site->scope, binding_is_thread) ==
                                                   scope_find_binding(event->site->scope, binding_is_thread);
}

static void classify_reduction(Context *context, const Program *program, Region *region, Event *event) {
    const Site *site = event->site;
    for (const Scope *entry = site->scope; (entry = scope_find_binding(entry, binding_is_gpu));
         entry = entry->parent) {
        if (!reduces_over(context, program, entry, site))
            continue;
        if (binding_is_block(entry->statement->binding))
            event->atomic = true;
        else
            event->combining = COMBINING_AT_END;
    }
    for (int i = 0; i < region->events.count && event->combining == COMBINING_AT_END; i++) {
        const Event *other = &region->events.items[i];
        if (other->phase == event->phase && other->site->buffer == site->buffer &&
            !can_combine_at_end(context->arena, event, other))
            event->combining = COMBINING_ATOMIC;
    }
    event->atomic |= event->combining == COMBINING_ATOMIC;
    if (event->combining == COMBINING_AT_END)
        event->thread = thread_in_phase(context->arena, event->phase, site->scope, true);
}

static void add_events(Context *context, const Program *program, Region *region) {
    Arena *arena = context->arena;
    Sites sites = block_events(arena, program, region->body, region->scope);
    Names declared = block_names(arena, region->body);
    for (int i = 0; i < sites.count; i++) {
        Site *site = CLONE(arena, Site, sites.items[i]);
        // The walk cannot tell a buffer declared in the block's body from one declared outside the launch.
        if (site->buffer && site->declared == region->scope && !names_contain(declared, site->buffer->name))
            site->declared = region->host;
        const Scope *root = scope_phase_root(site->home);
        Event event = {.site = site, .uniform = root ? root->parent : site->home};
        if (root && (!region->phases.count ||
                     region->phases.items[region->phases.count - 1]->root != root->statement)) {
            Phase phase = phase_of(root->statement);
            PUSH(arena, region->phases, CLONE(arena, Phase, &phase));
        }
        event.phase = root ? region->phases.items[region->phases.count - 1] : NULL;
        event.thread =
            root ? thread_in_phase(arena, event.phase, site->home, false) : index_constant(arena, 0);
        // Any lane of the warp may be the one through which an instruction touches an element.
        if (scope_find_binding(site->home, binding_is_instruction)) {
            site->scope = scope_declare(arena, site->scope, name_of("its lane"), WARP_SIZE);
            event.thread = index_add(arena, event.thread, index_variable(arena, site->scope->variable));
        }
        PUSH(arena, region->events, event);
    }
    for (int i = 0; i < region->events.count; i++)
        if (region->events.items[i].site->writes && region->events.items[i].site->statement->update)
            classify_reduction(context, program, region, &region->events.items[i]);
}

static void add_region(Context *context, Placement *placement, Block statements, const Scope *host) {
    Region region = {.statements = statements,
                     .host = host,
                     .scope = host,
                     .body = statements,
                     .block = {1, 1, 1},
                     .threads = 1};
    for (int axis = 0; axis < 3; axis++)
        region.grid[axis] = axis_extent(statements, (Binding)(BINDING_BLOCK_X + axis));
    while (region.body.count == 1 && statement_needs_host(region.body.items[0]) &&
           !region.body.items[0]->otherwise.count) {
        region.scope = scope_enter(context->arena, region.scope, region.body.items[0]);
        region.body = region.body.items[0]->body;
    }
    add_events(context, placement->program, &region);
    for (int i = 0; i < region.phases.count; i++) {
        // Among equals, the user's own loops give the block its shape, and a spread copy does not.
        const Phase *phase = region.phases.items[i];
        if (phase->threads < region.threads || (phase->threads == region.threads && phase->root->spread))
            continue;
        region.threads = phase->threads;
        for (int axis = 0; axis < 3; axis++)
            region.block[axis] = phase->shape[axis];
    }
    if (block_collect(context->arena, statements, STATEMENT_ASSIGN).count)
        PUSH(context->arena, placement->regions, region);
}

static void add_regions(Context *context, Placement *placement, Block block, const Scope *scope) {
    for (int start = 0, end; start < block.count; start = end) {
        const Statement *statement = block.items[start];
        end = start + 1;
        if (statement_runs_on_host(statement)) {
            add_regions(context, placement, statement->body, scope_enter(context->arena, scope, statement));
            if (statement->otherwise.count)
                add_regions(context, placement, statement->otherwise,
                            scope_enter_otherwise(context->arena, scope, statement));
            continue;
        }
        while (!statement_needs_host(statement) && end < block.count &&
               !statement_needs_host(block.items[end]))
            end++;
        add_region(context, placement, block_slice(block, start, end), scope);
    }
}

// The one region that declares and uses the buffer, or -1.
static int holding_region(const Placement *placement, const Statement *declaration) {
    int holder = -1;
    for (int i = 0; i < placement->regions.count; i++) {
        Block statements = placement->regions.items[i].statements;
        if (block_contains(statements, declaration))
            holder = i;
        else if (block_touches(statements, declaration->buffer->name))
            return -1;
    }
    return holder;
}

static void add_storage(Context *context, Placement *placement, const Buffer *buffer,
                        const Statement *declaration) {
    Storage storage = {
        .buffer = buffer, .space = buffer->space, .launch = -1, .bytes = type_size(buffer->type)};
    for (int i = buffer->owners; i < buffer->rank; i++)
        storage.bytes =
            integer_multiply(storage.bytes, buffer->shape[i] + (i + 1 == buffer->rank ? buffer->padding : 0));
    if (declaration) {
        storage.scope = program_locate(context->arena, placement->program, declaration).scope;
        storage.launch = holding_region(placement, declaration);
    }
    if (storage.space == SPACE_DEFAULT || storage.space == SPACE_LOCAL) {
        bool on_host = storage.launch < 0 || scope_depth(storage.scope) ==
                                                 scope_depth(placement->regions.items[storage.launch].host);
        storage.space = on_host                           ? SPACE_GLOBAL
                        : scope_phase_root(storage.scope) ? SPACE_REGISTER
                                                          : SPACE_SHARED;
    }
    if (storage.space == SPACE_GLOBAL)
        storage.launch = -1;
    if (storage.space == SPACE_FRAGMENT)
        storage.layout = fragment_layout(context->arena, placement->program, buffer->name);
    PUSH(context->arena, placement->storage, storage);
}

// The first and the last statement during which a buffer holds values. A loop inside its declaration may
// carry values round, so a use in such a loop counts as a use by all of it.
static Range live_range(const Region *region, const Buffer *buffer) {
    Range live = {INTEGER_LIMIT, -1};
    for (int i = 0; i < region->events.count; i++) {
        const Site *site = region->events.items[i].site;
        const Scope *carrier = NULL;
        for (const Scope *entry = site->home;
             site->buffer == buffer && scope_depth(entry) > scope_depth(site->declared);
             entry = entry->parent)
            carrier = entry->variable ? entry : carrier;
        for (int j = 0; site->buffer == buffer && j < region->events.count; j++) {
            const Site *other = region->events.items[j].site;
            if (other == site || (carrier && scope_within(other->home, carrier)))
                live = (Range){integer_min(live.low, other->order), integer_max(live.high, other->order)};
        }
    }
    return live;
}

static bool may_share(const Region *region, const Buffer *a, const Buffer *b) {
    if (!a->reused || !b->reused)
        return false;
    Range first = live_range(region, a), second = live_range(region, b);
    return first.high < second.low || second.high < first.low;
}

bool storage_overlaps(const Storage *a, const Storage *b) {
    return a != b && a->space == SPACE_SHARED && b->space == SPACE_SHARED && a->launch == b->launch &&
           a->offset < b->offset + b->bytes && b->offset < a->offset + a->bytes;
}

// Gives each shared buffer the lowest offset that no buffer live with it has taken.
static void lay_out_shared(Placement *placement, int launch) {
    Region *region = &placement->regions.items[launch];
    for (int i = 0; i < placement->storage.count; i++) {
        Storage *storage = &placement->storage.items[i];
        if (storage->space != SPACE_SHARED || storage->launch != launch)
            continue;
        for (int j = 0; j < i; j++) {
            const Storage *placed = &placement->storage.items[j];
            if (storage_overlaps(storage, placed) && !may_share(region, storage->buffer, placed->buffer)) {
                storage->offset = round_up(placed->offset + placed->bytes,
                                           storage->buffer->swizzled ? SWIZZLED_ALIGNMENT : SHARED_ALIGNMENT);
                j = -1;
            }
        }
        region->shared_bytes =
            integer_max(region->shared_bytes, integer_add(storage->offset, storage->bytes));
    }
    region->scratch_offset = round_up(region->shared_bytes, SHARED_ALIGNMENT);
    int64_t scratch = 0;
    for (int i = 0; i < region->events.count; i++)
        if (region->events.items[i].combining == COMBINING_AT_END)
            scratch += reduction_plan(&region->events.items[i]).scratch_bytes;
    region->shared_bytes = scratch ? region->scratch_offset + scratch : region->shared_bytes;
}

ReductionPlan reduction_plan(const Event *event) {
    const Phase *phase = event->phase;
    ReductionPlan plan = {.group = 1, .lanes = 1};
    int64_t span = 1;
    for (const Scope *entry = event->site->home; (entry = scope_find_binding(entry, binding_is_thread));
         entry = entry->parent) {
        if (entry->statement->reduce) {
            plan.group = integer_multiply(plan.group, loop_extent(entry->statement));
            span = integer_max(
                span, integer_multiply(phase_weight(phase, entry->statement), loop_extent(entry->statement)));
        }
    }
    // Shuffles need the group to be consecutive threads, and every warp of the phase to be whole.
    if (span == plan.group && phase->threads % WARP_SIZE == 0)
        plan.lanes = integer_gcd(plan.group, WARP_SIZE);
    if (plan.lanes < plan.group)
        plan.scratch_bytes =
            round_up(integer_multiply(phase->threads / plan.lanes, type_size(event->site->buffer->type)),
                     SHARED_ALIGNMENT);
    return plan;
}

Placement *placement_new(Context *context, const Program *program) {
    Placement *placement = CLONE(context->arena, Placement, &(Placement){.program = program});
    if (block_binds(program->body, binding_is_gpu))
        add_regions(context, placement, program->body, NULL);
    for (int i = 0; i < program->parameters.count; i++)
        add_storage(context, placement, program->parameters.items[i], NULL);
    Block declarations = block_collect(context->arena, program->body, STATEMENT_BUFFER);
    for (int i = 0; i < declarations.count; i++)
        add_storage(context, placement, declarations.items[i]->buffer, declarations.items[i]);
    for (int i = 0; i < placement->regions.count; i++)
        lay_out_shared(placement, i);
    return placement;
}

const Storage *placement_storage(const Placement *placement, Name buffer) {
    int position = 0;
    while (position + 1 < placement->storage.count &&
           placement->storage.items[position].buffer->name != buffer)
        position++;
    return &placement->storage.items[position];
}
