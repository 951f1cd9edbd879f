#include "runtime/profile/trace_events.h"

#include <string.h>

#include "base/json.h"
#include "base/memory.h"

// Events of a whole group go under its own number, as from a main thread. Tracks come after those.
enum { FIRST_TID = 100 };

// Without printf, which would take most of a trace's time.
static void write_number(wf_text *text, const char *lead, uint64_t number, int decimals) {
    char digits[24];
    char *first = digits + sizeof digits;
    for (int place = 0; number || place <= decimals; place++, number /= 10) {
        if (place && place == decimals)
            *--first = '.';
        *--first = (char)('0' + number % 10);
    }
    wf_text_append(text, lead);
    wf_text_append_bytes(text, first, (size_t)(digits + sizeof digits - first));
}

// The format counts microseconds.
static void open_in_group(wf_events *events, const char *type, size_t group, size_t track,
                          uint64_t time) {
    wf_text_append(&events->text, ",\n{\"ph\":\"");
    wf_text_append(&events->text, type);
    write_number(&events->text, "\",\"pid\":", group, 0);
    write_number(&events->text, ",\"tid\":", track ? FIRST_TID - 1 + track : group, 0);
    write_number(&events->text, ",\"ts\":", time - events->origin, 3);
    wf_text_append(&events->text, ",\"name\":");
}

static void open_event(wf_events *events, const char *type, size_t track, uint64_t time) {
    open_in_group(events, type, track ? events->tracks[track - 1].group : WF_MAIN_GROUP, track,
                  time);
}

void wf_events_start(wf_events *events) {
    events->origin = wf_clock_nanoseconds();
    wf_text_append(&events->text, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
                                  "{\"ph\":\"M\",\"pid\":1,\"tid\":1,\"ts\":0,"
                                  "\"name\":\"process_name\",\"args\":{\"name\":\"weft\"}}");
}

void wf_events_free(wf_events *events) {
    wf_text_free(&events->text);
    wf_free(events->tracks);
}

void wf_events_add_group(wf_events *events, size_t group, const char *name) {
    open_in_group(events, "M", group, 0, events->origin);
    wf_text_append(&events->text, "\"process_name\",\"args\":{\"name\":");
    wf_json_write_text(&events->text, name);
    wf_text_append(&events->text, "}}");
    open_in_group(events, "M", group, 0, events->origin);
    wf_text_format(&events->text, "\"process_sort_index\",\"args\":{\"sort_index\":%zu}}", group);
}

size_t wf_events_find_track(const wf_events *events, wf_track_key key) {
    for (size_t i = 0; i < events->track_count; i++)
        if (events->tracks[i].kind == key.kind &&
            memcmp(events->tracks[i].owner, key.owner, sizeof key.owner) == 0)
            return i + 1;
    return 0;
}

size_t wf_events_add_track(wf_events *events, wf_track_key key, const char *name) {
    enum { PLACES_OF_A_KIND = 100000 };
    wf_text *text = &events->text;
    if (!text->error)
        text->error = WF_GROW(&events->tracks, &events->track_capacity, events->track_count + 1);
    if (text->error)
        return 0;
    events->tracks[events->track_count++] = key;
    size_t track = events->track_count;
    open_event(events, "M", track, events->origin);
    wf_text_append(text, "\"thread_name\",\"args\":{\"name\":");
    wf_json_write_text(&events->text, name);
    wf_text_append(text, "}}");
    open_event(events, "M", track, events->origin);
    wf_text_format(text, "\"thread_sort_index\",\"args\":{\"sort_index\":%zu}}",
                   (size_t)key.kind * PLACES_OF_A_KIND + track);
    return track;
}

void wf_events_open_slice(wf_events *events, wf_slice slice, const char *name, const char *phase) {
    open_event(events, "X", slice.track, slice.time.begin);
    wf_json_write_text(&events->text, name);
    write_number(&events->text, ",\"dur\":", slice.time.end - slice.time.begin, 3);
    wf_text_append(&events->text, ",\"cat\":");
    wf_json_write_text(&events->text, phase);
    wf_text_append(&events->text, ",\"args\":{");
}

void wf_events_close_slice(wf_events *events) {
    wf_text_append(&events->text, "}}");
}

// A viewer ties each end of an arrow to the slice around it, so the ends lie just inside theirs.
static uint64_t inset(wf_slice slice) {
    enum { MOST_NANOSECONDS = 10 };
    return WF_MIN((slice.time.end - slice.time.begin) / 2, MOST_NANOSECONDS);
}

void wf_events_arrow(wf_events *events, wf_slice from, wf_slice to) {
    static const char naming[] = "\"input\",\"cat\":\"dependency\",\"id\":";
    open_event(events, "s", from.track, from.time.end - inset(from));
    write_number(&events->text, naming, ++events->arrows, 0);
    wf_text_append(&events->text, "}");
    open_event(events, "f", to.track, to.time.begin + inset(to));
    write_number(&events->text, naming, events->arrows, 0);
    wf_text_append(&events->text, ",\"bp\":\"e\"}");
}

void wf_events_counter(wf_events *events, size_t group, uint64_t time, const char *subject,
                       const char *unit, uint64_t value) {
    open_in_group(events, "C", group, 0, time);
    wf_json_write_text(&events->text, subject);
    wf_text_append(&events->text, ",\"args\":{");
    wf_json_write_text(&events->text, unit);
    write_number(&events->text, ":", value, 0);
    wf_text_append(&events->text, "}}");
}

void wf_events_mark(wf_events *events, uint64_t time, const char *name) {
    open_event(events, "i", 0, time);
    wf_json_write_text(&events->text, name);
    wf_text_append(&events->text, ",\"s\":\"g\"}");
}
