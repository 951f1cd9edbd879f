// Made-up inputs, for trying and timing a model without data.
#include "base/hash.h"
#include "ops/init.h"
#include "ops/registry.h"
#include "runtime/ranks/group.h"
#include "runtime/state.h"

typedef struct {
    wf_shape shape;
    float value;
} mock_attrs;

static wf_error *infer_dense(wf_node *node, wf_arena *arena) {
    (void)arena;
    const mock_attrs *attrs = node->attrs;
    if (!wf_shape_is_static(&attrs->shape))
        return wf_fail(WF_BAD_GRAPH, "\"shape\" must be known, but it is %s",
                       wf_shape_text(&attrs->shape).text);
    node->outputs[0].type = wf_dense_type(WF_FLOAT32, attrs->shape);
    return NULL;
}

static wf_error *run_dense(wf_run *run) {
    const mock_attrs *attrs = run->node->attrs;
    WF_TRY(wf_run_alloc(run, 0, &attrs->shape));
    wf_fill_floats(run->outputs[0].data, wf_shape_count(&attrs->shape), attrs->value);
    return NULL;
}

static const wf_op mock_dense_op = {
    .name = "mock_dense",
    .family = "Inputs",
    .doc = "A float32 tensor filled with one value.",
    .attrs =
        (const wf_field[]){
            WF_FIELD(mock_attrs, shape, SHAPE, "The shape.", .required = true),
            WF_FIELD(mock_attrs, value, FLOAT, "The value.", .fallback = "0"),
            {0},
        },
    .attrs_size = sizeof(mock_attrs),
    .infer = infer_dense,
    .run = run_dense,
};

enum { LONGEST_BAG = 8 };

// Bags depend on the step, so that training is the same across a save. Runs that do not train leave
// the step as it is, and are told apart by counting them.
typedef struct {
    int64_t step;
    uint64_t runs;
} draws;

static uint64_t earlier_runs(const wf_run *run) {
    const draws *seen = run->local;
    return seen->step == run->env->step ? seen->runs : 0;
}

static wf_error *infer_sparse(wf_node *node, wf_arena *arena) {
    (void)arena;
    const wf_shape *shape = &((const mock_attrs *)node->attrs)->shape;
    if (shape->rank != 2 || shape->dims[0] < 0 || shape->dims[1] < 1)
        return wf_fail(WF_BAD_GRAPH, "\"shape\" must be [bags, ids] with at least one id, not %s",
                       wf_shape_text(shape).text);
    node->outputs[0].type = (wf_type){WF_SPARSE, WF_ID, WF_SHAPE(shape->dims[0])};
    return NULL;
}

static wf_error *run_sparse(wf_run *run) {
    const wf_shape *shape = &((const mock_attrs *)run->node->attrs)->shape;
    size_t bags = (size_t)shape->dims[0];
    uint64_t id_count = (uint64_t)shape->dims[1];
    wf_value *out = &run->outputs[0];
    WF_TRY(wf_value_alloc_sparse(out, run->storage[0], &WF_SHAPE(shape->dims[0]),
                                 bags * LONGEST_BAG, true));
    uint64_t key =
        wf_random(wf_node_random_key(run->node, run->env->seed), (uint64_t)run->env->step);
    key = wf_random(key, earlier_runs(run));
    if (wf_group_rank(run->env->group) > 0)
        key = wf_random(~key, wf_group_rank(run->env->group));
    uint64_t counter = 0;
    int32_t e = out->offsets[0] = 0;
    for (size_t bag = 0; bag < bags; bag++) {
        out->offsets[bag + 1] =
            e + 1 + (int32_t)(wf_random(key, counter++) % WF_MIN(id_count, LONGEST_BAG));
        for (; e < out->offsets[bag + 1]; e++) {
            ((uint64_t *)out->data)[e] = wf_random(key, counter++) % id_count;
            out->weights[e] = (float)(wf_random(key, counter++) >> 40) * 0x1p-24F;
        }
    }
    return NULL;
}

static void count_run(wf_run *run) {
    *(draws *)run->local = (draws){run->env->step, earlier_runs(run) + 1};
}

static const wf_op mock_sparse_op = {
    .name = "mock_sparse",
    .family = "Inputs",
    .doc = "Random bags of 1 to 8 ids, with weights in [0, 1), new in each run.",
    .attrs =
        (const wf_field[]){
            WF_FIELD(mock_attrs, shape, SHAPE, "[B, C], for B bags of ids below C.",
                     .required = true),
            {0},
        },
    .attrs_size = sizeof(mock_attrs),
    .infer = infer_sparse,
    .run = run_sparse,
    .commit = count_run,
    .local = &(const wf_state_def){.size = sizeof(draws)},
};

const wf_op *const wf_mock_ops[] = {&mock_dense_op, &mock_sparse_op, NULL};
