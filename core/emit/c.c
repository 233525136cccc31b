// Statements, and the file round them, in C.
#include "core/emit/c.h"

#include <inttypes.h>

#include "core/emit/c_writer.h"

enum {
    MAX_STACK_BYTES = 256 * 1024, // for temporaries, well inside any thread's stack
    SMALL_BYTES = 4096, // a temporary this small may be a tile of registers, and gets as much stack again
    MAX_UNROLLED_STATEMENTS = 2048,

    ALIGNMENT = 64,
};

// Where a statement is being written.
typedef struct Place {
    const Scope *scope;
    int depth;
    int64_t stack_bytes; // taken by the temporaries in scope
    bool is_threaded;    // inside a loop with an OpenMP directive, where no threads may be started
    int *loop_count;     // of the loops written so far
    int origin;          // the IR line of the statement
} Place;

int poison_byte(Type type) {
    return type_is_float(type) ? 0xff : 0xa5;
}

bool loop_takes_range(const Statement *loop) {
    return loop->binding != BINDING_VECTOR && loop->binding != BINDING_UNROLL;
}

// The iterations of a `reduce` loop conflict, so they stay on one thread, in order.
static bool takes_threads(const Statement *statement) {
    return statement->kind == STATEMENT_LOOP && !statement->reduce &&
           (binding_is_block(statement->binding) || statement->binding == BINDING_PARALLEL);
}

static bool takes_vectors(const Statement *statement) {
    return statement->kind == STATEMENT_LOOP && !statement->reduce && statement->binding == BINDING_VECTOR;
}

static bool starts_threads(Block block) {
    for (int i = 0; i < block.count; i++) {
        const Statement *statement = block.items[i];
        if (takes_threads(statement) || (!takes_vectors(statement) && (starts_threads(statement->body) ||
                                                                       starts_threads(statement->otherwise))))
            return true;
    }
    return false;
}

bool c_is_parallel(const Program *program, COptions options) {
    return !options.sequential && starts_threads(program->body);
}

// Gives an origin to the lines of the body that have none yet.
static void trace(CWriter *writer, int origin) {
    for (; writer->traced < writer->body.length; writer->traced++)
        if (writer->body.bytes[writer->traced] == '\n')
            PUSH(writer->arena, writer->origins, origin);
}

__attribute__((format(printf, 3, 4))) static void write_line(CWriter *writer, Place place, const char *format,
                                                             ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *line = arena_format_list(writer->arena, format, arguments);
    va_end(arguments);
    trace(writer, 0);
    text_format(&writer->body, "%*s%s\n", 4 * place.depth, "", line);
    trace(writer, place.origin);
}

// How many loops, from this one in, can share out their iterations as one.
static int collapsible_depth(Arena *arena, const Statement *loop) {
    Names outer = {0};
    for (;; loop = loop->body.items[0]) {
        PUSH(arena, outer, loop->name);
        const Statement *inner = loop->body.count == 1 ? loop->body.items[0] : NULL;
        if (!inner || !takes_threads(inner) || index_uses_any(inner->lower, outer) ||
            index_uses_any(inner->upper, outer))
            return outer.count;
    }
}

static int64_t unrolled_size(Block block);

// How many copies of its body a loop is to have. Past a limit, unrolling only slows the compiler.
static int64_t unroll_count(const Statement *loop, int64_t body_size) {
    if (loop->kind != STATEMENT_LOOP || loop->binding != BINDING_UNROLL)
        return 1;
    int64_t count = loop->unroll_factor ? loop->unroll_factor : loop_extent(loop);
    return count > 1 && integer_multiply(count, body_size) <= MAX_UNROLLED_STATEMENTS ? count : 1;
}

static int64_t unrolled_size(Block block) {
    int64_t size = 0;
    for (int i = 0; i < block.count; i++) {
        int64_t inner = unrolled_size(block.items[i]->body) + unrolled_size(block.items[i]->otherwise);
        size += (block.items[i]->kind == STATEMENT_ASSIGN) + unroll_count(block.items[i], inner) * inner;
    }
    return integer_max(size, block.count > 0);
}

// Returns whether it wrote an OpenMP directive.
static bool write_directive(CWriter *writer, const Statement *loop, Place place) {
    if (takes_threads(loop) && !place.is_threaded) {
        int depth = collapsible_depth(writer->arena, loop);
        write_line(writer, place, "#pragma omp parallel for%s",
                   depth > 1 ? arena_format(writer->arena, " collapse(%d)", depth) : "");
        return true;
    }
    if (takes_vectors(loop)) {
        write_line(writer, place, "#pragma omp simd");
        return true;
    }
    int64_t copies = loop->binding == BINDING_UNROLL ? unroll_count(loop, unrolled_size(loop->body)) : 1;
    if (copies > 1)
        write_line(writer, place, "#pragma GCC unroll %" PRId64, copies);
    return false;
}

static void write_block(CWriter *writer, Block block, Place place);

static void write_body(CWriter *writer, Block body, Place place, const Scope *scope) {
    place.scope = scope;
    place.depth++;
    write_block(writer, body, place);
}

static void write_loop(CWriter *writer, const Statement *loop, Place place) {
    Arena *arena = writer->arena;
    bool fits = c_index_fits_int(loop->lower, place.scope) && c_index_fits_int(loop->upper, place.scope);
    const char *name = c_name(arena, loop->name), *lower = c_index(writer, loop->lower, place.scope),
               *upper = c_index(writer, loop->upper, place.scope);
    int number = (*place.loop_count)++;
    if (writer->options.ranged && loop_takes_range(loop)) {
        Type type = fits ? TYPE_I32 : TYPE_I64;
        lower = arena_format(arena, "%s(%s, ranges[%d][0])", c_helper(writer, "max", type), lower, number);
        upper =
            arena_format(arena, "%s(%s, ranges[%d][1] + 1)", c_helper(writer, "min", type), upper, number);
    }
    if (!writer->options.sequential)
        place.is_threaded |= write_directive(writer, loop, place);
    write_line(writer, place, "for (%s %s = %s; %s < %s; %s++) {%s%s", fits ? "int" : "int64_t", name, lower,
               name, upper, name, binding_is_gpu(loop->binding) ? " // " : "",
               binding_is_gpu(loop->binding) ? binding_name(loop->binding) : "");
    write_body(writer, loop->body, place, scope_enter(arena, place.scope, loop));
    write_line(writer, place, "}");
}

static void write_if(CWriter *writer, const Statement *branch, Place place) {
    write_line(writer, place, "if (%s) {", c_conditions(writer, branch->conditions, place.scope));
    write_body(writer, branch->body, place, place.scope);
    if (branch->otherwise.count) {
        write_line(writer, place, "} else {");
        write_body(writer, branch->otherwise, place, place.scope);
    }
    write_line(writer, place, "}");
}

static void write_once(CWriter *writer, const Statement *once, Place place) {
    if (writer->options.hosted)
        write_line(writer, place, "paused -= now();");
    write_line(writer, place, "{ // once: this depends only on constants");
    write_body(writer, once->body, place, place.scope);
    write_line(writer, place, "}");
    if (writer->options.hosted)
        write_line(writer, place, "paused += now();");
}

// Temporaries keep their padding, which on a CPU moves rows to other cache sets.
static int64_t stored_extent(const Buffer *buffer, int dimension) {
    bool is_padded = buffer->role == ROLE_TEMPORARY && dimension == buffer->rank - 1;
    return buffer->shape[dimension] + (is_padded ? buffer->padding : 0);
}

static int64_t stored_bytes(const Buffer *buffer) {
    int64_t bytes = type_size(buffer->type);
    for (int i = 0; i < buffer->rank; i++)
        bytes = integer_multiply(bytes, stored_extent(buffer, i));
    return bytes;
}

static const char *dimensions(Arena *arena, const Buffer *buffer, int first) {
    Text text = {.arena = arena};
    for (int i = first; i < buffer->rank; i++)
        text_format(&text, "[%" PRId64 "]", stored_extent(buffer, i));
    return text_string(&text);
}

// glibc's aligned_alloc does not reuse a large block that has just been freed, so a kernel that called it
// would fault in fresh pages on every run.
static void define_allocate(CWriter *writer) {
    if (names_contain(writer->defined, name_of("allocate")))
        return;
    PUSH(writer->arena, writer->defined, name_of("allocate"));
    text_format(&writer->helpers,
                "static inline void *allocate(size_t bytes) {\n"
                "    char *block = malloc(bytes + %d);\n"
                "    if (!block)\n"
                "        abort();\n"
                "    void **aligned = (void **)(block + %d - (uintptr_t)block %% %d);\n"
                "    aligned[-1] = block;\n"
                "    return aligned;\n"
                "}\n"
                "static inline void release(void *memory) { free(((void **)memory)[-1]); }\n",
                ALIGNMENT, ALIGNMENT, ALIGNMENT);
}

// Returns whether the buffer is on the heap.
static bool write_declaration(CWriter *writer, const Buffer *buffer, Place *place) {
    Arena *arena = writer->arena;
    const char *name = c_name(arena, buffer->name), *type = c_storage_type(buffer->type);
    int64_t bytes = stored_bytes(buffer);
    int64_t allowance = bytes <= SMALL_BYTES ? 2 * MAX_STACK_BYTES : MAX_STACK_BYTES;
    bool is_on_heap = bytes > ALIGNMENT && place->stack_bytes + bytes > allowance;
    if (is_on_heap) {
        define_allocate(writer);
        write_line(writer, *place, "%s %s%s = allocate(%" PRId64 ");", type,
                   arena_format(arena, buffer->rank > 1 ? "(*restrict %s)" : "*restrict %s", name),
                   dimensions(arena, buffer, 1), bytes);
    } else {
        place->stack_bytes += bytes;
        write_line(writer, *place, "%s%s %s%s;",
                   bytes >= ALIGNMENT ? arena_format(arena, "_Alignas(%d) ", ALIGNMENT) : "", type, name,
                   dimensions(arena, buffer, 0));
    }
    if (writer->options.poisoned)
        write_line(writer, *place, "memset(%s%s, %#x, %" PRId64 ");", buffer->rank ? "" : "&", name,
                   (unsigned)poison_byte(buffer->type), bytes);
    return is_on_heap;
}

static void write_block(CWriter *writer, Block block, Place place) {
    Names allocated = {0};
    for (int i = 0; i < block.count; i++) {
        const Statement *statement = block.items[i];
        place.origin = listing_line_of(writer->listing, statement);
        if (statement->kind == STATEMENT_LOOP)
            write_loop(writer, statement, place);
        else if (statement->kind == STATEMENT_IF)
            write_if(writer, statement, place);
        else if (statement->kind == STATEMENT_ONCE)
            write_once(writer, statement, place);
        else if (statement->kind == STATEMENT_ASSIGN)
            write_line(writer, place, "%s;", c_assignment(writer, statement, place.scope));
        else if (statement->kind == STATEMENT_BUFFER && write_declaration(writer, statement->buffer, &place))
            PUSH(writer->arena, allocated, statement->buffer->name);
    }
    place.origin = 0;
    while (allocated.count)
        write_line(writer, place, "release(%s);", c_name(writer->arena, allocated.items[--allocated.count]));
}

static bool is_passed_by_value(const Buffer *parameter) {
    return parameter->rank == 0 && !buffer_is_output(parameter);
}

static const char *parameter_list(CWriter *writer) {
    Arena *arena = writer->arena;
    Text text = {.arena = arena};
    for (int i = 0; i < writer->program->parameters.count; i++) {
        const Buffer *parameter = writer->program->parameters.items[i];
        bool is_read_only = parameter->rank && !buffer_is_output(parameter);
        text_format(&text, "%s\n    %s%s %s", i ? "," : "", is_read_only ? "const " : "",
                    c_storage_type(parameter->type), c_name(arena, parameter->name));
        if (!is_passed_by_value(parameter))
            text_format(&text, "[restrict %" PRId64 "]%s", parameter->rank ? parameter->shape[0] : 1,
                        dimensions(arena, parameter, 1));
    }
    if (writer->options.hosted)
        text_join(&text, ",", "\n    const int64_t ranges[restrict][2], double (*now)(void)");
    return text.length ? text_string(&text) : "void";
}

static void write_entry(CWriter *writer) {
    text_append(&writer->body,
                "\ndouble " C_ENTRY_NAME "(void *const *arrays, const void *ranges, double (*now)(void)) {\n"
                "    return kernel(");
    for (int i = 0; i < writer->program->parameters.count; i++) {
        const Buffer *parameter = writer->program->parameters.items[i];
        if (is_passed_by_value(parameter))
            text_format(&writer->body, "*(%s *)", c_storage_type(parameter->type));
        text_format(&writer->body, "arrays[%d], ", i);
    }
    text_append(&writer->body, "ranges, now);\n}\n");
}

static CSource write_file(Arena *arena, const Program *program, COptions options, Listing listing) {
    CWriter writer = {
        arena, program, options, .helpers = {.arena = arena}, .body = {.arena = arena}, .listing = listing};
    int loop_count = 0;
    Place top = {.depth = 1, .loop_count = &loop_count};
    if (options.hosted) {
        text_format(&writer.body, "static double kernel(%s) {\n    double paused = 0;\n",
                    parameter_list(&writer));
        write_block(&writer, program->body, top);
        text_append(&writer.body, "    return paused;\n}\n");
        write_entry(&writer);
    } else {
        text_format(&writer.body, "void %s(%s) {\n", c_function_name(arena, program->name),
                    parameter_list(&writer));
        write_block(&writer, program->body, top);
        text_append(&writer.body, "}\n");
    }
    trace(&writer, 0);
    const char *preamble = arena_format(
        arena,
        "// The kernel %s, from loopwright. For the same result to the last bit, build it with\n"
        "//   cc -std=c11 -O3 -march=native -ffp-contract=off -fopenmp\n"
        "#include <math.h>\n#include <stdint.h>\n#include <stdlib.h>\n#include <string.h>\n\n%s%s",
        program->name, text_string(&writer.helpers), writer.helpers.length ? "\n" : "");
    CSource source = {.text = arena_format(arena, "%s%s", preamble, text_string(&writer.body))};
    for (const char *byte = preamble; *byte; byte++)
        if (*byte == '\n')
            PUSH(arena, source.origins, 0);
    for (int i = 0; i < writer.origins.count; i++)
        PUSH(arena, source.origins, writer.origins.items[i]);
    return source;
}

const char *emit_c(Arena *arena, const Program *program, COptions options) {
    return write_file(arena, program, options, (Listing){0}).text;
}

CSource emit_c_source(Arena *arena, const Program *program, COptions options) {
    return write_file(arena, program, options, program_listing(arena, program));
}
