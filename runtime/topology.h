// The part of the machine that this process may use.
#ifndef WF_RUNTIME_TOPOLOGY_H
#define WF_RUNTIME_TOPOLOGY_H

#include <stddef.h>

typedef struct {
    size_t cores; // within the process's CPU affinity and its cgroup's quota
    size_t numa_nodes;
} wf_topology;

// Where hwloc cannot tell, every allowed CPU counts as a core of one NUMA node.
wf_topology wf_topology_detect(void);

// The CPUs' worth of time, rounded up, that the cgroup at `group` below the folder `root` and its
// ancestors allow; SIZE_MAX without a quota.
size_t wf_cgroup_cpu_quota(const char *root, const char *group);

#endif
