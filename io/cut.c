#include "io/cut.h"

#include <string.h>

static bool starts_cell(const char *text, size_t at, char delimiter) {
    while (at > 0 && text[at - 1] != delimiter && wf_is_padding(text[at - 1], delimiter))
        at--;
    return at == 0 || text[at - 1] == delimiter;
}

// Advances to `end`. A doubled quote counts as one that closes and one that opens again.
static void follow_quotes(wf_cut *cut, char delimiter, const char *text, size_t end) {
    const char *quote = NULL;
    while (delimiter && (quote = memchr(text + cut->size, '"', end - cut->size))) {
        size_t at = (size_t)(quote - text);
        if (cut->quoted)
            cut->after_quote = at + 1;
        cut->quoted = !cut->quoted && (at == cut->after_quote || starts_cell(text, at, delimiter));
        cut->size = at + 1;
    }
    cut->size = end;
}

bool wf_cut_record(wf_cut *cut, wf_syntax syntax, const char *text, size_t size) {
    for (;;) {
        const char *newline = memchr(text + cut->size, syntax.newline, size - cut->size);
        follow_quotes(cut, syntax.delimiter, text, newline ? (size_t)(newline - text) : size);
        if (!newline || !cut->quoted)
            return newline != NULL;
        cut->size++;
        cut->breaks++;
    }
}

size_t wf_cut_trim(wf_syntax syntax, const char *text, size_t size) {
    while (size > 0 && (text[size - 1] == '\r' || text[size - 1] == '\n'))
        size--;
    for (size_t i = 0; i < size; i++)
        if (!wf_is_padding(text[i], syntax.delimiter) &&
            !(syntax.hollow_is_blank && text[i] == syntax.delimiter))
            return syntax.comment && text[i] == syntax.comment ? 0 : size;
    return 0;
}
