// Finding where the value came from that failed a run by not being finite.
#ifndef WF_RUNTIME_NOT_FINITE_H
#define WF_RUNTIME_NOT_FINITE_H

#include "runtime/frame.h"

// If `error` is a WF_NOT_FINITE from running the frame's steps, runs them again and adds the node
// that first made such a value. The state must not have changed since. Consumes `error`; others,
// and NULL, pass through.
wf_error *wf_not_finite_explain(wf_frame *frame, wf_error *error);

#endif
