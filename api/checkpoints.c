#include "api/checkpoints.h"

#include <math.h>

#include "base/clock.h"

wf_error *wf_checkpoints_init(wf_checkpoints *checkpoints, const weft_loop_options *options,
                              wf_session *session) {
    *checkpoints = (wf_checkpoints){options, session, wf_clock_seconds()};
    if (options->checkpoint_steps < 0 || options->checkpoint_seconds < 0 ||
        isnan(options->checkpoint_seconds))
        return wf_fail(WF_INVALID_ARGUMENT, "the period of checkpoints must be 0 or more");
    if (wf_checkpoints_are_wanted(options) && !options->checkpoint_path)
        return wf_fail(WF_INVALID_ARGUMENT, "`%s` needs a `checkpoint_path`",
                       options->checkpoint_steps ? "checkpoint_steps" : "checkpoint_seconds");
    return NULL;
}

static bool is_due(const wf_checkpoints *checkpoints) {
    int64_t steps = checkpoints->options->checkpoint_steps;
    double seconds = checkpoints->options->checkpoint_seconds;
    return (steps && checkpoints->session->step % steps == 0) ||
           (seconds > 0 && wf_clock_seconds() - checkpoints->saved >= seconds);
}

wf_error *wf_checkpoints_save_if_due(wf_checkpoints *checkpoints) {
    const weft_loop_options *options = checkpoints->options;
    uint64_t due = is_due(checkpoints);
    if (options->checkpoint_seconds > 0) // Each rank has a clock of its own.
        WF_TRY(wf_group_count(checkpoints->session->env.group, "timing a checkpoint", &due));
    if (!due)
        return NULL;
    WF_TRY(weft_session_save(checkpoints->session, options->checkpoint_path, options->checkpoint));
    checkpoints->saved = wf_clock_seconds();
    return NULL;
}
