// A report on plans as JSON. Its numbers are all whole, and so the same in any locale.
#include <inttypes.h>
#include <string.h>

#include "runtime/plan_report.h"

static void write_string(wf_text *out, const char *before, const char *text) {
    wf_text_append(out, before);
    if (text)
        wf_json_write_string(out, text, strlen(text));
    else
        wf_text_append(out, "null");
}

static void write_whole(wf_text *out, const char *key, double number) {
    wf_text_format(out, ", \"%s\": %.0f", key, number);
}

static void write_nanoseconds(wf_text *out, const char *key, double seconds) {
    write_whole(out, key, seconds * 1e9);
}

static void write_homes(const wf_plan_report *report, wf_text *out) {
    wf_text_append(out, "\"numa_nodes\": [");
    for (size_t home = 0; home < report->seating.homes.count; home++) {
        write_string(out, home ? ", {\"device\": " : "{\"device\": ",
                     wf_report_device(report, (int)home).text);
        wf_text_format(out, ", \"threads\": %zu}", wf_seating_threads_at(&report->seating, home));
    }
    wf_text_append(out, "]");
}

static void write_gpus(const wf_gpus *gpus, wf_text *out) {
    wf_text_append(out, ", \"gpus\": [");
    for (int gpu = 0; gpu < WF_MOST_GPUS; gpu++) {
        const wf_gpu_facts *facts = &gpus->facts[gpu];
        if (!wf_has_bit(gpus->present, (size_t)gpu))
            continue;
        write_string(out, gpu == wf_gpus_first(gpus) ? "{\"device\": " : ", {\"device\": ",
                     wf_device_text((wf_device){WF_DEVICE_CUDA, gpu}).text);
        write_string(out, ", \"name\": ", facts->name);
        write_whole(out, "memory", (double)facts->free_bytes);
        write_whole(out, "flops", facts->flops);
        write_whole(out, "bandwidth", facts->memory_bytes);
        write_whole(out, "link", facts->transfer_bytes);
        wf_text_append(out, "}");
    }
    wf_text_append(out, "]");
}

static void write_partitions(const wf_plan_report *report, const wf_reported_state *state,
                             wf_text *out) {
    wf_text_append(out, ", \"partitions\": {");
    for (size_t home = 0; state->is_dealt && home < report->seating.homes.count; home++) {
        write_string(out, home ? ", " : "", wf_report_device(report, (int)home).text);
        wf_text_format(out, ": %zu", state->partitions[home]);
    }
    wf_text_append(out, "}");
}

static void write_states(const wf_plan_report *report, bool tables, wf_text *out) {
    const char *separator = "";
    wf_text_format(out, ", \"%s\": [", tables ? "tables" : "variables");
    for (size_t i = 0; i < report->graph->node_count; i++) {
        wf_reported_state state;
        if (!wf_report_state(report, report->graph->nodes[i], &state) || state.is_table != tables)
            continue;
        wf_text_append(out, separator);
        write_string(out, "{\"name\": ", report->graph->nodes[i]->name);
        write_string(out, ", \"device\": ", state.device.text);
        write_whole(out, "bytes", (double)state.footprint.bytes);
        if (tables) {
            write_whole(out, "bytes_per_id", (double)state.footprint.id_bytes);
            write_whole(out, "max_bytes", (double)state.footprint.most_bytes);
            write_partitions(report, &state, out);
            wf_text_format(out, ", \"too_large\": %s",
                           state.too_large_for == WF_HOST ? "false" : "true");
        }
        wf_text_append(out, "}");
        separator = ", ";
    }
    wf_text_append(out, "]");
}

static void write_links(const wf_node *node, wf_text *out) {
    write_string(out, ", \"updates\": ", wf_report_target(node));
    wf_text_append(out, ", \"fused\": [");
    for (size_t i = 0; i < node->fused_count; i++)
        write_string(out, i ? ", " : "", node->fused[i]->name);
    wf_text_append(out, "], \"inputs\": [");
    for (size_t i = 0; i < node->input_count; i++)
        wf_text_format(out, "%s%zu", i ? ", " : "", node->inputs[i].node->index);
    wf_text_append(out, "]");
}

static void write_step(const wf_plan_report *report, const wf_plan *plan, size_t index,
                       wf_text *out) {
    const wf_step *step = &plan->steps[index];
    const wf_step_estimate *estimate = &plan->estimate.steps[index];
    write_string(out, index ? ", {\"node\": " : "{\"node\": ", step->node->origin->name);
    write_string(out, ", \"op\": ", step->node->op->name);
    write_string(out, ", \"phase\": ", wf_phase_name(wf_node_phase(step->node)));
    write_string(out, ", \"stage\": ", wf_stage_name(step->stage));
    write_links(step->node, out);
    write_string(out, ", \"device\": ", wf_report_step_device(report, step).text);
    write_string(out, ", \"reason\": ", wf_reason_name(estimate->reason));
    write_string(out, ", \"because\": ", estimate->because ? estimate->because->name : NULL);
    write_whole(out, "flops", estimate->work.flops);
    write_whole(out, "bytes", estimate->work.bytes);
    write_nanoseconds(out, "ns", estimate->seconds);
    write_nanoseconds(out, "urgency_ns", step->urgency);
    wf_text_format(out, ", \"critical\": %s}", estimate->is_critical ? "true" : "false");
}

static void write_plan(const wf_plan_report *report, const wf_reported_plan *reported,
                       wf_text *out) {
    const wf_estimate *estimate = &reported->plan->estimate;
    write_string(out, "{\"name\": ", reported->name);
    wf_text_format(out, ", \"rows\": %" PRId64, estimate->rows);
    write_string(out, ", \"rows_from\": ", estimate->rows_from ? estimate->rows_from->name : NULL);
    write_whole(out, "flops", reported->work.flops);
    write_whole(out, "bytes", reported->work.bytes);
    write_nanoseconds(out, "critical_path_ns", estimate->path_seconds);
    write_nanoseconds(out, "updates_ns", estimate->commit_seconds);
    write_nanoseconds(out, "ahead_ns", reported->ahead_seconds);
    write_whole(out, "buffer_bytes", (double)reported->buffer_bytes);
    write_whole(out, "unshared_buffer_bytes", (double)reported->unshared_bytes);
    write_whole(out, "ahead_buffer_bytes", (double)reported->ahead_bytes);
    write_whole(out, "uploads", (double)reported->uploads.count);
    write_whole(out, "upload_bytes", reported->uploads.bytes);
    write_whole(out, "downloads", (double)reported->downloads.count);
    write_whole(out, "download_bytes", reported->downloads.bytes);
    wf_text_append(out, ", \"steps\": [");
    for (size_t i = 0; i < reported->plan->program.node_count; i++)
        write_step(report, reported->plan, i, out);
    wf_text_append(out, "]}");
}

void wf_plan_report_write_json(const wf_plan_report *report, wf_text *out) {
    wf_text_append(out, "{");
    write_homes(report, out);
    write_gpus(&report->gpus, out);
    write_states(report, true, out);
    write_states(report, false, out);
    wf_text_append(out, ", \"plans\": [");
    for (size_t i = 0; i < report->plan_count; i++) {
        wf_text_append(out, i ? ", " : "");
        write_plan(report, &report->plans[i], out);
    }
    wf_text_append(out, "]}\n");
}
