#include "io/slice.h"

#include "io/parse.h"

// Parses two records at a time, for the indicator alone.
typedef struct {
    const wf_schema *schema;
    wf_arena arena;
    wf_parse_outputs outputs;
    wf_value *indicator;
    wf_storage storage, scratch;
} pair_parser;

static wf_error *start_parser(pair_parser *parser) {
    size_t count = wf_parse_output_count(parser->schema);
    size_t indicator = parser->schema->columns.count;
    bool *wanted = NULL;
    WF_TRY(WF_ARENA_NEW(&parser->arena, &parser->outputs.values, count));
    WF_TRY(WF_ARENA_NEW(&parser->arena, &parser->outputs.storage, count));
    WF_TRY(WF_ARENA_NEW(&parser->arena, &wanted, count));
    wanted[indicator] = true;
    parser->outputs.wanted = wanted;
    parser->outputs.storage[indicator] = &parser->storage;
    parser->indicator = &parser->outputs.values[indicator];
    parser->indicator->type = wf_dense_type(WF_INT32, WF_SHAPE(2));
    return NULL;
}

// Moves `*at` on to the first record of a group, or to the end.
static wf_error *find_group(pair_parser *parser, const wf_records *records, size_t *at) {
    wf_buffer *const scratch[] = {&parser->scratch.data, &parser->scratch.extra};
    for (; *at > 0 && *at < records->count; ++*at) {
        const wf_records pair = {records->text, records->items + *at - 1, 2};
        wf_error *error = wf_parse(parser->schema, &pair, &parser->outputs, scratch);
        if (error && wf_error_code(error) != WF_BAD_DATA)
            return error;
        bool starts = error || ((const int32_t *)parser->indicator->data)[1] == 1;
        wf_error_free(error); // A bad row is reported by the rank that gets it.
        if (starts)
            break;
    }
    return NULL;
}

static wf_error *keep_groups_whole(const wf_schema *schema, const wf_records *records,
                                   size_t *begin, size_t *end) {
    pair_parser parser = {.schema = schema};
    wf_error *error = start_parser(&parser);
    error = error ? error : find_group(&parser, records, begin);
    error = error ? error : find_group(&parser, records, end);
    wf_storage_free(&parser.storage);
    wf_storage_free(&parser.scratch);
    wf_arena_free(&parser.arena);
    return error;
}

wf_error *wf_records_slice(wf_records *records, size_t rank, size_t ranks,
                           const wf_schema *schema) {
    if (ranks <= 1 || records->count == 0)
        return NULL;
    size_t begin = wf_share_before(records->count, rank, ranks);
    size_t end = wf_share_before(records->count, rank + 1, ranks);
    if (schema && schema->columns.group)
        WF_TRY(keep_groups_whole(schema, records, &begin, &end));
    records->items += begin;
    records->count = end - begin;
    return NULL;
}
