#include "ops/saved.h"

#include "base/text.h"

typedef struct {
    const wf_node *node;
    const char *part, *suffix;
} tensor_name;

static wf_error *spell(tensor_name name, char **spelled) {
    wf_text text = {0};
    wf_text_format(&text, "%s:%s%s", name.node->name, name.part, name.suffix);
    return wf_text_finish(&text, spelled);
}

static wf_error *add(wf_tensor_writer *writer, tensor_name name, wf_type type,
                     wf_tensor_producer *producer, const void *source) {
    char *spelled = NULL;
    WF_TRY(spell(name, &spelled));
    wf_error *error = wf_tensor_writer_add(writer, spelled, &type, producer, source, 0);
    wf_free(spelled);
    return error;
}

static wf_error *get(const wf_tensor_file *saved, tensor_name name, wf_type type, wf_value *value) {
    char *spelled = NULL;
    *value = (wf_value){0};
    WF_TRY(spell(name, &spelled));
    wf_error *error = wf_tensor_file_has(saved, spelled)
                          ? wf_tensor_file_get(saved, spelled, &type, value)
                          : NULL;
    wf_free(spelled);
    return error;
}

static wf_type vector_of(wf_dtype dtype, int64_t length) {
    return wf_dense_type(dtype, WF_SHAPE(length));
}

wf_error *wf_save_floats(wf_tensor_writer *writer, const wf_node *node, const char *part,
                         const wf_shape *shape, const float *floats) {
    return add(writer, (tensor_name){node, part, ""}, wf_dense_type(WF_FLOAT32, *shape), NULL,
               floats);
}

wf_error *wf_saved_floats(const wf_tensor_file *saved, const wf_node *node, const char *part,
                          const wf_shape *shape, const float **floats) {
    wf_value value;
    WF_TRY(get(saved, (tensor_name){node, part, ""}, wf_dense_type(WF_FLOAT32, *shape), &value));
    *floats = value.data;
    return NULL;
}

// The format is little-endian, so a narrow number is the start of its word.
static wf_error *write_elements(wf_tensor_sink *sink, const void *source, size_t unused) {
    (void)unused;
    const wf_element_list *list = source;
    for (size_t i = 0; i < list->count; i++) {
        wf_element element = wf_element_list_at(list, i);
        WF_TRY(element.bytes
                   ? wf_tensor_sink_write(sink, element.bytes, element.word)
                   : wf_tensor_sink_write(sink, &element.word, wf_dtype_size(list->dtype)));
    }
    return NULL;
}

static wf_error *write_ends(wf_tensor_sink *sink, const void *source, size_t unused) {
    (void)unused;
    const wf_element_list *list = source;
    uint64_t end = 0;
    for (size_t i = 0; i < list->count; i++) {
        end += list->items[i].word;
        WF_TRY(wf_tensor_sink_write(sink, &end, sizeof end));
    }
    return NULL;
}

wf_error *wf_save_elements(wf_tensor_writer *writer, const wf_node *node, const char *part,
                           const wf_element_list *list) {
    tensor_name name = {node, part, ""};
    int64_t count = (int64_t)list->count;
    if (list->dtype != WF_STRING)
        return add(writer, name, vector_of(list->dtype, count), write_elements, list);
    WF_TRY(add(writer, name, vector_of(WF_BYTE, (int64_t)list->bytes_live), write_elements, list));
    name.suffix = ":ends";
    return add(writer, name, vector_of(WF_INT64, count), write_ends, list);
}

wf_error *wf_save_unfitted(wf_tensor_writer *writer) {
    if (!wf_tensor_writer_form(writer)->for_serving)
        return NULL;
    return wf_fail(WF_INVALID_ARGUMENT,
                   "it was never fitted, so the model cannot be exported; train it first");
}

static wf_error *cut_strings(const wf_value *bytes, const wf_value *ends, wf_value *vector,
                             wf_storage *storage) {
    vector->type.dtype = WF_STRING;
    WF_TRY(wf_value_alloc_dense(vector, storage, &ends->type.shape));
    wf_string *strings = vector->data;
    size_t start = 0;
    for (size_t i = 0; i < wf_value_count(ends); i++) {
        size_t end = (size_t)wf_integer_at(ends, i);
        if (end < start || end > wf_value_count(bytes))
            return wf_fail(WF_BAD_MODEL, "saved string %zu lies outside its tensor", i);
        strings[i] = (wf_string){(const char *)bytes->data + start, end - start};
        start = end;
    }
    return NULL;
}

wf_error *wf_saved_elements(const wf_tensor_file *saved, const wf_node *node, const char *part,
                            wf_dtype dtype, wf_value *vector, wf_storage *storage) {
    wf_dtype stored = dtype == WF_STRING ? WF_BYTE : dtype;
    WF_TRY(get(saved, (tensor_name){node, part, ""}, vector_of(stored, WF_RUNTIME_DIM), vector));
    if (dtype != WF_STRING || !vector->data)
        return NULL;
    wf_value bytes = *vector;
    wf_value ends;
    WF_TRY(
        get(saved, (tensor_name){node, part, ":ends"}, vector_of(WF_INT64, WF_RUNTIME_DIM), &ends));
    if (!ends.data)
        return wf_fail(WF_BAD_MODEL, "its %s were saved without their ends", part);
    return cut_strings(&bytes, &ends, vector, storage);
}
