// Laying out text for a terminal: aligned tables and wrapped paragraphs.
#ifndef WF_REPORT_LAYOUT_H
#define WF_REPORT_LAYOUT_H

#include "base/text.h"

enum { WF_PAGE_WIDTH = 100, WF_GRID_MOST_COLUMNS = 12 };

// A table whose first `names` columns are aligned left, and the others right. Start with those two
// members. The first column's cells are cut if the table would be wider than the page.
typedef struct {
    size_t columns, names;
    wf_text cells; // row by row, each with its terminator
    size_t count;
} wf_grid;

// Cells may be users' text.
void wf_grid_add(wf_grid *grid, const char *const *cells, size_t count);
#define WF_GRID_ADD(grid, ...)                                                                     \
    wf_grid_add(grid, (const char *[]){__VA_ARGS__},                                               \
                sizeof((const char *[]){__VA_ARGS__}) / sizeof(const char *))
// Writes the table, indented, and frees it.
void wf_grid_finish(wf_grid *grid, wf_text *out);

// Writes `lead` and then `text`, which may be a user's, in lines that are indented as far as
// `lead`.
void wf_write_wrapped(wf_text *out, const char *lead, const char *text);

#endif
