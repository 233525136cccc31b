#include "core/run/nvrtc.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "core/run/driver.h"

#define NVRTC_SYMBOL(field, symbol, ...) {#symbol, offsetof(Nvrtc, field)},
static const Symbol symbols[] = {NVRTC_FUNCTIONS(NVRTC_SYMBOL){0}};

Nvrtc *nvrtc_open(Task *task) {
    Tools *tools = task->tools;
    if (tools->nvrtc)
        return tools->nvrtc;
    Library library = {.title = "NVRTC",
                       .variable = "LOOPWRIGHT_NVRTC",
                       .files = {"libnvrtc.so.13", "libnvrtc.so.12"},
                       .is_toolkit = true,
                       .symbols = symbols};
    const Driver *driver = driver_open(task);
    if (driver)
        loader_prefer(&library, driver_newest_toolkit(driver));
    Nvrtc nvrtc = {0};
    if (!loader_open(&tools->arena, &library, &nvrtc, &nvrtc.path, task->error))
        return NULL;
    nvrtc.get_version(&nvrtc.major, &nvrtc.minor);
    // NVRTC asks the loader for this by name alone, which finds it only if it is open already.
    loader_open_beside(task->arena, nvrtc.path,
                       arena_format(task->arena, "libnvrtc-builtins.so.%d.%d", nvrtc.major, nvrtc.minor));
    nvrtc.count_architectures(&nvrtc.architecture_count);
    nvrtc.architectures = NEW_ARRAY(&tools->arena, int, nvrtc.architecture_count);
    nvrtc.get_architectures(nvrtc.architectures);
    tools->nvrtc = CLONE(&tools->arena, Nvrtc, &nvrtc);
    return tools->nvrtc;
}

Nvrtc *nvrtc_require(Task *task) {
    if (!nvrtc_open(task))
        error_append(task->error, ", so CUDA cannot be compiled; `loopwright doctor` says how to get it");
    return task->tools->nvrtc;
}

int nvrtc_architecture_for(const Nvrtc *nvrtc, int architecture) {
    for (int i = nvrtc->architecture_count - 1; i >= 0; i--)
        if (nvrtc->architectures[i] <= architecture)
            return nvrtc->architectures[i];
    return architecture;
}

static bool check_architecture(Task *task, const Nvrtc *nvrtc, int architecture) {
    Text known = {.arena = task->arena};
    for (int i = 0; i < nvrtc->architecture_count; i++) {
        if (nvrtc->architectures[i] == architecture)
            return true;
        text_join(&known, ", ", arena_format(task->arena, "sm_%d", nvrtc->architectures[i]));
    }
    return error_set(task->error, ERROR_USAGE, "NVRTC %d.%d cannot compile for sm_%d; it knows %s",
                     nvrtc->major, nvrtc->minor, architecture, text_string(&known));
}

// Fetches one of a program's products, followed by a NUL. One that cannot be had is empty.
static Blob fetch(Arena *arena, NvrtcProgram program, int (*get_size)(NvrtcProgram, size_t *),
                  int (*get)(NvrtcProgram, char *)) {
    size_t size = 0;
    if (get_size(program, &size) != 0 || size == 0)
        return (Blob){"", 0};
    char *bytes = arena_allocate(arena, size + 1);
    return get(program, bytes) == 0 ? (Blob){bytes, size} : (Blob){"", 0};
}

static Image *compile(Task *task, Arena *arena, const char *source, int architecture, bool with_lines) {
    const Nvrtc *nvrtc = task->tools->nvrtc;
    const char *options[4] = {arena_format(task->arena, "--gpu-architecture=sm_%d", architecture),
                              "--ptxas-options=-v"};
    int option_count = 2;
    if (with_lines)
        options[option_count++] = "--generate-line-info";
    // From 12.9, NVRTC keeps a cache of its own, which starts the driver and loses the assembler's report.
    if (100 * nvrtc->major + nvrtc->minor >= 1209)
        options[option_count++] = "--no-cache";
    NvrtcProgram program = NULL;
    int result = nvrtc->create(&program, source, "kernel.cu", 0, NULL, NULL);
    Image *image = CLONE(arena, Image, &(Image){.log = ""});
    if (result == 0) {
        result = nvrtc->compile(program, option_count, options);
        image->log = fetch(arena, program, nvrtc->get_log_size, nvrtc->get_log).bytes;
        image->ptx = fetch(arena, program, nvrtc->get_ptx_size, nvrtc->get_ptx).bytes;
        image->cubin = fetch(arena, program, nvrtc->get_cubin_size, nvrtc->get_cubin);
        nvrtc->destroy(&program);
    }
    if (result == 0 && image->cubin.size)
        return image;
    error_set(task->error, ERROR_SYSTEM,
              "NVRTC %d.%d could not compile the kernel for sm_%d (error %d)\n%.2000s", nvrtc->major,
              nvrtc->minor, architecture, result, image->log);
    return NULL;
}

const Image *nvrtc_compile(Task *task, const char *source, int architecture, bool with_lines) {
    Nvrtc *nvrtc = task->tools->nvrtc;
    const char *key = arena_format(task->arena, "%d %d %s", architecture, with_lines, source);
    Image *image = cache_find(&nvrtc->images, key);
    if (image || !check_architecture(task, nvrtc, architecture))
        return image;
    task_announce(task, "compiling for sm_%d", architecture);
    Arena arena = {0};
    image = compile(task, &arena, source, architecture, with_lines);
    if (image)
        cache_add(&nvrtc->images, key, image, arena);
    else
        arena_release(&arena);
    return image;
}

// The number just before some words in a report, or -1.
static int64_t number_before(const char *report, const char *words) {
    const char *end = strstr(report, words), *start = end;
    while (start && start > report && isdigit((unsigned char)start[-1]))
        start--;
    return start == end ? -1 : strtoll(start, NULL, 10);
}

bool image_usage(Arena *arena, const Image *image, const char *kernel, Usage *usage) {
    const char *report = strstr(image->log, arena_format(arena, "Function properties for %s\n", kernel));
    if (!report)
        return false;
    *usage = (Usage){.registers = number_before(report, " registers"),
                     .spill_bytes = number_before(report, " bytes spill stores"),
                     .stack_bytes = number_before(report, " bytes stack frame")};
    return usage->registers >= 0 && usage->spill_bytes >= 0 && usage->stack_bytes >= 0;
}

void nvrtc_close(Tools *tools) {
    if (tools->nvrtc)
        cache_clear(&tools->nvrtc->images);
}
