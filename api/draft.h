// Drafting a graph from a survey of a data file. What the files behind weft_graph_draft share.
#ifndef WF_API_DRAFT_H
#define WF_API_DRAFT_H

#include "api/draft_text.h"
#include "io/survey.h"

// The parts whose outputs a model adds up.
typedef struct {
    const char *name, *description;
    bool linear, pairs, deep;
} wf_draft_model;

enum { WF_DRAFT_MOST_SPELLINGS = 16, WF_DRAFT_MOST_SPARSE = 8 };

typedef struct {
    const wf_survey_field *field;
    bool real;             // so the model is a regression
    wf_survey_moments all; // of the values after any `map`
    size_t absent;         // rows of the sample that have none
    // Where the labels are not written as 0 and 1.
    struct {
        wf_string text;
        bool positive;
    } map[WF_DRAFT_MOST_SPELLINGS];
    size_t map_size;
} wf_draft_label;

typedef struct {
    wf_survey survey;
    const char *path;
    const wf_draft_model *model;
    wf_draft_label label;
    size_t batch_size;

    // The `read` node's outputs, once it is written.
    size_t number_count;
    const char *sparse[WF_DRAFT_MOST_SPARSE];
    size_t sparse_count, sparse_fields;
} wf_draft;

// Whether the data is a label and `$features`, rather than named fields.
static inline bool wf_draft_has_features(const wf_draft *draft) {
    return draft->survey.format == WF_SURVEY_LIBSVM || draft->survey.format == WF_SURVEY_LIBFFM;
}

// Decides what the field's values mean.
wf_error *wf_draft_read_label(const wf_survey *survey, const wf_survey_field *field,
                              wf_draft_label *label);

// Writes the `read` node, which is called "data".
void wf_draft_write_reader(wf_draft *draft, wf_text *out);
// Writes the other nodes, each after a comma, then closes their list and adds the collections.
void wf_draft_write_model(const wf_draft *draft, wf_text *out);

#endif
