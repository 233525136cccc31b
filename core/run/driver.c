#include "core/run/driver.h"

#define DRIVER_SYMBOL(field, symbol, ...) {#symbol, offsetof(Driver, field)},
static const Symbol symbols[] = {DRIVER_FUNCTIONS(DRIVER_SYMBOL){0}};

// Never "libcuda.so": in a toolkit, that is a stub for the linker.
static const Library library = {
    .title = "the CUDA driver", .variable = "LOOPWRIGHT_CUDA", .files = {"libcuda.so.1"}, .symbols = symbols};

bool driver_is_installed(void) {
    Arena arena = {0};
    Driver driver;
    Error error;
    bool is_installed = loader_open(&arena, &library, &driver, &driver.path, &error) != NULL;
    arena_release(&arena);
    return is_installed;
}

Driver *driver_open(Task *task) {
    Tools *tools = task->tools;
    Driver driver = {0};
    if (!tools->driver && loader_open(&tools->arena, &library, &driver, &driver.path, task->error)) {
        driver.get_version(&driver.version);
        tools->driver = CLONE(&tools->arena, Driver, &driver);
    }
    return tools->driver;
}

int driver_newest_toolkit(const Driver *driver) {
    // CUDA 13 dropped the chips before Turing.
    bool is_before_turing = driver->architecture && driver->architecture < 75;
    return (int)integer_min(driver->version / 1000, is_before_turing ? 12 : INT32_MAX);
}

bool driver_check(Task *task, int result, const char *action) {
    if (result == 0)
        return true;
    const char *name = NULL;
    task->tools->driver->get_error_name(result, &name);
    task->retire = true;
    error_set(task->error, ERROR_SYSTEM, "the CUDA driver could not %s: %s (%d)", action,
              name ? name : "an unknown error", result);
    if (result == DRIVER_UNSUPPORTED_PTX)
        error_append(task->error,
                     "\n  NVRTC is newer than the driver, which supports CUDA %d. Name an NVRTC of "
                     "that version in LOOPWRIGHT_NVRTC, or update the driver",
                     task->tools->driver->version / 1000);
    return false;
}

Driver *driver_find_gpu(Task *task) {
    Driver *driver = driver_open(task);
    if (!driver || driver->architecture)
        return driver;
    task_announce(task, "starting the CUDA driver");
    int result = driver->initialize(0), major = 0, minor = 0;
    if (result == DRIVER_NO_DEVICE) {
        error_set(task->error, ERROR_SYSTEM, "the CUDA driver sees no GPU");
        return NULL;
    }
    if (!driver_check(task, result, "start") ||
        !driver_check(task, driver->get_device(&driver->device, 0), "find a GPU"))
        return NULL;
    result = driver->get_name(driver->name, sizeof driver->name - 1, driver->device);
    result = result ? result : driver->get_attribute(&major, DRIVER_ATTRIBUTE_MAJOR, driver->device);
    result = result ? result : driver->get_attribute(&minor, DRIVER_ATTRIBUTE_MINOR, driver->device);
    result =
        result ? result : driver->get_attribute(&driver->l2_bytes, DRIVER_ATTRIBUTE_L2_BYTES, driver->device);
    if (!driver_check(task, result, "describe the GPU"))
        return NULL;
    driver->architecture = 10 * major + minor;
    return driver;
}

Driver *driver_start(Task *task) {
    Driver *driver = driver_find_gpu(task);
    if (!driver || driver->context)
        return driver;
    task_announce(task, "starting %s", driver->name);
    return driver_check(task, driver->retain_context(&driver->context, driver->device), "open the GPU") &&
                   driver_check(task, driver->set_context(driver->context), "use the GPU")
               ? driver
               : NULL;
}

// One of the three.
typedef struct Resource {
    const Driver *driver;
    DevicePointer memory;
    DeviceEvent event;
    DeviceModule module;
} Resource;

static void release(void *user) {
    const Resource *resource = user;
    if (resource->memory)
        resource->driver->release(resource->memory);
    if (resource->event)
        resource->driver->destroy_event(resource->event);
    if (resource->module)
        resource->driver->unload_module(resource->module);
}

static void defer_release(Task *task, Resource resource) {
    resource.driver = task->tools->driver;
    task_defer(task, release, CLONE(task->arena, Resource, &resource));
}

DevicePointer driver_allocate(Task *task, int64_t bytes) {
    DevicePointer memory = 0;
    int result = task->tools->driver->allocate(&memory, (size_t)integer_max(bytes, 4));
    if (!driver_check(task, result, arena_format(task->arena, "allocate %.4g MB", (double)bytes * 1e-6)))
        return 0;
    defer_release(task, (Resource){.memory = memory});
    return memory;
}

DeviceEvent driver_event(Task *task) {
    DeviceEvent event = NULL;
    if (!driver_check(task, task->tools->driver->create_event(&event, 0), "create an event"))
        return NULL;
    defer_release(task, (Resource){.event = event});
    return event;
}

void driver_defer_unload(Task *task, DeviceModule module) {
    defer_release(task, (Resource){.module = module});
}
