#include "core/run/gpu.h"

#include <string.h>

#include "core/emit/c.h"
#include "core/emit/cuda.h"
#include "core/run/answers.h"
#include "core/run/array.h"
#include "core/run/nvrtc.h"

static bool load_functions(GpuKernel *kernel, const Image *image) {
    Task *task = kernel->task;
    const Driver *driver = kernel->driver;
    DeviceModule loaded = NULL;
    // A cubin is for one family of chips. A driver that has no use for it can compile the PTX itself.
    if (driver->load_module(&loaded, image->cubin.bytes) != 0 &&
        !driver_check(task, driver->load_module(&loaded, image->ptx), "load the kernel"))
        return false;
    driver_defer_unload(task, loaded);
    for (int i = 0; i < kernel->module->launches.count; i++) {
        const Launch *launch = &kernel->module->launches.items[i];
        if (!driver_check(task, driver->get_function(&kernel->functions[i], loaded, launch->name),
                          "find the kernel"))
            return false;
        if (launch->dynamic_shared_bytes &&
            !driver_check(task,
                          driver->set_function_attribute(kernel->functions[i],
                                                         DRIVER_FUNCTION_DYNAMIC_SHARED_BYTES,
                                                         (int)launch->dynamic_shared_bytes),
                          "give the kernel its shared memory"))
            return false;
    }
    return true;
}

GpuKernel *gpu_load(Task *task, const Program *program) {
    Arena *arena = task->arena;
    const Driver *driver = driver_start(task);
    const Module *module =
        driver ? module_lower(arena, program, target_for_architecture(driver->architecture), task->error)
               : NULL;
    const Nvrtc *nvrtc = module ? nvrtc_require(task) : NULL;
    if (!nvrtc)
        return NULL;
    const Image *image = nvrtc_compile(task, emit_cuda(arena, module).text,
                                       nvrtc_architecture_for(nvrtc, driver->architecture), false);
    GpuKernel kernel = {task, driver, module, NEW_ARRAY(arena, DeviceFunction, module->launches.count),
                        NEW_ARRAY(arena, DevicePointer, module->arrays.count)};
    if (!image || !load_functions(&kernel, image))
        return NULL;
    for (int i = 0; i < module->arrays.count; i++) {
        kernel.arrays[i] = driver_allocate(task, module->arrays.items[i].bytes);
        if (!kernel.arrays[i])
            return NULL;
    }
    return CLONE(arena, GpuKernel, &kernel);
}

bool gpu_upload(const GpuKernel *kernel, void *const *arrays) {
    int result = 0;
    for (int i = 0; i < kernel->module->arrays.count && result == 0; i++) {
        DeviceArray array = kernel->module->arrays.items[i];
        if (array.buffer->role == ROLE_TEMPORARY)
            result = kernel->driver->fill(kernel->arrays[i], (unsigned char)poison_byte(array.buffer->type),
                                          (size_t)array.bytes);
        else
            result = kernel->driver->upload(kernel->arrays[i], arrays[i],
                                            (size_t)round_up(buffer_bytes(array.buffer), 4));
    }
    return driver_check(kernel->task, result, "copy the inputs to the GPU");
}

typedef struct Launcher {
    const GpuKernel *kernel;
    bool with_once;
} Launcher;

static DevicePointer *array_of(const GpuKernel *kernel, Name buffer) {
    int position = 0;
    while (kernel->module->arrays.items[position].buffer->name != buffer)
        position++;
    return &kernel->arrays[position];
}

static bool launch_one(void *user, int position, const int64_t *host_values) {
    const Launcher *launcher = user;
    const GpuKernel *kernel = launcher->kernel;
    const Launch *launch = &kernel->module->launches.items[position];
    if (launch->once && !launcher->with_once)
        return true;
    Arena *arena = kernel->task->arena;
    ArenaMark mark = arena_mark(arena);
    void **arguments = NEW_ARRAY(arena, void *, launch->buffers.count + launch->host_variables.count);
    for (int i = 0; i < launch->buffers.count; i++)
        arguments[i] = array_of(kernel, launch->buffers.items[i]->name);
    for (int i = 0; i < launch->host_variables.count; i++)
        arguments[launch->buffers.count + i] = (void *)&host_values[i];
    const int64_t *grid = launch->grid, *block = launch->block;
    int result =
        kernel->driver->launch(kernel->functions[position], (unsigned)grid[0], (unsigned)grid[1],
                               (unsigned)grid[2], (unsigned)block[0], (unsigned)block[1], (unsigned)block[2],
                               (unsigned)launch->dynamic_shared_bytes, NULL, arguments, NULL);
    arena_rewind(arena, mark);
    return driver_check(kernel->task, result, "launch the kernel");
}

bool gpu_launch(const GpuKernel *kernel, bool with_once) {
    return module_run_host(kernel->module, launch_one, &(Launcher){kernel, with_once});
}

bool gpu_download(const GpuKernel *kernel, void *const *arrays) {
    if (!driver_check(kernel->task, kernel->driver->synchronize(), "finish running the kernel"))
        return false;
    int result = 0;
    for (int i = 0; i < kernel->module->arrays.count && result == 0; i++) {
        const Buffer *buffer = kernel->module->arrays.items[i].buffer;
        if (buffer_is_output(buffer))
            result = kernel->driver->download(arrays[i], kernel->arrays[i], (size_t)buffer_bytes(buffer));
    }
    return driver_check(kernel->task, result, "copy the outputs from the GPU");
}

bool answer_gpu(Task *task) {
    const Driver *driver = driver_find_gpu(task);
    if (!driver)
        return false;
    field_set_string(task->arena, task->reply, "name", driver->name);
    field_set_integer(task->arena, task->reply, "architecture", driver->architecture);
    return true;
}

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
    const Image *image = module && nvrtc_require(task)
                             ? nvrtc_compile(task, emit_cuda(arena, module).text, architecture,
                                             field_boolean(task->request.body, "with_lines"))
                             : NULL;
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
