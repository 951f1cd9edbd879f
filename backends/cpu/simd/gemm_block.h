// The inner parts of gemm: copying b into panels, and multiplying a few rows of a by one panel.
#ifndef WF_BACKENDS_CPU_SIMD_GEMM_BLOCK_H
#define WF_BACKENDS_CPU_SIMD_GEMM_BLOCK_H

#include "backends/cpu/kernels.h"
#include "backends/cpu/simd/vector.h"

enum {
    // A strip of rows times a panel of columns fills three quarters of the registers with sums.
    WF_STRIP_ROWS = 6,
    WF_PANEL_VECTORS = WF_REGISTERS / 8,
    WF_PANEL_COLUMNS = WF_PANEL_VECTORS * WF_LANES,
    // A lone row needs this many columns to keep as many sums in flight as the hardware can.
    WF_SPAN_VECTORS = 8,
    WF_SPAN_COLUMNS = WF_SPAN_VECTORS * WF_LANES,
};

// Rows of `floats` floats that start `stride` apart.
typedef struct {
    const float *first;
    size_t rows, floats, stride;
} wf_gemm_region;

// c[rows, columns] = a[rows, depth] · b[depth, columns], with strides in floats.
typedef struct {
    size_t rows, depth;
    size_t columns; // at most WF_PANEL_COLUMNS, or WF_SPAN_COLUMNS exactly for one row
    const float *a;
    size_t a_row_stride, a_depth_stride;
    const float *b; // its rows are read in whole vectors
    size_t b_stride, b_panel_stride;
    float *c;
    size_t c_stride;
    bool resume; // c holds the sums over an earlier range of k

    // What then happens to the sums, in this order.
    const float *bias;
    bool relu;
    const float *relu_output; // multiplies by relu's slope there; laid out like c

    // What later blocks will need. It is prefetched a little before each strip, so that the wait
    // for memory hides behind the arithmetic.
    const wf_gemm_region *ahead;
    size_t ahead_count;
} wf_gemm_block;

// Each sum is taken in the order of k, so its bits do not depend on how a product is cut up.
void WF_SIMD(gemm_multiply)(const wf_gemm_block *block);

// Copies b[first_k:][:depth], columns [first_column:][:columns], to a panel of
// [depth, WF_PANEL_COLUMNS], filling the last vector of each row with zeros.
void WF_SIMD(gemm_pack)(const wf_gemm *gemm, size_t first_k, size_t depth, size_t first_column,
                        size_t columns, float *panel);

#endif
