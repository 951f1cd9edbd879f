// Sorting and running sums, from CUB. They have a file of their own since it is slow to compile.
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "backends/cuda/sparse.cuh"

namespace {

// Without room, these two only say how much they need.
void sort(wf_queue *queue, const wf_entry_list *list, uint64_t *ids, int32_t *numbers, void *room,
          size_t &room_bytes) {
    if (wf_queue_is_sound(queue))
        wf_queue_check(queue,
                       cub::DeviceRadixSort::SortPairs(
                           room, room_bytes, list->ids, ids, list->numbers, numbers,
                           static_cast<int>(list->count), 0, 64, wf_queue_stream(queue)),
                       "cub::DeviceRadixSort::SortPairs");
}

void scan(wf_queue *queue, int32_t *x, size_t count, void *room, size_t &room_bytes) {
    if (wf_queue_is_sound(queue))
        wf_queue_check(queue,
                       cub::DeviceScan::InclusiveSum(
                           room, room_bytes, x, x, static_cast<int>(count), wf_queue_stream(queue)),
                       "cub::DeviceScan::InclusiveSum");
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

size_t wf_cuda_scan_room(wf_queue *queue, size_t count) {
    size_t bytes = 0;
    scan(queue, nullptr, count, nullptr, bytes);
    return bytes;
}

void wf_cuda_scan(wf_queue *queue, int32_t *x, size_t count, void *room, size_t room_bytes) {
    scan(queue, x, count, room, room_bytes);
}
