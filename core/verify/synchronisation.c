// Whether barriers and waits order every dependence between the threads of a block.
#include "core/analysis/ordering.h"
#include "core/analysis/race_witness.h"
#include "core/verify/verifier.h"

static void check_hazard(Verifier *verifier, const Region *region, const Hazard *hazard) {
    const Site *first = hazard->first->site, *second = hazard->second->site;
    Name name = first->buffer->name;
    if (verifier_has(verifier, FINDING_RACE, name) || hazard_is_ordered(region, hazard, NULL))
        return;
    Question unordered = hazard_unordered(region, hazard, NULL);
    if (!witness_is_race(verifier->arena, region, hazard, question_witness(unordered))) {
        verifier_report(
            verifier, FINDING_RACE, name, first->statement, second->statement,
            "the order of these two uses of %s cannot be proven, though it may be right: which %s run "
            "between them depends on guards or bounds\n  %s\n  %s\n  try: %s",
            name, hazard_is_asynchronous(hazard) ? "commits and waits" : "barriers",
            site_text(verifier->arena, first), site_text(verifier->arena, second),
            hazard_is_asynchronous(hazard) ? "this step before pipeline, or a factor that divides the loop"
                                           : "sync(), which places barriers that can be proven");
        return;
    }
    const char *missing = !hazard_is_asynchronous(hazard) ? "no barrier"
                          : hazard->same_thread
                              ? "no wait that covers the asynchronous copy"
                              : "no wait that covers the asynchronous copy, followed by a barrier,";
    const Index *threads[2] = {hazard->first->thread, hazard->second->thread};
    verifier_report(verifier, FINDING_RACE, name, first->statement, second->statement,
                    "there is a race on %s: %s comes between these two%s", name, missing,
                    dependence_text((Dependence){first, second, unordered}, threads));
}

void verify_synchronisation(Verifier *verifier) {
    for (int i = 0; i < verifier->placement->regions.count; i++) {
        const Region *region = &verifier->placement->regions.items[i];
        // Only the form with barriers has been proven, and settling may have stopped before it put those
        // back.
        int position = map_find(verifier->context->untouched, region->statements.items[0]);
        if (position >= 0 && verifier->context->settled[position] == region->statements.items[0])
            continue;
        Hazards hazards = region_hazards(verifier->context, verifier->placement, region);
        for (int j = 0; j < hazards.count; j++)
            check_hazard(verifier, region, &hazards.items[j]);
    }
}
