// The state of lowering one function, and what the files that lower its operations share.
//
// Lowering is hopeful: loads are not performed until their values are stored, and operations on tensors
// overwrite their destinations. It logs each use and each write. Where the log shows a value overwritten
// before its use, it marks the syntax tree so that the value gets a buffer of its own, and starts again.
#pragma once

#include "core/base/table.h"
#include "core/ir/scope.h"
#include "core/mlir/import/import_job.h"
#include "core/mlir/import/item.h"
#include "core/mlir/read/mlir_syntax.h"

typedef struct Importer Importer;

// One row of the table of operations.
typedef struct OpImporter {
    const char *names; // separated by spaces, old spellings included
    void (*lower)(Importer *importer, Op *op, int variant);
    int variant;
} OpImporter;

// The table, in parts that each end with {0}.
extern const OpImporter affine_lowerings[], arithmetic_lowerings[], launch_lowerings[], control_lowerings[],
    parallel_lowerings[], memory_lowerings[], view_lowerings[], global_lowerings[], linalg_lowerings[],
    cast_lowerings[], scan_lowerings[], scaffolding_lowerings[], dispatch_lowerings[], vector_lowerings[];

// Returns the row for one of linalg's products, convolutions and poolings, which have a table of their own;
// or NULL.
const OpImporter *find_named_linalg(Arena *arena, const char *name);

// A block that is being filled.
typedef struct Frame Frame;
struct Frame {
    Frame *parent;
    Statement *header; // the loop, `if` or `once` whose body this is; NULL at the top
    const Scope *scope;
    Block block;
    int start, end; // times in the log; `end` is 0 while the frame is open
};

// An entry in the log: a write to a buffer.
typedef struct Write {
    int time;
    Op *chooser; // an operation that could write elsewhere instead, or NULL
    const Cut *cut;
} Write;

// Where a memref's elements lie in memory.
typedef struct MemrefLayout {
    Point strides;       // each is NULL unless it is known
    const Index *offset; // likewise
    int order[MAX_RANK]; // the dimensions, from the greatest stride to the least
    bool is_dense;       // true if all is known, and the elements fill a range of memory
    bool overlaps;       // true if two elements may have one place
} MemrefLayout;

// A buffer of the kernel, with what the import knows about it.
typedef struct ImportedBuffer {
    Buffer *buffer;
    LIST(Write) writes;
    bool is_invented; // true if the MLIR has no such memref, so its values may be kept anywhere
    bool has_role;    // true for a parameter if the MLIR says whether it is read or written
    Name size_name;   // for an integer argument that `sizes` could give, its name there; or NULL
    int64_t position; // its place among the parameters, from 1, where the MLIR says; or 0
    bool is_boolean;
    const MemrefLayout *layout; // NULL unless its type has one
} ImportedBuffer;

// What an SSA value stands for, and where and when it was defined.
typedef struct Definition {
    Item item;
    MlirNode *name;
    Frame *frame;
    int time, uses;
} Definition;

// An entry in the log: a use of an SSA value.
typedef struct Use {
    Definition *definition;
    Frame *frame;
    int time;
    const Cut *replaced; // writes within this cut do not matter; or NULL
} Use;

typedef LIST(const Value *) Values;

// A symbol at the top of a module.
typedef struct ModuleSymbol {
    const char *name;
    Op *op;
    MlirNode *body;          // a function's region; absent for a global
    const Op *module;        // the innermost that holds it, or NULL
    const char *path;        // the names of the modules that hold it, separated by spaces
    const char *title;       // its name, as `module::name` if another symbol has the same
    const Op *configuration; // the operation beside a function that says how IREE launches it, or NULL
} ModuleSymbol;
typedef LIST(ModuleSymbol) ModuleSymbols;

// What one pass leaves for the next, besides its marks on the syntax tree.
typedef struct Learnt {
    Arena arena;
    Names size_arguments; // the integer arguments that an index uses, and so are run-time sizes
    Substitution extents; // what each `?` that follows from other sizes is, in terms of those that do not
    int halvings;         // how often the range of a size that has none of its own has been halved
    bool copies_indices;  // true if each index from data is kept in a scalar, since its source may change
    int64_t threads[3];   // along each axis, once a thread id has been read outside a launch; until then 0
} Learnt;

// The state of one pass over a function.
struct Importer {
    StageReader *reader;
    Arena *arena;
    ImportOptions options;
    ModuleSymbols symbols;
    Import *result;
    Learnt *learnt;
    Program program; // its parameters and buffers so far
    Table lowerings, values, storage, names, globals;
    Frame *frame;
    Op *op;                               // the operation being lowered
    Ops later;                            // those that follow it in its region
    const ModuleSymbol *entry, *function; // the function that is imported, and the one being lowered
    bool ignores_nans;                    // true while a maximum need not pass a NaN on
    bool has_timings;                     // true once a timer has been read
    int shown;                            // the number of values that have been printed or checked
    int time, depth, effort, statements, constant_elements;
    int branches; // the arms of `if`s that are open
    LIST(Use) uses;
    LIST(int) barriers;
    bool starts_again;
    bool has_stale_sizes; // true once the sizes of this pass are known to be wrong, so nothing is learnt from
                          // them
    Names free_extents;   // the sizes that stand for a `?`, and may yet be defined
    Text missing_sizes;   // the sizes that the user has not given, as they would be written in `sizes`
    bool is_export;       // true if loopwright wrote the function
    bool has_marks;       // true once provenance has been read, after which none is inferred from names
    Values written_casts; // in such a function, the casts that its kernel spelled out
    Values implied_tests; // and the comparisons with 0 that its kernel left implied
    Point iteration;      // the loop variables of the innermost linalg operation
    Items reductions;     // the totals of the innermost scf.parallel, that no scf.reduce has taken yet
    const Index *ids[6], *counts[6]; // blocks along x, y, z, then threads; NULL where there are none
    const Index *workgroup[3];       // the variables of the loops put round a function that reads those ids
};

// importer.c: failures, and finding the row for each operation.

// Fails at the operation being lowered.
_Noreturn void fail(Importer *importer, const char *format, ...) __attribute__((format(printf, 2, 3)));

// Fails at a node, or at the operation if the node is absent.
_Noreturn void fail_at(Importer *importer, const MlirNode *node, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

// Adds a line to the import's report, unless it is there already.
void add_note(Importer *importer, const char *format, ...) __attribute__((format(printf, 2, 3)));

// Returns the node, which must be of this kind; `what` names it in the message if it is not.
MlirNode *expect(Importer *importer, MlirNode *node, MlirNodeKind kind, const char *what);

// Returns the operation's operands, which must number `count`.
MlirNodes expect_operands(Importer *importer, const Op *op, int count);

// Returns the operation's region that comes after `skipped` others, which must exist.
MlirNode *expect_region(Importer *importer, const Op *op, int skipped);

// Lowers a region into the current block. Returns its terminator, which is not lowered, or an empty
// operation.
Op *lower_region(Importer *importer, const MlirNode *region);

// Lowers an operation as if it had another name.
void lower_as(Importer *importer, Op *op, const char *name);

// values.c

// Gives an SSA value its meaning.
void define(Importer *importer, MlirNode *name, Item item);

// Gives each of the operation's results its meaning.
void define_results(Importer *importer, const Op *op, Items items);

// Gives the operation's only result its meaning.
void define_result(Importer *importer, const Op *op, Item item);

// Logs a use of a value, and returns what it stands for, which is never undefined or fused.
Item use(Importer *importer, MlirNode *value);

// Does the same, but may return an item that is undefined or fused. Writes within `replaced`, if it is not
// NULL, do not spoil this use.
Item use_raw(Importer *importer, MlirNode *value, const Cut *replaced);

// Returns a value's item without logging a use, so only its shape and its home may be relied on.
Item peek(Importer *importer, MlirNode *value);

// Calls `use` on each of the values.
Items use_all(Importer *importer, MlirNodes values);

// Returns true if an item is an integer that is computed from something other than indices and integer
// arguments.
bool depends_on_data(Importer *importer, Item item);

// Returns the index that an item must be. One that depends on an integer argument has that asked for as a
// size.
const Index *as_index(Importer *importer, Item item, const MlirNode *node);

// frames.c

// Opens the body of a statement, or its `else`. With no header, it opens a plain block.
void open_frame(Importer *importer, Statement *header, bool is_otherwise);

// Closes the current block, and returns what it holds.
Block close_frame(Importer *importer);

// Closes the current block, and adds its statement to the block round it unless the body is empty.
void close_statement(Importer *importer);

// Does that `count` times.
void close_statements(Importer *importer, int count);

// Opens a loop from 0, and returns its variable.
const Index *open_loop(Importer *importer, const char *name, const Index *extent, Binding binding);

// Adds a statement to the current block.
void add_statement(Importer *importer, const Statement *statement);

// Adds a barrier, commit or wait to the current block, and logs it.
void add_synchronisation(Importer *importer, const Statement *statement);

// Removes the barriers that the current block ends with.
void drop_last_barriers(Importer *importer);

// Returns a name that the kernel language allows and nothing has yet, as near as can be to an SSA or symbol
// name.
Name fresh_name(Importer *importer, const char *wanted);

// Returns the nearest spelling that the kernel language allows, whether or not it is taken.
const char *name_from_mlir(Arena *arena, const char *spelling);

// Returns the loop or buffer that a mark of provenance names, such as `loopwright.cache`; or NULL if the
// operation has no such mark.
Name read_mark(Importer *importer, const Op *op, const char *key);

// Returns the name of an operation's nth result, or `otherwise`.
const char *result_name(const Op *op, int position, const char *otherwise);

// temporaries.c: buffers, and the log.

// Adds a parameter or a temporary for an item's elements, and returns a view of it in the item's form. A
// temporary is declared in the current block.
Item add_buffer(Importer *importer, const char *name, Role role, Item model);

// Returns what is known of a buffer.
ImportedBuffer *storage_named(const Importer *importer, Name buffer);

// Returns what is known of the buffer that a load names.
ImportedBuffer *storage_of(const Importer *importer, const Value *load);

// Logs a write to what a load names.
void log_write(Importer *importer, const Value *load, Op *chooser, const Cut *cut);

// Returns the item's values in a new buffer.
Item snapshot(Importer *importer, const char *name, Item item);

// Returns where the current operation puts the result that starts as `initial`: its home, or else a new
// buffer. The result is not filled in.
Item destination_for(Importer *importer, const char *name, Item initial);

// Does the same and fills it in, for an operation that goes on to write `*inserted` over a part of it.
Item start_result(Importer *importer, Item initial, Item *inserted);

// Marks what the log shows to be overwritten too early. Returns whether lowering must start again.
bool mark_stale_uses(Importer *importer);

// assign.c: statements.

// Returns a scalar's value without the casts that storing it in its own type would imply.
const Value *value_as_stored(Importer *importer, Item scalar);

// Stores a scalar in an element, as an update where it is one.
void assign(Importer *importer, Access target, Item scalar);

// Returns true if writing `target` element by element could change `source` before it is read.
bool overwrites(const Value *target, const Value *source);

// Copies an item to a view of its shape, in loops whose names have a suffix; with "" they are a vector's
// lanes. Nothing is logged.
void copy_item(Importer *importer, Item view, Item source, const char *suffix);

// Copies several items as if at once, as a yield does.
void copy_items(Importer *importer, Items views, Items sources);

// Opens a loop for each extent other than 1, named likewise, and returns how many. `*place` gets their
// variables.
int open_elements(Importer *importer, const Point *shape, const char *suffix, Point *place);

// Returns "i", "j", "k" and so on, with a suffix.
const char *loop_letter(Importer *importer, int position, const char *suffix);

// types.c

// Returns an undefined item of a type. Its dynamic extents are NULL.
Item read_type(Importer *importer, const MlirNode *type);

// Makes an integer unsigned if the nodes have the mark that says so.
void read_sign(Item *item, MlirNodes nodes);

// Returns the last type that an operation names.
Item result_type(Importer *importer, const Op *op);

// Fills in an item's dynamic extents from values.
void fill_extents(Importer *importer, Item *item, MlirNodes values);

// Returns the memory space of a memref type, for an allocation here.
Space read_space(Importer *importer, const MlirNode *type);

// Fails if the result of an operation that makes no buffer is said to be a memref.
void expect_not_memref(Importer *importer, Item result);

// Fails unless two items could have one shape, and learns what it can of their run-time sizes from that.
void expect_same_shape(Importer *importer, Item a, Item b);

// Fails unless two items could have one shape, and are of one type but for its sign.
void expect_alike(Importer *importer, Item a, Item b);

// argument_sizes.c

// Returns true if a size that the user has not given is left to run time.
bool sizes_may_vary(const Importer *importer);

// Fills in an item's dynamic extents: from `sizes`, where it has this name, or else with run-time sizes.
void size_extents(Importer *importer, Item *item, const char *name);

// Returns the number or the run-time size that an integer argument is, or NULL if it is data. `stated` is its
// `loopwright.size`, which may be absent.
const Index *argument_size(Importer *importer, const char *name, Type type, const MlirNode *stated);

// Notes that an index uses an integer argument, which is then a run-time size in the next pass, or is asked
// for.
void ask_for_size(Importer *importer, Name name);

// Halves the ranges that the import chose for its sizes, from the next pass on, if it can.
void shrink_sizes(Importer *importer);

// Makes one of `free_extents` stand for an index in other sizes, from the next pass on.
void define_extent(Importer *importer, Name size, const Index *extent);

// Makes two indices equal by defining an extent, if need be. Returns false if it cannot.
bool equate_extents(Importer *importer, const Index *a, const Index *b);

// Puts the sizes before all the arrays, unless the places that they have can be kept.
void order_sizes(Program *program);

// layouts.c

// Gives a new buffer, of which `whole` is the view, the layout that its type has, if any.
void read_memref_layout(Importer *importer, Item whole, const MlirNode *type);

// Returns a view of a buffer whose row-major order is the order in memory, and makes a position in the memory
// count from the view's start. Fails if there is no such view.
Item in_memory_order(Importer *importer, const ImportedBuffer *storage, const Index **position);

// views.c

// Returns the same elements, in row-major order, in another shape.
Item reshaped(Importer *importer, Item item, const Point *shape);

// scaffolding.c

// Lowers a call of a function with no body, if its name is that of a printer or a timer. Returns whether it
// is.
bool lower_runtime_call(Importer *importer, Op *op, const char *function);

// Lowers arithmetic on a timer's reading. Returns false for any other operation.
bool lower_on_timing(Importer *importer, const Op *op);

// workgroup_threads.c

// Finds how many threads the function has, which it gets from the next pass on. Fails if nothing says.
void ask_for_threads(Importer *importer);

// Opens the loops over those threads, if it has any, and returns how many loops.
int open_threads(Importer *importer);

// Closes those loops, which must be all that their block holds, and moves them inside each workgroup.
void close_threads(Importer *importer, int count);

// carried_indices.c

// The trips of the loop that is open, counted from 0.
typedef struct Trips {
    const Index *current, *count;
    const MlirNode *body;
} Trips;

// Returns the index that an entry of iter_args starts from, or NULL if it must be carried in a buffer.
const Index *carried_start(Importer *importer, const Op *loop, MlirNodes entry, int position);

// Returns what such an index is taken to be at the start of a trip.
const Index *carried_at(Importer *importer, const MlirNode *name, const Index *start, const Index *trip);

// Returns what it is after the loop, given what the body yields. Lowering may have to start again.
const Index *carried_result(Importer *importer, MlirNode *name, const Index *start, Item yielded,
                            Trips trips);

// gathers.c

// Returns one subscript of a load or a store. One that is a value from data is a lookup, clamped to `extent`.
const Index *read_subscript(Importer *importer, MlirNodes nodes, const Index *extent);

// Returns an item as an index, clamped to a range; or NULL unless that is one that a `let` may have.
const Index *lookup_of(Importer *importer, const char *name, Item item, const Index *lower,
                       const Index *upper);

// Returns the lookup that an `arith.minsi` of these operands is, if loopwright wrote it for a `let`; or NULL.
const Index *marked_lookup(Importer *importer, const Op *op, Item raised, Item greatest);

// constants.c

// Returns the item that the constant at the start of `nodes` is. One that is not a splat becomes a const
// parameter, as does any with `is_parameter`.
Item read_constant(Importer *importer, MlirNodes nodes, Item type, const char *name, bool is_parameter);

// Returns the value of an integer attribute. `what` names it in the message if it is not one.
int64_t read_integer(Importer *importer, MlirNode *node, const char *what);

// Returns the numbers in a list, an array or a dense tensor.
Integers read_integers(Arena *arena, const MlirNode *node);

// affine.c: indices.

// Fails if an index has too many terms, or numbers that are too large.
void check_index(Importer *importer, const Index *index);

// Returns the number that an index, which may be NULL, must be. `what` names it in the message.
int64_t positive_constant(Importer *importer, const Index *index, const char *what);

// Returns the index that an expression in values and numbers spells.
const Index *read_index(Importer *importer, MlirNodes nodes);

// Returns the indices that are listed in a pair of brackets.
Point read_point(Importer *importer, MlirNode *group);

// Returns a map's results in placeholders for its dimensions, whose number is put in `*dimensions`.
Point read_map(Importer *importer, MlirNode *map, int *dimensions);

// Returns the results of `map(dimensions)[symbols]`.
Point apply_map(Importer *importer, MlirNodes nodes);

// Returns the conditions of `set(dimensions)[symbols]`.
Conditions apply_set(Importer *importer, MlirNodes nodes);

// Returns the least or the greatest of some indices.
const Index *point_extremum(Importer *importer, const Point *point, bool is_greatest);

// Returns the interval of an index here.
Range range_here(Importer *importer, const Index *index);

// memref.c

// Calls `use` on an operand that must be a memref.
Item use_memref(Importer *importer, MlirNode *value);

// structured.c

// A nest of loops over operands, each indexed by a map of the loops' placeholders.
typedef struct Structured Structured;
struct Structured {
    Items operands; // the inputs, then the outputs
    int inputs, rank;
    LIST(Point) maps;
    const char *letters; // the letters that name the loops, or NULL for i, j, k
    const char *suffix;  // a suffix for those names, or NULL
    bool reads_outputs;
    bool ignores_nans; // true if no result depends on whether a maximum passes a NaN on
    // The outputs' new elements, given an element of each operand.
    Items (*body)(Importer *importer, const Structured *nest, Items elements);
    const char *kind; // tells the body what to compute, as "add" does
    MlirNode *region;
};

// Lowers the nest, and returns its outputs that are not memrefs.
Items lower_structured(Importer *importer, Structured *nest);

// Reads the operation's `indexing_maps` into the nest, and returns whether it has any.
bool read_indexing_maps(Importer *importer, const Op *op, Structured *nest);

// Gives the nest's two operands the maps of a reduction over some of the first one's dimensions.
void map_reduction(Importer *importer, Structured *nest, Integers dimensions);

// Serves as a nest's body: combines the product of the inputs with the output, as `kind` says.
Items accumulate_product(Importer *importer, const Structured *nest, Items elements);

// Returns true if a linalg.generic is a maximum of rows, and a NaN in a row makes all that is computed from
// that maximum NaN in any case (spreading_nans.c).
bool nans_spread_anyway(Importer *importer, const Op *op, const Structured *nest);

// arith.c

// Returns a + b, a * b, the greater or the lesser, as a reduction's kind names it: "add", "maximumf",
// "minsi".
Item combine(Importer *importer, const char *kind, Item a, Item b);

// Returns the value of a type that such a reduction starts from.
Item reduction_start(Importer *importer, const char *kind, Item type);

// Returns a float rounded to a whole number, with ties away from zero.
Item rounded_away(Importer *importer, Item item);

// Returns an integer constant in the type and the shape of `model`.
Item integer_like(Importer *importer, Item model, int64_t integer);

// Returns true if reading an integer with a sign, or without, comes to the same.
bool is_never_negative(Importer *importer, Item item);

// Returns true if a type holds every value that an index has here.
bool index_fits(Importer *importer, const Index *index, Type type);

// Calls `use` on an operand that must not be a memref.
Item use_element(Importer *importer, MlirNode *value);

// casts.c

// Returns an item converted to the element type of `model`, with an integer read with a sign or without.
Item convert_like(Importer *importer, Item item, Item model, bool is_unsigned);

// structured_control.c

// Opens a loop over lower <= i < upper, by `step`, and returns i.
const Index *open_range(Importer *importer, MlirNode *variable, const Index *lower, const Index *upper,
                        const Index *step, Binding binding);

// Returns the value after `%name =` in each entry of a list such as iter_args, carried in a buffer for a
// loop.
Items carry_values(Importer *importer, const Op *op, NodeLists entries);

// Returns the values that a terminator passes on.
Items yielded_items(Importer *importer, Op *terminator);

// function.c

// Lists the functions and globals of a stage. If it has no function, its other operations are the body of
// one.
ModuleSymbols collect_symbols(StageReader *reader, Ops ops);

// Returns the symbol that an operation names, as @name or @module::@name.
const ModuleSymbol *find_symbol(Importer *importer, const Op *op);

// Lowers a function's body into the current block, with these for its arguments, and returns its results.
Items inline_function(Importer *importer, const ModuleSymbol *function, Items arguments);

// Returns the parameter for an argument that has these attributes; or the size that it is.
Item declare_argument(Importer *importer, const char *name, Item type, MlirNodes attributes);

// Gives a parameter the role that an IREE type states, if it states one.
void declare_access(Importer *importer, Item parameter, const MlirNode *type);

// Lowers a function whose arguments and results become parameters.
void lower_entry(Importer *importer, const ModuleSymbol *function);

// Passes over the lowered program, in the order in which they run.

// Defines the extents that follow from the accesses, after which lowering must start again; or else fails
// unless the function can be run at all its sizes (extents.c).
void check_run_time_sizes(Importer *importer, Block body);

// Computes each value that is only copied somewhere in that place instead, and drops unused buffers
// (forward.c).
Block forward_copies(Importer *importer, Block block);

// Turns the loops that fold by `maximum` or `minimum` into reductions that compute the same (extrema.c).
Block reduce_extrema(Importer *importer, Block block);

// Cuts each nest of thread loops at its barriers (phases.c).
Block cut_phases(Importer *importer, Block block);

// Finds which parameters are written, and returns the finished program. With `is_bare`, top-level allocations
// become the parameters (roles.c).
Program *assign_roles(Importer *importer, Block body, bool is_bare);

// Gives the parameters the number, shapes and roles of those in the options' model, as far as can be done
// without changing what is computed, and cleans the masks among them if asked to (likeness.c).
Block imitate_model(Importer *importer, Block body);

// The extent that workgroup loops have until the grid is known.
enum { PLACEHOLDER_GRID = 1 << 20 };

// Returns the number of workgroups along an axis that stay in bounds and write something, or 0 if there seems
// to be no end to them. The program's workgroup loops must have the extent PLACEHOLDER_GRID (grid.c).
int64_t largest_grid(Importer *importer, const Program *program, int axis);
