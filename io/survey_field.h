// Counting one field's values in a sample, and judging from them what the field is.
#ifndef WF_IO_SURVEY_FIELD_H
#define WF_IO_SURVEY_FIELD_H

#include "base/map.h"
#include "base/memory.h"
#include "io/decimal.h"

typedef enum {
    WF_ROLE_UNDECIDED,
    WF_ROLE_LABEL,
    WF_ROLE_NUMBER,
    WF_ROLE_CATEGORY,
    WF_ROLE_CODE, // a category that is written as a number
    WF_ROLE_BAG,
    // The rest are of no use to a model.
    WF_ROLE_ROW_ID,
    WF_ROLE_CONSTANT,
    WF_ROLE_UNNAMED,
    WF_ROLE_NESTED,
    WF_ROLE_UNWANTED,
} wf_field_role;

typedef struct wf_survey_value wf_survey_value;
struct wf_survey_value {
    wf_string text;
    size_t count;
    double number;
    bool numeric;
    bool localized;        // a number with a decimal comma or thousands separators
    bool missing;          // it stands for no value, as "NA" does
    wf_survey_value *next; // in order of first appearance
};

// Start with a zeroed struct and a name.
typedef struct {
    const char *name;
    wf_map values; // of wf_survey_value, without the empty text
    wf_survey_value *first, *last;
    size_t filled;  // cells that are neither empty nor missing
    size_t numbers; // those of them that are numbers
    size_t rises;   // numbers that exceed the one before
    double latest;
    bool is_list; // in jsonl

    wf_field_role role;
    char split; // between a bag's entries, unless they are a list's
} wf_survey_field;

// In any letter case. `words` ends with NULL.
bool wf_survey_is_among(wf_string text, const char *const *words);

wf_survey_value wf_survey_value_read(wf_string text, wf_decimal decimal);

// `text` and `arena` outlive the field.
wf_error *wf_survey_field_add(wf_survey_field *field, wf_string text, wf_decimal decimal,
                              wf_arena *arena);

// Sets the role, if it is undecided. In a number's field, marks every other text as missing.
// `whole` says that the sample's `rows` are all of the data.
wf_error *wf_survey_field_judge(wf_survey_field *field, size_t rows, bool whole);

typedef struct {
    double mean, deviation; // the deviation is never 0
} wf_survey_moments;

// Of the field's numbers, or of their signed_log1p.
wf_survey_moments wf_survey_field_moments(const wf_survey_field *field, bool logarithmic);

void wf_survey_field_free(wf_survey_field *field);

#endif
