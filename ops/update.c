#include "ops/update.h"

#include <stdatomic.h>
#include <string.h>

#include "ops/table.h"
#include "ops/table_gradient.h"
#include "ops/variable.h"
#include "runtime/snapshot.h"

enum { PARAMETER, GRADIENT };

wf_error *wf_infer_update(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type.kind = WF_UPDATE;
    return NULL;
}

// ---- Checks

typedef struct {
    const wf_cpu_kernels *cpu;
    const float *values;
    atomic_bool found;
} finite_job;

static void look_for_non_finite(void *context, size_t begin, size_t end) {
    finite_job *job = context;
    if (!job->cpu->all_finite(job->values + begin, end - begin))
        atomic_store(&job->found, true);
}

static wf_error *check_finite(const wf_run *run, size_t input, const char *what) {
    enum { GRAIN = 1 << 16 };
    finite_job job = {run->env->cpu, run->inputs[input]->data, false};
    wf_parallel_for(run->env->workers, wf_value_count(run->inputs[input]), GRAIN,
                    look_for_non_finite, &job);
    if (!job.found)
        return NULL;
    return wf_fail(WF_NOT_FINITE, "the %s \"%s\" is not finite, so nothing was updated", what,
                   run->node->inputs[0].node->origin->name);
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

static const wf_op loss_check_op = {
    .name = "check_loss",
    .inputs = WF_INPUTS({"loss", WF_TAKES_FLOAT, WF_ONE}),
    .infer = wf_infer_update,
    .run = check_loss,
};

wf_port wf_emit_loss_check(wf_builder *builder, wf_port loss) {
    return wf_emit(builder, &loss_check_op, NULL, WF_PORTS(loss));
}

// ---- Variables

static void update_elements(void *context, size_t begin, size_t end) {
    const wf_run *run = context;
    const wf_update_attrs *attrs = run->node->attrs;
    float *weights = (float *)run->inputs[PARAMETER]->data + begin;
    size_t stride = wf_variable_plane_stride(wf_value_count(run->inputs[PARAMETER]));
    run->env->cpu->update(&attrs->update, weights, weights + attrs->state_plane * stride,
                          (const float *)run->inputs[GRADIENT]->data + begin, end - begin);
}

static void commit_variable(wf_run *run) {
    wf_parallel_for(run->env->workers, wf_value_count(run->inputs[PARAMETER]), wf_grain(1),
                    update_elements, run);
}

static const wf_op variable_update_op = {
    .name = "update_variable",
    .inputs = WF_INPUTS({"variable", WF_TAKES_FLOAT, WF_ONE}, {"gradient", WF_TAKES_FLOAT, WF_ONE}),
    .attrs_size = sizeof(wf_update_attrs),
    .flags = WF_OP_UPDATES,
    .infer = wf_infer_update,
    .cost = wf_update_cost,
    .run = wf_update_check,
    .commit = commit_variable,
};

// ---- Settings

static wf_error *infer_settings(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type = wf_dense_type(WF_INT32, WF_SHAPE(sizeof(wf_update) / sizeof(int32_t)));
    return NULL;
}

static wf_error *run_settings(wf_run *run) {
    WF_TRY(wf_run_alloc(run, 0, &run->node->outputs[0].type.shape));
    memcpy(run->outputs[0].data, run->node->attrs, sizeof(wf_update));
    return NULL;
}

static const wf_op settings_op = {.name = "update_settings",
                                  .attrs_size = sizeof(wf_update),
                                  .infer = infer_settings,
                                  .run = run_settings};

wf_port wf_emit_update(wf_builder *builder, const wf_update_attrs *attrs, wf_port parameter,
                       wf_port gradient) {
    if (wf_port_type(parameter)->kind == WF_TABLE)
        return wf_emit_table_update(
            builder, parameter,
            wf_emit_table_gradient(builder, gradient, wf_table_dim(parameter), WF_BY_PARTITION),
            wf_emit(builder, &settings_op, &attrs->update, NULL, 0), attrs->state_plane);
    gradient = wf_snapshot(builder, gradient);
    return wf_emit(builder, &variable_update_op, attrs, WF_PORTS(parameter, gradient));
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
    .run = run_group,
};

wf_port wf_emit_update_group(wf_builder *builder, const wf_port *parts, size_t count) {
    return wf_emit_own(builder, &group_op, NULL, parts, count);
}
