// Kernels that rewrite bags of ids, and find the distinct ones.
#include "backends/cuda/sparse.cuh"

namespace {

// Cuts the queue's scratch into arrays: add up their sizes with `claim`, then `open` it.
class scratch_layout {
  public:
    size_t claim(size_t bytes) {
        constexpr size_t ALIGNMENT = 256;
        size_t start = total;
        total += wf_round_up(bytes, ALIGNMENT);
        return start;
    }
    bool open(wf_queue *queue) {
        memory = static_cast<char *>(wf_queue_scratch(queue, total));
        return memory != nullptr;
    }
    template <typename Item> Item *at(size_t start) const {
        return reinterpret_cast<Item *>(memory + start);
    }

  private:
    size_t total = 0;
    char *memory = nullptr;
};

// ---- Listing entries

__device__ uint64_t id_at(const wf_gpu_bags &bags, size_t e) {
    return bags.are_narrow ? static_cast<int64_t>(static_cast<const int32_t *>(bags.ids)[e])
                           : static_cast<const int64_t *>(bags.ids)[e];
}

__global__ void list_entries(wf_gpu_bags bags, int32_t first_entry, int32_t first_bag,
                             wf_entry_list list) {
    size_t e = thread_number();
    if (e >= bags.entries)
        return;
    auto entry = static_cast<int32_t>(e);
    int32_t number = first_entry + entry;
    list.ids[number] = id_at(bags, e);
    list.numbers[number] = number;
    if (list.bags)
        list.bags[number] = first_bag + bag_of_entry(bags.offsets, bags.count, entry);
    if (list.weights)
        list.weights[number] = bags.weights ? bags.weights[e] : 1;
}

void list(wf_queue *queue, const wf_gpu_bags *bags, size_t first_entry, size_t first_bag,
          const wf_entry_list *list) {
    launch(queue, list_entries, bags->entries, *bags, static_cast<int32_t>(first_entry),
           static_cast<int32_t>(first_bag), *list);
}

// ---- Distinct ids. Sorting the entries by id also lists each id's bags, in their order.

__global__ void mark_changes(const uint64_t *ids, size_t count, int32_t *marks) {
    size_t i = thread_number();
    if (i < count)
        marks[i] = i == 0 || ids[i] != ids[i - 1];
}

// `ranks` counts the distinct ids up to each sorted entry.
__global__ void list_distinct(wf_entry_list list, const uint64_t *ids, const int32_t *numbers,
                              const int32_t *ranks, wf_distinct_list out) {
    size_t i = thread_number();
    if (i >= list.count)
        return;
    int32_t u = ranks[i] - 1;
    int32_t entry = numbers[i];
    out.index[entry] = u;
    out.bags[i] = list.bags[entry];
    if (list.weights)
        out.weights[i] = list.weights[entry];
    if (i == 0 || ranks[i - 1] == u) {
        out.ids[u] = ids[i];
        out.offsets[u] = static_cast<int32_t>(i);
    }
    if (i == list.count - 1) {
        out.offsets[u + 1] = static_cast<int32_t>(list.count);
        *out.count = u + 1;
    }
}

__global__ void clear_both(int32_t *a, int32_t *b) {
    if (thread_number() == 0)
        *a = *b = 0;
}

void find_distinct(wf_queue *queue, const wf_entry_list *list, const wf_distinct_list *out) {
    size_t count = list->count;
    if (count == 0)
        return launch(queue, clear_both, 1, out->offsets, out->count);
    size_t sort_room = wf_cuda_sort_room(queue, count);
    scratch_layout scratch;
    size_t room_at = scratch.claim(WF_MAX(sort_room, wf_cuda_scan_room(count)));
    size_t ids_at = scratch.claim(count * sizeof(uint64_t));
    size_t numbers_at = scratch.claim(count * sizeof(int32_t));
    size_t ranks_at = scratch.claim(count * sizeof(int32_t));
    if (!scratch.open(queue))
        return;
    auto *ids = scratch.at<uint64_t>(ids_at);
    auto *numbers = scratch.at<int32_t>(numbers_at);
    auto *ranks = scratch.at<int32_t>(ranks_at);
    wf_cuda_sort(queue, list, ids, numbers, scratch.at<char>(room_at), sort_room);
    launch(queue, mark_changes, count, ids, count, ranks);
    wf_cuda_scan(queue, ranks, count, scratch.at<char>(room_at));
    launch(queue, list_distinct, count, *list, ids, numbers, ranks, *out);
}

// ---- Unpadding

// One thread for each list, and one for the offset before them all.
__global__ void count_unmasked(wf_unpadding job) {
    size_t end = thread_number();
    if (end > job.padded.count)
        return;
    int32_t count = 0;
    for (size_t position = 0; end > 0 && position < job.width; position++)
        count += job.padded.weights[(end - 1) * job.width + position] != 0;
    job.offsets[end] = count;
}

__global__ void copy_unmasked(wf_unpadding job) {
    size_t bag = thread_number();
    if (bag == job.padded.count)
        *job.count = job.offsets[bag];
    if (bag >= job.padded.count)
        return;
    int32_t kept = job.offsets[bag];
    for (size_t position = 0, e = bag * job.width; position < job.width; position++, e++) {
        if (job.padded.weights[e] == 0)
            continue;
        if (job.padded.are_narrow)
            static_cast<int32_t *>(job.ids)[kept] = static_cast<int32_t>(id_at(job.padded, e));
        else
            static_cast<uint64_t *>(job.ids)[kept] = id_at(job.padded, e);
        job.weights[kept] = job.padded.weights[e];
        job.positions[kept] = static_cast<int32_t>(position);
        job.origins[kept++] = static_cast<int32_t>(e);
    }
}

void unpad(wf_queue *queue, const wf_unpadding *job) {
    size_t offsets = job->padded.count + 1;
    launch(queue, count_unmasked, offsets, *job);
    wf_cuda_scan(queue, job->offsets, offsets, wf_queue_scratch(queue, wf_cuda_scan_room(offsets)));
    launch(queue, copy_unmasked, offsets, *job);
}

// ---- Dividing weights. Doubles keep squares from leaving the range.

__global__ void divide_weights(wf_gpu_bags bags, wf_divisor divisor, float *out) {
    size_t bag = thread_number();
    if (bag >= bags.count)
        return;
    int32_t start = bags.offsets[bag];
    int32_t end = bags.offsets[bag + 1];
    double total = 0;
    for (int32_t e = start; e < end; e++) {
        double weight = bags.weights && divisor != WF_BY_COUNT ? bags.weights[e] : 1;
        total += divisor == WF_BY_ROOT_OF_SQUARES ? weight * weight : weight;
    }
    double scale = total == 0 ? 0 : 1 / (divisor == WF_BY_ROOT_OF_SQUARES ? sqrt(total) : total);
    for (int32_t e = start; e < end; e++)
        out[e] = static_cast<float>(bags.weights ? scale * bags.weights[e] : scale);
}

void divide(wf_queue *queue, const wf_gpu_bags *bags, wf_divisor divisor, float *out) {
    launch(queue, divide_weights, bags->count, *bags, divisor, out);
}

} // namespace

const wf_entry_kernels wf_cuda_entry_kernels = {list, find_distinct, unpad, divide};
