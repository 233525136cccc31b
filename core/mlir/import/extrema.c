// Makes reductions of the loops that fold by `maximum` or `minimum`. Only `max=` and `min=` can be shared
// among threads, and they prefer a number to a NaN, so a second reduction records whether any term was a NaN:
//
//     for j in N:                          saw_nan = top != top
//       top = maximum(top, X[j])     =>    for j in N:
//                                            top max= X[j]
//                                            saw_nan max= X[j] != X[j]
//                                          top = select(saw_nan != 0, nan, top)
//
// A loop that also keeps the place of the best term becomes a paired extremum. Any loop that is not of these
// forms stays as it is, which is exact but sequential.
#include <math.h>
#include <string.h>

#include "core/ir/walk.h"
#include "core/mlir/import/importer.h"

// An assignment that folds a term into its target.
typedef struct Extremum {
    Operator update; // max or min; none if the assignment does anything else
    Item top, term;
} Extremum;

static Item element_of(Importer *importer, Access access) {
    return item_of_value(storage_named(importer, access.buffer)->buffer->type,
                         value_load(importer->arena, access));
}

// Of integers, it finds `max=` and `min=`; of floats, the folds that pass a NaN on.
static Extremum read_extremum(Importer *importer, const Statement *statement) {
    if (statement->kind != STATEMENT_ASSIGN || statement->pair || access_has_lookup(statement->target))
        return (Extremum){0};
    Extremum found = {.top = element_of(importer, statement->target)};
    const Value *value = statement->value, *term = value;
    Type type = found.top.type;
    if (!type_is_float(type) && (statement->update == OPERATOR_MAX || statement->update == OPERATOR_MIN))
        found.update = statement->update;
    if (!statement->update && value->kind == VALUE_OPERATION &&
        (value->operation == OPERATOR_MAXIMUM || value->operation == OPERATOR_MINIMUM)) {
        found.update = value->operation == OPERATOR_MAXIMUM ? OPERATOR_MAX : OPERATOR_MIN;
        bool is_first = is_same_load(value->operands[0], found.top.value);
        term = value->operands[is_first];
        if (!is_same_load(value->operands[!is_first], found.top.value))
            return (Extremum){0};
    }
    if (!found.update || term->kind == VALUE_LITERAL || value_reads(term, statement->target.buffer) ||
        statement_type(&importer->program, statement) != type)
        return (Extremum){0};
    found.term = item_of_value(type, value_cast(importer->arena, type, term));
    return found;
}

// Returns the number that the assignments at the end of the current block leave in an element, or NULL.
static const Value *known_start(Importer *importer, Item element) {
    Block before = importer->frame->block;
    for (int i = before.count - 1; i >= 0; i--) {
        const Statement *statement = before.items[i];
        if (!statement_writes(statement, element.value->access.buffer))
            continue;
        bool is_known = statement->kind == STATEMENT_ASSIGN && !statement->update &&
                        access_equal(statement->target, element.value->access) &&
                        statement->value->kind == VALUE_LITERAL &&
                        !isnan(literal_as_float(statement->value->literal, TYPE_F64));
        return is_known ? statement->value : NULL;
    }
    return NULL;
}

static Item nan_like(Importer *importer, Item model) {
    return item_of_value(model.type, value_literal(importer->arena, (Literal){.real = NAN}));
}

static Item is_nan(Importer *importer, Item item) {
    return item_operation(importer->arena, OPERATOR_UNEQUAL, item, item);
}

static void fold_into(Importer *importer, Item total, Operator update, Item term) {
    assign(importer, total.value->access, item_operation(importer->arena, update, total, term));
}

static void restore_nan(Importer *importer, Item top, Item test) {
    assign(importer, top.value->access, item_selected(importer->arena, test, nan_like(importer, top), top));
}

// Returns true if a value is `select(term > top, j, at)`, or the same for a minimum.
static bool keeps_place(Importer *importer, const Statement *loop, const Statement *keeper, Extremum fold) {
    const Value *choice = keeper->value;
    if (keeper->update || choice->kind != VALUE_OPERATION || choice->operation != OPERATOR_SELECT ||
        !is_same_load(choice->operands[2], value_load(importer->arena, keeper->target)) ||
        choice->operands[1]->kind != VALUE_INDEX ||
        !index_equal(choice->operands[1]->index, index_variable(importer->arena, loop->name)))
        return false;
    const Value *test = choice->operands[0];
    test = test->kind == VALUE_CAST ? test->operands[0] : test;
    return test->kind == VALUE_OPERATION &&
           test->operation == (fold.update == OPERATOR_MAX ? OPERATOR_GREATER : OPERATOR_LESS) &&
           is_same_load(test->operands[0], fold.term.value->operands[0]) &&
           is_same_load(test->operands[1], fold.top.value);
}

// A pair is a reduction only while its halves are declared together, so neither may be moved to a result.
static Item scalar_of_pair(Importer *importer, const char *name, Item start) {
    Item scalar = snapshot(importer, name, start);
    storage_of(importer, scalar.value)->is_invented = false;
    return scalar;
}

// The two halves of a paired extremum, and what each starts from.
typedef struct PairedFold {
    Extremum fold;
    Item best, place, starts[2];
} PairedFold;

// Opens a loop like the original up to `end`, and offers the pair each term, which it returns. Adding 0 makes
// the two zeroes tie, as they do in a comparison.
static Item open_offers(Importer *importer, const Statement *loop, const PairedFold *paired, const Index *end,
                        Item *here) {
    Arena *arena = importer->arena;
    const Index *counter = open_loop(importer, loop->name, end, BINDING_NONE);
    Item term = paired->fold.term;
    term.value =
        value_substitute(arena, term.value, (Substitution){&(Replacement){loop->name, counter}, 1, 0});
    Item offer = item_operation(arena, OPERATOR_ADD, item_converted(arena, term, paired->best.type),
                                item_of_integer(arena, paired->best.type, 0));
    Statement *update = statement_assign(arena, paired->best.value->access, paired->fold.update,
                                         value_as_stored(importer, offer));
    update->pair = CLONE(arena, Pair, (&(Pair){paired->place.value->access, value_index(arena, counter)}));
    add_statement(importer, update);
    *here = item_of_index(arena, paired->place.type, counter);
    return term;
}

// No term beats a NaN, so the place that MLIR keeps is that of the best term before the first NaN. One loop
// finds that NaN beside the best of all the terms. Only if there is one does a second loop start again, and
// stop there.
static void add_float_loops(Importer *importer, const Statement *loop, const PairedFold *paired) {
    Arena *arena = importer->arena;
    Item end = item_of_index(arena, paired->place.type, loop->upper),
         first = snapshot(importer, "first_nan", end), here;
    // What decides the second loop must be reduced into temporaries, and so must all that is reduced with it.
    Item top = scalar_of_pair(importer, "extremum", paired->fold.top);
    Item term = open_offers(importer, loop, paired, loop->upper, &here);
    fold_into(importer, top, paired->fold.update, term);
    fold_into(importer, first, OPERATOR_MIN, item_selected(arena, is_nan(importer, term), here, end));
    close_statement(importer);
    // This is the loop that does the work, so it keeps the name.
    Block *block = &importer->frame->block;
    const Statement *made = block->items[block->count - 1];
    block->items[block->count - 1] = statement_with_body(
        arena, loop,
        block_replace_variable(arena, made->body, made->name, index_variable(arena, loop->name)));
    Item has_nan = item_operation(arena, OPERATOR_LESS, first, end);
    assign(importer, paired->fold.top.value->access,
           item_selected(arena, has_nan, nan_like(importer, top), top));
    assign(importer, paired->best.value->access,
           item_selected(arena, has_nan, paired->starts[0], paired->best));
    assign(importer, paired->place.value->access,
           item_selected(arena, has_nan, paired->starts[1], paired->place));
    const Index *again = lookup_of(
        importer, "before_nan", item_selected(arena, has_nan, first, item_of_integer(arena, first.type, 0)),
        index_constant(arena, 0),
        index_constant(arena, integer_max(1, range_here(importer, loop->upper).high)));
    open_offers(importer, loop, paired, index_min(arena, again, loop->upper), &here);
    close_statement(importer);
}

// Adds a loop that keeps an extremum and its place as a paired extremum. Returns false if it is no such loop.
static bool add_paired(Importer *importer, const Statement *loop) {
    Arena *arena = importer->arena;
    if (loop->body.count != 2 || !index_is(loop->lower, 0) || loop->body.items[0]->kind != STATEMENT_ASSIGN)
        return false;
    const Statement *keeper = loop->body.items[0];
    Extremum fold = read_extremum(importer, loop->body.items[1]);
    if (!fold.update || !keeps_place(importer, loop, keeper, fold) ||
        access_uses(keeper->target, loop->name) || access_uses(fold.top.value->access, loop->name) ||
        value_reads(fold.term.value, keeper->target.buffer) ||
        keeper->target.buffer == fold.top.value->access.buffer)
        return false;
    // A term that only ties with the start must leave the place as it is, which a lower place would not.
    Item at = element_of(importer, keeper->target);
    const Value *start = known_start(importer, fold.top), *first_place = known_start(importer, at);
    if (!start || !first_place || type_is_float(at.type) || first_place->literal.integer > 0 ||
        range_here(importer, loop->upper).high > type_highest(at.type).integer)
        return false;
    start = literal_as_float(start->literal, TYPE_F64) == 0 ? value_integer(arena, 0) : start;
    // A GPU compares narrow floats in f32 anyway, and 64 bits in two halves.
    Type compared = type_is_float(fold.term.type) ? type_row(fold.term.type)->computed : fold.term.type;
    start = compared == fold.term.type || value_is_zero(start)
                ? start
                : value_literal(arena, (Literal){.real = literal_as_float(start->literal, fold.term.type)});
    bool is_short = at.type == TYPE_I64 && range_here(importer, loop->upper).high <= INT32_MAX &&
                    first_place->literal.integer >= INT32_MIN;
    PairedFold paired = {fold, .starts = {item_of_value(compared, start),
                                          item_of_value(is_short ? TYPE_I32 : at.type, first_place)}};
    paired.best = scalar_of_pair(importer, "best", paired.starts[0]);
    paired.place = scalar_of_pair(importer, "best_at", paired.starts[1]);
    if (type_is_float(fold.top.type)) {
        add_float_loops(importer, loop, &paired);
    } else {
        Statement *update = statement_assign(arena, paired.best.value->access, fold.update,
                                             value_as_stored(importer, fold.term));
        update->pair = CLONE(arena, Pair, (&(Pair){paired.place.value->access, keeper->value->operands[1]}));
        add_statement(importer, statement_with_body(arena, loop, block_of(arena, update)));
        assign(importer, fold.top.value->access, paired.best);
    }
    assign(importer, keeper->target, item_converted(arena, paired.place, at.type));
    return true;
}

// A fold inside a loop, with the loops between the two that choose among its results.
typedef struct FlaggedFold {
    Extremum fold;
    const Statement *statement;
    Name loops[MAX_RANK];
    Point counters, extents;
    Item flags;
} FlaggedFold;
typedef LIST(FlaggedFold) FlaggedFolds;

// A transform script expects an operation's loops to hold that operation alone, so its flags get a nest of
// their own where they can.
static bool needs_own_nest(const Importer *importer, const Statement *loop) {
    Pieces pieces = importer->reader->stage->pieces;
    const char *start = pieces.items[0].start, word[] = "transform.structured.";
    while (loop->body.count == 1)
        loop = loop->body.items[0];
    return loop->kind == STATEMENT_ASSIGN &&
           memmem(start, (size_t)(pieces.items[pieces.count - 1].end - start), word, strlen(word));
}

// Returns false unless the results can be visited before and after the loop, and nothing in it sees them.
static bool find_results(Importer *importer, const Statement *loop, Sites sites, FlaggedFold *flagged) {
    Access target = flagged->statement->target;
    Sites own = sites_of_buffer(importer->arena, sites, target.buffer);
    if (own.count != 2 || (access_uses(target, loop->name) && !needs_own_nest(importer, loop)))
        return false;
    Scopes entries = scope_entries(importer->arena, own.items[0]->home, NULL);
    for (int i = 0; i < entries.count; i++) {
        const Statement *outer = entries.items[i]->statement;
        if (outer->kind != STATEMENT_LOOP || binding_is_gpu(outer->binding))
            return false;
        if (!access_uses(target, outer->name))
            continue;
        if (!index_is(outer->lower, 0) || !index_is_uniform(outer->upper) ||
            flagged->extents.rank == MAX_RANK)
            return false;
        flagged->loops[flagged->counters.rank] = outer->name;
        flagged->counters.at[flagged->counters.rank++] = index_variable(importer->arena, outer->name);
        flagged->extents.at[flagged->extents.rank++] = outer->upper;
    }
    return flagged->extents.rank < entries.count;
}

// Starts each result's flag, or with `ends` gives the result its NaN.
static void visit_results(Importer *importer, const FlaggedFold *flagged, bool ends) {
    Arena *arena = importer->arena;
    Item top = flagged->fold.top, zero = item_of_integer(arena, TYPE_I32, 0);
    Point place;
    Substitution substitution = {0};
    int opened = open_elements(importer, &flagged->extents, ends ? "_nan" : "_clear", &place);
    for (int i = 0; i < place.rank; i++)
        PUSH(arena, substitution, (Replacement){flagged->loops[i], place.at[i]});
    top.value = value_substitute(arena, top.value, substitution);
    Item flag = item_element(arena, flagged->flags, &place);
    if (ends)
        restore_nan(importer, top, item_operation(arena, OPERATOR_UNEQUAL, flag, zero));
    else
        assign(importer, flag.value->access,
               known_start(importer, top) ? zero : item_converted(arena, is_nan(importer, top), TYPE_I32));
    close_statements(importer, opened);
}

// Gives flags to the folds that a loop is the outermost to carry, and returns those.
static FlaggedFolds start_flags(Importer *importer, const Statement *loop) {
    Arena *arena = importer->arena;
    FlaggedFolds folds = {0};
    Block assignments = block_collect(arena, loop->body, STATEMENT_ASSIGN);
    Sites sites = {0};
    for (int i = 0; i < assignments.count; i++) {
        FlaggedFold flagged = {read_extremum(importer, assignments.items[i]),
                               .statement = assignments.items[i]};
        if (!flagged.fold.update || !type_is_float(flagged.fold.top.type))
            continue;
        sites = sites.count ? sites : block_sites(arena, &importer->program, block_of(arena, loop), NULL);
        if (!find_results(importer, loop, sites, &flagged))
            continue;
        flagged.flags = add_buffer(importer, "saw_nan", ROLE_TEMPORARY,
                                   (Item){FORM_TENSOR, TYPE_I32, .shape = flagged.extents});
        visit_results(importer, &flagged, false);
        PUSH(arena, folds, flagged);
    }
    return folds;
}

static void add_nest_like(Importer *importer, const Statement *loop, const Statement *old,
                          Block replacement) {
    Arena *arena = importer->arena;
    Block nest = block_splice(arena, block_of(arena, loop), old, 1, replacement);
    Names names = block_names(arena, nest), fresh = {0};
    for (int i = 0; i < names.count; i++)
        PUSH(arena, fresh, fresh_name(importer, names.items[i]));
    add_statement(importer, block_rename(arena, nest, names, fresh).items[0]);
}

static const Statement *with_flagged_folds(Importer *importer, const Statement *loop, FlaggedFolds folds) {
    Arena *arena = importer->arena;
    Block body = loop->body;
    for (int i = 0; i < folds.count; i++) {
        const FlaggedFold *flagged = &folds.items[i];
        open_frame(importer, NULL, false);
        fold_into(importer, flagged->fold.top, flagged->fold.update, flagged->fold.term);
        fold_into(importer, item_element(arena, flagged->flags, &flagged->counters), OPERATOR_MAX,
                  item_converted(arena, is_nan(importer, flagged->fold.term), TYPE_I32));
        Block updates = close_frame(importer);
        if (needs_own_nest(importer, loop))
            add_nest_like(importer, loop, flagged->statement,
                          block_of(arena, updates.items[--updates.count]));
        body = block_splice(arena, body, flagged->statement, 1, updates);
    }
    return statement_with_body(arena, loop, body);
}

static Block rewritten(Importer *importer, Statement *header, bool is_otherwise, Block block) {
    Arena *arena = importer->arena;
    open_frame(importer, header, is_otherwise);
    for (int i = 0; i < block.count; i++) {
        const Statement *statement = block.items[i];
        // Another thread could see a result between a barrier and the end of the loop.
        bool may_reduce = statement->kind == STATEMENT_LOOP && !statement->binding &&
                          !block_collect(arena, statement->body, STATEMENT_BARRIER).count;
        if (may_reduce && add_paired(importer, statement))
            continue;
        FlaggedFolds folds = may_reduce ? start_flags(importer, statement) : (FlaggedFolds){0};
        Statement *copy = CLONE(arena, Statement, with_flagged_folds(importer, statement, folds));
        if (copy->body.count)
            copy->body = rewritten(importer, copy, false, copy->body);
        if (copy->otherwise.count)
            copy->otherwise = rewritten(importer, copy, true, copy->otherwise);
        PUSH(arena, importer->frame->block, copy);
        for (int j = 0; j < folds.count; j++)
            visit_results(importer, &folds.items[j], true);
    }
    return close_frame(importer);
}

Block reduce_extrema(Importer *importer, Block block) {
    Block assignments = block_collect(importer->arena, block, STATEMENT_ASSIGN);
    for (int i = 0; i < assignments.count && !importer->is_export; i++)
        if (read_extremum(importer, assignments.items[i]).update)
            return forward_copies(importer, rewritten(importer, NULL, false, block));
    return block;
}
