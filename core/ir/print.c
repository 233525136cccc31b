// Prints indices, values, statements and programs. Terms are ordered as people write them, outer loops first,
// and perfectly nested loops may share a line.
#include "core/ir/print.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/base/text.h"
#include "core/ir/lets.h"
#include "core/ir/provenance.h"
#include "core/ir/sizes.h"

// Bound loops share a line while it stays this short.
enum { NEST_LINE_WIDTH = 78 };

// The position of the innermost loop that a term uses.
static int term_depth(Term term, Names loops) {
    for (int i = loops.count - 1; i >= 0; i--)
        if (term_uses_any(term, (Names){.items = &loops.items[i], .count = 1}))
            return i;
    return -1;
}

// Added terms come before subtracted ones, heavy before light, and outer loops before inner.
static bool reads_before(Term a, Term b, Names loops) {
    if ((a.coefficient < 0) != (b.coefficient < 0))
        return a.coefficient > 0;
    if (a.coefficient != b.coefficient)
        return integer_abs(a.coefficient) > integer_abs(b.coefficient);
    return term_depth(a, loops) < term_depth(b, loops);
}

// A multiple of a size is written with the size itself, and not with the number of its steps.
static Term term_in_whole_sizes(Arena *arena, Term term) {
    if (term.kind != TERM_SIZE || term.size->step == 1 || term.coefficient % term.size->step)
        return term;
    Size *whole = CLONE(arena, Size, term.size);
    whole->step = 1;
    return (Term){term.coefficient / term.size->step, TERM_SIZE, .size = whole};
}

Term *index_terms_in_reading_order(Arena *arena, const Index *index, Names loops) {
    Term *terms = NEW_ARRAY(arena, Term, index->count);
    for (int i = 0; i < index->count; i++) {
        Term term = term_in_whole_sizes(arena, index->terms[i]);
        int place = i;
        for (; place > 0 && reads_before(term, terms[place - 1], loops); place--)
            terms[place] = terms[place - 1];
        terms[place] = term;
    }
    return terms;
}

static const char *atom_text(Arena *arena, Term term, Names loops) {
    if (term.kind == TERM_VARIABLE)
        return term.variable;
    if (term.kind == TERM_SIZE)
        return term.size->step == 1 ? term.size->name
                                    : arena_format(arena, "%s // %" PRId64, term.size->name, term.size->step);
    if (term.kind == TERM_LOOKUP)
        return term.lookup->name;
    if (term.kind == TERM_RATIO)
        return arena_format(arena, "((%s) // (%s))", index_text(arena, term.operand, loops),
                            index_text(arena, term.other, loops));
    if (term.kind == TERM_PRODUCT)
        return arena_format(arena, "%s * (%s)", index_text(arena, term.operand, loops),
                            index_text(arena, term.other, loops));
    const Index *operand = term.operand;
    const char *inner = index_text(arena, operand, loops);
    if (term_is_extremum(term))
        return arena_format(arena, "%s(%s, %s)", term.kind == TERM_MIN ? "min" : "max", inner,
                            index_text(arena, term.other, loops));
    bool bare = operand->count == 1 && !operand->constant &&
                term_in_whole_sizes(arena, operand->terms[0]).coefficient == 1;
    return arena_format(arena, bare ? "%s %s %" PRId64 : "(%s) %s %" PRId64, inner,
                        term.kind == TERM_QUOTIENT ? "//" : "%", term.divisor);
}

const char *index_text(Arena *arena, const Index *index, Names loops) {
    Text text = {.arena = arena};
    Term *terms = index_terms_in_reading_order(arena, index, loops);
    // A count of tiles, such as (12 - i) // 4, is held as (-i) // 4 + 3.
    if (index->count == 1 && index->constant > 0 && terms[0].kind == TERM_QUOTIENT &&
        terms[0].coefficient == 1 &&
        index_terms_in_reading_order(arena, terms[0].operand, loops)[0].coefficient < 0 &&
        index->constant < MAX_INDEX_CONSTANT / terms[0].divisor) {
        terms[0].operand = index_offset(arena, terms[0].operand, index->constant * terms[0].divisor);
        return atom_text(arena, terms[0], loops);
    }
    bool constant_first = !index->count || (terms[0].coefficient < 0 && index->constant > 0);
    if (constant_first)
        text_format(&text, "%" PRId64, index->constant);
    for (int i = 0; i < index->count; i++) {
        int64_t weight = integer_abs(terms[i].coefficient);
        bool negative = terms[i].coefficient < 0, first = !text.length;
        bool divides = terms[i].kind == TERM_QUOTIENT || terms[i].kind == TERM_REMAINDER ||
                       (terms[i].kind == TERM_SIZE && terms[i].size->step > 1);
        text_append(&text, first ? (negative ? "-" : "") : (negative ? " - " : " + "));
        if (weight != 1)
            text_format(&text, "%" PRId64 " * ", weight);
        text_format(&text, divides && (weight != 1 || (first && negative)) ? "(%s)" : "%s",
                    atom_text(arena, terms[i], loops));
    }
    if (!constant_first && index->constant)
        text_format(&text, " %c %" PRId64, index->constant < 0 ? '-' : '+', integer_abs(index->constant));
    return text_string(&text);
}

Comparison condition_as_comparison(Arena *arena, Condition condition) {
    const Index *added = index_constant(arena, 0), *subtracted = added;
    for (int i = 0; i < condition.index->count; i++) {
        Term term = condition.index->terms[i];
        if (term.coefficient > 0)
            added = index_add(arena, added, index_of_term(arena, term));
        else
            subtracted = index_subtract(arena, subtracted, index_of_term(arena, term));
    }
    int64_t constant = condition.index->constant;
    if (condition.relation != RELATION_NON_NEGATIVE)
        return (Comparison){added, index_offset(arena, subtracted, -constant),
                            condition.relation == RELATION_ZERO ? "==" : "!="};
    if (!subtracted->count)
        return (Comparison){added, index_constant(arena, -constant), ">="};
    if ((added->count && constant == 0) || constant == MAX_INDEX_CONSTANT)
        return (Comparison){subtracted, index_offset(arena, added, constant), "<="};
    return (Comparison){subtracted, index_offset(arena, added, constant + 1), "<"};
}

const char *conditions_text(Arena *arena, Conditions conditions, Names loops) {
    Text text = {.arena = arena};
    for (int i = 0; i < conditions.count; i++) {
        Comparison comparison = condition_as_comparison(arena, conditions.items[i]);
        text_format(&text, "%s%s %s %s", i ? " and " : "", index_text(arena, comparison.left, loops),
                    comparison.symbol, index_text(arena, comparison.right, loops));
    }
    return conditions.count ? text_string(&text) : "0 == 0";
}

const char *access_text(Arena *arena, Access access, Names loops) {
    Text text = {.arena = arena};
    text_append(&text, access.buffer);
    for (int i = 0; i < access.rank; i++)
        text_format(&text, "%s%s", i ? ", " : "[", index_text(arena, access.indices[i], loops));
    text_append(&text, access.rank ? "]" : "");
    return text_string(&text);
}

static void print_literal(Text *text, Literal literal) {
    if (literal.is_integer)
        text_format(text, "%" PRId64, literal.integer);
    else if (isnan(literal.real))
        text_append(text, "nan");
    else
        text_append_real(text, literal.real, false);
}

const char *literal_text(Arena *arena, Literal literal) {
    Text text = {.arena = arena};
    print_literal(&text, literal);
    return text_string(&text);
}

static Precedence value_precedence(const Value *value) {
    return value->kind == VALUE_OPERATION ? operator_row(value->operation)->precedence : PRECEDENCE_CALL;
}

static void print_value(Text *text, const Value *value, Precedence least, Names loops);

static void print_call(Text *text, const Value *value, Names loops) {
    if (value->kind == VALUE_GUARDED)
        text_format(text, "select(%s, ", conditions_text(text->arena, value->conditions, loops));
    else if (value->kind == VALUE_OPERATION)
        text_format(text, "%s(", operator_name(value->operation));
    else
        text_format(text, "%s(", value->kind == VALUE_TF32 ? "tf32" : type_name(value->type));
    for (int i = 0; i < value->operand_count; i++) {
        text_append(text, i ? ", " : "");
        print_value(text, value->operands[i], PRECEDENCE_OR, loops);
    }
    text_append(text, ")");
}

static void print_value(Text *text, const Value *value, Precedence least, Names loops) {
    Precedence precedence = value_precedence(value);
    text_append(text, precedence < least ? "(" : "");
    if (value->kind == VALUE_LITERAL) {
        print_literal(text, value->literal);
    } else if (value->kind == VALUE_LOAD) {
        text_append(text, access_text(text->arena, value->access, loops));
    } else if (value->kind == VALUE_INDEX) {
        text_format(text, "index(%s)", index_text(text->arena, value->index, loops));
    } else if (precedence == PRECEDENCE_CALL) {
        print_call(text, value, loops);
    } else if (precedence == PRECEDENCE_SIGN) {
        text_append(text, operator_name(value->operation));
        print_value(text, value->operands[0], PRECEDENCE_CALL, loops);
    } else if (precedence == PRECEDENCE_NOT) {
        // Before a sign, the word would be read as a name.
        text_append(text, "not (");
        print_value(text, value->operands[0], PRECEDENCE_OR, loops);
        text_append(text, ")");
    } else {
        print_value(text, value->operands[0],
                    precedence == PRECEDENCE_COMPARISON ? precedence + 1 : precedence, loops);
        text_format(text, " %s ", operator_name(value->operation));
        print_value(text, value->operands[1], precedence + 1, loops);
    }
    text_append(text, precedence < least ? ")" : "");
}

static void print_buffer(Text *text, const Buffer *buffer, bool is_own) {
    text_format(text, "%s: %s", buffer->name, type_name(buffer->type));
    for (int i = 0; i < buffer->rank; i++)
        text_format(text, "%s%s%s", i ? ", " : "[",
                    index_text(text->arena, buffer_extent(text->arena, buffer, i), (Names){0}),
                    i + 1 == buffer->rank ? "]" : "");
    for (int64_t i = 0; i < buffer->value_count; i++) {
        text_append(text, i ? ", " : buffer->value_count > 1 ? " = [" : " = ");
        print_literal(text, buffer->values[i]);
    }
    text_append(text, buffer->value_count > 1 ? "]" : "");
    Text attributes = {.arena = text->arena};
    text_append(&attributes, space_name(buffer->space));
    if (buffer->owners)
        text_format(&attributes, "(%d)", buffer->owners);
    if (buffer->slotted)
        text_join(&attributes, " ", "slotted");
    if (buffer->padding)
        text_join(&attributes, " ", arena_format(text->arena, "pad(%" PRId64 ")", buffer->padding));
    if (buffer->swizzled)
        text_join(&attributes, " ", "swizzle");
    if (buffer->panel_bytes)
        text_format(&attributes, "(%d)", buffer->panel_bytes);
    if (buffer->reused)
        text_join(&attributes, " ", "reused");
    if (buffer->source || is_own)
        text_join(&attributes, " ", is_own ? "own" : arena_format(text->arena, "cache(%s)", buffer->source));
    if (attributes.length)
        text_format(text, " @ %s", text_string(&attributes));
}

const char *loop_binding_text(const Statement *loop) {
    return loop->binding == BINDING_INSTRUCTION ? loop->instruction : binding_name(loop->binding);
}

static const char *loop_text(Arena *arena, const Statement *loop, Names loops, bool is_own) {
    Text text = {.arena = arena};
    text_format(&text, "%s in ", loop->name);
    if (!index_is(loop->lower, 0))
        text_format(&text, "%s..", index_text(arena, loop->lower, loops));
    text_append(&text, index_text(arena, loop->upper, loops));
    text_append(&text, loop->binding || loop->spread || loop->origin || is_own ? " @" : "");
    if (loop->binding)
        text_format(&text, " %s", loop_binding_text(loop));
    if (loop->binding == BINDING_UNROLL && loop->unroll_factor)
        text_format(&text, "(%" PRId64 ")", loop->unroll_factor);
    if (loop->binding == BINDING_STREAM)
        text_format(&text, "(%d)%s", loop->ring_slots, loop->specialized ? " specialized" : "");
    text_append(&text, loop->scans ? " scan" : loop->reduce ? " reduce" : "");
    if (loop_resident_blocks(loop))
        text_format(&text, " resident(%d)", loop->resident_blocks);
    text_append(&text, loop->spread ? " spread" : "");
    if (loop->origin)
        text_format(&text, " from(%s)", loop->origin);
    text_append(&text, is_own ? " own" : "");
    return text_string(&text);
}

typedef struct Printer {
    Arena *arena;
    Listing listing;
    Names loops;
    const Program *program;
    Atoms lets;       // the lookups that have a name here
    Names names;      // those names
    Name own;         // the loop or buffer that must say that it is no copy; or NULL
    bool only_counts; // true if the text of a line matters only where it decides how many lines there are
} Printer;

static void add_line(Printer *printer, int depth, const char *text, Block statements) {
    PUSH(printer->arena, printer->listing,
         (Line){arena_format(printer->arena, "%*s%s", 2 * depth, "", text), depth, statements});
}

static const Index *name_lookup(Printer *printer, const Index *index) {
    Arena *arena = printer->arena;
    const Index *named = index_constant(arena, index->constant);
    for (int i = 0; i < index->count; i++) {
        Term term = index->terms[i];
        const Index *operands[2] = {0};
        for (int j = 0; term.operand && j < term_operand_count(term); j++)
            operands[j] = name_lookup(printer, term_operand(term, j));
        named = index_add_scaled(
            arena, named, term.coefficient,
            term.operand ? index_rebuild_atom(arena, term, operands)
            : term.kind == TERM_LOOKUP
                ? index_variable(arena, printer->names.items[atoms_find(printer->lets, term)])
                : index_of_atom(arena, term));
    }
    return named;
}

static const Index *name_lookups(Rewriter *rewriter, const Index *index, const Scope *scope) {
    (void)scope;
    return name_lookup(rewriter->user, index);
}

// The statement's own line, with a variable in place of each lookup.
static const Statement *with_lookups_named(Printer *printer, const Statement *statement) {
    if (!printer->lets.count)
        return statement;
    Statement *bare = statement_with_body(printer->arena, statement, (Block){0});
    bare->otherwise = (Block){0};
    return rewrite_block(&(Rewriter){printer->arena, printer, .index = name_lookups},
                         block_of(printer->arena, bare), NULL)
        .items[0];
}

static Atoms lets_before(const Printer *printer, const Statement *statement) {
    return printer->program->has_lookups ? statement_lets(printer->arena, statement, printer->lets)
                                         : (Atoms){0};
}

static void print_let(Printer *printer, Term atom, int depth) {
    Arena *arena = printer->arena;
    Name name = atom.lookup->name;
    for (int number = 2; names_contain(printer->names, name) || program_buffer(printer->program, name) ||
                         program_loop(printer->program, name) || program_size(printer->program, name);
         number++)
        name = name_of(arena_format(arena, "%.100s_%d", atom.lookup->name, number));
    Text text = {.arena = arena};
    text_format(&text, "let %s = ", name);
    print_value(&text,
                rewrite_value(&(Rewriter){arena, printer, .index = name_lookups},
                              atom.lookup->value->operands[0], NULL),
                PRECEDENCE_OR, printer->loops);
    text_format(&text, " in %s..%s", index_text(arena, term_operand(atom, 0), printer->loops),
                index_text(arena, term_operand(atom, 1), printer->loops));
    add_line(printer, depth, text_string(&text), (Block){0});
    PUSH(arena, printer->lets, atom);
    PUSH(arena, printer->names, name);
}

static void print_block(Printer *printer, Block block, int depth);

// The loop that could follow this one on its line.
static const Statement *line_mate(const Statement *loop) {
    const Statement *inner = loop->body.count == 1 ? loop->body.items[0] : NULL;
    if (!inner || inner->kind != STATEMENT_LOOP)
        return NULL;
    if (loop->binding == BINDING_TMA)
        return inner;
    if (!loop->binding || !inner->binding)
        return NULL;
    return binding_is_block(loop->binding) == binding_is_block(inner->binding) ? inner : NULL;
}

static void print_nest(Printer *printer, const Statement *loop, int depth) {
    Arena *arena = printer->arena;
    int outer_count = printer->loops.count;
    Text text = {.arena = arena};
    Block nest = {0};
    for (const Statement *next = loop; next; next = line_mate(next)) {
        const char *header = nest.count && lets_before(printer, next).count
                                 ? NULL
                                 : loop_text(arena, with_lookups_named(printer, next), printer->loops,
                                             next->name == printer->own);
        if (!header || (nest.count && 2 * (size_t)depth + text.length + strlen(header) + 3 > NEST_LINE_WIDTH))
            break;
        text_format(&text, "%s%s", nest.count ? ", " : "for ", header);
        PUSH(arena, nest, next);
        PUSH(arena, printer->loops, next->name);
        loop = next;
    }
    text_append(&text, ":");
    add_line(printer, depth, text_string(&text), nest);
    print_block(printer, loop->body, depth + 1);
    printer->loops.count = outer_count;
}

static void print_assignment(Text *text, const Statement *assignment, Names loops) {
    const Value *value = assignment->value;
    // A step may have sent the load and the target to different buffers, and then there is no short form.
    bool subtracts = assignment->abbreviated && !assignment->update && value->kind == VALUE_OPERATION &&
                     value->operation == OPERATOR_SUBTRACT && value->operands[0]->kind == VALUE_LOAD &&
                     access_equal(value->operands[0]->access, assignment->target);
    text_format(text, "%s%s%s %s= ", access_text(text->arena, assignment->target, loops),
                assignment->pair ? ", " : "",
                assignment->pair ? access_text(text->arena, assignment->pair->target, loops) : "",
                operator_name(subtracts ? OPERATOR_SUBTRACT : assignment->update));
    print_value(text, subtracts ? value->operands[1] : value, PRECEDENCE_OR, loops);
    if (assignment->pair) {
        text_append(text, ", ");
        print_value(text, assignment->pair->value, PRECEDENCE_OR, loops);
    }
    text_append(text, assignment->asynchronous ? " @ async" : "");
}

const char *value_text(Arena *arena, const Value *value, Names loops) {
    Text text = {.arena = arena};
    print_value(&text, value, PRECEDENCE_OR, loops);
    return text_string(&text);
}

const char *statement_text(Arena *arena, const Statement *statement, Names loops) {
    Text text = {.arena = arena};
    switch (statement->kind) {
    case STATEMENT_IF:
        return arena_format(arena, "if %s:", conditions_text(arena, statement->conditions, loops));
    case STATEMENT_ONCE:
        return "once:";
    case STATEMENT_BARRIER:
        return "barrier";
    case STATEMENT_COMMIT:
        return "commit";
    case STATEMENT_WAIT:
        return arena_format(arena, "wait %" PRId64, statement->pending_groups);
    case STATEMENT_BUFFER:
        text_append(&text, "buffer ");
        print_buffer(&text, statement->buffer, false);
        return text_string(&text);
    default:
        print_assignment(&text, statement, loops);
        return text_string(&text);
    }
}

static const char *line_text(const Printer *printer, const Statement *statement) {
    if (statement->kind != STATEMENT_BUFFER || statement->buffer->name != printer->own)
        return statement_text(printer->arena, statement, printer->loops);
    Text text = {.arena = printer->arena};
    text_append(&text, "buffer ");
    print_buffer(&text, statement->buffer, true);
    return text_string(&text);
}

static void print_block(Printer *printer, Block block, int depth) {
    int outer_count = printer->lets.count;
    if (!block.count)
        add_line(printer, depth, "pass", (Block){0});
    for (int i = 0; i < block.count; i++) {
        const Statement *statement = block.items[i];
        Atoms lets = lets_before(printer, statement);
        for (int j = 0; j < lets.count; j++)
            print_let(printer, lets.items[j], depth);
        if (statement->kind == STATEMENT_LOOP) {
            print_nest(printer, statement, depth);
            continue;
        }
        add_line(printer, depth,
                 printer->only_counts ? "" : line_text(printer, with_lookups_named(printer, statement)),
                 block_slice(block, i, i + 1));
        if (statement->kind == STATEMENT_IF || statement->kind == STATEMENT_ONCE)
            print_block(printer, statement->body, depth + 1);
        if (statement->otherwise.count) {
            add_line(printer, depth, "else:", (Block){0});
            print_block(printer, statement->otherwise, depth + 1);
        }
    }
    printer->lets.count = printer->names.count = outer_count;
}

static void print_size(Text *text, const Size *size) {
    text_format(text, "%s: size in %s", size->name, size_range_text(text->arena, size));
    if (size->value != size_usual_value(size))
        text_format(text, " = %" PRId64, size->value);
}

static Listing list_program(Arena *arena, const Program *program, bool only_counts) {
    Printer printer = {.arena = arena,
                       .program = program,
                       .only_counts = only_counts,
                       .own = program_misleading_name(arena, program)};
    Text heading = {.arena = arena};
    text_format(&heading, "kernel %s(", program->name);
    for (int i = 0, sizes = 0; i + sizes < program->parameters.count + program->sizes.count;) {
        text_append(&heading, i + sizes ? ", " : "");
        if (sizes < program->sizes.count && program->sizes.items[sizes].position == i) {
            print_size(&heading, program->sizes.items[sizes++].size);
            continue;
        }
        const Buffer *parameter = program->parameters.items[i++];
        if (parameter->role != ROLE_INPUT)
            text_format(&heading, "%s ", role_name(parameter->role));
        print_buffer(&heading, parameter, false);
    }
    text_append(&heading, "):");
    add_line(&printer, 0, text_string(&heading), (Block){0});
    print_block(&printer, program->body, 1);
    return printer.listing;
}

Listing program_listing(Arena *arena, const Program *program) {
    return list_program(arena, program, false);
}

void program_number_lines(Arena *arena, Program *program) {
    Listing listing = list_program(arena, program, true);
    for (int line = 0; line < listing.count; line++)
        for (int i = 0; i < listing.items[line].statements.count; i++)
            ((Statement *)listing.items[line].statements.items[i])->line = line + 1;
}

const char *program_text(Arena *arena, const Program *program) {
    Listing listing = program_listing(arena, program);
    Text text = {.arena = arena};
    for (int i = 0; i < listing.count; i++) {
        text_append(&text, listing.items[i].text);
        text_append(&text, "\n");
    }
    return text_string(&text);
}
