// Replacing each read of a temporary by the expression that computes it, for inline and compute_at. The
// expression keeps the temporary's type, and nothing that it reads may change before the read.
#include "core/analysis/preimage.h"
#include "core/rewrite/loops.h"
#include "core/rewrite/tidy.h"

static const Value *value_for(Arena *arena, const Site *write, Access read) {
    const Value *value = value_substitute(
        arena, write->statement->value, site_preimage(arena, write, write->declared, read.indices).iteration);
    return value->kind == VALUE_CAST && value->type == write->buffer->type
               ? value
               : value_cast(arena, write->buffer->type, value);
}

typedef struct Inlining {
    const Program *program;
    Sites writes;
} Inlining;

// Where several assignments each set a piece, as in a concatenation, the last that sets the element gives it.
static const Value *inline_load(Rewriter *rewriter, const Value *rebuilt, const Value *original,
                                const Scope *scope) {
    (void)original, (void)scope;
    Arena *arena = rewriter->arena;
    const Inlining *inlining = rewriter->user;
    if (rebuilt->kind != VALUE_LOAD || rebuilt->access.buffer != inlining->writes.items[0]->access.buffer)
        return rebuilt;
    const Value *result = NULL;
    for (int i = 0; i < inlining->writes.count; i++) {
        const Site *write = inlining->writes.items[i];
        const Value *cast = value_for(arena, write, rebuilt->access),
                    *piece = statement_copied(inlining->program, write->statement, true) ? cast->operands[0]
                                                                                         : cast;
        // Padding that is a plain 0 is what caches can take over. The next piece has the buffer's type
        // anyway.
        if (!i && inlining->writes.count > 1 && value_is_zero(write->statement->value))
            piece = write->statement->value;
        result =
            i ? value_guarded(
                    arena, site_preimage(arena, write, write->declared, rebuilt->access.indices).conditions,
                    piece, result)
              : piece;
    }
    return result;
}

// Refuses if what the producer reads may be overwritten between then and the read that would now fetch it.
static bool check_input(Step *step, Sites all, const Site *write, const Site *input, const Site *read) {
    Arena *arena = step->arena;
    if (!scope_within(read->home, input->declared))
        return step_refuse(
            step, "%s is computed from %s, which is gone by the time it is read\n  try: inline(\"%s\") first",
            write->buffer->name, input->buffer->name, input->buffer->name);
    // Each iteration of the loops round a declaration has a buffer of its own.
    Substitution writing = site_preimage(arena, write, write->declared, read->access.indices).iteration;
    for (int i = 0; i < writing.count; i++)
        if (scope_find(input->declared, writing.items[i].variable) &&
            !proves(step->context, read->scope,
                    condition_same(arena, writing.items[i].value,
                                   index_variable(arena, writing.items[i].variable))))
            return step_refuse(step,
                               "%s is computed from %s, which another iteration of %s has made anew by the "
                               "time it is read\n  try: inline(\"%s\") first",
                               write->buffer->name, input->buffer->name, writing.items[i].variable,
                               input->buffer->name);
    Site late = *read;
    late.buffer = input->buffer;
    late.declared = input->declared;
    late.access = access_substitute(
        arena, input->access, site_preimage(arena, write, write->declared, read->access.indices).iteration);
    for (int i = 0; i < all.count; i++) {
        Dependences overwrites = dependences_between(step->context, input, all.items[i], write->declared);
        if (overwrites.count &&
            dependences_between(step->context, all.items[i], &late, write->declared).count)
            return dependence_refuse(overwrites.items[0], "%s would read %s after it is overwritten",
                                     step->transform->name, input->buffer->name);
    }
    return true;
}

// Whether the writes run one after another, before all else that uses the buffer, and conditions on an
// element say exactly which of them sets it.
static bool are_pieces(Step *step, Sites writes, Sites sites) {
    for (int i = 0; i < writes.count; i++) {
        const Site *write = writes.items[i];
        Conditions where =
            site_preimage(step->arena, write, write->declared, write->access.indices).conditions;
        if (access_has_lookup(write->access) || !proves_all(step->context, write->home, where))
            return false;
        for (int j = i + 1; j < sites.count; j++)
            if (scope_variables(step->arena, scope_common(write->home, sites.items[j]->home), write->declared)
                    .count)
                return false;
    }
    return true;
}

// A read as if it ran only where it fetches what one of the writes has set. The first must cover what is
// left.
static const Site *read_of_piece(Arena *arena, Sites writes, int piece, const Site *read) {
    Site *part = CLONE(arena, Site, read);
    for (int i = writes.count - 1; i >= piece && i > 0; i--) {
        Conditions where =
            site_preimage(arena, writes.items[i], writes.items[i]->declared, read->access.indices).conditions;
        part->scope = (i == piece ? scope_assume : scope_deny)(arena, part->scope, where);
    }
    return part;
}

bool inline_buffer(Step *step, const Buffer *buffer) {
    Arena *arena = step->arena;
    Name name = buffer->name;
    if (buffer->role != ROLE_TEMPORARY)
        return step_refuse(step, "%s is a parameter, so its values must be kept", name);
    Sites all = program_sites(arena, step->program), sites = sites_of_buffer(arena, all, name), writes = {0};
    bool is_plain = true;
    for (int i = 0; i < sites.count && is_plain; i++) {
        const Site *write = sites.items[i];
        if (!write->writes)
            continue;
        is_plain =
            writes.count == i && !write->reads && site_is_injective(step->context, write, write->declared);
        PUSH(arena, writes, write);
    }
    if (!is_plain || !writes.count || (writes.count > 1 && !are_pieces(step, writes, sites)))
        return step_refuse(
            step,
            "%s must be computed by one plain assignment that sets each element once, or by several in "
            "nests of their own\n  try: compute_at(\"%s\", loop)",
            name, name);
    Block body = step->program->body;
    for (int piece = 0; piece < writes.count; piece++) {
        const Site *write = writes.items[piece];
        for (int i = writes.count; i < sites.count; i++) {
            const Site *read = read_of_piece(arena, writes, piece, sites.items[i]);
            if (writes.count > 1 && !question_possible(question_at(step->context, read->scope)))
                continue;
            if (!site_defines(step->context, write, read, write->declared))
                return step_refuse(
                    step, "it cannot be proven that each element of %s is computed before it is read\n  %s",
                    name, site_text(arena, read));
            for (int j = 0; j < all.count; j++)
                if (all.items[j]->load && all.items[j]->statement == write->statement &&
                    !check_input(step, all, write, all.items[j], read))
                    return false;
        }
        body = block_splice(arena, body, write->statement, 1, (Block){0});
    }
    body = block_splice(arena, body, program_declaration(arena, step->program, name), 1, (Block){0});
    body = rewrite_block(&(Rewriter){arena, &(Inlining){step->program, writes}, .value = inline_load}, body,
                         NULL);
    step->program = program_with_body(arena, step->program, block_simplify(arena, body, NULL));
    return true;
}
