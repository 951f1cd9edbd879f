// read: columns from text files. It lowers to a source that only cuts records, which is serial, and
// a pure op that parses them, which can run for several batches at once.
#include <string.h>

#include "graph/builder.h"
#include "io/csv.h"
#include "io/file_records.h"
#include "io/parsed_rows.h"
#include "ops/registry.h"
#include "ops/source.h"

static const char records_name[] = "$records";

static const char *const format_names[] = {"csv", NULL};
static const wf_format *const formats[] = {&wf_csv_format};

typedef struct {
    wf_source_attrs source;
    wf_strings files, fields;
    int format;
    wf_encoding encoding;
    const wf_json *columns, *header;
    const char *delimiter;

    wf_schema schema;
} read_attrs;

// The internal ops' attributes.
typedef struct {
    const read_attrs *read;
} part_attrs;

static const read_attrs *attrs_of_part(const wf_node *node) {
    return ((const part_attrs *)node->attrs)->read;
}

static wf_error *supply_files(const wf_node *node, const wf_source_options *options,
                              const char *why_again, wf_supply **supply) {
    const read_attrs *attrs = node->attrs;
    wf_file_options files = {.schema = &attrs->schema,
                             .files = options->files.count ? options->files : attrs->files,
                             .pipe_command = options->pipe_command,
                             .why_again = why_again,
                             .encoding = attrs->encoding};
    if (files.files.count == 0)
        return wf_fail(WF_INVALID_ARGUMENT, "there are no files to read: set \"files\", or name "
                                            "them when running (--data)");
    return wf_supply_files(&files, supply);
}

// ---- Parsing

static wf_error *make_outputs(wf_node *node, const wf_columns *columns, wf_arena *arena) {
    WF_TRY(WF_ARENA_NEW(arena, &node->outputs, columns->count + 1));
    node->output_count = columns->count + 1;
    for (size_t i = 0; i < columns->count; i++)
        node->outputs[i] =
            (wf_output){columns->items[i].name, wf_column_output_type(&columns->items[i])};
    node->outputs[columns->count] =
        (wf_output){records_name, wf_dense_type(WF_STRING, WF_SHAPE(WF_RUNTIME_DIM))};
    return NULL;
}

static wf_error *infer_parse(wf_node *node, wf_arena *arena) {
    return make_outputs(node, &attrs_of_part(node)->schema.columns, arena);
}

// Copies fed strings, because parsers read a little past a record's end.
static wf_error *gather_strings(const wf_value *fed, const wf_layout *layout,
                                wf_record_list *list) {
    const wf_string *strings = fed->data;
    for (size_t i = 0, count = wf_value_count(fed); i < count; i++) {
        if (strings[i].size > WF_MOST_RECORD_BYTES)
            return wf_fail(WF_BAD_DATA, "%s:%zu: the record is longer than the limit of %d MiB",
                           layout->name, i + 1, WF_MOST_RECORD_MIB);
        size_t size = wf_cut_trim(layout->syntax, strings[i].bytes, strings[i].size);
        WF_TRY(wf_record_list_copy(list, (wf_record){0, size, (int64_t)i + 1, layout, NULL},
                                   strings[i].bytes));
    }
    return NULL;
}

static wf_error *output_texts(wf_run *run, size_t output, const wf_records *records) {
    size_t size = 0;
    for (size_t i = 0; i < records->count; i++)
        size += records->items[i].size;
    WF_TRY(wf_run_alloc(run, output, &WF_SHAPE((int64_t)records->count)));
    WF_TRY(wf_buffer_reserve(&run->storage[output]->extra, size, 1));
    wf_string *strings = run->outputs[output].data;
    char *bytes = run->storage[output]->extra.data;
    for (size_t i = 0; i < records->count; i++) {
        const wf_record *record = &records->items[i];
        memcpy(bytes, records->text + record->offset, record->size);
        strings[i] = (wf_string){bytes, record->size};
        bytes += record->size;
    }
    return NULL;
}

static wf_error *parse_records(wf_run *run, const wf_schema *schema, const wf_records *records) {
    if (run->wanted[schema->columns.count])
        WF_TRY(output_texts(run, schema->columns.count, records));
    const wf_parse_outputs outputs = {run->outputs, run->storage, run->wanted};
    wf_buffer *const scratch[] = {&run->scratch->data, &run->scratch->positions};
    bool kept = false;
    WF_TRY(wf_parsed_rows_fetch(records, &outputs, schema->columns.count, &kept));
    if (kept)
        return NULL;
    WF_TRY(schema->format->parse(schema, records, &outputs, scratch));
    return wf_parsed_rows_keep(records, &outputs, schema->columns.count);
}

static wf_error *run_parse(wf_run *run) {
    const wf_schema *schema = &attrs_of_part(run->node)->schema;
    const wf_value *input = run->inputs[0];
    if (input->type.kind == WF_RECORDS)
        return parse_records(run, schema, input->data);
    wf_layout layout = {.name = records_name, .syntax = {.newline = '\n', .delimiter = '\t'}};
    wf_record_list list = {.text = &run->scratch->extra, .items = &run->scratch->offsets};
    WF_TRY(gather_strings(input, &layout, &list));
    const wf_records records = wf_record_list_view(&list);
    WF_TRY(schema->format->detect_loose(schema, &records, &layout));
    return parse_records(run, schema, &records);
}

static size_t cost_parse(const wf_run *run) {
    enum { WORK_PER_CELL = 16 };
    return wf_value_count(run->inputs[0]) * attrs_of_part(run->node)->schema.columns.field_count *
           WORK_PER_CELL;
}

static const wf_op parse_op = {
    .name = "parse_records",
    .inputs = WF_INPUTS({"records", WF_TAKES_ANYTHING, WF_ONE}),
    .attrs_size = sizeof(part_attrs),
    .flags = WF_OP_STOPS_GRADIENT,
    .infer = infer_parse,
    .cost = cost_parse,
    .run = run_parse,
};

// ---- The user's node

static const wf_field read_fields[] = {
    WF_FIELD(read_attrs, files, PATHS,
             "Files, folders or globs, in order; a run may name others in their place."),
    WF_FIELD(read_attrs, encoding, CHOICE, "The encoding of files that have no byte-order mark.",
             .fallback = "\"auto\"", .choices = wf_encoding_names),
    WF_FIELD(read_attrs, format, CHOICE, "The files' format.", .fallback = "\"csv\"",
             .choices = format_names),
    WF_FIELD(read_attrs, columns, JSON,
             "The outputs, as objects with a name, a type (float32, int64, string, id, token or "
             "skip) and optionally from, default, missing, map, count, split and namespace.",
             .required = true),
    WF_FIELD(read_attrs, fields, STRINGS,
             "The fields' order in a file without a header; by default, that of the columns."),
    WF_FIELD(read_attrs, delimiter, STRING,
             "The character between cells; by default, detected for each file."),
    WF_FIELD(read_attrs, header, JSON,
             "Whether files start with a header: true or false; by default, detected for each."),
    WF_SOURCE_FIELDS,
    WF_FIELD(wf_source_attrs, cache, BOOL, "Keeps the rows in memory, parsed, for later passes.",
             .fallback = "false"),
    {0},
};

static wf_error *read_dialect(const read_attrs *attrs, wf_schema *schema) {
    if (attrs->header) {
        bool present = false;
        WF_TRY(wf_error_wrap(wf_json_bool(attrs->header, &present), "\"header\""));
        schema->header = present ? WF_HEADER_PRESENT : WF_HEADER_ABSENT;
    }
    const char *delimiter = attrs->delimiter;
    if (!delimiter)
        return NULL;
    if (strlen(delimiter) != 1 || strchr("\"\r\n", delimiter[0]))
        return wf_fail(WF_BAD_GRAPH,
                       "\"delimiter\": expected one ASCII character other than a quote or a line "
                       "break, got %s",
                       wf_quote(delimiter).text);
    schema->delimiter = delimiter[0];
    return NULL;
}

static wf_error *infer_read(wf_node *node, wf_arena *arena) {
    read_attrs *attrs = node->attrs;
    wf_schema *schema = &attrs->schema;
    schema->format = formats[attrs->format];
    attrs->source.supply = supply_files;
    WF_TRY(wf_source_infer(&attrs->source));
    WF_TRY(read_dialect(attrs, schema));
    WF_TRY(wf_columns_read(&schema->columns, attrs->columns, attrs->fields, arena));
    return make_outputs(node, &schema->columns, arena);
}

static void release_read(wf_node *node) {
    read_attrs *attrs = node->attrs;
    wf_columns_free(&attrs->schema.columns);
}

static void lower_read(wf_builder *builder, const wf_node *node, const wf_port *inputs,
                       wf_port *outputs) {
    (void)inputs;
    const part_attrs attrs = {node->attrs};
    wf_port records = outputs[node->output_count - 1];
    if (!records.node)
        records = wf_emit_records(builder);
    wf_port parsed = wf_emit_own(builder, &parse_op, &attrs, WF_PORTS(records));
    if (parsed.node->op != &parse_op) // the builder has failed
        return;
    for (size_t i = 0; i < node->output_count; i++)
        if (!outputs[i].node)
            outputs[i] = wf_node_port(parsed.node, i);
}

static const wf_op read_op = {
    .name = "read",
    .family = "Inputs",
    .doc = "Reads batches of rows from files, with an output for each column. Strings fed to the "
           "last output, $records, are parsed in place of the files.",
    .attrs = read_fields,
    .attrs_size = sizeof(read_attrs),
    .flags = WF_OP_READS_FILES | WF_OP_BATCHES,
    .infer = infer_read,
    .release = release_read,
    .lower = lower_read,
    .state = &wf_source_state,
};

const wf_op *const wf_read_ops[] = {&read_op, NULL};
