#include "ops/parameter.h"

#include <math.h>

#include "ops/table.h"
#include "ops/variable.h"

wf_parameter *wf_node_parameter(const wf_node *node) {
    return node->op == &wf_variable_op || node->op == &wf_embedding_table_op ? node->attrs : NULL;
}

wf_error *wf_parameter_add_slot(const wf_node *node, wf_arena *arena, const wf_node *optimizer,
                                const char *what, float initial, bool per_row, size_t *plane) {
    wf_parameter *parameter = node->attrs;
    wf_slot *slots = NULL;
    WF_TRY(WF_ARENA_NEW(arena, &slots, parameter->slot_count + 1));
    for (size_t i = 0; i < parameter->slot_count; i++)
        slots[i] = parameter->slots[i];
    wf_slot *added = &slots[parameter->slot_count];
    added->per_row = per_row;
    added->init = (wf_init){.kind = WF_INIT_FILL, .number = initial};
    WF_TRY(wf_arena_format(arena, &added->name, "%s:%s:%s", node->name, optimizer->name, what));
    parameter->slots = slots;
    *plane = ++parameter->slot_count;
    return NULL;
}

void wf_slot_adopt(const wf_slot *slot, const float *weights, float *state, size_t stride,
                   size_t count) {
    // Where n, beta and l2 are all 0, no z yields a weight, and a zero gradient would erase it.
    static const float least_squares = 1e-6F;
    const wf_update *ftrl = slot->ftrl;
    float *squares = state - stride;
    for (size_t i = 0; ftrl && i < count; i++) {
        if (weights[i] != 0 && squares[i] == 0 && ftrl->beta == 0 && ftrl->l2 == 0)
            squares[i] = least_squares;
        float divisor = (sqrtf(squares[i]) + ftrl->beta) / ftrl->rate + 2 * ftrl->l2;
        float z = -(weights[i] * divisor + copysignf(ftrl->l1, weights[i]));
        state[i] = weights[i] != 0 && isfinite(z) ? z : 0;
    }
}

bool wf_slot_must_adopt(const wf_slot *slot, const wf_tensor_file *saved) {
    return slot->ftrl && saved && !wf_tensor_file_has(saved, slot->name);
}

size_t wf_parameter_plane_count(const wf_node *node) {
    const wf_parameter *parameter = node->attrs;
    return parameter->slot_count + 1;
}

const char *wf_parameter_plane_name(const wf_node *node, size_t plane) {
    const wf_parameter *parameter = node->attrs;
    return plane ? parameter->slots[plane - 1].name : node->name;
}

const wf_init *wf_parameter_plane_init(const wf_node *node, size_t plane) {
    const wf_parameter *parameter = node->attrs;
    return plane ? &parameter->slots[plane - 1].init : &parameter->init;
}

wf_error *wf_parameter_saved_plane(const wf_node *node, size_t plane, const wf_shape *shape,
                                   const wf_tensor_file *saved, wf_tensor_rows *values) {
    const char *name = wf_parameter_plane_name(node, plane);
    wf_type type = wf_dense_type(WF_FLOAT32, *shape);
    bool is_saved = saved && (plane == 0 || wf_tensor_file_has(saved, name));
    if (!is_saved)
        return NULL;
    WF_TRY(wf_tensor_file_rows(saved, name, &type, values));
    return values->parts ? wf_fail(WF_BAD_MODEL, "it was saved as a table, in shards") : NULL;
}

wf_error *wf_parameter_check_saved(const char *name, const float *weights, size_t count) {
    bool finite = true;
    for (size_t i = 0; i < count; i++)
        finite &= fabsf(weights[i]) < INFINITY;
    return finite
               ? NULL
               : wf_fail(WF_NOT_FINITE,
                         "\"%s\" has weights that are not finite; lower the learning rate", name);
}

wf_error *wf_parameter_refuse_checkpoint(void) {
    return wf_fail(
        WF_INVALID_ARGUMENT,
        "a read-only session holds nothing to train with, so it can only be saved `for_serving`");
}
