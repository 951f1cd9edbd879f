#include "ops/source.h"

#include <inttypes.h>
#include <string.h>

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
    wf_dataset_position position; // first, as runtime/source.h says
    char *name;
} source_state;

static const wf_type position_type = {
    WF_DENSE, WF_ID, {.rank = 1, .dims = {sizeof(wf_dataset_position) / sizeof(uint64_t)}}};

static wf_error *create_state(void *state, const wf_node *node, const wf_environment *env,
                              const wf_tensor_file *saved) {
    (void)env;
    source_state *self = state;
    wf_text name = {0};
    wf_text_format(&name, "%s:position", node->name);
    WF_TRY(wf_text_finish(&name, &self->name));
    if (!saved || !wf_tensor_file_has(saved, self->name))
        return NULL;
    wf_value words;
    WF_TRY(wf_tensor_file_get(saved, self->name, &position_type, &words));
    memcpy(&self->position, words.data, sizeof self->position);
    return NULL;
}

static void destroy_state(void *state) {
    wf_free(((source_state *)state)->name);
}

static wf_error *save_state(const void *state, const wf_node *node, wf_tensor_writer *writer) {
    (void)node;
    const source_state *self = state;
    if (wf_tensor_writer_form(writer)->for_serving)
        return NULL;
    return wf_tensor_writer_add(writer, self->name, &position_type, NULL, &self->position, 0);
}

const wf_state_def wf_source_state = {.size = sizeof(source_state),
                                      .create = create_state,
                                      .destroy = destroy_state,
                                      .save = save_state};

// ---- The internal source

typedef struct {
    const wf_source_attrs *attrs;
    const wf_source_options *given;
    wf_dataset *dataset;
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

static wf_error *open_records(const wf_node *node, const wf_source_options *given, void **cursor) {
    const wf_source_attrs *attrs = node->origin->attrs;
    wf_dataset_options options = choose_options(node, given);
    const char *why_again = given->fitting                 ? "fit on"
                            : wf_dataset_rereads(&options) ? "repeat"
                                                           : NULL;
    wf_supply *supply = NULL;
    reading *self = NULL;
    WF_TRY(WF_NEW(&self, 1));
    *self = (reading){attrs, given, NULL};
    *cursor = self;
    WF_TRY(attrs->supply(node->origin, given, why_again, &supply));
    return wf_dataset_open(supply, &options, &self->dataset);
}

static void seek_records(void *cursor, const wf_dataset_position *position) {
    wf_dataset_seek(((reading *)cursor)->dataset, position);
}

static wf_error *next_records(void *cursor, wf_batch *batch) {
    reading *self = cursor;
    wf_storage *storage = &batch->storage;
    wf_record_list list = {.text = &storage->extra, .items = &storage->offsets};
    WF_TRY(wf_buffer_reserve(&storage->data, 1, sizeof(wf_records)));
    WF_TRY(wf_dataset_next(self->dataset, &list, &batch->epoch, &batch->notices));
    wf_records *records = storage->data.data;
    *records = wf_record_list_view(&list);
    WF_TRY(wf_records_slice(records, self->given->rank, self->given->ranks, self->attrs->schema));
    batch->value.type = (wf_type){WF_RECORDS, WF_STRING, WF_SHAPE((int64_t)records->count)};
    batch->value.data = storage->data.data;
    batch->rows = records->count;
    batch->is_empty = list.count > 0 && records->count == 0;
    batch->bytes = list.text_size + list.count * sizeof(wf_record);
    batch->progress = wf_dataset_progress(self->dataset);
    batch->position = wf_dataset_tell(self->dataset);
    return NULL;
}

static void interrupt_records(void *cursor) {
    wf_dataset_interrupt(((reading *)cursor)->dataset);
}

static void close_records(void *cursor) {
    wf_dataset_close(((reading *)cursor)->dataset);
    wf_free(cursor);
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
    return wf_error_wrap(error, "%s%s:%" PRId64, lead, record->layout->name, record->line);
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
    .source = &(const wf_source_def){.open = open_records,
                                     .seek = seek_records,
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
