// Reverse-mode differentiation, as a rewrite: gradients are more nodes in the program.
#ifndef WF_GRAPH_GRADIENT_H
#define WF_GRAPH_GRADIENT_H

#include "graph/builder.h"

// Whether a gradient can flow into an output. That of a sparse value is by its weights.
static inline bool wf_port_takes_gradient(wf_port port) {
    const wf_type *type = wf_port_type(port);
    return type->kind == WF_TABLE || type->kind == WF_SPARSE ||
           (type->kind == WF_DENSE && type->dtype == WF_FLOAT32);
}

// Builds the sum of two or more gradients by one output. It may reorder `terms`.
typedef wf_port wf_gradient_adder(wf_builder *builder, wf_port *terms, size_t count);

typedef struct {
    wf_port y;
    wf_port upstream; // the gradient by y
    const wf_port *by;
    size_t count;
    wf_gradient_adder *add;
} wf_gradient_request;

// Sets gradients[i] to the gradient by request->by[i], or to WF_NO_PORT if none reaches it.
void wf_differentiate(wf_builder *builder, const wf_gradient_request *request, wf_port *gradients);

#endif
