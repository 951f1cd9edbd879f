#include "ops/source.h"

#include <inttypes.h>
#include <string.h>

#include "io/share.h"
#include "io/slice.h"
#include "ops/init.h"

// ---- Attributes

static wf_error *read_count(const wf_json *json, const char *expected, int64_t *count) {
    wf_error *error = wf_json_int64(json, count);
    bool valid = !error && *count >= 1;
    wf_error_free(error);
    return valid ? NULL : wf_json_expected(expected, json);
}

static wf_error *read_repeat(const wf_json *json, int64_t *epochs) {
    const char *word = wf_json_string(json);
    *epochs = word && strcmp(word, "forever") == 0 ? WF_FOREVER : 1;
    return !json || *epochs == WF_FOREVER
               ? NULL
               : read_count(json, "a count from 1, or \"forever\"", epochs);
}

static wf_error *read_shuffle(const wf_json *json, int64_t *size) {
    bool all = false;
    if (json && !wf_json_is(json, WF_JSON_BOOL))
        return read_count(json, "a buffer's size from 1, true or false", size);
    if (json)
        WF_TRY(wf_json_bool(json, &all));
    *size = all ? WF_SHUFFLE_ALL : 0;
    return NULL;
}

static wf_error *read_shard(const wf_shape *shard, wf_dataset_options *options) {
    if (shard->rank == WF_ABSENT_RANK)
        return NULL;
    if (shard->rank != 2 || shard->dims[0] < 0 || shard->dims[0] >= shard->dims[1])
        return wf_fail(WF_BAD_GRAPH,
                       "expected [index, count] with an index from 0 to below the count, got %s",
                       wf_shape_text(shard).text);
    options->shard_index = shard->dims[0];
    options->shard_count = shard->dims[1];
    return NULL;
}

wf_error *wf_source_infer(wf_source_attrs *attrs) {
    wf_dataset_options *options = &attrs->dataset;
    *options = (wf_dataset_options){.cache = attrs->cache,
                                    .batch_size = (size_t)attrs->batch_size,
                                    .drop_remainder = attrs->drop_remainder,
                                    .tracks_position = true};
    WF_TRY(wf_error_wrap(read_shard(&attrs->shard, options), "\"shard\""));
    WF_TRY(wf_error_wrap(read_shuffle(attrs->shuffle, &options->shuffle), "\"shuffle\""));
    return wf_error_wrap(read_repeat(attrs->repeat, &options->epochs), "\"repeat\"");
}

// ---- The saved position

typedef struct {
    wf_source_position position; // first, as runtime/source.h says
    char *name, *marks_name;
} source_state;

static const wf_type position_type = {
    WF_DENSE, WF_ID, {.rank = 1, .dims = {sizeof(wf_dataset_position) / sizeof(uint64_t)}}};

static wf_type marks_type(int64_t count) {
    return wf_dense_type(WF_ID, WF_SHAPE(count, sizeof(wf_piece_mark) / sizeof(uint64_t)));
}

static wf_error *name_tensor(const wf_node *node, const char *part, char **name) {
    wf_text text = {0};
    wf_text_format(&text, "%s:%s", node->name, part);
    return wf_text_finish(&text, name);
}

static wf_error *create_state(void *state, const wf_node *node, const wf_environment *env,
                              const wf_tensor_file *saved) {
    (void)env;
    source_state *self = state;
    WF_TRY(name_tensor(node, "position", &self->name));
    WF_TRY(name_tensor(node, "pieces", &self->marks_name));
    if (!saved || !wf_tensor_file_has(saved, self->name))
        return NULL;
    wf_value words;
    WF_TRY(wf_tensor_file_get(saved, self->name, &position_type, &words));
    memcpy(&self->position.whole, words.data, sizeof self->position.whole);
    if (!wf_tensor_file_has(saved, self->marks_name))
        return NULL;
    const wf_type type = marks_type(WF_RUNTIME_DIM);
    WF_TRY(wf_tensor_file_get(saved, self->marks_name, &type, &words));
    return wf_piece_marks_set(&self->position.marks, words.data, wf_value_rows(&words));
}

static void destroy_state(void *state) {
    source_state *self = state;
    wf_buffer_free(&self->position.marks.items);
    wf_free(self->name);
    wf_free(self->marks_name);
}

static wf_error *save_state(const void *state, const wf_node *node, wf_tensor_writer *writer) {
    (void)node;
    const source_state *self = state;
    const wf_piece_marks *marks = &self->position.marks;
    if (wf_tensor_writer_form(writer)->for_serving)
        return NULL;
    WF_TRY(
        wf_tensor_writer_add(writer, self->name, &position_type, NULL, &self->position.whole, 0));
    if (!marks->is_divided)
        return NULL;
    const wf_type type = marks_type((int64_t)marks->count);
    return wf_tensor_writer_add_part(writer, self->marks_name, &type, NULL, marks->items.data, 0);
}

const wf_state_def wf_source_state = {.size = sizeof(source_state),
                                      .create = create_state,
                                      .destroy = destroy_state,
                                      .save = save_state};

// ---- The internal source

typedef struct {
    const wf_source_options *given;
    wf_file_set *files; // or NULL
    uint64_t fingerprint;
    // One of these: all of the data, of whose batches the rank keeps a slice, or only its share.
    wf_dataset *dataset;
    wf_share *share;
} reading;

static wf_dataset_options choose_options(const wf_node *node, const wf_source_options *given) {
    wf_dataset_options options = ((const wf_source_attrs *)node->origin->attrs)->dataset;
    if (given->in_order)
        return (wf_dataset_options){.epochs = 1, .batch_size = options.batch_size};
    options.shuffle_key = wf_node_random_key(node, given->seed);
    options.separate_epochs = given->epochs != 0;
    options.epochs = given->epochs ? given->epochs : options.epochs;
    return options;
}

static wf_error *check_rereading(const reading *self, bool repeats) {
    if (!self->files->pipe || !(repeats || self->given->fitting))
        return NULL;
    return wf_fail(WF_INVALID_ARGUMENT,
                   "cannot %s %s: a pipe can be read only once; save it to a file",
                   self->given->fitting ? "fit on" : "repeat", self->files->pipe);
}

static wf_error *open_dataset(reading *self, wf_supply *supply, const wf_dataset_options *options,
                              const wf_source_position *start) {
    self->fingerprint = supply->fingerprint;
    WF_TRY(wf_dataset_open(supply, options, &self->dataset));
    if (start)
        wf_dataset_seek(self->dataset, &start->whole);
    return NULL;
}

static wf_error *open_share(reading *self, const wf_pieces *pieces,
                            const wf_dataset_options *options, const wf_source_position *start) {
    self->fingerprint = pieces->fingerprint;
    WF_TRY(check_rereading(self, options->epochs > 1 && !options->cache));
    WF_TRY(wf_share_open(pieces, options, self->given->rank, WF_MAX(self->given->ranks, 1),
                         &self->share));
    return start && start->whole.batches ? wf_share_seek(self->share, start) : NULL;
}

// What is fitted may depend on the order of the rows, which must then be that of one process.
static wf_error *read_files(reading *self, const wf_source_attrs *attrs,
                            const wf_dataset_options *options, const wf_source_position *start) {
    const wf_source_options *given = self->given;
    const wf_division division = {.divide = given->fitting ? WF_DIVIDE_ROWS : attrs->divide,
                                  .range_bytes = attrs->range_bytes,
                                  .ranks = given->ranks,
                                  .dataset = options,
                                  .start = start,
                                  .prefers_order = given->in_order,
                                  .needs_order = given->has_other_sources};
    wf_pieces pieces = {0};
    wf_supply *supply = NULL;
    WF_TRY(check_rereading(self, wf_dataset_rereads(options)));
    WF_TRY(wf_divide_files(self->files, &division, &pieces));
    if (pieces.set)
        return open_share(self, &pieces, options, start);
    WF_TRY(wf_supply_files(self->files, NULL, &supply));
    return open_dataset(self, supply, options, start);
}

static wf_error *open_records(const wf_node *node, const wf_source_options *given,
                              const wf_source_position *start, void **cursor) {
    const wf_source_attrs *attrs = node->origin->attrs;
    const wf_dataset_options options = choose_options(node, given);
    reading *self = NULL;
    WF_TRY(WF_NEW(&self, 1));
    self->given = given;
    *cursor = self;
    if (attrs->open_files) {
        WF_TRY(attrs->open_files(node->origin, given, &self->files));
        return read_files(self, attrs, &options, start);
    }
    wf_supply *supply = NULL;
    WF_TRY(wf_supply_numbers(attrs->count, &supply));
    return open_dataset(self, supply, &options, start);
}

static uint64_t fingerprint_records(const void *cursor) {
    return ((const reading *)cursor)->fingerprint;
}

// Groups move the ends of slices, which would part the rows from those of other sources.
static wf_error *next_slice(reading *self, wf_batch *batch, wf_record_list *list,
                            wf_records *records) {
    const wf_source_options *given = self->given;
    bool keeps_groups = self->files && !given->has_other_sources;
    WF_TRY(wf_dataset_next(self->dataset, list, &batch->epoch, &batch->notices));
    batch->progress = wf_dataset_progress(self->dataset);
    batch->position = wf_dataset_tell(self->dataset);
    *records = wf_record_list_view(list);
    return wf_records_slice(records, given->rank, given->ranks,
                            keeps_groups ? self->files->options.schema : NULL);
}

static wf_error *next_of_share(reading *self, wf_batch *batch, wf_record_list *list,
                               wf_records *records) {
    WF_TRY(wf_share_next(self->share, list, &batch->epoch, &batch->notices));
    batch->progress = wf_share_progress(self->share);
    batch->position =
        (wf_dataset_position){.epoch = (uint64_t)batch->epoch, .fingerprint = self->fingerprint};
    *records = wf_record_list_view(list);
    return wf_share_tell(self->share, &batch->marks);
}

static wf_error *next_records(void *cursor, wf_batch *batch) {
    reading *self = cursor;
    wf_storage *storage = &batch->storage;
    wf_record_list list = {.text = &storage->extra, .items = &storage->offsets};
    WF_TRY(wf_buffer_reserve(&storage->data, 1, sizeof(wf_records)));
    wf_records *records = storage->data.data;
    WF_TRY((self->share ? next_of_share : next_slice)(self, batch, &list, records));
    batch->value.type = (wf_type){WF_RECORDS, WF_STRING, WF_SHAPE((int64_t)records->count)};
    batch->value.data = records;
    batch->rows = records->count;
    batch->is_empty = list.count > 0 && records->count == 0;
    batch->bytes = list.text_size + list.count * sizeof(wf_record);
    return NULL;
}

static void interrupt_records(void *cursor) {
    reading *self = cursor;
    if (self->files)
        wf_interrupt_raise(&self->files->interrupt);
}

static void close_records(void *cursor) {
    reading *self = cursor;
    wf_dataset_close(self->dataset);
    wf_share_close(self->share);
    wf_file_set_close(self->files);
    wf_free(self);
}

static wf_value no_records(const wf_node *node) {
    (void)node;
    static const wf_records none = {0};
    return (wf_value){.type = {WF_RECORDS, WF_STRING, WF_SHAPE(0)}, .data = (void *)&none};
}

static size_t prefetch_records(const wf_node *node) {
    return (size_t)((const wf_source_attrs *)node->origin->attrs)->prefetch;
}

static wf_error *blame_record(const wf_batch *batch, size_t row, const char *lead,
                              wf_error *error) {
    if (row >= batch->rows)
        return error;
    const wf_record *record = &((const wf_records *)batch->value.data)->items[row];
    if (!record->layout) // It is from no file.
        return error;
    return wf_error_wrap(error, "%s%s:%" PRId64, lead, record->layout->name,
                         wf_layout_line(record->layout, record->line));
}

static wf_error *infer_records(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type = (wf_type){WF_RECORDS, WF_STRING, WF_SHAPE(WF_RUNTIME_DIM)};
    return NULL;
}

static void guess_records(const wf_node_sizes *sizes, size_t output, wf_shape *shape) {
    (void)output;
    shape->dims[0] = ((const wf_source_attrs *)sizes->node->origin->attrs)->batch_size;
}

static const wf_op records_op = {
    .name = "records",
    .infer = infer_records,
    .guess = guess_records,
    .source = &(const wf_source_def){.resumes = true,
                                     .open = open_records,
                                     .fingerprint = fingerprint_records,
                                     .next = next_records,
                                     .interrupt = interrupt_records,
                                     .close = close_records,
                                     .no_rows = no_records,
                                     .prefetch = prefetch_records,
                                     .blame_row = blame_record},
};

wf_port wf_emit_records(wf_builder *builder) {
    return wf_emit_own(builder, &records_op, NULL, NULL, 0);
}
