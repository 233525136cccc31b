// Three views of the history: the tree of steps, the diff between two of them, and the script that took them.
#include <string.h>

#include "core/history/diff.h"
#include "core/history/tree.h"
#include "lua/walk.h"
#include "repl/view.h"

static void add_remark(Pane *pane, const char *text) {
    pane_add_lines(pane, (Row){.text = text, .style.ink = INK_FAINT});
}

// The tree

static const char *drawn_branches(Arena *arena, const char *branches) {
    const Glyphs *glyphs = theme_glyphs();
    Text text = {.arena = arena};
    for (; *branches; branches++)
        text_append(&text, *branches == '+'   ? glyphs->tee
                           : *branches == '`' ? glyphs->corner
                           : *branches == '|' ? glyphs->wall
                           : *branches == '-' ? glyphs->rule
                                              : " ");
    return text_string(&text);
}

static const char *step_suffix(Arena *arena, const Explorer *explorer, TreeRow row) {
    const Entry *entry = row.entry;
    Text text = {.arena = arena};
    if (*entry->mark)
        text_format(&text, "  [%s]", entry->mark);
    if (entry->number == explorer->diff_base)
        text_append(&text, "  (diff base)");
    if (entry->time.device)
        text_format(&text, "%s  %s %s ", row.is_fastest ? "  fastest" : "",
                    step_time_text(arena, entry->time),
                    strcmp(entry->time.device, "cpu") == 0 ? "cpu" : "gpu");
    return text_string(&text);
}

// The cursor goes to the current step when that changes, and is otherwise the user's.
static void build_steps(Explorer *explorer, Pane *pane) {
    TreeRows rows = tree_rows(&pane->arena, &explorer->session->history);
    if (!rows.count)
        add_remark(pane, "No steps yet.");
    for (int i = 0; i < rows.count; i++) {
        const Entry *entry = rows.items[i].entry;
        bool is_current = entry == explorer->shown;
        pane_add(pane, (Row){.text = entry_title(&pane->arena, entry),
                             .syntax = SYNTAX_LUA,
                             .style.tint = is_current ? TINT_EDITED : TINT_NONE,
                             .label = drawn_branches(&pane->arena, rows.items[i].branches),
                             .suffix = step_suffix(&pane->arena, explorer, rows.items[i]),
                             .suffix_ink = rows.items[i].is_fastest ? INK_GOOD : INK_NOTE,
                             .is_flush_right = true,
                             .number = entry->number,
                             .marker = is_current ? '*' : 0,
                             .link = entry->number});
        if (is_current && explorer->steps_followed != entry->number) {
            pane_reveal(pane, i, i);
            explorer->steps_followed = entry->number;
        }
    }
}

static void jump_to_cursor(Explorer *explorer, int key) {
    (void)key;
    const Row *row = pane_row(&explorer->panes[explorer->active]);
    if (row && row->link)
        explorer_call(explorer, "jump", NULL, row->link);
    else
        explorer_notify(explorer, "no step has been taken on this line");
}

static void set_diff_base(Explorer *explorer, int number) {
    explorer->diff_base = number;
    explorer->is_built[VIEW_DIFF] = explorer->is_built[VIEW_STEPS] = false;
    explorer->panes[VIEW_DIFF].cursor = 0;
    explorer_show(explorer, VIEW_DIFF);
}

static void diff_against_cursor(Explorer *explorer, int key) {
    (void)key;
    const Row *row = pane_row(&explorer->panes[VIEW_STEPS]);
    set_diff_base(explorer, row && explorer->shown && row->link != explorer->shown->number ? row->link : 0);
}

static const Shortcut steps_shortcuts[] = {
    {{PRESS_ENTER}, "Enter", "jump", "go to this step", jump_to_cursor, true},
    {{'d'}, "d", "diff", "show the diff from this step to the current one", diff_against_cursor, false},
    {.label = NULL},
};

const View steps_view = {
    .name = "Steps", .build = build_steps, .clicked = jump_to_cursor, .shortcuts = steps_shortcuts};

// The diff

enum { CONTEXT_LINES = 3 };

static void add_side(Pane *pane, const Entry *entry, char marker) {
    Arena *arena = &pane->arena;
    const char *time =
        entry->time.device
            ? arena_format(arena, "  -- %s on %s", step_time_text(arena, entry->time), entry->time.device)
            : "";
    pane_add(pane, (Row){.text = arena_format(arena, "%s%s", entry_title(arena, entry), time),
                         .syntax = SYNTAX_LUA,
                         .label = arena_format(arena, "step %d: ", entry->number),
                         .marker = marker});
}

static void add_changed_line(Pane *pane, TextLines lines, int position, const char *other, char marker) {
    Tint tint = marker == '-' ? TINT_REMOVED : other ? TINT_EDITED : marker ? TINT_ADDED : TINT_NONE;
    pane_add(pane, (Row){.text = lines.items[position],
                         .syntax = SYNTAX_LOOP,
                         .style.tint = tint,
                         .other = other,
                         .number = marker == '-' ? 0 : position + 1,
                         .marker = marker,
                         .link = marker == '-' ? 0 : position + 1});
}

static void add_changes(Pane *pane, const Entry *base, const Entry *entry) {
    Arena *arena = &pane->arena;
    TextLines before = diff_split(arena, program_text(arena, base->outcome.program));
    TextLines after = diff_split(arena, program_text(arena, entry->outcome.program));
    Changes changes = diff_lines(arena, before, after);
    int last = -1;
    for (int i = 0; i < changes.count; i++) {
        if (!diff_is_near_change(changes, i, CONTEXT_LINES))
            continue;
        Change change = changes.items[i];
        bool is_edit = change.kind == CHANGE_EDITED;
        if (last < 0 || last < i - 1)
            add_remark(pane, i ? theme_glyphs()->more : "\n");
        if (is_edit || change.kind == CHANGE_REMOVED)
            add_changed_line(pane, before, change.before, is_edit ? after.items[change.after] : NULL, '-');
        if (change.kind != CHANGE_REMOVED)
            add_changed_line(pane, after, change.after, is_edit ? before.items[change.before] : NULL,
                             change.kind ? '+' : 0);
        last = i;
    }
    if (last < 0)
        add_remark(pane, "\nThe programs are the same.");
}

static void build_diff(Explorer *explorer, Pane *pane) {
    const Entry *entry = explorer->shown,
                *base = history_entry(&explorer->session->history, explorer->diff_base);
    if (!entry) {
        add_remark(pane, "No steps yet.");
        return;
    }
    if (explorer->diff_followed != entry->number)
        pane->cursor = 0;
    explorer->diff_followed = entry->number;
    base = base ? base : entry->parent;
    if (base)
        add_side(pane, base, '-');
    add_side(pane, entry, '+');
    pane_add_lines(pane, (Row){.text = entry->note, .style.ink = INK_NOTE});
    if (base)
        add_changes(pane, base, entry);
    else
        add_remark(pane, "\nThis is the first step. In Steps, d compares it with any other.");
}

static void change_base(Explorer *explorer, int key) {
    set_diff_base(explorer, key == 'o' && explorer->shown ? explorer->shown->load->number : 0);
}

static const Shortcut diff_shortcuts[] = {
    {{PRESS_ENTER}, "Enter", "IR", "go to this line of the program", ir_go_to_linked_line, false},
    {{'p'}, "p", "previous", "compare with the step before", change_base, false},
    {{'o'}, "o", "original", "compare with the kernel as loaded", change_base, false},
    {.label = NULL},
};

const View diff_view = {
    .name = "Diff", .build = build_diff, .clicked = ir_go_to_linked_line, .shortcuts = diff_shortcuts};

// The script

// A line in a loop takes several steps, and stands for the current one, or else its last.
static void build_script(Explorer *explorer, Pane *pane) {
    const Walk *walk = explorer->session->walk;
    TextLines lines = diff_split(&pane->arena, walk->script.text);
    for (int i = 0; i < lines.count; i++) {
        const char *text = arena_substring(&pane->arena, lines.items[i], strcspn(lines.items[i], "\r"));
        pane_add(pane, (Row){.text = text, .syntax = SYNTAX_LUA, .number = i + 1});
    }
    int position = walk_position(explorer->session, explorer->shown);
    int current = position < 0 ? 0 : walk->stops.items[position].line;
    for (int i = 0; i < walk->stops.count; i++) {
        Stop stop = walk->stops.items[i];
        if (stop.line >= 1 && stop.line <= lines.count && (stop.line != current || i == position))
            pane->rows.items[stop.line - 1].link = stop.entry->number;
    }
    if (walk->line >= 1 && walk->line <= lines.count) {
        Row *next = &pane->rows.items[walk->line - 1];
        next->marker = walk->state == WALK_FAILED ? '!' : '.';
        next->style.tint = walk->state == WALK_FAILED ? TINT_REMOVED : TINT_NONE;
    }
    if (current < 1 || current > lines.count)
        return;
    pane->rows.items[current - 1].marker = '*';
    pane->rows.items[current - 1].style.tint = TINT_ADDED;
    if (explorer->script_followed != current)
        pane_reveal(pane, current - 1, current + pane->box.height / 3);
    explorer->script_followed = current;
}

static const Shortcut script_shortcuts[] = {
    {{PRESS_ENTER}, "Enter", "jump", "go to the step that this line took", jump_to_cursor, true},
    {.label = NULL},
};

const View script_view = {
    .name = "Script", .build = build_script, .clicked = jump_to_cursor, .shortcuts = script_shortcuts};
