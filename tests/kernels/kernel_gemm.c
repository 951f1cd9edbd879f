// Matrix products: against the reference, and the promises about their bits.
#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "tests/kernels/arrays.h"
#include "tests/test.h"

// Between them these reach every size of strip and panel, packed and not, several passes over k,
// several groups of columns, several tiles, and the paths for one row and one column.
static const struct {
    size_t m, n, k;
} shapes[] = {
    {0, 5, 3},      {3, 0, 5},     {3, 5, 0},    {3, 1, 0},      {1, 1, 1},     {2, 3, 4},
    {1, 301, 19},   {1, 144, 515}, {5, 48, 7},   {9, 83, 17},    {11, 16, 16},  {13, 37, 33},
    {25, 64, 5},    {33, 133, 1},  {53, 23, 18}, {37, 1, 13},    {150, 1, 520}, {2, 10, 1030},
    {35, 301, 350}, {700, 13, 6},  {61, 9, 200}, {26, 130, 520}, {250, 3, 530},
};

enum { BIG_PRODUCT = 50000 }; // multiplications, above which only some epilogues are tried

static void run_tiles_backwards(wf_workers *workers, size_t count, size_t grain, wf_tile_fn *tile,
                                void *context, bool at_homes) {
    (void)at_homes;
    (void)workers;
    for (size_t i = wf_divide_up(count, grain); i-- > 0;)
        tile(context, i * grain, WF_MIN((i + 1) * grain, count));
}

static const float *multiply(const wf_cpu_kernels *k, wf_gemm g, wf_workers *workers) {
    g.c = array_new(g.m * g.n, sizeof *g.c);
    size_t lines = wf_divide_up(k->gemm_scratch_bytes(&g), WF_CACHE_LINE);
    k->gemm(&g, array_new(lines, WF_CACHE_LINE), workers);
    return g.c;
}

// Bit 0 of `form` transposes a, and bit 1 b.
static wf_gemm new_product(size_t shape, unsigned form) {
    wf_gemm g = {.m = shapes[shape].m, .n = shapes[shape].n, .k = shapes[shape].k};
    g.transpose_a = form & 1;
    g.transpose_b = form & 2;
    g.a = array_random(g.m * g.k, -0.5F, 0.5F);
    g.b = array_random(g.k * g.n, -0.5F, 0.5F);
    return g;
}

// Bit 0 of `epilogue` adds a bias, bit 1 takes the gradient, and the rest is the activation.
static wf_gemm with_epilogue(wf_gemm g, unsigned epilogue) {
    g.bias = epilogue & 1 ? array_random(g.n, -1, 1) : NULL;
    g.saved = epilogue & 2 ? array_random(g.m * g.n, -1, 1) : NULL;
    g.activation = epilogue / 4;
    return g;
}

static void expect(const char *what, const wf_cpu_kernels *k, const wf_gemm *g, const float *got,
                   const float *want, float tolerance) {
    size_t i = array_mismatch(got, want, g->m * g->n, tolerance);
    arrays_release();
    if (i < g->m * g->n)
        FAIL("%s %s, m %zu n %zu k %zu, transposes %d %d, activation %d: [%zu] is %.9g, not %.9g",
             k->name, what, g->m, g->n, g->k, g->transpose_a, g->transpose_b, g->activation, i,
             got[i], want[i]);
}

typedef void check_fn(const wf_cpu_kernels *k, wf_gemm g);

static void check_products(check_fn *check) {
    for (size_t s = 0; s < WF_COUNT(shapes); s++) {
        bool big = shapes[s].m * shapes[s].n * shapes[s].k > BIG_PRODUCT;
        for (unsigned form = 0; form < 4; form++) {
            // Each form of a big product takes one epilogue, with an activation of its own.
            static const unsigned big_epilogues[] = {4 * WF_RELU + 1, 4 * WF_IDENTITY,
                                                     4 * WF_RELU + 2, 4 * WF_TANH + 1};
            for (unsigned epilogue = 0; epilogue < 4 * (WF_TANH + 1); epilogue++) {
                if (big && epilogue != big_epilogues[form])
                    continue;
                EACH_TABLE (k)
                    check(k, with_epilogue(new_product(s, form), epilogue));
            }
        }
    }
}

static void check_against_reference(const wf_cpu_kernels *k, wf_gemm g) {
    expect("product", k, &g, multiply(k, g, NULL), multiply(reference_table(), g, NULL), 1e-5F);
}

static void check_against_separate_kernels(const wf_cpu_kernels *k, wf_gemm g) {
    wf_gemm plain = g;
    plain.bias = plain.saved = NULL;
    plain.activation = WF_IDENTITY;
    const float *product = multiply(k, plain, NULL);
    float *c = memcpy(array_new(g.m * g.n, sizeof *c), product, g.m * g.n * sizeof *c);
    for (size_t i = 0; g.bias && i < g.m; i++)
        k->binary(WF_ADD, c + i * g.n, 1, g.bias, 1, c + i * g.n, g.n);
    if (g.saved)
        k->unary_gradient(g.activation, g.saved, c, c, g.m * g.n);
    else
        k->unary(g.activation, c, c, g.m * g.n);
    wf_workers backwards = {run_tiles_backwards, 2};
    expect("epilogue", k, &g, multiply(k, g, &backwards), c, 0);
}

static void check_against_unpacked(const wf_cpu_kernels *k, wf_gemm g) {
    wf_gemm packed = g;
    float *panels = array_new(k->gemm_packed_floats(&g), sizeof *panels);
    k->gemm_pack_b(&(wf_gemm){.n = g.n, .k = g.k, .b = g.b, .transpose_b = g.transpose_b}, panels);
    packed.packed_b = panels;
    if (k->gemm_packed_floats(&g)) // Then only the packed form is read.
        packed.b = array_random(g.k * g.n, 1, 2);
    expect("packed", k, &g, multiply(k, packed, NULL), multiply(k, g, NULL), 0);
}

// One part is empty, and one is a single column.
static void check_against_whole(const wf_cpu_kernels *k, wf_gemm g) {
    size_t rows = g.transpose_a ? g.k : g.m, columns = g.transpose_a ? g.m : g.k;
    size_t third = columns / 3, ends[] = {third, third, WF_MIN(third + 1, columns), columns};
    wf_matrix_part parts[WF_COUNT(ends)];
    for (size_t i = 0, start = 0; i < WF_COUNT(ends); start = ends[i++]) {
        size_t width = ends[i] - start;
        float *part = array_new(rows * width, sizeof *part);
        for (size_t r = 0; r < rows; r++)
            memcpy(part + r * width, g.a + r * columns + start, width * sizeof *part);
        parts[i] = (wf_matrix_part){part, width};
    }
    wf_gemm split = g;
    if (g.n > 1) {
        split.a = NULL;
        split.a_parts = parts;
        split.a_part_count = WF_COUNT(parts);
    }
    expect("parts", k, &g, multiply(k, split, NULL), multiply(k, g, NULL), 0);
}

SERIAL_TEST(gemm_has_the_same_bits_from_an_a_in_parts) {
    check_products(check_against_whole);
}

SERIAL_TEST(gemm_matches_the_reference) {
    check_products(check_against_reference);
}

SERIAL_TEST(gemm_has_the_bits_of_separate_kernels_in_any_order_of_tiles) {
    check_products(check_against_separate_kernels);
}

SERIAL_TEST(gemm_has_the_same_bits_from_a_packed_b) {
    check_products(check_against_unpacked);
}

SERIAL_TEST(a_row_does_not_depend_on_its_batch) {
    EACH_TABLE (k) {
        for (size_t s = 0; s < WF_COUNT(shapes); s++) {
            for (unsigned trial = 0; trial < 4; trial++) {
                wf_gemm g = with_epilogue(new_product(s, trial & 2), 4 * WF_SIGMOID + 1), part = g;
                part.m = WF_MIN(g.m, trial & 1 ? 1 : 8);
                size_t first = (g.m - part.m) / 3;
                part.a += first * g.k;
                expect("row", k, &part, multiply(k, part, NULL), multiply(k, g, NULL) + first * g.n,
                       0);
            }
        }
    }
}

TEST(nan_reaches_its_own_row_through_relu) {
    enum { M = 7, N = 19, K = 3, BAD_ROW = 2 };
    EACH_TABLE (k) {
        float *a = array_random(M * K, -1, 1);
        a[BAD_ROW * K + 1] = NAN;
        wf_gemm g = {.m = M, .n = N, .k = K, .a = a, .b = array_random(K * N, -1, 1)};
        const float *forward = multiply(k, with_epilogue(g, 4 * WF_RELU), NULL);
        const float *backward = multiply(k, with_epilogue(g, 4 * WF_RELU + 2), NULL);
        arrays_release();
        for (size_t i = 0; i < M * N; i++)
            CHECK(!isnan(forward[i]) == (i / N != BAD_ROW) &&
                  !isnan(backward[i]) == (i / N != BAD_ROW));
    }
}
