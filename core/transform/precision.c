// The command precision, which changes how a buffer is rounded: the one step that alters results on purpose.
#include "core/ir/provenance.h"
#include "core/rewrite/transform.h"

static const Value *round_load(Rewriter *rewriter, const Value *rebuilt, const Value *original,
                               const Scope *scope) {
    (void)scope;
    const Sites *sites = rewriter->user;
    // Rounding twice changes nothing, so a second call adds nothing.
    if (rebuilt->kind == VALUE_TF32 && rebuilt->operands[0]->kind == VALUE_TF32)
        return rebuilt->operands[0];
    for (int i = 0; i < sites->count; i++)
        if (sites->items[i]->load == original)
            return value_tf32(rewriter->arena, rebuilt);
    return rebuilt;
}

// Rounds where the values are used, so that the copies into caches stay plain copies.
static bool read_as_tf32(Step *step, const Buffer *buffer) {
    const Program *program = step->program;
    Sites all = program_sites(step->arena, program), rounded = {0};
    for (int i = 0; i < all.count; i++) {
        const Site *site = all.items[i];
        Name root = buffer_family(program, buffer->name);
        bool stages = statement_copied(program, site->statement, true) &&
                      buffer_family(program, site->statement->target.buffer) == root;
        if (site->load && !stages && site->buffer->type == TYPE_F32 &&
            buffer_family(program, site->access.buffer) == root)
            PUSH(step->arena, rounded, site);
    }
    if (!rounded.count)
        return step_refuse(step, "tf32 is a way to read f32, and nothing reads %s as f32", buffer->name);
    step->program = program_with_body(
        step->arena, program,
        rewrite_block(&(Rewriter){step->arena, &rounded, .value = round_load}, program->body, NULL));
    step_report(step, "rounds: %s is read with 10 bits of fraction instead of 23", buffer->name);
    return true;
}

static bool widen(Step *step, const Buffer *buffer, Type type) {
    if (buffer->role != ROLE_TEMPORARY)
        return step_refuse(step,
                           "%s is a parameter, whose type its caller chose\n  try: cache_write(\"%s\", "
                           "{at=...}), and precision on the cache",
                           buffer->name, buffer->name);
    if (!type_is_float(buffer->type) || type_size(type) <= type_size(buffer->type))
        return step_refuse(step, "%s is %s, and only a floating-point buffer can be widened, to a wider type",
                           buffer->name, type_name(buffer->type));
    Buffer *wider = CLONE(step->arena, Buffer, buffer);
    wider->type = type;
    step_redeclare(step, wider);
    step_report(step, "rounds: %s, and what is computed with it, is now %s", buffer->name, type_name(type));
    return true;
}

static bool apply(Step *step) {
    static const char *const types[] = {"tf32", "f32", "f64"};
    const Buffer *buffer;
    int choice;
    if (!step_buffer(step, step_argument(step, 0), &buffer) ||
        !step_choice(step, step_argument(step, 1), "the type", types, LENGTH(types), &choice))
        return false;
    step->rounded = true;
    return choice == 0 ? read_as_tf32(step, buffer) : widen(step, buffer, choice == 1 ? TYPE_F32 : TYPE_F64);
}

const Transform transform_precision = {
    .name = "precision",
    .signature = "precision(buffer, type)",
    .summary = "Ask for other rounding: tf32 reads, or a wider accumulator.",
    .description =
        "This step changes results on purpose, and `check` then compares within a bound. "
        "`\"tf32\"` rounds each read of an f32 buffer, or of its caches, to 10 bits of fraction, as tensor "
        "cores need. `\"f32\"` or `\"f64\"` widens a floating-point temporary or cache.",
    .example = "use(\"matmul\")\nprecision(cache_write(\"C\", {at=\"j\"}), \"f64\")",
    .argument_count = 2,
    .apply = apply,
};
