#include "core/base/encoding.h"

#include <iconv.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

// A string of `*length` bytes in UTF-8. UTF-16 is converted as far as it is sound.
static char *as_utf8(Arena *arena, const char *bytes, size_t *length) {
    bool is_wide = *length >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0);
    iconv_t converter = is_wide ? iconv_open("UTF-8", "UTF-16") : NULL;
    if (!is_wide || (intptr_t)converter == -1)
        return arena_copy(arena, bytes, *length, *length + 1);
    size_t room = 2 * *length;
    char *text = arena_allocate(arena, room + 1), *from = (char *)bytes, *to = text;
    iconv(converter, &from, length, &to, &room);
    iconv_close(converter);
    *length = (size_t)(to - text);
    return text;
}

const char *plain_text(Arena *arena, const char *bytes, size_t length) {
    char *text = as_utf8(arena, bytes, &length), *to = text;
    for (const char *at = text, *end = text + length; at < end; at++) {
        unsigned char byte = (unsigned char)*at;
        if ((byte >= ' ' && byte < 127) || byte == '\n' || byte == '\t') {
            *to++ = *at;
        } else if (byte == '\r') {
            at += at[1] == '\r' && at[2] == '\n';
            at += at[1] == '\n';
            *to++ = '\n';
        } else if (byte == '\033' && at[1] == '[') {
            at += 2 + strspn(at + 2, "0123456789;");
        } else if (strncmp(at, "\xc2\xa0", 2) == 0) {
            at++;
            *to++ = ' ';
        } else if (strncmp(at, "\xef\xbb\xbf", 3) == 0 || strncmp(at, "\xe2\x80\x8b", 3) == 0) {
            at += 2;
        } else if (byte != '\f' && !(byte == '\032' && at + 1 == end)) {
            *to++ = (char)(byte > 127 ? *at : '?');
        }
    }
    *to = '\0';
    return text;
}
