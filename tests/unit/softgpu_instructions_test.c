// Single instructions give what the PTX manual says, at their edges above all.
#include <fenv.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "tests/unit/softgpu_harness.h"

// The code leaves its result in one of %p1, %h1, %r1 and %rd1, and the others at zero.
typedef struct Case {
    const char *code;
    uint64_t expected;
} Case;

static void run_cases(const Case *cases, size_t count) {
    for (size_t index = 0; index < count; index++) {
        char body[1024];
        snprintf(body, sizeof body,
                 "mov.pred %%p1, 0; mov.b16 %%h1, 0; mov.b32 %%r1, 0; mov.b64 %%rd1, 0; %s;"
                 "selp.b64 %%rd9, 1, %%rd1, %%p1; cvt.u64.u16 %%rd10, %%h1; cvt.u64.u32 %%rd11, %%r1;"
                 "or.b64 %%rd9, %%rd9, %%rd10; or.b64 %%rd9, %%rd9, %%rd11; st.global.u64 [%%rd0], %%rd9;",
                 cases[index].code);
        uint64_t result[1] = {0};
        softgpu_run(softgpu_assemble(body), (SoftgpuLaunch){.arrays = {ARRAY(result)}});
        if (result[0] != cases[index].expected)
            fail_msg("%s gives 0x%" PRIX64 ", not 0x%" PRIX64, cases[index].code, result[0],
                     cases[index].expected);
    }
}

static void integer_arithmetic(void **state) {
    (void)state;
    static const Case cases[] = {
        {"add.s16 %h1, 32767, 1", 0x8000},
        {"add.sat.s32 %r1, 2147483647, 1", 0x7FFFFFFF},
        {"sub.sat.s32 %r1, -2147483648, 1", 0x80000000},
        {"mul.hi.s32 %r1, -2, 3", 0xFFFFFFFF},
        {"mul.hi.u32 %r1, -2, 3", 2},
        {"mul.hi.u64 %rd1, -1, -1", 0xFFFFFFFFFFFFFFFE},
        {"mul.hi.s64 %rd1, -1, -1", 0},
        {"mul.wide.s16 %r1, -2, 30000", 0xFFFF15A0},
        {"mad.wide.s32 %rd1, -1, 2, 0x100000000", 0xFFFFFFFE},
        {"mad.hi.u16 %h1, 0x8000, 6, 1", 4},
        {"mul24.lo.s32 %r1, 0x1FFFFFF, 2", 0xFFFFFFFE},
        {"div.s32 %r1, -7, 2", 0xFFFFFFFD},
        {"div.s64 %rd1, 0x8000000000000000, -1", 0x8000000000000000},
        {"rem.s32 %r1, -7, 2", 0xFFFFFFFF},
        {"rem.u16 %h1, -7, 10", 9},
        {"abs.s16 %h1, -5", 5},
        {"min.u32 %r1, -1, 4", 4},
        {"max.s16 %h1, -1, 4", 4},
        {"sad.s32 %r1, -3, 4, 10", 17},
        {"dp4a.s32.u32 %r1, 0xFF020304, 0xFF010101, 1000", 754},
        {"dp2a.hi.s32.s32 %r1, 0xFFFF0100, 0x02FF0000, 1000", 742},
        {"add.cc.u32 %r2, -1, 1; addc.u32 %r1, 5, 5", 11},
        {"sub.cc.u64 %rd2, 0, 1; subc.cc.u32 %r2, 0, 0; subc.u32 %r1, 5, 1", 3},
        {"mad.lo.cc.u32 %r2, -1, -1, -1; madc.hi.u32 %r1, -1, -1, 0", 0xFFFFFFFF},
    };
    run_cases(cases, COUNT_OF(cases));
}

static void bits_and_moves(void **state) {
    (void)state;
    static const Case cases[] = {
        {"shl.b32 %r1, 1, 32", 0},
        {"shr.s16 %h1, -2, 40", 0xFFFF},
        {"shr.u64 %rd1, -1, 64", 0},
        {"shf.l.wrap.b32 %r1, 0x80000000, 1, 33", 3},
        {"shf.r.clamp.b32 %r1, 5, 9, 40", 9},
        {"bfe.u32 %r1, 0xABCD, 4, 8", 0xBC},
        {"bfe.s32 %r1, 0xABCD, 4, 8", 0xFFFFFFBC},
        {"bfe.s32 %r1, 0x80000000, 28, 8", 0xFFFFFFF8},
        {"bfe.s32 %r1, -1, 3, 0", 0},
        {"bfi.b32 %r1, 0x12, 0xFFFFFFFF, 8, 8", 0xFFFF12FF},
        {"prmt.b32 %r1, 0x33221100, 0x77665584, 0xC170", 0xFF117700},
        {"lop3.b32 %r1, 0xF0, 0xCC, 0xAA, 0x6A", 0x6A},
        {"popc.b64 %r1, -1", 64},
        {"clz.b32 %r1, 0", 32},
        {"clz.b64 %r1, 1", 63},
        {"bfind.s32 %r1, -16", 3},
        {"bfind.shiftamt.u32 %r1, 16", 27},
        {"brev.b32 %r1, 6", 0x60000000},
        {"cnot.b16 %h1, 0", 1},
        {"mov.b16 %h2, 1; mov.b16 %h3, -2; mov.b64 %rd1, {%h2, %h3, %h3, %h2}", 0x0001FFFEFFFE0001},
        {"mov.b64 %rd2, 0x1234567890; mov.b64 {_, %r1}, %rd2", 0x12},
        {"mov.b32 %r2, 7; { .reg .b32 %r2; mov.b32 %r2, 8; } mov.b32 %r1, %r2", 7},
        {"{ bra over; mov.b32 %r1, 1; over: } { bra over; over: } add.u32 %r1, %r1, 2", 2},
        {"st.u8 [%rd0], 200; ld.s8 %rd1, [%rd0]", 0xFFFFFFFFFFFFFFC8},
        {"st.u32 [%rd0], 5; red.inc.u32 [%rd0], 5; atom.dec.u32 %r2, [%rd0], 9; ld.u32 %r1, [%rd0]", 9},
        {"st.u32 [%rd0], 1; red.global.add.f32 [%rd0], 0f00000001; ld.u32 %r1, [%rd0]", 0},
    };
    run_cases(cases, COUNT_OF(cases));
}

static void comparisons(void **state) {
    (void)state;
    static const Case cases[] = {
        {"setp.lt.s16 %p1, -1, 0", 1},
        {"setp.lo.u64 %p1, -1, 0", 0},
        {"setp.ne.f32 %p1, 0f7FC00000, 0f00000000", 0},
        {"setp.neu.f64 %p1, 0d7FF8000000000000, 1.0", 1},
        {"setp.eq.ftz.f32 %p1, 0f00000001, 0f80000000", 1},
        {"mov.pred %p2, 0; setp.gt.and.s32 %p3|%p1, 1, 2, !%p2", 1},
        {"mov.pred %p2, 1; setp.lt.xor.s32 %p1, 1, 2, %p2", 0},
        {"mov.b16 %h2, 0xBC00; mov.b16 %h3, 0xC000; setp.gt.f16 %p1, %h2, %h3", 1},
        {"set.le.f32.s32 %r1, -1, 0", 0x3F800000},
        {"set.ge.u32.f64 %r1, 2.5, 2.25", 0xFFFFFFFF},
        {"slct.b32.f32 %r1, 3, 4, 0f80000000", 3},
        {"testp.subnormal.f32 %p1, 0f80000001", 1},
        {"testp.finite.f64 %p1, 0d7FF0000000000000", 0},
    };
    run_cases(cases, COUNT_OF(cases));
}

static void floating_point(void **state) {
    (void)state;
    static const Case cases[] = {
        {"add.rm.f32 %r1, 0f3F800000, 0fBF800000", 0x80000000},
        {"add.rp.f64 %rd1, 1.0, 0d0000000000000001", 0x3FF0000000000001},
        {"mul.rz.f32 %r1, 0f7F000000, 0f7F000000", 0x7F7FFFFF},
        {"mul.ftz.f32 %r1, 0f80800000, 0f3F000000", 0x80000000},
        {"mul.f32 %r1, 0f7F800000, 0f00000000", 0x7FFFFFFF},
        {"add.sat.f32 %r1, 0f7FC00000, 0f3F800000", 0},
        // The product is a tie, and only the tiny addend breaks it.
        {"fma.rn.ftz.f32 %r1, 0f3F800800, 0f3F800800, 0f00800000", 0x3F801001},
        {"fma.rn.f32 %r1, 0f3F800800, 0f3F800800, 0f00800000", 0x3F801001},
        {"min.f32 %r1, 0f00000000, 0f80000000", 0x80000000},
        {"max.f32 %r1, 0f80000000, 0f00000000", 0},
        {"max.f32 %r1, 0f7FC00000, 0fBF800000", 0xBF800000},
        {"max.NaN.f32 %r1, 0f7FC00000, 0fBF800000", 0x7FFFFFFF},
        {"copysign.f32 %r1, 0fBF800000, 0f40000000", 0xC0000000},
        {"neg.f64 %rd1, 0.0", 0x8000000000000000},
        {"div.approx.f32 %r1, 0f7F000000, 0f7F000000", 0},
        {"rcp.approx.ftz.f64 %rd1, 3.0", 0x3FD5555500000000},
        {"mov.b32 %r2, 0x3C004000; fma.rn.f16x2 %r1, %r2, %r2, %r2", 0x40004600},
        {"mov.b16 %h2, 0x3F80; mov.b16 %h3, 0x3B80; add.rn.bf16 %h1, %h2, %h3", 0x3F80},
    };
    run_cases(cases, COUNT_OF(cases));
}

static void conversions(void **state) {
    (void)state;
    static const Case cases[] = {
        {"cvt.s32.s8 %r1, 0x180", 0xFFFFFF80},
        {"cvt.u64.s16 %rd1, -1", UINT64_MAX},
        {"cvt.sat.s8.s32 %r1, -200", 0xFFFFFF80},
        {"cvt.sat.u16.s64 %h1, -5", 0},
        {"cvt.sat.s32.u32 %r1, -1", 0x7FFFFFFF},
        {"cvt.rni.s32.f32 %r1, 2.5", 2},
        {"cvt.rmi.s32.f32 %r1, -2.25", 0xFFFFFFFD},
        {"cvt.rzi.s8.f32 %r1, 300.0", 127},
        {"cvt.rzi.u32.f64 %r1, -3.0", 0},
        {"cvt.rzi.s64.f32 %rd1, 0f5F000000", INT64_MAX},
        {"cvt.rzi.s32.f32 %r1, 0f7FC00000", 0},
        {"cvt.rzi.s64.f32 %rd1, 0f7FC00000", 0x8000000000000000},
        {"cvt.rzi.s32.f64 %r1, 0d7FF8000000000000", 0x80000000},
        {"cvt.rpi.f32.f32 %r1, -0.5", 0x80000000},
        {"cvt.rz.f32.u64 %r1, -1", 0x5F7FFFFF},
        {"cvt.rn.f32.s64 %r1, 0x4000004000000001", 0x5E800001},
        {"cvt.rn.f16.s32 %h1, 2049", 0x6800},
        {"cvt.rn.f16.f32 %h1, 65519.0", 0x7BFF},
        {"cvt.rn.f16.f32 %h1, 65520.0", 0x7C00},
        {"cvt.rn.satfinite.f16.f32 %h1, 0fFF800000", 0xFBFF},
        {"cvt.rn.f16.f32 %h1, 0f33000000", 0},
        {"cvt.rn.f16.f32 %h1, 0f33000001", 1},
        {"cvt.rn.f16.f64 %h1, 0d3FF0020000000001", 0x3C01},
        {"cvt.rn.f16.f32 %h1, 0fFFC00000", 0x7FFF},
        {"cvt.rn.relu.f16x2.f32 %r1, 2.0, -1.0", 0x40000000},
        {"cvt.rn.bf16.f32 %h1, 0f3F818000", 0x3F82},
        {"cvt.rna.tf32.f32 %r1, 0f3F801000", 0x3F802000},
        {"cvt.rn.tf32.f32 %r1, 0f3F801000", 0x3F800000},
        {"mov.b16 %h2, 0x8001; cvt.f32.f16 %r1, %h2", 0xB3800000},
        {"cvt.sat.f32.f32 %r1, 1.5", 0x3F800000},
    };
    run_cases(cases, COUNT_OF(cases));
}

enum { SAMPLES = 1024 };

// Random bit patterns. Half of them have exponents near each other's, so that sums round.
static void fill_randomly(uint32_t words[SAMPLES][4]) {
    uint64_t seed = 7;
    for (int sample = 0; sample < SAMPLES; sample++) {
        for (int index = 0; index < 4; index++) {
            seed = seed * 6364136223846793005U + 1442695040888963407U;
            uint32_t word = (uint32_t)(seed >> 32);
            words[sample][index] = sample % 2 ? word : (word & 0x87FFFFFF) | 0x38000000;
        }
    }
}

static float host_result(size_t operation, int mode, const float *operands) {
    volatile float a = operands[0], b = operands[1], c = operands[2], results[6];
    fesetround(mode);
    results[0] = a + b;
    results[1] = a * b;
    results[2] = a / b;
    results[3] = fmaf(a, b, c);
    results[4] = sqrtf(a);
    results[5] = 1 / a;
    fesetround(FE_TONEAREST);
    return results[operation];
}

static void rounding_modes_match_the_host(void **state) {
    (void)state;
    static const char *const operations[][2] = {{"add", ", %r2"},      {"mul", ", %r2"}, {"div", ", %r2"},
                                                {"fma", ", %r2, %r3"}, {"sqrt", ""},     {"rcp", ""}};
    static const char *const names[] = {"rn", "rz", "rm", "rp"};
    static const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    static uint32_t words[SAMPLES][4];
    fill_randomly(words);
    for (size_t operation = 0; operation < COUNT_OF(operations); operation++) {
        for (size_t mode = 0; mode < COUNT_OF(modes); mode++) {
            char body[512];
            snprintf(body, sizeof body,
                     "mad.wide.u32 %%rd1, %%r0, 16, %%rd0; ld.global.v4.b32 {%%r1, %%r2, %%r3, _}, [%%rd1];"
                     "%s.%s.f32 %%r4, %%r1%s; st.global.b32 [%%rd1+12], %%r4;",
                     operations[operation][0], names[mode], operations[operation][1]);
            softgpu_run(softgpu_assemble(body),
                        (SoftgpuLaunch){.block = {SAMPLES}, .arrays = {ARRAY(words)}});
            for (int sample = 0; sample < SAMPLES; sample++) {
                float values[4];
                memcpy(values, words[sample], sizeof values);
                float result = host_result(operation, modes[mode], values);
                uint32_t expected = 0x7FFFFFFF;
                if (!isnan(result))
                    memcpy(&expected, &result, sizeof expected);
                assert_int_equal(words[sample][3], expected);
            }
        }
    }
}

static void every_half_survives_a_round_trip(void **state) {
    (void)state;
    static uint16_t halves[1 << 16];
    const char *ptx = softgpu_assemble("mad.lo.u32 %r1, %ctaid.x, 256, %r0; cvt.u16.u32 %h1, %r1;"
                                       "cvt.f32.f16 %r2, %h1; cvt.rp.f16.f32 %h2, %r2;"
                                       "mad.wide.u32 %rd1, %r1, 2, %rd0; st.global.b16 [%rd1], %h2;");
    softgpu_run(ptx, (SoftgpuLaunch){{256}, {256}, .arrays = {ARRAY(halves)}});
    for (unsigned bits = 0; bits < COUNT_OF(halves); bits++)
        assert_int_equal(halves[bits], (bits & 0x7FFF) > 0x7C00 ? 0x7FFF : bits);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SOFTGPU_TEST(integer_arithmetic),
        SOFTGPU_TEST(bits_and_moves),
        SOFTGPU_TEST(comparisons),
        SOFTGPU_TEST(floating_point),
        SOFTGPU_TEST(conversions),
        SOFTGPU_TEST(rounding_modes_match_the_host),
        SOFTGPU_TEST(every_half_survives_a_round_trip),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
