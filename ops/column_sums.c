// Each rank gives one row of doubles: its count of rows, and then the two sums of each column.
#include "ops/column_sums.h"

#include <string.h>

#include "runtime/ranks/exchange.h"
#include "runtime/run.h"

static wf_error *infer_sums(wf_node *node, wf_arena *arena) {
    (void)arena;
    const wf_shape *shape = wf_input_shape(node, 0);
    node->outputs[0].type = wf_dense_type(WF_ID, WF_SHAPE(1, 1 + 2 * shape->dims[shape->rank - 1]));
    return NULL;
}

static wf_error *run_sums(wf_run *run) {
    const wf_shape *shape = wf_run_shape(run, 0);
    size_t rows = run->env->training ? wf_shape_span(shape, 0, shape->rank - 1) : 0;
    size_t columns = (size_t)shape->dims[shape->rank - 1];
    WF_TRY(wf_run_alloc(run, 0, &run->node->outputs[0].type.shape));
    double *sums = memset(run->outputs[0].data, 0, (1 + 2 * columns) * sizeof *sums);
    const float *a = run->inputs[0]->data;
    const float *b = run->inputs[1]->data;
    *sums++ = (double)rows;
    for (size_t row = 0; row < rows; row++, a += columns, b += columns) {
        for (size_t c = 0; c < columns; c++) {
            sums[2 * c] += a[c];
            sums[2 * c + 1] += (double)a[c] * b[c];
        }
    }
    return NULL;
}

static const wf_op sums_op = {
    .name = "column_sums",
    .inputs = WF_INPUTS({"a", WF_TAKES_FLOAT, WF_ONE}, {"b", WF_TAKES_FLOAT, WF_ONE}),
    .flags = WF_OP_VARIES | WF_OP_STOPS_GRADIENT,
    .infer = infer_sums,
    .run = run_sums,
};

wf_port wf_emit_column_sums(wf_builder *builder, wf_port a, wf_port b) {
    wf_port own = wf_emit(builder, &sums_op, NULL, WF_PORTS(a, b));
    return wf_node_port(wf_emit_exchange_with_all(builder, own), WF_EXCHANGE_ROWS);
}

static double total_at(const wf_value *sums, size_t place) {
    double total = 0;
    for (size_t r = 0; r < wf_value_rows(sums); r++)
        total += ((const double *)sums->data)[r * (size_t)sums->type.shape.dims[1] + place];
    return total;
}

size_t wf_column_rows(const wf_value *sums) {
    return (size_t)total_at(sums, 0);
}

wf_column_means wf_column_means_at(const wf_value *sums, size_t column) {
    double rows = total_at(sums, 0);
    return (wf_column_means){total_at(sums, 1 + 2 * column) / rows,
                             total_at(sums, 2 + 2 * column) / rows};
}
