// The functions of the module loopwright.native, which native_services.h lists. They are called straight from
// Lua and not through the dispatcher, so each that needs an arena has its own.
#include "lua/commands/native_services.h"

#include <string.h>

#include "core/base/diff.h"
#include "core/session/confinement.h"
#include "core/session/files.h"
#include "lua/commands/load_commands.h"
#include "lua/host/command_table.h"
#include "lua/host/embedded.h"

static int push_failure(lua_State *lua, const Error *error) {
    lua_pushnil(lua);
    lua_pushstring(lua, error->message);
    return 2;
}

static int push_outcome(lua_State *lua, bool succeeded, const Error *error) {
    lua_pushboolean(lua, true);
    return succeeded ? 1 : push_failure(lua, error);
}

static int state_path(lua_State *lua) {
    const char *name = luaL_checkstring(lua, 1);
    Arena scratch = {0};
    lua_pushstring(lua, file_state_path(&scratch, name));
    arena_release(&scratch);
    return 1;
}

static int write_state(lua_State *lua) {
    const char *name = luaL_checkstring(lua, 1), *text = luaL_checkstring(lua, 2);
    Arena scratch = {0};
    Error error = {.message = "neither XDG_STATE_HOME nor HOME is set"};
    const char *folder = file_state_path(&scratch, "");
    // If the folder cannot be made, writing the file says why.
    if (folder)
        file_make_folder(folder);
    bool was_confined = confinement_set(false);
    bool is_written = folder && storage_replace(file_state_path(&scratch, name), text, &error);
    confinement_set(was_confined);
    arena_release(&scratch);
    return push_outcome(lua, is_written, &error);
}

static int keep_lesson(lua_State *lua) {
    const char *name = luaL_checkstring(lua, 1), *signature = luaL_checkstring(lua, 4);
    lua_Integer task = luaL_checkinteger(lua, 2), step = luaL_checkinteger(lua, 3);
    Arena scratch = {0};
    Datum *place = datum_table(&scratch);
    datum_set(&scratch, place, "name", datum_string(&scratch, name));
    datum_set(&scratch, place, "task", datum_integer(&scratch, task));
    datum_set(&scratch, place, "step", datum_integer(&scratch, step));
    datum_set(&scratch, place, "kernel", datum_string(&scratch, signature));
    history_set_bookmark(&session_of(lua)->history, "lesson", place);
    arena_release(&scratch);
    return 0;
}

static int mark_set_up(lua_State *lua) {
    History *history = &session_of(lua)->history;
    const Entry *last = history_entry(history, luaL_checkinteger(lua, 1));
    const Entry *floor = history_entry(history, luaL_checkinteger(lua, 2));
    history_set_task(history, last && floor ? (TaskSetUp){last->number, floor->number} : (TaskSetUp){0});
    return 0;
}

static int program_serial(lua_State *lua) {
    const Program *program = session_program(session_of(lua));
    lua_pushinteger(lua, program ? program->serial : 0);
    return 1;
}

static int note_since(lua_State *lua) {
    Session *session = session_of(lua);
    lua_Integer first = luaL_checkinteger(lua, 1);
    const char *text = luaL_checkstring(lua, 2);
    for (Entry *entry = session->history.current; entry && entry->number > first; entry = entry->parent)
        if (!*entry->note && !session_is_retracing(session))
            history_set_note(entry, text);
    return 0;
}

static int write_file(lua_State *lua) {
    size_t length;
    const char *path = luaL_checkstring(lua, 1), *text = luaL_checklstring(lua, 2, &length);
    Error error = {0};
    return push_outcome(lua, storage_replace_bytes(path, text, length, &error), &error);
}

static int push_chunk(lua_State *lua) {
    const Chunk *chunk = lua_touserdata(lua, 1);
    lua_pushlstring(lua, chunk->text, chunk->length);
    lua_pushstring(lua, chunk->name);
    return 2;
}

// A file may be larger than Lua has room for, so it is pushed in a protected call.
static int read_script(lua_State *lua) {
    const char *path = luaL_checkstring(lua, 1);
    Arena scratch = {0};
    Error error = {0};
    Chunk chunk;
    lua_pushcfunction(lua, push_chunk);
    lua_pushlightuserdata(lua, &chunk);
    bool is_read = chunk_read_file(&scratch, path, &chunk, &error);
    bool is_pushed = is_read && lua_pcall(lua, 1, 2, 0) == LUA_OK;
    arena_release(&scratch);
    return is_pushed ? 2 : is_read ? lua_error(lua) : push_failure(lua, &error);
}

static int quietly(lua_State *lua) {
    luaL_checktype(lua, 1, LUA_TFUNCTION);
    Session *session = session_of(lua);
    session->silence++;
    int status = lua_pcall(lua, lua_gettop(lua) - 1, LUA_MULTRET, 0);
    session->silence--;
    return status == LUA_OK ? lua_gettop(lua) : lua_error(lua);
}

// Appends the first and last byte, from 1, of each run of words that `other` lacks.
static void add_new_words(Arena *arena, Datum *list, const char *line, const char *other) {
    const bool *is_new = diff_words(arena, line, other);
    for (int i = 0; line[i]; i++) {
        if (is_new[i] && (i == 0 || !is_new[i - 1]))
            datum_push(arena, list, datum_integer(arena, i + 1));
        if (is_new[i] && (!line[i + 1] || !is_new[i + 1]))
            datum_push(arena, list, datum_integer(arena, i + 1));
    }
}

static int list_changes(lua_State *lua) {
    static const char *const kinds[] = {[CHANGE_NONE] = "same",
                                        [CHANGE_ADDED] = "added",
                                        [CHANGE_REMOVED] = "removed",
                                        [CHANGE_EDITED] = "edited"};
    const char *old_text = luaL_checkstring(lua, 1), *new_text = luaL_checkstring(lua, 2);
    Arena scratch = {0};
    TextLines before = diff_split(&scratch, old_text), after = diff_split(&scratch, new_text);
    Changes changes = diff_lines(&scratch, before, after);
    Datum *list = datum_table(&scratch);
    for (int i = 0; i < changes.count; i++) {
        Change change = changes.items[i];
        const char *text = change.after < 0 ? before.items[change.before] : after.items[change.after];
        Datum *item = datum_table(&scratch);
        datum_set(&scratch, item, "kind", datum_string(&scratch, kinds[change.kind]));
        datum_set(&scratch, item, "text", datum_string(&scratch, text));
        if (change.kind == CHANGE_EDITED)
            add_new_words(&scratch, item, text, before.items[change.before]);
        datum_push(&scratch, list, item);
    }
    push_datum(lua, list);
    arena_release(&scratch);
    return 1;
}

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

int native_open(lua_State *lua) {
    static const luaL_Reg functions[] = {{"define", commands_define},
                                         {"commands", commands_describe},
                                         {"override", load_override_sizes},
                                         {"load", load_library_kernel},
                                         {"report", report},
                                         {"files", list_files},
                                         {"closest", closest},
                                         {"state_path", state_path},
                                         {"write_state", write_state},
                                         {"keep_lesson", keep_lesson},
                                         {"mark_set_up", mark_set_up},
                                         {"write", write_file},
                                         {"read_script", read_script},
                                         {"quietly", quietly},
                                         {"changes", list_changes},
                                         {"serial", program_serial},
                                         {"note_since", note_since},
                                         {0}};
    lua_newtable(lua);
    luaL_setfuncs(lua, functions, 0);
    lua_pushglobaltable(lua);
    lua_setfield(lua, -2, "user_globals");
    return 1;
}
