// Lines, braces and names in CUDA.
#include "core/emit/cuda_writer.h"

#include <string.h>

#include "core/emit/names.h"

Name cuda_thread_variable(void) {
    return name_of("#thread");
}

static void write_line(CudaWriter *writer, const char *line, const char *ending) {
    PUSH(
        writer->arena, writer->lines,
        (OutputLine){arena_format(writer->arena, "%s%s", line, ending), writer->depth, writer->origin, NULL});
}

void cuda_line(CudaWriter *writer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    write_line(writer, arena_format_list(writer->arena, format, arguments), "");
    va_end(arguments);
}

void cuda_open(CudaWriter *writer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *line = arena_format_list(writer->arena, format, arguments);
    va_end(arguments);
    write_line(writer, line, *line == '{' ? "" : " {");
    writer->depth++;
}

void cuda_close(CudaWriter *writer) {
    writer->depth--;
    write_line(writer, "}", "");
}

void cuda_define(CudaWriter *writer, const char *type, const char *name, const char *value) {
    cuda_line(writer, "const %s %s = %s;", type, name, value);
    writer->lines.items[writer->lines.count - 1].defines = name;
}

bool cuda_open_if(CudaWriter *writer, Conditions conditions, const Scope *scope) {
    if (conditions.count)
        cuda_open(writer, "if (%s)", cuda_conditions(writer, conditions, scope));
    return conditions.count > 0;
}

void cuda_open_else(CudaWriter *writer) {
    writer->depth--;
    cuda_open(writer, "} else");
}

void cuda_open_for(CudaWriter *writer, const Statement *loop, const Scope *outer) {
    const char *name = cuda_name(writer, loop->name);
    Range range = scope_enter(writer->arena, outer, loop)->range;
    range.high = integer_max(range.high, index_range(loop->lower, outer).high);
    cuda_open(writer, "for (%s %s = %s; %s < %s; %s++)", cuda_index_type(range), name,
              cuda_index(writer, loop->lower, outer), name, cuda_index(writer, loop->upper, outer), name);
}

const char *cuda_name(CudaWriter *writer, Name name) {
    if (name == cuda_thread_variable())
        return "thread";
    if (strchr(name, '.')) // one of CUDA's own, which are unsigned
        return arena_format(writer->arena, "int(%s)", name);
    return cuda_identifier(writer->arena, name);
}

const char *cuda_fresh_name(CudaWriter *writer, Name stem, const char *suffix) {
    Name name = name_of(arena_format(writer->arena, "%s_%s", stem, suffix));
    for (int number = 2; names_contain(writer->taken, name); number++)
        name = name_of(arena_format(writer->arena, "%s_%s%d", stem, suffix, number));
    PUSH(writer->arena, writer->taken, name);
    return cuda_name(writer, name);
}

const char *cuda_stand_in(const CudaWriter *writer, const void *node) {
    for (int i = 0; i < writer->stand_ins.count; i++)
        if (writer->stand_ins.items[i].node == node)
            return writer->stand_ins.items[i].text;
    return NULL;
}
