#include "ops/max_norm.h"

#include <math.h>

#include "backends/sparse.h"
#include "ops/table.h"
#include "ops/table_gradient.h"
#include "runtime/compute.h"

enum { TABLE, LOCATED };

static double dot(const float *a, const float *b, size_t dim) {
    double sum = 0;
    for (size_t d = 0; d < dim; d++)
        sum += (double)a[d] * b[d];
    return sum;
}

static double shrinkage(double squared_norm, double max_norm) {
    return squared_norm > max_norm * max_norm ? max_norm / sqrt(squared_norm) : 1;
}

typedef struct {
    const float *const *rows;
    size_t dim;
    float max_norm;
    float *copies;
    float **addresses;
} shrink_job;

// Short rows are copied too, since an absent id's row lies in memory that `locate` may give up.
static void shrink_tile(void *context, size_t begin, size_t end) {
    const shrink_job *job = context;
    for (size_t u = begin; u < end; u++) {
        const float *row = job->rows[u];
        float *copy = job->addresses[u] = job->copies + u * job->dim;
        double scale = shrinkage(dot(row, row, job->dim), job->max_norm);
        for (size_t d = 0; d < job->dim; d++)
            copy[d] = (float)(scale * row[d]);
    }
}

static wf_error *infer_like_second(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type = *wf_input_type(node, 1);
    return NULL;
}

static size_t shrink_cost(const wf_run *run) {
    return wf_value_count(run->inputs[LOCATED]) * (size_t)wf_run_shape(run, TABLE)->dims[1];
}

static wf_error *run_shrink(wf_run *run) {
    size_t dim = (size_t)wf_run_shape(run, TABLE)->dims[1];
    size_t count = wf_value_count(run->inputs[LOCATED]);
    WF_TRY(wf_run_alloc(run, 0, wf_run_shape(run, LOCATED)));
    WF_TRY(wf_buffer_reserve(&run->storage[0]->extra, count, dim * sizeof(float)));
    shrink_job job = {run->inputs[LOCATED]->data, dim, *(const float *)run->node->attrs,
                      run->storage[0]->extra.data, run->outputs[0].data};
    if (run->queue)
        wf_run_sparse(run)->sums->shrink(run->queue,
                                         &(wf_shrunken_rows){job.rows, dim, job.max_norm}, count,
                                         job.copies, job.addresses);
    else
        wf_parallel_for(run->env->workers, count, wf_grain(dim), shrink_tile, &job);
    return NULL;
}

static wf_work shrink_work(const wf_node_sizes *sizes) {
    double ids = (double)sizes->inputs[LOCATED]->entries;
    double floats = ids * (double)sizes->inputs[TABLE]->shape.dims[1];
    return (wf_work){.flops = 3 * floats, .bytes = 2 * floats * sizeof(float)};
}

static const wf_op shrink_op = {
    .name = "shrink_rows",
    .inputs = WF_INPUTS({"table", WF_TAKES_TABLE, WF_ONE}, {"located", WF_TAKES_OTHER, WF_ONE}),
    .attrs_size = sizeof(float),
    .infer = infer_like_second,
    .cost = shrink_cost,
    .work = shrink_work,
    .run = run_shrink,
    .gpu = &wf_gpu_plain,
    .shape_inputs = WF_BIT(TABLE),
    .row_floats = wf_located_floats,
};

wf_port wf_emit_shrunken_rows(wf_builder *builder, wf_port table, wf_port located, float max_norm) {
    return wf_emit(builder, &shrink_op, &max_norm, WF_PORTS(table, located));
}

// ---- The gradient

// The rows and their upstream gradients are in different orders, so each comes with an index.
enum { ROWS, UPSTREAM, ROW_INDEX, UPSTREAM_INDEX };

// A shrunken row cannot grow, so the part of its gradient that lies along it is lost.
static void unshrink(const float *row, const float *upstream, size_t dim, float max_norm,
                     float *out) {
    double squared_norm = dot(row, row, dim);
    double scale = shrinkage(squared_norm, max_norm);
    double along = scale < 1 ? dot(row, upstream, dim) / squared_norm : 0;
    for (size_t d = 0; d < dim; d++)
        out[d] = (float)(scale * (upstream[d] - along * row[d]));
}

static wf_error *run_gradient(wf_run *run) {
    const float *const *rows = run->inputs[ROWS]->data;
    const float *upstream = run->inputs[UPSTREAM]->data;
    const int32_t *row_index = run->inputs[ROW_INDEX]->data;
    const int32_t *upstream_index = run->inputs[UPSTREAM_INDEX]->data;
    const wf_shape *shape = wf_run_shape(run, UPSTREAM);
    size_t dim = (size_t)shape->dims[1];
    WF_TRY(wf_run_alloc(run, 0, shape));
    float *out = run->outputs[0].data;
    for (size_t u = 0, e = 0; u < (size_t)shape->dims[0]; u++) {
        while ((size_t)upstream_index[e] != u) // The ids are in order of first appearance.
            e++;
        unshrink(rows[row_index[e]], upstream + u * dim, dim, *(const float *)run->node->attrs,
                 out + u * dim);
    }
    return NULL;
}

static wf_error *run_gradient_on_gpu(wf_run *run) {
    const wf_shape *shape = wf_run_shape(run, UPSTREAM);
    wf_shrunken_rows rows = {run->inputs[ROWS]->data, (size_t)shape->dims[1],
                             *(const float *)run->node->attrs};
    WF_TRY(wf_run_alloc(run, 0, shape));
    wf_run_sparse(run)->sums->shrink_gradient(
        run->queue, &rows, wf_value_count(run->inputs[ROW_INDEX]), run->inputs[ROW_INDEX]->data,
        run->inputs[UPSTREAM_INDEX]->data, run->inputs[UPSTREAM]->data, run->outputs[0].data);
    return NULL;
}

static const wf_op gradient_op = {
    .name = "shrink_rows_gradient",
    .inputs = WF_INPUTS({"rows", WF_TAKES_OTHER, WF_ONE}, {"upstream", WF_TAKES_FLOAT, WF_ONE},
                        {"row_index", WF_TAKES_INTEGER, WF_ONE},
                        {"upstream_index", WF_TAKES_INTEGER, WF_ONE}),
    .attrs_size = sizeof(float),
    .infer = infer_like_second,
    .run = run_gradient,
    .gpu = &(const wf_gpu_def){.run = run_gradient_on_gpu},
};

wf_port wf_note_shrunken_lookup(wf_builder *builder, wf_port shrunken, wf_port bags, wf_port index,
                                wf_port upstream) {
    const wf_node *shrink = shrunken.node;
    wf_table_gradient by_copies =
        wf_emit_table_gradient(builder, wf_note_lookup(builder, bags, upstream),
                               wf_table_dim(shrink->inputs[TABLE]), WF_BY_APPEARANCE);
    wf_port by_rows = wf_emit(builder, &gradient_op, shrink->attrs,
                              WF_PORTS(shrink->inputs[LOCATED], by_copies.rows, index,
                                       wf_node_port(by_copies.distinct, WF_DISTINCT_INDEX)));
    return wf_note_lookup(builder, wf_node_port(by_copies.distinct, WF_DISTINCT_IDS), by_rows);
}
