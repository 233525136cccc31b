// Imports indices that come from data, as lookups. MLIR leaves an access out of bounds undefined, so clamping
// a subscript to its dimension changes nothing that is defined.
#include "core/ir/lookup.h"
#include "core/mlir/import/importer.h"

const Index *lookup_of(Importer *importer, const char *name, Item item, const Index *lower,
                       const Index *upper) {
    Arena *arena = importer->arena;
    if (!index_is_uniform(lower) || !index_is_uniform(upper) ||
        index_range(index_subtract(arena, upper, lower), NULL).low < 1)
        return NULL;
    name = name_from_mlir(arena, name);
    if (importer->learnt->copies_indices)
        item = snapshot(importer, arena_format(arena, "%s_value", name), item);
    importer->program.has_lookups = true;
    const Value *value =
        value_cast(arena, TYPE_I64, value_as_stored(importer, item_converted(arena, item, TYPE_I64)));
    return index_lookup(arena, lookup_new(arena, &(Lookup){.name = name_of(name)}, value, lower, upper));
}

// An interpolation works its subscripts out in floating point, so they are no indices though they read
// nothing.
static bool has_fraction(const Value *value) {
    bool has = value->kind == VALUE_CAST && type_is_float(value->type);
    for (int i = 0; i < value->operand_count && !has; i++)
        has = has_fraction(value->operands[i]);
    return has;
}

static bool needs_lookup(Importer *importer, Item item) {
    return depends_on_data(importer, item) ||
           (item.value && item.form == FORM_SCALAR && has_fraction(item.value));
}

const Index *read_subscript(Importer *importer, MlirNodes nodes, const Index *extent) {
    MlirNode *value = node_at(nodes, 0);
    if (nodes.count != 1 || value->kind != NODE_VALUE || !needs_lookup(importer, peek(importer, value)))
        return read_index(importer, nodes);
    const Index *index =
        lookup_of(importer, value->text, use(importer, value), index_constant(importer->arena, 0), extent);
    if (!index)
        fail_at(importer, value,
                "an index from data needs a dimension whose extent no loop changes, and is never 0");
    check_index(importer, index);
    return index;
}

const Index *marked_lookup(Importer *importer, const Op *op, Item raised, Item greatest) {
    Arena *arena = importer->arena;
    const MlirNode *mark = op_attribute(op, "loopwright.let");
    const Value *value = raised.value;
    if (mark->kind != NODE_STRING || raised.form != FORM_SCALAR || raised.type != TYPE_I64 ||
        value->kind != VALUE_OPERATION || value->operation != OPERATOR_MAX)
        return NULL;
    const Index *lower = item_index(arena, item_of_value(TYPE_I64, value->operands[1])),
                *last = item_index(arena, greatest);
    return lower && last ? lookup_of(importer, mark->text, item_of_value(TYPE_I64, value->operands[0]), lower,
                                     index_offset(arena, last, 1))
                         : NULL;
}
