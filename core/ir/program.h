// The loop IR. Nodes are immutable once built, and refer to loops and buffers by name; names are unique in
// a program. A program always means what it does when run top to bottom on one thread: bindings are
// claims about loops, and synchronisation does nothing.
#pragma once

#include "core/base/map.h"
#include "core/ir/index.h"
#include "core/target/operator.h"
#include "core/target/space.h"

enum {
    MAX_RANK = 16,
    MAX_NESTING = 96,
    MAX_STATEMENTS = 20000,
    MAX_PARAMETERS = 4096,
    MAX_INDEX_TERMS = 400,
    MAX_RING_SLOTS = 16
};

// The largest integer that may be written in a size or an index.
#define MAX_INDEX_CONSTANT (INT64_C(1) << 40)

typedef enum Role { ROLE_INPUT, ROLE_OUT, ROLE_INOUT, ROLE_CONST, ROLE_TEMPORARY } Role;

// A row-major array; of rank 0, a scalar. Only the type and the shape bear on a program's meaning.
typedef struct Buffer {
    Name name;
    Type type;
    Role role;
    Space space;
    int rank;
    int64_t shape[MAX_RANK]; // where an extent varies, the most that it can be
    int owners;              // how many leading dimensions name the owning thread or warp
    bool slotted;            // true if the dimension after the owners counts the slots of a multibuffer
    int64_t padding;         // unused elements after each row
    bool swizzled;           // true if the 16-byte chunks of each row are permuted by the row's number
    int panel_bytes;     // with the hardware's swizzle, the width of the panels that rows are cut into; or 0
    bool reused;         // true if it may share storage with other such buffers that are not live with it
    Name source;         // the buffer, itself no cache, that this one is a cache of; or NULL
    int64_t value_count; // values that a const parameter carries: 0, 1 (for every element), or one each
    const Literal *values;
    // For each dimension, its extent if that follows run-time sizes, and otherwise NULL. Only global memory
    // is laid out by these: on the chip there is always room for the most.
    const Index *extents[MAX_RANK];
    int64_t row_multiple; // if its rows varied before the sizes were fixed, what they were known to be
                          // multiples of
} Buffer;
typedef LIST(const Buffer *) Buffers;

// One element of a buffer.
typedef struct Access {
    Name buffer;
    int rank;
    const Index *const *indices;
} Access;

typedef enum ValueKind {
    VALUE_LITERAL,
    VALUE_LOAD,
    VALUE_INDEX,     // computed exactly, and converted once to the expression's type
    VALUE_CAST,      // operands[0], computed in value_type(operands[0], type), converted to `type`
    VALUE_TF32,      // a cast to f32, then rounded to 10 fraction bits, ties away from zero
    VALUE_OPERATION, // `operation` on the operands, all in the expression's type, rounded or wrapped to it
    VALUE_GUARDED,   // operands[0] where the conditions hold, else operands[1]; only that arm is read
} ValueKind;

typedef struct Value Value;
struct Value {
    ValueKind kind;
    int operand_count;
    const Value *operands[3];
    union {
        Literal literal;
        Access access;
        const Index *index;
        Type type; // the type that a cast gives, or f32 for VALUE_TF32
        Operator operation;
        Conditions conditions;
    };
};

typedef enum Binding {
    BINDING_NONE,
    BINDING_BLOCK_X,
    BINDING_BLOCK_Y,
    BINDING_BLOCK_Z,
    BINDING_THREAD_X,
    BINDING_THREAD_Y,
    BINDING_THREAD_Z,
    BINDING_WARP,
    BINDING_WARPGROUP,
    BINDING_PARALLEL,
    BINDING_VECTOR,
    BINDING_UNROLL,
    BINDING_STREAM,      // the tiles that it declares, and that TMA copies, are slots of a ring
    BINDING_TMA,         // the nest that starts here is a copy of a box by TMA
    BINDING_INSTRUCTION, // the nest that starts here is one instruction of the table
    BINDING_COUNT,
} Binding;

typedef enum StatementKind {
    STATEMENT_LOOP,
    STATEMENT_IF,
    STATEMENT_ASSIGN,
    STATEMENT_BUFFER, // in scope, and at first undefined, from here to the end of its block
    STATEMENT_ONCE,   // work on const values, left out of timings; only at the top level
    STATEMENT_BARRIER,
    STATEMENT_COMMIT,
    STATEMENT_WAIT,
} StatementKind;

// The second half of a paired extremum, such as `at` and `a` in `top, at max= X[a], a`.
typedef struct Pair {
    Access target;
    const Value *value;
} Pair;

typedef struct Statement Statement;
typedef LIST(const Statement *) Block;

struct Statement {
    StatementKind kind;
    int line;        // where it is printed; during a step, where it was before, or 0 if it is new
    Block body;      // what a loop, an `if` or a `once` runs; empty for other statements
    Block otherwise; // the `else` of an `if`; empty for other statements
    union {
        struct { // a loop over lower <= name < upper
            Name name;
            const Index *lower, *upper;
            Binding binding;
            bool reduce;           // true if its iterations conflict only through reductions
            bool scans;            // true if, besides, it is the nest that analysis/scan.h describes
            bool spread;           // true if the perfect nest from here is a copy, which settling shares out
            int64_t unroll_factor; // how far BINDING_UNROLL unrolls; 0 for the whole loop
            int ring_slots;        // how many slots BINDING_STREAM gives each tile
            bool specialized;      // true if a producer warp fills those
            int resident_blocks;   // on a block loop, how many blocks the compiler must leave room for; or 0
            Name instruction;      // the instruction that BINDING_INSTRUCTION names
            Name origin;           // the loop that this one is a copy of, which may since have gone; or NULL
        };
        Conditions conditions; // what an `if` tests
        struct {               // an assignment, computed in statement_type and converted to the target's type
            Access target;
            Operator update; // none, add, multiply, min or max
            const Value *value;
            const Pair *pair;  // NULL unless the update is a paired extremum
            bool asynchronous; // true for a copy that completes at a later `wait`
            bool abbreviated;  // true if `X = X - e` was written as `X -= e`, and so prints that way
        };
        const Buffer *buffer;   // the buffer that is declared
        int64_t pending_groups; // how many groups of copies a `wait` leaves unfinished
    };
};

typedef enum FindingKind {
    FINDING_BOUNDS,     // an access can leave its buffer: the program must not run at all
    FINDING_UNDEFINED,  // a read of something never written
    FINDING_CLAIM,      // a binding that does not hold
    FINDING_RACE,       // a dependence between threads with no barrier or wait between its ends
    FINDING_LIMIT,      // past what the target allows
    FINDING_UNFINISHED, // no fault, but the program runs only on the CPU
} FindingKind;

// Something the verifier found. A program with any finding is never launched on a GPU, and one with a
// finding other than FINDING_UNFINISHED runs on one CPU thread.
typedef struct Finding {
    FindingKind kind;
    Name subject;        // the loop or buffer concerned
    const char *message; // a sentence, then perhaps indented lines of evidence
    int lines[2];        // the printed lines that it concerns, from 1; or 0
} Finding;
typedef LIST(Finding) Findings;

// A run-time size among the parameters.
typedef struct SizeParameter {
    const Size *size;
    int position; // how many arrays come before it
} SizeParameter;

typedef struct Program {
    Name name;
    Buffers parameters;
    Block body;
    Buffers buffers;         // the parameters, then every declared buffer in order
    Map positions;           // each buffer's position in `buffers`, by name
    Findings findings;       // filled in by loading and by each step
    const char *description; // its launches and reductions in words; NULL until it has been verified
    LIST(SizeParameter) sizes;
    int64_t serial; // no two results of program_copy have the same, so it can key what is worked out from one
    bool is_settled;   // true if a step made it, so that settling it again would change nothing
    bool has_lookups;  // true if it was loaded with a `let`; no step adds one
    bool reassociated; // true if a step since loading reordered a floating-point reduction
    bool rounded;      // true if a step since loading asked for other rounding
} Program;

// Spellings in the kernel language, such as "inout" and "thread.x". The input role is "in", and no binding is
// "".
const char *role_name(Role role);
const char *binding_name(Binding binding);

// Whether a binding is to a block axis; to a thread axis, warps or warpgroups; to either.
bool binding_is_block(Binding binding);
bool binding_is_thread(Binding binding);
bool binding_is_gpu(Binding binding);

// Whether a binding gives each iteration a team of lanes: a warp, or a warpgroup of four.
bool binding_is_warp(Binding binding);

// How many threads an iteration of a loop with this binding gets.
int binding_lanes(Binding binding);

// Whether the nest at a loop with this binding is one operation of the hardware, and must stay as it is.
bool binding_is_indivisible(Binding binding);

// Tests for one binding, to pass where a test is wanted.
bool binding_is_warpgroup(Binding binding);
bool binding_is_tma(Binding binding);
bool binding_is_vector(Binding binding);
bool binding_is_instruction(Binding binding);

// The number of elements, owners and slots included and padding not.
int64_t buffer_elements(const Buffer *buffer);

// One extent of a buffer, as an index; and setting it from one that uses only sizes.
const Index *buffer_extent(Arena *arena, const Buffer *buffer, int dimension);
void buffer_set_extent(Buffer *buffer, int dimension, const Index *extent, int64_t most);

// Gives a dimension of one buffer the extent of a dimension of another.
void buffer_copy_extent(Buffer *buffer, int dimension, const Buffer *model, int model_dimension);

// Whether some extent from dimension `first` on follows run-time sizes.
bool buffer_varies(const Buffer *buffer, int first);

// The conditions under which an index lies within a dimension: its lower bound, and then its upper.
Conditions buffer_bounds_on(Arena *arena, const Buffer *buffer, int dimension, const Index *index);

// The run-time size with a name, or NULL.
const Size *program_size(const Program *program, Name name);

// How many leading dimensions are owners or slots, which commands do not count.
int buffer_hidden_rank(const Buffer *buffer);

// Whether a number of bytes is a width of the hardware's swizzle.
bool is_panel_width(int64_t bytes);

// Why a buffer cannot have the hardware's swizzle that it is marked with; or NULL.
const char *buffer_panel_fault(Arena *arena, const Buffer *buffer);

// How many rows a buffer has, in one slot and for one owner.
int64_t buffer_rows(const Buffer *buffer);

// Whether a buffer is `out` or `inout`.
bool buffer_is_output(const Buffer *buffer);

// Constructors. Lists and index arrays passed in are kept, not copied.
const Value *value_literal(Arena *arena, Literal literal);
const Value *value_integer(Arena *arena, int64_t integer);
const Value *value_load(Arena *arena, Access access);
const Value *value_index(Arena *arena, const Index *index);
const Value *value_cast(Arena *arena, Type type, const Value *operand);
const Value *value_tf32(Arena *arena, const Value *operand);
const Value *value_operation(Arena *arena, Operator operation, const Value *a, const Value *b,
                             const Value *c); // NULL past the arity
const Value *value_guarded(Arena *arena, Conditions conditions, const Value *chosen, const Value *otherwise);
Statement *statement_loop(Arena *arena, Name name, const Index *lower, const Index *upper, Block body);
Statement *statement_counted_loop(Arena *arena, Name name, int64_t extent, Binding binding, Block body);
Statement *statement_if(Arena *arena, Conditions conditions, Block body, Block otherwise);
Statement *statement_assign(Arena *arena, Access target, Operator update, const Value *value);
Statement *statement_buffer(Arena *arena, const Buffer *buffer);
Statement *statement_plain(Arena *arena, StatementKind kind);

// A shallow copy with another body, which the caller may go on to alter.
Statement *statement_with_body(Arena *arena, const Statement *statement, Block body);

// A block of one statement; the statements from `start` up to `end`; and appending one block to another.
Block block_of(Arena *arena, const Statement *statement);
Block block_slice(Block block, int start, int end);
void block_append(Arena *arena, Block *block, Block more);

// `body` under an `if`, or itself when there are no conditions.
Block block_guarded(Arena *arena, Conditions conditions, Block body);

// A program like `model`, with another body and no findings.
Program *program_with_body(Arena *arena, const Program *model, Block body);

// Enters a buffer in a program that is being built.
void program_add_buffer(Arena *arena, Program *program, const Buffer *buffer);

// A loop's `resident` mark, which counts only while it is bound to blocks; or 0.
int loop_resident_blocks(const Statement *loop);

// Whether a statement is a barrier, a commit or a wait.
bool statement_synchronises(const Statement *statement);

// Whether an access's indices use a loop's variable.
bool access_uses(Access access, Name loop);

// Whether two accesses are written alike.
bool access_equal(Access a, Access b);

// The `e` of a value that is `X + e` or `e + X`, where X is this element; otherwise NULL.
const Value *value_added_to(const Value *value, Access element);

// How an assignment folds new terms into the value that its target had.
typedef struct Fold {
    Operator combine; // add, multiply, min or max; none if the assignment does anything else
    const Value *old; // the load of the target, where the assignment spells it out, as `X = X - e` does
} Fold;

// Recognises `X += e` and its kin, and the same spelled out: `X = X + a - b`, `X = e * X`, `X = max(X, e)`.
// It goes by form alone. Whether updates may be reordered also depends on types and on what the terms read.
Fold statement_fold(const Statement *assignment);

// The buffer or the loop with a name, or NULL.
const Buffer *program_buffer(const Program *program, Name name);
const Statement *program_loop(const Program *program, Name name);

// Every statement of one kind in the block, at any depth, in program order.
Block block_collect(Arena *arena, Block block, StatementKind kind);

// Whether some loop in the block, at any depth, has a binding that passes the test.
bool block_binds(Block block, bool (*test)(Binding));

// The number of statements at any depth.
int64_t block_size(Block block);

// A loop's number of iterations, or -1 when that is not constant.
int64_t loop_extent(const Statement *loop);

// A loop's number of iterations if that is the same all through a run, though it may follow sizes; or NULL.
const Index *loop_uniform_extent(Arena *arena, const Statement *loop);

// The type in which a value is computed for a destination: the highest among that and its loads and casts.
Type value_type(const Program *program, const Value *value, Type destination);

// The type in which an assignment is computed.
Type statement_type(const Program *program, const Statement *assignment);

// Whether an assignment is `X += a * b` in f32 or f64: one fused multiply-add.
bool statement_is_fused(const Program *program, const Statement *assignment);

// The load that an assignment copies unchanged, or NULL if it does anything else. With `zero_fill`, also that
// of `X = select(c, Y, 0)`.
const Value *statement_copied(const Program *program, const Statement *assignment, bool zero_fill);

// Whether a value is the literal +0.
bool value_is_zero(const Value *value);

// Whether a value is a comparison or a logical operation, and so is 1 or 0.
bool value_is_test(const Value *value);

// Whether the program has a finding of this kind.
bool program_has_finding(const Program *program, FindingKind kind);
