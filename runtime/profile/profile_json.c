// Writing a profile's figures as JSON.
#include <string.h>

#include "report/report.h"
#include "runtime/profile/profile.h"
#include "runtime/ranks/group.h"

static void put_seconds(wf_text *out, const char *key, uint64_t nanoseconds) {
    wf_json_put_number(out, key, (double)nanoseconds * 1e-9);
}

static void put_ratio(wf_text *out, const char *key, double part, uint64_t whole) {
    wf_json_put_number(out, key, whole ? part / (double)whole : 0);
}

// ---- Nodes and ops

static uint64_t time_of(const wf_figures *figures) {
    uint64_t time = 0;
    for (size_t phase = 0; phase < WF_PHASES; phase++)
        time += figures->phases[phase];
    return time;
}

static void put_gpu_figures(wf_text *out, const wf_gpu_figures *figures) {
    put_seconds(out, "gpu_seconds", figures->kernels);
    put_ratio(out, "gpu_gflops", figures->flops, figures->kernels);
    put_ratio(out, "gpu_gb_per_s", figures->bytes, figures->kernels);
    put_seconds(out, "copy_seconds", figures->copies);
    wf_json_put_count(out, "copied_bytes", (uint64_t)figures->copied_bytes);
}

static void put_figures(wf_text *out, const wf_figures *figures, const wf_run_times *times,
                        size_t state_bytes) {
    wf_json_put_count(out, "calls", times->all.count);
    put_seconds(out, "seconds", time_of(figures));
    put_seconds(out, "ahead_seconds", figures->phases[WF_PHASE_AHEAD]);
    put_seconds(out, "forward_seconds", figures->phases[WF_PHASE_FORWARD]);
    put_seconds(out, "backward_seconds", figures->phases[WF_PHASE_BACKWARD]);
    put_seconds(out, "update_seconds", figures->phases[WF_PHASE_UPDATE]);
    put_seconds(out, "median_seconds", wf_histogram_quantile(&times->all, 0.5));
    put_seconds(out, "p99_seconds", wf_histogram_quantile(&times->all, 0.99));
    put_seconds(out, "queue_seconds", figures->queued);
    put_seconds(out, "critical_seconds", figures->critical);
    wf_json_put_number(out, "flops", figures->flops);
    wf_json_put_number(out, "bytes", figures->bytes);
    put_ratio(out, "gflops", figures->flops, time_of(figures));
    put_ratio(out, "gb_per_s", figures->bytes, time_of(figures));
    wf_json_put_count(out, "buffer_bytes", figures->buffer_bytes);
    wf_json_put_count(out, "state_bytes", state_bytes);
    put_gpu_figures(out, &figures->gpu);
}

static void put_links(wf_text *out, const wf_totals *totals, const wf_node_totals *own) {
    wf_json_put(out, "inputs", "[");
    for (size_t i = 0; i < own->producer_count; i++)
        if (totals->nodes[own->producers[i]->index])
            wf_json_put_text(out, NULL, own->producers[i]->name);
    wf_text_append(out, "]");
    wf_json_put(out, "fused", "[");
    for (const wf_node_totals *part = own->first_fused; part; part = part->next_fused)
        wf_json_put_text(out, NULL, part->node->name);
    wf_text_append(out, "]");
    if (own->fused_into)
        wf_json_put_text(out, "fused_into", own->fused_into->name);
}

static void put_node(wf_text *out, const wf_profile *profile, const wf_node_totals *own) {
    wf_json_put(out, NULL, "{");
    wf_json_put_text(out, "name", own->node->name);
    wf_json_put_text(out, "op", own->node->op->name);
    wf_json_put_text(out, "device",
                     own->gpu.kind == WF_DEVICE_CUDA ? wf_device_text(own->gpu).text : "cpu");
    put_links(out, &profile->totals, own);
    put_figures(out, &own->figures, &own->times, profile->states[own->node->index].bytes);
    wf_text_append(out, "}");
}

static void add_figures(wf_figures *sum, const wf_figures *figures) {
    for (size_t phase = 0; phase < WF_PHASES; phase++)
        sum->phases[phase] += figures->phases[phase];
    sum->queued += figures->queued;
    sum->critical += figures->critical;
    sum->flops += figures->flops;
    sum->bytes += figures->bytes;
    sum->buffer_bytes += figures->buffer_bytes;
    wf_gpu_figures_add(&sum->gpu, &figures->gpu);
}

// Looks backwards, so that all the nodes of an op make one pass between them.
static bool is_first_of_op(const wf_totals *totals, const wf_node_totals *own) {
    for (size_t i = own->node->index; i-- > 0;)
        if (totals->nodes[i] && totals->nodes[i]->op_times == own->op_times)
            return false;
    return true;
}

static void put_op(wf_text *out, const wf_profile *profile, const wf_node_totals *own) {
    if (!is_first_of_op(&profile->totals, own))
        return;
    wf_figures sum = {0};
    size_t count = 0, state_bytes = 0;
    for (size_t i = own->node->index; i < profile->totals.graph->node_count; i++) {
        const wf_node_totals *other = profile->totals.nodes[i];
        if (!other || other->op_times != own->op_times)
            continue;
        add_figures(&sum, &other->figures);
        state_bytes += profile->states[i].bytes;
        count++;
    }
    wf_json_put(out, NULL, "{");
    wf_json_put_text(out, "op", own->node->op->name);
    wf_json_put_count(out, "nodes", count);
    put_figures(out, &sum, own->op_times, state_bytes);
    wf_text_append(out, "}");
}

static void put_source(wf_text *out, const wf_profile *profile, const wf_node_totals *own) {
    (void)profile;
    if (!own->is_source)
        return;
    wf_json_put(out, NULL, "{");
    wf_json_put_text(out, "node", own->node->name);
    put_seconds(out, "wait_seconds", own->source.waited);
    put_seconds(out, "read_seconds", own->source.reading);
    put_seconds(out, "prepare_seconds", own->source.preparing);
    put_seconds(out, "gpu_seconds", own->source.on_gpus);
    wf_text_append(out, "}");
}

static void put_table(wf_text *out, const wf_profile *profile, const wf_node_totals *own) {
    if (!own->node->op->state || !own->node->op->state->health)
        return;
    wf_json_put(out, NULL, "{");
    wf_json_put_text(out, "name", own->node->name);
    wf_json_put_count(out, "rows", profile->states[own->node->index].rows);
    wf_json_put_count(out, "bytes", profile->states[own->node->index].bytes);
    wf_json_put_count(out, "ids", own->traffic.ids);
    wf_json_put_count(out, "distinct", own->traffic.distinct);
    put_ratio(out, "distinct_share", (double)own->traffic.distinct, own->traffic.ids);
    wf_json_put_count(out, "misses", own->traffic.misses);
    wf_json_put_count(out, "admissions", own->traffic.admissions);
    wf_json_put_count(out, "evictions", own->traffic.evictions);
    wf_text_append(out, "}");
}

static void put_each(wf_text *out, const char *key, const wf_profile *profile,
                     void (*put)(wf_text *, const wf_profile *, const wf_node_totals *)) {
    wf_json_put(out, key, "[");
    for (size_t i = 0; i < profile->totals.graph->node_count; i++)
        if (profile->totals.nodes[i])
            put(out, profile, profile->totals.nodes[i]);
    wf_text_append(out, "]");
}

// ---- Time

static uint64_t wall_time(const wf_profile *profile) {
    return profile->ended - profile->totals.began;
}

static void put_time(wf_text *out, const wf_profile *profile) {
    const wf_totals *totals = &profile->totals;
    size_t threads = wf_pool_threads(profile->session->pool);
    uint64_t all = threads * wall_time(profile) + totals->overlap;
    uint64_t nodes = 0, idle = totals->callers_idle;
    uint64_t input = totals->starved + totals->reading;
    uint64_t between = totals->between_runs + profile->ended - totals->run_end;
    for (size_t i = 0; i < totals->graph->node_count; i++)
        nodes += totals->nodes[i] ? time_of(&totals->nodes[i]->figures) : 0;
    for (size_t i = 1; i < threads; i++)
        idle += profile->idle[i];
    wf_json_put(out, "time", "{");
    put_seconds(out, "worker_seconds", all);
    put_seconds(out, "nodes", nodes);
    put_seconds(out, "input_wait", input);
    put_seconds(out, "idle", idle);
    put_seconds(out, "between_runs", between);
    put_seconds(out, "gpu_wait", totals->gpu_wait);
    wf_json_put_number(out, "unaccounted",
                       (double)(int64_t)(all - nodes - input - idle - between - totals->gpu_wait) *
                           1e-9);
    wf_text_append(out, "}");
}

static void put_input(wf_text *out, const wf_profile *profile) {
    uint64_t waited = 0;
    for (size_t i = 0; i < profile->totals.graph->node_count; i++)
        waited += profile->totals.nodes[i] ? profile->totals.nodes[i]->source.waited : 0;
    wf_json_put(out, "input", "{");
    put_seconds(out, "wait_seconds", waited);
    put_each(out, "sources", profile, put_source);
    wf_text_append(out, "}");
}

static void put_workers(wf_text *out, const wf_profile *profile) {
    const wf_totals *totals = &profile->totals;
    const wf_seating *seating = wf_pool_seating(profile->session->pool);
    wf_json_put(out, "workers", "[");
    for (size_t i = 0; i < wf_seating_threads(seating); i++) {
        wf_json_put(out, NULL, "{");
        wf_json_put_count(out, "thread", i);
        wf_json_put_count(out, "numa_node",
                          (uint64_t)seating->homes.nodes[wf_seating_home_of_thread(seating, i)]);
        put_seconds(out, "busy_seconds", totals->busy[i]);
        put_seconds(out, "idle_seconds",
                    i ? profile->idle[i] : totals->callers_idle + totals->starved);
        put_ratio(out, "busy_share", (double)totals->busy[i],
                  wall_time(profile) + (i ? 0 : totals->overlap));
        wf_text_append(out, "}");
    }
    wf_text_append(out, "]");
}

static void put_gpus(wf_text *out, const wf_profile *profile) {
    const wf_gpus *gpus = &profile->session->gpus;
    wf_json_put(out, "gpus", "[");
    for (int gpu = 0; gpu < WF_MOST_GPUS; gpu++) {
        if (!wf_has_bit(gpus->present, (size_t)gpu))
            continue;
        wf_json_put(out, NULL, "{");
        wf_json_put_text(out, "device", wf_device_text((wf_device){WF_DEVICE_CUDA, gpu}).text);
        wf_json_put_text(out, "name", gpus->facts[gpu].name);
        wf_json_put_number(out, "peak_gflops", gpus->facts[gpu].flops * 1e-9);
        wf_json_put_number(out, "peak_gb_per_s", gpus->facts[gpu].memory_bytes * 1e-9);
        put_gpu_figures(out, &profile->totals.gpus[gpu]);
        wf_text_append(out, "}");
    }
    wf_text_append(out, "]");
}

static void put_transfers(wf_text *out, const wf_totals *totals) {
    double copied = 0;
    for (size_t gpu = 0; gpu < WF_MOST_GPUS; gpu++)
        copied += totals->gpus[gpu].copied_bytes;
    wf_json_put(out, "transfers", "{");
    wf_json_put_count(out, "numa_bytes", (uint64_t)totals->far_bytes);
    wf_json_put_count(out, "device_bytes", (uint64_t)copied);
    wf_text_append(out, "}");
}

static void put_group(wf_text *out, const wf_profile *profile) {
    const wf_group *group = profile->session->env.group;
    if (!group)
        return;
    wf_json_put(out, "group", "{");
    wf_json_put_count(out, "rank", wf_group_rank(group));
    wf_json_put_count(out, "size", wf_group_size(group));
    wf_json_put_count(out, "sent_bytes", profile->sent_last - profile->sent_first);
    wf_text_append(out, "}");
}

static void put_critical_path(wf_text *out, const wf_totals *totals) {
    const wf_activities *path = &totals->timeline.path;
    wf_json_put(out, "critical_path", "{");
    put_seconds(out, "seconds", totals->critical);
    put_seconds(out, "run_seconds", totals->running);
    put_seconds(out, "work_seconds", totals->work);
    wf_json_put(out, "nodes", "[");
    for (size_t i = 0; i < path->count; i++) {
        wf_json_put(out, NULL, "{");
        wf_json_put_text(out, "name", path->items[i].node->name);
        wf_json_put_text(out, "phase", path->items[i].phase);
        put_seconds(out, "seconds", wf_interval_length(path->items[i].when));
        wf_text_append(out, "}");
    }
    wf_text_append(out, "]}");
}

static void put_span(wf_text *out, const wf_activity *span, uint64_t origin) {
    wf_json_put(out, NULL, "{");
    wf_json_put_text(out, "name", span->node->name);
    wf_json_put_text(out, "phase", span->phase);
    wf_json_put_key(out, "track");
    if (span->gpu.kind == WF_DEVICE_CUDA) // Later batches have queues of their own.
        wf_text_format(out, "\"%s%s\"", wf_device_text(span->gpu).text,
                       strcmp(span->phase, "ahead") == 0 ? " ahead" : "");
    else if (span->thread == WF_SOURCE_THREAD) // A node's name needs no escaping.
        wf_text_format(out, "\"source %s\"", span->node->name);
    else
        wf_text_format(out, "\"worker %d\"", span->thread);
    put_seconds(out, "begin", span->when.begin - origin);
    put_seconds(out, "end", span->when.end - origin);
    wf_text_append(out, "}");
}

static void put_timeline(wf_text *out, const wf_timeline *timeline) {
    wf_json_put(out, "timeline", "{");
    wf_json_put_count(out, "step", timeline->step);
    put_seconds(out, "seconds", wf_interval_length(timeline->when));
    wf_json_put(out, "spans", "[");
    for (size_t i = 0; i < timeline->spans.count; i++)
        put_span(out, &timeline->spans.items[i], timeline->when.begin);
    wf_text_append(out, "]}");
}

// ---- The whole

static void put_machine(wf_text *out, const wf_profile *profile) {
    const wf_homes *homes = &wf_pool_seating(profile->session->pool)->homes;
    wf_json_put(out, "machine", "{");
    wf_json_put_text(out, "kernels", profile->session->env.cpu->name);
    wf_json_put(out, "numa_nodes", "[");
    for (size_t i = 0; i < homes->count; i++)
        wf_json_put_count(out, NULL, (uint64_t)homes->nodes[i]);
    wf_text_append(out, "]");
    wf_json_put_number(out, "peak_gflops", profile->peak.flops * 1e-9);
    wf_json_put_number(out, "peak_gb_per_s", profile->peak.bytes * 1e-9);
    wf_text_append(out, "}");
}

void wf_profile_write(const wf_profile *profile, wf_text *out) {
    const wf_totals *totals = &profile->totals;
    wf_json_put(out, NULL, "{");
    wf_json_put_count(out, "weft_profile", WF_PROFILE_FORMAT);
    wf_json_put_text(out, "graph", totals->graph->file);
    wf_json_put_count(out, "steps", totals->steps);
    wf_json_put_count(out, "rows", totals->rows);
    put_seconds(out, "seconds", wall_time(profile));
    wf_json_put_count(out, "threads", wf_pool_threads(profile->session->pool));
    put_machine(out, profile);
    wf_json_put(out, "findings", "[]");
    put_time(out, profile);
    put_input(out, profile);
    put_each(out, "nodes", profile, put_node);
    put_each(out, "ops", profile, put_op);
    put_critical_path(out, totals);
    put_workers(out, profile);
    put_gpus(out, profile);
    put_transfers(out, totals);
    put_group(out, profile);
    put_each(out, "tables", profile, put_table);
    put_timeline(out, &totals->timeline);
    wf_text_append(out, "}");
}
