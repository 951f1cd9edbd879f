#include "runtime/plan/cost.h"

#include <math.h>

// Round figures for a server of today. Those that concern several NUMA nodes are not measured.
static const struct {
    double thread_flops, thread_bytes; // a second
    double home_bytes;                 // a second, for all of a NUMA node's threads
    double link_bytes;                 // a second, between two NUMA nodes
    double item_seconds;
    double node_seconds;       // to start one
    double share_seconds;      // the least work for which a loop takes another thread
    double handover_seconds;   // to reach another thread
    double launch_seconds;     // to queue a node's work on a GPU
    double round_trip_seconds; // to hear from a GPU, and have it start again
    double gpu_item_bytes;     // what an item costs a GPU's memory
} model = {
    .thread_flops = 100e9,
    .thread_bytes = 25e9,
    .home_bytes = 150e9,
    .link_bytes = 30e9,
    .item_seconds = 8e-9,
    .node_seconds = 50e-9,
    .share_seconds = 5e-6,
    .handover_seconds = 2e-6,
    .launch_seconds = 4e-6,
    .round_trip_seconds = 30e-6,
    .gpu_item_bytes = 256,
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

double wf_gpu_work_seconds(wf_work work, const wf_gpu_facts *gpu) {
    double bytes = work.bytes + work.items * model.gpu_item_bytes;
    if (work.flops + bytes == 0)
        return model.node_seconds;
    return model.launch_seconds + fmax(work.flops / gpu->flops, bytes / gpu->memory_bytes);
}

double wf_upload_seconds(double bytes, const wf_gpu_facts *gpu) {
    return model.launch_seconds + bytes / gpu->transfer_bytes;
}

double wf_download_seconds(double bytes, const wf_gpu_facts *gpu) {
    return model.round_trip_seconds + bytes / gpu->transfer_bytes;
}
