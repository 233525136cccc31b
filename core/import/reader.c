#include "core/import/reader.h"

#include <string.h>

bool reader_try(Reader *reader, void (*work)(void *user), void *user) {
    jmp_buf outer;
    memcpy(outer, reader->escape, sizeof outer);
    if (setjmp(reader->escape)) {
        memcpy(reader->escape, outer, sizeof outer);
        return false;
    }
    work(user);
    memcpy(reader->escape, outer, sizeof outer);
    return true;
}

void reader_escape(Reader *reader) {
    longjmp(reader->escape, 1);
}

void reader_fail(Reader *reader, const char *place, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *message = arena_format_list(reader->arena, format, arguments);
    va_end(arguments);
    stage_error(reader->dump, reader->stage, place, reader->error, message);
    reader_escape(reader);
}
