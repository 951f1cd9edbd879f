// How much work a node is. Placement asks this of estimated sizes, and the profiler of real ones.
#ifndef WF_GRAPH_WORK_H
#define WF_GRAPH_WORK_H

#include "graph/node.h"

// The size of a value.
typedef struct {
    wf_shape shape;
    size_t entries; // a dense value's elements, or a sparse one's entries
    size_t bytes;   // 0 for what is only referred to, such as a table
} wf_value_size;

wf_value_size wf_value_size_of(const wf_value *value);

typedef struct {
    double flops; // a multiply-add is two
    double bytes; // read and written
    double items; // handled one at a time, which neither measures: cells parsed, ids searched for
} wf_work;

// What was asked of a table, and what became of its rows.
typedef struct {
    uint64_t ids, distinct; // looked up
    uint64_t misses;        // the distinct ids that had no row
    uint64_t admissions, evictions;
} wf_table_traffic;

// What a node reads and gives.
typedef struct {
    const wf_node *node;
    const wf_value_size *const *inputs;
    const wf_value_size *outputs;
} wf_node_sizes;

// By the op's `work` hook, which includes the node's commit. Without one, it reads its inputs and
// writes its outputs once, with a flop for each float of the largest.
wf_work wf_node_work(const wf_node_sizes *sizes);

// ---- Hooks that many ops share

// It reads its inputs and writes its outputs once, without flops.
wf_work wf_work_move(const wf_node_sizes *sizes);
// The same, and it handles each entry of its largest input or output by itself.
wf_work wf_work_itemized(const wf_node_sizes *sizes);
// It copies out part of its inputs.
wf_work wf_work_copy(const wf_node_sizes *sizes);
// It writes its output, and reads only its inputs' shapes.
wf_work wf_work_fill(const wf_node_sizes *sizes);
// It is a view.
wf_work wf_work_nothing(const wf_node_sizes *sizes);

// For wf_op.guess: an output of one axis has an item for each entry of the inputs.
void wf_guess_entries(const wf_node_sizes *sizes, size_t output, wf_shape *shape);
// Likewise: the output has as many elements as input 0.
void wf_guess_same_count(const wf_node_sizes *sizes, size_t output, wf_shape *shape);

#endif
