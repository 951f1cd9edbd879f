#include "base/value_copy.h"

#include <string.h>

// An absent array stays absent.
static wf_error *copy_array(const void *from, size_t count, size_t size, wf_buffer *buffer,
                            void **to) {
    *to = NULL;
    if (!from)
        return NULL;
    WF_TRY(wf_buffer_reserve(buffer, count, size));
    *to = memmove(buffer->data, from, count * size);
    return NULL;
}

wf_error *wf_copy_string_bytes(wf_string *strings, size_t count, wf_buffer *buffer) {
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        if (__builtin_add_overflow(total, strings[i].size, &total))
            return wf_fail(WF_NO_MEMORY, "the strings are too long to copy");
    WF_TRY(wf_buffer_reserve(buffer, total, 1));
    char *next = buffer->data;
    for (size_t i = 0; i < count; i++) {
        if (strings[i].size)
            memcpy(next, strings[i].bytes, strings[i].size);
        strings[i].bytes = next;
        next += strings[i].size;
    }
    return NULL;
}

wf_error *wf_value_copy(const wf_value *from, wf_value *to, wf_storage *storage) {
    size_t entries = wf_value_entries(from);
    void *data = NULL, *offsets = NULL, *weights = NULL, *positions = NULL;
    size_t size = wf_dtype_size(from->type.dtype);
    wf_buffer *elements = from->type.kind == WF_DENSE
                              ? wf_storage_for_dense(storage, entries * size)
                              : &storage->data;
    WF_TRY(copy_array(from->data, entries, size, elements, &data));
    if (from->type.kind == WF_SPARSE) {
        WF_TRY(copy_array(from->offsets, wf_value_count(from) + 1, sizeof(int32_t),
                          &storage->offsets, &offsets));
        WF_TRY(copy_array(from->weights, entries, sizeof(float), &storage->weights, &weights));
        WF_TRY(
            copy_array(from->positions, entries, sizeof(int32_t), &storage->positions, &positions));
    }
    if (data && from->type.dtype == WF_STRING)
        WF_TRY(wf_copy_string_bytes(data, entries, &storage->extra));
    *to = (wf_value){from->type, to->device, data, offsets, weights, positions, 0};
    return NULL;
}
