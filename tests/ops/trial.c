#include "tests/ops/trial.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "api/internal.h"
#include "base/memory.h"
#include "base/text.h"

static bool has_gradient(input_kind kind) {
    return kind != HELD && kind != INDICES && kind != BINARY;
}

static bool is_fed(input_kind kind) {
    return kind != VARIABLE && kind != TABLE;
}

// ---- Values

// With `declared`, gives -1 for what is known only at run time.
static weft_type type_of(const case_input *input, int64_t batch, bool declared) {
    weft_type type = {.dtype = input->kind == INDICES  ? WEFT_INT64
                               : input->kind == BINARY ? WEFT_INT32
                                                       : WEFT_FLOAT32};
    for (const char *at = input->shape; *at; at += *at == ',') {
        bool varies = *at == 'B' || *at == '?';
        int64_t length = *at == 'B' ? batch : strtol(at + varies, NULL, 10);
        type.shape[type.rank++] = declared && varies ? -1 : length;
        at += strcspn(at, ",");
    }
    return type;
}

static weft_value zeros(const weft_type *type) {
    void *data = NULL;
    CHECK_OK(wf_alloc(&data, test_element_count(type), type->dtype == WEFT_INT64 ? 8 : 4));
    return (weft_value){.type = *type, .data = data};
}

static weft_value draw(const weft_type *type, input_kind kind, uint64_t seed) {
    weft_value value = zeros(type);
    for (size_t i = test_element_count(type); i-- > 0;) {
        double u = test_uniform(&seed);
        double sign = kind != POSITIVE && test_uniform(&seed) < 0.5 ? -1 : 1;
        if (kind == INDICES)
            ((int64_t *)value.data)[i] = (int64_t)(u * CASE_INDEX_LIMIT);
        else if (kind == BINARY)
            ((int32_t *)value.data)[i] = u < 0.5;
        else
            ((float *)value.data)[i] =
                (float)(kind == FRACTION ? 0.1 + 0.8 * u : sign * (0.1 + 1.4 * u));
    }
    return value;
}

static weft_value copy_floats(const weft_value *value) {
    weft_value copy = zeros(&value->type);
    for (size_t i = test_element_count(&value->type); i-- > 0;)
        ((float *)copy.data)[i] = ((const float *)value->data)[i];
    return copy;
}

// ---- The graph's text

static void write_placeholder(wf_text *out, const char *name, const weft_type *type) {
    wf_text_format(out, ",{'name': '%s', 'op': 'placeholder', 'dtype': '%s', 'shape': [", name,
                   weft_dtype_name(type->dtype));
    for (int axis = 0; axis < type->rank; axis++)
        wf_text_format(out, "%s%" PRId64, axis ? "," : "", type->shape[axis]);
    wf_text_append(out, "]}");
}

static void write_state(wf_text *out, const case_input *input, const weft_value *value) {
    char *init = NULL;
    CHECK_OK(weft_value_to_json(value, &init));
    wf_text_format(out, ",{'name': '%s', 'init': %s, 'op': ", input->name, init);
    weft_text_free(init);
    if (input->kind == VARIABLE)
        wf_text_append(out, "'variable'}");
    else
        wf_text_format(out, "'embedding_table', 'rows': %" PRId64 ", 'dim': %" PRId64 "}",
                       value->type.shape[0], value->type.shape[1]);
}

static void write_forward(wf_text *out, const trial *t) {
    wf_text_append(out, t->test_case->nodes);
    for (size_t i = 0; i < t->input_count; i++) {
        const case_input *input = &t->test_case->inputs[i];
        weft_type type = type_of(input, t->options.batch, !t->options.static_shapes);
        if (!is_fed(input->kind))
            write_state(out, input, &t->inputs[i]);
        else if (input->kind != PART)
            write_placeholder(out, input->name, &type);
    }
}

static void write_gradient(wf_text *out, const char *by) {
    wf_text_format(out, ",{'name': 'by/%s', 'op': 'gradient', 'inputs': ['y', '%s', 'upstream']}",
                   by, by);
}

// Whether a node of the graph without gradients computes floats that a gradient can reach.
static bool is_inner_float(const trial *t, size_t node) {
    const weft_graph *graph = weft_session_graph(t->model.session);
    const char *name = weft_graph_node_name(graph, node);
    for (size_t i = 0; i < t->input_count; i++)
        if (strcmp(name, t->test_case->inputs[i].name) == 0)
            return false;
    weft_type type;
    CHECK_OK(weft_graph_type(graph, name, &type));
    bool is_metric = wf_from_public_graph(graph)->nodes[node]->op->metric != NULL;
    return type.kind == WEFT_DENSE && type.dtype == WEFT_FLOAT32 && !is_metric;
}

static void write_backward(wf_text *out, const trial *t) {
    const weft_graph *graph = weft_session_graph(t->model.session);
    weft_type y;
    CHECK_OK(weft_graph_type(graph, "y", &y));
    write_placeholder(out, "upstream", &y);
    for (size_t i = 0; i < t->input_count; i++)
        if (has_gradient(t->test_case->inputs[i].kind))
            write_gradient(out, t->test_case->inputs[i].name);
    for (size_t node = 0; t->options.unfused && node < weft_graph_node_count(graph); node++)
        if (is_inner_float(t, node))
            write_gradient(out, weft_graph_node_name(graph, node));
    if (t->test_case->optimizer)
        wf_text_format(
            out,
            ",{'name': 'step', 'inputs': ['y', 'upstream'], 'op': %s}"
            ",{'name': 'every_id', 'op': 'constant', 'dtype': 'id', 'value': [0,1,2,3,4]}"
            ",{'name': 'every_row', 'op': 'gather', 'inputs': ['t', 'every_id']}",
            t->test_case->optimizer);
}

static char *write_nodes(const trial *t, bool with_gradients) {
    wf_text text = {0};
    char *nodes = NULL;
    write_forward(&text, t);
    if (with_gradients)
        write_backward(&text, t);
    CHECK_OK(wf_text_finish(&text, &nodes));
    return nodes;
}

char *trial_nodes(const trial *t) {
    return write_nodes(t, true);
}

// ---- Runs

static test_model open_model(const trial *t, bool with_gradients) {
    char *nodes = write_nodes(t, with_gradients);
    test_model model = test_model_open(nodes, t->options.machine);
    wf_free(nodes);
    return model;
}

typedef struct {
    const char *names[CASE_MOST_INPUTS + 2];
    weft_value values[CASE_MOST_INPUTS + 1];
} feed_list;

static feed_list feeds_of(const trial *t, bool with_upstream) {
    feed_list feeds = {0};
    size_t count = 0;
    for (size_t i = 0; i < t->input_count; i++) {
        if (is_fed(t->test_case->inputs[i].kind)) {
            feeds.names[count] = t->test_case->inputs[i].name;
            feeds.values[count++] = t->inputs[i];
        }
    }
    feeds.names[count] = with_upstream ? "upstream" : NULL;
    feeds.values[count] = t->upstream;
    return feeds;
}

static const weft_value *run_forward(trial *t) {
    bool starts_afresh = !t->call || t->test_case->moves;
    for (size_t i = 0; i < t->input_count; i++)
        starts_afresh |= !is_fed(t->test_case->inputs[i].kind);
    feed_list feeds = feeds_of(t, false);
    if (starts_afresh) {
        test_model_close(&t->model);
        t->model = open_model(t, false);
        t->call = test_model_prepare(&t->model, feeds.names, NAMES("y"));
    }
    CHECK_OK(weft_call_run(t->call, feeds.values, NULL));
    return weft_call_result(t->call, 0);
}

void trial_forward(trial *t, size_t input, size_t element, float value, float *y) {
    float *place = (float *)t->inputs[input].data + element;
    float kept = *place;
    *place = value;
    const weft_value *result = run_forward(t);
    for (size_t i = test_element_count(&result->type); i-- > 0;)
        y[i] = ((const float *)result->data)[i];
    *place = kept;
}

typedef struct {
    const char *names[64];
    size_t count;
    wf_arena arena;
} fetch_list;

static void add_fetch(fetch_list *fetches, const char *prefix, const char *name, const char *port) {
    CHECK(fetches->count + 1 < WF_COUNT(fetches->names));
    CHECK_OK(wf_arena_format(&fetches->arena, &fetches->names[fetches->count++], "%s%s%s", prefix,
                             name, port));
}

static weft_value table_gradient(const weft_type *table, const weft_value *rows,
                                 const weft_value *ids) {
    weft_value gradient = zeros(table);
    size_t dim = (size_t)table->shape[1];
    for (size_t i = 0; i < test_element_count(&ids->type); i++)
        memcpy((float *)gradient.data + ((const uint64_t *)ids->data)[i] * dim,
               (const float *)rows->data + i * dim, dim * sizeof(float));
    return gradient;
}

// Repeats the first run of `call` in a new context, into buffers that lie between two guards.
static weft_call *run_bound(test_model *model, weft_call *call, const feed_list *feeds,
                            fetch_list *fetches) {
    static const float guard = 12345;
    float *buffers[WF_COUNT(fetches->names)] = {0};
    size_t counts[WF_COUNT(fetches->names)] = {0};
    for (size_t i = 0; i < fetches->count; i++) {
        const weft_value *result = weft_call_result(call, i);
        if (result->type.dtype != WEFT_FLOAT32)
            continue;
        counts[i] = weft_value_count(result);
        CHECK_OK(WF_ARENA_NEW(&fetches->arena, &buffers[i], counts[i] + 2));
        wf_fill_floats(buffers[i], counts[i] + 2, guard);
    }
    weft_context_free(model->context);
    CHECK_OK(weft_context_create(model->session, NULL, &model->context));
    call = test_model_prepare(model, feeds->names, fetches->names);
    for (size_t i = 0; i < fetches->count; i++)
        if (buffers[i])
            CHECK_OK(weft_call_bind_result(call, i, buffers[i] + 1, counts[i] * sizeof(float)));
    CHECK_OK(weft_call_run(call, feeds->values, NULL));
    for (size_t i = 0; i < fetches->count; i++)
        CHECK(!buffers[i] || (buffers[i][0] == guard && buffers[i][counts[i] + 1] == guard));
    return call;
}

static void take_gradients(trial *t, test_model *model) {
    const case_input *inputs = t->test_case->inputs;
    const weft_graph *forward = weft_session_graph(t->model.session);
    fetch_list fetches = {.names = {"y"}, .count = 1};
    size_t first_fetch[CASE_MOST_INPUTS] = {0};
    for (size_t i = 0; i < t->input_count; i++) {
        first_fetch[i] = fetches.count;
        if (has_gradient(inputs[i].kind))
            add_fetch(&fetches, "by/", inputs[i].name, "");
        if (inputs[i].kind == TABLE)
            add_fetch(&fetches, "by/", inputs[i].name, ":ids");
    }
    for (size_t node = 0; t->options.unfused && node < weft_graph_node_count(forward); node++) {
        if (is_inner_float(t, node)) {
            add_fetch(&fetches, "", weft_graph_node_name(forward, node), "");
            add_fetch(&fetches, "by/", weft_graph_node_name(forward, node), "");
        }
    }
    feed_list feeds = feeds_of(t, true);
    weft_call *call = test_model_prepare(model, feeds.names, fetches.names);
    CHECK_OK(weft_call_run(call, feeds.values, NULL));
    if (t->options.bound)
        call = run_bound(model, call, &feeds, &fetches);
    t->y = copy_floats(weft_call_result(call, 0));
    for (size_t i = 0; i < t->input_count; i++) {
        if (inputs[i].kind == TABLE)
            t->gradients[i] =
                table_gradient(&t->inputs[i].type, weft_call_result(call, first_fetch[i]),
                               weft_call_result(call, first_fetch[i] + 1));
        else if (has_gradient(inputs[i].kind))
            t->gradients[i] = copy_floats(weft_call_result(call, first_fetch[i]));
    }
    wf_arena_free(&fetches.arena);
}

static void take_step(trial *t, const test_model *model) {
    feed_list feeds = feeds_of(t, true);
    weft_call *step = test_model_prepare(model, feeds.names, NAMES("y", "step"));
    CHECK_OK(weft_call_run(step, feeds.values, NULL));
    t->y = copy_floats(weft_call_result(step, 0));
    for (size_t i = 0; i < t->input_count; i++) {
        const case_input *input = &t->test_case->inputs[i];
        if (is_fed(input->kind))
            continue;
        weft_call *read = test_model_prepare(
            model, NULL, NAMES(input->kind == TABLE ? "every_row" : input->name));
        CHECK_OK(weft_call_run(read, NULL, NULL));
        const float *after = weft_call_result(read, 0)->data;
        t->gradients[i] = copy_floats(&t->inputs[i]);
        for (size_t e = test_element_count(&t->inputs[i].type); e-- > 0;)
            ((float *)t->gradients[i].data)[e] -= after[e];
    }
}

void trial_run(trial *t, const op_case *test_case, trial_options options) {
    enum { MOST_PAIRED_ROWS = 523 };
    if (test_case->pairs_rows)
        options.batch = WF_MIN(options.batch, MOST_PAIRED_ROWS);
    *t = (trial){.test_case = test_case, .options = options};
    if (test_case->csv)
        test_write_file("data.csv", test_case->csv);
    for (size_t i = 0; i < CASE_MOST_INPUTS && test_case->inputs[i].name; i++) {
        weft_type type = type_of(&test_case->inputs[i], options.batch, false);
        t->inputs[t->input_count++] = draw(&type, test_case->inputs[i].kind, i);
    }
    t->upstream = draw(&run_forward(t)->type, SIGNED, CASE_MOST_INPUTS);
    test_model model = open_model(t, true);
    if (test_case->optimizer)
        take_step(t, &model);
    else
        take_gradients(t, &model);
    test_model_close(&model);
}

void trial_free(trial *t) {
    test_model_close(&t->model);
    for (size_t i = 0; i < t->input_count; i++) {
        wf_free((void *)t->inputs[i].data);
        wf_free((void *)t->gradients[i].data);
    }
    wf_free((void *)t->upstream.data);
    wf_free((void *)t->y.data);
}
