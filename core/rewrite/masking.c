//   for x, y: S[x, y] = P[x, y]            for x, y: S[x, y] = select(y <= x, P[x, y], 0)
//   if j <= i: C += S[i, j] * V[j]    ->   if j <= i: C += S[i, j] * V[j]
//
// The condition is rewritten as a multiple of each of the read's indices, and a rest that is fixed while the
// temporary lives. The same multiples of the write's indices then give the same condition for the same
// element.
#include "core/rewrite/masking.h"

#include <math.h>

#include "core/rewrite/loop_copies.h"

// The loops round a site that are inside its buffer's declaration.
static Names loops_within_lifetime(Arena *arena, const Site *site) {
    Names loops = {0};
    for (const Scope *entry = site->scope; entry && entry != site->declared; entry = entry->parent)
        if (entry->variable)
            PUSH(arena, loops, entry->variable);
    return loops;
}

const Index *index_at_write(Arena *arena, const Index *index, const Site *read, const Site *write) {
    Names loops = loops_within_lifetime(arena, read);
    const Index *written = index_constant(arena, 0);
    for (int dimension = 0; dimension < read->access.rank; dimension++) {
        const Index *place = read->access.indices[dimension];
        int64_t multiple = 0;
        for (int i = 0; i < loops.count && !multiple; i++)
            if (index_coefficient(place, loops.items[i]))
                multiple =
                    index_coefficient(index, loops.items[i]) / index_coefficient(place, loops.items[i]);
        index = index_add_scaled(arena, index, -multiple, place);
        written = index_add_scaled(arena, written, multiple, write->access.indices[dimension]);
    }
    return index_uses_any(index, loops) || index_has(index, TERM_LOOKUP) ? NULL
                                                                         : index_add(arena, index, written);
}

// The one plain assignment to a temporary that has no other use than `read`; or NULL.
static const Site *only_write(Arena *arena, Sites all, const Site *read) {
    Sites uses = sites_of_buffer(arena, all, read->access.buffer);
    if (read->buffer->role != ROLE_TEMPORARY || uses.count != 2 || uses.items[1] != read)
        return NULL;
    const Site *write = uses.items[0];
    return write->writes && !write->reads && !write->statement->pair ? write : NULL;
}

void mask_factor(Step *step, int order, Condition condition) {
    Arena *arena = step->arena;
    Sites all = program_sites(arena, step->program);
    for (int i = 0; i < all.count; i++) {
        const Site *read = all.items[i];
        const Site *write = read->order == order && read->load ? only_write(arena, all, read) : NULL;
        const Index *index = write ? index_at_write(arena, condition.index, read, write) : NULL;
        if (!index)
            continue;
        const Value *value = write->statement->value;
        Conditions mask = conditions_of(arena, condition_new(arena, index, condition.relation));
        if (value->kind == VALUE_GUARDED && value_is_zero(value->operands[1])) {
            conditions_add_all(arena, &mask, value->conditions);
            value = value->operands[0];
        }
        Statement *masked = CLONE(arena, Statement, write->statement);
        masked->value = value_guarded(arena, mask, value, value_integer(arena, 0));
        step_replace(step, write->statement, block_of(arena, masked));
        return;
    }
}

// The outermost entry round a read that is within one thread and one life of its buffer, and writes none of
// it.
static const Scope *reading_nest(const Site *read) {
    const Scope *nest = NULL;
    for (const Scope *entry = read->home;
         entry != read->declared &&
         !(entry->variable && entry->statement->binding && entry->statement->binding != BINDING_UNROLL) &&
         !statement_writes(entry->statement, read->access.buffer);
         entry = entry->parent)
        nest = entry;
    return nest;
}

// A condition outside some loops that holds if this one does in any of their iterations; none if there is
// none.
static Conditions anywhere_in(Arena *arena, Condition condition, Names loops, const Scope *scope) {
    const Index *moving = index_terms_using(arena, condition.index, loops);
    const Index *most =
        index_offset(arena, index_subtract(arena, condition.index, moving), index_range(moving, scope).high);
    return condition.relation == RELATION_NON_NEGATIVE
               ? conditions_of(arena, condition_new(arena, most, condition.relation))
               : (Conditions){0};
}

bool mask_scores(Step *step, int order, Condition condition) {
    Arena *arena = step->arena;
    Sites all = program_sites(arena, step->program);
    const Site *read = NULL;
    for (int i = 0; i < all.count; i++)
        read = all.items[i]->order == order && all.items[i]->load == all.items[i]->statement->value
                   ? all.items[i]
                   : read;
    const Scope *nest = read ? reading_nest(read) : NULL;
    if (!nest || read->buffer->role != ROLE_TEMPORARY || !type_is_native_float(read->buffer->type))
        return false;
    // A condition that is the same for all the terms of a maximum masks nothing in it.
    Names loops = scope_variables(arena, read->home, nest->parent), terms = {0};
    const Scope *everywhere = nest->parent;
    for (int i = 0; i < loops.count; i++) {
        everywhere = scope_enter(arena, everywhere, scope_find(read->home, loops.items[i])->statement);
        if (!access_uses(read->statement->target, loops.items[i]))
            PUSH(arena, terms, loops.items[i]);
    }
    Condition fails = condition_negate(arena, condition);
    Site masked = *read;
    masked.scope = masked.home = scope_assume(arena, everywhere, conditions_of(arena, fails));
    bool may = index_uses_any(condition.index, terms);
    for (int i = 0; i < masked.access.rank && may; i++)
        may = proves_all(step->context, masked.scope,
                         buffer_bounds_on(arena, read->buffer, i, masked.access.indices[i]));
    for (int i = 0; i < all.count && may; i++)
        may = !all.items[i]->load || all.items[i]->buffer != read->buffer ||
              !question_possible(question_same_element(step->context, &masked, all.items[i], read->declared));
    for (int i = 0; i < all.count && may; i++)
        may = !all.items[i]->writes || all.items[i]->buffer != read->buffer || all.items[i]->order < order;
    if (!may)
        return false;
    Block body =
        block_guarded(arena, conditions_of(arena, fails),
                      block_of(arena, statement_assign(arena, read->access, OPERATOR_NONE,
                                                       value_literal(arena, (Literal){.real = -INFINITY}))));
    for (const Scope *entry = everywhere; entry != nest->parent; entry = entry->parent)
        body = block_of(arena, statement_loop(arena, entry->variable, entry->statement->lower,
                                              entry->statement->upper, body));
    body = block_guarded(arena, anywhere_in(arena, fails, loops, everywhere),
                         nest_duplicate(step, body, "_mask"));
    PUSH(arena, body, nest->statement);
    step_replace(step, nest->statement, body);
    return true;
}
