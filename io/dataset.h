// A list of files, read epoch after epoch, as batches of records.
#ifndef WF_IO_DATASET_H
#define WF_IO_DATASET_H

#include "io/format.h"

#define WF_FOREVER INT64_MAX

typedef struct {
    const wf_schema *schema;
    wf_strings files; // "-" is standard input
    int64_t epochs;   // may be WF_FOREVER
    size_t batch_size;
    bool drop_remainder;
    bool separate_epochs; // no batch holds records of two
} wf_dataset_options;

typedef struct wf_dataset wf_dataset;

// Checks that every file can be read, and does not block. What `options` points to outlives the
// dataset, and the layouts that records point to live as long as the dataset does.
wf_error *wf_dataset_open(const wf_dataset_options *options, wf_dataset **dataset);
void wf_dataset_close(wf_dataset *dataset);

// Fills an empty list, which stays empty at the end. `epoch` is that of its first record, from 0.
// Lines for the user are appended to `notices`.
wf_error *wf_dataset_next(wf_dataset *dataset, wf_record_list *batch, int64_t *epoch,
                          wf_text *notices);

// The share of all epochs that has been read, or -1 if that is unknown.
double wf_dataset_progress(const wf_dataset *dataset);

// Makes wf_dataset_next fail soon, from any thread.
void wf_dataset_interrupt(wf_dataset *dataset);

#endif
