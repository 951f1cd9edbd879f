// Column definitions: which of the data's fields become which tensors, whatever the format.
#ifndef WF_IO_COLUMNS_H
#define WF_IO_COLUMNS_H

#include <stdint.h>

#include "base/fields.h"
#include "base/map.h"
#include "base/value.h"

typedef enum {
    WF_COLUMN_FLOAT32,
    WF_COLUMN_INT64,
    WF_COLUMN_STRING,
    WF_COLUMN_ID,
    WF_COLUMN_TOKEN,
    WF_COLUMN_SKIP,
} wf_column_type;

// One value of a column. Its type picks the member; a token is still text.
typedef union {
    float real;
    int64_t integer;
    uint64_t id;
    wf_string text;
} wf_datum;

// What a text listed in `map` or `missing` stands for.
typedef struct {
    bool missing;
    wf_datum value;
} wf_spelling;

typedef struct {
    const char *name;
    wf_column_type type;
    uint32_t *fields; // indices into wf_columns.fields
    uint64_t *seeds;  // for tokens: each field's namespace, hashed
    size_t field_count;
    bool listed;  // `from` is a list or a range
    size_t count; // the values in each field of a dense column, or its bags if by_subfield
    bool sparse, weighted;
    bool by_subfield; // its one field's entries are sorted into bags, as in libffm
    bool shared;      // it has a row for each group
    bool integers;    // its tokens drop the ".0" of a whole number
    size_t cutoff;    // the most entries that a bag keeps, or 0 for all
    bool keeps_last;
    wf_string split; // may be empty
    bool has_default;
    wf_datum fallback;
    wf_map spellings;        // of wf_spelling
    uint64_t spelling_sizes; // their wf_size_bits, which spare most cells the lookup
} wf_column;

static inline uint64_t wf_size_bit(size_t size) {
    return UINT64_C(1) << WF_MIN(size, 63);
}

static inline bool wf_column_is_text(const wf_column *column) {
    return column->type == WF_COLUMN_STRING || column->type == WF_COLUMN_TOKEN;
}

static inline bool wf_column_may_be_empty(const wf_column *column) {
    return column->sparse || column->has_default;
}

wf_type wf_column_output_type(const wf_column *column);

typedef struct wf_data_field wf_data_field;
struct wf_data_field {
    const char *name;
    size_t name_size;
    bool used;                // by a column that is not skipped, or to group rows
    const wf_column *numeric; // a column that reads numbers from it, if any does
    wf_data_field *namesake;  // the next field whose name differs only in letter case
};

typedef struct {
    wf_column *items; // without the skipped ones, so one for each output
    size_t count;
    wf_map by_name;
    wf_data_field *fields; // in the order that they have in a file without names
    size_t field_count;
    wf_map by_folded_name;
    const wf_data_field *group; // consecutive rows that agree in it are a group; may be NULL
    size_t most_subfields;
} wf_columns;

// What a format means for its columns.
typedef struct {
    bool lists;   // a field can hold several values without `split`
    bool weights; // and they can have weights
    // Its own fields, then NULL, which are the first of wf_columns.fields. May be NULL.
    const char *const *own_fields;
    bool only_own;  // it has no others
    bool subfields; // $features is a bag for each of `count` fields
} wf_column_rules;

// A node's attributes. Only `columns` is required.
typedef struct {
    const wf_json *columns;
    wf_strings fields;
    const char *group_by;
    const wf_column_rules *rules;
} wf_columns_request;

extern const wf_form wf_columns_form;

// Fills a zeroed struct, which the JSON and the arena outlive. Free it even after a failure.
wf_error *wf_columns_read(wf_columns *columns, const wf_columns_request *request, wf_arena *arena);
void wf_columns_free(wf_columns *columns);

// The first field with this name in any letter case, or NULL.
const wf_data_field *wf_columns_find(const wf_columns *columns, wf_string name);
const wf_data_field *wf_columns_find_exactly(const wf_columns *columns, wf_string name);

#endif
