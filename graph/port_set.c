#include "graph/port_set.h"

wf_error *wf_port_set_init(wf_port_set *set, const wf_graph *graph, wf_arena *arena) {
    WF_TRY(WF_ARENA_NEW(arena, &set->first, graph->node_count));
    size_t count = 0;
    for (size_t i = 0; i < graph->node_count; i++) {
        set->first[i] = count;
        count += graph->nodes[i]->output_count;
    }
    return WF_ARENA_NEW(arena, &set->members, count);
}

bool wf_port_set_has_node(const wf_port_set *set, const wf_node *node) {
    for (size_t i = 0; i < node->output_count; i++)
        if (wf_port_set_has(set, wf_node_port(node, i)))
            return true;
    return false;
}

static void add_unless_fed(wf_port_set *set, const wf_port *ports, size_t count,
                           const wf_port_set *fed) {
    for (size_t i = 0; i < count; i++)
        if (!fed || !wf_port_set_has(fed, ports[i]))
            wf_port_set_add(set, ports[i]);
}

void wf_port_set_add_needed(wf_port_set *set, const wf_graph *graph, const wf_port *fetches,
                            size_t fetch_count, const wf_port_set *fed) {
    add_unless_fed(set, fetches, fetch_count, fed);
    for (size_t index = graph->node_count; index-- > 0;) {
        const wf_node *node = graph->nodes[index];
        if (wf_port_set_has_node(set, node))
            add_unless_fed(set, node->inputs, wf_node_planned_inputs(node), fed);
    }
}
