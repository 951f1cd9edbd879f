#include "report/say.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/utf8.h"

wf_phrase wf_say(const char *format, ...) {
    wf_phrase phrase;
    va_list args;
    va_start(args, format);
    (void)vsnprintf(phrase.text, sizeof phrase.text, format, args);
    va_end(args);
    return phrase;
}

// ---- Figures

static wf_phrase with_decimals(double value, int decimals) {
    const double largest = 1e15;
    if (!(fabs(value) < largest))
        return wf_say("%s", value < 0 ? "<-1e15" : ">1e15");
    long long unit = decimals == 2 ? 100 : decimals == 1 ? 10 : 1;
    long long units = llround(fabs(value) * (double)unit);
    const char *sign = value < 0 && units ? "-" : "";
    if (!decimals)
        return wf_say("%s%lld", sign, units);
    return wf_say("%s%lld.%0*lld", sign, units / unit, decimals, units % unit);
}

wf_phrase wf_say_number(double value) {
    double size = fabs(value);
    return with_decimals(value, size == 0 || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2);
}

wf_phrase wf_say_whole(double value) {
    wf_phrase plain = with_decimals(value, 0), grouped = {""};
    if (strchr(plain.text, 'e'))
        return plain;
    char *out = grouped.text;
    for (const char *at = plain.text; *at; at++) {
        *out++ = *at;
        if (*at != '-' && at[1] && strlen(at + 1) % 3 == 0)
            *out++ = ',';
    }
    return grouped;
}

enum { UNIT_COUNT = 4 };

// The first unit is not divided.
static wf_phrase in_units(double value, double step, const char *const units[UNIT_COUNT]) {
    size_t unit = 0;
    for (; unit + 1 < UNIT_COUNT && fabs(value) >= 999.5; unit++)
        value /= step;
    return wf_say("%s%s", (unit ? wf_say_number(value) : with_decimals(value, 0)).text,
                  units[unit]);
}

wf_phrase wf_say_count(double value) {
    return in_units(value, 1000, (const char *[]){"", "k", "M", "G"});
}

wf_phrase wf_say_seconds(double seconds) {
    if (seconds == 0)
        return wf_say("0");
    return in_units(seconds * 1e9, 1000, (const char *[]){" ns", " us", " ms", " s"});
}

wf_phrase wf_say_bytes(double bytes) {
    if (bytes == 0)
        return wf_say("0");
    return in_units(bytes, 1024, (const char *[]){" B", " KiB", " MiB", " GiB"});
}

wf_phrase wf_say_share(double share) {
    return wf_say("%s%%", with_decimals(100 * share, share != 0 && fabs(share) < 0.0995).text);
}

// ---- Names

// Shows the character at `*at`, and steps over it.
static wf_phrase take_character(const char **at) {
    const char *bytes = *at;
    size_t length = wf_utf8_length(bytes, strnlen(bytes, 4));
    *at += length ? length : 1;
    if (!length)
        return wf_say("\\x%02x", (unsigned char)bytes[0]);
    if (wf_utf8_is_control(bytes, length))
        return wf_say(length < 3 ? "\\x%02x" : "\\u%04x", wf_utf8_code(bytes, length));
    return wf_say("%.*s", (int)length, bytes);
}

void wf_append_harmless(wf_text *out, const char *text) {
    while (*text)
        wf_text_append(out, take_character(&text).text);
}

size_t wf_text_width(const char *text) {
    size_t width = 0;
    for (; *text; text++)
        width += (*text & 0xC0) != 0x80;
    return width;
}

wf_phrase wf_say_name(const char *name, size_t width) {
    size_t whole = 0;
    for (const char *at = name; *at;)
        whole += wf_text_width(take_character(&at).text);
    // Names within a block differ at their ends, so more of the end is kept.
    size_t head = whole <= width ? whole : (width - 2) / 3;
    size_t tail = whole <= width ? whole : whole - (width - 2 - head);
    wf_phrase phrase = {""};
    char *out = phrase.text;
    bool cut = false;
    for (size_t column = 0; *name;) {
        wf_phrase shown = take_character(&name);
        size_t next = column + wf_text_width(shown.text);
        bool kept = next <= head || column >= tail;
        out = stpcpy(out, kept ? shown.text : cut ? "" : "..");
        cut |= !kept;
        column = next;
    }
    return phrase;
}
