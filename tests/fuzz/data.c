// The input's first byte chooses one of the format's `read` nodes, its second how that is used, and
// the rest is a file.
#include <string.h>

#include "tests/fuzz/readers.h"

// Groups end with their batches, but nothing else may depend on the size of those.
static wf_error *read_twice(size_t format, size_t node, int64_t max_bad_rows) {
    reader_outcome large = {0};
    reader_outcome small = {0};
    wf_error *error = reader_read_file(reader_session(format, node, false), max_bad_rows, &large);
    wf_error *other = reader_read_file(reader_session(format, node, true), max_bad_rows, &small);
    bool comparable =
        !reader_has_groups(format, node) && !fuzz_was_stopped(error) && !fuzz_was_stopped(other);
    if (comparable && (!error != !other || (!error && memcmp(&large, &small, sizeof large) != 0)))
        fuzz_fail("large batches gave %d rows (%s), and small ones %d other rows (%s)",
                  (int)large.rows, error ? wf_error_message(error) : "no error", (int)small.rows,
                  other ? wf_error_message(other) : "no error");
    return wf_error_first(error, other);
}

// A fed record has no spare bytes after it, as one in the reader's buffers has.
static wf_error *feed_record(weft_session *session, weft_string record) {
    weft_value records = {{WEFT_DENSE, WEFT_STRING, 1, {1}}, .data = &record};
    const char *name = "d:$records";
    return reader_run(session, &(reader_feeds){&name, &records, 1});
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
    size_t index = reader_find_format(format);
    size_t node = fuzz_choose(&input, READERS_A_FORMAT);
    size_t use = fuzz_choose(&input, USES);
    if (use == AS_A_RECORD)
        return feed_record(reader_session(index, node, false), input);
    fuzz_write_file("data", input);
    return use == FOR_A_DRAFT ? draft_graph(format)
                              : read_twice(index, node, use == SKIPPING ? INT32_MAX : 0);
}
