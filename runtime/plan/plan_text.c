// A report on plans, for people.
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "runtime/gpu/transfer.h"
#include "runtime/plan/plan_report.h"

// With a decimal below 10, which is written by hand so that the locale has no say.
static wf_phrase scaled(double amount, double step, const char *const *units) {
    for (; amount >= 999.5 && units[1]; units++)
        amount /= step;
    wf_phrase phrase;
    long tenths = lround(fmin(amount, 10) * 10);
    if (tenths < 100 && tenths % 10)
        (void)snprintf(phrase.text, sizeof phrase.text, "%ld.%ld %s", tenths / 10, tenths % 10,
                       *units);
    else
        (void)snprintf(phrase.text, sizeof phrase.text, "%.0f %s", amount, *units);
    return phrase;
}

static wf_phrase size_text(double bytes) {
    return scaled(bytes, 1024, WF_NAMES("B", "KiB", "MiB", "GiB", "TiB"));
}

static wf_phrase time_text(double seconds) {
    return scaled(seconds * 1e9, 1000, WF_NAMES("ns", "us", "ms", "s"));
}

static wf_phrase flops_text(double flops) {
    return scaled(flops, 1000, WF_NAMES("flop", "kflop", "Mflop", "Gflop", "Tflop"));
}

static const char *plural(size_t count) {
    return count == 1 ? "" : "s";
}

// ---- The machine and the model

static void write_threads(const wf_plan_report *report, wf_text *out) {
    const wf_seating *seating = &report->seating;
    if (wf_seating_threads(seating) == 1) {
        wf_text_append(out, "threads: only the caller\n");
        return;
    }
    wf_text_append(out, "threads: ");
    for (size_t home = 0; home < seating->homes.count; home++)
        wf_text_format(out, "%s%zu on %s", home ? ", " : "", wf_seating_threads_at(seating, home),
                       wf_report_device(report, (int)home).text);
    wf_text_append(out, ", counting the caller\n");
}

static void write_gpus(const wf_gpus *gpus, wf_text *out) {
    for (int gpu = 0; gpu < WF_MOST_GPUS; gpu++) {
        const wf_gpu_facts *facts = &gpus->facts[gpu];
        if (wf_has_bit(gpus->present, (size_t)gpu))
            wf_text_format(out,
                           "cuda:%d (%s): %s free; a second, %s, %s in its memory and %s copied\n",
                           gpu, facts->name, size_text((double)facts->free_bytes).text,
                           flops_text(facts->flops).text, size_text(facts->memory_bytes).text,
                           size_text(facts->transfer_bytes).text);
    }
}

static void write_partitions(const wf_plan_report *report, const wf_reported_state *state,
                             wf_text *out) {
    wf_text_append(out, state->footprint.shards ? "; equal runs of rows:" : "; partitions:");
    for (size_t home = 0; home < report->seating.homes.count; home++)
        wf_text_format(out, "%s %zu on %s", home ? "," : "", state->partitions[home],
                       wf_report_device(report, (int)home).text);
}

static void write_table(const wf_plan_report *report, const char *name,
                        const wf_reported_state *state, wf_text *out) {
    const wf_footprint *size = &state->footprint;
    wf_text_format(out, "table %s: ", name);
    if (size->bytes)
        wf_text_format(out, "%s%s", size_text((double)size->bytes).text,
                       size->id_bytes ? " and " : "");
    if (size->id_bytes)
        wf_text_format(out, "up to %s an id", size_text((double)size->id_bytes).text);
    if (size->most_bytes)
        wf_text_format(out, ", within %s", size_text((double)size->most_bytes).text);
    if (state->is_dealt)
        write_partitions(report, state, out);
    else if (strcmp(state->device.text, "any") != 0)
        wf_text_format(out, "; all on %s", state->device.text);
    if (state->too_large_for != WF_HOST)
        wf_text_format(out, "; does not fit on cuda:%d", state->too_large_for);
    wf_text_append(out, "\n");
}

static void write_state(const wf_plan_report *report, wf_text *out) {
    size_t variables = 0;
    double bytes = 0;
    for (size_t i = 0; i < report->graph->node_count; i++) {
        wf_reported_state state;
        if (!wf_report_state(report, report->graph->nodes[i], &state))
            continue;
        if (state.is_table)
            write_table(report, report->graph->nodes[i]->name, &state, out);
        variables += !state.is_table;
        bytes += state.is_table ? 0 : (double)state.footprint.bytes;
    }
    if (variables)
        wf_text_format(out, "%zu variable%s: %s with any optimizer's state\n", variables,
                       plural(variables), size_text(bytes).text);
}

// ---- Plans

typedef struct {
    int node, op;
} widths;

static widths measure(const wf_plan *plan) {
    enum { WIDEST = 40 };
    size_t node = strlen("node");
    size_t op = strlen("op");
    for (size_t i = 0; i < plan->program.node_count; i++) {
        node = WF_MAX(node, strlen(plan->steps[i].node->origin->name));
        op = WF_MAX(op, strlen(plan->steps[i].node->op->name));
    }
    return (widths){(int)WF_MIN(node, WIDEST), (int)WF_MIN(op, WIDEST)};
}

#define STEP_ROW "%s %-*s  %-*s  %-8s  %7s  %-6s  %s"

// Within the run, its phase stands for the stage.
static void write_step(const wf_plan_report *report, const wf_plan *plan, size_t index, widths w,
                       wf_text *out) {
    const wf_step *step = &plan->steps[index];
    const wf_step_estimate *estimate = &plan->estimate.steps[index];
    const wf_node *node = step->node;
    bool in_run = step->stage == WF_STAGE_RUN;
    bool is_timed = step->stage != WF_STAGE_SOURCE && step->stage != WF_STAGE_FED;
    wf_text_format(out, STEP_ROW, estimate->is_critical ? "*" : " ", w.node, node->origin->name,
                   w.op, node->op->name,
                   in_run ? wf_phase_name(wf_node_phase(node)) : wf_stage_name(step->stage),
                   is_timed ? time_text(estimate->seconds).text : "",
                   wf_report_step_device(report, step).text, wf_report_reason(plan, index).text);
    if (wf_is_transfer(node))
        wf_text_format(out, "; copies %s", size_text(estimate->work.bytes).text);
    if (wf_report_target(node))
        wf_text_format(out, "; updates %s", wf_report_target(node));
    for (size_t i = 0; i < node->fused_count; i++)
        wf_text_format(out, "%s%s", i ? ", " : "; fused with ", node->fused[i]->name);
    wf_text_append(out, "\n");
}

static void write_totals(const wf_reported_plan *reported, wf_text *out) {
    const wf_estimate *estimate = &reported->plan->estimate;
    wf_text_format(out, "  work: %s and %s a run\n", flops_text(reported->work.flops).text,
                   size_text(reported->work.bytes).text);
    wf_text_format(out, "  time: %s on the critical path (*)",
                   time_text(estimate->path_seconds).text);
    if (reported->plan->updates)
        wf_text_format(out, ", then %s of updates", time_text(estimate->commit_seconds).text);
    if (reported->ahead_seconds > 0)
        wf_text_format(out, "; %s ahead", time_text(reported->ahead_seconds).text);
    wf_text_format(out, "\n  buffers: %s (%s before sharing)",
                   size_text((double)reported->buffer_bytes).text,
                   size_text((double)reported->unshared_bytes).text);
    if (reported->ahead_bytes)
        wf_text_format(out, ", and %s for each batch read ahead",
                       size_text((double)reported->ahead_bytes).text);
    wf_text_append(out, "\n");
    if (reported->plan->on_gpus.count)
        wf_text_format(out, "  copies: %zu to a GPU (%s) and %zu back (%s) a run\n",
                       reported->uploads.count, size_text(reported->uploads.bytes).text,
                       reported->downloads.count, size_text(reported->downloads.bytes).text);
}

static void write_plan(const wf_plan_report *report, const wf_reported_plan *reported,
                       wf_text *out) {
    const wf_plan *plan = reported->plan;
    const wf_node *source = plan->estimate.rows_from;
    size_t count = plan->program.node_count;
    wf_text_format(out, "\nplan for %s: %zu step%s, estimated at %" PRId64 " rows a batch (%s%s)\n",
                   wf_is_name(reported->name) ? reported->name : wf_quote(reported->name).text,
                   count, plural(count), plan->estimate.rows,
                   source ? "from " : "where shapes do not say", source ? source->name : "");
    write_totals(reported, out);
    widths w = measure(plan);
    wf_text_format(out, "\n" STEP_ROW "\n", " ", w.node, "node", w.op, "op", "stage", "time",
                   "where", "why");
    for (size_t i = 0; i < count; i++)
        write_step(report, plan, i, w, out);
}

void wf_plan_report_write_text(const wf_plan_report *report, wf_text *out) {
    write_threads(report, out);
    write_gpus(&report->gpus, out);
    wf_text_append(out, report->read_only ? "the model is read-only\n" : "");
    write_state(report, out);
    for (size_t i = 0; i < report->plan_count; i++)
        write_plan(report, &report->plans[i], out);
}
