// What flows along a graph's edges: types, shapes, and views of dense and sparse data.
#ifndef WF_BASE_VALUE_H
#define WF_BASE_VALUE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/device.h"
#include "base/error.h"
#include "base/memory.h"

enum { WF_MAX_RANK = 8, WF_RUNTIME_DIM = -1 };

// Mirrors weft_dtype in weft.h, up to the internal WF_POINTER.
typedef enum {
    WF_FLOAT32,
    WF_INT32,
    WF_INT64,
    WF_STRING,
    WF_ID,
    WF_ID128,
    WF_POINTER,
    // Only in saved models: strings' bytes, and exported rows.
    WF_BYTE,
    WF_FLOAT16,
    WF_INT8,
} wf_dtype;

// The public dtypes' names in order, then NULL.
extern const char *const wf_dtype_names[];
const char *wf_dtype_name(wf_dtype dtype);
size_t wf_dtype_size(wf_dtype dtype);

// An element of a string tensor. The bytes live as long as the value, and need no terminator.
typedef struct {
    const char *bytes;
    size_t size;
} wf_string;

// Mirrors weft_kind in weft.h, up to the internal WF_LOOKUP.
typedef enum {
    WF_DENSE,
    WF_SPARSE,  // an array of bags, whose shape counts bags
    WF_UPDATE,  // no value: fetching it changes the model
    WF_TABLE,   // [rows, dim]; `data` is the table's state
    WF_LOOKUP,  // a lookup table or vocabulary, which weft.h also calls a table; `data` is its own
    WF_RECORDS, // unparsed records; `data` belongs to the reader
} wf_kind;

typedef struct {
    int rank;
    int zero;                  // in place of padding, so that equal shapes can have equal bytes
    int64_t dims[WF_MAX_RANK]; // WF_RUNTIME_DIM occurs in a node's types, never in a value
} wf_shape;

#define WF_SHAPE(...)                                                                              \
    ((wf_shape){(int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), 0, {__VA_ARGS__}})
#define WF_SCALAR ((wf_shape){0})

// The product of the dims of axes `begin` to `end`, which must be known.
static inline size_t wf_shape_span(const wf_shape *shape, int begin, int end) {
    size_t count = 1;
    for (int axis = begin; axis < end; axis++)
        count *= (size_t)shape->dims[axis];
    return count;
}

static inline size_t wf_shape_count(const wf_shape *shape) {
    return wf_shape_span(shape, 0, shape->rank);
}

// The place along axis 0 of one of a shape's elements, for wf_error_set_row.
static inline wf_batch_row wf_row_of_element(const wf_shape *shape, size_t element) {
    size_t width = wf_shape_span(shape, 1, shape->rank);
    return (wf_batch_row){element / WF_MAX(width, 1), shape->rank ? (size_t)shape->dims[0] : 1};
}

bool wf_shape_is_static(const wf_shape *shape);

static inline bool wf_shape_equal(const wf_shape *a, const wf_shape *b) {
    bool equal = a->rank == b->rank;
    for (int axis = 0; equal && axis < a->rank; axis++)
        equal = a->dims[axis] == b->dims[axis];
    return equal;
}

// Whether the two could be equal at run time.
bool wf_shape_compatible(const wf_shape *a, const wf_shape *b);
// Fails if the known, non-zero dims multiply to more than 2^40. Every node's and every value's
// shape has passed this, so that products of dims cannot overflow.
wf_error *wf_shape_check_size(const wf_shape *shape);
wf_phrase wf_shape_text(const wf_shape *shape); // "[-1, 26]"

typedef struct {
    wf_kind kind;
    wf_dtype dtype;
    wf_shape shape;
} wf_type;

static inline wf_type wf_dense_type(wf_dtype dtype, wf_shape shape) {
    return (wf_type){WF_DENSE, dtype, shape};
}

// Fails unless an output whose type a user declares can have this one.
wf_error *wf_type_check_declared(const wf_type *type);
wf_phrase wf_type_text(const wf_type *type); // "sparse id [-1, 26]"

// A view: it owns nothing. Data is row-major and contiguous.
typedef struct {
    wf_type type;
    wf_device device;
    void *data;         // the elements or, if sparse, the entries' values
    int32_t *offsets;   // if sparse: bag b holds entries offsets[b] to offsets[b + 1], from 0
    float *weights;     // if sparse: one an entry, or NULL for all 1
    int32_t *positions; // if sparse: one an entry, or NULL for 0, 1, 2... in each bag
    size_t entries;     // if sparse and on a GPU, where the host cannot read the last offset
} wf_value;

// A dense value's elements, or a sparse value's bags.
static inline size_t wf_value_count(const wf_value *value) {
    return wf_shape_count(&value->type.shape);
}

// The length of `data`.
static inline size_t wf_value_entries(const wf_value *value) {
    size_t count = wf_value_count(value);
    if (value->type.kind != WF_SPARSE)
        return count;
    return value->device.kind == WF_DEVICE_CUDA ? value->entries : (size_t)value->offsets[count];
}

// The length of the first axis; a scalar is one row.
static inline size_t wf_value_rows(const wf_value *value) {
    return value->type.shape.rank ? (size_t)value->type.shape.dims[0] : 1;
}

// An entry of an int32 or int64 value.
static inline int64_t wf_integer_at(const wf_value *value, size_t i) {
    return value->type.dtype == WF_INT32 ? ((const int32_t *)value->data)[i]
                                         : ((const int64_t *)value->data)[i];
}

// Copies the entries of an id or integer value as ids. Negative integers keep their sign.
void wf_copy_ids(const wf_value *value, uint64_t *ids);

static inline void wf_fill_floats(float *out, size_t count, float value) {
    for (size_t i = 0; i < count; i++)
        out[i] = value;
}

// Memory that a value can view. A zeroed struct is empty.
typedef struct {
    wf_buffer data, offsets, weights, positions;
    wf_buffer extra; // what the elements point to: strings' bytes, or rows
    wf_buffer lent;  // someone else's memory, of any alignment, for dense elements that fit in it
} wf_storage;

// The buffer to reserve for a dense value's elements.
static inline wf_buffer *wf_storage_for_dense(wf_storage *storage, size_t bytes) {
    return storage->lent.data && bytes <= storage->lent.capacity ? &storage->lent : &storage->data;
}

// Only while it is empty.
void wf_storage_set_allocator(wf_storage *storage, wf_allocator *allocator);
void wf_storage_free(wf_storage *storage);

// Makes `value` a dense tensor of its dtype and of `shape` in `storage`, contents undefined.
wf_error *wf_value_alloc_dense(wf_value *value, wf_storage *storage, const wf_shape *shape);

// Makes `value` sparse likewise, with room for its offsets and `entries` entries, and no positions.
wf_error *wf_value_alloc_sparse(wf_value *value, wf_storage *storage, const wf_shape *shape,
                                size_t entries, bool weighted);

#endif
