#include "io/survey.h"

#include <inttypes.h>
#include <string.h>

#include "io/names.h"
#include "io/paths.h"
#include "io/reader.h"
#include "io/survey_formats.h"

enum { MOST_ROWS = 50000, MOST_BYTES = 8 << 20, HEAD_LINES = 2 * WF_SAMPLE_ROWS };

wf_error *wf_survey_add_field(wf_survey *survey, wf_string name) {
    if (survey->field_count == WF_MOST_FIELDS)
        return wf_fail(WF_BAD_DATA, "%s has more than the limit of %d fields", survey->name,
                       WF_MOST_FIELDS);
    WF_TRY(WF_GROW(&survey->fields, &survey->field_capacity, survey->field_count + 1));
    wf_survey_field *field = &survey->fields[survey->field_count++];
    *field = (wf_survey_field){0};
    return wf_arena_format(&survey->arena, &field->name, "%.*s", (int)name.size, name.bytes);
}

void wf_survey_count_bad_row(wf_survey *survey, const wf_record *record) {
    if (survey->bad_rows++ == 0)
        survey->bad_line = record->line;
}

// The reader asks a schema how to cut records. This one asks the survey.
typedef struct {
    wf_schema schema;
    wf_survey *survey;
} open_schema;

// The format of most of the head's lines. Returns how many lines there are.
static size_t find_format(const wf_head *head, wf_survey_format *format) {
    size_t votes[WF_SURVEY_LIBFFM + 1] = {0};
    size_t lines = 0;
    wf_syntax syntax = {.newline = head->newline, .comment = '#'};
    for (size_t at = 0; at < head->size; lines++) {
        wf_cut cut = {0};
        wf_cut_record(&cut, syntax, head->text + at, head->size - at);
        wf_string line = {head->text + at, wf_cut_trim(syntax, head->text + at, cut.size)};
        if (line.size)
            votes[wf_survey_line_format(line)]++;
        at += cut.size + 1;
    }
    *format = WF_SURVEY_CSV;
    for (size_t i = 0; i < WF_COUNT(votes); i++)
        if (votes[i] > votes[*format])
            *format = (wf_survey_format)i;
    return lines;
}

static wf_error *detect(const wf_schema *schema, const wf_head *head, wf_arena *arena,
                        wf_text *notices, const wf_layout **layout) {
    (void)notices;
    wf_survey *survey = ((const open_schema *)schema)->survey;
    if (find_format(head, &survey->format) < HEAD_LINES && head->least_rows)
        return NULL;
    wf_layout *made = NULL;
    WF_TRY(WF_ARENA_NEW(arena, &made, 1));
    *made = (wf_layout){.name = head->name, .syntax.newline = head->newline, .data_line = 1};
    if (survey->format == WF_SURVEY_CSV)
        wf_survey_csv_choose_delimiter(survey, head);
    else if (survey->format != WF_SURVEY_JSONL)
        made->syntax.comment = '#';
    made->syntax.delimiter = survey->delimiter;
    *layout = made;
    return NULL;
}

static wf_error *read_sample(wf_survey *survey, wf_reader *reader, wf_record_list *list) {
    const open_schema open = {{.format = &(const wf_format){.detect = detect}}, survey};
    const wf_layout *layout = NULL;
    WF_TRY(wf_reader_detect(reader, &open.schema, HEAD_LINES, &survey->arena, NULL, &layout));
    WF_TRY(wf_reader_start(reader, layout));
    while (!survey->whole && list->count < MOST_ROWS && list->text_size < MOST_BYTES) {
        size_t wanted = list->count + WF_SAMPLE_ROWS;
        WF_TRY(wf_reader_fill(reader, list, wanted));
        survey->whole = list->count < wanted;
    }
    return NULL;
}

// Supposes that all of the files are like the sample, which took `bytes` of the first.
static wf_error *estimate_rows(wf_survey *survey, wf_strings files, size_t rows, int64_t bytes) {
    double total = 0;
    for (size_t i = 0; i < files.count; i++) {
        wf_input_facts facts;
        WF_TRY(wf_input_probe(files.items[i], &facts));
        if (facts.streams || bytes <= 0)
            return NULL;
        total += (double)facts.size;
    }
    survey->total_rows = total * (double)rows / (double)bytes;
    return NULL;
}

// Of several files, it looks at the first that has any rows.
static wf_error *sample_files(wf_survey *survey, const char *path, const char *pipe_command,
                              wf_reader *reader, wf_record_list *list) {
    wf_strings files;
    WF_TRY(wf_paths_expand((wf_strings){&path, 1}, &survey->arena, &files));
    for (size_t i = 0; i < files.count && list->count == 0; i++) {
        survey->name = wf_input_name(files.items[i]);
        survey->whole = false;
        WF_TRY(wf_reader_open(reader, files.items[i],
                              &(wf_input_options){.pipe_command = pipe_command}));
        WF_TRY(read_sample(survey, reader, list));
    }
    survey->whole &= files.count == 1;
    return estimate_rows(survey, files, list->count, wf_reader_position(reader));
}

static wf_error *count_values(wf_survey *survey, const wf_records *records, const char *label) {
    if (survey->format == WF_SURVEY_CSV)
        return wf_survey_csv(survey, records, label);
    return (survey->format == WF_SURVEY_JSONL ? wf_survey_jsonl : wf_survey_libsvm)(survey,
                                                                                    records);
}

wf_error *wf_survey_take(wf_survey *survey, const char *path, const char *pipe_command,
                         const char *label) {
    wf_reader reader = {0};
    wf_record_list list = {.text = &survey->text, .items = &survey->records};
    wf_error *error = sample_files(survey, path, pipe_command, &reader, &list);
    wf_reader_free(&reader);
    WF_TRY(error);
    const wf_records records = wf_record_list_view(&list);
    if (records.count > 0)
        WF_TRY(count_values(survey, &records, label));
    if (survey->rows == 0 && survey->bad_rows > 0)
        return wf_fail(WF_BAD_DATA, "%s:%" PRId64 ": no row can be read, from this one on",
                       survey->name, survey->bad_line);
    if (survey->rows == 0)
        return wf_fail(WF_BAD_DATA, "%s has no rows", survey->name);
    if (survey->whole)
        survey->total_rows = (double)survey->rows;
    for (size_t i = 0; i < survey->field_count; i++)
        WF_TRY(wf_survey_field_judge(&survey->fields[i], survey->rows, survey->whole));
    return NULL;
}

void wf_survey_free(wf_survey *survey) {
    for (size_t i = 0; i < survey->field_count; i++)
        wf_survey_field_free(&survey->fields[i]);
    wf_free(survey->fields);
    wf_map_free(&survey->keys);
    wf_buffer_free(&survey->text);
    wf_buffer_free(&survey->records);
    wf_arena_free(&survey->arena);
    *survey = (wf_survey){0};
}
