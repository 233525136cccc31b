// Proves that every access stays inside its buffer, and that every index can be computed without overflow.
#include <inttypes.h>

#include "core/ir/print.h"
#include "core/verify/verifier.h"

// Whether every number in the index can be written in a program, and every part stays far from overflowing.
static bool is_computable(const Index *index, const Scope *scope) {
    int64_t magnitude = integer_abs(index->constant);
    if (magnitude > MAX_INDEX_CONSTANT)
        return false;
    for (int i = 0; i < index->count; i++) {
        Term term = index->terms[i];
        if (integer_abs(term.coefficient) > MAX_INDEX_CONSTANT)
            return false;
        Range range = atom_range(term, scope);
        magnitude =
            integer_add(magnitude, integer_multiply(integer_abs(term.coefficient),
                                                    integer_max(1, integer_max(-range.low, range.high))));
        for (int j = 0; j < term_operand_count(term); j++)
            if (!is_computable(term_operand(term, j), scope))
                return false;
    }
    return magnitude < INTEGER_LIMIT / 4;
}

static const Index *check_computable(Rewriter *rewriter, const Index *index, const Scope *scope) {
    Verifier *verifier = rewriter->user;
    // A step can multiply the terms of an index, until the parser would not read the program back.
    if (index_weight(index, MAX_INDEX_TERMS) > MAX_INDEX_TERMS)
        verifier_report(verifier, FINDING_BOUNDS, name_of("index terms"), NULL, NULL,
                        "an index may have at most %d terms", MAX_INDEX_TERMS);
    else if (!is_computable(index, scope))
        verifier_report(
            verifier, FINDING_BOUNDS, verifier->program->name, NULL, NULL,
            "the index %s is too large: its numbers must stay within 2^40, and its value within 2^59",
            index_text(verifier->arena, index, (Names){0}));
    return index;
}

static void check_site(Verifier *verifier, const Site *site) {
    Arena *arena = verifier->arena;
    for (int i = 0; i < site->access.rank && !verifier_has(verifier, FINDING_BOUNDS, site->buffer->name);
         i++) {
        const Index *index = site->access.indices[i];
        Range range = index_range(index, site->scope);
        const Index *extent = site->buffer->extents[i];
        bool may_pass_end = extent || range.high >= site->buffer->shape[i];
        if (range.low >= 0 && !may_pass_end)
            continue;
        Conditions inside = {0};
        if (range.low < 0)
            PUSH(arena, inside, (Condition){index, RELATION_NON_NEGATIVE});
        if (may_pass_end)
            PUSH(arena, inside, buffer_bounds_on(arena, site->buffer, i, index).items[1]);
        Question outside = question_unless(question_at(verifier->context, site->scope), 0, inside);
        if (!question_possible(outside))
            continue;
        Witness witness = question_witness(outside);
        const char *evidence =
            !witness.found
                ? "the proof ran past its limit"
                : arena_format(arena, "%s is %s%s%s", element_text(arena, site, witness, 0),
                               site->writes ? "written" : "read", witness.variables[0].count ? " at " : "",
                               iteration_text(arena, witness, 0));
        verifier_report(verifier, FINDING_BOUNDS, site->buffer->name, site->statement, NULL,
                        "an access can go out of bounds: dimension %d of %s has %s elements\n  %s    %s",
                        i + 1, site->buffer->name,
                        index_text(arena, buffer_extent(arena, site->buffer, i), (Names){0}), evidence,
                        site_text(arena, site));
    }
}

// The lookups of loops and guards are read whether or not anything inside runs.
static Block check_deciding(Rewriter *rewriter, Statement *rebuilt, const Statement *original,
                            const Scope *scope) {
    Verifier *verifier = rewriter->user;
    Arena *arena = verifier->arena;
    Atoms lookups = original->kind == STATEMENT_ASSIGN ? (Atoms){0} : statement_lookups(arena, original);
    for (int i = 0; i < lookups.count; i++) {
        Sites sites = lookup_sites(arena, verifier->program, lookups.items[i].lookup, original->line, scope);
        for (int j = 0; j < sites.count; j++)
            check_site(verifier, sites.items[j]);
    }
    return block_of(arena, rebuilt);
}

void verify_bounds(Verifier *verifier) {
    Block top = verifier->program->body, touched = {0};
    for (int i = 0; i < top.count; i++)
        if (!map_has(verifier->context->untouched, top.items[i]))
            PUSH(verifier->arena, touched, top.items[i]);
    rewrite_block(&(Rewriter){verifier->arena, verifier, .index = check_computable,
                              .statement = verifier->program->has_lookups ? check_deciding : NULL},
                  touched, NULL);
    Sites sites = block_sites(verifier->arena, verifier->program, touched, NULL);
    for (int i = 0; i < sites.count; i++)
        check_site(verifier, sites.items[i]);
}
