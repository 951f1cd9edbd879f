// CUB's running sums.
#ifndef WF_TESTS_CUB_DEVICE_SCAN_CUH
#define WF_TESTS_CUB_DEVICE_SCAN_CUH

#include <cub/stand_in_algorithm.cuh>

namespace cub {

class DeviceScan {
    // The sum has the input's type, however wide the output's is.
    template <typename In, typename Out>
    static cudaError_t scan(void *temporary, size_t &bytes, const In *in, Out *out, size_t count,
                            cudaStream_t stream, bool inclusive) {
        return stand_in_algorithm(temporary, bytes, 1023 + count / 64, stream, [=] {
            if (!stand_in_has(in, count) || !stand_in_has(out, count))
                return;
            auto sum = In() + In();
            for (size_t i = 0; i < count; i++) {
                auto before = sum;
                sum += in[i];
                out[i] = inclusive ? sum : before;
            }
        });
    }

  public:
    template <typename In, typename Out>
    static cudaError_t ExclusiveSum(void *temporary, size_t &bytes, const In *in, Out *out,
                                    size_t count, cudaStream_t stream) {
        return scan(temporary, bytes, in, out, count, stream, false);
    }

    template <typename In, typename Out>
    static cudaError_t InclusiveSum(void *temporary, size_t &bytes, const In *in, Out *out,
                                    size_t count, cudaStream_t stream) {
        return scan(temporary, bytes, in, out, count, stream, true);
    }

    template <typename T>
    static cudaError_t ExclusiveSum(void *temporary, size_t &bytes, T *items, size_t count,
                                    cudaStream_t stream) {
        return scan(temporary, bytes, items, items, count, stream, false);
    }

    template <typename T>
    static cudaError_t InclusiveSum(void *temporary, size_t &bytes, T *items, size_t count,
                                    cudaStream_t stream) {
        return scan(temporary, bytes, items, items, count, stream, true);
    }
};

} // namespace cub

#endif
