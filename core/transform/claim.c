// parallel and vectorize: both claim that a loop's iterations are independent.
#include "core/transform/transform.h"
#include "core/verify/verify.h"

static bool claim(Step *step, Binding binding) {
    Loop loop;
    if (!step_loop(step, step_argument(step, 0), &loop) || !step_require_unbound(step, loop))
        return false;
    Statement *marked = statement_with_body(step->arena, loop.statement, loop.statement->body);
    marked->binding = binding;
    marked->spread = false;
    if (!verify_claim(step->context, step->program, marked, loop.scope))
        return false;
    step_replace(step, loop.statement, block_of(step->arena, marked));
    if (binding == BINDING_VECTOR)
        PUSH(step->arena, step->vector_loops, loop.name);
    return true;
}

static bool apply_parallel(Step *step) {
    return claim(step, BINDING_PARALLEL);
}

static bool apply_vectorize(Step *step) {
    return claim(step, BINDING_VECTOR);
}

const Transform transform_parallel = {
    .name = "parallel",
    .signature = "parallel(loop)",
    .summary = "Run a loop's iterations on the CPU's threads.",
    .description = "The iterations must be independent. On a GPU the loop runs in order; `bind` is what "
                   "shares it out there.",
    .example = "use(\"matmul\")\nparallel(\"i\")",
    .argument_count = 1,
    .apply = apply_parallel,
};

const Transform transform_vectorize = {
    .name = "vectorize",
    .signature = "vectorize(loop)",
    .summary = "Run a loop's iterations as the lanes of vectors.",
    .description = "The iterations must be independent. On a GPU each access is as wide as its proven "
                   "alignment, stride and guard allow, up to 16 bytes, and the step reports any that it "
                   "narrowed. On the CPU the loop becomes SIMD instructions.",
    .example = "use(\"matmul\")\nreorder(\"k\", \"j\")\nsplit(\"j\", 8)\nvectorize(\"j1\")",
    .argument_count = 1,
    .apply = apply_vectorize,
};
