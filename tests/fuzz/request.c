// A request to a server, as raw fields. The input's first two bytes choose a `read` node.
// A line follows for each of its fields: a byte that chooses how it is fed, and cells between tabs.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "tests/fuzz/bundle.h"
#include "tests/fuzz/readers.h"

enum { MOST_FIELDS = 8, MOST_CELLS = 12 };

typedef struct {
    char name[64];
    size_t count;
    weft_string texts[MOST_CELLS];
    float floats[MOST_CELLS];
    int64_t integers[MOST_CELLS];
    int32_t offsets[MOST_CELLS + 1];
} field;

// A cell's first bytes are also its number, so that any bits can be one.
static void set_cell(field *f, size_t i, weft_string cell) {
    memcpy(&f->floats[i], cell.bytes, WF_MIN(cell.size, sizeof(float)));
    memcpy(&f->integers[i], cell.bytes, WF_MIN(cell.size, sizeof(int64_t)));
    f->texts[i] = fuzz_copy(cell);
}

// The first bag is empty, and the last has what the others leave.
static void make_bags(field *f, weft_value *value) {
    size_t bags = WF_MIN(f->count, 3);
    for (size_t bag = 1; bag <= bags; bag++)
        f->offsets[bag] = (int32_t)(bag < bags ? bag - 1 : f->count);
    value->type.kind = WEFT_SPARSE;
    value->type.shape[0] = (int64_t)bags;
    value->offsets = f->offsets;
}

static weft_value read_field(field *f, const char *name, weft_string line) {
    enum { VECTOR, BAGS, WEIGHTED_BAGS, PAIRS, SHARED, LAYOUTS };
    static const weft_dtype dtypes[] = {WEFT_STRING, WEFT_FLOAT32, WEFT_INT64, WEFT_ID};
    size_t choice = fuzz_choose(&line, LAYOUTS * WF_COUNT(dtypes)), layout = choice % LAYOUTS;
    const void *const data[] = {f->texts, f->floats, f->integers, f->integers};
    while (line.size && f->count < MOST_CELLS)
        set_cell(f, f->count++, bundle_take_until(&line, "\t"));
    (void)snprintf(f->name, sizeof f->name, "%s%s", layout == SHARED ? "shared " : "", name);
    weft_value value = {{WEFT_DENSE, dtypes[choice / LAYOUTS], 1, {(int64_t)f->count}},
                        .data = data[choice / LAYOUTS],
                        .weights = layout == WEIGHTED_BAGS ? f->floats : NULL};
    if (layout == BAGS || layout == WEIGHTED_BAGS)
        make_bags(f, &value);
    if (layout == PAIRS)
        value.type = (weft_type){WEFT_DENSE, value.type.dtype, 2, {(int64_t)f->count / 2, 2}};
    return value;
}

static wf_error *feed_fields(weft_session *session, const weft_feed_info *const *feeds,
                             weft_string input) {
    field fields[MOST_FIELDS] = {0};
    const char *names[MOST_FIELDS];
    weft_value values[MOST_FIELDS];
    size_t count = 0;
    for (; feeds[count] && count < MOST_FIELDS && input.size; count++) {
        values[count] =
            read_field(&fields[count], feeds[count]->name, bundle_take_until(&input, "\n"));
        names[count] = fields[count].name;
    }
    wf_error *error = count ? reader_run(session, &(reader_feeds){names, values, count})
                            : wf_fail(WF_INVALID_ARGUMENT, "the input feeds nothing");
    for (size_t i = 0; i < count; i++)
        for (size_t cell = 0; cell < fields[i].count; cell++)
            free((char *)fields[i].texts[cell].bytes);
    return error;
}

wf_error *fuzz_request(const char *name, weft_string input) {
    (void)name;
    size_t format = fuzz_choose(&input, READER_FORMATS);
    weft_session *session = reader_session(format, fuzz_choose(&input, READERS_A_FORMAT), false);
    const weft_graph *graph = weft_session_graph(session);
    reader_columns columns;
    reader_list_columns(graph, &columns);
    const weft_feed_info *const *feeds = NULL;
    WF_TRY(weft_graph_list_feeds(graph, columns.fetches, columns.count, &feeds));
    wf_error *error = feed_fields(session, feeds, input);
    weft_feeds_free(feeds);
    return error;
}
