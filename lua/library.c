#include "lua/library.h"

#include <locale.h>
#include <lualib.h>
#include <string.h>

#include "core/base/interrupt.h"
#include "lua/embedded.h"
#include "lua/native_services.h"
#include "lua/sweep.h"
#include "lua/trust.h"

#define GLOBALS_KEY "loopwright.globals"

Session *session_of(lua_State *lua) {
    return *(Session **)lua_getextraspace(lua);
}

void library_push_globals(lua_State *lua) {
    lua_getfield(lua, LUA_REGISTRYINDEX, GLOBALS_KEY);
}

void library_push_function(lua_State *lua, const char *module, const char *name) {
    library_push_globals(lua);
    lua_getfield(lua, -1, "require");
    lua_pushfstring(lua, "loopwright.%s", module);
    lua_call(lua, 1, 1);
    lua_getfield(lua, -1, name);
    lua_replace(lua, -3);
    lua_pop(lua, 1);
}

// There, and only there, the collector does not answer.
void library_refuse_finalizer(lua_State *lua, const char *command) {
    if (lua_gc(lua, LUA_GCISRUNNING) < 0)
        luaL_error(lua, "%s cannot be called from a __gc handler", command);
}

static int call_explain(lua_State *lua) {
    library_push_function(lua, "hints", "explain");
    lua_insert(lua, 1);
    lua_call(lua, 1, 1);
    return 1;
}

int library_explain(lua_State *lua) {
    if (lua_type(lua, 1) != LUA_TSTRING || interrupt_requested())
        return 1;
    lua_pushcfunction(lua, call_explain);
    lua_pushvalue(lua, 1);
    if (lua_pcall(lua, 1, 1, 0) != LUA_OK)
        lua_settop(lua, 1);
    return 1;
}

// Replacements for Lua's own functions

static int finish_pcall(lua_State *lua, int status, lua_KContext context) {
    (void)context;
    bool succeeded = status == LUA_OK || status == LUA_YIELD;
    if (!succeeded && interrupt_requested())
        return lua_error(lua);
    luaL_checkstack(lua, 1, NULL);
    lua_pushboolean(lua, succeeded);
    lua_replace(lua, 1);
    return lua_gettop(lua);
}

// Caught errors get the same hints as those that reach the user, and Ctrl-C cannot be caught.
static int explaining_pcall(lua_State *lua) {
    luaL_checkany(lua, 1);
    lua_pushcfunction(lua, library_explain);
    lua_insert(lua, 1);
    return finish_pcall(lua, lua_pcallk(lua, lua_gettop(lua) - 2, LUA_MULTRET, 1, 0, finish_pcall), 0);
}

static int print_to_host(lua_State *lua) {
    int count = lua_gettop(lua);
    luaL_Buffer line;
    luaL_buffinit(lua, &line);
    for (int i = 1; i <= count; i++) {
        if (i > 1)
            luaL_addchar(&line, '\t');
        luaL_tolstring(lua, i, NULL);
        luaL_addvalue(&line);
    }
    const Host *host = &session_of(lua)->host;
    host->print(host->user, OUTPUT_PLAIN, luaL_buffaddr(&line), luaL_bufflen(&line));
    return 0;
}

// Only dates follow a locale. Numbers, letters and their order must be the same in every session.
static int set_locale_of_dates(lua_State *lua) {
    static const char *const categories[] = {"all", "time", "collate", "ctype", "monetary", "numeric", NULL};
    const char *wanted = luaL_optstring(lua, 1, NULL);
    bool covers_dates = luaL_checkoption(lua, 2, "all", categories) < 2;
    const char *before = lua_pushstring(lua, setlocale(LC_TIME, NULL));
    lua_pushstring(lua, wanted || covers_dates ? setlocale(LC_TIME, wanted) : "C");
    if (!covers_dates)
        setlocale(LC_TIME, before);
    return 1;
}

// The module loopwright.native, which lua/library/loopwright.lua wraps and documents

static int report(lua_State *lua) {
    OutputKind kind = lua_toboolean(lua, 2) ? OUTPUT_WARNING : OUTPUT_REPORT;
    session_print(session_of(lua), kind, luaL_checkstring(lua, 1));
    return 0;
}

static int list_files(lua_State *lua) {
    lua_newtable(lua);
    for (const EmbeddedFile *file = embedded_files; file->path; file++) {
        lua_pushlstring(lua, file->text, file->length);
        lua_setfield(lua, -2, file->path);
    }
    return 1;
}

static int closest(lua_State *lua) {
    const char *spelling = luaL_checkstring(lua, 1);
    luaL_checktype(lua, 2, LUA_TTABLE);
    int total = (int)lua_rawlen(lua, 2), count = 0;
    const char **candidates = lua_newuserdatauv(lua, sizeof *candidates * (size_t)total, 0);
    for (int i = 1; i <= total; i++, lua_pop(lua, 1))
        if (lua_rawgeti(lua, 2, i) == LUA_TSTRING)
            candidates[count++] = lua_tostring(lua, -1);
    lua_pushstring(lua, closest_spelling(spelling, candidates, count));
    return 1;
}

static int open_native(lua_State *lua) {
    static const luaL_Reg functions[] = {{"define", commands_define},
                                         {"commands", commands_describe},
                                         {"override", load_override_sizes},
                                         {"load", load_library_kernel},
                                         {"report", report},
                                         {"files", list_files},
                                         {"closest", closest},
                                         {0}};
    lua_newtable(lua);
    luaL_setfuncs(lua, functions, 0);
    luaL_setfuncs(lua, native_services, 0);
    lua_pushglobaltable(lua);
    lua_setfield(lua, -2, "user_globals");
    return 1;
}

// Modules

static int load_module(lua_State *lua) {
    const EmbeddedFile *file = lua_touserdata(lua, lua_upvalueindex(1));
    const char *name = lua_pushfstring(lua, "@%s", file->path);
    if (luaL_loadbufferx(lua, file->text, file->length, name, "t") != LUA_OK)
        return lua_error(lua);
    library_push_globals(lua);
    lua_setupvalue(lua, -2, 1);
    lua_call(lua, 0, 1);
    return 1;
}

static bool is_lua_under(const EmbeddedFile *file, const char *folder) {
    const char *suffix = strrchr(file->path, '.');
    return strncmp(file->path, folder, strlen(folder)) == 0 && suffix && strcmp(suffix, ".lua") == 0;
}

// lua/library/a/b.lua is loopwright.a.b, and lua/library/loopwright.lua is loopwright.
static void push_module_name(lua_State *lua, const EmbeddedFile *file) {
    const char *relative = file->path + strlen(LIBRARY_FOLDER);
    const char *stem = lua_pushlstring(lua, relative, strlen(relative) - strlen(".lua"));
    lua_pushstring(lua, strcmp(stem, "loopwright") == 0 ? "" : "loopwright.");
    luaL_gsub(lua, stem, "/", ".");
    lua_concat(lua, 2);
    lua_remove(lua, -2);
}

static void preload_modules(lua_State *lua) {
    luaL_getsubtable(lua, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    lua_pushcfunction(lua, open_native);
    lua_setfield(lua, -2, "loopwright.native");
    lua_pushcfunction(lua, sweep_open);
    lua_setfield(lua, -2, "loopwright.sweep");
    for (const EmbeddedFile *file = embedded_files; file->path; file++) {
        if (is_lua_under(file, LIBRARY_FOLDER)) {
            push_module_name(lua, file);
            lua_pushlightuserdata(lua, (void *)file);
            lua_pushcclosure(lua, load_module, 1);
            lua_rawset(lua, -3);
        }
    }
    lua_pop(lua, 1);
}

static void copy_globals_for_modules(lua_State *lua) {
    lua_newtable(lua);
    lua_pushglobaltable(lua);
    for (lua_pushnil(lua); lua_next(lua, -2);) {
        lua_pushvalue(lua, -2);
        lua_insert(lua, -2);
        lua_rawset(lua, -5);
    }
    lua_pop(lua, 1);
    lua_pushvalue(lua, -1);
    lua_setfield(lua, -2, LUA_GNAME);
    lua_setfield(lua, LUA_REGISTRYINDEX, GLOBALS_KEY);
}

int library_open(lua_State *lua) {
    luaL_openlibs(lua);
    lua_register(lua, "print", print_to_host);
    lua_register(lua, "pcall", explaining_pcall);
    lua_getglobal(lua, LUA_OSLIBNAME);
    lua_pushcfunction(lua, set_locale_of_dates);
    lua_setfield(lua, -2, "setlocale");
    copy_globals_for_modules(lua);
    preload_modules(lua);
    commands_enter_all(lua);
    for (const EmbeddedFile *file = embedded_files; file->path; file++) {
        if (is_lua_under(file, LIBRARY_FOLDER "commands/")) {
            lua_getglobal(lua, "require");
            push_module_name(lua, file);
            lua_call(lua, 1, 0);
        }
    }
    trust_open(lua);
    return 0;
}
