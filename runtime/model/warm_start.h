// Warm starts: giving a graph as much of another model's state as fits it.
#ifndef WF_RUNTIME_MODEL_WARM_START_H
#define WF_RUNTIME_MODEL_WARM_START_H

#include "runtime/session.h"

// Makes every state of a new session, from `saved` if its `create` accepts that and otherwise
// afresh. What only counts always starts afresh, so that learning rate schedules begin again.
wf_error *wf_warm_start_states(wf_session *session, const wf_tensor_file *saved,
                               uint64_t saved_seed, const wf_warm_start *options);

#endif
