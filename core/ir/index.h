// Index expressions: quasi-affine functions of loop variables, run-time sizes and lookups, kept as canonical
// linear forms. Equal forms are the same function. All are immutable, and results may share memory with
// operands.
#pragma once

#include "core/base/integer.h"
#include "core/base/name.h"

typedef struct Index Index;

// A size that is known only at run time. Its atom is the size divided by `step`, so that whatever follows
// from its being a multiple can be read off the coefficient.
typedef struct Size {
    Name name;
    int64_t lower, upper, step; // it is a multiple of step, with lower <= it < upper
    int64_t value;              // what it is taken to be when a program is run or modelled
} Size;

// An integer that comes from data, clamped to a range: what `let` names. It is a function of its arguments,
// since the verifier sees to it that nothing which it reads changes while it is in use.
typedef struct Lookup {
    Name name;                 // it has no bearing on the meaning
    const struct Value *value; // a cast to i64
    // The range's bounds, which use only sizes; every index in `value`; and then the anchors, which are the
    // variables of the loops that declare a buffer which it reads.
    LIST(const Index *) arguments;
    int anchor_count;
    // If it is used as a bound, the length of the array that it reads, whose values are then presumed to
    // rise. Else 0.
    int64_t rising_length;
    // True if it is `select(test, scalar, 0)`, the length of a loop that runs only if an earlier one found
    // something wrong. That is presumed not to happen.
    bool is_fallback;
} Lookup;

typedef enum TermKind {
    TERM_VARIABLE,
    TERM_QUOTIENT,  // operand // divisor, rounded down
    TERM_REMAINDER, // operand % divisor, never negative
    TERM_MIN,       // min(operand, other)
    TERM_MAX,       // max(operand, other)
    TERM_SIZE,
    TERM_LOOKUP,
    TERM_PRODUCT, // operand * other, which uses only sizes; only addresses have these
    TERM_RATIO,   // operand // other, likewise; only a block's place in its grid, which is never negative

} TermKind;

// A non-zero coefficient times an atom.
typedef struct Term {
    int64_t coefficient;
    TermKind kind;
    const Index *operand; // NULL for a variable, a size or a lookup
    union {
        Name variable;
        int64_t divisor;
        const Index *other;
        const Size *size;
        const Lookup *lookup;
    };
} Term;

// The constant plus the terms, which are sorted and have distinct atoms.
struct Index {
    int64_t constant;
    int count;
    Term terms[];
};

// Constructors. They fold what needs no knowledge of the variables' ranges. Divisors must be positive.
const Index *index_constant(Arena *arena, int64_t constant);
const Index *index_variable(Arena *arena, Name variable);
const Index *index_of_term(Arena *arena, Term term);
const Index *index_of_atom(Arena *arena, Term term); // the term with a coefficient of 1
const Index *index_add(Arena *arena, const Index *a, const Index *b);
const Index *index_subtract(Arena *arena, const Index *a, const Index *b);
const Index *index_add_scaled(Arena *arena, const Index *a, int64_t factor, const Index *b); // a + factor * b
const Index *index_offset(Arena *arena, const Index *index, int64_t constant);
const Index *index_scale(Arena *arena, const Index *index, int64_t factor);
const Index *index_quotient(Arena *arena, const Index *index, int64_t divisor);
const Index *index_remainder(Arena *arena, const Index *index, int64_t divisor);
const Index *index_min(Arena *arena, const Index *a, const Index *b);
const Index *index_max(Arena *arena, const Index *a, const Index *b);

// A size's value; and the product of an index and another that uses only sizes.
const Index *index_size(Arena *arena, const Size *size);
const Index *index_multiply(Arena *arena, const Index *index, const Index *factor);

// The quotient of an index that is not negative by a positive one that uses only sizes.
const Index *index_ratio(Arena *arena, const Index *index, const Index *divisor);

// The indices that a term's atom is a function of.
int term_operand_count(Term term);
const Index *term_operand(Term term, int position);

// The atom of a compound term, rebuilt on other operands.
const Index *index_rebuild_atom(Arena *arena, Term term, const Index *const *operands);

// The value of a compound term's atom from those of its operands. A lookup gets a typical value, for models
// and pictures. Only so many operands count.
enum { MAX_TYPICAL_OPERANDS = 6 };
int64_t atom_apply(Term term, const int64_t *operands);

// The same lookup of other arguments, and an order on what two lookups compute, whatever their arguments are.
const Lookup *lookup_rebuilt(Arena *arena, const Lookup *lookup, const Index *const *arguments);
int lookup_compare(const Lookup *a, const Lookup *b);

// Whether the index has a term of this kind, at any depth.
bool index_has(const Index *index, TermKind kind);

// Whether it uses no loop and no lookup, and so is the same all through a run.
bool index_is_uniform(const Index *index);

// Appends the atoms of one kind that are not in the list yet, each after those that it depends on.
typedef LIST(Term) Atoms;
void index_collect_atoms(Arena *arena, const Index *index, TermKind kind, Atoms *atoms);

// The position of an atom in a list, or -1.
int atoms_find(Atoms atoms, Term atom);

// Whether a term is a min or a max.
bool term_is_extremum(Term term);

// Splits an index as divisor * whole + rest, where `whole` takes the terms that the divisor divides and
// `rest` the other terms and the constant.
void index_divide_terms(Arena *arena, const Index *index, int64_t divisor, const Index **whole,
                        const Index **rest);

// Total orders, like strcmp. Atoms compare without their coefficients.
int index_compare(const Index *a, const Index *b);
int atom_compare(Term a, Term b);
bool index_equal(const Index *a, const Index *b);

// The number of terms at any depth, counted no further than just past `limit`.
int index_weight(const Index *index, int limit);

// The greatest magnitude among the constant and the coefficients, not counting those inside atoms.
int64_t index_largest_number(const Index *index);

// Whether the index has no term; and whether it is exactly this constant.
bool index_is_constant(const Index *index);
bool index_is(const Index *index, int64_t constant);

// Whether the variable, or one of the variables, occurs at any depth.
bool index_uses(const Index *index, Name variable);
bool index_uses_any(const Index *index, Names variables);
bool term_uses_any(Term term, Names variables);

// Adds the variables that occur to a set.
void index_collect_variables(Arena *arena, const Index *index, Names *variables);

// The coefficient of the plain variable, not counting its uses inside other atoms.
int64_t index_coefficient(const Index *index, Name variable);

// Whether the index has this very term, coefficient included.
bool index_has_term(const Index *index, Term term);

// The sum of the terms that use one of the variables.
const Index *index_terms_using(Arena *arena, const Index *index, Names variables);

typedef struct Replacement {
    Name variable;
    const Index *value;
} Replacement;
typedef LIST(Replacement) Substitution;

// Replaces variables, all at once; or just one. A size may be replaced too, by a multiple of its step.
const Index *index_substitute(Arena *arena, const Index *index, Substitution substitution);
const Index *index_replace(Arena *arena, const Index *index, Name variable, const Index *value);

// The value of the index where variables.items[i] is values[i]. Variables that are not listed count as 0, and
// sizes and lookups have their usual values.
int64_t index_evaluate(const Index *index, Names variables, const int64_t *values);

// A deep copy.
const Index *index_copy(Arena *arena, const Index *index);

typedef enum Relation { RELATION_NON_NEGATIVE, RELATION_ZERO, RELATION_NON_ZERO } Relation;

// A test of an index against zero.
typedef struct Condition {
    const Index *index;
    Relation relation;
} Condition;

// A conjunction. Empty, it is true.
typedef LIST(Condition) Conditions;

// Constructors: index against zero, a < b, a <= b, a == b, and the opposite of a condition.
Condition condition_new(Arena *arena, const Index *index, Relation relation);
Condition condition_less(Arena *arena, const Index *a, const Index *b);
Condition condition_at_most(Arena *arena, const Index *a, const Index *b);
Condition condition_same(Arena *arena, const Index *a, const Index *b);
Condition condition_negate(Arena *arena, Condition condition);

// Whether the relation holds of a value.
bool relation_holds(Relation relation, int64_t value);

// Whether all the conditions hold where variables.items[i] is values[i].
bool conditions_hold(Conditions conditions, Names variables, const int64_t *values);

// Whether the very same condition is in the list.
bool conditions_contain(Conditions conditions, Condition condition);

// Appends a condition, or each of several, unless it is there.
void conditions_add(Arena *arena, Conditions *conditions, Condition condition);
void conditions_add_all(Arena *arena, Conditions *conditions, Conditions more);

// A list of one.
Conditions conditions_of(Arena *arena, Condition condition);

// index_substitute on each.
Conditions conditions_substitute(Arena *arena, Conditions conditions, Substitution substitution);
