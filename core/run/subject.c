#include "core/run/subject.h"

#include <stdio.h>
#include <string.h>

#include "core/run/answers.h"
#include "core/run/clock.h"
#include "core/run/inputs.h"

bool subject_read(Task *task, Subject *subject) {
    *subject =
        (Subject){task_program(task, "program"), .is_on_gpu = field_boolean(task->request.body, "gpu")};
    return subject->program != NULL;
}

static const char *processor_name(Arena *arena) {
    const char *name = "";
    FILE *file = fopen("/proc/cpuinfo", "re");
    char line[256], model[200];
    while (file && !*name && fgets(line, sizeof line, file))
        if (sscanf(line, "model name : %199[^\n]", model) == 1)
            name = arena_string(arena, model);
    if (file)
        fclose(file);
    return name;
}

bool subject_load(Task *task, Subject *subject, COptions options) {
    if (subject->is_on_gpu) {
        subject->gpu = gpu_load(task, subject->program);
        if (subject->gpu)
            field_set_string(task->arena, task->reply, "device", subject->gpu->driver->name);
        return subject->gpu != NULL;
    }
    options.sequential = field_boolean(task->request.body, "sequential");
    subject->cpu = compiler_build(task, subject->program, options);
    if (!subject->cpu)
        return false;
    field_set_string(task->arena, task->reply, "device", "cpu");
    field_set_string(task->arena, task->reply, "processor", processor_name(task->arena));
    field_set_integer(task->arena, task->reply, "threads", subject->cpu->threads);
    return true;
}

const char *subject_place(const Subject *subject) {
    return subject->gpu ? subject->gpu->driver->name : "the CPU";
}

bool subject_run(Task *task, const Subject *subject, void *const *arrays, double *seconds) {
    task_announce(task, "running the kernel on %s", subject_place(subject));
    double start = clock_seconds();
    if (subject->cpu)
        start += subject->cpu->entry(arrays, NULL, clock_seconds);
    else if (!gpu_upload(subject->gpu, arrays) || !gpu_launch(subject->gpu, true) ||
             !gpu_download(subject->gpu, arrays))
        return false;
    *seconds = clock_seconds() - start;
    return true;
}

bool answer_eval(Task *task) {
    Subject subject;
    if (!subject_read(task, &subject))
        return false;
    Buffers parameters = subject.program->parameters;
    Blobs given = task->request.blobs;
    void **arrays = arrays_allocate(task, subject.program);
    if (!arrays)
        return false;
    for (int i = 0; i < parameters.count; i++) {
        const Buffer *parameter = parameters.items[i];
        Box whole = box_whole(parameter);
        if (parameter->role == ROLE_OUT || parameter->value_count)
            array_fill(subject.program, arrays, i, &whole, (Draw){0});
        else if (i < given.count && given.items[i].size == (size_t)buffer_bytes(parameter))
            memcpy(arrays[i], given.items[i].bytes, given.items[i].size);
        else
            return error_set(task->error, ERROR_USAGE, "the request lacks the values of %s", parameter->name);
    }
    double seconds;
    if (!subject_load(task, &subject, (COptions){.poisoned = true}) ||
        !subject_run(task, &subject, arrays, &seconds))
        return false;
    for (int i = 0; i < parameters.count; i++)
        PUSH(task->arena, task->reply_blobs,
             (Blob){arrays[i],
                    buffer_is_output(parameters.items[i]) ? (size_t)buffer_bytes(parameters.items[i]) : 0});
    return true;
}
