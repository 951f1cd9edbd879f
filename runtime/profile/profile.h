// A profile: the watcher of a session, which adds up its runs. docs/profiling.md has its JSON.
#ifndef WF_RUNTIME_PROFILE_PROFILE_H
#define WF_RUNTIME_PROFILE_PROFILE_H

#include "runtime/profile/peak.h"
#include "runtime/profile/totals.h"
#include "runtime/session.h"

typedef struct {
    uint64_t skip_steps;
} wf_profile_options;

typedef struct weft_profile {
    wf_session *session;

    // The session's watch guards these.
    uint64_t steps_to_skip;
    wf_totals totals;
    wf_error *error;                // why runs have gone unrecorded
    uint64_t *idle_first;           // for each worker, its idle clock when the totals began
    uint64_t sent_first, sent_last; // to other ranks, when the totals began and after the last run

    pthread_mutex_t mutex; // guards the rest, and is taken first
    bool stopped;
    wf_peak peak;
    // As of the stop, or of the last time that the profile was written.
    uint64_t ended;
    uint64_t *idle;          // for each worker, since the totals began
    wf_table_health *states; // for each of the graph's nodes; only tables have more than bytes
} wf_profile;

wf_error *wf_profile_start(wf_session *session, const wf_profile_options *options,
                           wf_profile **profile);
wf_error *wf_profile_stop(wf_profile *profile);
// With its findings, for wf_free.
wf_error *wf_profile_json(wf_profile *profile, char **json);
void wf_profile_free(wf_profile *profile);

// Writes all but the findings, while both locks are held.
void wf_profile_write(const wf_profile *profile, wf_text *out);

#endif
