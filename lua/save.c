#include "lua/save.h"

#include <string.h>

#include "core/base/characters.h"
#include "core/history/tree.h"

static bool needs_escapes(const char *string, const char *allowed) {
    for (size_t length; *string; string += length) {
        length = strchr(allowed, *string) ? 1 : verbatim_length(string);
        if (!length)
            return true;
    }
    return false;
}

// Text of several lines goes in long brackets, with as many "=" as keep it from closing them.
static void print_text(Text *script, const char *string) {
    Arena *arena = script->arena;
    if (!strchr(string, '\n') || needs_escapes(string, "\n\t")) {
        datum_print(script, datum_string(arena, string));
        return;
    }
    const char *level = "", *closed = arena_format(arena, "%s]", string);
    while (strstr(closed, arena_format(arena, "]%s]", level)))
        level = arena_format(arena, "%s=", level);
    text_format(script, "[%s[\n%s]%s]", level, string, level);
}

static void print_call_on_text(Text *script, const char *command, const char *string, const Datum *table) {
    text_format(script, "%s(", command);
    print_text(script, string);
    if (table && table->fields.count) {
        text_append(script, ", ");
        datum_print(script, table);
    }
    text_append(script, ")\n");
}

static void print_calls(Text *script, Calls calls, const char *indent) {
    for (int i = 0; i < calls.count; i++) {
        text_append(script, indent);
        call_print(script, calls.items[i]);
        text_append(script, "\n");
    }
}

// `target` is what the replaying session has when it gets here, or NULL if that is not known.
static void print_entry(Text *script, const Entry *entry, const Target *target) {
    if (entry->kind == ENTRY_LOAD && entry->target != target)
        print_call_on_text(script, "target", entry->target->name, NULL);
    if (entry->kind == ENTRY_LOAD && strcmp(entry->calls.items[0].command, "use") != 0) {
        print_call_on_text(script, "kernel", entry->source.text, entry->source.sizes);
    } else if (entry->kind == ENTRY_GROUP) {
        text_append(script, "together(function()\n");
        print_calls(script, entry->calls, "  ");
        text_append(script, "end)\n");
    } else {
        print_calls(script, entry->calls, "");
    }
    if (*entry->note)
        print_call_on_text(script, "note", entry->note, NULL);
    if (*entry->mark)
        print_call_on_text(script, "mark", entry->mark, NULL);
    if (entry->time.device && !needs_escapes(entry->time.device, ""))
        text_format(script, "-- took %s on %s\n", step_time_text(script->arena, entry->time),
                    entry->time.device);
}

static Text start_script(Arena *arena) {
    Text script = {.arena = arena};
    text_format(
        &script,
        "-- A loopwright session. `loopwright FILE` walks through it, and `loopwright run FILE` replays "
        "it.\nsession_format(%d)\n",
        SESSION_FORMAT_VERSION);
    return script;
}

const char *save_branch(Arena *arena, const History *history) {
    Text script = start_script(arena);
    Entries branch = history_branch(arena, history->current);
    for (int i = 0; i < branch.count; i++)
        print_entry(&script, branch.items[i], NULL);
    return text_string(&script);
}

// Steps are written in the order taken. They are found again through here(), and not by their numbers, so
// that the script also replays into a session that has steps already.
const char *save_tree(Arena *arena, const History *history) {
    Entries entries = history->entries;
    bool *is_revisited = NEW_ARRAY(arena, bool, entries.count + 1);
    for (int i = 1; i < entries.count; i++)
        if (entries.items[i]->parent != entries.items[i - 1])
            is_revisited[entries.items[i]->parent->number] = true;
    is_revisited[history->current->number] |= history->current->number != entries.count;

    Text script = start_script(arena);
    text_append(&script, "local step = {}\n");
    for (int i = 0; i < entries.count; i++) {
        const Entry *entry = entries.items[i];
        if (i && entry->parent != entries.items[i - 1])
            text_format(&script, "\njump(step[%d])\n", entry->parent->number);
        print_entry(&script, entry, entry->parent ? entry->parent->target : NULL);
        if (is_revisited[entry->number])
            text_format(&script, "step[%d] = here()\n", entry->number);
    }
    if (history->current->number != entries.count)
        text_format(&script, "\njump(step[%d])\n", history->current->number);
    return text_string(&script);
}
