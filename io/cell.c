#include "io/cell.h"

#include "base/number.h"
#include "base/utf8.h"

wf_string wf_cell_take_piece(const wf_column *column, wf_string *rest) {
    wf_string split = column->split;
    wf_string text = split.size ? wf_trim_spaces(*rest) : *rest;
    const char *end = split.size ? wf_find_text(text, split) : NULL;
    *rest = end ? wf_span(end + split.size, text.bytes + text.size) : (wf_string){0};
    return end ? wf_trim_spaces(wf_span(text.bytes, end)) : text;
}

static const wf_spelling *find_spelling(const wf_column *column, wf_string text) {
    return wf_may_be_spelled(column->spelling_sizes, text)
               ? wf_map_get(&column->spellings, text.bytes, text.size)
               : NULL;
}

static bool is_missing(const wf_spelling *spelling, wf_string text) {
    return spelling ? spelling->missing : text.size == 0;
}

bool wf_cell_is_missing(const wf_column *column, wf_string text) {
    return is_missing(find_spelling(column, text), text);
}

wf_cell_kind wf_cell_classify(const wf_column *column, wf_string cell) {
    wf_string text = wf_trim_spaces(wf_cell_take_piece(column, &cell));
    const wf_spelling *spelling = find_spelling(column, text);
    if (is_missing(spelling, text))
        return WF_CELL_EMPTY;
    // A number in a form that may be refused later, such as "1,5" or "12%", is still no heading.
    size_t lead = text.size > 1 && strchr("+-.", text.bytes[0]);
    double number = 0;
    return spelling || wf_parse_double(text.bytes, text.size, &number) ||
                   (text.bytes[lead] >= '0' && text.bytes[lead] <= '9')
               ? WF_CELL_NUMBER
               : WF_CELL_OTHER;
}

char wf_cell_decimal_mark(const wf_column *column, wf_string cell) {
    char mark = 0;
    while (cell.bytes && !mark && column->type != WF_COLUMN_ID) {
        wf_string text = wf_trim_spaces(wf_cell_take_piece(column, &cell));
        if (!find_spelling(column, text))
            mark = wf_decimal_mark(text);
    }
    return mark;
}

WF_FAILS static wf_error *refuse_number(const wf_column *column, wf_string text, wf_string plain) {
    static const char *const expected[] = {[WF_COLUMN_FLOAT32] = "a number",
                                           [WF_COLUMN_INT64] = "an integer",
                                           [WF_COLUMN_ID] = "an id"};
    const char *advice = "the column's \"missing\" or \"map\" can give it a meaning";
    double number = 0;
    if (wf_parse_double(plain.bytes, plain.size, &number))
        advice = column->type == WF_COLUMN_FLOAT32 ? "it is too large for float32"
                                                   : "it must be plain digits that fit in 64 bits";
    else if (column->type == WF_COLUMN_ID)
        advice = "the type \"token\" takes any text, and \"split\" cuts a cell into several ids";
    return wf_fail(WF_BAD_DATA, "expected %s, got %s; %s", expected[column->type],
                   wf_quote_text(text).text, advice);
}

static bool parse_plain(wf_column_type type, wf_string text, wf_datum *value) {
    if (type == WF_COLUMN_FLOAT32)
        return wf_parse_float(text.bytes, text.size, &value->real);
    return type == WF_COLUMN_INT64 ? wf_parse_int64(text.bytes, text.size, &value->integer)
                                   : wf_parse_id(text.bytes, text.size, &value->id);
}

static wf_error *parse_number(const wf_column *column, wf_decimal decimal, wf_string text,
                              wf_datum *value) {
    text = wf_trim_spaces(text);
    if (wf_decimal_has_points(decimal) && parse_plain(column->type, text, value))
        return NULL;
    char room[WF_DECIMAL_ROOM];
    wf_string plain = text;
    // Among ids, "1,0" is more likely a bag that lacks its "split" than a number.
    if (column->type != WF_COLUMN_ID || !memchr(text.bytes, ',', text.size))
        WF_TRY(wf_decimal_rewrite(decimal, &plain, room));
    return parse_plain(column->type, plain, value) ? NULL : refuse_number(column, text, plain);
}

// The same word in another encoding would silently be another token.
static wf_error *check_utf8(wf_string text) {
    for (size_t at = 0, length = 0; at < text.size; at += length) {
        length = wf_utf8_length(text.bytes + at, text.size - at);
        if (length == 0)
            return wf_fail(WF_BAD_DATA,
                           "%s is not UTF-8; if the file is Latin-1 or Windows-1252, save it as "
                           "UTF-8",
                           wf_quote_text(text).text);
    }
    return NULL;
}

wf_error *wf_cell_read(const wf_column *column, wf_decimal decimal, wf_string text, wf_datum *value,
                       bool *present) {
    const wf_spelling *spelling = find_spelling(column, text);
    *present = !is_missing(spelling, text);
    if (!*present || spelling) {
        *value = *present ? spelling->value : column->fallback;
        return NULL;
    }
    if (!wf_column_is_text(column))
        return parse_number(column, decimal, text, value);
    value->text = column->integers ? wf_cell_drop_point_zero(text) : text;
    return check_utf8(text);
}
