// What a profile keeps of a session's runs. Its size is bounded by the graph and the plans,
// whatever the number of runs. Times are in nanoseconds.
#ifndef WF_RUNTIME_PROFILE_TOTALS_H
#define WF_RUNTIME_PROFILE_TOTALS_H

#include "graph/graph.h"
#include "runtime/profile/timeline.h"

enum { WF_PHASE_AHEAD = WF_PHASE_UPDATE + 1, WF_PHASES };

// The time of a node or of an op in each run in which it ran.
typedef struct {
    bool ran; // these two are of the run in hand
    uint64_t now;
    wf_histogram all;
} wf_run_times;

// Work on GPUs, by their own timers.
typedef struct {
    uint64_t kernels, copies;
    double flops, bytes; // of the kernels
    double copied_bytes;
} wf_gpu_figures;

static inline void wf_gpu_figures_add(wf_gpu_figures *sum, const wf_gpu_figures *more) {
    *sum = (wf_gpu_figures){sum->kernels + more->kernels, sum->copies + more->copies,
                            sum->flops + more->flops, sum->bytes + more->bytes,
                            sum->copied_bytes + more->copied_bytes};
}

// What adds up over the nodes of one op.
typedef struct {
    uint64_t phases[WF_PHASES];
    uint64_t queued, critical;
    double flops, bytes; // on the host
    size_t buffer_bytes; // at most, in one run
    wf_gpu_figures gpu;
} wf_figures;

typedef struct {
    uint64_t waited, reading, preparing;
    uint64_t on_gpus; // preparing too
} wf_source_totals;

// Of one of the user's nodes.
typedef struct wf_node_totals {
    const wf_node *node;
    const wf_node **producers; // of its inputs, each once
    size_t producer_count;
    const wf_node *fused_into; // or NULL
    // The list of those fused into it, in the graph's order.
    struct wf_node_totals *first_fused, *next_fused;
    wf_device gpu; // the last that computed for it, or zeroed
    wf_run_times times;
    wf_run_times *op_times; // shared with the other nodes of its op
    wf_figures figures;
    size_t buffer_bytes_now;
    bool is_source;
    wf_source_totals source;
    wf_table_traffic traffic;
} wf_node_totals;

typedef struct {
    const wf_graph *graph;
    wf_arena arena;
    wf_map plans, ops;
    wf_node_totals **nodes; // for each of the graph's; NULL until a run uses it
    size_t *last_readers;   // likewise: the index of the last to list it among its producers
    uint64_t *busy;         // for each thread, readers included
    wf_timeline timeline;

    uint64_t began;
    uint64_t steps, rows;
    uint64_t run_end;      // the latest
    uint64_t between_runs; // up to `run_end`
    uint64_t overlap;      // the callers' time beyond that of one
    uint64_t starved;      // callers with nothing to do for want of a batch
    uint64_t reading;      // threads in a reader that is called within the run
    uint64_t callers_idle; // while other threads ran their nodes
    uint64_t critical, running, work;
    double far_bytes;
    wf_gpu_figures gpus[WF_MOST_GPUS];
    uint64_t gpu_wait; // threads blocked until a GPU was done
} wf_totals;

// After a failure it is still for wf_totals_free.
wf_error *wf_totals_init(wf_totals *totals, const wf_graph *graph, size_t threads);
void wf_totals_free(wf_totals *totals);

// The run began after `totals->began`.
wf_error *wf_totals_add(wf_totals *totals, const wf_run_record *record);

#endif
