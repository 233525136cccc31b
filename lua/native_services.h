// What the library needs of C, as functions of the module loopwright.native. Those that can fail return nil
// and why.
//
//   state_path(name)         the path of a file in the state folder; nil when the user has no home
//   write_state(name, text)  replaces that file, even in a script's call; scripts do not have this function
//   write(path, text)        replaces a file whole or not at all, within a script's limits if one is calling
//   read_script(path)        a file of Lua as plain text, and its name
//   quietly(function)        calls it, keeping its steps and dropping their reports
//   changes(before, after)   each line of two texts as {kind, text}; an edited one lists where its new words
//                            start and end
#pragma once

#include <lauxlib.h>

extern const luaL_Reg native_services[];
