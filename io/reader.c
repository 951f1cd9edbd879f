#include "io/reader.h"

#include <inttypes.h>
#include <string.h>

// The largest read still leaves its bytes in the cache for the search that follows it.
enum { LEAST_READ = 4 << 10, MOST_READ = 256 << 10 };

wf_error *wf_reader_open(wf_reader *reader, const char *path, const wf_input_options *options) {
    wf_reader_close(reader);
    WF_TRY(wf_buffer_reserve(&reader->pending, LEAST_READ, 1));
    return wf_input_open(&reader->input, path, options);
}

void wf_reader_close(wf_reader *reader) {
    wf_input_close(&reader->input);
    *reader = (wf_reader){
        .input = reader->input, .pending = reader->pending, .mean_size = reader->mean_size};
}

void wf_reader_free(wf_reader *reader) {
    wf_reader_close(reader);
    wf_input_free(&reader->input);
    wf_buffer_free(&reader->pending);
}

// Appends about `wish` bytes to the `*size` that `buffer` holds.
static wf_error *read_more(wf_reader *reader, wf_buffer *buffer, size_t *size, size_t wish) {
    size_t room = WF_MIN(WF_MAX(wish, LEAST_READ), MOST_READ);
    size_t got = 0;
    WF_TRY(wf_buffer_extend(buffer, *size + room + WF_RECORD_SLACK, 1));
    WF_TRY(wf_input_read(&reader->input, (char *)buffer->data + *size, room, &got));
    *size += got;
    reader->exhausted = got == 0;
    return NULL;
}

// Names the line of a character that cannot be decoded. It follows `text`, which starts at `line`.
static wf_error *blame_line(const wf_reader *reader, wf_error *error, int64_t line,
                            const char *text, size_t size) {
    if (!error || !reader->input.undecodable)
        return error;
    if (reader->layout)
        line = wf_layout_line(reader->layout, line);
    return wf_error_wrap(error, "%s:%" PRId64, wf_input_name(reader->input.raw.path),
                         line + (int64_t)wf_count_line_breaks(text, size));
}

// For the start of a file, before any rows are taken.
static wf_error *read_pending(wf_reader *reader) {
    wf_error *error =
        read_more(reader, &reader->pending, &reader->pending_size, reader->pending_size);
    return blame_line(reader, error, 1, reader->pending.data, reader->pending_size);
}

static bool head_can_grow(const wf_reader *reader) {
    return !reader->exhausted && reader->pending_size <= WF_MOST_RECORD_BYTES + MOST_READ;
}

// Reads the first line, whose break is taken to be that of all lines.
static wf_error *find_newline(wf_reader *reader, char *newline) {
    size_t at = 0;
    bool after_return = false;
    for (;; at++) {
        if (at == reader->pending_size && head_can_grow(reader))
            WF_TRY(read_pending(reader));
        const char *bytes = reader->pending.data;
        if (at == reader->pending_size || bytes[at] == '\n' || (after_return && bytes[at] != '\r'))
            break;
        after_return = bytes[at] == '\r';
    }
    const char *bytes = reader->pending.data;
    *newline = after_return && at < reader->pending_size && bytes[at] != '\n' ? '\r' : '\n';
    if (!memchr(bytes, '\0', at))
        return NULL;
    return wf_fail(WF_BAD_DATA,
                   "%s: the file has NUL bytes: it is binary, or an archive, or UTF-16 text for "
                   "which \"encoding\" must be set",
                   wf_input_name(reader->input.raw.path));
}

// Lengthens the head by whole lines, so that what it holds does not depend on how reads were cut.
static wf_error *add_lines(wf_reader *reader, wf_head *head, size_t lines) {
    size_t at = head->size;
    while (lines > 0 && (at < reader->pending_size || head_can_grow(reader))) {
        if (at == reader->pending_size)
            WF_TRY(read_pending(reader));
        const char *bytes = reader->pending.data;
        const char *newline = memchr(bytes + at, head->newline, reader->pending_size - at);
        at = newline ? (size_t)(newline - bytes) + 1 : reader->pending_size;
        lines -= newline != NULL;
    }
    head->text = reader->pending.data;
    head->size = at;
    head->whole = lines > 0 && reader->exhausted;
    if (lines > 0)
        head->least_rows = 0;
    return NULL;
}

wf_error *wf_reader_detect(wf_reader *reader, const wf_schema *schema, size_t batch_rows,
                           wf_arena *arena, wf_text *notices, const wf_layout **layout) {
    wf_head head = {.name = wf_input_name(reader->input.raw.path), .least_rows = WF_SAMPLE_ROWS};
    if (reader->input.raw.facts.streams)
        head.least_rows = WF_MIN(head.least_rows, batch_rows);
    WF_TRY(find_newline(reader, &head.newline));
    *layout = NULL;
    for (size_t lines = 0, more = head.least_rows; !*layout; more = lines < 32 ? 1 : lines) {
        WF_TRY(add_lines(reader, &head, more));
        WF_TRY(schema->format->detect(schema, &head, arena, notices, layout));
        lines += more;
    }
    return NULL;
}

wf_error *wf_reader_start(wf_reader *reader, const wf_layout *layout) {
    while (reader->pending_size < layout->data_offset && !reader->exhausted)
        WF_TRY(read_pending(reader));
    size_t skipped = WF_MIN(layout->data_offset, reader->pending_size);
    reader->pending_size -= skipped;
    memmove(reader->pending.data, (char *)reader->pending.data + skipped, reader->pending_size);
    reader->layout = layout;
    reader->line = layout->data_line;
    return NULL;
}

// The bytes at the end of a list's text that are not records yet.
typedef struct {
    size_t begin, end;
    wf_cut cut; // of the record at `begin`
} uncut_text;

static wf_error *take_pending(wf_reader *reader, wf_record_list *list, uncut_text *uncut) {
    *uncut = (uncut_text){.begin = list->text_size, .end = list->text_size + reader->pending_size};
    WF_TRY(wf_buffer_extend(list->text, uncut->end + WF_RECORD_SLACK, 1));
    memcpy((char *)list->text->data + uncut->begin, reader->pending.data, reader->pending_size);
    return NULL;
}

static wf_error *keep_pending(wf_reader *reader, const wf_record_list *list,
                              const uncut_text *uncut) {
    reader->pending_size = uncut->end - uncut->begin;
    WF_TRY(wf_buffer_reserve(&reader->pending, reader->pending_size, 1));
    memcpy(reader->pending.data, (char *)list->text->data + uncut->begin, reader->pending_size);
    return NULL;
}

// Reads about as much as `rows` records need, since whatever is left over must be copied twice.
static wf_error *read_rows(wf_reader *reader, wf_record_list *list, uncut_text *uncut,
                           size_t rows) {
    size_t size = uncut->end - uncut->begin;
    if (uncut->begin > list->text_size + LEAST_READ) { // blank lines must not pile up
        char *text = list->text->data;
        memmove(text + list->text_size, text + uncut->begin, size);
        uncut->begin = list->text_size;
        uncut->end = uncut->begin + size;
    }
    size_t expected = WF_MIN(rows, MOST_READ) * reader->mean_size;
    wf_error *error = read_more(reader, list->text, &uncut->end, WF_MAX(expected, size));
    return blame_line(reader, error, reader->line, (char *)list->text->data + uncut->begin, size);
}

WF_FAILS static wf_error *refuse_record(const wf_reader *reader, const char *text,
                                        const wf_cut *cut) {
    const wf_layout *layout = reader->layout;
    if (layout->range && (cut->quoted || cut->breaks))
        return wf_fail(WF_BAD_DATA,
                       "%s:%" PRId64 ": a quote is not closed on its line, so ranks cannot divide "
                       "the file by bytes; set \"divide\" to \"files\" or \"rows\"",
                       layout->name, wf_layout_line(layout, reader->line));
    wf_error *error =
        cut->size <= WF_MOST_RECORD_BYTES
            ? wf_fail(WF_BAD_DATA, "a quote is never closed, in %s",
                      wf_quote_bytes(text, cut->size).text)
            : wf_fail(WF_BAD_DATA, "%s the limit of %d MiB for a row, in %s",
                      cut->quoted ? "a quote is not closed within" : "the line is longer than",
                      WF_MOST_RECORD_MIB, wf_quote_bytes(text, cut->size).text);
    return wf_error_wrap(error, "%s:%" PRId64, layout->name, wf_layout_line(layout, reader->line));
}

// Adds the complete records of `uncut`, until the list has `count`.
static wf_error *cut_records(wf_reader *reader, wf_record_list *list, uncut_text *uncut,
                             size_t count) {
    const wf_layout *layout = reader->layout;
    wf_cut *cut = &uncut->cut;
    while (list->count < count && uncut->begin < uncut->end) {
        const char *text = (const char *)list->text->data + uncut->begin;
        bool found = wf_cut_record(cut, layout->syntax, text, uncut->end - uncut->begin);
        if (cut->size > WF_MOST_RECORD_BYTES || (cut->quoted && reader->exhausted) ||
            (cut->breaks && layout->range))
            return refuse_record(reader, text, cut);
        if (!found && !reader->exhausted)
            break;
        size_t size = wf_cut_trim(layout->syntax, text, cut->size);
        if (size)
            WF_TRY(wf_record_list_add(list,
                                      (wf_record){uncut->begin, size, reader->line, layout, NULL}));
        reader->line += (int64_t)cut->breaks + 1;
        uncut->begin += cut->size + found;
        *cut = (wf_cut){0};
    }
    return NULL;
}

wf_error *wf_reader_fill(wf_reader *reader, wf_record_list *list, size_t count) {
    uncut_text uncut;
    WF_TRY(take_pending(reader, list, &uncut));
    for (;;) {
        WF_TRY(cut_records(reader, list, &uncut, count));
        if (list->count)
            reader->mean_size = list->text_size / list->count + 1;
        if (list->count == count || reader->exhausted)
            return keep_pending(reader, list, &uncut);
        WF_TRY(read_rows(reader, list, &uncut, count - list->count));
    }
}
