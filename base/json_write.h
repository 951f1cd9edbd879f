// Writing JSON text without building a tree.
#ifndef WF_BASE_JSON_WRITE_H
#define WF_BASE_JSON_WRITE_H

#include <stdint.h>

#include "base/text.h"

// Bytes that are not UTF-8 are written as U+FFFD.
void wf_json_write_string(wf_text *out, const char *bytes, size_t size);
// The same for a terminated text, or null for NULL.
void wf_json_write_text(wf_text *out, const char *text);
// Writes null if the value is not finite.
void wf_json_write_float(wf_text *out, float value);

// ---- Members of the object that is open in `out` or, where `key` is NULL, items of its list. Each
// brings the comma before it, unless `out` ends with a space. Keys are not escaped.

// The caller writes the value.
void wf_json_put_key(wf_text *out, const char *key);
// `json` is written as it is. It may be only an opening bracket, which the caller then closes.
void wf_json_put(wf_text *out, const char *key, const char *json);
void wf_json_put_text(wf_text *out, const char *key, const char *text);
void wf_json_put_bool(wf_text *out, const char *key, bool value);
void wf_json_put_count(wf_text *out, const char *key, uint64_t count);
// To a float's precision.
void wf_json_put_number(wf_text *out, const char *key, double number);

#endif
