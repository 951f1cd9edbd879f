#include "runtime/ranks/standing.h"

typedef struct {
    int64_t epoch; // INT64_MAX at the end
    double progress;
} standing;

wf_error *wf_agree_on_position(wf_group *group, wf_mail *mail, wf_position *position) {
    const standing own = {position->ended ? INT64_MAX : position->epoch, position->progress};
    WF_TRY(wf_group_gather(group, "looking at the data", &own, sizeof own, mail));
    standing all = {INT64_MAX, 1};
    for (size_t r = 0, bytes = 0; r < wf_group_size(group); r++) {
        const standing *each = wf_mail_from(mail, r, &bytes);
        all.epoch = WF_MIN(all.epoch, each->epoch);
        all.progress =
            each->epoch == INT64_MAX ? all.progress : WF_MIN(all.progress, each->progress);
    }
    bool sits_out = own.epoch != all.epoch;
    if (all.epoch != INT64_MAX)
        *position = (wf_position){.rows = sits_out ? 0 : position->rows,
                                  .epoch = all.epoch,
                                  .progress = all.progress,
                                  .sits_out = sits_out};
    return NULL;
}

wf_error *wf_share_skipped_rows(wf_call *call, size_t own, wf_skipped_elsewhere *elsewhere) {
    wf_group *group = call->env.group;
    *elsewhere = (wf_skipped_elsewhere){0};
    if (!group || call->context->options.max_bad_rows == 0)
        return NULL;
    WF_TRY(wf_group_gather(group, "skipping rows", &own, sizeof own, &call->standings));
    for (size_t r = 0, bytes = 0; r < wf_group_size(group); r++) {
        size_t count = *(const size_t *)wf_mail_from(&call->standings, r, &bytes);
        elsewhere->lower += r < wf_group_rank(group) ? count : 0;
        elsewhere->others += r != wf_group_rank(group) ? count : 0;
    }
    return NULL;
}
