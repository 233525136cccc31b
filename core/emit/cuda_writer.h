// What the parts of the CUDA emitter share: output, names, and the text of indices and values.
#pragma once

#include "core/base/text.h"
#include "core/emit/cuda.h"
#include "core/lower/address.h"

// cp.async moves no less. Anything narrower is copied at once, which is never too late.
enum { NARROWEST_ASYNCHRONOUS_BYTES = 4 };

// Device functions that the output defines only if it calls them.
typedef enum Helper {
    HELPER_F16,
    HELPER_BF16,
    HELPER_ROUND_TO_ODD,
    HELPER_TF32,
    HELPER_WRAPPING,
    HELPER_OPAQUE,
    HELPER_DIVIDE,
    HELPER_SATURATE,
    HELPER_ATOMIC,
    HELPER_SHARED_ADDRESS,
    HELPER_ASYNCHRONOUS_COPY,
    HELPER_COUNT,
} Helper;

// Text that stands for one load, or one statement's target, in place of its element.
typedef struct StandIn {
    const void *node; // the Value, or the Statement
    const char *text; // an lvalue of the buffer's storage type
} StandIn;

typedef struct CudaWriter {
    Arena *arena;
    const Module *module;
    const Placement *placement;
    const Region *region;
    Output lines;
    int depth, origin;
    bool helpers[HELPER_COUNT];
    LIST(StandIn) stand_ins;
    Names unrolled; // the loops so far that the compiler will write out
    Names taken;    // every name in the program
} CudaWriter;

// cuda_writer.c

// The name by which indices refer to the thread's linear number. No program can use it.
Name cuda_thread_variable(void);

// Writes one indented line; one that opens a brace; and the line that closes it.
void cuda_line(CudaWriter *writer, const char *format, ...) __attribute__((format(printf, 2, 3)));
void cuda_open(CudaWriter *writer, const char *format, ...) __attribute__((format(printf, 2, 3)));
void cuda_close(CudaWriter *writer);

// Writes `const TYPE name = value;`, which is left out if nothing uses it.
void cuda_define(CudaWriter *writer, const char *type, const char *name, const char *value);

// Opens an `if`, and returns true; or does nothing when there are no conditions.
bool cuda_open_if(CudaWriter *writer, Conditions conditions, const Scope *scope);

// Ends the body of an `if`, and opens its `else`.
void cuda_open_else(CudaWriter *writer);

// Opens a `for` that runs a loop's iterations in order.
void cuda_open_for(CudaWriter *writer, const Statement *loop, const Scope *outer);

// The identifier for a loop or buffer: its name, unless C++ or CUDA has a use for that.
const char *cuda_name(CudaWriter *writer, Name name);

// A new identifier, like `stem` followed by `suffix`.
const char *cuda_fresh_name(CudaWriter *writer, Name stem, const char *suffix);

// The stand-in for a node, or NULL.
const char *cuda_stand_in(const CudaWriter *writer, const void *node);

// cuda_index.c

// Index arithmetic, in 32 bits wherever that cannot overflow.
const char *cuda_index(CudaWriter *writer, const Index *index, const Scope *scope);
const char *cuda_conditions(CudaWriter *writer, Conditions conditions, const Scope *scope);
const char *cuda_index_type(Range range);

// An element, as an lvalue of its storage type.
const char *cuda_element(CudaWriter *writer, Access access, const Scope *scope);

// The 32-bit address of an element in shared memory, as inline PTX takes it.
const char *cuda_shared_address(CudaWriter *writer, Access access, const Scope *scope);

// Writes an asynchronous copy of `bytes` between two elements; outside the conditions it writes zeroes.
void cuda_asynchronous_copy(CudaWriter *writer, Access to, Access from, int bytes, Conditions inside,
                            const Scope *scope);

// cuda_value.c

// The C++ type that holds an element in memory. Halves are stored as their bits.
const char *cuda_storage_type(Type type);

// Conversions between that form and the one for computing, in which halves are floats and narrow integers are
// int.
const char *cuda_from_storage(CudaWriter *writer, Type type, const char *stored);
const char *cuda_to_storage(CudaWriter *writer, Type type, const char *computed);

// Expressions in the computing form of `type`.
const char *cuda_literal(CudaWriter *writer, Literal literal, Type type);
const char *cuda_value(CudaWriter *writer, const Value *value, Type type, const Scope *scope);
const char *cuda_binary(CudaWriter *writer, Operator operation, Type type, const char *a, const char *b);

// What an assignment leaves in its target, in storage form, given the target's old value in that form.
const char *cuda_assigned(CudaWriter *writer, const Statement *assignment, const char *old,
                          const Scope *scope);

// cuda_helpers.c

// The definition of a helper.
const char *cuda_helper_text(Helper helper);

// cuda_statement.c

// Writes all that the current region's threads run; and one assignment.
void cuda_kernel_body(CudaWriter *writer);
void cuda_assignment(CudaWriter *writer, const Statement *assignment, const Scope *scope);

// cuda_vector.c

// Writes a vector loop with wide accesses. False, having written nothing, when it must run lane by lane.
bool cuda_vector(CudaWriter *writer, const Statement *loop, const Scope *scope);

// cuda_instruction.c

// Writes a nest that is one instruction of the table.
void cuda_instruction(CudaWriter *writer, const Statement *loop, const Scope *scope);

// cuda_reduction.c

// Applies a term to an element that other threads update too.
void cuda_atomic_update(CudaWriter *writer, const Site *site, const char *term, const Scope *scope);

// Before a phase, gives each thread a partial result for each reduction; after it, brings them together.
void cuda_declare_partials(CudaWriter *writer, const Statement *phase_root);
void cuda_combine_partials(CudaWriter *writer, const Statement *phase_root, const Scope *scope);

// cuda_host.c

// Writes the functions that launch the kernels.
void cuda_host(CudaWriter *writer);
