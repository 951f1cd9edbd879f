// Kernels whose columns each have numbers of their own: those behind batch_norm, prelu and dice.
#include "backends/cpu/simd/table.h"
#include "base/memory.h"

// Two registers, so it is passed to no function.
typedef double doubles __attribute__((vector_size(WF_LANES * sizeof(double))));
#define WIDEN(x) __builtin_convertvector(x, doubles)

WF_INLINE void sum_products(const float *a, const float *b, const float *origin, size_t rows,
                            size_t columns, double *out, size_t at, size_t lanes) {
    doubles sums = {0}, products = {0};
    if (origin) {
        doubles from = WIDEN(wf_vec_load(origin + at, lanes));
        for (size_t r = 0; r < rows; r++) {
            doubles x = WIDEN(wf_vec_load(a + r * columns + at, lanes)) - from;
            sums += x;
            products += x * x;
        }
    } else {
        for (size_t r = 0; r < rows; r++) {
            doubles x = WIDEN(wf_vec_load(a + r * columns + at, lanes));
            sums += x;
            products += x * WIDEN(wf_vec_load(b + r * columns + at, lanes));
        }
    }
    const doubles totals[] = {sums, products};
    memcpy(out + at, &totals[0], lanes * sizeof *out);
    memcpy(out + columns + at, &totals[1], lanes * sizeof *out);
}

void WF_SIMD(sum_column_products)(const float *a, const float *b, const float *origin, size_t rows,
                                  size_t columns, double *sums) {
    WF_EACH_VECTOR(columns, sum_products(a, b, origin, rows, columns, sums, at, lanes));
}

WF_INLINE wf_vec load_narrowed(const double *x, size_t lanes) {
    doubles wide = {0};
    memcpy(&wide, x, lanes * sizeof *x);
    return __builtin_convertvector(wide, wf_vec);
}

void WF_SIMD(project_columns)(const float *dy, const float *y, const double *means,
                              const float *scale, size_t rows, size_t columns, float *dx) {
    WF_EACH_VECTOR(columns, {
        wf_vec shift = load_narrowed(means + at, lanes);
        wf_vec stretch = load_narrowed(means + columns + at, lanes);
        wf_vec factor = wf_vec_load(scale + at, lanes);
        for (size_t i = at; i < rows * columns; i += columns) {
            wf_vec rest = wf_vec_load(dy + i, lanes) - shift - wf_vec_load(y + i, lanes) * stretch;
            wf_vec_store(dx + i, rest * factor, lanes);
        }
    });
}

WF_INLINE wf_vec gate_slope(const wf_gate *g, wf_gate_input by, wf_vec factor, size_t i,
                            size_t column, size_t lanes) {
    wf_vec x = wf_vec_load(g->x + i, lanes), alpha = wf_vec_load(g->alpha + column, lanes);
    if (by == WF_GATE_P)
        return factor * x * (1 - alpha);
    wf_vec p =
        g->p ? wf_vec_load(g->p + i, lanes) : wf_vec_select(x > 0, wf_vec_splat(1), wf_vec_zero());
    return by == WF_GATE_X ? factor * (p + (1 - p) * alpha) : factor * x * (1 - p);
}

void WF_SIMD(gate)(const wf_gate *gate, wf_gate_input by, const float *factor, float *out) {
    const wf_gate g = *gate; // A copy cannot alias the result.
    for (size_t first = 0; first < g.rows * g.columns; first += g.columns)
        WF_EACH_VECTOR(g.columns, {
            wf_vec upstream = wf_vec_load(factor + first + at, lanes);
            wf_vec_store(out + first + at, gate_slope(&g, by, upstream, first + at, at, lanes),
                         lanes);
        });
}
