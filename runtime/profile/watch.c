#include "runtime/profile/watch.h"

wf_error *wf_watch_start(wf_watch *watch, wf_watch_role role, wf_watcher *watcher, void *context) {
    pthread_mutex_lock(&watch->mutex);
    bool is_taken = watch->roles[role].context;
    if (!is_taken) {
        watch->roles[role].watcher = watcher;
        watch->roles[role].context = context;
        watch->is_on = true;
    }
    pthread_mutex_unlock(&watch->mutex);
    if (!is_taken)
        return NULL;
    return wf_fail(WF_INVALID_ARGUMENT, "the session is being %s already",
                   role == WF_WATCH_PROFILE ? "profiled" : "traced");
}

void wf_watch_retire(wf_watch *watch, wf_watch_role role) {
    watch->roles[role].watcher = NULL;
    bool is_on = false;
    for (size_t i = 0; i < WF_WATCH_ROLES; i++)
        is_on |= watch->roles[i].watcher != NULL;
    watch->is_on = is_on;
}

void wf_watch_stop(wf_watch *watch, wf_watch_role role) {
    pthread_mutex_lock(&watch->mutex);
    wf_watch_retire(watch, role);
    watch->roles[role].context = NULL;
    pthread_mutex_unlock(&watch->mutex);
}

void wf_watch_report(wf_watch *watch, const wf_run_record *record) {
    pthread_mutex_lock(&watch->mutex);
    for (size_t i = 0; i < WF_WATCH_ROLES; i++)
        if (watch->roles[i].watcher)
            watch->roles[i].watcher(watch->roles[i].context, record);
    pthread_mutex_unlock(&watch->mutex);
}
