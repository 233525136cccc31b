// The walks over statements: asking what a block touches, rebuilding it through a Rewriter's hooks, and
// finding a statement. Sites are collected in sites.c.
#include "core/ir/walk.h"

bool block_contains(Block block, const Statement *statement) {
    for (int i = 0; i < block.count; i++)
        if (block.items[i] == statement || block_contains(block.items[i]->body, statement) ||
            block_contains(block.items[i]->otherwise, statement))
            return true;
    return false;
}

static bool any_statement(Block block, bool (*test)(const Statement *, Name), Name buffer) {
    for (int i = 0; i < block.count; i++)
        if (test(block.items[i], buffer))
            return true;
    return false;
}

bool statement_reads(const Statement *statement, Name buffer) {
    if (statement->kind == STATEMENT_ASSIGN)
        return value_reads(statement->value, buffer) || access_reads(statement->target, buffer) ||
               (statement->update && statement_writes(statement, buffer)) ||
               (statement->pair && (value_reads(statement->pair->value, buffer) ||
                                    access_reads(statement->pair->target, buffer)));
    if (statement->kind == STATEMENT_LOOP
            ? index_reads(statement->lower, buffer) || index_reads(statement->upper, buffer)
            : statement->kind == STATEMENT_IF && conditions_read(statement->conditions, buffer))
        return true;
    return any_statement(statement->body, statement_reads, buffer) ||
           any_statement(statement->otherwise, statement_reads, buffer);
}

bool statement_writes(const Statement *statement, Name buffer) {
    if (statement->kind == STATEMENT_ASSIGN)
        return statement->target.buffer == buffer ||
               (statement->pair && statement->pair->target.buffer == buffer);
    return any_statement(statement->body, statement_writes, buffer) ||
           any_statement(statement->otherwise, statement_writes, buffer);
}

bool statement_touches(const Statement *statement, Name buffer) {
    return statement_reads(statement, buffer) || statement_writes(statement, buffer);
}

bool block_touches(Block block, Name buffer) {
    return any_statement(block, statement_touches, buffer);
}

const Index *index_map_lookups(Arena *arena, const Index *index,
                               const Index *(*replace)(void *user, const Lookup *lookup), void *user) {
    if (!index_has(index, TERM_LOOKUP))
        return index;
    const Index *result = index_constant(arena, index->constant);
    for (int i = 0; i < index->count; i++) {
        Term term = index->terms[i];
        const Index **operands = NEW_ARRAY(arena, const Index *, term_operand_count(term)),
                    *atom = index_of_atom(arena, term);
        bool is_changed = false;
        for (int j = 0; j < term_operand_count(term); j++) {
            operands[j] = index_map_lookups(arena, term_operand(term, j), replace, user);
            is_changed |= operands[j] != term_operand(term, j);
        }
        atom = is_changed ? index_rebuild_atom(arena, term, operands) : atom;
        result = index_add_scaled(arena, result, term.coefficient,
                                  term.kind == TERM_LOOKUP ? replace(user, atom->terms[0].lookup) : atom);
    }
    return result;
}

// Unlike index_map_lookups, this lets the hooks see each lookup's own loads, which sites point to.
static const Index *rewrite_lookups(Rewriter *inside, const Index *index, const Scope *scope) {
    Arena *arena = inside->arena;
    const Index *result = index_constant(arena, index->constant);
    for (int i = 0; i < index->count; i++) {
        Term term = index->terms[i];
        const Index *atom = index_of_atom(arena, term), *operands[2] = {0};
        for (int j = 0; term.operand && j < term_operand_count(term); j++)
            operands[j] = rewrite_lookups(inside, term_operand(term, j), scope);
        if (term.operand)
            atom = index_rebuild_atom(arena, term, operands);
        else if (term.kind == TERM_LOOKUP)
            atom = index_lookup(arena, lookup_new(arena, term.lookup,
                                                  rewrite_value(inside, term.lookup->value, scope),
                                                  term_operand(term, 0), term_operand(term, 1)));
        result = index_add_scaled(arena, result, term.coefficient, atom);
    }
    return result;
}

static const Index *rewrite_index(Rewriter *rewriter, const Index *index, const Scope *scope) {
    if ((rewriter->access || rewriter->value) && index_has(index, TERM_LOOKUP)) {
        // The hook for indices gets the whole index, and reaches into its lookups by itself.
        Rewriter inside = *rewriter;
        inside.index = NULL;
        index = rewrite_lookups(&inside, index, scope);
    }
    return rewriter->index ? rewriter->index(rewriter, index, scope) : index;
}

static Conditions rewrite_conditions(Rewriter *rewriter, Conditions conditions, const Scope *scope) {
    Conditions result = {0};
    for (int i = 0; i < conditions.count; i++) {
        const Index *index = rewrite_index(rewriter, conditions.items[i].index, scope);
        conditions_add(rewriter->arena, &result,
                       condition_new(rewriter->arena, index, conditions.items[i].relation));
    }
    result.capacity = 0;
    return result;
}

static Access rewrite_access(Rewriter *rewriter, Access access, const Scope *scope) {
    const Index **indices = NEW_ARRAY(rewriter->arena, const Index *, access.rank);
    for (int i = 0; i < access.rank; i++)
        indices[i] = rewrite_index(rewriter, access.indices[i], scope);
    access.indices = indices;
    return rewriter->access ? rewriter->access(rewriter, access, scope) : access;
}

// Scopes cost memory, which a copy made for keeping must not spend, so only rewrite_block and rewrite_value
// make them.
typedef struct Walk {
    Rewriter *rewriter;
    bool scoped;
} Walk;

static const Value *walk_value(Walk walk, const Value *value, const Scope *scope) {
    Rewriter *rewriter = walk.rewriter;
    Value *rebuilt = CLONE(rewriter->arena, Value, value);
    for (int i = 0; i < value->operand_count; i++)
        rebuilt->operands[i] = walk_value(
            walk, value->operands[i], walk.scoped ? operand_scope(rewriter->arena, value, i, scope) : NULL);
    if (value->kind == VALUE_LOAD)
        rebuilt->access = rewrite_access(rewriter, value->access, scope);
    else if (value->kind == VALUE_INDEX)
        rebuilt->index = rewrite_index(rewriter, value->index, scope);
    else if (value->kind == VALUE_GUARDED)
        rebuilt->conditions = rewrite_conditions(rewriter, value->conditions, scope);
    return rewriter->value ? rewriter->value(rewriter, rebuilt, value, scope) : rebuilt;
}

static Block walk_block(Walk walk, Block block, const Scope *scope) {
    Rewriter *rewriter = walk.rewriter;
    Arena *arena = rewriter->arena;
    Block result = {.items = NEW_ARRAY(arena, const Statement *, block.count), .capacity = block.count};
    for (int i = 0; i < block.count; i++) {
        const Statement *original = block.items[i];
        Statement *rebuilt = CLONE(arena, Statement, original);
        if (original->kind == STATEMENT_LOOP) {
            rebuilt->lower = rewrite_index(rewriter, original->lower, scope);
            rebuilt->upper = rewrite_index(rewriter, original->upper, scope);
        } else if (original->kind == STATEMENT_IF) {
            rebuilt->conditions = rewrite_conditions(rewriter, original->conditions, scope);
        } else if (original->kind == STATEMENT_ASSIGN) {
            rebuilt->value = walk_value(walk, original->value, scope);
            rebuilt->target = rewrite_access(rewriter, original->target, scope);
            if (original->pair)
                rebuilt->pair = CLONE(arena, Pair,
                                      (&(Pair){rewrite_access(rewriter, original->pair->target, scope),
                                               walk_value(walk, original->pair->value, scope)}));
        }
        if (original->body.count)
            rebuilt->body =
                walk_block(walk, original->body, walk.scoped ? scope_enter(arena, scope, original) : NULL);
        if (original->otherwise.count)
            rebuilt->otherwise =
                walk_block(walk, original->otherwise,
                           walk.scoped ? scope_enter_otherwise(arena, scope, original) : NULL);
        if (rewriter->statement)
            block_append(arena, &result, rewriter->statement(rewriter, rebuilt, original, scope));
        else
            PUSH(arena, result, rebuilt);
    }
    return block_slice(result, 0, result.count);
}

Block rewrite_block(Rewriter *rewriter, Block block, const Scope *scope) {
    return walk_block((Walk){rewriter, true}, block, scope);
}

const Value *rewrite_value(Rewriter *rewriter, const Value *value, const Scope *scope) {
    return walk_value((Walk){rewriter, true}, value, scope);
}

static const Index *substitute_hook(Rewriter *rewriter, const Index *index, const Scope *scope) {
    (void)scope;
    return index_substitute(rewriter->arena, index, *(Substitution *)rewriter->user);
}

Block block_substitute(Arena *arena, Block block, Substitution substitution) {
    return walk_block((Walk){&(Rewriter){arena, &substitution, .index = substitute_hook}, false}, block,
                      NULL);
}

Block block_replace_variable(Arena *arena, Block block, Name variable, const Index *value) {
    return block_substitute(arena, block,
                            (Substitution){.items = &(Replacement){variable, value}, .count = 1});
}

const Value *value_substitute(Arena *arena, const Value *value, Substitution substitution) {
    return walk_value((Walk){&(Rewriter){arena, &substitution, .index = substitute_hook}, false}, value,
                      NULL);
}

Access access_substitute(Arena *arena, Access access, Substitution substitution) {
    return rewrite_access(&(Rewriter){arena, &substitution, .index = substitute_hook}, access, NULL);
}

typedef struct Renaming {
    Substitution variables; // first, so that substitute_hook can read it
    Names from, to;
} Renaming;

static Name renamed(const Rewriter *rewriter, Name name) {
    const Renaming *renaming = rewriter->user;
    int position = names_find(renaming->from, name);
    return position < 0 ? name : renaming->to.items[position];
}

static Access rename_access(Rewriter *rewriter, Access access, const Scope *scope) {
    (void)scope;
    access.buffer = renamed(rewriter, access.buffer);
    return access;
}

static Block rename_statement(Rewriter *rewriter, Statement *rebuilt, const Statement *original,
                              const Scope *scope) {
    (void)scope;
    if (original->kind == STATEMENT_LOOP)
        rebuilt->name = renamed(rewriter, original->name);
    if (original->kind == STATEMENT_BUFFER) {
        Buffer *buffer = CLONE(rewriter->arena, Buffer, original->buffer);
        buffer->name = renamed(rewriter, buffer->name);
        buffer->source = renamed(rewriter, buffer->source);
        rebuilt->buffer = buffer;
    }
    return block_of(rewriter->arena, rebuilt);
}

Block block_rename(Arena *arena, Block block, Names from, Names to) {
    Renaming renaming = {.from = from, .to = to};
    for (int i = 0; i < from.count; i++)
        PUSH(arena, renaming.variables, (Replacement){from.items[i], index_variable(arena, to.items[i])});
    Rewriter rewriter = {arena, &renaming, .index = substitute_hook, .access = rename_access,
                         .statement = rename_statement};
    return walk_block((Walk){&rewriter, false}, block, NULL);
}

static bool splice(Arena *arena, Block *block, const Statement *first, int count, Block replacement) {
    for (int i = 0; i < block->count; i++) {
        Statement changed = *block->items[i];
        if (block->items[i] != first) {
            if (!splice(arena, &changed.body, first, count, replacement) &&
                !splice(arena, &changed.otherwise, first, count, replacement))
                continue;
            replacement = block_of(arena, CLONE(arena, Statement, &changed));
            count = 1;
        }
        Block result = block_slice(*block, 0, i);
        block_append(arena, &result, replacement);
        block_append(arena, &result, block_slice(*block, i + count, block->count));
        *block = block_slice(result, 0, result.count);
        return true;
    }
    return false;
}

Block block_splice(Arena *arena, Block block, const Statement *first, int count, Block replacement) {
    splice(arena, &block, first, count, replacement);
    return block;
}

const Statement *program_declaration(Arena *arena, const Program *program, Name buffer) {
    Block declarations = block_collect(arena, program->body, STATEMENT_BUFFER);
    for (int i = 0; i < declarations.count; i++)
        if (declarations.items[i]->buffer->name == buffer)
            return declarations.items[i];
    return NULL;
}

static void collect_names(Arena *arena, Block block, Names *names) {
    for (int i = 0; i < block.count; i++) {
        const Statement *statement = block.items[i];
        if (statement->kind == STATEMENT_LOOP || statement->kind == STATEMENT_BUFFER)
            PUSH(arena, *names,
                 statement->kind == STATEMENT_LOOP ? statement->name : statement->buffer->name);
        collect_names(arena, statement->body, names);
        collect_names(arena, statement->otherwise, names);
    }
}

Names block_names(Arena *arena, Block block) {
    Names names = {0};
    collect_names(arena, block, &names);
    return names;
}

static const Buffer *buffer_copy(Arena *arena, const Buffer *buffer) {
    Buffer *copy = CLONE(arena, Buffer, buffer);
    for (int i = 0; i < buffer->rank; i++)
        copy->extents[i] = buffer->extents[i] ? index_copy(arena, buffer->extents[i]) : NULL;
    size_t bytes = (size_t)buffer->value_count * sizeof(Literal);
    copy->values = bytes ? arena_copy(arena, buffer->values, bytes, bytes) : NULL;
    return copy;
}

static const Index *copy_index_hook(Rewriter *rewriter, const Index *index, const Scope *scope) {
    (void)scope;
    return index_copy(rewriter->arena, index);
}

static Block copy_statement_hook(Rewriter *rewriter, Statement *rebuilt, const Statement *original,
                                 const Scope *scope) {
    (void)scope;
    if (original->kind == STATEMENT_BUFFER)
        rebuilt->buffer = buffer_copy(rewriter->arena, original->buffer);
    return block_of(rewriter->arena, rebuilt);
}

Program *program_copy(Arena *arena, const Program *program) {
    static _Atomic int64_t copies;
    Program model = *program;
    model.parameters = (Buffers){0};
    model.sizes.items = NULL;
    model.sizes.count = model.sizes.capacity = 0;
    for (int i = 0; i < program->sizes.count; i++)
        PUSH(arena, model.sizes,
             (SizeParameter){CLONE(arena, Size, program->sizes.items[i].size),
                             program->sizes.items[i].position});
    for (int i = 0; i < program->parameters.count; i++)
        PUSH(arena, model.parameters, buffer_copy(arena, program->parameters.items[i]));
    Rewriter rewriter = {arena, .index = copy_index_hook, .statement = copy_statement_hook};
    Program *copy =
        program_with_body(arena, &model, walk_block((Walk){&rewriter, false}, program->body, NULL));
    copy->serial = ++copies;
    copy->description = program->description ? arena_string(arena, program->description) : NULL;
    for (int i = 0; i < program->findings.count; i++) {
        Finding finding = program->findings.items[i];
        finding.message = arena_string(arena, finding.message);
        PUSH(arena, copy->findings, finding);
    }
    return copy;
}

static Location locate(Arena *arena, Block block, const Scope *scope, const Statement *wanted) {
    for (int i = 0; i < block.count; i++) {
        const Statement *statement = block.items[i];
        if (statement == wanted)
            return (Location){scope, block, i};
        if (block_contains(statement->body, wanted))
            return locate(arena, statement->body, scope_enter(arena, scope, statement), wanted);
        if (block_contains(statement->otherwise, wanted))
            return locate(arena, statement->otherwise, scope_enter_otherwise(arena, scope, statement),
                          wanted);
    }
    return (Location){0};
}

Location program_locate(Arena *arena, const Program *program, const Statement *statement) {
    return locate(arena, program->body, NULL, statement);
}
