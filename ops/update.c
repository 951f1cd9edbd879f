#include "ops/update.h"

#include "backends/cpu/bounds.h"
#include "backends/sparse.h"
#include "ops/parameter.h"
#include "ops/variable.h"
#include "runtime/compute.h"
#include "runtime/snapshot.h"

enum { PARAMETER, GRADIENT, SETTINGS };

wf_error *wf_infer_update(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type.kind = WF_UPDATE;
    return NULL;
}

// ---- Checks

WF_FAILS static wf_error *refuse(const wf_run *run, const char *what) {
    return wf_fail(WF_NOT_FINITE, "the %s \"%s\" is not finite, so nothing was updated", what,
                   run->node->inputs[0].node->origin->name);
}

wf_error *wf_update_refuse(const wf_run *run) {
    return refuse(run, "gradient by");
}

static wf_error *check_finite(const wf_run *run, size_t input, const char *what) {
    if (run->queue) {
        WF_ON_GPU(run, check_finite, run->inputs[input]->data, wf_value_count(run->inputs[input]),
                  run->fault);
        return NULL;
    }
    bool is_finite = wf_all_within(run->env->cpu, run->inputs[input]->data,
                                   wf_value_count(run->inputs[input]), FLT_MAX, run->env->workers);
    return is_finite ? NULL : refuse(run, what);
}

static wf_error *check_loss(wf_run *run) {
    return check_finite(run, 0, "loss");
}

wf_error *wf_update_check(wf_run *run) {
    return check_finite(run, GRADIENT, "gradient by");
}

size_t wf_update_cost(const wf_run *run) {
    enum { ELEMENTS_A_UNIT = 4 };
    return wf_value_count(run->inputs[GRADIENT]) / ELEMENTS_A_UNIT;
}

// The gradient is read to check it and again to apply it. The weights and the rule's planes of
// state are read and written.
wf_work wf_update_work_on(const wf_node *node, size_t weights) {
    enum { FLOPS_A_STEP = 2, FLOPS_A_PLANE = 5 };
    const wf_parameter *parameter = wf_node_parameter(node->inputs[PARAMETER].node->origin);
    double planes = parameter ? (double)WF_MIN(parameter->slot_count, WF_MOST_STATE_PLANES) : 0;
    return (wf_work){.flops = (double)weights * (FLOPS_A_STEP + FLOPS_A_PLANE * planes),
                     .bytes = (double)weights * sizeof(float) * 2 * (2 + planes)};
}

wf_work wf_update_work(const wf_node_sizes *sizes) {
    return wf_update_work_on(sizes->node, sizes->inputs[GRADIENT]->entries);
}

static const wf_op loss_check_op = {
    .name = "check_loss",
    .inputs = WF_INPUTS({"loss", WF_TAKES_FLOAT, WF_ONE}),
    .infer = wf_infer_update,
    .run = check_loss,
    .gpu = &(const wf_gpu_def){.may_fault = true},
};

wf_port wf_emit_loss_check(wf_builder *builder, wf_port loss) {
    return wf_emit(builder, &loss_check_op, NULL, WF_PORTS(loss));
}

// ---- Variables

static void update_elements(void *context, size_t begin, size_t end) {
    const wf_run *run = context;
    size_t state_plane = *(const size_t *)run->node->attrs;
    float *weights = (float *)run->inputs[PARAMETER]->data + begin;
    size_t stride = wf_variable_plane_stride(wf_value_count(run->inputs[PARAMETER]));
    run->env->cpu->update(run->inputs[SETTINGS]->data, weights, weights + state_plane * stride,
                          stride, (const float *)run->inputs[GRADIENT]->data + begin, end - begin);
}

static void commit_variable(wf_run *run) {
    wf_parallel_for(run->env->workers, wf_value_count(run->inputs[PARAMETER]), wf_grain(1),
                    update_elements, run);
}

static void commit_on_gpu(wf_run *run) {
    size_t count = wf_value_count(run->inputs[PARAMETER]);
    size_t stride = wf_variable_plane_stride(count);
    float *weights = run->inputs[PARAMETER]->data;
    float *state = weights + *(const size_t *)run->node->attrs * stride;
    wf_run_sparse(run)->training->update(run->queue, run->inputs[SETTINGS]->data, weights, state,
                                         stride, run->inputs[GRADIENT]->data, count);
}

static const wf_op variable_update_op = {
    .name = "update_variable",
    .inputs = WF_INPUTS({"variable", WF_TAKES_FLOAT, WF_ONE}, {"gradient", WF_TAKES_FLOAT, WF_ONE},
                        {"settings", WF_TAKES_INTEGER, WF_ONE}),
    .attrs_size = sizeof(size_t),
    .flags = WF_OP_UPDATES,
    .infer = wf_infer_update,
    .cost = wf_update_cost,
    .work = wf_update_work,
    .run = wf_update_check,
    .commit = commit_variable,
    .gpu = &(const wf_gpu_def){.host_inputs = WF_BIT(SETTINGS),
                               .may_fault = true,
                               .commit = commit_on_gpu},
};

wf_port wf_emit_variable_update(wf_builder *builder, wf_port variable, wf_port gradient,
                                wf_port settings, size_t state_plane) {
    gradient = wf_snapshot(builder, gradient);
    return wf_emit(builder, &variable_update_op, &state_plane,
                   WF_PORTS(variable, gradient, settings));
}

// ---- Groups

static wf_error *run_group(wf_run *run) {
    (void)run;
    return NULL;
}

static const wf_op group_op = {
    .name = "group",
    .inputs = WF_INPUTS({"parts", WF_TAKES_ANYTHING, WF_ANY_NUMBER}),
    .infer = wf_infer_update,
    .work = wf_work_nothing,
    .run = run_group,
};

wf_port wf_emit_update_group(wf_builder *builder, const wf_port *parts, size_t count) {
    return wf_emit_own(builder, &group_op, NULL, parts, count);
}
