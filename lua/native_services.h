// What the workshop and export() need of C, as functions of the module loopwright.native:
//
//   state_path(name)       the path of a file in the state folder, which is made; nil when the user has no
//   home write(path, text)      replaces a file whole or not at all; true, or nil and why not
//   quietly(function)      calls it, keeping its steps and dropping their reports
//   changes(before, after) each line of two texts as {kind, text}; an edited one lists where its new words
//                          start and end
#pragma once

#include <lauxlib.h>

extern const luaL_Reg native_services[];
