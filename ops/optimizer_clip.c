#include "ops/optimizer_clip.h"

#include <float.h>
#include <math.h>

#include "backends/sparse.h"
#include "graph/feed.h"
#include "runtime/ranks/exchange.h"
#include "runtime/run.h"

// ---- How many times the inputs' joint norm exceeds a limit, or 1

enum { TILE = 1 << 14, LANES = 8 };

typedef struct {
    const float *x;
    size_t count;
    double *sums; // for each tile
} squares_job;

// In doubles, since the gradients that most need clipping have squares that overflow a float.
static double sum_squares(const float *x, size_t count) {
    double sums[LANES] = {0};
    size_t at = 0;
    for (; at + LANES <= count; at += LANES)
        for (size_t i = 0; i < LANES; i++)
            sums[i] += (double)x[at + i] * x[at + i];
    double sum = 0;
    for (; at < count; at++)
        sum += (double)x[at] * x[at];
    for (size_t i = 0; i < LANES; i++)
        sum += sums[i];
    return sum;
}

static void square_tiles(void *context, size_t begin, size_t end) {
    const squares_job *job = context;
    for (size_t tile = begin; tile < end; tile++)
        job->sums[tile] = sum_squares(job->x + tile * TILE, WF_MIN(job->count - tile * TILE, TILE));
}

static wf_error *add_squares(wf_run *run, const wf_value *x, double *total) {
    size_t tiles = (wf_value_count(x) + TILE - 1) / TILE;
    WF_TRY(wf_buffer_reserve(&run->scratch->data, tiles, sizeof(double)));
    squares_job job = {x->data, wf_value_count(x), run->scratch->data.data};
    wf_parallel_for(run->env->workers, tiles, wf_grain(TILE), square_tiles, &job);
    for (size_t tile = 0; tile < tiles; tile++)
        *total += job.sums[tile];
    return NULL;
}

static wf_error *infer_excess(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type = wf_dense_type(WF_FLOAT32, WF_SCALAR);
    return NULL;
}

static wf_error *run_excess(wf_run *run) {
    double squares = 0;
    for (size_t i = 0; i < run->node->input_count; i++)
        WF_TRY(add_squares(run, run->inputs[i], &squares));
    WF_TRY(wf_run_alloc(run, 0, &WF_SCALAR));
    double excess = sqrt(squares) / *(const float *)run->node->attrs;
    *(float *)run->outputs[0].data = isfinite(excess) ? (float)fmin(fmax(excess, 1), FLT_MAX) : 1;
    return NULL;
}

static wf_error *find_excess_on_gpu(wf_run *run) {
    const wf_training_kernels *kernels = wf_run_sparse(run)->training;
    size_t count = 0;
    for (size_t i = 0; i < run->node->input_count; i++)
        count += kernels->count_square_sums(wf_value_count(run->inputs[i]));
    WF_TRY(wf_buffer_reserve(&run->scratch->data, count, sizeof(double)));
    WF_TRY(wf_run_alloc(run, 0, &WF_SCALAR));
    double *next = run->scratch->data.data;
    for (size_t i = 0; i < run->node->input_count; i++) {
        size_t n = wf_value_count(run->inputs[i]);
        kernels->sum_squares(run->queue, run->inputs[i]->data, n, next);
        next += kernels->count_square_sums(n);
    }
    kernels->find_excess(run->queue, run->scratch->data.data, count,
                         *(const float *)run->node->attrs, run->outputs[0].data);
    return NULL;
}

static const wf_op excess_op = {
    .name = "norm_excess",
    .inputs = WF_INPUTS({"gradients", WF_TAKES_FLOAT, WF_ONE_OR_MORE}),
    .attrs_size = sizeof(float),
    .infer = infer_excess,
    .run = run_excess,
    .gpu = &(const wf_gpu_def){.run = find_excess_on_gpu},
};

// ---- The norm of a rank's part of a table's gradient

// One that overflows still calls for the most clipping that there can be.
static wf_error *run_norm(wf_run *run) {
    double squares = 0;
    WF_TRY(add_squares(run, run->inputs[0], &squares));
    WF_TRY(wf_run_alloc(run, 0, &WF_SCALAR));
    *(float *)run->outputs[0].data =
        (float)(isfinite(squares) ? fmin(sqrt(squares), FLT_MAX) : squares);
    return NULL;
}

static const wf_op norm_op = {
    .name = "own_norm",
    .inputs = WF_INPUTS({"gradient", WF_TAKES_FLOAT, WF_ONE}),
    .infer = infer_excess,
    .run = run_norm,
};

// Something with the gradient's norm. Only a table's has rows, and the ranks each hold some of
// them.
static wf_port of_equal_norm(wf_builder *builder, wf_port gradient) {
    if (wf_builder_ranks(builder) == 1 || !wf_type_has_rows(wf_port_type(gradient)))
        return gradient;
    wf_port own = wf_emit(builder, &norm_op, NULL, &gradient, 1);
    return wf_node_port(wf_emit_exchange_with_all(builder, own), WF_EXCHANGE_ROWS);
}

static wf_port emit_excess(wf_builder *builder, float limit, const wf_port *gradients,
                           size_t count) {
    wf_port *inputs = wf_builder_alloc(builder, count, sizeof *inputs);
    for (size_t i = 0; inputs && i < count; i++)
        inputs[i] = of_equal_norm(builder, gradients[i]);
    return wf_emit(builder, &excess_op, &limit, inputs, count);
}

// ---- Dividing by the excess, and limiting each element

enum { GRADIENT, EXCESS };

static wf_error *infer_clip(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type = *wf_input_type(node, GRADIENT);
    return NULL;
}

static void clip_elements(void *context, size_t begin, size_t end) {
    const wf_run *run = context;
    const float *x = (const float *)run->inputs[GRADIENT]->data + begin;
    float *y = (float *)run->outputs[0].data + begin;
    if (run->node->input_count > EXCESS) {
        run->env->cpu->binary(WF_DIV, x, 1, run->inputs[EXCESS]->data, 0, y, end - begin);
        x = y;
    }
    float limit = *(const float *)run->node->attrs;
    if (limit == 0)
        return;
    for (size_t i = 0; i < end - begin; i++) {
        float below = x[i] < limit ? x[i] : limit;
        y[i] = (below > -limit ? below : -limit) + x[i] * 0; // NaN unless x is finite
    }
}

static wf_error *run_clip(wf_run *run) {
    WF_TRY(wf_run_alloc(run, 0, wf_run_shape(run, GRADIENT)));
    wf_parallel_for(run->env->workers, wf_value_count(&run->outputs[0]), wf_grain(1), clip_elements,
                    run);
    return NULL;
}

static wf_error *clip_on_gpu(wf_run *run) {
    WF_TRY(wf_run_alloc(run, 0, wf_run_shape(run, GRADIENT)));
    const float *excess = run->node->input_count > EXCESS ? run->inputs[EXCESS]->data : NULL;
    wf_run_sparse(run)->training->clip(run->queue, run->inputs[GRADIENT]->data, excess,
                                       *(const float *)run->node->attrs, run->outputs[0].data,
                                       wf_value_count(&run->outputs[0]));
    return NULL;
}

static const wf_op clip_op = {
    .name = "clip_gradient",
    .inputs =
        WF_INPUTS({"gradient", WF_TAKES_FLOAT, WF_ONE}, {"excess", WF_TAKES_FLOAT, WF_OPTIONAL}),
    .attrs_size = sizeof(float),
    .infer = infer_clip,
    .run = run_clip,
    .gpu = &(const wf_gpu_def){.run = clip_on_gpu},
};

void wf_emit_clipping(wf_builder *builder, const wf_clipping *limits, wf_port *gradients,
                      size_t count) {
    wf_port excess = WF_NO_PORT;
    if (limits->global_norm > 0 && count > 0)
        excess = emit_excess(builder, limits->global_norm, gradients, count);
    for (size_t i = 0; i < count; i++) {
        if (limits->norm > 0)
            excess = emit_excess(builder, limits->norm, &gradients[i], 1);
        wf_port inputs[] = {gradients[i], excess};
        if (excess.node || limits->value > 0)
            gradients[i] = wf_emit(builder, &clip_op, &limits->value, inputs, excess.node ? 2 : 1);
    }
}
