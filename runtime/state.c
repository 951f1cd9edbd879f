#include "runtime/state.h"

#include "base/float_mode.h"

wf_error *wf_state_try(const wf_state_def *def, const wf_node *node, const wf_environment *env,
                       const wf_tensor_file *saved, void **state) {
    WF_TRY(wf_pages_alloc(state, 1, def->size));
    wf_float_mode mode = wf_float_mode_enter();
    wf_error *error = def->create ? def->create(*state, node, env, saved) : NULL;
    wf_float_mode_restore(mode);
    return error;
}

wf_error *wf_state_create(const wf_state_def *def, const wf_node *node, const wf_environment *env,
                          const wf_tensor_file *saved, void **state) {
    return wf_node_blame(node, wf_state_try(def, node, env, saved, state));
}

void wf_state_free(const wf_state_def *def, void *state) {
    if (!state)
        return;
    if (def->destroy)
        def->destroy(state);
    wf_pages_free(state, def->size);
}
