// Dense variables, for the ops that own or train them.
#ifndef WF_OPS_VARIABLE_H
#define WF_OPS_VARIABLE_H

#include "graph/op.h"

extern const wf_op wf_variable_op;

// The weights in a variable's state.
const float *wf_variable_values(const void *state);
// Sets `count` of them from `first` on, so that training goes on from there.
void wf_variable_write(void *state, const wf_node *node, size_t first, const float *values,
                       size_t count);

// The floats from one of a variable's planes (see ops/parameter.h) to the next. The variable's
// output views plane 0.
static inline size_t wf_variable_plane_stride(size_t count) {
    return wf_round_up(count, WF_CACHE_LINE / sizeof(float));
}

// For wf_op.add_parts: adds the trainable variable OWNER/suffix and appends it to the owner's
// inputs. `init` is an initializer's JSON, or NULL for `fallback`.
typedef enum { WF_START_AT_ZERO, WF_START_GLOROT_UNIFORM } wf_start;
wf_error *wf_variable_add_part(wf_graph *graph, wf_node *owner, const char *suffix,
                               const wf_shape *shape, const wf_json *init, wf_start fallback);

// The same for the variable OWNER/PREFIXsuffix of `width` values, which all start as `value`.
typedef enum { WF_NOT_TRAINED, WF_TRAINED } wf_trained;
wf_error *wf_variable_add_vector(wf_graph *graph, wf_node *owner, const char *prefix,
                                 const char *suffix, int64_t width, float value,
                                 wf_trained trained);

#endif
