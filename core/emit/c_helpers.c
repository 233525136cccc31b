// The small functions with which emitted C gets the kernel language's arithmetic, free of undefined
// behaviour.
#include <string.h>

#include "core/emit/c_writer.h"

enum {
    INTEGERS = 1 << TYPE_I8 | 1 << TYPE_I16 | 1 << TYPE_I32 | 1 << TYPE_I64,
    HALVES = 1 << TYPE_F16 | 1 << TYPE_BF16,
    REALS = 1 << TYPE_F32 | 1 << TYPE_F64,
};

// In a definition, @ is the helper's name, $ its type in C, and ` that type's bits. <stem> calls another
// helper of the same type, and <stem:f32> one for f32.
static const struct {
    const char *stem;
    int types;
    const char *definition;
} helpers[] = {
    {"add", INTEGERS, "$ @($ a, $ b) { return ($)((uint64_t)a + (uint64_t)b); }"},
    {"subtract", INTEGERS, "$ @($ a, $ b) { return ($)((uint64_t)a - (uint64_t)b); }"},
    {"multiply", INTEGERS, "$ @($ a, $ b) { return ($)((uint64_t)a * (uint64_t)b); }"},
    {"negate", INTEGERS, "$ @($ a) { return ($)-(uint64_t)a; }"},
    {"abs", INTEGERS, "$ @($ a) { return a < 0 ? <negate>(a) : a; }"},
    {"divide", INTEGERS, "$ @($ a, $ b) { return b == 0 ? 0 : b == -1 ? <negate>(a) : a / b; }"},
    {"min", INTEGERS, "$ @($ a, $ b) { return a < b ? a : b; }"},
    {"max", INTEGERS, "$ @($ a, $ b) { return a > b ? a : b; }"},
    {"floor_divide", INTEGERS, "$ @($ a, $ b) { return a / b - (a % b < 0); }"},
    {"floor_remainder", INTEGERS, "$ @($ a, $ b) { return a % b + (a % b < 0 ? b : 0); }"},
    {"saturate", INTEGERS,
     "$ @(double x) {\n"
     "    return x != x ? 0 : x <= INT`_MIN ? INT`_MIN : x >= -(double)INT`_MIN ? INT`_MAX : ($)x;\n"
     "}"},
    {"min", REALS,
     "$ @($ a, $ b) {\n"
     "    // A number beats a NaN, and -0 is below +0.\n"
     "    return (a < b) | (b != b) | ((a == b) & (copysign(1, a) < 0)) ? a : b;\n"
     "}"},
    {"max", REALS,
     "$ @($ a, $ b) {\n"
     "    // A number beats a NaN, and +0 is above -0.\n"
     "    return (a > b) | (b != b) | ((a == b) & (copysign(1, b) < 0)) ? a : b;\n"
     "}"},
    {"bits", 1 << TYPE_F32, "uint32_t @(float x) { return (union { float x; uint32_t bits; }){x}.bits; }"},
    {"from_bits", 1 << TYPE_F32,
     "float @(uint32_t bits) { return (union { uint32_t bits; float x; }){bits}.x; }"},
    {"tf32", 1 << TYPE_F32,
     "float @(float x) { return x != x ? x : <from_bits>((<bits>(x) + 0x1000) & ~0x1fffu); }"},
    {"from", 1 << TYPE_F16,
     "float @(uint16_t x) {\n"
     "    uint32_t rest = (uint32_t)(x & 0x7fff) << 13;\n"
     "    rest = rest >= 0x0f800000 ? rest | 0x7f800000 : <bits:f32>(<from_bits:f32>(rest) * 0x1p112f);\n"
     "    return <from_bits:f32>((uint32_t)(x & 0x8000) << 16 | rest);\n"
     "}"},
    {"to", 1 << TYPE_F16,
     "uint16_t @(float x) {\n"
     "    uint32_t sign = <bits:f32>(x) >> 16 & 0x8000, rest = <bits:f32>(x) & 0x7fffffff;\n"
     "    if (rest >= 0x47800000)\n"
     "        return (uint16_t)(sign | (rest > 0x7f800000 ? 0x7e00 : 0x7c00));\n"
     "    if (rest < 0x38800000) // subnormal: the addition does the rounding\n"
     "        return (uint16_t)(sign | (<bits:f32>(fabsf(x) + 0.5f) - 0x3f000000));\n"
     "    return (uint16_t)(sign | (rest - 0x38000000 + 0xfff + (rest >> 13 & 1)) >> 13);\n"
     "}"},
    {"from", 1 << TYPE_BF16, "float @(uint16_t x) { return <from_bits:f32>((uint32_t)x << 16); }"},
    {"to", 1 << TYPE_BF16,
     "uint16_t @(float x) {\n"
     "    return (uint16_t)(x != x ? 0x7fc0 : (<bits:f32>(x) + 0x7fff + (<bits:f32>(x) >> 16 & 1)) >> 16);\n"
     "}"},
    {"round", HALVES, "float @(float x) { return <from>(<to>(x)); }"},
    {"narrow", 1 << TYPE_F64,
     "float @(double x) {\n"
     "    // Rounds to odd, so that rounding again to 16 bits is the same as rounding once.\n"
     "    float near = (float)x;\n"
     "    return near == x || x != x ? near : <from_bits:f32>((<bits:f32>(near) - (fabs(near) > fabs(x))) | "
     "1);\n"
     "}"},
    {"narrow", 1 << TYPE_I64,
     "float @(int64_t x) {\n"
     "    // Rounds to odd, so that rounding again to 16 bits is the same as rounding once.\n"
     "    uint64_t digits = x < 0 ? -(uint64_t)x : (uint64_t)x;\n"
     "    float scale = x < 0 ? -1 : 1;\n"
     "    for (; digits >> 24; scale *= 2)\n"
     "        digits = digits >> 1 | (digits & 1);\n"
     "    return scale * (float)digits;\n"
     "}"},
};

static const char *expand(CWriter *writer, const char *definition, const char *name, Type type) {
    Text text = {.arena = writer->arena};
    for (const char *next = definition; *next; next++) {
        if (*next == '@') {
            text_append(&text, name);
        } else if (*next == '$') {
            text_append(&text, c_storage_type(type));
        } else if (*next == '`') {
            text_format(&text, "%d", 8 * type_size(type));
        } else if (*next == '<' && next[1] >= 'a' && next[1] <= 'z') {
            size_t length = strcspn(++next, ":>");
            const char *stem = arena_substring(writer->arena, next, length);
            text_append(&text, c_helper(writer, stem, next[length] == ':' ? TYPE_F32 : type));
            next += strcspn(next, ">");
        } else {
            text_append_bytes(&text, next, 1);
        }
    }
    return text_string(&text);
}

const char *c_helper(CWriter *writer, const char *stem, Type type) {
    Name name = name_of(arena_format(writer->arena, "%s_%s", stem, type_name(type)));
    if (names_contain(writer->defined, name))
        return name;
    PUSH(writer->arena, writer->defined, name);
    for (int i = 0; i < LENGTH(helpers); i++) {
        if (strcmp(helpers[i].stem, stem) == 0 && helpers[i].types & 1 << type) {
            const char *definition = expand(writer, helpers[i].definition, name, type);
            text_format(&writer->helpers, "static inline %s\n", definition);
        }
    }
    return name;
}
