// When a training loop saves its session.
#ifndef WF_API_CHECKPOINTS_H
#define WF_API_CHECKPOINTS_H

#include "api/internal.h"

typedef struct {
    const weft_loop_options *options;
    wf_session *session;
    double saved; // when the last save ended, or else when the loop began
} wf_checkpoints;

static inline bool wf_checkpoints_are_wanted(const weft_loop_options *options) {
    return options->checkpoint_steps || options->checkpoint_seconds > 0;
}

// Checks the options that concern it, which must outlive it.
wf_error *wf_checkpoints_init(wf_checkpoints *checkpoints, const weft_loop_options *options,
                              wf_session *session);
wf_error *wf_checkpoints_save_if_due(wf_checkpoints *checkpoints);

#endif
