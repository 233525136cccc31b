// Index expressions: quasi-affine functions of the loop variables, kept as canonical linear forms. Equal
// forms are the same function. All are immutable, and results may share memory with operands.
#pragma once

#include "core/base/integer.h"
#include "core/base/name.h"

typedef struct Index Index;

typedef enum TermKind {
    TERM_VARIABLE,
    TERM_QUOTIENT,  // operand // divisor, rounded down
    TERM_REMAINDER, // operand % divisor, never negative
    TERM_MIN,       // min(operand, other)
    TERM_MAX,       // max(operand, other)
} TermKind;

// A non-zero coefficient times an atom.
typedef struct Term {
    int64_t coefficient;
    TermKind kind;
    const Index *operand; // NULL for a variable
    union {
        Name variable;
        int64_t divisor;
        const Index *other;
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

// The atom of a compound term, rebuilt on other operands. `other` matters only to min and max.
const Index *index_rebuild_atom(Arena *arena, Term term, const Index *operand, const Index *other);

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

// Whether the index has no variable; and whether it is exactly this constant.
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

// Replaces variables, all at once; or just one.
const Index *index_substitute(Arena *arena, const Index *index, Substitution substitution);
const Index *index_replace(Arena *arena, const Index *index, Name variable, const Index *value);

// The value of the index where variables.items[i] is values[i]. Variables not listed count as 0.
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
