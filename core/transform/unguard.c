//   if g: S[x] = A[x]                S[x] = select(g, A[x], 0)
//   if g: C += S[x] * T[x]     ->    C += S[x] * T[x]
//
// Guards are pushed down to single statements, and each condition is then judged by what the statement would
// do where it fails. It goes if that stays in bounds, reads only what is defined, and either writes cells
// that nothing reads or adds a zero. What is left is hoisted again.
#include <math.h>

#include "core/analysis/known_value.h"
#include "core/analysis/preimage.h"
#include "core/analysis/reduction.h"
#include "core/ir/print.h"
#include "core/rewrite/masking.h"
#include "core/rewrite/nest.h"

// A guard round fragments skips a warp's whole tile, which is worth keeping.
static bool skips_tile(const Statement *statement) {
    for (int i = 0;
         i < statement->body.count && statement->kind == STATEMENT_IF && !statement->otherwise.count; i++)
        if (statement->body.items[i]->kind == STATEMENT_BUFFER &&
            statement->body.items[i]->buffer->space == SPACE_FRAGMENT)
            return true;
    return false;
}

static Block push_down(Arena *arena, Block block, Conditions guard, bool keeps_skips) {
    Block result = {0};
    for (int i = 0; i < block.count; i++) {
        const Statement *statement = block.items[i];
        if (keeps_skips && skips_tile(statement)) {
            PUSH(arena, result,
                 statement_with_body(arena, statement, push_down(arena, statement->body, guard, true)));
        } else if (statement->kind == STATEMENT_IF && !statement->otherwise.count) {
            Conditions inner = {0};
            conditions_add_all(arena, &inner, guard);
            conditions_add_all(arena, &inner, statement->conditions);
            block_append(arena, &result, push_down(arena, statement->body, inner, keeps_skips));
        } else if (statement->kind == STATEMENT_BUFFER) {
            PUSH(arena, result, statement);
        } else if (statement->kind == STATEMENT_LOOP && !binding_is_indivisible(statement->binding)) {
            PUSH(
                arena, result,
                statement_with_body(arena, statement, push_down(arena, statement->body, guard, keeps_skips)));
        } else {
            block_append(arena, &result, block_guarded(arena, guard, block_slice(block, i, i + 1)));
        }
    }
    return result;
}

static bool same_guard(const Statement *a, const Statement *b) {
    bool same = a->kind == STATEMENT_IF && b->kind == STATEMENT_IF && !a->otherwise.count &&
                !b->otherwise.count && a->conditions.count == b->conditions.count;
    for (int i = 0; same && i < a->conditions.count; i++)
        same = conditions_contain(b->conditions, a->conditions.items[i]);
    return same;
}

static Block hoist(Arena *arena, Block block) {
    Block result = {0};
    for (int i = 0; i < block.count; i++) {
        const Statement *statement = block.items[i];
        if (statement->kind == STATEMENT_LOOP && !binding_is_indivisible(statement->binding))
            statement =
                statement->spread
                    ? statement
                    : nest_loop_under_guards(arena, statement, hoist(arena, statement->body)).items[0];
        if (skips_tile(statement))
            statement = statement_with_body(arena, statement, hoist(arena, statement->body));
        if (result.count && same_guard(result.items[result.count - 1], statement)) {
            Block merged = result.items[--result.count]->body;
            block_append(arena, &merged, statement->body);
            statement = statement_with_body(arena, statement, merged);
        }
        PUSH(arena, result, statement);
    }
    return result;
}

// One statement, supposed to run where one of its conditions fails.
typedef struct Supposition {
    Step *step;
    Sites all;          // every site of the program
    bool is_finite;     // true if the user vouches that no factor is infinite or NaN
    Sites own;          // its own sites where the condition fails, with its target last
    const Site *target; // its target among `all`, if masks are to be followed; else NULL
    const Scope *failing;
    const Conditions
        *needed; // for each assignment, the conditions that it has lost, outside which it is idle; or NULL
} Supposition;

static Sites sites_supposing(const Supposition *supposition, const Site *target, const Statement *statement,
                             const Scope *scope) {
    Sites own = step_sites(supposition->step, statement, scope);
    for (int i = 0; i < own.count; i++) {
        Site *site = CLONE(supposition->step->arena, Site, own.items[i]);
        site->order = target->order;
        // The inputs that the lookups of a guard or a bound read may have no site in the program.
        Sites others = sites_of_buffer(supposition->step->arena, supposition->all, site->access.buffer);
        site->declared = others.count ? others.items[0]->declared : NULL;
        own.items[i] = site;
    }
    return own;
}

// A cache may hold copies of cells that were never written, so copies are followed back to their source.
static bool is_defined(const Supposition *supposition, const Site *read) {
    if (!read->reads || (read->buffer->role != ROLE_TEMPORARY && read->buffer->role != ROLE_OUT))
        return true;
    for (int i = 0; i < supposition->all.count; i++) {
        const Site *write = supposition->all.items[i];
        if (!write->writes || write->buffer != read->buffer ||
            !site_defines(supposition->step->context, write, read, read->declared))
            continue;
        const Value *copied = statement_copied(supposition->step->program, write->statement, true);
        bool defined = true;
        for (int j = 0; j < supposition->all.count && copied && defined; j++)
            if (supposition->all.items[j]->load == copied && supposition->all.items[j]->order == write->order)
                defined = is_defined(supposition, supposition->all.items[j]);
        if (defined)
            return true;
    }
    return false;
}

static bool is_safe(const Supposition *supposition, const Site *site) {
    Arena *arena = supposition->step->arena;
    for (int i = 0; i < site->access.rank; i++) {
        if (!proves_all(supposition->step->context, site->scope,
                        buffer_bounds_on(arena, site->buffer, i, site->access.indices[i])))
            return false;
    }
    return is_defined(supposition, site);
}

static bool is_unobserved(const Supposition *supposition, const Site *write) {
    for (int i = 0; i < supposition->all.count; i++) {
        Site *read = CLONE(supposition->step->arena, Site, supposition->all.items[i]);
        if (supposition->needed && read->buffer == write->buffer)
            read->scope =
                scope_assume(supposition->step->arena, read->scope, supposition->needed[read->order]);
        if ((read->load || (read->reads && read->statement->pair)) && read->buffer == write->buffer &&
            !site_is_guarded_from(supposition->step->context, write, read) &&
            question_possible(
                question_same_element(supposition->step->context, write, read, write->declared)))
            return false;
    }
    return write->buffer->role == ROLE_TEMPORARY;
}

// Whether nothing sets the cells that a write would. What copies them on then gets zeroes in place of
// nothing.
static bool is_unset(const Supposition *supposition, const Site *write) {
    for (int i = 0; i < supposition->all.count; i++) {
        const Site *other = supposition->all.items[i];
        if (other->writes && other->buffer == write->buffer &&
            question_possible(
                question_same_element(supposition->step->context, write, other, write->declared)))
            return false;
    }
    return write->buffer->role == ROLE_TEMPORARY;
}

// Whether every write that can reach the load's element is the zero arm of a fill.
static bool loads_zero(const Supposition *supposition, const Site *load) {
    for (int i = 0; i < supposition->all.count; i++) {
        Site write = *supposition->all.items[i];
        const Value *value = write.statement->value;
        if (!write.writes || write.buffer != load->buffer)
            continue;
        if (!write.reads && value->kind == VALUE_GUARDED && value_is_zero(value->operands[1]))
            write.scope = scope_assume(supposition->step->arena, write.scope, value->conditions);
        if (!site_is_guarded_from(supposition->step->context, &write, load) &&
            question_possible(
                question_same_element(supposition->step->context, load, &write, load->declared)))
            return false;
    }
    return load->buffer->role == ROLE_TEMPORARY;
}

static Known known_where_failing(const Supposition *supposition, const Value *value) {
    const Step *step = supposition->step;
    return supposition->target ? value_known(step->context, step->program, supposition->all,
                                             supposition->target, value, supposition->failing)
                               : KNOWN_NOTHING;
}

static bool is_zero(const Supposition *supposition, const Value *value, Type type) {
    for (int i = 0; i < supposition->own.count; i++)
        if (supposition->own.items[i]->load == value)
            return loads_zero(supposition, supposition->own.items[i]) ||
                   known_where_failing(supposition, value) == KNOWN_ZERO;
    if (value->kind == VALUE_CAST || value->kind == VALUE_TF32)
        return is_zero(supposition, value->operands[0],
                       value_type(supposition->step->program, value->operands[0], value->type));
    if (value->kind == VALUE_GUARDED)
        return is_zero(supposition, value->operands[0], type) &&
               is_zero(supposition, value->operands[1], type);
    Operator operation = value->kind == VALUE_OPERATION ? value->operation : OPERATOR_NONE;
    if (operation == OPERATOR_NEGATE || operation == OPERATOR_ABS)
        return is_zero(supposition, value->operands[0], type);
    if (operation != OPERATOR_MULTIPLY && operation != OPERATOR_ADD && operation != OPERATOR_SUBTRACT)
        return value_is_zero(value) || known_where_failing(supposition, value) == KNOWN_ZERO;
    // Zero times an infinity is not zero, so in floating point both factors must be, unless they are finite.
    bool first = is_zero(supposition, value->operands[0], type),
         second = is_zero(supposition, value->operands[1], type);
    return operation == OPERATOR_MULTIPLY && (!type_is_float(type) || supposition->is_finite)
               ? first || second
               : first && second;
}

typedef struct Unguarding {
    Step *step;
    Name loop;
    Names caches;
    int filled, dropped;
    bool adds_zeroes;
    bool is_finite; // true in the pass that relies on {finite=true}
    Conditions kept;
    Conditions *needed; // with {finite=true}, what Supposition has; else NULL
    bool was_idle;      // true if the last condition went because nothing uses the extra work
    int masks;
} Unguarding;

static Conditions without(Arena *arena, Conditions conditions, int position) {
    Conditions rest = {0};
    for (int i = 0; i < conditions.count; i++)
        if (i != position)
            PUSH(arena, rest, conditions.items[i]);
    return rest;
}

static const Scope *where_it_fails(Arena *arena, const Scope *outer, Conditions conditions, int position) {
    return scope_deny(arena, scope_assume(arena, outer, without(arena, conditions, position)),
                      conditions_of(arena, conditions.items[position]));
}

// Whether a copy may simply go on where a condition fails. A cache of an array has zeroes put at its edge,
// unless its source has them already, or the condition skips the whole of it.
static bool needs_no_fill(const Supposition *supposition, const Statement *copy, Condition condition) {
    const Site *read = supposition->own.items[supposition->own.count - 2];
    if (copy->value->kind != VALUE_LOAD || read->buffer->role != ROLE_TEMPORARY ||
        !is_safe(supposition, read))
        return false;
    Names loops =
        scope_variables(supposition->step->arena, supposition->target->home, supposition->target->declared);
    return !read->buffer->source || !index_uses_any(condition.index, loops) ||
           known_where_failing(supposition, copy->value) == KNOWN_ZERO;
}

// The statement as it may run without one of its conditions, or NULL if it needs it.
static const Statement *without_condition(Unguarding *unguarding, Supposition *supposition,
                                          const Site *target, const Statement *statement, Condition condition,
                                          const Scope *failing) {
    Step *step = unguarding->step;
    supposition->own = sites_supposing(supposition, target, statement, failing);
    supposition->target = unguarding->needed ? target : NULL;
    supposition->failing = failing;
    unguarding->was_idle = false;
    const Site *write = supposition->own.items[supposition->own.count - 1];
    const Value *source = names_contain(unguarding->caches, statement->target.buffer)
                              ? statement_copied(step->program, statement, true)
                              : NULL;
    if (source) {
        bool is_idle = is_unobserved(supposition, write);
        if (!is_safe(supposition, write) ||
            !(is_idle || (unguarding->needed && is_unset(supposition, write))))
            return NULL;
        unguarding->was_idle = is_idle;
        if (is_idle && unguarding->needed && needs_no_fill(supposition, statement, condition)) {
            unguarding->dropped++;
            return statement;
        }
        Statement *filling = CLONE(step->arena, Statement, statement);
        Conditions inside = statement->value == source ? (Conditions){0} : statement->value->conditions;
        conditions_add(step->arena, &inside, condition);
        filling->value = value_guarded(step->arena, inside, source, value_integer(step->arena, 0));
        unguarding->filled++;
        return filling;
    }
    for (int i = 0; i < supposition->own.count; i++)
        if (!is_safe(supposition, supposition->own.items[i]))
            return NULL;
    unguarding->was_idle = is_unobserved(supposition, write);
    if (!unguarding->was_idle) {
        bool adds_zero = statement->update == OPERATOR_ADD &&
                         is_zero(supposition, statement->value, write->buffer->type),
             offers_lowest = statement->update == OPERATOR_MAX &&
                             known_where_failing(supposition, statement->value) == KNOWN_LOWEST &&
                             !isnan(reduction_identity(step->arena, step->program, write).real);
        if (!site_is_reduction(step->program, write) || !(adds_zero || offers_lowest))
            return NULL;
        unguarding->adds_zeroes |= adds_zero && type_is_float(write->buffer->type);
    }
    unguarding->dropped++;
    return statement;
}

static const Site *target_site(Sites sites, int order) {
    for (int i = 0; i < sites.count; i++)
        if (sites.items[i]->writes && sites.items[i]->order == order)
            return sites.items[i];
    return NULL;
}

static void unguard_statement(Unguarding *unguarding, Supposition *supposition, const Site *target) {
    Arena *arena = unguarding->step->arena;
    const Scope *guard = target->home;
    bool in_loop = scope_find(guard, unguarding->loop) != NULL;
    if (!guard || target->statement->pair || guard->statement->kind != STATEMENT_IF ||
        guard->statement->otherwise.count || guard->statement->body.count != 1 ||
        (!in_loop && !names_contain(unguarding->caches, target->access.buffer)))
        return;
    const Statement *statement = target->statement;
    Conditions conditions = guard->conditions;
    for (int i = 0; i < conditions.count;) {
        const Statement *freer =
            without_condition(unguarding, supposition, target, statement, conditions.items[i],
                              where_it_fails(arena, guard->parent, conditions, i));
        // Work that adds a zero is not idle, whatever other condition has failed, since the proof rests on
        // what it reads.
        if (freer && unguarding->needed && unguarding->was_idle)
            conditions_add(arena, &unguarding->needed[target->order], conditions.items[i]);
        else if (freer && unguarding->needed)
            unguarding->needed[target->order] = (Conditions){0};
        if (!freer && in_loop && !statement_copied(unguarding->step->program, statement, true) &&
            statement->value->kind != VALUE_LITERAL)
            conditions_add(arena, &unguarding->kept, conditions.items[i]);
        conditions = freer ? without(arena, conditions, i) : conditions;
        statement = freer ? freer : statement;
        i += !freer;
    }
    step_replace(unguarding->step, guard->statement,
                 block_guarded(arena, conditions, block_of(arena, statement)));
}

typedef struct Unselecting {
    const Unguarding *unguarding;
    const Supposition *supposition;
} Unselecting;

// A read of a cache that already has zeroes at its edges needs no `select` of its own.
static const Value *unselect(Rewriter *rewriter, const Value *rebuilt, const Value *original,
                             const Scope *scope) {
    (void)scope;
    const Unselecting *unselecting = rewriter->user;
    const Supposition *supposition = unselecting->supposition;
    for (int i = 0; i < supposition->all.count && original->kind == VALUE_GUARDED &&
                    value_is_zero(original->operands[1]);
         i++) {
        Site load = *supposition->all.items[i];
        if (load.load != original->operands[0] ||
            !names_contain(unselecting->unguarding->caches, load.access.buffer))
            continue;
        const Scope *outside = load.scope->parent;
        Conditions conditions = original->conditions;
        for (int j = 0; j < conditions.count;) {
            load.scope = where_it_fails(rewriter->arena, outside, conditions, j);
            if (is_safe(supposition, &load) && loads_zero(supposition, &load))
                conditions = without(rewriter->arena, conditions, j);
            else
                j++;
        }
        return value_guarded(rewriter->arena, conditions, rebuilt->operands[0], rebuilt->operands[1]);
    }
    return rebuilt;
}

static void unselect_statement(Unguarding *unguarding, Supposition *supposition, const Site *target) {
    Step *step = unguarding->step;
    Statement *plain = CLONE(step->arena, Statement, target->statement);
    plain->value =
        rewrite_value(&(Rewriter){step->arena, &(Unselecting){unguarding, supposition}, .value = unselect},
                      plain->value, NULL);
    step_replace(step, target->statement, block_of(step->arena, plain));
}

static void visit_statement(Unguarding *unguarding, int order,
                            void (*visit)(Unguarding *, Supposition *, const Site *)) {
    Step *step = unguarding->step;
    Supposition supposition = {step, .all = program_sites(step->arena, step->program),
                               .is_finite = unguarding->is_finite, .needed = unguarding->needed};
    visit(unguarding, &supposition, target_site(supposition.all, order));
}

// Has the factors of a sum that is still guarded hold zeroes where the guard fails, as far as they can.
static void mask_statement(Unguarding *unguarding, Supposition *supposition, const Site *target) {
    (void)supposition;
    const Scope *guard = target->home;
    if (scope_find(guard, unguarding->loop) && guard->statement->kind == STATEMENT_IF &&
        !guard->statement->otherwise.count && target->statement->update == OPERATOR_ADD)
        for (int i = 0; i < guard->conditions.count; i++)
            mask_factor(unguarding->step, target->order, guard->conditions.items[i]);
}

static void mask_maximum(Unguarding *unguarding, Supposition *supposition, const Site *target) {
    (void)supposition;
    const Scope *guard = target->home;
    if (!scope_find(guard, unguarding->loop) || guard->statement->kind != STATEMENT_IF ||
        guard->statement->otherwise.count || target->statement->update != OPERATOR_MAX ||
        target->statement->pair)
        return;
    for (int i = 0, order = target->order; i < guard->conditions.count; i++) {
        bool is_masked = mask_scores(unguarding->step, order, guard->conditions.items[i]);
        order += is_masked;
        unguarding->masks += is_masked;
    }
}

// Drops the guards that only finite factors make harmless.
static void unguard_finite(Unguarding *unguarding, int count) {
    Step *step = unguarding->step;
    Unguarding before = *unguarding;
    const Program *unmasked = step->program;
    unguarding->is_finite = true;
    // A factor may be masked already.
    for (int order = 0; order < count && unguarding->masks; order++)
        visit_statement(unguarding, order, unguard_statement);
    unguarding->kept = (Conditions){0};
    for (int order = 0; order < count; order++)
        visit_statement(unguarding, order, mask_statement);
    for (int order = 0; order < count; order++)
        visit_statement(unguarding, order, unguard_statement);
    if (unguarding->dropped == before.dropped) {
        *unguarding = before;
        step->program = unmasked;
    }
}

static void report(const Unguarding *unguarding) {
    Step *step = unguarding->step;
    if (unguarding->filled || unguarding->dropped)
        step_report(step, "the caches' edges are zero-filled, and %d guard%s dropped", unguarding->dropped,
                    unguarding->dropped == 1 ? " is" : "s are");
    if ((unguarding->filled || unguarding->dropped) && unguarding->adds_zeroes)
        step_report(step, "adds zeroes: a sum of exactly -0 may become +0");
    if (unguarding->masks && unguarding->dropped)
        step_report(step,
                    "the terms that a maximum skipped are masked as -inf, so their exponentials are zero");
    if (unguarding->is_finite)
        step_report(step, "assumes finite factors: an infinity or a NaN that a guard skipped now meets a "
                          "zero, and gives NaN");
    if (unguarding->kept.count)
        step_report(step, "still guarded by %s: that work uses a buffer that has no zero-filled cache",
                    conditions_text(step->arena, unguarding->kept, (Names){0}));
}

static bool apply(Step *step) {
    Arena *arena = step->arena;
    Loop loop;
    bool is_finite = false;
    if (!step_loop(step, step_argument(step, 0), &loop) || !step_flag(step, "finite", &is_finite))
        return false;
    Unguarding unguarding = {step, .loop = loop.name};
    for (int i = 0; i < step->program->buffers.count; i++)
        if (step->program->buffers.items[i]->role == ROLE_TEMPORARY &&
            statement_reads(loop.statement, step->program->buffers.items[i]->name))
            PUSH(arena, unguarding.caches, step->program->buffers.items[i]->name);
    const Program *before = step->program;
    step->program =
        program_with_body(arena, before, push_down(arena, before->body, (Conditions){0}, is_finite));
    int count = block_collect(arena, before->body, STATEMENT_ASSIGN).count;
    for (int order = 0; order < count && is_finite; order++)
        visit_statement(&unguarding, order + unguarding.masks, mask_maximum);
    count += unguarding.masks;
    unguarding.needed = is_finite ? NEW_ARRAY(arena, Conditions, count + block_size(before->body)) : NULL;
    for (int order = 0; order < count; order++)
        visit_statement(&unguarding, order, unguard_statement);
    if (is_finite && unguarding.kept.count)
        unguard_finite(&unguarding, count);
    for (int order = count - 1; order >= 0; order--)
        visit_statement(&unguarding, order, unselect_statement);
    step->program = unguarding.filled || unguarding.dropped
                        ? program_with_body(arena, before, hoist(arena, step->program->body))
                        : before;
    report(&unguarding);
    return true;
}

const Transform transform_unguard = {
    .name = "unguard",
    .signature = "unguard(loop, {finite=})",
    .summary =
        "Zero-fill the edges of the caches read under a loop, and drop the guards that this makes harmless.",
    .description =
        "When tiles do not divide the sizes, every multiply-add is guarded, which costs most of the speed. "
        "After this step the edges are tested only where caches are filled and copied out. A guard goes only "
        "if the extra work adds zeroes or lands in cells that are never used; the others stay, and are "
        "reported. A sum that was exactly -0 may become +0. Zero times an infinity is NaN, so both factors "
        "of a floating-point product must be zero. With `finite=true` you vouch that the factors are finite, "
        "and one zero is enough: a guard such as `j <= i` then becomes a mask on one factor's cache, as a "
        "causal tile on tensor cores needs. Use it before `pipeline`.",
    .example = "use(\"matmul\", {K=100})\nsplit(\"k\", 8)\ncache_read(\"A\", {at=\"k0\"})\ncache_read(\"B\", "
               "{at=\"k0\"})\nunguard(\"k0\")",
    .argument_count = 1,
    .options = {"finite"},
    .apply = apply,
};
