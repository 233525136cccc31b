#include "tests/unit/random_index.h"

#include <inttypes.h>

int dice_roll(Dice *dice, int low, int high) {
    dice->state = dice->state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return low + (int)((dice->state >> 33) % (uint64_t)(high - low + 1));
}

static const Formula *formula_new(Arena *arena, char operation, int64_t number, const Formula *left,
                                  const Formula *right) {
    return CLONE(arena, Formula, (&(Formula){operation, number, left, right}));
}

const Formula *formula_constant(Arena *arena, int64_t constant) {
    return formula_new(arena, 'c', constant, NULL, NULL);
}

const Formula *formula_sum(Arena *arena, const Formula *left, const Formula *right) {
    return formula_new(arena, '+', 0, left, right);
}

// Factors and divisors often divide each other, as a tiled loop's do, since that is what gets rewritten.
static int random_magnitude(Dice *dice) {
    static const int magnitudes[] = {1, 2, 2, 3, 4, 4, 5, 6, 8, 12, 16};
    return magnitudes[dice_roll(dice, 0, LENGTH(magnitudes) - 1)];
}

const Formula *formula_random(Dice *dice, int variables, int depth) {
    Arena *arena = dice->arena;
    if (!variables || !dice_roll(dice, 0, 11))
        return formula_constant(arena, dice_roll(dice, -9, 9));
    if (!depth)
        return formula_new(arena, 'v', dice_roll(dice, 0, variables - 1), NULL, NULL);
    const Formula *left = formula_random(dice, variables, dice_roll(dice, 0, 3) ? depth - 1 : 0);
    char operation = "++++***///%%%<>oo="[dice_roll(dice, 0, 17)];
    int magnitude = random_magnitude(dice);
    if (operation == 'o')
        return formula_sum(arena, left, formula_constant(arena, dice_roll(dice, -12, 12)));
    if (operation == '*')
        return formula_new(arena, '*', dice_roll(dice, 0, 2) ? magnitude : -magnitude, left, NULL);
    if (operation == '/' || operation == '%')
        return formula_new(arena, operation, magnitude, left, NULL);
    if (operation == '=') { // two digits of one number, which may or may not be neighbours
        const Formula *high = formula_new(arena, '/', magnitude, left, NULL);
        high = dice_roll(dice, 0, 1) ? high : formula_new(arena, '%', random_magnitude(dice), high, NULL);
        return formula_sum(arena, formula_new(arena, '*', magnitude, high, NULL),
                           formula_new(arena, '%', (int64_t)magnitude * dice_roll(dice, 1, 2), left, NULL));
    }
    return formula_new(arena, operation, 0, left, formula_random(dice, variables, depth - 1));
}

Name formula_variable(int position) {
    return name_of((char[]){(char)('i' + position), 0});
}

int64_t formula_value(const Formula *formula, const int64_t *values) {
    int64_t left = formula->left ? formula_value(formula->left, values) : 0,
            right = formula->right ? formula_value(formula->right, values) : 0, number = formula->number;
    switch (formula->operation) {
    case 'c':
        return number;
    case 'v':
        return values[number];
    case '+':
        return left + right;
    case '*':
        return left * number;
    case '/':
        return left / number - (left % number < 0);
    case '%':
        return (left % number + number) % number;
    default:
        return (left < right) == (formula->operation == '<') ? left : right;
    }
}

const Index *formula_index(Arena *arena, const Formula *formula) {
    const Index *left = formula->left ? formula_index(arena, formula->left) : NULL,
                *right = formula->right ? formula_index(arena, formula->right) : NULL;
    switch (formula->operation) {
    case 'c':
        return index_constant(arena, formula->number);
    case 'v':
        return index_variable(arena, formula_variable((int)formula->number));
    case '+':
        return index_add(arena, left, right);
    case '*':
        return index_scale(arena, left, formula->number);
    case '/':
        return index_quotient(arena, left, formula->number);
    case '%':
        return index_remainder(arena, left, formula->number);
    default:
        return (formula->operation == '<' ? index_min : index_max)(arena, left, right);
    }
}

const char *formula_text(Arena *arena, const Formula *formula, const char *const *names) {
    const char *left = formula->left ? formula_text(arena, formula->left, names) : "",
               *right = formula->right ? formula_text(arena, formula->right, names) : "";
    switch (formula->operation) {
    case 'c':
        return arena_format(arena, "(%" PRId64 ")", formula->number);
    case 'v':
        return names[formula->number];
    case '+':
        return arena_format(arena, "(%s + %s)", left, right);
    case '*':
        return arena_format(arena, "(%" PRId64 " * %s)", formula->number, left);
    case '/':
        return arena_format(arena, "(floor(%s / %" PRId64 "))", left, formula->number);
    case '%':
        return arena_format(arena, "(%s mod %" PRId64 ")", left, formula->number);
    default:
        return arena_format(arena, "(%s(%s, %s))", formula->operation == '<' ? "min" : "max", left, right);
    }
}
