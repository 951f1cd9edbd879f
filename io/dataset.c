#include "io/dataset.h"

#include "base/hash.h"

struct wf_dataset {
    wf_dataset_options options;
    wf_supply *supply; // the outermost
    int64_t epoch;
    bool in_pass; // the supply has begun this epoch
    wf_dataset_position position, target;
};

static wf_error *add_stages(wf_dataset *dataset) {
    const wf_dataset_options *options = &dataset->options;
    wf_store_options store = {options->shuffle == WF_SHUFFLE_ALL, options->shuffle_key,
                              options->cache};
    if (options->shard_count > 1)
        WF_TRY(wf_supply_shard(&dataset->supply, (uint64_t)options->shard_index,
                               (uint64_t)options->shard_count));
    if (store.shuffles || options->cache)
        WF_TRY(wf_supply_store(&dataset->supply, &store));
    if (options->shuffle > 1 && !store.shuffles)
        WF_TRY(wf_supply_shuffle(&dataset->supply, (size_t)options->shuffle, options->shuffle_key));
    return NULL;
}

wf_error *wf_dataset_open(wf_supply *supply, const wf_dataset_options *options,
                          wf_dataset **dataset) {
    wf_error *error = WF_NEW(dataset, 1);
    if (error) {
        wf_supply_close(supply);
        return error;
    }
    **dataset = (wf_dataset){*options, supply, .position.fingerprint = supply->fingerprint};
    error = add_stages(*dataset);
    if (error) {
        wf_dataset_close(*dataset);
        *dataset = NULL;
    }
    return error;
}

void wf_dataset_close(wf_dataset *dataset) {
    if (dataset)
        wf_supply_close(dataset->supply);
    wf_free(dataset);
}

static void note_records(wf_dataset *dataset, const wf_record_list *list, size_t first) {
    wf_dataset_position *position = &dataset->position;
    wf_records records = wf_record_list_view(list);
    if (first < records.count && position->epoch != (uint64_t)dataset->epoch) {
        position->epoch = (uint64_t)dataset->epoch;
        position->records = position->checksum = 0;
    }
    for (size_t i = first; i < records.count && dataset->options.tracks_position; i++) {
        uint64_t hash =
            wf_hash_bytes(records.text + records.items[i].offset, records.items[i].size, 0);
        position->checksum = wf_mix64(position->checksum ^ hash);
    }
    position->records += records.count - first;
}

// Adds records of the current epoch until `list` has `count`, and moves to the next if it ends.
static wf_error *take_records(wf_dataset *dataset, wf_record_list *list, size_t count,
                              wf_text *notices) {
    size_t first = list->count;
    if (!dataset->in_pass)
        dataset->supply->begin(dataset->supply, dataset->epoch);
    WF_TRY(dataset->supply->fill(dataset->supply, list, count, notices));
    note_records(dataset, list, first);
    dataset->in_pass = list->count == count;
    bool had_records =
        dataset->position.records && dataset->position.epoch == (uint64_t)dataset->epoch;
    if (!dataset->in_pass)
        dataset->epoch = had_records ? dataset->epoch + 1 : WF_FOREVER;
    return NULL;
}

void wf_dataset_seek(wf_dataset *dataset, const wf_dataset_position *position) {
    dataset->target = *position;
}

wf_error *wf_cannot_resume(const char *cause) {
    return wf_fail(WF_BAD_DATA,
                   "cannot resume, because the data is not what the model was being trained on: %s",
                   cause);
}

// `scratch` is an empty list, and is left so.
static wf_error *replay(wf_dataset *dataset, wf_record_list *scratch, wf_text *notices) {
    const wf_dataset_position *target = &dataset->target;
    wf_dataset_position *position = &dataset->position;
    if (target->fingerprint != position->fingerprint || target->epoch >= WF_FOREVER)
        return wf_cannot_resume("the number or sizes of the files differ");
    position->epoch = target->epoch;
    dataset->epoch = (int64_t)target->epoch;
    while (position->records < target->records && dataset->epoch == (int64_t)target->epoch) {
        WF_TRY(take_records(
            dataset, scratch,
            WF_MIN(dataset->options.batch_size, target->records - position->records), notices));
        scratch->count = scratch->text_size = 0;
    }
    if (position->records != target->records || position->checksum != target->checksum)
        return wf_cannot_resume("the rows read so far, or their order, differ");
    position->batches = target->batches;
    return NULL;
}

static void drop_remainder(const wf_dataset *dataset, wf_record_list *batch, int64_t epoch,
                           wf_text *notices) {
    if (batch->count > 0 && dataset->position.batches == 0 && epoch == 0)
        wf_text_format(notices,
                       "\"drop_remainder\" drops every row: \"batch_size\" is %zu, and the data "
                       "has only %zu\n",
                       dataset->options.batch_size, batch->count);
    batch->count = batch->text_size = 0;
}

wf_error *wf_dataset_next(wf_dataset *dataset, wf_record_list *batch, int64_t *epoch,
                          wf_text *notices) {
    const wf_dataset_options *options = &dataset->options;
    if (dataset->position.batches < dataset->target.batches)
        WF_TRY(replay(dataset, batch, notices));
    *epoch = dataset->epoch;
    while (batch->count < options->batch_size && dataset->epoch < options->epochs) {
        if (batch->count == 0)
            *epoch = dataset->epoch;
        WF_TRY(take_records(dataset, batch, options->batch_size, notices));
        bool is_cut_short =
            !dataset->in_pass && (options->separate_epochs || dataset->epoch >= options->epochs);
        if (is_cut_short && options->drop_remainder)
            drop_remainder(dataset, batch, *epoch, notices);
        if (is_cut_short && batch->count)
            break;
    }
    dataset->position.batches += batch->count > 0;
    return NULL;
}

wf_dataset_position wf_dataset_tell(const wf_dataset *dataset) {
    return dataset->position;
}

double wf_dataset_progress(const wf_dataset *dataset) {
    double pass = dataset->supply->progress(dataset->supply);
    if (pass < 0 || dataset->options.epochs == WF_FOREVER)
        return -1;
    return WF_MIN(((double)dataset->epoch + (dataset->in_pass ? pass : 0)) /
                      (double)dataset->options.epochs,
                  1);
}
