// A read of X[Rows[16 * b + i], k] is taken for one of X[16 * b + i, k]. Once its footprint has been found,
// the lookup is put back round the element's first index.
#include "core/analysis/gather.h"

#include "core/analysis/preimage.h"

// So many rows are gathered even from a table that has fewer, so that a schedule of tiles suits every size.
enum { MOST_TILE_ROWS = 256 };

// The one argument of an index's one lookup through which the inner loops move it.
typedef struct Gather {
    int term, argument;
} Gather;

static bool find_gather(const Index *index, Names inner, Gather *gather) {
    int count = 0;
    for (int i = 0; i < index->count; i++) {
        Term term = index->terms[i];
        if (term.kind != TERM_LOOKUP && term_uses_any(term, inner))
            return false;
        for (int j = 0; term.kind == TERM_LOOKUP && j < term_operand_count(term); j++) {
            if (index_uses_any(term_operand(term, j), inner)) {
                *gather = (Gather){i, j};
                count += j < term_operand_count(term) - term.lookup->anchor_count ? 1 : 2;
            }
        }
    }
    return count == 1;
}

static const Index *with_argument(Arena *arena, const Index *index, Gather gather, const Index *argument) {
    Term term = index->terms[gather.term];
    const Index **arguments = NEW_ARRAY(arena, const Index *, term_operand_count(term));
    for (int i = 0; i < term_operand_count(term); i++)
        arguments[i] = i == gather.argument ? argument : term_operand(term, i);
    return index_add_scaled(arena, index_subtract(arena, index, index_of_term(arena, term)), term.coefficient,
                            index_rebuild_atom(arena, term, arguments));
}

// Replaces a dimension's indices by the lookups' arguments, if all the sites gather alike there.
static bool see_through(Arena *arena, Site *sites, int count, int dimension, const Scope *outer,
                        Gather *first) {
    const Index *zero = index_constant(arena, 0), *model = NULL,
                **arguments = NEW_ARRAY(arena, const Index *, count);
    for (int i = 0; i < count; i++) {
        const Index *index = sites[i].access.indices[dimension];
        Names inner = scope_variables(arena, sites[i].scope, outer);
        Gather gather;
        if (!find_gather(index, inner, &gather) ||
            (model && !index_equal(model, with_argument(arena, index, gather, zero))))
            return false;
        model = with_argument(arena, index, gather, zero);
        *first = i ? *first : gather;
        arguments[i] = term_operand(index->terms[gather.term], gather.argument);
        Range rows = index_range(index_terms_using(arena, arguments[i], inner), sites[i].scope),
              values = atom_range(index->terms[gather.term], NULL);
        bool is_tile = dimension < sites[i].access.rank - 1 && rows.high - rows.low < MOST_TILE_ROWS;
        if (!is_tile && rows.high - rows.low >= values.high - values.low)
            return false;
    }
    for (int i = 0; i < count; i++) {
        size_t bytes = (size_t)sites[i].access.rank * sizeof(const Index *);
        const Index **indices = arena_copy(arena, sites[i].access.indices, bytes, bytes);
        indices[dimension] = arguments[i];
        sites[i].access.indices = indices;
    }
    return true;
}

Footprint footprint_of_reads(Context *context, Sites sites, const Scope *outer, Owners owners) {
    Arena *arena = context->arena;
    const Site *first = sites.items[0];
    if (!access_has_lookup(first->access))
        return footprint_of(context, sites, outer, owners);
    Site *plain = NEW_ARRAY(arena, Site, sites.count);
    Buffer *unbounded = CLONE(arena, Buffer, first->buffer);
    Sites seen = {0};
    for (int i = 0; i < sites.count; i++) {
        plain[i] = *sites.items[i];
        plain[i].buffer = unbounded;
        PUSH(arena, seen, &plain[i]);
    }
    Gather gathers[MAX_RANK] = {{0}};
    bool is_gathered[MAX_RANK] = {0};
    for (int i = 0; i < first->access.rank; i++)
        if ((is_gathered[i] = see_through(arena, plain, sites.count, i, outer, &gathers[i])))
            unbounded->shape[i] = MAX_INDEX_CONSTANT;
    Footprint footprint = footprint_of(context, seen, outer, owners);
    footprint.sites = sites;
    for (int i = 0; i < first->access.rank; i++)
        if (is_gathered[i])
            footprint.element[i] =
                with_argument(arena, first->access.indices[i], gathers[i], footprint.element[i]);
    return footprint;
}

Conditions footprint_lookups_defined(Context *context, const Program *program, const Footprint *footprint) {
    Arena *arena = context->arena;
    Atoms lookups = {0};
    Conditions defined = {0};
    for (int i = 0; i < footprint->sites.items[0]->access.rank; i++)
        index_collect_atoms(arena, footprint->element[i], TERM_LOOKUP, &lookups);
    for (int i = 0; i < lookups.count; i++) {
        Sites loads = lookup_sites(arena, program, lookups.items[i].lookup, 0, footprint->scope);
        for (int j = 0; j < loads.count; j++)
            conditions_add_all(arena, &defined,
                               element_defined_where(context, program, loads.items[j]->access));
    }
    return defined;
}
