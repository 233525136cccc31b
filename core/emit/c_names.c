// Keeps the user's names clear of C's.
#include <ctype.h>
#include <string.h>

#include "core/emit/c_writer.h"

static const char escape[] = "user_";

// Each list has a space before and after every word.
static const char reserved_words[] =
    " alignas alignof asm auto bool break case char const constexpr continue default do double else enum "
    "extern false float for goto if inline int long nullptr register restrict return short signed sizeof "
    "static static_assert struct switch thread_local true typedef typeof union unsigned void volatile "
    "while NAN NULL INFINITY MAXFLOAT math_errhandling errno linux unix i386 exp expf log logf sqrt sqrtf "
    "tanh tanhf floor floorf fabs fabsf fma fmaf copysign memcpy memset malloc free abort allocate "
    "release ranges now paused ";

// Declared by the headers that are included, or built into compilers; also with a final f or l.
static const char library_functions[] =
    " main abs acos acosh asin asinh atan atan2 atanh atexit atof atoi atol atoll bsearch calloc cbrt ceil "
    "copysign cos cosh div erf erfc exit exp exp2 expm1 fabs fdim floor fma fmax fmin fmod fpclassify "
    "frexp gamma getenv hypot ilogb index isfinite isinf isnan isnormal j0 j1 jn labs ldexp ldiv lgamma "
    "llabs lldiv llrint llround log log10 log1p log2 logb lrint lround memchr memcmp memmove modf nan "
    "nearbyint nextafter nexttoward pow printf qsort rand random realloc remainder remquo rint round "
    "scalb scalbln scalbn select sin sinh sqrt srand strcat strchr strcmp strcpy strlen strstr strtod "
    "strtof strtok strtol system tan tanh tgamma trunc y0 y1 yn ";

static bool is_listed(Arena *arena, const char *list, const char *name, size_t length) {
    return strstr(list, arena_format(arena, " %.*s ", (int)length, name)) != NULL;
}

// Like INT32_MAX, FP_NAN and M_PI.
static bool looks_like_macro(const char *name) {
    const char *underscore = strchr(name, '_');
    if (!underscore || !isupper((unsigned char)underscore[1]))
        return false;
    while (*name && !islower((unsigned char)*name))
        name++;
    return !*name;
}

// Like size_t and add_i32.
static bool looks_like_type_or_helper(const char *name) {
    const char *underscore = strrchr(name, '_');
    Type type;
    return underscore && islower((unsigned char)name[0]) &&
           (strcmp(underscore, "_t") == 0 || type_from_name(underscore + 1, &type));
}

const char *c_name(Arena *arena, Name name) {
    bool is_taken = name[0] == '_' || strncmp(name, escape, strlen(escape)) == 0 || looks_like_macro(name) ||
                    looks_like_type_or_helper(name) || is_listed(arena, reserved_words, name, strlen(name));
    return is_taken ? arena_format(arena, "%s%s", escape, name) : name;
}

const char *c_function_name(Arena *arena, Name name) {
    size_t length = strlen(name);
    bool is_taken = is_listed(arena, library_functions, name, length) ||
                    (strchr("fl", name[length - 1]) && is_listed(arena, library_functions, name, length - 1));
    return is_taken ? arena_format(arena, "%s%s", escape, name) : c_name(arena, name);
}

const char *c_storage_type(Type type) {
    static const char *const types[TYPE_COUNT] = {
        [TYPE_I8] = "int8_t",    [TYPE_I16] = "int16_t",   [TYPE_I32] = "int32_t", [TYPE_I64] = "int64_t",
        [TYPE_F16] = "uint16_t", [TYPE_BF16] = "uint16_t", [TYPE_F32] = "float",   [TYPE_F64] = "double",
    };
    return types[type];
}
