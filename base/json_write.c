#include "base/json_write.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/number.h"
#include "base/utf8.h"

// `length` is that of the character at `bytes`, or 0 if it is not UTF-8.
static void write_escape(wf_text *out, const char *bytes, size_t length) {
    static const char named[] = "\"\\\b\f\n\r\t";
    static const char names[] = "\"\\bfnrt";
    const char *found = memchr(named, bytes[0], sizeof named - 1);
    if (found)
        wf_text_format(out, "\\%c", names[found - named]);
    else if (length == 0)
        wf_text_append(out, "\xEF\xBF\xBD");
    else
        wf_text_format(out, "\\u%04x", wf_utf8_code(bytes, length));
}

void wf_json_write_string(wf_text *out, const char *bytes, size_t size) {
    wf_text_append(out, "\"");
    size_t written = 0;
    for (size_t i = 0; i < size;) {
        size_t length = wf_utf8_length(bytes + i, size - i);
        size_t next = i + (length ? length : 1);
        if (!length || bytes[i] == '"' || bytes[i] == '\\' ||
            wf_utf8_is_control(bytes + i, length)) {
            wf_text_append_bytes(out, bytes + written, i - written);
            write_escape(out, bytes + i, length);
            written = next;
        }
        i = next;
    }
    if (written < size)
        wf_text_append_bytes(out, bytes + written, size - written);
    wf_text_append(out, "\"");
}

void wf_json_write_text(wf_text *out, const char *text) {
    if (text)
        wf_json_write_string(out, text, strlen(text));
    else
        wf_text_append(out, "null");
}

void wf_json_write_float(wf_text *out, float value) {
    char text[WF_NUMBER_TEXT_SIZE];
    if (isfinite(value))
        wf_text_append_bytes(out, text, wf_format_float(value, text));
    else
        wf_text_append(out, "null");
}

// ---- Members and items

void wf_json_put_key(wf_text *out, const char *key) {
    if (out->size && !strchr("{[ ", out->bytes[out->size - 1]))
        wf_text_append(out, ", ");
    if (key)
        wf_text_format(out, "\"%s\": ", key);
}

void wf_json_put(wf_text *out, const char *key, const char *json) {
    wf_json_put_key(out, key);
    wf_text_append(out, json);
}

void wf_json_put_text(wf_text *out, const char *key, const char *text) {
    wf_json_put_key(out, key);
    wf_json_write_text(out, text);
}

void wf_json_put_bool(wf_text *out, const char *key, bool value) {
    wf_json_put(out, key, value ? "true" : "false");
}

void wf_json_put_count(wf_text *out, const char *key, uint64_t count) {
    wf_json_put_key(out, key);
    wf_text_format(out, "%" PRIu64, count);
}

void wf_json_put_number(wf_text *out, const char *key, double number) {
    wf_json_put_key(out, key);
    wf_json_write_float(out, (float)number);
}
