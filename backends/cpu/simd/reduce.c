// Sums along the rows and the columns of a matrix.
#include "backends/cpu/simd/table.h"
#include "base/memory.h"

void WF_SIMD(sum_each_row)(const float *x, size_t rows, size_t columns, float *y) {
    for (size_t first = 0; first < rows; first += WF_LANES) {
        size_t count = WF_MIN(rows - first, WF_LANES);
        wf_vec sums[WF_LANES];
        for (size_t r = 0; r < count; r++) {
            size_t start = (first + r) * columns;
            wf_vec sum = wf_vec_zero();
            WF_EACH_VECTOR(columns, sum += wf_vec_load(x + start + at, lanes));
            sums[r] = sum;
        }
        wf_vec_store(y + first, wf_vec_sum_each(sums, count), count);
    }
}

WF_INLINE void sum_columns(const float *x, size_t rows, size_t stride, float *y, size_t at,
                           size_t vectors, size_t lanes) {
    enum { ROWS_AHEAD = 24 }; // The hardware does not foresee short pieces of long rows.
    wf_vec sums[WF_BLOCK_VECTORS] = {0};
    for (size_t r = 0; r < rows; r++) {
        if (r + ROWS_AHEAD < rows)
            for (size_t i = 0; i < vectors * lanes; i += WF_LINE_FLOATS)
                __builtin_prefetch(x + (r + ROWS_AHEAD) * stride + at + i);
        WF_UNROLL
        for (size_t v = 0; v < vectors; v++)
            sums[v] += wf_vec_load(x + r * stride + at + v * WF_LANES, lanes);
    }
    WF_UNROLL
    for (size_t v = 0; v < vectors; v++)
        wf_vec_store(y + at + v * WF_LANES, sums[v], lanes);
}

void WF_SIMD(sum_each_column)(const float *x, size_t rows, size_t columns, size_t stride,
                              float *y) {
    WF_EACH_BLOCK(columns, sum_columns(x, rows, stride, y, at, vectors, lanes));
}
