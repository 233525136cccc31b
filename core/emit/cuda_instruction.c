// Tensor-core instructions, as inline PTX on the registers of fragments.
#include "core/emit/cuda_writer.h"

static int count_blocks(const Operand *operand) {
    return (int)(operand->group_extent * operand->quad_extent / WARP_SIZE / operand->layout.packed);
}

// The element at `offset` along y in a lane's part of one block.
static const char *block_element(CudaWriter *writer, const Operand *operand, int block, int offset,
                                 const Scope *scope) {
    Arena *arena = writer->arena;
    return cuda_element(writer, operand_element(arena, operand, block, offset), scope);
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
    // Volatile, so that it is never moved under a guard that only some lanes pass.
    cuda_line(writer, "asm volatile(\"%s %s}, %s%s};\"", instruction->ptx, text_string(&results.template),
              text_string(&factors.template), text_string(&results.template));
    cuda_line(writer, "    : %s", text_string(&results.constraints));
    cuda_line(writer, "    : %s);", text_string(&factors.constraints));
}

static void write_load(CudaWriter *writer, const Match *match, const Scope *scope) {
    Arena *arena = writer->arena;
    const Instruction *instruction = match->instruction;
    const Operand *fragment = &match->operands[0];
    Operands results = {.template.arena = arena, .constraints.arena = arena};
    for (int block = 0; block < instruction->blocks; block++)
        add_register(
            &results, block == 0, "=r",
            arena_format(arena, "*(unsigned *)&%s", block_element(writer, fragment, block, 0, scope)));
    Access row = load_row(arena, match, index_variable(arena, cuda_thread_variable()));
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
