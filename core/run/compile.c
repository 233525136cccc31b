// The `compile` request.
#include <string.h>

#include "core/emit/cuda.h"
#include "core/run/answers.h"
#include "core/run/nvrtc.h"

static const Datum *triple(Arena *arena, const int64_t *sizes) {
    Datum *list = datum_table(arena);
    for (int i = 0; i < 3; i++)
        datum_push(arena, list, datum_integer(arena, sizes[i]));
    return list;
}

bool answer_compile(Task *task) {
    Arena *arena = task->arena;
    int architecture = (int)field_integer(task->request.body, "architecture");
    const Program *program = task_program(task, "program");
    const Module *module =
        program ? module_lower(arena, program, target_for_architecture(architecture), task->error) : NULL;
    Compilation *compilation = module && nvrtc_require(task)
                                   ? nvrtc_start(task, emit_cuda(arena, module).text, architecture,
                                                 field_boolean(task->request.body, "with_lines"))
                                   : NULL;
    const Image *image = compilation ? nvrtc_finish(compilation) : NULL;
    if (!image)
        return false;
    for (int i = 0; i < module->launches.count; i++) {
        const Launch *launch = &module->launches.items[i];
        Usage usage;
        if (!image_usage(arena, image, launch->name, &usage))
            return error_set(task->error, ERROR_SYSTEM, "NVRTC's report does not say what %s uses:\n%.2000s",
                             launch->name, image->log);
        Datum *entry = datum_table(arena);
        field_set_string(arena, entry, "name", launch->name);
        datum_set(arena, entry, "grid", triple(arena, launch->grid));
        datum_set(arena, entry, "block", triple(arena, launch->block));
        field_set_integer(arena, entry, "registers", usage.registers);
        field_set_integer(arena, entry, "spill_bytes", usage.spill_bytes);
        field_set_integer(arena, entry, "stack_bytes", usage.stack_bytes);
        field_set_integer(arena, entry, "shared_bytes", launch->shared_bytes);
        datum_push(arena, task->reply, entry);
    }
    PUSH(arena, task->reply_blobs, (Blob){image->ptx, strlen(image->ptx)});
    PUSH(arena, task->reply_blobs, image->cubin);
    return true;
}
