// Events in Chrome's Trace Event Format, as text.
#ifndef WF_RUNTIME_PROFILE_TRACE_EVENTS_H
#define WF_RUNTIME_PROFILE_TRACE_EVENTS_H

#include "base/clock.h"
#include "base/homes.h"
#include "base/text.h"

// Tracks and counters come in groups, which the format calls processes: this one for callers and
// sources, and after it one for each device.
enum { WF_MAIN_GROUP = 1 };

static inline size_t wf_group_of_home(size_t home) {
    return WF_MAIN_GROUP + 1 + home;
}

static inline size_t wf_group_of_gpu(int gpu) {
    return wf_group_of_home(WF_MOST_HOMES) + (size_t)gpu;
}

// The order in which tracks are shown.
typedef enum {
    WF_TRACK_CALLER,
    WF_TRACK_WORKER,
    WF_TRACK_SOURCE,
    WF_TRACK_QUEUE,
    WF_TRACK_AHEAD_QUEUE
} wf_track_kind;

typedef struct {
    size_t group;
    wf_track_kind kind;
    uintptr_t owner[2]; // whatever tells it from the others of its kind
} wf_track_key;

// Zero it, and call wf_events_start.
typedef struct {
    wf_text text;    // the events not yet written
    uint64_t origin; // the clock's reading at the trace's time 0
    uint64_t arrows;
    wf_track_key *tracks; // a track's number is one more than its index
    size_t track_count, track_capacity;
} wf_events;

// Where and when a slice is. Track 0 is nowhere.
typedef struct {
    size_t track;
    wf_interval time;
} wf_slice;

// Opens the list of events, and the main group.
void wf_events_start(wf_events *events);
void wf_events_free(wf_events *events);

void wf_events_add_group(wf_events *events, size_t group, const char *name);
// 0 if there is no such track yet.
size_t wf_events_find_track(const wf_events *events, wf_track_key key);
size_t wf_events_add_track(wf_events *events, wf_track_key key, const char *name);

// Leaves the event open: append the members of its "args" to events->text, and then close it.
// Nothing may begin before the origin.
void wf_events_open_slice(wf_events *events, wf_slice slice, const char *name, const char *phase);
void wf_events_close_slice(wf_events *events);

// From the end of one slice to the start of another.
void wf_events_arrow(wf_events *events, wf_slice from, wf_slice to);
// Viewers show one chart for each subject and unit, where a value holds from `time` on.
void wf_events_counter(wf_events *events, size_t group, uint64_t time, const char *subject,
                       const char *unit, uint64_t value);
// A mark across all tracks.
void wf_events_mark(wf_events *events, uint64_t time, const char *name);

#endif
