// The ranks of a group that run on the same cores, and so must divide them.
#ifndef WF_RUNTIME_RANKS_NEIGHBOURS_H
#define WF_RUNTIME_RANKS_NEIGHBOURS_H

#include "runtime/ranks/group.h"

// Counts them, and notes that in the group. It is a task.
wf_error *wf_neighbours_meet(wf_group *group);

// This rank's share of the cores that it may use, or 0 if it has them to itself.
size_t wf_neighbours_share_of_cores(const wf_group *group);

#endif
