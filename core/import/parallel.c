// Parallel loops, launches, and the ids of blocks and threads.
#include <string.h>

#include "core/import/importer.h"

enum { MOST_THREADS = 1024, THREADS = 3, COUNT = 8 };

static const char parallel_loops[] = "affine.parallel scf.parallel loop.parallel";

typedef struct Nest {
    Nodes variables;
    Point lower, upper, step;
    Binding bindings[MAX_RANK];
} Nest;

static Point point_of_constant(Arena *arena, int rank, int64_t constant) {
    Point point = {.rank = rank};
    for (int i = 0; i < rank; i++)
        point.at[i] = index_constant(arena, constant);
    return point;
}

// (variables) "in" (extents) | (variables) "=" (lower) "to" (upper) ["step" (steps)]
static Nest read_nest(Importer *importer, const Op *op) {
    Arena *arena = importer->arena;
    Nest nest = {.variables = nodes_of_kind(arena, node_at(op->items, 0)->children, NODE_VALUE)};
    Node *extents = node_after(op->items, "in"), *step = node_after(op->items, "step");
    nest.upper = read_point(importer, extents->kind ? extents : node_after(op->items, "to"));
    int rank = nest.upper.rank;
    nest.lower =
        extents->kind ? point_of_constant(arena, rank, 0) : read_point(importer, node_after(op->items, "="));
    nest.step = step->kind ? read_point(importer, step) : point_of_constant(arena, rank, 1);
    if (nest.variables.count != rank || nest.lower.rank != rank || nest.step.rank != rank)
        fail(importer, "expected bounds and a step for each variable");
    return nest;
}

// The number of iterations, or -1 if that is not constant.
static int64_t nest_size(Importer *importer, const Nest *nest) {
    int64_t size = 1;
    for (int i = 0; i < nest->upper.rank; i++) {
        const Index *span = index_subtract(importer->arena, nest->upper.at[i], nest->lower.at[i]),
                    *step = nest->step.at[i];
        if (span->count || span->constant < 1 || step->count || step->constant < 1)
            return -1;
        size = integer_multiply(size, ceiling_divide(span->constant, step->constant));
    }
    return size;
}

// #gpu.thread<y>, #gpu.block<linear_dim_0>, #iree_codegen.workgroup_mapping<z>
static Binding mapped_binding(const Node *mapping) {
    const char *axis = node_at(mapping->children, 0)->text;
    int offset = word_in(axis, "x y z") ? *axis - 'x' : 0;
    if (word_in(mapping->text, "#gpu.block #iree_codegen.workgroup_mapping"))
        return (Binding)(BINDING_BLOCK_X + offset);
    if (word_in(mapping->text, "#gpu.thread #gpu.lane #iree_gpu.lane_id"))
        return (Binding)(BINDING_THREAD_X + offset);
    return node_is(mapping, "#gpu.warp") ? BINDING_WARP : BINDING_NONE;
}

// Whether an affine.parallel in the region has bounds that are numbers, and would fit a block.
static bool holds_thread_nest(Importer *importer, const Node *region) {
    for (int i = 0; i < region->body.count; i++) {
        const Op *op = region->body.items[i];
        const Node *upper = node_after(op->items, "to");
        if (strcmp(op->name, "affine.parallel") != 0) {
            if (holds_thread_nest(importer, node_of_kind(op->items, NODE_REGION, 0)))
                return true;
            continue;
        }
        Integers extents = read_integers(importer->arena, upper);
        Integers steps = read_integers(importer->arena, node_after(op->items, "step"));
        int64_t threads = 1;
        for (int j = 0; j < extents.count; j++)
            threads = integer_multiply(
                threads, extents.items[j] / (j < steps.count && steps.items[j] > 0 ? steps.items[j] : 1));
        return 2 * extents.count - 1 == upper->children.count && threads <= MOST_THREADS &&
               !node_named(op->items, "reduce", 0)->kind;
    }
    return false;
}

static bool is_parallel(Binding binding) {
    return binding == BINDING_PARALLEL || binding_is_gpu(binding);
}

// A mapping says where a nest runs. Without one, a nest round a nest is blocks of threads, a nest with a
// barrier is threads, and any other is a parallel loop on the CPU.
static void choose_bindings(Importer *importer, const Op *op, const Node *region, Nest *nest) {
    Nodes mappings = nodes_of_kind(importer->arena, op_attribute(op, "mapping")->children, NODE_WORD);
    const Scope *scope = importer->frame->scope;
    int rank = nest->upper.rank;
    int64_t size = nest_size(importer, nest);
    bool is_mapped = false, has_barrier = region_holds(region, "gpu.barrier");
    for (int i = 0; i < rank && size > 0; i++) {
        nest->bindings[i] = mapped_binding(node_at(mappings, i));
        is_mapped |= nest->bindings[i] != BINDING_NONE;
    }
    if (is_mapped || scope_find_binding(scope, binding_is_thread))
        return;
    bool is_affine = strcmp(op->name, "affine.parallel") == 0,
         is_in_block = scope_find_binding(scope, binding_is_block);
    Binding first = BINDING_NONE;
    if (size > 0 && !scope_find_binding(scope, is_parallel) &&
        (has_barrier ? region_holds(region, parallel_loops)
                     : is_affine && holds_thread_nest(importer, region)))
        first = BINDING_BLOCK_X;
    else if (size > 0 && (has_barrier || (is_in_block && size <= MOST_THREADS)))
        first = BINDING_THREAD_X;
    else if (has_barrier)
        fail(importer, "a parallel loop with a barrier must have constant bounds");
    for (int i = 0; i < rank && first; i++)
        nest->bindings[i] = (Binding)((int)first + (int)integer_min(rank - 1 - i, 2));
    if (!first && rank && !scope_find_binding(scope, is_parallel))
        nest->bindings[0] = BINDING_PARALLEL;
}

static void open_nest(Importer *importer, const Nest *nest) {
    for (int i = 0; i < nest->upper.rank; i++) {
        Node *variable = nest->variables.items[i];
        const Index *counter = open_range(importer, variable, nest->lower.at[i], nest->upper.at[i],
                                          nest->step.at[i], nest->bindings[i]);
        define(importer, variable, item_of_index(importer->arena, TYPE_I64, counter));
    }
}

static void lower_barrier(Importer *importer, Op *op, int variant) {
    (void)op;
    (void)variant;
    PUSH(importer->arena, importer->barriers, ++importer->time);
    add_statement(importer, statement_plain(importer->arena, STATEMENT_BARRIER));
}

// What follows a parallel loop waits for all of it.
static void close_nest(Importer *importer, const Nest *nest) {
    bool has_threads = false;
    for (int i = 0; i < nest->upper.rank; i++) {
        Frame *frame = importer->frame;
        has_threads |= binding_is_thread(nest->bindings[i]);
        while (binding_is_block(nest->bindings[nest->upper.rank - 1 - i]) && frame->block.count &&
               frame->block.items[frame->block.count - 1]->kind == STATEMENT_BARRIER)
            frame->block.count--;
        close_statement(importer);
    }
    if (has_threads && !scope_find_binding(importer->frame->scope, binding_is_thread))
        lower_barrier(importer, importer->op, 0);
}

static void lower_forall(Importer *importer, Op *op, int variant) {
    (void)variant;
    Node *region = expect_region(importer, op, 0);
    Nest nest = read_nest(importer, op);
    NodeLists entries = nodes_split(importer->arena, node_after(op->items, "shared_outs")->children);
    Items shared = carry_values(importer, op, entries);
    choose_bindings(importer, op, region, &nest);
    open_nest(importer, &nest);
    for (int i = 0; i < shared.count; i++)
        define(importer, node_at(entries.items[i], 0), shared.items[i]);
    lower_region(importer, region);
    close_nest(importer, &nest);
    define_results(importer, op, shared);
}

static void lower_inserts(Importer *importer, Op *op, int variant) {
    (void)variant;
    lower_region(importer, expect_region(importer, op, 0));
}

static void lower_scf_parallel(Importer *importer, Op *op, int variant) {
    (void)variant;
    Node *region = expect_region(importer, op, 0);
    Nest nest = read_nest(importer, op);
    Items outer = importer->reductions;
    Items totals =
        carry_values(importer, op, nodes_split(importer->arena, node_after(op->items, "init")->children));
    importer->reductions = totals;
    if (!totals.count)
        choose_bindings(importer, op, region, &nest);
    open_nest(importer, &nest);
    lower_region(importer, region);
    if (importer->reductions.count)
        fail(importer, "expected an scf.reduce for each initial value");
    close_nest(importer, &nest);
    importer->reductions = outer;
    define_results(importer, op, totals);
}

static void lower_reduce(Importer *importer, Op *op, int variant) {
    (void)variant;
    Nodes operands = op_operands(importer->arena, op);
    for (int i = 0; i < operands.count; i++) {
        if (!importer->reductions.count)
            fail(importer, "its loop has no initial value for this");
        Item total = *importer->reductions.items++;
        importer->reductions.count--;
        Node *region = expect_region(importer, op, i);
        define(importer, node_of_kind(region->children, NODE_VALUE, 1), use(importer, operands.items[i]));
        define(importer, node_of_kind(region->children, NODE_VALUE, 0), total);
        copy_items(importer, (Items){.items = &total, .count = 1},
                   yielded_items(importer, lower_region(importer, region)));
    }
}

static void lower_affine_parallel(Importer *importer, Op *op, int variant) {
    (void)variant;
    Arena *arena = importer->arena;
    Node *region = expect_region(importer, op, 0), *listed = node_after(op->items, "->");
    Nest nest = read_nest(importer, op);
    Nodes kinds = nodes_of_kind(arena, node_after(op->items, "reduce")->children, NODE_STRING);
    Items totals = {0};
    for (int i = 0; i < kinds.count; i++) {
        Item type =
            read_type(importer, node_is(listed, "(") ? node_of_kind(listed->children, NODE_WORD, i) : listed);
        Item start = reduction_start(importer, kinds.items[i]->text, type);
        PUSH(arena, totals, snapshot(importer, result_name(op, i, "total"), start));
        log_write(importer, totals.items[i].value, NULL, NULL);
    }
    if (!totals.count)
        choose_bindings(importer, op, region, &nest);
    open_nest(importer, &nest);
    Items terms = use_all(importer, op_operands(arena, lower_region(importer, region)));
    for (int i = 0; i < terms.count && i < totals.count; i++)
        terms.items[i] = combine(importer, kinds.items[i]->text, totals.items[i], terms.items[i]);
    copy_items(importer, totals, terms);
    close_nest(importer, &nest);
    define_results(importer, op, totals);
}

// Opens the loops of `blocks` or `threads`, which are followed by [(ids)] "in" (counts). Returns how many.
static int open_launch_level(Importer *importer, const Op *op, int level) {
    static const char *const names[] = {"block_x", "block_y", "block_z", "thread_x", "thread_y", "thread_z"};
    Arena *arena = importer->arena;
    Nodes rest = nodes_after(op->items, level ? "threads" : "blocks");
    Nodes ids = nodes_of_kind(arena, node_at(rest, 0)->children, NODE_VALUE);
    NodeLists counts = nodes_split(arena, node_after(rest, "in")->children);
    if (counts.count != 3 || (ids.count && ids.count != 3))
        fail(importer, "expected three sizes for the blocks, and three for the threads");
    int opened = 0;
    for (int axis = 2; axis >= 0; axis--) {
        Nodes entry = counts.items[axis];
        Node *given = node_at(entry, entry.count - 1);
        const Index *count = importer->counts[level + axis] = as_index(importer, use(importer, given), given);
        const Index *id = index_constant(arena, 0);
        if (!index_is(count, 1)) {
            id = open_loop(importer, ids.count ? ids.items[axis]->text : names[level + axis], count,
                           (Binding)(BINDING_BLOCK_X + level + axis));
            opened++;
        }
        importer->ids[level + axis] = id;
        if (ids.count) {
            define(importer, ids.items[axis], item_of_index(arena, TYPE_I64, id));
            define(importer, node_at(entry, 0), item_of_index(arena, TYPE_I64, count));
        }
    }
    return opened;
}

static void declare_attributions(Importer *importer, const Op *owner, const char *word, Space space,
                                 Items *buffers) {
    NodeLists entries = nodes_split(importer->arena, node_after(owner->items, word)->children);
    for (int i = 0; i < entries.count; i++) {
        Item type = read_type(importer, node_after(entries.items[i], ":"));
        fill_extents(importer, &type, (Nodes){0});
        Item buffer = add_buffer(importer, node_at(entries.items[i], 0)->text, ROLE_TEMPORARY, type);
        storage_of(importer, buffer.value)->buffer->space = space;
        if (owner == importer->op)
            define(importer, node_at(entries.items[i], 0), buffer);
        PUSH(importer->arena, *buffers, buffer);
    }
}

static void lower_launch(Importer *importer, Op *op, int calls) {
    Nodes symbols = nodes_of_kind(importer->arena, op->items, NODE_SYMBOL);
    const Symbol *kernel = calls ? find_symbol(importer, node_at(symbols, symbols.count - 1)) : NULL;
    if (scope_find_binding(importer->frame->scope, binding_is_gpu) || importer->ids[THREADS] ||
        op->results.count)
        fail(importer, "a launch that is asynchronous, or inside another, is not supported");
    Items arguments = use_all(
        importer, nodes_of_kind(importer->arena, node_after(op->items, "args")->children, NODE_VALUE));
    int opened = open_launch_level(importer, op, 0);
    declare_attributions(importer, kernel ? kernel->op : op, "workgroup", SPACE_SHARED, &arguments);
    opened += open_launch_level(importer, op, THREADS);
    if (node_is(node_after(kernel ? kernel->op->items : op->items, "private"), "("))
        declare_attributions(importer, kernel ? kernel->op : op, "private", SPACE_REGISTER, &arguments);
    if (kernel)
        inline_function(importer, kernel, arguments);
    else
        lower_region(importer, expect_region(importer, op, 0));
    while (opened--)
        close_statement(importer);
    memset(importer->ids, 0, sizeof importer->ids);
}

// Outside a launch, the whole function is one workgroup's work, and gets a loop for each axis that it asks
// about.
static void lower_id(Importer *importer, Op *op, int variant) {
    Node *first = node_at(op->items, 0), *written = op_attribute(op, "dimension");
    const char *name = !written->kind ? first->text
                       : written->children.count
                           ? node_at(written->children, written->children.count - 1)->text
                           : written->text;
    int64_t axis =
        word_in(name, "x y z") ? *name - 'x' : read_integer(importer, node_at(first->children, 0), "an axis");
    if (axis > 2)
        fail(importer, "expected the axis 0, 1 or 2");
    int slot = (variant & ~COUNT) + (int)axis;
    if (!importer->ids[slot] && slot >= THREADS)
        fail(importer, "it is supported only inside a launch, which says how many threads there are");
    if (!importer->ids[slot]) {
        importer->result->grid[axis] =
            importer->options.grid[axis] ? importer->options.grid[axis] : TRIAL_GRID;
        importer->starts_again = true;
    }
    const Index *index = !importer->ids[slot] ? index_constant(importer->arena, 1)
                         : variant & COUNT    ? importer->counts[slot]
                                              : importer->ids[slot];
    define_result(importer, op, item_of_index(importer->arena, TYPE_I64, index));
}

const Lowering parallel_lowerings[] = {
    {"affine.parallel", lower_affine_parallel, 0},
    {"scf.parallel loop.parallel", lower_scf_parallel, 0},
    {"scf.reduce", lower_reduce, 0},
    {"scf.forall scf.foreach_thread", lower_forall, 0},
    {"scf.forall.in_parallel scf.foreach_thread.perform_concurrently", lower_inserts, 0},
    {"gpu.barrier nvvm.barrier0", lower_barrier, 0},
    {"gpu.launch", lower_launch, false},
    {"gpu.launch_func", lower_launch, true},
    {"hal.interface.workgroup.id flow.dispatch.workgroup.id stream.dispatch.workgroup.id gpu.block_id",
     lower_id, 0},
    {"hal.interface.workgroup.count flow.dispatch.workgroup.count stream.dispatch.workgroup.count "
     "gpu.grid_dim",
     lower_id, COUNT},
    {"gpu.thread_id", lower_id, THREADS},
    {"gpu.block_dim", lower_id, THREADS | COUNT},
    {0},
};
