// What an op is. One wf_op holds everything about it, and nothing outside ops/ knows any by name.
// Hooks that do not apply are NULL. A hook's error needs only the cause: the caller adds the file,
// line and node.
#ifndef WF_GRAPH_OP_H
#define WF_GRAPH_OP_H

#include <stdint.h>

#include "base/fields.h"
#include "graph/gpu_def.h"
#include "graph/work.h"

typedef struct wf_graph wf_graph;           // graph/graph.h
typedef struct wf_builder wf_builder;       // graph/builder.h
typedef struct wf_state_def wf_state_def;   // runtime/state.h
typedef struct wf_source_def wf_source_def; // runtime/source.h

// What an input accepts: any combination of these.
enum {
    WF_TAKES_FLOAT = 1 << 0,   // dense float32
    WF_TAKES_INTEGER = 1 << 1, // dense int32 or int64
    WF_TAKES_ID = 1 << 2,      // dense id
    WF_TAKES_OTHER = 1 << 3,   // dense of any other dtype
    WF_TAKES_SPARSE = 1 << 4,  // sparse, of one of the dtypes accepted
    WF_TAKES_TABLE = 1 << 5,   // an embedding table
    WF_TAKES_LOOKUP = 1 << 6,  // a lookup table or vocabulary
    WF_TAKES_ID128 = 1 << 7,   // which WF_TAKES_OTHER also takes
    WF_TAKES_NUMBER = WF_TAKES_FLOAT | WF_TAKES_INTEGER,
    WF_TAKES_IDS = WF_TAKES_ID | WF_TAKES_INTEGER,
    WF_TAKES_ANY_IDS = WF_TAKES_IDS | WF_TAKES_ID128,
    WF_TAKES_DENSE = WF_TAKES_NUMBER | WF_TAKES_ID | WF_TAKES_OTHER,
    WF_TAKES_ANYTHING = 0xFFFF,
};

typedef enum { WF_ONE, WF_OPTIONAL, WF_ONE_OR_MORE, WF_ANY_NUMBER } wf_arity;

typedef struct {
    const char *name; // NULL ends the list
    unsigned takes;
    wf_arity arity; // inputs that are not WF_ONE come last
} wf_input_def;

static inline bool wf_input_is_optional(const wf_input_def *input) {
    return input->arity == WF_OPTIONAL || input->arity == WF_ANY_NUMBER;
}

static inline bool wf_input_repeats(const wf_input_def *input) {
    return input->arity == WF_ONE_OR_MORE || input->arity == WF_ANY_NUMBER;
}

// .inputs = WF_INPUTS({"x", WF_TAKES_FLOAT, WF_ONE}, {"weight", WF_TAKES_NUMBER, WF_OPTIONAL})
#define WF_INPUTS(...) ((const wf_input_def[]){__VA_ARGS__, {0}})
#define WF_NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

enum {
    // Output 0 may be a view of input 0 (see wf_run_view), whose memory is then kept for it.
    WF_OP_MAY_VIEW = 1 << 0,
    // No gradient flows back through the op. Without this or a rule, asking for one is an error.
    WF_OP_STOPS_GRADIENT = 1 << 1,
    // Equal inputs may give different outputs, so it is never folded, merged or run ahead.
    // `state` and `local` imply it.
    WF_OP_VARIES = 1 << 2,
    // Its commit changes the state of input 0's node, and the run counts as a step.
    WF_OP_UPDATES = 1 << 3,
    // A run that needs the node must feed it.
    WF_OP_NEEDS_FEED = 1 << 4,
    // It reads data files, which a context's may replace.
    WF_OP_READS_FILES = 1 << 5,
    // Its input only serves to fit its state (see wf_fit_def), so in a plan it has none.
    WF_OP_INPUT_ONLY_FITS = 1 << 6,
    // A user's op that lowers to a source which can be read again from its start.
    WF_OP_BATCHES = 1 << 7,
    // Its `run` may end the data, as a source does, by failing with WF_END_OF_DATA. As the origin
    // of such a node or of a source, it makes one pass, which cannot be repeated or resumed.
    WF_OP_MAY_END = 1 << 8,
    // With WF_OP_UPDATES: it learns nothing, so the run's other nodes do not act as in training.
    WF_OP_UPKEEP = 1 << 9,
    // A user's op whose output is a gradient.
    WF_OP_DIFFERENTIATES = 1 << 10,
    // With WF_OP_MAY_VIEW: it is one in every run.
    WF_OP_ALWAYS_VIEWS = 1 << 11,
    // It exchanges with other ranks, so it runs in every run, and in the same order on all of them.
    WF_OP_COLLECTIVE = 1 << 12,
    // It takes any number of inputs, and op(a, b, c) is op(op(a, b), c).
    WF_OP_FOLDS = 1 << 13,
    // It takes any number of inputs, and op(a, b, c, d) is op(op(a, b), op(c, d)).
    WF_OP_ASSOCIATES = 1 << 14,
};

// How an op makes one result of a batch's rows.
typedef enum { WF_POOLS_NOTHING, WF_POOLS_SUM, WF_POOLS_MEAN, WF_POOLS_MAXIMUM } wf_pooling;

// Which values of a metric mean a better model.
typedef enum { WF_BETTER_UNKNOWN, WF_BETTER_LOWER, WF_BETTER_HIGHER } wf_better;

struct wf_op {
    const char *name;
    const char *family; // the heading under which it is listed; NULL for an internal op
    const char *doc;
    const wf_input_def *inputs;
    const char *const *outputs; // their names; NULL for one unnamed output
    const wf_field *attrs;
    size_t attrs_size;
    unsigned flags;

    // ---- Loading

    // Checks the attributes and input types, and sets node->outputs[i].type. It may complete
    // node->attrs, with memory from `arena`, and may replace node->outputs and output_count.
    wf_error *(*infer)(wf_node *node, wf_arena *arena);
    // Frees what infer put in attrs from outside the arena. For users' nodes, even failed ones.
    void (*release)(wf_node *node);

    // The suffixes of the nodes NAME/suffix that `add_parts` may add, with wf_graph_add_part.
    // A suffix may have several levels, and # stands for any number, as in "#/kernel".
    // It runs before infer, once the inputs have been checked.
    const char *const *parts;
    wf_error *(*add_parts)(wf_graph *graph, wf_node *node);

    // Runs once every node has been inferred, for checks and layouts that need the whole graph.
    wf_error *(*link)(wf_graph *graph, wf_node *node);

    // ---- Planning. These report failure through the builder.

    // Builds the nodes that do a user's node's work, and stores their ports in `outputs`, where fed
    // outputs are already set. Without it the node runs as it is.
    void (*lower)(wf_builder *builder, const wf_node *node, const wf_port *inputs,
                  wf_port *outputs);

    // Whether a user's node pools the rows of input 0 into output 0. In a group, the ranks' results
    // are then pooled likewise.
    wf_pooling (*pooling)(const wf_node *node);

    // Builds the gradient by one input from `upstream`, the gradient by output 0. Returns
    // WF_NO_PORT if none flows. Equal nodes built for several inputs are merged.
    wf_port (*gradient)(wf_builder *builder, const wf_node *node, size_t input, wf_port upstream);

    // May absorb the producers of its inputs that nothing else reads, with wf_rewrite.
    // The results must keep their bits.
    void (*fuse)(wf_builder *builder, wf_node *node);

    // After all fusions, and only without GPUs: may rewrite all of its readers (wf_readers) to do
    // without its output, reading its inputs instead. The results must keep their bits.
    void (*dissolve)(wf_builder *builder, wf_node *node);

    // After all fusions, and only in a model that never changes: may likewise turn the node into a
    // quicker form, such as one that leaves work on inputs that are `is_constant` to new nodes.
    void (*specialize)(wf_builder *builder, wf_node *node);

    // ---- Running

    // Roughly how many elements' worth of work the run is; by default, the inputs' sizes.
    // Cheap nodes are not handed to other threads.
    size_t (*cost)(const wf_run *run);

    // For placement and the profiler; see wf_node_work.
    wf_work (*work)(const wf_node_sizes *sizes);
    // For the profiler, just after `run`: the lookups that it made in the table at input 0.
    wf_table_traffic (*lookups)(const wf_run *run);
    // For placement: betters the guess at an output's run-time lengths, which are otherwise those
    // of the same axes of its inputs. Of `sizes`, only the node and its inputs are set.
    void (*guess)(const wf_node_sizes *sizes, size_t output, wf_shape *shape);

    // Computes the outputs. It changes no state: that waits until nothing can fail any more.
    wf_error *(*run)(wf_run *run);
    // After every node has run: gets what commit will need, with no visible change.
    wf_error *(*reserve)(wf_run *run);
    // After every reserve has succeeded. The inputs, outputs and scratch of run are still there.
    void (*commit)(wf_run *run);

    const wf_gpu_def *gpu; // NULL if it runs only on the host
    // Bit i stands for input i.
    unsigned shape_inputs;   // only their types and sizes are read, so they may lie anywhere
    unsigned changed_inputs; // state that its commit changes, beside that of WF_OP_UPDATES
    // If an output is of WF_POINTER: the floats in each of the rows that it points to.
    size_t (*row_floats)(const wf_node *node);

    const wf_state_def *state;   // part of the model: one for each session, and saved
    const wf_state_def *local;   // one for each context, and not saved
    const wf_source_def *source; // output 0 is the source's next batch, and there is no `run`

    // The attributes that its state is made from, then NULL. If a setting changes one, a saved
    // model's state is made afresh.
    const char *const *state_attrs;

    // Whether no run ever changes this node's state, so that the node may be folded or run ahead.
    // Such a node runs outside the session's locks.
    bool (*state_is_fixed)(const wf_node *node);

    // Makes the op a metric: its value over the runs committed to `local`, or NaN if it has none.
    double (*metric)(void *local);
    wf_better better;
};

// Whether the outputs depend on the inputs alone, and running it has no other effect.
static inline bool wf_node_is_pure(const wf_node *node) {
    const wf_op *op = node->op;
    bool changes = op->state && !(op->state_is_fixed && op->state_is_fixed(node));
    return !(op->flags & WF_OP_VARIES) && !changes && !op->local && !op->source && !op->commit;
}

// Whether it holds an embedding table, and does not only hand one on.
static inline bool wf_node_is_table(const wf_node *node) {
    return node->op->state && node->outputs[0].type.kind == WF_TABLE;
}

static inline bool wf_node_changes(const wf_node *node, size_t input) {
    return (input == 0 && (node->op->flags & WF_OP_UPDATES)) ||
           wf_has_bit(node->op->changed_inputs, input);
}

// Where a placed node leaves an output, and where it reads an input: a GPU, or WF_HOST.
static inline int wf_port_gpu(wf_port port) {
    int gpu = wf_node_gpu(port.node);
    return gpu == WF_HOST || wf_has_bit(port.node->op->gpu->host_outputs, port.index) ? WF_HOST
                                                                                      : gpu;
}

static inline int wf_input_gpu(const wf_node *node, size_t input) {
    int gpu = wf_node_gpu(node);
    return gpu == WF_HOST || wf_has_bit(node->op->gpu->host_inputs, input) ? WF_HOST : gpu;
}

// How many of a user's node's inputs it has in a plan.
static inline size_t wf_node_planned_inputs(const wf_node *node) {
    return node->op->flags & WF_OP_INPUT_ONLY_FITS ? 0 : node->input_count;
}

#endif
