#include "io/json_walk.h"

#include <string.h>

#include "base/json_scan.h"
#include "base/utf8.h"
#include "io/row.h"

wf_error *wf_json_unexpected(const wf_json_walk *walk, const char *what) {
    return wf_fail(WF_BAD_DATA, "expected %s, got %s", what,
                   walk->at < walk->end ? wf_quote_text(wf_span(walk->at, walk->end)).text
                                        : "the end of the line");
}

// ---- Strings

enum { UNIT_SIZE = 6, SURROGATE_MASK = ~0x3FF, HIGH = 0xD800, LOW = 0xDC00 };

// The UTF-16 unit of the \uXXXX at `at`, or -1 if there is none.
static int32_t unit_at(const char *at, const char *end) {
    return end - at < UNIT_SIZE ? -1 : wf_json_escaped_unit(at);
}

// Steps over the escape at `*at`, and returns the character that it stands for, or -1.
static int32_t take_escape(const char **at, const char *end) {
    static const char letters[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = end - *at > 1 ? memchr(letters, (*at)[1], sizeof letters - 1) : NULL;
    if (letter) {
        *at += 2;
        return meanings[letter - letters];
    }
    int32_t unit = unit_at(*at, end);
    if (unit < 0 || (unit & SURROGATE_MASK) == LOW)
        return -1;
    if ((unit & SURROGATE_MASK) == HIGH) {
        int32_t low = unit_at(*at + UNIT_SIZE, end);
        if ((low & SURROGATE_MASK) != LOW)
            return -1;
        unit = 0x10000 + ((unit - HIGH) << 10) + (low - LOW);
        *at += UNIT_SIZE;
    }
    *at += UNIT_SIZE;
    return unit;
}

static wf_error *skip_string(wf_json_walk *walk) {
    const char *at = walk->at + 1;
    for (;;) {
        while (at < walk->end && *at != '"' && *at != '\\' && (unsigned char)*at >= ' ')
            at++;
        walk->at = at;
        if (at == walk->end || (unsigned char)*at < ' ')
            return wf_json_unexpected(walk, "a closing quote");
        if (*at == '"')
            break;
        if (take_escape(&at, walk->end) < 0)
            return wf_json_unexpected(walk, "an escape such as \\\\, \\u00f8 or a surrogate pair");
    }
    walk->at++;
    return NULL;
}

wf_string wf_json_unquote(wf_string text, char *room) {
    const char *at = text.bytes + 1;
    const char *end = text.bytes + text.size - 1;
    if (!memchr(at, '\\', text.size - 2))
        return wf_span(at, end);
    char *out = room;
    while (at < end) {
        if (*at == '\\')
            out += wf_utf8_write((unsigned)take_escape(&at, end), out);
        else
            *out++ = *at++;
    }
    return wf_span(room, out);
}

// ---- Other values

static bool take_either(wf_json_walk *walk, char one, char other) {
    bool found = walk->at < walk->end && (*walk->at == one || *walk->at == other);
    walk->at += found;
    return found;
}

static bool take_digits(wf_json_walk *walk) {
    const char *begin = walk->at;
    const char *at = begin;
    while (at < walk->end && *at >= '0' && *at <= '9')
        at++;
    walk->at = at;
    return at > begin;
}

static bool take_number(wf_json_walk *walk) {
    wf_json_walk ahead = *walk;
    take_either(&ahead, '-', '-');
    const char *whole = ahead.at;
    if (!take_digits(&ahead) || (*whole == '0' && ahead.at > whole + 1) ||
        (take_either(&ahead, '.', '.') && !take_digits(&ahead)))
        return false;
    if (take_either(&ahead, 'e', 'E')) {
        take_either(&ahead, '+', '-');
        if (!take_digits(&ahead))
            return false;
    }
    *walk = ahead;
    return true;
}

static bool take_literal(wf_json_walk *walk, const char *word) {
    size_t size = strlen(word);
    bool found = (size_t)(walk->end - walk->at) >= size && memcmp(walk->at, word, size) == 0;
    walk->at += found ? size : 0;
    return found;
}

static wf_error *skip_value(wf_json_walk *walk, int depth);

static wf_error *skip_members(wf_json_walk *walk, char close, int depth) {
    if (depth > WF_JSON_MOST_DEPTH)
        return wf_fail(WF_BAD_DATA, "lists and objects nest deeper than the limit of %d",
                       WF_JSON_MOST_DEPTH);
    walk->at++;
    if (wf_json_take(walk, close))
        return NULL;
    do {
        wf_string key;
        if (close == '}')
            WF_TRY(wf_json_take_key(walk, &key));
        WF_TRY(skip_value(walk, depth));
    } while (wf_json_take(walk, ','));
    if (wf_json_take(walk, close))
        return NULL;
    return wf_json_unexpected(walk, close == '}' ? "\",\" or \"}\"" : "\",\" or \"]\"");
}

static wf_error *skip_value(wf_json_walk *walk, int depth) {
    int next = wf_json_peek(walk);
    if (next == '"')
        return skip_string(walk);
    if (next == '[' || next == '{')
        return skip_members(walk, next == '[' ? ']' : '}', depth + 1);
    if (take_number(walk) || take_literal(walk, "null") || take_literal(walk, "true") ||
        take_literal(walk, "false"))
        return NULL;
    return wf_json_unexpected(walk, "a JSON value");
}

wf_error *wf_json_take_value(wf_json_walk *walk, wf_string *text) {
    wf_json_peek(walk);
    const char *begin = walk->at;
    wf_error *error = skip_value(walk, 1);
    *text = wf_span(begin, walk->at);
    return error;
}

wf_error *wf_json_take_key(wf_json_walk *walk, wf_string *text) {
    if (wf_json_peek(walk) != '"')
        return wf_json_unexpected(walk, "a key in double quotes");
    WF_TRY(wf_json_take_value(walk, text));
    return wf_json_take(walk, ':') ? NULL : wf_json_unexpected(walk, "\":\" after the key");
}
