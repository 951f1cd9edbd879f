// A profile's JSON, read into structs and checked. Findings, text, the page and comparisons are all
// made from this, so they work alike on a live profile and on a saved one.
//
// Members are named as in the JSON (docs/profiling.md). An absent figure is 0, and an absent text
// "".
#ifndef WF_REPORT_REPORT_H
#define WF_REPORT_REPORT_H

#include "base/json.h"
#include "base/map.h"
#include "base/memory.h"

enum { WF_PROFILE_FORMAT = 1 };

// A node, or all the nodes of an op.
typedef struct {
    const char *name, *op, *device, *fused_into;
    double nodes, calls, seconds, median_seconds, p99_seconds, queue_seconds, critical_seconds;
    double ahead_seconds, forward_seconds, backward_seconds, update_seconds;
    double flops, bytes, gflops, gb_per_s, buffer_bytes, state_bytes;
    double gpu_seconds, gpu_gflops, gpu_gb_per_s, copy_seconds, copied_bytes;
} wf_report_node;

typedef struct {
    const char *device, *name;
    double peak_gflops, peak_gb_per_s, gpu_seconds, copy_seconds, copied_bytes;
} wf_report_gpu;

typedef struct {
    const char *text;
} wf_report_finding;

typedef struct {
    const char *node;
    double wait_seconds, read_seconds, prepare_seconds, gpu_seconds;
} wf_report_source;

typedef struct {
    const char *name, *phase;
    double seconds;
} wf_report_link;

typedef struct {
    double thread, numa_node, busy_seconds, idle_seconds, busy_share;
} wf_report_worker;

typedef struct {
    const char *name;
    double rows, bytes, ids, distinct, distinct_share, misses, admissions, evictions;
} wf_report_table;

#define WF_REPORT_LIST(type)                                                                       \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                      \
        size_t count;                                                                              \
    }
typedef WF_REPORT_LIST(wf_report_node) wf_report_nodes;

typedef struct {
    const char *graph;
    double steps, rows, seconds, threads;
    struct {
        const char *kernels;
        double peak_gflops, peak_gb_per_s;
    } machine;
    struct {
        double worker_seconds, nodes, input_wait, idle, between_runs, gpu_wait, unaccounted;
    } time;
    struct {
        double wait_seconds;
        WF_REPORT_LIST(wf_report_source) sources;
    } input;
    struct {
        double seconds, run_seconds, work_seconds;
        WF_REPORT_LIST(wf_report_link) nodes;
    } critical_path;
    struct {
        double numa_bytes, device_bytes;
    } transfers;
    struct {
        double rank, size, sent_bytes;
    } group;
    WF_REPORT_LIST(wf_report_finding) findings;
    wf_report_nodes nodes, ops; // the slowest first
    WF_REPORT_LIST(wf_report_worker) workers;
    WF_REPORT_LIST(wf_report_gpu) gpus;
    WF_REPORT_LIST(wf_report_table) tables;

    double node_seconds;     // the sum over `nodes`
    double gpu_seconds;      // likewise, of wf_report_gpu_time
    wf_report_nodes on_gpus; // copies of the nodes that used one, the slowest there first
    wf_map by_name;          // of `nodes`
    wf_arena memory;
} wf_report;

// The report points into `json`. It is for wf_report_free, also after a failure.
wf_error *wf_report_read(const wf_json *json, wf_report *report);
void wf_report_free(wf_report *report);

// NULL if there is no such node.
const wf_report_node *wf_report_find(const wf_report *report, const char *name);

static inline double wf_report_gpu_time(const wf_report_node *node) {
    return node->gpu_seconds + node->copy_seconds;
}

// 0 if `whole` is.
static inline double wf_ratio(double part, double whole) {
    return whole > 0 ? part / whole : 0;
}

#endif
