#include "api/tally.h"

#include <math.h>

#include "base/float_mode.h"

static wf_error *check_metric(wf_port metric) {
    const wf_type *type = wf_port_type(metric);
    if (type->kind == WF_DENSE && type->dtype <= WF_INT64)
        return NULL;
    return wf_node_blame(metric.node,
                         wf_fail(WF_BAD_GRAPH, "it is in \"metrics\", but is %s and not a number",
                                 wf_type_text(type).text));
}

wf_error *wf_tally_init(wf_tally *tally, const wf_collection *metrics, wf_arena *memory) {
    *tally = (wf_tally){.ports = metrics->ports, .count = metrics->references.count};
    for (size_t i = 0; i < tally->count; i++)
        WF_TRY(check_metric(tally->ports[i]));
    WF_TRY(WF_ARENA_NEW(memory, &tally->sums, tally->count));
    return WF_ARENA_NEW(memory, &tally->values, tally->count);
}

wf_error *wf_tally_restart(wf_tally *tally, const wf_call *call) {
    const wf_program *program = &call->plan->program;
    for (size_t i = 0; i < program->node_count; i++)
        if (program->nodes[i]->op->metric)
            WF_TRY(wf_context_restart_local(call->context, program->nodes[i]->origin));
    for (size_t i = 0; i < tally->count; i++)
        tally->sums[i] = 0;
    tally->weight = 0;
    return NULL;
}

static double mean(const wf_value *value) {
    size_t count = wf_value_count(value);
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += value->type.dtype == WF_FLOAT32 ? ((const float *)value->data)[i]
                                               : (double)wf_integer_at(value, i);
    return count ? sum / (double)count : 0;
}

void wf_tally_add(wf_tally *tally, const wf_call *call) {
    WF_USE_EXACT_FLOATS();
    double weight = wf_call_reads_data(call) ? (double)call->all_rows : 1;
    for (size_t i = 0; i < tally->count; i++)
        if (!tally->ports[i].node->op->metric)
            tally->sums[i] += weight * mean(wf_call_result(call, i));
    tally->weight += weight;
}

void wf_tally_measure(const wf_tally *tally, const wf_context *context) {
    WF_USE_EXACT_FLOATS();
    for (size_t i = 0; i < tally->count; i++) {
        const wf_node *node = tally->ports[i].node;
        double average = tally->weight > 0 ? tally->sums[i] / tally->weight : NAN;
        tally->values[i] =
            node->op->metric ? node->op->metric(context->locals[node->index]) : average;
    }
}
