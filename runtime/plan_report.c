#include "runtime/plan_report.h"

#include <stdio.h>

#include "backends/cpu/table.h"
#include "runtime/placement.h"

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
        reported->work.flops += estimate->work.flops;
        reported->work.bytes += estimate->work.bytes;
        reported->ahead_seconds += plan->steps[i].stage == WF_STAGE_AHEAD ? estimate->seconds : 0;
    }
    wf_free(largest);
    return NULL;
}

bool wf_report_state(const wf_plan_report *report, const wf_node *node, wf_reported_state *state) {
    const wf_homes *homes = &report->seating.homes;
    if (!node->op->state || !node->op->state->footprint)
        return false;
    *state = (wf_reported_state){.footprint = node->op->state->footprint(node),
                                 .is_table = node->outputs[0].type.kind == WF_TABLE,
                                 .home = wf_pinned_home(node, report->override, homes)};
    for (size_t p = 0; state->is_table && p < WF_PARTITIONS; p++)
        state->partitions[state->home == WF_NO_HOME ? wf_home_of(p, WF_PARTITIONS, homes->count)
                                                    : (size_t)state->home]++;
    return true;
}

wf_phrase wf_report_device(const wf_plan_report *report, int home) {
    const wf_homes *homes = &report->seating.homes;
    if (home == WF_NO_HOME && homes->count > 1)
        return (wf_phrase){"any"};
    return wf_device_text((wf_device){WF_DEVICE_CPU, homes->nodes[WF_MAX(home, 0)]});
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
    [WF_FREE] = {"free", "free"},
    [WF_FREE_CHEAPER] = {"cheaper_free", "cheaper free than beside"},
    [WF_FREE_SPREAD] = {"spread", "spread with"},
    [WF_NOT_IN_RUN] = {"outside_run", "outside the run"},
    [WF_ONLY_HOME] = {"only_node", "the only NUMA node"},
    [WF_UNSEATED] = {"no_thread", "no thread is on the device of"},
    [WF_PINNED] = {"pinned", "the device of"},
    [WF_WITH_STATE] = {"with_state", "with"},
    [WF_BESIDE] = {"beside", "cheaper beside"},
};

const char *wf_reason_name(wf_reason reason) {
    return reasons[reason].name;
}

wf_phrase wf_report_reason(const wf_plan *plan, size_t step) {
    const wf_step_estimate *estimate = &plan->estimate.steps[step];
    wf_phrase phrase;
    (void)snprintf(phrase.text, sizeof phrase.text, "%s%s%.200s", reasons[estimate->reason].words,
                   estimate->because ? " " : "", estimate->because ? estimate->because->name : "");
    return phrase;
}
