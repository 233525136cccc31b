// Turning a statement into an instruction. Each family of opcodes keeps its decoder beside its execution.
#pragma once

#include "tests/softgpu/parser.h"

// Each decoder returns false for a statement that is not its own. A modifier left over makes the opcode
// unknown.
bool decode_arithmetic(Statement *statement);
bool decode_move(Statement *statement);
bool decode_access(Statement *statement);
bool decode_control(Statement *statement);
bool decode_collective(Statement *statement);
bool decode_copy(Statement *statement);
bool decode_matrix(Statement *statement);

bool is_mnemonic(const Statement *statement, const char *mnemonic);
// Removes a modifier, if it is there.
bool take(Statement *statement, const char *modifier);
// Removes the first of `count` modifiers that is there, and returns its index; -1 if none is.
int take_one_of(Statement *statement, const char *const *modifiers, size_t count);
// Removes the first type; TYPE_NONE if there is none.
Type take_type(Statement *statement);
// Removes the state space; SPACE_GENERIC if there is none.
Space take_space(Statement *statement);
// Removes cache hints, memory orders and scopes, none of which changes what a race-free program computes.
void take_hints(Statement *statement);

_Noreturn void reject_opcode(const Statement *statement);
void require_architecture(const Statement *statement, unsigned architecture);
void require_arguments(const Statement *statement, unsigned count);
// The terms of argument `index`, which must be a vector of `count`, or a lone term for a count of 1.
const Term *terms_of(const Statement *statement, unsigned index, unsigned count);
// The value of argument `index`, which must be an integer literal.
uint64_t literal_argument(const Statement *statement, unsigned index);

// These append operands to the statement's instruction.
void add_source(Statement *statement, const Term *term, Type type);
void add_sources(Statement *statement, unsigned index, unsigned count, Type type);
void add_destinations(Statement *statement, unsigned index, unsigned count, Type type);
// Adds `d` or `d|p`.
void add_destination_and_predicate(Statement *statement, unsigned index, Type type);
// Adds [base+offset] as the first or second source. Returns the space accessed, which a named variable
// decides.
Space add_address(Statement *statement, unsigned index, Space space);
