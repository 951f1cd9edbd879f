// Finding where records end: at a line break that is not inside quotes.
#ifndef WF_IO_CUT_H
#define WF_IO_CUT_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    char newline;         // LF, which may follow CRs, or a lone CR
    char delimiter;       // a quote opens only at the start of a cell; if it is 0, none ever does
    char comment;         // if not 0, a line that starts with it is blank
    bool hollow_is_blank; // so is a line of only delimiters
} wf_syntax;

// Whether `c` is dropped from round a cell.
static inline bool wf_is_padding(char c, char delimiter) {
    return c == ' ' || (c == '\t' && delimiter != '\t');
}

// The search through one record, which can go on when more of it arrives. It starts zeroed.
typedef struct {
    size_t size;        // bytes known to belong to the record
    size_t after_quote; // where the last closing quote ended, or 0
    size_t breaks;      // line breaks inside quotes
    bool quoted;
} wf_cut;

// `text` starts with the record. Returns whether its line break, text[cut->size], was found.
bool wf_cut_record(wf_cut *cut, wf_syntax syntax, const char *text, size_t size);

// The size of a record without the CRs and LFs that end it, or 0 if it is blank.
size_t wf_cut_trim(wf_syntax syntax, const char *text, size_t size);

#endif
