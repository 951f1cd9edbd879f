#include "runtime/threads/seating.h"

size_t wf_seating_home_of_thread(const wf_seating *seating, size_t thread) {
    size_t home = 0;
    while (home + 1 < seating->homes.count && thread >= seating->first_thread[home + 1])
        home++;
    return home;
}

wf_seating wf_seating_plain(size_t threads) {
    return (wf_seating){.homes.count = 1, .first_thread = {0, threads}};
}

// Starting there keeps several small processes from all crowding onto node 0.
static size_t callers_node(const wf_topology *topology) {
    int cpu = topology->binds ? sched_getcpu() : -1;
    for (size_t i = 0; cpu >= 0 && i < topology->node_count; i++)
        if (CPU_ISSET(cpu, &topology->nodes[i].cpus))
            return i;
    return 0;
}

static uint32_t choose_nodes(const wf_topology *topology, size_t threads, uint32_t chosen) {
    size_t cores = 0;
    for (size_t i = 0; i < topology->node_count; i++)
        cores += chosen >> i & 1 ? topology->nodes[i].cores : 0;
    size_t first = callers_node(topology);
    for (size_t i = 0; i < topology->node_count && cores < threads; i++) {
        size_t node = (first + i) % topology->node_count;
        cores += chosen >> node & 1 ? 0 : topology->nodes[node].cores;
        chosen |= 1U << node;
    }
    return chosen;
}

static size_t least_crowded(const wf_topology *topology, uint32_t chosen, const size_t *seated) {
    size_t best = (size_t)__builtin_ctz(chosen);
    for (size_t i = best + 1; i < topology->node_count; i++)
        if (chosen >> i & 1 &&
            seated[i] * topology->nodes[best].cores < seated[best] * topology->nodes[i].cores)
            best = i;
    return best;
}

wf_seating wf_seating_choose(const wf_topology *topology, size_t threads, uint32_t wanted) {
    uint32_t chosen = choose_nodes(topology, threads, wanted);
    size_t seated[WF_MOST_HOMES] = {0};
    for (size_t thread = 0; thread < threads; thread++)
        seated[least_crowded(topology, chosen, seated)]++;
    wf_seating seating = {.homes.binds = topology->binds};
    for (size_t i = 0; i < topology->node_count; i++) {
        if (!seated[i])
            continue;
        size_t home = seating.homes.count++;
        seating.homes.nodes[home] = topology->nodes[i].number;
        seating.cpus[home] = topology->nodes[i].cpus;
        seating.first_thread[home + 1] = seating.first_thread[home] + seated[i];
    }
    return seating;
}
