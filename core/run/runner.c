#include "core/run/runner.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "core/base/interrupt.h"
#include "core/run/child.h"
#include "core/run/clock.h"
#include "core/run/driver.h"
#include "core/run/fields.h"

enum { DEFAULT_TIMEOUT_SECONDS = 600, POLL_MILLISECONDS = 50 };

struct Runner {
    Arena arena;
    Child child;
    Progress progress;
    void *user;
    char activity[200];
    double activity_start, last_progress;
    bool knows_gpu;
    const Gpu *gpu;
};

Runner *runner_create(void) {
    Arena arena = {0};
    Runner *runner = NEW(&arena, Runner);
    runner->arena = arena;
    return runner;
}

void runner_destroy(Runner *runner) {
    if (!runner)
        return;
    child_stop(&runner->child, 1);
    Arena arena = runner->arena;
    arena_release(&arena);
}

void runner_set_progress(Runner *runner, Progress progress, void *user) {
    runner->progress = progress;
    runner->user = user;
}

static void begin_activity(Runner *runner, const char *activity) {
    snprintf(runner->activity, sizeof runner->activity, "%s", activity);
    runner->activity_start = clock_seconds();
}

static double timeout_seconds(void) {
    const char *setting = getenv("LOOPWRIGHT_TIMEOUT");
    double seconds = setting ? text_read_real(setting, NULL) : 0;
    return seconds > 0 ? seconds : DEFAULT_TIMEOUT_SECONDS;
}

static bool report_loss(Runner *runner, Error *error) {
    int status = child_stop(&runner->child, 1);
    if (WIFSIGNALED(status))
        error_set(error, ERROR_SYSTEM, "the worker process died (%s) while %s", strsignal(WTERMSIG(status)),
                  runner->activity);
    else
        error_set(error, ERROR_SYSTEM, "the worker process exited with status %d while %s",
                  WEXITSTATUS(status), runner->activity);
    return error_append(error, "; the session is unharmed");
}

// Sleeps until the channel may be ready, and keeps the user informed and in control meanwhile.
static bool await_channel(Runner *runner, short events, Error *error) {
    struct pollfd watched[] = {{.fd = runner->child.channel, .events = events},
                               {.fd = runner->child.diagnostics, .events = POLLIN}};
    poll(watched, LENGTH(watched), POLL_MILLISECONDS);
    child_collect(&runner->child);
    double now = clock_seconds();
    if (runner->progress && now - runner->last_progress >= POLL_MILLISECONDS * 1e-3) {
        runner->last_progress = now;
        runner->progress(runner->user, runner->activity);
    }
    if (interrupt_requested())
        return error_set(error, ERROR_INTERRUPTED, "interrupted while %s", runner->activity);
    if (now - runner->activity_start > timeout_seconds())
        return error_set(
            error, ERROR_SYSTEM,
            "the worker process was stopped after %g s of %s; LOOPWRIGHT_TIMEOUT sets this limit",
            timeout_seconds(), runner->activity);
    return true;
}

// Sends `size` bytes from `source` or, without one, receives them into `destination`.
static bool transfer(Runner *runner, const char *source, void *destination, size_t size, Error *error) {
    for (size_t done = 0; done < size;) {
        ssize_t count = source ? send(runner->child.channel, source + done, size - done, MSG_NOSIGNAL)
                               : recv(runner->child.channel, (char *)destination + done, size - done, 0);
        if (count > 0)
            done += (size_t)count;
        else if (count == 0 || (errno != EAGAIN && errno != EINTR))
            return report_loss(runner, error);
        else if (!await_channel(runner, source ? POLLOUT : POLLIN, error))
            return false;
    }
    return true;
}

static bool receive(Runner *runner, Arena *arena, Message *message, Error *error) {
    unsigned char header[WIRE_HEADER_BYTES];
    size_t length;
    if (!transfer(runner, NULL, header, sizeof header, error) ||
        !wire_decode_header(header, message, &length, error))
        return false;
    void *payload = arena_allocate(arena, length);
    return transfer(runner, NULL, payload, length, error) &&
           wire_decode_payload(arena, (Blob){payload, length}, message, error);
}

static bool receive_answer(Runner *runner, Arena *arena, Message *answer, Error *error) {
    while (receive(runner, arena, answer, error)) {
        if (answer->kind == MESSAGE_REPLY || answer->kind == MESSAGE_FAILURE)
            return true;
        if (answer->kind != MESSAGE_ACTIVITY || answer->body->kind != DATUM_STRING)
            return error_set(error, ERROR_SYSTEM, "the worker process sent a message out of turn");
        begin_activity(runner, answer->body->string);
    }
    return false;
}

// An idle worker says nothing, so a channel that can be read is one whose worker has gone.
static bool ensure_worker(Runner *runner, Error *error) {
    if (runner->child.pid && poll(&(struct pollfd){.fd = runner->child.channel, .events = POLLIN}, 1, 0) > 0)
        child_stop(&runner->child, 0);
    child_collect(&runner->child);
    runner->child.complaint_length = 0;
    return runner->child.pid || child_start(&runner->child, error);
}

bool runner_ask(Runner *runner, Arena *arena, Message request, Message *reply, Error *error) {
    Blob encoded;
    if (!wire_encode(arena, request, &encoded, error) || !ensure_worker(runner, error))
        return false;
    begin_activity(runner, "starting");
    runner->last_progress = runner->activity_start;
    if (!transfer(runner, encoded.bytes, NULL, encoded.size, error) ||
        !receive_answer(runner, arena, reply, error)) {
        child_stop(&runner->child, 0);
    } else if (reply->kind == MESSAGE_FAILURE) {
        int64_t kind = field_integer(reply->body, "kind");
        error_set(error, kind == ERROR_USAGE || kind == ERROR_MISMATCH ? (ErrorKind)kind : ERROR_SYSTEM, "%s",
                  field_string(reply->body, "message"));
        if (field_boolean(reply->body, "retire"))
            child_stop(&runner->child, 1);
    } else {
        return true;
    }
    if (error->kind == ERROR_SYSTEM)
        child_explain(&runner->child, error);
    return false;
}

static bool ask_plainly(Runner *runner, Arena *arena, const char *request, Message *reply, Error *error) {
    Datum *body = datum_table(arena);
    field_set_string(arena, body, "request", request);
    return runner_ask(runner, arena, (Message){.body = body}, reply, error);
}

const Gpu *runner_gpu(Runner *runner) {
    if (runner->knows_gpu)
        return runner->gpu;
    Message reply;
    Error error = {0};
    if (driver_is_installed() && ask_plainly(runner, &runner->arena, "gpu", &reply, &error)) {
        Gpu gpu = {field_string(reply.body, "name"), (int)field_integer(reply.body, "architecture")};
        runner->gpu = CLONE(&runner->arena, Gpu, &gpu);
    }
    runner->knows_gpu = error.kind != ERROR_INTERRUPTED;
    return runner->gpu;
}

bool runner_diagnose(Runner *runner, Arena *arena, Diagnoses *diagnoses, Error *error) {
    Message reply;
    if (!ask_plainly(runner, arena, "doctor", &reply, error))
        return false;
    *diagnoses = (Diagnoses){0};
    for (int i = 0; i < reply.body->items.count; i++) {
        const Datum *item = reply.body->items.items[i];
        PUSH(arena, *diagnoses,
             (Diagnosis){field_string(item, "subject"), field_boolean(item, "found"),
                         field_string(item, "detail"), field_string(item, "advice")});
    }
    return true;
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
