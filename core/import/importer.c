#include "core/import/importer.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "core/base/interrupt.h"
#include "core/ir/parse.h"
#include "core/ir/walk.h"

enum {
    MAX_EFFORT = 200000,      // operations lowered, with calls written out
    MAX_LOWERING_DEPTH = 200, // regions and calls
    MAX_INDEX_WEIGHT = 400,
    HEAVIEST_EXPRESSION = 300,
    HEAVIEST_REPEATED = 7, // anything heavier is computed once
    LONGEST_NAME = 56,
};

static const char terminators[] =
    "return func.return std.return util.return gpu.return affine.yield "
    "affine.terminator scf.yield loop.yield linalg.yield tensor.yield gpu.terminator "
    "scf.reduce.return memref.alloca_scope.return";

// The words that may stand outside brackets in an operation, besides types.
static const char keywords[] =
    "ins outs init inits iter_args shared_outs step to into in from else attrs attributes permutation "
    "dimensions dimension low high nofold offsets sizes strides offset output_shape reduce min max symbol "
    "fastmath overflow blocks threads workgroup private x y z upper_bound dense dense_resource true false "
    "affine_map affine_set indexing_maps set binding type alignment flags layout ordinal values immutable "
    "restrict writable read_only as copy by unsigned disjoint exact eq ne slt sle sgt sge ult ule ugt uge "
    "oeq "
    "one olt ole ogt oge ord ueq une uno no_inline dynamic_shared_memory_size args dim kind";

static _Noreturn void fail_with(Importer *importer, const char *place, const char *format,
                                va_list arguments) {
    reader_fail(importer->reader, place, "%s: %s", importer->op->name,
                arena_format_list(importer->arena, format, arguments));
}

void fail(Importer *importer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fail_with(importer, importer->op->place, format, arguments);
}

void fail_at(Importer *importer, const Node *node, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fail_with(importer, node->place ? node->place : importer->op->place, format, arguments);
}

Node *expect(Importer *importer, Node *node, NodeKind kind, const char *what) {
    if (node->kind == NODE_WORD && *node->text == '#' && kind != NODE_WORD && !strchr(node->text, '.'))
        fail_at(importer, node, "%s is not defined", node->text);
    if (node->kind != kind)
        fail_at(importer, node, "expected %s", what);
    return node;
}

Nodes expect_operands(Importer *importer, const Op *op, int count) {
    Nodes operands = op_operands(importer->arena, op);
    if (operands.count != count)
        fail(importer, "expected %d operand%s, found %d", count, count == 1 ? "" : "s", operands.count);
    return operands;
}

Node *expect_region(Importer *importer, const Op *op, int skipped) {
    // An empty dictionary looks like a region, and comes before the real one.
    Nodes regions = nodes_of_kind(importer->arena, op->items, NODE_REGION);
    bool has_decoy =
        regions.count > 1 && !regions.items[0]->body.count && !node_named(op->items, "else", 0)->kind;
    if (op->is_generic)
        fail(importer, "the generic form is not supported; mlir-opt prints the usual one");
    return expect(importer, node_at(regions, skipped + has_decoy), NODE_REGION, "a region in braces");
}

static const Lowering *find_lowering(Importer *importer, const char *name) {
    static const Lowering *const parts[] = {arithmetic_lowerings, control_lowerings, parallel_lowerings,
                                            memory_lowerings,     view_lowerings,    global_lowerings,
                                            linalg_lowerings,     vector_lowerings};
    if (!importer->lowerings.count)
        for (int i = 0; i < LENGTH(parts); i++)
            for (const Lowering *row = parts[i]; row->names; row++)
                for (const char *at = row->names; *at; at += strspn(at, " ")) {
                    size_t length = strcspn(at, " ");
                    table_set_bytes(importer->arena, &importer->lowerings, at, length, (void *)row);
                    at += length;
                }
    const Lowering *row = table_get(&importer->lowerings, name);
    // The standard dialect, whose prefix was optional, was split into these.
    static const char *const heirs[] = {"arith", "math", "memref", "func", "vector"};
    const char *bare = strncmp(name, "std.", 4) == 0 ? name + 4 : name;
    for (int i = 0; i < LENGTH(heirs) && !row && !strchr(bare, '.'); i++)
        row = table_get(&importer->lowerings, arena_format(importer->arena, "%s.%s", heirs[i], bare));
    return row ? row : find_named_linalg(importer->arena, name);
}

void lower_as(Importer *importer, Op *op, const char *name) {
    const Lowering *row = find_lowering(importer, name);
    if (!row && *name == '^')
        reader_fail(importer->reader, op->place, "a region of several blocks is not supported");
    if (!row)
        reader_fail(importer->reader, op->place, "the operation %s is not supported", name);
    Nodes head = nodes_before(nodes_before(op->items, ":"), "->");
    for (int i = 0; i < head.count; i++) {
        const Node *word = head.items[i];
        if (word->kind == NODE_WORD && isalpha((unsigned char)*word->text) && !word_in(word->text, keywords))
            fail_at(importer, word, "did not expect `%s`", word->text);
    }
    row->lower(importer, op, row->variant);
}

Op *lower_region(Importer *importer, const Node *region) {
    Op *outer = importer->op, *terminator = NULL;
    if (++importer->depth > MAX_LOWERING_DEPTH)
        fail(importer, "regions and calls are nested more than %d deep", MAX_LOWERING_DEPTH);
    for (int i = 0; i < region->body.count; i++) {
        Op *op = importer->op = region->body.items[i];
        if (++importer->effort > MAX_EFFORT)
            fail(importer, "a function may have at most %d operations, with its calls written out",
                 MAX_EFFORT);
        if (interrupt_requested()) {
            error_set(importer->reader->error, ERROR_INTERRUPTED, "interrupted");
            reader_escape(importer->reader);
        }
        if (terminator)
            fail(importer, "nothing can follow %s", terminator->name);
        if (word_in(op->name, terminators))
            terminator = op;
        else
            lower_as(importer, op, op->name);
    }
    importer->depth--;
    importer->op = outer;
    return terminator ? terminator : CLONE(importer->arena, Op, (&(Op){.name = "", .place = outer->place}));
}

static const char *key_of(Importer *importer, const char *name, int64_t position) {
    return position ? arena_format(importer->arena, "%s#%" PRId64, name, position) : name;
}

static void check_indices(Importer *importer, const Value *value) {
    int weight = value->kind == VALUE_INDEX ? index_weight(value->index, MAX_INDEX_WEIGHT) : 0;
    for (int i = 0; value->kind == VALUE_LOAD && i < value->access.rank; i++)
        weight += index_weight(value->access.indices[i], MAX_INDEX_WEIGHT);
    for (int i = 0; value->kind == VALUE_GUARDED && i < value->conditions.count; i++)
        weight += index_weight(value->conditions.items[i].index, MAX_INDEX_WEIGHT);
    if (weight > MAX_INDEX_WEIGHT)
        fail(importer, "its indices have more than %d terms", MAX_INDEX_WEIGHT);
    for (int i = 0; i < value->operand_count; i++)
        check_indices(importer, value->operands[i]);
}

static void define_at(Importer *importer, Node *name, int64_t position, Item item) {
    bool is_heavy = item.value && value_weight(item.value, HEAVIEST_EXPRESSION) > HEAVIEST_EXPRESSION;
    if (item.value)
        check_indices(importer, item.value);
    if (item.home)
        check_indices(importer, item.home);
    if (item.value && item.form != FORM_MEMREF && (name->is_stored || is_heavy))
        item = snapshot(importer, name->text, item);
    Definition *definition = NEW(importer->arena, Definition);
    *definition = (Definition){item, name, importer->frame, ++importer->time, 0};
    table_set(importer->arena, &importer->values, key_of(importer, name->text, position), definition);
}

void define(Importer *importer, Node *name, Item item) {
    define_at(importer, expect(importer, name, NODE_VALUE, "a name such as %x"), 0, item);
}

void define_results(Importer *importer, const Op *op, Items items) {
    int64_t named = 0;
    for (int i = 0; i < op->results.count; i++)
        named =
            integer_add(named, integer_max(0, integer_min(op->results.items[i]->number.integer, INT32_MAX)));
    if (op->results.count && named != items.count)
        fail(importer, "it has %d result%s, but %" PRId64 " named", items.count, items.count == 1 ? "" : "s",
             named);
    for (int i = 0, next = 0; i < op->results.count; i++)
        for (int64_t j = 0; j < op->results.items[i]->number.integer && next < items.count; j++)
            define_at(importer, op->results.items[i], j, items.items[next++]);
}

void define_result(Importer *importer, const Op *op, Item item) {
    define_results(importer, op, (Items){.items = &item, .count = 1});
}

static Definition *definition_of(Importer *importer, Node *value) {
    expect(importer, value, NODE_VALUE, "a value such as %x");
    const char *key = key_of(importer, value->text, value->number.integer);
    Definition *definition = table_get(&importer->values, key);
    if (!definition || definition->frame->end)
        fail_at(importer, value, "%%%s is not defined here", key);
    return definition;
}

Item peek(Importer *importer, Node *value) {
    return definition_of(importer, value)->item;
}

static void store_next_time(Importer *importer, Definition *definition) {
    importer->starts_again |= !definition->name->is_stored;
    definition->name->is_stored = true;
}

Item use_raw(Importer *importer, Node *value, const Cut *replaced) {
    Definition *definition = definition_of(importer, value);
    Item item = definition->item;
    if (!item.value || item.form == FORM_MEMREF)
        return item;
    PUSH(importer->arena, importer->uses, (Use){definition, importer->frame, ++importer->time, replaced});
    bool is_repeated = definition->uses++;
    for (Frame *frame = importer->frame; frame && frame != definition->frame; frame = frame->parent)
        is_repeated |= frame->header && frame->header->kind == STATEMENT_LOOP;
    if (is_repeated && value_weight(item.value, HEAVIEST_REPEATED) > HEAVIEST_REPEATED)
        store_next_time(importer, definition);
    return item;
}

Item use(Importer *importer, Node *value) {
    Item item = use_raw(importer, value, NULL);
    if (item.is_fused)
        store_next_time(importer, definition_of(importer, value));
    item.is_fused = false;
    // Any values will do for those of tensor.empty.
    item.value = item.value ? item.value : value_integer(importer->arena, 0);
    return item;
}

Items use_all(Importer *importer, Nodes values) {
    Items items = {0};
    for (int i = 0; i < values.count; i++)
        PUSH(importer->arena, items, use(importer, values.items[i]));
    return items;
}

// Whether all that the value reads is integer arguments, which with `asks` are asked for.
static bool reads_only_sizes(Importer *importer, const Value *value, bool asks, int *count) {
    if (value->kind == VALUE_LOAD) {
        if (asks)
            ask_for_size(importer, value->access.buffer, "N");
        ++*count;
        return storage_of(importer, value)->is_size;
    }
    for (int i = 0; i < value->operand_count; i++)
        if (!reads_only_sizes(importer, value->operands[i], asks, count))
            return false;
    return true;
}

const Index *as_index(Importer *importer, Item item, const Node *node) {
    const Index *index = item_index(importer->arena, item);
    int count = 0;
    if (item.form != FORM_SCALAR || type_is_float(item.type))
        fail_at(importer, node, "expected an index");
    if (index)
        return index;
    if (!reads_only_sizes(importer, item.value, false, &count))
        fail_at(importer, node, "an index or a bound that depends on data is not supported");
    if (!count)
        fail_at(importer, node, "an index or a bound must be affine in the loop variables, and below 2^40");
    reads_only_sizes(importer, item.value, true, &count);
    return index_constant(importer->arena, 1);
}

void open_frame(Importer *importer, Statement *header, bool is_otherwise) {
    Frame *outer = importer->frame, *frame = NEW(importer->arena, Frame);
    *frame = (Frame){.parent = outer, .header = header, .start = ++importer->time};
    if (header && scope_depth(outer->scope) >= MAX_NESTING - 2)
        fail(importer, "loops are nested more than %d deep", MAX_NESTING - 2);
    if (header)
        frame->scope =
            (is_otherwise ? scope_enter_otherwise : scope_enter)(importer->arena, outer->scope, header);
    else if (outer)
        frame->scope = outer->scope;
    importer->frame = frame;
}

Block close_frame(Importer *importer) {
    Frame *frame = importer->frame;
    frame->end = ++importer->time;
    importer->frame = frame->parent;
    return block_slice(frame->block, 0, frame->block.count);
}

void close_statement(Importer *importer) {
    Statement *header = importer->frame->header;
    header->body = close_frame(importer);
    if (header->body.count)
        add_statement(importer, header);
}

const Index *open_loop(Importer *importer, const char *name, const Index *extent, Binding binding) {
    Arena *arena = importer->arena;
    Statement *loop =
        statement_loop(arena, fresh_name(importer, name), index_constant(arena, 0), extent, (Block){0});
    loop->binding = binding;
    open_frame(importer, loop, false);
    return index_variable(arena, loop->name);
}

void add_statement(Importer *importer, const Statement *statement) {
    if (++importer->statements > MAX_STATEMENTS)
        fail(importer, "a kernel may have at most %d statements", MAX_STATEMENTS);
    PUSH(importer->arena, importer->frame->block, statement);
}

const char *name_from_mlir(Arena *arena, const char *spelling) {
    char *name = arena_format(arena, "%s%.*s", isdigit((unsigned char)*spelling) || !*spelling ? "t" : "",
                              LONGEST_NAME, spelling);
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) || (unsigned char)*at > 127)
            *at = '_';
    return is_valid_name(name) ? name : arena_format(arena, "%s_", name);
}

Name fresh_name(Importer *importer, const char *wanted) {
    Arena *arena = importer->arena;
    const char *name = name_from_mlir(arena, wanted), *root = name;
    int *last = table_get(&importer->names, root);
    while (last && table_get(&importer->names, name))
        name = arena_format(arena, "%s_%d", root, ++*last);
    table_set(arena, &importer->names, name, CLONE(arena, int, &(int){1}));
    return name_of(name);
}

const char *result_name(const Op *op, int position, const char *otherwise) {
    return op->results.count ? op->results.items[position < op->results.count ? position : 0]->text
                             : otherwise;
}
