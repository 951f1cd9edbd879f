// Searching text a vector at a time. A mask has a bit for each byte, with the first byte's lowest.
// These load whole vectors, so the text must be followed by WF_RECORD_SLACK.
#ifndef WF_IO_BYTE_MASKS_H
#define WF_IO_BYTE_MASKS_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

typedef signed char wf_bytes __attribute__((vector_size(16)));

enum { WF_MASK_BYTES = 64 };

static inline wf_bytes wf_bytes_load(const char *text) {
    wf_bytes bytes;
    memcpy(&bytes, text, sizeof bytes);
    return bytes;
}

// `lanes` is the result of a comparison.
static inline uint64_t wf_bytes_mask(wf_bytes lanes) {
#ifdef __SSE2__
    return (uint32_t)_mm_movemask_epi8((__m128i)lanes);
#else
    const wf_bytes bits = {1, 2, 4, 8, 16, 32, 64, -128, 1, 2, 4, 8, 16, 32, 64, -128};
    const uint64_t add_bytes = 0x0101010101010101U;
    uint64_t halves[2];
    lanes &= bits;
    memcpy(halves, &lanes, sizeof halves);
    return halves[0] * add_bytes >> 56 | halves[1] * add_bytes >> 56 << 8;
#endif
}

// Which of WF_MASK_BYTES are `byte`.
static inline uint64_t wf_mask_of_equal(const char *block, char byte) {
    uint64_t mask = 0;
#pragma GCC unroll 4
    for (size_t at = 0; at < WF_MASK_BYTES; at += sizeof(wf_bytes))
        mask |= wf_bytes_mask(wf_bytes_load(block + at) == (signed char)byte) << at;
    return mask;
}

// Which are less than `byte`. Bytes have signs here, so all that is not ASCII is.
static inline uint64_t wf_mask_of_less(const char *block, char byte) {
    uint64_t mask = 0;
#pragma GCC unroll 4
    for (size_t at = 0; at < WF_MASK_BYTES; at += sizeof(wf_bytes))
        mask |= wf_bytes_mask(wf_bytes_load(block + at) < (signed char)byte) << at;
    return mask;
}

// The first `size` bytes, or all of them if that is more.
static inline uint64_t wf_mask_of_first(size_t size) {
    return size < WF_MASK_BYTES ? (UINT64_C(1) << size) - 1 : UINT64_MAX;
}

// The baseline x86-64 has no instruction for this, and the compiler's fallback is a call.
static inline size_t wf_mask_count(uint64_t mask) {
    mask -= mask >> 1 & 0x5555555555555555U;
    mask = (mask & 0x3333333333333333U) + (mask >> 2 & 0x3333333333333333U);
    return ((mask + (mask >> 4)) & 0x0F0F0F0F0F0F0F0FU) * 0x0101010101010101U >> 56;
}

// The place of the first byte that is `one` or `other`, or `size` if there is none. For text of a
// few bytes this is faster than a loop, whose end is mispredicted, and than a call of memchr.
static inline size_t wf_find_either(const char *text, size_t size, char one, char other) {
    for (size_t at = 0; at < size; at += sizeof(wf_bytes)) {
        wf_bytes bytes = wf_bytes_load(text + at);
        uint64_t mask = wf_bytes_mask((bytes == (signed char)one) | (bytes == (signed char)other));
        if (mask) {
            at += (size_t)__builtin_ctzll(mask);
            return at < size ? at : size;
        }
    }
    return size;
}

#endif
