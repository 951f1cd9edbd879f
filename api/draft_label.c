// Deciding what a label's values mean: two classes, or an amount.

#include "api/draft.h"
#include "base/ascii.h"

// The spellings of one answer.
typedef struct {
    const wf_survey_value *first;
    size_t count;
} answer;

static wf_string without_full_stop(wf_string text) {
    text.size -= text.size > 1 && text.bytes[text.size - 1] == '.';
    return text;
}

static bool mean_the_same(const wf_survey_value *a, const wf_survey_value *b) {
    if (a->numeric || b->numeric)
        return a->numeric && b->numeric && a->number == b->number;
    wf_string x = without_full_stop(a->text);
    wf_string y = without_full_stop(b->text);
    return x.size == y.size && wf_bytes_are_alike(x.bytes, y.bytes, x.size);
}

// Returns how many different answers there are, up to 3.
static size_t find_answers(const wf_survey_field *field, bool with_missing, answer answers[2]) {
    size_t count = 0;
    answers[0] = answers[1] = (answer){0};
    for (const wf_survey_value *value = field->first; value; value = value->next) {
        if (value->missing && !with_missing)
            continue;
        size_t i = 0;
        while (i < count && !mean_the_same(answers[i].first, value))
            i++;
        if (i == 2)
            return 3;
        if (i == count)
            answers[count++].first = value;
        answers[i].count += value->count;
    }
    return count;
}

// Above 0 for a yes, and below 0 for a no.
static int leaning(const wf_survey_value *value) {
    static const char *const yes[] = {"yes", "y", "true", "t", "positive", "pos", "+", NULL};
    static const char *const no[] = {"no", "n", "false", "f", "negative", "neg", NULL};
    wf_string text = without_full_stop(value->text);
    if (value->numeric)
        return value->number > 0 ? 1 : -1;
    if (value->missing)
        return -1;
    return (int)(wf_survey_is_among(text, yes) || text.bytes[0] == '>') -
           (int)(wf_survey_is_among(text, no) || text.bytes[0] == '<');
}

// Where the words do not say, the rarer answer is the event to predict.
static const answer *find_positive(const answer answers[2]) {
    const wf_survey_value *a = answers[0].first;
    const wf_survey_value *b = answers[1].first;
    if (a->numeric && b->numeric)
        return &answers[b->number > a->number];
    if (leaning(a) != leaning(b))
        return &answers[leaning(b) > leaning(a)];
    return &answers[answers[1].count < answers[0].count];
}

WF_FAILS static wf_error *refuse_values(const wf_survey *survey, const wf_survey_field *field,
                                        const char *cause) {
    enum { MOST_SHOWN = 5 };
    wf_text examples = {0};
    size_t shown = 0;
    for (const wf_survey_value *value = field->first; value && shown < MOST_SHOWN;
         value = value->next)
        wf_text_format(&examples, "%s%s", shown++ ? ", " : ": ",
                       wf_quote_bytes(value->text.bytes, value->text.size).text);
    wf_error *error =
        wf_fail(WF_BAD_DATA, "%s: a label is a number or one of two texts, but %s has %s%s%s%s",
                survey->name, wf_quote(field->name).text, cause,
                survey->whole ? "" : " at the start of the file",
                examples.size ? examples.bytes : "", field->values.count > shown ? "..." : "");
    wf_text_free(&examples);
    return error;
}

static wf_error *map_answers(const wf_survey *survey, const answer answers[2],
                             wf_draft_label *label) {
    const answer *positive = find_positive(answers);
    const answer *negative = positive == answers ? &answers[1] : answers;
    size_t answered = positive->count + negative->count;
    label->all.mean = (double)positive->count / (double)answered;
    label->absent = survey->rows - answered;
    for (const wf_survey_value *value = label->field->first; value; value = value->next) {
        bool is_positive = mean_the_same(value, positive->first);
        bool is_answer = is_positive || mean_the_same(value, negative->first);
        if (!is_answer || (value->numeric && value->number == is_positive))
            continue;
        if (label->map_size == WF_DRAFT_MOST_SPELLINGS)
            return refuse_values(survey, label->field, "too many spellings");
        label->map[label->map_size].text = value->text;
        label->map[label->map_size++].positive = is_positive;
    }
    return NULL;
}

wf_error *wf_draft_read_label(const wf_survey *survey, const wf_survey_field *field,
                              wf_draft_label *label) {
    *label = (wf_draft_label){.field = field,
                              .all = wf_survey_field_moments(field, false),
                              .absent = survey->rows - WF_MIN(field->filled, survey->rows)};
    answer answers[2];
    size_t count = find_answers(field, false, answers);
    // Against a single word, "None" or "-" is the other answer.
    if (count == 1 && field->numbers == 0 && find_answers(field, true, answers) == 2)
        count = 2;
    bool numeric = field->numbers == field->filled;
    if (field->is_list)
        return refuse_values(survey, field, "lists");
    if (count == 2)
        return map_answers(survey, answers, label);
    if (count == 3) {
        label->real = true;
        return numeric ? NULL : refuse_values(survey, field, "more than two values");
    }
    // Clicks can be so rare, or the file so sorted, that a sample has none.
    if (count == 1 && numeric && !survey->whole && (label->all.mean == 0 || label->all.mean == 1))
        return NULL;
    return refuse_values(survey, field, count ? "only one value" : "no values");
}
