#include "tests/io/reading.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

enum { MOST_FETCHES = 8, NAME_SIZE = 64 };

static void keep_notice(const char *message, void *user) {
    reading *r = user;
    size_t used = strlen(r->notices);
    (void)snprintf(r->notices + used, sizeof r->notices - used, "%s\n", message);
}

static size_t count_strings(const char *const strings[4]) {
    size_t count = 0;
    while (count < 4 && strings[count])
        count++;
    return count;
}

static weft_error *open_session(reading *r) {
    char json[2048];
    (void)snprintf(json, sizeof json,
                   "{'weft': 1, 'nodes': [{'name': 'd', 'op': 'read', 'format': '%s', "
                   "'files': ['a'], 'columns': [%s]%s%s}]}",
                   r->format ? r->format : "csv", r->columns, r->attrs ? ", " : "",
                   r->attrs ? r->attrs : "");
    for (char *quote = strchr(json, '\''); quote; quote = strchr(quote, '\''))
        *quote = '"';
    weft_graph *graph = NULL;
    WF_TRY(weft_graph_parse(json, NULL, &graph));
    weft_session_options options = {.size = sizeof options, .threads = 3};
    weft_error *error = weft_session_create(graph, &options, &r->session);
    weft_graph_free(graph);
    return error;
}

static void name_fetches(reading *r, char names[MOST_FETCHES][NAME_SIZE]) {
    const weft_graph *graph = weft_session_graph(r->session);
    for (size_t i = 0; !r->fetch && i + 1 < weft_graph_node_output_count(graph, 0); i++)
        (void)snprintf(names[r->fetch_count++], NAME_SIZE, "d:%s",
                       weft_graph_node_output_name(graph, 0, i));
    for (const char *name = r->fetch; name && *name; name += strspn(name, " ")) {
        int size = (int)strcspn(name, " ");
        (void)snprintf(names[r->fetch_count++], NAME_SIZE, "d:%.*s", size, name);
        name += size;
    }
}

weft_error *reading_start(reading *r) {
    if (r->data)
        test_write_file("a", r->data);
    WF_TRY(open_session(r));
    weft_context_options options = {.size = sizeof options,
                                    .files = r->files,
                                    .file_count = count_strings(r->files),
                                    .epochs = r->epochs,
                                    .in_order = r->in_order,
                                    .max_bad_rows = r->max_bad_rows,
                                    .pipe_command = r->pipe_command,
                                    .on_notice = keep_notice,
                                    .user = r};
    WF_TRY(weft_context_create(r->session, &options, &r->context));
    char names[MOST_FETCHES][NAME_SIZE];
    const char *fetches[MOST_FETCHES];
    name_fetches(r, names);
    for (size_t i = 0; i < MOST_FETCHES; i++)
        fetches[i] = names[i];
    const char *feed = "d:$records";
    return weft_call_prepare(r->context, &feed, r->records[0] != NULL, fetches, r->fetch_count,
                             &r->call);
}

void reading_free(reading *r) {
    weft_context_free(r->context);
    weft_session_free(r->session);
}

static void write_element(wf_text *out, const weft_value *value, size_t i) {
    if (value->type.dtype == WEFT_STRING) {
        const weft_string *string = (const weft_string *)value->data + i;
        wf_text_format(out, "<%.*s>", (int)string->size, string->bytes);
    } else if (value->type.dtype == WEFT_ID) {
        wf_text_format(out, "%" PRIu64, ((const uint64_t *)value->data)[i]);
    } else if (value->type.dtype == WEFT_INT64) {
        wf_text_format(out, "%" PRId64, ((const int64_t *)value->data)[i]);
    } else if (value->type.dtype == WEFT_INT32) {
        wf_text_format(out, "%" PRId32, ((const int32_t *)value->data)[i]);
    } else {
        wf_text_format(out, "%.9g", (double)((const float *)value->data)[i]);
    }
}

static void write_cell(wf_text *out, const weft_value *value, size_t cell) {
    if (value->type.kind != WEFT_SPARSE) {
        write_element(out, value, cell);
        return;
    }
    int32_t first = value->offsets[cell];
    for (int32_t i = first; i < value->offsets[cell + 1]; i++) {
        wf_text_append(out, i > first ? "+" : "");
        write_element(out, value, (size_t)i);
        if (value->weights && value->weights[i] != 1)
            wf_text_format(out, "*%g", (double)value->weights[i]);
    }
    wf_text_append(out, first == value->offsets[cell + 1] ? "-" : "");
}

static void write_row(wf_text *out, const reading *r, size_t row) {
    for (size_t fetch = 0; fetch < r->fetch_count; fetch++) {
        const weft_value *value = weft_call_result(r->call, fetch);
        size_t width = value->type.rank == 2 ? (size_t)value->type.shape[1] : 1;
        for (size_t i = 0; i < width; i++) {
            wf_text_append(out, fetch || i ? " " : "");
            if ((int64_t)row < value->type.shape[0])
                write_cell(out, value, row * width + i);
            else
                wf_text_append(out, "^");
        }
    }
    wf_text_append(out, ";");
}

weft_error *reading_next(reading *r, wf_text *out, bool *ended) {
    weft_string strings[4];
    size_t count = count_strings(r->records);
    for (size_t i = 0; i < count; i++)
        strings[i] = (weft_string){r->records[i], strlen(r->records[i])};
    weft_value fed = {.type = {WEFT_DENSE, WEFT_STRING, 1, {(int64_t)count}}, .data = strings};
    WF_TRY(weft_call_run(r->call, &fed, ended));
    for (int64_t row = 0; !*ended && row < weft_call_result(r->call, 0)->type.shape[0]; row++)
        write_row(out, r, (size_t)row);
    return NULL;
}

weft_error *reading_all(reading *r, const char *between_batches, char **rows) {
    wf_text out = {0};
    wf_text batch = {0};
    bool ended = false;
    weft_error *error = reading_start(r);
    while (!error && !ended) {
        error = reading_next(r, &batch, &ended);
        wf_text_append(&out, batch.size && out.size ? between_batches : "");
        wf_text_append_bytes(&out, batch.bytes, batch.size);
        wf_text_free(&batch);
        ended |= r->records[0] != NULL;
    }
    reading_free(r);
    CHECK_OK(wf_text_finish(&out, rows));
    return error;
}

void reading_check(const char *file, int line, reading *r, const char *want) {
    char *rows = NULL;
    weft_error *error = reading_all(r, "|", &rows);
    const char *mark = strchr(want, '!');
    char wanted_rows[1024];
    (void)snprintf(wanted_rows, sizeof wanted_rows, "%.*s", (int)strcspn(want, "!"), want);
    test_check_error(file, line, error, mark ? mark + 1 : NULL);
    test_check_text(file, line, rows, wanted_rows);
    wf_free(rows);
}
