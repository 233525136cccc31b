// softgpu computes the right results for what NVRTC makes of CUDA C.
#include <float.h>
#include <math.h>
#include <stdio.h>

#include "tests/unit/softgpu_harness.h"

static void tiled_product_at_ragged_sizes(void **state) {
    (void)state;
    enum { M = 37, N = 41, K = 27 };
    static float a[M][K], b[K][N], c[M][N];
    for (int k = 0; k < K; k++) {
        for (int i = 0; i < M; i++)
            a[i][k] = (float)((i * 7 + k * 3) % 11 - 5);
        for (int j = 0; j < N; j++)
            b[k][j] = (float)((j * 5 + k) % 13 - 6);
    }
    const char *ptx =
        softgpu_compile("KERNEL(const float *__restrict__ a, const float *__restrict__ b, float *c) {"
                        "  __shared__ float left[16][16], right[16][16];"
                        "  int y = threadIdx.y, i = blockIdx.y * 16 + y, j = blockIdx.x * 16 + t;"
                        "  float sum = 0;"
                        "  for (int k0 = 0; k0 < 27; k0 += 16) {"
                        "    left[y][t] = i < 37 && k0 + t < 27 ? a[i * 27 + k0 + t] : 0;"
                        "    right[y][t] = j < 41 && k0 + y < 27 ? b[(k0 + y) * 41 + j] : 0;"
                        "    __syncthreads();"
                        "    for (int k = 0; k < 16; k++) sum = fmaf(left[y][k], right[k][t], sum);"
                        "    __syncthreads();"
                        "  }"
                        "  if (i < 37 && j < 41) c[i * 41 + j] = sum;"
                        "}");
    softgpu_run(ptx, (SoftgpuLaunch){{3, 3}, {16, 16}, .arrays = {ARRAY(a), ARRAY(b), ARRAY(c)}});
    for (int i = 0; i < M; i++) {
        for (int j = 0; j < N; j++) {
            float sum = 0;
            for (int k = 0; k < K; k++)
                sum += a[i][k] * b[k][j];
            assert_true(c[i][j] == sum);
        }
    }
}

static void threads_are_numbered_in_three_dimensions(void **state) {
    (void)state;
    int out[2 * 3 * 2 * 5 * 3 * 4];
    const char *ptx =
        softgpu_compile("KERNEL(int *out) {"
                        "  int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;"
                        "  int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + t, lane;"
                        "  asm(\"mov.u32 %0, %%laneid;\" : \"=r\"(lane));"
                        "  out[block * blockDim.x * blockDim.y * blockDim.z + thread] = block * 100 + lane;"
                        "}");
    softgpu_run(ptx, (SoftgpuLaunch){{2, 3, 2}, {5, 3, 4}, .arrays = {ARRAY(out)}});
    for (int index = 0; index < (int)COUNT_OF(out); index++)
        assert_int_equal(out[index], index / 60 * 100 + index % 60 % 32);
}

// The same text is compiled for the host and for the device.
#define INTEGER_FORMULAS(x, y, out)                                                \
    (out)[0] = (y) && (y) != -1 ? (x) / (y) : 0;                                   \
    (out)[1] = (y) && (y) != -1 ? (x) % (y) : 0;                                   \
    (out)[2] = (x) / 7 + (x) % 10;                                                 \
    (out)[3] = (long long)((unsigned long long)(x) * (unsigned long long)(y) + 3); \
    (out)[4] = (x) < (y) ? (x) : (y);                                              \
    (out)[5] = ((x) >> 3 & 21) | ((y) & ~31);                                      \
    (out)[6] = (x) >> ((y)&7);                                                     \
    (out)[7] = (long long)((unsigned long long)(x) / 1000003);                     \
    (out)[8] = (short)(x) + (unsigned char)(y);                                    \
    (out)[9] = (long long)((float)(x)*0.25F) + (long long)((double)(y)*0.25);
#define QUOTE(...) SOURCE(__VA_ARGS__)

static void integers_of_every_width_match_the_host(void **state) {
    (void)state;
    enum { COUNT = 96, FORMULAS = 10 };
    long long in[COUNT + 1] = {0, -1, 1, INT64_MIN, INT64_MAX, INT32_MIN, 0, -128, 3}, out[COUNT][FORMULAS];
    for (uint64_t index = 9, seed = 1; index <= COUNT; index++) {
        seed = seed * 6364136223846793005U + 1442695040888963407U;
        in[index] = (long long)seed >> index % 60;
    }
    static const char *const types[] = {"signed char", "short", "int", "long long"};
    for (int type = 0; type < 4; type++) {
        char source[2048];
        snprintf(source, sizeof source,
                 "KERNEL(long long *in, long long *out) { %s x = in[t], y = in[t + 1]; %s }", types[type],
                 QUOTE(INTEGER_FORMULAS(x, y, out + 10 * t)));
        softgpu_run(softgpu_compile(source),
                    (SoftgpuLaunch){.block = {COUNT}, .arrays = {ARRAY(in), ARRAY(out)}});
        int unused_bits = 64 - (8 << type);
        for (int index = 0; index < COUNT; index++) {
            long long x = (long long)((uint64_t)in[index] << unused_bits) >> unused_bits;
            long long y = (long long)((uint64_t)in[index + 1] << unused_bits) >> unused_bits;
            long long expected[FORMULAS];
            INTEGER_FORMULAS(x, y, expected)
            assert_memory_equal(out[index], expected, sizeof expected);
        }
    }
}

static void assert_close(double got, double expected, double epsilon, double smallest) {
    bool same = got == expected || (isnan(got) && isnan(expected));
    if (!same && !(fabs(got - expected) <= epsilon * (fabs(expected) + smallest)))
        fail_msg("got %a, expected %a", got, expected);
}

static void math_functions_match_the_host(void **state) {
    (void)state;
    enum { COUNT = 64, FUNCTIONS = 9, EXACT = 3 };
    double in[COUNT] = {0, -0.0, 1, -1, INFINITY, -INFINITY, NAN, 0x1p-140, 0x1p100, -100, 88.5, 1000};
    for (int index = 12; index < COUNT; index++)
        in[index] = (float)((index - 24) * 0.37);
    double out[COUNT][FUNCTIONS];
    for (int single = 0; single < 2; single++) {
        char source[1024];
        snprintf(source, sizeof source,
                 "KERNEL(double *in, double *out) { typedef %s T; T x = in[t]; out += 9 * t;"
                 "  out[0] = sqrt(x); out[1] = floor(x); out[2] = 3 / x; out[3] = exp(x); out[4] = log(x);"
                 "  out[5] = rsqrt(x); out[6] = tanh(x); out[7] = sin(x); out[8] = pow(x, (T)1.5); }",
                 single ? "float" : "double");
        softgpu_run(softgpu_compile(source),
                    (SoftgpuLaunch){.block = {COUNT}, .arrays = {ARRAY(in), ARRAY(out)}});
        for (int index = 0; index < COUNT; index++) {
            double x = in[index];
            double expected[] = {sqrt(x),     floor(x), 3 / x,  exp(x),     log(x),
                                 1 / sqrt(x), tanh(x),  sin(x), pow(x, 1.5)};
            for (int function = 0; function < FUNCTIONS; function++)
                assert_close(out[index][function], single ? (float)expected[function] : expected[function],
                             function < EXACT ? 0 : 4 * (single ? FLT_EPSILON : DBL_EPSILON),
                             single ? FLT_MIN : DBL_MIN);
        }
    }
}

static void tables_local_arrays_calls_and_generic_pointers(void **state) {
    (void)state;
    int out[40];
    const char *ptx =
        softgpu_compile("__constant__ short primes[4] = {2, -3, 5, 7};"
                        "__device__ const int squares[5] = {0, 1, 4};"
                        "__device__ __noinline__ int2 follow(const int *pointer, signed char step) {"
                        "  return make_int2(*pointer + step, primes[step & 3]);"
                        "}"
                        "KERNEL(int *out) {"
                        "  extern __shared__ int staged[];"
                        "  int own[8];"
                        "  for (int i = 0; i < 8; i++) own[i] = t * i;"
                        "  staged[t] = 1000 + t;"
                        "  __syncthreads();"
                        "  int2 found = make_int2(0, 0);"
                        "  if (t % 4) found = follow(t % 4 == 1 ? own + t % 8 : t % 4 == 2 ? staged + 39 - t "
                        ": squares + t % 5, -t);"
                        "  out[t] = found.x * 10 + found.y;"
                        "}");
    softgpu_run(ptx, (SoftgpuLaunch){.block = {40}, .shared = 160, .arrays = {ARRAY(out)}});
    static const int primes[] = {2, -3, 5, 7}, squares[] = {0, 1, 4, 0, 0};
    for (int t = 0; t < 40; t++) {
        int value = t % 4 == 1 ? t * (t % 8) : t % 4 == 2 ? 1039 - t : squares[t % 5];
        assert_int_equal(out[t], t % 4 ? (value - t) * 10 + primes[-t & 3] : 0);
    }
}

static void lanes_diverge_and_meet_again(void **state) {
    (void)state;
    int out[64];
    const char *ptx = softgpu_compile("KERNEL(int *out) {"
                                      "  int steps = 0;"
                                      "  for (int n = t + 1; n != 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2;"
                                      "  out[t] = __shfl_xor_sync(~0u, steps, 5);"
                                      "}");
    softgpu_run(ptx, (SoftgpuLaunch){.block = {64}, .arrays = {ARRAY(out)}});
    for (int t = 0; t < 64; t++) {
        int steps = 0;
        for (int n = (t ^ 5) + 1; n != 1; steps++)
            n = n % 2 ? 3 * n + 1 : n / 2;
        assert_int_equal(out[t], steps);
    }
}

static void branch_tables(void **state) {
    (void)state;
    int out[3];
    const char *ptx = softgpu_assemble("table: .branchtargets third, first, second; mov.u32 %r1, 0;"
                                       "brx.idx %r0, table;"
                                       "first: add.u32 %r1, %r1, 100; second: add.u32 %r1, %r1, 10;"
                                       "third: mad.wide.u32 %rd1, %r0, 4, %rd0; st.global.u32 [%rd1], %r1;");
    softgpu_run(ptx, (SoftgpuLaunch){.block = {3}, .arrays = {ARRAY(out)}});
    assert_memory_equal(out, ((int[]){0, 110, 10}), sizeof out);
}

static void shuffles_votes_and_tallies(void **state) {
    (void)state;
    int out[32][10];
    const char *ptx = softgpu_compile("KERNEL(int *out) {"
                                      "  out += 10 * t;"
                                      "  out[0] = __shfl_up_sync(~0u, t, 3, 8);"
                                      "  out[1] = __shfl_down_sync(~0u, t, 3, 16);"
                                      "  out[2] = __shfl_xor_sync(~0u, t, 4, 4);"
                                      "  out[3] = __shfl_sync(~0u, t, 10, 8);"
                                      "  out[4] = __ballot_sync(t < 16 ? 0xFFFF : 0xFFFF0000, t % 4 == 0);"
                                      "  out[5] = __all_sync(~0u, t < 31) + 2 * __any_sync(~0u, t == 31);"
                                      "  out[6] = __reduce_add_sync(~0u, t);"
                                      "  out[7] = __reduce_min_sync(~0u, 5 - t);"
                                      "  out[8] = __syncthreads_count(t % 3 == 0);"
                                      "  out[9] = __shfl_sync(~0u, (long long)t << 32, 31 - t) >> 32;"
                                      "}");
    softgpu_run(ptx, (SoftgpuLaunch){.block = {32}, .arrays = {ARRAY(out)}});
    for (int t = 0; t < 32; t++) {
        int expected[] = {t % 8 < 3 ? t : t - 3,
                          t % 16 < 13 ? t + 3 : t,
                          t & ~4,
                          t / 8 * 8 + 2,
                          t < 16 ? 0x1111 : 0x11110000,
                          2,
                          496,
                          -26,
                          11,
                          31 - t};
        assert_memory_equal(out[t], expected, sizeof expected);
    }
}

static void a_partial_warp_reduces_by_shuffles(void **state) {
    (void)state;
    float total[1] = {0};
    const char *ptx = softgpu_compile("KERNEL(float *total) {"
                                      "  float sum = t;"
                                      "  for (int step = 16; step; step /= 2) {"
                                      "    float other = __shfl_down_sync(~0u, sum, step);"
                                      "    if (t % 32 + step < 32 && t + step < 48) sum += other;"
                                      "  }"
                                      "  if (t % 32 == 0) atomicAdd(total, sum);"
                                      "}");
    softgpu_run(ptx, (SoftgpuLaunch){{3}, {48}, .arrays = {ARRAY(total)}});
    assert_true(total[0] == 3 * 1128);
}

static void atomics_in_both_spaces(void **state) {
    (void)state;
    int ints[5] = {0, 0, 0, 1, 0};
    long long longs[1] = {0};
    double reals[1] = {0};
    const char *ptx =
        softgpu_compile("KERNEL(int *ints, long long *longs, double *reals) {"
                        "  __shared__ int count;"
                        "  if (t == 0) count = 0;"
                        "  __syncthreads();"
                        "  atomicAdd(&count, 2);"
                        "  __syncthreads();"
                        "  if (t == 9) atomicAdd(ints, count);"
                        "  atomicMin(ints + 1, 10 - t);"
                        "  atomicOr(ints + 2, 1 << t % 5);"
                        "  for (int seen = 0, old; (old = atomicCAS(ints + 3, seen, seen + 3)) != seen;)"
                        "    seen = old;"
                        "  atomicExch(ints + 4, 77);"
                        "  atomicMax(longs, (long long)(t - 5) << 33);"
                        "  atomicAdd(reals, 0.5);"
                        "}");
    softgpu_run(ptx, (SoftgpuLaunch){{2}, {50}, .arrays = {ARRAY(ints), ARRAY(longs), ARRAY(reals)}});
    assert_memory_equal(ints, ((int[]){200, -39, 31, 301, 77}), sizeof ints);
    assert_true(longs[0] == 44LL << 33 && reals[0] == 50);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SOFTGPU_TEST(tiled_product_at_ragged_sizes),
        SOFTGPU_TEST(threads_are_numbered_in_three_dimensions),
        SOFTGPU_TEST(integers_of_every_width_match_the_host),
        SOFTGPU_TEST(math_functions_match_the_host),
        SOFTGPU_TEST(tables_local_arrays_calls_and_generic_pointers),
        SOFTGPU_TEST(lanes_diverge_and_meet_again),
        SOFTGPU_TEST(branch_tables),
        SOFTGPU_TEST(shuffles_votes_and_tallies),
        SOFTGPU_TEST(a_partial_warp_reduces_by_shuffles),
        SOFTGPU_TEST(atomics_in_both_spaces),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
