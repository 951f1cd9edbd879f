#include "io/file_records.h"

#include "base/hash.h"
#include "io/byte_range.h"
#include "io/paths.h"

// ---- Sets

static wf_error *probe_files(wf_file_set *set) {
    wf_strings paths = {0};
    WF_TRY(wf_paths_expand(set->options.files, &set->arena, &paths));
    WF_TRY(WF_ARENA_NEW(&set->arena, &set->files, paths.count));
    for (; set->count < paths.count; set->count++) {
        const char *path = paths.items[set->count];
        wf_input_facts facts = {0};
        WF_TRY(wf_input_probe(path, &facts));
        int64_t size = facts.streams ? 0 : facts.size;
        set->files[set->count] =
            (wf_data_file){.path = path, .size = size, .streams = facts.streams};
        if (facts.streams && !set->pipe)
            set->pipe = wf_input_name(path);
        set->bytes += size;
        set->fingerprint = wf_random(set->fingerprint, (uint64_t)size);
    }
    return NULL;
}

wf_error *wf_file_set_open(const wf_file_options *options, wf_file_set **set) {
    wf_file_set *made = NULL;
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
    *set = made;
    return NULL;
}

void wf_file_set_close(wf_file_set *set) {
    if (!set)
        return;
    wf_interrupt_destroy(&set->interrupt);
    wf_arena_free(&set->arena);
    wf_free(set);
}

// Opens a file, and finds its layout unless that is known.
static wf_error *open_file(wf_file_set *set, wf_data_file *file, wf_reader *reader,
                           size_t batch_rows, wf_text *notices) {
    const wf_file_options *options = &set->options;
    const wf_input_options input = {&set->interrupt, options->pipe_command, options->encoding};
    WF_TRY(wf_reader_open(reader, file->path, &input));
    if (!file->layout || file->version != reader->input.raw.facts.version)
        WF_TRY(wf_reader_detect(reader, options->schema, batch_rows, &set->arena, notices,
                                &file->layout));
    file->version = reader->input.raw.facts.version;
    return NULL;
}

wf_error *wf_file_set_can_cut(wf_file_set *set, size_t file, bool *can) {
    wf_data_file trial = set->files[file]; // Its notices are left for when it is read.
    *can = false;
    if (trial.streams || set->options.pipe_command)
        return NULL;
    wf_reader reader = {0};
    wf_text notices = {0};
    wf_error *error = open_file(set, &trial, &reader, WF_SAMPLE_ROWS, &notices);
    error = error ? error : wf_reader_start(&reader, trial.layout);
    error = error ? error : wf_reader_can_cut(&reader, can);
    wf_reader_free(&reader);
    wf_text_free(&notices);
    *can &= !error;
    if (!error || wf_error_code(error) != WF_BAD_DATA)
        return error;
    wf_error_free(error); // It is met again, at its own batch.
    return NULL;
}

// ---- The supply

typedef struct {
    wf_supply supply;
    wf_file_set *set;
    wf_file_span span;

    size_t file; // in the span
    wf_reader reader;
    double bytes_before; // in this pass's earlier files
} file_records;

static void begin_files(wf_supply *supply, int64_t pass) {
    (void)pass;
    file_records *self = (file_records *)supply;
    wf_reader_close(&self->reader);
    self->file = 0;
    self->bytes_before = 0;
}

static wf_error *enter_file(file_records *self, wf_data_file *file, size_t batch_rows,
                            wf_text *notices) {
    wf_reader *reader = &self->reader;
    WF_TRY(open_file(self->set, file, reader, batch_rows, notices));
    if (self->span.range)
        return wf_reader_start_range(reader, file->layout, self->span.range, &self->set->arena);
    return wf_reader_start(reader, file->layout);
}

static void leave_file(file_records *self) {
    self->bytes_before += (double)wf_reader_position(&self->reader);
    wf_reader_close(&self->reader);
    self->file++;
}

static wf_error *fill_files(wf_supply *supply, wf_record_list *list, size_t count,
                            wf_text *notices) {
    file_records *self = (file_records *)supply;
    while (list->count < count && self->file < self->span.count) {
        wf_data_file *file = &self->set->files[self->span.first + self->file];
        if (!self->reader.layout)
            WF_TRY(enter_file(self, file, count - list->count, notices));
        WF_TRY(wf_reader_fill(&self->reader, list, count));
        if (!file->guess_told)
            file->guess_told = wf_input_tell_guess(&self->reader.input, notices);
        if (list->count < count)
            leave_file(self);
    }
    return NULL;
}

static double files_progress(const wf_supply *supply) {
    const file_records *self = (const file_records *)supply;
    if (self->set->pipe || self->span.bytes == 0)
        return -1;
    double bytes = self->bytes_before + (double)wf_reader_position(&self->reader);
    return WF_MIN(bytes / (double)self->span.bytes, 1);
}

static void release_files(wf_supply *supply) {
    wf_reader_free(&((file_records *)supply)->reader);
}

wf_error *wf_supply_files(wf_file_set *set, const wf_file_span *span, wf_supply **supply) {
    file_records *made = NULL;
    WF_TRY(WF_NEW(&made, 1));
    made->supply = (wf_supply){begin_files, fill_files, files_progress, release_files,
                               .fingerprint = set->fingerprint};
    made->set = set;
    made->span = span ? *span : (wf_file_span){0, set->count, NULL, set->bytes};
    *supply = &made->supply;
    return NULL;
}
