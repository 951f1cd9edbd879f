#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/fields.h"
#include "base/map.h"
#include "io/safetensors_format.h"
#include "io/tensor_delta.h"

typedef struct {
    const char *name;
    wf_tensor_rows rows;
    size_t begin, end; // from the start of the data
    bool used;
    char *whole; // a copy of scattered rows, once they are asked for in one piece
} listed;

struct wf_tensor_file {
    wf_json *header; // holds the names
    listed *tensors;
    size_t count;
    wf_map by_name;
    wf_tensor_file *joined; // the tensors that were saved in parts, or NULL
    size_t ranks;           // whose parts have been joined
};

typedef struct {
    int dtype;
    wf_shape shape, data_offsets;
} description;

static wf_error *read_description(const wf_json *json, listed *tensor) {
    static const wf_field fields[] = {
        WF_FIELD(description, dtype, CHOICE, "The elements' type.", .required = true,
                 .choices = stored_names),
        WF_FIELD(description, shape, SHAPE, "The size of each axis.", .required = true),
        WF_FIELD(description, data_offsets, INTS, "Where the bytes lie.", .required = true),
        {0},
    };
    description read = {0};
    WF_TRY(wf_fields_read(&(wf_field_reader){0}, fields, json, &read));
    const int64_t *offsets = read.data_offsets.dims;
    if (!wf_shape_is_static(&read.shape))
        return wf_fail(WF_BAD_MODEL, "its shape has a negative size");
    if (read.data_offsets.rank != 2 || offsets[0] < 0 || offsets[1] < offsets[0])
        return wf_fail(WF_BAD_MODEL, "its offsets %s are not a range of bytes",
                       wf_shape_text(&read.data_offsets).text);
    wf_type type = wf_dense_type(stored_dtypes[read.dtype], read.shape);
    *tensor = (listed){wf_json_key(json),
                       wf_tensor_rows_of(&type),
                       (size_t)offsets[0],
                       (size_t)offsets[1],
                       false,
                       NULL};
    if (tensor->end - tensor->begin != tensor_bytes(&type))
        return wf_fail(WF_BAD_MODEL, "%s takes %zu bytes, but its offsets span %zu",
                       wf_type_text(&type).text, tensor_bytes(&type), tensor->end - tensor->begin);
    return NULL;
}

static int compare_places(const void *first, const void *second) {
    const listed *a = first;
    const listed *b = second;
    if (a->begin != b->begin)
        return a->begin < b->begin ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

// The tensors must tile the data exactly.
static wf_error *index_tensors(wf_tensor_file *file, size_t data_size) {
    qsort(file->tensors, file->count, sizeof *file->tensors, compare_places);
    size_t end = 0;
    for (size_t i = 0; i < file->count; i++) {
        listed *tensor = &file->tensors[i];
        if (tensor->begin != end)
            return wf_fail(WF_BAD_MODEL, "tensor %s %s", wf_quote(tensor->name).text,
                           tensor->begin < end ? "overlaps another" : "follows a gap");
        end = tensor->end;
        WF_TRY(wf_map_put(&file->by_name, tensor->name, strlen(tensor->name), tensor));
    }
    if (end != data_size)
        return wf_fail(WF_BAD_MODEL, "the file %s: its tensors take %zu bytes, but it holds %zu",
                       end > data_size ? "is cut short" : "is too long", end, data_size);
    return NULL;
}

static wf_error *read_header(wf_tensor_file *file, const char *bytes, size_t size) {
    uint64_t length = 0;
    if (size < LENGTH_BYTES)
        return wf_fail(WF_BAD_MODEL, "the file is cut short: it has only %zu bytes", size);
    memcpy(&length, bytes, LENGTH_BYTES);
    if (length > MOST_HEADER_BYTES || length > size - LENGTH_BYTES)
        return wf_fail(WF_BAD_MODEL,
                       "the file is cut short or is not safetensors: its %zu bytes claim a header "
                       "of %" PRIu64,
                       size, length);
    WF_TRY(wf_error_wrap(wf_json_parse(bytes + LENGTH_BYTES, length, NULL, &file->header),
                         "the header"));
    if (!wf_json_is(file->header, WF_JSON_OBJECT))
        return wf_error_wrap(wf_json_expected("an object", file->header), "the header");
    WF_TRY(WF_NEW(&file->tensors, wf_json_count(file->header)));
    WF_JSON_EACH (member, file->header) {
        const char *name = wf_json_key(member);
        if (strcmp(name, metadata_key) != 0)
            WF_TRY(in_tensor(read_description(member, &file->tensors[file->count++]), name));
    }
    WF_TRY(index_tensors(file, size - LENGTH_BYTES - length));
    for (size_t i = 0; i < file->count; i++)
        file->tensors[i].rows.base = bytes + LENGTH_BYTES + length + file->tensors[i].begin;
    return NULL;
}

wf_error *wf_tensor_file_open(const void *bytes, size_t size, wf_tensor_file **file) {
    WF_TRY(WF_NEW(file, 1));
    wf_error *error = read_header(*file, bytes, size);
    if (error) {
        wf_tensor_file_close(*file);
        *file = NULL;
    }
    return wf_error_recode(error, WF_BAD_MODEL);
}

static void close_one(wf_tensor_file *file) {
    if (!file)
        return;
    for (size_t i = 0; i < file->count; i++) {
        wf_tensor_rows_free(&file->tensors[i].rows);
        wf_free(file->tensors[i].whole);
    }
    wf_json_free(file->header);
    wf_free(file->tensors);
    wf_map_free(&file->by_name);
    wf_free(file);
}

void wf_tensor_file_close(wf_tensor_file *file) {
    close_one(file ? file->joined : NULL);
    close_one(file);
}

static listed *find(const wf_tensor_file *file, const char *name) {
    return wf_map_get(&file->by_name, name, strlen(name));
}

bool wf_tensor_file_has(const wf_tensor_file *file, const char *name) {
    return find(file, name) != NULL;
}

bool wf_tensor_file_was_used(const wf_tensor_file *file, const char *name) {
    const listed *tensor = find(file, name);
    return tensor && tensor->used;
}

wf_error *wf_tensor_file_visit(const wf_tensor_file *file, wf_tensor_visitor *visit,
                               void *context) {
    for (; file; file = file->joined)
        for (size_t i = 0; i < file->count; i++)
            if (!wf_is_delta_list(file->tensors[i].name))
                WF_TRY(visit(context, file->tensors[i].name, &file->tensors[i].rows.type));
    return NULL;
}

const wf_type *wf_tensor_file_type(const wf_tensor_file *file, const char *name) {
    const listed *tensor = find(file, name);
    return tensor ? &tensor->rows.type : NULL;
}

static bool is_aligned(const wf_tensor_rows *rows) {
    return (uintptr_t)rows->base % wf_dtype_size(rows->type.dtype) == 0;
}

static wf_error *check_type(const char *name, const wf_type *saved, const wf_type *needed) {
    if (needed->dtype == saved->dtype && wf_shape_compatible(&needed->shape, &saved->shape))
        return NULL;
    return wf_fail(WF_BAD_MODEL, "tensor %s is %s, but %s is needed", wf_quote(name).text,
                   wf_type_text(saved).text, wf_type_text(needed).text);
}

wf_error *wf_tensor_file_rows(const wf_tensor_file *file, const char *name, const wf_type *type,
                              wf_tensor_rows *rows) {
    listed *tensor = find(file, name);
    if (!tensor)
        return wf_fail(WF_BAD_MODEL, "tensor %s is missing", wf_quote(name).text);
    WF_TRY(check_type(name, &tensor->rows.type, type));
    if (!is_aligned(&tensor->rows))
        return wf_fail(WF_BAD_MODEL, "tensor %s is not aligned", wf_quote(name).text);
    tensor->used = true;
    *rows = tensor->rows;
    return NULL;
}

wf_error *wf_tensor_file_get(const wf_tensor_file *file, const char *name, const wf_type *type,
                             wf_value *value) {
    wf_tensor_rows rows = {0};
    WF_TRY(wf_tensor_file_rows(file, name, type, &rows));
    listed *tensor = find(file, name);
    bool is_scattered = rows.marks || rows.parts;
    if (is_scattered && !tensor->whole) {
        WF_TRY(wf_alloc(&tensor->whole, rows.count, rows.row_bytes));
        for (size_t row = 0; row < rows.count; row++)
            memcpy(tensor->whole + row * rows.row_bytes, wf_tensor_row(&rows, row), rows.row_bytes);
    }
    *value =
        (wf_value){.type = rows.type, .data = is_scattered ? tensor->whole : (void *)rows.base};
    return NULL;
}

// ---- Deltas

static wf_error *apply_list(wf_tensor_file *delta, const wf_tensor_file *earlier,
                            const listed *list) {
    size_t size = strlen(list->name) - strlen(WF_DELTA_LIST_SUFFIX);
    listed *changed = wf_map_get(&delta->by_name, list->name, size);
    const listed *before = wf_map_get(&earlier->by_name, list->name, size);
    if (!changed || !before || wf_is_delta_list(changed->name))
        return wf_fail(WF_BAD_MODEL, "it lists the rows of a tensor that is missing");
    if (!is_aligned(&changed->rows))
        return wf_fail(WF_BAD_MODEL, "its rows are not aligned");
    wf_type list_type = wf_dense_type(WF_INT64, WF_SHAPE((int64_t)changed->rows.count + 1));
    wf_value numbers;
    WF_TRY(wf_tensor_file_get(delta, list->name, &list_type, &numbers));
    wf_tensor_rows replacing = changed->rows;
    return wf_tensor_rows_replace(&before->rows, &replacing, numbers.data, &changed->rows);
}

wf_error *wf_tensor_file_apply(wf_tensor_file *delta, wf_tensor_file *earlier) {
    wf_error *error = NULL;
    for (const listed *tensor = delta->tensors; !error && tensor < delta->tensors + delta->count;
         tensor++)
        if (wf_is_delta_list(tensor->name))
            error = in_tensor(apply_list(delta, earlier, tensor), tensor->name);
    wf_tensor_file_close(earlier);
    return wf_error_recode(error, WF_BAD_MODEL);
}

// ---- Parts

static wf_error *begin_joining(wf_tensor_file *file, listed *tensor, size_t ranks) {
    if (find(file, tensor->name))
        return wf_fail(WF_BAD_MODEL, "it is saved both whole and in parts");
    WF_TRY(WF_NEW(&tensor->rows.parts, ranks));
    return wf_map_put(&file->by_name, tensor->name, strlen(tensor->name), tensor);
}

// Rank 0's `part` is `whole` itself.
static wf_error *append_part(wf_tensor_rows *whole, const listed *part) {
    if (!part || !wf_tensor_rows_alike(&whole->type, &part->rows.type) || !is_aligned(&part->rows))
        return wf_fail(WF_BAD_MODEL, "its part is missing, misshapen or not aligned");
    size_t first = whole->part_count ? whole->count : 0;
    size_t count = first + part->rows.count;
    if (count > INT64_MAX)
        return wf_fail(WF_BAD_MODEL, "it has too many rows");
    whole->parts[whole->part_count++] = (wf_tensor_part){first, part->rows.base};
    whole->count = count;
    whole->type.shape.dims[0] = (int64_t)count;
    return NULL;
}

static wf_error *join(wf_tensor_file *file, const wf_tensor_file *parts, size_t ranks) {
    const wf_tensor_file *joined = file->joined;
    if (parts->count != joined->count)
        return wf_fail(WF_BAD_MODEL, "it has %zu tensors, but rank 0 saved %zu", parts->count,
                       joined->count);
    for (listed *tensor = joined->tensors; tensor < joined->tensors + joined->count; tensor++) {
        if (parts == joined)
            WF_TRY(in_tensor(begin_joining(file, tensor, ranks), tensor->name));
        WF_TRY(in_tensor(append_part(&tensor->rows, find(parts, tensor->name)), tensor->name));
    }
    return NULL;
}

wf_error *wf_tensor_file_join(wf_tensor_file *file, wf_tensor_file *parts, size_t ranks) {
    if (file->ranks++ == 0)
        file->joined = parts;
    wf_error *error = join(file, parts, ranks);
    if (parts != file->joined)
        wf_tensor_file_close(parts);
    return wf_error_recode(error, WF_BAD_MODEL);
}

size_t wf_tensor_file_ranks(const wf_tensor_file *file) {
    return WF_MAX(file->ranks, 1);
}

wf_error *wf_tensor_file_get_part(const wf_tensor_file *file, const char *name, const wf_type *type,
                                  size_t rank, wf_value *value) {
    listed *tensor = find(file, name);
    if (!tensor || !tensor->rows.parts)
        return wf_tensor_file_get(file, name, type, value);
    const wf_tensor_rows *rows = &tensor->rows;
    size_t end = rank + 1 < rows->part_count ? rows->parts[rank + 1].first : rows->count;
    *value = (wf_value){.type = rows->type, .data = (void *)rows->parts[rank].base};
    value->type.shape.dims[0] = (int64_t)(end - rows->parts[rank].first);
    WF_TRY(check_type(name, &value->type, type));
    tensor->used = true;
    return NULL;
}
