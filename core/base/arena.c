#include "core/base/arena.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SMALLEST_CHUNK = 4096, LARGEST_CHUNK = 65536 };

struct ArenaChunk {
    ArenaChunk *previous;
    size_t used, capacity;
    alignas(max_align_t) unsigned char bytes[];
};

static void add_chunk(Arena *arena, size_t size) {
    size_t capacity = arena->total_bytes < SMALLEST_CHUNK ? SMALLEST_CHUNK : arena->total_bytes;
    capacity = capacity > LARGEST_CHUNK ? LARGEST_CHUNK : capacity;
    capacity = capacity < size ? size : capacity;
    ArenaChunk *chunk = malloc(sizeof *chunk + capacity);
    if (!chunk)
        abort();
    *chunk = (ArenaChunk){.previous = arena->chunk, .capacity = capacity};
    arena->chunk = chunk;
    arena->total_bytes += capacity;
}

void *arena_allocate(Arena *arena, size_t size) {
    size = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (!arena->chunk || arena->chunk->capacity - arena->chunk->used < size)
        add_chunk(arena, size);
    void *memory = arena->chunk->bytes + arena->chunk->used;
    arena->chunk->used += size;
    return memset(memory, 0, size);
}

void *arena_copy(Arena *arena, const void *source, size_t size, size_t new_size) {
    void *copy = arena_allocate(arena, new_size);
    return size && source ? memcpy(copy, source, size) : copy;
}

char *arena_string(Arena *arena, const char *string) {
    return arena_substring(arena, string, strlen(string));
}

char *arena_substring(Arena *arena, const char *string, size_t length) {
    return arena_copy(arena, string, length, length + 1);
}

char *arena_format_list(Arena *arena, const char *format, va_list arguments) {
    va_list measured;
    va_copy(measured, arguments);
    int length = vsnprintf(NULL, 0, format, measured);
    va_end(measured);
    size_t size = length < 0 ? 1 : (size_t)length + 1;
    char *string = arena_allocate(arena, size);
    vsnprintf(string, size, format, arguments);
    return string;
}

char *arena_format(Arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *string = arena_format_list(arena, format, arguments);
    va_end(arguments);
    return string;
}

ArenaMark arena_mark(const Arena *arena) {
    return (ArenaMark){arena->chunk, arena->chunk ? arena->chunk->used : 0};
}

void arena_rewind(Arena *arena, ArenaMark mark) {
    while (arena->chunk && arena->chunk != mark.chunk) {
        ArenaChunk *chunk = arena->chunk;
        arena->chunk = chunk->previous;
        arena->total_bytes -= chunk->capacity;
        free(chunk);
    }
    if (arena->chunk)
        arena->chunk->used = mark.used;
}

void arena_release(Arena *arena) {
    arena_rewind(arena, (ArenaMark){0});
}

void *list_reserve(Arena *arena, void *items, int count, int *capacity, size_t item_size) {
    if (items && count < *capacity)
        return items;
    *capacity = count < 2 ? 4 : 2 * count;
    return arena_copy(arena, items, (size_t)count * item_size, (size_t)*capacity * item_size);
}
