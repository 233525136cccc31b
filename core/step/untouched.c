// A launch's bounds, claims and barriers depend only on its own statements and on the buffers that they use.
// Nodes are immutable, so a launch is unchanged if it is the very same node, and so are those buffers.
// Whatever settling goes on to rebuild is a new node, and gets every check.
#include "core/step/untouched.h"

#include "core/ir/walk.h"

static bool is_launch(const Statement *statement) {
    return statement->kind == STATEMENT_LOOP && binding_is_block(statement->binding);
}

static bool is_sound(const Program *program) {
    for (int i = 0; i < program->findings.count; i++)
        if (program->findings.items[i].kind != FINDING_UNFINISHED)
            return false;
    // A lookup is marked by what the rest of the program does with it.
    return program->is_settled && !program->has_lookups;
}

static bool touches_any(const Statement *launch, Names buffers) {
    for (int i = 0; i < buffers.count; i++)
        if (statement_touches(launch, buffers.items[i]))
            return true;
    return false;
}

void note_untouched_launches(Context *context, const Program *before, const Program *bare,
                             const Program *after) {
    Arena *arena = context->arena;
    Block settled = {0};
    Map kept = {0};
    Names changed = {0};
    for (int i = 0; i < before->body.count; i++)
        if (is_launch(before->body.items[i]))
            PUSH(arena, settled, before->body.items[i]);
    if (!settled.count || !is_sound(before))
        return;
    for (int i = 0; i < after->body.count; i++)
        map_add(arena, &kept, after->body.items[i], i);
    for (int i = 0; i < bare->buffers.count; i++)
        if (program_buffer(after, bare->buffers.items[i]->name) != bare->buffers.items[i])
            PUSH(arena, changed, bare->buffers.items[i]->name);
    // Settling may lay out afresh a buffer that is not global, wherever it is declared.
    for (int i = 0; i < bare->body.count; i++) {
        const Statement *statement = bare->body.items[i];
        if (statement->kind == STATEMENT_BUFFER && statement->buffer->space &&
            statement->buffer->space != SPACE_GLOBAL)
            PUSH(arena, changed, statement->buffer->name);
    }
    context->settled = settled.items;
    for (int i = 0, position = -1; i < bare->body.count; i++) {
        const Statement *launch = bare->body.items[i];
        position += is_launch(launch);
        if (is_launch(launch) && map_has(kept, launch) && !touches_any(launch, changed)) {
            map_add(arena, &context->untouched, launch, position);
            map_add(arena, &context->untouched, settled.items[position], position);
        }
    }
}
