// What CUB's algorithms have in common.
#ifndef WF_TESTS_CUB_STAND_IN_ALGORITHM_CUH
#define WF_TESTS_CUB_STAND_IN_ALGORITHM_CUH

#include <cuda_runtime.h>

// Without `temporary`, it only says how much that must hold. `work` finds it full of poison.
template <typename Work>
cudaError_t stand_in_algorithm(void *temporary, size_t &bytes, size_t needed, cudaStream_t stream,
                               Work work) {
    if (!temporary) {
        bytes = needed;
        return cudaSuccess;
    }
    if (bytes < needed)
        return cudaErrorInvalidValue;
    auto whole = [=] {
        if (!stand_in_may_touch(temporary, needed, "CUB"))
            return;
        stand_in_poison(temporary, needed);
        work();
    };
    using Whole = decltype(whole);
    return stand_in_submit(
        stream, [](const void *copy) { (*static_cast<const Whole *>(copy))(); }, &whole,
        sizeof whole);
}

template <typename T> bool stand_in_has(const T *items, size_t count) {
    return stand_in_may_touch(items, count * sizeof *items, "CUB");
}

#endif
