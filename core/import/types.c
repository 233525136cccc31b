// Types, constants, and the sizes that the user gives.
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/import/importer.h"

enum { MAX_CONSTANT_ELEMENTS = 1 << 22 };

static void read_element_type(Importer *importer, Node *node, Item *item) {
    const char *name = expect(importer, node, NODE_WORD, "a type")->text;
    item->is_boolean = strcmp(name, "i1") == 0;
    name = item->is_boolean             ? "i8"
           : strcmp(name, "index") == 0 ? "i64"
                                        : name + (strncmp(name, "si", 2) == 0);
    if (*name == '!' && !strchr(name, '.'))
        fail_at(importer, node, "the type %s is not defined", name);
    if (!type_from_name(name, &item->type))
        fail_at(importer, node, "the type %s is not supported here", node->text);
}

Item read_type(Importer *importer, const Node *type) {
    Item item = {0};
    Nodes parts = type->children;
    if (strstr(type->text, ".dispatch.tensor")) {
        parts = nodes_after(parts, ":");
        parts = node_is(node_at(parts, 0), "tensor") ? parts.items[0]->children : parts;
        item.form = FORM_MEMREF;
    } else if (word_in(type->text, "vector tensor memref")) {
        item.form = node_is(type, "vector")   ? FORM_VECTOR
                    : node_is(type, "tensor") ? FORM_TENSOR
                                              : FORM_MEMREF;
    } else {
        read_element_type(importer, (Node *)type, &item);
        return item;
    }
    for (; node_at(parts, item.shape.rank)->kind == NODE_DIMENSION; item.shape.rank++) {
        int64_t extent = parts.items[item.shape.rank]->number.integer;
        if (extent == UNRANKED)
            fail_at(importer, type, "a type with no rank is not supported");
        if (item.shape.rank == MAX_RANK || extent > MAX_INDEX_CONSTANT)
            fail_at(importer, type, "a type may have at most %d dimensions, each below 2^40", MAX_RANK);
        item.shape.at[item.shape.rank] = extent == DYNAMIC ? NULL : index_constant(importer->arena, extent);
    }
    read_element_type(importer, node_at(parts, item.shape.rank), &item);
    if (item.form == FORM_TENSOR && strstr(node_after(parts, ",")->text, "sparse"))
        fail_at(importer, type, "a sparse tensor is not supported");
    return item;
}

Item result_type(Importer *importer, const Op *op) {
    Nodes types = op_types(importer->arena, op);
    return read_type(importer, node_at(types, types.count - 1));
}

void fill_extents(Importer *importer, Item *item, Nodes values) {
    values = nodes_of_kind(importer->arena, values, NODE_VALUE);
    for (int i = 0, next = 0; i < item->shape.rank; i++) {
        if (item->shape.at[i])
            continue;
        Node *value =
            expect(importer, node_at(values, next++), NODE_VALUE, "a value for each `?` in the type");
        item->shape.at[i] = as_index(importer, use(importer, value), value);
    }
}

void ask_for_size(Importer *importer, const char *name, const char *example) {
    const char *key = arena_format(importer->arena, "?%s", name);
    if (!table_get(&importer->globals, key))
        text_join(&importer->missing_sizes, ", ", arena_format(importer->arena, "%s=%s", name, example));
    table_set(importer->arena, &importer->globals, key, importer);
}

static const Datum *size_named(Importer *importer, const char *name) {
    const Datum *size = datum_field(importer->options.sizes, name);
    if (size->kind != DATUM_NIL)
        names_add(importer->arena, &importer->result->sizes_used, name_of(name));
    return size;
}

static const Index *whole_size(Importer *importer, const Datum *size, const char *name, int64_t least) {
    double number = size->kind == DATUM_INTEGER ? (double)size->integer
                    : size->kind == DATUM_REAL  ? size->real
                                                : NAN;
    if (number != floor(number) || number < (double)least || number > (double)MAX_INDEX_CONSTANT)
        fail(importer, "the size %s must be given as %s below 2^40", name,
             least > 0 ? "positive whole numbers" : "a whole number");
    return index_constant(importer->arena, (int64_t)number);
}

const Index *given_size(Importer *importer, const char *name) {
    const Datum *size = size_named(importer, name);
    return size->kind == DATUM_NIL ? NULL : whole_size(importer, size, name, -MAX_INDEX_CONSTANT);
}

void size_extents(Importer *importer, Item *item, const char *name) {
    Point *shape = &item->shape;
    Text example = {.arena = importer->arena};
    int dynamic = 0;
    for (int i = 0; i < shape->rank; i++) {
        dynamic += !shape->at[i];
        text_join(&example, ", ",
                  shape->at[i] ? arena_format(importer->arena, "%" PRId64, shape->at[i]->constant) : "N");
    }
    const Datum *size = size_named(importer, name);
    int given = size->kind == DATUM_TABLE ? size->items.count : size->kind != DATUM_NIL;
    if (size->kind == DATUM_NIL && dynamic)
        ask_for_size(importer, name, arena_format(importer->arena, "{%s}", text_string(&example)));
    else if (size->kind != DATUM_NIL && given != shape->rank && given != dynamic)
        fail(importer, "%s has the shape {%s}, but `sizes` gives it %d extent%s", name, text_string(&example),
             given, given == 1 ? "" : "s");
    for (int i = 0, next = 0; i < shape->rank; i++) {
        if (shape->at[i] && given != shape->rank)
            continue;
        const Index *extent =
            given ? whole_size(importer, size->kind == DATUM_TABLE ? datum_item(size, next++) : size, name, 1)
                  : index_constant(importer->arena, 1);
        if (shape->at[i] && !index_equal(shape->at[i], extent))
            fail(importer, "%s has the shape {%s}, and `sizes` can change only each N", name,
                 text_string(&example));
        shape->at[i] = extent;
    }
}

// Numbered spaces are NVVM's (3 is shared, 5 private), or count down the hierarchy (2 is shared, 3 private).
// Where an allocation stands tells which 3 is meant.
Space read_space(Importer *importer, const Node *type) {
    for (int i = 1; i < type->children.count; i++) {
        const Node *part = type->children.items[i];
        if (part->kind == NODE_NUMBER) {
            bool is_in_thread =
                scope_find_binding(importer->frame->scope, binding_is_thread) && !importer->ids[3];
            int64_t number = part->number.integer;
            return number == 5 || (number == 3 && is_in_thread) ? SPACE_REGISTER
                   : number == 2 || number == 3                 ? SPACE_SHARED
                                                                : SPACE_DEFAULT;
        }
        if (word_in(node_at(part->children, 0)->text, "workgroup Workgroup"))
            return SPACE_SHARED;
        if (word_in(node_at(part->children, 0)->text, "private Function"))
            return SPACE_REGISTER;
    }
    return SPACE_DEFAULT;
}

static double float_of_bits(Type type, uint64_t bits) {
    if (type == TYPE_F64) {
        double wide;
        memcpy(&wide, &bits, sizeof wide);
        return wide;
    }
    if (type == TYPE_F16) {
        int exponent = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
        double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                                     : ldexp(exponent ? fraction + 1024 : 2 * fraction, exponent - 25);
        return bits & 0x8000 ? -size : size;
    }
    uint32_t word = (uint32_t)(type == TYPE_BF16 ? bits << 16 : bits);
    float single;
    memcpy(&single, &word, sizeof single);
    return single;
}

// A whole number is written without a point.
static Literal literal_of_real(double real) {
    if (real == floor(real) && fabs(real) < 1e12 && !(real == 0 && signbit(real)))
        return (Literal){.is_integer = true, .integer = (int64_t)real};
    return (Literal){.real = real};
}

static Literal literal_of_bits(Type type, uint64_t bits) {
    return type_is_float(type) ? literal_of_real(float_of_bits(type, bits))
                               : (Literal){.is_integer = true, .integer = type_wrap(type, (int64_t)bits)};
}

// number = ["-"] digits | "true" | "false". A float in hexadecimal is its bits.
static Literal read_number(Importer *importer, Nodes nodes, Item type) {
    bool is_negative = node_is(node_at(nodes, 0), "-");
    Node *node = node_at(nodes, is_negative);
    if (node_is(node, "true") || node_is(node, "false"))
        return (Literal){.is_integer = true, .integer = node_is(node, "true")};
    Literal number = expect(importer, node, NODE_NUMBER, "a number")->number;
    if (!type_is_float(type.type) && !number.is_integer)
        fail_at(importer, node, "expected an integer");
    if (!type_is_float(type.type) || strncmp(node->text, "0x", 2) == 0) {
        uint64_t bits = is_negative ? 0 - (uint64_t)number.integer : (uint64_t)number.integer;
        return literal_of_bits(type.type, type.is_boolean ? bits & 1 : bits);
    }
    double real = number.is_integer ? (double)(uint64_t)number.integer : number.real;
    real = is_negative ? -real : real;
    return op_attribute(importer->op, "loopwright.real")->kind ? (Literal){.real = real}
                                                               : literal_of_real(real);
}

typedef LIST(Literal) Literals;

static void read_elements(Importer *importer, Nodes nodes, Item type, Literals *literals) {
    for (; nodes.count; nodes = nodes_after(nodes, ",")) {
        if (literals->count == MAX_CONSTANT_ELEMENTS)
            fail(importer, "a constant may list at most %d elements", MAX_CONSTANT_ELEMENTS);
        if (node_is(nodes.items[0], "[") && nodes.items[0]->children.count)
            read_elements(importer, nodes.items[0]->children, type, literals);
        else
            PUSH(importer->arena, *literals, read_number(importer, nodes, type));
    }
}

// "0x" and then each element's bytes, the lowest first.
static void read_hexadecimal(Importer *importer, const Node *string, Item type, Literals *literals) {
    size_t length = strlen(string->text), width = 2 * (size_t)type_size(type.type);
    if (strncmp(string->text, "0x", 2) != 0 || (length - 2) % width || type.is_boolean ||
        strspn(string->text + 2, "0123456789abcdefABCDEF") != length - 2 ||
        length / width > MAX_CONSTANT_ELEMENTS)
        fail_at(importer, string, "expected at most %d whole elements in hexadecimal", MAX_CONSTANT_ELEMENTS);
    for (size_t start = 2; start < length; start += width) {
        uint64_t bits = 0;
        for (size_t end = start + width; end > start; end -= 2)
            bits = bits << 8 | strtoull((char[]){string->text[end - 2], string->text[end - 1], 0}, NULL, 16);
        PUSH(importer->arena, *literals, literal_of_bits(type.type, bits));
    }
}

Item read_constant(Importer *importer, Nodes nodes, Item type, const char *name, bool is_parameter) {
    const Node *first = node_at(nodes, 0);
    Literals literals = {0};
    for (int i = 0; i < type.shape.rank; i++)
        if (!type.shape.at[i])
            fail(importer, "a constant must have a static shape");
    if (node_is(first, "dense") && node_at(first->children, 0)->kind == NODE_STRING)
        read_hexadecimal(importer, first->children.items[0], type, &literals);
    else if (node_is(first, "dense"))
        read_elements(importer, first->children, type, &literals);
    else if (!node_is(first, "dense_resource")) // whose values are the caller's to give
        PUSH(importer->arena, literals, read_number(importer, nodes, type));
    if (literals.count == 1 && !is_parameter) {
        type.value = value_literal(importer->arena, literals.items[0]);
        return type;
    }
    Item item = add_buffer(importer, name, ROLE_CONST, type);
    Storage *storage = storage_of(importer, item.value);
    if (literals.count > 1 && literals.count != buffer_elements(storage->buffer))
        fail_at(importer, first, "the type has %" PRId64 " elements, but %d are listed",
                buffer_elements(storage->buffer), literals.count);
    storage->has_role = true;
    storage->buffer->values = literals.items;
    storage->buffer->value_count = literals.count;
    return item;
}

int64_t read_integer(Importer *importer, Node *node, const char *what) {
    Literal number = expect(importer, node, NODE_NUMBER, what)->number;
    if (!number.is_integer || number.integer < 0 || number.integer > MAX_INDEX_CONSTANT)
        fail_at(importer, node, "expected %s, as a whole number below 2^40", what);
    return number.integer;
}

Integers read_integers(Arena *arena, const Node *node) {
    Nodes nodes = node_is(node, "dense") && node_is(node_at(node->children, 0), "[")
                      ? node->children.items[0]->children
                      : node->children;
    Integers integers = {0};
    for (int i = 0; i < nodes.count; i++) {
        if (nodes.items[i]->kind != NODE_NUMBER)
            continue;
        int64_t integer = integer_min(nodes.items[i]->number.integer & INT64_MAX, MAX_INDEX_CONSTANT);
        PUSH(arena, integers, node_is(node_at(nodes, i - 1), "-") ? -integer : integer);
    }
    return integers;
}

void expect_same_shape(Importer *importer, Item a, Item b) {
    if (a.shape.rank != b.shape.rank)
        fail(importer, "one operand has %d dimensions, and another %d", a.shape.rank, b.shape.rank);
    for (int i = 0; i < a.shape.rank; i++) {
        const Index *first = a.shape.at[i], *second = b.shape.at[i];
        if (first && second && !first->count && !second->count && first->constant != second->constant)
            fail(importer, "dimension %d is %" PRId64 " in one operand, and %" PRId64 " in another", i + 1,
                 first->constant, second->constant);
    }
}

void expect_alike(Importer *importer, Item a, Item b) {
    expect_same_shape(importer, a, b);
    if (a.type != b.type)
        fail(importer, "one operand is %s, and another %s", type_name(a.type), type_name(b.type));
}
