// The footprint of reads that go through lookups.
#pragma once

#include "core/analysis/footprint.h"

// As footprint_of. But where the reads look up their rows, and use a tile of them or fewer than there are,
// the footprint has a row for each lookup and not for each value that one could give. Two cells may then hold
// one element, so it suits only reads.
Footprint footprint_of_reads(Context *context, Sites sites, const Scope *outer, Owners owners);

// Conditions on the axes under which what the footprint's lookups read of temporaries has been written. A
// cache of indices may have cells beyond its source's end, and a fill must not look those up.
Conditions footprint_lookups_defined(Context *context, const Program *program, const Footprint *footprint);
