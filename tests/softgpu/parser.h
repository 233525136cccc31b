// The state of a module being loaded: its tokens, its names, and the statement being decoded.
#pragma once

#include <setjmp.h>

#include "tests/softgpu/module.h"

typedef enum TokenKind { TOKEN_END, TOKEN_WORD, TOKEN_NUMBER, TOKEN_STRING, TOKEN_MARK } TokenKind;

typedef struct Token {
    TokenKind kind;
    const char *text; // a word keeps its dots: "ld.global.f32", ".reg", "%tid.x"
    uint32_t line;
} Token;

typedef struct Scope {
    struct Scope *outer;
} Scope;

typedef enum SymbolKind {
    SYMBOL_REGISTER,
    SYMBOL_RANGE, // %r<8>: its registers are declared as they are first used
    SYMBOL_VARIABLE,
    SYMBOL_GLOBAL,
    SYMBOL_FUNCTION,
    SYMBOL_LABEL,
    SYMBOL_TARGETS,
} SymbolKind;

typedef struct Symbol {
    struct Symbol *next;
    const char *name;
    const Scope *scope;
    SymbolKind kind;
    Type type;
    uint64_t value; // a row, a count, a variable's index, an address, or a place in the code
    Function *function;
    uint32_t *targets;
} Symbol;

// A label's use, resolved at the end of the function.
typedef struct LabelUse {
    struct LabelUse *next;
    const char *name;
    const Scope *scope;
    uint32_t line;
    uint32_t instruction; // whose target it is, unless `entry` is set
    uint32_t *entry;
} LabelUse;

enum { SYMBOL_BUCKETS = 4096 };

typedef struct Parser {
    Module *module;
    Arena scratch;
    const char *cursor;
    uint32_t cursor_line;
    uint32_t line; // of the last token taken
    Token token;   // the next one
    Scope *scope;
    Symbol *symbols[SYMBOL_BUCKETS];
    Function *function;
    LabelUse *label_uses;
    uint32_t dynamic_variable; // its index plus one; all extern shared arrays are one variable
    char error[256];
    jmp_buf failure;
} Parser;

// A name or a literal.
typedef struct Term {
    const char *name;  // NULL for a literal
    Type literal_type; // TYPE_S64, TYPE_F32 or TYPE_F64
    uint64_t bits;     // the literal, or the offset added to the name
    bool negated;
} Term;

typedef enum Shape { SHAPE_PLAIN, SHAPE_EITHER, SHAPE_VECTOR, SHAPE_ADDRESS, SHAPE_LIST } Shape;

enum { MAX_TERMS = 32, MAX_ARGUMENTS = 6, MAX_MODIFIERS = 16 };

// An operand as written: a, a|b, {a, b}, [a+4] or (a, b).
typedef struct Argument {
    Shape shape;
    unsigned count;
    Term terms[MAX_TERMS];
} Argument;

typedef struct Statement {
    Parser *parser;
    const char *mnemonic;
    const char *modifiers[MAX_MODIFIERS]; // those that no decoder has taken, in order
    unsigned modifier_count, argument_count;
    Argument arguments[MAX_ARGUMENTS];
    Instruction instruction; // what it decodes to
} Statement;

// lexer.c

// Abandons the load.
PRINTF_LIKE(2) _Noreturn void reject(Parser *parser, const char *format, ...);
// Takes the next token.
Token advance(Parser *parser);
bool next_is(const Parser *parser, const char *text);
// Takes the next token if it is `text`.
bool accept(Parser *parser, const char *text);
void expect(Parser *parser, const char *text);
const char *expect_word(Parser *parser);
// Takes an integer from 0 to `limit`.
uint32_t expect_count(Parser *parser, uint32_t limit);
Term parse_term(Parser *parser);
// A literal's bit pattern as a value of `type`.
uint64_t literal_bits(Parser *parser, const Term *term, Type type);

// symbols.c

void open_scope(Parser *parser);
void close_scope(Parser *parser);
// Adds a name to the innermost scope.
Symbol *declare(Parser *parser, const char *name, SymbolKind kind);
// What `name` means in `scope`, or NULL.
Symbol *find_symbol(Parser *parser, const Scope *scope, const char *name);
// Declares %tid and its kin.
void declare_special_registers(Parser *parser);
// Rows for a new register; returns the first.
uint32_t add_rows(Parser *parser, Type type);
// The first of two rows that hold `value`.
uint32_t constant_row(Parser *parser, uint64_t value);
// Records that the current function calls `callee` or, when that is NULL, uses `variable`.
void add_use(Parser *parser, uint32_t variable, Function *callee);
// Makes a label the target of the next instruction emitted or, when it is given, the value of `entry`.
void use_label(Parser *parser, const char *name, uint32_t *entry);
void resolve_labels(Parser *parser);

// statement.c

// Parses and emits an instruction whose guard (or NULL) and opcode have been taken.
void parse_instruction(Parser *parser, const Term *guard, const char *opcode);
void emit(Parser *parser, const Instruction *instruction);

// link.c

// Checks the calls of a parsed module, and finds what memory each kernel needs.
void link_module(Parser *parser);
