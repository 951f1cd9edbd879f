// What training does at an epoch's end: evaluating on held-out data, and keeping the best epoch.
#ifndef WF_API_VALIDATION_H
#define WF_API_VALIDATION_H

#include "api/internal.h"

typedef struct {
    weft_report report;
    double *values; // the report's
} wf_kept_report;

typedef struct {
    wf_session *session;
    wf_cancel *cancel; // the training context's
    const weft_loop_options *options;
    const weft_value *feeds; // the training loop's latest
    weft_context_options reading;
    wf_kept_report *latest, *best;
    size_t metric; // the place in `metrics` of the one that early stopping watches
    wf_better better;
    int64_t epochs_since_best;
} wf_validation;

// Checks the options that concern it. They and `feeds` outlive it. Its reports are in `memory`.
wf_error *wf_validation_init(wf_validation *validation, const wf_context *training,
                             const weft_loop_options *options, const weft_value *feeds,
                             wf_arena *memory);

// Evaluates the session, saves it if it is the best so far, and says both in the epoch's report.
wf_error *wf_validation_run(wf_validation *validation, weft_report *epoch);

bool wf_validation_is_out_of_patience(const wf_validation *validation);

#endif
