// A short depth-first search with interval propagation. What presolving leaves is usually either roomy, so
// that the first corner tried is a solution, or tiny; both are settled here far sooner than isl can set them
// up.
#include "core/analysis/system.h"

enum { MOST_NODES = 96, MOST_SWEEPS = 12 };

typedef struct Entry {
    int column;
    int64_t coefficient;
} Entry;

typedef struct SparseRow {
    int64_t constant;
    bool equation;
    LIST(Entry) entries;
} SparseRow;

typedef struct Search {
    Arena *arena;
    int columns, nodes;
    LIST(SparseRow) rows;
} Search;

static Range range_of(const SparseRow *row, const Range *ranges) {
    Range range = {row->constant, row->constant};
    for (int i = 0; i < row->entries.count; i++)
        range =
            range_add_scaled(range, row->entries.items[i].coefficient, ranges[row->entries.items[i].column]);
    return range;
}

// Narrows the ranges, and picks the narrowest column of any row that does not yet always hold, or -1. False
// if some row cannot hold.
static bool propagate(const Search *search, Range *ranges, int *branch) {
    bool narrowed = true;
    for (int sweep = 0; narrowed; sweep++) {
        narrowed = false;
        *branch = -1;
        for (int i = 0; i < search->rows.count; i++) {
            const SparseRow *row = &search->rows.items[i];
            Range range = range_of(row, ranges);
            if (!range_admits(range, row->equation))
                return false;
            for (int j = 0; j < row->entries.count && !range_satisfies(range, row->equation); j++) {
                Entry entry = row->entries.items[j];
                Range *values = &ranges[entry.column];
                narrowed |=
                    sweep < MOST_SWEEPS && range_narrow(values, entry.coefficient, range, row->equation);
                if (values->low > values->high)
                    return false;
                if (values->low < values->high &&
                    (*branch < 0 || values->high - values->low < ranges[*branch].high - ranges[*branch].low))
                    *branch = entry.column;
            }
        }
    }
    return true;
}

static Answer descend(Search *search, Range *ranges) {
    for (int branch; search->nodes++ < MOST_NODES;) {
        if (!propagate(search, ranges, &branch))
            return ANSWER_NO;
        if (branch < 0)
            return ANSWER_YES;
        size_t bytes = (size_t)search->columns * sizeof(Range);
        Range *lowest = arena_copy(search->arena, ranges, bytes, bytes);
        lowest[branch].high = ranges[branch].low++;
        Answer answer = descend(search, lowest);
        if (answer != ANSWER_NO)
            return answer;
    }
    return ANSWER_UNKNOWN;
}

Answer system_search(const System *system) {
    Search search = {.arena = system->arena, .columns = system->columns};
    for (int i = 0; i < system->rows.count; i++) {
        const Row *row = system->rows.items[i];
        SparseRow sparse = {.constant = row->constant, .equation = row->kind == ROW_ZERO};
        for (int column = 0; column < system->columns; column++)
            if (row->coefficients[column])
                PUSH(search.arena, sparse.entries, (Entry){column, row->coefficients[column]});
        PUSH(search.arena, search.rows, sparse);
    }
    size_t bytes = (size_t)system->columns * sizeof(Range);
    return descend(&search, arena_copy(search.arena, system->ranges, bytes, bytes));
}
