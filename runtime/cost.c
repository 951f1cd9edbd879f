#include "runtime/cost.h"

#include <math.h>

// Round figures for a server of today. Those that concern several NUMA nodes are not measured.
static const struct {
    double thread_flops, thread_bytes; // a second
    double home_bytes;                 // a second, for all of a NUMA node's threads
    double link_bytes;                 // a second, between two NUMA nodes
    double item_seconds;
    double node_seconds;     // to start one
    double share_seconds;    // the least work for which a loop takes another thread
    double handover_seconds; // to reach another thread
} model = {
    .thread_flops = 100e9,
    .thread_bytes = 25e9,
    .home_bytes = 150e9,
    .link_bytes = 30e9,
    .item_seconds = 8e-9,
    .node_seconds = 50e-9,
    .share_seconds = 5e-6,
    .handover_seconds = 2e-6,
};

double wf_work_seconds(wf_work work, wf_resources resources) {
    double alone = fmax(work.flops / model.thread_flops, work.bytes / model.thread_bytes) +
                   work.items * model.item_seconds;
    double threads = fmax(1, fmin((double)resources.threads, alone / model.share_seconds));
    double memory_bound = work.bytes / (model.home_bytes * (double)resources.homes);
    return model.node_seconds + fmax(alone / threads, memory_bound);
}

double wf_crossing_seconds(double bytes) {
    return bytes / model.link_bytes;
}

double wf_handover_seconds(void) {
    return model.handover_seconds;
}
