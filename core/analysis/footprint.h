// Footprints: the part of a buffer that some accesses touch, and how to pack it into a smaller one.
#pragma once

#include "core/analysis/dependence.h"

// One axis of a footprint: a run of evenly spaced elements, or one of the thread loops that own its parts.
typedef struct Axis {
    Name variable; // stands for the position along it; no program can use the name
    int64_t extent;
    const Statement *thread; // the thread loop, if the axis is an owner
    const Index *varying;    // its extent, if that follows run-time sizes; `extent` is then the most
} Axis;

typedef struct Footprint {
    Sites sites;
    const Scope *outer; // the footprint is that of one pass through this scope
    const Scope *scope; // `outer`, then the axes
    LIST(Axis) axes;    // the owners, slowest first; then the runs, in the order of the source's dimensions
    int owners;
    const Index **element; // the source's indices, from the axes and the outer loops
    int rank;              // the rank of the packed buffer, whose owners come first
    int64_t shape[2 * MAX_RANK];
    const Index *extents[2 * MAX_RANK]; // as in a Buffer
    const Index **cell;                 // its indices, from the axes
    Substitution *positions;            // for each site, the axes from the site's own loops
} Footprint;

// Who owns the parts of a footprint: nobody, each thread, or each warp or warpgroup with all its lanes.
typedef enum Owners { OWNERS_NONE, OWNERS_THREADS, OWNERS_WARPS } Owners;

// The owners that suit a space.
Owners owners_for(Space space);

// The footprint of some sites of one buffer, from one walk of a block whose scope is `outer`. It has a
// dimension for each of the source's, without the gaps: rows 0 to 3 and 64 to 67 become 8 rows. With
// owners, their loops inside `outer` come first and the rest is what one of them touches,
// provided that every site has the same threads and no thread writes what another touches.
Footprint footprint_of(Context *context, Sites sites, const Scope *outer, Owners owners);

// Where the footprint holds all of a dimension that follows run-time sizes, makes its own follow them too.
void footprint_follow_sizes(Arena *arena, Footprint *footprint);

// Widens the footprint's rows at both ends to whole groups of `lanes` of the source's elements. It does
// nothing, and returns false, unless its rows have no gaps and start a constant distance into such a group.
bool footprint_align(Arena *arena, Footprint *footprint, int64_t lanes);

// Conditions on the axes under which the element exists, added to those that are given.
Conditions footprint_bounds(Context *context, const Footprint *footprint, Conditions guard);

// Loops that count one dimension together, the first slowest.
typedef LIST(Names) LoopGroups;

// The footprint with one dimension for each group of loops, which must be round the sites and have constant
// extents. The sites must have the same indices. False if they use another loop inside `outer`.
bool footprint_by_loops(Context *context, Sites sites, const Scope *outer, LoopGroups groups,
                        Footprint *footprint);

// The indices in the packed buffer of what a site touches.
const Index **footprint_cell_of(Arena *arena, const Footprint *footprint, int site);

typedef enum Coverage {
    COVERAGE_TOUCHED,
    COVERAGE_WRITTEN,
    COVERAGE_LOOSE, // as touched, less the guards on loops that the element does not depend on
} Coverage;

// Conditions on the axes that hold wherever the sites touch or write the element; they include that it
// exists.
Conditions footprint_guard(Context *context, const Footprint *footprint, Coverage coverage);

// Whether one site touches every cell that passes the guard; and whether a site that writes without reading
// comes first to every cell that a site reads.
bool footprint_is_filled_by(Context *context, const Footprint *footprint, int site, Conditions guard);
bool footprint_reads_are_defined(Context *context, const Footprint *footprint);
