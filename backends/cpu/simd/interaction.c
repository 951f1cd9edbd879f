// Pairwise interactions between the fields of each row.
#include "backends/cpu/simd/table.h"
#include "base/memory.h"

// Multiplies each field by the sum of those before it. That costs no more than the usual
// difference of two squares, and does not cancel.
WF_INLINE wf_vec sum_pairs(const float *x, size_t fields, size_t dim, size_t vectors,
                           size_t lanes) {
    wf_vec before[WF_BLOCK_VECTORS] = {0}, pairs[WF_BLOCK_VECTORS] = {0};
    for (size_t f = 0; f < fields; f++) {
        WF_UNROLL
        for (size_t v = 0; v < vectors; v++) {
            wf_vec field = wf_vec_load(x + f * dim + v * WF_LANES, lanes);
            pairs[v] = wf_vec_fma(before[v], field, pairs[v]);
            before[v] += field;
        }
    }
    WF_UNROLL
    for (size_t v = 1; v < vectors; v++)
        pairs[0] += pairs[v];
    return pairs[0];
}

void WF_SIMD(fm)(const float *x, size_t batch, size_t fields, size_t dim, float *y) {
    for (size_t first = 0; first < batch; first += WF_LANES) {
        size_t count = WF_MIN(batch - first, WF_LANES);
        wf_vec sums[WF_LANES];
        for (size_t r = 0; r < count; r++) {
            size_t start = (first + r) * fields * dim;
            wf_vec sum = wf_vec_zero();
            WF_EACH_BLOCK(dim, sum += sum_pairs(x + start + at, fields, dim, vectors, lanes));
            sums[r] = sum;
        }
        wf_vec_store(y + first, wf_vec_sum_each(sums, count), count);
    }
}

WF_INLINE void fm_gradient_block(const float *x, float dy, const float *addend, size_t fields,
                                 size_t dim, float *dx, size_t start, size_t vectors,
                                 size_t lanes) {
    wf_vec sums[WF_BLOCK_VECTORS] = {0};
    for (size_t f = 0; f < fields; f++) {
        WF_UNROLL
        for (size_t v = 0; v < vectors; v++)
            sums[v] += wf_vec_load(x + start + f * dim + v * WF_LANES, lanes);
    }
    for (size_t f = 0; f < fields; f++) {
        WF_UNROLL
        for (size_t v = 0; v < vectors; v++) {
            size_t i = start + f * dim + v * WF_LANES;
            // Not fused, so that the bits are those of a separate addition.
            wf_vec gradient = dy * (sums[v] - wf_vec_load(x + i, lanes));
            if (addend)
                gradient += wf_vec_load(addend + i, lanes);
            wf_vec_store(dx + i, gradient, lanes);
        }
    }
}

void WF_SIMD(fm_gradient)(const float *x, const float *dy, const float *addend, size_t batch,
                          size_t fields, size_t dim, float *dx) {
    for (size_t r = 0; r < batch; r++)
        WF_EACH_BLOCK(dim, fm_gradient_block(x, dy[r], addend, fields, dim, dx,
                                             r * fields * dim + at, vectors, lanes));
}

void WF_SIMD(dot_interaction)(const float *x, size_t batch, size_t fields, size_t dim, float *y) {
    wf_vec dots[WF_LANES];
    size_t count = 0;
    for (size_t first = 0; first < batch * fields; first += fields) {
        for (size_t i = first + 1; i < first + fields; i++) {
            for (size_t j = first; j < i; j++) {
                dots[count++] = wf_vec_dot(x + i * dim, x + j * dim, dim);
                if (count == WF_LANES) {
                    wf_vec_store(y, wf_vec_sum_each(dots, count), count);
                    y += count;
                    count = 0;
                }
            }
        }
    }
    if (count)
        wf_vec_store(y, wf_vec_sum_each(dots, count), count);
}

// Where the pairs (field, 0), (field, 1), ... begin.
static size_t first_pair(size_t field) {
    return field * (field - 1) / 2;
}

WF_INLINE void add_scaled(wf_vec *sums, float scale, const float *x, size_t vectors, size_t lanes) {
    WF_UNROLL
    for (size_t v = 0; v < vectors; v++)
        sums[v] = wf_vec_fma(wf_vec_splat(scale), wf_vec_load(x + v * WF_LANES, lanes), sums[v]);
}

WF_INLINE void dot_gradient_block(const float *x, const float *dy, size_t fields, size_t dim,
                                  float *dx, size_t vectors, size_t lanes) {
    for (size_t i = 0; i < fields; i++) {
        wf_vec sums[WF_BLOCK_VECTORS] = {0};
        for (size_t j = 0; j < i; j++)
            add_scaled(sums, dy[first_pair(i) + j], x + j * dim, vectors, lanes);
        for (size_t j = i + 1, pair = first_pair(j) + i; j < fields; pair += j++)
            add_scaled(sums, dy[pair], x + j * dim, vectors, lanes);
        WF_UNROLL
        for (size_t v = 0; v < vectors; v++)
            wf_vec_store(dx + i * dim + v * WF_LANES, sums[v], lanes);
    }
}

void WF_SIMD(dot_interaction_gradient)(const float *x, const float *dy, size_t batch, size_t fields,
                                       size_t dim, float *dx) {
    for (size_t r = 0; r < batch; r++) {
        size_t start = r * fields * dim;
        WF_EACH_BLOCK(dim, dot_gradient_block(x + start + at, dy + r * first_pair(fields), fields,
                                              dim, dx + start + at, vectors, lanes));
    }
}
