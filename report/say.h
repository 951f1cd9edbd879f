// Figures and names as people read them, whatever the process's locale is.
#ifndef WF_REPORT_SAY_H
#define WF_REPORT_SAY_H

#include "base/text.h"

wf_phrase wf_say(const char *format, ...) WF_PRINTF(1, 2);

// Three figures: "0.05", "1.25", "12.5", "125".
wf_phrase wf_say_number(double value);
// "1,250,000".
wf_phrase wf_say_whole(double value);
// "125", "12.5k", "1.25M".
wf_phrase wf_say_count(double value);
// "125 ns", "12.5 us", "1.25 s".
wf_phrase wf_say_seconds(double seconds);
// "125 B", "12.5 MiB".
wf_phrase wf_say_bytes(double bytes);
// "61%", and "0.4%" below 10%.
wf_phrase wf_say_share(double share);

// Appends a user's text, with an escape in place of whatever a terminal might act on.
void wf_append_harmless(wf_text *out, const char *text);
// The same, with its middle cut out if it has more than `width` characters, which is at most 60.
wf_phrase wf_say_name(const char *name, size_t width);
// Counts characters.
size_t wf_text_width(const char *text);

#endif
