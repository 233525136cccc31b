// Tensor-core instructions, as inline PTX on the registers of fragments.
#include "core/emit/cuda_writer.h"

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

static int count_blocks(const Operand *operand) {
    return (int)(operand->group_extent * operand->quad_extent / WARP_SIZE / operand->layout.packed);
}

// The element at `offset` along y in a lane's part of one block.
static const char *block_element(CudaWriter *writer, const Operand *operand, int block, int offset,
                                 const Scope *scope) {
    Arena *arena = writer->arena;
    return cuda_element(writer,
                        block_start(arena, operand, operand->access, index_constant(arena, block),
                                    index_constant(arena, offset), false),
                        scope);
}

// The operands of an asm statement, and the braces that name them.
typedef struct Operands {
    Text template, constraints;
    int count;
} Operands;

static void add_register(Operands *operands, bool first, const char *constraint, const char *expression) {
    text_format(&operands->template, "%s%%%d", first ? "{" : ", ", operands->count++);
    text_join(&operands->constraints, ", ",
              arena_format(operands->template.arena, "\"%s\"(%s)", constraint, expression));
}

static void write_multiply(CudaWriter *writer, const Match *match, const Scope *scope) {
    Arena *arena = writer->arena;
    const Instruction *instruction = match->instruction;
    Operands results = {.template.arena = arena, .constraints.arena = arena};
    for (int i = 0; i < 2 * count_blocks(&match->operands[0]); i++)
        add_register(&results, i == 0, type_is_float(instruction->result) ? "+f" : "+r",
                     block_element(writer, &match->operands[0], i / 2, i % 2, scope));
    Operands factors = {.template.arena = arena, .constraints.arena = arena, .count = results.count};
    for (int factor = 1; factor < 3; factor++) {
        for (int block = 0; block < count_blocks(&match->operands[factor]); block++) {
            const char *element = block_element(writer, &match->operands[factor], block, 0, scope);
            add_register(&factors, block == 0, "r",
                         arena_format(arena,
                                      instruction->tf32 ? "__float_as_uint(lw_tf32(%s))" : "*(unsigned *)&%s",
                                      element));
        }
        text_append(&factors.template, "}, ");
    }
    writer->helpers[HELPER_TF32] |= instruction->tf32;
    cuda_line(writer, "asm(\"%s %s}, %s%s};\"", instruction->ptx, text_string(&results.template),
              text_string(&factors.template), text_string(&results.template));
    cuda_line(writer, "    : %s", text_string(&results.constraints));
    cuda_line(writer, "    : %s);", text_string(&factors.constraints));
}

// Lanes 8q to 8q + 7 give the addresses of block q's rows, and every lane receives a part of each block.
static void write_load(CudaWriter *writer, const Match *match, const Scope *scope) {
    Arena *arena = writer->arena;
    const Instruction *instruction = match->instruction;
    const Operand *fragment = &match->operands[0];
    Operands results = {.template.arena = arena, .constraints.arena = arena};
    for (int block = 0; block < instruction->blocks; block++)
        add_register(
            &results, block == 0, "=r",
            arena_format(arena, "*(unsigned *)&%s", block_element(writer, fragment, block, 0, scope)));
    const Index *thread = index_variable(arena, cuda_thread_variable());
    const Index *block =
        index_remainder(arena, index_quotient(arena, thread, LANE_GROUPS), instruction->blocks);
    Access row = block_start(arena, fragment, match->operands[1].access, block,
                             index_remainder(arena, thread, LANE_GROUPS), !instruction->transposes);
    cuda_line(writer, "asm volatile(\"%s %s}, [%%%d];\"", instruction->ptx, text_string(&results.template),
              results.count);
    cuda_line(writer, "    : %s", text_string(&results.constraints));
    cuda_line(writer, "    : \"r\"(%s) : \"memory\");", cuda_shared_address(writer, row, scope));
}

void cuda_instruction(CudaWriter *writer, const Statement *loop, const Scope *scope) {
    const Program *program = writer->module->program;
    Name target = block_collect(writer->arena, loop->body, STATEMENT_ASSIGN).items[0]->target.buffer;
    Match match;
    if (!match_multiply(writer->arena, program, loop, loop->instruction, &match))
        write_multiply(writer, &match, scope);
    else if (!match_load(writer->arena, program, loop, loop->instruction,
                         placement_storage(writer->placement, target)->layout, &match))
        write_load(writer, &match, scope);
}
