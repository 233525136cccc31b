// The command bind, which claims that a loop's iterations can run on the GPU's blocks, warps or threads.
#include <string.h>

#include "core/analysis/reduction.h"
#include "core/ir/provenance.h"
#include "core/rewrite/loops.h"
#include "core/rewrite/nest.h"
#include "core/rewrite/staging.h"
#include "core/verify/verify.h"

static bool bind_one(Step *step, Name name, Binding binding, bool reduce) {
    Loop loop = step_find_loop(step, name);
    if ((binding || loop.statement->binding != BINDING_TMA) && !step_require_no_instruction(step, loop))
        return false;
    // The host works out a grid that follows run-time sizes.
    bool keeps_bounds = !binding || (binding_is_block(binding) && loop_extent(loop.statement) < 0 &&
                                     loop_uniform_extent(step->arena, loop.statement));
    Statement *bound = !keeps_bounds ? nest_constant_extent(step->context, loop.statement, loop.scope)
                                     : statement_with_body(step->arena, loop.statement, loop.statement->body);
    bound->resident_blocks = loop_resident_blocks(bound);
    bound->binding = binding;
    bound->reduce = binding && reduce;
    bound->scans = false;
    bound->unroll_factor = 0;
    bound->spread = false;
    if (binding && !verify_claim(step->context, step->program, bound, loop.scope))
        return false;
    step_replace(step, loop.statement, block_of(step->arena, bound));
    return true;
}

// A write cache copies in and out, which no reduction allows. So each is taken out, and made again once the
// loop is bound, when it knows to start from the identity.
static bool bind_reduction(Step *step, Name name, Binding binding) {
    Block declarations =
        block_collect(step->arena, program_loop(step->program, name)->body, STATEMENT_BUFFER);
    LIST(Staging) caches = {0};
    for (int i = declarations.count - 1; i >= 0; i--) {
        const Program *before = step->program;
        Staging staging;
        if (unstage(step, declarations.items[i]->buffer->name, &staging) && staging.writes)
            PUSH(step->arena, caches, staging);
        else
            step->program = before;
    }
    bool bound = bind_one(step, name, binding, true);
    for (int i = caches.count - 1; i >= 0 && bound; i--)
        bound = stage(step, &caches.items[i]);
    return bound;
}

static bool bind_scan(Step *step, Name name, Binding binding) {
    if (binding != BINDING_THREAD_X)
        return step_misuse(
            step,
            "shuffles scan along thread.x\n  try: split_scan(\"%s\", n), whose outer loop can be bound to %s",
            name, binding_name(binding));
    Loop loop = step_find_loop(step, name);
    ScanLoops loops;
    if (!step_require_unbound(step, loop))
        return false;
    step_replace(step, loop.statement,
                 block_of(step->arena, nest_constant_extent(step->context, loop.statement, loop.scope)));
    if (!separate_scan(step, step_find_loop(step, name), SPACE_REGISTER, &loops) ||
        !bind_one(step, loops.summing, binding, false) || !bind_one(step, name, binding, false))
        return false;
    for (int i = 0; i < loops.passing.count; i++) {
        const Statement *plain = program_loop(step->program, loops.passing.items[i]);
        Statement *scan = statement_with_body(step->arena, plain, plain->body);
        scan->binding = binding;
        scan->reduce = scan->scans = true;
        step_replace(step, plain, block_of(step->arena, scan));
    }
    return true;
}

// Puts each temporary that the loop reduces into in replicated registers, where every thread gets the result.
static bool replicate_results(Step *step, Name name) {
    Loop loop = step_find_loop(step, name);
    const Scope *inside = scope_enter(step->arena, loop.scope, loop.statement);
    Sites sites = sites_declared_at(step->arena, step_sites(step, loop.statement, loop.scope), loop.scope);
    Buffers results = {0};
    for (int i = 0; i < sites.count; i++) {
        const Site *site = sites.items[i];
        if (!site->writes || !site_is_reduction(step->program, site) ||
            !loop_reduces(step->context, step->program, inside, site))
            continue;
        if (site->buffer->role != ROLE_TEMPORARY)
            return step_refuse(
                step,
                "%s is a parameter, and only a temporary can be left with every thread\n  try: "
                "cache_write(\"%s\", {at=...}) first",
                site->buffer->name, site->buffer->name);
        PUSH(step->arena, results, site->buffer);
    }
    for (int i = 0; i < results.count; i++) {
        Buffer *replicated = CLONE(step->arena, Buffer, results.items[i]);
        replicated->space = SPACE_REPLICATED;
        step_redeclare(step, replicated);
    }
    return true;
}

// Whether a loop writes what the bounds or the guards of a later statement in its launch depend on. Every
// thread reads that, so every thread needs the result.
static bool decides_in(Step *step, Loop loop, Block block) {
    for (int i = 0; i < block.count; i++) {
        const Statement *statement = block.items[i];
        if (statement->kind == STATEMENT_ASSIGN ||
            (statement->kind == STATEMENT_LOOP && binding_is_block(statement->binding) &&
             !scope_find(loop.scope, statement->name)))
            continue;
        Atoms lookups = statement_lookups(step->arena, statement);
        for (int j = 0; j < lookups.count; j++) {
            Sites loads = lookup_sites(step->arena, step->program, lookups.items[j].lookup, 0, NULL);
            for (int k = 0; k < loads.count; k++)
                if (!loads.items[k]->access.rank &&
                    statement_writes(loop.statement, loads.items[k]->access.buffer))
                    return true;
        }
        if (statement != loop.statement &&
            (decides_in(step, loop, statement->body) || decides_in(step, loop, statement->otherwise)))
            return true;
    }
    return false;
}

static bool read_reduce(Step *step, Binding binding, bool *reduce, bool *to_all) {
    const Datum *given = step_option(step, "reduce");
    *reduce = *to_all = given->kind == DATUM_STRING && strcmp(given->string, "all") == 0;
    if (*to_all && !binding_is_thread(binding))
        return step_misuse(step, "only threads and warps can all get the result of a reduction");
    return *to_all || step_flag(step, "reduce", reduce);
}

static bool read_axis(Step *step, Binding *binding) {
    static const char *const axes[] = {"block.x",  "block.y", "block.z",   "thread.x", "thread.y",
                                       "thread.z", "warp",    "warpgroup", "none"};
    static const char *const in_cuda[] = {"blockIdx.x",  "blockIdx.y",  "blockIdx.z",
                                          "threadIdx.x", "threadIdx.y", "threadIdx.z"};
    const Datum *given = step_argument(step, 1);
    int axis = 0;
    while (axis < LENGTH(in_cuda) &&
           !(given->kind == DATUM_STRING && strcmp(given->string, in_cuda[axis]) == 0))
        axis++;
    if (axis == LENGTH(in_cuda) && !step_choice(step, given, "the axis", axes, LENGTH(axes), &axis))
        return false;
    *binding = axis == LENGTH(axes) - 1 ? BINDING_NONE : (Binding)(BINDING_BLOCK_X + axis);
    return true;
}

static bool apply(Step *step) {
    Names loops = {0};
    Binding binding;
    bool reduce, to_all, scans;
    if (!step_loop_names(step, step_argument(step, 0), &loops) || !read_axis(step, &binding) ||
        !read_reduce(step, binding, &reduce, &to_all) || !step_flag(step, "scan", &scans))
        return false;
    if (scans && (reduce || loops.count > 1))
        return step_misuse(step, "a scan is of one loop, and takes no `reduce`");
    const Program *before = step->program;
    Block all = block_collect(step->arena, before->body, STATEMENT_LOOP);
    for (int i = 0; i < loops.count; i++) {
        if (!program_loop(step->program, loops.items[i]))
            return step_refuse(step, "%s is part of a copy that binding the loops before it has made anew",
                               loops.items[i]);
        if (scans    ? !bind_scan(step, loops.items[i], binding)
            : reduce ? !bind_reduction(step, loops.items[i], binding)
                     : !bind_one(step, loops.items[i], binding, false))
            return false;
        bool decides = reduce && binding_is_thread(binding) && step->program->has_lookups &&
                       decides_in(step, step_find_loop(step, loops.items[i]), step->program->body);
        if ((to_all || decides) && !replicate_results(step, loops.items[i]))
            return false;
        for (int j = 0; j < all.count; j++) {
            const Statement *copy = loop_is_copy_of(before, all.items[j], loops.items[i])
                                        ? program_loop(step->program, all.items[j]->name)
                                        : NULL;
            if (copy && !names_contain(loops, copy->name) && !bind_one(step, copy->name, binding, false))
                step_report(step, "%s stays as it is, because its iterations depend on each other",
                            copy->name);
        }
    }
    return true;
}

const Transform transform_bind = {
    .name = "bind",
    .signature = "bind(loops, axis, {reduce=, scan=})",
    .summary = "Run a loop's iterations on the GPU's blocks, warps or threads.",
    .description =
        "The axis is `\"block.x\"` to `\"block.z\"`, `\"thread.x\"` to `\"thread.z\"`, `\"warp\"`, "
        "`\"warpgroup\"` (four warps, which `wgmma` needs), or CUDA's "
        "spelling of one. Several loops on one axis number it together, the outermost slowest. The loop's "
        "copies, which are marked `from` it, are bound too. Its iterations must be independent; with "
        "`reduce=true` "
        "they may also update one element with one operator, and the partial results are combined by "
        "shuffles, through shared memory, or across blocks by atomics; the step says which. `reduce=\"all\"` "
        "also leaves the result with every thread, in `replicated` registers, so that reading it needs no "
        "barrier. That is implied if a later loop's bounds depend on it. With `scan=true`, on "
        "`\"thread.x\"`, they may also read a running sum, product, maximum or "
        "minimum, which shuffles pass on. The axis `\"none\"` makes any marked "
        "loop plain again, which repairs a false claim.",
    .example = "use(\"matmul\")\nbind(\"i\", \"block.x\")\nbind(\"j\", \"thread.x\")",
    .argument_count = 2,
    .options = {"reduce", "scan"},
    .apply = apply,
};
