// Barriers are placed by putting one in every gap between a block's phases, and then removing each that no
// hazard needs: first those that would run most often, then those that separate the fewest hazards.
#include <stdlib.h>

#include "core/analysis/ordering.h"
#include "core/analysis/placing.h"
#include "core/settle/settle.h"

static Block drop_barriers(Arena *arena, Block block, Map kept) {
    Block result = {0};
    for (int i = 0; i < block.count; i++) {
        const Statement *statement = block.items[i];
        if (statement->kind == STATEMENT_BARRIER && !map_has(kept, statement))
            continue;
        if (statement->body.count || statement->otherwise.count) {
            Statement *copy =
                statement_with_body(arena, statement, drop_barriers(arena, statement->body, kept));
            copy->otherwise = drop_barriers(arena, statement->otherwise, kept);
            statement = copy;
        }
        PUSH(arena, result, statement);
    }
    return block_slice(result, 0, result.count);
}

Program *program_without_barriers(Arena *arena, const Program *program) {
    return program_with_body(arena, program, drop_barriers(arena, program->body, (Map){0}));
}

// Adds a barrier after each statement that every thread of a block reaches.
static Block add_candidates(const Context *context, Block block, bool repeats) {
    Arena *arena = context->arena;
    Block result = {0};
    for (int i = 0; i < block.count; i++) {
        const Statement *statement = block.items[i];
        bool is_loop = statement->kind == STATEMENT_LOOP;
        if (!(is_loop && binding_is_thread(statement->binding)) && !map_has(context->untouched, statement) &&
            block_binds(block_slice(block, i, i + 1), binding_is_thread)) {
            Statement *copy = statement_with_body(
                arena, statement,
                add_candidates(context, statement->body, is_loop && !statement_needs_host(statement)));
            copy->otherwise = add_candidates(context, statement->otherwise, false);
            statement = copy;
        }
        PUSH(arena, result, statement);
        bool on_host = statement_needs_host(statement) ||
                       (i + 1 < block.count && statement_needs_host(block.items[i + 1]));
        if (statement->kind != STATEMENT_BUFFER && !on_host && (i + 1 < block.count || repeats))
            PUSH(arena, result, statement_plain(arena, STATEMENT_BARRIER));
    }
    return block_slice(result, 0, result.count);
}

// A hazard that a barrier bears on.
typedef struct CoveredHazard {
    int hazard;
    bool separates; // true if the barrier lies between the hazard's ends on every path
} CoveredHazard;

typedef struct CandidateBarrier {
    int event, loops, separated;
    LIST(CoveredHazard) covered;
} CandidateBarrier;

static int compare_candidates(const void *left, const void *right) {
    const CandidateBarrier *a = left, *b = right;
    return a->loops != b->loops           ? b->loops - a->loops
           : a->separated != b->separated ? a->separated - b->separated
                                          : a->event - b->event;
}

// Removes the candidate unless that leaves a hazard unordered. `separators` counts, for each hazard, the
// barriers left that always separate it; without `proving`, a hazard must keep one of those if it has one.
static void try_removing(const Region *region, Hazards hazards, int *separators, bool *removed,
                         const CandidateBarrier *candidate, bool proving) {
    removed[candidate->event] = true;
    // The hazards that it separates come first, as they are the likeliest to need it.
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < candidate->covered.count; i++) {
            CoveredHazard cover = candidate->covered.items[i];
            const Hazard *hazard = &hazards.items[cover.hazard];
            if (separators[cover.hazard] - cover.separates > 0 || hazard->same_thread ||
                cover.separates != (pass == 0))
                continue;
            if ((cover.separates && !proving) || !hazard_is_ordered(region, hazard, removed)) {
                removed[candidate->event] = false;
                return;
            }
        }
    }
    for (int i = 0; i < candidate->covered.count; i++)
        separators[candidate->covered.items[i].hazard] -= candidate->covered.items[i].separates;
}

typedef LIST(CandidateBarrier) Candidates;

// The hazards that one loop carries all reach as far.
static bool reach_alike(const Hazard *a, const Hazard *b) {
    return a->carrier && a->carrier == b->carrier && hazard_is_asynchronous(a) == hazard_is_asynchronous(b);
}

static Candidates find_candidates(Arena *arena, const Region *region, Hazards hazards, int *separators) {
    Candidates candidates = {0};
    int *next =
        NEW_ARRAY(arena, int, region->events.count); // for each event, the first candidate not before it
    for (int i = 0; i < region->events.count; i++) {
        const Event *event = &region->events.items[i];
        next[i] = candidates.count;
        if (event->site->statement->kind == STATEMENT_BARRIER)
            PUSH(arena, candidates,
                 (CandidateBarrier){.event = i,
                                    .loops = scope_variables(arena, event->uniform, region->scope).count});
    }
    Range reach = {0};
    for (int i = 0; i < hazards.count && candidates.count; i++) {
        if (i == 0 || !reach_alike(&hazards.items[i - 1], &hazards.items[i]))
            reach = hazard_reach(region, &hazards.items[i]);
        for (int j = next[reach.low]; j < candidates.count && candidates.items[j].event <= reach.high; j++) {
            CandidateBarrier *candidate = &candidates.items[j];
            bool separates =
                barrier_always_separates(&region->events.items[candidate->event], &hazards.items[i]);
            PUSH(arena, candidate->covered, (CoveredHazard){i, separates});
            candidate->separated += separates;
            separators[i] += separates;
        }
    }
    return candidates;
}

static void choose_barriers(Context *context, const Placement *placement, const Region *region, Map *kept) {
    Arena *arena = context->arena;
    Hazards all = region_hazards(context, placement, region), hazards = {0};
    // What no barrier can order is left for the verifier to report.
    for (int i = 0; i < all.count; i++)
        if (hazard_is_ordered(region, &all.items[i], NULL))
            PUSH(arena, hazards, all.items[i]);
    int *separators = NEW_ARRAY(arena, int, hazards.count);
    Candidates candidates = find_candidates(arena, region, hazards, separators);
    if (!candidates.count || !hazards.count)
        return;
    qsort(candidates.items, (size_t)candidates.count, sizeof(CandidateBarrier), compare_candidates);
    bool *removed = NEW_ARRAY(arena, bool, region->events.count);
    for (int proving = 0; proving < 2; proving++)
        for (int i = 0; i < candidates.count; i++)
            if (!removed[candidates.items[i].event])
                try_removing(region, hazards, separators, removed, &candidates.items[i], proving);
    for (int i = 0; i < candidates.count; i++)
        if (!removed[candidates.items[i].event])
            map_add(arena, kept, region->events.items[candidates.items[i].event].site->statement, i);
}

Program *program_with_barriers(Context *context, const Program *program) {
    Arena *arena = context->arena;
    if (!block_binds(program->body, binding_is_thread))
        return program_with_body(arena, program, program->body);
    const Program *crowded = program_with_body(arena, program, add_candidates(context, program->body, false));
    const Placement *placement = program_placement(context, crowded);
    Map kept = {0};
    for (int i = 0; i < placement->regions.count; i++)
        if (!map_has(context->untouched, placement->regions.items[i].statements.items[0]))
            choose_barriers(context, placement, &placement->regions.items[i], &kept);
    Block body = {0};
    for (int i = 0; i < crowded->body.count; i++) {
        int position = map_find(context->untouched, crowded->body.items[i]);
        block_append(arena, &body,
                     position >= 0 ? block_of(arena, context->settled[position])
                                   : drop_barriers(arena, block_slice(crowded->body, i, i + 1), kept));
    }
    return program_with_body(arena, program, block_slice(body, 0, body.count));
}
