// The values of a loop's `metrics` over an epoch. Metric ops keep their own, and any other number
// is averaged over rows.
#ifndef WF_API_TALLY_H
#define WF_API_TALLY_H

#include "api/internal.h"

typedef struct {
    const wf_port *ports; // the first fetches of the calls that are added
    size_t count;
    double *sums; // of each plain number, weighted by rows
    double weight;
    double *values; // as last measured
} wf_tally;

// Fails unless each is a number. The arrays are in `memory`.
wf_error *wf_tally_init(wf_tally *tally, const wf_collection *metrics, wf_arena *memory);
// Also restarts each metric op that `call` runs.
wf_error *wf_tally_restart(wf_tally *tally, const wf_call *call);
// Adds the results of the call's last run.
void wf_tally_add(wf_tally *tally, const wf_call *call);
// Sets `values`, with NaN where there is none yet.
void wf_tally_measure(const wf_tally *tally, const wf_context *context);

#endif
