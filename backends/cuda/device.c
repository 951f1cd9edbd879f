#include "backends/cuda/device.h"

#include <stdio.h>

#include "backends/cuda/memory.h"
#include "backends/cuda/row_pointers.h"

wf_error *wf_cuda_fail(int gpu, cudaError_t status, const char *call) {
    (void)cudaGetLastError();
    if (status == cudaErrorMemoryAllocation)
        return wf_fail(WF_NO_MEMORY, "out of memory on cuda:%d, in %s", gpu, call);
    return wf_fail(WF_UNAVAILABLE, "cuda:%d failed in %s: %s", gpu, call,
                   cudaGetErrorString(status));
}

wf_error *wf_cuda_enter(int gpu, wf_cuda_visit *visit) {
    *visit = (wf_cuda_visit){gpu, gpu};
    int current = 0;
    WF_TRY(WF_CUDA(gpu, cudaGetDevice, &current));
    if (current != gpu)
        WF_TRY(WF_CUDA(gpu, cudaSetDevice, gpu));
    visit->previous = current;
    return NULL;
}

wf_error *wf_cuda_leave(const wf_cuda_visit *visit, wf_error *error) {
    if (visit->previous == visit->gpu)
        return error;
    return wf_error_first(error, WF_CUDA(visit->previous, cudaSetDevice, visit->previous));
}

// ---- Describing

WF_FAILS static wf_error *blame_driver(void) {
    int version = 0;
    if (cudaDriverGetVersion(&version) != cudaSuccess || version == 0)
        return wf_fail(WF_UNAVAILABLE, "no NVIDIA driver is installed");
    return wf_fail(WF_UNAVAILABLE, "the NVIDIA driver is for CUDA %d.%d, and Weft needs CUDA %d",
                   version / 1000, version % 1000 / 10, CUDART_VERSION / 1000);
}

static wf_error *check_present(int gpu) {
    int count = 0;
    cudaError_t status = cudaGetDeviceCount(&count);
    if (status != cudaSuccess)
        (void)cudaGetLastError();
    if (status == cudaErrorInsufficientDriver || status == cudaErrorStubLibrary)
        return blame_driver();
    if (status != cudaErrorNoDevice)
        WF_TRY(wf_cuda_check(gpu, status, "cudaGetDeviceCount"));
    if (count == 0)
        return wf_fail(WF_UNAVAILABLE, "the NVIDIA driver finds no GPU");
    if (gpu >= count)
        return wf_fail(WF_UNAVAILABLE, "the NVIDIA driver finds only %d GPU%s", count,
                       count == 1 ? "" : "s");
    return NULL;
}

static wf_error *check_usable(int gpu, const struct cudaDeviceProp *device) {
    if (!device->memoryPoolsSupported)
        return wf_fail(WF_UNAVAILABLE, "the driver has no memory pools for the %s", device->name);
    cudaError_t status = wf_cuda_try_loading_kernel();
    if (status != cudaErrorNoKernelImageForDevice && status != cudaErrorInvalidDeviceFunction)
        return wf_cuda_check(gpu, status, "cudaFuncGetAttributes");
    (void)cudaGetLastError();
    return wf_fail(WF_UNAVAILABLE,
                   "Weft was built with no code for the %s; configure --with-cuda-archs=sm_%d%d",
                   device->name, device->major, device->minor);
}

// These are peaks. The runtime tells neither the lanes nor the bus, so they go by the generation.
static wf_error *estimate_rates(int gpu, const struct cudaDeviceProp *device, wf_gpu_facts *facts) {
    int core_khz = 0;
    int memory_khz = 0;
    WF_TRY(WF_CUDA(gpu, cudaDeviceGetAttribute, &core_khz, cudaDevAttrClockRate, gpu));
    WF_TRY(WF_CUDA(gpu, cudaDeviceGetAttribute, &memory_khz, cudaDevAttrMemoryClockRate, gpu));
    double lanes = device->major * 10 + device->minor <= 80 ? 64 : 128;
    facts->flops = 2 * lanes * device->multiProcessorCount * core_khz * 1e3;
    facts->memory_bytes = 2 * (device->memoryBusWidth / 8.0) * memory_khz * 1e3;
    facts->transfer_bytes = device->major >= 9 ? 50e9 : device->major == 8 ? 25e9 : 12e9;
    return NULL;
}

static wf_error *read_facts(int gpu, wf_gpu_facts *facts) {
    struct cudaDeviceProp device;
    WF_TRY(WF_CUDA(gpu, cudaGetDeviceProperties, &device, gpu));
    WF_TRY(check_usable(gpu, &device));
    (void)snprintf(facts->name, sizeof facts->name, "%.63s", device.name);
    WF_TRY(estimate_rates(gpu, &device, facts));
    return wf_cuda_free_bytes(gpu, &facts->free_bytes);
}

wf_error *wf_cuda_describe(int gpu, wf_gpu_facts *facts) {
    WF_TRY(check_present(gpu));
    wf_cuda_visit visit;
    wf_error *error = wf_cuda_enter(gpu, &visit);
    return wf_cuda_leave(&visit, error ? error : read_facts(gpu, facts));
}
