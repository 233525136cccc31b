// eval: Lua lists to arrays, and back.
#include <inttypes.h>

#include "core/run/array.h"
#include "lua/run_commands.h"

// A Lua list takes 16 bytes an element.
enum { MAX_ELEMENTS = 1 << 26 };

static bool is_given_by_caller(const Buffer *parameter) {
    return parameter->role != ROLE_OUT && !parameter->value_count;
}

static const char *input_names(Arena *arena, const Program *program) {
    Names names = {0};
    for (int i = 0; i < program->parameters.count; i++)
        if (is_given_by_caller(program->parameters.items[i]))
            PUSH(arena, names, program->parameters.items[i]->name);
    return names.count ? names_joined(arena, names) : "none";
}

static bool check_names(Invocation *call, const Program *program) {
    lua_State *lua = call->lua;
    for (lua_pushnil(lua); lua_next(lua, 1); lua_pop(lua, 1)) {
        const char *key = lua_type(lua, -2) == LUA_TSTRING ? lua_tostring(lua, -2) : NULL;
        const Buffer *buffer = key ? program_buffer(program, name_of(key)) : NULL;
        if (buffer && buffer->role != ROLE_TEMPORARY && is_given_by_caller(buffer))
            continue;
        if (key)
            command_fail(call, "`%.60s` is not an input; the inputs are: %s", key,
                         input_names(call->arena, program));
        else
            command_fail(call, "inputs go by name, as in {X={1, 2}}; they are: %s",
                         input_names(call->arena, program));
        return false;
    }
    return true;
}

// Takes the value on top of the stack.
static bool read_element(Invocation *call, const Buffer *buffer, void *elements, int64_t position) {
    lua_State *lua = call->lua;
    Literal number = {.is_integer = true};
    int is_whole = 0;
    const char *problem = NULL;
    if (lua_type(lua, -1) != LUA_TNUMBER) {
        problem = lua_istable(lua, -1)
                      ? "a table, but an array is one flat list, row after row"
                      : arena_format(call->arena, "a %s, not a number", luaL_typename(lua, -1));
    } else if (type_is_float(buffer->type) && !lua_isinteger(lua, -1)) {
        number = (Literal){.real = lua_tonumber(lua, -1)};
    } else {
        number.integer = lua_tointegerx(lua, -1, &is_whole);
        if (!is_whole ||
            (!type_is_float(buffer->type) && type_wrap(buffer->type, number.integer) != number.integer))
            problem = arena_format(call->arena, "%.17g, which is no %s", lua_tonumber(lua, -1),
                                   type_name(buffer->type));
    }
    lua_pop(lua, 1);
    if (problem)
        command_fail(call, "%s, item %" PRId64 " of its list, is %s",
                     element_name(call->arena, buffer, position), position + 1, problem);
    else
        element_write(buffer->type, elements, position, number);
    return !problem;
}

static bool read_input(Invocation *call, const Buffer *buffer, Blob *blob) {
    lua_State *lua = call->lua;
    int64_t count = buffer_elements(buffer);
    lua_pushstring(lua, buffer->name);
    int kind = lua_rawget(lua, 1);
    bool is_scalar = kind == LUA_TNUMBER && buffer->rank == 0;
    if (!is_scalar && (kind != LUA_TTABLE || (int64_t)lua_rawlen(lua, -1) != count)) {
        const char *given = kind == LUA_TNIL ? "is missing"
                            : kind == LUA_TTABLE
                                ? arena_format(call->arena, "has %zu", (size_t)lua_rawlen(lua, -1))
                                : arena_format(call->arena, "is a %s", luaL_typename(lua, -1));
        if (buffer->rank)
            command_fail(call, "%s needs a flat list of %" PRId64 " numbers, but %s", buffer->name, count,
                         given);
        else
            command_fail(call, "%s needs a number, but %s", buffer->name, given);
        return false;
    }
    void *elements = arena_allocate(call->arena, (size_t)buffer_bytes(buffer));
    *blob = (Blob){elements, (size_t)buffer_bytes(buffer)};
    if (is_scalar)
        return read_element(call, buffer, elements, 0);
    for (int64_t i = 0; i < count; i++) {
        lua_rawgeti(lua, -1, i + 1);
        if (!read_element(call, buffer, elements, i))
            return false;
    }
    lua_pop(lua, 1);
    return true;
}

static void push_element(lua_State *lua, Literal element) {
    if (element.is_integer)
        lua_pushinteger(lua, element.integer);
    else
        lua_pushnumber(lua, element.real);
}

static void push_output(lua_State *lua, const Buffer *buffer, const void *elements) {
    if (buffer->rank == 0) {
        push_element(lua, element_read(buffer->type, elements, 0));
        return;
    }
    int64_t count = buffer_elements(buffer);
    lua_createtable(lua, (int)count, 0);
    for (int64_t i = 0; i < count; i++) {
        push_element(lua, element_read(buffer->type, elements, i));
        lua_rawseti(lua, -2, i + 1);
    }
}

int run_eval(Invocation *call) {
    lua_State *lua = call->lua;
    Job job;
    if (call->count == 0 || lua_isnil(lua, 1)) {
        lua_newtable(lua);
        lua_insert(lua, 1);
    }
    if (!lua_istable(lua, 1))
        return command_fail(call, "the inputs must be a table of lists by name, as in {X={1, 2}}");
    if (!command_job(call, &job) || !check_names(call, job.program))
        return COMMAND_FAILED;
    Buffers parameters = job.program->parameters;
    Blobs inputs = {0}, outputs;
    for (int i = 0; i < parameters.count; i++) {
        const Buffer *parameter = parameters.items[i];
        Blob blob = {"", 0};
        if (buffer_elements(parameter) > MAX_ELEMENTS)
            return command_fail(call, "%s has more than %d elements, too many for a Lua list; try check()",
                                parameter->name, MAX_ELEMENTS);
        if (is_given_by_caller(parameter) && !read_input(call, parameter, &blob))
            return COMMAND_FAILED;
        PUSH(call->arena, inputs, blob);
    }
    if (!runner_evaluate(call->session->runner, call->arena, &job, inputs, &outputs, call->error))
        return COMMAND_FAILED;
    lua_newtable(lua);
    for (int i = 0; i < parameters.count; i++) {
        if (buffer_is_output(parameters.items[i])) {
            push_output(lua, parameters.items[i], outputs.items[i].bytes);
            lua_setfield(lua, -2, parameters.items[i]->name);
        }
    }
    return 1;
}
