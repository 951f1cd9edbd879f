#include "base/value_json.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/fields.h"

// ---- Walking nested lists

typedef struct walk walk;
typedef wf_error *visitor(walk *w, const wf_json *json);

// One pass over the elements of a tensor, or over the entries of an array of bags.
struct walk {
    wf_shape shape;
    bool sparse;
    visitor *visit;        // takes each element or entry
    const int32_t *follow; // if not NULL, the offsets that the bags must agree with
    int32_t *offsets;      // if not NULL, receives the bags' ends
    wf_dtype dtype;
    void *data;
    char *strings; // receives strings' bytes
    size_t bags, entries, string_bytes;
    int depth; // after a failure, `place` leads to the value at fault
    size_t place[WF_MAX_RANK + 1];
};

static wf_error *check_length(const wf_json *json, size_t length, const char *why) {
    if (!wf_json_is(json, WF_JSON_LIST))
        return wf_fail(WF_BAD_DATA, "expected a list of %zu, got %s", length,
                       wf_json_describe(json).text);
    if (wf_json_count(json) != length)
        return wf_fail(WF_BAD_DATA, "expected a list of %zu %s, got one of %zu", length, why,
                       wf_json_count(json));
    return NULL;
}

static wf_error *check_list(const walk *w, const wf_json *json) {
    const char *why = w->follow ? "as in \"values\"" : "like the first";
    if (w->depth < w->shape.rank)
        return check_length(json, (size_t)w->shape.dims[w->depth], why);
    if (w->follow)
        return check_length(json, (size_t)(w->follow[w->bags + 1] - w->follow[w->bags]), why);
    return wf_json_is(json, WF_JSON_LIST) ? NULL : wf_json_expected("a bag, as a list", json);
}

static wf_error *descend(walk *w, const wf_json *json) {
    int depth = w->depth;
    if (depth == w->shape.rank + w->sparse) {
        WF_TRY(w->visit(w, json));
        w->entries++;
        return NULL;
    }
    WF_TRY(check_list(w, json));
    w->place[w->depth++] = 0;
    WF_JSON_EACH (item, json) {
        WF_TRY(descend(w, item));
        w->place[depth]++;
    }
    w->depth = depth;
    w->bags += depth == w->shape.rank;
    if (depth == w->shape.rank && w->offsets)
        w->offsets[w->bags] = (int32_t)w->entries;
    return NULL;
}

static wf_error *visit_all(walk *w, const wf_json *json, visitor *visit) {
    w->visit = visit;
    w->bags = w->entries = w->string_bytes = 0;
    wf_error *error = descend(w, json);
    if (!error || w->depth == 0)
        return error;
    wf_phrase place;
    size_t used = 0;
    for (int depth = 0; depth < w->depth; depth++)
        used +=
            (size_t)snprintf(place.text + used, sizeof place.text - used, "[%zu]", w->place[depth]);
    return wf_error_wrap(error, "%s", place.text);
}

// ---- Reading

static wf_error *read_int32(const wf_json *json, int32_t *value) {
    int64_t wide = 0;
    WF_TRY(wf_json_int64(json, &wide));
    if (wide < INT32_MIN || wide > INT32_MAX)
        return wf_json_expected("a whole number that fits int32", json);
    *value = (int32_t)wide;
    return NULL;
}

static wf_error *read_id128(const wf_json *json, uint64_t halves[2]) {
    if (!wf_json_is(json, WF_JSON_LIST) || wf_json_count(json) != 2)
        return wf_json_expected("an id128, as [high, low]", json);
    WF_TRY(wf_json_id(wf_json_first(json), &halves[0]));
    return wf_json_id(wf_json_next(wf_json_first(json)), &halves[1]);
}

static wf_error *read_string(walk *w, const wf_json *json, wf_string *string) {
    const char *bytes = wf_json_string(json);
    if (!bytes)
        return wf_json_expected("a string", json);
    *string = (wf_string){w->strings + w->string_bytes, strlen(bytes)};
    memcpy(w->strings + w->string_bytes, bytes, string->size);
    w->string_bytes += string->size;
    return NULL;
}

static wf_error *measure_element(walk *w, const wf_json *json) {
    if (w->dtype == WF_STRING && wf_json_is(json, WF_JSON_STRING))
        w->string_bytes += strlen(wf_json_string(json));
    return NULL;
}

static wf_error *read_element(walk *w, const wf_json *json) {
    void *element = (char *)w->data + w->entries * wf_dtype_size(w->dtype);
    switch (w->dtype) {
    case WF_FLOAT32:
        return wf_json_float(json, element);
    case WF_INT32:
        return read_int32(json, element);
    case WF_INT64:
        return wf_json_int64(json, element);
    case WF_STRING:
        return read_string(w, json, element);
    case WF_ID:
        return wf_json_id(json, element);
    case WF_ID128:
        return read_id128(json, element);
    case WF_POINTER:
    case WF_BYTE:
    case WF_FLOAT16:
    case WF_INT8:
        break;
    }
    return wf_fail(WF_INVALID_ARGUMENT, "a pointer cannot be read from JSON");
}

static wf_error *read_position(walk *w, const wf_json *json) {
    int32_t *position = (int32_t *)w->data + w->entries;
    WF_TRY(read_int32(json, position));
    if (*position < 0)
        return wf_json_expected("a position of at least 0", json);
    if (w->entries > (size_t)w->follow[w->bags] && *position <= position[-1])
        return wf_fail(WF_BAD_DATA, "a bag's positions must increase, but %d follows %d", *position,
                       position[-1]);
    return NULL;
}

// Fills a value that has been measured and allocated.
static wf_error *read_elements(walk *w, const wf_json *json, wf_value *value, wf_storage *storage) {
    if (w->dtype == WF_STRING)
        WF_TRY(wf_buffer_reserve(&storage->extra, w->string_bytes, 1));
    w->strings = storage->extra.data;
    w->data = value->data;
    return visit_all(w, json, read_element);
}

static bool is_axis(const wf_json *json, wf_dtype dtype) {
    const wf_json *first = wf_json_first(json);
    bool is_pair = dtype == WF_ID128 && first && !wf_json_is(first, WF_JSON_LIST);
    return wf_json_is(json, WF_JSON_LIST) && !is_pair;
}

wf_error *wf_dense_from_json(const wf_json *json, wf_dtype dtype, wf_value *value,
                             wf_storage *storage) {
    walk w = {.dtype = dtype};
    for (const wf_json *list = json; is_axis(list, dtype); list = wf_json_first(list)) {
        if (w.shape.rank == WF_MAX_RANK)
            return wf_fail(WF_BAD_DATA, "the lists nest deeper than the limit of %d axes",
                           WF_MAX_RANK);
        w.shape.dims[w.shape.rank++] = (int64_t)wf_json_count(list);
    }
    // Ragged lists can suggest a huge shape, so they are ruled out before anything is allocated.
    WF_TRY(visit_all(&w, json, measure_element));
    value->type.dtype = dtype;
    WF_TRY(wf_value_alloc_dense(value, storage, &w.shape));
    return read_elements(&w, json, value, storage);
}

// The first row that is not empty shows whether rows hold entries or bags.
static int bags_rank(const wf_json *values, wf_dtype dtype) {
    WF_JSON_EACH (row, values)
        if (wf_json_first(row))
            return is_axis(wf_json_first(row), dtype) ? 2 : 1;
    return 1;
}

static wf_error *read_bags(const wf_json *values, int rank, bool weighted, wf_value *value,
                           wf_storage *storage) {
    walk w = {.shape.rank = rank, .sparse = true, .dtype = value->type.dtype};
    if (!wf_json_is(values, WF_JSON_LIST))
        return wf_json_expected("a list of bags", values);
    const wf_json *list = values;
    for (int axis = 0; axis < rank; axis++, list = wf_json_first(list)) {
        if (list && !wf_json_is(list, WF_JSON_LIST))
            return wf_error_wrap(wf_json_expected("a list of bags", list), "[0]");
        w.shape.dims[axis] = (int64_t)wf_json_count(list);
    }
    WF_TRY(visit_all(&w, values, measure_element));
    WF_TRY(wf_value_alloc_sparse(value, storage, &w.shape, w.entries, weighted));
    w.offsets = value->offsets;
    w.offsets[0] = 0;
    return read_elements(&w, values, value, storage);
}

wf_error *wf_sparse_from_json(const wf_json *values, const wf_json *weights,
                              const wf_json *positions, wf_dtype dtype, int rank, wf_value *value,
                              wf_storage *storage) {
    value->type.dtype = dtype;
    rank = rank > 0 ? rank : bags_rank(values, dtype);
    WF_TRY(wf_error_wrap(read_bags(values, rank, weights != NULL, value, storage), "\"values\""));
    walk w = {.shape = value->type.shape, .sparse = true, .follow = value->offsets};
    if (weights) {
        w.dtype = WF_FLOAT32;
        w.data = value->weights;
        WF_TRY(wf_error_wrap(visit_all(&w, weights, read_element), "\"weights\""));
    }
    if (positions) {
        WF_TRY(wf_buffer_reserve(&storage->positions, wf_value_entries(value), sizeof(int32_t)));
        w.data = value->positions = storage->positions.data;
        WF_TRY(wf_error_wrap(visit_all(&w, positions, read_position), "\"positions\""));
    }
    return NULL;
}

typedef struct {
    const wf_json *values, *weights, *positions;
} sparse_parts;

static wf_error *read_sparse(const wf_json *json, const wf_type *type, wf_value *value,
                             wf_storage *storage) {
    static const wf_field fields[] = {
        WF_FIELD(sparse_parts, values, JSON, "The entries, nested by bag.", .required = true),
        WF_FIELD(sparse_parts, weights, JSON, "Their weights, nested alike."),
        WF_FIELD(sparse_parts, positions, JSON, "Their positions, nested alike."),
        {0},
    };
    sparse_parts parts = {0};
    if (wf_json_is(json, WF_JSON_OBJECT))
        WF_TRY(wf_fields_read(&(wf_field_reader){0}, fields, json, &parts));
    else
        parts.values = json;
    return wf_sparse_from_json(parts.values, parts.weights, parts.positions, type->dtype,
                               type->shape.rank, value, storage);
}

// An empty list says nothing of the axes inside it, so those come from the type.
static void restore_inner_axes(wf_shape *shape, const wf_shape *wanted) {
    int empty = 0;
    while (empty < shape->rank && shape->dims[empty] != 0)
        empty++;
    if (empty == shape->rank || shape->rank > wanted->rank)
        return;
    shape->rank = wanted->rank;
    for (int axis = empty + 1; axis < shape->rank; axis++)
        shape->dims[axis] = WF_MAX(wanted->dims[axis], 0);
}

wf_error *wf_value_from_json(const wf_json *json, const wf_type *type, wf_value *value,
                             wf_storage *storage) {
    wf_type wanted = *type; // `type` may be `value`'s own
    if (wanted.kind != WF_DENSE && wanted.kind != WF_SPARSE)
        return wf_fail(WF_INVALID_ARGUMENT, "%s cannot be read from JSON", wf_type_text(type).text);
    WF_TRY(wanted.kind == WF_SPARSE ? read_sparse(json, &wanted, value, storage)
                                    : wf_dense_from_json(json, wanted.dtype, value, storage));
    restore_inner_axes(&value->type.shape, &wanted.shape);
    return wf_shape_check_size(&value->type.shape);
}

// ---- Writing

static void write_element(wf_text *out, const wf_value *value, size_t i) {
    const uint64_t *ids = value->data;
    const wf_string *strings = value->data;
    switch (value->type.dtype) {
    case WF_FLOAT32:
        wf_json_write_float(out, value->data ? ((const float *)value->data)[i] : 1);
        break;
    case WF_INT32:
        wf_text_format(out, "%" PRId32, ((const int32_t *)value->data)[i]);
        break;
    case WF_INT64:
        wf_text_format(out, "%" PRId64, ((const int64_t *)value->data)[i]);
        break;
    case WF_STRING:
        wf_json_write_string(out, strings[i].bytes, strings[i].size);
        break;
    case WF_ID:
        wf_text_format(out, "%" PRIu64, ids[i]);
        break;
    case WF_ID128:
        wf_text_format(out, "[%" PRIu64 ", %" PRIu64 "]", ids[2 * i], ids[2 * i + 1]);
        break;
    case WF_POINTER:
    case WF_BYTE:
    case WF_FLOAT16:
    case WF_INT8:
        wf_text_append(out, "null");
        break;
    }
}

// Writes the `index`th of the items that lie `depth` lists deep.
static void write_nested(wf_text *out, const wf_value *value, int depth, size_t index) {
    const wf_shape *shape = &value->type.shape;
    if (depth == shape->rank + (value->type.kind == WF_SPARSE)) {
        write_element(out, value, index);
        return;
    }
    bool is_bag = depth == shape->rank;
    size_t begin = is_bag ? (size_t)value->offsets[index] : index * (size_t)shape->dims[depth];
    size_t end = is_bag ? (size_t)value->offsets[index + 1] : begin + (size_t)shape->dims[depth];
    wf_text_append(out, "[");
    for (size_t i = begin; i < end && !out->error; i++) {
        if (i > begin)
            wf_text_append(out, ", ");
        write_nested(out, value, depth + 1, i);
    }
    wf_text_append(out, "]");
}

// Writes `data` nested by the bags of `bags`. Floats without data are all 1.
static void write_part(wf_text *out, const char *before, const wf_value *bags, wf_dtype dtype,
                       void *data) {
    wf_value part = *bags;
    part.type.dtype = dtype;
    part.data = data;
    wf_text_append(out, before);
    write_nested(out, &part, 0, 0);
}

void wf_value_write_json(wf_text *out, const wf_value *value) {
    if (value->type.kind == WF_DENSE) {
        write_nested(out, value, 0, 0);
    } else if (value->type.kind == WF_SPARSE) {
        write_part(out, "{\"values\": ", value, value->type.dtype, value->data);
        write_part(out, ", \"weights\": ", value, WF_FLOAT32, value->weights);
        if (value->positions)
            write_part(out, ", \"positions\": ", value, WF_INT32, value->positions);
        wf_text_append(out, "}");
    } else {
        wf_text_append(out, "null");
    }
}
