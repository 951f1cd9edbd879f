#include "runtime/plan/plan_report.h"

#include <stdio.h>

#include "backends/cpu/table.h"
#include "runtime/gpu/transfer.h"

// Otherwise its outputs are the caller's, its state, or a view.
static bool fills_buffers(const wf_plan *plan, size_t index) {
    const wf_node *node = plan->steps[index].node;
    bool is_view =
        (node->op->flags & WF_OP_MAY_VIEW) && plan->estimate.steps[index].work.bytes == 0;
    bool is_state = node->op->state && node->input_count == 0;
    return plan->steps[index].stage != WF_STAGE_FED && !is_view && !is_state;
}

// `largest` has, for each storage, the largest value in it so far.
static void add_buffers(wf_reported_plan *reported, const wf_step *step, size_t *largest) {
    const wf_plan *plan = reported->plan;
    for (size_t value = step->first_value; value < step->first_value + step->node->output_count;
         value++) {
        size_t bytes = plan->estimate.sizes[value].bytes;
        size_t *held = &largest[plan->storage_of[value]];
        if (step->stage == WF_STAGE_AHEAD || step->stage == WF_STAGE_SOURCE) {
            reported->ahead_bytes += bytes;
            continue;
        }
        reported->unshared_bytes += bytes;
        reported->buffer_bytes += WF_MAX(bytes, *held) - *held;
        *held = WF_MAX(bytes, *held);
    }
}

static void add_copy(wf_reported_plan *reported, const wf_node *node, wf_work work) {
    wf_copied *copied = node->op == &wf_upload_op ? &reported->uploads : &reported->downloads;
    copied->count++;
    copied->bytes += work.bytes;
}

wf_error *wf_reported_plan_sum(wf_reported_plan *reported) {
    const wf_plan *plan = reported->plan;
    size_t *largest = NULL;
    WF_TRY(WF_NEW(&largest, plan->storage_count));
    for (size_t i = 0; i < plan->program.node_count; i++) {
        const wf_step_estimate *estimate = &plan->estimate.steps[i];
        if (fills_buffers(plan, i))
            add_buffers(reported, &plan->steps[i], largest);
        if (plan->steps[i].stage == WF_STAGE_FOLDED)
            continue;
        if (wf_is_transfer(plan->steps[i].node))
            add_copy(reported, plan->steps[i].node, estimate->work);
        reported->work.flops += estimate->work.flops;
        reported->work.bytes += estimate->work.bytes;
        reported->ahead_seconds += plan->steps[i].stage == WF_STAGE_AHEAD ? estimate->seconds : 0;
    }
    wf_free(largest);
    return NULL;
}

static void deal_partitions(size_t homes, wf_reported_state *state) {
    size_t count = state->footprint.shards ? WF_MAX(state->footprint.shards, homes) : WF_PARTITIONS;
    for (size_t home = 0; home < homes; home++)
        state->partitions[home] =
            wf_home_start(home + 1, count, homes) - wf_home_start(home, count, homes);
}

wf_error *wf_plan_report_find_state(wf_plan_report *report, wf_arena *arena) {
    WF_TRY(WF_ARENA_NEW(arena, &report->state_gpus, report->graph->node_count));
    for (size_t p = report->plan_count; p-- > 0;) {
        const wf_plan *plan = report->plans[p].plan;
        for (size_t i = 0; i < plan->on_gpus.count; i++) {
            const wf_node *node = plan->steps[plan->on_gpus.items[i]].node;
            if (node->op->state)
                report->state_gpus[node->origin->index] = node->placed;
        }
    }
    return NULL;
}

bool wf_report_state(const wf_plan_report *report, const wf_node *node, wf_reported_state *state) {
    if (report->read_only || !node->op->state || !node->op->state->footprint)
        return false;
    // Memory goes to its device even if no thread does.
    wf_device device = report->state_gpus[node->index];
    bool is_on_gpu = device.kind == WF_DEVICE_CUDA;
    device = is_on_gpu ? device : wf_node_device(node, report->override, true);
    bool is_pinned = is_on_gpu || (device.kind == WF_DEVICE_CPU && device.unit != WF_ANY_UNIT);
    unsigned full = report->gpus.tables ? report->gpus.tables[node->index].too_large : 0;
    *state = (wf_reported_state){.footprint = node->op->state->footprint(node),
                                 .is_table = node->outputs[0].type.kind == WF_TABLE,
                                 .too_large_for = full ? __builtin_ctz(full) : WF_HOST,
                                 .device = is_pinned ? wf_device_text(device)
                                                     : wf_report_device(report, WF_NO_HOME)};
    state->is_dealt = state->is_table && !is_pinned && report->seating.homes.count > 1;
    if (state->is_dealt)
        deal_partitions(report->seating.homes.count, state);
    return true;
}

// A lone thread is the caller, which runs wherever the system puts it.
wf_phrase wf_report_device(const wf_plan_report *report, int home) {
    const wf_homes *homes = &report->seating.homes;
    if (wf_seating_threads(&report->seating) == 1 || (home == WF_NO_HOME && homes->count > 1))
        return report->gpus.present ? (wf_phrase){"cpu"} : (wf_phrase){"any"};
    return wf_device_text((wf_device){WF_DEVICE_CPU, homes->nodes[WF_MAX(home, 0)]});
}

wf_phrase wf_report_step_device(const wf_plan_report *report, const wf_step *step) {
    return wf_node_gpu(step->node) == WF_HOST ? wf_report_device(report, step->home)
                                              : wf_device_text(step->node->placed);
}

const char *wf_stage_name(wf_stage stage) {
    static const char *const names[] = {[WF_STAGE_FOLDED] = "once",
                                        [WF_STAGE_SOURCE] = "source",
                                        [WF_STAGE_AHEAD] = "ahead",
                                        [WF_STAGE_FED] = "fed",
                                        [WF_STAGE_RUN] = "run"};
    return names[stage];
}

static const struct {
    const char *name, *words; // Any node that is the cause follows the words.
} reasons[] = {
    [WF_FREE] = {"free", "no neighbour is placed"},
    [WF_FREE_CHEAPER] = {"cheaper_free", "no gain beside"},
    [WF_FREE_SPREAD] = {"spread", "all NUMA nodes hold rows of"},
    [WF_NOT_IN_RUN] = {"outside_run", NULL},
    [WF_ONLY_HOME] = {"only_node", "one NUMA node"},
    [WF_UNSEATED] = {"no_worker", "no worker is on the device of"},
    [WF_PINNED] = {"pinned", "pinned by"},
    [WF_WITH_STATE] = {"with_state", "follows the pinned"},
    [WF_BESIDE] = {"beside", "cheaper beside"},
    [WF_OVERRIDDEN] = {"session_device", "the session's device"},
    [WF_IN_PLACE] = {"in_place", "works in place on"},
    [WF_NO_KERNEL] = {"no_kernel", "no GPU kernel"},
    [WF_HELD] = {"held", "kept on the host by"},
    [WF_TOO_LARGE] = {"too_large", "the GPU has no room for"},
    [WF_QUICKER] = {"quicker", "quicker there"},
    [WF_FEWER_COPIES] = {"fewer_copies", "follows its neighbours"},
    [WF_COPY] = {"copy", "read on another device"},
};

static const char *const words_outside_run[] = {[WF_STAGE_FOLDED] = "constant",
                                                [WF_STAGE_SOURCE] = "a source's batch",
                                                [WF_STAGE_AHEAD] = "left to an idle thread",
                                                [WF_STAGE_FED] = "the caller's value"};

const char *wf_reason_name(wf_reason reason) {
    return reasons[reason].name;
}

wf_phrase wf_report_reason(const wf_plan *plan, size_t step) {
    const wf_step_estimate *estimate = &plan->estimate.steps[step];
    const char *words = estimate->reason == WF_NOT_IN_RUN
                            ? words_outside_run[plan->steps[step].stage]
                            : reasons[estimate->reason].words;
    wf_phrase phrase;
    (void)snprintf(phrase.text, sizeof phrase.text, "%s%s%.200s", words,
                   estimate->because ? " " : "", estimate->because ? estimate->because->name : "");
    return phrase;
}

const char *wf_report_target(const wf_node *node) {
    return node->op->flags & WF_OP_UPDATES ? node->inputs[0].node->origin->name : NULL;
}
