// The paths that nodes name. A saved model may come from anywhere, so those in its graph are never
// followed unless one of the caller's settings gives them.
#ifndef WF_GRAPH_PATHS_H
#define WF_GRAPH_PATHS_H

#include "graph/graph.h"

// `node` is a user's node throughout. An op has at most one attribute of paths.
wf_strings wf_node_paths(const wf_node *node);

// Notes the strings in a setting's value as the caller's own.
wf_error *wf_graph_allow_paths(wf_graph *graph, const wf_json *value);

bool wf_graph_may_read_paths(const wf_graph *graph, const wf_node *node);
// The same as an error, for whatever is about to read them.
wf_error *wf_graph_check_paths(const wf_graph *graph, const wf_node *node);

#endif
