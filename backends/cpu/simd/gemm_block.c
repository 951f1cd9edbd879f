#include "backends/cpu/simd/gemm_block.h"

#include "backends/cpu/simd/functions.h"

// Runs `statement` for each of a strip's vectors, with `sum` pointing to it, `column` and `at` its
// place in a row and in the strip's part of c, and `lanes` its length.
#define EACH_SUM(statement)                                                                        \
    do {                                                                                           \
        WF_UNROLL for (size_t r = 0; r < rows; r++) {                                              \
            WF_UNROLL for (size_t v = 0; v < vectors; v++) {                                       \
                wf_vec *sum = &sums[r * vectors + v];                                              \
                size_t column = v * WF_LANES, at = r * c_stride + column;                          \
                size_t lanes = v + 1 < vectors ? WF_LANES : last_lanes;                            \
                (void)sum, (void)at, (void)lanes;                                                  \
                statement;                                                                         \
            }                                                                                      \
        }                                                                                          \
    } while (0)

WF_INLINE void accumulate(const wf_gemm_block *block, wf_vec *sums, size_t first, size_t rows,
                          size_t vectors) {
    const float *a = block->a + first * block->a_row_stride, *b = block->b;
    for (size_t p = 0; p < block->depth; p++) {
        wf_vec b_row[WF_SPAN_VECTORS];
        WF_UNROLL
        for (size_t v = 0; v < vectors; v++)
            b_row[v] =
                wf_vec_load(b + p * block->b_stride + v / WF_PANEL_VECTORS * block->b_panel_stride +
                                v % WF_PANEL_VECTORS * WF_LANES,
                            WF_LANES);
        WF_UNROLL
        for (size_t r = 0; r < rows; r++) {
            wf_vec factor = wf_vec_splat(a[p * block->a_depth_stride + r * block->a_row_stride]);
            WF_UNROLL
            for (size_t v = 0; v < vectors; v++)
                sums[r * vectors + v] = wf_vec_fma(factor, b_row[v], sums[r * vectors + v]);
        }
    }
}

// Computes `rows` rows from `first`, each `vectors` wide, in registers.
WF_INLINE void multiply_strip(const wf_gemm_block *block, size_t first, size_t rows,
                              size_t vectors) {
    const size_t c_stride = block->c_stride, last_lanes = block->columns - (vectors - 1) * WF_LANES;
    float *c = block->c + first * c_stride;
    const float *saved = block->relu_output ? block->relu_output + first * c_stride : NULL;
    wf_vec sums[WF_STRIP_ROWS * WF_PANEL_VECTORS];
    if (block->resume)
        EACH_SUM(*sum = wf_vec_load(c + at, lanes));
    else
        EACH_SUM(*sum = wf_vec_zero());
    accumulate(block, sums, first, rows, vectors);
    if (block->bias)
        EACH_SUM(*sum += wf_vec_load(block->bias + column, lanes));
    if (block->relu)
        EACH_SUM(*sum = wf_vec_relu(*sum));
    if (saved)
        EACH_SUM(*sum *= wf_vec_step(wf_vec_load(saved + at, lanes)));
    EACH_SUM(wf_vec_store(c + at, *sum, lanes));
}

static void prefetch_share(const wf_gemm_block *block, size_t share, size_t shares) {
    for (size_t i = 0; i < block->ahead_count; i++) {
        const wf_gemm_region region = block->ahead[i];
        for (size_t row = share; row < region.rows; row += shares) {
            const float *x = region.first + row * region.stride;
            for (size_t at = 0; at + 1 < region.floats; at += WF_LINE_FLOATS)
                __builtin_prefetch(x + at, 0, 2);
            __builtin_prefetch(x + region.floats - 1, 0, 2);
        }
    }
}

WF_INLINE void multiply_rows(const wf_gemm_block *block, size_t vectors) {
    // One vector a row needs more rows to keep as many sums in flight as the hardware can.
    const size_t tall = vectors == 1 ? WF_SPAN_VECTORS : WF_STRIP_ROWS, strips = block->rows / tall;
    for (size_t strip = 0; strip < strips; strip++) {
        if (block->ahead_count)
            prefetch_share(block, strip, strips);
        multiply_strip(block, strip * tall, tall, vectors);
    }
    size_t row = strips * tall;
    if (row + 4 <= block->rows) {
        multiply_strip(block, row, 4, vectors);
        row += 4;
    }
    for (; row + 2 <= block->rows; row += 2)
        multiply_strip(block, row, 2, vectors);
    if (row < block->rows)
        multiply_strip(block, row, 1, vectors);
}

void WF_SIMD(gemm_multiply)(const wf_gemm_block *block) {
    size_t vectors = wf_divide_up(block->columns, WF_LANES);
    if (vectors == WF_SPAN_VECTORS)
        multiply_strip(block, 0, 1, WF_SPAN_VECTORS);
    else if (vectors == 1)
        multiply_rows(block, 1);
    else if (vectors == 2 || WF_PANEL_VECTORS == 2)
        multiply_rows(block, 2);
    else if (vectors == 3)
        multiply_rows(block, WF_MIN(3, WF_PANEL_VECTORS));
    else
        multiply_rows(block, WF_PANEL_VECTORS);
}

// Transposes a square of at most WF_LANES columns by WF_LANES of k into a panel.
WF_INLINE void pack_square(const float *b, size_t stride, size_t columns, size_t depth,
                           float *panel) {
    wf_vec square[WF_LANES];
    WF_UNROLL
    for (size_t j = 0; j < WF_LANES; j++)
        square[j] = j < columns ? wf_vec_load(b + j * stride, depth) : wf_vec_zero();
    wf_vec_transpose(square);
    WF_UNROLL
    for (size_t p = 0; p < WF_LANES; p++)
        if (p < depth)
            wf_vec_store(panel + p * WF_PANEL_COLUMNS, square[p], WF_LANES);
}

void WF_SIMD(gemm_pack)(const wf_gemm *gemm, size_t first_k, size_t depth, size_t first_column,
                        size_t columns, float *panel) {
    const size_t n = gemm->n, k = gemm->k;
    if (gemm->transpose_b) {
        for (size_t j = 0; j < columns; j += WF_LANES) {
            const float *b = gemm->b + (first_column + j) * k + first_k;
            WF_EACH_VECTOR(depth, pack_square(b + at, k, columns - j, lanes,
                                              panel + at * WF_PANEL_COLUMNS + j));
        }
        return;
    }
    for (size_t p = 0; p < depth; p++) {
        const float *b = gemm->b + (first_k + p) * n + first_column;
        float *row = panel + p * WF_PANEL_COLUMNS;
        WF_EACH_VECTOR(columns, wf_vec_store(row + at, wf_vec_load(b + at, lanes), WF_LANES));
    }
}
