// Reading a JSON object into a C struct from a table that describes its fields. The tables give
// ops, columns and initializers their validation, their defaults and their documentation.
#ifndef WF_BASE_FIELDS_H
#define WF_BASE_FIELDS_H

#include <stdbool.h>
#include <stddef.h>

#include "base/json.h"
#include "base/memory.h"

// Each comment gives the C type of the struct's member.
typedef enum {
    WF_FIELD_BOOL,         // bool
    WF_FIELD_INT,          // int64_t
    WF_FIELD_COUNT,        // int64_t, from 1 to 2^40
    WF_FIELD_FLOAT,        // float
    WF_FIELD_NON_NEGATIVE, // float, at least 0
    WF_FIELD_STRING,       // const char *
    WF_FIELD_CHOICE,       // an enum: the index in `choices`
    WF_FIELD_SHAPE,        // wf_shape, whose dims are at least -1
    WF_FIELD_INTS,         // wf_shape, as a list of at most 8 integers; a bare one is a list of one
    WF_FIELD_STRINGS,      // wf_strings; a bare string is a list of one
    WF_FIELD_PATHS,        // wf_strings likewise, of paths that start at the graph file's folder
    WF_FIELD_JSON,         // const wf_json *
} wf_field_kind;

typedef struct {
    const char *const *items;
    size_t count;
} wf_strings;

// Makes the list a copy of itself in the arena.
wf_error *wf_strings_copy(wf_arena *arena, wf_strings *strings);

// Without either a fallback or `required`, an absent field leaves its member zero, or, for a
// wf_shape, with a rank of WF_ABSENT_RANK.
enum { WF_ABSENT_RANK = -1 };

typedef struct {
    const char *name; // NULL ends a table
    wf_field_kind kind;
    size_t offset;
    const char *doc;
    const char *fallback; // the default, as JSON text; WF_FIELD_JSON is left NULL
    bool required;
    const char *const *choices; // ends with NULL
    const struct wf_form *form; // what a WF_FIELD_JSON holds, or NULL for anything
} wf_field;

// Describes, for the JSON Schema, an object that its owner reads with more tables of fields.
typedef struct wf_form {
    const wf_field *fields;
    // If not NULL, `fields` is the choice "type", and these are the other fields for each type.
    const wf_field *const *variants;
    bool is_list;    // it is a list of such objects
    bool or_numbers; // a number or nested lists may take the object's place
} wf_form;

// WF_FIELD(my_attrs, units, COUNT, "The output's width.", .required = true)
#define WF_FIELD(type, member, field_kind, ...)                                                    \
    WF_FIELD_AS(#member, type, member, field_kind, __VA_ARGS__)
// The same, where the member's name differs from the key.
#define WF_FIELD_AS(key, type, member, field_kind, ...)                                            \
    {                                                                                              \
        .name = (key), .kind = WF_FIELD_##field_kind, .offset = offsetof(type, member),            \
        .doc = __VA_ARGS__                                                                         \
    }

typedef struct {
    wf_arena *arena;          // holds the lists, and the defaults' strings
    const char *folder;       // where relative paths start; NULL for the working folder
    const char *const *other; // keys that the caller reads itself, then NULL; may be NULL
    int line;                 // after a failure: the line of the value at fault, or 0
} wf_field_reader;

// Fills `out`, which starts zeroed. Strings and JSON point into `object`, which may be NULL for
// all defaults. A key that is not a field, "comment" or one of `other` is an error.
wf_error *wf_fields_read(wf_field_reader *reader, const wf_field *fields, const wf_json *object,
                         void *out);

// "a whole number", "a list of strings" and so on, for documentation.
const char *wf_field_kind_text(wf_field_kind kind);

#endif
