#include "core/transform/transform.h"

static bool apply(Step *step) {
    const Datum *given = step_argument(step, 0);
    const Buffer *buffer =
        given->kind == DATUM_STRING ? program_buffer(step->program, name_of(given->string)) : NULL;
    Loop loop = {0};
    Name fresh;
    if ((!buffer && !step_loop(step, given, &loop)) || !step_new_name(step, step_argument(step, 1), &fresh))
        return false;
    Name old = buffer ? buffer->name : loop.name;
    if (buffer && buffer->role != ROLE_TEMPORARY)
        return step_refuse(step, "%s is a parameter, and callers know it by that name", old);
    fresh = fresh == old ? old : step_fresh_name(step, "%s", fresh);
    Block body = block_rename(step->arena, step->program->body, (Names){.items = &old, .count = 1},
                              (Names){.items = &fresh, .count = 1});
    step->program = program_with_body(step->arena, step->program, body);
    step_return(step, fresh);
    return true;
}

const Transform transform_rename = {
    .name = "rename",
    .signature = "rename(old, new)",
    .summary = "Rename a loop or a temporary. Returns the new name.",
    .description = "A name that is taken gets `_2`. Parameters keep their names.",
    .example = "use(\"matmul\")\nrename(\"i\", \"row\")",
    .argument_count = 2,
    .apply = apply,
};
