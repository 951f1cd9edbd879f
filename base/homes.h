// The NUMA nodes among which a session divides its tables and its work.
#ifndef WF_BASE_HOMES_H
#define WF_BASE_HOMES_H

#include <stdbool.h>
#include <stddef.h>

enum { WF_MOST_HOMES = 32, WF_NO_HOME = -1 };

// Each home is a NUMA node on which the session has threads. There is at least one.
typedef struct {
    size_t count;
    int nodes[WF_MOST_HOMES]; // the system's numbers for them, ascending
    bool binds; // the machine is this one and has several nodes, so threads and pages are bound
} wf_homes;

// Items are dealt to homes in equal runs. These two are each other's inverse.
static inline size_t wf_home_of(size_t item, size_t items, size_t homes) {
    return item * homes / items;
}

static inline size_t wf_home_start(size_t home, size_t items, size_t homes) {
    return (home * items + homes - 1) / homes;
}

// WF_NO_HOME if the session has no thread on that NUMA node.
static inline int wf_home_on_node(const wf_homes *homes, int node) {
    for (size_t home = 0; home < homes->count; home++)
        if (homes->nodes[home] == node)
            return (int)home;
    return WF_NO_HOME;
}

#endif
