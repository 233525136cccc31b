#include "core/cost/request.h"

#include "core/lower/vector.h"

// The width of a site's accesses if a vector loop widens them, and that loop.
static int vector_width(Arena *arena, const Placement *placement, const Site *site, const Scope **lanes) {
    *lanes = scope_find_binding(site->home, binding_is_vector);
    VectorPlan plan = *lanes ? vector_plan(arena, placement, (*lanes)->statement, *lanes) : (VectorPlan){0};
    for (int i = 0; i < plan.count; i++) {
        int width = 0, narrowest = WIDEST_ACCESS_BYTES;
        for (int j = 0; j < plan.items[i].accesses.count && plan.items[i].statement == site->statement; j++) {
            VectorAccess access = plan.items[i].accesses.items[j];
            width = access.site->load == site->load ? access.width : width;
            narrowest = (int)integer_min(narrowest, access.width);
        }
        if (width)
            return site->statement->asynchronous ? narrowest : width;
    }
    return 1;
}

static int64_t most_iterations(const Scope *entry) {
    return loop_extent(entry->statement) >= 0 ? loop_extent(entry->statement)
                                              : entry->range.high - entry->range.low + 1;
}

static MemoryAccess describe(Arena *arena, const Placement *placement, const Region *region,
                             const Event *event) {
    const Site *site = event->site;
    const Scope *instruction = scope_find_binding(site->home, binding_is_instruction), *vector;
    int width = vector_width(arena, placement, site, &vector);
    MemoryAccess access = {region,
                           event,
                           placement_storage(placement, site->buffer->name)->space,
                           .lane_bytes = width * type_size(site->buffer->type),
                           .entries = scope_entries(arena, site->scope, NULL),
                           .lanes = WARP_SIZE};
    Access element = site->access;
    Match match;
    if (instruction &&
        !match_load(arena, placement->program, instruction->statement, instruction->statement->instruction,
                    placement_storage(placement, site->statement->target.buffer)->layout, &match)) {
        element = load_row(arena, &match, index_variable(arena, site->scope->variable));
        access.lane_bytes = WIDEST_ACCESS_BYTES;
        access.lanes = LANE_GROUPS * match.instruction->blocks;
    }
    access.address = access_address(arena, placement, element, site->scope);
    access.strides = NEW_ARRAY(arena, int64_t, access.entries.count);
    access.weights = NEW_ARRAY(arena, int64_t, access.entries.count);
    access.requests = event->phase ? ceiling_divide(event->phase->threads, WARP_SIZE) : 1;
    for (int i = 0; i < access.entries.count; i++) {
        const Scope *entry = access.entries.items[i];
        if (entry->variable && binding_is_thread(entry->statement->binding))
            access.weights[i] = phase_weight(event->phase, entry->statement);
        // A partial result reaches memory once, after the loops of its phase.
        bool happens_once =
            (instruction && entry->depth >= instruction->depth) ||
            (event->combining == COMBINING_AT_END && entry->depth > scope_depth(event->uniform));
        if (!entry->variable || binding_is_thread(entry->statement->binding) || happens_once)
            continue;
        access.strides[i] = entry == vector ? width : 1;
        access.requests = integer_multiply(access.requests, most_iterations(entry) / access.strides[i]);
    }
    return access;
}

MemoryAccesses placement_accesses(Arena *arena, const Placement *placement) {
    MemoryAccesses accesses = {0};
    for (int launch = 0; launch < placement->regions.count; launch++) {
        const Region *region = &placement->regions.items[launch];
        for (int i = 0; i < region->events.count; i++) {
            const Site *site = region->events.items[i].site;
            Space space =
                site->buffer ? placement_storage(placement, site->buffer->name)->space : SPACE_REGISTER;
            if (space != SPACE_GLOBAL && space != SPACE_SHARED)
                continue;
            MemoryAccess access = describe(arena, placement, region, &region->events.items[i]);
            if (site->reads && !region->events.items[i].atomic)
                PUSH(arena, accesses, access);
            access.write = true;
            if (site->writes)
                PUSH(arena, accesses, access);
        }
    }
    return accesses;
}

// Finds the thread's iteration, given how far each other loop has gone. False if it has none.
static bool enter(const MemoryAccess *access, int64_t thread, const int64_t *progress, Names *variables,
                  int64_t *values) {
    for (int i = 0; i < access->entries.count; i++) {
        const Scope *entry = access->entries.items[i];
        if (!entry->variable) {
            if (conditions_hold(entry->conditions, *variables, values) == entry->negated)
                return false;
            continue;
        }
        const Statement *loop = entry->statement;
        int64_t offset = progress[i];
        if (binding_is_thread(loop->binding))
            offset = thread / access->weights[i] % loop_extent(loop);
        else if (entry->depth > scope_depth(access->event->site->home)) // the lane of an instruction
            offset = thread % WARP_SIZE;
        values[variables->count] = index_evaluate(loop->lower, *variables, values) + offset;
        if (values[variables->count] >= index_evaluate(loop->upper, *variables, values))
            return false;
        variables->items[variables->count++] = loop->name;
    }
    return index_evaluate(access->event->thread, *variables, values) == thread;
}

Request access_request(const MemoryAccess *access, int64_t number) {
    enum { MOST_ENTRIES = 4 * MAX_NESTING };
    int64_t progress[MOST_ENTRIES] = {0}, values[MOST_ENTRIES];
    Name names[MOST_ENTRIES];
    if (access->entries.count > MOST_ENTRIES)
        return (Request){0};
    for (int i = access->entries.count - 1; i >= 0; i--) {
        int64_t trips = access->strides[i]
                            ? integer_max(1, most_iterations(access->entries.items[i]) / access->strides[i])
                            : 1;
        progress[i] = number % trips * access->strides[i];
        number /= trips;
    }
    Request request = {.warp = (int)number};
    for (int lane = 0; lane < access->lanes; lane++) {
        Names variables = {.items = names};
        if (!enter(access, number * WARP_SIZE + lane, progress, &variables, values))
            continue;
        request.active |= 1U << lane;
        request.addresses[lane] = address_evaluate(access->address, variables, values) *
                                  type_size(access->event->site->buffer->type);
    }
    return request;
}

int lanes_per_pass(int lane_bytes) {
    return lane_bytes <= BANK_BYTES ? WARP_SIZE : BANKS * BANK_BYTES / lane_bytes;
}

// Whether an earlier active lane, from `first` on, is in the same unit of this many bytes.
static bool repeats(const Request *request, int first, int lane, int unit) {
    for (int other = first; other < lane; other++)
        if (request->active >> other & 1 &&
            request->addresses[other] / unit == request->addresses[lane] / unit)
            return true;
    return false;
}

static bool comes_in_pairs(const Request *request, int distance) {
    for (int lane = 0; lane < WARP_SIZE; lane++)
        if (request->active >> lane & request->active >> (lane ^ distance) & 1 &&
            request->addresses[lane] != request->addresses[lane ^ distance])
            return false;
    return true;
}

RequestCost request_cost(const Request *request, int lane_bytes) {
    RequestCost cost = {0};
    int distinct_bytes = 0, group = lanes_per_pass(lane_bytes),
        unit = lane_bytes < BANK_BYTES ? BANK_BYTES : lane_bytes;
    for (int first = 0; first < WARP_SIZE; first += group) {
        // A wide access is aligned, so it has its run of banks to itself or shares all of it.
        int words[BANKS] = {0}, ways = 0;
        for (int lane = first; lane < first + group; lane++) {
            if (!(request->active >> lane & 1))
                continue;
            cost.bytes += lane_bytes;
            cost.sectors += !repeats(request, 0, lane, SECTOR_BYTES);
            distinct_bytes += repeats(request, 0, lane, lane_bytes) ? 0 : lane_bytes;
            int *count = &words[floor_remainder(request->addresses[lane] / BANK_BYTES, BANKS)];
            *count += !repeats(request, first, lane, unit);
            ways = *count > ways ? *count : ways;
        }
        cost.passes += ways;
        cost.least_passes += ways > 0;
        cost.ways = ways > cost.ways ? ways : cost.ways;
    }
    cost.cycles = lane_bytes > BANK_BYTES && (comes_in_pairs(request, 1) || comes_in_pairs(request, 2))
                      ? (cost.passes + 1) / 2
                      : cost.passes;
    cost.ideal_sectors = (int)ceiling_divide(distinct_bytes, SECTOR_BYTES);
    return cost;
}
