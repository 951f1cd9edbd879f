// The part of a machine that this process may use.
#ifndef WF_RUNTIME_THREADS_TOPOLOGY_H
#define WF_RUNTIME_THREADS_TOPOLOGY_H

#include <sched.h>

#include "base/error.h"
#include "base/homes.h"

typedef struct {
    int number; // the system's, as in `cpu:N`
    size_t cores;
    cpu_set_t cpus;
} wf_numa_node;

typedef struct {
    size_t cores; // within the process's CPU affinity and its cgroup's quota
    size_t node_count;
    wf_numa_node nodes[WF_MOST_HOMES]; // those with a core to use, ascending
    bool binds;                        // as in wf_homes
} wf_topology;

// Where hwloc cannot tell, every allowed CPU counts as a core of one NUMA node.
wf_topology wf_topology_detect(void);

// Whether this machine has more than one node. It is much quicker to ask than hwloc is.
bool wf_machine_is_numa(void);

// Another machine: an hwloc XML file, or a synthetic description such as "numa:2 core:8 pu:2".
wf_error *wf_topology_describe(const char *description, wf_topology *topology);

// Fails unless the topology has the node with this number.
wf_error *wf_topology_find_node(const wf_topology *topology, int number, size_t *index);

#endif
