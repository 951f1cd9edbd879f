#include "tests/fuzz/readers.h"

#include <stdio.h>
#include <string.h>

#include "tests/fuzz/exercise.h"

#define Y "{'name': 'y', 'type': 'float32'}"
#define LABEL "{'name': 'y', 'type': 'float32', 'from': '$label'"
#define PLAIN                                                                                      \
    "'columns': [" Y ", {'name': 'n', 'type': 'int64', 'default': 0}, {'name': 'id', 'type': "     \
    "'id'}, {'name': 't', 'type': 'token', 'from': 't1..t2'}]"
#define RICH                                                                                       \
    "'columns': [{'name': 'y', 'type': 'float32', 'map': {'yes': 1}, 'missing': ['NA'], "          \
    "'default': 0}, {'name': 'v', 'type': 'float32', 'count': 2, 'split': ';', 'default': 1}, "    \
    "{'name': 'id', 'type': 'id', 'split': ';', 'cutoff': 2, 'keep': 'last'}, {'name': 's', "      \
    "'type': 'string', 'split': '::', 'sparse': true}, {'name': 't', 'type': 'token', "            \
    "'integers': true}]"
#define GROUPED(key)                                                                               \
    "'group_by': '" key "', 'columns': [{'name': 'g', 'type': 'string', 'from': '" key "'}, "      \
    "{'name': 'id', 'type': 'id', 'shared': true}, {'name': 'y', 'type': 'float32', 'default': "   \
    "0}]"
#define FEATURES(more) "{'name': 'x', 'type': 'id', 'from': '$features'" more "}"

static const struct {
    const char *format;
    const char *nodes[READERS_A_FORMAT];
} formats[READER_FORMATS] = {
    {"csv", {PLAIN, RICH, "'decimal': ',', " GROUPED("g")}},
    {"jsonl", {PLAIN, RICH, GROUPED("g")}},
    {"libsvm",
     {"'columns': [" LABEL "}, " FEATURES("") "]",
      "'columns': [" LABEL ", 'count': 2, 'map': {'-1': 0}}, {'name': 'q', 'type': 'int64', "
      "'from': '$qid', 'default': 0}, " FEATURES(", 'cutoff': 2, 'keep': 'last'") "]",
      "'columns': [" FEATURES("") "]"}},
    {"libffm",
     {"'columns': [" LABEL "}, " FEATURES(", 'count': 3") "]",
      "'columns': [" LABEL ", 'count': 2}, " FEATURES(", 'count': 40, 'cutoff': 2") "]",
      "'columns': [" FEATURES(", 'count': 1") "]"}},
    {"multislot", {PLAIN, RICH, "'fields': ['a', 'y', 'b'], 'columns': [" Y "]"}},
    {"slot", {PLAIN, RICH, "'value_first': true, " PLAIN}},
    {"xdl",
     {"'columns': [" LABEL ", 'count': 2}, {'name': 'k', 'type': 'string', 'from': '$key'}, "
      "{'name': 'at', 'type': 'int64', 'from': '$time'}, {'name': 'id', 'type': 'id'}, "
      "{'name': 'v', 'type': 'float32', 'count': 2, 'default': 0}]",
      RICH, GROUPED("$group")}},
};

size_t reader_find_format(const char *name) {
    size_t format = 0;
    while (strcmp(formats[format].format, name) != 0)
        format++;
    return format;
}

bool reader_has_groups(size_t format, size_t node) {
    return strstr(formats[format].nodes[node], "group_by");
}

weft_session *reader_session(size_t format, size_t node, bool small_batches) {
    static weft_session *sessions[READER_FORMATS][READERS_A_FORMAT][2];
    weft_session **session = &sessions[format][node][small_batches];
    if (*session)
        return *session;
    char text[1024];
    (void)snprintf(text, sizeof text,
                   "{'name': 'd', 'op': 'read', 'files': 'data', 'format': '%s', 'batch_size': %d, "
                   "%s}",
                   formats[format].format, small_batches ? 3 : 64, formats[format].nodes[node]);
    wf_error_free(fuzz_must(fuzz_session_create(text, session), "load a `read` node"));
    return *session;
}

void reader_list_columns(const weft_graph *graph, reader_columns *columns) {
    columns->count = weft_graph_node_output_count(graph, 0) - 1; // The last is $records.
    for (size_t i = 0; i < columns->count; i++) {
        (void)snprintf(columns->names[i], sizeof columns->names[i], "d:%s",
                       weft_graph_node_output_name(graph, 0, i));
        columns->fetches[i] = columns->names[i];
    }
}

static wf_error *read_batches(weft_context *context, const weft_graph *graph,
                              const reader_feeds *feeds, reader_outcome *out) {
    reader_columns columns;
    reader_list_columns(graph, &columns);
    weft_call *call = NULL;
    WF_TRY(weft_call_prepare(context, feeds->names, feeds->count, columns.fetches, columns.count,
                             &call));
    for (bool ended = false; !ended; ended |= feeds->count > 0) {
        WF_TRY(weft_call_run(call, feeds->values, &ended));
        out->rows += weft_call_rows(call);
        for (size_t i = 0; i < columns.count && !ended; i++)
            exercise_digest(weft_call_result(call, i), &out->hashes[i]);
    }
    return NULL;
}

static wf_error *read_all(weft_session *session, int64_t max_bad_rows, const reader_feeds *feeds,
                          reader_outcome *out) {
    weft_context_options options = {.size = sizeof options, .max_bad_rows = max_bad_rows};
    weft_context *context = NULL;
    WF_TRY(weft_context_create(session, &options, &context));
    wf_error *error = read_batches(context, weft_session_graph(session), feeds, out);
    weft_context_free(context);
    return error;
}

wf_error *reader_read_file(weft_session *session, int64_t max_bad_rows, reader_outcome *outcome) {
    return read_all(session, max_bad_rows, &(reader_feeds){0}, outcome);
}

wf_error *reader_run(weft_session *session, const reader_feeds *feeds) {
    return read_all(session, 0, feeds, &(reader_outcome){0});
}
