#include "io/csv_header.h"

#include <string.h>

#include "io/cell.h"
#include "io/csv_cells.h"
#include "io/names.h"

// The walk's cell as a name, with its quotes single again.
static wf_string name_in(const wf_csv_walk *walk, char room[WF_LONGEST_FIELD_NAME + 1]) {
    wf_string cell = walk->cell;
    if (!walk->quoted || !memchr(cell.bytes, '"', cell.size))
        return cell;
    size_t size = 0;
    for (size_t i = 0; i < cell.size && size <= WF_LONGEST_FIELD_NAME;
         i += cell.bytes[i] == '"' ? 2 : 1)
        room[size++] = cell.bytes[i];
    return (wf_string){room, size};
}

// Whether the cell names a field that is not yet in the set `named`, which it then joins.
static bool names_new_field(const wf_columns *columns, wf_string cell, uint8_t *named) {
    const wf_data_field *field = wf_columns_find(columns, cell);
    if (!field)
        return false;
    size_t index = (size_t)(field - columns->fields);
    bool known = named[index / 8] >> index % 8 & 1;
    named[index / 8] |= (uint8_t)(1 << index % 8);
    return !known;
}

wf_csv_line wf_csv_line_read(const wf_columns *columns, wf_string text, char delimiter,
                             int64_t number) {
    wf_csv_line line = {.text = text, .delimiter = delimiter, .number = number};
    char room[WF_LONGEST_FIELD_NAME + 1];
    uint8_t named[WF_MOST_FIELDS / 8];
    memset(named, 0, columns ? wf_divide_up(columns->field_count, 8) : 0);
    for (wf_csv_walk walk = wf_csv_walk_start(text, delimiter); wf_csv_walk_next(&walk);) {
        line.width++;
        line.filled += walk.cell.size > 0;
        line.reach = walk.cell.size ? line.width : line.reach;
        line.names +=
            columns && !walk.fault && names_new_field(columns, name_in(&walk, room), named);
        line.stray_quote |= !walk.quoted && memchr(walk.cell.bytes, '"', walk.cell.size);
        if (!line.fault)
            line.fault = walk.fault;
    }
    return line;
}

static bool reads_field(const wf_column *column, size_t field) {
    for (size_t i = 0; i < column->field_count; i++)
        if (column->fields[i] == field)
            return true;
    return false;
}

// Which kinds of cell are where numbers belong, a bit for each, if the line is a row without the
// column `lacking`. That may be NULL.
static unsigned kinds_in_numeric_fields(const wf_columns *columns, const wf_csv_line *line,
                                        const wf_column *lacking) {
    unsigned kinds = 0;
    wf_csv_walk walk = wf_csv_walk_start(line->text, line->delimiter);
    for (size_t field = 0; field < columns->field_count; field++) {
        if (lacking && reads_field(lacking, field))
            continue;
        const wf_column *numeric = columns->fields[field].numeric;
        bool present = wf_csv_walk_next(&walk);
        if (numeric)
            kinds |= 1U << (present ? wf_cell_classify(numeric, walk.cell) : WF_CELL_OTHER);
    }
    return kinds;
}

bool wf_csv_line_has_number(const wf_columns *columns, const wf_csv_line *line) {
    return kinds_in_numeric_fields(columns, line, NULL) & 1U << WF_CELL_NUMBER;
}

static bool has_words_for_numbers(const wf_columns *columns, const wf_csv_line *line,
                                  const wf_column *lacking) {
    unsigned kinds = kinds_in_numeric_fields(columns, line, lacking);
    return (kinds & ~(1U << WF_CELL_EMPTY)) == 1U << WF_CELL_OTHER;
}

bool wf_csv_line_is_heading(const wf_columns *columns, const wf_csv_line *line, size_t width) {
    if (line->width != width || width >= columns->field_count)
        return has_words_for_numbers(columns, line, NULL);
    // The rows lack fields, and only a run knows which. The line must fit no guess.
    bool guessed = false;
    for (size_t i = 0; i < columns->count; i++) {
        const wf_column *lacking = &columns->items[i];
        if (width + lacking->field_count != columns->field_count)
            continue;
        if (!has_words_for_numbers(columns, line, lacking))
            return false;
        guessed = true;
    }
    return guessed;
}

static bool is_spelled(const wf_data_field *field, wf_string name) {
    return strlen(field->name) == name.size && memcmp(field->name, name.bytes, name.size) == 0;
}

static bool any_is_spelled(const wf_data_field *namesakes, wf_string name) {
    while (namesakes && !is_spelled(namesakes, name))
        namesakes = namesakes->namesake;
    return namesakes != NULL;
}

// Gives fields the cells that spell their names exactly, or those that spell no field's exactly.
static void match_cells(const wf_columns *columns, const wf_csv_line *header, bool exactly,
                        int32_t *cell_of) {
    for (size_t i = 0; i < columns->field_count; i++)
        cell_of[i] = WF_FIELD_ABSENT;
    wf_csv_walk walk = wf_csv_walk_start(header->text, header->delimiter);
    for (int32_t cell = 0; wf_csv_walk_next(&walk); cell++) {
        char room[WF_LONGEST_FIELD_NAME + 1];
        wf_string name = name_in(&walk, room);
        const wf_data_field *first = wf_columns_find(columns, name);
        for (const wf_data_field *field = first; field; field = field->namesake) {
            int32_t *place = &cell_of[field - columns->fields];
            if (exactly ? is_spelled(field, name) : !any_is_spelled(first, name))
                *place = *place == WF_FIELD_ABSENT ? cell : WF_FIELD_REPEATED;
        }
    }
}

wf_error *wf_csv_header_match(const wf_columns *columns, const wf_csv_line *header, wf_arena *arena,
                              const int32_t **cell_of) {
    int32_t *exact = NULL;
    int32_t *recased = NULL;
    WF_TRY(WF_ARENA_NEW(arena, &exact, columns->field_count));
    WF_TRY(WF_ARENA_NEW(arena, &recased, columns->field_count));
    match_cells(columns, header, true, exact);
    match_cells(columns, header, false, recased);
    for (size_t i = 0; i < columns->field_count; i++)
        if (exact[i] == WF_FIELD_ABSENT)
            exact[i] = recased[i];
    *cell_of = exact;
    return NULL;
}
