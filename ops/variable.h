// Dense variables, for the ops that own some.
#ifndef WF_OPS_VARIABLE_H
#define WF_OPS_VARIABLE_H

#include "graph/op.h"

extern const wf_op wf_variable_op;

// For wf_op.add_parts: adds the trainable variable OWNER/suffix and appends it to the owner's
// inputs. `init` is an initializer's JSON, or NULL for `fallback`.
typedef enum { WF_START_AT_ZERO, WF_START_GLOROT_UNIFORM } wf_start;
wf_error *wf_variable_add_part(wf_graph *graph, wf_node *owner, const char *suffix,
                               const wf_shape *shape, const wf_json *init, wf_start fallback);

#endif
