// The list of calls, and the faults that tests ask for. README.md describes the settings.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/softgpu/driver.h"

static bool is_named(const char *call, const char *name, size_t length) {
    return strncmp(call, name, length) == 0 && (!call[length] || strcmp(call + length, "_v2") == 0);
}

// Counts a call, and says whether it is one that the setting picks.
static bool is_picked(const char *call, const char *setting) {
    // Counting starts again whenever the setting changes, so one process can try one fault after another.
    static char counted_setting[128];
    static unsigned long calls;
    if (strncmp(setting, counted_setting, sizeof counted_setting - 1) != 0) {
        snprintf(counted_setting, sizeof counted_setting, "%s", setting);
        calls = 0;
    }
    size_t name_length = *setting >= '0' && *setting <= '9' ? 0 : strcspn(setting, "#:");
    if (!*setting || (name_length && !is_named(call, setting, name_length)))
        return false;
    unsigned long wanted = strtoul(setting + name_length + (setting[name_length] == '#'), NULL, 10);
    return ++calls == wanted || (name_length && !wanted);
}

int softgpu_note_call(const char *call) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    const char *setting = getenv("SOFTGPU_FAIL"), *token = getenv("SOFTGPU_FAIL_ONCE");
    append_line("SOFTGPU_CALLS", "%s", call);
    pthread_mutex_lock(&lock);
    bool fails = is_picked(call, setting ? setting : "");
    pthread_mutex_unlock(&lock);
    if (!setting || !fails || (token && unlink(token) != 0))
        return SUCCESS;
    const char *code = strchr(setting, ':');
    if (code && strcmp(code, ":kill") == 0)
        raise(SIGKILL);
    int result = code ? (int)strtol(code + 1, NULL, 10) : ERROR_UNKNOWN;
    report("%s fails with %d, as SOFTGPU_FAIL=%s asks", call, result, setting);
    return result;
}
