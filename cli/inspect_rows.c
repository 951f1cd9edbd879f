#include "cli/inspect_rows.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const job *job;
    weft_value ids;
    uint64_t *words; // what chosen ids view
    weft_value *all_ids;
    bool *found;
} selection;

// Reads one number, and moves past it. A negative one keeps its sign, as it does in the data.
static bool take_word(const char **text, uint64_t *word) {
    bool negative = **text == '-';
    if (!isdigit((unsigned char)(*text)[negative]))
        return false;
    char *end = NULL;
    errno = 0;
    *word = negative ? (uint64_t)strtoll(*text, &end, 10) : strtoull(*text, &end, 10);
    *text = end;
    return errno == 0;
}

static status parse_id(const char *text, bool wide, uint64_t *words) {
    const char *at = text;
    if (take_word(&at, words) && (!wide || (*at++ == ':' && take_word(&at, words + 1))) && !*at)
        return STATUS_DONE;
    return MISUSE("--id needs 64-bit whole numbers, or HIGH:LOW for every id, not \"%s\"", text);
}

static status hash_token(const weft_graph *graph, const char *assignment, uint64_t *id) {
    const char *equals = strchr(assignment, '=');
    if (!equals)
        return MISUSE("--token needs FIELD=TEXT, not \"%s\"", assignment);
    char *field = strndup(assignment, (size_t)(equals - assignment));
    if (!field)
        return OUT_OF_MEMORY();
    weft_string token = {equals + 1, strlen(equals + 1)};
    status outcome = checked(weft_graph_token_id(graph, field, token, id));
    free(field);
    return outcome;
}

static status choose_given(selection *s) {
    const options *given = s->job->given;
    size_t count = given->ids.count + given->tokens.count;
    bool wide = given->tokens.count == 0 && strchr(given->ids.items[0], ':');
    s->words = calloc(count, 2 * sizeof *s->words);
    if (!s->words)
        return OUT_OF_MEMORY();
    s->ids = (weft_value){.type = {WEFT_DENSE, wide ? WEFT_ID128 : WEFT_ID, 1, {(int64_t)count}},
                          .data = s->words};
    for (size_t i = 0; i < given->ids.count; i++)
        TRY(parse_id(given->ids.items[i], wide, s->words + (wide ? 2 * i : i)));
    for (size_t i = 0; i < given->tokens.count; i++)
        TRY(hash_token(s->job->graph, given->tokens.items[i], s->words + given->ids.count + i));
    return STATUS_DONE;
}

static status choose_first(selection *s, const char *table) {
    int64_t most = (int64_t)options_shown_rows(s->job->given);
    TRY(checked(weft_session_get_ids(s->job->session, table, &s->all_ids)));
    s->ids = *s->all_ids;
    if (s->ids.type.shape[0] > most) {
        message_print("showing %" PRId64 " of %" PRId64 " rows", most, s->ids.type.shape[0]);
        s->ids.type.shape[0] = most;
    }
    return STATUS_DONE;
}

static void write_row(const selection *s, const weft_value *rows, size_t i) {
    const options *given = s->job->given;
    output *out = s->job->out;
    const uint64_t *words = s->ids.data;
    const char *token = given->tokens.count && i >= given->ids.count
                            ? given->tokens.items[i - given->ids.count]
                            : NULL;
    output_text(out, given->json ? "{\"id\": " : "");
    if (s->ids.type.dtype == WEFT_ID128)
        output_format(out, given->json ? "[%" PRIu64 ", %" PRIu64 "]" : "%" PRIu64 ":%" PRIu64,
                      words[2 * i], words[2 * i + 1]);
    else
        output_format(out, "%" PRIu64, words[i]);
    if (token) {
        output_text(out, given->json ? ", \"token\": " : "  ");
        output_json_string(out, token);
    }
    output_text(out, given->json ? ", \"row\": " : "  ");
    int64_t dim = rows->type.shape[1];
    weft_value row = {.type = {WEFT_DENSE, WEFT_FLOAT32, 1, {dim}},
                      .data = (const float *)rows->data + i * (size_t)dim};
    if (s->found[i])
        output_json_value(out, &row);
    else
        output_text(out, given->json ? "null" : "has no row");
    output_text(out, given->json ? "}\n" : "\n");
}

static status show(selection *s, const char *table) {
    const options *given = s->job->given;
    TRY(given->ids.count || given->tokens.count ? choose_given(s) : choose_first(s, table));
    size_t count = weft_value_count(&s->ids);
    s->found = calloc(count + 1, sizeof *s->found);
    if (!s->found)
        return OUT_OF_MEMORY();
    weft_value *rows = NULL;
    TRY(checked(weft_session_get_rows(s->job->session, table, &s->ids, &rows, s->found)));
    for (size_t i = 0; i < count; i++)
        write_row(s, rows, i);
    weft_value_free(rows);
    return STATUS_DONE;
}

status inspect_rows(const job *self, const char *table) {
    selection s = {.job = self};
    status outcome = show(&s, table);
    free(s.words);
    free(s.found);
    weft_value_free(s.all_ids);
    return outcome;
}
