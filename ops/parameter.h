// What variables and tables have in common: optimizers train them, and keep state beside them.
//
// A parameter is stored as planes of one shape: plane 0 is its weights, and each further plane is a
// slot, which holds one float of an optimizer's state for each weight.
#ifndef WF_OPS_PARAMETER_H
#define WF_OPS_PARAMETER_H

#include "ops/init.h"
#include "runtime/state.h"

typedef struct {
    const char *name; // in a saved model: PARAMETER:OPTIMIZER:WHAT
    wf_init init;
    bool per_row; // in a table, it holds one float for each row rather than for each weight
    const wf_update *ftrl; // set only for FTRL's z, whose n is the plane before
} wf_slot;

// The attrs of both ops start with this.
typedef struct {
    bool trainable;
    const wf_json *init_json;
    wf_init init;
    wf_slot *slots;
    size_t slot_count;
} wf_parameter;

// The parameter that a user's node is, or NULL.
wf_parameter *wf_node_parameter(const wf_node *node);

// While the graph is being linked: gives the parameter `node` another plane, and says which.
// Planes added one after another lie one after another, in a variable and in a table's rows.
wf_error *wf_parameter_add_slot(const wf_node *node, wf_arena *arena, const wf_node *optimizer,
                                const char *what, float initial, bool per_row, size_t *plane);

// FTRL computes weights from its state, and would forget any that came from elsewhere. This makes
// `state`, the slot's values for `count` weights, yield them; other slots stay as they are.
// `stride` is the floats from the plane before, whose n may have to rise above 0.
void wf_slot_adopt(const wf_slot *slot, const float *weights, float *state, size_t stride,
                   size_t count);
// Whether the slot starts afresh beside weights from `saved`, which it must then adopt.
bool wf_slot_must_adopt(const wf_slot *slot, const wf_tensor_file *saved);

size_t wf_parameter_plane_count(const wf_node *node);
const char *wf_parameter_plane_name(const wf_node *node, size_t plane);
const wf_init *wf_parameter_plane_init(const wf_node *node, size_t plane);

// Finds a plane's values in `saved`. They are left alone if the plane starts afresh: in a new
// model, or because it is the slot of an optimizer that the model was not saved with.
wf_error *wf_parameter_saved_plane(const wf_node *node, size_t plane, const wf_shape *shape,
                                   const wf_tensor_file *saved, wf_tensor_rows *values);

// A step whose gradient is finite can still overflow. Such weights must not replace a good model.
wf_error *wf_parameter_check_saved(const char *name, const float *weights, size_t count);

// The error for saving all the state of a parameter that was opened with only its weights.
WF_FAILS wf_error *wf_parameter_refuse_checkpoint(void);

#endif
