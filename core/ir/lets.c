// The passes over a whole program that concern its lookups.
#include "core/ir/lets.h"

static Names lookup_sources(Arena *arena, const Lookup *lookup) {
    Loads loads = {0};
    Names sources = {0};
    value_collect_loads(arena, lookup->value, &loads);
    for (int i = 0; i < loads.count; i++)
        names_add(arena, &sources, loads.items[i]->access.buffer);
    return sources;
}

typedef struct Settling {
    Arena *arena;
    Names visible, unsettled;
} Settling;

// Adds to `read` the buffers that the block's lookups read. `declared` are those that it declares from the
// start.
static void check_settled(Settling *settling, Block block, Names *read, int first_declared) {
    Arena *arena = settling->arena;
    Names so_far = {0};
    for (int i = 0; i < block.count; i++) {
        const Statement *statement = block.items[i];
        Atoms own = statement_lookups(arena, statement);
        for (int j = 0; j < own.count; j++) {
            Names sources = lookup_sources(arena, own.items[j].lookup);
            for (int k = 0; k < sources.count; k++)
                names_add(arena,
                          names_contain(settling->visible, sources.items[k]) ? &so_far : &settling->unsettled,
                          sources.items[k]);
        }
        if (statement->kind == STATEMENT_BUFFER)
            PUSH(arena, settling->visible, statement->buffer->name);
        check_settled(settling, statement->body, &so_far, settling->visible.count);
        check_settled(settling, statement->otherwise, &so_far, settling->visible.count);
        for (int j = 0; j < so_far.count; j++)
            if (names_find(settling->visible, so_far.items[j]) >= first_declared &&
                statement_writes(statement, so_far.items[j]))
                names_add(arena, &settling->unsettled, so_far.items[j]);
    }
    settling->visible.count = first_declared;
    for (int i = 0; i < so_far.count; i++)
        names_add(arena, read, so_far.items[i]);
}

Names program_unsettled_buffers(Arena *arena, const Program *program) {
    Settling settling = {.arena = arena};
    for (int i = 0; i < program->parameters.count && program->has_lookups; i++)
        PUSH(arena, settling.visible, program->parameters.items[i]->name);
    if (program->has_lookups)
        check_settled(&settling, program->body, &(Names){0}, 0);
    return settling.unsettled;
}

// Whether a loop has bounds from a buffer, or a guard compares a loop with what it holds.
static bool statement_is_bounded_by(Arena *arena, const Statement *statement, Name buffer) {
    if (statement->kind == STATEMENT_LOOP)
        return index_reads(statement->lower, buffer) || index_reads(statement->upper, buffer);
    for (int i = 0; statement->kind == STATEMENT_IF && i < statement->conditions.count; i++) {
        const Index *tested = statement->conditions.items[i].index;
        Names loops = {0};
        index_collect_variables(arena, tested, &loops);
        for (int j = 0; j < loops.count && statement->conditions.items[i].relation == RELATION_NON_NEGATIVE;
             j++)
            if (index_coefficient(tested, loops.items[j]) && index_reads(tested, buffer))
                return true;
    }
    return false;
}

typedef struct LookupMarking {
    Arena *arena;
    const Program *program;
    Declarations declarations;
    Names bounds; // the arrays of one dimension that bound loops
} LookupMarking;

static const Index *mark_lookup(void *user, const Lookup *lookup) {
    const LookupMarking *marking = user;
    Names sources = lookup_sources(marking->arena, lookup), anchors = {0};
    for (int i = 0; i < sources.count; i++) {
        int position =
            map_find(marking->program->positions, sources.items[i]) - marking->program->parameters.count;
        Names loops =
            position < 0 ? (Names){0}
                         : scope_variables(marking->arena, marking->declarations.items[position].scope, NULL);
        anchors = loops.count > anchors.count ? loops : anchors;
    }
    Lookup marked = *lookup;
    bool rises = lookup->value->operands[0]->kind == VALUE_LOAD &&
                 names_contain(marking->bounds, lookup->value->operands[0]->access.buffer);
    const Value *choice = lookup->value;
    while (choice->kind == VALUE_CAST)
        choice = choice->operands[0];
    marked.is_fallback = choice->kind == VALUE_OPERATION && choice->operation == OPERATOR_SELECT &&
                         choice->operands[1]->kind == VALUE_LOAD && !choice->operands[1]->access.rank &&
                         value_is_zero(choice->operands[2]);
    marked.rising_length =
        rises ? program_buffer(marking->program, lookup->value->operands[0]->access.buffer)->shape[0] : 0;
    return index_lookup(marking->arena, lookup_anchored(marking->arena, &marked, anchors));
}

static const Index *mark_index(Rewriter *rewriter, const Index *index, const Scope *scope) {
    (void)scope;
    return index_map_lookups(rewriter->arena, index, mark_lookup, rewriter->user);
}

Program *program_with_lookups_marked(Arena *arena, const Program *program) {
    LookupMarking marking = {arena, program, .declarations = program_declarations(arena, program)};
    Block controls = block_collect(arena, program->body, STATEMENT_LOOP);
    block_append(arena, &controls, block_collect(arena, program->body, STATEMENT_IF));
    for (int i = 0; i < program->buffers.count; i++)
        for (int j = 0; j < controls.count && program->buffers.items[i]->rank == 1; j++)
            if (statement_is_bounded_by(arena, controls.items[j], program->buffers.items[i]->name))
                names_add(arena, &marking.bounds, program->buffers.items[i]->name);
    return program_with_body(
        arena, program,
        rewrite_block(&(Rewriter){arena, &marking, .index = mark_index}, program->body, NULL));
}

Atoms statement_lets(Arena *arena, const Statement *statement, Atoms named) {
    Atoms used = statement_lookups(arena, statement), lets = {0};
    for (int i = 0; statement->kind == STATEMENT_LOOP && i < statement->body.count; i++) {
        const Statement *inner = statement->body.items[i];
        Atoms wanted = statement_lets(arena, inner, named);
        for (int j = 0; j < wanted.count; j++)
            if (!term_uses_any(wanted.items[j], (Names){.items = &(Name){statement->name}, .count = 1}) &&
                atoms_find(used, wanted.items[j]) < 0)
                PUSH(arena, used, wanted.items[j]);
    }
    for (int i = 0; i < used.count; i++)
        if (atoms_find(named, used.items[i]) < 0)
            PUSH(arena, lets, used.items[i]);
    return lets;
}

typedef struct ClampCounting {
    Arena *arena;
    Access counter;
    bool keeps_work; // true if some lookup reads what the program computes
} ClampCounting;

static Block count_clamps(const ClampCounting *counting, Block block, Atoms named) {
    Arena *arena = counting->arena;
    Block result = {0};
    named.capacity = 0;
    for (int i = 0; i < block.count; i++) {
        const Statement *statement = block.items[i];
        Atoms lets = statement_lets(arena, statement, named);
        for (int j = 0; j < lets.count; j++) {
            const Value *differs =
                value_operation(arena, OPERATOR_UNEQUAL, lets.items[j].lookup->value,
                                value_index(arena, index_of_atom(arena, lets.items[j])), NULL);
            PUSH(arena, result, statement_assign(arena, counting->counter, OPERATOR_ADD, differs));
            PUSH(arena, named, lets.items[j]);
        }
        Statement *copy =
            statement_with_body(arena, statement, count_clamps(counting, statement->body, named));
        copy->otherwise = count_clamps(counting, statement->otherwise, named);
        if (counting->keeps_work || copy->body.count || copy->otherwise.count)
            PUSH(arena, result, copy);
    }
    return result;
}

const Program *program_counting_clamps(Arena *arena, const Program *program) {
    Buffer counter = {name_of("clamped"), TYPE_I64, .role = ROLE_INOUT};
    Names taken = block_names(arena, program->body);
    while (program_buffer(program, counter.name) || names_contain(taken, counter.name))
        counter.name = name_of(arena_format(arena, "%s_", counter.name));
    ClampCounting counting = {arena, .counter = {.buffer = counter.name}};
    Sites sites = program_sites(arena, program);
    for (int i = 0; i < sites.count; i++)
        counting.keeps_work |= sites.items[i]->is_lookup && sites.items[i]->buffer->role != ROLE_INPUT &&
                               sites.items[i]->buffer->role != ROLE_CONST;
    Program model = *program;
    model.parameters.capacity = 0;
    PUSH(arena, model.parameters, CLONE(arena, Buffer, &counter));
    return program_with_body(arena, &model, count_clamps(&counting, program->body, (Atoms){0}));
}
