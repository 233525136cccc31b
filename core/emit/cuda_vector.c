// A vector loop's statements, each as: wide loads into an array of lanes, the lanes' arithmetic, wide stores.
#include <inttypes.h>

#include "core/emit/cuda_writer.h"
#include "core/lower/vector.h"

static const char *wide_type(Type type, int width) {
    int bytes = width * type_size(type);
    if (type == TYPE_F32)
        return bytes == 16 ? "float4" : "float2";
    return bytes == 16 ? "int4" : bytes == 8 ? "int2" : bytes == 4 ? "int" : "short";
}

static Access lane_access(Arena *arena, const Site *site, const Statement *loop, int64_t lane) {
    Replacement fixed = {loop->name, index_constant(arena, lane)};
    return access_substitute(arena, site->access, (Substitution){.items = &fixed, .count = 1});
}

static const char *lane_element(CudaWriter *writer, const Site *site, const Statement *loop, int64_t lane) {
    return cuda_element(writer, lane_access(writer->arena, site, loop, lane), site->scope);
}

static void move_lanes(CudaWriter *writer, VectorAccess access, const Statement *loop, const char *lanes,
                       bool store) {
    const char *type = wide_type(access.site->buffer->type, access.width);
    bool guarded = cuda_open_if(writer, access.guard, access.site->home);
    for (int64_t lane = 0; lane < loop_extent(loop); lane += access.width) {
        const char *element = lane_element(writer, access.site, loop, lane);
        if (store)
            cuda_line(writer, "*(%s *)&%s = *(%s *)&%s[%" PRId64 "];", type, element, type, lanes, lane);
        else
            cuda_line(writer, "*(%s *)&%s[%" PRId64 "] = *(const %s *)&%s;", type, lanes, lane, type,
                      element);
    }
    if (guarded)
        cuda_close(writer);
}

static void write_lane_loop(CudaWriter *writer, const VectorStatement *planned, const Statement *loop,
                            Conditions guard) {
    const char *lane = cuda_name(writer, loop->name);
    cuda_line(writer, "#pragma unroll");
    cuda_open(writer, "for (int %s = 0; %s < %" PRId64 "; %s++)", lane, lane, loop_extent(loop), lane);
    bool guarded = cuda_open_if(writer, guard, planned->scope);
    cuda_assignment(writer, planned->statement, planned->scope);
    if (guarded)
        cuda_close(writer);
    cuda_close(writer);
}

// A copy between two wide accesses needs no lanes. False if the statement is anything else.
static bool write_direct_copy(CudaWriter *writer, const VectorStatement *planned, const Statement *loop) {
    const Statement *statement = planned->statement;
    if (!statement_copied(writer->module->program, statement, true))
        return false;
    VectorAccess source = planned->accesses.items[0], target = planned->accesses.items[1];
    int width = source.width < target.width ? source.width : target.width;
    int bytes = width * type_size(target.site->buffer->type);
    bool asynchronous = statement->asynchronous && bytes >= NARROWEST_ASYNCHRONOUS_BYTES;
    if (width == 1 || (!asynchronous && source.width != target.width))
        return false;
    const char *type = wide_type(target.site->buffer->type, width),
               *inside = cuda_conditions(writer, source.guard, planned->scope);

    for (int64_t lane = 0; lane < loop_extent(loop); lane += width) {
        const char *to = lane_element(writer, target.site, loop, lane),
                   *from = lane_element(writer, source.site, loop, lane);
        if (asynchronous)
            cuda_asynchronous_copy(writer, lane_access(writer->arena, target.site, loop, lane),
                                   lane_access(writer->arena, source.site, loop, lane), bytes, source.guard,
                                   planned->scope);
        else if (source.guard.count)
            cuda_line(writer, "*(%s *)&%s = %s ? *(const %s *)&%s : %s{};", type, to, inside, type, from,
                      type);
        else
            cuda_line(writer, "*(%s *)&%s = *(const %s *)&%s;", type, to, type, from);
    }
    return true;
}

static void write_wide(CudaWriter *writer, const VectorStatement *planned, const Statement *loop) {
    if (write_direct_copy(writer, planned, loop))
        return;
    int stand_in_count = writer->stand_ins.count, taken_count = writer->taken.count;
    const char *lanes = NULL;
    for (int i = 0; i < planned->accesses.count; i++) {
        VectorAccess access = planned->accesses.items[i];
        const Site *site = access.site;
        lanes = access.width > 1 ? cuda_fresh_name(writer, site->buffer->name, "lanes") : NULL;
        if (!lanes)
            continue;
        cuda_line(writer, "__align__(%d) %s %s[%" PRId64 "];", WIDEST_ACCESS_BYTES,
                  cuda_storage_type(site->buffer->type), lanes, loop_extent(loop));
        if (site->reads)
            move_lanes(writer, access, loop, lanes, false);
        const void *node = site->load ? (const void *)site->load : (const void *)site->statement;
        PUSH(writer->arena, writer->stand_ins,
             (StandIn){node, arena_format(writer->arena, "%s[%s]", lanes, cuda_name(writer, loop->name))});
    }
    write_lane_loop(writer, planned, loop, (Conditions){0});
    if (lanes)
        move_lanes(writer, planned->accesses.items[planned->accesses.count - 1], loop, lanes, true);
    writer->stand_ins.count = stand_in_count;
    writer->taken.count = taken_count;
}

bool cuda_vector(CudaWriter *writer, const Statement *loop, const Scope *scope) {
    VectorPlan plan =
        vector_plan(writer->arena, writer->placement, loop, scope_enter(writer->arena, scope, loop));
    bool wide = false;
    for (int i = 0; i < plan.count; i++)
        wide |= plan.items[i].wide;
    for (int i = 0; i < plan.count && wide; i++) {
        const VectorStatement *planned = &plan.items[i];
        writer->origin = planned->statement->line;
        bool opened = cuda_open_if(writer, planned->guard, scope);
        if (!planned->wide) {
            write_lane_loop(writer, planned, loop, planned->lanes);
        } else if (cuda_open_if(writer, planned->whole, scope)) {
            write_wide(writer, planned, loop);
            cuda_open_else(writer);
            write_lane_loop(writer, planned, loop, planned->lanes);
            cuda_close(writer);
        } else {
            if (!opened)
                cuda_open(writer, "{ // %s @ vector", loop->name);
            opened = true;
            write_wide(writer, planned, loop);
        }
        if (opened)
            cuda_close(writer);
    }
    return wide;
}
