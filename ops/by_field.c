// Keeping the integer ids of several fields apart in one table.
#include <inttypes.h>

#include "ops/entries.h"
#include "ops/registry.h"

typedef struct {
    const wf_json *sizes;
    wf_value limits; // the sizes as int64: a list, a scalar for all fields, or without data
} field_attrs;

static int64_t field_size(const field_attrs *attrs, size_t field) {
    return wf_integer_at(&attrs->limits, attrs->limits.type.shape.rank ? field : 0);
}

static wf_error *check_fields(const field_attrs *attrs, const wf_shape *ids) {
    if (ids->rank != 2)
        return wf_fail(WF_BAD_GRAPH, "the ids must have shape [B, F], but have %s",
                       wf_shape_text(ids).text);
    int64_t fields = ids->dims[1];
    if (!attrs->sizes || fields == WF_RUNTIME_DIM)
        return NULL;
    const wf_shape *sizes = &attrs->limits.type.shape;
    if (sizes->rank && sizes->dims[0] != fields)
        return wf_fail(WF_BAD_DATA, "there are %" PRId64 " \"sizes\" for %" PRId64 " fields",
                       sizes->dims[0], fields);
    int64_t total = 0;
    bool overflows = !sizes->rank && __builtin_mul_overflow(field_size(attrs, 0), fields, &total);
    for (size_t field = 0; sizes->rank && field < (size_t)fields; field++)
        overflows |= __builtin_add_overflow(total, field_size(attrs, field), &total);
    return overflows ? wf_fail(WF_BAD_DATA, "the \"sizes\" must add up to less than 2^63") : NULL;
}

static wf_error *infer_by_field(wf_node *node, wf_arena *arena) {
    field_attrs *attrs = node->attrs;
    WF_TRY(
        wf_read_elements("sizes", attrs->sizes, WF_INT64, WF_RUNTIME_DIM, arena, &attrs->limits));
    for (size_t i = 0; i < wf_value_count(&attrs->limits); i++)
        if (field_size(attrs, i) < 1)
            return wf_fail(WF_BAD_GRAPH, "\"sizes\" must be at least 1, not %" PRId64,
                           field_size(attrs, i));
    wf_infer_entries(node, 0, attrs->sizes ? WF_INT64 : WF_ID128);
    return check_fields(attrs, wf_input_shape(node, 0));
}

static size_t bag_end(const wf_value *ids, size_t bag) {
    return ids->offsets ? (size_t)ids->offsets[bag + 1] : bag + 1;
}

static void pair_row(const wf_value *ids, size_t row, uint64_t (*out)[2]) {
    size_t fields = (size_t)ids->type.shape.dims[1];
    size_t e = wf_row_start(ids, row);
    for (size_t field = 0; field < fields; field++) {
        for (size_t end = bag_end(ids, row * fields + field); e < end; e++) {
            out[e][0] = field;
            out[e][1] = (uint64_t)wf_integer_at(ids, e);
        }
    }
}

WF_FAILS static wf_error *refuse_id(int64_t id, size_t field, int64_t size) {
    return wf_fail(WF_BAD_DATA,
                   "id %" PRId64 " is outside field %zu, whose ids go from 0 to %" PRId64, id,
                   field, size - 1);
}

static wf_error *shift_row(const field_attrs *attrs, const wf_value *ids, size_t row,
                           int64_t *out) {
    size_t fields = (size_t)ids->type.shape.dims[1];
    size_t e = wf_row_start(ids, row);
    int64_t first = 0;
    for (size_t field = 0; field < fields; field++) {
        int64_t size = field_size(attrs, field);
        for (size_t end = bag_end(ids, row * fields + field); e < end; e++) {
            int64_t id = wf_integer_at(ids, e);
            if (id < 0 || id >= size)
                return wf_blame_entry(refuse_id(id, field, size), ids, e);
            out[e] = first + id;
        }
        first += size;
    }
    return NULL;
}

static wf_error *run_by_field(wf_run *run) {
    const field_attrs *attrs = run->node->attrs;
    const wf_value *ids = run->inputs[0];
    WF_TRY(check_fields(attrs, &ids->type.shape));
    WF_TRY(wf_run_alloc_entries(run, 0));
    for (size_t row = 0; row < wf_value_rows(ids); row++) {
        if (attrs->sizes)
            WF_TRY(shift_row(attrs, ids, row, run->outputs[0].data));
        else
            pair_row(ids, row, run->outputs[0].data);
    }
    return NULL;
}

static const wf_op by_field_op = {
    .name = "by_field",
    .family = "Features",
    .doc = "Keeps the ids of [B, F], dense or sparse, apart by field, so that the fields can share "
           "a table. Each becomes the id128 [field, id], for a table whose `key` is `id128`; "
           "fields count from 0. With `sizes` it becomes an int64, for a table with `rows`.",
    .inputs = WF_INPUTS({"ids", WF_TAKES_IDS | WF_TAKES_SPARSE, WF_ONE}),
    .attrs =
        (const wf_field[]){
            WF_FIELD(field_attrs, sizes, JSON,
                     "How many ids each field has: a list, or one number for all. An id moves up "
                     "by the sizes of the fields before it, and one outside its own is an error."),
            {0},
        },
    .attrs_size = sizeof(field_attrs),
    .infer = infer_by_field,
    .gradient = wf_gradient_of_entries,
    .run = run_by_field,
};

const wf_op *const wf_by_field_ops[] = {&by_field_op, NULL};
