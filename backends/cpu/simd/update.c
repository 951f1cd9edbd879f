// Optimizer steps, for dense weights and for rows scattered through a table.
#include "backends/cpu/simd/table.h"
#include "backends/update_rules.h"
#include "base/memory.h"

enum {
    PREFETCH_ROWS = 64, // enough misses in flight to hide main memory
    GATHER_ROWS = 128,
};

// Runs `statement` with the constant `rule`, so that each rule gets loops of its own.
#define RULE_CASE(constant, statement)                                                             \
    case constant: {                                                                               \
        const wf_update_rule rule = constant;                                                      \
        statement;                                                                                 \
        break;                                                                                     \
    }
#define WITH_CONSTANT_RULE(variable, statement)                                                    \
    switch (variable) {                                                                            \
        RULE_CASE(WF_SGD, statement)                                                               \
        RULE_CASE(WF_MOMENTUM, statement)                                                          \
        RULE_CASE(WF_NESTEROV, statement)                                                          \
        RULE_CASE(WF_ADAGRAD, statement)                                                           \
        RULE_CASE(WF_ROWWISE_ADAGRAD, statement)                                                   \
        RULE_CASE(WF_RMSPROP, statement)                                                           \
        RULE_CASE(WF_RMSPROP_MOMENTUM, statement)                                                  \
        RULE_CASE(WF_ADAM, statement)                                                              \
        RULE_CASE(WF_FTRL, statement)                                                              \
    case WF_UPDATE_RULE_COUNT:                                                                     \
        break;                                                                                     \
    }

// ---- One vector of weights

// Weights in a row, with their planes of state and their gradient.
typedef struct {
    float *w, *state;
    size_t stride;
    const float *g;
} span;

WF_INLINE void update_vector(wf_update_rule rule, const wf_update *u, span s, size_t at,
                             size_t lanes) {
    size_t planes = wf_update_state_planes(rule);
    wf_vec state[WF_MOST_STATE_PLANES] = {
        planes > 0 ? wf_vec_load(s.state + at, lanes) : wf_vec_zero(),
        planes > 1 ? wf_vec_load(s.state + s.stride + at, lanes) : wf_vec_zero(),
    };
    wf_vec w =
        updated_weight(rule, u, wf_vec_load(s.w + at, lanes), state, wf_vec_load(s.g + at, lanes));
    if (planes > 0)
        wf_vec_store(s.state + at, state[0], lanes);
    if (planes > 1)
        wf_vec_store(s.state + s.stride + at, state[1], lanes);
    wf_vec_store(s.w + at, w, lanes);
}

WF_INLINE void update_span(wf_update_rule rule, const wf_update *u, span s, size_t n) {
    WF_EACH_VECTOR(n, update_vector(rule, u, s, at, lanes));
}

void WF_SIMD(update)(const wf_update *update, float *w, float *state, size_t stride, const float *g,
                     size_t n) {
    const wf_update settings = *update; // A copy cannot alias the weights.
    WITH_CONSTANT_RULE(settings.rule, update_span(rule, &settings, (span){w, state, stride, g}, n))
}

// ---- Rows

WF_INLINE wf_vec penalized(const wf_update *u, span s, size_t at, size_t lanes) {
    return scale_add(u->l2, wf_vec_load(s.w + at, lanes), wf_vec_load(s.g + at, lanes));
}

WF_INLINE void update_whole_row(const wf_update *u, span s, size_t dim) {
    wf_vec squares = wf_vec_zero();
    WF_EACH_VECTOR(dim, {
        wf_vec g = penalized(u, s, at, lanes);
        squares = wf_vec_fma(g, g, squares);
    });
    WF_UNROLL
    for (int round = 0; round < __builtin_ctz(WF_LANES); round++)
        squares = wf_vec_evens(squares, squares) + wf_vec_odds(squares, squares);
    *s.state += squares[0] / (float)dim;
    wf_vec divisor = wf_vec_sqrt(wf_vec_splat(*s.state)) + u->epsilon;
    WF_EACH_VECTOR(dim, {
        wf_vec step = quotient(penalized(u, s, at, lanes), divisor);
        wf_vec_store(s.w + at, scale_add(-u->rate, step, wf_vec_load(s.w + at, lanes)), lanes);
    });
}

typedef struct {
    float *const *rows;
    size_t state_offset;
    const float *g;
    size_t count, dim;
} row_list;

// They need not start on a line, so the last float may lie in one more.
WF_INLINE void prefetch_for_write(const float *x, size_t count) {
    for (size_t i = 0; i < count; i += WF_LINE_FLOATS)
        __builtin_prefetch(x + i, 1);
    if (count)
        __builtin_prefetch(x + count - 1, 1);
}

// Rows of one weight are gathered, so that the division and the root work on full vectors.
WF_INLINE void update_single_weights(wf_update_rule rule, const wf_update *u, row_list list) {
    size_t planes = wf_update_state_planes(rule);
    float w[GATHER_ROWS], state[WF_MOST_STATE_PLANES * GATHER_ROWS];
    for (size_t i = 0; i < WF_MIN(list.count, GATHER_ROWS); i++)
        __builtin_prefetch(list.rows[i], 1);
    for (size_t first = 0; first < list.count; first += GATHER_ROWS) {
        float *const *rows = list.rows + first;
        size_t n = WF_MIN(list.count - first, GATHER_ROWS);
        for (size_t i = 0; i < n; i++) {
            if (first + i + GATHER_ROWS < list.count)
                __builtin_prefetch(rows[i + GATHER_ROWS], 1);
            w[i] = rows[i][0];
            for (size_t p = 0; p < planes; p++)
                state[p * GATHER_ROWS + i] = rows[i][list.state_offset + p];
        }
        WF_SIMD(update)(u, w, state, GATHER_ROWS, list.g + first, n);
        for (size_t i = 0; i < n; i++) {
            rows[i][0] = w[i];
            for (size_t p = 0; p < planes; p++)
                rows[i][list.state_offset + p] = state[p * GATHER_ROWS + i];
        }
    }
}

WF_INLINE void update_wide_rows(wf_update_rule rule, const wf_update *u, row_list list) {
    size_t dim = list.dim;
    size_t state_floats = rule == WF_ROWWISE_ADAGRAD ? 1 : wf_update_state_planes(rule) * dim;
    for (size_t ahead = 0; ahead < list.count + PREFETCH_ROWS; ahead++) {
        if (ahead < list.count) {
            prefetch_for_write(list.rows[ahead], dim);
            prefetch_for_write(list.rows[ahead] + list.state_offset, state_floats);
        }
        if (ahead < PREFETCH_ROWS)
            continue;
        size_t r = ahead - PREFETCH_ROWS;
        span row = {list.rows[r], list.rows[r] + list.state_offset, dim, list.g + r * dim};
        if (rule == WF_ROWWISE_ADAGRAD)
            update_whole_row(u, row, dim);
        else
            update_span(rule, u, row, dim);
    }
}

void WF_SIMD(update_rows)(const wf_update *update, float *const *rows, size_t state_offset,
                          const float *g, size_t count, size_t dim) {
    const wf_update settings = *update;
    row_list list = {rows, state_offset, g, count, dim};
    if (dim == 1) {
        WITH_CONSTANT_RULE(settings.rule, update_single_weights(rule, update, list))
    } else if (dim > 1) {
        WITH_CONSTANT_RULE(settings.rule, update_wide_rows(rule, &settings, list))
    }
}
