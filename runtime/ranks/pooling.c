#include "runtime/ranks/pooling.h"

#include <math.h>

#include "runtime/ranks/exchange.h"
#include "runtime/run.h"

// ---- A rank's part, as one row of doubles: its count of rows, and then its result

enum { OWN, ROWS };

static wf_error *infer_part(wf_node *node, wf_arena *arena) {
    (void)arena;
    const wf_shape *shape = wf_input_shape(node, OWN);
    if (!wf_shape_is_static(shape))
        return wf_fail(WF_BAD_GRAPH, "ranks can pool their rows only into a known shape, not %s",
                       wf_shape_text(shape).text);
    node->outputs[0].type = wf_dense_type(WF_ID, WF_SHAPE(1, (int64_t)wf_shape_count(shape) + 1));
    return NULL;
}

static wf_error *run_part(wf_run *run) {
    WF_TRY(wf_run_alloc(run, 0, &run->node->outputs[0].type.shape));
    double *part = run->outputs[0].data;
    part[0] = (double)wf_value_rows(run->inputs[ROWS]);
    for (size_t i = 0; i < wf_value_count(run->inputs[OWN]); i++)
        part[1 + i] = ((const float *)run->inputs[OWN]->data)[i];
    return NULL;
}

static const wf_op part_op = {
    .name = "pool_part",
    .inputs = WF_INPUTS({"own", WF_TAKES_FLOAT, WF_ONE}, {"rows", WF_TAKES_ANYTHING, WF_ONE}),
    .flags = WF_OP_STOPS_GRADIENT,
    .infer = infer_part,
    .run = run_part,
    .shape_inputs = WF_BIT(ROWS),
};

// ---- Pooling the parts, in the order of the ranks

enum { PARTS = OWN + 1, FACTOR };
enum { RESULT, SLOPE }; // the latter is the result's derivative by this rank's own

typedef struct {
    const double *parts;
    size_t ranks, width, own;
} part_list;

static double count_of(const part_list *list, size_t rank) {
    return list->parts[rank * list->width];
}

static double value_of(const part_list *list, size_t rank, size_t i) {
    return list->parts[rank * list->width + 1 + i];
}

static double pool_maximum(const part_list *list, size_t i, double *slope) {
    double most = -INFINITY;
    size_t ties = 0;
    for (size_t r = 0; r < list->ranks; r++)
        most = value_of(list, r, i) > most || isnan(value_of(list, r, i)) ? value_of(list, r, i)
                                                                          : most;
    for (size_t r = 0; r < list->ranks; r++)
        ties += value_of(list, r, i) == most;
    *slope = value_of(list, list->own, i) == most ? 1 / (double)ties : 0;
    return most;
}

static double pool(const part_list *list, wf_pooling how, size_t i, double *slope) {
    if (how == WF_POOLS_MAXIMUM)
        return pool_maximum(list, i, slope);
    double sum = 0;
    double rows = 0;
    for (size_t r = 0; r < list->ranks; r++) {
        sum += value_of(list, r, i) * (how == WF_POOLS_MEAN ? count_of(list, r) : 1);
        rows += count_of(list, r);
    }
    *slope = how == WF_POOLS_MEAN ? count_of(list, list->own) / fmax(rows, 1) : 1;
    return how == WF_POOLS_MEAN ? sum / fmax(rows, 1) : sum;
}

static wf_error *infer_pool(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[RESULT].type = node->outputs[SLOPE].type = *wf_input_type(node, OWN);
    return NULL;
}

static wf_error *run_pool(wf_run *run) {
    size_t count = wf_value_count(run->inputs[OWN]);
    const wf_group *group = run->env->group;
    const part_list list = {run->inputs[PARTS]->data, wf_group_size(group), count + 1,
                            wf_group_rank(group)};
    const float *factors = run->node->input_count > FACTOR ? run->inputs[FACTOR]->data : NULL;
    WF_TRY(wf_run_alloc(run, RESULT, wf_run_shape(run, OWN)));
    WF_TRY(wf_run_alloc(run, SLOPE, wf_run_shape(run, OWN)));
    for (size_t i = 0; i < count; i++) {
        double slope = 0;
        double result = pool(&list, *(const wf_pooling *)run->node->attrs, i, &slope);
        ((float *)run->outputs[RESULT].data)[i] = (float)(factors ? result * factors[i] : result);
        ((float *)run->outputs[SLOPE].data)[i] = (float)slope;
    }
    return NULL;
}

static const wf_op pool_op;

static wf_port emit_pool(wf_builder *builder, wf_pooling how, wf_port own, wf_port rows,
                         wf_port factor) {
    wf_port part = wf_emit(builder, &part_op, NULL, WF_PORTS(own, rows));
    wf_port inputs[] = {
        own, wf_node_port(wf_emit_exchange_with_all(builder, part), WF_EXCHANGE_ROWS), factor};
    return wf_emit_own(builder, &pool_op, &how, inputs, FACTOR + (factor.node != NULL));
}

static wf_port pool_gradient(wf_builder *builder, const wf_node *node, size_t input,
                             wf_port upstream) {
    if (node->input_count > FACTOR)
        wf_builder_fail(builder, wf_fail(WF_BAD_GRAPH, "ranks take no gradient of a gradient"));
    return input == OWN
               ? emit_pool(builder, WF_POOLS_SUM, upstream, upstream, wf_node_port(node, SLOPE))
               : WF_NO_PORT;
}

static const wf_op pool_op = {
    .name = "pool_ranks",
    .inputs = WF_INPUTS({"own", WF_TAKES_FLOAT, WF_ONE}, {"parts", WF_TAKES_ID, WF_ONE},
                        {"factor", WF_TAKES_FLOAT, WF_OPTIONAL}),
    .outputs = WF_NAMES("result", "slope"),
    .attrs_size = sizeof(wf_pooling),
    .infer = infer_pool,
    .gradient = pool_gradient,
    .run = run_pool,
    .shape_inputs = WF_BIT(OWN),
};

wf_port wf_emit_pooled(wf_builder *builder, wf_pooling how, wf_port own, wf_port rows) {
    return emit_pool(builder, how, own, rows, WF_NO_PORT);
}
