// The stages of loading a graph, in order. Private to graph/.
#ifndef WF_GRAPH_LOAD_H
#define WF_GRAPH_LOAD_H

#include "graph/graph.h"

// A node as its file gives it: with its op and attributes, but its inputs still names.
typedef struct {
    wf_node node; // first, so that a declared node's address is its declaration's
    wf_strings references;
    size_t resolved; // how many of the inputs are known
    enum { WF_UNVISITED, WF_VISITING, WF_RESOLVED } progress;
} wf_declaration;

// Applies NODE.ATTRIBUTE=JSON to the document.
wf_error *wf_graph_apply_setting(wf_graph *graph, wf_registry registry, const char *setting);

// Connects the declared nodes, orders them and infers their types.
wf_error *wf_graph_resolve(wf_graph *graph, wf_declaration *declarations, size_t count);

#endif
