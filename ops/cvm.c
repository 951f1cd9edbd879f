// cvm: turning the shows and clicks at the start of a click table's rows into features.
#include "backends/cpu/activation.h"
#include "ops/click_table.h"
#include "ops/registry.h"
#include "runtime/compute.h"

enum { COUNTS = WF_CLICK_WEIGHT }; // the columns before the weight

typedef struct {
    bool keep_counts;
    bool backward; // then it maps the gradient by the output to that by the input
} cvm_attrs;

static wf_shape result_shape(const cvm_attrs *attrs, wf_shape shape) {
    shape.dims[shape.rank - 1] += attrs->keep_counts ? 0 : attrs->backward ? COUNTS : -COUNTS;
    return shape;
}

static wf_error *infer_cvm(wf_node *node, wf_arena *arena) {
    (void)arena;
    const cvm_attrs *attrs = node->attrs;
    const wf_shape *x = wf_input_shape(node, 0);
    if (x->rank == 0 || x->dims[x->rank - 1] < (attrs->backward ? 0 : COUNTS))
        return wf_fail(
            WF_BAD_GRAPH,
            "the last axis must be known, and start with shows and clicks, but the shape is %s",
            wf_shape_text(x).text);
    node->outputs[0].type = wf_dense_type(WF_FLOAT32, result_shape(attrs, *x));
    return NULL;
}

static wf_error *run_cvm(wf_run *run) {
    const cvm_attrs *attrs = run->node->attrs;
    wf_shape shape = result_shape(attrs, *wf_run_shape(run, 0));
    WF_TRY(wf_run_alloc(run, 0, &shape));
    int last = shape.rank - 1;
    size_t in = (size_t)wf_run_shape(run, 0)->dims[last];
    size_t out = (size_t)shape.dims[last];
    wf_cvm cvm = {wf_shape_span(&shape, 0, last), in, out, WF_MAX(in, out) - COUNTS,
                  attrs->backward};
    WF_COMPUTE(run, cvm, &cvm, run->inputs[0]->data, run->outputs[0].data);
    return NULL;
}

static const wf_op gradient_op = {
    .name = "cvm_gradient",
    .inputs = WF_INPUTS({"upstream", WF_TAKES_FLOAT, WF_ONE}),
    .attrs_size = sizeof(cvm_attrs),
    .infer = infer_cvm,
    .run = run_cvm,
    .gpu = &wf_gpu_plain,
};

static wf_port cvm_gradient(wf_builder *builder, const wf_node *node, size_t input,
                            wf_port upstream) {
    (void)input;
    cvm_attrs attrs = {((const cvm_attrs *)node->attrs)->keep_counts, true};
    return wf_emit(builder, &gradient_op, &attrs, &upstream, 1);
}

static const wf_op cvm_op = {
    .name = "cvm",
    .family = "Lookups",
    .doc = "Turns the first two columns of the last axis, a click table's shows and clicks, into "
           "ln(shows + 1) and "
           "ln(clicks + 1) - ln(shows + 1). No gradient reaches them.",
    .inputs = WF_INPUTS({"x", WF_TAKES_FLOAT, WF_ONE}),
    .attrs =
        (const wf_field[]){
            WF_FIELD(cvm_attrs, keep_counts, BOOL, "If false, the two columns are removed instead.",
                     .fallback = "true"),
            {0},
        },
    .attrs_size = sizeof(cvm_attrs),
    .infer = infer_cvm,
    .gradient = cvm_gradient,
    .run = run_cvm,
    .gpu = &wf_gpu_plain,
};

const wf_op *const wf_cvm_ops[] = {&cvm_op, NULL};
