#include "ops/optimizer.h"

#include <math.h>
#include <string.h>

#include "graph/graph.h"
#include "ops/click_table.h"
#include "ops/gradient.h"
#include "ops/parameter.h"
#include "ops/table.h"
#include "ops/update.h"

enum { LOSS, UPSTREAM };

// ---- Loading

wf_error *wf_optimizer_infer(wf_node *node, wf_arena *arena) {
    wf_optimizer_attrs *attrs = node->attrs;
    node->outputs[0].type.kind = WF_UPDATE;
    if (attrs->clipping.norm > 0 && attrs->clipping.global_norm > 0)
        return wf_fail(WF_BAD_GRAPH, "give \"clip_norm\" or \"clip_global_norm\", not both");
    if (attrs->schedule_json)
        WF_TRY(wf_error_wrap(wf_schedule_read(attrs->schedule_json, arena, &attrs->schedule),
                             "\"schedule\""));
    // With the op in the name, a node that becomes another optimizer counts afresh.
    WF_TRY(wf_arena_format(arena, &attrs->steps_name, "%s:%s_steps", node->name, node->op->name));
    WF_TRY(wf_arena_format(arena, &attrs->moment_steps_name, "%s:moment_steps", node->name));
    if (node->input_count > UPSTREAM)
        return wf_check_upstream(wf_input_shape(node, LOSS), wf_input_shape(node, UPSTREAM));
    return NULL;
}

// Rules share a name only if they could go on from each other's state.
static const char *const slot_names[WF_UPDATE_RULE_COUNT][WF_MOST_STATE_PLANES] = {
    [WF_MOMENTUM] = {"velocity"},
    [WF_NESTEROV] = {"velocity"},
    [WF_ADAGRAD] = {"accumulator"},
    [WF_ROWWISE_ADAGRAD] = {"row_accumulator"},
    [WF_RMSPROP] = {"mean_square"},
    [WF_RMSPROP_MOMENTUM] = {"mean_square", "last_step"},
    [WF_ADAM] = {"first_moment", "second_moment"},
    [WF_FTRL] = {"squares", "linear"},
};

static wf_error *add_slots(wf_graph *graph, const wf_node *node, wf_target *target) {
    const wf_optimizer_attrs *attrs = node->attrs;
    wf_update_rule rule = attrs->update.rule;
    for (size_t i = 0; i < wf_update_state_planes(rule); i++) {
        size_t plane = 0;
        WF_TRY(wf_parameter_add_slot(target->parameter, &graph->arena, node, slot_names[rule][i],
                                     i == 0 ? attrs->initial_accumulator : 0,
                                     rule == WF_ROWWISE_ADAGRAD, &plane));
        target->state_plane = plane - i;
    }
    wf_parameter *parameter = wf_node_parameter(target->parameter);
    if (rule == WF_FTRL)
        parameter->slots[parameter->slot_count - 1].ftrl = &attrs->update;
    return NULL;
}

wf_error *wf_optimizer_link(wf_graph *graph, wf_node *node, wf_update_rule rule) {
    wf_optimizer_attrs *attrs = node->attrs;
    attrs->update.rule = rule;
    WF_TRY(wf_targets_choose(&attrs->targets, graph, node->inputs[LOSS].node));
    for (size_t i = 0; i < attrs->targets.count; i++)
        WF_TRY(add_slots(graph, node, &attrs->targets.items[i]));
    return wf_click_check_trained(graph, node->inputs[LOSS].node);
}

// ---- The counts of steps

typedef struct {
    int64_t steps;        // for the schedule
    int64_t moment_steps; // behind Adam's moments, which a warm start or another op may go on from
} step_counts;

static const wf_type steps_type = {.kind = WF_DENSE, .dtype = WF_INT64};

static wf_error *restore_count(const wf_tensor_file *saved, const char *name, int64_t *count) {
    if (!wf_tensor_file_has(saved, name))
        return NULL;
    wf_value value;
    WF_TRY(wf_tensor_file_get(saved, name, &steps_type, &value));
    *count = *(const int64_t *)value.data;
    if (*count < 0 || *count > INT64_MAX / 2)
        return wf_fail(WF_BAD_MODEL, "its saved count of steps is out of range");
    return NULL;
}

static wf_error *inherit_moment_steps(void *state, const wf_node *node,
                                      const wf_tensor_file *saved) {
    const wf_optimizer_attrs *attrs = node->attrs;
    for (size_t i = 0; attrs->update.rule == WF_ADAM && i < attrs->targets.count; i++) {
        const wf_target *target = &attrs->targets.items[i];
        const char *moment = wf_parameter_plane_name(target->parameter, target->state_plane);
        if (wf_tensor_file_was_used(saved, moment))
            return restore_count(saved, attrs->moment_steps_name,
                                 &((step_counts *)state)->moment_steps);
    }
    return NULL;
}

static wf_error *create_counts(void *state, const wf_node *node, const wf_environment *env,
                               const wf_tensor_file *saved) {
    (void)env;
    const wf_optimizer_attrs *attrs = node->attrs;
    if (!saved)
        return NULL;
    WF_TRY(restore_count(saved, attrs->steps_name, &((step_counts *)state)->steps));
    return inherit_moment_steps(state, node, saved);
}

static wf_error *save_counts(const void *state, const wf_node *node, wf_tensor_writer *writer) {
    const step_counts *counts = state;
    const wf_optimizer_attrs *attrs = node->attrs;
    if (wf_tensor_writer_form(writer)->for_serving)
        return NULL;
    WF_TRY(wf_tensor_writer_add(writer, attrs->steps_name, &steps_type, NULL, &counts->steps, 0));
    if (attrs->update.rule != WF_ADAM)
        return NULL;
    return wf_tensor_writer_add(writer, attrs->moment_steps_name, &steps_type, NULL,
                                &counts->moment_steps, 0);
}

const wf_state_def wf_optimizer_state = {.size = sizeof(step_counts),
                                         .create = create_counts,
                                         .save = save_counts,
                                         .inherit = inherit_moment_steps};

// ---- One step's settings

static wf_update settings_after(const wf_optimizer_attrs *attrs, const step_counts *counts) {
    // FTRL divides by the rate, so it rests once a schedule has brought that this low.
    static const double least_ftrl_rate = 1e-20;
    wf_update update = attrs->update;
    double rate = update.rate * wf_schedule_factor(&attrs->schedule, counts->steps);
    if (update.rule == WF_FTRL && rate < least_ftrl_rate)
        return (wf_update){.rule = WF_SGD};
    if (update.rule == WF_ADAM) {
        double t = (double)(counts->moment_steps + 1);
        update.shrink = (float)(rate * attrs->weight_decay);
        rate *= sqrt(1 - pow(update.rho, t)) / (1 - pow(update.momentum, t));
    }
    update.rate = (float)rate;
    return update;
}

static wf_error *infer_settings(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type = wf_dense_type(WF_INT32, WF_SHAPE(sizeof(wf_update) / sizeof(int32_t)));
    return NULL;
}

static wf_error *run_settings(wf_run *run) {
    wf_update update = settings_after(run->node->origin->attrs, run->state);
    WF_TRY(wf_run_alloc(run, 0, &run->node->outputs[0].type.shape));
    memcpy(run->outputs[0].data, &update, sizeof update);
    return NULL;
}

static void count_step(wf_run *run) {
    step_counts *counts = run->state;
    counts->steps++;
    counts->moment_steps++;
}

// Only updates read it, so it commits only in runs that hold the model for writing.
static const wf_op settings_op = {
    .name = "update_settings",
    .infer = infer_settings,
    .run = run_settings,
    .commit = count_step,
};

// ---- Lowering

// The targets that one run trains. Each array has room for all of the optimizer's.
typedef struct {
    wf_port *parameters, *gradients;
    size_t *state_planes;
    const wf_node **distinct; // for a table: the ids of its gradient's rows
    size_t count;
} trained_list;

static void list_parameters(wf_builder *builder, const wf_targets *targets, trained_list *list) {
    for (const wf_target *t = targets->items; t < targets->items + targets->count; t++) {
        wf_port parameter = wf_builder_lowered(builder, wf_node_port(t->parameter, 0));
        if (!parameter.node || !parameter.node->op->state) // A feed cut it off, or replaced it.
            continue;
        list->parameters[list->count] = parameter;
        list->state_planes[list->count++] = t->state_plane;
    }
}

// Drops the parameters that no gradient reaches, and makes each table's gradient into rows.
static void settle_gradients(wf_builder *builder, trained_list *list) {
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        wf_port parameter = list->parameters[i];
        wf_table_gradient gradient = {.rows = list->gradients[i]};
        if (!gradient.rows.node)
            continue;
        if (wf_port_type(parameter)->kind == WF_TABLE)
            gradient = wf_emit_table_gradient(builder, list->gradients[i], wf_table_dim(parameter),
                                              WF_BY_PARTITION);
        list->parameters[kept] = parameter;
        list->gradients[kept] = gradient.rows;
        list->distinct[kept] = gradient.distinct;
        list->state_planes[kept++] = list->state_planes[i];
    }
    list->count = kept;
}

// A step drops the gradients of the ids that it refuses, so they must not count in a norm.
static void clip_gradients(wf_builder *builder, const wf_clipping *limits, trained_list *list) {
    bool by_norm = limits->norm > 0 || limits->global_norm > 0;
    for (size_t i = 0; by_norm && i < list->count; i++)
        if (list->distinct[i] && wf_table_refuses_ids(list->parameters[i]))
            list->gradients[i] = wf_emit_admitted_gradient(
                builder, list->parameters[i],
                (wf_table_gradient){list->distinct[i], list->gradients[i]});
    wf_emit_clipping(builder, limits, list->gradients, list->count);
}

static wf_port emit_update(wf_builder *builder, const trained_list *list, size_t i,
                           wf_port settings) {
    if (!list->distinct[i])
        return wf_emit_variable_update(builder, list->parameters[i], list->gradients[i], settings,
                                       list->state_planes[i]);
    wf_table_gradient gradient = {.distinct = list->distinct[i], .rows = list->gradients[i]};
    return wf_emit_table_update(builder, list->parameters[i], gradient, settings,
                                list->state_planes[i]);
}

void wf_optimizer_lower(wf_builder *builder, const wf_node *node, const wf_port *inputs,
                        wf_port *outputs) {
    const wf_optimizer_attrs *attrs = node->attrs;
    size_t most = attrs->targets.count;
    trained_list list = {.parameters = wf_builder_alloc(builder, most, sizeof(wf_port)),
                         .gradients = wf_builder_alloc(builder, most, sizeof(wf_port)),
                         .state_planes = wf_builder_alloc(builder, most, sizeof(size_t)),
                         .distinct = wf_builder_alloc(builder, most, sizeof(wf_node *))};
    wf_port *parts = wf_builder_alloc(builder, most + 1, sizeof *parts);
    if (!list.parameters || !list.gradients || !list.state_planes || !list.distinct || !parts)
        return;
    list_parameters(builder, &attrs->targets, &list);
    parts[0] = wf_emit_loss_check(builder, inputs[LOSS]);
    wf_port upstream = node->input_count > UPSTREAM ? inputs[UPSTREAM] : WF_NO_PORT;
    wf_emit_gradients(builder, inputs[LOSS], upstream, list.parameters, list.count, list.gradients);
    settle_gradients(builder, &list);
    clip_gradients(builder, &attrs->clipping, &list);
    wf_port settings = wf_emit_own(builder, &settings_op, NULL, NULL, 0);
    for (size_t i = 0; i < list.count; i++)
        parts[i + 1] = emit_update(builder, &list, i, settings);
    outputs[0] = wf_emit_update_group(builder, parts, list.count + 1);
}
