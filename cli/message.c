#include "cli/message.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define ERASE_TO_END "\033[K"

enum { LINE_SIZE = 8192 };

static size_t own_rank;
static bool holds_failure;
static char held_failure[LINE_SIZE];

static void print_line(char *line) {
    weft_text_sanitize(line, strlen(line));
    if (own_rank)
        (void)fprintf(stderr, "weft: rank %zu: %s\n", own_rank, line);
    else
        (void)fprintf(stderr, "weft: %s\n", line);
}

void message_print(const char *format, ...) {
    char line[LINE_SIZE];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(line, sizeof line, format, args);
    va_end(args);
    print_line(line);
}

void message_fail(const char *format, ...) {
    char line[LINE_SIZE];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(line, sizeof line, format, args);
    va_end(args);
    if (!holds_failure)
        print_line(line);
    else if (!held_failure[0])
        memcpy(held_failure, line, strlen(line) + 1);
}

void message_tell(const char *format, ...) {
    if (own_rank)
        return;
    char text[LINE_SIZE];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof text, format, args);
    va_end(args);
    size_t size = strlen(text);
    weft_text_sanitize(text, size - (size && text[size - 1] == '\n'));
    (void)fputs(text, stderr);
}

void message_redraw(const char *line) {
    if (!own_rank)
        (void)fprintf(stderr, "\r%s" ERASE_TO_END, line);
}

void message_speak_for_rank(size_t rank) {
    own_rank = rank;
    holds_failure = true;
}

const char *message_held_failure(void) {
    return held_failure;
}
