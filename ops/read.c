// read: columns from text files. It lowers to a source that only cuts records, which is serial, and
// a pure op that parses them, which can run for several batches at once.
#include "ops/read.h"

#include "graph/builder.h"
#include "io/file_records.h"
#include "io/parsed_rows.h"
#include "io/schema.h"
#include "ops/read_fields.h"
#include "ops/registry.h"
#include "ops/source.h"

static const char records_name[] = "$records";

typedef struct {
    wf_source_attrs source;
    wf_strings files;
    wf_encoding encoding;
    wf_schema_attrs text;

    wf_schema schema;
} read_attrs;

// The internal ops' attributes.
typedef struct {
    const read_attrs *read;
} part_attrs;

static const read_attrs *attrs_of_part(const wf_node *node) {
    return ((const part_attrs *)node->attrs)->read;
}

static wf_error *open_files(const wf_node *node, const wf_source_options *options,
                            wf_file_set **set) {
    const read_attrs *attrs = node->attrs;
    wf_file_options files = {.schema = &attrs->schema,
                             .files = options->files.count ? options->files : attrs->files,
                             .pipe_command = options->pipe_command,
                             .encoding = attrs->encoding};
    if (files.files.count == 0)
        return wf_fail(WF_INVALID_ARGUMENT, "there are no files to read: set \"files\", or name "
                                            "them when running (--data)");
    wf_error *error = wf_file_set_open(&files, set);
    if (!error || options->files.count || wf_error_code(error) != WF_IO_FAILED)
        return error;
    return wf_error_wrap(error, "\"files\" starts at the graph's folder, and --data replaces it");
}

// ---- Parsing

static wf_error *make_outputs(wf_node *node, const wf_schema *schema, wf_arena *arena) {
    const wf_columns *columns = &schema->columns;
    node->output_count = wf_parse_output_count(schema);
    WF_TRY(WF_ARENA_NEW(arena, &node->outputs, node->output_count));
    for (size_t i = 0; i < columns->count; i++)
        node->outputs[i] =
            (wf_output){columns->items[i].name, wf_column_output_type(&columns->items[i])};
    if (columns->group)
        node->outputs[columns->count] =
            (wf_output){"$indicator", wf_dense_type(WF_INT32, WF_SHAPE(WF_RUNTIME_DIM))};
    node->outputs[node->output_count - 1] =
        (wf_output){records_name, wf_dense_type(WF_STRING, WF_SHAPE(WF_RUNTIME_DIM))};
    return NULL;
}

static wf_error *infer_parse(wf_node *node, wf_arena *arena) {
    return make_outputs(node, &attrs_of_part(node)->schema, arena);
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

static wf_error *parse_records(wf_run *run, const wf_schema *schema, const wf_records *records) {
    const wf_parse_outputs outputs = {run->outputs, run->storage, run->wanted, run->bad_rows,
                                      run->env->fitting};
    wf_buffer *const scratch[] = {&run->scratch->data, &run->scratch->positions};
    if (schema->columns.group) // what a row gives then depends on the one before it
        return wf_parse(schema, records, &outputs, scratch);
    bool kept = false;
    WF_TRY(wf_parsed_rows_fetch(records, &outputs, run->node->output_count, &kept));
    if (kept)
        return NULL;
    WF_TRY(wf_parse(schema, records, &outputs, scratch));
    return wf_parsed_rows_keep(records, &outputs, run->node->output_count);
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

static wf_work parse_work(const wf_node_sizes *sizes) {
    wf_work work = wf_work_move(sizes);
    work.items = (double)wf_shape_count(&sizes->inputs[0]->shape) *
                 (double)attrs_of_part(sizes->node)->schema.columns.field_count;
    return work;
}

static const wf_op parse_op = {
    .name = "parse_records",
    .inputs = WF_INPUTS({"records", WF_TAKES_ANYTHING, WF_ONE}),
    .attrs_size = sizeof(part_attrs),
    .flags = WF_OP_STOPS_GRADIENT,
    .infer = infer_parse,
    .cost = cost_parse,
    .work = parse_work,
    .run = run_parse,
};

// ---- The user's node

#define TEXT_FIELD(member, ...) WF_FIELD_AS(#member, read_attrs, text.member, __VA_ARGS__)

static const wf_field read_fields[] = {
    WF_FIELD(read_attrs, files, PATHS,
             "Files, folders or globs, in order; a run may name others in their place."),
    WF_FIELD(read_attrs, encoding, CHOICE, "The encoding of files that have no byte-order mark.",
             .fallback = "\"auto\"", .choices = wf_encoding_names),
    TEXT_FIELD(format, CHOICE, "The files' format.", .fallback = "\"csv\"",
               .choices = wf_format_names),
    TEXT_FIELD(columns, JSON,
               "The outputs, as objects with a name, a type (float32, int64, string, id, token or "
               "skip) and optionally from, default, missing, map, count, split, namespace, "
               "integers, sparse, cutoff, keep and shared.",
               .required = true, .form = &wf_columns_form),
    TEXT_FIELD(fields, STRINGS,
               "The fields' order in a file without a header; by default, that of the columns."),
    TEXT_FIELD(delimiter, STRING,
               "The character between cells; by default, detected for each file."),
    TEXT_FIELD(header, JSON,
               "Whether files start with a header: true or false; by default, detected for each."),
    TEXT_FIELD(decimal, STRING,
               "The decimal mark in csv, \".\" or \",\"; by default, detected for each file."),
    TEXT_FIELD(value_first, BOOL, "The slot format's pairs are value:slot.", .fallback = "false"),
    TEXT_FIELD(group_by, STRING,
               "The field in which a group's rows agree. Shared columns have a row for each group, "
               "and the output $indicator gives each row's."),
    WF_SOURCE_FIELDS,
    WF_FIELD(wf_source_attrs, cache, BOOL, "Keeps the rows in memory, parsed, for later passes.",
             .fallback = "false"),
    WF_FIELD(wf_source_attrs, divide, CHOICE,
             "What each of several ranks takes: its rows of every batch, whole files, or ranges of "
             "bytes too.",
             .fallback = "\"auto\"", .choices = wf_divide_names),
    WF_FIELD(wf_source_attrs, range_bytes, COUNT, "The size of those ranges.",
             .fallback = "1048576"),
    {0},
};

static wf_error *infer_read(wf_node *node, wf_arena *arena) {
    read_attrs *attrs = node->attrs;
    attrs->source.open_files = open_files;
    WF_TRY(wf_source_infer(&attrs->source));
    if (attrs->source.dataset.shard_count > 1 && attrs->source.divide > WF_DIVIDE_ROWS)
        return wf_fail(WF_BAD_GRAPH, "\"shard\" counts the records of all files, so \"divide\" "
                                     "must be \"auto\" or \"rows\"");
    WF_TRY(wf_schema_read(&attrs->schema, &attrs->text, arena));
    return make_outputs(node, &attrs->schema, arena);
}

static void release_read(wf_node *node) {
    read_attrs *attrs = node->attrs;
    wf_columns_free(&attrs->schema.columns);
}

static void lower_read(wf_builder *builder, const wf_node *node, const wf_port *inputs,
                       wf_port *outputs) {
    (void)inputs;
    const part_attrs attrs = {node->attrs};
    const wf_schema *schema = &attrs.read->schema;
    const wf_fed_field *fields = wf_builder_fields(builder, node, schema->columns.field_count);
    if (fields) {
        wf_lower_fields(builder, node, schema, fields, outputs);
        return;
    }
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

const wf_columns *wf_read_node_columns(const wf_node *node) {
    return node->op == &read_op ? &((const read_attrs *)node->attrs)->schema.columns : NULL;
}

const wf_op *const wf_read_ops[] = {&read_op, NULL};
