#include "io/csv_cells.h"

#include <string.h>

#include "base/utf8.h"
#include "io/byte_masks.h"

// ---- Any record

wf_csv_walk wf_csv_walk_start(wf_string record, char delimiter) {
    return (wf_csv_walk){
        .at = record.bytes, .end = record.bytes + record.size, .delimiter = delimiter};
}

static const char *skip_padding(const wf_csv_walk *walk, const char *at) {
    while (at < walk->end && wf_is_padding(*at, walk->delimiter))
        at++;
    return at;
}

// Returns where the cell's text ends. `at` is after the opening quote.
static const char *walk_quoted(wf_csv_walk *walk, const char *at) {
    const char *quote = memchr(at, '"', (size_t)(walk->end - at));
    while (quote && quote + 1 < walk->end && quote[1] == '"')
        quote = memchr(quote + 2, '"', (size_t)(walk->end - quote - 2));
    walk->cell = (wf_string){at, (size_t)((quote ? quote : walk->end) - at)};
    if (!quote)
        walk->fault = "a quote is never closed";
    return quote ? quote + 1 : walk->end;
}

bool wf_csv_walk_next(wf_csv_walk *walk) {
    if (!walk->at)
        return false;
    const char *at = skip_padding(walk, walk->at);
    walk->fault = NULL;
    walk->quoted = at < walk->end && *at == '"';
    if (walk->quoted)
        at = walk_quoted(walk, at + 1);
    const char *end = at;
    for (; end < walk->end && *end != walk->delimiter; end++)
        if (*end == '\r' || *end == '\n')
            walk->fault = "a line break is outside quotes, and unlike that of the first line";
    // Where spaces are the delimiter, any number of them is one, and none follows the last cell.
    bool last = (walk->delimiter == ' ' ? skip_padding(walk, end) : end) == walk->end;
    walk->at = last ? NULL : end + 1;
    while (end > at && wf_is_padding(end[-1], walk->delimiter))
        end--;
    if (!walk->quoted)
        walk->cell = (wf_string){at, (size_t)(end - at)};
    else if (end > at)
        walk->fault = "text follows a closing quote (a quote inside quotes must be doubled)";
    return true;
}

static size_t copy_cell(const wf_csv_walk *walk, char *out) {
    size_t size = 0;
    for (size_t i = 0; i < walk->cell.size; i++) {
        out[size++] = walk->cell.bytes[i];
        i += walk->quoted && walk->cell.bytes[i] == '"';
    }
    return size;
}

static wf_error *check_bytes(wf_string record, bool *ascii) {
    unsigned char all = 0;
    for (size_t i = 0; i < record.size; i++)
        all |= (unsigned char)record.bytes[i];
    *ascii = all < 0x80;
    const char *cause = NULL;
    if (memchr(record.bytes, '\0', record.size))
        cause = "a NUL byte";
    else if (wf_utf8_bom(record.bytes, record.size))
        cause = "a byte-order mark, as if files had been joined,";
    if (!cause)
        return NULL;
    return wf_fail(WF_BAD_DATA, "there is %s in %s", cause,
                   wf_quote_bytes(record.bytes, record.size).text);
}

// Copies the cells, unquoted and trimmed, so that they too are one byte apart.
static wf_error *split_any(const wf_csv_splitter *splitter, wf_string record, wf_cells *cells,
                           size_t *count) {
    WF_TRY(check_bytes(record, &cells->ascii));
    char *text = splitter->copy;
    size_t size = 0;
    size_t found = 0;
    for (wf_csv_walk walk = wf_csv_walk_start(record, splitter->delimiter);
         wf_csv_walk_next(&walk);) {
        found++;
        if (walk.fault)
            return wf_fail(
                WF_BAD_DATA, "cell %zu: %s, in %s", found, walk.fault,
                wf_quote_bytes(walk.cell.bytes, (size_t)(walk.end - walk.cell.bytes)).text);
        if (found > splitter->most)
            continue;
        size += copy_cell(&walk, text + size) + 1;
        splitter->starts[found] = (uint32_t)size;
    }
    cells->text = text;
    *count = found;
    return NULL;
}

// ---- Plain records

// Writes `base` plus each set bit's place. It goes in eights, with rubbish after the last, because
// a loop that stopped exactly would be mispredicted in every block.
static inline void list_bits(uint64_t bits, uint32_t base, uint32_t *out) {
    do {
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++) {
            *out++ = base + (uint32_t)__builtin_ctzll(bits | UINT64_C(1) << 63);
            bits &= bits - 1;
        }
    } while (bits);
}

// For a block with bytes that come before '#': whether they are only spaces within cells, or parts
// of characters that are not ASCII. `unusual` marks them, and `left` is what remains of the record.
static bool is_plain_after_all(const char *block, size_t left, bool starts_cell, char delimiter,
                               uint64_t delimiters, uint64_t unusual, bool *ascii) {
    uint64_t spaces = wf_mask_of_equal(block, ' ') & unusual;
    uint64_t beyond_ascii = wf_mask_of_less(block, 0) & unusual;
    uint64_t edges = delimiters << 1 | delimiters >> 1 | starts_cell;
    if (left <= WF_MASK_BYTES)
        edges |= UINT64_C(1) << (left - 1);
    else if (block[WF_MASK_BYTES] == delimiter)
        edges |= UINT64_C(1) << (WF_MASK_BYTES - 1);
    *ascii &= !beyond_ascii;
    return unusual == (spaces | beyond_ascii) && !(spaces & edges);
}

// A plain record has no quotes, padding or control characters, so its cells can stay where they
// are. Returns their number, or 0 if the record is not plain or has too many.
static size_t split_plain(const wf_csv_splitter *splitter, wf_string record, bool *ascii) {
    const wf_csv_splitter local = *splitter;
    size_t count = 1;
    for (size_t at = 0; at < record.size; at += WF_MASK_BYTES) {
        const char *block = record.bytes + at;
        uint64_t inside = wf_mask_of_first(record.size - at);
        uint64_t delimiters = wf_mask_of_equal(block, local.delimiter) & inside;
        uint64_t unusual = wf_mask_of_less(block, '#') & inside & ~delimiters;
        if (count > local.most ||
            (unusual &&
             !is_plain_after_all(block, record.size - at, at == 0 || block[-1] == local.delimiter,
                                 local.delimiter, delimiters, unusual, ascii)))
            return 0;
        list_bits(delimiters, (uint32_t)at + 1, local.starts + count);
        count += wf_mask_count(delimiters);
    }
    local.starts[count] = (uint32_t)record.size + 1;
    return *ascii || !wf_utf8_bom(record.bytes, record.size) ? count : 0;
}

static bool has_empty_cell(const uint32_t *starts, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (starts[i + 1] == starts[i] + 1)
            return true;
    return false;
}

wf_error *wf_csv_split(const wf_csv_splitter *splitter, wf_string record, wf_cells *cells,
                       size_t *count) {
    splitter->starts[0] = 0;
    *cells = (wf_cells){record.bytes, splitter->starts, true};
    *count = split_plain(splitter, record, &cells->ascii);
    if (*count && !(splitter->delimiter == ' ' && has_empty_cell(splitter->starts, *count)))
        return NULL;
    return split_any(splitter, record, cells, count);
}
