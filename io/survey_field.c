#include "io/survey_field.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/ascii.h"
#include "base/number.h"

// Fewer rows than this show nothing about how values repeat.
enum { ENOUGH_ROWS = 20 };

bool wf_survey_is_among(wf_string text, const char *const *words) {
    for (; *words; words++)
        if (wf_text_is_alike(text.bytes, text.size, *words))
            return true;
    return false;
}

wf_survey_value wf_survey_value_read(wf_string text, wf_decimal decimal) {
    static const char *const absences[] = {"?",    "-",   ".",    "NA",       "N/A",       "#N/A",
                                           "<NA>", "NaN", "-NaN", "null",     "None",      "nil",
                                           "\\N",  "inf", "-inf", "Infinity", "-Infinity", NULL};
    wf_survey_value value = {.text = text};
    char room[WF_DECIMAL_ROOM];
    wf_string plain = text;
    wf_error *doubt = wf_decimal_rewrite(decimal, &plain, room);
    value.numeric = !doubt && wf_parse_double(plain.bytes, plain.size, &value.number) &&
                    fabs(value.number) <= FLT_MAX;
    wf_error_free(doubt);
    value.localized = value.numeric &&
                      (plain.size != text.size || memcmp(plain.bytes, text.bytes, text.size) != 0);
    value.missing = !value.numeric && wf_survey_is_among(text, absences);
    return value;
}

wf_error *wf_survey_field_add(wf_survey_field *field, wf_string text, wf_decimal decimal,
                              wf_arena *arena) {
    if (text.size == 0)
        return NULL;
    wf_survey_value *value = wf_map_get(&field->values, text.bytes, text.size);
    if (!value) {
        WF_TRY(WF_ARENA_NEW(arena, &value, 1));
        *value = wf_survey_value_read(text, decimal);
        WF_TRY(wf_map_put(&field->values, text.bytes, text.size, value));
        *(field->last ? &field->last->next : &field->first) = value;
        field->last = value;
    }
    value->count++;
    field->filled += !value->missing;
    if (value->numeric) {
        field->rises += field->numbers++ == 0 || value->number > field->latest;
        field->latest = value->number;
    }
    return NULL;
}

// ---- Texts

static size_t count_distinct(const wf_survey_field *field) {
    size_t count = 0;
    for (wf_survey_value *value = field->first; value; value = value->next)
        count += !value->missing;
    return count;
}

static bool is_unique(const wf_survey_field *field) {
    return field->filled >= ENOUGH_ROWS && count_distinct(field) * 100 >= field->filled * 99;
}

// Names and places hold commas and spaces too, but they repeat whole more than lists do.
static char find_split(const wf_survey_field *field) {
    bool varied = field->filled >= ENOUGH_ROWS && count_distinct(field) * 2 > field->filled;
    for (const char *c = varied ? "|;, " : "|;"; *c; c++) {
        size_t cells = 0;
        for (wf_survey_value *value = field->first; value; value = value->next)
            cells += memchr(value->text.bytes, *c, value->text.size) ? value->count : 0;
        if (cells * 4 >= field->filled)
            return *c;
    }
    return 0;
}

static wf_field_role judge_texts(wf_survey_field *field) {
    field->split = find_split(field);
    return field->split ? WF_ROLE_BAG : is_unique(field) ? WF_ROLE_ROW_ID : WF_ROLE_CATEGORY;
}

// A few words among many different numbers, such as "unknown", are taken for missing values.
static bool holds_numbers(const wf_survey_field *field) {
    enum { MOST_WORDS = 3, LEAST_NUMBERS = 10 };
    size_t words = 0;
    for (wf_survey_value *value = field->first; value; value = value->next)
        words += !value->numeric && !value->missing;
    return words == 0 || (words <= MOST_WORDS && count_distinct(field) >= words + LEAST_NUMBERS &&
                          field->numbers * 5 >= field->filled * 4);
}

// ---- Whole numbers, which may be amounts or codes

static bool is_upper(char c) {
    return c >= 'A' && c <= 'Z';
}

static bool is_lower(char c) {
    return c >= 'a' && c <= 'z';
}

// Goes by the name's last word, as in "user_id", "userID" and "Zip Code".
static bool is_named_as_code(const char *name) {
    static const char *const words[] = {
        "id",       "ids",    "uid",   "userid", "itemid",   "key", "code", "zip", "zipcode",
        "postcode", "postal", "phone", "type",   "category", "cat", "sku",  NULL};
    size_t end = strlen(name);
    size_t start = end;
    while (start > 0 && is_lower(name[start - 1]))
        start--;
    size_t most_capitals = start == end ? end : 1;
    for (size_t i = 0; i < most_capitals && start > 0 && is_upper(name[start - 1]); i++)
        start--;
    return wf_survey_is_among((wf_string){name + start, end - start}, words);
}

// Amounts are written with points or separators more often than codes are.
static bool has_points(const wf_survey_field *field) {
    for (const wf_survey_value *value = field->first; value; value = value->next)
        if (value->numeric &&
            (value->localized || memchr(value->text.bytes, '.', value->text.size)))
            return true;
    return false;
}

static bool is_whole(const wf_survey_field *field) {
    for (wf_survey_value *value = field->first; value; value = value->next)
        if (value->numeric && value->number != floor(value->number))
            return false;
    return true;
}

// Whether any has a leading zero, or all are too long for amounts.
static bool is_written_as_code(const wf_survey_field *field) {
    bool all_long = true;
    for (wf_survey_value *value = field->first; value; value = value->next) {
        const char *text = value->text.bytes;
        if (value->numeric && value->text.size > 1 && text[0] == '0' && text[1] >= '0' &&
            text[1] <= '9')
            return true;
        all_long &= !value->numeric || fabs(value->number) >= 1e9;
    }
    return all_long;
}

typedef struct {
    double number;
    size_t count;
} step;

static int compare_steps(const void *a, const void *b) {
    double x = ((const step *)a)->number;
    double y = ((const step *)b)->number;
    return (x > y) - (x < y);
}

static double common_divisor(double a, double b) {
    while (b > 0) {
        double rest = fmod(a, b);
        a = b;
        b = rest;
    }
    return a;
}

// Amounts that repeat a lot also fill their range, and codes leave gaps in theirs. The range is
// that of the middle 80% of the cells, in the unit that they are rounded to.
static bool has_gaps(const step *steps, size_t count, size_t cells) {
    size_t below = 0;
    size_t single = 0;
    size_t inside = 0;
    double low = 0;
    double high = 0;
    double unit = 0;
    for (size_t i = 0; i < count; below += steps[i++].count) {
        single += steps[i].count == 1;
        if ((below + steps[i].count) * 10 <= cells || below * 10 >= cells * 9)
            continue;
        if (inside++ == 0)
            low = steps[i].number;
        high = steps[i].number;
        unit = common_divisor(high - low, unit);
    }
    return cells >= ENOUGH_ROWS && single * 7 <= cells && high - low > 4 * unit * (double)inside;
}

// Whether 1, 2, 3 and 4 are each rarer than the last.
static bool counts_events(const step *steps, size_t count) {
    enum { RUN = 4 };
    for (size_t i = 0; i < RUN; i++)
        if (i == count || steps[i].number != (double)(i + 1) ||
            (i && steps[i].count >= steps[i - 1].count))
            return false;
    return true;
}

static wf_error *judge_whole_numbers(const wf_survey_field *field, wf_field_role *role) {
    enum { FEW = 12 };
    step *steps = NULL;
    size_t count = 0;
    size_t cells = 0;
    WF_TRY(WF_NEW(&steps, field->values.count));
    for (wf_survey_value *value = field->first; value; value = value->next)
        if (value->numeric && value->number != 0) { // Amounts are often mostly zero.
            steps[count++] = (step){value->number, value->count};
            cells += value->count;
        }
    qsort(steps, count, sizeof *steps, compare_steps);
    bool marked = is_named_as_code(field->name) || is_written_as_code(field);
    if (count > 0 && is_unique(field)) {
        bool counts_rows = field->rises + 1 >= field->numbers ||
                           steps[count - 1].number - steps[0].number < 2 * (double)count;
        *role = marked || counts_rows ? WF_ROLE_ROW_ID : WF_ROLE_NUMBER;
    } else {
        bool few = count < FEW && !counts_events(steps, count) && field->filled >= 10 * (count + 1);
        *role = marked || few || has_gaps(steps, count, cells) ? WF_ROLE_CODE : WF_ROLE_NUMBER;
    }
    wf_free(steps);
    return NULL;
}

// ---- The verdict

static wf_error *find_role(wf_survey_field *field, bool fully_seen, wf_field_role *role) {
    bool numeric = holds_numbers(field);
    if (field->filled == 0 || (fully_seen && field->values.count == 1 && !field->is_list))
        *role = WF_ROLE_CONSTANT;
    else if (field->is_list)
        *role = numeric && !is_whole(field) ? WF_ROLE_NESTED : WF_ROLE_BAG;
    else if (!numeric)
        *role = judge_texts(field);
    else if (!is_whole(field) || (has_points(field) && !is_named_as_code(field->name)))
        *role = WF_ROLE_NUMBER;
    else
        return judge_whole_numbers(field, role);
    return NULL;
}

wf_error *wf_survey_field_judge(wf_survey_field *field, size_t rows, bool whole) {
    if (field->role == WF_ROLE_UNDECIDED)
        WF_TRY(find_role(field, whole && field->filled == rows, &field->role));
    if (field->role == WF_ROLE_NUMBER)
        for (wf_survey_value *value = field->first; value; value = value->next)
            value->missing = !value->numeric;
    return NULL;
}

wf_survey_moments wf_survey_field_moments(const wf_survey_field *field, bool logarithmic) {
    double count = 0;
    double mean = 0;
    double squares = 0;
    for (wf_survey_value *value = field->first; value; value = value->next) {
        if (!value->numeric)
            continue;
        double x =
            logarithmic ? copysign(log1p(fabs(value->number)), value->number) : value->number;
        double before = mean;
        count += (double)value->count;
        mean += (x - mean) * (double)value->count / count;
        squares += (x - before) * (x - mean) * (double)value->count;
    }
    double deviation = count > 0 ? sqrt(squares / count) : 0;
    return (wf_survey_moments){mean, deviation > 1e-30 ? deviation : 1};
}

void wf_survey_field_free(wf_survey_field *field) {
    wf_map_free(&field->values);
}
