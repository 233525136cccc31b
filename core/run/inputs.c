#include "core/run/inputs.h"

#include <string.h>

#include "core/emit/c.h"

// SplitMix64, by Steele, Lea and Flood.
uint64_t random_bits(uint64_t seed, uint64_t n) {
    uint64_t bits = seed + (n + 1) * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

const char *distribution_name(Distribution distribution) {
    static const char *const names[] = {"small integers", "random values", "positive random values"};
    return names[distribution];
}

void **arrays_allocate(Task *task, const Program *program) {
    void **arrays = NEW_ARRAY(task->arena, void *, program->parameters.count);
    for (int i = 0; i < program->parameters.count; i++) {
        // A GPU's arrays are whole words, and are copied whole.
        arrays[i] = task_allocate(task, round_up(buffer_bytes(program->parameters.items[i]), 4));
        if (!arrays[i])
            return NULL;
    }
    return arrays;
}

static int64_t draw_integer(Type type, Distribution distribution, uint64_t bits) {
    if (distribution == DISTRIBUTION_REALS)
        return (int64_t)bits >> (type == TYPE_I8 ? 56 : 53);
    int64_t sign = distribution == DISTRIBUTION_INTEGERS ? 1 - (int64_t)(bits >> 1 & 2) : 1;
    return sign * (1 + (int64_t)(bits & 3));
}

static double draw_real(Type type, Distribution distribution, uint64_t bits) {
    if (distribution == DISTRIBUTION_INTEGERS)
        return (double)draw_integer(type, distribution, bits);
    if (distribution == DISTRIBUTION_REALS)
        return (double)(int64_t)bits * 0x1p-63;
    double above_one = 1 + (double)(int64_t)(bits >> 1) * 0x1p-63;
    return bits & 1 ? above_one : 1 / above_one;
}

static void fill_run(const Buffer *buffer, char *array, int64_t start, int64_t count, Draw draw) {
    Type type = buffer->type;
    size_t size = (size_t)type_size(type);
    if (buffer->role == ROLE_OUT) {
        memset(array + (size_t)start * size, poison_byte(type), (size_t)count * size);
    } else if (buffer->value_count) {
        for (int64_t i = start; i < start + count; i++)
            element_write(type, array, i, buffer->values[buffer->value_count == 1 ? 0 : i]);
    } else if (type_is_float(type)) {
        for (int64_t i = start; i < start + count; i++)
            element_write_cut(type, array, i,
                              draw_real(type, draw.distribution, random_bits(draw.seed, (uint64_t)i)));
    } else {
        for (int64_t i = start; i < start + count; i++) {
            int64_t integer = draw_integer(type, draw.distribution, random_bits(draw.seed, (uint64_t)i));
            element_write(type, array, i, (Literal){.is_integer = true, .integer = integer});
        }
    }
}

void array_fill(const Program *program, void *const *arrays, int position, const Box *box, Draw draw) {
    const Buffer *buffer = program->parameters.items[position];
    draw.seed = random_bits(random_bits(draw.seed, draw.distribution), (uint64_t)position);
    int64_t count = box_elements(box), run = box_run_length(box, buffer);
    for (int64_t n = 0; n < count; n += run)
        fill_run(buffer, arrays[position], box_position(box, buffer, n), run, draw);
}

void arrays_fill(const Program *program, void *const *arrays, bool outputs, Draw draw) {
    for (int i = 0; i < program->parameters.count; i++) {
        Box box = box_whole(program->parameters.items[i]);
        if (buffer_is_output(program->parameters.items[i]) == outputs)
            array_fill(program, arrays, i, &box, draw);
    }
}
