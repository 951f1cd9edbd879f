// A variable or table to and from .npy and TSV files.
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "api/internal.h"
#include "api/token.h"
#include "api/weights.h"
#include "base/file.h"
#include "base/float_mode.h"
#include "io/npy.h"

static const char npy_ending[] = ".npy";

typedef struct {
    wf_weights weights;
    const char *path;
    wf_arena arena;
    wf_row_list rows;
    wf_storage tensor_storage;
    wf_text pending; // bytes that are yet to be written
} transfer;

static wf_error *end_transfer(transfer *t, wf_error *error, size_t *rows) {
    if (rows)
        *rows = error ? 0 : wf_value_count(&t->rows.ids);
    wf_arena_free(&t->arena);
    wf_storage_free(&t->rows.storage);
    wf_storage_free(&t->tensor_storage);
    wf_text_free(&t->pending);
    return error;
}

static bool ends_with(const char *text, const char *ending) {
    size_t size = strlen(text);
    return size >= strlen(ending) && strcmp(text + size - strlen(ending), ending) == 0;
}

static bool is_hashed(const transfer *t) {
    return t->weights.id_limit == SIZE_MAX;
}

static wf_error *name_ids_file(transfer *t, const char **path) {
    int stem = (int)(strlen(t->path) - strlen(npy_ending));
    return wf_arena_format(&t->arena, path, "%.*s.ids%s", stem, t->path, npy_ending);
}

// ---- Exporting

static wf_error *flush(transfer *t, int file) {
    if (t->pending.error)
        return wf_error_copy(t->pending.error);
    size_t size = t->pending.size;
    t->pending.size = 0;
    return wf_file_write(file, t->pending.bytes, size);
}

static wf_error *write_ids(transfer *t, int file) {
    const wf_value *ids = &t->rows.ids;
    wf_npy_write_header(&t->pending, &ids->type);
    WF_TRY(flush(t, file));
    return wf_file_write(file, ids->data, wf_value_count(ids) * wf_dtype_size(ids->type.dtype));
}

// A piece at a time, so that a large table is never copied whole.
static wf_error *write_rows(transfer *t, int file) {
    enum { PIECE_VALUES = 1 << 16 };
    const wf_value *ids = &t->rows.ids;
    size_t count = wf_value_count(ids);
    size_t dim = t->weights.dim;
    size_t most = PIECE_VALUES / (dim + 1) + 1;
    float *values = NULL;
    bool *found = NULL;
    WF_TRY(WF_ARENA_NEW(&t->arena, &values, most * dim));
    WF_TRY(WF_ARENA_NEW(&t->arena, &found, most));
    bool npy = ends_with(t->path, npy_ending);
    wf_type table = wf_dense_type(WF_FLOAT32, WF_SHAPE((int64_t)count, (int64_t)dim));
    if (npy)
        wf_npy_write_header(&t->pending,
                            t->weights.is_table ? &table : &t->weights.node->outputs[0].type);
    for (size_t done = 0; done < count; done += most) {
        size_t size = WF_MIN(most, count - done);
        wf_row_list piece = {.ids = *ids, .values = values, .dim = dim};
        piece.ids.type.shape = WF_SHAPE((int64_t)size);
        piece.ids.data = (char *)ids->data + done * wf_dtype_size(ids->type.dtype);
        WF_TRY(wf_weights_read(&t->weights, &piece.ids, values, found));
        if (npy)
            wf_text_append_bytes(&t->pending, (const char *)values, size * dim * sizeof *values);
        else
            wf_row_list_write(&piece, &t->pending);
        WF_TRY(flush(t, file));
    }
    return flush(t, file);
}

// Half a TSV would pass for a whole one, so a failure leaves no file.
static wf_error *write_file(transfer *t, const char *path, wf_error *(*fill)(transfer *, int)) {
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (file < 0)
        return wf_fail_errno(errno, "cannot create %s", path);
    wf_error *error = wf_error_wrap(fill(t, file), "%s", path);
    if (close(file) != 0 && !error)
        error = wf_fail_errno(errno, "cannot write %s", path);
    if (error)
        unlink(path);
    return error;
}

static wf_error *export_files(void *argument) {
    transfer *t = argument;
    WF_TRY(wf_weights_list_ids(&t->weights, &t->rows.ids, &t->rows.storage));
    WF_TRY(write_file(t, t->path, write_rows));
    if (!is_hashed(t) || !ends_with(t->path, npy_ending))
        return NULL;
    const char *ids_path = NULL;
    wf_error *error = name_ids_file(t, &ids_path);
    if (!error)
        error = write_file(t, ids_path, write_ids);
    if (error) // Beside an older file of ids, the rows would be imported under the wrong ones.
        unlink(t->path);
    return error;
}

weft_error *weft_session_export_weights(weft_session *session, const char *name, const char *path,
                                        size_t *rows) {
    WF_REQUIRE(session);
    WF_REQUIRE(name);
    WF_REQUIRE(path);
    WF_USE_EXACT_FLOATS();
    if (!ends_with(path, npy_ending) && !ends_with(path, ".tsv"))
        return wf_fail(WF_INVALID_ARGUMENT, "cannot export to %s: it must end in .npy or .tsv",
                       path);
    transfer t = {.path = path};
    WF_TRY(wf_weights_find(session, name, WF_A_VARIABLE | WF_A_TABLE, &t.weights));
    if (t.weights.is_table && session->env.group)
        return wf_fail(WF_INVALID_ARGUMENT,
                       "a rank holds only part of %s; save the model, and export the table from "
                       "that in one process",
                       wf_quote(name).text);
    return end_transfer(&t, wf_session_look(session, export_files, &t), rows);
}

// ---- Importing

static wf_error *read_ids(transfer *t) {
    const char *path = NULL;
    wf_value *ids = &t->rows.ids;
    WF_TRY(name_ids_file(t, &path));
    WF_TRY(wf_error_wrap(wf_npy_read(path, t->weights.key, ids, &t->rows.storage),
                         "a hash table needs its rows' ids"));
    if (ids->type.shape.rank != 1)
        return wf_fail(WF_BAD_DATA, "%s: the ids must be a vector, but their shape is %s", path,
                       wf_shape_text(&ids->type.shape).text);
    return NULL;
}

static wf_error *import_npy(transfer *t, const char *field) {
    if (field)
        return wf_fail(WF_INVALID_ARGUMENT, "%s cannot hold a field's tokens; a TSV can", t->path);
    wf_value tensor = {0};
    WF_TRY(wf_npy_read(t->path, WF_FLOAT32, &tensor, &t->tensor_storage));
    WF_TRY(is_hashed(t) ? read_ids(t)
                        : wf_weights_list_ids(&t->weights, &t->rows.ids, &t->rows.storage));
    return wf_weights_write_tensor(&t->weights, is_hashed(t) ? &t->rows.ids : NULL, &tensor,
                                   t->path);
}

static wf_error *import_text(transfer *t, const char *field) {
    wf_token_field tokens;
    wf_key_reader keys = {wf_token_field_read, &tokens};
    if (field && t->weights.key == WF_ID128)
        return wf_fail(WF_INVALID_ARGUMENT, "a field's ids have 64 bits, but those of %s have 128",
                       wf_quote(t->weights.node->name).text);
    if (field)
        WF_TRY(wf_token_field_find(t->weights.session->graph, field, &tokens));
    t->rows.ids.type.dtype = t->weights.key;
    t->rows.dim = t->weights.dim;
    WF_TRY(wf_row_list_read(&t->rows, t->path, field ? &keys : NULL));
    return wf_weights_write(&t->weights, &t->rows, t->path);
}

weft_error *weft_session_import_weights(weft_session *session, const char *name, const char *path,
                                        const char *field, size_t *rows) {
    WF_REQUIRE(session);
    WF_REQUIRE(name);
    WF_REQUIRE(path);
    WF_USE_EXACT_FLOATS();
    transfer t = {.path = path};
    wf_group_begin(session->env.group);
    wf_error *error = wf_weights_find(session, name, WF_A_VARIABLE | WF_A_TABLE, &t.weights);
    if (!error)
        error = ends_with(path, npy_ending) ? import_npy(&t, field) : import_text(&t, field);
    return end_transfer(&t, wf_group_end(session->env.group, error), rows);
}
