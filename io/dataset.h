// A supply's records, sharded, shuffled, repeated and batched, in that order.
#ifndef WF_IO_DATASET_H
#define WF_IO_DATASET_H

#include "io/supply.h"

#define WF_FOREVER INT64_MAX
#define WF_SHUFFLE_ALL INT64_MAX

typedef struct {
    int64_t shard_index, shard_count; // a count of 0 keeps every record
    int64_t shuffle;                  // a buffer's size, WF_SHUFFLE_ALL, or 0
    uint64_t shuffle_key;
    bool cache;     // keeps the records, and what is parsed from them, in memory
    int64_t epochs; // may be WF_FOREVER
    size_t batch_size;
    bool drop_remainder;
    bool separate_epochs; // no batch holds records of two
    bool tracks_position;
} wf_dataset_options;

// Whether the supply will be asked for more than one pass.
static inline bool wf_dataset_rereads(const wf_dataset_options *options) {
    return options->epochs > 1 && !options->cache && options->shuffle != WF_SHUFFLE_ALL;
}

// A place between two batches. Models hold it as five 64-bit words, in this order.
typedef struct {
    uint64_t batches;  // before it, in all epochs; 0 for the start
    uint64_t epoch;    // that of the last record before it
    uint64_t records;  // before it, in that epoch
    uint64_t checksum; // of those records
    uint64_t fingerprint;
} wf_dataset_position;

typedef struct wf_dataset wf_dataset;

// Takes over `supply`, even if it fails. Does not block.
wf_error *wf_dataset_open(wf_supply *supply, const wf_dataset_options *options,
                          wf_dataset **dataset);
void wf_dataset_close(wf_dataset *dataset);

// Before the first batch: makes it the one after `position`. Getting there replays that epoch's
// records without parsing them, which works for any file or shuffle, and proves them the same.
void wf_dataset_seek(wf_dataset *dataset, const wf_dataset_position *position);

// Fills an empty list, which stays empty at the end. `epoch` is that of its first record, from 0.
// Lines for the user are appended to `notices`.
wf_error *wf_dataset_next(wf_dataset *dataset, wf_record_list *batch, int64_t *epoch,
                          wf_text *notices);

// After the last batch.
wf_dataset_position wf_dataset_tell(const wf_dataset *dataset);
// The share of all epochs that has been read, or -1 if that is unknown.
double wf_dataset_progress(const wf_dataset *dataset);

// The error for data that has changed since a position was taken.
WF_FAILS wf_error *wf_cannot_resume(const char *cause);

#endif
