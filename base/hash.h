// Hashing, and the counter-based random numbers built on it. Saved models depend on these
// functions' values, so they never change.
#ifndef WF_BASE_HASH_H
#define WF_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

// XXH3-64.
uint64_t wf_hash_bytes(const void *bytes, size_t size, uint64_t seed);
uint64_t wf_hash_text(const char *text, uint64_t seed);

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
