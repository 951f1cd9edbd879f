// The cost model: how long work takes, and moving its data. It only has to rank choices.
#ifndef WF_RUNTIME_COST_H
#define WF_RUNTIME_COST_H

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

#endif
