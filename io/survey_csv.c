// Surveying csv. Unlike the reader, it knows no names to look for, and goes by the cells alone.
#include <stdio.h>
#include <string.h>

#include "base/ascii.h"
#include "base/utf8.h"
#include "io/csv_cells.h"
#include "io/csv_habits.h"
#include "io/names.h"
#include "io/survey_formats.h"

enum { HEAD_ROWS = 2 * WF_SAMPLE_ROWS, MOST_TITLES = 8 };

typedef struct {
    size_t width, rows; // the commonest width, and how many rows have it
} shape;

static shape usual_shape(const wf_csv_line *lines, size_t count) {
    shape best = {0};
    for (size_t i = 0; i < count; i++) {
        shape own = {.width = lines[i].width};
        for (size_t j = 0; j < count; j++)
            own.rows += lines[j].width == own.width && !lines[j].fault;
        if (own.rows >= best.rows)
            best = own;
    }
    return best;
}

static shape shape_with(const wf_head *head, char delimiter) {
    wf_csv_line lines[HEAD_ROWS];
    size_t count = 0;
    wf_syntax syntax = {.newline = head->newline, .delimiter = delimiter};
    for (size_t at = 0; at < head->size && count < HEAD_ROWS;) {
        wf_cut cut = {0};
        wf_cut_record(&cut, syntax, head->text + at, head->size - at);
        wf_string text = {head->text + at, wf_cut_trim(syntax, head->text + at, cut.size)};
        if (text.size)
            lines[count++] = wf_csv_line_read(NULL, text, delimiter, 0);
        at += cut.size + 1;
    }
    return usual_shape(lines, count);
}

void wf_survey_csv_choose_delimiter(wf_survey *survey, const wf_head *head) {
    if (wf_csv_read_sep_line(head, &survey->delimiter))
        return;
    size_t most_rows = 0;
    survey->delimiter = ',';
    // Of two that fit alike, the later is more often found inside cells.
    for (const char *c = "\t;,| "; *c; c++) {
        shape found = shape_with(head, *c);
        if (found.width < 2 || found.rows < most_rows)
            continue;
        // Words have spaces between them, so that delimiter needs a clear lead.
        if (*c == ' ' && most_rows > 0 && found.rows <= 2 * most_rows)
            continue;
        survey->delimiter_in_doubt = found.rows == most_rows;
        if (found.rows > most_rows)
            survey->delimiter = *c;
        most_rows = found.rows;
    }
}

// ---- Cells

typedef struct {
    wf_survey *survey;
    const wf_records *records;
    wf_csv_line lines[HEAD_ROWS];
    size_t line_count, width;
} table;

static wf_error *unquote(wf_arena *arena, const wf_csv_walk *walk, wf_string *cell) {
    *cell = walk->cell;
    if (!walk->quoted || !memchr(cell->bytes, '"', cell->size))
        return NULL;
    char *text = NULL;
    size_t size = 0;
    WF_TRY(WF_ARENA_NEW(arena, &text, cell->size));
    for (size_t i = 0; i < cell->size; i += cell->bytes[i] == '"' ? 2 : 1)
        text[size++] = cell->bytes[i];
    *cell = (wf_string){text, size};
    return NULL;
}

// Lists such as "1,2" look like decimal commas, so those need a clear lead.
static wf_decimal find_decimal(const wf_records *records, char delimiter) {
    enum { ROWS = 1000, LEAD = 10 };
    size_t points = 0;
    size_t commas = 0;
    for (size_t row = 0; row < WF_MIN(records->count, ROWS) && delimiter != ','; row++)
        for (wf_csv_walk walk = wf_csv_walk_start(wf_survey_record(records, row), delimiter);
             wf_csv_walk_next(&walk);) {
            char mark = wf_decimal_mark(walk.cell);
            points += mark == '.';
            commas += mark == ',';
        }
    return commas > LEAD * points ? WF_DECIMAL_COMMA_GIVEN : WF_DECIMAL_POINT_GIVEN;
}

static wf_error *count_row(table *t, size_t row) {
    wf_survey *survey = t->survey;
    wf_string text = wf_survey_record(t->records, row);
    wf_csv_line line = wf_csv_line_read(NULL, text, survey->delimiter, 0);
    if (line.filled == 0 && !line.fault)
        return NULL;
    if (line.width != t->width || line.fault) {
        wf_survey_count_bad_row(survey, &t->records->items[row]);
        return NULL;
    }
    survey->rows++;
    wf_csv_walk walk = wf_csv_walk_start(text, survey->delimiter);
    for (wf_survey_field *field = survey->fields; wf_csv_walk_next(&walk); field++) {
        wf_string cell;
        WF_TRY(unquote(&survey->arena, &walk, &cell));
        WF_TRY(wf_survey_field_add(field, cell, survey->decimal, &survey->arena));
    }
    return NULL;
}

// ---- The header

static bool is_text(wf_string cell, const char *text) {
    return wf_text_is_alike(cell.bytes, cell.size, text);
}

// As pandas writes for a frame without names, perhaps after the unnamed column of its index.
static bool counts_from_zero(const wf_csv_line *line) {
    size_t next = 0;
    for (wf_csv_walk walk = wf_csv_walk_start(line->text, line->delimiter);
         wf_csv_walk_next(&walk);) {
        char number[24];
        (void)snprintf(number, sizeof number, "%zu", next);
        if (is_text(walk.cell, number))
            next++;
        else if (next > 0 || walk.cell.size > 0)
            return false;
    }
    return next > 2;
}

// Compares the line with the rows below it, which the fields have counted.
static bool is_header(const wf_survey *survey, const wf_csv_line *line, const char *label) {
    size_t for_header = 0;
    size_t for_row = 0;
    bool has_label = false;
    wf_csv_walk walk = wf_csv_walk_start(line->text, line->delimiter);
    for (const wf_survey_field *field = survey->fields; wf_csv_walk_next(&walk); field++) {
        wf_survey_value cell = wf_survey_value_read(walk.cell, survey->decimal);
        if (walk.cell.size == 0 || cell.missing)
            continue;
        bool seen = wf_map_get(&field->values, walk.cell.bytes, walk.cell.size) != NULL;
        bool numeric = field->numbers > field->filled / 2;
        bool repeats = field->values.count <= field->filled / 4;
        has_label |= label && !seen && !cell.numeric && is_text(walk.cell, label);
        for_row += seen || cell.numeric;
        for_header += !seen && !cell.numeric && (numeric || repeats || field->filled == 0);
    }
    return has_label || for_header > for_row;
}

static bool is_legal_name(wf_string name) {
    for (size_t i = 0, length = 0; i < name.size; i += length) {
        length = wf_utf8_length(name.bytes + i, name.size - i);
        if (length == 0 || name.bytes[i] == '\0')
            return false;
    }
    return name.size > 0 && name.size <= WF_LONGEST_FIELD_NAME;
}

// A name that is empty, repeated or could be a range cannot pick out its field.
static wf_error *take_names(wf_survey *survey, const wf_csv_line *header, wf_map *taken) {
    wf_csv_walk walk = wf_csv_walk_start(header->text, header->delimiter);
    for (wf_survey_field *field = survey->fields; wf_csv_walk_next(&walk); field++) {
        wf_string cell;
        const char *name = NULL;
        WF_TRY(unquote(&survey->arena, &walk, &cell));
        WF_TRY(wf_arena_format(&survey->arena, &name, "%.*s", (int)cell.size, cell.bytes));
        survey->header_in_doubt |= wf_survey_value_read(cell, survey->decimal).numeric;
        wf_survey_field *namesake = wf_map_get(taken, name, strlen(name));
        if (namesake)
            namesake->role = WF_ROLE_UNNAMED;
        if (namesake || !is_legal_name(cell) || wf_names_is_range(name)) {
            field->role = WF_ROLE_UNNAMED;
            continue;
        }
        field->name = name;
        WF_TRY(wf_map_put(taken, name, cell.size, field));
    }
    for (size_t i = 0; i < survey->field_count; i++) {
        wf_survey_field *field = &survey->fields[i];
        for (const void *owner = NULL;
             (owner = wf_map_get(taken, field->name, strlen(field->name))) && owner != field;)
            WF_TRY(wf_arena_format(&survey->arena, &field->name, "_%s", field->name));
    }
    return NULL;
}

static wf_error *name_fields(wf_survey *survey, const wf_csv_line *header) {
    wf_map taken = {0};
    wf_error *error = take_names(survey, header, &taken);
    wf_map_free(&taken);
    survey->has_header = true;
    return error;
}

// The first line that could be the header. Those above it are titles.
static size_t first_full_line(const table *t) {
    for (size_t i = 0; i < WF_MIN(t->line_count, MOST_TITLES); i++)
        if (t->lines[i].width == t->width && !t->lines[i].fault &&
            (t->lines[i].filled > 1 || t->lines[i].reach == t->width))
            return i;
    return 0;
}

wf_error *wf_survey_csv(wf_survey *survey, const wf_records *records, const char *label) {
    table t = {
        .survey = survey, .records = records, .line_count = WF_MIN(records->count, HEAD_ROWS)};
    for (size_t i = 0; i < t.line_count; i++)
        t.lines[i] = wf_csv_line_read(NULL, wf_survey_record(records, i), survey->delimiter, 0);
    t.width = usual_shape(t.lines, t.line_count).width;
    for (size_t i = 0; i < t.width; i++) {
        char name[32];
        int size = snprintf(name, sizeof name, "column%zu", i + 1);
        WF_TRY(wf_survey_add_field(survey, (wf_string){name, (size_t)size}));
    }
    survey->decimal = find_decimal(records, survey->delimiter);
    size_t first = first_full_line(&t);
    for (size_t row = first + 1; row < records->count; row++)
        WF_TRY(count_row(&t, row));

    const wf_csv_line *line = &t.lines[first];
    bool fits = line->width == t.width && !line->fault;
    if (fits && (counts_from_zero(line) || is_header(survey, line, label)))
        return name_fields(survey, line);
    // The reader drops a first line that is no row.
    for (size_t row = t.lines[0].width != t.width; row <= first; row++)
        WF_TRY(count_row(&t, row));
    return NULL;
}
