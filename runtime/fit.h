// Fitting state to the data before its first use (see wf_fit_def).
#ifndef WF_RUNTIME_FIT_H
#define WF_RUNTIME_FIT_H

#include "runtime/context.h"

// Fits what `plan` needs, on the context's data. A plan that trains also fits whatever else can be,
// so that the model does not wait to meet its evaluation data unfitted.
wf_error *wf_fit_for_plan(const wf_context *context, const wf_plan *plan);

#endif
