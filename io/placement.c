#include "io/placement.h"

#include <inttypes.h>
#include <stdio.h>

enum { UNNEEDED, NEEDED };

static wf_error *place_by_name(const wf_columns *columns, const wf_layout *layout,
                               int32_t *cell_of) {
    for (size_t field = 0; field < columns->field_count; field++) {
        int32_t cell = layout->cell_of[field];
        if (cell_of[field] == NEEDED && cell < 0)
            return wf_fail(WF_BAD_DATA, "%s:%" PRId64 ": the header has %s field %s: it is %s",
                           layout->name, layout->header_line,
                           cell == WF_FIELD_ABSENT ? "no" : "more than one",
                           wf_quote(columns->fields[field].name).text,
                           wf_quote_bytes(layout->header.bytes, layout->header.size).text);
        cell_of[field] = cell;
    }
    return NULL;
}

// Whether rows that are `lacking` cells short could as well be without one wanted column.
static bool could_lack_wanted(const wf_columns *columns, const bool *wanted, size_t lacking) {
    for (size_t i = 0; i < columns->count; i++)
        if (wanted[i] && columns->items[i].field_count == lacking)
            return true;
    return false;
}

WF_FAILS static wf_error *refuse_width(const wf_columns *columns, const wf_record *record,
                                       size_t shorter) {
    const wf_layout *layout = record->layout;
    wf_phrase other = {""};
    if (shorter < columns->field_count)
        (void)snprintf(other.text, sizeof other.text,
                       " (or %zu, without those that this run does not need)", shorter);
    wf_phrase unit = {"field"};
    if (layout->syntax.delimiter)
        (void)snprintf(unit.text, sizeof unit.text, "cell%s with the delimiter %.16s",
                       layout->width == 1 ? "" : "s",
                       wf_quote_bytes(&layout->syntax.delimiter, 1).text);
    return wf_fail(
        WF_BAD_DATA,
        "%s:%" PRId64 ": the rows have %zu %s%s and no header names them, so they must have all "
        "%zu fields%s, from %s to %s%s",
        layout->name, wf_layout_line(layout, record->line), layout->width, unit.text,
        layout->syntax.delimiter || layout->width == 1 ? "" : "s", columns->field_count, other.text,
        wf_quote(columns->fields[0].name).text,
        wf_quote(columns->fields[columns->field_count - 1].name).text,
        layout->width > columns->field_count ? "; an extra one needs a \"skip\" column" : "");
}

static wf_error *place_by_position(const wf_columns *columns, const bool *wanted,
                                   const wf_record *record, int32_t *cell_of) {
    size_t full = columns->field_count;
    size_t width = record->layout->width - record->layout->trailing;
    size_t needed = 0;
    size_t skipped = 0;
    for (size_t field = 0; field < full; field++) {
        needed += cell_of[field] == NEEDED;
        skipped += !columns->fields[field].used;
    }
    bool has_skipped = width == full || width == needed + skipped;
    if (!has_skipped && (width != needed || could_lack_wanted(columns, wanted, full - width)))
        return refuse_width(columns, record, needed + skipped);
    int32_t cell = 0;
    for (size_t field = 0; field < full; field++) {
        bool present =
            columns->fields[field].used ? width == full || cell_of[field] == NEEDED : has_skipped;
        cell_of[field] = present ? cell++ : WF_FIELD_ABSENT;
    }
    return NULL;
}

wf_error *wf_place_fields(const wf_columns *columns, const bool *wanted, const uint8_t *needs,
                          const wf_record *record, int32_t *cell_of) {
    for (size_t field = 0; field < columns->field_count; field++)
        cell_of[field] = needs[field] ? NEEDED : UNNEEDED;
    return record->layout->cell_of ? place_by_name(columns, record->layout, cell_of)
                                   : place_by_position(columns, wanted, record, cell_of);
}
