// The cost model: how long work takes, and moving its data. It only has to rank choices.
#ifndef WF_RUNTIME_PLAN_COST_H
#define WF_RUNTIME_PLAN_COST_H

#include "backends/accelerator.h"
#include "graph/work.h"

// What a node may run on.
typedef struct {
    size_t threads;
    size_t homes; // over which those are spread
} wf_resources;

double wf_work_seconds(wf_work work, wf_resources resources);

// What it adds that so many bytes come from, or go to, another NUMA node.
double wf_crossing_seconds(double bytes);

// Giving a node to the workers of one home.
double wf_handover_seconds(void);

// A node on a GPU, with its launch. One that does no work, such as a view, launches nothing.
double wf_gpu_work_seconds(wf_work work, const wf_gpu_facts *gpu);

// A copy to a GPU, and one from it, for which the host must also wait until the queue is empty.
double wf_upload_seconds(double bytes, const wf_gpu_facts *gpu);
double wf_download_seconds(double bytes, const wf_gpu_facts *gpu);

#endif
