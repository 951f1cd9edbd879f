#include "io/parse.h"

#include <inttypes.h>

#include "base/utf8.h"
#include "io/convert.h"
#include "io/placement.h"

// The first record of the group that is being read.
typedef struct {
    wf_string *texts; // as in wf_row
    char *copy;       // which they may point into
    const wf_layout *layout;
    int64_t line;
} group_start;

typedef struct {
    const wf_format *format;
    const wf_columns *columns;
    const wf_parse_outputs *outputs;
    wf_row row;
    wf_sink *sinks; // of the wanted columns
    size_t sink_count;
    size_t rows; // that have been kept

    bool grouped; // and the run needs to know
    size_t key_field, groups;
    group_start group;
    int32_t *indicator; // if it is wanted

    wf_string *records; // if they are wanted
    char *record_bytes; // where the next one goes
} parser;

// ---- Memory

typedef struct {
    size_t cells, longest, bytes;
} batch_extent;

static batch_extent measure(const wf_records *records) {
    batch_extent extent = {0};
    for (size_t i = 0; i < records->count; i++) {
        extent.cells = WF_MAX(extent.cells, records->items[i].layout->width);
        extent.longest = WF_MAX(extent.longest, records->items[i].size);
        extent.bytes += records->items[i].size;
    }
    return extent;
}

// Hands out the parts of one buffer. Without a base, it only adds up their sizes.
typedef struct {
    char *base;
    size_t used;
} carver;

static void *carve(carver *from, size_t count, size_t size) {
    void *part = from->base ? from->base + from->used : NULL;
    from->used += wf_round_up(count * size, sizeof(uint64_t));
    return part;
}

static size_t list_count(const wf_columns *columns) {
    return columns->field_count + columns->most_subfields;
}

static size_t carve_arrays(parser *p, batch_extent extent, void *base) {
    carver from = {base, 0};
    wf_row *row = &p->row;
    size_t fields = p->columns->field_count;
    p->sinks = carve(&from, p->columns->count, sizeof *p->sinks);
    row->needs = carve(&from, fields, sizeof *row->needs);
    row->cell_of = carve(&from, fields, sizeof *row->cell_of);
    row->starts = carve(&from, extent.cells + WF_SPARE_STARTS, sizeof *row->starts);
    row->texts = carve(&from, fields, sizeof *row->texts);
    row->lists = carve(&from, list_count(p->columns), sizeof *row->lists);
    row->successors = carve(&from, fields, sizeof *row->successors);
    row->copy = carve(&from, extent.longest + WF_RECORD_SLACK, 1);
    if (p->columns->group) {
        p->group.texts = carve(&from, fields, sizeof *p->group.texts);
        p->group.copy = carve(&from, extent.longest + WF_RECORD_SLACK, 1);
    }
    return from.used;
}

// ---- Outputs

static wf_error *start_sinks(parser *p, size_t rows) {
    memset(p->row.needs, 0, p->columns->field_count);
    for (size_t i = 0; i < p->columns->count; i++) {
        const wf_column *column = &p->columns->items[i];
        if (!p->outputs->wanted[i])
            continue;
        for (size_t j = 0; j < column->field_count; j++)
            p->row.needs[column->fields[j]] |= column->shared ? WF_GROUP_NEEDS : WF_ROW_NEEDS;
        p->grouped |= column->shared;
        wf_sink *sink = &p->sinks[p->sink_count++];
        *sink = (wf_sink){
            .column = column, .value = &p->outputs->values[i], .storage = p->outputs->storage[i]};
        WF_TRY(wf_sink_start(sink, rows));
    }
    return NULL;
}

// Gives the output's elements, or NULL if it is not wanted.
static wf_error *start_vector(const wf_parse_outputs *outputs, size_t index, size_t rows,
                              void **elements) {
    *elements = NULL;
    if (!outputs->wanted[index])
        return NULL;
    wf_value *value = &outputs->values[index];
    WF_TRY(wf_value_alloc_dense(value, outputs->storage[index], &WF_SHAPE((int64_t)rows)));
    *elements = value->data;
    return NULL;
}

static wf_error *start_outputs(parser *p, size_t rows, size_t bytes) {
    WF_TRY(start_sinks(p, rows));
    size_t index = p->columns->count;
    void *elements = NULL;
    if (p->columns->group) {
        WF_TRY(start_vector(p->outputs, index++, rows, &elements));
        p->indicator = elements;
        p->grouped |= elements != NULL;
        p->key_field = (size_t)(p->columns->group - p->columns->fields);
    }
    if (p->grouped)
        p->row.needs[p->key_field] |= WF_GROUP_NEEDS;
    WF_TRY(start_vector(p->outputs, index, rows, &elements));
    p->records = elements;
    if (p->records) {
        WF_TRY(wf_buffer_reserve(&p->outputs->storage[index]->extra, bytes, 1));
        p->record_bytes = p->outputs->storage[index]->extra.data;
    }
    return NULL;
}

static size_t rows_of_sink(const parser *p, const wf_sink *sink) {
    return sink->column->shared ? p->groups : p->rows;
}

static void finish_outputs(parser *p) {
    for (size_t i = 0; i < p->sink_count; i++)
        wf_sink_finish(&p->sinks[i], rows_of_sink(p, &p->sinks[i]));
    for (size_t i = p->columns->count; i < wf_parse_output_count(p->row.schema); i++)
        if (p->outputs->wanted[i])
            p->outputs->values[i].type.shape.dims[0] = (int64_t)p->rows;
}

// ---- Groups

static wf_string text_of_field(const wf_row *row, size_t field) {
    return row->cells.text ? wf_cell_at(&row->cells, (size_t)row->cell_of[field])
                           : row->texts[field];
}

static bool continues_group(const parser *p) {
    wf_string key = text_of_field(&p->row, p->key_field);
    return !p->outputs->flat && p->groups > 0 && key.size > 0 &&
           wf_same_text(key, p->group.texts[p->key_field]);
}

// Comparing costs little beside converting. Without it, what a row read as could depend on where
// its batch began.
static wf_error *check_shared(const parser *p) {
    for (size_t field = 0; field < p->columns->field_count; field++) {
        if (!(p->row.needs[field] & WF_GROUP_NEEDS))
            continue;
        wf_string text = text_of_field(&p->row, field);
        if (!wf_same_text(text, p->group.texts[field]))
            return wf_row_blame_field(&p->row, field,
                                      wf_fail(WF_BAD_DATA,
                                              "it is %s, but %s on line %" PRId64
                                              " of the same group; every row of a "
                                              "group must repeat its \"shared\" fields",
                                              text.size ? wf_quote_text(text).text : "left out",
                                              wf_quote_text(p->group.texts[field]).text,
                                              wf_layout_line(p->group.layout, p->group.line)));
    }
    return NULL;
}

static void start_group(parser *p, const wf_record *record) {
    for (size_t field = 0; field < p->columns->field_count; field++)
        if (p->row.needs[field] & WF_GROUP_NEEDS)
            p->group.texts[field] = text_of_field(&p->row, field);
    char *spare = p->group.copy;
    p->group.copy = p->row.copy;
    p->row.copy = spare;
    p->group.layout = record->layout;
    p->group.line = record->line;
    p->groups++;
}

// ---- Rows

static wf_error *split_row(parser *p, wf_string text) {
    wf_row *row = &p->row;
    if (p->format->rules.lists) {
        if (wf_utf8_bom(text.bytes, text.size))
            return wf_fail(WF_BAD_DATA, "there is a byte-order mark, as if files had been joined");
        memset(row->texts, 0, p->columns->field_count * sizeof *row->texts);
        memset(row->lists, 0, list_count(p->columns) * sizeof *row->lists);
        row->entry_count = 0;
        row->copied = 0;
    }
    return p->format->split(row, text);
}

static wf_error *list_entries(parser *p, unsigned needs) {
    wf_row *row = &p->row;
    for (size_t field = 0; field < p->columns->field_count; field++) {
        if (!(row->needs[field] & needs) || !row->texts[field].bytes)
            continue;
        wf_error *error = p->format->list(row, field);
        if (error)
            return wf_row_blame_field(row, field, error);
    }
    return NULL;
}

static wf_error *convert_row(parser *p, const wf_record *record, wf_string text) {
    WF_TRY(split_row(p, text));
    bool first = p->grouped && !continues_group(p);
    if (p->grouped && !first)
        WF_TRY(check_shared(p));
    if (p->format->list)
        WF_TRY(list_entries(p, first ? WF_ROW_NEEDS | WF_GROUP_NEEDS : WF_ROW_NEEDS));
    for (wf_sink *sink = p->sinks; sink < p->sinks + p->sink_count; sink++)
        if (first || !sink->column->shared)
            WF_TRY(wf_sink_store(sink, rows_of_sink(p, sink), &p->row));
    if (first)
        start_group(p, record);
    return NULL;
}

static void keep_row(parser *p, wf_string text) {
    if (p->indicator)
        p->indicator[p->rows] = (int32_t)p->groups - 1;
    if (p->records) {
        memcpy(p->record_bytes, text.bytes, text.size);
        p->records[p->rows] = (wf_string){p->record_bytes, text.size};
        p->record_bytes += text.size;
    }
    p->rows++;
}

static wf_error *place_fields(parser *p, const wf_record *record) {
    WF_TRY(wf_place_fields(p->columns, p->outputs->wanted, p->row.needs, record, p->row.cell_of));
    for (size_t i = 0; i < p->sink_count; i++)
        wf_sink_place(&p->sinks[i], p->row.cell_of);
    return NULL;
}

// A bad row needs no undoing: the next one is stored over it.
static wf_error *parse_record(parser *p, const wf_record *record, wf_string text) {
    wf_error *error = NULL;
    if (p->sink_count || p->grouped) {
        if (p->format->by_position && record->layout != p->row.layout)
            WF_TRY(place_fields(p, record));
        p->row.layout = record->layout;
        error = convert_row(p, record, text);
    }
    if (error)
        return wf_bad_rows_add(p->outputs->bad_rows,
                               wf_error_wrap(error, "%s:%" PRId64, record->layout->name,
                                             wf_layout_line(record->layout, record->line)));
    keep_row(p, text);
    return NULL;
}

wf_error *wf_parse(const wf_schema *schema, const wf_records *records,
                   const wf_parse_outputs *outputs, wf_buffer *const scratch[2]) {
    parser p = {.format = schema->format,
                .columns = &schema->columns,
                .outputs = outputs,
                .row = {.schema = schema, .entries = scratch[0]}};
    batch_extent extent = measure(records);
    WF_TRY(wf_buffer_reserve(scratch[1], carve_arrays(&p, extent, NULL), 1));
    carve_arrays(&p, extent, scratch[1]->data);
    memset(p.row.successors, 0, p.columns->field_count * sizeof *p.row.successors);
    WF_TRY(start_outputs(&p, records->count, extent.bytes));
    for (size_t i = 0; i < records->count; i++) {
        const wf_record *record = &records->items[i];
        WF_TRY(parse_record(&p, record, (wf_string){records->text + record->offset, record->size}));
    }
    finish_outputs(&p);
    return NULL;
}
