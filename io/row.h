// One record, cut up by its format and ready for the columns to convert.
#ifndef WF_IO_ROW_H
#define WF_IO_ROW_H

#include <string.h>

#include "io/byte_masks.h"
#include "io/format.h"

// A csv row's cells, with one byte between neighbours: cell i starts at starts[i] and ends before
// starts[i + 1] - 1. WF_RECORD_SLACK bytes can be read after any cell.
typedef struct {
    const char *text;
    const uint32_t *starts;
    bool ascii; // if not, texts must be checked for being UTF-8
} wf_cells;

static inline wf_string wf_cell_at(const wf_cells *cells, size_t cell) {
    uint32_t start = cells->starts[cell];
    return (wf_string){cells->text + start, cells->starts[cell + 1] - start - 1};
}

// One value of a field. WF_RECORD_SLACK bytes can be read after its text.
typedef struct {
    wf_string text;
    float weight;
    uint32_t next; // the index of the field's next entry, or 0 after the last
} wf_entry;

typedef struct {
    uint32_t first, last; // 0 while it is empty
} wf_entry_list;

// Who needs a field.
enum { WF_ROW_NEEDS = 1, WF_GROUP_NEEDS = 2 };

// A row may write this many more starts than its layout has cells.
enum { WF_SPARE_STARTS = 80 };

struct wf_row {
    const wf_schema *schema;
    const wf_layout *layout;
    uint8_t *needs; // for each field
    char *copy;     // room for the record and WF_RECORD_SLACK, to unquote it in
    size_t copied;

    int32_t *cell_of; // for each field

    // Where fields go by position.
    uint32_t *starts;
    wf_cells cells; // only in csv

    // In the other formats.
    wf_string *texts;     // for each field, all that the record says of it; NULL bytes if absent
    wf_entry_list *lists; // for each field, and then for each of libffm's
    wf_buffer *entries;   // of wf_entry, from index 1
    uint32_t entry_count;
    uint32_t *successors; // for each field, the one that followed it last time
    uint32_t last_field;
};

static inline wf_string wf_span(const char *begin, const char *end) {
    return (wf_string){begin, (size_t)(end - begin)};
}

static inline bool wf_same_text(wf_string a, wf_string b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.bytes, b.bytes, a.size) == 0);
}

static inline wf_phrase wf_quote_text(wf_string text) {
    return wf_quote_bytes(text.bytes, text.size);
}

static inline wf_string wf_trim_spaces(wf_string text) {
    while (text.size && text.bytes[text.size - 1] == ' ')
        text.size--;
    while (text.size && text.bytes[0] == ' ')
        text = (wf_string){text.bytes + 1, text.size - 1};
    return text;
}

// Where `word`, which is not empty, first stands in `text`, or NULL. Sanitizers check the whole
// text at each call of memmem, which would make splitting a long one quadratic.
static inline const char *wf_find_text(wf_string text, wf_string word) {
    while (text.size >= word.size) {
        const char *at = memchr(text.bytes, word.bytes[0], text.size - word.size + 1);
        if (!at || word.size == 1 || memcmp(at, word.bytes, word.size) == 0)
            return at;
        text = wf_span(at + 1, text.bytes + text.size);
    }
    return NULL;
}

// Takes what comes before the first `separator` off `*rest`, whose bytes are NULL if there is none.
static inline wf_string wf_take_until(wf_string *rest, char separator) {
    wf_string text = *rest;
    const char *end = text.bytes ? memchr(text.bytes, separator, text.size) : NULL;
    *rest = end ? wf_span(end + 1, text.bytes + text.size) : (wf_string){0};
    return end ? wf_span(text.bytes, end) : text;
}

// The same for a short text, after which WF_RECORD_SLACK bytes can be read.
static inline wf_string wf_take_part(wf_string *rest, char separator) {
    wf_string text = *rest;
    size_t size = wf_find_either(text.bytes, text.size, separator, separator);
    *rest = size < text.size ? (wf_string){text.bytes + size + 1, text.size - size - 1}
                             : (wf_string){0};
    return (wf_string){text.bytes, size};
}

// Takes the next run of bytes other than spaces and tabs off `*rest`. It is empty at the end.
// WF_RECORD_SLACK bytes must be readable after the text.
static inline wf_string wf_take_word(wf_string *rest) {
    const char *at = rest->bytes;
    const char *end = at + rest->size;
    while (at < end && (*at == ' ' || *at == '\t'))
        at++;
    size_t size = wf_find_either(at, (size_t)(end - at), ' ', '\t');
    *rest = wf_span(at + size, end);
    return (wf_string){at, size};
}

static inline wf_error *wf_row_add(wf_row *row, size_t list, wf_string text, float weight) {
    uint32_t index = ++row->entry_count;
    if ((index + 1) * sizeof(wf_entry) > row->entries->capacity)
        WF_TRY(wf_buffer_extend(row->entries, index + 1, sizeof(wf_entry)));
    wf_entry *entries = row->entries->data;
    wf_entry_list *ends = &row->lists[list];
    entries[index] = (wf_entry){text, weight, 0};
    *(ends->last ? &entries[ends->last].next : &ends->first) = index;
    ends->last = index;
    return NULL;
}

// Adds the entry that `pair`, which is "text:weight" or else only a text, stands for.
wf_error *wf_row_add_weighted(wf_row *row, size_t list, wf_string pair);
// Adds an entry, which may have a weight, for each part of `text` between commas.
wf_error *wf_row_add_each(wf_row *row, size_t list, wf_string text);
// Adds an entry for each word of `text`.
wf_error *wf_row_add_words(wf_row *row, size_t list, wf_string text);

// In wf_row.cell_of, where fields go by name: how the record has named each so far.
enum { WF_UNNAMED, WF_NAMED_RECASED, WF_NAMED_EXACTLY };

static inline void wf_row_forget_names(wf_row *row) {
    memset(row->cell_of, WF_UNNAMED, row->schema->columns.field_count * sizeof *row->cell_of);
}

typedef enum {
    WF_MENTION_IGNORED,
    WF_MENTION_FIRST, // it replaces whatever the record has said of the field
    WF_MENTION_REPEATED,
} wf_mention;

// Finds the field that a record's name stands for. As in a header, a name in another letter case
// counts unless the exact one is there too.
wf_mention wf_row_mention(wf_row *row, wf_string name, size_t *field);

WF_FAILS wf_error *wf_row_blame_field(const wf_row *row, size_t field, wf_error *error);

#endif
