// Sets of the outputs of a user's graph.
#ifndef WF_GRAPH_PORT_SET_H
#define WF_GRAPH_PORT_SET_H

#include "graph/graph.h"

typedef struct {
    size_t *first; // for each node: where its outputs start in `members`
    bool *members;
} wf_port_set;

// Makes an empty set.
wf_error *wf_port_set_init(wf_port_set *set, const wf_graph *graph, wf_arena *arena);

static inline void wf_port_set_add(wf_port_set *set, wf_port port) {
    set->members[set->first[port.node->index] + port.index] = true;
}

static inline bool wf_port_set_has(const wf_port_set *set, wf_port port) {
    return set->members[set->first[port.node->index] + port.index];
}

bool wf_port_set_has_node(const wf_port_set *set, const wf_node *node);

// Adds the outputs that must be computed for the fetches, given those in `fed`, which may be NULL.
void wf_port_set_add_needed(wf_port_set *set, const wf_graph *graph, const wf_port *fetches,
                            size_t fetch_count, const wf_port_set *fed);

#endif
