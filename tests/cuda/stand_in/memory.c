// Device and pinned memory, with a map of which bytes are in use and by whom.
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "tests/cuda/stand_in/internal.h"

#define HALF (ARENA_BYTES / 2)

// It has 2^order bytes of the arena, of which at least a granule at the end stays unused.
typedef struct block {
    struct block *next;
    char *start;
    size_t bytes;
    int order, owner;
    cudaMemPool_t pool;
} block;

struct CUmemPoolHandle_st {
    int gpu;
};

// The longest unused block is taken first, so that stale pointers stay wrong for a while.
typedef struct {
    size_t taken;
    struct {
        block *first, *last;
    } unused[64];
} half;

char *arena;
granule *granules;

static half halves[2];
static block *in_use;
static size_t used_bytes[PINNED + 1];
static int protection_key = -1;

// ---- Keeping the host out. A protection key does so thread by thread. Where there is none, other
// threads can get in while work is being done.

static bool pages_are_open;

// Only those that were ever handed out, since an emulator spends time on each.
static void protect_pages(void) {
    if (arena && protection_key < 0)
        mprotect(arena, halves[0].taken, pages_are_open ? PROT_READ | PROT_WRITE : PROT_NONE);
}

void open_device_memory(bool is_open) {
    if (protection_key >= 0) {
        pkey_set(protection_key, is_open ? 0 : PKEY_DISABLE_ACCESS);
        return;
    }
    pages_are_open = is_open;
    protect_pages();
}

static void make_arena(void) {
    arena = must_map(ARENA_BYTES);
    granules = must_map(ARENA_BYTES / GRANULE * sizeof *granules);
    halves[0].taken = halves[1].taken = GRANULE;
    int key = pkey_alloc(0, PKEY_DISABLE_ACCESS);
    if (key >= 0 && pkey_mprotect(arena, HALF, PROT_READ | PROT_WRITE, key) == 0)
        protection_key = key;
    open_device_memory(false);
}

// ---- The map

static const uint8_t poison[4] = {0x5A, 0x5A, 0xDA, 0x7F};

void stand_in_poison(void *memory, size_t bytes) {
    uint8_t *at = memory;
    size_t done = WF_MIN(bytes, sizeof poison);
    for (size_t i = 0; i < done; i++)
        at[i] = poison[(uintptr_t)&at[i] % sizeof poison];
    for (; done < bytes; done *= 2)
        memcpy(at + done, at, WF_MIN(done, bytes - done));
}

static void set_usable(const block *b, bool is_usable) {
    granule *map = &granules[(b->start - arena) / GRANULE];
    for (size_t at = 0; at < b->bytes; at += GRANULE)
        *map++ = (granule){is_usable ? WF_MIN(b->bytes - at, GRANULE) : 0, b->owner};
}

static bool is_in_arena(const void *memory) {
    return arena && (uintptr_t)memory - (uintptr_t)arena < ARENA_BYTES;
}

static bool is_on_device(const void *memory) {
    return is_in_arena(memory) && (const char *)memory < arena + HALF;
}

const char *judge_access(const void *memory, size_t bytes) {
    if (!is_in_arena(memory))
        return "of ordinary host memory";
    size_t begin = (size_t)((const char *)memory - arena);
    if (bytes > ARENA_BYTES - begin)
        return "past the end of a block";
    for (size_t at = begin / GRANULE * GRANULE; at < begin + bytes; at += GRANULE) {
        granule g = granules[at / GRANULE];
        if (g.usable < WF_MIN(begin + bytes - at, GRANULE))
            return g.usable || at > begin || (at && granules[at / GRANULE - 1].usable)
                       ? "past the end of a block"
                       : "of memory that is not allocated at that point";
        if (g.owner != working_gpu && g.owner != PINNED)
            return "of another device's memory";
    }
    return NULL;
}

bool stand_in_may_touch(const void *memory, size_t bytes, const char *who) {
    const char *wrong = bytes ? judge_access(memory, bytes) : NULL;
    if (wrong)
        fail_device(cudaErrorIllegalAddress, "%s touched %zu bytes %s", who, bytes, wrong);
    return !wrong;
}

// ---- Blocks

static block *find_room(half *from, int order) {
    block *found = from->unused[order].first;
    if (found) {
        from->unused[order].first = found->next;
    } else if ((size_t)1 << order <= HALF - from->taken) {
        found = must_allocate(sizeof *found);
        *found = (block){.start = arena + (from - halves) * HALF + from->taken, .order = order};
        from->taken += (size_t)1 << order;
        protect_pages();
    }
    return found;
}

static block *take_block(size_t bytes, int owner) {
    if (!arena)
        make_arena();
    if (bytes > HALF || (owner != PINNED && used_bytes[owner] + bytes > settings.bytes))
        return NULL;
    block *taken = find_room(&halves[owner == PINNED], 64 - __builtin_clzll(bytes + GRANULE));
    if (!taken)
        return NULL;
    *taken = (block){in_use, taken->start, bytes, taken->order, owner, NULL};
    used_bytes[owner] += bytes;
    counts.objects++;
    return in_use = taken;
}

static block *give_up_block(const void *memory, bool is_pinned) {
    block **link = &in_use;
    while (*link && (*link)->start != memory)
        link = &(*link)->next;
    block *found = *link;
    if (!found || (found->owner == PINNED) != is_pinned) {
        fail_device(cudaErrorIllegalAddress, "memory was freed twice, or by the wrong function");
        return NULL;
    }
    *link = found->next;
    used_bytes[found->owner] -= found->bytes;
    counts.objects--;
    return found;
}

static void begin_life(const void *arguments) {
    const block *b = *(block *const *)arguments;
    set_usable(b, true);
    open_device_memory(true);
    stand_in_poison(b->start, b->bytes);
    open_device_memory(false);
}

static void end_life(const void *arguments) {
    block *b = *(block *const *)arguments;
    set_usable(b, false);
    if (b->owner == PINNED)
        stand_in_poison(b->start, b->bytes);
    half *home = &halves[b->owner == PINNED];
    b->next = NULL;
    if (home->unused[b->order].first)
        home->unused[b->order].last->next = b;
    else
        home->unused[b->order].first = b;
    home->unused[b->order].last = b;
}

static cudaError_t allocate(void **memory, size_t bytes, int owner, cudaMemPool_t pool,
                            cudaStream_t stream) {
    block *taken = take_block(bytes, owner);
    if (!taken)
        return cudaErrorMemoryAllocation;
    taken->pool = pool;
    *memory = taken->start;
    if (stream)
        enqueue_always(stream, begin_life, &taken, sizeof taken);
    else
        begin_life(&taken);
    return cudaSuccess;
}

static cudaError_t release(void *memory, bool is_pinned, cudaStream_t stream) {
    block *given = memory ? give_up_block(memory, is_pinned) : NULL;
    if (given && stream)
        enqueue_always(stream, end_life, &given, sizeof given);
    else if (given)
        end_life(&given);
    return device_failure;
}

cudaError_t cudaMalloc(void **memory, size_t bytes) {
    RETURN_CALL(ALLOCATION, allocate(memory, bytes, current_gpu, NULL, NULL));
}

cudaError_t cudaHostAlloc(void **memory, size_t bytes, unsigned flags) {
    (void)flags; // With unified addresses, all pinned memory is portable and mapped.
    RETURN_CALL(ALLOCATION, allocate(memory, bytes, PINNED, NULL, NULL));
}

cudaError_t cudaMallocFromPoolAsync(void **memory, size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream) {
    RETURN_CALL(ALLOCATION, allocate(memory, bytes, pool->gpu, pool, stream));
}

cudaError_t cudaFree(void *memory) {
    RETURN_CALL(RELEASE, release(memory, false, NULL));
}

cudaError_t cudaFreeHost(void *memory) {
    RETURN_CALL(RELEASE, release(memory, true, NULL));
}

cudaError_t cudaFreeAsync(void *memory, cudaStream_t stream) {
    RETURN_CALL(RELEASE, release(memory, false, stream));
}

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
    cudaError_t status = begin_call(PLAIN_CALL);
    *total_bytes = settings.bytes;
    *free_bytes = settings.bytes - WF_MIN(used_bytes[current_gpu], settings.bytes);
    return end_call(status);
}

// ---- Pools, which here keep nothing that is not in use

static cudaError_t create_pool(cudaMemPool_t *pool, int gpu) {
    if (gpu < 0 || (size_t)gpu >= settings.gpus)
        return cudaErrorInvalidValue;
    *pool = new_object(sizeof **pool);
    (*pool)->gpu = gpu;
    return cudaSuccess;
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t *pool, const struct cudaMemPoolProps *properties) {
    RETURN_CALL(PLAIN_CALL, create_pool(pool, properties->location.id));
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) {
    begin_call(RELEASE);
    free_object(pool);
    return end_call(device_failure);
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute,
                                    void *value) {
    bool is_valid = pool && value && attribute == cudaMemPoolAttrReleaseThreshold;
    RETURN_CALL(PLAIN_CALL, is_valid ? cudaSuccess : cudaErrorInvalidValue);
}

static cudaError_t sum_pool(cudaMemPool_t pool, uint64_t *bytes) {
    *bytes = 0;
    for (const block *b = in_use; b; b = b->next)
        *bytes += b->pool == pool ? b->bytes : 0;
    return cudaSuccess;
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute,
                                    void *value) {
    bool is_size = attribute != cudaMemPoolAttrReleaseThreshold;
    RETURN_CALL(PLAIN_CALL, is_size ? sum_pool(pool, value) : cudaErrorInvalidValue);
}

// ---- Copying and filling

typedef struct {
    void *to;
    const void *from; // NULL to fill
    size_t bytes;
    int byte;
} transfer;

static bool may_copy(const void *memory, size_t bytes) {
    return !is_in_arena(memory) || stand_in_may_touch(memory, bytes, "a copy or fill");
}

static void do_transfer(const void *arguments) {
    const transfer *t = arguments;
    if (!may_copy(t->to, t->bytes) || !may_copy(t->from, t->bytes))
        return;
    if (t->from)
        memcpy(t->to, t->from, t->bytes);
    else
        memset(t->to, t->byte, t->bytes);
}

static cudaError_t add_transfer(cudaStream_t stream, transfer t, bool to_device, bool from_device) {
    if (t.bytes == 0)
        return cudaSuccess;
    if (!stream || !t.to || is_on_device(t.to) != to_device || is_on_device(t.from) != from_device)
        return cudaErrorInvalidValue;
    enqueue(stream, do_transfer, &t, sizeof t);
    return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
    RETURN_CALL(PLAIN_CALL, bytes && !from ? cudaErrorInvalidValue
                                           : add_transfer(stream, (transfer){to, from, bytes, 0},
                                                          kind != cudaMemcpyDeviceToHost,
                                                          kind != cudaMemcpyHostToDevice));
}

// Pinned memory is mapped, so the device can fill that too.
cudaError_t cudaMemsetAsync(void *to, int byte, size_t bytes, cudaStream_t stream) {
    transfer fill = {to, NULL, bytes, byte};
    RETURN_CALL(PLAIN_CALL,
                add_transfer(stream, fill, is_on_device(to) || !is_in_arena(to), false));
}
