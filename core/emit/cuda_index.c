// Indices, conditions and addresses in CUDA.
#include <inttypes.h>

#include "core/emit/cuda_writer.h"
#include "core/emit/magnitude.h"
#include "core/ir/print.h"

const char *cuda_index_type(Range range) {
    return range.low > INT32_MIN && range.high < INT32_MAX ? "int" : "long long";
}

static bool needs_64_bits(const Index *index, const Scope *scope) {
    return index_magnitude(index, scope) > INT32_MAX;
}

static const char *atom_text(CudaWriter *writer, Term term, const Scope *scope) {
    Arena *arena = writer->arena;
    if (term.kind == TERM_VARIABLE)
        return cuda_name(writer, term.variable);
    if (term_is_extremum(term)) {
        const char *cast =
            needs_64_bits(term.operand, scope) || needs_64_bits(term.other, scope) ? "long long" : "int";
        return arena_format(arena, "%s((%s)(%s), (%s)(%s))", term.kind == TERM_MIN ? "min" : "max", cast,
                            cuda_index(writer, term.operand, scope), cast,
                            cuda_index(writer, term.other, scope));
    }
    // Shifts and masks round down by themselves. C's division does not, so its dividend is made non-negative.
    bool power_of_two = (term.divisor & (term.divisor - 1)) == 0 && term.divisor <= INT32_MAX;
    int64_t lift =
        power_of_two ? 0 : integer_max(0, -floor_divide(index_range(term.operand, scope).low, term.divisor));
    const Index *dividend = index_offset(arena, term.operand, lift * term.divisor);
    const char *text = cuda_index(writer, dividend, scope);
    if (dividend->count > 1 || dividend->constant)
        text = arena_format(arena, "(%s)", text);
    if (term.kind == TERM_REMAINDER)
        return arena_format(arena, "(%s %s %" PRId64 ")", text, power_of_two ? "&" : "%",
                            term.divisor - power_of_two);
    if (power_of_two)
        return arena_format(arena, "(%s >> %d)", text, __builtin_ctzll((unsigned long long)term.divisor));
    return arena_format(arena, "(%s / %" PRId64 "%s)", text, term.divisor,
                        lift ? arena_format(arena, " - %" PRId64, lift) : "");
}

const char *cuda_index(CudaWriter *writer, const Index *index, const Scope *scope) {
    Text text = {.arena = writer->arena};
    Term *terms =
        index_terms_in_reading_order(writer->arena, index, scope_variables(writer->arena, scope, NULL));
    bool wide = needs_64_bits(index, scope);
    for (int i = 0; i < index->count; i++) {
        int64_t weight = integer_abs(terms[i].coefficient);
        text_append(&text, terms[i].coefficient < 0 ? (i ? " - " : "-") : (i ? " + " : ""));
        if (weight != 1)
            text_format(&text, "%" PRId64 "%s * ", weight, wide ? "LL" : "");
        else if (wide)
            text_append(&text, "(long long)");
        text_append(&text, atom_text(writer, terms[i], scope));
    }
    if (!index->count)
        text_format(&text, "%" PRId64, index->constant);
    else if (index->constant)
        text_format(&text, " %c %" PRId64, index->constant < 0 ? '-' : '+', integer_abs(index->constant));
    return text_string(&text);
}

const char *cuda_conditions(CudaWriter *writer, Conditions conditions, const Scope *scope) {
    Text text = {.arena = writer->arena};
    for (int i = 0; i < conditions.count; i++) {
        Comparison comparison = condition_as_comparison(writer->arena, conditions.items[i]);
        text_format(&text, "%s%s %s %s", i ? " && " : "", cuda_index(writer, comparison.left, scope),
                    comparison.symbol, cuda_index(writer, comparison.right, scope));
    }
    return conditions.count ? text_string(&text) : "true";
}

static const char *address_text(CudaWriter *writer, Address address, const Scope *scope) {
    const char *plain = cuda_index(writer, address.plain, scope);
    if (!address.key)
        return plain;
    return arena_format(writer->arena, "%s + ((%s) ^ (%s))", plain,
                        cuda_index(writer, address.swizzled, scope), cuda_index(writer, address.key, scope));
}

// Whether an offset falls as some loop that stays a loop goes on.
static bool runs_backwards(const CudaWriter *writer, const Index *offset) {
    for (int i = 0; i < offset->count; i++) {
        Term term = offset->terms[i];
        if (term.coefficient < 0 && term.kind == TERM_VARIABLE &&
            !names_contain(writer->unrolled, term.variable))
            return true;
    }
    return false;
}

const char *cuda_element(CudaWriter *writer, Access access, const Scope *scope) {
    Address address = access_address(writer->arena, writer->placement, access, scope);
    const char *offset = address_text(writer, address, scope);
    Space space = placement_storage(writer->placement, access.buffer)->space;
    // NVRTC 13.0 can take a store at such an offset for one that misses a constant offset in the same private
    // array.
    if (space != SPACE_GLOBAL && space != SPACE_SHARED && runs_backwards(writer, address.plain)) {
        writer->helpers[HELPER_OPAQUE] = true;
        offset = arena_format(writer->arena, "lw_opaque(%s)", offset);
    }
    return arena_format(writer->arena, "%s[%s]", cuda_name(writer, access.buffer), offset);
}

const char *cuda_shared_address(CudaWriter *writer, Access access, const Scope *scope) {
    Arena *arena = writer->arena;
    Address address = access_address(arena, writer->placement, access, scope);
    Names threads = {0};
    PUSH(arena, threads, cuda_thread_variable());
    for (const Scope *entry = scope; (entry = scope_find_binding(entry, binding_is_thread));
         entry = entry->parent)
        PUSH(arena, threads, entry->variable);
    const Index *whole = address.plain;
    address.plain = index_terms_using(arena, whole, threads);
    writer->helpers[HELPER_SHARED_ADDRESS] = true;
    return arena_format(arena, "lw_address(%s, %s, %s)", cuda_name(writer, access.buffer),
                        address_text(writer, address, scope),
                        cuda_index(writer, index_subtract(arena, whole, address.plain), scope));
}

void cuda_asynchronous_copy(CudaWriter *writer, Access to, Access from, int bytes, Conditions inside,
                            const Scope *scope) {
    Names rolled = {0}, variables = scope_variables(writer->arena, scope, NULL);
    for (int i = 0; i < variables.count; i++)
        if (!names_contain(writer->unrolled, variables.items[i]))
            PUSH(writer->arena, rolled, variables.items[i]);
    const Index *source = access_address(writer->arena, writer->placement, from, scope).plain;
    const Index *start = index_terms_using(writer->arena, source, rolled);
    writer->helpers[HELPER_ASYNCHRONOUS_COPY] = true;
    cuda_line(writer, "lw_copy_async<%d>(%s, %s + (%s), %s, %s);", bytes,
              cuda_shared_address(writer, to, scope), cuda_name(writer, from.buffer),
              cuda_index(writer, start, scope),
              cuda_index(writer, index_subtract(writer->arena, source, start), scope),
              cuda_conditions(writer, inside, scope));
}
