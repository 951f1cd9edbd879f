#include "backends/cuda/memory.h"

#include <pthread.h>

#include "base/value.h"

static struct {
    wf_cuda_allocator lasting, pinned;
    cudaMemPool_t pool;
    size_t pool_users;
} gpus[WF_MOST_GPUS];
static pthread_mutex_t pools_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t allocators_made = PTHREAD_ONCE_INIT;

static bool is_pinned(const wf_cuda_allocator *own) {
    return own == &gpus[own->gpu].pinned;
}

WF_FAILS static wf_error *refuse(const wf_cuda_allocator *own, size_t bytes) {
    (void)cudaGetLastError();
    bool is_small = bytes < 1 << 20;
    return wf_fail(WF_NO_MEMORY, "out of %s cuda:%d: cannot allocate %zu %s",
                   is_pinned(own) ? "pinned host memory for" : "memory on", own->gpu,
                   is_small ? bytes : wf_divide_up(bytes, 1 << 20), is_small ? "bytes" : "MiB");
}

static wf_error *allocate(const wf_cuda_allocator *own, size_t bytes, void **memory) {
    void *got = NULL;
    cudaError_t status = cudaSuccess;
    const char *call = NULL;
    if (own->pool) {
        call = "cudaMallocFromPoolAsync";
        status = cudaMallocFromPoolAsync(&got, bytes, own->pool, own->stream);
    } else if (is_pinned(own)) {
        call = "cudaHostAlloc";
        status = cudaHostAlloc(&got, bytes, cudaHostAllocPortable | cudaHostAllocMapped);
    } else {
        call = "cudaMalloc";
        status = cudaMalloc(&got, bytes);
    }
    if (status == cudaErrorMemoryAllocation)
        return refuse(own, bytes);
    WF_TRY(wf_cuda_check(own->gpu, status, call));
    *memory = got;
    return NULL;
}

static void give_back(wf_allocator *allocator, void *memory) {
    const wf_cuda_allocator *own = (const wf_cuda_allocator *)allocator;
    if (!memory)
        return;
    wf_cuda_visit visit;
    wf_error *error = wf_cuda_enter(own->gpu, &visit);
    wf_cuda_released(own->pool        ? cudaFreeAsync(memory, own->stream)
                     : is_pinned(own) ? cudaFreeHost(memory)
                                      : cudaFree(memory));
    wf_error_free(wf_cuda_leave(&visit, error));
}

static wf_error *take(wf_allocator *allocator, size_t bytes, void **memory) {
    const wf_cuda_allocator *own = (const wf_cuda_allocator *)allocator;
    *memory = NULL;
    wf_cuda_visit visit;
    wf_error *error = wf_cuda_enter(own->gpu, &visit);
    error = wf_cuda_leave(&visit, error ? error : allocate(own, WF_MAX(bytes, 1), memory));
    if (error) {
        give_back(allocator, *memory);
        *memory = NULL;
    }
    return error;
}

static void make_allocators(void) {
    for (int gpu = 0; gpu < WF_MOST_GPUS; gpu++)
        gpus[gpu].lasting = gpus[gpu].pinned = (wf_cuda_allocator){{take, give_back}, .gpu = gpu};
}

wf_allocator *wf_cuda_lasting(int gpu) {
    pthread_once(&allocators_made, make_allocators);
    return &gpus[gpu].lasting.allocator;
}

wf_allocator *wf_cuda_pinned(int gpu) {
    pthread_once(&allocators_made, make_allocators);
    return &gpus[gpu].pinned.allocator;
}

// ---- Pools

// Not the device's default pool, whose settings belong to the program.
static wf_error *make_pool(int gpu) {
    struct cudaMemPoolProps properties = {.allocType = cudaMemAllocationTypePinned,
                                          .location = {cudaMemLocationTypeDevice, gpu}};
    cudaMemPool_t pool = NULL;
    WF_TRY(WF_CUDA(gpu, cudaMemPoolCreate, &pool, &properties));
    uint64_t kept = UINT64_MAX;
    wf_error *error =
        WF_CUDA(gpu, cudaMemPoolSetAttribute, pool, cudaMemPoolAttrReleaseThreshold, &kept);
    if (error)
        wf_cuda_released(cudaMemPoolDestroy(pool));
    else
        gpus[gpu].pool = pool;
    return error;
}

wf_error *wf_cuda_pooled_open(int gpu, cudaStream_t stream, wf_cuda_allocator *pooled) {
    pthread_mutex_lock(&pools_mutex);
    wf_error *error = gpus[gpu].pool ? NULL : make_pool(gpu);
    gpus[gpu].pool_users += !error;
    *pooled = (wf_cuda_allocator){{take, give_back}, gpu, gpus[gpu].pool, stream};
    pthread_mutex_unlock(&pools_mutex);
    return error;
}

void wf_cuda_pooled_close(wf_cuda_allocator *pooled) {
    pthread_mutex_lock(&pools_mutex);
    if (pooled->pool && --gpus[pooled->gpu].pool_users == 0) {
        wf_cuda_released(cudaMemPoolDestroy(pooled->pool));
        gpus[pooled->gpu].pool = NULL;
    }
    pthread_mutex_unlock(&pools_mutex);
}

static wf_error *add_idle_bytes(int gpu, size_t *bytes) {
    uint64_t reserved = 0;
    uint64_t used = 0;
    cudaMemPool_t pool = gpus[gpu].pool;
    WF_TRY(
        WF_CUDA(gpu, cudaMemPoolGetAttribute, pool, cudaMemPoolAttrReservedMemCurrent, &reserved));
    WF_TRY(WF_CUDA(gpu, cudaMemPoolGetAttribute, pool, cudaMemPoolAttrUsedMemCurrent, &used));
    *bytes += reserved - WF_MIN(used, reserved);
    return NULL;
}

wf_error *wf_cuda_free_bytes(int gpu, size_t *bytes) {
    size_t total = 0;
    WF_TRY(WF_CUDA(gpu, cudaMemGetInfo, bytes, &total));
    pthread_mutex_lock(&pools_mutex);
    wf_error *error = gpus[gpu].pool ? add_idle_bytes(gpu, bytes) : NULL;
    pthread_mutex_unlock(&pools_mutex);
    return error;
}
