#include "runtime/topology.h"

#include <hwloc.h>
#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

enum { MOST_FILE_BYTES = 1 << 20 };

// The text of a small system file, for wf_free, or NULL.
static char *read_if_present(const char *folder, const char *name) {
    char path[PATH_MAX + 32];
    char *text = NULL;
    size_t size = 0;
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    wf_error_free(wf_file_read(path, MOST_FILE_BYTES, &text, &size));
    return text;
}

// Version 2 has "QUOTA PERIOD" in one file and version 1 a file for each. No quota is "max" or -1.
static size_t quota_in(const char *folder) {
    char *both = read_if_present(folder, "cpu.max");
    char *quota_text = both ? both : read_if_present(folder, "cpu.cfs_quota_us");
    char *period_text = quota_text && !both ? read_if_present(folder, "cpu.cfs_period_us") : NULL;
    char *rest = NULL;
    long long quota = quota_text ? strtoll(quota_text, &rest, 10) : 0;
    long long period = quota > 0 ? strtoll(period_text ? period_text : rest, NULL, 10) : 0;
    wf_free(quota_text);
    wf_free(period_text);
    return period > 0 ? wf_divide_up((size_t)quota, (size_t)period) : SIZE_MAX;
}

size_t wf_cgroup_cpu_quota(const char *root, const char *group) {
    size_t quota = SIZE_MAX;
    char folder[PATH_MAX];
    (void)snprintf(folder, sizeof folder, "%s%.*s/", root, (int)strcspn(group, "\n"), group);
    char *below_root = folder + strlen(root);
    for (char *slash = strrchr(below_root, '/'); slash; slash = strrchr(below_root, '/')) {
        *slash = '\0';
        size_t here = quota_in(folder);
        quota = WF_MIN(quota, here);
    }
    return quota;
}

static size_t own_cpu_quota(void) {
    char *groups = read_if_present("/proc/self", "cgroup");
    const char *version1 = groups ? strstr(groups, "cpu,cpuacct:") : NULL;
    const char *version2 = groups ? strstr(groups, "0::") : NULL;
    size_t quota = SIZE_MAX;
    if (version1)
        quota = wf_cgroup_cpu_quota("/sys/fs/cgroup/cpu", strchr(version1, ':') + 1);
    else if (version2)
        quota = wf_cgroup_cpu_quota("/sys/fs/cgroup", version2 + strlen("0::"));
    wf_free(groups);
    return quota;
}

// hwloc shows the whole machine, whatever taskset allows, unless it is told otherwise. What counts
// is this thread's affinity, which the workers inherit.
static void restrict_to_affinity(hwloc_topology_t machine) {
    hwloc_cpuset_t allowed = hwloc_bitmap_alloc();
    if (allowed && hwloc_get_cpubind(machine, allowed, HWLOC_CPUBIND_THREAD) == 0)
        (void)hwloc_topology_restrict(machine, allowed, 0);
    hwloc_bitmap_free(allowed);
}

static size_t count_objects(hwloc_topology_t machine, hwloc_obj_type_t type) {
    unsigned count =
        hwloc_get_nbobjs_by_depth(machine, hwloc_get_type_or_below_depth(machine, type));
    return WF_MAX(count, 1);
}

wf_topology wf_topology_detect(void) {
    cpu_set_t allowed;
    bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    wf_topology topology = {known ? (size_t)CPU_COUNT(&allowed) : 1, 1};
    hwloc_topology_t machine = NULL;
    // Where sysfs is not mounted, hwloc would complain on standard error.
    if (access("/sys/devices/system/cpu", R_OK) != 0 || hwloc_topology_init(&machine) != 0)
        return topology;
    // The x86 component moves the calling thread from core to core, and adds nothing on Linux.
    (void)hwloc_topology_set_components(machine, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    if (hwloc_topology_load(machine) == 0) {
        restrict_to_affinity(machine);
        topology.cores = count_objects(machine, HWLOC_OBJ_CORE);
        topology.numa_nodes = count_objects(machine, HWLOC_OBJ_NUMANODE);
    }
    hwloc_topology_destroy(machine);
    size_t quota = own_cpu_quota();
    topology.cores = WF_MIN(topology.cores, quota);
    return topology;
}
