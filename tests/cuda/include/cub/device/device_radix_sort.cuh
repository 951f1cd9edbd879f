// CUB's stable sort, for integer keys.
#ifndef WF_TESTS_CUB_DEVICE_RADIX_SORT_CUH
#define WF_TESTS_CUB_DEVICE_RADIX_SORT_CUH

#include <cub/stand_in_algorithm.cuh>
#include <stdlib.h>

namespace cub {

class DeviceRadixSort {
    struct Rank {
        uint64_t bits;
        size_t index;
    };

    static int compare(const void *first, const void *second) {
        const Rank *a = static_cast<const Rank *>(first);
        const Rank *b = static_cast<const Rank *>(second);
        return (a->bits != b->bits ? a->bits < b->bits : a->index < b->index) ? -1 : 1;
    }

    template <typename Key> static uint64_t bits_of(Key key, int begin, int end) {
        uint64_t sign = Key(-1) < Key(1) ? 1ULL << (8 * sizeof key - 1) : 0;
        return begin == end
                   ? 0
                   : (static_cast<uint64_t>(key) ^ sign) << (64 - end) >> (64 - end) >> begin;
    }

    template <typename T> static bool overlap(const T *a, const T *b, size_t count) {
        return a < b + count && b < a + count;
    }

  public:
    // CUB cannot sort in place.
    template <typename Key, typename Value>
    static cudaError_t SortPairs(void *temporary, size_t &bytes, const Key *keys_in, Key *keys_out,
                                 const Value *values_in, Value *values_out, size_t count,
                                 int begin_bit, int end_bit, cudaStream_t stream) {
        if (temporary &&
            (overlap(keys_in, keys_out, count) || overlap(values_in, values_out, count) ||
             begin_bit < 0 || begin_bit > end_bit || end_bit > static_cast<int>(8 * sizeof(Key))))
            return cudaErrorInvalidValue;
        return stand_in_algorithm(temporary, bytes, 255 + count * sizeof(Rank), stream, [=] {
            if (!stand_in_has(keys_in, count) || !stand_in_has(keys_out, count) ||
                !stand_in_has(values_in, count) || !stand_in_has(values_out, count))
                return;
            size_t padding = -reinterpret_cast<uintptr_t>(temporary) % 256;
            Rank *ranks = reinterpret_cast<Rank *>(static_cast<char *>(temporary) + padding);
            for (size_t i = 0; i < count; i++)
                ranks[i] = {bits_of(keys_in[i], begin_bit, end_bit), i};
            qsort(ranks, count, sizeof *ranks, compare);
            for (size_t i = 0; i < count; i++) {
                keys_out[i] = keys_in[ranks[i].index];
                values_out[i] = values_in[ranks[i].index];
            }
        });
    }
};

} // namespace cub

#endif
