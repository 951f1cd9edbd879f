#include "graph/gradient.h"

#include "graph/program.h"

// What is known of one output of a node that existed before the rewrite.
typedef struct {
    bool active; // it is, or depends on, something that a gradient is wanted by
    wf_port *terms;
    size_t term_count, term_capacity;
} adjoint;

typedef struct {
    wf_builder *builder;
    wf_gradient_adder *add;
    size_t node_count;
    size_t *first; // for each node: where its outputs' adjoints start
    adjoint *adjoints;
    size_t adjoint_count;
} tape;

static wf_error *tape_init(tape *t) {
    const wf_program *program = t->builder->program;
    WF_TRY(WF_NEW(&t->first, t->node_count));
    size_t count = 0;
    for (size_t i = 0; i < t->node_count; i++) {
        t->first[i] = count;
        count += program->nodes[i]->output_count;
    }
    WF_TRY(WF_NEW(&t->adjoints, count));
    t->adjoint_count = count;
    return NULL;
}

static void tape_free(tape *t) {
    for (size_t i = 0; i < t->adjoint_count; i++)
        wf_free(t->adjoints[i].terms);
    wf_free(t->adjoints);
    wf_free(t->first);
}

static adjoint *adjoint_of(const tape *t, wf_port port) {
    return &t->adjoints[t->first[port.node->index] + port.index];
}

static bool passes_gradient_back(const tape *t, const wf_node *node) {
    if (node->op->flags & WF_OP_STOPS_GRADIENT)
        return false;
    for (size_t i = 0; i < node->input_count; i++)
        if (adjoint_of(t, node->inputs[i])->active)
            return true;
    return false;
}

static void mark_active(const tape *t, const wf_gradient_request *request) {
    for (size_t i = 0; i < request->count; i++)
        adjoint_of(t, request->by[i])->active = true;
    for (size_t index = 0; index < t->node_count; index++) {
        const wf_node *node = t->builder->program->nodes[index];
        if (!passes_gradient_back(t, node))
            continue;
        for (size_t i = 0; i < node->output_count; i++)
            adjoint_of(t, wf_node_port(node, i))->active |=
                wf_port_takes_gradient(wf_node_port(node, i));
    }
}

static void add_term(const tape *t, wf_port port, wf_port term) {
    adjoint *sum = adjoint_of(t, port);
    if (!term.node || !sum->active)
        return;
    wf_builder_fail(t->builder, WF_GROW(&sum->terms, &sum->term_capacity, sum->term_count + 1));
    if (!t->builder->error)
        sum->terms[sum->term_count++] = term;
}

// Called once all of the port's readers have added their terms.
static wf_port total(const tape *t, wf_port port) {
    adjoint *sum = adjoint_of(t, port);
    if (sum->term_count > 1) {
        wf_port added = t->add(t->builder, sum->terms, sum->term_count);
        sum->terms[0] = added;
        sum->term_count = 1;
    }
    return sum->term_count ? sum->terms[0] : WF_NO_PORT;
}

static void propagate(const tape *t, const wf_node *node) {
    wf_builder *builder = t->builder;
    builder->origin = node->origin;
    wf_port upstream = total(t, wf_node_port(node, 0));
    bool by_other_outputs = false; // Rules take the gradient by output 0 alone.
    for (size_t i = 1; i < node->output_count; i++)
        by_other_outputs |= total(t, wf_node_port(node, i)).node != NULL;
    if (!(upstream.node || by_other_outputs) || !passes_gradient_back(t, node))
        return;
    if (by_other_outputs || !node->op->gradient) {
        const char *part = node->op->family ? "" : ", which is part of its work or of its gradient";
        wf_builder_fail(
            builder, wf_fail(WF_BAD_GRAPH, "there is no gradient for %s%s", node->op->name, part));
        return;
    }
    for (size_t i = 0; i < node->input_count && !builder->error; i++)
        if (adjoint_of(t, node->inputs[i])->active)
            add_term(t, node->inputs[i], node->op->gradient(builder, node, i, upstream));
}

void wf_differentiate(wf_builder *builder, const wf_gradient_request *request, wf_port *gradients) {
    const wf_node *origin = builder->origin;
    tape t = {.builder = builder, .add = request->add, .node_count = builder->program->node_count};
    wf_error *error = tape_init(&t);
    bool started = !error && !builder->error;
    wf_builder_fail(builder, error);
    builder->backward = true;
    if (started) {
        mark_active(&t, request);
        add_term(&t, request->y, request->upstream);
    }
    for (size_t index = request->y.node->index + 1; started && index-- > 0 && !builder->error;)
        propagate(&t, builder->program->nodes[index]);
    for (size_t i = 0; i < request->count; i++)
        gradients[i] = started && !builder->error ? total(&t, request->by[i]) : WF_NO_PORT;
    tape_free(&t);
    builder->backward = false;
    builder->origin = origin;
}
