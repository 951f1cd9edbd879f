// Records: the unparsed rows of a batch. Each knows its file and line, so a batch may mix files,
// and its records may come in any order.
#ifndef WF_IO_RECORDS_H
#define WF_IO_RECORDS_H

#include <stdint.h>
#include <string.h>

#include "base/limits.h"
#include "base/value.h"
#include "io/cut.h"
#include "io/decimal.h"

// Parsers load whole vectors, so this much memory can be read after any record.
enum { WF_RECORD_SLACK = 64 };

// In wf_layout.cell_of.
enum { WF_FIELD_ABSENT = -1, WF_FIELD_REPEATED = -2 };

typedef struct wf_byte_range wf_byte_range; // io/byte_range.h

// What was learned from the start of a file. It never changes once records point to it.
typedef struct {
    const char *name;
    wf_syntax syntax;
    size_t width;    // the cells in every row
    size_t trailing; // how many of them, at the end, are empty and no fields
    wf_decimal decimal;
    const int32_t *cell_of; // for each field, its place in the header; NULL to go by position
    wf_string header;       // if there is a cell_of
    int64_t header_line;
    size_t data_offset;   // where the rows start, after any byte-order mark
    int64_t data_line;    // the line there, from 1
    wf_byte_range *range; // if the records are from a part of the file, and lines count from there
} wf_layout;

// For messages: the line in the file, or 0 if that can no longer be read. In a range, the first
// call reads all that comes before it.
int64_t wf_layout_line(const wf_layout *layout, int64_t line);

typedef struct wf_parsed_slot wf_parsed_slot; // io/parsed_rows.h

typedef struct {
    size_t offset, size; // in the batch's text, without the line break
    int64_t line;
    const wf_layout *layout; // NULL if it is from no text
    wf_parsed_slot *parsed;  // NULL unless what is parsed from it is kept
} wf_record;

typedef struct {
    const char *text;
    const wf_record *items;
    size_t count;
} wf_records;

// Records being gathered into buffers that belong to someone else.
typedef struct {
    wf_buffer *text, *items;
    size_t text_size, count;
} wf_record_list;

static inline wf_records wf_record_list_view(const wf_record_list *list) {
    return (wf_records){list->text->data, list->items->data, list->count};
}

// Lists bytes that are already in the list's text, after those of the other records.
static inline wf_error *wf_record_list_add(wf_record_list *list, wf_record record) {
    if ((list->count + 1) * sizeof record > list->items->capacity)
        WF_TRY(wf_buffer_extend(list->items, list->count + 1, sizeof record));
    ((wf_record *)list->items->data)[list->count++] = record;
    list->text_size = record.offset + record.size;
    return NULL;
}

// Adds a copy of a record's bytes. Its offset is replaced.
static inline wf_error *wf_record_list_copy(wf_record_list *list, wf_record record,
                                            const void *bytes) {
    record.offset = list->text_size;
    if (record.offset + record.size + WF_RECORD_SLACK > list->text->capacity)
        WF_TRY(wf_buffer_extend(list->text, record.offset + record.size + WF_RECORD_SLACK, 1));
    if (record.size)
        memcpy((char *)list->text->data + record.offset, bytes, record.size);
    return wf_record_list_add(list, record);
}

#endif
