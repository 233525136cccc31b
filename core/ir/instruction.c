#include "core/ir/instruction.h"

#include <string.h>

#include "core/ir/walk.h"

#define MULTIPLY(shape, lowest, types, ...)                                                          \
    {                                                                                                \
        "mma." shape, "mma.sync.aligned." shape ".row.col." types, INSTRUCTION_MULTIPLY, lowest, 32, \
            __VA_ARGS__                                                                              \
    }
#define LOAD(suffix, ...)                                                                                 \
    {                                                                                                     \
        "ldmatrix." suffix, "ldmatrix.sync.aligned.m8n8." suffix ".shared.b16", INSTRUCTION_LOAD, 75, 32, \
            __VA_ARGS__                                                                                   \
    }

const Instruction instructions[] = {
    MULTIPLY("m16n8k16", 80, "f32.f16.f16.f32", TYPE_F16, TYPE_F32, .m = 16, .n = 8, .k = 16),
    MULTIPLY("m16n8k16", 80, "f32.bf16.bf16.f32", TYPE_BF16, TYPE_F32, .m = 16, .n = 8, .k = 16),
    MULTIPLY("m16n8k8", 75, "f32.f16.f16.f32", TYPE_F16, TYPE_F32, .m = 16, .n = 8, .k = 8),
    MULTIPLY("m16n8k8", 80, "f32.tf32.tf32.f32", TYPE_F32, TYPE_F32, .tf32 = true, .m = 16, .n = 8, .k = 8),
    MULTIPLY("m16n8k32", 80, "s32.s8.s8.s32", TYPE_I8, TYPE_I32, .m = 16, .n = 8, .k = 32),
    LOAD("x4", .blocks = 4),
    LOAD("x2", .blocks = 2),
    LOAD("x1", .blocks = 1),
    LOAD("x4.trans", .blocks = 4, .transposes = true),
    LOAD("x2.trans", .blocks = 2, .transposes = true),
    LOAD("x1.trans", .blocks = 1, .transposes = true),
    {0},
};

const Instruction *instruction_find(const char *name) {
    for (const Instruction *instruction = instructions; instruction->name; instruction++)
        if (strcmp(instruction->name, name) == 0)
            return instruction;
    return NULL;
}

const char *instruction_operand_name(const Instruction *instruction) {
    return instruction->tf32 ? "tf32" : type_name(instruction->operand);
}

const Index *fragment_lane(Arena *arena, FragmentLayout layout, Access access) {
    const Index *quad = index_remainder(
        arena, index_quotient(arena, access.indices[layout.quad_dimension], layout.packed), LANES_PER_GROUP);
    return index_add_scaled(arena, quad, LANES_PER_GROUP,
                            index_remainder(arena, access.indices[layout.group_dimension], LANE_GROUPS));
}

int64_t fragment_block_extent(FragmentLayout layout, int dimension) {
    return dimension == layout.group_dimension  ? LANE_GROUPS
           : dimension == layout.quad_dimension ? (int64_t)LANES_PER_GROUP * layout.packed
                                                : 1;
}

const Index *fragment_slot(Arena *arena, const Buffer *buffer, FragmentLayout layout, Access access) {
    const Index *block = index_constant(arena, 0);
    for (int i = buffer->owners; i < buffer->rank; i++)
        block = index_add_scaled(arena,
                                 index_quotient(arena, access.indices[i], fragment_block_extent(layout, i)),
                                 ceiling_divide(buffer->shape[i], fragment_block_extent(layout, i)), block);
    return index_add_scaled(arena,
                            index_remainder(arena, access.indices[layout.quad_dimension], layout.packed),
                            layout.packed, block);
}

int64_t fragment_slots(const Buffer *buffer, FragmentLayout layout) {
    int64_t slots = layout.packed;
    for (int i = buffer->owners; i < buffer->rank; i++)
        slots = integer_multiply(slots, ceiling_divide(buffer->shape[i], fragment_block_extent(layout, i)));
    return slots;
}

FragmentLayout fragment_layout(Arena *arena, const Program *program, Name buffer) {
    Block loops = block_collect(arena, program->body, STATEMENT_LOOP);
    for (int i = 0; i < loops.count; i++) {
        Match match;
        if (loops.items[i]->binding != BINDING_INSTRUCTION ||
            match_multiply(arena, program, loops.items[i], loops.items[i]->instruction, &match))
            continue;
        for (int j = 0; j < LENGTH(match.operands); j++)
            if (match.operands[j].access.buffer == buffer)
                return match.operands[j].layout;
    }
    return (FragmentLayout){0};
}

// An operand's access at the start of one of its 8-row blocks; `within` moves on from there, along x or y.
static Access block_start(Arena *arena, const Operand *operand, Access access, const Index *block,
                          const Index *within, bool along_group) {
    int64_t quad_block = (int64_t)LANES_PER_GROUP * operand->layout.packed;
    int64_t faster =
        operand->layout.quads_first ? operand->quad_extent / quad_block : operand->group_extent / LANE_GROUPS;
    const Index *near = index_remainder(arena, block, faster), *far = index_quotient(arena, block, faster);
    const Index *x = index_scale(arena, operand->layout.quads_first ? far : near, LANE_GROUPS),
                *y = index_scale(arena, operand->layout.quads_first ? near : far, quad_block);
    Replacement loops[2] = {{operand->group_loop, along_group ? index_add(arena, x, within) : x},
                            {operand->quad_loop, along_group ? y : index_add(arena, y, within)}};
    return access_substitute(arena, access, (Substitution){.items = loops, .count = 2});
}

Access operand_element(Arena *arena, const Operand *operand, int block, int offset) {
    return block_start(arena, operand, operand->access, index_constant(arena, block),
                       index_constant(arena, offset), false);
}

Access load_row(Arena *arena, const Match *match, const Index *thread) {
    const Index *block =
        index_remainder(arena, index_quotient(arena, thread, LANE_GROUPS), match->instruction->blocks);
    return block_start(arena, &match->operands[0], match->operands[1].access, block,
                       index_remainder(arena, thread, LANE_GROUPS), !match->instruction->transposes);
}
