#include "runtime/plan/plan.h"

#include "base/float_mode.h"
#include "runtime/constants.h"
#include "runtime/gpu/choice.h"
#include "runtime/gpu/copies.h"
#include "runtime/plan/placement.h"
#include "runtime/plan/sizes.h"
#include "runtime/ranks/all_rows.h"
#include "runtime/ranks/exchange_order.h"
#include "runtime/ranks/pooling.h"
#include "runtime/repeat.h"
#include "runtime/snapshot.h"
#include "runtime/state.h"

static bool feeds_output_of(const wf_request *request, const wf_node *user_node) {
    for (size_t i = 0; i < request->feed_count; i++)
        if (request->feeds[i].port.node == user_node)
            return true;
    return false;
}

// `updaters` has, for each of the user's nodes, the node found so far that updates it.
static wf_error *check_node(const wf_node *node, const wf_request *request,
                            const wf_node **updaters) {
    if (node->op->flags & WF_OP_NEEDS_FEED)
        return wf_fail(WF_INVALID_ARGUMENT, "the run needs its value, which must be fed");
    if (node->op->source && feeds_output_of(request, node->origin))
        return wf_fail(WF_INVALID_ARGUMENT,
                       "a run that feeds one output of a source must feed all that it needs");
    if (!(node->op->flags & WF_OP_UPDATES))
        return NULL;
    const wf_node *target = node->inputs[0].node->origin;
    if (updaters[target->index])
        return wf_fail(WF_BAD_GRAPH, "it updates \"%s\" in the same run as \"%s\" does",
                       target->name, updaters[target->index]->name);
    updaters[target->index] = node->origin;
    node->inputs[0].node->is_updated = !(node->op->flags & WF_OP_UPKEEP);
    return NULL;
}

static wf_error *check_program(const wf_graph *graph, const wf_request *request,
                               wf_program *program) {
    const wf_node **updaters = NULL;
    WF_TRY(WF_ARENA_NEW(&program->arena, &updaters, graph->node_count));
    for (size_t i = 0; i < program->node_count; i++)
        WF_TRY(wf_node_blame(program->nodes[i], check_node(program->nodes[i], request, updaters)));
    return NULL;
}

static wf_stage choose_stage(const wf_plan *plan, const wf_request *request, const wf_node *node) {
    if (node->op == &wf_feed_op)
        return WF_STAGE_FED;
    if (node->op->source)
        return WF_STAGE_SOURCE;
    if (!wf_node_is_pure(node) || (wf_node_gpu(node) != WF_HOST && !node->op->gpu->runs_ahead))
        return WF_STAGE_RUN;
    wf_stage latest = WF_STAGE_FOLDED;
    for (size_t i = 0; i < node->input_count; i++)
        latest = WF_MAX(latest, plan->steps[node->inputs[i].node->index].stage);
    if (latest == WF_STAGE_FOLDED)
        return node->op->flags & WF_OP_COLLECTIVE ? WF_STAGE_RUN : latest;
    bool is_early = latest <= WF_STAGE_AHEAD && !wf_pin_forbids_ahead(plan, request, node);
    return is_early ? WF_STAGE_AHEAD : WF_STAGE_RUN;
}

static bool needs_all_ranks(const wf_plan *plan, const wf_node *node) {
    bool needs = node->op->flags & WF_OP_COLLECTIVE;
    for (size_t i = 0; i < node->input_count; i++)
        needs |= plan->steps[node->inputs[i].node->index].is_joint;
    return needs;
}

static void list_add(wf_step_list *list, size_t step) {
    list->items[list->count++] = step;
}

static wf_error *make_steps(wf_plan *plan, const wf_request *request) {
    wf_program *program = &plan->program;
    WF_TRY(WF_ARENA_NEW(&program->arena, &plan->steps, program->node_count));
    for (size_t stage = 0; stage < WF_STAGE_COUNT; stage++)
        WF_TRY(WF_ARENA_NEW(&program->arena, &plan->stages[stage].items, program->node_count));
    for (size_t i = 0; i < program->node_count; i++)
        plan->updates |= (program->nodes[i]->op->flags & WF_OP_UPDATES) != 0;
    for (size_t i = 0; i < program->node_count; i++) {
        const wf_node *node = program->nodes[i];
        plan->steps[i] = (wf_step){.node = node,
                                   .stage = choose_stage(plan, request, node),
                                   .first_value = plan->value_count,
                                   .home = WF_NO_HOME};
        plan->steps[i].is_joint =
            plan->steps[i].stage == WF_STAGE_AHEAD && needs_all_ranks(plan, node);
        plan->has_joint_steps |= plan->steps[i].is_joint;
        plan->value_count += node->output_count;
        list_add(&plan->stages[plan->steps[i].stage], i);
    }
    return NULL;
}

static wf_error *list_gpu_steps(wf_plan *plan) {
    wf_program *program = &plan->program;
    WF_TRY(WF_ARENA_NEW(&program->arena, &plan->on_gpus.items, program->node_count));
    WF_TRY(WF_ARENA_NEW(&program->arena, &plan->mirrored.items, program->node_count));
    for (size_t i = 0; i < program->node_count; i++) {
        const wf_node *node = program->nodes[i];
        if (wf_node_gpu(node) != WF_HOST)
            list_add(&plan->on_gpus, i);
        if (node->op->state && node->op->state->mirror)
            list_add(&plan->mirrored, i);
    }
    return NULL;
}

static wf_error *connect_steps(wf_plan *plan) {
    const wf_step_list *run = &plan->stages[WF_STAGE_RUN];
    for (size_t r = 0; r < run->count; r++) {
        wf_step *step = &plan->steps[run->items[r]];
        WF_TRY(WF_ARENA_NEW(&plan->program.arena, &step->readers.items, step->node->uses));
        for (size_t i = 0; i < step->node->input_count; i++) {
            wf_step *producer = &plan->steps[step->node->inputs[i].node->index];
            if (producer->stage == WF_STAGE_RUN) {
                list_add(&producer->readers, run->items[r]);
                step->waits_for++;
            }
        }
    }
    return NULL;
}

static void list_commits(wf_plan *plan, bool updating) {
    for (size_t i = 0; i < plan->program.node_count; i++) {
        const wf_op *op = plan->steps[i].node->op;
        if (op->commit && ((op->flags & WF_OP_UPDATES) != 0) == updating) {
            list_add(&plan->commits, i);
            plan->trains |= updating && !(op->flags & WF_OP_UPKEEP);
        }
    }
}

// Updates go last, so that other commits still read the state from before them.
static wf_error *order_commits(wf_plan *plan) {
    WF_TRY(WF_ARENA_NEW(&plan->program.arena, &plan->commits.items, plan->program.node_count));
    list_commits(plan, false);
    list_commits(plan, true);
    return NULL;
}

static wf_error *mark_wanted(wf_plan *plan, size_t quiet_fetches) {
    wf_program *program = &plan->program;
    WF_TRY(WF_ARENA_NEW(&program->arena, &plan->wanted, plan->value_count));
    for (size_t index = 0; index < program->node_count; index++)
        for (size_t i = 0; i < program->nodes[index]->input_count; i++)
            plan->wanted[wf_plan_value(plan, program->nodes[index]->inputs[i])] = true;
    for (size_t i = 0; i < program->fetch_count; i++)
        if (i >= quiet_fetches || !program->fetches[i].node->op->metric)
            plan->wanted[wf_plan_value(plan, program->fetches[i])] = true;
    return NULL;
}

// The choice rests on the stages and sizes of a draft, in which everything is on the host.
static wf_error *choose_gpus(wf_plan *plan, const wf_graph *graph, const wf_request *request) {
    WF_TRY(make_steps(plan, request));
    WF_TRY(mark_wanted(plan, request->quiet_fetches));
    WF_TRY(wf_estimate_sizes(plan));
    WF_TRY(wf_choose_gpus(plan, graph, request));
    *plan = (wf_plan){.program = plan->program};
    return NULL;
}

wf_error *wf_plan_build_program(wf_plan *plan, const wf_graph *graph, const wf_request *request) {
    wf_program *program = &plan->program;
    wf_builder builder;
    wf_builder_init(&builder, graph, program);
    builder.read_only = request->read_only;
    builder.has_gpus = request->gpus && request->gpus->present;
    builder.ranks = request->ranks;
    const wf_lowering lowering = {.feeds = request->feeds,
                                  .fetches = request->fetches,
                                  .feed_count = request->feed_count,
                                  .fetch_count = request->fetch_count,
                                  .is_row_wise = request->is_row_wise,
                                  .repeat = wf_emit_repeat,
                                  .all_rows = wf_emit_all_rows,
                                  .pooled = wf_emit_pooled,
                                  .gathered_fetches = request->gathered_fetches};
    wf_lower(&builder, &lowering);
    for (size_t i = 0; i < program->fetch_count && !builder.error; i++) {
        builder.origin = request->fetches[i].node;
        program->fetches[i] = wf_snapshot(&builder, program->fetches[i]);
    }
    wf_optimize(&builder);
    if (request->ranks > 1)
        wf_order_exchanges(&builder);
    if (builder.has_gpus && !builder.error)
        builder.error = choose_gpus(plan, graph, request);
    wf_specialize(&builder);
    if (builder.has_gpus && !builder.error)
        wf_insert_copies(&builder);
    return wf_builder_finish(&builder);
}

static wf_error *fill_plan(wf_plan *plan, const wf_graph *graph, const wf_request *request) {
    WF_TRY(wf_plan_build_program(plan, graph, request));
    WF_TRY(check_program(graph, request, &plan->program));
    WF_TRY(make_steps(plan, request));
    WF_TRY(list_gpu_steps(plan));
    WF_TRY(connect_steps(plan));
    WF_TRY(order_commits(plan));
    WF_TRY(mark_wanted(plan, request->quiet_fetches));
    if (request->read_only)
        WF_TRY(wf_constants_create(&plan->constants));
    WF_TRY(wf_place(plan, request));
    return wf_plan_memory(plan);
}

wf_error *wf_plan_create(const wf_graph *graph, const wf_request *request, wf_plan **plan) {
    WF_USE_EXACT_FLOATS();
    WF_TRY(WF_NEW(plan, 1));
    wf_error *error = fill_plan(*plan, graph, request);
    if (error) {
        wf_plan_free(*plan);
        *plan = NULL;
    }
    return error;
}

void wf_plan_free(wf_plan *plan) {
    if (!plan)
        return;
    wf_constants_free(plan->constants);
    wf_program_free(&plan->program);
    wf_free(plan);
}
