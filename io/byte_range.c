#include "io/byte_range.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

// ---- Lines

typedef struct {
    int descriptor;
    const wf_layout *layout;
    int64_t at, lines; // where it is, and how many line breaks it has passed
} line_walk;

// Goes on to `end`, or to the file's, unless it has passed `most` line breaks before that.
static wf_error *walk_lines(line_walk *walk, int64_t end, int64_t most) {
    char block[16 << 10];
    while (walk->at < end && walk->lines < most) {
        size_t room = (size_t)WF_MIN(end - walk->at, (int64_t)sizeof block);
        ssize_t got = pread(walk->descriptor, block, room, walk->at);
        if (got < 0 && errno != EINTR)
            return wf_fail_errno(errno, "cannot read %s", walk->layout->name);
        if (got == 0)
            break;
        ssize_t used = 0;
        while (used < got && walk->lines < most) {
            const char *found = memchr(block + used, walk->layout->syntax.newline, got - used);
            used = found ? found - block + 1 : got;
            walk->lines += found != NULL;
        }
        walk->at += used;
    }
    return NULL;
}

// Counts on from the nearest range for which that has been done, so no byte is counted twice.
static wf_error *count_lines_before(const wf_layout *layout, int descriptor) {
    wf_byte_range *known = layout->range;
    while (known->lines_before < 0)
        known--;
    line_walk walk = {descriptor, layout, known->begin, known->lines_before};
    for (; known < layout->range; known++) {
        WF_TRY(walk_lines(&walk, known->end, INT64_MAX));
        known[1].lines_before = walk.lines;
    }
    return NULL;
}

int64_t wf_layout_line(const wf_layout *layout, int64_t line) {
    if (!layout->range)
        return line;
    int descriptor =
        layout->range->lines_before < 0 ? open(layout->name, O_RDONLY | O_CLOEXEC) : -1;
    if (descriptor >= 0) {
        wf_error_free(count_lines_before(layout, descriptor));
        close(descriptor);
    }
    int64_t before = layout->range->lines_before;
    return before < 0 ? 0 : before + line;
}

// ---- Whether a file can be cut

static bool has_plain_bytes(const wf_input *input) {
    return input->decompressor.compression == WF_UNCOMPRESSED &&
           input->decoder.found != WF_ENCODING_UTF16_LE &&
           input->decoder.found != WF_ENCODING_UTF16_BE;
}

wf_error *wf_reader_can_cut(wf_reader *reader, bool *can) {
    enum { SAMPLE_ROWS = 256 };
    const wf_syntax syntax = reader->layout->syntax;
    *can = has_plain_bytes(&reader->input);
    if (!*can || !syntax.delimiter)
        return NULL;
    wf_buffer text = {0};
    wf_buffer items = {0};
    wf_record_list list = {.text = &text, .items = &items};
    wf_error *error = wf_reader_fill(reader, &list, SAMPLE_ROWS);
    const wf_records sample = wf_record_list_view(&list);
    for (size_t i = 0; i < sample.count; i++)
        *can &= !memchr(sample.text + sample.items[i].offset, syntax.newline, sample.items[i].size);
    wf_buffer_free(&text);
    wf_buffer_free(&items);
    return error;
}

// ---- Starting

// Moves `*offset` on to the start of a line, which is not before the `first_row`.
static wf_error *align(line_walk walk, int64_t first_row, int64_t *offset) {
    if (*offset <= first_row || *offset == INT64_MAX) {
        *offset = WF_MAX(*offset, first_row);
        return NULL;
    }
    walk.at = *offset - 1;
    WF_TRY(walk_lines(&walk, INT64_MAX, 1));
    *offset = walk.at;
    return NULL;
}

// Reads from `begin` to `end`, which are starts of lines.
static wf_error *jump(wf_reader *reader, const wf_byte_range *range, int64_t begin, int64_t end) {
    line_walk walk = {reader->input.raw.descriptor, range->layout, WF_MIN(begin, range->begin), 0};
    WF_TRY(walk_lines(&walk, WF_MAX(begin, range->begin), INT64_MAX));
    reader->line = 1 + (begin < range->begin ? -walk.lines : walk.lines);
    reader->layout = range->layout;
    reader->pending_size = 0;
    reader->exhausted = false;
    return wf_input_narrow(&reader->input, begin, end);
}

static wf_error *skip_rows(wf_reader *reader) {
    wf_buffer text = {0};
    wf_buffer items = {0};
    wf_error *error =
        wf_reader_fill(reader, &(wf_record_list){.text = &text, .items = &items}, SIZE_MAX);
    wf_buffer_free(&text);
    wf_buffer_free(&items);
    return error;
}

static wf_error *copy_layout(wf_byte_range *range, const wf_layout *whole, wf_arena *arena) {
    wf_layout *copy = NULL;
    WF_TRY(WF_ARENA_NEW(arena, &copy, 1));
    *copy = *whole;
    copy->range = range;
    range->whole = whole;
    range->layout = copy;
    return NULL;
}

wf_error *wf_reader_start_range(wf_reader *reader, const wf_layout *whole, wf_byte_range *range,
                                wf_arena *arena) {
    enum { LOOK_BACK = 4 << 10 };
    if (range->whole != whole)
        WF_TRY(copy_layout(range, whole, arena));
    const line_walk start = {reader->input.raw.descriptor, whole, 0, 0};
    line_walk header = start;
    int64_t earlier = range->begin - LOOK_BACK;
    int64_t begin = range->begin;
    int64_t end = range->end;
    WF_TRY(walk_lines(&header, INT64_MAX, whole->data_offset ? whole->data_line : 0));
    WF_TRY(align(start, header.at, &earlier));
    WF_TRY(align(start, header.at, &begin));
    WF_TRY(align(start, header.at, &end));
    // The range before this one fails if a quoted cell runs on into it, but only at its end. By
    // then the rest of that cell would have been blamed as a bad row.
    if (whole->syntax.delimiter && earlier < begin) {
        WF_TRY(jump(reader, range, earlier, begin));
        WF_TRY(skip_rows(reader));
    }
    return jump(reader, range, begin, end);
}
