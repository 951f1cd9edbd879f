// Reading one file's records, straight into the batches that they belong to.
#ifndef WF_IO_READER_H
#define WF_IO_READER_H

#include "io/format.h"
#include "io/input.h"

// A zeroed struct is closed. One reader can open file after file, and keeps its memory.
typedef struct {
    wf_input input;
    bool exhausted; // the input has no more bytes
    const wf_layout *layout;
    int64_t line;      // of the next record
    wf_buffer pending; // bytes that were read and are in no batch yet
    size_t pending_size;
    size_t mean_size; // of recent records
} wf_reader;

wf_error *wf_reader_open(wf_reader *reader, const char *path, const wf_input_options *options);

// Finds the layout of a file that was just opened. It waits for no more than `batch_rows` rows of
// a pipe. `arena` and `notices` are as for wf_format.detect.
wf_error *wf_reader_detect(wf_reader *reader, const wf_schema *schema, size_t batch_rows,
                           wf_arena *arena, wf_text *notices, const wf_layout **layout);

// Moves to the first row.
wf_error *wf_reader_start(wf_reader *reader, const wf_layout *layout);

// Adds records until `list` has `count`, or the file ends.
wf_error *wf_reader_fill(wf_reader *reader, wf_record_list *list, size_t count);

// How many of the file's bytes have been dealt with.
static inline int64_t wf_reader_position(const wf_reader *reader) {
    return wf_input_position(&reader->input, reader->pending_size);
}

void wf_reader_close(wf_reader *reader);
// Closes it too.
void wf_reader_free(wf_reader *reader);

#endif
