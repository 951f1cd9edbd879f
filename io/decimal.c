#include "io/decimal.h"

#include "base/number.h"
#include "io/row.h"

static char other_mark(char mark) {
    return mark == ',' ? '.' : ',';
}

static bool has(wf_string text, char c) {
    return text.size && memchr(text.bytes, c, text.size);
}

// Whether the digits before the decimal mark are in threes, as in "12,345,678".
static bool is_grouped(wf_string whole, char separator) {
    if (whole.size && (whole.bytes[0] == '-' || whole.bytes[0] == '+'))
        whole = (wf_string){whole.bytes + 1, whole.size - 1};
    if (whole.size % 4 == 0 || whole.bytes[0] == '0')
        return false;
    for (size_t i = 0; i < whole.size; i++) {
        char c = whole.bytes[i];
        if ((whole.size - i) % 4 == 0 ? c != separator : c < '0' || c > '9')
            return false;
    }
    return true;
}

// Writes the text as it reads with this decimal mark. The result is empty if it is then no number.
static wf_string read_with(char mark, wf_string text, char room[WF_DECIMAL_ROOM]) {
    char separator = other_mark(mark);
    wf_string fraction = text;
    wf_string whole = wf_take_until(&fraction, mark);
    if (text.size > WF_DECIMAL_ROOM || has(fraction, separator) ||
        (has(whole, separator) && !is_grouped(whole, separator)))
        return (wf_string){0};
    size_t size = 0;
    for (size_t i = 0; i < text.size; i++)
        if (text.bytes[i] != separator)
            room[size++] = (char)(text.bytes[i] == mark ? '.' : text.bytes[i]);
    double number = 0;
    return (wf_string){room, wf_parse_double(room, size, &number) ? size : 0};
}

char wf_decimal_mark(wf_string text) {
    char room[WF_DECIMAL_ROOM];
    bool point = read_with('.', text, room).size > 0;
    bool comma = read_with(',', text, room).size > 0;
    char mark = point ? '.' : ',';
    return (char)(point != comma && has(text, mark) ? mark : 0);
}

WF_FAILS static wf_error *refuse(wf_decimal rule, wf_string text) {
    static const char *const contexts[] = {
        [WF_DECIMAL_POINT] = "has a decimal comma or a thousands separator",
        [WF_DECIMAL_COMMA] = "has a point, in a file with decimal commas",
        [WF_DECIMAL_EITHER] = "could have a decimal mark or a thousands separator",
    };
    if (rule >= WF_DECIMAL_POINT_GIVEN)
        return wf_fail(WF_BAD_DATA, "%s is not a number where \"decimal\" is \"%c\"",
                       wf_quote_text(text).text, rule == WF_DECIMAL_POINT_GIVEN ? '.' : ',');
    return wf_fail(WF_BAD_DATA, "%s %s; set \"decimal\" to the file's decimal mark, \".\" or \",\"",
                   wf_quote_text(text).text, contexts[rule]);
}

wf_error *wf_decimal_rewrite(wf_decimal rule, wf_string *text, char room[WF_DECIMAL_ROOM]) {
    if (rule == WF_DECIMAL_PLAIN || (!has(*text, ',') && !has(*text, '.')))
        return NULL;
    char mark = rule == WF_DECIMAL_COMMA || rule == WF_DECIMAL_COMMA_GIVEN ? ',' : '.';
    if (rule == WF_DECIMAL_EITHER)
        mark = wf_decimal_mark(*text);
    bool readable = mark && (rule >= WF_DECIMAL_POINT_GIVEN || !has(*text, other_mark(mark)));
    wf_string plain = readable ? read_with(mark, *text, room) : (wf_string){0};
    if (plain.size)
        *text = plain;
    else if (read_with('.', *text, room).size || read_with(',', *text, room).size)
        return refuse(rule, *text);
    return NULL;
}
