// Random index expressions, as trees that can be evaluated, written out for isl, or built as an Index.
#pragma once

#include "core/ir/scope.h"

typedef struct Formula Formula;
struct Formula {
    char operation; // 'c'onstant, 'v'ariable, '+', '*', '/', '%', '<' for min and '>' for max
    int64_t number; // the constant, the variable's position, the factor or the divisor
    const Formula *left, *right;
};

typedef struct Dice {
    Arena *arena;
    uint64_t state;
} Dice;

// A number from `low` to `high`, both included.
int dice_roll(Dice *dice, int low, int high);

// A formula of the first `variables` variables, with operations nested at most `depth` deep.
const Formula *formula_random(Dice *dice, int variables, int depth);

const Formula *formula_constant(Arena *arena, int64_t constant);
const Formula *formula_sum(Arena *arena, const Formula *left, const Formula *right);

// The name of the variable at a position.
Name formula_variable(int position);

int64_t formula_value(const Formula *formula, const int64_t *values);
const Index *formula_index(Arena *arena, const Formula *formula);

// In isl's notation, with the variable at position n spelled names[n].
const char *formula_text(Arena *arena, const Formula *formula, const char *const *names);
