#include "runtime/threads/machine.h"

#include <string.h>

typedef struct {
    wf_topology topology; // has no nodes until something depends on them, since hwloc is slow
    uint32_t named;       // a bit for each of those that a device names
    wf_gpus *gpus;
} machine;

static const wf_topology *topology_of(machine *m) {
    if (m->topology.node_count == 0)
        m->topology = wf_topology_detect();
    return &m->topology;
}

static wf_error *check_device(machine *m, wf_device device) {
    if (device.kind == WF_DEVICE_CUDA)
        return wf_gpus_require(m->gpus, wf_device_gpu(device));
    if (device.unit == WF_ANY_UNIT)
        return NULL;
    size_t index = 0;
    WF_TRY(wf_topology_find_node(topology_of(m), device.unit, &index));
    m->named |= 1U << index;
    return NULL;
}

// Parts take their owner's device, so looking backwards blames the node that named it.
static wf_error *check_nodes(machine *m, const wf_graph *graph, bool read_only) {
    for (size_t i = graph->node_count; i-- > 0;) {
        const wf_node *node = graph->nodes[i];
        if (!read_only)
            WF_TRY(wf_node_blame(node, check_device(m, node->device)));
        WF_TRY(wf_node_blame(node, check_device(m, node->inference_device)));
    }
    return NULL;
}

static wf_error *check_override(machine *m, const char *text, wf_device *device) {
    WF_TRY(wf_device_parse_override(text, device));
    WF_TRY(check_device(m, *device));
    m->gpus->all_auto = strcmp(text, "auto") == 0;
    if (m->named) { // Everything is to run there, so the rest of the machine is of no use.
        wf_topology *topology = &m->topology;
        topology->nodes[0] = topology->nodes[__builtin_ctz(m->named)];
        topology->cores = WF_MIN(topology->cores, topology->nodes[0].cores);
        topology->node_count = m->named = 1;
    }
    return NULL;
}

wf_error *wf_machine_seat(const wf_graph *graph, const wf_machine_options *options, bool read_only,
                          wf_seating *seating, wf_gpus *gpus, wf_device *override) {
    machine m = {.gpus = gpus};
    *override = (wf_device){WF_DEVICE_AUTO, WF_ANY_UNIT};
    WF_TRY(wf_pool_check_threads(WF_MAX(options->threads, 1)));
    gpus->tf32 = options->tf32;
    if (options->gpu)
        WF_TRY(wf_gpus_describe(gpus, options->gpu));
    if (options->topology)
        WF_TRY(wf_topology_describe(options->topology, &m.topology));
    WF_TRY(options->device ? check_override(&m, options->device, override)
                           : check_nodes(&m, graph, read_only));
    size_t threads = options->threads;
    if (options->pool)
        *seating = *wf_pool_seating(options->pool);
    else if (m.topology.node_count == 0 && (threads == 1 || (threads && !wf_machine_is_numa())))
        *seating = wf_seating_plain(threads);
    else
        *seating = wf_seating_choose(
            topology_of(&m), threads ? threads : WF_MIN(topology_of(&m)->cores, WF_MOST_THREADS),
            m.named);
    return NULL;
}
