// Commands that load a kernel, or load it again and repeat the steps on it.
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/encoding.h"
#include "core/history/confinement.h"
#include "core/history/storage.h"
#include "lua/dump.h"
#include "lua/library.h"

// The fields of `sizes`, with those of `changes` in their place or after them.
static Datum *merged(Arena *arena, const Datum *sizes, const Datum *changes) {
    Datum *result = datum_table(arena);
    const Datum *tables[] = {sizes, changes};
    for (int i = 0; i < LENGTH(tables); i++)
        for (int j = 0; tables[i] && j < tables[i]->fields.count; j++)
            datum_set(arena, result, tables[i]->fields.items[j].key, tables[i]->fields.items[j].value);
    return result;
}

static bool is_word_byte(char byte) {
    return isalnum((unsigned char)byte) || byte == '_';
}

static bool mentions(const char *text, const char *word) {
    for (const char *found = strstr(text, word); found; found = strstr(found + 1, word))
        if ((found == text || !is_word_byte(found[-1])) && !is_word_byte(found[strlen(word)]))
            return true;
    return false;
}

// The sizes after --set, which replaces those that are given and supplies those that `text` mentions.
static const Datum *overridden(Session *session, Arena *arena, const Datum *sizes, const char *text) {
    Datum *result = merged(arena, sizes, NULL);
    for (int i = 0; session->overrides && i < session->overrides->fields.count; i++) {
        Field field = session->overrides->fields.items[i];
        if (datum_field(sizes, field.key)->kind != DATUM_NIL || mentions(text, field.key)) {
            datum_set(arena, result, field.key, field.value);
            names_add(&session->arena, &session->used_overrides, name_of(field.key));
        }
    }
    return result;
}

static bool load(Session *session, Call call, Source source, Error *error) {
    session_target(session);
    if (!history_load(&session->history, call, source, error))
        return false;
    session_report_findings(session);
    return true;
}

// Loads a kernel that is recorded as `command(subject)`. A word in the text may be a buffer's name or in a
// comment, so --set supplies missing sizes only when the kernel does not load without them.
static bool load_text(Invocation *call, const char *command, const char *subject, Source source) {
    Session *session = call->session;
    const Datum *given = source.sizes;
    if (given->kind != DATUM_NIL && (given->kind != DATUM_TABLE || given->items.count)) {
        command_fail(call, "sizes go by name in a table, as in {M=256, N=128}");
        return false;
    }
    for (int attempt = 0; attempt < (session->overrides ? 2 : 1); attempt++) {
        source.sizes = overridden(session, call->arena, given, attempt ? source.text : "");
        Datum *arguments = datum_table(call->arena), *options = datum_table(call->arena);
        datum_push(call->arena, arguments, datum_string(call->arena, subject));
        datum_set(call->arena, options, "sizes", source.sizes);
        if (source.sizes->fields.count)
            datum_push(call->arena, arguments, strcmp(command, "open") == 0 ? options : source.sizes);
        if (load(session, (Call){command, arguments}, source, call->error))
            return true;
    }
    return false;
}

int load_override_sizes(lua_State *lua) {
    luaL_checktype(lua, 1, LUA_TTABLE);
    Session *session = session_of(lua);
    for (int i = 0; session->overrides && i < session->overrides->fields.count; i++) {
        Field field = session->overrides->fields.items[i];
        if (lua_getfield(lua, 1, field.key) != LUA_TNIL) {
            push_datum(lua, field.value);
            lua_setfield(lua, 1, field.key);
            names_add(&session->arena, &session->used_overrides, name_of(field.key));
        }
        lua_pop(lua, 1);
    }
    return 0;
}

// Takes the kernel's text, its sizes, and the arguments of `use` that give them.
int load_library_kernel(lua_State *lua) {
    library_refuse_finalizer(lua, "use");
    const char *text = luaL_checkstring(lua, 1);
    luaL_checktype(lua, 2, LUA_TTABLE);
    luaL_checktype(lua, 3, LUA_TTABLE);
    Arena scratch = {0};
    Error error = {0};
    const Datum *sizes = datum_from_lua(&scratch, lua, 2, &error);
    const Datum *arguments = sizes ? datum_from_lua(&scratch, lua, 3, &error) : NULL;
    const char *name = datum_item(arguments, 0)->string;
    bool loaded = arguments && load(session_of(lua), (Call){"use", arguments},
                                    (Source){text, name ? name : "kernel", sizes}, &error);
    arena_release(&scratch);
    if (loaded)
        return 0;
    lua_pushstring(lua, error.message);
    return lua_error(lua);
}

static int run_kernel(Invocation *call) {
    const char *text = command_string(call, 1, "the kernel's text");
    const Datum *sizes = text ? command_argument(call, 2) : NULL;
    if (!sizes)
        return COMMAND_FAILED;
    text = plain_text(call->arena, text, strlen(text));
    return load_text(call, "kernel", text, (Source){text, "kernel", sizes}) ? 0 : COMMAND_FAILED;
}

static int run_open(Invocation *call) {
    const char *path = command_string(call, 1, "a path");
    if (!path)
        return COMMAND_FAILED;
    if (path_has_suffix(path, ".lua"))
        return command_fail(call, "%s is a session, not a kernel: replay(path) runs it", path);
    const char *text = storage_read_text(call->arena, path, call->error);
    if (!text)
        return COMMAND_FAILED;
    if (!file_is_kernel(path, text))
        return open_mlir(call, path, text);
    for (int i = 0; i < call->options->fields.count; i++)
        if (strcmp(call->options->fields.items[i].key, "sizes") != 0)
            return command_fail(call, "`%s` is an option for MLIR, and %s is a kernel",
                                call->options->fields.items[i].key, path);
    Source source = {text, path, datum_field(call->options, "sizes")};
    return load_text(call, "open", path, source) ? 0 : COMMAND_FAILED;
}

// Repeats the steps of a branch, with their notes, on the kernel just loaded. Returns how many entries of the
// branch now have a twin; if not all, the error is that of the next.
static int repeat_steps(Invocation *call, Entries branch) {
    History *history = &call->session->history;
    for (int i = 0; i < branch.count; i++) {
        const Entry *entry = branch.items[i];
        if (i && !history_repeat(history, entry->kind, entry->calls, call->error)) {
            const char *reason = arena_string(call->arena, call->error->message);
            error_set(call->error, call->error->kind, "%s: step %d, %s, fails on the new kernel:\n%s",
                      call->command->name, entry->number, entry_title(call->arena, entry), reason);
            return i;
        }
        if (*entry->note)
            history_set_note(history->current, entry->note);
        session_commit(call->session);
    }
    return branch.count;
}

// The branch that is to be repeated. Its kernel is loaded again for the target that it had, and as the user
// now asks for it, whatever --set said; the dispatcher puts the overrides back.
static Entries begin_reload(Invocation *call) {
    Session *session = call->session;
    session->overrides = NULL;
    session->history.target = session->history.current->load->target;
    return history_branch(call->arena, session->history.current);
}

static void report_repeated(Invocation *call, int count) {
    const Entry *load = call->session->history.current->load;
    session_print(call->session, OUTPUT_REPORT,
                  arena_format(call->arena, "%s, with %d step%s repeated", entry_title(call->arena, load),
                               count, count == 1 ? "" : "s"));
}

static int run_resize(Invocation *call) {
    const Datum *changes = command_argument(call, 1);
    if (!changes)
        return COMMAND_FAILED;
    if (!changes->fields.count || changes->items.count)
        return command_fail(call, "sizes go by name in a table, as in resize{M=256}");
    const Entry *load = call->session->history.current->load;
    Call first = load->calls.items[0];
    Entries branch = begin_reload(call);
    if (strcmp(first.command, "use") == 0) {
        library_push_globals(call->lua);
        lua_getfield(call->lua, -1, "use");
        push_datum(call->lua, datum_item(first.arguments, 0));
        push_datum(call->lua, merged(call->arena, datum_item(first.arguments, 1), changes));
        lua_call(call->lua, 2, 0);
    } else if (strcmp(first.command, "open") == 0 &&
               datum_field(datum_item(first.arguments, 1), "func")->kind) {
        // The steps of an MLIR file's script are among those to be repeated.
        Datum *options = merged(call->arena, datum_item(first.arguments, 1), NULL);
        datum_set(call->arena, options, "sizes", merged(call->arena, datum_field(options, "sizes"), changes));
        datum_set(call->arena, options, "script", datum_boolean(call->arena, false));
        library_push_globals(call->lua);
        lua_getfield(call->lua, -1, "open");
        push_datum(call->lua, datum_item(first.arguments, 0));
        push_datum(call->lua, options);
        lua_call(call->lua, 2, 0);
    } else {
        Source source = load->source;
        source.sizes = merged(call->arena, source.sizes, changes);
        bool is_file = strcmp(first.command, "open") == 0;
        if (!load_text(call, is_file ? "open" : "kernel", is_file ? source.origin : source.text, source))
            return COMMAND_FAILED;
    }
    if (repeat_steps(call, branch) < branch.count)
        return COMMAND_FAILED;
    report_repeated(call, branch.count - 1);
    return 0;
}

// $VISUAL and $EDITOR are shell commands, and may have arguments; the path reaches them as "$1".
static bool run_editor(Invocation *call, const char *path) {
    const char *visual = getenv("VISUAL"), *editor = getenv("EDITOR");
    editor = visual && *visual ? visual : editor && *editor ? editor : "vi";
    const char *script = arena_format(call->arena, "%s \"$1\"", editor);
    const Host *host = &call->session->host;
    if (host->lend_terminal)
        host->lend_terminal(host->user, true);
    fflush(NULL);
    int status = -1;
    pid_t child = fork();
    if (child == 0) {
        execl("/bin/sh", "sh", "-c", script, "sh", path, (char *)NULL);
        _exit(127);
    }
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    if (host->lend_terminal)
        host->lend_terminal(host->user, false);
    if (status != 0)
        command_fail(call, "the editor (%s) failed, so nothing has changed; $EDITOR chooses another", editor);
    return status == 0;
}

// What the user makes of a text in the editor, or NULL.
static const char *edited(Invocation *call, const char *text) {
    const char *folder = getenv("TMPDIR"), *result = NULL;
    char *path = arena_format(call->arena, "%s/kernel-XXXXXX.loop", folder && *folder ? folder : "/tmp");
    int descriptor = mkstemps(path, (int)strlen(".loop"));
    if (descriptor < 0) {
        command_fail(call, "cannot make %s: %s", path, strerror(errno));
        return NULL;
    }
    close(descriptor);
    if (storage_replace(path, text, call->error) && run_editor(call, path))
        result = storage_read_text(call->arena, path, call->error);
    unlink(path);
    return result;
}

static int run_edit(Invocation *call) {
    if (confinement_is_on()) {
        confinement_forbid(call->error, "run the editor (edit)");
        return COMMAND_FAILED;
    }
    Session *session = call->session;
    const Entry *load = session->history.current->load;
    bool has_draft = session->draft && session->draft_of == load->number;
    const char *text = edited(call, has_draft ? session->draft : load->source.text);
    if (!text)
        return COMMAND_FAILED;
    session->draft = NULL;
    if (strcmp(text, load->source.text) == 0) {
        session_print(session, OUTPUT_REPORT, "the kernel is unchanged");
        return 0;
    }
    Datum *sizes = datum_table(call->arena);
    for (int i = 0; i < load->source.sizes->fields.count; i++) {
        Field field = load->source.sizes->fields.items[i];
        if (mentions(text, field.key))
            datum_set(call->arena, sizes, field.key, field.value);
    }
    Entries branch = begin_reload(call);
    if (!load_text(call, "kernel", text, (Source){text, "kernel", sizes})) {
        session->draft = arena_string(&session->arena, text);
        session->draft_of = load->number;
        error_append(call->error, "\n  your text is kept: edit() opens it again");
        return COMMAND_FAILED;
    }
    int repeated = repeat_steps(call, branch);
    report_repeated(call, repeated - 1);
    if (repeated < branch.count)
        session_print(session, OUTPUT_WARNING, call->error->message);
    return 0;
}

static int run_target(Invocation *call) {
    Session *session = call->session;
    if (!lua_isnoneornil(call->lua, 1)) {
        const char *name = command_string(call, 1, "an architecture");
        const Target *target = name ? target_find(name, call->error) : NULL;
        if (!target)
            return COMMAND_FAILED;
        if (!session_program(session)) {
            session->history.target = target;
        } else if (target != session_target(session)) {
            if (!history_apply(&session->history, (Call){"target", command_arguments(call)}, call->error))
                return COMMAND_FAILED;
            session_report_findings(session);
        }
    }
    lua_pushstring(call->lua, session_target(session)->name);
    return 1;
}

const Command load_commands[] = {
    {.name = "kernel",
     .signature = "kernel(text, sizes)",
     .summary = "Load a kernel from text",
     .description =
         "The table gives a value to each size that the text names. A kernel with a fault still loads, "
         "with the fault marked, so that steps can repair it.",
     .example = "kernel([[\nkernel scale(X: f32[N], out Y: f32[N]):\n  for i in N:\n    Y[i] = 2 * X[i]\n]], "
                "{N=1000})",
     .topic = TOPIC_LOAD,
     .argument_count = 2,
     .is_step = true,
     .run = run_kernel},
    {.name = "open",
     .signature = "open(path, {sizes=, func=, stage=, grid=, fma=, script=})",
     .summary = "Load a kernel from a file",
     .description = "Reads a .loop file, a file of MLIR, or a dump of MLIR passes. A saved session carries "
                    "the kernel's text, and so replays without the file. The other options are for MLIR. "
                    "`sizes` gives integer arguments and dynamic shapes, as in `{arg0=20, arg5={20, 30}}`; "
                    "`func` names the function; `stage` counts from 1, and is by default the first that "
                    "imports; `grid` gives the numbers of workgroups, as in `{4, 2, 1}`; `fma=true` fuses "
                    "products with additions; and `script=false` leaves a transform script unapplied.",
     .example =
         "local file = assert(io.open(\"copy.loop\", \"w\"))\n"
         "file:write(\"kernel copy(X: f32[N], out Y: f32[N]):\\n  for i in N:\\n    Y[i] = X[i]\\n\")\n"
         "file:close()\nopen(\"copy.loop\", {sizes={N=64}})",
     .topic = TOPIC_LOAD,
     .argument_count = 1,
     .options = {"sizes", "func", "stage", "grid", "fma", "script"},
     .is_step = true,
     .run = run_open},
    {.name = "resize",
     .signature = "resize(sizes)",
     .summary = "Repeat the current branch at other sizes",
     .description =
         "Loads the kernel again with these sizes changed, and takes the same steps on it. The old "
         "branch stays in the tree. If a step fails at the new sizes, nothing changes.",
     .example = "use(\"matmul\")\nsplit(\"i\", 32)\nresize{M=1000}",
     .topic = TOPIC_LOAD,
     .argument_count = 1,
     .needs_program = true,
     .is_step = true,
     .run = run_resize},
    {.name = "edit",
     .signature = "edit()",
     .summary = "Edit the kernel, and repeat the steps on the result",
     .description =
         "Opens a copy of the kernel as it was loaded in $VISUAL or $EDITOR. The steps of the current "
         "branch are then repeated as far as they apply, and the old branch stays in the tree. Text "
         "that does not load is kept for the next edit().",
     .example = "use(\"matmul\")\nsplit(\"i\", 32)\nedit()",
     .topic = TOPIC_LOAD,
     .needs_program = true,
     .is_step = true,
     .run = run_edit},
    {.name = "target",
     .signature = "target(architecture)",
     .summary = "Choose the GPU whose limits steps are checked against",
     .description =
         "The default is the GPU present, or else sm_90. With a kernel loaded, a change of target is a "
         "step, which checks the program again and can be undone. Returns the target's name.",
     .example = "target(\"sm_80\")\nuse(\"matmul\")\nprint(target())",
     .topic = TOPIC_LOAD,
     .argument_count = 1,
     .run = run_target},
    {0},
};
