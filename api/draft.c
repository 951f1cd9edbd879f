// weft_graph_draft: surveys a file, settles what was asked for, and writes the graph.
#include "api/draft.h"

#include <inttypes.h>
#include <string.h>

#include "api/internal.h"
#include "base/ascii.h"
#include "base/float_mode.h"
#include "base/json.h"
#include "base/number.h"
#include "base/suggestion.h"
#include "base/utf8.h"

static const wf_draft_model models[] = {
    {"deepfm", "DeepFM", .linear = true, .pairs = true, .deep = true},
    {"lr", "A linear model", .linear = true},
    {"fm", "A factorization machine", .linear = true, .pairs = true},
    {"wide-deep", "A wide and deep model", .linear = true, .deep = true},
    {"mlp", "A neural network", .deep = true},
};

static wf_error *find_model(const char *name, const wf_draft_model **model) {
    for (*model = models; *model < models + WF_COUNT(models); ++*model)
        if (!name || strcmp(name, (*model)->name) == 0)
            return NULL;
    return wf_fail(WF_INVALID_ARGUMENT,
                   "%s is not a model: choose lr, fm, deepfm, wide-deep or mlp",
                   wf_quote(name).text);
}

// ---- Fields that the caller names

// Without a header, the first value is what tells one column from another.
static void list_fields(const wf_survey *survey, wf_text *out) {
    enum { MOST_LISTED = 60, MOST_BYTES = 4000 };
    bool named = survey->has_header || survey->format != WF_SURVEY_CSV;
    wf_text_append(out, named ? "the columns are"
                              : "there is no header, so give a position; the columns hold");
    for (size_t i = 0; i < survey->field_count; i++) {
        const wf_survey_field *field = &survey->fields[i];
        if (i == MOST_LISTED || out->size > MOST_BYTES) {
            wf_text_format(out, " and %zu more", survey->field_count - i);
            break;
        }
        wf_string value = field->first ? field->first->text : (wf_string){"", 0};
        wf_text_format(out, "%s %zu %s", i ? "," : "", i + 1,
                       named ? wf_quote(field->name).text
                             : wf_quote_bytes(value.bytes, value.size).text);
    }
}

// `name` is NULL if none was given.
WF_FAILS static wf_error *refuse_name(const wf_survey *survey, const char *name) {
    wf_suggestion nearest = {.typed = name ? name : ""};
    for (size_t i = 0; name && i < survey->field_count; i++)
        wf_suggestion_offer(&nearest, survey->fields[i].name);
    wf_text message = {0};
    if (name)
        wf_text_format(&message, "there is no column %s; ", wf_quote(name).text);
    else
        wf_text_append(&message, "name the column to predict (--label); ");
    list_fields(survey, &message);
    wf_error *error = message.error ? wf_error_copy(message.error)
                                    : wf_fail(WF_INVALID_ARGUMENT, "%s: %s%s", survey->name,
                                              message.bytes, wf_suggestion_text(&nearest).text);
    wf_text_free(&message);
    return error;
}

// By its exact name, else by its name in another letter case, else by its position.
static wf_survey_field *find_field(const wf_survey *survey, const char *name) {
    wf_survey_field *recased = NULL;
    for (size_t i = 0; i < survey->field_count; i++) {
        if (strcmp(survey->fields[i].name, name) == 0)
            return &survey->fields[i];
        if (!recased && wf_text_is_alike(name, strlen(name), survey->fields[i].name))
            recased = &survey->fields[i];
    }
    int64_t position = 0;
    bool placed = wf_parse_int64(name, strlen(name), &position) && position >= 1 &&
                  position <= (int64_t)survey->field_count;
    return recased || !placed ? recased : &survey->fields[position - 1];
}

static wf_error *choose_label(wf_draft *draft, const char *name) {
    const wf_survey *survey = &draft->survey;
    if (wf_draft_has_features(draft) && (!name || wf_text_is_alike(name, strlen(name), "label")))
        name = "1";
    wf_survey_field *field = name ? find_field(survey, name) : NULL;
    if (!field)
        return refuse_name(survey, name);
    if (field->role == WF_ROLE_UNNAMED)
        return wf_fail(WF_BAD_DATA,
                       "%s: the label's name is empty, repeated or holds two dots: rename it",
                       survey->name);
    field->role = WF_ROLE_LABEL;
    return wf_draft_read_label(survey, field, &draft->label);
}

static wf_error *skip_fields(const wf_survey *survey, wf_strings names) {
    for (size_t i = 0; i < names.count; i++) {
        wf_survey_field *field = find_field(survey, names.items[i]);
        if (!field)
            return refuse_name(survey, names.items[i]);
        if (field->role == WF_ROLE_LABEL)
            return wf_fail(WF_INVALID_ARGUMENT, "%s is the label, and cannot be skipped",
                           wf_quote(names.items[i]).text);
        if (field->role != WF_ROLE_UNNAMED)
            field->role = WF_ROLE_UNWANTED;
    }
    return NULL;
}

// ---- The graph

// Even one pass over a small file should take a few hundred steps.
static size_t choose_batch_size(double rows) {
    enum { LEAST = 4, MOST = 1024, FOR_STREAMS = 256, STEPS = 256 };
    size_t size = LEAST;
    while (size < MOST && (double)size * 2 * STEPS <= rows)
        size *= 2;
    return rows > 0 ? size : FOR_STREAMS;
}

static void write_heading(const wf_draft *draft, wf_text *out) {
    const wf_survey *survey = &draft->survey;
    wf_text comment = {0};
    wf_text_format(&comment, "%s, drafted from %s %zu rows of %s.%s", draft->model->description,
                   survey->whole ? "all" : "the first", survey->rows, survey->name,
                   survey->format == WF_SURVEY_CSV && !survey->has_header
                       ? " It has no header, so fields are named by position."
                       : "");
    wf_text_append(out, "{\n  \"weft\": 1,\n  \"comment\": ");
    wf_json_write_string(out, comment.size ? comment.bytes : "", comment.size);
    wf_text_append(out, ",\n  \"nodes\": [\n");
    wf_draft_end_part(&comment, out);
}

static void tell(const weft_draft_options *options, wf_text *notice) {
    wf_utf8_sanitize(notice->bytes, notice->size);
    if (notice->size && options->on_notice)
        options->on_notice(notice->bytes, options->user);
    wf_text_free(notice);
}

static void tell_of_bad_rows(const wf_draft *draft, const weft_draft_options *options) {
    static const char advice[] =
        "training stops at such a row, unless it may skip them (--max-bad-rows)";
    const wf_survey *survey = &draft->survey;
    size_t rows = survey->rows + survey->bad_rows;
    wf_text notice = {0};
    if (survey->bad_rows)
        wf_text_format(&notice,
                       "%s:%" PRId64 ": %zu of %zu rows, from this one on, cannot be read; %s",
                       survey->name, survey->bad_line, survey->bad_rows, rows, advice);
    tell(options, &notice);
    if (draft->label.absent)
        wf_text_format(&notice, "%s: the label is missing in %zu of %zu rows; %s", survey->name,
                       draft->label.absent, rows, advice);
    tell(options, &notice);
}

// The graph quotes fields' names and values, and a file's text may be any bytes.
static wf_error *check_quoted_text(const wf_survey *survey, const wf_text *graph) {
    wf_json *json = NULL;
    wf_error *error =
        graph->error ? NULL : wf_json_parse(graph->bytes, graph->size, "draft", &json);
    wf_json_free(json);
    return wf_error_wrap(wf_error_recode(error, WF_BAD_DATA),
                         "%s: a column's name, label or missing value is not plain text",
                         survey->name);
}

static wf_error *draft_graph(wf_draft *draft, const weft_draft_options *options, wf_text *out) {
    wf_strings skipped;
    WF_TRY(wf_read_strings(options->skip, options->skip_count, "skip", &skipped));
    WF_TRY(find_model(options->model, &draft->model));
    WF_TRY(wf_survey_take(&draft->survey, draft->path, options->pipe_command, options->label));
    WF_TRY(choose_label(draft, options->label));
    WF_TRY(skip_fields(&draft->survey, skipped));
    draft->batch_size = choose_batch_size(draft->survey.total_rows);
    write_heading(draft, out);
    wf_draft_write_reader(draft, out);
    if (draft->number_count == 0 && draft->sparse_count == 0)
        return wf_fail(WF_BAD_DATA,
                       "%s has no column to learn from: all but the label are "
                       "skipped, constant or different in every row",
                       draft->survey.name);
    wf_draft_write_model(draft, out);
    wf_text_append(out, "}\n");
    WF_TRY(check_quoted_text(&draft->survey, out));
    tell_of_bad_rows(draft, options);
    return NULL;
}

weft_error *weft_graph_draft(const char *path, const weft_draft_options *options, char **json) {
    WF_REQUIRE(path);
    WF_REQUIRE(json);
    WF_USE_EXACT_FLOATS();
    *json = NULL;
    weft_draft_options own;
    WF_TRY(wf_read_options(options, &own, sizeof own));
    wf_draft draft = {.path = path};
    wf_text text = {0};
    wf_error *error = draft_graph(&draft, &own, &text);
    if (!error)
        error = wf_text_finish(&text, json);
    wf_text_free(&text);
    wf_survey_free(&draft.survey);
    return error;
}
