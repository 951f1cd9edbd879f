#include "io/csv_detect.h"

#include <inttypes.h>
#include <string.h>

#include "io/csv_habits.h"
#include "io/csv_header.h"
#include "io/row.h"

enum { SAMPLE_LINES = 2 * WF_SAMPLE_ROWS };

// The start of the data as it reads with one delimiter.
typedef struct {
    char delimiter;
    wf_csv_line lines[SAMPLE_LINES];
    size_t line_count;
    size_t first_row; // the lines before it are not data
    size_t names;     // if not 0, the line before first_row is a header with this many known names
    size_t width, trailing; // as in wf_layout
    size_t misfits;         // lines that are dropped, or are not rows of that width
    char rival;             // another delimiter that fits as well, or 0
} reading;

// Where the lines come from: one of these is NULL.
typedef struct {
    const wf_schema *schema;
    const wf_head *head;
    const wf_records *loose;
    char delimiter; // if the node or the file has said
    size_t start;   // where the head's lines start, after any "sep=" line
} sample;

static void cut_head(const sample *from, reading *r) {
    const wf_head *head = from->head;
    const wf_columns *columns =
        from->schema->header == WF_HEADER_ABSENT ? NULL : &from->schema->columns;
    wf_syntax syntax = {.newline = head->newline, .delimiter = r->delimiter};
    int64_t number = 1;
    for (size_t at = from->start; at < head->size && r->line_count < SAMPLE_LINES;) {
        wf_cut cut = {0};
        bool found = wf_cut_record(&cut, syntax, head->text + at, head->size - at);
        if ((!found && !head->whole) || cut.quoted || cut.size > WF_MOST_RECORD_BYTES)
            return;
        wf_string text = {head->text + at, wf_cut_trim(syntax, head->text + at, cut.size)};
        if (text.size)
            r->lines[r->line_count++] = wf_csv_line_read(columns, text, r->delimiter, number);
        number += (int64_t)cut.breaks + 1;
        at += cut.size + 1;
    }
}

static void take_loose(const wf_records *records, reading *r) {
    for (; r->line_count < WF_MIN(records->count, WF_SAMPLE_ROWS); r->line_count++) {
        const wf_record *record = &records->items[r->line_count];
        wf_string text = {records->text + record->offset, record->size};
        r->lines[r->line_count] = wf_csv_line_read(NULL, text, r->delimiter, record->line);
    }
}

// ---- The header and the width

static bool is_header(const wf_schema *schema, const wf_csv_line *line, bool first) {
    if (line->names == 0)
        return false;
    if (first && (schema->header == WF_HEADER_PRESENT || line->names == line->filled))
        return true;
    // A row's token may happen to be a field's name.
    return (first || line->names > 1) &&
           (line->names > line->filled / 2 || !wf_csv_line_has_number(&schema->columns, line));
}

// The header is the line with the most names. Lines above it are checked later.
static void find_header(const wf_schema *schema, reading *r) {
    for (size_t i = 0; i < r->line_count; i++) {
        const wf_csv_line *line = &r->lines[i];
        if (line->names > r->names && is_header(schema, line, i == 0)) {
            r->names = line->names;
            r->width = line->width;
            r->first_row = i + 1;
        }
    }
}

static size_t count_rows_of_width(const reading *r, size_t first, size_t width) {
    size_t count = 0;
    for (size_t i = first; i < r->line_count; i++)
        count += r->lines[i].width == width && !r->lines[i].fault;
    return count;
}

// Where some rows have every field, the shorter ones are truncated, however many they are.
static size_t usual_width(const reading *r, size_t first, size_t full) {
    size_t width = full;
    size_t most = 0;
    for (size_t i = first; i < r->line_count; i++) {
        size_t count = count_rows_of_width(r, first, r->lines[i].width);
        if (r->lines[i].width == full)
            return full;
        if (count > most || i == first) {
            most = count;
            width = r->lines[i].width;
        }
    }
    return width;
}

// Rows may all end in delimiters that the header, or the list of fields, does not have, or all lack
// those that the header ends in.
static void allow_for_trailing(reading *r, size_t fields) {
    size_t least = r->names ? r->lines[r->first_row - 1].reach : fields;
    size_t width = 0;
    for (const wf_csv_line *line = r->lines + r->first_row; line < r->lines + r->line_count;
         line++) {
        if (line->filled == 0)
            continue;
        if (line->reach > least || line->width < least || (width && line->width != width))
            return;
        width = line->width;
    }
    if (width && width != fields) {
        r->width = width;
        r->trailing = width - least;
    }
}

static void find_rows(const sample *from, reading *r) {
    const wf_schema *schema = from->schema;
    size_t full = schema->columns.field_count;
    find_header(schema, r);
    if (!r->names && from->head && r->line_count && schema->header != WF_HEADER_ABSENT) {
        size_t width = usual_width(r, r->line_count > 1, full);
        r->first_row = schema->header == WF_HEADER_PRESENT ||
                       wf_csv_line_is_heading(&schema->columns, &r->lines[0], width);
    }
    if (!r->names)
        r->width = usual_width(r, r->first_row, full);
    allow_for_trailing(r, r->names ? r->width : full);
    r->misfits = r->line_count - (r->names > 0) - count_rows_of_width(r, r->first_row, r->width);
}

static void read_with(const sample *from, char delimiter, reading *r) {
    r->delimiter = delimiter;
    r->line_count = r->first_row = r->names = r->width = r->trailing = 0;
    r->rival = 0;
    if (from->head)
        cut_head(from, r);
    else
        take_loose(from->loose, r);
    find_rows(from, r);
}

// ---- The delimiter

static bool splits_cells(const wf_columns *columns, char c) {
    for (size_t i = 0; i < columns->count; i++) {
        wf_string split = columns->items[i].split;
        if (split.size && memchr(split.bytes, c, split.size))
            return true;
    }
    return false;
}

// Whether a reading cuts rows into cells at all, and not merely the entries or words of one cell.
static bool is_plausible(const wf_columns *columns, const reading *r) {
    if (r->names || r->width == 1 || r->first_row == r->line_count)
        return r->names && r->width > 1;
    bool splits = splits_cells(columns, r->delimiter);
    if (r->delimiter == ' ')
        return !splits && r->width <= columns->field_count && r->misfits == r->first_row;
    if (splits)
        return r->width == columns->field_count;
    return r->width <= columns->field_count || r->delimiter == ',' || r->delimiter == '\t' ||
           columns->field_count > 1;
}

static bool has_stray_quote(const reading *r) {
    for (size_t i = 0; i < r->line_count; i++)
        if (r->lines[i].stray_quote)
            return true;
    return false;
}

enum { MERITS = 8 };

// What speaks for a reading, the weightiest first.
static void list_merits(const wf_columns *columns, const reading *r, size_t merits[MERITS]) {
    bool plausible = is_plausible(columns, r);
    merits[0] = r->names;
    merits[1] = plausible;
    merits[2] = r->delimiter != ' ';
    merits[3] = SAMPLE_LINES - r->misfits;
    merits[4] = (size_t)(r->width <= columns->field_count) + (r->width == columns->field_count);
    merits[5] = !splits_cells(columns, r->delimiter);
    merits[6] = r->delimiter == '\t';
    merits[7] = !has_stray_quote(r);
}

static int compare_readings(const wf_columns *columns, const reading *a, const reading *b) {
    size_t of_a[MERITS];
    size_t of_b[MERITS];
    list_merits(columns, a, of_a);
    list_merits(columns, b, of_b);
    for (size_t i = 0; i < MERITS; i++)
        if (of_a[i] != of_b[i])
            return of_a[i] > of_b[i] ? 1 : -1;
    return 0;
}

static bool occurs(const sample *from, char c) {
    if (from->head)
        return memchr(from->head->text, c, from->head->size) != NULL;
    for (size_t i = 0; i < WF_MIN(from->loose->count, WF_SAMPLE_ROWS); i++)
        if (memchr(from->loose->text + from->loose->items[i].offset, c, from->loose->items[i].size))
            return true;
    return false;
}

static void choose_reading(const sample *from, reading *best) {
    const wf_schema *schema = from->schema;
    if (from->delimiter) {
        read_with(from, from->delimiter, best);
        return;
    }
    // Rows of one cell show no delimiter. They get one that turns a wider row into an error.
    char usual = splits_cells(&schema->columns, ',') ? '\t' : ',';
    read_with(from, usual, best);
    for (const char *c = ",\t;| "; *c; c++) {
        if (*c == usual || !occurs(from, *c))
            continue;
        reading other;
        read_with(from, *c, &other);
        if (!is_plausible(&schema->columns, &other))
            continue;
        int order = compare_readings(&schema->columns, &other, best);
        bool yields = best->delimiter == ',' && schema->decimal == WF_DECIMAL_COMMA_GIVEN;
        if (order > 0 || (order == 0 && yields))
            *best = other;
        else if (order == 0)
            best->rival = *c;
    }
}

static wf_error *check_delimiter(const char *name, const reading *r) {
    if (!r->rival)
        return NULL;
    return wf_fail(WF_BAD_DATA, "%s: the delimiter could be %s or %s; set \"delimiter\"", name,
                   wf_quote_bytes(&r->delimiter, 1).text, wf_quote_bytes(&r->rival, 1).text);
}

// ---- Layouts

// A line that could be a row is never dropped for standing above the header.
static wf_error *check_header(const sample *from, const reading *r) {
    const wf_csv_line *header = &r->lines[r->first_row - 1];
    if (header->fault)
        return wf_fail(WF_BAD_DATA, "%s:%" PRId64 ": %s, in the header %s", from->head->name,
                       header->number, header->fault,
                       wf_quote_bytes(header->text.bytes, header->text.size).text);
    for (const wf_csv_line *line = r->lines; line < header; line++)
        if (line->filled >= header->filled ||
            (line->filled > header->filled / 2 &&
             wf_csv_line_has_number(&from->schema->columns, line)))
            return wf_fail(WF_BAD_DATA,
                           "%s:%" PRId64 ": %s is above the header on line %" PRId64
                           "; remove it if it is a title, or set \"header\" to false",
                           from->head->name, line->number,
                           wf_quote_bytes(line->text.bytes, line->text.size).text, header->number);
    return NULL;
}

static wf_error *keep_header(const sample *from, const reading *r, wf_arena *arena,
                             wf_layout *layout) {
    const wf_csv_line *header = &r->lines[r->first_row - 1];
    char *text = NULL;
    WF_TRY(check_header(from, r));
    WF_TRY(WF_ARENA_NEW(arena, &text, header->text.size));
    memcpy(text, header->text.bytes, header->text.size);
    layout->header = (wf_string){text, header->text.size};
    layout->header_line = header->number;
    return wf_csv_header_match(&from->schema->columns, header, arena, &layout->cell_of);
}

// The rows start at the break after the last dropped line, which then reads as a blank line.
static void skip_to_rows(const wf_head *head, const reading *r, wf_layout *layout) {
    const wf_csv_line *last = &r->lines[r->first_row - 1];
    layout->data_offset = (size_t)(last->text.bytes - head->text) + last->text.size;
    layout->data_line = last->number;
    for (size_t i = 0; i < last->text.size; i++)
        layout->data_line += last->text.bytes[i] == head->newline;
}

static void report_dropped(const wf_head *head, const reading *r, wf_text *notices) {
    for (size_t i = 0; i < r->first_row - (r->names > 0); i++) {
        const wf_csv_line *line = &r->lines[i];
        if (line->filled)
            wf_text_format(notices, "%s:%" PRId64 ": dropped %s, which %s\n", head->name,
                           line->number, wf_quote_bytes(line->text.bytes, line->text.size).text,
                           r->names ? "is above the header"
                                    : "names no field; fields go by position");
    }
}

static void note_habits(const wf_schema *schema, const reading *r, wf_layout *layout) {
    layout->syntax.delimiter = r->delimiter;
    layout->width = r->width;
    layout->trailing = r->trailing;
    layout->decimal =
        wf_csv_find_decimal(schema, layout, r->lines + r->first_row, r->line_count - r->first_row);
}

wf_error *wf_csv_detect(const wf_schema *schema, const wf_head *head, wf_arena *arena,
                        wf_text *notices, const wf_layout **layout) {
    sample from = {.schema = schema, .head = head};
    from.start = wf_csv_read_sep_line(head, &from.delimiter);
    if (schema->delimiter)
        from.delimiter = schema->delimiter;
    reading r;
    choose_reading(&from, &r);
    if (r.line_count - r.first_row < head->least_rows && r.line_count < SAMPLE_LINES)
        return NULL;
    WF_TRY(check_delimiter(head->name, &r));
    wf_layout *made = NULL;
    WF_TRY(WF_ARENA_NEW(arena, &made, 1));
    *made = (wf_layout){.name = head->name,
                        .syntax.newline = head->newline,
                        .data_offset = from.start,
                        .data_line = 1};
    if (r.names)
        WF_TRY(keep_header(&from, &r, arena, made));
    if (r.first_row)
        skip_to_rows(head, &r, made);
    note_habits(schema, &r, made);
    made->syntax.hollow_is_blank = wf_csv_needs_a_cell(&schema->columns, made);
    report_dropped(head, &r, notices);
    *layout = made;
    return NULL;
}

wf_error *wf_csv_detect_loose(const wf_schema *schema, const wf_records *records,
                              wf_layout *layout) {
    reading r;
    choose_reading(&(sample){.schema = schema, .loose = records, .delimiter = schema->delimiter},
                   &r);
    note_habits(schema, &r, layout);
    return check_delimiter(layout->name, &r);
}
