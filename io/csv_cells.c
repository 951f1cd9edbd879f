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

// ---- Records whose delimiters all separate cells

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

// What a record has besides delimiters and plain cells.
typedef struct {
    size_t quotes;
    bool padding, beyond_ascii;
    bool other; // such as control characters
} oddities;

// `odd` marks the bytes of the block at `at` that come before '#' and are no delimiters.
static void note_oddities(oddities *found, wf_string record, size_t at, char delimiter,
                          uint64_t delimiters, uint64_t odd) {
    const char *block = record.bytes + at;
    size_t left = record.size - at;
    uint64_t spaces = wf_mask_of_equal(block, ' ') & odd;
    uint64_t edges = delimiters << 1 | delimiters >> 1 | (at == 0 || block[-1] == delimiter);
    if (left <= WF_MASK_BYTES || block[WF_MASK_BYTES] == delimiter)
        edges |= UINT64_C(1) << (WF_MIN(left, WF_MASK_BYTES) - 1);
    found->padding |= (spaces & edges) != 0;
    if (odd == spaces)
        return;
    uint64_t quotes = wf_mask_of_equal(block, '"') & odd;
    uint64_t beyond_ascii = wf_mask_of_less(block, 0) & odd;
    found->quotes += wf_mask_count(quotes);
    found->beyond_ascii |= beyond_ascii != 0;
    found->other |= odd != (spaces | quotes | beyond_ascii);
}

// Cuts at every delimiter. Returns the number of cells, or 0 if there are far too many.
static size_t split_at_delimiters(const wf_csv_splitter *splitter, wf_string record,
                                  oddities *found) {
    const wf_csv_splitter local = *splitter;
    size_t count = 1;
    for (size_t at = 0; at < record.size; at += WF_MASK_BYTES) {
        if (count > local.most)
            return 0;
        const char *block = record.bytes + at;
        uint64_t inside = wf_mask_of_first(record.size - at);
        uint64_t delimiters = wf_mask_of_equal(block, local.delimiter) & inside;
        uint64_t odd = wf_mask_of_less(block, '#') & inside & ~delimiters;
        if (odd)
            note_oddities(found, record, at, local.delimiter, delimiters, odd);
        list_bits(delimiters, (uint32_t)at + 1, local.starts + count);
        count += wf_mask_count(delimiters);
    }
    local.starts[count] = (uint32_t)record.size + 1;
    return count;
}

// Copies the cells without their padding and outer quotes. Returns whether those were all of the
// record's `quotes`; any others are doubled, or hide a delimiter.
static bool strip_cells(const wf_csv_splitter *splitter, const char *record, size_t count,
                        size_t quotes) {
    const wf_csv_splitter local = *splitter;
    uint32_t begin = 0, size = 0;
    for (size_t i = 1; i <= count; i++) {
        wf_string cell = wf_trim_spaces((wf_string){record + begin, local.starts[i] - begin - 1});
        if (quotes && cell.size >= 2 && cell.bytes[0] == '"' && cell.bytes[cell.size - 1] == '"') {
            cell = (wf_string){cell.bytes + 1, cell.size - 2};
            quotes -= 2;
        }
        size_t at = 0;
        do
            memcpy(local.copy + size + at, cell.bytes + at, sizeof(wf_bytes));
        while ((at += sizeof(wf_bytes)) < cell.size);
        begin = local.starts[i];
        size += (uint32_t)cell.size + 1;
        local.starts[i] = size;
    }
    return quotes == 0;
}

static bool has_empty_cell(const uint32_t *starts, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (starts[i + 1] == starts[i] + 1)
            return true;
    return false;
}

wf_error *wf_csv_split(const wf_csv_splitter *splitter, wf_string record, wf_cells *cells,
                       size_t *count) {
    oddities found = {0};
    splitter->starts[0] = 0;
    *count = split_at_delimiters(splitter, record, &found);
    bool stripped = found.padding || found.quotes;
    *cells =
        (wf_cells){stripped ? splitter->copy : record.bytes, splitter->starts, !found.beyond_ascii};
    if (*count == 0 || found.other ||
        (found.beyond_ascii && wf_utf8_bom(record.bytes, record.size)) ||
        (splitter->delimiter == ' ' && has_empty_cell(splitter->starts, *count)) ||
        (stripped && !strip_cells(splitter, record.bytes, *count, found.quotes)))
        return split_any(splitter, record, cells, count);
    return NULL;
}
