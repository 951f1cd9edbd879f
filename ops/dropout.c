// dropout. Its gradient is the same op on the upstream gradient, so no mask is kept.
#include "backends/cpu/activation.h"
#include "base/hash.h"
#include "ops/activation.h"
#include "ops/dense_rules.h"
#include "ops/init.h"
#include "ops/registry.h"

typedef struct {
    float rate;
    uint32_t layer;
} dropout_attrs;

static const wf_op dropout_op;

wf_error *wf_dropout_check_rate(const char *attribute, float rate) {
    if (rate >= 0 && rate < 1)
        return NULL;
    return wf_fail(WF_BAD_GRAPH,
                   "\"%s\" is the share that is dropped, so it must be at least 0 and below 1",
                   attribute);
}

wf_port wf_emit_dropout(wf_builder *builder, wf_port x, float rate, size_t layer) {
    dropout_attrs attrs = {rate, (uint32_t)layer};
    return rate > 0 ? wf_emit(builder, &dropout_op, &attrs, &x, 1) : x;
}

static wf_error *infer_dropout(wf_node *node, wf_arena *arena) {
    const dropout_attrs *attrs = node->attrs;
    WF_TRY(wf_dropout_check_rate("rate", attrs->rate));
    return wf_infer_same_type(node, arena);
}

static wf_port dropout_gradient(wf_builder *builder, const wf_node *node, size_t input,
                                wf_port upstream) {
    (void)input;
    const dropout_attrs *attrs = node->attrs;
    return wf_emit_dropout(builder, upstream, attrs->rate, attrs->layer);
}

static bool drops(const wf_run *run) {
    const dropout_attrs *attrs = run->node->attrs;
    return run->env->training && attrs->rate > 0;
}

static size_t dropout_cost(const wf_run *run) {
    return drops(run) ? wf_value_count(run->inputs[0]) : 0;
}

static wf_error *run_dropout(wf_run *run) {
    const dropout_attrs *attrs = run->node->attrs;
    if (!drops(run)) {
        wf_run_view(run, wf_run_shape(run, 0));
        return NULL;
    }
    WF_TRY(wf_run_alloc(run, 0, wf_run_shape(run, 0)));
    uint64_t layer_key = wf_random(wf_node_random_key(run->node, run->env->seed), attrs->layer);
    layer_key += wf_group_rank(run->env->group); // Ranks hold different rows at the same places.
    WF_COMPUTE(run, dropout, wf_random(layer_key, (uint64_t)run->env->step), attrs->rate,
               run->inputs[0]->data, run->outputs[0].data, wf_value_count(run->inputs[0]));
    return NULL;
}

static const wf_op dropout_op = {
    .name = "dropout",
    .family = "Layers",
    .doc = "In a run that trains, multiplies each element by 0 with probability `rate`, and "
           "otherwise by 1 / (1 - rate). In any other run it is x. The mask depends only on the "
           "seed, the node's name, the step and the element's place.",
    .inputs = WF_INPUTS({"x", WF_TAKES_FLOAT, WF_ONE}),
    .attrs =
        (const wf_field[]){
            WF_FIELD(dropout_attrs, rate, FLOAT, "The share to drop: at least 0, and below 1.",
                     .required = true),
            {0},
        },
    .attrs_size = sizeof(dropout_attrs),
    .flags = WF_OP_VARIES | WF_OP_MAY_VIEW,
    .infer = infer_dropout,
    .gradient = dropout_gradient,
    .cost = dropout_cost,
    .run = run_dropout,
    .gpu = &wf_gpu_plain,
};

const wf_op *const wf_dropout_ops[] = {&dropout_op, NULL};
