// What the reader and the writer of safetensors agree on.
#ifndef WF_IO_SAFETENSORS_FORMAT_H
#define WF_IO_SAFETENSORS_FORMAT_H

#include "io/safetensors.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "tensors are stored as they lie in memory, and the format is little-endian");

// The limit on the header is the format's own.
enum { LENGTH_BYTES = 8, MOST_HEADER_BYTES = 100 * 1000 * 1000 };
static const char metadata_key[] = "__metadata__";

// The format's dtypes, widest first, which is the order that keeps tensors aligned without gaps.
enum { STORED_DTYPES = 7 };
static const char *const stored_names[STORED_DTYPES + 1] = {"I64", "U64", "F32", "I32",
                                                            "F16", "U8",  "I8",  NULL};
static const wf_dtype stored_dtypes[STORED_DTYPES] = {WF_INT64,   WF_ID,   WF_FLOAT32, WF_INT32,
                                                      WF_FLOAT16, WF_BYTE, WF_INT8};

static inline size_t tensor_bytes(const wf_type *type) {
    return wf_shape_count(&type->shape) * wf_dtype_size(type->dtype);
}

static inline wf_error *in_tensor(wf_error *error, const char *name) {
    return error ? wf_error_wrap(error, "tensor %s", wf_quote(name).text) : NULL;
}

#endif
