#include "tests/kernels/arrays.h"

#include <math.h>
#include <string.h>
#include <sys/mman.h>

#include "base/hash.h"
#include "tests/test.h"

enum {
    SLOTS = 12,
    SLOT_BYTES = 4 << 20,
    FENCE_BYTES = 64 << 10, // a whole number of pages everywhere
    PATTERN_BYTES = 64,
    PATTERN = 0xA5,
};

static struct { unsigned char *fence, *pattern; } slots[SLOTS];
static size_t slots_used;

const wf_cpu_kernels *next_table(const wf_cpu_kernels *table) {
    if (table == &wf_cpu_kernels_emulated)
        return wf_cpu_kernels_at(0);
    size_t i = 0;
    while (wf_cpu_kernels_at(i) != table)
        i++;
    return wf_cpu_kernels_at(i + 1);
}

const wf_cpu_kernels *reference_table(void) {
    const wf_cpu_kernels *table = NULL;
    CHECK_OK(wf_cpu_kernels_find("reference", &table));
    return table;
}

static unsigned char *map_slot(void) {
    unsigned char *start = mmap(NULL, SLOT_BYTES + FENCE_BYTES, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(start != MAP_FAILED && mprotect(start + SLOT_BYTES, FENCE_BYTES, PROT_NONE) == 0);
    return start + SLOT_BYTES;
}

void *array_new(size_t count, size_t size) {
    size_t slot = slots_used++, bytes = count * size;
    CHECK(slot < SLOTS && bytes + PATTERN_BYTES <= SLOT_BYTES);
    if (!slots[slot].fence)
        slots[slot].fence = map_slot();
    slots[slot].pattern = slots[slot].fence - bytes - PATTERN_BYTES;
    memset(slots[slot].pattern, PATTERN, PATTERN_BYTES);
    return memset(slots[slot].fence - bytes, 0xFF, bytes);
}

float *array_random(size_t count, float low, float high) {
    float *x = array_new(count, sizeof *x);
    uint64_t key = wf_mix64(slots_used);
    for (size_t i = 0; i < count; i++)
        x[i] = low + (high - low) * (float)(wf_random(key, i) >> 40) * 0x1p-24F;
    return x;
}

void arrays_release(void) {
    size_t used = slots_used;
    slots_used = 0;
    for (size_t slot = 0; slot < used; slot++)
        for (size_t i = 0; i < PATTERN_BYTES; i++)
            if (slots[slot].pattern[i] != PATTERN)
                FAIL("a kernel wrote before the start of array %zu", slot);
}

size_t array_mismatch(const float *got, const float *want, size_t count, float tolerance) {
    for (size_t i = 0; i < count; i++) {
        if (!(fabsf(got[i] - want[i]) <= tolerance * (1 + fabsf(want[i]))))
            return i;
        if (tolerance == 0 && !signbit(got[i]) != !signbit(want[i]))
            return i;
    }
    return count;
}
