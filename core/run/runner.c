#include "core/run/runner.h"

#include <string.h>

#include "core/base/interrupt.h"
#include "core/run/clock.h"
#include "core/run/driver.h"
#include "core/run/fields.h"

#define SECONDS_BETWEEN_REPORTS 0.05

struct Runner {
    Arena arena;
    Listener listener;
    Link *local;
    Links remote;
    bool knows_gpu;
    const Gpu *gpu;
};

static Link *link_create(Runner *runner, const char *launcher) {
    return CLONE(&runner->arena, Link, (&(Link){.launcher = launcher, .listener = &runner->listener}));
}

Runner *runner_create(Listener listener) {
    Arena arena = {0};
    Runner *runner = NEW(&arena, Runner);
    *runner = (Runner){.arena = arena, .listener = listener};
    runner->local = link_create(runner, NULL);
    return runner;
}

void runner_destroy(Runner *runner) {
    if (!runner)
        return;
    link_close(runner->local);
    for (int i = 0; i < runner->remote.count; i++)
        link_close(runner->remote.items[i]);
    Arena arena = runner->arena;
    arena_release(&arena);
}

void runner_add_launchers(Runner *runner, Launchers launchers) {
    for (int i = 0; i < launchers.count && runner->remote.count < MAX_LINKS; i++) {
        Link *link = link_create(runner, arena_string(&runner->arena, launchers.items[i]));
        PUSH(&runner->arena, runner->remote, link);
    }
}

bool runner_is_remote(const Runner *runner) {
    return runner->remote.count > 0;
}

Links runner_links(Runner *runner, Side side) {
    return side == SIDE_GPU && runner_is_remote(runner) ? runner->remote : (Links){&runner->local, 1, 0};
}

static void pass_to_next_launcher(Runner *runner) {
    Links remote = runner->remote;
    Link *first = remote.items[0];
    for (int i = 1; i < remote.count; i++)
        remote.items[i - 1] = remote.items[i];
    remote.items[remote.count - 1] = first;
    runner->gpu = NULL;
    runner->knows_gpu = false;
}

bool runner_ask(Runner *runner, Side side, Arena *arena, Message request, Message *reply, Error *error) {
    Link *link = runner_links(runner, side).items[0];
    if (link->is_busy)
        return error_set(error, ERROR_USAGE, "no kernel can be compiled or run from inside tune()");
    if (!link_send(link, arena, request, error))
        return false;
    double last_report = clock_seconds();
    LinkState state;
    while ((state = link_advance(link, reply, error)) == LINK_BUSY) {
        links_wait(&link, 1);
        if (runner->listener.progress && clock_seconds() - last_report >= SECONDS_BETWEEN_REPORTS) {
            last_report = clock_seconds();
            runner->listener.progress(runner->listener.user, link->activity);
        }
        if (interrupt_requested()) {
            link_close(link);
            return error_set(error, ERROR_INTERRUPTED, "interrupted while %s", link->activity);
        }
    }
    if (state == LINK_LOST && link->launcher && runner->remote.count > 1)
        pass_to_next_launcher(runner);
    return state == LINK_ANSWERED;
}

static const Datum *ask_plainly(Runner *runner, Side side, Arena *arena, const char *request, Error *error) {
    Datum *body = datum_table(arena);
    field_set_string(arena, body, "request", request);
    Message reply = {0};
    return runner_ask(runner, side, arena, (Message){.body = body}, &reply, error) ? reply.body : NULL;
}

const Gpu *runner_require_gpu(Runner *runner, Error *error) {
    if (runner->gpu)
        return runner->gpu;
    Arena scratch = {0};
    const Datum *reply = NULL;
    for (int left = runner_links(runner, SIDE_GPU).count; left > 0; left--) {
        const Link *link = runner_links(runner, SIDE_GPU).items[0];
        reply = ask_plainly(runner, SIDE_GPU, &scratch, "gpu", error);
        if (reply || left == 1 || error->kind == ERROR_INTERRUPTED)
            break;
        link_notify(link, arena_format(&scratch, "%s\n  trying the next launcher", error->message));
        if (link == runner->remote.items[0])
            pass_to_next_launcher(runner);
        *error = (Error){0};
    }
    if (reply) {
        Gpu gpu = {arena_string(&runner->arena, field_string(reply, "name")),
                   (int)field_integer(reply, "architecture")};
        runner->gpu = CLONE(&runner->arena, Gpu, &gpu);
    }
    arena_release(&scratch);
    runner->knows_gpu = reply || error->kind != ERROR_INTERRUPTED;
    return runner->gpu;
}

const Gpu *runner_gpu(Runner *runner) {
    Error error = {0};
    if (runner->knows_gpu || (!runner_is_remote(runner) && !driver_is_installed()))
        runner->knows_gpu = true;
    else if (!runner_require_gpu(runner, &error) &&
             (runner_is_remote(runner) ? runner->knows_gpu : error.kind == ERROR_SYSTEM))
        link_notify(runner->local, error.message);
    return runner->gpu;
}

static bool add_diagnoses(Runner *runner, Side side, Arena *arena, Diagnoses *diagnoses, Error *error) {
    const Datum *reply = ask_plainly(runner, side, arena, "doctor", error);
    for (int i = 0; reply && i < reply->items.count; i++) {
        const Datum *item = reply->items.items[i];
        if (!runner_is_remote(runner) || field_boolean(item, "is_for_gpu") == (side == SIDE_GPU))
            PUSH(arena, *diagnoses,
                 (Diagnosis){field_string(item, "subject"), field_boolean(item, "found"),
                             field_string(item, "detail"), field_string(item, "advice")});
    }
    return reply != NULL;
}

bool runner_diagnose(Runner *runner, Arena *arena, Diagnoses *diagnoses, Error *error) {
    *diagnoses = (Diagnoses){0};
    if (!add_diagnoses(runner, SIDE_CPU, arena, diagnoses, error))
        return false;
    if (!runner_is_remote(runner))
        return true;
    int position = diagnoses->count;
    const char *launcher = runner->remote.items[0]->launcher;
    PUSH(arena, *diagnoses,
         (Diagnosis){"launcher", true, arena_format(arena, "`%s`, behind which are:", launcher), ""});
    if (add_diagnoses(runner, SIDE_GPU, arena, diagnoses, error))
        return true;
    diagnoses->items[position] =
        (Diagnosis){"launcher", false, launcher, arena_string(arena, error->message)};
    return error->kind != ERROR_INTERRUPTED;
}

const char *diagnoses_text(Arena *arena, Diagnoses diagnoses) {
    Text text = {.arena = arena};
    for (int i = 0; i < diagnoses.count; i++) {
        const Diagnosis *diagnosis = &diagnoses.items[i];
        text_format(&text, "%-12s %-8s %s\n", diagnosis->subject, diagnosis->found ? "found" : "missing",
                    diagnosis->detail);
        for (const char *line = diagnosis->advice; *line;) {
            size_t length = strcspn(line, "\n");
            text_format(&text, "%22s%.*s\n", "", (int)length, line);
            line += length + (line[length] == '\n');
        }
    }
    return text_string(&text);
}
