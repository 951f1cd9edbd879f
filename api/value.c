// Values across the API's boundary.
#include <string.h>

#include "api/internal.h"
#include "base/float_mode.h"
#include "base/number.h"
#include "base/value_json.h"
#include "io/npy.h"

_Static_assert((int)WEFT_ID128 == WF_ID128 && (int)WEFT_TABLE == WF_TABLE &&
                   (int)WEFT_MAX_RANK == WF_MAX_RANK &&
                   (int)WEFT_FLOAT_TEXT_SIZE == WF_NUMBER_TEXT_SIZE &&
                   sizeof(weft_string) == sizeof(wf_string),
               "weft.h mirrors base/");

weft_type wf_to_public_type(const wf_type *type) {
    weft_kind kind = type->kind == WF_LOOKUP ? WEFT_TABLE : (weft_kind)type->kind;
    weft_type out = {kind, (weft_dtype)type->dtype, type->shape.rank, {0}};
    memcpy(out.shape, type->shape.dims, (size_t)out.rank * sizeof *out.shape);
    return out;
}

weft_value wf_to_public_value(const wf_value *value) {
    return (weft_value){wf_to_public_type(&value->type), value->data, value->offsets,
                        value->weights, value->positions};
}

wf_error *wf_from_public_type(const weft_type *given, wf_type *type) {
    if ((unsigned)given->kind > WEFT_UPDATE || (unsigned)given->dtype > WEFT_ID128 ||
        given->rank < 0 || given->rank > WEFT_MAX_RANK)
        return wf_fail(WF_INVALID_ARGUMENT, "a value cannot have kind %d, dtype %d and rank %d",
                       (int)given->kind, (int)given->dtype, given->rank);
    *type = (wf_type){(wf_kind)given->kind, (wf_dtype)given->dtype, {.rank = given->rank}};
    memcpy(type->shape.dims, given->shape, (size_t)given->rank * sizeof *given->shape);
    return NULL;
}

static wf_error *check_shape(const wf_shape *shape) {
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] < 0)
            return wf_fail(WF_INVALID_ARGUMENT, "a value cannot have shape %s",
                           wf_shape_text(shape).text);
    return wf_shape_check_size(shape);
}

static wf_error *check_offsets(const int32_t *offsets, size_t bags) {
    if (!offsets || offsets[0] != 0)
        return wf_fail(WF_INVALID_ARGUMENT, "a sparse value needs offsets, which start with 0");
    for (size_t bag = 0; bag < bags; bag++)
        if (offsets[bag + 1] < offsets[bag])
            return wf_fail(WF_INVALID_ARGUMENT, "offsets[%zu] is %d, which is below the one before",
                           bag + 1, offsets[bag + 1]);
    return NULL;
}

static wf_error *check_positions(const wf_value *value) {
    for (size_t bag = 0, count = wf_value_count(value); bag < count; bag++) {
        int32_t previous = -1;
        for (int32_t e = value->offsets[bag]; e < value->offsets[bag + 1]; e++) {
            if (value->positions[e] <= previous)
                return wf_fail(WF_INVALID_ARGUMENT,
                               "positions[%d] is %d, but a bag's must increase, from 0 or more", e,
                               value->positions[e]);
            previous = value->positions[e];
        }
    }
    return NULL;
}

static wf_error *check_data(wf_value *value) {
    static max_align_t nothing; // Kernels may then pass any value's data to memcpy.
    size_t entries = wf_value_entries(value);
    if (!value->data && entries)
        return wf_fail(WF_INVALID_ARGUMENT, "the value's data is NULL");
    if (!value->data)
        value->data = &nothing;
    const wf_string *strings = value->data;
    for (size_t i = 0; value->type.dtype == WF_STRING && i < entries; i++)
        if (!strings[i].bytes && strings[i].size)
            return wf_fail(WF_INVALID_ARGUMENT, "the bytes of string %zu are NULL", i);
    return NULL;
}

wf_error *wf_from_public_value(const weft_value *given, wf_value *value) {
    *value = (wf_value){.device = {WF_DEVICE_CPU, WF_ANY_UNIT}, .data = (void *)given->data};
    WF_TRY(wf_from_public_type(&given->type, &value->type));
    WF_TRY(check_shape(&value->type.shape));
    if (value->type.kind == WF_SPARSE) {
        WF_TRY(check_offsets(given->offsets, wf_value_count(value)));
        value->offsets = (int32_t *)given->offsets;
        value->weights = (float *)given->weights;
        value->positions = (int32_t *)given->positions;
    }
    if (value->positions)
        WF_TRY(check_positions(value));
    return value->type.kind == WF_UPDATE ? NULL : check_data(value);
}

size_t weft_value_count(const weft_value *value) {
    size_t count = value != NULL;
    for (int axis = 0; count && axis < value->type.rank && axis < WEFT_MAX_RANK; axis++)
        count *= (size_t)WF_MAX(value->type.shape[axis], 0);
    return count;
}

const char *weft_dtype_name(weft_dtype dtype) {
    return (unsigned)dtype <= WEFT_ID128 ? wf_dtype_name((wf_dtype)dtype) : "unknown";
}

typedef struct {
    weft_value view; // first, so that its address is the owner's
    wf_storage storage;
} owned_value;

void weft_value_free(weft_value *value) {
    if (value)
        wf_storage_free(&((owned_value *)value)->storage);
    wf_free(value);
}

wf_error *wf_hand_over_value(wf_error *error, const wf_value *read, wf_storage *storage,
                             weft_value **value) {
    owned_value *owned = NULL;
    if (!error)
        error = WF_NEW(&owned, 1);
    if (owned)
        *owned = (owned_value){wf_to_public_value(read), *storage};
    else
        wf_storage_free(storage);
    *value = (weft_value *)owned;
    return error;
}

weft_error *weft_value_from_json(const char *json, const weft_type *type, weft_value **value) {
    WF_REQUIRE(json);
    WF_REQUIRE(type);
    WF_REQUIRE(value);
    WF_USE_EXACT_FLOATS();
    *value = NULL;
    if (type->kind != WEFT_DENSE && type->kind != WEFT_SPARSE)
        return wf_fail(WF_INVALID_ARGUMENT, "only dense and sparse outputs take a value");
    wf_type wanted;
    wf_json *root = NULL;
    WF_TRY(wf_from_public_type(type, &wanted));
    WF_TRY(wf_json_parse(json, strlen(json), NULL, &root));
    wf_value read = {0};
    wf_storage storage = {0};
    wf_error *error = wf_value_from_json(root, &wanted, &read, &storage);
    wf_json_free(root);
    return wf_hand_over_value(error, &read, &storage, value);
}

weft_error *weft_value_from_npy(const char *path, weft_dtype dtype, weft_value **value) {
    WF_REQUIRE(path);
    WF_REQUIRE(value);
    WF_USE_EXACT_FLOATS();
    wf_value read = {0};
    wf_storage storage = {0};
    wf_error *error = wf_from_public_type(&(weft_type){.dtype = dtype}, &read.type);
    if (!error)
        error = wf_npy_read(path, read.type.dtype, &read, &storage);
    return wf_hand_over_value(error, &read, &storage, value);
}

weft_error *weft_value_to_json(const weft_value *value, char **json) {
    WF_REQUIRE(value);
    WF_REQUIRE(json);
    WF_USE_EXACT_FLOATS();
    *json = NULL;
    wf_value checked;
    WF_TRY(wf_from_public_value(value, &checked));
    wf_text text = {0};
    wf_value_write_json(&text, &checked);
    return wf_text_finish(&text, json);
}

size_t weft_format_float(float value, char text[WEFT_FLOAT_TEXT_SIZE]) {
    WF_USE_EXACT_FLOATS();
    return text ? wf_format_float(value, text) : 0;
}
