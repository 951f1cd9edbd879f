#include "runtime/standing.h"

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
