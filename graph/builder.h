// Building the lowered graph behind one set of feeds and fetches.
//
// A builder remembers its first failure, and from then on hands out dummy ports, so that rules can
// chain calls without checking each.
#ifndef WF_GRAPH_BUILDER_H
#define WF_GRAPH_BUILDER_H

#include "graph/op.h"

// Adds a node, infers its types and returns its first output. `attrs` is copied (op->attrs_size
// bytes; NULL for zeros). If an equal node exists, that one is returned instead.
// Attributes are compared as bytes, so padding in their struct can keep equal nodes apart.
wf_port wf_emit(wf_builder *builder, const wf_op *op, const void *attrs, const wf_port *inputs,
                size_t input_count);

// The same, but never merged with another. A node that stands for a user's output is made so,
// because a gradient by that output must not include its twin's.
wf_port wf_emit_own(wf_builder *builder, const wf_op *op, const void *attrs, const wf_port *inputs,
                    size_t input_count);

// Expands to the `inputs, input_count` arguments.
#define WF_PORTS(...)                                                                              \
    (const wf_port[]){__VA_ARGS__}, sizeof((const wf_port[]){__VA_ARGS__}) / sizeof(wf_port)

// Turns `node` into another op with the same output types. The inputs must precede the node,
// unless `specialize` has just added them.
void wf_rewrite(wf_builder *builder, wf_node *node, const wf_op *op, const void *attrs,
                const wf_port *inputs, size_t input_count);

// The producer of `port`, if it is an `op` that nothing else reads; otherwise NULL.
static inline const wf_node *wf_sole_producer(wf_port port, const wf_op *op) {
    return port.node->op == op && port.node->uses == 1 ? port.node : NULL;
}

// For `dissolve`: lists the nodes that read `node`, once for each input that does. Returns how
// many, or 0 if it is fetched or has more than `most`.
size_t wf_readers(const wf_builder *builder, const wf_node *node, wf_node **readers, size_t most);

// Whether the model's state will never change.
bool wf_builder_is_read_only(const wf_builder *builder);

// Of the nodes that have asked so far, the first with this one's op that reads the same port.
const wf_node *wf_first_reader(wf_builder *builder, const wf_node *node, size_t input);

// Zeroed memory that lives as long as the plan. Returns NULL, and fails the builder, without any.
void *wf_builder_alloc(wf_builder *builder, size_t count, size_t size);

// Records `error`, blamed on the node being worked on. NULL is ignored.
void wf_builder_fail(wf_builder *builder, wf_error *error);

// What stands for an output of the user's graph: WF_NO_PORT if nothing built so far needed it.
wf_port wf_builder_lowered(const wf_builder *builder, wf_port user_port);

// Whether what is built may go to a GPU, and so should not take a form that only the host has.
bool wf_builder_has_gpus(const wf_builder *builder);

// How many ranks run the plan together; 1 for a process on its own.
size_t wf_builder_ranks(const wf_builder *builder);

// ---- For readers whose fields are fed

typedef struct {
    wf_port value; // WF_NO_PORT if the field is not fed
    bool shared;
} wf_fed_field;

// An item for each of a user's node's fields, or NULL if none is fed.
wf_fed_field *wf_builder_fields(wf_builder *builder, const wf_node *reader, size_t field_count);

// Whether the fetches need an output of the user's graph that is not fed.
bool wf_builder_needs(const wf_builder *builder, wf_port user_port);

// Says that what stands for an output has one row in place of the batch's, as a shared feed does.
void wf_builder_share(wf_builder *builder, wf_port user_port);

// A feed that has the batch's rows. There is one if any feed is shared.
wf_port wf_builder_batch(const wf_builder *builder);

#endif
