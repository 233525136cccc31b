// A CUDA file, and what comes before each kernel's statements: its heading and its shared memory.
#include <inttypes.h>

#include "core/emit/cuda_writer.h"
#include "core/emit/interface.h"
#include "core/lower/unrolling.h"

static bool block_writes(Block block, Name buffer) {
    for (int i = 0; i < block.count; i++)
        if (statement_writes(block.items[i], buffer))
            return true;
    return false;
}

// The outermost `select` or `if ... else` that chooses whether a load is made, as its statement; or NULL.
static const Statement *choice_of(const Site *load) {
    const Statement *choice = load->scope != load->home ? load->statement : NULL;
    for (const Scope *scope = load->home; scope; scope = scope->parent)
        if (scope->statement && scope->statement->otherwise.count)
            choice = scope->statement;
    return choice;
}

// NVRTC may merge the loads of a choice's two arms into one, and use the read-only cache for it if either
// buffer is const and __restrict__. That would miss what the launch has written to the other.
static bool is_chosen_against_written(const CudaWriter *writer, Name buffer) {
    Block body = writer->region->statements;
    Sites sites = block_sites(writer->arena, writer->module->program, body, NULL);
    Sites loads = sites_of_buffer(writer->arena, sites, buffer);
    for (int i = 0; i < loads.count; i++) {
        const Statement *choice = choice_of(loads.items[i]);
        for (int j = 0; j < sites.count && choice; j++) {
            const Site *other = sites.items[j];
            if (other->reads && choice_of(other) == choice && block_writes(body, other->buffer->name))
                return true;
        }
    }
    return false;
}

static void write_heading(CudaWriter *writer, int number) {
    const Launch *launch = &writer->module->launches.items[number];
    const int64_t *grid = launch->grid, *block = launch->block;
    cuda_line(writer,
              "// grid (%" PRId64 ", %" PRId64 ", %" PRId64 "), block (%" PRId64 ", %" PRId64 ", %" PRId64
              "), %" PRId64 " bytes of %sshared memory",
              grid[0], grid[1], grid[2], block[0], block[1], block[2], launch->shared_bytes,
              launch->dynamic_shared_bytes ? "dynamic " : "");
    cuda_line(writer, "extern \"C\" __global__ void __launch_bounds__(%" PRId64 ", %d)",
              writer->region->threads,
              region_resident_blocks(writer->placement, number, writer->module->target));
    Text parameters = {.arena = writer->arena};
    for (int i = 0; i < launch->buffers.count; i++) {
        const Buffer *buffer = launch->buffers.items[i];
        bool written = block_writes(writer->region->statements, buffer->name);
        // What other threads of the block write must be read again after a barrier, which __restrict__ might
        // prevent.
        bool exclusive = written
                             ? !block_collect(writer->arena, writer->region->body, STATEMENT_BARRIER).count
                             : !is_chosen_against_written(writer, buffer->name);
        text_join(&parameters, ", ",
                  arena_format(writer->arena, "%s%s *%s%s", written ? "" : "const ",
                               cuda_storage_type(buffer->type), exclusive ? "__restrict__ " : "",
                               cuda_name(writer, buffer->name)));
    }
    for (int i = 0; i < launch->host_variables.count; i++)
        text_join(&parameters, ", ", arena_format(writer->arena, "const long long lw_host_%d", i));
    cuda_open(writer, "%s(%s)", launch->name, text_string(&parameters));
    for (int i = 0; i < launch->host_variables.count; i++) {
        Name variable = launch->host_variables.items[i];
        cuda_define(writer, cuda_index_type(scope_find(writer->region->host, variable)->range),
                    cuda_name(writer, variable), arena_format(writer->arena, "lw_host_%d", i));
    }
}

// Separate arrays read best, but only one pool can be dynamic, overlap, or hold partial results.
static void write_shared_memory(CudaWriter *writer, int number) {
    const Launch *launch = &writer->module->launches.items[number];
    const Placement *placement = writer->placement;
    bool pooled =
        launch->dynamic_shared_bytes || writer->region->shared_bytes > writer->region->scratch_offset;
    for (int i = 0; i < placement->storage.count; i++)
        pooled |= placement->storage.items[i].launch == number &&
                  placement->storage.items[i].space == SPACE_SHARED &&
                  placement->storage.items[i].buffer->reused;
    if (launch->dynamic_shared_bytes)
        cuda_line(writer, "extern __shared__ __align__(128) unsigned char lw_shared[];");
    else if (pooled)
        cuda_line(writer, "__shared__ __align__(128) unsigned char lw_shared[%" PRId64 "];",
                  round_up(launch->shared_bytes, 4));
    for (int i = 0; i < placement->storage.count; i++) {
        const Storage *storage = &placement->storage.items[i];
        if (storage->launch != number || storage->space != SPACE_SHARED)
            continue;
        const char *type = cuda_storage_type(storage->buffer->type),
                   *name = cuda_name(writer, storage->buffer->name);
        if (pooled)
            cuda_line(writer, "%s *const %s = (%s *)(lw_shared + %" PRId64 ");", type, name, type,
                      storage->offset);
        else
            cuda_line(writer, "__shared__ __align__(%d) %s %s[%" PRId64 "];",
                      storage->buffer->swizzled ? 128 : 16, type, name,
                      round_up(storage->bytes, 4) / type_size(storage->buffer->type));
    }
}

static void write_kernel(CudaWriter *writer, int number) {
    writer->region = &writer->placement->regions.items[number];
    writer->origin = 1;
    cuda_line(writer, "%s", "");
    write_heading(writer, number);
    write_shared_memory(writer, number);
    cuda_kernel_body(writer);
    writer->origin = 0;
    cuda_close(writer);
}

static Emitted write_file(Arena *arena, const Module *module, bool with_host) {
    const Program *program = module->program;
    CudaWriter writer = {.arena = arena,
                         .module = module,
                         .placement = module->placement,
                         .taken = block_names(arena, program->body)};
    for (int i = 0; i < program->parameters.count; i++)
        PUSH(arena, writer.taken, program->parameters.items[i]->name);
    for (int i = 0; i < module->launches.count; i++)
        write_kernel(&writer, i);
    if (with_host)
        cuda_host(&writer);
    Text text = {.arena = arena};
    text_format(&text, "// %s, scheduled with loopwright for %s.\n", program->name, module->target->name);
    if (with_host)
        text_format(&text, "// Build it with `nvcc -arch=%s -c`, and call %s, near the end.\n",
                    module->target->name, interface_symbol(arena, program, ENTRY_LAUNCH));
    for (Helper helper = 0; helper < HELPER_COUNT; helper++)
        if (writer.helpers[helper])
            text_format(&text, "\n%s", cuda_helper_text(helper));
    return output_finish(arena, text_string(&text), writer.lines, 2);
}

Emitted emit_cuda(Arena *arena, const Module *module) {
    return write_file(arena, module, false);
}

const char *emit_cuda_file(Arena *arena, const Module *module) {
    return write_file(arena, module, true).text;
}
