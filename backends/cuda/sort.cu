// Sorting, from CUB. It has a file of its own since it is slow to compile.
#include <cub/device/device_radix_sort.cuh>

#include "backends/cuda/sparse.cuh"

namespace {

// Without room, it only says how much it needs.
void sort(wf_queue *queue, const wf_entry_list *list, uint64_t *ids, int32_t *numbers, void *room,
          size_t &room_bytes) {
    if (wf_queue_is_sound(queue))
        wf_queue_check(queue,
                       cub::DeviceRadixSort::SortPairs(
                           room, room_bytes, list->ids, ids, list->numbers, numbers,
                           static_cast<int>(list->count), 0, 64, wf_queue_stream(queue)),
                       "cub::DeviceRadixSort::SortPairs");
}

} // namespace

size_t wf_cuda_sort_room(wf_queue *queue, size_t count) {
    size_t bytes = 0;
    const wf_entry_list list = {count, nullptr, nullptr, nullptr, nullptr};
    sort(queue, &list, nullptr, nullptr, nullptr, bytes);
    return bytes;
}

void wf_cuda_sort(wf_queue *queue, const wf_entry_list *list, uint64_t *ids, int32_t *numbers,
                  void *room, size_t room_bytes) {
    sort(queue, list, ids, numbers, room, room_bytes);
}
