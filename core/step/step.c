// The one driver of every step: the transform, then settling, then the verifier.
#include "core/step/step.h"

#include <inttypes.h>
#include <string.h>

#include "core/analysis/placing.h"
#include "core/base/interrupt.h"
#include "core/ir/lets.h"
#include "core/ir/print.h"
#include "core/ir/provenance.h"
#include "core/rewrite/tidy.h"
#include "core/settle/settle.h"
#include "core/step/report.h"
#include "core/step/untouched.h"
#include "core/verify/verify.h"

const Transform *transform_find(const char *name) {
    for (int i = 0; transforms[i]; i++)
        if (strcmp(transforms[i]->name, name) == 0)
            return transforms[i];
    return NULL;
}

// Releases what the work used. An interrupt makes proofs fail, so it overrides whatever they led to.
static bool finish(Context *context, bool succeeded) {
    context_release(context);
    arena_release(context->arena);
    if (interrupt_requested())
        return error_set(context->error, ERROR_INTERRUPTED, "interrupted");
    return succeeded;
}

// Numbers the lines of a program that shares no statement, and gives it all its findings.
static void examine(Context *context, Program *program, bool with_definedness) {
    program_number_lines(context->arena, program);
    program->findings = verify_program(context, program);
    program->description = placement_description(context->arena, program_placement(context, program));
    Findings undefined = with_definedness ? verify_definedness(context, program) : (Findings){0};
    for (int i = 0; i < undefined.count; i++)
        PUSH(context->arena, program->findings, undefined.items[i]);
    program->reassociated |= context->reassociated;
}

static const Program *keep(Arena *arena, Context *context, const Program *program) {
    ArenaMark mark = arena_mark(arena);
    program = program ? program_copy(arena, program) : NULL;
    if (finish(context, program != NULL))
        return program;
    arena_rewind(arena, mark);
    return NULL;
}

const Program *program_load(Arena *arena, Source source, const Target *target, Error *error) {
    Context context = {.arena = &(Arena){0}, .target = target, .error = error};
    Program *program = program_parse(context.arena, source, error);
    if (program) {
        program = program_tidy(&context, program);
        examine(&context, program, true);
    }
    return keep(arena, &context, program);
}

const Program *program_recheck(Arena *arena, const Program *program, const Target *target, Error *error) {
    Context context = {.arena = &(Arena){0}, .target = target, .error = error};
    Program *copy = program_copy(context.arena, program);
    copy->is_settled = false;
    examine(&context, copy, program_has_finding(program, FINDING_UNDEFINED));
    return keep(arena, &context, copy);
}

static bool read_options(Step *step) {
    const Transform *transform = step->transform;
    int count = step->arguments->items.count, known = 0;
    while (count && step->arguments->items.items[count - 1]->kind == DATUM_NIL)
        count--;
    while (transform->options[known])
        known++;
    if (transform->argument_count < 0)
        return true;
    step->options = step_argument(step, transform->argument_count);
    if (count > transform->argument_count + (known > 0) ||
        (step->options->kind != DATUM_NIL &&
         (step->options->kind != DATUM_TABLE || step->options->items.count)))
        return step_misuse(step, "%s\n  usage: %s",
                           known ? arena_format(step->arena,
                                                "options go in one table, by name, such as {%s=...}",
                                                transform->options[0])
                                 : "too many arguments",
                           transform->signature);
    for (int i = 0; i < step->options->fields.count; i++) {
        int choice;
        if (!step_choice(step, datum_string(step->arena, step->options->fields.items[i].key),
                         "an option's name", transform->options, known, &choice))
            return false;
    }
    return true;
}

static int nesting_of(Block block) {
    int deepest = 0;
    for (int i = 0; i < block.count; i++)
        deepest = (int)integer_max(deepest, 1 + integer_max(nesting_of(block.items[i]->body),
                                                            nesting_of(block.items[i]->otherwise)));
    return deepest;
}

static bool check_form(Step *step) {
    Names unsettled = program_unsettled_buffers(step->arena, step->program);
    if (unsettled.count)
        return step_refuse(
            step,
            "a `let` reads %s, and %s would use its value where %s is not complete, or may be written again",
            unsettled.items[0], step->transform->name, unsettled.items[0]);
    if (block_size(step->program->body) > MAX_STATEMENTS)
        return step_refuse(step, "the program would have more than %d statements", MAX_STATEMENTS);
    if (nesting_of(step->program->body) > MAX_NESTING)
        return step_refuse(step, "statements would be nested more than %d deep", MAX_NESTING);
    return true;
}

static bool names_something(const Program *program, Name name) {
    return program_loop(program, name) || program_buffer(program, name);
}

bool program_had_finding(const Program *before, const Program *after, Finding finding) {
    for (int i = 0; i < before->findings.count; i++) {
        Finding old = before->findings.items[i];
        if (old.kind == finding.kind &&
            (old.subject == finding.subject ||
             (names_something(before, old.subject) && !names_something(after, old.subject) &&
              !names_something(before, finding.subject) && names_something(after, finding.subject))))
            return true;
    }
    return false;
}

static bool refuse_new_faults(Step *step, const Program *before, Findings findings, Rules rules) {
    for (int i = 0; i < findings.count; i++) {
        Finding finding = findings.items[i];
        if (finding.kind == FINDING_UNFINISHED || program_had_finding(before, step->program, finding) ||
            (finding.kind == FINDING_LIMIT && rules.defer_limits))
            continue;
        step_refuse(step, "%s", finding.message);
        memcpy(step->context->error->lines, finding.lines, sizeof finding.lines);
        return false;
    }
    return true;
}

static Program *run_step(Step *step, const Program *before, Rules rules) {
    Context *context = step->context;
    const Program *bare = step->program;
    if (!read_options(step) || !step->transform->apply(step) || !check_form(step))
        return NULL;
    bool reassociates = context->reassociated;
    step->program = program_with_marks_mended(step->arena, before, step->program);
    const Program *transformed = step->program;
    note_untouched_launches(context, before, bare, transformed);
    if (!settle(step) || !check_form(step))
        return NULL;
    step->program = program_with_marks_mended(step->arena, transformed, step->program);
    Findings findings = verify_program(context, step->program);
    if (!refuse_new_faults(step, before, findings, rules))
        return NULL;
    Program *after = program_copy(step->arena, step->program);
    after->description = placement_description(step->arena, program_placement(context, step->program));
    report_changes(step, before, after, findings);
    if (reassociates || (context->reassociated && !before->reassociated))
        step_report(
            step,
            "reassociates: a floating-point reduction runs in another order, so its last bits may change");
    after->reassociated |= context->reassociated;
    after->rounded |= step->rounded;
    after->is_settled = true;
    // A refusal cites the lines on the screen, but findings that stay must cite the new ones.
    if (findings.count || before->findings.count)
        examine(context, after, program_has_finding(before, FINDING_UNDEFINED));
    else
        program_number_lines(step->arena, after);
    return after;
}

bool step_apply(Arena *arena, const Program *program, const Transform *transform, const Datum *arguments,
                Rules rules, Outcome *outcome, Error *error) {
    Context context = {.arena = &(Arena){0}, .target = rules.target, .error = error};
    Step step = {&context,
                 context.arena,
                 transform,
                 program_without_barriers(context.arena, program),
                 arguments,
                 .results = datum_table(context.arena),
                 .report = {.arena = context.arena}};
    const Program *after = run_step(&step, program, rules);
    // Questions that went unanswered make a step keep guards and barriers, or refuse for a false reason.
    if (context_is_exhausted(&context)) {
        after = NULL;
        step_refuse(&step,
                    "%s cannot be proven within one step's limit of %" PRId64 " operations, though it may "
                    "be right\n  try: the same step earlier, while the bounds and indices are simpler",
                    transform->name, MAX_STEP_OPERATIONS);
    }
    ArenaMark mark = arena_mark(arena);
    Outcome kept = {0};
    if (after)
        kept = (Outcome){program_copy(arena, after), datum_copy(arena, step.results),
                         arena_string(arena, text_string(&step.report))};
    if (!finish(&context, after != NULL)) {
        arena_rewind(arena, mark);
        return false;
    }
    *outcome = kept;
    return true;
}
