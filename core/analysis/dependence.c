// Tells reductions from other dependences, and words a dependence for a refusal, with the two iterations and
// the element that they share.
#include "core/analysis/dependence.h"

#include <inttypes.h>
#include <string.h>

#include "core/base/text.h"
#include "core/ir/print.h"
#include "core/ir/simplifier.h"

bool sites_may_conflict(const Site *a, const Site *b) {
    return a->access.buffer == b->access.buffer && (a->writes || b->writes);
}

// One dimension of two accesses, or several that have been joined.
typedef struct Coordinate {
    const Index *indices[2];
    int64_t extent; // 0 once it has been joined to another
} Coordinate;

// Joins two dimensions into one if they are digits of a number, as after collapse, and that makes them
// simpler. The solver is very slow to see that equal digits make equal numbers.
static bool join_digits(Arena *arena, const Site *const sites[2], Coordinate *high, Coordinate *low) {
    Coordinate joined = {.extent = integer_multiply(high->extent, low->extent)};
    int gain = 0;
    for (int side = 0; side < 2; side++) {
        Range range = index_range(low->indices[side], sites[side]->scope);
        if (range.low < 0 || range.high >= low->extent || !joined.extent ||
            joined.extent > MAX_INDEX_CONSTANT)
            return false;
        const Index *sum = index_add_scaled(arena, low->indices[side], low->extent, high->indices[side]);
        joined.indices[side] = index_simplify(arena, sum, sites[side]->scope);
        gain += index_weight(sum, MAX_INDEX_TERMS) - index_weight(joined.indices[side], MAX_INDEX_TERMS);
    }
    if (gain > 0) {
        *high = joined;
        low->extent = 0;
    }
    return gain > 0;
}

Question question_same_element(Context *context, const Site *first, const Site *second, const Scope *shared) {
    Question question = question_between(context, first->scope, second->scope, shared);
    Coordinate coordinates[MAX_RANK] = {0};
    // Tiles on the chip are too small for this to pay.
    bool may_join = first->buffer && (!first->buffer->space || first->buffer->space == SPACE_GLOBAL);
    for (int i = 0; i < first->access.rank; i++)
        coordinates[i] = (Coordinate){{first->access.indices[i], second->access.indices[i]},
                                      may_join ? integer_max(1, first->buffer->shape[i]) : 1};
    for (int low = first->access.rank - 1; low > 0 && may_join; low--)
        for (int high = low - 1; high >= 0 && index_has(coordinates[low].indices[0], TERM_REMAINDER); high--)
            if (join_digits(context->arena, (const Site *[]){first, second}, &coordinates[high],
                            &coordinates[low]))
                break;
    for (int i = 0; i < first->access.rank; i++)
        if (coordinates[i].extent)
            question = question_with(question,
                                     constraint_equal(coordinates[i].indices[0], coordinates[i].indices[1]));
    return question;
}

Question question_earlier_in(Question question, Name loop) {
    const Index *variable = index_variable(question.context->arena, loop);
    return question_with(question, constraint_less(question.context->arena, variable, variable));
}

Question question_later_in(Question question, Name loop) {
    const Index *variable = index_variable(question.context->arena, loop);
    return question_with(question, constraint_greater(question.context->arena, variable, variable));
}

Question question_together_in(Question question, Name loop) {
    const Index *variable = index_variable(question.context->arena, loop);
    return question_with(question, constraint_equal(variable, variable));
}

Dependences dependences_of(const Site *first, const Site *second, Question question) {
    Dependences one = {0};
    PUSH(question.context->arena, one, (Dependence){first, second, question});
    return one;
}

bool site_precedes(const Site *first, const Site *second) {
    return first->order < second->order || (first->order == second->order && first->load && !second->load);
}

Dependences dependence_ways(Context *context, const Site *first, const Site *second, const Scope *outer,
                            bool may_follow) {
    Dependences ways = {0};
    if (scope_depth(first->declared) > scope_depth(outer))
        outer = first->declared;
    const Scope *common = scope_common(first->home, second->home);
    Question question = question_same_element(context, first, second, outer);
    if (!scope_within(common, outer) || !question_possible(question))
        return ways;
    Scopes entries = scope_entries(context->arena, common, outer);
    for (int i = 0; i < entries.count; i++) {
        question.shared = entries.items[i]->parent;
        if (entries.items[i]->variable)
            PUSH(context->arena, ways,
                 (Dependence){first, second, question_earlier_in(question, entries.items[i]->variable)});
    }
    question.shared = common;
    if (may_follow)
        PUSH(context->arena, ways, (Dependence){first, second, question});
    return ways;
}

Dependences dependences_between(Context *context, const Site *first, const Site *second, const Scope *outer) {
    Dependences possible = {0},
                ways = sites_may_conflict(first, second)
                           ? dependence_ways(context, first, second, outer, site_precedes(first, second))
                           : possible;
    for (int i = 0; i < ways.count; i++)
        if (question_possible(ways.items[i].question))
            PUSH(context->arena, possible, ways.items[i]);
    return possible;
}

bool site_is_reduction(const Program *program, const Site *site) {
    const Buffer *first =
        site->is_second ? program_buffer(program, site->statement->target.buffer) : site->buffer;
    return site->combine && statement_type(program, site->statement) == first->type;
}

bool sites_pair_alike(const Site *a, const Site *b) {
    const Pair *first = a->combine ? a->statement->pair : NULL,
               *second = b->combine ? b->statement->pair : NULL;
    return first && second ? first->target.buffer == second->target.buffer &&
                                 a->statement->target.buffer == b->statement->target.buffer
                           : first == second;
}

bool dependence_is_reduction(const Program *program, Dependence dependence) {
    return site_is_reduction(program, dependence.first) && site_is_reduction(program, dependence.second) &&
           dependence.first->combine == dependence.second->combine &&
           sites_pair_alike(dependence.first, dependence.second);
}

bool reduction_rounds(const Site *site) {
    return type_is_float(site->buffer->type) &&
           (site->combine == OPERATOR_ADD || site->combine == OPERATOR_MULTIPLY);
}

bool dependence_may_reverse(const Program *program, Dependence dependence, const char *step) {
    Answer answer = question_ask(dependence.question);
    if (answer == ANSWER_NO)
        return true;
    if (dependence_is_reduction(program, dependence)) {
        dependence.question.context->reassociated |= reduction_rounds(dependence.first);
        return true;
    }
    const char *harm = !dependence.first->writes  ? "overwrite a value before it is read"
                       : dependence.second->reads ? "run a read before the write it depends on"
                                                  : "swap two writes to one element";
    return dependence_refuse(dependence, "%s %s %s", step, answer == ANSWER_YES ? "would" : "might", harm);
}

const char *iteration_text(Arena *arena, Witness witness, int side) {
    Text text = {.arena = arena};
    for (int i = 0; i < witness.variables[side].count; i++)
        text_format(&text, "%s%s=%" PRId64, i ? ", " : "(", witness.variables[side].items[i],
                    witness.values[side][i]);
    text_append(&text, text.length ? ")" : "");
    return text_string(&text);
}

const char *element_text(Arena *arena, const Site *site, Witness witness, int side) {
    const Index **indices = NEW_ARRAY(arena, const Index *, site->access.rank);
    for (int i = 0; i < site->access.rank; i++)
        indices[i] = index_constant(
            arena, index_evaluate(site->access.indices[i], witness.variables[side], witness.values[side]));
    return access_text(arena, (Access){site->access.buffer, site->access.rank, indices}, (Names){0});
}

const char *site_text(Arena *arena, const Site *site) {
    const char *text = statement_text(arena, site->statement, scope_variables(arena, site->home, NULL));
    return site->statement->line ? arena_format(arena, "line %d: %s", site->statement->line, text) : text;
}

static const char *verb(const Site *site) {
    return !site->writes ? "read" : site->reads ? "updated" : "written";
}

const char *dependence_text(Dependence dependence, const Index *const *threads) {
    Arena *arena = dependence.question.context->arena;
    const Site *first = dependence.first, *second = dependence.second;
    Witness witness = question_witness(dependence.question);
    if (!witness.found)
        return arena_format(arena, "\n  the proof ran past its limit on %s\n  and %s",
                            site_text(arena, first), site_text(arena, second));
    const char *leads[2] = {
        arena_format(arena, "%s is %s", element_text(arena, first, witness, 0), verb(first)),
        arena_format(arena, "and %s later", verb(second))};
    if (first->access.buffer != second->access.buffer)
        leads[1] = arena_format(arena, "and %s, in the same storage, is %s later", second->access.buffer,
                                verb(second));
    const char *places[2];
    for (int side = 0; side < 2; side++) {
        const char *iteration = iteration_text(arena, witness, side);
        const char *thread =
            !threads
                ? ""
                : arena_format(arena, " by thread %" PRId64,
                               index_evaluate(threads[side], witness.variables[side], witness.values[side]));
        places[side] = arena_format(arena, "%s%s%s", thread, *iteration ? " at " : "", iteration);
    }
    int lead_width = (int)integer_max((int64_t)strlen(leads[0]), (int64_t)strlen(leads[1]));
    int place_width = (int)integer_max((int64_t)strlen(places[0]), (int64_t)strlen(places[1]));
    const char *second_place = second->statement != first->statement ? site_text(arena, second)
                               : first->statement->line
                                   ? arena_format(arena, "line %d", first->statement->line)
                                   : "the same statement";
    return arena_format(arena, "\n  %*s%-*s    %s\n  %*s%-*s    %s", lead_width, leads[0], place_width,
                        places[0], site_text(arena, first), lead_width, leads[1], place_width, places[1],
                        second_place);
}

bool dependence_refuse(Dependence dependence, const char *format, ...) {
    Context *context = dependence.question.context;
    va_list arguments;
    va_start(arguments, format);
    const char *sentence = arena_format_list(context->arena, format, arguments);
    va_end(arguments);
    error_set(context->error, ERROR_REFUSED, "%s%s", sentence, dependence_text(dependence, NULL));
    context->error->lines[0] = dependence.first->statement->line;
    context->error->lines[1] = dependence.second->statement->line;
    return false;
}
