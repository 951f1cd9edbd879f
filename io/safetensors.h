// The safetensors format: an 8-byte header length, a JSON header, then the tensors' bytes.
#ifndef WF_IO_SAFETENSORS_H
#define WF_IO_SAFETENSORS_H

#include <stddef.h>
#include <stdint.h>

#include "base/text.h"
#include "io/tensor_rows.h"

// For going through a writer's or a file's tensors. An error ends the visit.
typedef wf_error *wf_tensor_visitor(void *context, const char *name, const wf_type *type);

// ---- Writing. Tensors are declared first, then streamed, so that none is ever copied whole.

typedef struct wf_tensor_writer wf_tensor_writer;
typedef struct wf_tensor_sink wf_tensor_sink;

// Produces all of a tensor's bytes, in order, through wf_tensor_sink_write.
typedef wf_error *wf_tensor_producer(wf_tensor_sink *sink, const void *source, size_t argument);

wf_error *wf_tensor_sink_write(wf_tensor_sink *sink, const void *bytes, size_t size);

wf_error *wf_tensor_writer_create(wf_tensor_writer **writer);
void wf_tensor_writer_free(wf_tensor_writer *writer);

// What the tensors are for, which tells a node how to declare its state. Zeroed, it is a
// checkpoint.
typedef struct {
    bool for_serving; // nothing that only training needs, and tables that can be probed in place
    wf_dtype rows;    // of tables, if for serving: WF_FLOAT32, WF_FLOAT16 or WF_INT8
} wf_save_form;

wf_save_form *wf_tensor_writer_form(wf_tensor_writer *writer);

// Declares a tensor of numbers or bytes. `name` is copied; `source` must stay
// valid until the file is written. Without a producer, `source` is the tensor's bytes.
wf_error *wf_tensor_writer_add(wf_tensor_writer *writer, const char *name, const wf_type *type,
                               wf_tensor_producer *producer, const void *source, size_t argument);

// The same for this rank's part of a tensor, which is no scalar. Every rank declares one, of any
// number of rows. Once saved, they read as one tensor, joined along axis 0 in the ranks' order.
// Of the tensors that are not parts, a group saves only rank 0's.
wf_error *wf_tensor_writer_add_part(wf_tensor_writer *writer, const char *name, const wf_type *type,
                                    wf_tensor_producer *producer, const void *source,
                                    size_t argument);

// Makes a writer of only the parts, or of only the rest. Free it even after a failure.
wf_error *wf_tensor_writer_select(const wf_tensor_writer *writer, bool parts,
                                  wf_tensor_writer **selected);

wf_error *wf_tensor_writer_visit(const wf_tensor_writer *writer, wf_tensor_visitor *visit,
                                 void *context);

// The size of the tensors, without the header.
uint64_t wf_tensor_writer_bytes(const wf_tensor_writer *writer);

// Produces one of the declared tensors, and hands it to `consume` some whole rows at a time.
typedef wf_error *wf_tensor_consumer(void *context, const char *bytes, size_t size);
wf_error *wf_tensor_writer_stream(const wf_tensor_writer *writer, const char *name,
                                  wf_tensor_consumer *consume, void *context);

// Writes everything to the open `file`, and gives its size and its XXH3-64.
wf_error *wf_tensor_writer_write(const wf_tensor_writer *writer, int file, uint64_t *size,
                                 uint64_t *checksum);

// The same, into an empty text.
wf_error *wf_tensor_writer_write_text(const wf_tensor_writer *writer, wf_text *out);

// ---- Reading

typedef struct wf_tensor_file wf_tensor_file;

// Checks the header against the size. `bytes` is 8-byte aligned, and outlives the result.
// Errors are WF_BAD_MODEL.
wf_error *wf_tensor_file_open(const void *bytes, size_t size, wf_tensor_file **file);
void wf_tensor_file_close(wf_tensor_file *file);

// Makes a delta (io/tensor_delta.h) read as the state that it leads to from `earlier`, which it
// takes over even if this fails.
wf_error *wf_tensor_file_apply(wf_tensor_file *delta, wf_tensor_file *earlier);

// Adds the parts that one of `ranks` saved, which it takes over even if this fails. They are added
// in order, and all before any tensor is read.
wf_error *wf_tensor_file_join(wf_tensor_file *file, wf_tensor_file *parts, size_t ranks);
// How many ranks saved it.
size_t wf_tensor_file_ranks(const wf_tensor_file *file);

bool wf_tensor_file_has(const wf_tensor_file *file, const char *name);
// NULL if there is no such tensor.
const wf_type *wf_tensor_file_type(const wf_tensor_file *file, const char *name);

// Whether wf_tensor_file_get has given this tensor out.
bool wf_tensor_file_was_used(const wf_tensor_file *file, const char *name);
wf_error *wf_tensor_file_visit(const wf_tensor_file *file, wf_tensor_visitor *visit, void *context);

// A read-only, aligned view of a tensor, which must fit `type`; a dim of -1 fits any.
wf_error *wf_tensor_file_get(const wf_tensor_file *file, const char *name, const wf_type *type,
                             wf_value *value);
// The same by rows, which is never a copy; the above is one if the tensor has deltas or parts.
wf_error *wf_tensor_file_rows(const wf_tensor_file *file, const char *name, const wf_type *type,
                              wf_tensor_rows *rows);
// As wf_tensor_file_get, for what one of the wf_tensor_file_ranks saved of it.
wf_error *wf_tensor_file_get_part(const wf_tensor_file *file, const char *name, const wf_type *type,
                                  size_t rank, wf_value *value);

#endif
