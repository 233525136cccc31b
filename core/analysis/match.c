// Matching nests with instructions. Each check that can fail says what is at fault, and what would mend it.
#include "core/analysis/match.h"

#include <inttypes.h>
#include <string.h>

#include "core/base/text.h"
#include "core/ir/print.h"

typedef struct Nest {
    Block loops;
    Names names;
    const Statement *assignment;
} Nest;

static const char *read_nest(Arena *arena, const Statement *loop, int depth, Nest *nest) {
    const Statement *statement = loop;
    for (; statement->kind == STATEMENT_LOOP; statement = statement->body.items[0]) {
        if (statement != loop && statement->binding && statement->binding != BINDING_UNROLL)
            return arena_format(arena, "%s is @ %s, and an instruction's loops cannot be bound",
                                statement->name, loop_binding_text(statement));
        if (!index_is(statement->lower, 0) || loop_extent(statement) < 1)
            return arena_format(arena, "%s must run from 0 to a constant\n  try: split it", statement->name);
        if (statement->body.count != 1)
            return arena_format(
                arena,
                "%s holds more than one statement\n  try: fission(\"%s\"), or caches at a loop further out",
                statement->name, statement->name);
        PUSH(arena, nest->loops, statement);
        PUSH(arena, nest->names, statement->name);
    }
    if (statement->kind == STATEMENT_IF)
        return arena_format(arena,
                            "the nest is guarded by `%s`, and an instruction always does its whole tile\n  "
                            "try: caching the operands and the result, and then unguard; a guard within a "
                            "tile needs {finite=true}",
                            conditions_text(arena, statement->conditions, nest->names));
    if (nest->loops.count > depth)
        return arena_format(arena,
                            "the nest at %s has %d loops (%s), and the instruction has %d\n  try: "
                            "tensorize(\"%s\", ...), after reordering the instruction's loops innermost",
                            loop->name, nest->loops.count, names_joined(arena, nest->names), depth,
                            nest->names.items[nest->names.count - depth]);
    if (nest->loops.count < depth || statement->kind != STATEMENT_ASSIGN)
        return arena_format(
            arena,
            "the nest at %s has %d loop%s (%s), and the instruction has %d round one assignment\n  try: "
            "naming the outermost of them, after reordering them innermost",
            loop->name, nest->loops.count, nest->loops.count == 1 ? "" : "s",
            names_joined(arena, nest->names), depth);
    nest->assignment = statement;
    return NULL;
}

// Finds the one dimension that a loop walks with stride 1, from a multiple of `alignment`.
static const char *find_dimension(Arena *arena, const Buffer *buffer, Access access, const Nest *nest,
                                  Name loop, int64_t alignment, int *dimension) {
    const char *shown = access_text(arena, access, nest->names);
    *dimension = -1;
    for (int i = 0; i < access.rank; i++) {
        if (!index_uses(access.indices[i], loop))
            continue;
        const Index *start = index_subtract(arena, access.indices[i], index_variable(arena, loop)), *whole,
                    *rest;
        if (*dimension >= 0 || i < buffer_hidden_rank(buffer) || index_uses_any(start, nest->names))
            return arena_format(
                arena,
                "in %s, %s must walk one dimension of its own, one element at a time\n  try: splitting so "
                "that the instruction's loops are the innermost parts, or a cache `by` those loops",
                shown, loop);
        index_divide_terms(arena, start, alignment, &whole, &rest);
        if (rest->count || rest->constant % alignment)
            return arena_format(arena, "in %s, the tile along %s must start at a multiple of %" PRId64, shown,
                                loop, alignment);
        *dimension = i;
    }
    return *dimension < 0 ? arena_format(arena, "%s does not depend on %s", shown, loop) : NULL;
}

// Finds the dimension of a fragment that each of the match's loops walks, and so the fragment's layout.
static const char *place_operand(Arena *arena, const Program *program, const Nest *nest, Match *match,
                                 MatchedOperand *operand) {
    const Buffer *buffer = program_buffer(program, operand->access.buffer);
    int dimensions[LENGTH(match->loops)] = {0};
    for (int i = 0; i < nest->loops.count; i++) {
        const char *fault =
            access_uses(operand->access, match->loops[i]->name) || nest->loops.count == 2
                ? find_dimension(arena, buffer, operand->access, nest, match->loops[i]->name,
                                 layout_block_extent(&operand->along_loops, i), &dimensions[i])
                : NULL;
        if (fault)
            return fault;
    }
    operand->along_buffer = layout_on(&operand->along_loops, dimensions);
    return NULL;
}

static bool row_runs_along(Access access, const Statement *loop) {
    return access.indices && access.rank > 0 && index_uses(access.indices[access.rank - 1], loop->name);
}

// Checks that a factor in shared memory is a tile that a descriptor can name: whole groups of eight rows, and
// along the rows either whole panels or an aligned part of one.
static const char *describe_operand(Arena *arena, const Program *program, const Nest *nest, Match *match,
                                    int number) {
    MatchedOperand *operand = &match->operands[number];
    const Buffer *tile = program_buffer(program, operand->access.buffer);
    const Statement *across = match->loops[number == 1 ? ALONG_M : ALONG_N], *depth = match->loops[ALONG_K];
    if (!tile->panel_bytes)
        return arena_format(
            arena,
            "%s reads shared memory through the hardware's swizzle, and %s does not have it\n  try: "
            "swizzle(\"%s\", %d)",
            match->instruction->name, tile->name, tile->name,
            (int)integer_max(32, integer_gcd(128, tile->shape[tile->rank - 1] * type_size(tile->type))));
    operand->is_described = true;
    operand->is_transposed = !row_runs_along(operand->access, depth);
    if (operand->is_transposed && !instruction_reads_transposed(match->instruction))
        return arena_format(arena,
                            "only 16-bit factors can be transposed as they are read, so the rows of %s must "
                            "run along %s\n  try: its cache with order={2, 1}",
                            tile->name, depth->name);
    const Statement *down = operand->is_transposed ? depth : across,
                    *along = operand->is_transposed ? across : depth;
    int64_t panel = tile->panel_bytes / type_size(tile->type), length = loop_extent(along);
    int row, column;
    const char *fault = find_dimension(arena, tile, operand->access, nest, down->name, 8, &row);
    fault = fault ? fault
                  : find_dimension(arena, tile, operand->access, nest, along->name,
                                   panel % length ? panel : length, &column);
    if (fault)
        return fault;
    int64_t rows_between = 1;
    for (int i = row + 1; i + 1 < tile->rank; i++)
        rows_between *= tile->shape[i];
    if (column != tile->rank - 1 || rows_between != 1 || tile->shape[row] % 8)
        return arena_format(
            arena, "%s and %s must walk the last two dimensions of %s, and its rows must come in eights",
            down->name, along->name, tile->name);
    return NULL;
}

// A factor's load, looking through a cast to the type in which it is multiplied anyway.
static const Value *factor_load(const Value *factor, Type result, bool *tf32) {
    while (factor->kind == VALUE_TF32 || (factor->kind == VALUE_CAST && factor->type == result)) {
        *tf32 |= factor->kind == VALUE_TF32;
        factor = factor->operands[0];
    }
    return factor->kind == VALUE_LOAD ? factor : NULL;
}

bool site_awaits_instruction(const Site *site) {
    const Statement *assignment = site->statement;
    const Value *product = assignment->value;
    const Scope *warp = scope_find_binding(site->home, binding_is_thread);
    if (!warp || !binding_is_warp(warp->statement->binding) ||
        scope_find_binding(site->home, binding_is_instruction) || assignment->update != OPERATOR_ADD ||
        product->kind != VALUE_OPERATION || product->operation != OPERATOR_MULTIPLY)
        return false;
    const Value *factors[2];
    for (int i = 0; i < 2; i++) {
        factors[i] = product->operands[i];
        while (factors[i]->operand_count == 1 && factors[i]->kind != VALUE_OPERATION)
            factors[i] = factors[i]->operands[0];
        if (factors[i]->kind != VALUE_LOAD)
            return false;
    }
    // A sum of squares is a reduction within a fragment, and no product of matrices.
    if (access_equal(factors[0]->access, factors[1]->access))
        return false;
    for (const Scope *entry = site->home; entry != warp; entry = entry->parent)
        if (entry->variable && !access_uses(assignment->target, entry->variable) &&
            access_uses(factors[0]->access, entry->variable) &&
            access_uses(factors[1]->access, entry->variable) &&
            !block_binds(entry->statement->body, binding_is_instruction))
            return true;
    return false;
}

static const char *choose_entry(Arena *arena, Name name, const Buffer *const buffers[3], const bool tf32[3],
                                Match *match) {
    Text takes = {.arena = arena};
    const Instruction *other = NULL, *asked = instruction_find(name);
    for (const Instruction *entry = instructions; entry->name; entry++) {
        bool named = strcmp(entry->name, name) == 0;
        if (entry->kind != INSTRUCTION_MULTIPLY)
            continue;
        if (named)
            text_join(&takes, ", or ",
                      arena_format(arena, "%s into %s", instruction_factor_name(entry),
                                   type_name(entry->operands[0].type)));
        if (entry->operands[1].type != buffers[1]->type || entry->operands[2].type != buffers[2]->type)
            continue;
        bool is_nearer =
            !other || (entry->threads == asked->threads && entry->n == asked->n && other->n != asked->n);
        other = is_nearer ? entry : other;
        if (!named)
            continue;
        if (entry->operands[0].type != buffers[0]->type)
            return arena_format(
                arena, "%s is %s, and %s accumulates in %s%s", buffers[0]->name, type_name(buffers[0]->type),
                name, type_name(entry->operands[0].type),
                type_is_float(entry->operands[0].type)
                    ? arena_format(arena, "\n  try: precision(\"%s\", \"f32\")", buffers[0]->name)
                    : "");
        for (int i = 1; i < 3; i++)
            if (entry->tf32 && !tf32[i])
                return arena_format(arena,
                                    "tensor cores read f32 as tf32, which rounds, and that has not been "
                                    "asked for on %s\n  try: precision(\"%s\", \"tf32\")",
                                    buffers[i]->name, buffers[i]->name);
        match->instruction = entry;
        return NULL;
    }
    return arena_format(arena, "%s multiplies %s, but %s is %s and %s is %s%s", name, text_string(&takes),
                        buffers[1]->name, type_name(buffers[1]->type), buffers[2]->name,
                        type_name(buffers[2]->type),
                        other ? arena_format(arena, "\n  try: \"%s\"", other->name) : "");
}

static const char *check_extent(Arena *arena, const Statement *loop, const char *role, int wanted,
                                Name instruction) {
    if (loop_extent(loop) == wanted)
        return NULL;
    return arena_format(arena, "%s has extent %" PRId64 ", and %s has %d %s\n  try: %s", loop->name,
                        loop_extent(loop), instruction, wanted, role,
                        loop_extent(loop) > wanted
                            ? arena_format(arena,
                                           "split(\"%s\", %d), and reorder its outer part out of the nest",
                                           loop->name, wanted)
                            : arena_format(arena, "an inner factor of %d in the split that made it", wanted));
}

// A square instruction takes its factors either way round. Only the first may be a fragment, and otherwise a
// thread's neighbouring sums should be neighbours in a row of the result.
static bool is_better_swapped(const Program *program, const Match *match) {
    Space first = program_buffer(program, match->operands[1].access.buffer)->space,
          second = program_buffer(program, match->operands[2].access.buffer)->space;
    return first != second ? second == SPACE_FRAGMENT
                           : row_runs_along(match->operands[0].access, match->loops[0]);
}

// Sorts the loops into rows, columns and the sum. The operands change places if the first is the columns'.
static const char *find_roles(Arena *arena, const Program *program, const Nest *nest, Match *match) {
    const Statement **roles = match->loops;
    MatchedOperand *operands = match->operands;
    bool taken[3] = {0};
    for (int i = 0; i < nest->loops.count; i++) {
        Name loop = nest->names.items[i];
        int users = access_uses(operands[0].access, loop) + access_uses(operands[1].access, loop) +
                    access_uses(operands[2].access, loop);
        int role = !access_uses(operands[2].access, loop)   ? 0
                   : !access_uses(operands[1].access, loop) ? 1
                                                            : 2;
        if (users != 2 || taken[role])
            return arena_format(
                arena,
                "%s does not play its part in a matrix product: one loop must index the result and the first "
                "factor, one the result and the second, and one both factors",
                loop);
        roles[role] = nest->loops.items[i];
        taken[role] = true;
    }
    if (!taken[0] || !taken[1] || !taken[2])
        return "the nest is not a matrix product";
    const Instruction *instruction = match->instruction;
    if (loop_extent(roles[0]) == instruction->n && loop_extent(roles[1]) == instruction->m &&
        (instruction->m != instruction->n || is_better_swapped(program, match))) {
        const Statement *columns = roles[0];
        MatchedOperand first = operands[1];
        roles[0] = roles[1];
        roles[1] = columns;
        operands[1] = operands[2];
        operands[2] = first;
    }
    const char *fault = check_extent(arena, roles[0], "rows", instruction->m, instruction->name);
    fault = fault ? fault : check_extent(arena, roles[1], "columns", instruction->n, instruction->name);
    return fault ? fault
                 : check_extent(arena, roles[2], "terms in each sum", instruction->k, instruction->name);
}

const char *match_multiply(Arena *arena, const Program *program, const Statement *loop, Name name,
                           Match *match) {
    const Instruction *named = instruction_find(name);
    if (!named || named->kind != INSTRUCTION_MULTIPLY)
        return arena_format(arena, "there is no instruction %s; instructions() lists them", name);
    Nest nest = {0};
    const char *fault = read_nest(arena, loop, 3, &nest);
    if (fault || !nest.assignment)
        return fault;
    const Statement *assignment = nest.assignment;
    const Value *product = assignment->value;
    const Buffer *buffers[3] = {program_buffer(program, assignment->target.buffer)};
    bool tf32[3] = {0};
    *match = (Match){
        .assignment = assignment, .loops = {loop, loop, loop}, .operands = {{.access = assignment->target}}};
    for (int i = 1; i < 3; i++) {
        bool multiplies = assignment->update == OPERATOR_ADD && product->kind == VALUE_OPERATION &&
                          product->operation == OPERATOR_MULTIPLY;
        const Value *load =
            multiplies ? factor_load(product->operands[i - 1], buffers[0]->type, &tf32[i]) : NULL;
        if (!load)
            return arena_format(arena,
                                "the statement must be `C += A * B` on plain elements, and it is\n  %s\n  "
                                "try: caching the factors; unguard then removes a `select` that pads",
                                statement_text(arena, assignment, nest.names));
        match->operands[i].access = load->access;
        buffers[i] = program_buffer(program, load->access.buffer);
    }
    if ((fault = choose_entry(arena, name, buffers, tf32, match)) || !match->instruction ||
        (fault = find_roles(arena, program, &nest, match)))
        return fault;
    for (int i = 0; i < 3; i++) {
        MatchedOperand *operand = &match->operands[i];
        OperandRule rule = match->instruction->operands[i];
        Name buffer = operand->access.buffer;
        Space space = program_buffer(program, buffer)->space,
              wanted = rule.may_be_described ? SPACE_SHARED : rule.space;
        if (space != rule.space && space != wanted)
            return arena_format(
                arena,
                "%s is not %s, and %s works only on %s\n  try: cache_%s(\"%s\", {at=..., space=\"%s\"})",
                buffer, wanted == SPACE_FRAGMENT ? "a fragment" : "in shared memory", name,
                wanted == SPACE_FRAGMENT ? "those" : "that", i ? "read" : "write", buffer,
                space_name(wanted));
        if (i && buffer == match->operands[0].access.buffer)
            return arena_format(arena, "%s is both a factor and the result", buffer);
        operand->along_loops = space == SPACE_SHARED ? (Layout){0} : rule.layout;
        if ((fault = space == SPACE_SHARED ? describe_operand(arena, program, &nest, match, i)
                                           : place_operand(arena, program, &nest, match, operand)))
            return fault;
    }
    return NULL;
}

// A load's layout of one block, for elements of another size than its own units.
static Layout load_block_layout(const Instruction *load, Type type) {
    Layout block = load->operands[0].layout;
    int unit = type_size(load->operands[0].type), size = type_size(type);
    for (Digit *digit = block.threads; digit->extent; digit++)
        digit->stride = digit->dimension == ALONG_N ? digit->stride * unit / size : digit->stride;
    block.registers[0].extent = block.registers[0].extent * unit / size;
    return block;
}

bool load_dimensions(const Instruction *load, const Layout *layout, Type type, int dimensions[2]) {
    Layout block = load_block_layout(load, type);
    dimensions[ALONG_M] = dimensions[ALONG_N] = 0;
    for (int i = 0; block.threads[i].extent && layout->threads[i].extent; i++)
        dimensions[block.threads[i].dimension] = layout->threads[i].dimension;
    block = layout_on(&block, dimensions);
    return layouts_agree(&block, layout);
}

static void append_digit(Digit *digits, Digit digit) {
    while (digits->extent)
        digits++;
    *digits = digit;
}

// The multiply that reads the fragment wants its registers side by side along one dimension first, so a load
// takes its blocks in the same order.
static int faster_dimension(const Layout *layout, const int dimensions[2]) {
    for (const Digit *digit = layout->registers; digit->extent; digit++)
        if (digit->stride >= layout_block_extent(layout, digit->dimension))
            return digit->dimension == dimensions[ALONG_M] ? ALONG_M : ALONG_N;
    return ALONG_N;
}

const char *match_load(Arena *arena, const Program *program, const Statement *loop, Name name,
                       const Layout *layout, Match *match) {
    Nest nest = {0};
    const char *fault = read_nest(arena, loop, 2, &nest);
    if (fault || !nest.assignment)
        return fault;
    const Instruction *instruction = instruction_find(name);
    const Value *source = statement_copied(program, nest.assignment, false);
    const Buffer *fragment = program_buffer(program, nest.assignment->target.buffer);
    int dimensions[2];
    if (!instruction || !source || !load_dimensions(instruction, layout, fragment->type, dimensions))
        return "the nest must copy into a fragment that is a factor of a multiply";
    bool m_first = index_uses(nest.assignment->target.indices[dimensions[ALONG_M]], nest.names.items[0]);
    *match =
        (Match){instruction,
                nest.assignment,
                {nest.loops.items[!m_first], nest.loops.items[m_first]},
                {{nest.assignment->target, .along_loops = load_block_layout(instruction, fragment->type)},
                 {source->access, .along_loops = instruction->operands[1].layout}}};
    if ((fault = place_operand(arena, program, &nest, match, &match->operands[0])))
        return fault;
    int64_t blocks = 1;
    for (int i = 0; i < 2; i++) {
        int along = i ? !faster_dimension(layout, dimensions) : faster_dimension(layout, dimensions);
        int64_t side = layout_block_extent(layout, dimensions[along]),
                extent = loop_extent(match->loops[along]);
        blocks = extent % side ? 0 : integer_multiply(blocks, extent / side);
        Digit digit = {(int)integer_min(extent / side, instruction->blocks), along, (int)side};
        append_digit(match->operands[0].along_loops.registers, digit);
        append_digit(match->operands[1].along_loops.threads, digit);
    }
    if (blocks != instruction->blocks || !layouts_agree(&match->operands[0].along_buffer, layout))
        return arena_format(arena, "the nest must copy %d whole blocks of %s", instruction->blocks,
                            fragment->name);
    return instruction_transposes(instruction) &&
                   type_size(fragment->type) != type_size(instruction->operands[0].type)
               ? "only 16-bit elements can be transposed as they are loaded"
               : NULL;
}

Access match_element(Arena *arena, const Match *match, int operand, const Index *thread,
                     int register_number) {
    const Layout *layout = &match->operands[operand].along_loops;
    Substitution offsets = {0};
    for (int i = 0; i < LENGTH(match->loops) && match->loops[i]; i++)
        PUSH(arena, offsets,
             (Replacement){match->loops[i]->name,
                           index_add(arena, digits_offset(arena, layout->threads, thread, i),
                                     digits_offset(arena, layout->registers,
                                                   index_constant(arena, register_number), i))});
    return access_substitute(arena, match->operands[operand].access, offsets);
}
