#include "io/lines.h"

#include "io/row.h"

// ---- Misspelled names

// With no field needed, splitting only notes the names.
static wf_error *start_row(wf_row *row, const wf_sample *sample, wf_arena *arena) {
    size_t fields = row->schema->columns.field_count;
    size_t longest = 0;
    for (size_t i = 0; i < sample->count; i++)
        longest = WF_MAX(longest, sample->lines[i].size);
    WF_TRY(WF_ARENA_NEW(arena, &row->needs, fields));
    WF_TRY(WF_ARENA_NEW(arena, &row->cell_of, fields));
    WF_TRY(WF_ARENA_NEW(arena, &row->texts, fields));
    WF_TRY(WF_ARENA_NEW(arena, &row->lists, fields));
    WF_TRY(WF_ARENA_NEW(arena, &row->successors, fields));
    return WF_ARENA_NEW(arena, &row->copy, longest + WF_RECORD_SLACK);
}

// Returns whether any line could be split. The others are reported when their batch is parsed.
static bool mark_mentions(wf_row *row, const wf_sample *sample, bool *mentioned) {
    bool any = false;
    for (size_t i = 0; i < sample->count; i++) {
        wf_error *error = row->schema->format->split(row, sample->lines[i]);
        for (size_t field = 0; !error && field < row->schema->columns.field_count; field++)
            mentioned[field] |= row->cell_of[field] != WF_UNNAMED;
        any |= !error;
        wf_error_free(error);
    }
    return any;
}

static void report_column(const wf_columns *columns, const wf_column *column, const bool *mentioned,
                          const char *file, wf_text *notices) {
    size_t count = 0;
    for (size_t i = 0; i < column->field_count; i++)
        if (!mentioned[column->fields[i]] && count++ == 0)
            wf_text_format(notices, "%s: the first rows have no field %s for column %s", file,
                           wf_quote(columns->fields[column->fields[i]].name).text,
                           wf_quote(column->name).text);
    if (count > 1)
        wf_text_format(notices, ", nor %zu more of its fields", count - 1);
    if (count > 0)
        wf_text_append(notices, "\n");
}

// Where fields go by name and may be absent, a misspelled one would read as empty without a word.
static wf_error *report_unmentioned(const wf_schema *schema, const wf_sample *sample,
                                    const char *file, wf_arena *scratch, wf_text *notices) {
    const wf_columns *columns = &schema->columns;
    if (schema->format->by_position || schema->format->rules.only_own)
        return NULL;
    wf_row row = {.schema = schema};
    bool *mentioned = NULL;
    WF_TRY(start_row(&row, sample, scratch));
    WF_TRY(WF_ARENA_NEW(scratch, &mentioned, columns->field_count));
    if (!mark_mentions(&row, sample, mentioned))
        return NULL;
    for (size_t i = 0; i < columns->count; i++)
        if (columns->items[i].sparse || columns->items[i].has_default)
            report_column(columns, &columns->items[i], mentioned, file, notices);
    return NULL;
}

// ---- Layouts

static wf_error *inspect(const wf_schema *schema, const wf_sample *sample, wf_layout *layout) {
    return schema->format->inspect ? schema->format->inspect(schema, sample, layout) : NULL;
}

wf_error *wf_lines_detect(const wf_schema *schema, const wf_head *head, wf_arena *arena,
                          wf_text *notices, const wf_layout **layout) {
    const wf_syntax syntax = {.newline = head->newline, .comment = schema->format->comment};
    wf_sample sample = {0};
    wf_string rest = {head->text, head->size};
    for (int64_t number = 1; rest.size && sample.count < WF_SAMPLE_ROWS; number++) {
        wf_string line = wf_take_until(&rest, head->newline);
        line.size = wf_cut_trim(syntax, line.bytes, line.size);
        if (line.size && (rest.bytes || head->whole)) {
            sample.numbers[sample.count] = number;
            sample.lines[sample.count++] = line;
        }
    }
    if (schema->format->inspect && sample.count < head->least_rows)
        return NULL;
    wf_layout *made = NULL;
    WF_TRY(WF_ARENA_NEW(arena, &made, 1));
    *made = (wf_layout){.name = head->name, .syntax = syntax, .data_line = 1};
    WF_TRY(inspect(schema, &sample, made));
    wf_arena scratch = {0};
    wf_error *error = report_unmentioned(schema, &sample, head->name, &scratch, notices);
    wf_arena_free(&scratch);
    *layout = error ? NULL : made;
    return error;
}

wf_error *wf_lines_detect_loose(const wf_schema *schema, const wf_records *records,
                                wf_layout *layout) {
    wf_sample sample = {.count = WF_MIN(records->count, WF_SAMPLE_ROWS), .loose = true};
    for (size_t i = 0; i < sample.count; i++) {
        const wf_record *record = &records->items[i];
        sample.lines[i] = (wf_string){records->text + record->offset, record->size};
        sample.numbers[i] = record->line;
    }
    layout->syntax = (wf_syntax){.newline = '\n'};
    return inspect(schema, &sample, layout);
}
