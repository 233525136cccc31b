#include "core/analysis/system.h"

#include <isl/mat.h>
#include <isl/point.h>
#include <isl/set.h>
#include <isl/space.h>
#include <isl/val.h>

enum { ISL_OPERATIONS = 300000, TIGHTENING_ROUNDS = 6, FIRST_CAPACITY = 32 };

Row *system_constant(System *system, int64_t constant) {
    Row *row = NEW(system->arena, Row);
    row->constant = constant;
    row->coefficients = NEW_ARRAY(system->arena, int64_t, system->capacity);
    PUSH(system->arena, system->rows, row);
    return row;
}

static int add_column(System *system, Range range) {
    if (system->columns == system->capacity) {
        size_t used = (size_t)system->columns, capacity = used ? 2 * used : FIRST_CAPACITY;
        system->ranges =
            arena_copy(system->arena, system->ranges, used * sizeof(Range), capacity * sizeof(Range));
        for (int i = 0; i < system->rows.count; i++) {
            Row *row = system->rows.items[i];
            row->coefficients = arena_copy(system->arena, row->coefficients, used * sizeof(int64_t),
                                           capacity * sizeof(int64_t));
        }
        system->capacity = (int)capacity;
    }
    system->ranges[system->columns] = range;
    return system->columns++;
}

Row *system_variable(System *system, Range range) {
    int column = add_column(system, range);
    Row *row = system_constant(system, 0);
    row->coefficients[column] = 1;
    return row;
}

static int64_t checked(System *system, int64_t value) {
    system->overflowed |= integer_abs(value) >= INTEGER_LIMIT;
    return value;
}

static int64_t multiply_add(System *system, int64_t sum, int64_t a, int64_t b) {
    return checked(system, integer_add(sum, checked(system, integer_multiply(a, b))));
}

void system_add(System *system, Row *row, int64_t factor, const Row *other) {
    row->constant = multiply_add(system, row->constant, factor, other->constant);
    for (int column = 0; column < system->columns; column++)
        if (other->coefficients[column])
            row->coefficients[column] =
                multiply_add(system, row->coefficients[column], factor, other->coefficients[column]);
}

// The range of the constant and the terms that `divisor` does not divide; of every term, when it is 0.
static Range range_of_rest(System *system, const Row *row, int64_t divisor) {
    Range range = {row->constant, row->constant};
    for (int column = 0; column < system->columns; column++) {
        int64_t coefficient = row->coefficients[column];
        if (coefficient && (!divisor || coefficient % divisor)) {
            Range values = system->ranges[column];
            range.low =
                multiply_add(system, range.low, coefficient, coefficient < 0 ? values.high : values.low);
            range.high =
                multiply_add(system, range.high, coefficient, coefficient < 0 ? values.low : values.high);
        }
    }
    return range;
}

Range system_range(System *system, const Row *row) {
    return range_of_rest(system, row, 0);
}

// Replaces a column by `value` in every row, and turns the column's range into constraints on `value`.
static void substitute(System *system, int column, Row *value) {
    Range range = system->ranges[column], reach = system_range(system, value);
    for (int i = 0; i < system->rows.count; i++) {
        Row *row = system->rows.items[i];
        int64_t coefficient = row->coefficients[column];
        if (coefficient && row->kind != ROW_DROPPED) {
            row->coefficients[column] = 0;
            system_add(system, row, coefficient, value);
        }
    }
    for (int sign = -1; sign <= 1; sign += 2) {
        if (sign > 0 ? reach.low < range.low : reach.high > range.high) {
            Row *bound = system_constant(system, sign > 0 ? -range.low : range.high);
            system_add(system, bound, sign, value);
            bound->kind = ROW_NON_NEGATIVE;
        }
    }
    value->kind = ROW_DROPPED;
}

static void split_into_digits(System *system, int column, int64_t radix) {
    Range range = system->ranges[column];
    Range high = {floor_divide(range.low, radix), floor_divide(range.high, radix)};
    if (high.low == high.high)
        return;
    int high_column = add_column(system, high);
    Row *digits = system_variable(system, (Range){0, radix - 1});
    digits->coefficients[high_column] = radix;
    substitute(system, column, digits);
}

// Moves the terms that `divisor` divides out of `row`, into a new row, divided.
static Row *take_multiples(System *system, Row *row, int64_t divisor) {
    Row *multiples = system_constant(system, 0);
    for (int column = 0; column < system->columns; column++) {
        if (row->coefficients[column] && row->coefficients[column] % divisor == 0) {
            multiples->coefficients[column] = row->coefficients[column] / divisor;
            row->coefficients[column] = 0;
        }
    }
    return multiples;
}

void system_divide(System *system, const Row *row, int64_t divisor, Row **quotient, Row **remainder) {
    for (int column = 0, columns = system->columns; column < columns; column++) {
        int64_t weight = integer_abs(row->coefficients[column]);
        if (weight && weight < divisor && divisor % weight == 0)
            split_into_digits(system, column, divisor / weight);
    }
    Row *rest = system_constant(system, 0);
    system_add(system, rest, 1, row);
    *quotient = take_multiples(system, rest, divisor);
    Range range = system_range(system, rest);
    Range carry = {floor_divide(range.low, divisor), floor_divide(range.high, divisor)};
    if (carry.low == carry.high) {
        (*quotient)->constant = carry.low;
        rest->constant -= carry.low * divisor;
        *remainder = rest;
        return;
    }
    Row *carried = system_variable(system, carry);
    *remainder = system_variable(system, (Range){0, divisor - 1});
    system_add(system, *quotient, 1, carried);
    system_add(system, rest, -divisor, carried);
    system_add(system, rest, -1, *remainder);
    rest->kind = ROW_ZERO;
}

static bool is_constraint(const Row *row) {
    return row->kind == ROW_NON_NEGATIVE || row->kind == ROW_ZERO;
}

// Folds in the columns that have one value, and divides by the coefficients' common factor.
static void normalise(System *system, Row *row) {
    int64_t factor = 0;
    for (int column = 0; column < system->columns; column++) {
        int64_t coefficient = row->coefficients[column];
        if (coefficient && system->ranges[column].low == system->ranges[column].high) {
            row->constant = multiply_add(system, row->constant, coefficient, system->ranges[column].low);
            row->coefficients[column] = 0;
        } else if (coefficient && factor != 1) {
            factor = integer_gcd(factor, coefficient);
        }
    }
    if (factor <= 1)
        return;
    system->contradicted |= row->kind == ROW_ZERO && row->constant % factor != 0;
    row->constant = floor_divide(row->constant, factor);
    for (int column = 0; column < system->columns; column++)
        row->coefficients[column] /= factor;
}

bool range_admits(Range range, bool equation) {
    return range.high >= 0 && (!equation || range.low <= 0);
}

bool range_satisfies(Range range, bool equation) {
    return range.low >= 0 && (!equation || range.high == 0);
}

bool range_narrow(Range *values, int64_t coefficient, Range range, bool equation) {
    Range old = *values;
    int64_t fall = range.high / integer_abs(coefficient),
            rise = equation ? -range.low / integer_abs(coefficient) : INTEGER_LIMIT;
    values->low = integer_max(old.low, old.high - (coefficient > 0 ? fall : rise));
    values->high = integer_min(old.high, old.low + (coefficient > 0 ? rise : fall));
    return values->low != old.low || values->high != old.high;
}

// Narrows each column to what the row leaves it, or drops the row if it always holds. True if any narrowed.
static bool tighten(System *system, Row *row) {
    Range range = system_range(system, row);
    bool equation = row->kind == ROW_ZERO, narrowed = false;
    system->contradicted |= !range_admits(range, equation);
    if (range_satisfies(range, equation))
        row->kind = ROW_DROPPED;
    for (int column = 0; column < system->columns && !system->contradicted && row->kind != ROW_DROPPED;
         column++) {
        if (row->coefficients[column]) {
            narrowed |= range_narrow(&system->ranges[column], row->coefficients[column], range, equation);
            system->contradicted |= system->ranges[column].low > system->ranges[column].high;
        }
    }
    return narrowed;
}

// In g * high + low = 0, if low can reach only one multiple of g, then each part has one value.
static bool split_equation(System *system, Row *row) {
    int64_t tried = 1;
    for (int column = 0; column < system->columns; column++) {
        int64_t weight = integer_abs(row->coefficients[column]);
        if (weight <= 1 || weight == tried)
            continue;
        tried = weight;
        Range low = range_of_rest(system, row, weight);
        int64_t first = ceiling_divide(low.low, weight), last = floor_divide(low.high, weight);
        if (first < last)
            continue;
        system->contradicted |= first > last;
        Row *high = take_multiples(system, row, weight);
        high->constant = first;
        high->kind = ROW_ZERO;
        row->constant -= first * weight;
        return true;
    }
    return false;
}

// Solves an equation for its widest column of weight 1, which leaves the fewest constraints behind.
static bool eliminate(System *system, Row *row) {
    int chosen = -1;
    int64_t widest = -1;
    for (int column = 0; column < system->columns; column++) {
        int64_t width = system->ranges[column].high - system->ranges[column].low;
        if (integer_abs(row->coefficients[column]) == 1 && width >= widest) {
            chosen = column;
            widest = width;
        }
    }
    if (chosen < 0)
        return false;
    Row *value = system_constant(system, 0);
    system_add(system, value, -row->coefficients[chosen], row);
    value->coefficients[chosen] = 0;
    row->kind = ROW_DROPPED;
    substitute(system, chosen, value);
    return true;
}

// Pins each column that every inequality would have as large, or as small, as it can be.
static bool pin_one_sided(System *system) {
    bool pinned = false;
    for (int column = 0; column < system->columns; column++) {
        bool wanted_large = false, wanted_small = false;
        Range *values = &system->ranges[column];
        for (int i = 0; i < system->rows.count && values->low != values->high; i++) {
            const Row *row = system->rows.items[i];
            if (row->coefficients[column] && is_constraint(row)) {
                wanted_large |= row->coefficients[column] > 0 || row->kind == ROW_ZERO;
                wanted_small |= row->coefficients[column] < 0 || row->kind == ROW_ZERO;
            }
        }
        if (wanted_large != wanted_small) {
            values->low = values->high = wanted_large ? values->high : values->low;
            pinned = true;
        }
    }
    return pinned;
}

// Two inequalities that face each other either contradict, or may leave a single value.
static bool meet_opposites(System *system) {
    bool met = false;
    for (int i = 0; i < system->rows.count; i++) {
        Row *a = system->rows.items[i];
        for (int j = 0; j < i && a->kind == ROW_NON_NEGATIVE; j++) {
            Row *b = system->rows.items[j];
            int column = 0;
            while (b->kind == ROW_NON_NEGATIVE && column < system->columns &&
                   a->coefficients[column] == -b->coefficients[column])
                column++;
            if (b->kind == ROW_NON_NEGATIVE && column == system->columns && a->constant + b->constant <= 0) {
                system->contradicted |= a->constant + b->constant < 0;
                a->kind = ROW_ZERO;
                b->kind = ROW_DROPPED;
                met = true;
            }
        }
    }
    return met;
}

static void discard_dropped(System *system) {
    int kept = 0;
    for (int i = 0; i < system->rows.count; i++)
        if (system->rows.items[i]->kind != ROW_DROPPED)
            system->rows.items[kept++] = system->rows.items[i];
    system->rows.count = kept;
}

// Eliminates the shortest equation that can be, since a long one may yet split.
static bool eliminate_shortest(System *system) {
    Row *shortest = NULL;
    int fewest = 0;
    for (int i = 0; i < system->rows.count; i++) {
        Row *row = system->rows.items[i];
        int terms = 0;
        bool solvable = false;
        for (int column = 0; row->kind == ROW_ZERO && column < system->columns; column++) {
            terms += row->coefficients[column] != 0;
            solvable |= integer_abs(row->coefficients[column]) == 1;
        }
        if (solvable && terms <= 2) {
            eliminate(system, row);
            fewest = -1;
        } else if (solvable && (!fewest || terms < fewest)) {
            shortest = row;
            fewest = terms;
        }
    }
    return fewest < 0 || (shortest && eliminate(system, shortest));
}

static void presolve(System *system, bool keep_every_solution) {
    for (int idle_rounds = 0; !system->contradicted && !system->overflowed;) {
        bool narrowed = false, split = false;
        discard_dropped(system);
        for (int i = 0; i < system->rows.count && !system->contradicted; i++) {
            Row *row = system->rows.items[i];
            if (!is_constraint(row))
                continue;
            normalise(system, row);
            narrowed |= tighten(system, row);
            while (row->kind == ROW_ZERO && !system->contradicted && split_equation(system, row)) {
                normalise(system, row);
                split = true;
            }
        }
        if (system->contradicted || split || eliminate_shortest(system) || meet_opposites(system) ||
            (!keep_every_solution && pin_one_sided(system)))
            continue;
        // Narrowing alone can creep one step at a time across a wide range.
        if (!narrowed || ++idle_rounds > TIGHTENING_ROUNDS)
            break;
    }
    discard_dropped(system);
}

static isl_mat *set_element(isl_mat *matrix, int row, int column, int64_t value) {
    if (value == (int)value)
        return isl_mat_set_element_si(matrix, row, column, (int)value);
    return matrix ? isl_mat_set_element_val(matrix, row, column,
                                            isl_val_int_from_si(isl_mat_get_ctx(matrix), value))
                  : NULL;
}

static isl_mat *zero_matrix(isl_ctx *isl, int rows, int columns) {
    return isl_mat_add_zero_rows(isl_mat_alloc(isl, 0, (unsigned)columns), (unsigned)rows);
}

// The set of solutions, over the wanted rows and then the columns that are still in use.
static isl_basic_set *solution_set(System *system, isl_ctx *isl, Rows wanted) {
    int *places = NEW_ARRAY(system->arena, int, system->columns);
    int width = 1 + wanted.count, counts[ROW_DROPPED] = {0};
    for (int i = 0; i < system->rows.count; i++) {
        counts[system->rows.items[i]->kind]++;
        for (int column = 0; column < system->columns; column++)
            if (system->rows.items[i]->coefficients[column] && !places[column])
                places[column] = width++;
    }
    isl_mat *equations = zero_matrix(isl, counts[ROW_ZERO] + wanted.count, width);
    isl_mat *inequalities =
        zero_matrix(isl, counts[ROW_NON_NEGATIVE] + 2 * (width - 1 - wanted.count), width);
    int equation_count = 0, inequality_count = 0;
    for (int i = 0; i < wanted.count + system->rows.count; i++) {
        const Row *row = i < wanted.count ? wanted.items[i] : system->rows.items[i - wanted.count];
        if (i >= wanted.count && !is_constraint(row))
            continue;
        isl_mat **matrix = row->kind == ROW_NON_NEGATIVE ? &inequalities : &equations;
        int line = row->kind == ROW_NON_NEGATIVE ? inequality_count++ : equation_count++;
        *matrix = set_element(*matrix, line, 0, row->constant);
        if (i < wanted.count)
            *matrix = set_element(*matrix, line, 1 + i, -1);
        for (int column = 0; column < system->columns; column++)
            if (row->coefficients[column])
                *matrix = set_element(*matrix, line, places[column], row->coefficients[column]);
    }
    for (int column = 0; column < system->columns; column++) {
        for (int sign = -1; places[column] && sign <= 1; sign += 2) {
            inequalities = set_element(inequalities, inequality_count, 0,
                                       sign > 0 ? -system->ranges[column].low : system->ranges[column].high);
            inequalities = set_element(inequalities, inequality_count++, places[column], sign);
        }
    }
    return isl_basic_set_from_constraint_matrices(isl_space_set_alloc(isl, 0, (unsigned)width - 1), equations,
                                                  inequalities, isl_dim_cst, isl_dim_param, isl_dim_set,
                                                  isl_dim_div);
}

static Answer read_least_point(isl_basic_set *set, int count, int64_t *values) {
    isl_point *point = isl_set_sample_point(isl_basic_set_lexmin(set));
    isl_bool none = isl_point_is_void(point);
    for (int i = 0; i < count && none == isl_bool_false; i++) {
        isl_val *value = isl_point_get_coordinate_val(point, isl_dim_set, i);
        values[i] = isl_val_get_num_si(value);
        isl_val_free(value);
    }
    isl_point_free(point);
    return none == isl_bool_true ? ANSWER_NO : ANSWER_YES;
}

Answer system_solve(System *system, Context *context, Rows wanted, int64_t *values) {
    for (int i = 0; i < system->rows.count; i++)
        if (system->rows.items[i]->kind == ROW_VALUE)
            system->rows.items[i]->kind = ROW_DROPPED;
    for (int i = 0; i < wanted.count; i++)
        wanted.items[i]->kind = ROW_VALUE;
    presolve(system, wanted.count > 0);
    if (system->overflowed)
        return ANSWER_UNKNOWN;
    if (system->contradicted || !system->rows.count)
        return system->contradicted ? ANSWER_NO : ANSWER_YES;
    Answer answer = wanted.count ? ANSWER_UNKNOWN : system_search(system);
    if (answer != ANSWER_UNKNOWN)
        return answer;
    isl_ctx *isl = context_isl(context, ISL_OPERATIONS);
    isl_basic_set *set = solution_set(system, isl, wanted);
    if (wanted.count) {
        answer = read_least_point(set, wanted.count, values);
    } else {
        answer = isl_basic_set_is_empty(set) == isl_bool_true ? ANSWER_NO : ANSWER_YES;
        isl_basic_set_free(set);
    }
    return isl_ctx_last_error(isl) == isl_error_none ? answer : ANSWER_UNKNOWN;
}
