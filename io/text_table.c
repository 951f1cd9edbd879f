#include "io/text_table.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/limits.h"
#include "base/number.h"
#include "base/utf8.h"
#include "io/input.h"

typedef struct {
    const char *begin, *end;
} span;

static size_t span_size(span text) {
    return (size_t)(text.end - text.begin);
}

static wf_phrase span_text(span text) {
    return wf_quote_bytes(text.begin, span_size(text));
}

typedef struct {
    const wf_text_table *table;
    bool by_columns;
    span rest;       // the lines still to read
    size_t line;     // the last one read, from 1
    int64_t entries; // so far
    int64_t columns; // of the first entry
    wf_buffer texts[WF_MOST_TEXT_FIELDS];
} reader;

// ---- Lines and cells

// A line ends in LF, CRLF or CR.
static span next_line(reader *r) {
    span line = {r->rest.begin, r->rest.begin};
    while (line.end < r->rest.end && *line.end != '\n' && *line.end != '\r')
        line.end++;
    bool is_crlf = line.end + 1 < r->rest.end && line.end[0] == '\r' && line.end[1] == '\n';
    r->rest.begin = line.end + (line.end < r->rest.end) + is_crlf;
    r->line++;
    return line;
}

static span without_spaces(span text) {
    static const char no_break[] = "\xC2\xA0";
    for (;;) {
        size_t size = span_size(text);
        if (size && (text.begin[0] == ' ' || text.begin[0] == '\t'))
            text.begin++;
        else if (size && (text.end[-1] == ' ' || text.end[-1] == '\t'))
            text.end--;
        else if (size >= 2 && memcmp(text.begin, no_break, 2) == 0)
            text.begin += 2;
        else if (size >= 2 && memcmp(text.end - 2, no_break, 2) == 0)
            text.end -= 2;
        else
            return text;
    }
}

// The quote that closes the one which starts `text`, or NULL.
static const char *closing_quote(span text) {
    if (span_size(text) == 0 || *text.begin != '"')
        return NULL;
    for (const char *c = text.begin + 1; c < text.end; c++)
        if (*c == '"' && (c + 1 == text.end || *++c != '"'))
            return *c == '"' ? c : c - 1;
    return NULL;
}

// Takes the first cell off `line`, whose begin is NULL after the last.
static span next_cell(const wf_text_table *table, span *line) {
    span cell = *line;
    span search = *line;
    while (search.begin < search.end && *search.begin == ' ' && *table->delimiter != ' ')
        search.begin++;
    const char *quote = table->trim == WF_TRIM_NO ? NULL : closing_quote(search);
    if (quote)
        search.begin = quote;
    size_t size = strlen(table->delimiter);
    const char *cut = memmem(search.begin, span_size(search), table->delimiter, size);
    cell.end = cut ? cut : line->end;
    line->begin = cut ? cut + size : NULL;
    return cell;
}

// A spreadsheet writes an empty row as delimiters.
static bool is_blank(const reader *r, span line) {
    if (!r->by_columns)
        return span_size(r->table->trim == WF_TRIM_NO ? line : without_spaces(line)) == 0;
    while (line.begin)
        if (span_size(without_spaces(next_cell(r->table, &line))))
            return false;
    return true;
}

static bool has_open_quote(span line) {
    bool open = false;
    for (const char *c = line.begin; c < line.end; c++)
        open ^= *c == '"';
    return open;
}

WF_FAILS static wf_error *missing_column(const reader *r, span line, int64_t column) {
    const char *hint = has_open_quote(line) ? "a quoted cell cannot run on to the next line"
                       : r->line == 1 ? "check \"delimiter\", or skip a title with \"header\": true"
                                      : "check \"delimiter\"";
    return wf_fail(WF_BAD_DATA, "%s has no column %" PRId64 " (counting from 0) when cut at %s; %s",
                   span_text(line).text, column, wf_quote(r->table->delimiter).text, hint);
}

// Finds the fields' cells. An extra cell most likely means that a delimiter lies inside another.
static wf_error *split(reader *r, span line, span *cells) {
    const wf_text_table *table = r->table;
    int64_t count = 0;
    for (span rest = line; rest.begin; count++) {
        span cell = next_cell(table, &rest);
        if (r->entries > 0 && count >= r->columns && span_size(without_spaces(cell)))
            return wf_fail(WF_BAD_DATA, "%s has more than the first entry's %" PRId64 " columns",
                           span_text(line).text, r->columns);
        for (size_t f = 0; f < table->field_count; f++)
            if (table->fields[f].column == count)
                cells[f] = cell;
    }
    for (size_t f = 0; f < table->field_count; f++)
        if (table->fields[f].column >= count)
            return missing_column(r, line, table->fields[f].column);
    if (r->entries == 0)
        r->columns = count;
    return NULL;
}

// ---- Fields

static wf_error *trim(span *cell, wf_buffer *buffer) {
    *cell = without_spaces(*cell);
    const char *quote = closing_quote(*cell);
    if (!quote || quote + 1 != cell->end)
        return NULL;
    WF_TRY(wf_buffer_reserve(buffer, span_size(*cell), 1));
    char *out = buffer->data;
    for (const char *c = cell->begin + 1; c < quote; c += *c == '"' ? 2 : 1)
        *out++ = *c;
    *cell = (span){buffer->data, out};
    return NULL;
}

static wf_error *convert(const reader *r, wf_dtype dtype, span cell, wf_buffer *buffer,
                         wf_element *element) {
    span bare = cell;
    if (dtype != WF_STRING || r->table->trim != WF_TRIM_NO)
        WF_TRY(trim(&bare, buffer));
    if (dtype != WF_STRING)
        return wf_element_parse(dtype, bare.begin, span_size(bare), element)
                   ? NULL
                   : wf_fail(WF_BAD_DATA, "expected a number that fits %s, got %s%s",
                             wf_dtype_name(dtype), span_text(cell).text,
                             r->line == 1 ? "; if this line is a header, set \"header\": true"
                                          : "");
    if (r->table->trim == WF_TRIM_ASK && span_size(bare) != span_size(cell))
        return wf_fail(WF_BAD_DATA,
                       "%s has spaces or quotes round it; set \"trim\" to true to drop them, or to "
                       "false to keep them",
                       span_text(cell).text);
    *element = (wf_element){span_size(bare), bare.begin};
    return NULL;
}

// Spelling it out lets a line number be of any dtype, and checks its range.
static wf_error *spell_line_number(const reader *r, char text[WF_NUMBER_TEXT_SIZE], span *cell) {
    int64_t number = 0;
    if (__builtin_add_overflow(r->table->offset, r->entries, &number))
        return wf_fail(WF_BAD_DATA, "\"offset\" takes the line number past the limit of int64");
    *cell = (span){text, text + snprintf(text, WF_NUMBER_TEXT_SIZE, "%" PRId64, number)};
    return NULL;
}

static wf_error *read_entry(reader *r, span line, wf_text_entry_fn *take, void *context) {
    span cells[WF_MOST_TEXT_FIELDS] = {line, line};
    wf_element elements[WF_MOST_TEXT_FIELDS] = {0};
    char number[WF_NUMBER_TEXT_SIZE];
    if (r->by_columns)
        WF_TRY(split(r, line, cells));
    for (size_t f = 0; f < WF_MIN(r->table->field_count, WF_MOST_TEXT_FIELDS); f++) {
        wf_text_field field = r->table->fields[f];
        if (field.column == WF_LINE_NUMBER)
            WF_TRY(spell_line_number(r, number, &cells[f]));
        WF_TRY(convert(r, field.dtype, cells[f], &r->texts[f], &elements[f]));
    }
    r->entries++;
    return take(context, elements);
}

// ---- The file

static wf_error *read_lines(reader *r, wf_text_entry_fn *take, void *context) {
    const wf_text_table *table = r->table;
    size_t first_blank = 0;
    if (table->header)
        next_line(r);
    while (span_size(r->rest) && (table->limit == 0 || r->entries < table->limit)) {
        span line = next_line(r);
        if (is_blank(r, line))
            first_blank = first_blank ? first_blank : r->line;
        else if (first_blank)
            return wf_fail(WF_BAD_DATA,
                           "%s:%zu: the line is blank, which only the last ones may be, since "
                           "entries are numbered by line",
                           table->path, first_blank);
        else
            WF_TRY(
                wf_error_wrap(read_entry(r, line, take, context), "%s:%zu", table->path, r->line));
    }
    if (r->entries < table->limit)
        return wf_fail(WF_BAD_DATA, "%s has %" PRId64 " entries, but \"limit\" is %" PRId64,
                       table->path, r->entries, table->limit);
    return r->entries ? NULL : wf_fail(WF_BAD_DATA, "%s has no entries", table->path);
}

wf_error *wf_text_table_read(const wf_text_table *table, wf_text_entry_fn *take, void *context) {
    char *text = NULL;
    size_t size = 0;
    WF_TRY(wf_input_read_whole(table->path, (size_t)WF_MOST_TEXT_TABLE_MIB << 20, &text, &size));
    reader r = {.table = table, .rest = {text + wf_utf8_bom(text, size), text + size}};
    for (size_t f = 0; f < table->field_count; f++)
        r.by_columns |= table->fields[f].column >= 0;
    wf_error *error = read_lines(&r, take, context);
    for (size_t f = 0; f < WF_MOST_TEXT_FIELDS; f++)
        wf_buffer_free(&r.texts[f]);
    wf_free(text);
    return error;
}
