// The combiners that divide: their divisor goes into the weights, which leaves a plain sum.
#include <math.h>
#include <string.h>

#include "ops/bags.h"
#include "ops/dense_rules.h"

enum { BAGS, UPSTREAM };

// One over the bag's divisor, or 0 if that is 0. Doubles keep squares from leaving the range.
static double bag_scale(const wf_value *bags, size_t start, size_t end, wf_combiner combiner) {
    double total = (double)(end - start);
    if (bags->weights && combiner != WF_COMBINE_COUNT_MEAN) {
        total = 0;
        for (size_t e = start; e < end; e++) {
            double weight = bags->weights[e];
            total += combiner == WF_COMBINE_SQRTN ? weight * weight : weight;
        }
    }
    if (total == 0)
        return 0;
    return 1 / (combiner == WF_COMBINE_SQRTN ? sqrt(total) : total);
}

static wf_error *infer_gradient(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type = *wf_input_type(node, UPSTREAM);
    return NULL;
}

// The derivative of the divisor by a weight, which `divided` is after the division.
static double divisor_slope(wf_combiner combiner, double divided) {
    if (combiner == WF_COMBINE_SQRTN)
        return divided;
    return combiner == WF_COMBINE_MEAN ? 1 : 0;
}

static wf_error *run_gradient(wf_run *run) {
    wf_combiner combiner = *(const wf_combiner *)run->node->attrs;
    const wf_value *bags = run->inputs[BAGS];
    const float *upstream = run->inputs[UPSTREAM]->data;
    WF_TRY(wf_run_alloc(run, 0, wf_run_shape(run, UPSTREAM)));
    float *out = run->outputs[0].data;
    for (size_t bag = 0, count = wf_value_count(bags); bag < count; bag++) {
        size_t start = (size_t)bags->offsets[bag];
        size_t end = (size_t)bags->offsets[bag + 1];
        double scale = bag_scale(bags, start, end, combiner);
        double shared = 0; // what a larger divisor takes from the whole bag
        for (size_t e = start; e < end; e++)
            shared += scale * wf_weight_at(bags, e) * upstream[e];
        for (size_t e = start; e < end; e++) {
            double slope = divisor_slope(combiner, scale * wf_weight_at(bags, e));
            out[e] = (float)(scale * (upstream[e] - slope * shared));
        }
    }
    return NULL;
}

static const wf_op gradient_op = {
    .name = "divide_weights_gradient",
    .inputs = WF_INPUTS({"bags", WF_TAKES_ANY_IDS | WF_TAKES_SPARSE, WF_ONE},
                        {"upstream", WF_TAKES_FLOAT, WF_ONE}),
    .attrs_size = sizeof(wf_combiner),
    .infer = infer_gradient,
    .run = run_gradient,
};

static wf_port divide_gradient(wf_builder *builder, const wf_node *node, size_t input,
                               wf_port upstream) {
    return wf_emit(builder, &gradient_op, node->attrs, WF_PORTS(node->inputs[input], upstream));
}

// The positions are left out, since a sum has no use for them.
static wf_error *run_divide(wf_run *run) {
    wf_combiner combiner = *(const wf_combiner *)run->node->attrs;
    const wf_value *bags = run->inputs[BAGS];
    wf_value *out = &run->outputs[0];
    size_t count = wf_value_count(bags);
    size_t entries = wf_value_entries(bags);
    WF_TRY(wf_value_alloc_sparse(out, run->storage[0], &bags->type.shape, entries, true));
    memcpy(out->offsets, bags->offsets, (count + 1) * sizeof *out->offsets);
    memcpy(out->data, bags->data, entries * wf_dtype_size(bags->type.dtype));
    for (size_t bag = 0; bag < count; bag++) {
        size_t start = (size_t)bags->offsets[bag];
        size_t end = (size_t)bags->offsets[bag + 1];
        double scale = bag_scale(bags, start, end, combiner);
        for (size_t e = start; e < end; e++)
            out->weights[e] = (float)(scale * wf_weight_at(bags, e));
    }
    return NULL;
}

static wf_error *divide_on_gpu(wf_run *run) {
    static const wf_divisor divisors[] = {[WF_COMBINE_MEAN] = WF_BY_WEIGHTS,
                                          [WF_COMBINE_SQRTN] = WF_BY_ROOT_OF_SQUARES,
                                          [WF_COMBINE_COUNT_MEAN] = WF_BY_COUNT};
    const wf_accelerator *accelerator = wf_run_accelerator(run);
    wf_gpu_bags bags = wf_gpu_bags_of(run->inputs[BAGS]);
    wf_value *out = &run->outputs[0];
    WF_TRY(
        wf_value_alloc_sparse(out, run->storage[0], wf_run_shape(run, BAGS), bags.entries, true));
    out->entries = bags.entries;
    accelerator->copy(run->queue, WF_WITHIN_GPU, out->offsets, bags.offsets,
                      (bags.count + 1) * sizeof *out->offsets);
    accelerator->copy(run->queue, WF_WITHIN_GPU, out->data, bags.ids,
                      bags.entries * wf_dtype_size(out->type.dtype));
    wf_run_sparse(run)->entries->divide(
        run->queue, &bags, divisors[*(const wf_combiner *)run->node->attrs], out->weights);
    return NULL;
}

static const wf_op divide_op = {
    .name = "divide_weights",
    .inputs = WF_INPUTS({"bags", WF_TAKES_ANY_IDS | WF_TAKES_SPARSE, WF_ONE}),
    .attrs_size = sizeof(wf_combiner),
    .infer = wf_infer_same_type,
    .gradient = divide_gradient,
    .run = run_divide,
    .gpu = &(const wf_gpu_def){.runs_ahead = true, .goes_with_readers = true, .run = divide_on_gpu},
};

wf_port wf_emit_divide(wf_builder *builder, wf_port bags, wf_combiner combiner) {
    bool divides = combiner != WF_COMBINE_SUM && combiner != WF_COMBINE_TILE;
    if (!divides || wf_port_type(bags)->kind == WF_DENSE) // Every divisor of a dense id is 1.
        return bags;
    return wf_emit(builder, &divide_op, &combiner, &bags, 1);
}
