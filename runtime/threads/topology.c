#include "runtime/threads/topology.h"

#include <hwloc.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "runtime/threads/cgroup.h"

enum { MOST_XML_BYTES = 64 << 20, MOST_DESCRIBED_CPUS = 4096 };

// hwloc shows the whole machine, whatever taskset allows, unless it is told otherwise. What counts
// is this thread's affinity, which the workers inherit.
static void restrict_to_affinity(hwloc_topology_t machine) {
    hwloc_cpuset_t allowed = hwloc_bitmap_alloc();
    if (allowed && hwloc_get_cpubind(machine, allowed, HWLOC_CPUBIND_THREAD) == 0)
        (void)hwloc_topology_restrict(machine, allowed, 0);
    hwloc_bitmap_free(allowed);
}

// The nodes without a core of their own, such as those of extra memory, get none here.
static void add_node(hwloc_topology_t machine, hwloc_obj_t node, hwloc_cpuset_t unclaimed,
                     wf_topology *topology) {
    wf_numa_node own = {.number = (int)node->os_index};
    int depth = hwloc_get_type_or_below_depth(machine, HWLOC_OBJ_CORE);
    for (hwloc_obj_t core = NULL; (core = hwloc_get_next_obj_by_depth(machine, depth, core));) {
        if (!hwloc_bitmap_intersects(core->cpuset, node->cpuset) ||
            !hwloc_bitmap_intersects(core->cpuset, unclaimed))
            continue;
        own.cores++;
        (void)hwloc_bitmap_andnot(unclaimed, unclaimed, core->cpuset);
    }
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (hwloc_bitmap_isset(node->cpuset, (unsigned)cpu))
            CPU_SET(cpu, &own.cpus);
    if (own.cores == 0)
        return;
    topology->nodes[topology->node_count++] = own;
    topology->cores += own.cores;
}

static int compare_numbers(const void *a, const void *b) {
    int left = ((const wf_numa_node *)a)->number;
    int right = ((const wf_numa_node *)b)->number;
    return (left > right) - (left < right);
}

// Leaves the topology without nodes if it cannot be read.
static void read_nodes(hwloc_topology_t machine, wf_topology *topology) {
    hwloc_cpuset_t unclaimed = hwloc_bitmap_alloc_full();
    hwloc_obj_t node = NULL;
    while (unclaimed && topology->node_count < WF_MOST_HOMES &&
           (node = hwloc_get_next_obj_by_type(machine, HWLOC_OBJ_NUMANODE, node)))
        add_node(machine, node, unclaimed, topology);
    hwloc_bitmap_free(unclaimed);
    qsort(topology->nodes, topology->node_count, sizeof *topology->nodes, compare_numbers);
}

static void detect_nodes(wf_topology *topology) {
    hwloc_topology_t machine = NULL;
    // Where sysfs is not mounted, hwloc would complain on standard error.
    if (access("/sys/devices/system/cpu", R_OK) != 0 || hwloc_topology_init(&machine) != 0)
        return;
    // The x86 component moves the calling thread from core to core, and adds nothing on Linux.
    (void)hwloc_topology_set_components(machine, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    // hwloc's environment variables can make it load some other machine.
    if (hwloc_topology_load(machine) == 0 && hwloc_topology_is_thissystem(machine)) {
        topology->binds = hwloc_get_nbobjs_by_type(machine, HWLOC_OBJ_NUMANODE) > 1;
        restrict_to_affinity(machine);
        read_nodes(machine, topology);
    }
    hwloc_topology_destroy(machine);
}

wf_topology wf_topology_detect(void) {
    wf_topology topology = {0};
    detect_nodes(&topology);
    if (topology.node_count == 0) {
        cpu_set_t allowed;
        size_t cpus =
            sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed) : 1;
        topology = (wf_topology){.cores = cpus, .node_count = 1, .nodes = {{.cores = cpus}}};
    }
    size_t quota = wf_cgroup_cpu_quota("/proc/self/cgroup", "/sys/fs/cgroup");
    topology.cores = WF_MIN(topology.cores, quota);
    return topology;
}

bool wf_machine_is_numa(void) {
    char *online = wf_file_read_if_present("/sys/devices/system/node/online");
    bool several = online && strpbrk(online, "-,");
    wf_free(online);
    return several;
}

// ---- Other machines

// hwloc would build whatever is asked for. Numbers in brackets, or in a name like "l3", count
// nothing.
static bool is_too_large(const char *synthetic) {
    double cpus = 1;
    int brackets = 0;
    for (const char *c = synthetic; *c; c++) {
        brackets += (*c == '(' || *c == '[') - (*c == ')' || *c == ']');
        if (brackets == 0 && (c == synthetic || c[-1] == ':' || c[-1] == ' '))
            cpus *= (double)WF_MAX(strtoull(c, NULL, 0), 1);
    }
    return cpus > MOST_DESCRIBED_CPUS;
}

// hwloc keeps a bit for every number up to the largest that `indexes` gives a CPU or a node.
static bool has_huge_index(const char *synthetic) {
    bool in_indexes = false;
    for (const char *c = synthetic; *c; c++) {
        in_indexes = strncmp(c, "indexes=", strlen("indexes=")) == 0 ||
                     (in_indexes && *c != ')' && *c != ' ');
        if (in_indexes && strtoull(c, NULL, 10) > MOST_DESCRIBED_CPUS)
            return true;
    }
    return false;
}

static wf_error *load_xml(hwloc_topology_t machine, const char *path) {
    char *xml = NULL;
    size_t size = 0;
    WF_TRY(wf_file_read(path, MOST_XML_BYTES, &xml, &size));
    bool loaded = hwloc_topology_set_xmlbuffer(machine, xml, (int)size + 1) == 0 &&
                  hwloc_topology_load(machine) == 0;
    wf_free(xml);
    return loaded ? NULL
                  : wf_fail(WF_INVALID_ARGUMENT, "it is not XML as `lstopo FILE.xml` writes it");
}

static wf_error *load_described(hwloc_topology_t machine, const char *description) {
    if (strstr(description, ".xml") || access(description, F_OK) == 0)
        return load_xml(machine, description);
    if (is_too_large(description))
        return wf_fail(WF_INVALID_ARGUMENT, "it has more than %d CPUs", MOST_DESCRIBED_CPUS);
    if (has_huge_index(description))
        return wf_fail(WF_INVALID_ARGUMENT, "it has an index above %d", MOST_DESCRIBED_CPUS);
    if (hwloc_topology_set_synthetic(machine, description) != 0 ||
        hwloc_topology_load(machine) != 0)
        return wf_fail(
            WF_INVALID_ARGUMENT,
            "it is neither an hwloc XML file nor a description such as \"numa:2 core:8 pu:2\"");
    return NULL;
}

static wf_error *check_described(const wf_topology *topology) {
    if (topology->node_count == 0)
        return wf_fail(WF_INVALID_ARGUMENT, "it has no NUMA node with a core");
    if (topology->nodes[0].number < 0)
        return wf_fail(WF_INVALID_ARGUMENT, "it has a NUMA node without a number");
    for (size_t i = 1; i < topology->node_count; i++)
        if (topology->nodes[i].number == topology->nodes[i - 1].number)
            return wf_fail(WF_INVALID_ARGUMENT, "it has two NUMA nodes with the number %d",
                           topology->nodes[i].number);
    return NULL;
}

wf_error *wf_topology_describe(const char *description, wf_topology *topology) {
    hwloc_topology_t machine = NULL;
    *topology = (wf_topology){0};
    if (hwloc_topology_init(&machine) != 0)
        return wf_fail(WF_NO_MEMORY, "out of memory: cannot start hwloc");
    wf_error *error = load_described(machine, description);
    if (!error)
        read_nodes(machine, topology);
    hwloc_topology_destroy(machine);
    return wf_error_wrap(error ? error : check_described(topology), "the topology %s",
                         wf_quote(description).text);
}

wf_error *wf_topology_find_node(const wf_topology *topology, int number, size_t *index) {
    wf_phrase usable = {""};
    for (*index = 0; *index < topology->node_count; ++*index) {
        if (topology->nodes[*index].number == number)
            return NULL;
        size_t used = strlen(usable.text);
        (void)snprintf(usable.text + used, sizeof usable.text - used, "%scpu:%d", used ? ", " : "",
                       topology->nodes[*index].number);
    }
    return wf_fail(WF_UNAVAILABLE,
                   "there is no device cpu:%d: the NUMA nodes with CPUs to use are %s", number,
                   usable.text);
}
