// Initialisation, the context, handles, streams and events. All work is done by the time its call returns,
// but as on a real device, the host may not learn of it until it has waited.
#include "tests/softgpu/driver.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "tests/softgpu/memory.h"

enum { DRIVER_VERSION = 13000, LAST_BUILT_IN_STREAM = 2, EVENT_DISABLE_TIMING = 2 };

typedef struct Handle {
    void *object;
    HandleKind kind;
} Handle;

typedef struct Event {
    bool timed;
    uint64_t number; // among the recordings of any event, from 1; or 0
    struct timespec time;
} Event;

static pid_t initialized_process; // a forked child cannot use its parent's driver

static struct {
    unsigned references;
    Result sticky_error, hidden_error;
    uint64_t recordings, awaited_recordings;
    Handle *handles;
    size_t handle_count;
} primary;

static _Thread_local bool is_current;

static bool is_sticky(Result code) {
    return code == ERROR_ILLEGAL_ADDRESS || code == ERROR_LAUNCH_TIMEOUT || code == ERROR_ASSERT ||
           (code >= ERROR_HARDWARE_STACK && code <= ERROR_LAUNCH_FAILED);
}

static void set_sticky_error(Result code) {
    if (primary.sticky_error == SUCCESS)
        primary.sticky_error = code;
}

void finish_kernel(Result code) {
    if (primary.hidden_error == SUCCESS)
        primary.hidden_error = code;
}

static Result wait_for_recording(uint64_t number) {
    if (number > primary.awaited_recordings)
        primary.awaited_recordings = number;
    set_sticky_error(primary.hidden_error);
    return primary.sticky_error;
}

Result wait_for_device(void) {
    return wait_for_recording(primary.recordings);
}

Result enter(const char *call, Need need) {
    Result fault = (Result)softgpu_note_call(call);
    if (is_sticky(fault))
        set_sticky_error(fault);
    TRY(fault);
    if (need >= NEED_INIT && initialized_process != getpid())
        return ERROR_NOT_INITIALIZED;
    if (need == NEED_CONTEXT)
        return is_current && primary.references ? primary.sticky_error : ERROR_INVALID_CONTEXT;
    return SUCCESS;
}

Result enter_stream(const char *call, const void *stream) {
    TRY(enter(call, NEED_CONTEXT));
    bool valid = (uintptr_t)stream <= LAST_BUILT_IN_STREAM || is_handle(stream, HANDLE_STREAM);
    return valid ? SUCCESS : ERROR_INVALID_HANDLE;
}

Result enter_device(const char *call, int device) {
    TRY(enter(call, NEED_INIT));
    return device == 0 ? SUCCESS : ERROR_INVALID_DEVICE;
}

void add_handle(void *object, HandleKind kind) {
    primary.handles = grow(primary.handles, primary.handle_count, sizeof *primary.handles);
    primary.handles[primary.handle_count++] = (Handle){object, kind};
}

Result note_release(Result result) {
    append_line("SOFTGPU_CALLS", "left %" PRIu64 " bytes and %zu handles", memory_used(),
                primary.handle_count);
    return result;
}

static Handle *find_handle(const void *object, HandleKind kind) {
    for (size_t index = primary.handle_count; index-- > 0;)
        if (primary.handles[index].object == object && primary.handles[index].kind == kind)
            return &primary.handles[index];
    return NULL;
}

bool is_handle(const void *object, HandleKind kind) {
    return find_handle(object, kind) != NULL;
}

Result destroy_handle(void *object, HandleKind kind) {
    Handle *handle = find_handle(object, kind);
    if (!handle)
        return ERROR_INVALID_HANDLE;
    *handle = primary.handles[--primary.handle_count];
    if (kind == HANDLE_MODULE) {
        for (Function *function = ((Module *)object)->functions; function; function = function->next)
            destroy_handle(function, HANDLE_FUNCTION);
        module_free(object);
    } else if (kind != HANDLE_FUNCTION) {
        free(object);
    }
    return SUCCESS;
}

static void reset_context(void) {
    while (primary.handle_count)
        destroy_handle(primary.handles[0].object, primary.handles[0].kind);
    free(primary.handles);
    primary.handles = NULL;
    memory_reset();
    primary.sticky_error = primary.hidden_error = SUCCESS;
}

__attribute__((destructor)) static void unload(void) {
    reset_context();
    memory_shut_down();
}

Result cuInit(unsigned flags) {
    TRY(enter(__func__, initialized_process ? NEED_INIT : NEED_NOTHING));
    if (flags)
        return ERROR_INVALID_VALUE;
    initialized_process = getpid();
    return SUCCESS;
}

Result cuDriverGetVersion(int *version) {
    TRY(enter(__func__, NEED_NOTHING));
    *version = (int)setting_or("SOFTGPU_VERSION", DRIVER_VERSION);
    return SUCCESS;
}

// NVIDIA's libraries ask for private interfaces here. NVRTC takes a refusal well, and crashes if nobody
// answers.
Result cuGetExportTable(const void **table, const void *identity) {
    (void)identity;
    *table = NULL;
    return ERROR_NOT_SUPPORTED;
}

Result cuDevicePrimaryCtxRetain(void **context, int device) {
    TRY(enter_device(__func__, device));
    primary.references++;
    *context = &primary;
    return SUCCESS;
}

Result cuDevicePrimaryCtxRelease_v2(int device) {
    TRY(enter_device(__func__, device));
    if (!primary.references)
        return ERROR_INVALID_CONTEXT;
    if (--primary.references == 0)
        reset_context();
    return SUCCESS;
}

Result cuDevicePrimaryCtxReset_v2(int device) {
    TRY(enter_device(__func__, device));
    reset_context();
    return SUCCESS;
}

Result cuCtxSetCurrent(void *context) {
    TRY(enter(__func__, NEED_INIT));
    if (context && context != &primary)
        return ERROR_INVALID_CONTEXT;
    is_current = context != NULL;
    return SUCCESS;
}

Result cuCtxGetCurrent(void **context) {
    TRY(enter(__func__, NEED_INIT));
    *context = is_current ? &primary : NULL;
    return SUCCESS;
}

Result cuCtxGetDevice(int *device) {
    TRY(enter(__func__, NEED_CONTEXT));
    *device = 0;
    return SUCCESS;
}

Result cuCtxSynchronize(void) {
    TRY(enter(__func__, NEED_CONTEXT));
    return wait_for_device();
}

Result cuStreamCreate(void **stream, unsigned flags) {
    TRY(enter(__func__, NEED_CONTEXT));
    if (flags > 1)
        return ERROR_INVALID_VALUE;
    *stream = allocate(1, 1);
    add_handle(*stream, HANDLE_STREAM);
    return SUCCESS;
}

Result cuStreamSynchronize(void *stream) {
    TRY(enter_stream(__func__, stream));
    return wait_for_device();
}

Result cuStreamQuery(void *stream) {
    TRY(enter_stream(__func__, stream));
    return wait_for_device();
}

Result cuStreamDestroy_v2(void *stream) {
    TRY(enter(__func__, NEED_CONTEXT));
    return note_release(destroy_handle(stream, HANDLE_STREAM));
}

Result cuEventCreate(void **event, unsigned flags) {
    TRY(enter(__func__, NEED_CONTEXT));
    Event *created = allocate(1, sizeof *created);
    created->timed = !(flags & EVENT_DISABLE_TIMING);
    add_handle(created, HANDLE_EVENT);
    *event = created;
    return SUCCESS;
}

static Result enter_event(const char *call, const void *event, const void *stream) {
    TRY(enter_stream(call, stream));
    return is_handle(event, HANDLE_EVENT) ? SUCCESS : ERROR_INVALID_HANDLE;
}

Result cuEventRecord(void *event, void *stream) {
    TRY(enter_event(__func__, event, stream));
    Event *recorded = event;
    recorded->number = ++primary.recordings;
    clock_gettime(CLOCK_MONOTONIC, &recorded->time);
    return SUCCESS;
}

Result cuEventSynchronize(void *event) {
    TRY(enter_event(__func__, event, NULL));
    return wait_for_recording(((const Event *)event)->number);
}

Result cuEventQuery(void *event) {
    TRY(enter_event(__func__, event, NULL));
    return wait_for_recording(((const Event *)event)->number);
}

static Result elapsed_time(const char *call, float *milliseconds, const Event *start, const Event *end) {
    TRY(enter_event(call, start, NULL));
    if (!is_handle(end, HANDLE_EVENT) || !start->timed || !end->timed || !start->number || !end->number)
        return ERROR_INVALID_HANDLE;
    if (start->number > primary.awaited_recordings || end->number > primary.awaited_recordings)
        return ERROR_NOT_READY;
    *milliseconds = (float)((double)(end->time.tv_sec - start->time.tv_sec) * 1e3 +
                            (double)(end->time.tv_nsec - start->time.tv_nsec) * 1e-6);
    return SUCCESS;
}

Result cuEventElapsedTime(float *milliseconds, void *start, void *end) {
    return elapsed_time(__func__, milliseconds, start, end);
}

Result cuEventElapsedTime_v2(float *milliseconds, void *start, void *end) {
    return elapsed_time(__func__, milliseconds, start, end);
}

Result cuEventDestroy_v2(void *event) {
    TRY(enter(__func__, NEED_CONTEXT));
    return note_release(destroy_handle(event, HANDLE_EVENT));
}
