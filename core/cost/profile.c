#include "core/cost/profile.h"

#include "core/base/random.h"

enum { MOST_REQUESTS_COUNTED = 256, SAMPLED_REQUESTS = 64 };

const Placement *placement_for_model(Arena *arena, const Program *program, Error *error) {
    for (int i = 0; i < program->findings.count; i++) {
        Finding finding = program->findings.items[i];
        if (finding.kind == FINDING_CLAIM || finding.kind == FINDING_BOUNDS ||
            finding.kind == FINDING_UNFINISHED) {
            error_set(error, ERROR_USAGE, "the program cannot be placed on a GPU yet: %s", finding.message);
            return NULL;
        }
    }
    if (!program_require_gpu_loops(program, error))
        return NULL;
    Context context = {.arena = arena, .target = target_default(), .error = error};
    const Placement *placement = placement_new(&context, program);
    context_release(&context);
    return placement;
}

static Name contiguous_loop(const Site *site) {
    for (const Scope *entry = site->home; entry && site->access.rank; entry = entry->parent)
        if (entry->variable &&
            index_coefficient(site->access.indices[site->access.rank - 1], entry->variable) == 1)
            return entry->variable;
    return NULL;
}

static AccessCost cost_of(MemoryAccess access) {
    AccessCost cost = {access, .contiguous_loop = contiguous_loop(access.event->site)};
    bool exhaustive = access.requests <= MOST_REQUESTS_COUNTED;
    int64_t tried = 0, active = 0;
    // Where guards leave few requests, the sample goes on until it has seen some.
    for (; exhaustive ? tried < access.requests
                      : tried < SAMPLED_REQUESTS || (active < 4 && tried < 8 * (int64_t)SAMPLED_REQUESTS);
         tried++) {
        Request request = access_request(
            &access,
            exhaustive ? tried : (int64_t)(random_bits(0, (uint64_t)tried) % (uint64_t)access.requests));
        RequestCost one = request_cost(&request, access.lane_bytes);
        active += request.active != 0;
        if (access.space == SPACE_GLOBAL) {
            cost.sectors += one.sectors;
            cost.ideal_sectors += one.ideal_sectors;
        } else {
            cost.passes += one.passes;
            cost.least_passes += one.least_passes;
            cost.ways += one.ways;
            cost.cycles += one.cycles;
        }
        cost.bytes += access.space == SPACE_GLOBAL ? one.sectors * SECTOR_BYTES : one.bytes;
    }
    double *averages[] = {&cost.sectors, &cost.ideal_sectors, &cost.passes, &cost.least_passes,
                          &cost.ways,    &cost.cycles,        &cost.bytes};
    for (int i = 0; i < LENGTH(averages) && active; i++)
        *averages[i] /= (double)active;
    cost.requests = active ? (double)access.requests * (double)active / (double)tried : 0;
    cost.bytes *= cost.requests;
    return cost;
}

AccessCosts placement_costs(Arena *arena, const Placement *placement) {
    MemoryAccesses accesses = placement_accesses(arena, placement);
    AccessCosts costs = {0};
    for (int i = 0; i < accesses.count; i++)
        if (!region_is_once(accesses.items[i].region))
            PUSH(arena, costs, cost_of(accesses.items[i]));
    return costs;
}

double device_teraflops(Arena *arena, const Device *device, const Program *program) {
    Block loops = block_collect(arena, program->body, STATEMENT_LOOP),
          assignments = block_collect(arena, program->body, STATEMENT_ASSIGN);
    for (int i = 0; i < loops.count; i++) {
        Match match;
        if (loops.items[i]->binding != BINDING_INSTRUCTION ||
            match_multiply(arena, program, loops.items[i], loops.items[i]->instruction, &match))
            continue;
        double peak = match.instruction->tf32                 ? device->tf32_teraflops
                      : match.instruction->operand == TYPE_I8 ? device->i8_teraflops
                                                              : device->f16_teraflops;
        return peak > 0 ? peak : device->f32_teraflops;
    }
    for (int i = 0; i < assignments.count; i++)
        if (statement_type(program, assignments.items[i]) == TYPE_F64)
            return device->f64_teraflops;
    return device->f32_teraflops;
}
