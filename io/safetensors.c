#include "io/safetensors.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/fields.h"
#include "base/file.h"
#include "base/map.h"
#include "base/utf8.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "tensors are stored as they lie in memory, and the format is little-endian");

// The limit on the header is the format's own.
enum { LENGTH_BYTES = 8, DATA_ALIGNMENT = 8, MOST_HEADER_BYTES = 100 * 1000 * 1000 };
static const char metadata_key[] = "__metadata__";

// The format's dtypes, widest first, which is the order that keeps tensors aligned without gaps.
enum { STORED_DTYPES = 7 };
static const char *const stored_names[STORED_DTYPES + 1] = {"I64", "U64", "F32", "I32",
                                                            "F16", "U8",  "I8",  NULL};
static const wf_dtype stored_dtypes[STORED_DTYPES] = {WF_INT64,   WF_ID,   WF_FLOAT32, WF_INT32,
                                                      WF_FLOAT16, WF_BYTE, WF_INT8};

static size_t tensor_bytes(const wf_type *type) {
    return wf_shape_count(&type->shape) * wf_dtype_size(type->dtype);
}

static wf_error *in_tensor(wf_error *error, const char *name) {
    return error ? wf_error_wrap(error, "tensor %s", wf_quote(name).text) : NULL;
}

// ---- Writing

enum { BUFFER_BYTES = 1 << 20 };

struct wf_tensor_sink {
    int file;
    char *buffer;
    size_t buffered;
    uint64_t size; // all that was accepted, buffered or not
    uint64_t end;  // the size at which the current tensor is complete
    XXH3_state_t *hash;
};

static wf_error *flush(wf_tensor_sink *sink) {
    XXH3_64bits_update(sink->hash, sink->buffer, sink->buffered);
    WF_TRY(wf_file_write(sink->file, sink->buffer, sink->buffered));
    sink->buffered = 0;
    return NULL;
}

wf_error *wf_tensor_sink_write(wf_tensor_sink *sink, const void *bytes, size_t size) {
    if (size > sink->end - sink->size)
        return wf_fail(WF_INVALID_ARGUMENT, "more bytes were produced than its shape holds");
    sink->size += size;
    for (size_t done = 0; done < size;) {
        size_t count = WF_MIN(size - done, BUFFER_BYTES - sink->buffered);
        memcpy(sink->buffer + sink->buffered, (const char *)bytes + done, count);
        sink->buffered += count;
        done += count;
        if (sink->buffered == BUFFER_BYTES)
            WF_TRY(flush(sink));
    }
    return NULL;
}

typedef struct declared {
    const char *name;
    wf_type type;
    wf_tensor_producer *producer;
    const void *source;
    size_t argument;
    struct declared *next;
} declared;

struct wf_tensor_writer {
    wf_save_form form;
    wf_arena arena;
    wf_map by_name;
    declared *first[STORED_DTYPES], *last[STORED_DTYPES];
};

wf_error *wf_tensor_writer_create(wf_tensor_writer **writer) {
    return WF_NEW(writer, 1);
}

wf_save_form *wf_tensor_writer_form(wf_tensor_writer *writer) {
    return &writer->form;
}

void wf_tensor_writer_free(wf_tensor_writer *writer) {
    if (!writer)
        return;
    wf_arena_free(&writer->arena);
    wf_map_free(&writer->by_name);
    wf_free(writer);
}

static wf_error *check_new_name(const wf_tensor_writer *writer, const char *name) {
    size_t size = strlen(name);
    for (size_t i = 0, length = 0; i < size; i += length) {
        length = wf_utf8_length(name + i, size - i);
        if (length == 0)
            return wf_fail(WF_INVALID_ARGUMENT, "the name is not UTF-8");
    }
    if (strcmp(name, metadata_key) == 0)
        return wf_fail(WF_INVALID_ARGUMENT, "the name is reserved");
    if (wf_map_get(&writer->by_name, name, size))
        return wf_fail(WF_INVALID_ARGUMENT, "the name is taken");
    return NULL;
}

static wf_error *declare(wf_tensor_writer *writer, const declared *tensor) {
    const wf_type *type = &tensor->type;
    size_t stored = 0;
    while (stored < STORED_DTYPES && stored_dtypes[stored] != type->dtype)
        stored++;
    if (stored == STORED_DTYPES || type->kind != WF_DENSE || !wf_shape_is_static(&type->shape))
        return wf_fail(WF_INVALID_ARGUMENT, "%s cannot be saved", wf_type_text(type).text);
    WF_TRY(wf_shape_check_size(&type->shape));
    WF_TRY(check_new_name(writer, tensor->name));
    declared *copy = NULL;
    WF_TRY(WF_ARENA_NEW(&writer->arena, &copy, 1));
    *copy = *tensor;
    WF_TRY(wf_arena_format(&writer->arena, &copy->name, "%s", tensor->name));
    WF_TRY(wf_map_put(&writer->by_name, copy->name, strlen(copy->name), copy));
    *(writer->last[stored] ? &writer->last[stored]->next : &writer->first[stored]) = copy;
    writer->last[stored] = copy;
    return NULL;
}

wf_error *wf_tensor_writer_add(wf_tensor_writer *writer, const char *name, const wf_type *type,
                               wf_tensor_producer *producer, const void *source, size_t argument) {
    declared tensor = {name, *type, producer, source, argument, NULL};
    return in_tensor(declare(writer, &tensor), name);
}

wf_error *wf_tensor_writer_visit(const wf_tensor_writer *writer, wf_tensor_visitor *visit,
                                 void *context) {
    for (size_t stored = 0; stored < STORED_DTYPES; stored++)
        for (const declared *tensor = writer->first[stored]; tensor; tensor = tensor->next)
            WF_TRY(visit(context, tensor->name, &tensor->type));
    return NULL;
}

static wf_error *compose_header(const wf_tensor_writer *writer, char **header) {
    wf_text text = {0};
    uint64_t offset = 0;
    wf_text_append(&text, "{");
    for (size_t stored = 0; stored < STORED_DTYPES; stored++) {
        for (const declared *tensor = writer->first[stored]; tensor; tensor = tensor->next) {
            uint64_t end = offset + tensor_bytes(&tensor->type);
            wf_text_append(&text, text.size > 1 ? ", " : "");
            wf_json_write_string(&text, tensor->name, strlen(tensor->name));
            wf_text_format(&text, ": {\"dtype\": \"%s\", \"shape\": %s, ", stored_names[stored],
                           wf_shape_text(&tensor->type.shape).text);
            wf_text_format(&text, "\"data_offsets\": [%" PRIu64 ", %" PRIu64 "]}", offset, end);
            offset = end;
        }
    }
    wf_text_append(&text, "}");
    wf_text_format(&text, "%*s", (int)(wf_round_up(text.size, DATA_ALIGNMENT) - text.size), "");
    return wf_text_finish(&text, header);
}

static wf_error *write_header(wf_tensor_sink *sink, const char *header) {
    uint64_t length = strlen(header);
    if (length > MOST_HEADER_BYTES)
        return wf_fail(WF_INVALID_ARGUMENT, "the tensors' header is past the limit of 100 MB");
    sink->end = LENGTH_BYTES + length;
    WF_TRY(wf_tensor_sink_write(sink, &length, LENGTH_BYTES));
    return wf_tensor_sink_write(sink, header, length);
}

static wf_error *write_tensor(wf_tensor_sink *sink, const declared *tensor) {
    size_t size = tensor_bytes(&tensor->type);
    sink->end += size;
    WF_TRY(tensor->producer ? tensor->producer(sink, tensor->source, tensor->argument)
                            : wf_tensor_sink_write(sink, tensor->source, size));
    if (sink->size != sink->end)
        return wf_fail(WF_INVALID_ARGUMENT, "only %" PRIu64 " of its %zu bytes were produced",
                       size - (sink->end - sink->size), size);
    return NULL;
}

static wf_error *write_file(const wf_tensor_writer *writer, wf_tensor_sink *sink, char **header) {
    if (!sink->hash)
        return wf_fail(WF_NO_MEMORY, "out of memory: cannot start a checksum");
    XXH3_64bits_reset(sink->hash);
    WF_TRY(WF_NEW(&sink->buffer, BUFFER_BYTES));
    WF_TRY(compose_header(writer, header));
    WF_TRY(write_header(sink, *header));
    for (size_t stored = 0; stored < STORED_DTYPES; stored++)
        for (const declared *tensor = writer->first[stored]; tensor; tensor = tensor->next)
            WF_TRY(in_tensor(write_tensor(sink, tensor), tensor->name));
    return flush(sink);
}

wf_error *wf_tensor_writer_write(wf_tensor_writer *writer, int file, uint64_t *size,
                                 uint64_t *checksum) {
    wf_tensor_sink sink = {.file = file, .hash = XXH3_createState()};
    char *header = NULL;
    wf_error *error = write_file(writer, &sink, &header);
    if (!error) {
        *size = sink.size;
        *checksum = XXH3_64bits_digest(sink.hash);
    }
    wf_free(header);
    wf_free(sink.buffer);
    XXH3_freeState(sink.hash);
    return error;
}

// ---- Reading

typedef struct {
    const char *name;
    wf_type type;
    size_t begin, end; // from the start of the data
    bool used;
} listed;

struct wf_tensor_file {
    wf_json *header; // holds the names
    const char *data;
    listed *tensors;
    size_t count;
    wf_map by_name;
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
    *tensor = (listed){wf_json_key(json), wf_dense_type(stored_dtypes[read.dtype], read.shape),
                       (size_t)offsets[0], (size_t)offsets[1], false};
    if (tensor->end - tensor->begin != tensor_bytes(&tensor->type))
        return wf_fail(WF_BAD_MODEL, "%s takes %zu bytes, but its offsets span %zu",
                       wf_type_text(&tensor->type).text, tensor_bytes(&tensor->type),
                       tensor->end - tensor->begin);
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
    file->data = bytes + LENGTH_BYTES + length;
    return index_tensors(file, size - LENGTH_BYTES - length);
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

void wf_tensor_file_close(wf_tensor_file *file) {
    if (!file)
        return;
    wf_json_free(file->header);
    wf_free(file->tensors);
    wf_map_free(&file->by_name);
    wf_free(file);
}

bool wf_tensor_file_has(const wf_tensor_file *file, const char *name) {
    return wf_map_get(&file->by_name, name, strlen(name)) != NULL;
}

bool wf_tensor_file_was_used(const wf_tensor_file *file, const char *name) {
    const listed *tensor = wf_map_get(&file->by_name, name, strlen(name));
    return tensor && tensor->used;
}

wf_error *wf_tensor_file_visit(const wf_tensor_file *file, wf_tensor_visitor *visit,
                               void *context) {
    for (size_t i = 0; i < file->count; i++)
        WF_TRY(visit(context, file->tensors[i].name, &file->tensors[i].type));
    return NULL;
}

wf_error *wf_tensor_file_get(const wf_tensor_file *file, const char *name, const wf_type *type,
                             wf_value *value) {
    listed *tensor = wf_map_get(&file->by_name, name, strlen(name));
    if (!tensor)
        return wf_fail(WF_BAD_MODEL, "tensor %s is missing", wf_quote(name).text);
    if (type->dtype != tensor->type.dtype ||
        !wf_shape_compatible(&type->shape, &tensor->type.shape))
        return wf_fail(WF_BAD_MODEL, "tensor %s is %s, but %s is needed", wf_quote(name).text,
                       wf_type_text(&tensor->type).text, wf_type_text(type).text);
    const char *data = file->data + tensor->begin;
    if ((uintptr_t)data % wf_dtype_size(type->dtype) != 0)
        return wf_fail(WF_BAD_MODEL, "tensor %s is not aligned", wf_quote(name).text);
    tensor->used = true;
    *value = (wf_value){.type = tensor->type, .data = (void *)data};
    return NULL;
}

const wf_type *wf_tensor_file_type(const wf_tensor_file *file, const char *name) {
    const listed *tensor = wf_map_get(&file->by_name, name, strlen(name));
    return tensor ? &tensor->type : NULL;
}

wf_error *wf_tensor_file_rows(const wf_tensor_file *file, const char *name, const wf_type *type,
                              wf_tensor_rows *rows) {
    wf_value value;
    WF_TRY(wf_tensor_file_get(file, name, type, &value));
    const wf_shape *shape = &value.type.shape;
    *rows = (wf_tensor_rows){.type = value.type,
                             .count = wf_value_rows(&value),
                             .row_bytes =
                                 wf_shape_span(shape, 1, shape->rank) * wf_dtype_size(type->dtype),
                             .base = value.data};
    return NULL;
}
