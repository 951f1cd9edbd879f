#include "io/csv_habits.h"

#include "io/cell.h"
#include "io/csv_cells.h"

size_t wf_csv_read_sep_line(const wf_head *head, char *delimiter) {
    wf_string rest = {head->text, head->size};
    wf_string line = wf_take_until(&rest, head->newline);
    size_t whole = line.size;
    while (line.size && line.bytes[line.size - 1] == '\r')
        line.size--;
    if (line.size > 2 && line.bytes[0] == '"' && line.bytes[line.size - 1] == '"')
        line = (wf_string){line.bytes + 1, line.size - 2};
    if (line.size != strlen("sep=;") ||
        (memcmp(line.bytes, "sep=", 4) != 0 && memcmp(line.bytes, "SEP=", 4) != 0) ||
        line.bytes[4] == '"')
        return 0;
    *delimiter = line.bytes[4];
    return whole;
}

static bool has_every_field(const wf_columns *columns, const wf_layout *layout) {
    return layout->width - layout->trailing == columns->field_count;
}

// The column that reads numbers from a cell, or NULL. In rows that lack fields, any column may.
static const wf_column *reader_of_cell(const wf_columns *columns, const wf_layout *layout,
                                       size_t cell) {
    if (!layout->cell_of && has_every_field(columns, layout))
        return cell < columns->field_count ? columns->fields[cell].numeric : NULL;
    for (size_t field = 0; field < columns->field_count; field++)
        if (columns->fields[field].numeric &&
            (!layout->cell_of || layout->cell_of[field] == (int32_t)cell))
            return columns->fields[field].numeric;
    return NULL;
}

static char mark_of_row(const wf_columns *columns, const wf_layout *layout,
                        const wf_csv_line *row) {
    char mark = 0;
    wf_csv_walk walk = wf_csv_walk_start(row->text, row->delimiter);
    for (size_t cell = 0; !mark && row->width == layout->width && wf_csv_walk_next(&walk); cell++) {
        bool marked = memchr(walk.cell.bytes, '.', walk.cell.size) ||
                      memchr(walk.cell.bytes, ',', walk.cell.size);
        const wf_column *column = marked ? reader_of_cell(columns, layout, cell) : NULL;
        if (column)
            mark = wf_cell_decimal_mark(column, walk.cell);
    }
    return mark;
}

wf_decimal wf_csv_find_decimal(const wf_schema *schema, const wf_layout *layout,
                               const wf_csv_line *rows, size_t count) {
    if (schema->decimal >= WF_DECIMAL_POINT_GIVEN)
        return schema->decimal;
    size_t points = 0;
    size_t commas = 0;
    for (size_t i = 0; i < count; i++) {
        char mark = mark_of_row(&schema->columns, layout, &rows[i]);
        points += mark == '.';
        commas += mark == ',';
    }
    // Spreadsheets turn to semicolons where the comma is the decimal mark.
    if (points + commas == 0 && layout->syntax.delimiter == ';')
        return WF_DECIMAL_EITHER;
    return commas > points ? WF_DECIMAL_COMMA : WF_DECIMAL_POINT;
}

bool wf_csv_needs_a_cell(const wf_columns *columns, const wf_layout *layout) {
    for (size_t i = 0; i < columns->count; i++) {
        const wf_column *column = &columns->items[i];
        bool present = layout->cell_of ? layout->cell_of[column->fields[0]] >= 0
                                       : has_every_field(columns, layout);
        if (present && !column->sparse && !column->has_default &&
            wf_cell_is_missing(column, (wf_string){"", 0}))
            return true;
    }
    return false;
}
