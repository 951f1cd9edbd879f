// Nodes with very many inputs. The gradient by each input may involve all the others, which would
// cost the square of their number.
#include "graph/program.h"

// Pieces cost a copy, which the nodes of real models should not pay.
enum { MOST_WHOLE_INPUTS = 1024, PIECE_INPUTS = 32 };

static wf_port emit_piece(wf_builder *builder, const wf_node *node, const wf_port *inputs,
                          size_t left) {
    return wf_emit_own(builder, node->op, node->attrs, inputs, WF_MIN(left, PIECE_INPUTS));
}

// Each piece's result takes the place of its last input, where the next piece starts.
static wf_port emit_chain(wf_builder *builder, const wf_node *node, wf_port *inputs, size_t count) {
    for (; count > PIECE_INPUTS; inputs += PIECE_INPUTS - 1, count -= PIECE_INPUTS - 1)
        inputs[PIECE_INPUTS - 1] = emit_piece(builder, node, inputs, count);
    return emit_piece(builder, node, inputs, count);
}

static wf_port emit_tree(wf_builder *builder, const wf_node *node, wf_port *inputs, size_t count) {
    for (; count > 1; count = wf_divide_up(count, PIECE_INPUTS))
        for (size_t i = 0; i < count; i += PIECE_INPUTS)
            inputs[i / PIECE_INPUTS] = emit_piece(builder, node, inputs + i, count - i);
    return inputs[0];
}

wf_node *wf_lower_wide(wf_builder *builder, const wf_node *node, wf_port *inputs) {
    if (node->input_count <= MOST_WHOLE_INPUTS)
        return NULL;
    if (node->op->flags & WF_OP_FOLDS)
        return emit_chain(builder, node, inputs, node->input_count).node;
    if (node->op->flags & WF_OP_ASSOCIATES)
        return emit_tree(builder, node, inputs, node->input_count).node;
    return NULL;
}
