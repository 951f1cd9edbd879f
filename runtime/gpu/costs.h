// The cost model's part in choosing between the host and a GPU.
#ifndef WF_RUNTIME_GPU_COSTS_H
#define WF_RUNTIME_GPU_COSTS_H

#include "runtime/gpu/choice.h"

// Sends to the session's first GPU those open groups for which that makes the sum of the estimated
// times, of steps and of copies, least. Only the first node of each such group is told.
wf_error *wf_weigh_open_choices(const wf_plan *draft, const wf_request *request,
                                wf_choice *choices);

#endif
