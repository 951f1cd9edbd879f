// Buffered output. Writing does nothing after a failure, which output_finish reports.
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include "cli/message.h"
#include "weft.h"

// A zeroed struct is ready, and writes to standard output.
typedef struct {
    const char *path; // if not NULL, it writes to `file` instead
    int file;
    int failure; // an errno, or 0
    bool is_muted, is_terminal;
    size_t size;
    char buffer[64 << 10];
} output;

void output_bytes(output *out, const char *bytes, size_t size);
void output_text(output *out, const char *text);
void output_format(output *out, const char *format, ...) CLI_PRINTF(2);
// Text from a user's file, for people to read: nothing in it can act on a terminal.
void output_shown(output *out, const char *bytes, size_t size);

void output_json_value(output *out, const weft_value *value);
void output_json_string(output *out, const char *text);
// Null if it is not finite.
void output_json_number(output *out, double number);
// `"key": `, after a comma unless this is the object's first member.
void output_json_key(output *out, bool first, const char *key);

void output_flush(output *out);
// Whether a write has failed for any reason but the reader's leaving, as `head` does.
bool output_is_damaged(const output *out);
// Flushes, and fails if the output is damaged.
status output_finish(output *out);

// Sends a zeroed output to a file, which it replaces unless it `appends`.
status output_open(output *out, const char *path, bool appends);
// As output_finish, and closes that file.
status output_close(output *out);

#endif
