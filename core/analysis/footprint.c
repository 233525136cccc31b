// isl's box hulls miss strides and are slow on divisions, so footprints are read off the indices instead: the
// terms in outer loops are the offset, and the others are digits whose gaps can be squeezed out. Whatever is
// guessed on the way, such as guards, is then proven.
#include "core/analysis/footprint.h"

#include <string.h>

#include "core/analysis/conflict.h"
#include "core/analysis/placement.h"
#include "core/analysis/preimage.h"
#include "core/ir/simplifier.h"

static const Index *add_axis(Arena *arena, Footprint *footprint, int position, int64_t extent,
                             const Statement *thread) {
    Axis axis = {name_of(arena_format(arena, "#%d", footprint->axes.count)), extent, thread, NULL};
    PUSH(arena, footprint->axes, axis);
    for (int i = footprint->axes.count - 1; i > position; i--)
        footprint->axes.items[i] = footprint->axes.items[i - 1];
    footprint->axes.items[position] = axis;
    footprint->scope = scope_declare(arena, footprint->scope, axis.variable, extent);
    return index_variable(arena, axis.variable);
}

static Footprint footprint_new(Arena *arena, Sites sites, const Scope *outer) {
    return (Footprint){.sites = sites,
                       .outer = outer,
                       .scope = outer,
                       .element = NEW_ARRAY(arena, const Index *, MAX_RANK),
                       .cell = NEW_ARRAY(arena, const Index *, 2 * MAX_RANK),
                       .positions = NEW_ARRAY(arena, Substitution, sites.count)};
}

static int64_t count_iterations(Scopes loops) {
    int64_t count = 1;
    for (int i = 0; i < loops.count; i++)
        count = integer_multiply(count, loop_extent(loops.items[i]->statement));
    return count;
}

// The number of an iteration of several loops, the first slowest.
static const Index *iteration_number(Arena *arena, Scopes loops) {
    const Index *number = index_constant(arena, 0);
    for (int i = 0; i < loops.count; i++)
        number = index_add_scaled(arena,
                                  index_subtract(arena, index_variable(arena, loops.items[i]->variable),
                                                 loops.items[i]->statement->lower),
                                  loop_extent(loops.items[i]->statement), number);
    return number;
}

// The position in loops.items[wanted] of the iteration with this number.
static const Index *iteration_digit(Arena *arena, Scopes loops, int wanted, const Index *number,
                                    const Scope *scope) {
    Scopes faster = {.items = loops.items + wanted + 1, .count = loops.count - wanted - 1};
    const Index *above = index_quotient(arena, number, count_iterations(faster));
    return index_simplify(arena, index_remainder(arena, above, loop_extent(loops.items[wanted]->statement)),
                          scope);
}

static bool threads_can_own(Context *context, Sites sites, const Scope *outer, const Scopes *loops) {
    Arena *arena = context->arena;
    Sites owned = {0};
    for (int i = 0; i < sites.count; i++) {
        const Site *site = sites.items[i];
        // The loops must number the whole phase, and no partial result may be pending.
        if (count_iterations(loops[i]) != count_iterations(loops[0]) || !loops[i].count ||
            scope_phase_root(outer))
            return false;
        int64_t per_owner = binding_lanes(loops[i].items[loops[i].count - 1]->statement->binding);
        if (!index_equal(index_scale(arena, iteration_number(arena, loops[i]), per_owner),
                         scope_thread(arena, per_owner > 1 ? scope_find_binding(site->home, binding_is_warp)
                                                           : site->home)))
            return false;
        PUSH(arena, owned, site_with_runner(arena, site, iteration_number(arena, loops[i])));
    }
    ConflictSearch sharing = {context, NULL, owned, owned, conflict_ways_between_runners, .outer = outer};
    return sites.count > 0 && !conflict_find(sharing, INTEREST_ANY, &(Dependence){0});
}

// Makes owners of the thread loops of the site that has most. Returns, for each site, its thread loops as
// functions of the owners.
static Substitution *add_owners(Context *context, Footprint *footprint, Owners wanted) {
    Arena *arena = context->arena;
    Sites sites = footprint->sites;
    Substitution *from_owners = NEW_ARRAY(arena, Substitution, sites.count);
    Scopes *loops = NEW_ARRAY(arena, Scopes, sites.count), model = {0};
    for (int i = 0; i < sites.count; i++) {
        const Scope *home = sites.items[i]->home, *team = scope_find_binding(home, binding_is_warp);
        bool is_by_team = wanted == OWNERS_WARPS && scope_depth(team) > scope_depth(footprint->outer);
        loops[i] = scope_thread_loops(arena, is_by_team ? team : home, footprint->outer);
        model = loops[i].count > model.count ? loops[i] : model;
    }
    if (!wanted || model.count > MAX_RANK || !threads_can_own(context, sites, footprint->outer, loops))
        return from_owners;
    const Index *number = index_constant(arena, 0);
    for (int owner = 0; owner < model.count; owner++) {
        const Statement *loop = model.items[owner]->statement;
        footprint->cell[owner] = add_axis(arena, footprint, owner, loop_extent(loop), loop);
        footprint->shape[owner] = loop_extent(loop);
        number = index_add_scaled(arena, footprint->cell[owner], loop_extent(loop), number);
        for (int i = 0; i < sites.count; i++)
            PUSH(arena, footprint->positions[i],
                 (Replacement){footprint->axes.items[owner].variable,
                               iteration_digit(arena, model, owner, iteration_number(arena, loops[i]),
                                               sites.items[i]->scope)});
    }
    footprint->rank = footprint->owners = model.count;
    for (int i = 0; i < sites.count; i++)
        for (int j = 0; j < loops[i].count; j++)
            PUSH(arena, from_owners[i],
                 (Replacement){loops[i].items[j]->variable,
                               index_add(arena, loops[i].items[j]->statement->lower,
                                         iteration_digit(arena, loops[i], j, number, footprint->scope))});
    return from_owners;
}

// The part of an index that stays fixed while the inner loops run. A loop that starts at a moving bound
// contributes that bound, and a quotient contributes the quotient of its dividend's fixed part.
static const Index *fixed_part(Arena *arena, const Index *index, const Scope *scope, Names inner) {
    const Index *fixed = index_constant(arena, 0);
    for (int i = 0; i < index->count; i++) {
        Term term = index->terms[i];
        if (!term_uses_any(term, inner))
            fixed = index_add(arena, fixed, index_of_term(arena, term));
        else if (term.kind == TERM_QUOTIENT)
            fixed = index_add_scaled(
                arena, fixed, term.coefficient,
                index_quotient(arena, fixed_part(arena, term.operand, scope, inner), term.divisor));
        else if (term.kind == TERM_VARIABLE && loop_extent(scope_find(scope, term.variable)->statement) > 0)
            fixed = index_add_scaled(
                arena, fixed, term.coefficient,
                fixed_part(arena, scope_find(scope, term.variable)->statement->lower, scope, inner));
    }
    return fixed;
}

static const Index *common_terms(Arena *arena, const Index *a, const Index *b) {
    const Index *common = index_constant(arena, 0);
    for (int i = 0; i < a->count; i++)
        if (index_has_term(b, a->terms[i]))
            common = index_add(arena, common, index_of_term(arena, a->terms[i]));
    return common;
}

// The range of an index over a site's iterations. Intervals overshoot when its terms are related, as a loop
// is to its lower bound, or when a guard cuts it short; then each end is found by bisection.
static Range reach(Context *context, const Index *index, const Site *site, const Scope *outer) {
    Arena *arena = context->arena;
    Range range = index_range(index, site->scope);
    Names inner = scope_variables(arena, site->scope, outer);
    bool related = false;
    for (int i = 0; i < index->count; i++)
        related |= !term_uses_any(index->terms[i], inner);
    for (int sign = -1; related && sign <= 1; sign += 2) {
        int64_t proven = sign > 0 ? range.high : -range.low,
                refuted = (sign > 0 ? range.low : -range.high) - 1;
        while (proven - refuted > 1) {
            int64_t middle = refuted + (proven - refuted) / 2;
            Condition bounded =
                condition_at_most(arena, index_scale(arena, index, sign), index_constant(arena, middle));
            if (proves(context, site->scope, bounded))
                proven = middle;
            else
                refuted = middle;
        }
        range = sign > 0 ? (Range){range.low, proven} : (Range){-proven, range.high};
    }
    return range;
}

// One dimension being packed: what is left of each site's index, which is never negative.
typedef struct Packing {
    Context *context;
    Footprint *footprint;
    const Index **rests, **lows, **highs;
} Packing;

// Splits each rest at `stride` into lows and highs. Returns how many values the lows span, which is at least
// `stride` when they leave no gap.
static int64_t split_at(Packing *packing, int64_t stride) {
    Arena *arena = packing->context->arena;
    int64_t span = 1;
    for (int i = 0; i < packing->footprint->sites.count; i++) {
        const Index *high, *low;
        index_divide_terms(arena, packing->rests[i], stride, &high, &low);
        Range range = index_range(low, packing->footprint->sites.items[i]->scope);
        int64_t carry = floor_divide(range.low, stride);
        packing->lows[i] = index_offset(arena, low, -carry * stride);
        packing->highs[i] = index_offset(arena, high, carry);
        span = integer_max(span, range.high - carry * stride + 1);
    }
    return span;
}

// The least weight of a term below which the rests leave a gap, or 0.
static int64_t next_gap(Packing *packing) {
    int64_t least = 0;
    LIST(int64_t) tried = {0};
    for (int i = 0; i < packing->footprint->sites.count; i++) {
        for (int j = 0; j < packing->rests[i]->count; j++) {
            int64_t weight = integer_abs(packing->rests[i]->terms[j].coefficient);
            bool is_new = weight > 1 && (!least || weight < least);
            for (int k = 0; k < tried.count; k++)
                is_new &= tried.items[k] != weight;
            if (!is_new)
                continue;
            PUSH(packing->context->arena, tried, weight);
            least = split_at(packing, weight) < weight ? weight : least;
        }
    }
    return least;
}

static void add_run(Packing *packing, int position, int dimension, int64_t stride, int64_t extent,
                    const Index **values) {
    Arena *arena = packing->context->arena;
    Footprint *footprint = packing->footprint;
    if (extent <= 1)
        return;
    const Index *run = add_axis(arena, footprint, position, extent, NULL);
    footprint->element[dimension] = index_add_scaled(arena, footprint->element[dimension], stride, run);
    footprint->cell[footprint->rank] =
        index_add_scaled(arena, footprint->cell[footprint->rank], footprint->shape[footprint->rank], run);
    footprint->shape[footprint->rank] = integer_multiply(footprint->shape[footprint->rank], extent);
    for (int i = 0; i < footprint->sites.count; i++)
        PUSH(arena, footprint->positions[i], (Replacement){run->terms[0].variable, values[i]});
}

static void pack_dimension(Packing *packing, int dimension, const Index *offset) {
    Context *context = packing->context;
    Arena *arena = context->arena;
    Footprint *footprint = packing->footprint;
    Sites sites = footprint->sites;
    int64_t least = INTEGER_LIMIT, stride = 1, extent = 1;
    for (int i = 0; i < sites.count; i++) {
        const Index *rest = index_subtract(arena, sites.items[i]->access.indices[dimension],
                                           index_substitute(arena, offset, footprint->positions[i]));
        packing->rests[i] = index_simplify(arena, rest, sites.items[i]->scope);
        least = integer_min(least, reach(context, packing->rests[i], sites.items[i], footprint->outer).low);
    }
    // A dimension with nothing fixed starts no lower than the buffer, whatever a guard leaves unread.
    int64_t size = sites.items[0]->buffer->shape[dimension];
    least = offset->count ? least : integer_max(least, 0);
    for (int i = 0; i < sites.count; i++)
        packing->rests[i] = index_offset(arena, packing->rests[i], -least);
    footprint->element[dimension] = index_offset(arena, offset, least);
    footprint->cell[footprint->rank] = index_constant(arena, 0);
    footprint->shape[footprint->rank] = 1;
    int position = footprint->axes.count;
    for (int64_t gap; (gap = next_gap(packing)); stride = integer_multiply(stride, gap)) {
        add_run(packing, position, dimension, stride, split_at(packing, gap), packing->lows);
        for (int i = 0; i < sites.count; i++)
            packing->rests[i] = packing->highs[i];
    }
    for (int i = 0; i < sites.count; i++)
        extent =
            integer_max(extent, reach(context, packing->rests[i], sites.items[i], footprint->outer).high + 1);
    // Ragged tiles keep their full shape, so that their edges can be filled; only a runaway range is cut
    // short.
    if (!offset->count && extent > 2 * size + MAX_BLOCK_THREADS)
        extent = size;
    add_run(packing, position, dimension, stride, extent, packing->rests);
    footprint->rank++;
}

Owners owners_for(Space space) {
    return space == SPACE_FRAGMENT ? OWNERS_WARPS : space == SPACE_REGISTER ? OWNERS_THREADS : OWNERS_NONE;
}

static bool is_replaced(Substitution substitution, Name variable) {
    for (int i = 0; i < substitution.count; i++)
        if (substitution.items[i].variable == variable)
            return true;
    return false;
}

Footprint footprint_of(Context *context, Sites sites, const Scope *outer, Owners owners) {
    Arena *arena = context->arena;
    Footprint footprint = footprint_new(arena, sites, outer);
    Substitution *from_owners = add_owners(context, &footprint, owners);
    const Scope *owned = footprint.scope;
    Packing packing = {context, &footprint, NEW_ARRAY(arena, const Index *, sites.count),
                       NEW_ARRAY(arena, const Index *, sites.count),
                       NEW_ARRAY(arena, const Index *, sites.count)};
    for (int dimension = 0; dimension < sites.items[0]->access.rank; dimension++) {
        const Index *offset = index_constant(arena, 0);
        for (int i = 0; i < sites.count; i++) {
            const Site *site = sites.items[i];
            Names variables = scope_variables(arena, site->scope, outer), inner = {0};
            for (int j = 0; j < variables.count; j++)
                if (!is_replaced(from_owners[i], variables.items[j]))
                    PUSH(arena, inner, variables.items[j]);
            const Index *fixed = index_substitute(
                arena, fixed_part(arena, site->access.indices[dimension], site->scope, inner),
                from_owners[i]);
            fixed = index_simplify(arena, fixed, owned);
            fixed = index_subtract(arena, fixed, index_terms_using(arena, fixed, inner));
            offset = common_terms(arena, i ? offset : fixed, fixed);
        }
        pack_dimension(&packing, dimension, offset);
    }
    return footprint;
}

void footprint_follow_sizes(Arena *arena, Footprint *footprint) {
    const Buffer *source = footprint->sites.items[0]->buffer;
    for (int i = 0; i < source->rank && footprint->rank == source->rank + footprint->owners; i++) {
        for (int j = 0; j < footprint->axes.count && source->extents[i]; j++) {
            Axis *axis = &footprint->axes.items[j];
            if (axis->extent < source->shape[i] ||
                !index_equal(footprint->element[i], index_variable(arena, axis->variable)) ||
                !index_equal(footprint->cell[footprint->owners + i], footprint->element[i]))
                continue;
            axis->varying = footprint->extents[footprint->owners + i] = source->extents[i];
            axis->extent = footprint->shape[footprint->owners + i] = source->shape[i];
        }
    }
}

bool footprint_align(Arena *arena, Footprint *footprint, int64_t lanes) {
    int last = footprint->sites.items[0]->access.rank - 1;
    if (last < 0 || footprint->axes.count == footprint->owners)
        return false;
    Axis *axis = &footprint->axes.items[footprint->axes.count - 1];
    const Index *along = index_variable(arena, axis->variable), *whole, *rest;
    index_divide_terms(arena, index_subtract(arena, footprint->element[last], along), lanes, &whole, &rest);
    if (axis->varying || !index_is_constant(rest) ||
        !index_equal(footprint->cell[footprint->rank - 1], along))
        return false;
    int64_t lead = floor_remainder(rest->constant, lanes);
    footprint->element[last] = index_offset(arena, footprint->element[last], -lead);
    axis->extent = footprint->shape[footprint->rank - 1] = ceiling_divide(axis->extent + lead, lanes) * lanes;
    for (int i = 0; i < footprint->sites.count; i++)
        for (int j = 0; j < footprint->positions[i].count; j++)
            if (footprint->positions[i].items[j].variable == axis->variable)
                footprint->positions[i].items[j].value =
                    index_offset(arena, footprint->positions[i].items[j].value, lead);
    footprint->scope = footprint->outer;
    for (int i = 0; i < footprint->axes.count; i++)
        footprint->scope = scope_declare(arena, footprint->scope, footprint->axes.items[i].variable,
                                         footprint->axes.items[i].extent);
    return true;
}

bool footprint_by_loops(Context *context, Sites sites, const Scope *outer, LoopGroups groups,
                        Footprint *footprint) {
    Arena *arena = context->arena;
    const Site *site = sites.items[0];
    *footprint = footprint_new(arena, sites, outer);
    Substitution from_axes = {0};
    for (; footprint->rank < groups.count; footprint->rank++) {
        Scopes loops = {0};
        for (int i = 0; i < groups.items[footprint->rank].count; i++)
            PUSH(arena, loops, scope_find(site->scope, groups.items[footprint->rank].items[i]));
        footprint->shape[footprint->rank] = count_iterations(loops);
        const Index *axis = footprint->cell[footprint->rank] =
            add_axis(arena, footprint, footprint->rank, count_iterations(loops), NULL);
        for (int i = 0; i < loops.count; i++)
            PUSH(arena, from_axes,
                 (Replacement){loops.items[i]->variable,
                               index_add(arena, loops.items[i]->statement->lower,
                                         iteration_digit(arena, loops, i, axis, footprint->scope))});
        for (int i = 0; i < sites.count; i++)
            PUSH(arena, footprint->positions[i],
                 (Replacement){axis->terms[0].variable, iteration_number(arena, loops)});
    }
    for (int dimension = 0; dimension < site->access.rank; dimension++) {
        footprint->element[dimension] = index_simplify(
            arena, index_substitute(arena, site->access.indices[dimension], from_axes), footprint->scope);
        if (index_uses_any(footprint->element[dimension], scope_variables(arena, site->scope, outer)))
            return false;
    }
    return true;
}

const Index **footprint_cell_of(Arena *arena, const Footprint *footprint, int site) {
    const Index **indices = NEW_ARRAY(arena, const Index *, footprint->rank);
    for (int i = 0; i < footprint->rank; i++)
        indices[i] =
            index_simplify(arena, index_substitute(arena, footprint->cell[i], footprint->positions[site]),
                           footprint->sites.items[site]->scope);
    return indices;
}

// The site, as if it accessed a buffer with a dimension for each axis.
static const Site *site_on_axes(Arena *arena, const Footprint *footprint, int position) {
    Site *site = CLONE(arena, Site, footprint->sites.items[position]);
    Substitution positions = footprint->positions[position];
    const Index **indices = NEW_ARRAY(arena, const Index *, positions.count);
    for (int i = 0; i < positions.count; i++)
        indices[i] = positions.items[i].value;
    site->access = (Access){site->access.buffer, positions.count, indices};
    return site;
}

// When the site touches the cell at which the axes stand.
static Conditions touched_when(Arena *arena, const Footprint *footprint, int site) {
    Substitution positions = footprint->positions[site];
    const Index **axes = NEW_ARRAY(arena, const Index *, positions.count);
    for (int i = 0; i < positions.count; i++)
        axes[i] = index_variable(arena, positions.items[i].variable);
    Conditions conditions = site_preimage(arena, site_on_axes(arena, footprint, site), footprint->outer, axes)
                                .conditions,
               open = {0};
    for (int i = 0; i < conditions.count; i++) {
        Condition condition = condition_simplify(arena, conditions.items[i], footprint->scope);
        if (condition_truth(condition, footprint->scope) != TRUTH_ALWAYS)
            conditions_add(arena, &open, condition);
    }
    return open;
}

// Tries the sites in the order given, and moves one that fails to its front: in a body that was written out,
// the same few sites refute nearly every candidate.
static bool holds_at_every_site(Context *context, const Footprint *footprint, int *order, Condition condition,
                                bool only_writes) {
    for (int turn = 0; turn < footprint->sites.count; turn++) {
        int i = order[turn];
        const Site *site = footprint->sites.items[i];
        Condition there = condition_new(
            context->arena, index_substitute(context->arena, condition.index, footprint->positions[i]),
            condition.relation);
        if ((site->writes || !only_writes) &&
            !proves(context, site->scope, condition_simplify(context->arena, there, site->scope))) {
            memmove(order + 1, order, (size_t)turn * sizeof *order);
            order[0] = i;
            return false;
        }
    }
    return true;
}

// A guard on loops that the element does not depend on, such as the columns' for a tile of rows, only says
// that nobody will use it. Testing it would cost more than the copy that it saves.
static bool bears_on_element(Arena *arena, const Footprint *footprint, Condition condition) {
    Names used = {0};
    for (int i = 0; i < footprint->sites.items[0]->access.rank; i++)
        index_collect_variables(arena, footprint->element[i], &used);
    return index_uses_any(condition.index, used);
}

Conditions footprint_bounds(Context *context, const Footprint *footprint, Conditions guard) {
    Arena *arena = context->arena;
    const Buffer *source = footprint->sites.items[0]->buffer;
    for (int i = 0; i < source->rank; i++) {
        const Index *index = footprint->element[i];
        const Condition *bounds = buffer_bounds_on(arena, source, i, index).items;
        for (int end = 0; end < 2; end++)
            if (!proves(context, scope_assume(arena, footprint->scope, guard), bounds[end]))
                PUSH(arena, guard, bounds[end]);
    }
    return guard;
}

Conditions footprint_guard(Context *context, const Footprint *footprint, Coverage coverage) {
    Arena *arena = context->arena;
    Conditions guard = {0}, tried = {0};
    bool only_writes = coverage == COVERAGE_WRITTEN;
    int *order = NEW_ARRAY(arena, int, footprint->sites.count);
    for (int i = 0; i < footprint->sites.count; i++)
        order[i] = footprint->sites.count - 1 - i;
    for (int i = 0; i < footprint->sites.count; i++) {
        Conditions candidates = footprint->sites.items[i]->writes || !only_writes
                                    ? touched_when(arena, footprint, i)
                                    : (Conditions){0};
        for (int j = 0; j < candidates.count; j++) {
            Condition candidate = candidates.items[j];
            if (conditions_contain(tried, candidate) ||
                (coverage == COVERAGE_LOOSE && !bears_on_element(arena, footprint, candidate)))
                continue;
            PUSH(arena, tried, candidate);
            if (holds_at_every_site(context, footprint, order, candidate, only_writes))
                PUSH(arena, guard, candidate);
        }
    }
    return footprint_bounds(context, footprint, guard);
}

bool footprint_is_filled_by(Context *context, const Footprint *footprint, int site, Conditions guard) {
    return proves_all(context, scope_assume(context->arena, footprint->scope, guard),
                      touched_when(context->arena, footprint, site));
}

bool footprint_reads_are_defined(Context *context, const Footprint *footprint) {
    Sites cells = {0};
    for (int i = 0; i < footprint->sites.count; i++)
        PUSH(context->arena, cells, site_on_axes(context->arena, footprint, i));
    return !first_undefined_read(context, cells, footprint->outer);
}
