// SOFTGPU_FAIL=WHICH[:CODE], where WHICH is N (the Nth call), NAME (every call of it) or NAME#N (its Nth).
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/softgpu/driver.h"

static bool is_named(const char *call, const char *name, size_t length) {
    return strncmp(call, name, length) == 0 && (!call[length] || strcmp(call + length, "_v2") == 0);
}

Result injected_fault(const char *call) {
    // Counting starts again whenever the setting changes, so one process can try one fault after another.
    static char counted_setting[128];
    static unsigned long calls;
    const char *setting = getenv("SOFTGPU_FAIL");
    if (!setting)
        setting = "";
    if (strncmp(setting, counted_setting, sizeof counted_setting - 1) != 0) {
        snprintf(counted_setting, sizeof counted_setting, "%s", setting);
        calls = 0;
    }
    if (!*setting)
        return SUCCESS;
    size_t name_length = *setting >= '0' && *setting <= '9' ? 0 : strcspn(setting, "#:");
    if (name_length && !is_named(call, setting, name_length))
        return SUCCESS;
    const char *ordinal = setting + name_length + (setting[name_length] == '#');
    unsigned long wanted = strtoul(ordinal, NULL, 10);
    calls++;
    if (calls != wanted && (wanted || !name_length))
        return SUCCESS;
    const char *code = strchr(setting, ':');
    Result result = code ? (Result)strtoul(code + 1, NULL, 10) : ERROR_UNKNOWN;
    report("%s fails with %d, as SOFTGPU_FAIL=%s asks", call, (int)result, setting);
    return result;
}
