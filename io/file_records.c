#include "io/file_records.h"

#include "base/hash.h"
#include "io/paths.h"
#include "io/reader.h"

typedef struct {
    const wf_layout *layout; // NULL until the file is first opened
    uint64_t version;        // of the file that the layout describes
    bool guess_told;         // about its encoding
} known_file;

typedef struct {
    wf_supply supply;
    wf_file_options options;
    wf_arena arena;
    wf_interrupt interrupt;
    known_file *files;
    double pass_bytes; // -1 if a file streams

    size_t file;
    wf_reader reader;
    double bytes_before; // in this pass's earlier files
} file_records;

static wf_error *probe_files(file_records *self) {
    const wf_file_options *options = &self->options;
    bool streams = false;
    WF_TRY(wf_paths_expand(options->files, &self->arena, &self->options.files));
    for (size_t i = 0; i < options->files.count; i++) {
        const char *path = options->files.items[i];
        wf_input_facts facts = {0};
        WF_TRY(wf_input_probe(path, &facts));
        if (facts.streams && options->why_again)
            return wf_fail(WF_INVALID_ARGUMENT,
                           "cannot %s %s: a pipe can be read only once; save it to a file",
                           options->why_again, wf_input_name(path));
        streams |= facts.streams;
        self->pass_bytes += (double)facts.size;
        self->supply.fingerprint =
            wf_random(self->supply.fingerprint, facts.streams ? 0 : (uint64_t)facts.size);
    }
    if (streams)
        self->pass_bytes = -1;
    return WF_ARENA_NEW(&self->arena, &self->files, options->files.count);
}

static void begin_files(wf_supply *supply, int64_t pass) {
    (void)pass;
    file_records *self = (file_records *)supply;
    wf_reader_close(&self->reader);
    self->file = 0;
    self->bytes_before = 0;
}

static wf_error *enter_file(file_records *self, size_t batch_rows, wf_text *notices) {
    wf_reader *reader = &self->reader;
    known_file *file = &self->files[self->file];
    const wf_input_options input = {&self->interrupt, self->options.pipe_command,
                                    self->options.encoding};
    WF_TRY(wf_reader_open(reader, self->options.files.items[self->file], &input));
    if (!file->layout || file->version != reader->input.raw.facts.version)
        WF_TRY(wf_reader_detect(reader, self->options.schema, batch_rows, &self->arena, notices,
                                &file->layout));
    file->version = reader->input.raw.facts.version;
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
    while (list->count < count && self->file < self->options.files.count) {
        if (!self->reader.layout)
            WF_TRY(enter_file(self, count - list->count, notices));
        WF_TRY(wf_reader_fill(&self->reader, list, count));
        known_file *file = &self->files[self->file];
        if (!file->guess_told)
            file->guess_told = wf_input_tell_guess(&self->reader.input, notices);
        if (list->count < count)
            leave_file(self);
    }
    return NULL;
}

static double files_progress(const wf_supply *supply) {
    const file_records *self = (const file_records *)supply;
    double bytes = self->bytes_before + (double)wf_reader_position(&self->reader);
    return self->pass_bytes <= 0 ? -1 : WF_MIN(bytes / self->pass_bytes, 1);
}

static void interrupt_files(wf_supply *supply) {
    wf_interrupt_raise(&((file_records *)supply)->interrupt);
}

static void release_files(wf_supply *supply) {
    file_records *self = (file_records *)supply;
    wf_reader_free(&self->reader);
    wf_interrupt_destroy(&self->interrupt);
    wf_arena_free(&self->arena);
}

wf_error *wf_supply_files(const wf_file_options *options, wf_supply **supply) {
    file_records *made = NULL;
    WF_TRY(WF_NEW(&made, 1));
    made->supply = (wf_supply){begin_files, fill_files, files_progress, release_files,
                               .interrupt = interrupt_files};
    made->options = *options;
    wf_error *error = probe_files(made);
    if (!error)
        error = wf_interrupt_create(&made->interrupt);
    if (error) {
        wf_arena_free(&made->arena);
        wf_free(made);
        return error;
    }
    *supply = &made->supply;
    return NULL;
}
