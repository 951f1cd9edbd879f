// Deciding where a plan's steps run, and which go first. It changes no result.
#ifndef WF_RUNTIME_PLACEMENT_H
#define WF_RUNTIME_PLACEMENT_H

#include "runtime/plan.h"

// The home that a user's node is pinned to; WF_NO_HOME if it is not, or if no thread is there.
int wf_pinned_home(const wf_node *node, wf_device override, const wf_homes *homes);

// Fills in plan->estimate, and each step's home and urgency. The time is linear in the edges.
wf_error *wf_place(wf_plan *plan, const wf_seating *seating, wf_device override);

#endif
