// How a survey recognizes each format, and counts the values in its records.
#ifndef WF_IO_SURVEY_FORMATS_H
#define WF_IO_SURVEY_FORMATS_H

#include "io/format.h"
#include "io/survey.h"

// Sets the survey's delimiter.
void wf_survey_csv_choose_delimiter(wf_survey *survey, const wf_head *head);
wf_error *wf_survey_csv(wf_survey *survey, const wf_records *records, const char *label);

// The format that a line is in. It is csv if it is no other.
wf_survey_format wf_survey_line_format(wf_string line);
wf_error *wf_survey_jsonl(wf_survey *survey, const wf_records *records);
// For libffm too.
wf_error *wf_survey_libsvm(wf_survey *survey, const wf_records *records);

#endif
