#include "io/row_list.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/limits.h"
#include "base/map.h"
#include "base/number.h"
#include "io/input.h"

// ---- Reading

// Takes the first cell off `*rest`, whose bytes are NULL after the last.
static wf_string take_cell(wf_string *rest, char delimiter) {
    const char *end = memchr(rest->bytes, delimiter, rest->size);
    wf_string cell = {rest->bytes, end ? (size_t)(end - rest->bytes) : rest->size};
    *rest = end ? (wf_string){end + 1, rest->size - cell.size - 1} : (wf_string){0};
    return cell;
}

static wf_error *read_id(wf_dtype dtype, wf_string text, uint64_t *words) {
    wf_string rest = text;
    wf_string first = take_cell(&rest, ':');
    bool wide = dtype == WF_ID128;
    if (wide == (rest.bytes != NULL) && wf_parse_id(first.bytes, first.size, words) &&
        (!wide || wf_parse_id(rest.bytes, rest.size, words + 1)))
        return NULL;
    return wf_fail(WF_BAD_DATA, "expected %s, got %s%s", wide ? "an id as HIGH:LOW" : "an id",
                   wf_quote_bytes(text.bytes, text.size).text,
                   wide ? "" : "; for tokens, name their field (--field)");
}

static wf_error *read_values(wf_string rest, char delimiter, size_t dim, float *values) {
    size_t count = 0;
    for (; rest.bytes; count++) {
        wf_string cell = take_cell(&rest, delimiter);
        if (count < dim && !wf_parse_float(cell.bytes, cell.size, &values[count]))
            return wf_fail(WF_BAD_DATA, "expected a finite number, got %s",
                           wf_quote_bytes(cell.bytes, cell.size).text);
    }
    if (count != dim)
        return wf_fail(WF_BAD_DATA, "a row has %zu value%s, but this line has %zu after its id",
                       dim, dim == 1 ? "" : "s", count);
    return NULL;
}

static wf_error *add_row(wf_row_list *list, wf_string line, size_t number,
                         const wf_key_reader *keys) {
    wf_storage *storage = &list->storage;
    size_t row = wf_value_count(&list->ids);
    size_t id_size = wf_dtype_size(list->ids.type.dtype);
    WF_TRY(wf_buffer_extend(&storage->data, row + 1, id_size));
    WF_TRY(wf_buffer_extend(&storage->weights, (row + 1) * list->dim, sizeof(float)));
    WF_TRY(wf_buffer_extend(&storage->positions, row + 1, sizeof number));
    ((size_t *)storage->positions.data)[row] = number;
    list->ids.type.shape.dims[0]++;
    // Published word vectors come with spaces.
    char delimiter = memchr(line.bytes, '\t', line.size) ? '\t' : ' ';
    wf_string key = take_cell(&line, delimiter);
    uint64_t *id = (uint64_t *)storage->data.data + row * (id_size / sizeof *id);
    WF_TRY(keys ? keys->read(keys->context, key, id) : read_id(list->ids.type.dtype, key, id));
    return read_values(line, delimiter, list->dim,
                       (float *)storage->weights.data + row * list->dim);
}

wf_error *wf_row_list_read(wf_row_list *list, const char *path, const wf_key_reader *keys) {
    char *text = NULL;
    size_t size = 0;
    WF_TRY(wf_input_read_whole(path, (size_t)WF_MOST_ROW_LIST_MIB << 20, &text, &size));
    list->ids.type.shape = WF_SHAPE(0);
    wf_error *error = NULL;
    wf_string rest = {text, size};
    for (size_t number = 1; rest.bytes && !error; number++) {
        wf_string line = take_cell(&rest, '\n');
        while (line.size && (line.bytes[line.size - 1] == '\r' || line.bytes[line.size - 1] == ' '))
            line.size--;
        if (line.size)
            error = wf_error_wrap(add_row(list, line, number, keys), "%s:%zu", path, number);
    }
    wf_free(text);
    list->ids.data = list->storage.data.data;
    list->values = list->storage.weights.data;
    list->lines = list->storage.positions.data;
    return error;
}

// ---- Writing

void wf_row_list_write(const wf_row_list *list, wf_text *out) {
    const uint64_t *ids = list->ids.data;
    for (size_t row = 0; row < wf_value_count(&list->ids); row++) {
        if (list->ids.type.dtype == WF_ID128)
            wf_text_format(out, "%" PRIu64 ":%" PRIu64, ids[2 * row], ids[2 * row + 1]);
        else
            wf_text_format(out, "%" PRIu64, ids[row]);
        for (size_t i = 0; i < list->dim; i++) {
            char cell[1 + WF_NUMBER_TEXT_SIZE] = "\t";
            size_t size = wf_format_float(list->values[row * list->dim + i], cell + 1);
            wf_text_append_bytes(out, cell, 1 + size);
        }
        wf_text_append(out, "\n");
    }
}

// ---- Checking

static wf_error *check_row(const wf_row_list *list, size_t row, size_t id_limit, wf_map *seen) {
    for (size_t i = 0; i < list->dim; i++)
        if (!isfinite(list->values[row * list->dim + i]))
            return wf_fail(WF_BAD_DATA, "value %zu is not finite", i);
    if (id_limit != SIZE_MAX && (uint64_t)wf_integer_at(&list->ids, row) >= id_limit)
        return wf_fail(WF_BAD_DATA, "there is no row %" PRId64 ": there are %zu, counted from 0",
                       wf_integer_at(&list->ids, row), id_limit);
    size_t size = wf_dtype_size(list->ids.type.dtype);
    char *ids = list->ids.data;
    const char *earlier = wf_map_get(seen, ids + row * size, size);
    if (!earlier)
        return wf_map_put(seen, ids + row * size, size, ids + row * size);
    size_t first = (size_t)(earlier - ids) / size;
    return wf_fail(WF_BAD_DATA, "the id is repeated from %s %zu", list->lines ? "line" : "row",
                   list->lines ? list->lines[first] : first);
}

wf_error *wf_row_list_check(const wf_row_list *list, size_t id_limit, const char *path) {
    wf_map seen = {0};
    wf_error *error = NULL;
    for (size_t row = 0; row < wf_value_count(&list->ids) && !error; row++) {
        error = check_row(list, row, id_limit, &seen);
        if (error && list->lines)
            error = wf_error_wrap(error, "%s:%zu", path, list->lines[row]);
        else if (error)
            error = wf_error_wrap(error, "%s%srow %zu", path ? path : "", path ? ": " : "", row);
    }
    wf_map_free(&seen);
    return error;
}
