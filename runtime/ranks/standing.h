// Where the ranks' sources stand, and what that means for their next run.
#ifndef WF_RUNTIME_RANKS_STANDING_H
#define WF_RUNTIME_RANKS_STANDING_H

#include "runtime/call.h"

// Turns this rank's position into the group's. The data ends when every rank's has, and the epoch
// is the earliest of any batch. A rank that has no batch in that epoch sits the run out.
wf_error *wf_agree_on_position(wf_group *group, wf_mail *mail, wf_position *position);

typedef struct {
    size_t lower, others; // on the ranks before this one, and on all but this one
} wf_skipped_elsewhere;

// The ranks share one allowance of bad rows, and so tell each other how many they skip in a run.
wf_error *wf_share_skipped_rows(wf_call *call, size_t own, wf_skipped_elsewhere *elsewhere);

#endif
