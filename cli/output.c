#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void output_flush(output *out) {
    int file = out->path ? out->file : STDOUT_FILENO;
    for (size_t done = 0; done < out->size && !out->failure && !out->is_muted;) {
        ssize_t count = write(file, out->buffer + done, out->size - done);
        if (count >= 0)
            done += (size_t)count;
        else if (errno == EAGAIN) // The parent may have left a shared pipe non-blocking.
            (void)poll(&(struct pollfd){.fd = file, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            out->failure = errno;
    }
    out->size = 0;
}

void output_bytes(output *out, const char *bytes, size_t size) {
    while (size > 0) {
        if (out->size == sizeof out->buffer)
            output_flush(out);
        size_t room = sizeof out->buffer - out->size;
        size_t part = size < room ? size : room;
        memcpy(out->buffer + out->size, bytes, part);
        out->size += part;
        bytes += part;
        size -= part;
    }
}

void output_text(output *out, const char *text) {
    output_bytes(out, text, strlen(text));
}

void output_format(output *out, const char *format, ...) {
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int size = vasprintf(&text, format, args);
    va_end(args);
    if (size < 0) {
        out->failure = ENOMEM;
        return;
    }
    output_bytes(out, text, (size_t)size);
    free(text);
}

void output_shown(output *out, const char *bytes, size_t size) {
    char *copy = malloc(size + 1);
    if (!copy) {
        out->failure = ENOMEM;
        return;
    }
    memcpy(copy, bytes, size);
    weft_text_sanitize(copy, size);
    output_bytes(out, copy, size);
    free(copy);
}

void output_json_value(output *out, const weft_value *value) {
    char *json = NULL;
    weft_error *error = weft_value_to_json(value, &json);
    if (error)
        out->failure = weft_error_code(error) == WEFT_NO_MEMORY ? ENOMEM : EINVAL;
    else
        output_text(out, json);
    (void)checked(error);
    weft_text_free(json);
}

void output_json_string(output *out, const char *text) {
    weft_string string = {text, strlen(text)};
    output_json_value(out, &(weft_value){.type = {.dtype = WEFT_STRING}, .data = &string});
}

void output_json_number(output *out, double number) {
    if (isfinite(number))
        output_format(out, "%.9g", number);
    else
        output_text(out, "null");
}

void output_json_key(output *out, bool first, const char *key) {
    output_text(out, first ? "" : ", ");
    output_json_string(out, key);
    output_text(out, ": ");
}

bool output_is_damaged(const output *out) {
    return out->failure && out->failure != EPIPE;
}

status output_finish(output *out) {
    output_flush(out);
    if (output_is_damaged(out))
        return FAILURE("cannot write to %s: %s", out->path ? out->path : "standard output",
                       strerror(out->failure));
    return STATUS_DONE;
}

status output_open(output *out, const char *path, bool appends) {
    out->path = path;
    out->file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | (appends ? O_APPEND : O_TRUNC), 0666);
    return out->file < 0 ? FAILURE("cannot write to %s: %s", path, strerror(errno)) : STATUS_DONE;
}

status output_close(output *out) {
    output_flush(out);
    if (close(out->file) != 0 && !out->failure)
        out->failure = errno;
    return output_finish(out);
}
