#include "ops/init.h"

#include <math.h>
#include <string.h>

#include "backends/cpu/orthogonal.h"
#include "base/hash.h"
#include "base/value_json.h"

typedef enum {
    NORMAL,
    TRUNCATED_NORMAL,
    UNIFORM,
    GLOROT_UNIFORM,
    HE_NORMAL,
    VARIANCE_SCALING,
    ORTHOGONAL
} init_type;
typedef enum { FAN_IN, FAN_OUT, FAN_AVERAGE } fan_mode;

static const char *const type_names[] = {
    "normal",    "truncated_normal", "uniform",    "glorot_uniform",
    "he_normal", "variance_scaling", "orthogonal", NULL};
static const char *const distribution_names[] = {"normal", "truncated_normal", "uniform", NULL};
static const char *const mode_names[] = {"fan_in", "fan_out", "fan_avg", NULL};

typedef struct {
    init_type type, distribution;
    float mean, stddev, min, max, scale, gain;
    fan_mode mode;
} recipe;

static const wf_field no_fields[] = {{0}};
static const wf_field normal_fields[] = {
    WF_FIELD(recipe, mean, FLOAT, "", .fallback = "0"),
    WF_FIELD(recipe, stddev, NON_NEGATIVE, "", .required = true),
    {0},
};
static const wf_field uniform_fields[] = {
    WF_FIELD(recipe, min, FLOAT, "", .required = true),
    WF_FIELD(recipe, max, FLOAT, "", .required = true),
    {0},
};
static const wf_field scaling_fields[] = {
    WF_FIELD(recipe, scale, NON_NEGATIVE, "", .fallback = "1"),
    WF_FIELD(recipe, mode, CHOICE, "", .fallback = "\"fan_in\"", .choices = mode_names),
    WF_FIELD(recipe, distribution, CHOICE, "", .fallback = "\"truncated_normal\"",
             .choices = distribution_names),
    {0},
};
static const wf_field orthogonal_fields[] = {WF_FIELD(recipe, gain, FLOAT, "", .fallback = "1"),
                                             {0}};

static const wf_field type_field[] = {
    WF_FIELD(recipe, type, CHOICE, "", .required = true, .choices = type_names), {0}};
static const wf_field *const fields_by_type[] = {normal_fields,    normal_fields, uniform_fields,
                                                 no_fields,        no_fields,     scaling_fields,
                                                 orthogonal_fields};

const wf_form wf_init_form = {type_field, fields_by_type, .or_numbers = true};

static wf_error *read_recipe(const wf_json *json, wf_arena *arena, recipe *out) {
    wf_field_reader first = {arena, .other = WF_NAMES("mean", "stddev", "min", "max", "scale",
                                                      "mode", "distribution", "gain")};
    wf_field_reader second = {arena, .other = WF_NAMES("type")};
    WF_TRY(wf_fields_read(&first, type_field, json, out));
    return wf_fields_read(&second, fields_by_type[out->type], json, out);
}

// The last axis is the outputs and the one before it the inputs. Without a known one, as in a
// vector or a hash table, the last counts as both.
static double fan(const wf_shape *shape, fan_mode mode) {
    int last = shape->rank - 1;
    double field = (double)wf_shape_span(shape, 0, last - 1);
    double out = last >= 0 ? (double)shape->dims[last] : 1;
    double in =
        last >= 1 && shape->dims[last - 1] != WF_RUNTIME_DIM ? (double)shape->dims[last - 1] : out;
    return fmax(1, field * (mode == FAN_IN ? in : mode == FAN_OUT ? out : (in + out) / 2));
}

static wf_init random_init(wf_distribution_kind kind, double offset, double scale) {
    return (wf_init){WF_INIT_RANDOM, .distribution = {kind, (float)offset, (float)scale}};
}

static wf_init with_variance(init_type distribution, double variance) {
    const double truncated_stddev = 0.87962566103423978; // of a standard normal within ±2
    double stddev = sqrt(variance);
    if (distribution == UNIFORM)
        return random_init(WF_UNIFORM, -sqrt(3) * stddev, 2 * sqrt(3) * stddev);
    if (distribution == TRUNCATED_NORMAL)
        return random_init(WF_TRUNCATED_NORMAL, 0, stddev / truncated_stddev);
    return random_init(WF_NORMAL, 0, stddev);
}

wf_init wf_init_glorot_uniform(const wf_shape *shape) {
    return with_variance(UNIFORM, 1 / fan(shape, FAN_AVERAGE));
}

static wf_init follow_recipe(const recipe *r, const wf_shape *shape) {
    switch (r->type) {
    case NORMAL:
        return random_init(WF_NORMAL, r->mean, r->stddev);
    case TRUNCATED_NORMAL:
        return random_init(WF_TRUNCATED_NORMAL, r->mean, r->stddev);
    case UNIFORM:
        return random_init(WF_UNIFORM, r->min, (double)r->max - r->min);
    case GLOROT_UNIFORM:
        return wf_init_glorot_uniform(shape);
    case HE_NORMAL:
        return with_variance(TRUNCATED_NORMAL, 2 / fan(shape, FAN_IN));
    case VARIANCE_SCALING:
        return with_variance(r->distribution, r->scale / fan(shape, r->mode));
    default:
        return (wf_init){WF_INIT_ORTHOGONAL, r->gain, .distribution = {WF_NORMAL, 0, 1}};
    }
}

static wf_error *read_object(const wf_json *json, const wf_shape *shape, wf_arena *arena,
                             wf_init *init) {
    recipe r = {0};
    WF_TRY(read_recipe(json, arena, &r));
    if (shape->rank == WF_ABSENT_RANK)
        return wf_fail(WF_BAD_GRAPH, "random values need a \"shape\"");
    if (r.min > r.max)
        return wf_fail(WF_BAD_GRAPH, "\"min\" is above \"max\"");
    if (r.type == ORTHOGONAL && (shape->rank < 2 || !wf_shape_is_static(shape)))
        return wf_fail(WF_BAD_GRAPH, "orthogonal needs a matrix with a fixed number of rows");
    *init = follow_recipe(&r, shape);
    return NULL;
}

static wf_error *keep_values(const wf_value *list, wf_shape *shape, wf_arena *arena,
                             wf_init *init) {
    if (shape->rank == WF_ABSENT_RANK)
        *shape = list->type.shape;
    if (!wf_shape_is_static(shape))
        return wf_fail(WF_BAD_GRAPH, "a list of values needs a table with \"rows\"");
    if (!wf_shape_equal(shape, &list->type.shape))
        return wf_fail(WF_BAD_GRAPH, "the values have shape %s, but must have %s",
                       wf_shape_text(&list->type.shape).text, wf_shape_text(shape).text);
    float *values = NULL;
    WF_TRY(WF_ARENA_NEW(arena, &values, wf_value_count(list)));
    memcpy(values, list->data, wf_value_count(list) * sizeof *values);
    *init = (wf_init){WF_INIT_VALUES, .values = values};
    return NULL;
}

static wf_error *read_list(const wf_json *json, wf_shape *shape, wf_arena *arena, wf_init *init) {
    wf_value list = {0};
    wf_storage storage = {0};
    wf_error *error = wf_dense_from_json(json, WF_FLOAT32, &list, &storage);
    if (!error)
        error = keep_values(&list, shape, arena, init);
    wf_storage_free(&storage);
    return error;
}

wf_error *wf_init_read(const wf_json *json, wf_shape *shape, wf_arena *arena, wf_init *init) {
    if (wf_json_is(json, WF_JSON_OBJECT))
        return read_object(json, shape, arena, init);
    if (wf_json_is(json, WF_JSON_LIST))
        return read_list(json, shape, arena, init);
    if (!wf_json_is(json, WF_JSON_NUMBER))
        return wf_json_expected("a number, a list, or an object such as {\"type\": \"he_normal\"}",
                                json);
    *init = (wf_init){.kind = WF_INIT_FILL};
    return wf_json_float(json, &init->number);
}

uint64_t wf_node_random_key(const wf_node *node, uint64_t seed) {
    return wf_hash_text(node->origin->name, wf_mix64(seed));
}

typedef struct {
    const wf_init *init;
    uint64_t key;
    const wf_cpu_kernels *cpu;
    const wf_matrix *out;
    size_t first, step;
} fill_job;

static void fill_rows(void *context, size_t begin, size_t end) {
    const fill_job *job = context;
    const wf_init *init = job->init;
    size_t dim = job->out->dim;
    for (size_t r = begin; r < end; r++) {
        float *row = job->out->data + r * job->out->stride;
        size_t number = job->first + r * job->step;
        uint64_t key = wf_random(job->key, number);
        if (init->kind == WF_INIT_VALUES)
            memcpy(row, init->values + number * dim, dim * sizeof *row);
        else if (init->kind == WF_INIT_FILL)
            wf_fill_floats(row, dim, init->number);
        else
            job->cpu->random_rows(&init->distribution, &key, 1, dim, row);
    }
}

void wf_init_fill_some(const wf_init *init, uint64_t key, const wf_environment *env, size_t first,
                       size_t step, const wf_matrix *out) {
    fill_job job = {init, key, env->cpu, out, first, step};
    wf_parallel_for(env->workers, out->rows, wf_grain(out->dim), fill_rows, &job);
}

void wf_init_fill(const wf_init *init, uint64_t key, const wf_environment *env,
                  const wf_matrix *out) {
    wf_init_fill_some(init, key, env, 0, 1, out);
    if (init->kind == WF_INIT_ORTHOGONAL)
        wf_orthogonalize(out->data, out->rows, out->dim, out->stride, init->number);
}
