#include "runtime/snapshot.h"

#include <string.h>

#include "runtime/compute.h"

static wf_error *run_copy(wf_run *run) {
    const wf_value *x = run->inputs[0];
    WF_TRY(wf_run_alloc(run, 0, &x->type.shape));
    size_t bytes = wf_value_count(x) * wf_dtype_size(x->type.dtype);
    if (run->queue)
        wf_run_accelerator(run)->copy(run->queue, WF_WITHIN_GPU, run->outputs[0].data, x->data,
                                      bytes);
    else
        memcpy(run->outputs[0].data, x->data, bytes);
    return NULL;
}

static const wf_op copy_op = {
    .name = "snapshot",
    .inputs = WF_INPUTS({"x", WF_TAKES_DENSE, WF_ONE}),
    .infer = wf_infer_same_type,
    .run = run_copy,
    .gpu = &wf_gpu_plain,
};

bool wf_views_state(wf_port port) {
    while (port.index == 0 && (port.node->op->flags & WF_OP_MAY_VIEW))
        port = port.node->inputs[0];
    return port.node->op->state && !wf_node_is_pure(port.node) &&
           wf_port_type(port)->kind == WF_DENSE;
}

wf_port wf_snapshot(wf_builder *builder, wf_port port) {
    return wf_views_state(port) ? wf_emit(builder, &copy_op, NULL, WF_PORTS(port)) : port;
}
