#include "core/lower/module.h"

#include "core/lower/address.h"

static Launch lower_region(Arena *arena, const Placement *placement, int number) {
    const Region *region = &placement->regions.items[number];
    const Program *program = placement->program;
    // The suffix keeps a kernel called `exp` or `main` from meeting CUDA's own function of that name.
    Launch launch = {.name = arena_format(arena, "%s_kernel", program->name),
                     .shared_bytes = region->shared_bytes,
                     .host_variables = scope_variables(arena, region->host, NULL)};
    if (placement->regions.count > 1)
        launch.name = arena_format(arena, "%s_%d", launch.name, number + 1);
    for (int axis = 0; axis < 3; axis++) {
        launch.grid[axis] = region->grid[axis];
        launch.block[axis] = region->block[axis];
    }
    launch.dynamic_shared_bytes = launch.shared_bytes > MAX_STATIC_SHARED_BYTES ? launch.shared_bytes : 0;
    for (int i = 0; i < placement->storage.count; i++) {
        const Storage *storage = &placement->storage.items[i];
        if (storage->space == SPACE_GLOBAL && block_touches(region->statements, storage->buffer->name))
            PUSH(arena, launch.buffers, storage->buffer);
    }
    launch.once = region_is_once(region);
    return launch;
}

const Module *module_lower(Arena *arena, const Program *program, const Target *target, Error *error) {
    if (program->findings.count) {
        Finding finding = program->findings.items[0];
        error_set(error, ERROR_USAGE, "this program %s, so it is not compiled for a GPU: %s",
                  finding.kind == FINDING_UNFINISHED ? "is unfinished" : "has a fault", finding.message);
        return NULL;
    }
    if (!program_require_gpu_loops(program, error))
        return NULL;
    Context context = {.arena = arena, .target = target, .error = error};
    const Placement *placement = placement_new(&context, program);
    context_release(&context);
    Module *module =
        CLONE(arena, Module, (&(Module){.program = program, .target = target, .placement = placement}));
    for (int i = 0; i < placement->storage.count; i++) {
        const Storage *storage = &placement->storage.items[i];
        if (storage->space == SPACE_GLOBAL)
            PUSH(arena, module->arrays,
                 (DeviceArray){storage->buffer,
                               round_up(integer_multiply(storage->bytes, storage_copies(storage)), 4)});
    }
    for (int i = 0; i < placement->regions.count; i++)
        PUSH(arena, module->launches, lower_region(arena, placement, i));
    return module;
}

const Launch *module_launch_at(const Module *module, const Statement *statement) {
    for (int i = 0; i < module->launches.count; i++)
        if (module->placement->regions.items[i].statements.items[0] == statement)
            return &module->launches.items[i];
    return NULL;
}

typedef struct Host {
    const Module *module;
    LaunchVisitor visit;
    void *user;
    Name names[MAX_NESTING];
    int64_t values[MAX_NESTING];
} Host;

static bool run_block(Host *host, Block block, int depth) {
    Names variables = {.items = host->names, .count = depth};
    for (int i = 0; i < block.count; i++) {
        const Statement *statement = block.items[i];
        const Launch *launch = module_launch_at(host->module, statement);
        if (launch && !host->visit(host->user, (int)(launch - host->module->launches.items), host->values))
            return false;
        if (!statement_runs_on_host(statement))
            continue;
        if (statement->kind == STATEMENT_LOOP) {
            int64_t end = index_evaluate(statement->upper, variables, host->values);
            host->names[depth] = statement->name;
            for (host->values[depth] = index_evaluate(statement->lower, variables, host->values);
                 host->values[depth] < end; host->values[depth]++)
                if (!run_block(host, statement->body, depth + 1))
                    return false;
            continue;
        }
        bool holds = statement->kind != STATEMENT_IF ||
                     conditions_hold(statement->conditions, variables, host->values);
        if (!run_block(host, holds ? statement->body : statement->otherwise, depth))
            return false;
    }
    return true;
}

bool module_run_host(const Module *module, LaunchVisitor visit, void *user) {
    return run_block(&(Host){.module = module, .visit = visit, .user = user}, module->program->body, 0);
}
