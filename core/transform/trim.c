// The command trim, which leaves out the iterations of a loop that do nothing.
//
//   for j in N: top max= select(j > i, -inf, S[j])          ->    for j in i + 1: top max= S[j]
//   for r in 4: Y[h] += select((h + r) % 2 == 0, X[r], 0)   ->    for r in 2: Y[h] += X[2 * r + h % 2]
//
// The conditions to try are guessed, from the masks that the loop's terms pass through and from the bounds of
// whatever reads its results. Each guess is then proven: where it fails, every assignment in the loop folds
// in an identity, or writes an element that nothing will read.
#include <inttypes.h>
#include <math.h>

#include "core/analysis/elements.h"
#include "core/analysis/known_value.h"
#include "core/analysis/reduction.h"
#include "core/rewrite/masking.h"

enum { LONGEST_PERIOD = 16 };

typedef struct Trimming {
    Step *step;
    Loop loop;
    Sites all, targets;  // of the whole program; and what the loop writes that outlives an iteration
    const Scope *inside; // the loop's entry in that walk
    MaskSearch relied;   // what the conditions that were proven have relied on
    bool drops_zeroes;
} Trimming;

// Whether nothing that will still run reads what a write sets where a condition fails.
static bool is_unread(const Trimming *trimming, const Site *write, Condition kept) {
    Context *context = trimming->step->context;
    Conditions where = conditions_of(context->arena, kept);
    Sites sites = sites_of_buffer(context->arena, trimming->all, write->access.buffer);
    for (int i = 0; i < sites.count; i++) {
        const Site *read = sites.items[i];
        Question question =
            question_unless(question_same_element(context, write, read, write->declared), 0, where);
        if (read->reads &&
            question_possible(scope_within(read->home, trimming->inside) ? question_where(question, 1, where)
                                                                         : question))
            return false;
    }
    return write->buffer->role == ROLE_TEMPORARY;
}

static bool folds_identity(const Trimming *trimming, const Site *write, Condition kept, MaskSearch *search) {
    Step *step = trimming->step;
    if (write->statement->pair || !write->statement->update || !site_is_reduction(step->program, write))
        return false;
    Known term = term_known(step->context, step->program, trimming->all, write,
                            scope_deny(step->arena, write->home, conditions_of(step->arena, kept)), search);
    // A maximum that is NaN so far would be changed by -inf.
    return write->combine == OPERATOR_ADD
               ? term == KNOWN_ZERO
               : write->combine == OPERATOR_MAX && term == KNOWN_LOWEST &&
                     !isnan(reduction_identity(step->arena, step->program, write).real);
}

// Whether the loop does nothing where a condition fails, and it does fail somewhere.
static bool is_idle_unless(Trimming *trimming, Condition kept) {
    Step *step = trimming->step;
    Names used = {0};
    index_collect_variables(step->arena, kept.index, &used);
    for (int i = 0; i < used.count; i++)
        if (!scope_find(trimming->inside, used.items[i]))
            return false;
    if (index_has(kept.index, TERM_LOOKUP) || proves(step->context, trimming->inside, kept))
        return false;
    MaskSearch search = trimming->relied;
    bool drops_zeroes = false;
    for (int i = 0; i < trimming->targets.count; i++) {
        const Site *write = trimming->targets.items[i];
        if (is_unread(trimming, write, kept))
            continue;
        if (!folds_identity(trimming, write, kept, &search))
            return false;
        drops_zeroes |= write->combine == OPERATOR_ADD && type_is_float(write->buffer->type);
    }
    trimming->relied = search;
    trimming->drops_zeroes |= drops_zeroes;
    return true;
}

// The masks that the loop's terms pass through, and the conditions under which its results are read.
static Conditions gather_clues(const Trimming *trimming) {
    Step *step = trimming->step;
    MaskSearch search = {0};
    for (int i = 0; i < trimming->targets.count; i++) {
        const Site *write = trimming->targets.items[i];
        term_known(step->context, step->program, trimming->all, write, write->home, &search);
        Sites sites = sites_of_buffer(step->arena, trimming->all, write->access.buffer);
        for (int j = 0; j < sites.count; j++) {
            Conditions round = {0};
            if (sites.items[j]->load)
                scope_conditions(step->arena, sites.items[j]->scope, write->declared, &round);
            for (int k = 0; k < round.count; k++) {
                const Index *index = index_at_write(step->arena, round.items[k].index, sites.items[j], write);
                if (index)
                    conditions_add(step->arena, &search.masks, (Condition){index, round.items[k].relation});
            }
        }
    }
    return search.masks;
}

// The coefficient of the loop's variable, or 0 if the index also has it inside an atom. `rest` is what is
// left.
static int64_t isolate(const Trimming *trimming, const Index *index, const Index **rest) {
    Arena *arena = trimming->step->arena;
    int64_t weight = index_coefficient(index, trimming->loop.name);
    *rest = index_add_scaled(arena, index, -weight, index_variable(arena, trimming->loop.name));
    return index_uses(*rest, trimming->loop.name) ? 0 : weight;
}

// The loop over every `period`-th iteration, from `phase` on. Its extent is constant if the old one was.
static Statement *with_period(const Trimming *trimming, int64_t period, const Index *phase) {
    Arena *arena = trimming->step->arena;
    const Statement *old = trimming->loop.statement;
    const Index *position = index_add_scaled(arena, phase, period, index_variable(arena, old->name));
    Statement *loop = statement_with_body(
        arena, old,
        block_guarded(arena, conditions_of(arena, condition_less(arena, position, old->upper)),
                      block_replace_variable(arena, old->body, old->name, position)));
    loop->upper = index_quotient(arena, index_offset(arena, old->upper, period - 1), period);
    return loop;
}

// Tries each phase of each division in the clues. Returns NULL if none holds all the work.
static Statement *keep_one_phase(Trimming *trimming, Conditions clues) {
    Arena *arena = trimming->step->arena;
    Atoms divisions = {0};
    for (int i = 0; i < clues.count && index_is(trimming->loop.statement->lower, 0); i++) {
        index_collect_atoms(arena, clues.items[i].index, TERM_QUOTIENT, &divisions);
        index_collect_atoms(arena, clues.items[i].index, TERM_REMAINDER, &divisions);
    }
    for (int i = 0; i < divisions.count; i++) {
        const Index *rest;
        int64_t period = divisions.items[i].divisor,
                weight = isolate(trimming, divisions.items[i].operand, &rest);
        for (int64_t offset = 0; integer_abs(weight) == 1 && period <= LONGEST_PERIOD && offset < period;
             offset++) {
            const Index *remainder =
                index_remainder(arena, index_offset(arena, divisions.items[i].operand, offset), period);
            if (!is_idle_unless(trimming, condition_new(arena, remainder, RELATION_ZERO)))
                continue;
            step_report(trimming->step, "only one iteration of %s in %" PRId64 " did anything",
                        trimming->loop.name, period);
            // Of two numbers that give one phase, that with positive coefficients reads better.
            const Index *phase =
                index_scale(arena, index_offset(arena, rest, offset), weight > 0 ? period - 1 : 1);
            return with_period(trimming, period, index_remainder(arena, phase, period));
        }
    }
    return NULL;
}

// Tries each clue as a lower bound and as an upper one. Returns NULL if none is either.
static Statement *close_in(Trimming *trimming, Conditions clues) {
    Arena *arena = trimming->step->arena;
    const Statement *old = trimming->loop.statement;
    Statement *loop = statement_with_body(arena, old, old->body);
    for (int i = 0; i < 4 * clues.count; i++) {
        // The four are `x > 0`, `x < 0`, `x >= 0` and `x <= 0`, so the tighter of two bounds is met first.
        const Index *index = index_offset(arena, index_scale(arena, clues.items[i / 4].index, i % 2 ? -1 : 1),
                                          i % 4 / 2 - 1),
                    *rest;
        int64_t weight = isolate(trimming, index, &rest);
        Condition kept = condition_new(arena, index, RELATION_NON_NEGATIVE);
        if (!weight ||
            proves(trimming->step->context, scope_enter(arena, trimming->loop.scope, loop), kept) ||
            !is_idle_unless(trimming, kept))
            continue;
        const Index *edge = index_quotient(arena, rest, integer_abs(weight));
        if (weight > 0)
            loop->lower = index_max(arena, loop->lower, index_scale(arena, edge, -1));
        else
            loop->upper = index_min(arena, loop->upper, index_offset(arena, edge, 1));
    }
    return loop->lower == old->lower && loop->upper == old->upper ? NULL : loop;
}

static Statement *trimmed(Trimming *trimming) {
    Conditions clues = gather_clues(trimming);
    Statement *loop = keep_one_phase(trimming, clues);
    return loop ? loop : close_in(trimming, clues);
}

static bool apply(Step *step) {
    Arena *arena = step->arena;
    Trimming trimming = {step, .all = program_sites(arena, step->program)};
    if (!step_loop(step, step_argument(step, 0), &trimming.loop) ||
        !step_flag(step, "finite", &trimming.relied.may_assume) || !step_require_unbound(step, trimming.loop))
        return false;
    const Statement *old = trimming.loop.statement;
    if (block_collect(arena, old->body, STATEMENT_COMMIT).count ||
        block_collect(arena, old->body, STATEMENT_WAIT).count)
        return step_refuse(step, "asynchronous copies are in the way\n  try: the same step before them");
    trimming.inside = sites_find_loop(trimming.all, old->name);
    for (int i = 0; i < trimming.all.count && trimming.inside; i++) {
        const Site *site = trimming.all.items[i];
        if (site->writes && scope_within(site->home, trimming.inside) &&
            !scope_within(site->declared, trimming.inside))
            PUSH(arena, trimming.targets, site);
    }
    Statement *loop = trimmed(&trimming);
    if (!loop) {
        bool was_finite = trimming.relied.may_assume;
        trimming.relied.may_assume = true;
        step_refuse(step, "no iterations of %s can be proven to do nothing", old->name);
        return !was_finite && trimmed(&trimming) &&
               error_append(step->context->error,
                            "\n  try: {finite=true}, since a masked value times an infinity is NaN");
    }
    if (trimming.relied.needs_a_term &&
        question_possible(
            question_unless(question_at(step->context, scope_enter(arena, trimming.loop.scope, old)), 0,
                            conditions_of(arena, condition_less(arena, loop->lower, loop->upper)))))
        return step_refuse(step, "the mask may cover all of %s, whose sum would then be NaN, and not 0",
                           old->name);
    loop->spread = false;
    step_replace(step, old, block_of(arena, loop));
    if (trimming.drops_zeroes)
        step_report(step, "drops zeroes: a sum of exactly -0 may now stay so");
    if (trimming.relied.has_assumed)
        step_report(step, "assumes finite values: a masked term that would have been NaN is left out");
    step_return(step, old->name);
    return true;
}

const Transform transform_trim = {
    .name = "trim",
    .signature = "trim(loop, {finite=})",
    .summary = "Leave out the iterations of a loop that do nothing. Returns the loop.",
    .description = "An iteration does nothing if a `select` on indices makes its terms 0, or -inf under a "
                   "maximum, and nothing "
                   "reads what else it writes. If only every n-th does something, as in a transposed "
                   "convolution, the loop takes "
                   "steps of n. Otherwise its bounds close in, as under a causal mask. Trim the readers of a "
                   "temporary first, "
                   "and then its writer. With `finite=true` you vouch that what meets a masked value is "
                   "finite, and no divisor 0, "
                   "so that the mask can be followed through products, quotients and `exp(x - top)`.",
    .example = "kernel [[\nkernel lower(A: i32[8, 8], inout Y: i32[8]):\n  for i in 8, j in 8:\n"
               "    Y[i] += select(j <= i, A[i, j], 0)\n]]\ntrim(\"j\")",
    .argument_count = 1,
    .options = {"finite"},
    .apply = apply,
};
