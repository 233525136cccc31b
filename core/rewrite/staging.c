// Makes a cache. The accesses to be staged give a footprint, the footprint gives the cache its shape, the
// accesses are redirected, and nests that copy in and out are put round them.
#include "core/rewrite/staging.h"

#include <string.h>

#include "core/analysis/gather.h"
#include "core/analysis/placement.h"
#include "core/analysis/preimage.h"
#include "core/analysis/reduction.h"
#include "core/ir/provenance.h"
#include "core/rewrite/nest.h"
#include "core/rewrite/tidy.h"

const Statement *sole_assignment(const Statement *statement) {
    while (statement->body.count == 1 && !statement->otherwise.count && statement->kind != STATEMENT_ONCE)
        statement = statement->body.items[0];
    return statement->kind == STATEMENT_ASSIGN ? statement : NULL;
}

// Whether a nest is just a copy, into the cache or else to somewhere else.
static bool is_copy(const Step *step, const Statement *nest, Name cache, bool inwards) {
    const Statement *copy = sole_assignment(nest);
    return copy && statement_copied(step->program, copy, true) && (copy->target.buffer == cache) == inwards;
}

typedef struct Redirection {
    const Footprint *footprint;
    const Buffer *cache;
    const int *dimensions;
    Operator gathers; // the cache starts at this update's identity, and is applied to the source at the end
} Redirection;

static Access cache_access(Arena *arena, const Redirection *redirection, const Index *const *cell) {
    const Index **indices = NEW_ARRAY(arena, const Index *, redirection->cache->rank);
    for (int i = 0; i < redirection->cache->rank; i++)
        indices[i] = cell[redirection->dimensions[i]];
    return (Access){redirection->cache->name, redirection->cache->rank, indices};
}

static const Value *redirect_load(Rewriter *rewriter, const Value *rebuilt, const Value *original,
                                  const Scope *scope) {
    (void)scope;
    const Redirection *redirection = rewriter->user;
    for (int i = 0; i < redirection->footprint->sites.count; i++)
        if (redirection->footprint->sites.items[i]->load == original)
            return value_load(rewriter->arena,
                              cache_access(rewriter->arena, redirection,
                                           footprint_cell_of(rewriter->arena, redirection->footprint, i)));
    return rebuilt;
}

static Block redirect_target(Rewriter *rewriter, Statement *rebuilt, const Statement *original,
                             const Scope *scope) {
    (void)scope;
    const Redirection *redirection = rewriter->user;
    for (int i = 0; i < redirection->footprint->sites.count; i++) {
        const Site *site = redirection->footprint->sites.items[i];
        if (!site->writes || site->statement != original)
            continue;
        Access cell = cache_access(rewriter->arena, redirection,
                                   footprint_cell_of(rewriter->arena, redirection->footprint, i));
        if (site->is_second)
            rebuilt->pair = CLONE(rewriter->arena, Pair, (&(Pair){cell, rebuilt->pair->value}));
        else
            rebuilt->target = cell;
    }
    return block_of(rewriter->arena, rebuilt);
}

Block footprint_redirect(Arena *arena, const Footprint *footprint, Block block, const Buffer *cache,
                         const int *dimensions) {
    return rewrite_block(&(Rewriter){arena, &(Redirection){footprint, cache, .dimensions = dimensions},
                                     .value = redirect_load, .statement = redirect_target},
                         block, NULL);
}

// A name for a copy of an owner's loop: i_out, and not i_init_out, for a copy of i_init.
static Name owner_loop_name(Step *step, Name owner, bool inwards) {
    static const char suffix[] = "_init";
    int stem = (int)strlen(owner) - (int)strlen(suffix);
    if (stem < 1 || strcmp(owner + stem, suffix) != 0)
        stem = (int)strlen(owner);
    return step_fresh_name(step, "%.*s_%s", stem, owner, inwards ? "init" : "out");
}

// Builds the nest that copies the guarded cells into the cache, or out of it.
static Block copy_nest(Step *step, const Staging *staging, const Redirection *redirection, Conditions guard,
                       bool inwards) {
    Arena *arena = step->arena;
    const Footprint *footprint = redirection->footprint;
    Name root = cache_name_stem(step->program, staging->source);
    Block loops = {0};
    Substitution names = {0};
    bool vector = staging->vector > 1 && footprint->axes.count > footprint->owners;
    for (int i = 0; i < footprint->axes.count; i++) {
        Axis axis = footprint->axes.items[i];
        int64_t lanes = vector && i + 1 == footprint->axes.count ? staging->vector : 1;
        const Index *position = index_constant(arena, 0);
        if (axis.thread || axis.extent > lanes || lanes == 1) {
            Name name = axis.thread ? owner_loop_name(step, axis.thread->name, inwards)
                                    : step_fresh_name(step, "%s_%d", root, i - footprint->owners);
            Statement *loop =
                statement_counted_loop(arena, name, ceiling_divide(axis.extent, lanes),
                                       axis.thread ? axis.thread->binding : BINDING_NONE, (Block){0});
            if (axis.varying)
                loop->upper = index_quotient(arena, index_offset(arena, axis.varying, lanes - 1), lanes);
            if (axis.thread)
                loop->origin = axis.thread->origin ? axis.thread->origin : axis.thread->name;
            PUSH(arena, loops, loop);
            position = index_scale(arena, index_variable(arena, name), lanes);
        }
        if (lanes > 1) {
            Name lane = step_fresh_name(step, "%s_v", root);
            PUSH(arena, loops, statement_counted_loop(arena, lane, lanes, BINDING_VECTOR, (Block){0}));
            PUSH(arena, step->vector_loops, lane);
            position = index_add(arena, position, index_variable(arena, lane));
            conditions_add(arena, &guard,
                           condition_less(arena, index_variable(arena, axis.variable),
                                          index_constant(arena, axis.extent)));
        }
        PUSH(arena, names, (Replacement){axis.variable, position});
    }
    Access cell = cache_access(arena, redirection, footprint->cell),
           element = {staging->source, footprint->sites.items[0]->access.rank, footprint->element};
    Operator gathers = redirection->gathers;
    const Value *value =
        inwards && gathers
            ? value_literal(arena, reduction_identity(arena, step->program, footprint->sites.items[0]))
            : value_load(arena, inwards ? element : cell);
    Block nest = block_guarded(arena, guard,
                               block_of(arena, statement_assign(arena, inwards ? cell : element,
                                                                inwards ? OPERATOR_NONE : gathers, value)));
    nest = block_substitute(arena, nest, names);
    bool spread = staging->cache.space == SPACE_SHARED && loops.count && !loops.items[0]->binding;
    for (int i = loops.count - 1; i >= 0; i--) {
        Statement *loop = statement_with_body(arena, loops.items[i], nest);
        loop->spread = spread && i == 0;
        nest = spread && loop->binding != BINDING_VECTOR ? block_of(arena, loop)
                                                         : nest_loop_under_guards(arena, loop, nest);
    }
    return nest;
}

// The statements whose accesses are staged, and their scope.
typedef struct Span {
    Block statements;
    const Scope *scope;
    Map chosen; // the loads that are staged; empty when all are
} Span;

static bool is_staged(const Staging *staging, const Span *span, const Site *site) {
    return site->access.buffer == staging->source &&
           (staging->writes || (site->load && (!staging->reads.count || map_has(span->chosen, site->load))));
}

Sites reads_within(Step *step, Name at, Name buffer) {
    Block block = at ? program_loop(step->program, at)->body : step->program->body;
    Sites sites = block_sites(step->arena, step->program, block, NULL), reads = {0};
    for (int i = 0; i < sites.count; i++)
        if (sites.items[i]->load && sites.items[i]->access.buffer == buffer)
            PUSH(step->arena, reads, sites.items[i]);
    return reads;
}

static bool find_span(Step *step, const Staging *staging, Span *span) {
    *span = (Span){.statements = step->program->body};
    if (staging->at) {
        Loop at = step_find_loop(step, staging->at);
        const Scope *root = scope_phase_root(scope_enter(step->arena, at.scope, at.statement));
        // A block's threads share the cache, so it stages what they all touch.
        if (staging->cache.space == SPACE_SHARED && root &&
            !nest_sink_threads(step, root->statement, at.statement))
            return false;
        at = step_find_loop(step, staging->at);
        *span = (Span){at.statement->body, .scope = scope_enter(step->arena, at.scope, at.statement)};
        root = staging->cache.space == SPACE_SHARED ? scope_phase_root(span->scope) : NULL;
        if (root)
            *span = (Span){block_of(step->arena, root->statement), .scope = root->parent};
    }
    Sites reads = staging->reads.count ? reads_within(step, staging->at, staging->source) : (Sites){0};
    for (int i = 0; i < staging->reads.count; i++)
        if (reads.items && staging->reads.items[i] < reads.count)
            map_add(step->arena, &span->chosen, reads.items[staging->reads.items[i]]->load, i);
    int first = span->statements.count, end = 0;
    Sites sites = block_sites(step->arena, step->program, span->statements, span->scope);
    for (int i = 0; i < sites.count; i++) {
        const Site *site = sites.items[i];
        if (!is_staged(staging, span, site))
            continue;
        if (site->declared != span->scope)
            return step_misuse(step, "%s is declared inside %s, so stage it at a loop further in",
                               staging->source, staging->at ? staging->at : "a loop");
        for (int j = 0; j < span->statements.count; j++) {
            if (block_contains(block_slice(span->statements, j, j + 1), site->statement)) {
                first = j < first ? j : first;
                end = j + 1;
            }
        }
    }
    // A cache's own copies in and out stay outside a further cache of it.
    if (staging->writes && program_buffer(step->program, staging->source)->source) {
        if (end - first > 1 && is_copy(step, span->statements.items[first], staging->source, true))
            first++;
        if (end - first > 1 && is_copy(step, span->statements.items[end - 1], staging->source, false))
            end--;
    }
    span->statements = block_slice(span->statements, first, end);
    return span->statements.count ||
           step_misuse(step, "%s does not %s %s", staging->at ? staging->at : "the kernel",
                       staging->writes ? "use" : "read", staging->source);
}

static bool check_reads_are_fresh(Step *step, const Staging *staging, Sites all, Sites reads,
                                  const Scope *scope) {
    ConflictSearch flows = {step->context, step->program, .seconds = reads, conflict_ways_in_order, scope};
    for (int i = 0; i < all.count; i++)
        if (all.items[i]->writes)
            PUSH(step->arena, flows.firsts, all.items[i]);
    Dependence flow;
    if (!conflict_find(flows, INTEREST_ANY, &flow))
        return true;
    dependence_refuse(flow, "%s would read a stale copy, because %s is written after the cache is filled",
                      step->transform->name, staging->source);
    return error_append(step->context->error, "\n  try: cache_write(\"%s\", ...), which takes the writes too",
                        staging->source);
}

static bool find_footprint(Step *step, const Staging *staging, Sites sites, const Scope *scope,
                           Footprint *footprint) {
    Space space = staging->cache.space;
    if (!staging->by.count) {
        *footprint = (staging->writes ? footprint_of : footprint_of_reads)(step->context, sites, scope,
                                                                           owners_for(space));
        if (space == SPACE_GLOBAL || space == SPACE_LOCAL)
            footprint_follow_sizes(step->arena, footprint);
        return true;
    }
    for (int i = 0; i < sites.count; i++) {
        if (!access_equal(sites.items[i]->access, sites.items[0]->access))
            return step_refuse(
                step, "`by` needs every access to %s to have the same indices, and these differ\n  %s\n  %s",
                staging->source, site_text(step->arena, sites.items[0]),
                site_text(step->arena, sites.items[i]));
        for (int group = 0; group < staging->by.count; group++) {
            Names loops = staging->by.items[group];
            for (int j = 0; j < loops.count; j++) {
                const Scope *entry = scope_find(sites.items[i]->scope, loops.items[j]);
                if (!entry || entry->depth <= scope_depth(scope) || loop_extent(entry->statement) < 1 ||
                    index_uses_any(entry->statement->lower, scope_variables(step->arena, entry, scope)))
                    return step_refuse(step,
                                       "%s must have a constant extent and lie between the cache and each "
                                       "access to %s\n  %s",
                                       loops.items[j], staging->source,
                                       site_text(step->arena, sites.items[i]));
            }
        }
    }
    if (!footprint_by_loops(step->context, sites, scope, staging->by, footprint))
        return step_refuse(step, "`by` must list every inner loop that the access to %s uses\n  %s",
                           staging->source, site_text(step->arena, sites.items[0]));
    // Two cells for one element would let a write miss a later read.
    const Site cells = {.statement = sites.items[0]->statement,
                        .access = {staging->source, sites.items[0]->access.rank, footprint->element},
                        .buffer = sites.items[0]->buffer,
                        .scope = footprint->scope,
                        .home = footprint->scope,
                        .declared = scope};
    if (staging->writes && !site_is_injective(step->context, &cells, scope))
        return step_refuse(step,
                           "with these loops in `by`, one element of %s would have two cells, so the cache "
                           "cannot take writes",
                           staging->source);
    return true;
}

// Chooses which of the footprint's dimensions the cache has, and in what order.
static bool shape_cache(Step *step, const Staging *staging, const Footprint *footprint, Buffer *cache,
                        int *dimensions) {
    const Buffer *source = program_buffer(step->program, staging->source);
    int hidden = footprint->owners + (staging->by.count ? 0 : buffer_hidden_rank(source));
    cache->type = source->type;
    cache->source = buffer_family(step->program, source->name);
    cache->role = ROLE_TEMPORARY;
    cache->owners = footprint->owners;
    cache->rank = 0;
    int64_t elements = 1;
    for (int i = 0; i < footprint->rank; i++) {
        int fixed = footprint->rank - staging->order_count,
            dimension = i >= fixed && staging->order ? fixed + staging->order[i - fixed] : i;
        if (i >= footprint->owners && i < hidden && footprint->shape[i] == 1)
            continue;
        elements = integer_multiply(elements, footprint->shape[dimension]);
        if (cache->rank == MAX_RANK || elements > MAX_INDEX_CONSTANT)
            return step_refuse(step, "the cache of %s would have more than %d dimensions or 2^40 elements",
                               source->name, MAX_RANK);
        dimensions[cache->rank] = dimension;
        buffer_set_extent(cache, cache->rank++, footprint->extents[dimension], footprint->shape[dimension]);
    }
    return true;
}

// The declaration of a temporary whose values live no longer than one pass through the span, or NULL.
static const Statement *declaration_used_only_in(Step *step, Name buffer, Span span,
                                                 const Footprint *footprint) {
    const Statement *declaration = program_declaration(step->arena, step->program, buffer);
    Block elsewhere = block_splice(step->arena, step->program->body, span.statements.items[0],
                                   span.statements.count, (Block){0});
    if (!declaration || block_touches(elsewhere, buffer))
        return NULL;
    return scope_depth(program_locate(step->arena, step->program, declaration).scope) ==
                       scope_depth(span.scope) ||
                   footprint_reads_are_defined(step->context, footprint)
               ? declaration
               : NULL;
}

// The operator of the sites, if they are all one reduction that a loop round them shares out with `reduce`.
// Others are then updating the source too, so the cache cannot start from its value, nor simply overwrite it.
static Operator shared_reduction(Step *step, Sites sites, const Scope *scope) {
    Operator update = sites.items[0]->combine;
    for (int i = 0; i < sites.count; i++)
        if (!site_is_reduction(step->program, sites.items[i]) || sites.items[i]->combine != update ||
            sites.items[i]->statement->pair)
            return OPERATOR_NONE;
    for (; (scope = scope_find_binding(scope, binding_is_gpu)); scope = scope->parent)
        if (scope->statement->reduce && loop_reduces(step->context, step->program, scope, sites.items[0]))
            return update;
    return OPERATOR_NONE;
}

// The loosest guard on a fill that copies nothing undefined, and nothing that another thread may be writing.
static Conditions fill_guard(Step *step, const Staging *staging, const Footprint *footprint) {
    Sites sites = buffer_sites(step->arena, step->program, staging->source);
    if (staging->writes)
        return footprint_guard(step->context, footprint, COVERAGE_TOUCHED);
    Conditions loose = footprint_guard(step->context, footprint, COVERAGE_LOOSE);
    const Scope *filling = scope_assume(step->arena, footprint->scope, loose);
    bool written = false;
    for (int i = 0; i < sites.count; i++) {
        const Site *site = sites.items[i];
        written |= site->writes;
        if (site->writes && site->buffer->role == ROLE_TEMPORARY &&
            site_covers(step->context, site, site->declared, filling, footprint->element))
            return loose;
    }
    if (!written)
        return loose;
    // The guards of the reads may exclude an unwritten element only together, as those of a triangle's two
    // sides do.
    Conditions touched = footprint_guard(step->context, footprint, COVERAGE_TOUCHED);
    Access element = {staging->source, footprint->sites.items[0]->access.rank, footprint->element};
    conditions_add_all(step->arena, &touched, element_defined_where(step->context, step->program, element));
    return touched;
}

bool stage(Step *step, const Staging *staging) {
    Arena *arena = step->arena;
    Context *context = step->context;
    Span span;
    if (!find_span(step, staging, &span))
        return false;
    Sites all = sites_of_buffer(arena, block_sites(arena, step->program, span.statements, span.scope),
                                staging->source),
          sites = {0};
    bool written = false;
    for (int i = 0; i < all.count; i++) {
        written |= all.items[i]->writes;
        if (is_staged(staging, &span, all.items[i]))
            PUSH(arena, sites, all.items[i]);
    }
    if (staging->writes && !written)
        return step_misuse(step, "%s does not write %s; cache_read stages what is only read",
                           staging->at ? staging->at : "the kernel", staging->source);
    for (int i = 0; i < sites.count; i++)
        if (sites.items[i]->writes && sites.items[i]->statement->asynchronous &&
            !block_collect(arena, span.statements, STATEMENT_WAIT).count)
            return step_refuse(step,
                               "line %d writes %s by an asynchronous copy, which is not waited for until "
                               "after the cache would be "
                               "copied out\n  try: the same step before pipeline",
                               sites.items[i]->statement->line, staging->source);
    Footprint footprint = {0};
    Buffer *cache = CLONE(arena, Buffer, &staging->cache);
    int dimensions[MAX_RANK] = {0};
    if (!sites.count)
        return false;
    if ((!staging->writes && !check_reads_are_fresh(step, staging, all, sites, span.scope)) ||
        !find_footprint(step, staging, sites, span.scope, &footprint))
        return false;
    bool is_widened = staging->aligns && footprint_align(arena, &footprint, staging->vector);
    if (!shape_cache(step, staging, &footprint, cache, dimensions))
        return false;
    Redirection redirection = {&footprint, cache, dimensions,
                               staging->writes ? shared_reduction(step, sites, span.scope) : OPERATOR_NONE};
    Conditions changed = {0}, touched = is_widened ? footprint_bounds(context, &footprint, (Conditions){0})
                                                   : fill_guard(step, staging, &footprint);
    if (!staging->writes && step->program->has_lookups)
        conditions_add_all(arena, &touched, footprint_lookups_defined(context, step->program, &footprint));
    bool all_changed_are_written = false;
    if (staging->writes) {
        changed = footprint_guard(context, &footprint, COVERAGE_WRITTEN);
        conditions_add_all(arena, &changed, touched);
        for (int i = 0; i < sites.count && !all_changed_are_written; i++)
            all_changed_are_written =
                sites.items[i]->writes && footprint_is_filled_by(context, &footprint, i, changed);
    }
    const Statement *replaced =
        staging->writes ? declaration_used_only_in(step, staging->source, span, &footprint) : NULL;
    Block result = block_of(arena, statement_buffer(arena, cache));
    // Cells that are copied out but may not be written must hold their old values.
    if (!replaced && (redirection.gathers || !all_changed_are_written ||
                      !footprint_reads_are_defined(context, &footprint)))
        block_append(arena, &result, copy_nest(step, staging, &redirection, touched, true));
    block_append(arena, &result, footprint_redirect(arena, &footprint, span.statements, cache, dimensions));
    if (staging->writes && !replaced)
        block_append(arena, &result, copy_nest(step, staging, &redirection, changed, false));
    if (replaced)
        step_replace(step, replaced, (Block){0});
    step_splice(step, span.statements.items[0], span.statements.count,
                block_simplify(arena, result, span.scope));
    return true;
}

bool repack(Step *step, Name name, bool per_thread) {
    Arena *arena = step->arena;
    const Statement *declaration = program_declaration(arena, step->program, name);
    const Buffer *old = declaration->buffer;
    Location location = program_locate(arena, step->program, declaration);
    Block rest = block_slice(location.block, location.position + 1, location.block.count);
    Sites sites = sites_of_buffer(arena, block_sites(arena, step->program, rest, location.scope), name);
    Footprint footprint =
        footprint_of(step->context, sites, location.scope,
                     per_thread ? owners_for(old->space == SPACE_FRAGMENT ? SPACE_FRAGMENT : SPACE_REGISTER)
                                : OWNERS_NONE);
    Buffer *packed = CLONE(arena, Buffer, old);
    int dimensions[MAX_RANK];
    packed->owners = footprint.owners;
    if (per_thread && !footprint.owners) {
        packed->slotted &= !old->owners;
        step_redeclare(step, packed);
        return true;
    }
    packed->rank = 0;
    for (int i = 0; i < footprint.rank; i++) {
        // Former owners, and other dimensions that only told threads apart, have nothing left to count.
        int source = i - footprint.owners;
        bool spent = source >= 0 && footprint.shape[i] == 1 &&
                     (source < old->owners || old->shape[source] > 1) &&
                     !(old->slotted && source == old->owners);
        if (spent && (i + 1 < footprint.rank || (!old->padding && !old->swizzled)))
            continue;
        if (packed->rank == MAX_RANK)
            return step_refuse(step, "with its owners, %s would have more than %d dimensions", name,
                               MAX_RANK);
        packed->slotted &= source != old->owners || packed->rank == packed->owners;
        dimensions[packed->rank] = i;
        buffer_set_extent(packed, packed->rank++, NULL, footprint.shape[i]);
    }
    Block result = block_of(arena, statement_buffer(arena, packed));
    block_append(arena, &result, footprint_redirect(arena, &footprint, rest, packed, dimensions));
    step_splice(step, declaration, rest.count + 1, result);
    return true;
}
