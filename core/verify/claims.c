// The marks on loops and statements that promise something: bindings, `spread`, `once` and `async`.
#include "core/analysis/conflict.h"
#include "core/analysis/privacy.h"
#include "core/analysis/scan.h"
#include "core/ir/print.h"
#include "core/verify/verifier.h"
#include "core/verify/verify.h"

static const char *advice(ConflictSearch carried, const Statement *loop) {
    Arena *arena = carried.context->arena;
    Dependence fixed;
    if (conflict_find(carried, INTEREST_FIXED, &fixed)) {
        const char *private = privatize_advice(carried.program, fixed);
        bool is_running = fixed.first->combine != fixed.second->combine &&
                          (fixed.first->combine ? !fixed.second->writes : !fixed.first->writes) &&
                          !access_uses(fixed.first->access, loop->name) &&
                          !access_uses(fixed.second->access, loop->name);
        if (*private || !is_running)
            return private;
        return loop->binding == BINDING_THREAD_X
                   ? arena_format(arena,
                                  "\n  try: bind(\"%s\", \"thread.x\", {scan=true}), which passes a running "
                                  "result on by shuffles",
                                  loop->name)
                   : arena_format(arena,
                                  "\n  try: split_scan(\"%s\", n), which finds where each run of n "
                                  "iterations starts from",
                                  loop->name);
    }
    if (binding_is_gpu(loop->binding))
        return arena_format(arena,
                            "\n  try: bind(\"%s\", \"%s\", {reduce=true}), which combines partial results",
                            loop->name, binding_name(loop->binding));
    return arena_format(
        arena, "\n  try: split_reduction(\"%s\", n), which gives each part a result of its own", loop->name);
}

// NULL when the claim holds; otherwise the reason, and the dependence that breaks it.
static const char *find_violation(Context *context, const Program *program, const Statement *loop,
                                  const Scope *scope, Dependence *violation) {
    ConflictSearch carried = conflicts_carried(context, program, loop, scope);
    if (loop->scans) {
        ScanNest nest;
        const char *fault = scan_nest_read(context->arena, program, loop, &nest);
        const Site *place = CLONE(context->arena, Site, &(Site){.statement = loop});
        *violation = (Dependence){.first = place, .second = place};
        context->reassociated |= !fault && conflict_find(carried, INTEREST_ROUNDING, &(Dependence){0});
        return fault ? arena_format(context->arena, "%s cannot be a scan: %s", loop->name, fault) : NULL;
    }
    if (!conflict_find(carried, loop->reduce ? INTEREST_FIXED : INTEREST_ANY, violation)) {
        context->reassociated |= loop->reduce && conflict_find(carried, INTEREST_ROUNDING, violation);
        return NULL;
    }
    const char *claim =
        loop->binding && loop->binding != BINDING_UNROLL ? binding_name(loop->binding) : "spread";
    return arena_format(context->arena, "%s cannot be @ %s%s, because one iteration %s on another%s%s%s",
                        loop->name, claim, loop->reduce ? " reduce" : "",
                        question_ask(violation->question) == ANSWER_YES ? "depends" : "may depend",
                        loop->reduce ? ", and not through updates with one operator in the buffer's own type"
                                     : "",
                        dependence_text(*violation, NULL), advice(carried, loop));
}

bool verify_claim(Context *context, const Program *program, const Statement *loop, const Scope *scope) {
    Dependence violation;
    const char *reason = find_violation(context, program, loop, scope, &violation);
    if (!reason)
        return true;
    error_set(context->error, ERROR_REFUSED, "%s", reason);
    context->error->lines[0] = violation.first->statement->line;
    context->error->lines[1] = violation.second->statement->line;
    return false;
}

static void check_asynchronous(Verifier *verifier, const Statement *copy) {
    const Value *source = statement_copied(verifier->program, copy, true);
    Name target = copy->target.buffer;
    if (!source || placement_storage(verifier->placement, source->access.buffer)->space != SPACE_GLOBAL ||
        placement_storage(verifier->placement, target)->space != SPACE_SHARED)
        verifier_report(
            verifier, FINDING_CLAIM, target, copy, NULL,
            "the write to %s cannot be @ async: only a plain copy from global to shared memory can", target);
    // Waits stand outside thread loops, so none could keep such a source alive until the copy has read it.
    else if (scope_phase_root(placement_storage(verifier->placement, source->access.buffer)->scope))
        verifier_report(verifier, FINDING_CLAIM, target, copy, NULL,
                        "the write to %s cannot be @ async: its source %s is declared inside a thread loop, "
                        "and may be written again while the copy is in flight",
                        target, source->access.buffer);
}

static void check_block(Verifier *verifier, Block block, const Scope *scope) {
    for (int i = 0; i < block.count; i++) {
        const Statement *statement = block.items[i];
        if (!scope && map_has(verifier->context->untouched, statement))
            continue;
        if (statement->kind == STATEMENT_ASSIGN && statement->asynchronous)
            check_asynchronous(verifier, statement);
        Binding binding = statement->kind == STATEMENT_LOOP ? statement->binding : BINDING_NONE;
        Dependence violation;
        const char *reason =
            binding_is_gpu(binding) || binding == BINDING_PARALLEL || binding == BINDING_VECTOR
                ? find_violation(verifier->context, verifier->program, statement, scope, &violation)
                : NULL;
        if (reason)
            verifier_report(verifier, FINDING_CLAIM, statement->name, violation.first->statement,
                            violation.second->statement, "%s", reason);
        if (statement->body.count)
            check_block(verifier, statement->body, scope_enter(verifier->arena, scope, statement));
        if (statement->otherwise.count)
            check_block(verifier, statement->otherwise,
                        scope_enter_otherwise(verifier->arena, scope, statement));
    }
}

// Work under `once` may be left out of later calls, so nothing that it reads or writes may change between
// them.
static void check_once(Verifier *verifier, const Statement *once) {
    Block top = verifier->program->body;
    Sites sites = block_sites(verifier->arena, verifier->program, once->body, NULL);
    for (int i = 0; i < sites.count; i++) {
        const Buffer *buffer = sites.items[i]->buffer;
        bool steady = buffer->role == ROLE_CONST || buffer->role == ROLE_TEMPORARY;
        for (int j = 0; j < top.count; j++)
            steady &= top.items[j]->kind == STATEMENT_ONCE || !statement_writes(top.items[j], buffer->name);
        if (!steady)
            verifier_report(verifier, FINDING_CLAIM, buffer->name, sites.items[i]->statement, NULL,
                            "`once` may use only const parameters, and temporaries that are written nowhere "
                            "else, but it uses %s\n  %s",
                            buffer->name, site_text(verifier->arena, sites.items[i]));
    }
}

void verify_claims(Verifier *verifier) {
    Block top = verifier->program->body;
    check_block(verifier, top, NULL);
    for (int i = 0; i < verifier->program->buffers.count; i++) {
        const Buffer *buffer = verifier->program->buffers.items[i];
        if (buffer_panel_fault(verifier->arena, buffer))
            verifier_report(verifier, FINDING_CLAIM, buffer->name, NULL, NULL, "%s",
                            buffer_panel_fault(verifier->arena, buffer));
    }
    for (int i = 0; i < top.count; i++)
        if (top.items[i]->kind == STATEMENT_ONCE)
            check_once(verifier, top.items[i]);
}
