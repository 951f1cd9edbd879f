// Loading a model's graph, alone or on all the ranks of a group.
#ifndef WF_RUNTIME_MODEL_GRAPH_H
#define WF_RUNTIME_MODEL_GRAPH_H

#include "graph/graph.h"
#include "runtime/model/files.h"
#include "runtime/ranks/group.h"

// In a group, these are called within a task, and every rank gets rank 0's graph, with rank 0's
// settings and its paths as rank 0 sees them. Only the registry is each rank's own.

bool wf_model_is_folder(const char *path);

// source->file is a model folder or a graph file.
wf_error *wf_model_load_graph(const wf_graph_source *source, wf_group *group, wf_graph **graph);
// The same for that folder's files.
wf_error *wf_model_parse_graph(const wf_model_files *files, const wf_graph_source *source,
                               wf_group *group, wf_graph **graph);
// The same for a graph file's text.
wf_error *wf_model_parse_text(const char *text, size_t size, const wf_graph_source *source,
                              wf_group *group, wf_graph **graph);

#endif
