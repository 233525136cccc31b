// What keys and the mouse do, apart from the keys that belong to one view.
#include <string.h>

#include "lua/walk.h"
#include "repl/console.h"
#include "repl/terminal.h"
#include "repl/view.h"

enum { WHEEL_LINES = 3, SIDEWAYS_COLUMNS = 16 };

static Pane *active_pane(Explorer *explorer) {
    return &explorer->panes[explorer->active];
}

// Views and focus

// On a wide screen the program is always there, so only the second pane goes round.
static void cycle_views(Explorer *explorer, int key) {
    ViewId view = screen_is_wide() ? explorer->second : explorer->active;
    do
        view = (ViewId)((view + (key == PRESS_TAB ? 1 : VIEW_COUNT - 1)) % VIEW_COUNT);
    while (!explorer_offers(explorer, view) || (screen_is_wide() && view == VIEW_IR));
    bool stays_on_program = screen_is_wide() && explorer->active == VIEW_IR && explorer->focus == FOCUS_PANE;
    explorer_show(explorer, view);
    if (stays_on_program)
        explorer_show(explorer, VIEW_IR);
}

static void toggle_view(Explorer *explorer, int key) {
    ViewId view = key == PRESS_F1 || key == '?' ? VIEW_HELP : (ViewId)(VIEW_STEPS + key - PRESS_F2);
    explorer_show(explorer, explorer->active == view ? VIEW_IR : view);
}

static void choose_view(Explorer *explorer, int key) {
    ViewId view = key == '0' ? VIEW_STAGES : (ViewId)(key - '1');
    if (explorer_offers(explorer, view))
        explorer_show(explorer, view);
}

static void change_side(Explorer *explorer, int key) {
    (void)key;
    explorer_show(explorer, explorer->active == VIEW_IR ? explorer->second : VIEW_IR);
}

static void browse(Explorer *explorer, int key) {
    (void)key;
    explorer->focus = FOCUS_PANE;
}

static void type(Explorer *explorer, int key) {
    explorer->focus = FOCUS_PROMPT;
    if (key == 's' || key == 'm')
        console_replace(key == 's' ? "save(\"" : "mark(\"");
}

// Escape takes back one thing at a time: the search's marks, the second view, and browsing itself.
static void go_back(Explorer *explorer, int key) {
    if (key == PRESS_ESCAPE && explorer->sought[0])
        explorer->sought[0] = '\0';
    else if (explorer->active != VIEW_IR)
        explorer_show(explorer, VIEW_IR);
    else if (key == PRESS_ESCAPE)
        explorer->focus = FOCUS_PROMPT;
    else
        explorer->has_quit = true;
}

static void control_terminal(Explorer *explorer, int key) {
    (void)explorer;
    if (key == CONTROL('Z'))
        terminal_suspend();
    else
        terminal_repaint();
}

// Moving

static void move_cursor(Explorer *explorer, int key) {
    Pane *pane = active_pane(explorer);
    int distance = key == 'g' || key == 'G' || key == PRESS_HOME || key == PRESS_END ? pane->rows.count : 1;
    pane_move(pane, key == 'k' || key == 'g' || key == PRESS_UP || key == PRESS_HOME ? -distance : distance);
}

static void turn_page(Explorer *explorer, int key) {
    Pane *pane = active_pane(explorer);
    int lines = pane->box.height > 2 ? pane->box.height - 1 : 1;
    pane_scroll(pane, key == PRESS_PAGE_UP || key == 'b' ? -lines : lines);
}

static void move_sideways(Explorer *explorer, int key) {
    bool leftwards = key == 'h' || key == PRESS_SHIFT_LEFT;
    pane_scroll_sideways(active_pane(explorer), leftwards ? -SIDEWAYS_COLUMNS : SIDEWAYS_COLUMNS);
}

static void take_step(Explorer *explorer, int key) {
    explorer_walk(explorer, key == PRESS_LEFT ? walk_backward
                            : key == '>'      ? walk_to_end
                            : key == '<'      ? walk_to_start
                                              : walk_forward);
}

static void run_command(Explorer *explorer, int key) {
    const char *command = key == 't'   ? "time"
                          : key == 'c' ? "check"
                          : key == 'e' ? "edit"
                          : key == 'u' ? "undo"
                                       : "redo";
    explorer_call(explorer, command, NULL, 0);
}

// Searching

// Puts the cursor on the nearest row with a match, looking one way from a row and going round.
static bool find_from(Explorer *explorer, int start, int step) {
    Pane *pane = active_pane(explorer);
    for (int i = 0, count = pane->rows.count; i < count; i++) {
        int row = ((start + step * i) % count + count) % count;
        if (search_text(pane->rows.items[row].text, explorer->sought)) {
            pane_reveal(pane, row, row);
            return true;
        }
    }
    return false;
}

static void find_next(Explorer *explorer, int key) {
    if (!explorer->sought[0]) {
        explorer_notify(explorer, "nothing to look for yet: / starts a search");
        return;
    }
    for (int line = 1; explorer->active == VIEW_IR && line <= explorer->ir.count; line++) {
        if (search_text(explorer->ir.lines[line].line.text, explorer->sought)) {
            folds_expose(&explorer->ir, line);
            explorer->is_built[VIEW_IR] = false;
        }
    }
    explorer_refresh(explorer);
    int step = key == 'N' ? -1 : 1;
    if (!find_from(explorer, active_pane(explorer)->cursor + (key == PRESS_ENTER ? 0 : step), step))
        explorer_notify(explorer, "not found: %s", explorer->sought);
}

static void begin_search(Explorer *explorer, int key) {
    (void)key;
    explorer->focus = FOCUS_SEARCH;
    explorer->sought[0] = '\0';
    explorer->search_origin = active_pane(explorer)->cursor;
}

static void edit_search(Explorer *explorer, Event event) {
    char *sought = explorer->sought;
    size_t length = strlen(sought);
    bool is_text =
        event.key == PRESS_TEXT || event.key == EVENT_PASTE || (event.key >= ' ' && event.key < 127);
    if (event.key == PRESS_ENTER) {
        explorer->focus = FOCUS_PANE;
        if (length)
            find_next(explorer, event.key);
        return;
    }
    if (event.key == PRESS_ESCAPE || (event.key == PRESS_BACKSPACE && !length)) {
        explorer->focus = FOCUS_PANE;
        length = 0;
    } else if (event.key == CONTROL('U')) {
        length = 0;
    } else if (event.key == PRESS_BACKSPACE) {
        while (--length && (sought[length] & 0xC0) == 0x80)
            continue;
    } else if (is_text && length + event.length <= LONGEST_SEARCH) {
        memcpy(sought + length, event.bytes, event.length);
        length += event.length;
    }
    sought[length] = '\0';
    if (!find_from(explorer, explorer->search_origin, 1))
        active_pane(explorer)->cursor = explorer->search_origin;
}

// The prompt

static void complete(Explorer *explorer, int key) {
    (void)key;
    ConsoleLine line = console_line();
    int start = line.point;
    while (start > 0 && line.text[start - 1] == ' ')
        start--;
    if (start > 0 && line.text[start - 1] == '\n') {
        console_insert("  ");
        return;
    }
    Arena scratch = {0};
    Names choices = console_complete(&scratch, explorer->session);
    Text list = {.arena = &scratch};
    for (int i = 0; i < choices.count; i++)
        text_join(&list, "  ", choices.items[i]);
    if (choices.count)
        explorer_notify(explorer, "%s", text_string(&list));
    arena_release(&scratch);
}

static void enter_line(Explorer *explorer, int key) {
    if (key == PRESS_ALT_ENTER || session_is_unfinished(explorer->session, console_line().text))
        console_insert("\n");
    else
        console_feed((Event){.key = PRESS_ENTER, .bytes = "\r", .length = 1});
}

static void delete_or_quit(Explorer *explorer, int key) {
    if (explorer->focus == FOCUS_PROMPT && *console_line().text)
        console_feed((Event){.key = key, .bytes = (char[]){(char)key}, .length = 1});
    else
        explorer->has_quit = true;
}

// The tables. An entry with no action only documents a key that is handled elsewhere.

const Shortcut stepping_keys[] = {
    {{PRESS_LEFT, PRESS_RIGHT}, "Left Right", "step", "walk the script, or undo and redo", take_step, true},
    {{PRESS_TAB}, "Tab", "view", "show the next view; Shift-Tab, the one before", cycle_views, false},
    {.label = NULL},
};

const Shortcut prompt_keys[] = {
    {{PRESS_ENTER, PRESS_ALT_ENTER},
     "Enter",
     NULL,
     "run the Lua, if it is whole; Alt-Enter adds a line",
     enter_line,
     true},
    {{PRESS_TAB}, "Tab", NULL, "complete a command, an option, or a name in quotes", complete, true},
    {{0}, "Up Ctrl-R", NULL, "recall and search what was typed, in earlier runs too", NULL, false},
    {{PRESS_ESCAPE}, "Esc", "browse", "leave the prompt, to browse the pane with single keys", browse, false},
    {.label = NULL},
};

const Shortcut pane_keys[] = {
    {{':', 'i'}, ": i", "type", "go to the prompt", type, false},
    {{'j', 'k', PRESS_DOWN, PRESS_UP}, "j k Down Up", NULL, "move the cursor", move_cursor, false},
    {{'g', 'G', PRESS_HOME, PRESS_END}, "g G", NULL, "go to the top, or the bottom", move_cursor, false},
    {{' ', 'b'}, "Space b", NULL, "turn a page on, or back", turn_page, false},
    {{'h', 'l'}, "h l", NULL, "scroll sideways; at the left edge, long lines wrap", move_sideways, false},
    {{'/'}, "/", "search", "search; case matters only with a capital", begin_search, false},
    {{'n', 'N'}, "n N", NULL, "go to the next match, or the one before", find_next, false},
    {{'1', '2', '3', '4'}, "0 to 9", NULL, "show a view by its number", choose_view, false},
    {{'5', '6', '7', '8'}, NULL, NULL, NULL, choose_view, false},
    {{'9', '0'}, NULL, NULL, NULL, choose_view, false},
    {{'w'}, "w", NULL, "go between the program and the second view", change_side, false},
    {{'<', '>'}, "< >", NULL, "go to the first step, or run to the last", take_step, true},
    {{'u', 'r'}, "u r", NULL, "undo(), redo()", run_command, true},
    {{'c', 't', 'e'}, "c t e", NULL, "check(), time(), edit()", run_command, true},
    {{'m', 's'}, "m s", NULL, "start typing mark(name), or save(path)", type, false},
    {{'?'}, "?", NULL, "show this help", toggle_view, false},
    {{PRESS_ESCAPE},
     "Esc",
     NULL,
     "clear the search, or go back to the program or the prompt",
     go_back,
     false},
    {{'q'}, "q", NULL, "go back to the program; from there, quit", go_back, true},
    {.label = NULL},
};

const Shortcut anywhere_keys[] = {
    {{PRESS_PAGE_UP, PRESS_PAGE_DOWN},
     "PgUp PgDn",
     "scroll",
     "turn the pane's pages; the mouse wheel scrolls too",
     turn_page,
     false},
    {{PRESS_F1}, "F1", "help", "show or hide this help", toggle_view, false},
    {{PRESS_F2, PRESS_F3, PRESS_F4},
     "F2 F3 F4",
     NULL,
     "show or hide the steps, the diff, or the code",
     toggle_view,
     false},
    {{PRESS_BACK_TAB}, NULL, NULL, NULL, cycle_views, false},
    {{PRESS_SHIFT_LEFT, PRESS_SHIFT_RIGHT},
     "Shift-Right",
     NULL,
     "scroll sideways; Shift-Left goes back",
     move_sideways,
     false},
    {{0}, "Ctrl-C", NULL, "cancel what is running, or clear the prompt", NULL, false},
    {{CONTROL('L'), CONTROL('Z')},
     "Ctrl-L Ctrl-Z",
     NULL,
     "draw the screen afresh, or suspend",
     control_terminal,
     false},
    {{CONTROL('D')},
     "Ctrl-D",
     "quit",
     "quit; `loopwright --resume` brings the steps back",
     delete_or_quit,
     true},
    {.label = NULL},
};

bool shortcut_ends_table(const Shortcut *shortcut) {
    return !shortcut->label && !shortcut->act;
}

void keys_in_force(const Explorer *explorer, const Shortcut *tables[MOST_KEY_TABLES]) {
    bool is_browsing = explorer->focus == FOCUS_PANE;
    bool is_typing = explorer->focus == FOCUS_PROMPT && !console_is_engaged();
    if (is_browsing && views[explorer->active]->shortcuts)
        *tables++ = views[explorer->active]->shortcuts;
    if (is_browsing || (is_typing && !*console_line().text))
        *tables++ = stepping_keys;
    if (is_browsing || is_typing)
        *tables++ = is_browsing ? pane_keys : prompt_keys;
    *tables++ = anywhere_keys;
    *tables = NULL;
}

static const Shortcut *shortcut_for(const Explorer *explorer, int key) {
    const Shortcut *tables[MOST_KEY_TABLES];
    keys_in_force(explorer, tables);
    if (!key || (key == PRESS_ESCAPE && explorer->focus == FOCUS_PROMPT && console_wants_escape()))
        return NULL;
    for (const Shortcut **table = tables; *table; table++)
        for (const Shortcut *shortcut = *table; !shortcut_ends_table(shortcut); shortcut++)
            for (int i = 0; i < LENGTH(shortcut->keys); i++)
                if (shortcut->keys[i] == key)
                    return shortcut;
    return NULL;
}

bool keys_must_wait(const Explorer *explorer, Event event) {
    const Shortcut *shortcut = shortcut_for(explorer, event.key);
    bool has_no_rows_yet = views[explorer->active]->prepare && !explorer->is_prepared[explorer->active];
    bool needs_rows = shortcut && (shortcut->act == move_cursor || shortcut->act == begin_search);
    return (shortcut && shortcut->runs_lua) || (has_no_rows_yet && needs_rows);
}

// The mouse

static bool is_inside(Box box, Event event) {
    return event.row >= box.row && event.row < box.row + box.height && event.column >= box.column &&
           event.column < box.column + box.width;
}

// A click puts the cursor on a row, and a click on the cursor's row acts on it.
static void click_pane(Explorer *explorer, ViewId view, Event event) {
    Pane *pane = &explorer->panes[view];
    int offset, row = pane_locate(pane, event.row, event.column, &offset);
    bool is_second = explorer->focus == FOCUS_PANE && explorer->active == view && row == pane->cursor;
    explorer_show(explorer, view);
    explorer->focus = FOCUS_PANE;
    pane->cursor = row < 0 ? pane->cursor : row;
    if (is_second && views[view]->clicked && !explorer->is_busy)
        views[view]->clicked(explorer, offset);
}

static void handle_mouse(Explorer *explorer, Event event) {
    int lines = event.key == EVENT_WHEEL_UP ? -WHEEL_LINES : WHEEL_LINES;
    for (ViewId view = 0; view < VIEW_COUNT; view++) {
        bool is_on_pane = screen_shows(explorer, view) && is_inside(explorer->panes[view].box, event);
        if (is_on_pane && event.key == EVENT_CLICK)
            click_pane(explorer, view, event);
        else if (is_on_pane)
            pane_scroll(&explorer->panes[view], lines);
        else if (event.key == EVENT_CLICK && is_inside(explorer->tabs[view], event))
            explorer_show(explorer, view);
        else
            continue;
        return;
    }
    if (is_inside(explorer->console_box, event) && event.key == EVENT_CLICK) {
        explorer->focus = FOCUS_PROMPT;
    } else if (is_inside(explorer->console_box, event)) {
        int scroll = explorer->console_scroll - lines / WHEEL_LINES;
        if (scroll >= 0 && scroll < explorer->transcript.rows.count)
            explorer->console_scroll = scroll;
    }
}

void keys_handle(Explorer *explorer, Event event) {
    if (event.key == EVENT_LIGHT_BACKGROUND || event.key == EVENT_DARK_BACKGROUND)
        theme_set_background(event.key == EVENT_LIGHT_BACKGROUND);
    if (event.key > EVENT_WHEEL_DOWN)
        return;
    explorer->notice = NULL;
    if (event.key == EVENT_PASTE && explorer->focus == FOCUS_PANE)
        explorer->focus = FOCUS_PROMPT;
    const Shortcut *shortcut = shortcut_for(explorer, event.key);
    ViewId view = explorer->active;
    long printed = explorer->transcript.total;
    if (event.key >= EVENT_CLICK)
        handle_mouse(explorer, event);
    else if (shortcut)
        shortcut->act(explorer, event.key);
    else if (explorer->focus == FOCUS_SEARCH)
        edit_search(explorer, event);
    else if (explorer->focus == FOCUS_PROMPT)
        console_feed(event);
    else
        explorer_notify(explorer, "that key does nothing here: press : to type Lua, or ? for help");
    // Turning to another view is a sign of having read the console.
    if (explorer->active != view && explorer->transcript.total == printed && !explorer->is_busy)
        transcript_dismiss(&explorer->transcript);
}
