// Indices, conditions and values in C.
#include <inttypes.h>
#include <math.h>

#include "core/emit/c_writer.h"
#include "core/emit/magnitude.h"
#include "core/ir/half.h"
#include "core/ir/print.h"

typedef enum Precedence { PRECEDENCE_SUM, PRECEDENCE_PRODUCT, PRECEDENCE_UNARY, PRECEDENCE_ATOM } Precedence;

// A C expression. A value of a 16-bit float type is a `float` that has been rounded to that type.
typedef struct Code {
    const char *text;
    Precedence precedence;
    const char *encoded; // of such a value, if there is a shorter way to its 16 bits than converting `text`
} Code;

static const char *operand(CWriter *writer, Code code, Precedence needed) {
    return code.precedence >= needed ? code.text : arena_format(writer->arena, "(%s)", code.text);
}

static Code atom(const char *text) {
    return (Code){.text = text, .precedence = PRECEDENCE_ATOM};
}

static Code call(CWriter *writer, const char *function, const char *a, const char *b) {
    return atom(arena_format(writer->arena, "%s(%s%s%s)", function, a, b ? ", " : "", b ? b : ""));
}

static Code infix(CWriter *writer, Code a, const char *symbol, Code b, Precedence precedence) {
    return (Code){.text = arena_format(writer->arena, "%s %s %s", operand(writer, a, precedence), symbol,
                                       operand(writer, b, precedence + 1)),
                  .precedence = precedence};
}

static Code cast(CWriter *writer, const char *type, Code code) {
    return (Code){.text =
                      arena_format(writer->arena, "(%s)%s", type, operand(writer, code, PRECEDENCE_UNARY)),
                  .precedence = PRECEDENCE_UNARY};
}

static Code integer_code(CWriter *writer, int64_t integer) {
    if (integer == INT64_MIN)
        return atom("INT64_MIN");
    return (Code){.text = arena_format(writer->arena, "%" PRId64, integer),
                  .precedence = integer < 0 ? PRECEDENCE_UNARY : PRECEDENCE_ATOM};
}

bool c_index_fits_int(const Index *index, const Scope *scope) {
    return index_magnitude(index, scope) < INT32_MAX;
}

static Code index_code(CWriter *writer, const Index *index, const Scope *scope);

static Code atom_code(CWriter *writer, Term term, const Scope *scope) {
    if (term.kind == TERM_VARIABLE)
        return atom(c_name(writer->arena, term.variable));
    Code inner = index_code(writer, term.operand, scope);
    bool fits = c_index_fits_int(term.operand, scope) &&
                (term_is_extremum(term) ? c_index_fits_int(term.other, scope) : term.divisor < INT32_MAX);
    Type type = fits ? TYPE_I32 : TYPE_I64;
    if (term_is_extremum(term))
        return call(writer, c_helper(writer, term.kind == TERM_MIN ? "min" : "max", type), inner.text,
                    index_code(writer, term.other, scope).text);
    bool is_quotient = term.kind == TERM_QUOTIENT;
    Code divisor = integer_code(writer, term.divisor);
    if (index_range(term.operand, scope).low >= 0)
        return infix(writer, inner, is_quotient ? "/" : "%", divisor, PRECEDENCE_PRODUCT);
    return call(writer, c_helper(writer, is_quotient ? "floor_divide" : "floor_remainder", type), inner.text,
                divisor.text);
}

static Code negation(CWriter *writer, Code code) {
    return (Code){.text = arena_format(writer->arena, "-%s", operand(writer, code, PRECEDENCE_ATOM)),
                  .precedence = PRECEDENCE_UNARY};
}

static Code index_code(CWriter *writer, const Index *index, const Scope *scope) {
    if (index_is_constant(index))
        return integer_code(writer, index->constant);
    const Term *terms =
        index_terms_in_reading_order(writer->arena, index, scope_variables(writer->arena, scope, NULL));
    bool fits = c_index_fits_int(index, scope);
    Code sum = {0};
    for (int i = 0; i < index->count; i++) {
        int64_t factor = i ? integer_abs(terms[i].coefficient) : terms[i].coefficient;
        Code term = atom_code(writer, terms[i], scope);
        if (!fits && (i == 0 || factor != 1))
            term = cast(writer, "int64_t", term);
        if (factor == -1)
            term = negation(writer, term);
        else if (factor != 1)
            term = infix(writer, integer_code(writer, factor), "*", term, PRECEDENCE_PRODUCT);
        sum = i ? infix(writer, sum, terms[i].coefficient < 0 ? "-" : "+", term, PRECEDENCE_SUM) : term;
    }
    if (index->constant == 0)
        return sum;
    return infix(writer, sum, index->constant < 0 ? "-" : "+",
                 integer_code(writer, integer_abs(index->constant)), PRECEDENCE_SUM);
}

const char *c_index(CWriter *writer, const Index *index, const Scope *scope) {
    return index_code(writer, index, scope).text;
}

const char *c_conditions(CWriter *writer, Conditions conditions, const Scope *scope) {
    Text text = {.arena = writer->arena};
    for (int i = 0; i < conditions.count; i++) {
        Comparison comparison = condition_as_comparison(writer->arena, conditions.items[i]);
        text_format(&text, "%s%s %s %s", i ? " && " : "", c_index(writer, comparison.left, scope),
                    comparison.symbol, c_index(writer, comparison.right, scope));
    }
    return conditions.count ? text_string(&text) : "1";
}

// The type that C computes in.
static Type working_type(Type type) {
    return type_is_half(type) ? TYPE_F32 : type;
}

static Code element(CWriter *writer, Access access, const Scope *scope) {
    const Buffer *buffer = program_buffer(writer->program, access.buffer);
    Text text = {.arena = writer->arena};
    text_append(&text, c_name(writer->arena, access.buffer));
    if (buffer->rank == 0 && buffer_is_output(buffer))
        text_append(&text, "[0]");
    for (int i = 0; i < access.rank; i++)
        text_format(&text, "[%s]", c_index(writer, access.indices[i], scope));
    return atom(text_string(&text));
}

// A result in the working type, rounded to `type`.
static Code rounded(CWriter *writer, Code code, Type type) {
    if (!type_is_half(type))
        return code;
    Code result = call(writer, c_helper(writer, "round", type), code.text, NULL);
    result.encoded = call(writer, c_helper(writer, "to", type), code.text, NULL).text;
    return result;
}

static Code convert(CWriter *writer, Code code, Type from, Type to) {
    if (from == to)
        return code;
    code.encoded = NULL;
    if (type_is_float(from) && !type_is_float(to))
        return call(writer, c_helper(writer, "saturate", to), code.text, NULL);
    if (type_is_half(to) && (from == TYPE_F64 || from == TYPE_I32 || from == TYPE_I64))
        code = call(writer, c_helper(writer, "narrow", from == TYPE_F64 ? from : TYPE_I64), code.text, NULL);
    else if (working_type(from) != working_type(to))
        code = cast(writer, c_storage_type(working_type(to)), code);
    return rounded(writer, code, to);
}

static Code literal_code(CWriter *writer, Literal literal, Type type) {
    if (!type_is_float(type))
        return integer_code(writer, literal_as_integer(literal, type));
    double number = literal_as_float(literal, type);
    Text text = {.arena = writer->arena};
    if (isfinite(number)) {
        text_append_real(&text, fabs(number), type != TYPE_F64);
        text_append(&text, type == TYPE_F64 ? "" : "f");
    } else {
        text_append(&text, isnan(number) ? "NAN" : "INFINITY");
    }
    Code code = atom(text_string(&text));
    if (!isfinite(number) && type == TYPE_F64)
        code = cast(writer, "double", code);
    return signbit(number) ? negation(writer, code) : code;
}

static Code load_code(CWriter *writer, Access access, Type type, const Scope *scope) {
    Type stored = program_buffer(writer->program, access.buffer)->type;
    Code code = element(writer, access, scope);
    if (type_is_half(stored)) {
        const char *encoded = code.text;
        code = call(writer, c_helper(writer, "from", stored), encoded, NULL);
        code.encoded = encoded;
    }
    return convert(writer, code, stored, type);
}

static Code math_call(CWriter *writer, const char *function, Code argument, Type type) {
    return call(writer, arena_format(writer->arena, "%s%s", function, type == TYPE_F64 ? "" : "f"),
                argument.text, NULL);
}

static Code float_operation(CWriter *writer, Operator operation, const Code *operands, Type type) {
    const char *name = operator_name(operation);
    switch (operation) {
    case OPERATOR_ADD:
    case OPERATOR_SUBTRACT:
        return rounded(writer, infix(writer, operands[0], name, operands[1], PRECEDENCE_SUM), type);
    case OPERATOR_MULTIPLY:
    case OPERATOR_DIVIDE:
        return rounded(writer, infix(writer, operands[0], name, operands[1], PRECEDENCE_PRODUCT), type);
    case OPERATOR_MIN:
    case OPERATOR_MAX:
        return call(writer, c_helper(writer, name, working_type(type)), operands[0].text, operands[1].text);
    case OPERATOR_NEGATE:
        return negation(writer, operands[0]);
    case OPERATOR_ABS:
        return math_call(writer, "fabs", operands[0], type);
    case OPERATOR_RSQRT:
        return rounded(
            writer,
            infix(writer, atom("1"), "/", math_call(writer, "sqrt", operands[0], type), PRECEDENCE_PRODUCT),
            type);
    default:
        return rounded(writer, math_call(writer, name, operands[0], type), type);
    }
}

static Code integer_operation(CWriter *writer, Operator operation, const Code *operands, Type type) {
    static const char *const stems[OPERATOR_COUNT] = {
        [OPERATOR_ADD] = "add",           [OPERATOR_SUBTRACT] = "subtract",
        [OPERATOR_MULTIPLY] = "multiply", [OPERATOR_DIVIDE] = "divide",
        [OPERATOR_MIN] = "min",           [OPERATOR_MAX] = "max",
        [OPERATOR_NEGATE] = "negate",     [OPERATOR_ABS] = "abs"};
    // Only `floor` is left, as the parser allows the other functions on floats alone.
    if (!stems[operation])
        return operands[0];
    return call(writer, c_helper(writer, stems[operation], type), operands[0].text, operands[1].text);
}

static Code choice(CWriter *writer, const char *test, Code chosen, Code otherwise) {
    return atom(arena_format(writer->arena, "(%s ? %s : %s)", test, chosen.text, otherwise.text));
}

static Code operation_code(CWriter *writer, Operator operation, const Code *operands, Type type) {
    Arena *arena = writer->arena;
    const char *test = NULL;
    if (operation == OPERATOR_SELECT)
        return choice(writer, arena_format(arena, "%s != 0", operands[0].text), operands[1], operands[2]);
    if (operation == OPERATOR_AND)
        test = arena_format(arena, "(%s != 0 && %s != 0)", operands[0].text, operands[1].text);
    else if (operation >= OPERATOR_LESS && operation <= OPERATOR_UNEQUAL)
        test =
            arena_format(arena, "(%s %s %s)", operands[0].text, operator_name(operation), operands[1].text);
    if (test)
        return cast(writer, c_storage_type(working_type(type)), atom(test));
    return (type_is_float(type) ? float_operation : integer_operation)(writer, operation, operands, type);
}

static Code value_code(CWriter *writer, const Value *value, Type type, const Scope *scope) {
    Code operands[3] = {{0}};
    bool is_cast = value->kind == VALUE_CAST || value->kind == VALUE_TF32;
    Type inner = is_cast ? value_type(writer->program, value->operands[0], value->type) : type;
    for (int i = 0; i < value->operand_count; i++)
        operands[i] = value_code(writer, value->operands[i], inner, scope);
    switch (value->kind) {
    case VALUE_LITERAL:
        return literal_code(writer, value->literal, type);
    case VALUE_LOAD:
        return load_code(writer, value->access, type, scope);
    case VALUE_INDEX:
        return convert(writer, index_code(writer, value->index, scope),
                       c_index_fits_int(value->index, scope) ? TYPE_I32 : TYPE_I64, type);
    case VALUE_CAST:
    case VALUE_TF32:
        operands[0] = convert(writer, operands[0], inner, value->type);
        if (value->kind == VALUE_TF32)
            operands[0] = call(writer, c_helper(writer, "tf32", TYPE_F32), operands[0].text, NULL);
        return convert(writer, operands[0], value->type, type);
    case VALUE_GUARDED:
        return choice(writer, c_conditions(writer, value->conditions, scope), operands[0], operands[1]);
    default:
        return operation_code(writer, value->operation, operands, type);
    }
}

const char *c_assignment(CWriter *writer, const Statement *assignment, const Scope *scope) {
    Arena *arena = writer->arena;
    const Value *value = assignment->value;
    Type type = statement_type(writer->program, assignment);
    Type stored = program_buffer(writer->program, assignment->target.buffer)->type;
    const char *target = element(writer, assignment->target, scope).text;
    Operator update = assignment->update;
    Code result;
    if (statement_is_fused(writer->program, assignment)) {
        result = atom(arena_format(arena, "%s(%s, %s, %s)", type == TYPE_F64 ? "fma" : "fmaf",
                                   value_code(writer, value->operands[0], type, scope).text,
                                   value_code(writer, value->operands[1], type, scope).text,
                                   load_code(writer, assignment->target, type, scope).text));
    } else {
        result = value_code(writer, value, type, scope);
        if (type == stored && type >= TYPE_F32 && (update == OPERATOR_ADD || update == OPERATOR_MULTIPLY))
            return arena_format(arena, "%s %s= %s", target, operator_name(update), result.text);
        if (update != OPERATOR_NONE) {
            Code operands[3] = {load_code(writer, assignment->target, type, scope), result};
            result = operation_code(writer, update, operands, type);
        }
    }
    result = convert(writer, result, type, stored);
    if (type_is_half(stored) && !result.encoded)
        result.encoded = call(writer, c_helper(writer, "to", stored), result.text, NULL).text;
    return arena_format(arena, "%s = %s", target, type_is_half(stored) ? result.encoded : result.text);
}
