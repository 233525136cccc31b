// Which iteration of an access touches a given element.
#pragma once

#include "core/analysis/dependence.h"

// An iteration of the loops round a site, as functions of an element's indices. It is a guess, made by
// reading the access as a mixed-radix number; the conditions say exactly when the guess is right.
typedef struct Preimage {
    Substitution iteration;
    Conditions conditions; // where these hold, the iteration is run and touches the element
} Preimage;

// Solves for the loops inside `outer`; those that the access does not use take their first value. The
// element's indices may use any variables, even ones with the names of those loops.
Preimage site_preimage(Arena *arena, const Site *site, const Scope *outer, const Index *const *element);

// Whether the site provably touches the element, in one pass through `outer`, wherever `scope` is reached.
// That scope lies within `outer`.
bool site_covers(Context *context, const Site *site, const Scope *outer, const Scope *scope,
                 const Index *const *element);

// Whether no two iterations of the site in one pass through `outer` touch one element.
bool site_is_injective(Context *context, const Site *site, const Scope *outer);

// A quick way to see that a write never touches what another site does: one of its guards, said of the
// element, fails wherever that site runs. Asking about the pair is slow where the guards are on digits, as a
// gathered tile's are.
bool site_is_guarded_from(Context *context, const Site *write, const Site *other);

// Whether the write provably comes first to every element that the read touches, in one pass through `outer`.
bool site_defines(Context *context, const Site *write, const Site *read, const Scope *outer);

// Conditions on the read's iteration under which it does. False if it never can.
bool site_defines_where(Arena *arena, const Site *write, const Site *read, const Scope *outer,
                        Conditions *where);

// The first of some sites of one buffer, in program order, that reads without one of the others provably
// coming first in the same pass through `outer`; or NULL.
const Site *first_undefined_read(Context *context, Sites sites, const Scope *outer);

// Conditions under which an element of a temporary array has been written, and which all its reads meet.
// There are none unless one assignment writes the array.
Conditions element_defined_where(Context *context, const Program *program, Access element);
