#include "tests/fuzz/exercise.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "tests/fuzz/guard.h"

enum { MOST_ELEMENTS = 1 << 14, MOST_NODES = 400, MOST_PORTS = 16, MOST_FED = 256, FED_ROWS = 3 };

// ---- Reading values

// A plain loop, so that the sanitizers see every byte being read.
static void digest_bytes(const void *bytes, size_t size, uint64_t *hash) {
    for (size_t i = 0; i < size; i++)
        *hash = (*hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001B3U + 1;
}

static void digest_element(const weft_value *value, size_t index, uint64_t *hash) {
    static const size_t sizes[] = {
        [WEFT_FLOAT32] = 4, [WEFT_INT32] = 4, [WEFT_INT64] = 8, [WEFT_ID] = 8, [WEFT_ID128] = 16};
    if (value->type.dtype == WEFT_STRING) {
        const weft_string *string = (const weft_string *)value->data + index;
        digest_bytes(&string->size, sizeof string->size, hash);
        digest_bytes(string->bytes, string->size, hash);
        return;
    }
    size_t size = sizes[value->type.dtype];
    digest_bytes((const char *)value->data + index * size, size, hash);
}

static void digest_bag(const weft_value *value, size_t bag, uint64_t *hash) {
    int32_t first = value->offsets[bag];
    int32_t length = value->offsets[bag + 1] - first;
    if (first < 0 || length < 0)
        fuzz_fail("bag %zu has %d entries from %d", bag, length, first);
    digest_bytes(&length, sizeof length, hash);
    for (int32_t i = 0; i < length; i++) {
        float weight = value->weights ? value->weights[first + i] : 1;
        int32_t position = value->positions ? value->positions[first + i] : i;
        digest_element(value, (size_t)first + (size_t)i, hash);
        digest_bytes(&weight, sizeof weight, hash);
        digest_bytes(&position, sizeof position, hash);
    }
}

void exercise_digest(const weft_value *value, uint64_t *hash) {
    size_t count = value->type.kind == WEFT_UPDATE ? 0 : weft_value_count(value);
    for (size_t i = 0; i < count; i++)
        (value->type.kind == WEFT_SPARSE ? digest_bag : digest_element)(value, i, hash);
}

// ---- A graph's outputs

typedef struct {
    char name[128];
    weft_type type;
} port;

static bool find_port(const weft_graph *graph, size_t node, size_t output, port *found) {
    const char *name = weft_graph_node_output_name(graph, node, output);
    (void)snprintf(found->name, sizeof found->name, "%s%s%s", weft_graph_node_name(graph, node),
                   name[0] ? ":" : "", name);
    wf_error *error = weft_graph_type(graph, found->name, &found->type);
    wf_error_free(error);
    return !error && strcmp(name, "$records") != 0;
}

// Axes of no length count as 1, since loops may still go over the others.
static double count_elements(const weft_type *type) {
    double count = 1;
    for (int axis = 0; axis < type->rank; axis++)
        count *= type->shape[axis] < 0 ? FED_ROWS : fmax((double)type->shape[axis], 1);
    return count;
}

wf_error *exercise_check_size(const weft_graph *graph) {
    bool large = weft_graph_node_count(graph) > MOST_NODES;
    port output;
    for (size_t node = 0; !large && node < weft_graph_node_count(graph); node++)
        for (size_t i = 0; i < weft_graph_node_output_count(graph, node); i++)
            large |=
                find_port(graph, node, i, &output) && count_elements(&output.type) > MOST_ELEMENTS;
    return large ? wf_fail(WF_NO_MEMORY, "the graph is too large to run here") : NULL;
}

typedef struct {
    port items[MOST_PORTS];
    size_t count;
} port_list;

typedef struct {
    port_list feeds, ends, updates;
    const char *data; // for the `read` node, or NULL
} ports;

static void add_port(port_list *list, const port *item) {
    if (list->count < MOST_PORTS)
        list->items[list->count++] = *item;
}

static void mark_inputs(const weft_graph *graph, size_t node, bool is_read[MOST_NODES]) {
    size_t from = 0;
    for (size_t i = 0; weft_graph_node_input(graph, node, i, &from, NULL); i++)
        is_read[from] = true;
}

// Readers come last, so going backwards meets them before their inputs.
static void sort_ports(const weft_graph *graph, ports *sorted) {
    bool is_read[MOST_NODES] = {0};
    port output;
    for (size_t node = weft_graph_node_count(graph); node-- > 0;) {
        bool is_fed = strcmp(weft_graph_node_op(graph, node), "placeholder") == 0;
        for (size_t i = 0; i < weft_graph_node_output_count(graph, node); i++) {
            if (!find_port(graph, node, i, &output) || output.type.kind == WEFT_TABLE)
                continue;
            if (output.type.kind == WEFT_UPDATE) {
                add_port(&sorted->updates, &output);
                continue;
            }
            if (is_fed || !is_read[node])
                add_port(is_fed ? &sorted->feeds : &sorted->ends, &output);
            mark_inputs(graph, node, is_read);
        }
    }
}

// ---- Feeds

// Bags have 0, 1 and 2 entries in turn.
static weft_value make_up_feed(weft_type type) {
    static float floats[MOST_FED];
    static int32_t narrow[MOST_FED], offsets[MOST_FED + 1];
    static int64_t wide[2 * MOST_FED];
    static weft_string strings[MOST_FED];
    for (int32_t i = 0; i < MOST_FED; i++) {
        floats[i] = (float)(i % 5) / 4;
        wide[i] = narrow[i] = i % 3;
        strings[i] = (weft_string){"abc", (size_t)i % 4};
        offsets[i + 1] = offsets[i] + i % 3;
    }
    const void *const data[] = {
        [WEFT_FLOAT32] = floats, [WEFT_INT32] = narrow, [WEFT_INT64] = wide,
        [WEFT_STRING] = strings, [WEFT_ID] = wide,      [WEFT_ID128] = wide};
    bool fits = count_elements(&type) <= MOST_FED;
    for (int axis = 0; axis < type.rank; axis++)
        type.shape[axis] = !fits ? 0 : type.shape[axis] < 0 ? FED_ROWS : type.shape[axis];
    return (weft_value){type, data[type.dtype],
                        .offsets = type.kind == WEFT_SPARSE ? offsets : NULL};
}

// ---- Runs

static wf_error *run_twice(weft_call *call, const weft_value *feeds, size_t fetch_count) {
    bool ended = false;
    uint64_t hash = 0;
    for (int run = 0; run < 2 && !ended; run++) {
        WF_TRY(weft_call_run(call, feeds, &ended));
        for (size_t i = 0; i < fetch_count && !ended; i++)
            exercise_digest(weft_call_result(call, i), &hash);
    }
    return NULL;
}

static wf_error *run_ports(weft_session *session, const ports *all, const port *fetches,
                           size_t count) {
    const port_list *feeds = &all->feeds;
    const char *feed_names[MOST_PORTS];
    const char *fetch_names[MOST_PORTS];
    weft_value values[MOST_PORTS];
    for (size_t i = 0; i < feeds->count; i++) {
        feed_names[i] = feeds->items[i].name;
        values[i] = make_up_feed(feeds->items[i].type);
    }
    for (size_t i = 0; i < count; i++)
        fetch_names[i] = fetches[i].name;
    weft_context *context = NULL;
    weft_call *call = NULL;
    weft_context_options options = {sizeof options, &all->data, .file_count = all->data != NULL};
    WF_TRY(weft_context_create(session, &options, &context));
    guard_watch(context);
    wf_error *error =
        weft_call_prepare(context, feed_names, feeds->count, fetch_names, count, &call);
    if (!error)
        error = run_twice(call, values, count);
    guard_watch(NULL);
    weft_context_free(context);
    return error;
}

static bool has_reader(const weft_graph *graph) {
    for (size_t node = 0; node < weft_graph_node_count(graph); node++)
        if (strcmp(weft_graph_node_op(graph, node), "read") == 0)
            return true;
    return false;
}

wf_error *exercise_runs(weft_session *session, const char *data, bool may_update) {
    const weft_graph *graph = weft_session_graph(session);
    WF_TRY(exercise_check_size(graph));
    ports p = {.data = data[0] && has_reader(graph) ? data : NULL};
    sort_ports(graph, &p);
    wf_error *error = p.ends.count ? run_ports(session, &p, p.ends.items, p.ends.count) : NULL;
    for (size_t i = 0; i < p.updates.count && !fuzz_was_stopped(error); i++) {
        wf_error *refusal = run_ports(session, &p, &p.updates.items[i], 1);
        if (may_update)
            error = wf_error_first(error, refusal);
        else
            wf_error_free(refusal);
    }
    return error;
}

// ---- State

static wf_error *read_state(weft_session *session, const weft_state_info *state) {
    weft_value *ids = NULL;
    weft_value *weights = NULL;
    wf_error *error = NULL;
    if (state->type.kind != WEFT_TABLE)
        error = weft_session_get_variable(session, state->name, &weights);
    else if (!(error = weft_session_get_ids(session, state->name, &ids)))
        error = weft_session_get_rows(session, state->name, ids, &weights, NULL);
    uint64_t hash = 0;
    if (!error)
        exercise_digest(weights, &hash);
    weft_value_free(ids);
    weft_value_free(weights);
    return error;
}

void exercise_states(weft_session *session) {
    const weft_state_info *const *states = NULL;
    wf_error *error = weft_session_list_states(session, &states);
    for (size_t i = 0; !error && states[i]; i++)
        wf_error_free(read_state(session, states[i]));
    wf_error_free(error);
    weft_states_free(states);
}
