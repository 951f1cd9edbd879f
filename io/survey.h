// Looking at the start of a data file that no graph describes yet: its format, and what its fields
// hold.
#ifndef WF_IO_SURVEY_H
#define WF_IO_SURVEY_H

#include "io/records.h"
#include "io/survey_field.h"

typedef enum {
    WF_SURVEY_CSV,
    WF_SURVEY_JSONL,
    WF_SURVEY_LIBSVM,
    WF_SURVEY_LIBFFM,
} wf_survey_format;

// A zeroed struct is empty.
typedef struct {
    wf_arena arena;
    wf_buffer text, records; // the sample, which the fields point into
    const char *name;        // of the file, for messages
    wf_survey_format format;
    char delimiter;
    bool delimiter_in_doubt;
    wf_decimal decimal;
    bool has_header;
    bool header_in_doubt; // its names could pass for a row
    bool whole;           // the sample is all of the data
    size_t rows;          // in the sample, without the bad ones
    size_t bad_rows;      // in the sample
    int64_t bad_line;     // of the first of those
    double total_rows;    // an estimate unless `whole`, or 0 if there is none
    wf_survey_field *fields;
    size_t field_count, field_capacity;
    wf_map keys;           // in jsonl, each field's index
    size_t feature_fields; // libffm's highest field number, plus one
} wf_survey;

// `label` may be NULL; otherwise a first line that holds it is a header. `pipe_command` may be
// NULL. Free the survey even after a failure.
wf_error *wf_survey_take(wf_survey *survey, const char *path, const char *pipe_command,
                         const char *label);
void wf_survey_free(wf_survey *survey);

// ---- For the formats

// Copies the name. Fields move as more are added.
wf_error *wf_survey_add_field(wf_survey *survey, wf_string name);
void wf_survey_count_bad_row(wf_survey *survey, const wf_record *record);

static inline wf_string wf_survey_record(const wf_records *records, size_t index) {
    return (wf_string){records->text + records->items[index].offset, records->items[index].size};
}

#endif
