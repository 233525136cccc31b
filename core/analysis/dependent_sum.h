// Sums whose terms use a value that is not final yet, in a way that can be repaired afterwards.
#pragma once

#include "core/analysis/elements.h"

typedef struct Multiplier {
    const Value *value;
    bool divides;
} Multiplier;
typedef LIST(Multiplier) Multipliers;

// How a term depends on the unfinished values. It may have an exponential or a square, and factors besides.
typedef struct Repair {
    Operator exponential; // exp or exp2 of `x - centre` under the rates; or none
    Multipliers rates;    // positive constants
    bool is_square;       // true if the term is `(x - centre) * (x - centre)`
    const Value *x, *centre;
    Multipliers factors; // these are the same for every term of an element, and have been taken out of it
    bool may_underflow;  // true if they were taken out of a cast to a type of less range than f32's
} Repair;

// An assignment that uses an unfinished value: a sum, or the definition of a scalar that only sums use.
typedef struct Dependent {
    const Site *site;   // its target
    const Value *value; // its term or its value, less the factors; NULL if nothing needs the scalar any more
    bool is_sum;
    Elements elements; // of a sum
    Repair repair;
} Dependent;
typedef LIST(Dependent) Dependents;

// What is being looked at: some sites of a walk of the whole program, which lie inside `outer`.
typedef struct Consumer {
    Context *context;
    const Program *program;
    Sites sites;
    const Scope *outer;
    Names unfinished;
    int local_depth; // a buffer that is declared this deep, or deeper, is new in each iteration
    Names varying;   // loops outside `outer` that run through terms too
} Consumer;

// Finds every assignment that depends on the unfinished buffers. If one cannot be repaired, returns false and
// leaves its target in `reader`.
bool find_dependents(const Consumer *consumer, Dependents *dependents, const Site **reader);

// The one assignment among the sites to a scalar that is new in each iteration, if it comes before every
// read; or NULL.
const Site *scalar_definition(const Consumer *consumer, Sites sites, Name buffer);

// What an update folds into its target, however it is spelled.
const Value *update_term(Arena *arena, const Statement *update);

// A value multiplied and divided by factors, in order.
const Value *value_with_factors(Arena *arena, const Value *value, Multipliers factors);

// A value less the positive constants that it is multiplied or divided by.
const Value *value_without_constants(const Value *value, Type type);

// Recognises an exponential of `x - centre` under positive constants, whatever x and the centre are.
bool match_exponential(Arena *arena, const Value *value, Type type, Repair *repair);

// Whether a value is an exponential, with at most casts to floats round it.
bool is_only_exponential(const Value *value);

// The exponential of a repair, with another x and centre.
const Value *repair_exponential(Arena *arena, const Repair *repair, const Value *x, const Value *centre);

// Whether two repairs have the same exponential and rates.
bool repairs_decay_alike(Arena *arena, const Repair *a, const Repair *b);

// Whether a reduction takes just the x of a sum's repair, over just the same iterations, and nothing changes
// x in between. `source` is the reduction's target among `sites`, which hold all that runs up to the sum. If
// `in_step` is not NULL, that loop of the sum runs in step with the outermost one of the reduction.
bool reduces_same_terms(const Consumer *consumer, Sites sites, const Site *source, const Dependent *sum,
                        Name in_step);
