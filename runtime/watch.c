#include "runtime/watch.h"

wf_error *wf_watch_start(wf_watch *watch, wf_watcher *watcher, void *context) {
    pthread_mutex_lock(&watch->mutex);
    bool is_taken = watch->watcher;
    if (!is_taken) {
        watch->watcher = watcher;
        watch->context = context;
        watch->is_on = true;
    }
    pthread_mutex_unlock(&watch->mutex);
    return is_taken ? wf_fail(WF_INVALID_ARGUMENT, "the session is being profiled already") : NULL;
}

void wf_watch_stop(wf_watch *watch) {
    pthread_mutex_lock(&watch->mutex);
    watch->watcher = NULL;
    watch->is_on = false;
    pthread_mutex_unlock(&watch->mutex);
}

void wf_watch_report(wf_watch *watch, const wf_run_record *record) {
    pthread_mutex_lock(&watch->mutex);
    if (watch->watcher)
        watch->watcher(watch->context, record);
    pthread_mutex_unlock(&watch->mutex);
}
