// Making a node's state from its attributes, as opposed to a saved model.
#ifndef WF_RUNTIME_MODEL_FRESH_STATE_H
#define WF_RUNTIME_MODEL_FRESH_STATE_H

#include "runtime/session.h"

// In a group, only rank 0 reads the files that the node names, and it sends the others the result.
wf_error *wf_fresh_state_create(wf_session *session, const wf_node *node);

#endif
