// Choosing entries: by a filter's rules, or by a mask.
#include <string.h>

#include "ops/bags.h"
#include "ops/dense_rules.h"

enum { BAGS, ORIGINS }; // The outputs. An entry's origin is its place in the input.
enum { NO_ORIGIN = -1 };

// ---- Writing the chosen entries

typedef struct {
    wf_value *bags;
    int32_t *origins;
    size_t id_size;
    int32_t count;
} choice;

static void infer_choice(wf_node *node, wf_shape shape) {
    node->outputs[BAGS].type = (wf_type){WF_SPARSE, wf_input_type(node, 0)->dtype, shape};
    node->outputs[ORIGINS].type = wf_dense_type(WF_INT32, WF_SHAPE(WF_RUNTIME_DIM));
}

static wf_error *begin_choice(wf_run *run, const wf_shape *shape, size_t most, bool weighted,
                              choice *c) {
    wf_value *bags = &run->outputs[BAGS];
    WF_TRY(wf_value_alloc_sparse(bags, run->storage[BAGS], shape, most, weighted));
    WF_TRY(wf_buffer_reserve(&run->storage[BAGS]->positions, most, sizeof(int32_t)));
    WF_TRY(wf_run_alloc(run, ORIGINS, &WF_SHAPE((int64_t)most)));
    bags->positions = run->storage[BAGS]->positions.data;
    if (!run->queue)
        bags->offsets[0] = 0;
    *c = (choice){bags, run->outputs[ORIGINS].data, wf_dtype_size(bags->type.dtype), 0};
    return NULL;
}

static inline void choose(choice *c, const void *id, float weight, int32_t position,
                          int32_t origin) {
    char *place = (char *)c->bags->data + (size_t)c->count * c->id_size;
    if (c->id_size == sizeof(uint64_t)) // A constant size saves a call.
        memcpy(place, id, sizeof(uint64_t));
    else
        memcpy(place, id, c->id_size);
    if (c->bags->weights)
        c->bags->weights[c->count] = weight;
    c->bags->positions[c->count] = position;
    c->origins[c->count++] = origin;
}

static void end_choice(wf_run *run, const choice *c) {
    run->outputs[ORIGINS].type.shape = WF_SHAPE(c->count);
}

// ---- The gradient: each entry's goes back to its origin, and dropped entries get none

enum { UPSTREAM, UPSTREAM_ORIGINS, SOURCE };

static wf_error *infer_scatter(wf_node *node, wf_arena *arena) {
    (void)arena;
    const wf_type *source = wf_input_type(node, SOURCE);
    wf_shape shape = source->kind == WF_SPARSE ? WF_SHAPE(WF_RUNTIME_DIM) : source->shape;
    wf_node_set_output(node, WF_FLOAT32, &shape);
    return NULL;
}

static wf_error *run_scatter(wf_run *run) {
    const wf_value *source = run->inputs[SOURCE];
    size_t entries = wf_value_entries(source);
    wf_shape list = WF_SHAPE((int64_t)entries);
    WF_TRY(wf_run_alloc(run, 0, source->type.kind == WF_SPARSE ? &list : &source->type.shape));
    float *out = run->outputs[0].data;
    const float *upstream = run->inputs[UPSTREAM]->data;
    const int32_t *origins = run->inputs[UPSTREAM_ORIGINS]->data;
    size_t count = wf_value_count(run->inputs[UPSTREAM]);
    if (run->queue) {
        wf_run_accelerator(run)->zero(run->queue, out, entries * sizeof *out);
        wf_run_sparse(run)->scatter(run->queue, upstream, origins, count, out);
        return NULL;
    }
    wf_fill_floats(out, entries, 0);
    for (size_t e = 0; e < count; e++)
        if (origins[e] != NO_ORIGIN)
            out[origins[e]] = upstream[e];
    return NULL;
}

static const wf_op scatter_op = {
    .name = "chosen_entries_gradient",
    .inputs = WF_INPUTS({"upstream", WF_TAKES_FLOAT, WF_ONE}, {"origins", WF_TAKES_INTEGER, WF_ONE},
                        {"source", WF_TAKES_ANYTHING, WF_ONE}),
    .infer = infer_scatter,
    .run = run_scatter,
    .gpu = &wf_gpu_plain,
};

static wf_port choice_gradient(wf_builder *builder, const wf_node *node, size_t input,
                               wf_port upstream) {
    return wf_emit(builder, &scatter_op, NULL,
                   WF_PORTS(upstream, wf_node_port(node, ORIGINS), node->inputs[input]));
}

// ---- By a filter

typedef struct {
    const wf_bag_filter *rules;
    const wf_value *in;
    choice out;
} filtering;

static const void *id_at(const filtering *f, size_t e) {
    return (const char *)f->in->data + e * f->out.id_size;
}

static bool is_padding(const filtering *f, size_t e) {
    const wf_optional_id *padding = &f->rules->padding;
    if (!padding->given)
        return false;
    return f->out.id_size == sizeof(uint64_t)
               ? (uint64_t)wf_integer_at(f->in, e) == padding->element[0]
               : memcmp(id_at(f, e), padding->element, f->out.id_size) == 0;
}

static inline void choose_if_valid(filtering *f, size_t e, int32_t position) {
    uint64_t limit = (uint64_t)f->rules->id_limit;
    if (!limit || (uint64_t)wf_integer_at(f->in, e) < limit)
        choose(&f->out, id_at(f, e), wf_weight_at(f->in, e), position, (int32_t)e);
}

static void keep_first(filtering *f, size_t start, size_t end) {
    for (size_t e = start; e < end; e++) {
        int32_t position = wf_position_at(f->in, start, e);
        if (f->rules->max_length && position >= f->rules->max_length)
            return;
        if (!is_padding(f, e))
            choose_if_valid(f, e, position);
    }
}

static void keep_last(filtering *f, size_t start, size_t end) {
    size_t first = end;
    for (int64_t kept = 0; first > start && kept < f->rules->max_length;)
        kept += !is_padding(f, --first);
    int32_t position = 0;
    for (size_t i = 0; i < end - first; i++) {
        size_t e = f->rules->keep == WF_KEEP_REVERSED ? end - 1 - i : first + i;
        if (!is_padding(f, e))
            choose_if_valid(f, e, position++);
    }
}

static wf_error *infer_filter(wf_node *node, wf_arena *arena) {
    (void)arena;
    infer_choice(node, *wf_input_shape(node, 0));
    return NULL;
}

static wf_error *run_filter(wf_run *run) {
    const wf_bag_filter *rules = run->node->attrs;
    const wf_value *in = run->inputs[0];
    filtering f = {.rules = rules, .in = in};
    size_t bags = wf_value_count(in);
    size_t most = wf_value_entries(in) + (rules->stand_in.given ? bags : 0);
    WF_TRY(begin_choice(run, &in->type.shape, most, in->weights != NULL, &f.out));
    int32_t *offsets = f.out.bags->offsets;
    for (size_t bag = 0; bag < bags; bag++) {
        size_t start = in->offsets ? (size_t)in->offsets[bag] : bag;
        size_t end = in->offsets ? (size_t)in->offsets[bag + 1] : bag + 1;
        if (rules->keep == WF_KEEP_FIRST)
            keep_first(&f, start, end);
        else
            keep_last(&f, start, end);
        if (rules->stand_in.given && f.out.count == offsets[bag])
            choose(&f.out, rules->stand_in.element, 1, 0, NO_ORIGIN);
        offsets[bag + 1] = f.out.count;
    }
    end_choice(run, &f.out);
    return NULL;
}

static const wf_op filter_op = {
    .name = "filter_bags",
    .inputs = WF_INPUTS({"bags", WF_TAKES_ANY_IDS | WF_TAKES_SPARSE, WF_ONE}),
    .outputs = WF_NAMES("bags", "origins"),
    .attrs_size = sizeof(wf_bag_filter),
    .infer = infer_filter,
    .gradient = choice_gradient,
    .run = run_filter,
};

wf_port wf_emit_filter(wf_builder *builder, wf_port bags, const wf_bag_filter *filter) {
    bool acts =
        filter->padding.given || filter->max_length || filter->id_limit || filter->stand_in.given;
    return acts ? wf_emit(builder, &filter_op, filter, &bags, 1) : bags;
}

// ---- By a mask

enum { IDS, MASK };

wf_error *wf_check_padded(const wf_shape *ids, const wf_shape *mask) {
    WF_TRY(wf_check_least_rank("ids", ids, 1));
    if (wf_shape_compatible(ids, mask))
        return NULL;
    return wf_fail(WF_BAD_DATA, "the mask has shape %s, but the ids have %s",
                   wf_shape_text(mask).text, wf_shape_text(ids).text);
}

static wf_shape without_last_axis(wf_shape shape) {
    shape.dims[--shape.rank] = 0;
    return shape;
}

static wf_error *infer_unpad(wf_node *node, wf_arena *arena) {
    (void)arena;
    infer_choice(node, without_last_axis(*wf_input_shape(node, IDS)));
    return NULL;
}

static wf_error *run_unpad(wf_run *run) {
    const wf_value *ids = run->inputs[IDS];
    WF_TRY(wf_check_padded(&ids->type.shape, wf_run_shape(run, MASK)));
    const void *converted = NULL;
    WF_TRY(wf_run_input_as(run, MASK, WF_FLOAT32, &run->scratch->data, &converted));
    const float *mask = converted;
    wf_shape shape = without_last_axis(ids->type.shape);
    size_t width = (size_t)ids->type.shape.dims[shape.rank];
    choice c = {0};
    WF_TRY(begin_choice(run, &shape, wf_value_count(ids), true, &c));
    for (size_t bag = 0, e = 0, bags = wf_shape_count(&shape); bag < bags; bag++) {
        for (size_t position = 0; position < width; position++, e++)
            if (mask[e] != 0)
                choose(&c, (const char *)ids->data + e * c.id_size, mask[e], (int32_t)position,
                       (int32_t)e);
        c.bags->offsets[bag + 1] = c.count;
    }
    end_choice(run, &c);
    return NULL;
}

static bool unpads_on_a_gpu(const wf_node *node) {
    return wf_input_type(node, IDS)->dtype != WF_ID128 &&
           wf_input_type(node, MASK)->dtype == WF_FLOAT32;
}

static wf_error *unpad_on_gpu(wf_run *run) {
    const wf_value *ids = run->inputs[IDS];
    WF_TRY(wf_check_padded(&ids->type.shape, wf_run_shape(run, MASK)));
    wf_shape shape = without_last_axis(ids->type.shape);
    choice c = {0};
    WF_TRY(begin_choice(run, &shape, wf_value_count(ids), true, &c));
    WF_TRY(wf_buffer_reserve(&run->scratch->data, 1, sizeof(int32_t)));
    wf_unpadding job = {.padded = wf_gpu_bags_of(ids),
                        .width = (size_t)ids->type.shape.dims[shape.rank],
                        .ids = c.bags->data,
                        .weights = c.bags->weights,
                        .offsets = c.bags->offsets,
                        .positions = c.bags->positions,
                        .origins = c.origins,
                        .count = run->scratch->data.data};
    job.padded.count = wf_shape_count(&shape);
    job.padded.weights = run->inputs[MASK]->data;
    wf_run_sparse(run)->entries->unpad(run->queue, &job);
    return NULL;
}

static wf_error *take_count(wf_run *run) {
    int32_t count = *(const int32_t *)run->scratch->data.data;
    run->outputs[BAGS].entries = (size_t)count;
    end_choice(run, &(choice){.count = count});
    return NULL;
}

static const wf_gpu_def unpad_def = {.accepts = unpads_on_a_gpu,
                                     .runs_ahead = true,
                                     .goes_with_readers = true,
                                     .stages = true,
                                     .run = unpad_on_gpu,
                                     .resume = take_count};

static const wf_op unpad_op = {
    .name = "unpad",
    .inputs = WF_INPUTS({"ids", WF_TAKES_ANY_IDS, WF_ONE}, {"mask", WF_TAKES_NUMBER, WF_ONE}),
    .outputs = WF_NAMES("bags", "origins"),
    .infer = infer_unpad,
    .gradient = choice_gradient,
    .run = run_unpad,
    .gpu = &unpad_def,
};

wf_port wf_emit_unpad(wf_builder *builder, wf_port ids, wf_port mask) {
    return wf_emit(builder, &unpad_op, NULL, WF_PORTS(ids, mask));
}
