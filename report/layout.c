#include "report/layout.h"

#include <string.h>

#include "base/memory.h"
#include "report/say.h"

enum { GAP = 2, WIDEST_FIRST_COLUMN = 48, NARROWEST_FIRST_COLUMN = 12, WIDEST_COLUMN = 18 };

void wf_grid_add(wf_grid *grid, const char *const *cells, size_t count) {
    for (size_t i = 0; i < count; i++, grid->count++)
        wf_text_append_bytes(&grid->cells, cells[i], strlen(cells[i]) + 1);
}

static void measure_columns(const wf_grid *grid, size_t *widths) {
    const char *cell = grid->cells.bytes;
    for (size_t i = 0; i < grid->count; i++, cell += strlen(cell) + 1) {
        size_t column = i % grid->columns;
        size_t widest = column ? WIDEST_COLUMN : WIDEST_FIRST_COLUMN;
        size_t width = wf_text_width(wf_say_name(cell, widest).text);
        widths[column] = WF_MAX(widths[column], width);
    }
    size_t others = GAP;
    for (size_t column = 1; column < grid->columns; column++)
        others += GAP + widths[column];
    size_t room = WF_PAGE_WIDTH - WF_MIN(others, WF_PAGE_WIDTH - NARROWEST_FIRST_COLUMN);
    widths[0] = WF_MIN(widths[0], room);
}

static void write_cells(const wf_grid *grid, wf_text *out) {
    size_t widths[WF_GRID_MOST_COLUMNS] = {0};
    measure_columns(grid, widths);
    const char *cell = grid->cells.bytes;
    size_t owed = 0; // spaces, held back so that no line ends in them
    for (size_t i = 0; i < grid->count; i++, cell += strlen(cell) + 1) {
        size_t column = i % grid->columns;
        wf_phrase shown = wf_say_name(cell, widths[column]);
        size_t spare = widths[column] - wf_text_width(shown.text);
        size_t after = column < grid->names ? spare : 0;
        owed += GAP + spare - after;
        if (*cell) {
            wf_text_format(out, "%*s%s", (int)owed, "", shown.text);
            owed = 0;
        }
        owed += after;
        if (column + 1 == grid->columns) {
            wf_text_append(out, "\n");
            owed = 0;
        }
    }
}

void wf_grid_finish(wf_grid *grid, wf_text *out) {
    wf_text_inherit_error(out, &grid->cells);
    if (!grid->cells.error)
        write_cells(grid, out);
    wf_text_free(&grid->cells);
}

// The bytes of the words that fit in `width` characters, or of as much of one word.
static size_t line_size(const char *text, size_t width) {
    size_t size = 0, last_space = 0;
    for (size_t used = 0; text[size]; size++) {
        if (text[size] == ' ')
            last_space = size;
        if ((text[size] & 0xC0) != 0x80 && used++ == width)
            return last_space ? last_space : size;
    }
    return size;
}

void wf_write_wrapped(wf_text *out, const char *lead, const char *text) {
    wf_text harmless = {0};
    wf_append_harmless(&harmless, text);
    wf_text_inherit_error(out, &harmless);
    int indent = (int)strlen(lead);
    const char *at = harmless.bytes ? harmless.bytes : "";
    for (; *at; lead = "") {
        size_t size = line_size(at, WF_PAGE_WIDTH - (size_t)indent);
        wf_text_format(out, "%*s%.*s\n", indent, lead, (int)size, at);
        at += size + strspn(at + size, " ");
    }
    wf_text_free(&harmless);
}
