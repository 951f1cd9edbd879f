// Optimizer steps, for dense weights and for rows scattered through a table.
#include "backends/cpu/simd/table.h"
#include "base/memory.h"

enum {
    PREFETCH_ROWS = 48, // enough misses in flight to hide main memory
    GATHER_ROWS = 64,
};

WF_INLINE void update_vector(wf_update update, float *w, float *state, const float *g, size_t at,
                             size_t lanes) {
    wf_vec weight = wf_vec_load(w + at, lanes);
    wf_vec step = wf_vec_fma(wf_vec_splat(update.l2), weight, wf_vec_load(g + at, lanes));
    if (update.rule == WF_ADAGRAD) {
        wf_vec squares = wf_vec_fma(step, step, wf_vec_load(state + at, lanes));
        wf_vec_store(state + at, squares, lanes);
        step = wf_vec_select(step == 0, step, step / (wf_vec_sqrt(squares) + update.epsilon));
    }
    wf_vec_store(w + at, wf_vec_fma(wf_vec_splat(-update.rate), step, weight), lanes);
}

void WF_SIMD(update)(const wf_update *update, float *w, float *state, const float *g, size_t n) {
    const wf_update settings = *update;
    WF_EACH_VECTOR(n, update_vector(settings, w, state, g, at, lanes));
}

WF_INLINE void prefetch_for_write(const float *x, size_t count) {
    for (size_t i = 0; i < count; i += WF_LINE_FLOATS)
        __builtin_prefetch(x + i, 1);
}

// Rows of one weight are gathered, so that the division and the root work on full vectors.
static void update_single_weights(const wf_update *update, float *const *rows, size_t state_offset,
                                  const float *g, size_t count) {
    float w[GATHER_ROWS], state[GATHER_ROWS];
    for (size_t first = 0; first < count; first += GATHER_ROWS) {
        size_t n = WF_MIN(count - first, GATHER_ROWS);
        for (size_t i = 0; i < n; i++) {
            if (first + i + GATHER_ROWS < count)
                __builtin_prefetch(rows[first + i + GATHER_ROWS], 1);
            w[i] = rows[first + i][0];
            state[i] = rows[first + i][state_offset];
        }
        WF_SIMD(update)(update, w, state, g + first, n);
        // Without state the offset is 0, and the weight must be stored last.
        for (size_t i = 0; i < n; i++) {
            rows[first + i][state_offset] = state[i];
            rows[first + i][0] = w[i];
        }
    }
}

void WF_SIMD(update_rows)(const wf_update *update, float *const *rows, size_t state_offset,
                          const float *g, size_t count, size_t dim) {
    const wf_update settings = *update;
    if (settings.rule == WF_SGD)
        state_offset = 0;
    if (dim == 1) {
        update_single_weights(update, rows, state_offset, g, count);
        return;
    }
    for (size_t r = 0; r < count; r++) {
        if (r + PREFETCH_ROWS < count) {
            prefetch_for_write(rows[r + PREFETCH_ROWS], dim);
            prefetch_for_write(rows[r + PREFETCH_ROWS] + state_offset, dim);
        }
        float *w = rows[r];
        WF_EACH_VECTOR(dim, update_vector(settings, w, w + state_offset, g + r * dim, at, lanes));
    }
}
