// Each column is converted by a node of its own. One that mixes shared fields with others is cut
// into spans of either kind, so that a shared cell is converted once.
#include "ops/read_fields.h"

#include "io/raw_fields.h"
#include "runtime/repeat.h"
#include "runtime/run.h"

// Input 0 only gives the number of rows.
enum { ROWS, FIRST_FIELD };

// ---- Converting

typedef struct {
    const wf_schema *schema;
    wf_column column;   // with only the span's fields
    const bool *is_fed; // for each of them; those that are have an input
} convert_attrs;

static wf_error *infer_convert(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type = wf_column_output_type(&((const convert_attrs *)node->attrs)->column);
    return NULL;
}

static size_t cost_convert(const wf_run *run) {
    enum { WORK_PER_CELL = 16 };
    return wf_value_rows(run->inputs[ROWS]) * run->node->input_count * WORK_PER_CELL;
}

static wf_error *run_convert(wf_run *run) {
    const convert_attrs *attrs = run->node->attrs;
    size_t count = attrs->column.field_count;
    WF_TRY(wf_buffer_reserve(&run->scratch->positions, count, sizeof(const wf_value *)));
    const wf_value **values = (const wf_value **)run->scratch->positions.data;
    for (size_t i = 0, input = FIRST_FIELD; i < count; i++)
        values[i] = attrs->is_fed[i] ? run->inputs[input++] : NULL;
    const wf_raw_fields fields = {run->node->origin->name, attrs->schema, &attrs->column, values,
                                  wf_value_rows(run->inputs[ROWS])};
    return wf_raw_fields_convert(&fields, &run->outputs[0], run->storage[0], run->scratch);
}

static const wf_op convert_op = {
    .name = "convert_fields",
    .inputs = WF_INPUTS({"rows", WF_TAKES_ANYTHING, WF_ONE},
                        {"fields", WF_TAKES_ANYTHING, WF_ANY_NUMBER}),
    .attrs_size = sizeof(convert_attrs),
    .flags = WF_OP_STOPS_GRADIENT,
    .infer = infer_convert,
    .cost = cost_convert,
    .work = wf_work_itemized,
    .run = run_convert,
};

// ---- $indicator, where every row is a group of its own

static wf_error *infer_numbers(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type = wf_dense_type(WF_INT32, WF_SHAPE(WF_RUNTIME_DIM));
    return NULL;
}

static wf_error *run_numbers(wf_run *run) {
    size_t rows = wf_value_rows(run->inputs[ROWS]);
    WF_TRY(wf_run_alloc(run, 0, &WF_SHAPE((int64_t)rows)));
    for (size_t i = 0; i < rows; i++)
        ((int32_t *)run->outputs[0].data)[i] = (int32_t)i;
    return NULL;
}

static const wf_op numbers_op = {
    .name = "row_numbers",
    .inputs = WF_INPUTS({"rows", WF_TAKES_ANYTHING, WF_ONE}),
    .flags = WF_OP_STOPS_GRADIENT,
    .infer = infer_numbers,
    .run = run_numbers,
};

// ---- Lowering

typedef struct {
    wf_builder *builder;
    const wf_node *reader;
    const wf_schema *schema;
    const wf_fed_field *fields;
    wf_port batch; // has a row for each of the batch's
} field_feeds;

static wf_port find_batch(const field_feeds *feeds) {
    for (size_t i = 0; i < feeds->schema->columns.field_count; i++)
        if (feeds->fields[i].value.node && !feeds->fields[i].shared)
            return feeds->fields[i].value;
    return wf_builder_batch(feeds->builder);
}

static wf_error *check_fed(const field_feeds *feeds, const wf_column *column) {
    for (size_t i = 0; i < column->field_count && !wf_column_may_be_empty(column); i++)
        if (!feeds->fields[column->fields[i]].value.node)
            return wf_fail(WF_INVALID_ARGUMENT,
                           "the run needs the feed \"%s[%s]\", since column %s has no \"default\"",
                           feeds->reader->name,
                           feeds->schema->columns.fields[column->fields[i]].name,
                           wf_quote(column->name).text);
    return NULL;
}

// Converts `count` of a column's fields, from `first` on.
static wf_port emit_span(const field_feeds *feeds, const wf_column *column, size_t first,
                         size_t count, wf_port rows) {
    bool *is_fed = wf_builder_alloc(feeds->builder, count, sizeof *is_fed);
    wf_port *inputs = wf_builder_alloc(feeds->builder, FIRST_FIELD + count, sizeof *inputs);
    if (!is_fed || !inputs)
        return rows;
    convert_attrs attrs = {feeds->schema, *column, is_fed};
    attrs.column.fields += first;
    attrs.column.seeds += first;
    attrs.column.field_count = count;
    size_t input_count = FIRST_FIELD;
    inputs[ROWS] = rows;
    for (size_t i = 0; i < count; i++) {
        wf_port value = feeds->fields[attrs.column.fields[i]].value;
        is_fed[i] = value.node != NULL;
        if (is_fed[i])
            inputs[input_count++] = value;
    }
    return wf_emit_own(feeds->builder, &convert_op, &attrs, inputs, input_count);
}

static bool varies_by_row(const field_feeds *feeds, const wf_column *column, size_t field) {
    const wf_fed_field *fed = &feeds->fields[column->fields[field]];
    return fed->value.node && !fed->shared;
}

static wf_port emit_mixed(const field_feeds *feeds, const wf_column *column, wf_port one_row) {
    wf_port *spans = wf_builder_alloc(feeds->builder, column->field_count, sizeof *spans);
    if (!spans)
        return one_row;
    size_t count = 0;
    for (size_t first = 0, end = 0; first < column->field_count; first = end) {
        bool varies = varies_by_row(feeds, column, first);
        while (end < column->field_count && varies_by_row(feeds, column, end) == varies)
            end++;
        spans[count++] =
            emit_span(feeds, column, first, end - first, varies ? feeds->batch : one_row);
    }
    return wf_emit_repeat(feeds->builder, feeds->batch, spans, count);
}

static wf_port emit_column(const field_feeds *feeds, size_t index) {
    const wf_column *column = &feeds->schema->columns.items[index];
    wf_port one_row = WF_NO_PORT;
    bool varies = false;
    wf_builder_fail(feeds->builder, check_fed(feeds, column));
    for (size_t i = 0; i < column->field_count; i++) {
        const wf_fed_field *fed = &feeds->fields[column->fields[i]];
        one_row = fed->shared ? fed->value : one_row;
        varies |= varies_by_row(feeds, column, i);
    }
    if (one_row.node && varies)
        return emit_mixed(feeds, column, one_row);
    if (one_row.node)
        wf_builder_share(feeds->builder, wf_node_port(feeds->reader, index));
    return emit_span(feeds, column, 0, column->field_count, one_row.node ? one_row : feeds->batch);
}

void wf_lower_fields(wf_builder *builder, const wf_node *reader, const wf_schema *schema,
                     const wf_fed_field *fields, wf_port *outputs) {
    field_feeds feeds = {builder, reader, schema, fields, WF_NO_PORT};
    feeds.batch = find_batch(&feeds);
    size_t records = reader->output_count - 1;
    if (outputs[records].node || wf_builder_needs(builder, wf_node_port(reader, records)))
        wf_builder_fail(builder, wf_fail(WF_INVALID_ARGUMENT,
                                         "a run that feeds fields cannot feed or use $records"));
    for (size_t i = 0; i < records; i++)
        if (wf_builder_needs(builder, wf_node_port(reader, i)))
            outputs[i] = i < schema->columns.count
                             ? emit_column(&feeds, i)
                             : wf_emit(builder, &numbers_op, NULL, WF_PORTS(feeds.batch));
}
