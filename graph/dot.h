// A picture of a user's graph, in Graphviz's DOT language.
#ifndef WF_GRAPH_DOT_H
#define WF_GRAPH_DOT_H

#include "graph/graph.h"

// `override` replaces every node's device, unless it is WF_DEVICE_AUTO.
wf_error *wf_graph_write_dot(const wf_graph *graph, wf_device override, wf_text *out);

#endif
