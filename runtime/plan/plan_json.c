// A report on plans as JSON. Its numbers are all whole, and so the same in any locale.

#include "runtime/plan/plan_report.h"

static void put_whole(wf_text *out, const char *key, double number) {
    wf_json_put_key(out, key);
    wf_text_format(out, "%.0f", number);
}

static void put_nanoseconds(wf_text *out, const char *key, double seconds) {
    put_whole(out, key, seconds * 1e9);
}

static void put_homes(const wf_plan_report *report, wf_text *out) {
    wf_json_put(out, "numa_nodes", "[");
    for (size_t home = 0; home < report->seating.homes.count; home++) {
        wf_json_put(out, NULL, "{");
        wf_json_put_text(out, "device", wf_report_device(report, (int)home).text);
        wf_json_put_count(out, "threads", wf_seating_threads_at(&report->seating, home));
        wf_text_append(out, "}");
    }
    wf_text_append(out, "]");
}

static void put_gpus(const wf_gpus *gpus, wf_text *out) {
    wf_json_put(out, "gpus", "[");
    for (int gpu = 0; gpu < WF_MOST_GPUS; gpu++) {
        const wf_gpu_facts *facts = &gpus->facts[gpu];
        if (!wf_has_bit(gpus->present, (size_t)gpu))
            continue;
        wf_json_put(out, NULL, "{");
        wf_json_put_text(out, "device", wf_device_text((wf_device){WF_DEVICE_CUDA, gpu}).text);
        wf_json_put_text(out, "name", facts->name);
        wf_json_put_count(out, "memory", facts->free_bytes);
        put_whole(out, "flops", facts->flops);
        put_whole(out, "bandwidth", facts->memory_bytes);
        put_whole(out, "link", facts->transfer_bytes);
        wf_text_append(out, "}");
    }
    wf_text_append(out, "]");
}

static void put_partitions(const wf_plan_report *report, const wf_reported_state *state,
                           wf_text *out) {
    wf_json_put(out, "partitions", "{");
    for (size_t home = 0; state->is_dealt && home < report->seating.homes.count; home++)
        wf_json_put_count(out, wf_report_device(report, (int)home).text, state->partitions[home]);
    wf_text_append(out, "}");
}

static void put_states(const wf_plan_report *report, bool tables, wf_text *out) {
    wf_json_put(out, tables ? "tables" : "variables", "[");
    for (size_t i = 0; i < report->graph->node_count; i++) {
        wf_reported_state state;
        if (!wf_report_state(report, report->graph->nodes[i], &state) || state.is_table != tables)
            continue;
        wf_json_put(out, NULL, "{");
        wf_json_put_text(out, "name", report->graph->nodes[i]->name);
        wf_json_put_text(out, "device", state.device.text);
        wf_json_put_count(out, "bytes", state.footprint.bytes);
        if (tables) {
            wf_json_put_count(out, "bytes_per_id", state.footprint.id_bytes);
            wf_json_put_count(out, "max_bytes", state.footprint.most_bytes);
            put_partitions(report, &state, out);
            wf_json_put_bool(out, "too_large", state.too_large_for != WF_HOST);
        }
        wf_text_append(out, "}");
    }
    wf_text_append(out, "]");
}

static void put_links(const wf_node *node, wf_text *out) {
    wf_json_put_text(out, "updates", wf_report_target(node));
    wf_json_put(out, "fused", "[");
    for (size_t i = 0; i < node->fused_count; i++)
        wf_json_put_text(out, NULL, node->fused[i]->name);
    wf_text_append(out, "]");
    wf_json_put(out, "inputs", "[");
    for (size_t i = 0; i < node->input_count; i++)
        wf_json_put_count(out, NULL, node->inputs[i].node->index);
    wf_text_append(out, "]");
}

static void put_step(const wf_plan_report *report, const wf_plan *plan, size_t index,
                     wf_text *out) {
    const wf_step *step = &plan->steps[index];
    const wf_step_estimate *estimate = &plan->estimate.steps[index];
    wf_json_put(out, NULL, "{");
    wf_json_put_text(out, "node", step->node->origin->name);
    wf_json_put_text(out, "op", step->node->op->name);
    wf_json_put_text(out, "phase", wf_phase_name(wf_node_phase(step->node)));
    wf_json_put_text(out, "stage", wf_stage_name(step->stage));
    put_links(step->node, out);
    wf_json_put_text(out, "device", wf_report_step_device(report, step).text);
    wf_json_put_text(out, "reason", wf_reason_name(estimate->reason));
    wf_json_put_text(out, "because", estimate->because ? estimate->because->name : NULL);
    put_whole(out, "flops", estimate->work.flops);
    put_whole(out, "bytes", estimate->work.bytes);
    put_nanoseconds(out, "ns", estimate->seconds);
    put_nanoseconds(out, "urgency_ns", step->urgency);
    wf_json_put_bool(out, "critical", estimate->is_critical);
    wf_text_append(out, "}");
}

static void put_plan(const wf_plan_report *report, const wf_reported_plan *reported, wf_text *out) {
    const wf_estimate *estimate = &reported->plan->estimate;
    wf_json_put(out, NULL, "{");
    wf_json_put_text(out, "name", reported->name);
    wf_json_put_count(out, "rows", (uint64_t)estimate->rows);
    wf_json_put_text(out, "rows_from", estimate->rows_from ? estimate->rows_from->name : NULL);
    put_whole(out, "flops", reported->work.flops);
    put_whole(out, "bytes", reported->work.bytes);
    put_nanoseconds(out, "critical_path_ns", estimate->path_seconds);
    put_nanoseconds(out, "updates_ns", estimate->commit_seconds);
    put_nanoseconds(out, "ahead_ns", reported->ahead_seconds);
    wf_json_put_count(out, "buffer_bytes", reported->buffer_bytes);
    wf_json_put_count(out, "unshared_buffer_bytes", reported->unshared_bytes);
    wf_json_put_count(out, "ahead_buffer_bytes", reported->ahead_bytes);
    wf_json_put_count(out, "uploads", reported->uploads.count);
    put_whole(out, "upload_bytes", reported->uploads.bytes);
    wf_json_put_count(out, "downloads", reported->downloads.count);
    put_whole(out, "download_bytes", reported->downloads.bytes);
    wf_json_put(out, "steps", "[");
    for (size_t i = 0; i < reported->plan->program.node_count; i++)
        put_step(report, reported->plan, i, out);
    wf_text_append(out, "]}");
}

void wf_plan_report_write_json(const wf_plan_report *report, wf_text *out) {
    wf_text_append(out, "{");
    put_homes(report, out);
    put_gpus(&report->gpus, out);
    put_states(report, true, out);
    put_states(report, false, out);
    wf_json_put(out, "plans", "[");
    for (size_t i = 0; i < report->plan_count; i++)
        put_plan(report, &report->plans[i], out);
    wf_text_append(out, "]}\n");
}
