// The csv format: RFC 4180, with any delimiter, with or without a header.
#include "io/csv_cells.h"
#include "io/csv_detect.h"
#include "io/schema.h"

static bool repeats_header(const wf_layout *layout, wf_string text) {
    return layout->cell_of && layout->width > 1 && wf_same_text(text, layout->header);
}

static wf_error *split(wf_row *row, wf_string text) {
    const wf_layout *layout = row->layout;
    if (repeats_header(layout, text))
        return wf_fail(WF_BAD_DATA, "the header is repeated, as if files had been joined");
    const wf_csv_splitter splitter = {layout->syntax.delimiter, layout->width, row->starts,
                                      row->copy};
    size_t count = 0;
    WF_TRY(wf_csv_split(&splitter, text, &row->cells, &count));
    if (count != layout->width)
        return wf_fail(WF_BAD_DATA, "the row has %zu cell%s, but %s %zu: %s", count,
                       count == 1 ? "" : "s",
                       layout->cell_of && !layout->trailing ? "the header has" : "other rows have",
                       layout->width, wf_quote_text(text).text);
    if (layout->trailing &&
        row->starts[count] - row->starts[count - layout->trailing] > layout->trailing)
        return wf_fail(WF_BAD_DATA,
                       "the row has a cell past the last field, where others end in "
                       "a delimiter: %s",
                       wf_quote_text(text).text);
    return NULL;
}

const wf_format wf_csv_format = {
    .by_position = true,
    .groups = true,
    .detect = wf_csv_detect,
    .detect_loose = wf_csv_detect_loose,
    .split = split,
};
