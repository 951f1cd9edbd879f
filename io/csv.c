#include "io/csv.h"

#include <inttypes.h>
#include <string.h>

#include "io/csv_cells.h"
#include "io/csv_detect.h"
#include "io/placement.h"

typedef struct {
    const wf_columns *columns;
    const bool *wanted;
    wf_sink *sinks; // of the wanted columns
    size_t sink_count;
    const wf_layout *layout; // the one that the members below are set for
    int32_t *cell_of;
    wf_csv_splitter splitter;
} parser;

static size_t widest_row(const wf_records *records) {
    size_t width = 0;
    for (size_t i = 0; i < records->count; i++)
        width = WF_MAX(width, records->items[i].layout->width);
    return width;
}

static wf_error *lay_out_arrays(parser *p, size_t width, wf_buffer *memory) {
    size_t sink_bytes = p->columns->count * sizeof *p->sinks;
    size_t cell_bytes = p->columns->field_count * sizeof *p->cell_of;
    size_t start_bytes = (width + WF_CSV_SPARE_STARTS) * sizeof *p->splitter.starts;
    WF_TRY(wf_buffer_reserve(memory, sink_bytes + cell_bytes + start_bytes, 1));
    p->sinks = memory->data;
    p->cell_of = (int32_t *)(p->sinks + p->columns->count);
    p->splitter.starts = (uint32_t *)(p->cell_of + p->columns->field_count);
    return NULL;
}

static wf_error *start_sinks(parser *p, const wf_parse_outputs *outputs, size_t rows) {
    for (size_t i = 0; i < p->columns->count; i++) {
        if (!p->wanted[i])
            continue;
        wf_sink *sink = &p->sinks[p->sink_count++];
        *sink = (wf_sink){.columns = p->columns,
                          .column = &p->columns->items[i],
                          .value = &outputs->values[i],
                          .storage = outputs->storage[i]};
        WF_TRY(wf_sink_start(sink, rows));
    }
    return NULL;
}

static wf_error *enter_layout(parser *p, const wf_record *record) {
    p->layout = record->layout;
    p->splitter.delimiter = p->layout->syntax.delimiter;
    p->splitter.most = p->layout->width;
    return wf_place_fields(p->columns, p->wanted, record, p->cell_of);
}

static bool repeats_header(const wf_layout *layout, wf_string text) {
    return text.size == layout->header.size && layout->cell_of && layout->width > 1 &&
           memcmp(text.bytes, layout->header.bytes, text.size) == 0;
}

static wf_error *parse_row(parser *p, wf_string text) {
    const wf_layout *layout = p->layout;
    if (repeats_header(layout, text))
        return wf_fail(WF_BAD_DATA, "the header is repeated, as if files had been joined");
    wf_cells cells;
    size_t count = 0;
    WF_TRY(wf_csv_split(&p->splitter, text, &cells, &count));
    if (count != layout->width)
        return wf_fail(WF_BAD_DATA, "the row has %zu cell%s, but %s %zu: %s", count,
                       count == 1 ? "" : "s",
                       layout->cell_of ? "the header has" : "other rows have", layout->width,
                       wf_quote_bytes(text.bytes, text.size).text);
    wf_error *error = NULL;
    for (size_t i = 0; i < p->sink_count && !error; i++)
        error = wf_sink_add(&p->sinks[i], &cells, p->cell_of);
    bool hollow = error && count > 1 && cells.starts[count] == count;
    return hollow ? wf_error_wrap(error, "the row has nothing but delimiters") : error;
}

static wf_error *parse(const wf_schema *schema, const wf_records *records,
                       const wf_parse_outputs *outputs, wf_buffer *const scratch[2]) {
    parser p = {
        .columns = &schema->columns, .wanted = outputs->wanted, .splitter.copy = scratch[0]};
    WF_TRY(lay_out_arrays(&p, widest_row(records), scratch[1]));
    WF_TRY(start_sinks(&p, outputs, records->count));
    for (size_t i = 0; i < records->count && p.sink_count; i++) {
        const wf_record *record = &records->items[i];
        if (i == 0 || record->layout != p.layout)
            WF_TRY(enter_layout(&p, record));
        wf_error *error = parse_row(&p, (wf_string){records->text + record->offset, record->size});
        if (error)
            return wf_error_wrap(error, "%s:%" PRId64, record->layout->name, record->line);
    }
    for (size_t i = 0; i < p.sink_count; i++)
        wf_sink_finish(&p.sinks[i]);
    return NULL;
}

const wf_format wf_csv_format = {
    .detect = wf_csv_detect,
    .detect_loose = wf_csv_detect_loose,
    .parse = parse,
};
