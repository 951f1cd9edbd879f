// Values to and from JSON: nested lists, and for a sparse value such lists nested by bag.
#ifndef WF_BASE_VALUE_JSON_H
#define WF_BASE_VALUE_JSON_H

#include "base/json.h"
#include "base/value.h"

// Reads a tensor of `dtype` into `storage`. Its shape is that of the nesting.
wf_error *wf_dense_from_json(const wf_json *json, wf_dtype dtype, wf_value *value,
                             wf_storage *storage);

// Reads bags [B] or [B, F]. `weights` and `positions` are nested like `values`, or NULL.
// `rank` is 1 or 2, or 0 to take it from the nesting.
wf_error *wf_sparse_from_json(const wf_json *values, const wf_json *weights,
                              const wf_json *positions, wf_dtype dtype, int rank, wf_value *value,
                              wf_storage *storage);

// Reads what wf_value_write_json writes, as a value of `type`'s kind and dtype. A sparse value may
// also be just its "values".
wf_error *wf_value_from_json(const wf_json *json, const wf_type *type, wf_value *value,
                             wf_storage *storage);

// A sparse value is {"values": ..., "weights": ...}, with "positions" if it has them.
// An update is null.
void wf_value_write_json(wf_text *out, const wf_value *value);

#endif
