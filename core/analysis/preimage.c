// Inverts an access by reading its indices as mixed-radix numbers, whose digits are the loop variables. That
// is a guess, so the solver then proves or rejects it. The tests of what a write defines are built on it.
#include "core/analysis/preimage.h"

#include "core/ir/simplifier.h"

// What is known of one expression over the unknown loops, as its digits turn up.
typedef struct Equation {
    const Index *unknown, *value;
    LIST(int64_t) places; // the weights of the digits found so far
} Equation;

typedef struct Inverter {
    Arena *arena;
    const Scope *scope;
    Names unknowns;
    LIST(Equation) equations;
    int solved; // the equations before this one have been taken apart
    Substitution solution;
} Inverter;

static bool is_solved(const Inverter *inverter, Name variable) {
    for (int i = 0; i < inverter->solution.count; i++)
        if (inverter->solution.items[i].variable == variable)
            return true;
    return false;
}

static void add_digit(Inverter *inverter, const Index *unknown, int64_t place, const Index *digit) {
    int position = inverter->solved;
    while (position < inverter->equations.count &&
           !index_equal(inverter->equations.items[position].unknown, unknown))
        position++;
    if (position == inverter->equations.count)
        PUSH(inverter->arena, inverter->equations,
             (Equation){.unknown = unknown, .value = index_constant(inverter->arena, 0)});
    Equation *equation = &inverter->equations.items[position];
    for (int i = 0; i < equation->places.count; i++)
        if (equation->places.items[i] == place)
            return;
    PUSH(inverter->arena, equation->places, place);
    equation->value = index_add_scaled(inverter->arena, equation->value, place, digit);
}

static void learn_atom(Inverter *inverter, Term atom, const Index *value) {
    if (atom.kind == TERM_VARIABLE) {
        if (!is_solved(inverter, atom.variable))
            PUSH(inverter->arena, inverter->solution, (Replacement){atom.variable, value});
        return;
    }
    // A lookup cannot be undone, so its loops stay unsolved, and the result is one iteration that may do.
    if (atom.kind == TERM_LOOKUP)
        return;
    const Index *operand = atom.operand;

    bool shifted = operand->count == 1 && !operand->constant && operand->terms[0].coefficient == 1 &&
                   operand->terms[0].kind == TERM_QUOTIENT;
    if (atom.kind == TERM_REMAINDER && shifted)
        add_digit(inverter, operand->terms[0].operand, operand->terms[0].divisor, value);
    else if (!term_is_extremum(atom))
        add_digit(inverter, operand, atom.kind == TERM_QUOTIENT ? atom.divisor : 1, value);
}

// Reads `value` as a number whose digits are the atoms of `unknown`, each counted from its least term.
static void take_apart(Inverter *inverter, const Index *unknown, const Index *value) {
    Arena *arena = inverter->arena;
    const Index *digits = index_terms_using(arena, unknown, inverter->unknowns);
    value = index_subtract(arena, value, index_subtract(arena, unknown, digits));
    value = index_offset(arena, value, -index_range(digits, inverter->scope).low);
    while (digits->count) {
        Term heaviest = digits->terms[0];
        for (int i = 1; i < digits->count; i++) {
            Term term = digits->terms[i];
            Range range = atom_range(term, inverter->scope), rival = atom_range(heaviest, inverter->scope);
            int64_t lead = integer_abs(term.coefficient) - integer_abs(heaviest.coefficient);
            if (lead > 0 || (lead == 0 && range.high - range.low > rival.high - rival.low))
                heaviest = term;
        }
        Range range = atom_range(heaviest, inverter->scope);
        const Index *digit = index_constant(arena, 0);
        if (range.low != range.high) {
            digit = index_quotient(arena, value, integer_abs(heaviest.coefficient));
            value = index_remainder(arena, value, integer_abs(heaviest.coefficient));
        }
        bool rises = heaviest.coefficient > 0;
        learn_atom(
            inverter, heaviest,
            index_offset(arena, index_scale(arena, digit, rises ? 1 : -1), rises ? range.low : range.high));
        digits = index_subtract(arena, digits, index_of_term(arena, heaviest));
    }
}

Preimage site_preimage(Arena *arena, const Site *site, const Scope *outer, const Index *const *element) {
    Inverter inverter = {
        .arena = arena, .scope = site->scope, .unknowns = scope_variables(arena, site->scope, outer)};
    for (int i = 0; i < site->access.rank; i++)
        take_apart(&inverter, site->access.indices[i], element[i]);
    while (inverter.solved < inverter.equations.count) {
        Equation equation = inverter.equations.items[inverter.solved++];
        take_apart(&inverter, equation.unknown, equation.value);
    }
    Conditions domain = {0};
    Scopes entries = scope_entries(arena, site->scope, outer);
    for (int i = 0; i < entries.count; i++) {
        const Scope *entry = entries.items[i];
        if (entry->variable && !is_solved(&inverter, entry->variable)) {
            const Index *first = index_substitute(arena, entry->statement->lower, inverter.solution);
            PUSH(arena, inverter.solution, (Replacement){entry->variable, first});
        }
        if (entry->variable)
            conditions_add_all(
                arena, &domain,
                loop_bounds_on(arena, entry->statement, index_variable(arena, entry->variable)));
        else if (entry->negated) // any one failure is enough to reach an `else`
            conditions_add(arena, &domain, condition_negate(arena, entry->conditions.items[0]));
        else
            conditions_add_all(arena, &domain, entry->conditions);
    }
    Preimage preimage = {inverter.solution, conditions_substitute(arena, domain, inverter.solution)};
    for (int i = 0; i < site->access.rank; i++)
        conditions_add(arena, &preimage.conditions,
                       condition_same(arena,
                                      index_substitute(arena, site->access.indices[i], inverter.solution),
                                      element[i]));
    return preimage;
}

static bool proves_simplified(Context *context, const Scope *scope, Conditions conditions) {
    for (int i = 0; i < conditions.count; i++)
        if (!proves(context, scope, condition_simplify(context->arena, conditions.items[i], scope)))
            return false;
    return true;
}

// Whether a scope has this very condition among its own.
static bool scope_says(Arena *arena, const Scope *scope, Condition condition) {
    for (const Scope *entry = scope; entry; entry = entry->parent) {
        for (int i = 0; i < entry->conditions.count && (!entry->negated || entry->conditions.count == 1);
             i++) {
            Condition own = entry->negated ? condition_negate(arena, entry->conditions.items[i])
                                           : entry->conditions.items[i];
            own = condition_simplify(arena, own, scope);
            if (own.relation == condition.relation && index_equal(own.index, condition.index))
                return true;
        }
    }
    return false;
}

bool site_covers(Context *context, const Site *site, const Scope *outer, const Scope *scope,
                 const Index *const *element) {
    return proves_simplified(context, scope, site_preimage(context->arena, site, outer, element).conditions);
}

bool site_is_guarded_from(Context *context, const Site *write, const Site *other) {
    Arena *arena = context->arena;
    Substitution own = site_preimage(arena, write, write->declared, write->access.indices).iteration,
                 others = site_preimage(arena, write, write->declared, other->access.indices).iteration;
    // The element must tell which iteration wrote it, at least in the loops that the guard uses.
    Names untold = {0};
    for (int i = 0; i < own.count; i++)
        if (!index_equal(index_simplify(arena, own.items[i].value, write->scope),
                         index_variable(arena, own.items[i].variable)))
            PUSH(arena, untold, own.items[i].variable);
    for (const Scope *entry = write->scope; scope_depth(entry) > scope_depth(write->declared);
         entry = entry->parent) {
        for (int i = 0; i < entry->conditions.count && (!entry->negated || entry->conditions.count == 1);
             i++) {
            Condition guard = entry->conditions.items[i];
            if (index_uses_any(guard.index, untold) || index_has(guard.index, TERM_LOOKUP))
                continue;
            guard.index = index_substitute(arena, guard.index, others);
            Condition opposite = entry->negated ? guard : condition_negate(arena, guard);
            if (scope_says(arena, other->scope, condition_simplify(arena, opposite, other->scope)))
                return true;
        }
    }
    return false;
}

bool site_is_injective(Context *context, const Site *site, const Scope *outer) {
    Site writing = *site;
    writing.writes = true;
    return dependences_between(context, &writing, &writing, outer).count == 0;
}

bool site_defines_where(Arena *arena, const Site *write, const Site *read, const Scope *outer,
                        Conditions *where) {
    if (write->reads || write->order >= read->order)
        return false;
    for (int i = 0; i < read->access.rank; i++) {
        const Index *written = write->access.indices[i], *wanted = read->access.indices[i];
        if (!written->count && !wanted->count && written->constant != wanted->constant)
            return false;
    }
    Preimage preimage = site_preimage(arena, write, outer, read->access.indices);
    // The write stands first in the text, so it is enough that no loop round both has it in a later
    // iteration.
    const Scope *common = scope_common(write->home, read->home);
    for (int i = 0; i < preimage.iteration.count; i++) {
        Replacement solved = preimage.iteration.items[i];
        if (scope_find(common, solved.variable))
            conditions_add(arena, &preimage.conditions,
                           condition_at_most(arena, solved.value, index_variable(arena, solved.variable)));
    }
    *where = preimage.conditions;
    return true;
}

bool site_defines(Context *context, const Site *write, const Site *read, const Scope *outer) {
    Conditions where;
    return site_defines_where(context->arena, write, read, outer, &where) &&
           proves_simplified(context, read->scope, where);
}

const Site *first_undefined_read(Context *context, Sites sites, const Scope *outer) {
    for (int read = 0; read < sites.count; read++) {
        bool defined = !sites.items[read]->reads;
        for (int write = 0; write < read && !defined; write++)
            defined = sites.items[write]->writes &&
                      site_defines(context, sites.items[write], sites.items[read], outer);
        if (!defined)
            return sites.items[read];
    }
    return NULL;
}

Conditions element_defined_where(Context *context, const Program *program, Access element) {
    if (!element.rank || program_buffer(program, element.buffer)->role != ROLE_TEMPORARY)
        return (Conditions){0};
    Sites sites = buffer_sites(context->arena, program, element.buffer);
    const Site *write = sites.count && sites.items[0]->writes ? sites.items[0] : NULL;
    for (int i = 1; i < sites.count && write; i++)
        if (sites.items[i]->writes || !site_covers(context, write, write->declared, sites.items[i]->scope,
                                                   sites.items[i]->access.indices))
            write = NULL;
    return write ? site_preimage(context->arena, write, write->declared, element.indices).conditions
                 : (Conditions){0};
}
