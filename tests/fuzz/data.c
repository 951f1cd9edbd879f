// The input's first byte chooses one of the format's `read` nodes, its second how that is used, and
// the rest is a file.
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "tests/fuzz/exercise.h"

enum { NODES_A_FORMAT = 3, MOST_COLUMNS = 8 };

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
    const char *nodes[NODES_A_FORMAT];
} formats[] = {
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

// Sessions are kept from input to input, which also shows that a bad file leaves them usable.
static weft_session *get_session(size_t format, size_t node, bool small_batches) {
    static weft_session *sessions[WF_COUNT(formats)][NODES_A_FORMAT][2];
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

// What reading gave.
typedef struct {
    uint64_t hashes[MOST_COLUMNS];
    int64_t rows;
} outcome;

static wf_error *read_batches(weft_context *context, const weft_graph *graph,
                              const weft_value *records, outcome *out) {
    char names[MOST_COLUMNS][32];
    const char *fetches[MOST_COLUMNS];
    size_t count = weft_graph_output_count(graph, 0) - 1; // The last is $records.
    for (size_t i = 0; i < count; i++) {
        (void)snprintf(names[i], sizeof names[i], "d:%s", weft_graph_output_name(graph, 0, i));
        fetches[i] = names[i];
    }
    const char *feed = "d:$records";
    weft_call *call = NULL;
    WF_TRY(weft_call_prepare(context, &feed, records != NULL, fetches, count, &call));
    for (bool ended = false; !ended; ended |= records != NULL) {
        WF_TRY(weft_call_run(call, records, &ended));
        out->rows += weft_call_rows(call);
        for (size_t i = 0; i < count && !ended; i++)
            exercise_digest(weft_call_result(call, i), &out->hashes[i]);
    }
    return NULL;
}

static wf_error *read_all(weft_session *session, int64_t max_bad_rows, const weft_value *records,
                          outcome *out) {
    weft_context_options options = {.size = sizeof options, .max_bad_rows = max_bad_rows};
    weft_context *context = NULL;
    WF_TRY(weft_context_create(session, &options, &context));
    wf_error *error = read_batches(context, weft_session_graph(session), records, out);
    weft_context_free(context);
    return error;
}

// Groups end with their batches, but nothing else may depend on the size of those.
static wf_error *read_twice(size_t format, size_t node, int64_t max_bad_rows) {
    outcome large = {0};
    outcome small = {0};
    wf_error *error = read_all(get_session(format, node, false), max_bad_rows, NULL, &large);
    wf_error *other = read_all(get_session(format, node, true), max_bad_rows, NULL, &small);
    bool comparable = !strstr(formats[format].nodes[node], "group_by") &&
                      !fuzz_was_stopped(error) && !fuzz_was_stopped(other);
    if (comparable && (!error != !other || (!error && memcmp(&large, &small, sizeof large) != 0)))
        fuzz_fail("large batches gave %d rows (%s), and small ones %d other rows (%s)",
                  (int)large.rows, error ? wf_error_message(error) : "no error", (int)small.rows,
                  other ? wf_error_message(other) : "no error");
    return wf_error_first(error, other);
}

// A fed record has no spare bytes after it, as one in the reader's buffers has.
static wf_error *feed_record(weft_session *session, weft_string record) {
    weft_value records = {{WEFT_DENSE, WEFT_STRING, 1, {1}}, .data = &record};
    return read_all(session, 0, &records, &(outcome){0});
}

// What `weft init` writes must load.
static wf_error *draft_graph(const char *format) {
    weft_draft_options options = {.size = sizeof options};
    if (strncmp(format, "lib", 3) != 0)
        options.label = strcmp(format, "csv") == 0 || strcmp(format, "jsonl") == 0 ? "y" : "1";
    char *json = NULL;
    weft_graph *graph = NULL;
    WF_TRY(weft_graph_draft("data", &options, &json));
    wf_error *error = fuzz_must(weft_graph_parse(json, NULL, &graph), "load a drafted graph");
    weft_graph_free(graph);
    weft_text_free(json);
    return error;
}

wf_error *fuzz_data(const char *format, weft_string input) {
    enum { STRICTLY, SKIPPING, AS_A_RECORD, FOR_A_DRAFT, USES };
    size_t index = 0;
    while (strcmp(formats[index].format, format) != 0)
        index++;
    size_t node = fuzz_choose(&input, NODES_A_FORMAT);
    size_t use = fuzz_choose(&input, USES);
    if (use == AS_A_RECORD)
        return feed_record(get_session(index, node, false), input);
    fuzz_write_file("data", input);
    return use == FOR_A_DRAFT ? draft_graph(format)
                              : read_twice(index, node, use == SKIPPING ? INT32_MAX : 0);
}
