// What every call goes through: the lock, errors real and injected, and the devices themselves.
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "tests/cuda/stand_in/internal.h"

pthread_mutex_t the_lock = PTHREAD_MUTEX_INITIALIZER;
stand_in_settings settings;
stand_in_counts counts;
cudaError_t device_failure;
_Thread_local int current_gpu;
_Thread_local bool is_in_callback;

static _Thread_local cudaError_t last_error;
static char failure_text[256];

static void read_setting(const char *name, size_t *setting) {
    const char *text = getenv(name);
    if (text)
        *setting = strtoull(text, NULL, 10);
}

__attribute__((constructor)) static void read_settings(void) {
    settings = STAND_IN_DEFAULTS;
    read_setting("WEFT_STAND_IN_GPUS", &settings.gpus);
    read_setting("WEFT_STAND_IN_BYTES", &settings.bytes);
    read_setting("WEFT_STAND_IN_NO_DRIVER", &settings.no_driver);
    read_setting("WEFT_STAND_IN_FAIL_CALL", &settings.fail_call);
    read_setting("WEFT_STAND_IN_BREAK_CALL", &settings.break_call);
    read_setting("WEFT_STAND_IN_FAIL_ALLOCATION", &settings.fail_allocation);
    settings.gpus = WF_MIN(settings.gpus, MOST_GPUS);
}

static void configure(stand_in_settings wanted) {
    pthread_mutex_lock(&the_lock);
    settings = wanted;
    settings.gpus = WF_MIN(settings.gpus, MOST_GPUS);
    counts = (stand_in_counts){.objects = counts.objects};
    device_failure = cudaSuccess;
    pthread_mutex_unlock(&the_lock);
}

static stand_in_counts read_counts(void) {
    pthread_mutex_lock(&the_lock);
    stand_in_counts now = counts;
    pthread_mutex_unlock(&the_lock);
    return now;
}

__attribute__((visibility("default")))
const stand_in_control stand_in_control_table = {configure, read_counts};

// ---- The stand-in's own memory

_Noreturn static void give_up(const char *reason) {
    (void)fprintf(stderr, "the stand-in for CUDA: %s\n", reason);
    abort();
}

void *must_allocate(size_t bytes) {
    void *memory = calloc(WF_MAX(bytes, 1), 1);
    if (!memory)
        give_up("out of memory");
    return memory;
}

void *must_map(size_t bytes) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (memory == MAP_FAILED)
        give_up("out of address space");
    return memory;
}

void *new_object(size_t bytes) {
    counts.objects++;
    return must_allocate(bytes);
}

void free_object(void *object) {
    counts.objects--;
    free(object);
}

// ---- Errors

void fail_device(cudaError_t status, const char *format, ...) {
    if (device_failure)
        return;
    device_failure = status;
    va_list args;
    va_start(args, format);
    (void)vsnprintf(failure_text, sizeof failure_text, format, args);
    va_end(args);
}

static cudaError_t inject(call_kind kind) {
    if (++counts.calls == settings.break_call)
        fail_device(cudaErrorLaunchFailure, "the device was made to fail");
    if (kind == ALLOCATION && ++counts.allocations == settings.fail_allocation)
        return cudaErrorMemoryAllocation;
    return counts.calls == settings.fail_call ? cudaErrorUnknown : cudaSuccess;
}

cudaError_t begin_call(call_kind kind) {
    if (is_in_callback)
        give_up("a callback called CUDA");
    pthread_mutex_lock(&the_lock);
    if (kind == RELEASE)
        return cudaSuccess;
    if (settings.no_driver)
        return cudaErrorInsufficientDriver;
    if (settings.gpus == 0)
        return cudaErrorNoDevice;
    cudaError_t injected = inject(kind);
    return device_failure ? device_failure : injected;
}

cudaError_t end_call(cudaError_t status) {
    pthread_mutex_unlock(&the_lock);
    if (status)
        last_error = status;
    return status;
}

cudaError_t cudaPeekAtLastError(void) {
    return last_error;
}

cudaError_t cudaGetLastError(void) {
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

const char *cudaGetErrorString(cudaError_t error) {
    switch (error) {
    case cudaErrorIllegalAddress:
    case cudaErrorMisalignedAddress:
    case cudaErrorLaunchFailure:
        return failure_text;
    case cudaErrorUnknown:
        return "the call was made to fail";
    case cudaErrorInvalidValue:
        return "an argument is out of range";
    case cudaErrorInvalidConfiguration:
        return "the grid or the block has an impossible size";
    case cudaErrorInvalidResourceHandle:
        return "a stream or event is missing, of the wrong kind, or another device's";
    case cudaErrorNotReady:
        return "the work has not been waited for";
    default:
        return error ? "the driver or the device is lacking" : "no error";
    }
}

// ---- Devices. Their figures are those of a large GPU of compute capability 9.0.

enum { PROCESSORS = 128, CORE_KHZ = 2000000, MEMORY_KHZ = 2500000, BUS_BITS = 5120 };

static cudaError_t set_int(int *place, int value, int device) {
    if (device < 0 || (size_t)device >= settings.gpus)
        return cudaErrorInvalidDevice;
    *place = value;
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *version) {
    *version = settings.no_driver ? 0 : CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count) {
    RETURN_CALL(PLAIN_CALL, set_int(count, (int)settings.gpus, 0));
}

cudaError_t cudaGetDevice(int *device) {
    RETURN_CALL(PLAIN_CALL, set_int(device, current_gpu, 0));
}

cudaError_t cudaSetDevice(int device) {
    RETURN_CALL(PLAIN_CALL, set_int(&current_gpu, device, device));
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device) {
    *properties = (struct cudaDeviceProp){"host stand-in", 9, 0, PROCESSORS, BUS_BITS, 0};
    RETURN_CALL(PLAIN_CALL, set_int(&properties->memoryPoolsSupported, 1, device));
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device) {
    int answer = attribute == cudaDevAttrClockRate         ? CORE_KHZ
                 : attribute == cudaDevAttrMemoryClockRate ? MEMORY_KHZ
                                                           : PROCESSORS;
    RETURN_CALL(PLAIN_CALL, set_int(value, answer, device));
}
