#include "runtime/profile/trace_counters.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

wf_trace_counters wf_trace_counters_read(const wf_pool *pool) {
    wf_trace_counters now = {.time = wf_clock_nanoseconds()};
    for (size_t thread = 1; thread < wf_pool_threads(pool); thread++)
        now.idle[wf_seating_home_of_thread(wf_pool_seating(pool), thread)] +=
            wf_pool_idle_nanoseconds(pool, thread);
    return now;
}

static void chart_resident_memory(wf_events *events, uint64_t time) {
    char *pages = wf_file_read_if_present("/proc/self/statm");
    const char *resident = pages ? strchr(pages, ' ') : NULL;
    if (resident)
        wf_events_counter(events, WF_MAIN_GROUP, time, "(process)", "resident bytes",
                          strtoull(resident, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE));
    wf_free(pages);
}

static double callers_busy_nanoseconds(const wf_run_record *record) {
    return (double)(record->whole.end - record->whole.begin) - (double)record->ahead_idle -
           (double)record->nodes_idle - (double)record->frame->log->gpu_wait;
}

// The caller counts in the seat that is kept for it, at the first home.
static void chart_devices(const wf_trace_counters *last, const wf_trace_counters *now,
                          const wf_run_record *record, wf_events *events) {
    const wf_pool *pool = record->frame->pool;
    const wf_seating *seating = wf_pool_seating(pool);
    double elapsed = (double)(now->time - last->time);
    for (size_t home = 0; home < seating->homes.count; home++) {
        double busy = elapsed * (double)wf_pool_workers_at(pool, home) -
                      ((double)now->idle[home] - (double)last->idle[home]) +
                      (home == 0 ? callers_busy_nanoseconds(record) : 0);
        double percent = 100 * busy / (elapsed * (double)wf_seating_threads_at(seating, home));
        wf_events_counter(events, wf_group_of_home(home), last->time, "(device)", "percent busy",
                          (uint64_t)WF_MIN(WF_MAX(percent + 0.5, 0), 100));
    }
}

void wf_trace_counters_add(wf_trace_counters *last, const wf_run_record *record,
                           wf_events *events) {
    wf_trace_counters now = wf_trace_counters_read(record->frame->pool);
    if (now.time == last->time)
        return;
    if (record->rows)
        wf_events_counter(events, WF_MAIN_GROUP, last->time, "(step)", "rows a second",
                          (uint64_t)((double)record->rows * 1e9 / (double)(now.time - last->time)));
    chart_devices(last, &now, record, events);
    chart_resident_memory(events, now.time);
    *last = now;
}
