// Parting a directed graph in two, so that the edges from one side to the other weigh least.
#ifndef WF_RUNTIME_GPU_MIN_CUT_H
#define WF_RUNTIME_GPU_MIN_CUT_H

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

enum { WF_CUT_SOURCE, WF_CUT_SINK, WF_CUT_FIRST_VERTEX };

#define WF_UNCUTTABLE (INT64_C(1) << 60)

// It remembers its first failure, for wf_cut_solve to return.
typedef struct {
    struct wf_cut_vertex *vertices;
    struct wf_cut_edge *edges;
    size_t vertex_count, edge_count, edge_capacity;
    wf_error *error;
} wf_cut;

void wf_cut_init(wf_cut *cut, size_t vertex_count);
void wf_cut_free(wf_cut *cut);

// The weight counts if `from` ends on the source's side and `to` on the sink's.
void wf_cut_add(wf_cut *cut, size_t from, size_t to, int64_t weight);

// Of equal cuts it takes the one with the least on the source's side. The time is linear in the
// edges, since vertices that are very far apart are not weighed against each other. Where that
// would have mattered, the cut is not the least, and may even cross an edge of WF_UNCUTTABLE.
wf_error *wf_cut_solve(wf_cut *cut);
bool wf_cut_is_with_source(const wf_cut *cut, size_t vertex_index);

#endif
