// Dependences between the threads of a block, and whether barriers and waits order them.
#pragma once

#include "core/analysis/placement.h"

// A dependence that only synchronisation can order.
typedef struct Hazard {
    const Event *first, *second;
    const Scope *carrier; // the loop outside the phases that carries it; NULL within one iteration of all
    bool same_thread;     // only after an asynchronous copy, which even its own thread must wait for
    Question question;
} Hazard;
typedef LIST(Hazard) Hazards;

// Every hazard of a launch, whatever barriers it has.
Hazards region_hazards(Context *context, const Placement *placement, const Region *region);

// Those with both ends in one phase.
Hazards phase_hazards(Context *context, const Placement *placement, const Region *region, const Phase *phase);

// The positions of the events outside which no barrier or wait bears on the hazard.
Range hazard_reach(const Region *region, const Hazard *hazard);

// In the functions below, `ignored` has a flag for each event of the region, and a barrier so flagged counts
// as absent. It may be NULL.

// Whether the event is a barrier that lies between the hazard's ends on every path. This costs no proof.
bool barrier_always_separates(const Event *barrier, const Hazard *hazard);

// The hazard's iterations that have no barrier between them; after an asynchronous copy, no wait that covers
// the copy, followed by a barrier if they are on different threads.
Question hazard_unordered(const Region *region, const Hazard *hazard, const bool *ignored);

// Whether provably there are none.
bool hazard_is_ordered(const Region *region, const Hazard *hazard, const bool *ignored);

// Whether a hazard starts at an asynchronous copy.
bool hazard_is_asynchronous(const Hazard *hazard);
