// A read-only plan's folded values, which the first call to need them computes. Later calls share
// them unless they are small.
#ifndef WF_RUNTIME_CONSTANTS_H
#define WF_RUNTIME_CONSTANTS_H

#include "runtime/frame.h"

wf_error *wf_constants_create(wf_constants **constants);
void wf_constants_free(wf_constants *constants);

// Gives `frame` its plan's folded values, computing them if no call has. `env` outlives the plan.
wf_error *wf_constants_lend(wf_constants *constants, const wf_environment *env, wf_frame *frame);

#endif
