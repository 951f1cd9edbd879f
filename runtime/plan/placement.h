// Deciding where a plan's steps run, and which go first. It changes no result.
#ifndef WF_RUNTIME_PLAN_PLACEMENT_H
#define WF_RUNTIME_PLAN_PLACEMENT_H

#include "runtime/plan/plan.h"

// Any idle thread reads ahead, so a lowered node that must run at one home waits for its run.
bool wf_pin_forbids_ahead(const wf_plan *plan, const wf_request *request, const wf_node *node);

// Fills in plan->estimate, and each step's home and urgency. The time is linear in the edges.
wf_error *wf_place(wf_plan *plan, const wf_request *request);

#endif
