#include "tests/properties/layers.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "tests/properties/draw.h"

enum { LAYERS = 18, MOST_LINES = 6 * LAYERS, WIDEST = 160 };

// Layer i is the node n<i>, of shape [B, widths[i]].
typedef struct {
    uint64_t random;
    size_t count, widths[LAYERS];
    bool is_read[LAYERS];
    wf_phrase lines[MOST_LINES];
    size_t line_count;
} network;

static const size_t widths[] = {1, 3, 8, 16, 16, 24, 33};
static const char *const activations[] = {"relu", "tanh", "sigmoid"};

WF_PRINTF(2, 3) static void add_node(network *n, const char *format, ...) {
    CHECK(n->line_count < MOST_LINES);
    va_list args;
    va_start(args, format);
    (void)vsnprintf(n->lines[n->line_count++].text, sizeof(wf_phrase), format, args);
    va_end(args);
}

// Mostly the newest, since only what has one reader can fuse.
static size_t take_input(network *n) {
    bool newest = !n->is_read[n->count - 1] && draw_below(&n->random, 4) > 0;
    size_t layer = newest ? n->count - 1 : draw_below(&n->random, n->count);
    n->is_read[layer] = true;
    return layer;
}

// One that broadcasts to `layer`, which may be that itself.
static size_t take_fellow(network *n, size_t layer) {
    size_t other = draw_below(&n->random, n->count);
    while (n->widths[other] != n->widths[layer] && n->widths[other] != 1)
        other = (other + 1) % n->count;
    n->is_read[other] = true;
    return other;
}

static void add_variable(network *n, size_t rows, size_t columns) {
    add_node(n,
             "{'name': 'v%zu', 'op': 'variable', 'shape': [%zu, %zu], 'init': {'type': 'normal', "
             "'stddev': %zue-10}}",
             n->count, rows, columns, 1000000000 + draw_below(&n->random, 1000000000));
}

// ---- Each of these adds a layer that reads `x`, and returns its width.

static size_t add_dense(network *n, size_t x) {
    size_t units = DRAW_FROM(&n->random, widths);
    add_node(
        n, "{'name': 'n%zu', 'op': 'dense', 'inputs': ['n%zu'], 'units': %zu, 'activation': '%s'}",
        n->count, x, units, DRAW_FROM(&n->random, activations));
    return units;
}

static size_t add_product(network *n, size_t x) {
    size_t units = DRAW_FROM(&n->random, widths);
    bool transposed = draw_below(&n->random, 3) == 0;
    add_variable(n, transposed ? units : n->widths[x], transposed ? n->widths[x] : units);
    add_node(n, "{'name': 'n%zu', 'op': 'matmul', 'inputs': ['n%zu', 'v%zu'], 'transpose_b': %s}",
             n->count, x, n->count, transposed ? "true" : "false");
    return units;
}

static size_t add_bias(network *n, size_t x) {
    add_variable(n, 1, n->widths[x]);
    add_node(n, "{'name': 'n%zu', 'op': 'add', 'inputs': ['v%zu', 'n%zu']}", n->count, n->count, x);
    return n->widths[x];
}

static size_t add_activation(network *n, size_t x) {
    add_node(n, "{'name': 'n%zu', 'op': '%s', 'inputs': ['n%zu']}", n->count,
             DRAW_FROM(&n->random, activations), x);
    return n->widths[x];
}

static size_t add_arithmetic(network *n, size_t x) {
    static const char *const ops[] = {"add", "add", "mul", "sub"};
    size_t other = take_fellow(n, x);
    bool swapped = draw_below(&n->random, 2);
    add_node(n, "{'name': 'n%zu', 'op': '%s', 'inputs': ['n%zu', 'n%zu']}", n->count,
             DRAW_FROM(&n->random, ops), swapped ? other : x, swapped ? x : other);
    return n->widths[x];
}

static size_t add_concat(network *n, size_t x) {
    size_t other = take_input(n);
    if (n->widths[x] + n->widths[other] > WIDEST)
        return add_dense(n, x);
    add_node(n, "{'name': 'n%zu', 'op': 'concat', 'inputs': ['n%zu', 'n%zu']}", n->count, other, x);
    return n->widths[x] + n->widths[other];
}

static size_t add_slice(network *n, size_t x) {
    size_t start = draw_below(&n->random, 2) * draw_below(&n->random, n->widths[x]);
    size_t width = 1 + draw_below(&n->random, n->widths[x] - start);
    add_node(
        n,
        "{'name': 'n%zu', 'op': 'slice', 'inputs': ['n%zu'], 'axis': 1, 'start': %zu, 'stop': %zu}",
        n->count, x, start, start + width);
    return width;
}

static size_t add_cross(network *n, size_t x) {
    add_node(n, "{'name': 'n%zu', 'op': 'cross_layer', 'inputs': ['n%zu']}", n->count, x);
    return n->widths[x];
}

static size_t add_fm(network *n, size_t x) {
    size_t dim = n->widths[x] % 4 == 0 ? 4 : 1;
    add_node(n, "{'name': 'r%zu', 'op': 'reshape', 'inputs': ['n%zu'], 'shape': [-1, %zu, %zu]}",
             n->count, x, n->widths[x] / dim, dim);
    add_node(n, "{'name': 'f%zu', 'op': 'fm', 'inputs': ['r%zu']}", n->count, n->count);
    add_node(n, "{'name': 'n%zu', 'op': 'tanh', 'inputs': ['f%zu']}", n->count, n->count);
    return 1;
}

// ---- The whole

static void add_inputs(network *n) {
    add_node(n, "{'name': 'x', 'op': 'placeholder', 'shape': [-1, %d]}", LAYERS_WIDTH);
    add_node(n, "{'name': 'ids', 'op': 'placeholder', 'shape': [-1], 'dtype': 'id', 'comment': "
                "'\\\"\\\\\\n\\u0001\\ud83d\\ude00 \xC3\xB8'}");
    add_node(n, "{'name': 'n0', 'op': 'tanh', 'inputs': ['x']}");
    n->widths[n->count++] = LAYERS_WIDTH;
    for (; n->count < 3; n->count++) {
        n->widths[n->count] = DRAW_FROM(&n->random, widths);
        add_node(n, "{'name': 't%zu', 'op': 'embedding_table', 'dim': %zu}", n->count,
                 n->widths[n->count]);
        add_node(n, "{'name': 'n%zu', 'op': 'embedding', 'inputs': ['t%zu', 'ids']}", n->count,
                 n->count);
    }
}

// The score reads the input, so that it has a gradient, and whatever nothing else does.
static void add_outputs(network *n) {
    static const char *const optimizers[] = {"sgd", "adagrad", "adam"};
    wf_text ends = {0};
    for (size_t i = 1; i < LAYERS; i++)
        if (!n->is_read[i])
            wf_text_format(&ends, ", 'n%zu'", i);
    add_node(n, "{'name': 'ends', 'op': 'concat', 'inputs': ['n0'%s]}", ends.bytes);
    wf_text_free(&ends);
    add_node(
        n, "{'name': 'top', 'op': 'dense', 'inputs': ['ends'], 'units': 8, 'activation': 'tanh'}");
    add_node(n, "{'name': 'score', 'op': 'dense', 'inputs': ['top'], 'units': 1}");
    add_node(n, "{'name': 'loss', 'op': 'square', 'inputs': ['score']}");
    add_node(n, "{'name': 'inner', 'op': 'neg', 'inputs': ['n%zu']}",
             draw_below(&n->random, LAYERS));
    add_node(n, "{'name': 'by_x', 'op': 'gradient', 'inputs': ['loss', 'x']}");
    add_node(n, "{'name': 'by_inner', 'op': 'gradient', 'inputs': ['loss', 'n%d']}", LAYERS - 1);
    add_node(n, "{'name': 'y', 'op': '%s', 'inputs': ['loss'], 'learning_rate': 0.00%zu}",
             DRAW_FROM(&n->random, optimizers), 100000000000 + draw_below(&n->random, 99999999999));
}

char *layers_write(uint64_t seed) {
    static size_t (*const kinds[])(network *, size_t) = {
        add_dense,      add_dense,      add_product,    add_product, add_bias,
        add_activation, add_arithmetic, add_arithmetic, add_concat,  add_concat,
        add_slice,      add_cross,      add_fm};
    network n = {.random = seed};
    add_inputs(&n);
    for (; n.count < LAYERS; n.count++) {
        size_t x = take_input(&n);
        n.widths[n.count] = DRAW_FROM(&n.random, kinds)(&n, x);
    }
    add_outputs(&n);
    wf_text text = {0};
    for (size_t left = n.line_count; left > 0; left--) {
        wf_phrase *line = &n.lines[draw_below(&n.random, left)];
        wf_text_format(&text, "%s%s", line->text, left > 1 ? ",\n" : "");
        *line = n.lines[left - 1];
    }
    char *nodes = NULL;
    CHECK_OK(wf_text_finish(&text, &nodes));
    return nodes;
}
