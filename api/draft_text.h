// Writing a graph for people to read: an object a line, in aligned paragraphs.
#ifndef WF_API_DRAFT_TEXT_H
#define WF_API_DRAFT_TEXT_H

#include "base/text.h"
#include "base/value.h"

enum { WF_PARAGRAPH_MOST_LINES = 16 };

typedef struct {
    wf_phrase name;
    const char *kind;
    wf_text rest;    // the other members, each after a comma
    wf_text comment; // plain text
} wf_draft_line;

// Nodes or columns. Start with the first two members.
typedef struct {
    int indent;
    const char *kind_key; // "op" or "type"
    wf_draft_line lines[WF_PARAGRAPH_MOST_LINES];
    size_t count;
} wf_paragraph;

// `name` needs no escaping, and the paragraph has room.
wf_draft_line *wf_paragraph_add(wf_paragraph *paragraph, const char *name, const char *kind);
// Writes each line after a line break, with commas between them, and empties the paragraph.
void wf_paragraph_write(wf_paragraph *paragraph, wf_text *out);

// Frees `part`, and passes any failure of its on to `out`.
void wf_draft_end_part(wf_text *part, wf_text *out);

// Starts the list that is the member `key`, or separates its items, wrapping long lines.
void wf_draft_start_item(wf_text *out, const char *key, size_t index);
// Writes a number to about `digits` significant digits.
void wf_draft_write_number(wf_text *out, double number, int digits);

// Writes a list of names, with ranges such as "I1..I13" for runs of them. Start with {out, key}.
typedef struct {
    wf_text *out;
    const char *key;
    size_t written;
    const char *first, *last; // of the run in hand
    size_t run;
} wf_name_list;

void wf_name_list_add(wf_name_list *list, const char *name);
// The list is not empty.
void wf_name_list_end(wf_name_list *list);

#endif
