// The programs before and after a step are each described in a few lines: their launches, and how each
// reduction is carried out. The report gets the lines that are new.
#include "core/step/report.h"

#include <inttypes.h>
#include <string.h>

#include "core/analysis/placing.h"
#include "core/analysis/reduction.h"
#include "core/base/table.h"
#include "core/lower/vector_plan.h"

const char *placement_description(Arena *arena, const Placement *placement) {
    Text lines = {.arena = arena};
    for (int i = 0; i < placement->regions.count; i++) {
        const Region *region = &placement->regions.items[i];
        const int64_t *grid = region->grid, *block = region->block;
        // Statements that nothing has bound yet are not worth a line.
        if (block_binds(region->statements, binding_is_gpu))
            text_format(&lines,
                        "%sgrid (%" PRId64 ", %" PRId64 ", %" PRId64 "), block (%" PRId64 ", %" PRId64
                        ", %" PRId64 ")\n",
                        placement->regions.count > 1 ? arena_format(arena, "launch %d: ", i + 1) : "",
                        grid[0], grid[1], grid[2], block[0], block[1], block[2]);
        for (int j = 0; j < region->events.count; j++) {
            const char *reduction = reduction_text(arena, placement, &region->events.items[j]);
            if (reduction)
                text_format(&lines, "%s\n", reduction);
        }
    }
    return text_string(&lines);
}

const char *new_lines(Arena *arena, const char *old, const char *current) {
    Table seen = {0};
    Text added = {.arena = arena};
    for (int side = 0; side < 2; side++) {
        const char *line = side ? current : old;
        for (size_t length; line && *line; line += length + (line[length] == '\n')) {
            length = strcspn(line, "\n");
            if (side && !table_get_bytes(&seen, line, length))
                text_join(&added, "\n", arena_substring(arena, line, length));
            table_set_bytes(arena, &seen, line, length, &seen);
        }
    }
    return text_string(&added);
}

static void describe_narrowing(Step *step, const Placement *placement, Loop loop, Text *lines) {
    Arena *arena = step->arena;
    VectorPlan plan =
        vector_plan(arena, placement, loop.statement, scope_enter(arena, loop.scope, loop.statement));
    if (!plan.count)
        text_format(lines,
                    "%s runs one element at a time on a GPU: only a short innermost loop from 0 becomes wide "
                    "accesses\n",
                    loop.name);
    for (int i = 0; i < plan.count; i++) {
        for (int j = 0; j < plan.items[i].accesses.count; j++) {
            VectorAccess access = plan.items[i].accesses.items[j];
            const Site *site = access.site;
            Space space = site->buffer->space == SPACE_LOCAL
                              ? SPACE_LOCAL
                              : placement_storage(placement, site->buffer->name)->space;
            int64_t widest =
                integer_gcd(WIDEST_ACCESS_BYTES / type_size(site->buffer->type), loop_extent(loop.statement));
            if (!access_uses(site->access, loop.name) ||
                (step->reported_buffer && site->buffer->name != step->reported_buffer) ||
                access.width >= widest || (space != SPACE_GLOBAL && space != SPACE_SHARED))
                continue;
            bool contiguous = index_coefficient(site->access.indices[site->access.rank - 1], loop.name) == 1;
            text_format(lines, "narrowed: %s is %s %d element%s at a time, not %" PRId64 ", because %s\n",
                        site->buffer->name, site->writes ? "written" : "read", access.width,
                        access.width == 1 ? "" : "s", widest,
                        contiguous ? "its addresses are not aligned for more"
                                   : "its elements are not neighbours in memory");
        }
    }
}

// Describes the vector loops that the step has asked about, as far as a program has them.
static const char *describe_vectors(Step *step, const Program *program) {
    Text lines = {.arena = step->arena};
    for (int i = 0; i < step->vector_loops.count && block_binds(program->body, binding_is_gpu); i++) {
        const Statement *loop = program_loop(program, step->vector_loops.items[i]);
        if (loop && loop->binding == BINDING_VECTOR)
            describe_narrowing(step, program_placement(step->context, program),
                               (Loop){loop, program_locate(step->arena, program, loop).scope, loop->name},
                               &lines);
    }
    return text_string(&lines);
}

static const Finding *first_unfinished(Findings findings) {
    for (int i = 0; i < findings.count; i++)
        if (findings.items[i].kind == FINDING_UNFINISHED)
            return &findings.items[i];
    return NULL;
}

// "flushes:" is not among them, since it is part of a program's description for as long as it holds.
bool report_line_concerns_results(const char *line) {
    static const char *const headings[] = {
        "reassociates:", "rounds:", "adds zeroes:", "drops zeroes:", "assumes "};
    for (int i = 0; i < LENGTH(headings); i++)
        if (strncmp(line, headings[i], strlen(headings[i])) == 0)
            return true;
    return false;
}

static void report_new_lines(Step *step, const char *old, const char *current) {
    const char *added = new_lines(step->arena, old, current);
    if (*added)
        step_report(step, "%s", added);
}

void report_changes(Step *step, const Program *before, const Program *after, Findings findings) {
    const Finding *unfinished = first_unfinished(findings);
    if (unfinished && !first_unfinished(before->findings))
        step_report(step, "unfinished, so it runs only on the CPU: %.*s",
                    (int)strcspn(unfinished->message, "\n"), unfinished->message);
    report_new_lines(step, before->description, after->description);
    const char *vectors = describe_vectors(step, step->program);
    // Only a change of layout asks about vector loops that were there before it.
    report_new_lines(step, *vectors && step->reported_buffer ? describe_vectors(step, before) : NULL,
                     vectors);
}
