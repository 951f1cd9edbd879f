#include "base/value.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/limits.h"

const char *const wf_dtype_names[] = {"float32", "int32", "int64", "string", "id", "id128", NULL};

const char *wf_dtype_name(wf_dtype dtype) {
    static const char *const internal[] = {"pointer", "uint8", "float16", "int8"};
    return dtype >= WF_POINTER ? internal[dtype - WF_POINTER] : wf_dtype_names[dtype];
}

size_t wf_dtype_size(wf_dtype dtype) {
    static const size_t sizes[] = {
        [WF_FLOAT32] = 4,
        [WF_INT32] = 4,
        [WF_INT64] = 8,
        [WF_STRING] = sizeof(wf_string),
        [WF_ID] = 8,
        [WF_ID128] = 16,
        [WF_POINTER] = sizeof(void *),
        [WF_BYTE] = 1,
        [WF_FLOAT16] = 2,
        [WF_INT8] = 1,
    };
    return sizes[dtype];
}

bool wf_shape_is_static(const wf_shape *shape) {
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] == WF_RUNTIME_DIM)
            return false;
    return true;
}

bool wf_shape_compatible(const wf_shape *a, const wf_shape *b) {
    if (a->rank != b->rank)
        return false;
    for (int axis = 0; axis < a->rank; axis++) {
        int64_t x = a->dims[axis];
        int64_t y = b->dims[axis];
        if (x != y && x != WF_RUNTIME_DIM && y != WF_RUNTIME_DIM)
            return false;
    }
    return true;
}

wf_error *wf_shape_check_size(const wf_shape *shape) {
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        if (__builtin_mul_overflow(count, WF_MAX(shape->dims[axis], 1), &count) ||
            count > WF_MOST_ELEMENTS)
            return wf_fail(WF_BAD_DATA, "shape %s is past the limit of 2^40 elements",
                           wf_shape_text(shape).text);
    return NULL;
}

wf_phrase wf_shape_text(const wf_shape *shape) {
    wf_phrase phrase = {"["};
    size_t used = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        used += (size_t)snprintf(phrase.text + used, sizeof phrase.text - used, "%s%" PRId64,
                                 axis ? ", " : "", shape->dims[axis]);
    phrase.text[used] = ']';
    return phrase;
}

wf_error *wf_type_check_declared(const wf_type *type) {
    const wf_shape *shape = &type->shape;
    if (type->kind != WF_DENSE && type->kind != WF_SPARSE)
        return wf_fail(WF_BAD_GRAPH, "it must be dense or sparse");
    if (type->kind == WF_SPARSE && shape->rank != 1 && shape->rank != 2)
        return wf_fail(WF_BAD_GRAPH, "a sparse value's shape is [B] or [B, F], not %s",
                       wf_shape_text(shape).text);
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] < WF_RUNTIME_DIM)
            return wf_fail(WF_BAD_GRAPH, "a value cannot have shape %s", wf_shape_text(shape).text);
    return wf_shape_check_size(shape);
}

wf_phrase wf_type_text(const wf_type *type) {
    if (type->kind == WF_UPDATE)
        return (wf_phrase){"an update"};
    if (type->kind == WF_TABLE)
        return (wf_phrase){"an embedding table"};
    if (type->kind == WF_LOOKUP)
        return (wf_phrase){"a lookup table or vocabulary"};
    wf_phrase phrase;
    (void)snprintf(phrase.text, sizeof phrase.text, "%s%s %.200s",
                   type->kind == WF_SPARSE ? "sparse " : "", wf_dtype_name(type->dtype),
                   wf_shape_text(&type->shape).text);
    return phrase;
}

void wf_copy_ids(const wf_value *value, uint64_t *ids) {
    size_t count = wf_value_entries(value);
    if (value->type.dtype != WF_INT32) {
        memcpy(ids, value->data, count * sizeof *ids);
        return;
    }
    for (size_t i = 0; i < count; i++)
        ids[i] = (uint64_t)(int64_t)((const int32_t *)value->data)[i];
}

void wf_storage_set_allocator(wf_storage *storage, wf_allocator *allocator) {
    storage->data.allocator = storage->offsets.allocator = storage->weights.allocator = allocator;
    storage->positions.allocator = storage->extra.allocator = allocator;
}

void wf_storage_free(wf_storage *storage) {
    wf_buffer_free(&storage->data);
    wf_buffer_free(&storage->offsets);
    wf_buffer_free(&storage->weights);
    wf_buffer_free(&storage->positions);
    wf_buffer_free(&storage->extra);
}

wf_error *wf_value_alloc_dense(wf_value *value, wf_storage *storage, const wf_shape *shape) {
    WF_TRY(wf_shape_check_size(shape));
    size_t bytes = wf_shape_count(shape) * wf_dtype_size(value->type.dtype);
    wf_buffer *buffer = wf_storage_for_dense(storage, bytes);
    if (!buffer->data || bytes > buffer->capacity) // Seldom, and every node of a run comes here.
        WF_TRY(wf_buffer_reserve(buffer, bytes, 1));
    value->type.kind = WF_DENSE;
    value->type.shape = *shape;
    value->data = buffer->data;
    return NULL;
}

wf_error *wf_value_alloc_sparse(wf_value *value, wf_storage *storage, const wf_shape *shape,
                                size_t entries, bool weighted) {
    WF_TRY(wf_shape_check_size(shape));
    if (entries > INT32_MAX)
        return wf_fail(WF_BAD_DATA, "%zu entries in one batch are past the limit of 2^31 - 1",
                       entries);
    WF_TRY(wf_buffer_reserve(&storage->data, entries, wf_dtype_size(value->type.dtype)));
    WF_TRY(wf_buffer_reserve(&storage->offsets, wf_shape_count(shape) + 1, sizeof(int32_t)));
    if (weighted)
        WF_TRY(wf_buffer_reserve(&storage->weights, entries, sizeof(float)));
    value->type.kind = WF_SPARSE;
    value->type.shape = *shape;
    value->data = storage->data.data;
    value->offsets = storage->offsets.data;
    value->weights = weighted ? storage->weights.data : NULL;
    value->positions = NULL;
    return NULL;
}
