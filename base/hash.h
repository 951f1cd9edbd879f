// Hashing, and the counter-based random numbers built on it. Saved models depend on these
// functions' values, so they never change.
#ifndef WF_BASE_HASH_H
#define WF_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

// XXH3-64.
uint64_t wf_hash_bytes(const void *bytes, size_t size, uint64_t seed);
uint64_t wf_hash_text(const char *text, uint64_t seed);

static inline uint64_t wf_little_32(const char *bytes) {
    uint32_t word = 0;
    memcpy(&word, bytes, sizeof word);
    return __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? __builtin_bswap32(word) : word;
}

// wf_hash_bytes for 4 to 8 bytes, the size of most tokens. Inlined from xxhash.h into a long loop,
// this case takes three times as long: GCC 12 spills half of a word and reloads all of it.
static inline uint64_t wf_hash_4_to_8(const char *bytes, size_t size, uint64_t seed) {
    const uint64_t secret = 0xC73AB174C5ECD5A2U, prime = 0x9FB21C651E98DF25U;
    uint64_t x = wf_little_32(bytes) << 32 | wf_little_32(bytes + size - 4);
    x ^= secret - (seed ^ __builtin_bswap64(seed & UINT32_MAX));
    x = (x ^ (x << 49 | x >> 15) ^ (x << 24 | x >> 40)) * prime;
    x = (x ^ ((x >> 35) + size)) * prime;
    return x ^ x >> 28;
}

// FarmHash's Fingerprint64, by which TensorFlow and Keras choose buckets. That library has only C++
// linkage, so this is the mangled name of util::Fingerprint64, which needs no C++ runtime.
uint64_t wf_fingerprint(const char *bytes, size_t size) __asm__("_ZN4util13Fingerprint64EPKcm");

#ifdef __CUDACC__
#define WF_ALSO_ON_GPUS __host__ __device__
#else
#define WF_ALSO_ON_GPUS
#endif

// A bijection in which every input bit affects every output bit (SplitMix64's finalizer).
static inline WF_ALSO_ON_GPUS uint64_t wf_mix64(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9U;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBU;
    return x ^ (x >> 31);
}

// The `counter`th random word of the stream `key`. A word can be the key of another stream.
static inline WF_ALSO_ON_GPUS uint64_t wf_random(uint64_t key, uint64_t counter) {
    return wf_mix64(key + wf_mix64(counter + 0x9E3779B97F4A7C15U));
}

#endif
