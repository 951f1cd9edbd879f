#include "io/dataset.h"

#include "io/reader.h"

typedef struct {
    const wf_layout *layout; // NULL until the file is first opened
    uint64_t version;        // of the file that the layout describes
} known_file;

struct wf_dataset {
    wf_dataset_options options;
    wf_arena arena;
    wf_interrupt interrupt;
    known_file *files;
    double epoch_bytes; // -1 if a file streams

    int64_t epoch;
    size_t file;
    wf_reader reader;
    double bytes_before; // in this epoch's earlier files
    bool epoch_has_records;
};

static wf_error *probe_files(wf_dataset *dataset) {
    const wf_dataset_options *options = &dataset->options;
    bool streams = false;
    for (size_t i = 0; i < options->files.count; i++) {
        const char *path = options->files.items[i];
        wf_input_facts facts = {0};
        WF_TRY(wf_input_probe(path, &facts));
        if (facts.streams && options->epochs > 1)
            return wf_fail(WF_INVALID_ARGUMENT,
                           "cannot repeat %s: a pipe can be read only once; save it to a file, or "
                           "read one epoch",
                           wf_input_name(path));
        streams |= facts.streams;
        dataset->epoch_bytes += (double)facts.size;
    }
    if (streams)
        dataset->epoch_bytes = -1;
    return WF_ARENA_NEW(&dataset->arena, &dataset->files, options->files.count);
}

wf_error *wf_dataset_open(const wf_dataset_options *options, wf_dataset **dataset) {
    wf_dataset *made = NULL;
    WF_TRY(WF_NEW(&made, 1));
    made->options = *options;
    wf_error *error = probe_files(made);
    if (!error)
        error = wf_interrupt_create(&made->interrupt);
    if (error) {
        wf_arena_free(&made->arena);
        wf_free(made);
        return error;
    }
    *dataset = made;
    return NULL;
}

void wf_dataset_close(wf_dataset *dataset) {
    if (!dataset)
        return;
    wf_reader_free(&dataset->reader);
    wf_interrupt_destroy(&dataset->interrupt);
    wf_arena_free(&dataset->arena);
    wf_free(dataset);
}

void wf_dataset_interrupt(wf_dataset *dataset) {
    wf_interrupt_raise(&dataset->interrupt);
}

static wf_error *enter_file(wf_dataset *dataset, size_t batch_rows, wf_text *notices) {
    wf_reader *reader = &dataset->reader;
    known_file *file = &dataset->files[dataset->file];
    WF_TRY(
        wf_reader_open(reader, dataset->options.files.items[dataset->file], &dataset->interrupt));
    if (!file->layout || file->version != reader->input.facts.version)
        WF_TRY(wf_reader_detect(reader, dataset->options.schema, batch_rows, &dataset->arena,
                                notices, &file->layout));
    file->version = reader->input.facts.version;
    return wf_reader_start(reader, file->layout);
}

static void leave_file(wf_dataset *dataset) {
    dataset->bytes_before += (double)wf_reader_position(&dataset->reader);
    wf_reader_close(&dataset->reader);
    if (++dataset->file < dataset->options.files.count)
        return;
    dataset->epoch = dataset->epoch_has_records ? dataset->epoch + 1 : dataset->options.epochs;
    dataset->file = 0;
    dataset->bytes_before = 0;
    dataset->epoch_has_records = false;
}

// Closes a short batch where batches do not cross epochs. Returns whether it is to be delivered.
static bool ends_with_epoch(const wf_dataset *dataset, wf_record_list *batch, int64_t epoch) {
    if (!dataset->options.separate_epochs || dataset->epoch == epoch)
        return false;
    if (dataset->options.drop_remainder)
        batch->count = batch->text_size = 0;
    return batch->count > 0;
}

wf_error *wf_dataset_next(wf_dataset *dataset, wf_record_list *batch, int64_t *epoch,
                          wf_text *notices) {
    const wf_dataset_options *options = &dataset->options;
    *epoch = dataset->epoch;
    while (batch->count < options->batch_size && dataset->epoch < options->epochs) {
        size_t before = batch->count;
        if (before == 0)
            *epoch = dataset->epoch;
        if (!dataset->reader.layout)
            WF_TRY(enter_file(dataset, options->batch_size - before, notices));
        WF_TRY(wf_reader_fill(&dataset->reader, batch, options->batch_size));
        dataset->epoch_has_records |= batch->count > before;
        if (batch->count < options->batch_size)
            leave_file(dataset);
        if (ends_with_epoch(dataset, batch, *epoch))
            break;
    }
    if (options->drop_remainder && batch->count < options->batch_size)
        batch->count = 0;
    return NULL;
}

double wf_dataset_progress(const wf_dataset *dataset) {
    int64_t epochs = dataset->options.epochs;
    if (dataset->epoch_bytes <= 0 || epochs == WF_FOREVER || epochs == 0)
        return -1;
    double bytes = dataset->bytes_before + (double)wf_reader_position(&dataset->reader);
    return ((double)dataset->epoch + WF_MIN(bytes / dataset->epoch_bytes, 1)) / (double)epochs;
}
