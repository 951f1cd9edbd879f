#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/json.h"
#include "base/map.h"
#include "base/utf8.h"
#include "io/safetensors_format.h"

enum { BUFFER_BYTES = 1 << 20 };

struct wf_tensor_sink {
    wf_tensor_consumer *consume;
    void *context;
    char *buffer;
    size_t capacity, buffered;
    uint64_t size; // all that was accepted, buffered or not
    uint64_t end;  // the size at which the current tensor is complete
};

static wf_error *flush(wf_tensor_sink *sink) {
    WF_TRY(sink->consume(sink->context, sink->buffer, sink->buffered));
    sink->buffered = 0;
    return NULL;
}

wf_error *wf_tensor_sink_write(wf_tensor_sink *sink, const void *bytes, size_t size) {
    if (size > sink->end - sink->size)
        return wf_fail(WF_INVALID_ARGUMENT, "more bytes were produced than its shape holds");
    sink->size += size;
    for (size_t done = 0; done < size;) {
        size_t count = WF_MIN(size - done, sink->capacity - sink->buffered);
        memcpy(sink->buffer + sink->buffered, (const char *)bytes + done, count);
        sink->buffered += count;
        done += count;
        if (sink->buffered == sink->capacity)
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
    bool is_part;
    size_t stored; // its place in stored_dtypes
    struct declared *next;
} declared;

struct wf_tensor_writer {
    wf_save_form form;
    wf_arena arena;
    wf_map by_name;
    declared *first[STORED_DTYPES], *last[STORED_DTYPES];
    size_t count;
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
    copy->stored = stored;
    copy->next = NULL;
    WF_TRY(wf_arena_format(&writer->arena, &copy->name, "%s", tensor->name));
    WF_TRY(wf_map_put(&writer->by_name, copy->name, strlen(copy->name), copy));
    *(writer->last[stored] ? &writer->last[stored]->next : &writer->first[stored]) = copy;
    writer->last[stored] = copy;
    writer->count++;
    return NULL;
}

wf_error *wf_tensor_writer_add(wf_tensor_writer *writer, const char *name, const wf_type *type,
                               wf_tensor_producer *producer, const void *source, size_t argument) {
    declared tensor = {name, *type, producer, source, argument, .is_part = false};
    return in_tensor(declare(writer, &tensor), name);
}

wf_error *wf_tensor_writer_add_part(wf_tensor_writer *writer, const char *name, const wf_type *type,
                                    wf_tensor_producer *producer, const void *source,
                                    size_t argument) {
    declared tensor = {name, *type, producer, source, argument, .is_part = true};
    return in_tensor(declare(writer, &tensor), name);
}

wf_error *wf_tensor_writer_select(const wf_tensor_writer *writer, bool parts,
                                  wf_tensor_writer **selected) {
    WF_TRY(wf_tensor_writer_create(selected));
    for (size_t stored = 0; stored < STORED_DTYPES; stored++)
        for (const declared *tensor = writer->first[stored]; tensor; tensor = tensor->next)
            if (tensor->is_part == parts)
                WF_TRY(declare(*selected, tensor));
    return NULL;
}

wf_error *wf_tensor_writer_visit(const wf_tensor_writer *writer, wf_tensor_visitor *visit,
                                 void *context) {
    for (size_t stored = 0; stored < STORED_DTYPES; stored++)
        for (const declared *tensor = writer->first[stored]; tensor; tensor = tensor->next)
            WF_TRY(visit(context, tensor->name, &tensor->type));
    return NULL;
}

static void pick_tensors(const wf_tensor_writer *writer, bool whole_lines, const declared ***next) {
    for (size_t stored = 0; stored < STORED_DTYPES; stored++)
        for (const declared *tensor = writer->first[stored]; tensor; tensor = tensor->next)
            if ((tensor_bytes(&tensor->type) % WF_CACHE_LINE == 0) == whole_lines)
                *(*next)++ = tensor;
}

// The format allows no gaps, so order alone aligns. Tensors of whole cache lines come first, so
// that a row read in place spans no more lines than it must; then wider dtypes before narrower
// ones.
static wf_error *lay_out(const wf_tensor_writer *writer, const declared ***order) {
    WF_TRY(WF_NEW(order, writer->count + 1));
    const declared **next = *order;
    pick_tensors(writer, true, &next);
    pick_tensors(writer, false, &next);
    return NULL;
}

static wf_error *compose_header(const declared *const *order, char **header) {
    wf_text text = {0};
    uint64_t offset = 0;
    wf_text_append(&text, "{");
    for (; *order; order++) {
        const declared *tensor = *order;
        uint64_t end = offset + tensor_bytes(&tensor->type);
        wf_text_append(&text, text.size > 1 ? ", " : "");
        wf_json_write_text(&text, tensor->name);
        wf_text_format(&text, ": {\"dtype\": \"%s\", \"shape\": %s, ", stored_names[tensor->stored],
                       wf_shape_text(&tensor->type.shape).text);
        wf_text_format(&text, "\"data_offsets\": [%" PRIu64 ", %" PRIu64 "]}", offset, end);
        offset = end;
    }
    wf_text_append(&text, "}");
    size_t size = LENGTH_BYTES + text.size;
    wf_text_format(&text, "%*s", (int)(wf_round_up(size, WF_CACHE_LINE) - size), "");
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

wf_error *wf_tensor_writer_stream(const wf_tensor_writer *writer, const char *name,
                                  wf_tensor_consumer *consume, void *context) {
    const declared *tensor = wf_map_get(&writer->by_name, name, strlen(name));
    size_t row_bytes = WF_MAX(wf_tensor_row_bytes(&tensor->type), 1);
    size_t bytes = WF_MIN(tensor_bytes(&tensor->type) + 1, BUFFER_BYTES);
    wf_tensor_sink sink = {consume, context, .capacity = wf_round_up(bytes, row_bytes)};
    WF_TRY(WF_NEW(&sink.buffer, sink.capacity));
    wf_error *error = write_tensor(&sink, tensor);
    if (!error)
        error = flush(&sink);
    wf_free(sink.buffer);
    return error;
}

uint64_t wf_tensor_writer_bytes(const wf_tensor_writer *writer) {
    uint64_t bytes = 0;
    for (size_t stored = 0; stored < STORED_DTYPES; stored++)
        for (const declared *tensor = writer->first[stored]; tensor; tensor = tensor->next)
            bytes += tensor_bytes(&tensor->type);
    return bytes;
}

static wf_error *write_file(const declared *const *order, wf_tensor_sink *sink, char **header) {
    WF_TRY(WF_NEW(&sink->buffer, sink->capacity));
    WF_TRY(compose_header(order, header));
    WF_TRY(write_header(sink, *header));
    for (; *order; order++)
        WF_TRY(in_tensor(write_tensor(sink, *order), (*order)->name));
    return flush(sink);
}

static wf_error *write_all(const wf_tensor_writer *writer, wf_tensor_sink *sink) {
    char *header = NULL;
    const declared **order = NULL;
    wf_error *error = lay_out(writer, &order);
    if (!error)
        error = write_file(order, sink, &header);
    wf_free(order);
    wf_free(header);
    wf_free(sink->buffer);
    return error;
}

typedef struct {
    int file;
    XXH3_state_t *hash;
} hashed_file;

static wf_error *hash_and_write(void *context, const char *bytes, size_t size) {
    const hashed_file *out = context;
    XXH3_64bits_update(out->hash, bytes, size);
    return wf_file_write(out->file, bytes, size);
}

wf_error *wf_tensor_writer_write(const wf_tensor_writer *writer, int file, uint64_t *size,
                                 uint64_t *checksum) {
    hashed_file out = {file, XXH3_createState()};
    if (!out.hash)
        return wf_fail(WF_NO_MEMORY, "out of memory: cannot start a checksum");
    XXH3_64bits_reset(out.hash);
    wf_tensor_sink sink = {hash_and_write, &out, .capacity = BUFFER_BYTES};
    wf_error *error = write_all(writer, &sink);
    if (!error) {
        *size = sink.size;
        *checksum = XXH3_64bits_digest(out.hash);
    }
    XXH3_freeState(out.hash);
    return error;
}

static wf_error *append_to_text(void *context, const char *bytes, size_t size) {
    wf_text *text = context;
    wf_text_append_bytes(text, bytes, size);
    return text->error ? wf_error_copy(text->error) : NULL;
}

wf_error *wf_tensor_writer_write_text(const wf_tensor_writer *writer, wf_text *out) {
    return write_all(writer, &(wf_tensor_sink){append_to_text, out, .capacity = BUFFER_BYTES});
}
