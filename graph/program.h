// Programs: the lowered graph behind one set of feeds and fetches, and the passes that make one.
#ifndef WF_GRAPH_PROGRAM_H
#define WF_GRAPH_PROGRAM_H

#include "graph/builder.h"
#include "graph/feed.h"
#include "graph/port_set.h"

// A zeroed struct is empty.
typedef struct {
    wf_arena arena;
    wf_node **nodes; // inputs first
    size_t node_count, node_capacity;
    wf_feed *declared; // what each of `feeds` stands for
    wf_port *feeds;    // each is a wf_feed_op node, which is pruned like any other
    size_t feed_count;
    wf_port *fetches;
    size_t fetch_count;
} wf_program;

void wf_program_free(wf_program *program);
wf_error *wf_program_append(wf_program *program, wf_node *node);
// Counts the nodes' uses, drops those that have none, and numbers the rest afresh.
void wf_program_prune(wf_program *program);

// Stands for a fed output of its origin.
extern const wf_op wf_feed_op;

// What to lower. The ports are those of the user's graph.
typedef struct {
    const wf_feed *feeds;
    const wf_port *fetches;
    size_t feed_count, fetch_count;
    // For shared feeds: whether a user's node can work on their one row, and how that is repeated.
    bool (*is_row_wise)(const wf_node *node);
    wf_port (*repeat)(wf_builder *builder, wf_port batch, const wf_port *parts, size_t count);
    // For several ranks: runtime/ranks/all_rows.h and runtime/ranks/pooling.h, and how many of the
    // first fetches get all ranks' rows.
    wf_port (*all_rows)(wf_builder *builder, wf_port x);
    wf_port (*pooled)(wf_builder *builder, wf_pooling how, wf_port own, wf_port rows);
    size_t gathered_fetches;
} wf_lowering;

typedef struct {
    wf_node **items;
    size_t count;
} wf_reader_list;

// Ops see a builder only through graph/builder.h.
struct wf_builder {
    const wf_graph *graph;
    wf_program *program;
    wf_port **lowered; // for each of the graph's nodes: what stands for its outputs, or NULL
    const wf_lowering *lowering;
    wf_port_set needed;      // the user's outputs that must be computed
    wf_port_set one_row;     // those whose one row stands for all of the batch's
    wf_port batch;           // the first feed that has the batch's rows
    wf_map shared;           // the nodes that wf_emit may return again
    wf_map first_readers;    // for wf_first_reader
    wf_reader_list *readers; // for wf_readers: an item for each of the program's nodes
    const wf_node *origin;   // the user's node being worked on
    bool backward;           // whether that work is its gradient
    bool read_only;          // the model's state will never change
    bool has_gpus;           // nodes may yet be placed on one
    size_t ranks;
    wf_error *error;
    wf_node dummy;
    wf_output dummy_outputs[8];
};

void wf_builder_init(wf_builder *builder, const wf_graph *graph, wf_program *program);
// Frees the builder's own memory, and returns its first failure.
wf_error *wf_builder_finish(wf_builder *builder);

// Adds a node that shares the op, attributes and types of `model`, but has other inputs.
wf_port wf_builder_copy(wf_builder *builder, const wf_node *model, const wf_port *inputs);

// Does the work of a user's node with an op that is WF_OP_FOLDS or WF_OP_ASSOCIATES in nodes of few
// inputs, if it has very many; otherwise returns NULL. It overwrites `inputs`.
wf_node *wf_lower_wide(wf_builder *builder, const wf_node *node, wf_port *inputs);

// Builds what the fetches need.
void wf_lower(wf_builder *builder, const wf_lowering *lowering);

// Drops the nodes that no fetch needs, fuses the rest, and numbers them afresh.
void wf_optimize(wf_builder *builder);

// In a model that never changes, gives the nodes on the host their quicker forms, and does
// likewise.
void wf_specialize(wf_builder *builder);

#endif
