// Finds the pairs of sites that conflict, without asking about every pair. The sites of a buffer are taken in
// groups, each replaced by one stand-in that touches all that its members do. Where two stand-ins cannot
// conflict, no two members can; otherwise the larger group is halved.
#pragma once

#include "core/analysis/dependence.h"

// One site, or the stand-in for several. A stand-in is in the scope that its members share, and has the
// statement of the first; they all read or all write, and agree in their operator, in being a reduction, and
// in being asynchronous.
typedef struct Party {
    const Site *site;
    int last_order; // of the members; `site` has the first
    bool is_many;
    bool is_flat; // no member is in a loop that the stand-in is not in
} Party;

typedef struct ConflictSearch ConflictSearch;
struct ConflictSearch {
    Context *context;
    const Program *program; // may be NULL if reductions are of no interest
    Sites firsts, seconds;  // each in program order
    // The ways in which two parties of one buffer, of which one writes, would conflict. They need not have
    // been asked. For stand-ins, they must take in every way in which members would.
    Dependences (*ways)(const ConflictSearch *search, Party first, Party second);
    const Scope *outer; // for `ways`, as is `user`
    const void *user;
};

// The `ways` in which two parties touch one element in one pass through the search's `outer`: in any order,
// or the first one earlier, as in dependences_between.
Dependences conflict_ways_anyhow(const ConflictSearch *search, Party first, Party second);
Dependences conflict_ways_in_order(const ConflictSearch *search, Party first, Party second);

// A site with one more index, which numbers whoever runs it; and the `ways` in which two such sites touch one
// element under different numbers.
const Site *site_with_runner(Arena *arena, const Site *site, const Index *runner);
Dependences conflict_ways_between_runners(const ConflictSearch *search, Party first, Party second);

// A search for the dependences that a loop carries. `scope` is the scope round the loop.
ConflictSearch conflicts_carried(Context *context, const Program *program, const Statement *loop,
                                 const Scope *scope);

typedef enum Interest {
    INTEREST_ANY,
    INTEREST_FIXED,     // those whose ends are not both updates of one reduction
    INTEREST_REDUCTION, // those whose ends are
    INTEREST_ROUNDING,  // and in a reduction whose order changes its bits
} Interest;

// Finds the possible conflict that is earliest by its first site, and then by its second.
bool conflict_find(ConflictSearch search, Interest interest, Dependence *found);

// Every possible conflict, in that order.
Dependences conflicts_all(ConflictSearch search);

// The positions of every pair that might conflict, in that order. Single sites are not asked about.
typedef struct SitePair {
    int first, second;
} SitePair;
typedef LIST(SitePair) SitePairs;
SitePairs conflict_candidates(ConflictSearch search);
void site_pairs_sort(SitePairs pairs);

// dependence_may_reverse for every conflict. If one may not be reversed, it is left in `refused`.
bool conflicts_may_reverse(ConflictSearch search, const char *step, Dependence *refused);
