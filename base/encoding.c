#include "base/encoding.h"

#include <stdint.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/utf8.h"

const char *const wf_encoding_names[] = {"auto",     "utf-8",   "utf-16",       "utf-16le",
                                         "utf-16be", "latin-1", "windows-1252", NULL};

static void advance(wf_encoded *input, size_t size) {
    input->bytes += size;
    input->size -= size;
}

static size_t count_ascii(const char *bytes, size_t size) {
    size_t at = 0;
    for (uint64_t words[4]; at + sizeof words <= size; at += sizeof words) {
        memcpy(words, bytes + at, sizeof words);
        if ((words[0] | words[1] | words[2] | words[3]) & 0x8080808080808080)
            break;
    }
    while (at < size && (unsigned char)bytes[at] < 0x80)
        at++;
    return at;
}

// Whether bytes that are no UTF-8 character might become one when more arrive.
static bool may_be_cut_utf8(const wf_encoded *input) {
    if (input->last || input->size >= WF_MOST_CHARACTER_BYTES)
        return false;
    for (size_t i = 1; i < input->size; i++)
        if ((input->bytes[i] & 0xC0) != 0x80)
            return false;
    return true;
}

// ---- The first bytes

static bool starts_with(const wf_encoded *input, const char *mark, size_t size) {
    return input->size >= size && memcmp(input->bytes, mark, size) == 0;
}

// Plain ASCII is told by two bytes, so that a pipe's first short line is not held back.
static bool can_start(const wf_encoded *input) {
    if (input->last || input->size >= WF_MOST_CHARACTER_BYTES)
        return true;
    return input->size >= 2 && count_ascii(input->bytes, 2) == 2 && !memchr(input->bytes, 0, 2);
}

// Whether the first two UTF-16 units are Latin characters, if their high byte is at `high`.
static bool starts_as_utf16(const wf_encoded *input, size_t high) {
    for (size_t at = 0; at < 4 && at + 2 <= input->size; at += 2)
        if (input->bytes[at + high] != 0 || input->bytes[at + 1 - high] == 0)
            return false;
    return input->size >= 2;
}

static wf_encoding find_unmarked(wf_encoding stated, const wf_encoded *input) {
    if (stated == WF_ENCODING_UTF16)
        return input->size && !input->bytes[0] ? WF_ENCODING_UTF16_BE : WF_ENCODING_UTF16_LE;
    if (stated != WF_ENCODING_AUTO)
        return stated == WF_ENCODING_WINDOWS_1252 ? WF_ENCODING_LATIN1 : stated;
    if (starts_as_utf16(input, 1))
        return WF_ENCODING_UTF16_LE;
    return starts_as_utf16(input, 0) ? WF_ENCODING_UTF16_BE : WF_ENCODING_AUTO;
}

static wf_error *start(wf_decoder *decoder, wf_encoded *input) {
    static const struct {
        const char *bytes;
        wf_encoding encoding;
    } marks[] = {{"\xEF\xBB\xBF", WF_ENCODING_UTF8},
                 {"\xFF\xFE", WF_ENCODING_UTF16_LE},
                 {"\xFE\xFF", WF_ENCODING_UTF16_BE}};
    if (starts_with(input, "\xFF\xFE\0\0", 4) || starts_with(input, "\0\0\xFE\xFF", 4))
        return wf_fail(WF_BAD_DATA, "the file is UTF-32 text; save it as UTF-8");
    decoder->started = true;
    decoder->found = find_unmarked(decoder->stated, input);
    for (size_t i = 0; i < WF_COUNT(marks); i++) {
        if (starts_with(input, marks[i].bytes, strlen(marks[i].bytes))) {
            decoder->found = marks[i].encoding;
            advance(input, strlen(marks[i].bytes));
            break;
        }
    }
    return NULL;
}

// ---- One character

typedef struct {
    enum { WHOLE, CUT, FAULTY } state;
    uint32_t point;
    size_t size;
} character;

static uint32_t utf16_unit(const wf_decoder *decoder, const char *bytes) {
    size_t high = decoder->found == WF_ENCODING_UTF16_LE;
    return (uint32_t)(unsigned char)bytes[high] << 8 | (unsigned char)bytes[1 - high];
}

static character next_utf16(const wf_decoder *decoder, const wf_encoded *input) {
    const character cut = {.state = input->last ? FAULTY : CUT};
    if (input->size < 2)
        return cut;
    uint32_t first = utf16_unit(decoder, input->bytes);
    if (first < 0xD800 || first > 0xDFFF)
        return (character){WHOLE, first, 2};
    if (input->size < 4)
        return cut;
    uint32_t second = utf16_unit(decoder, input->bytes + 2);
    if (first > 0xDBFF || second < 0xDC00 || second > 0xDFFF)
        return (character){.state = FAULTY};
    return (character){WHOLE, 0x10000 + ((first - 0xD800) << 10) + (second - 0xDC00), 4};
}

static uint32_t windows_1252_point(unsigned char byte) {
    static const uint16_t from_0x80[] = {
        0x20AC, 0x0081, 0x201A, 0x0192, 0x201E, 0x2026, 0x2020, 0x2021, 0x02C6, 0x2030, 0x0160,
        0x2039, 0x0152, 0x008D, 0x017D, 0x008F, 0x0090, 0x2018, 0x2019, 0x201C, 0x201D, 0x2022,
        0x2013, 0x2014, 0x02DC, 0x2122, 0x0161, 0x203A, 0x0153, 0x009D, 0x017E, 0x0178};
    return byte >= 0x80 && byte < 0xA0 ? from_0x80[byte - 0x80] : byte;
}

// For a byte that wf_decoder_pass stopped at.
static character next_byte(wf_decoder *decoder, const wf_encoded *input) {
    unsigned char byte = (unsigned char)input->bytes[0];
    const character latin = {WHOLE, windows_1252_point(byte), 1};
    if (decoder->found == WF_ENCODING_LATIN1 && !decoder->evidence)
        return latin;
    if (wf_utf8_length(input->bytes, input->size))
        return (character){.state = FAULTY};
    if (may_be_cut_utf8(input))
        return (character){.state = CUT};
    if (decoder->found == WF_ENCODING_UTF8)
        return (character){.state = FAULTY};
    if (!decoder->evidence)
        decoder->evidence = byte;
    decoder->found = WF_ENCODING_LATIN1;
    return latin;
}

static bool is_utf16(const wf_decoder *decoder) {
    return decoder->found == WF_ENCODING_UTF16_LE || decoder->found == WF_ENCODING_UTF16_BE;
}

WF_FAILS static wf_error *refuse(const wf_decoder *decoder, const wf_encoded *input) {
    if (is_utf16(decoder))
        return wf_fail(WF_BAD_DATA, "the UTF-16 text %s",
                       input->size < 4 ? "ends in the middle of a character"
                                       : "has half of a surrogate pair");
    if (decoder->found == WF_ENCODING_UTF8)
        return wf_fail(
            WF_BAD_DATA,
            "the file mixes encodings: it began as UTF-8, but the byte 0x%02X is not; %s",
            (unsigned char)input->bytes[0], decoder->remedy);
    return wf_fail(WF_BAD_DATA,
                   "the file mixes encodings: it began as Latin-1, with the byte 0x%02X, but %s is "
                   "UTF-8; %s",
                   decoder->evidence,
                   wf_quote_bytes(input->bytes, wf_utf8_length(input->bytes, input->size)).text,
                   decoder->remedy);
}

// ---- Text

size_t wf_decoder_pass(wf_decoder *decoder, const char *bytes, size_t size) {
    if (!decoder->started || is_utf16(decoder))
        return 0;
    if (decoder->found == WF_ENCODING_UTF8 && decoder->stated == WF_ENCODING_UTF8)
        return size;
    size_t at = count_ascii(bytes, size);
    while (at < size && decoder->found != WF_ENCODING_LATIN1) {
        size_t length = wf_utf8_length(bytes + at, size - at);
        if (!length)
            break;
        decoder->found = WF_ENCODING_UTF8;
        at += length;
        at += count_ascii(bytes + at, size - at);
    }
    return at;
}

wf_error *wf_decoder_convert(wf_decoder *decoder, wf_encoded *input, char *out, size_t room,
                             size_t *size) {
    *size = 0;
    if (!decoder->started && !can_start(input))
        return NULL;
    if (!decoder->started)
        WF_TRY(start(decoder, input));
    bool wide = is_utf16(decoder);
    while (input->size && room - *size >= WF_MOST_CHARACTER_BYTES) {
        size_t same =
            wide ? 0 : wf_decoder_pass(decoder, input->bytes, WF_MIN(input->size, room - *size));
        if (same) {
            memcpy(out + *size, input->bytes, same);
            *size += same;
            advance(input, same);
            continue;
        }
        character next = wide ? next_utf16(decoder, input) : next_byte(decoder, input);
        if (next.state != WHOLE)
            return next.state == FAULTY && *size == 0 ? refuse(decoder, input) : NULL;
        *size += wf_utf8_write(next.point, out + *size);
        advance(input, next.size);
    }
    return NULL;
}

wf_error *wf_decode_file_text(const char *name, char **text, size_t *size) {
    wf_decoder decoder = {.remedy = "save all of it as UTF-8"};
    wf_encoded input = {*text, *size, true};
    wf_text decoded = {0};
    wf_error *error = NULL;
    while (input.size && !error) {
        char piece[4 << 10];
        size_t piece_size = 0;
        error = wf_decoder_convert(&decoder, &input, piece, sizeof piece, &piece_size);
        wf_text_append_bytes(&decoded, piece, piece_size);
    }
    if (error) {
        size_t line = wf_count_line_breaks(decoded.bytes, decoded.size) + 1;
        wf_text_free(&decoded);
        return wf_error_wrap(error, "%s:%zu", name, line);
    }
    wf_free(*text);
    *text = NULL;
    *size = decoded.size;
    return wf_text_finish(&decoded, text);
}

size_t wf_count_line_breaks(const char *text, size_t size) {
    size_t feeds = 0;
    size_t returns = 0;
    for (size_t i = 0; i < size; i++) {
        feeds += text[i] == '\n';
        returns += text[i] == '\r';
    }
    return feeds ? feeds : returns;
}
