#include "core/run/requests.h"

#include "core/ir/print.h"
#include "core/lower/module.h"
#include "core/run/array.h"
#include "core/run/fields.h"
#include "core/transform/step.h"

bool job_is_sequential(const Job *job) {
    for (int i = 0; i < job->program->findings.count; i++)
        if (job->program->findings.items[i].kind != FINDING_UNFINISHED)
            return true;
    return false;
}

const char *job_cpu_reason(Runner *runner, const Job *job) {
    if (job->device != DEVICE_DEFAULT)
        return job->device == DEVICE_CPU ? "that was asked for" : NULL;
    if (!block_binds(job->program->body, binding_is_gpu))
        return "no loop is bound to the GPU";
    if (!runner_is_remote(runner) && !runner_gpu(runner))
        return "there is no GPU";
    if (job->program->findings.count)
        return job_is_sequential(job) ? "the program has a fault" : "the program is unfinished";
    return NULL;
}

static bool stays_in_bounds(const Program *program, const char *title, Error *error) {
    for (int i = 0; i < program->findings.count; i++)
        if (program->findings.items[i].kind == FINDING_BOUNDS)
            return error_set(error, ERROR_USAGE, "%s cannot be run, since it can go out of bounds: %s", title,
                             program->findings.items[i].message);
    return true;
}

// Lowering says why a program cannot be launched, under the limits of the chip that it is meant for.
static bool suits_gpu(Arena *arena, const Job *job, const Target *target, Error *error) {
    const Program *program = job->program;
    if (target != job->target)
        program = program_recheck(arena, program, target, error);
    return program && module_lower(arena, program, target, error);
}

static Datum *describe(Arena *arena, const char *request, const Job *job) {
    Datum *body = datum_table(arena);
    field_set_string(arena, body, "request", request);
    field_set_string(arena, body, "program", program_text(arena, job->program));
    return body;
}

// A request to run the job's program, or NULL when it must not run.
static Datum *describe_run(Runner *runner, Arena *arena, const char *request, const Job *job, Error *error) {
    bool is_on_gpu = !job_cpu_reason(runner, job);
    if (!stays_in_bounds(job->program, "the program", error))
        return NULL;
    const Gpu *gpu = is_on_gpu ? runner_require_gpu(runner, error) : NULL;
    if (is_on_gpu && (!gpu || !suits_gpu(arena, job, target_for_architecture(gpu->architecture), error)))
        return NULL;
    Datum *body = describe(arena, request, job);
    field_set_boolean(arena, body, "gpu", is_on_gpu);
    field_set_boolean(arena, body, "sequential", job_is_sequential(job));
    return body;
}

static bool ask_to_run(Runner *runner, Arena *arena, Message request, Message *reply, Error *error) {
    return request.body && runner_ask(runner, field_boolean(request.body, "gpu") ? SIDE_GPU : SIDE_CPU, arena,
                                      request, reply, error);
}

bool runner_evaluate(Runner *runner, Arena *arena, const Job *job, Blobs inputs, Blobs *outputs,
                     Error *error) {
    Message request = {.body = describe_run(runner, arena, "eval", job, error), .blobs = inputs}, reply;
    if (!ask_to_run(runner, arena, request, &reply, error))
        return false;
    Buffers parameters = job->program->parameters;
    bool fits = reply.blobs.count == parameters.count;
    for (int i = 0; fits && i < parameters.count; i++) {
        Blob *blob = &reply.blobs.items[i];
        fits = blob->size ==
               (buffer_is_output(parameters.items[i]) ? (size_t)buffer_bytes(parameters.items[i]) : 0);
        // In a message, elements are not aligned.
        blob->bytes = arena_copy(arena, blob->bytes, blob->size, blob->size);
    }
    *outputs = reply.blobs;
    return fits || error_set(error, ERROR_SYSTEM, "the worker process sent back the wrong arrays");
}

Datum *job_comparison(Runner *runner, Arena *arena, const char *request, const Job *job, Error *error) {
    Datum *body = describe_run(runner, arena, request, job, error);
    if (!body || !stays_in_bounds(job->original, "the program as first loaded", error))
        return NULL;
    field_set_string(arena, body, "original", program_text(arena, job->original));
    field_set_boolean(arena, body, "reassociated", job->program->reassociated);
    field_set_boolean(arena, body, "rounded", job->program->rounded);
    field_set_boolean(arena, body, "full", job->full);
    field_set_integer(arena, body, "seed", job->seed);
    return body;
}

static const Datum *compare(Runner *runner, Arena *arena, const char *name, const Job *job, Error *error) {
    Message request = {.body = job_comparison(runner, arena, name, job, error)}, reply;
    return ask_to_run(runner, arena, request, &reply, error) ? reply.body : NULL;
}

const Datum *runner_check(Runner *runner, Arena *arena, const Job *job, Error *error) {
    return compare(runner, arena, "check", job, error);
}

const Datum *runner_time(Runner *runner, Arena *arena, const Job *job, Error *error) {
    return compare(runner, arena, "time", job, error);
}

Datum *job_compilation(Arena *arena, const Job *job, int architecture, Error *error) {
    Datum *body = describe(arena, "compile", job);
    field_set_integer(arena, body, "architecture", architecture);
    field_set_boolean(arena, body, "with_lines", job->with_lines);
    return suits_gpu(arena, job, target_for_architecture(architecture), error) ? body : NULL;
}

bool runner_compile(Runner *runner, Arena *arena, const Job *job, int architecture, Compiled *compiled,
                    Error *error) {
    Message request = {.body = job_compilation(arena, job, architecture, error)}, reply;
    if (!request.body || !runner_ask(runner, SIDE_GPU, arena, request, &reply, error))
        return false;
    if (reply.blobs.count != 2)
        return error_set(error, ERROR_SYSTEM, "the worker process sent back no code");
    *compiled = (Compiled){reply.body, reply.blobs.items[0], reply.blobs.items[1]};
    return true;
}
