// What the library needs of C: the module loopwright.native. lua/library/loopwright.lua wraps and documents
// some of its functions. These are the rest, and those that can fail return nil and why.
//
//   state_path(name)         the path of a file in the state folder; nil when the user has no home
//   write_state(name, text)  replaces that file, even in a script's call; scripts do not have this function
//   keep_lesson(name, task, step, kernel)  has the journal keep the task in progress, for --resume
//   mark_set_up(last, floor) names the step at which a task starts, and the one at which undo stops
//   write(path, text)        replaces a file whole or not at all, within a script's limits if one is calling
//   read_script(path)        a file of Lua as plain text, and its name
//   quietly(function)        calls it, keeping its steps and dropping their reports
//   changes(before, after)   each line of two texts as {kind, text}; an edited one lists where its new words
//                            start and end
//   serial()                 a number that changes whenever the current program does
//   note_since(step, text)   gives a note to each step on the way from that one to here that has none
//   override(sizes)          applies --set to a table of sizes
//   load(text, sizes, call)  loads a kernel of the library, as `use` was asked to
//
// `user_globals` are the prompt's. lua/library/trust.lua adds `script_globals`, and `script_library`, which
// are the globals of the scripts' copy of the library.
#pragma once

#include <lua.h>

// Pushes the module. This is its loader in package.preload.
int native_open(lua_State *lua);
