#include "base/json_scan.h"

#include <stdbool.h>
#include <string.h>

#include "base/memory.h"
#include "base/utf8.h"

#define DIGITS "0123456789"
// What a number or a bare word may consist of, right or wrong.
#define WORD_CHARACTERS DIGITS "+-._abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

typedef struct {
    const char *begin, *at, *end;
    int line;
    int depth;
    wf_json_marks *marks;
} scanner;

static void skip_space(scanner *s) {
    for (; *s->at == ' ' || *s->at == '\n' || *s->at == '\r' || *s->at == '\t'; s->at++)
        s->line += *s->at == '\n';
}

static bool take(scanner *s, char c) {
    bool found = *s->at == c;
    s->at += found;
    return found;
}

// The word or the character that comes next.
static wf_phrase quote_next(const scanner *s) {
    size_t size = strspn(s->at, WORD_CHARACTERS);
    if (size == 0)
        size = wf_utf8_length(s->at, (size_t)(s->end - s->at));
    return wf_quote_bytes(s->at, WF_MAX(size, 1));
}

WF_FAILS static wf_error *unexpected(const scanner *s, const char *wanted) {
    if (s->at == s->end)
        return wf_fail(WF_BAD_DATA, "unexpected end of the text: expected %s", wanted);
    if (*s->at == '#' || (*s->at == '/' && (s->at[1] == '/' || s->at[1] == '*')))
        return wf_fail(WF_BAD_DATA, "JSON has no comments; use a \"comment\" key");
    if (*s->at == '\'')
        return wf_fail(WF_BAD_DATA, "JSON strings take double quotes, not single quotes");
    return wf_fail(WF_BAD_DATA, "expected %s, got %s", wanted,
                   *s->at == '"' ? "a string" : quote_next(s).text);
}

int wf_json_escaped_unit(const char *at) {
    if (at[0] != '\\' || at[1] != 'u')
        return -1;
    int unit = 0;
    for (int i = 2; i < 6; i++) {
        int letter = at[i] | 0x20;
        if (at[i] >= '0' && at[i] <= '9')
            unit = unit * 16 + (at[i] - '0');
        else if (letter >= 'a' && letter <= 'f')
            unit = unit * 16 + (letter - 'a' + 10);
        else
            return -1;
    }
    return unit;
}

static wf_error *scan_escape(scanner *s) {
    enum { ESCAPE_SIZE = 6, SURROGATE_MASK = ~0x3FF, HIGH = 0xD800, LOW = 0xDC00 };
    if (s->at[1] && strchr("\"\\/bfnrt", s->at[1])) {
        s->at += 2;
        return NULL;
    }
    if (s->at[1] != 'u')
        return wf_fail(WF_BAD_DATA, "unknown escape in a string; write a backslash as \\\\");
    int unit = wf_json_escaped_unit(s->at);
    if (unit < 0)
        return wf_fail(WF_BAD_DATA, "\\u needs four hexadecimal digits");
    if (unit == 0)
        return wf_fail(WF_BAD_DATA, "a string cannot hold \\u0000");
    s->at += ESCAPE_SIZE;
    int half = unit & SURROGATE_MASK;
    if (half == HIGH && (wf_json_escaped_unit(s->at) & SURROGATE_MASK) == LOW)
        s->at += ESCAPE_SIZE;
    else if (half == HIGH || half == LOW)
        return wf_fail(WF_BAD_DATA, "\\u%04x is only half of a surrogate pair", (unsigned)unit);
    return NULL;
}

static wf_error *scan_character(scanner *s) {
    unsigned first = (unsigned char)*s->at;
    if (s->at == s->end)
        return unexpected(s, "a closing quote");
    if (first == '\\')
        return scan_escape(s);
    if (first == '\n' || first == '\r')
        return wf_fail(WF_BAD_DATA, "a string is not closed before the end of its line");
    if (first < ' ')
        return wf_fail(WF_BAD_DATA, "a control character in a string must be escaped, as \\u%04x",
                       first);
    size_t length = wf_utf8_length(s->at, (size_t)(s->end - s->at));
    if (length == 0)
        return wf_fail(WF_BAD_DATA, "a string is not valid UTF-8, at the byte 0x%02x", first);
    s->at += length;
    return NULL;
}

// Starts after the opening quote.
static wf_error *scan_string(scanner *s) {
    while (!take(s, '"'))
        WF_TRY(scan_character(s));
    return NULL;
}

static bool take_digits(scanner *s) {
    size_t count = strspn(s->at, DIGITS);
    s->at += count;
    return count > 0;
}

// Whether the next `size` bytes follow JSON's grammar for numbers.
static bool is_number(const scanner *start, size_t size) {
    scanner s = *start;
    take(&s, '-');
    if (!take(&s, '0') && !take_digits(&s))
        return false;
    if (take(&s, '.') && !take_digits(&s))
        return false;
    if (take(&s, 'e') || take(&s, 'E')) {
        s.at += *s.at == '+' || *s.at == '-';
        if (!take_digits(&s))
            return false;
    }
    return s.at == start->at + size;
}

static bool is_word(const scanner *s, size_t size, const char *word) {
    return size == strlen(word) && memcmp(s->at, word, size) == 0;
}

static wf_error *scan_word(scanner *s, wf_json_mark *mark) {
    size_t size = strspn(s->at, WORD_CHARACTERS);
    if (size == 0)
        return unexpected(s, "a value");
    if (is_number(s, size))
        mark->size = (int)size;
    else if (strchr(DIGITS "+-.", *s->at))
        return wf_fail(WF_BAD_DATA, "%s is not a JSON number; write one like -12, 0.5 or 1e-3",
                       quote_next(s).text);
    else if (!is_word(s, size, "true") && !is_word(s, size, "false") && !is_word(s, size, "null"))
        return wf_fail(WF_BAD_DATA,
                       "expected a value, got the bare word %s; only true, false and null go "
                       "without double quotes",
                       quote_next(s).text);
    s->at += size;
    return NULL;
}

static wf_error *scan_key(scanner *s) {
    if (!take(s, '"'))
        return unexpected(s, "a key in double quotes");
    WF_TRY(scan_string(s));
    skip_space(s);
    if (!take(s, ':'))
        return unexpected(s, "\":\" after the key");
    skip_space(s);
    return NULL;
}

// Steps from the end of a member to the next one, or to the closing bracket.
static wf_error *scan_separator(scanner *s, char close) {
    int member_line = s->line;
    skip_space(s);
    if (*s->at == close)
        return NULL;
    int comma_line = s->line;
    if (take(s, ',')) {
        skip_space(s);
        if (*s->at != close)
            return NULL;
        s->line = comma_line;
        return wf_fail(WF_BAD_DATA, "trailing comma before \"%c\"", close);
    }
    if (*s->at && strchr("\"[{" WORD_CHARACTERS, *s->at)) {
        s->line = member_line;
        return wf_fail(WF_BAD_DATA, "missing comma or \"%c\" before %s", close,
                       *s->at == '"' ? "a string" : quote_next(s).text);
    }
    return unexpected(s, close == '}' ? "\",\" or \"}\"" : "\",\" or \"]\"");
}

static wf_error *scan_value(scanner *s, int line);

// Starts after the opening bracket.
static wf_error *scan_members(scanner *s, char close) {
    if (++s->depth > WF_JSON_MOST_DEPTH)
        return wf_fail(WF_BAD_DATA, "lists and objects nest deeper than the limit of %d",
                       WF_JSON_MOST_DEPTH);
    skip_space(s);
    while (!take(s, close)) {
        int line = s->line;
        if (close == '}')
            WF_TRY(scan_key(s));
        WF_TRY(scan_value(s, line));
        WF_TRY(scan_separator(s, close));
    }
    s->depth--;
    return NULL;
}

static wf_error *scan_value(scanner *s, int line) {
    wf_json_marks *marks = s->marks;
    WF_TRY(WF_GROW(&marks->items, &marks->capacity, marks->count + 1));
    wf_json_mark *mark = &marks->items[marks->count++];
    *mark = (wf_json_mark){.offset = (size_t)(s->at - s->begin), .line = line};
    if (take(s, '{'))
        return scan_members(s, '}');
    if (take(s, '['))
        return scan_members(s, ']');
    return take(s, '"') ? scan_string(s) : scan_word(s, mark);
}

// By its byte-order mark, or by the zero byte in a first character that is ASCII.
static bool is_utf16(const char *text, size_t size) {
    return size >= 2 && (memcmp(text, "\xFF\xFE", 2) == 0 || memcmp(text, "\xFE\xFF", 2) == 0 ||
                         (text[0] == '\0') != (text[1] == '\0'));
}

static wf_error *scan_document(scanner *s) {
    if (is_utf16(s->at, (size_t)(s->end - s->at)))
        return wf_fail(WF_BAD_DATA, "the text looks like UTF-16; save it as UTF-8");
    skip_space(s);
    WF_TRY(scan_value(s, s->line));
    skip_space(s);
    return s->at == s->end ? NULL : unexpected(s, "the end of the text after the value");
}

wf_error *wf_json_scan(const char *text, size_t size, wf_json_marks *marks, int *line) {
    scanner s = {.begin = text, .at = text, .end = text + size, .line = 1, .marks = marks};
    wf_error *error = scan_document(&s);
    *line = s.line;
    return error;
}
