// A table's gradient without the ids that the step refuses, for the norms that clip it.
#include "ops/table.h"
#include "ops/update.h"
#include "runtime/run.h"

enum { PARAMETER, GRADIENT, LOCATED };

static wf_error *infer_admitted(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type = *wf_input_type(node, GRADIENT);
    return NULL;
}

// It multiplies, so that what is not finite stays so.
static void keep_admitted(void *context, size_t begin, size_t end) {
    const wf_run *run = context;
    const wf_rows *rows = &((const wf_embedding_table *)run->inputs[PARAMETER]->data)->rows;
    float *const *located = run->inputs[LOCATED]->data;
    const float *gradient = run->inputs[GRADIENT]->data;
    float *kept = run->outputs[0].data;
    for (size_t u = begin; u < end; u++) {
        float factor = located[u] == rows->zeros ? 0 : 1;
        for (size_t i = u * rows->dim; i < (u + 1) * rows->dim; i++)
            kept[i] = factor * gradient[i];
    }
}

static wf_error *run_admitted(wf_run *run) {
    const wf_shape *shape = wf_run_shape(run, GRADIENT);
    WF_TRY(wf_run_alloc(run, 0, shape));
    wf_parallel_for(run->env->workers, (size_t)shape->dims[0], wf_grain((size_t)shape->dims[1]),
                    keep_admitted, run);
    return NULL;
}

static const wf_op admitted_op = {
    .name = "admitted_gradient",
    .inputs = WF_INPUTS({"table", WF_TAKES_TABLE, WF_ONE}, {"gradient", WF_TAKES_FLOAT, WF_ONE},
                        {"located", WF_TAKES_DENSE, WF_ONE}),
    .infer = infer_admitted,
    .run = run_admitted,
};

wf_port wf_emit_admitted_gradient(wf_builder *builder, wf_port table, wf_table_gradient gradient) {
    const wf_node *locate = wf_emit_locate(builder, table, gradient.distinct);
    return wf_emit(builder, &admitted_op, NULL,
                   WF_PORTS(table, gradient.rows, wf_node_port(locate, WF_LOCATE_ROWS)));
}
