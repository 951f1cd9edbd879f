// Finding and creating a table's rows.
#include "backends/cuda/rows.cuh"

namespace {

// ---- Arrays

__global__ void point_into_array(wf_gpu_rows rows, wf_gpu_search search, int32_t *fault) {
    size_t u = thread_number();
    if (u >= search.count)
        return;
    uint64_t id = search.ids[u];
    if (id >= rows.count)
        *fault = 1;
    search.found[u] = rows.first + (id < rows.count ? id * rows.stride : 0);
}

void find_in_array(wf_queue *queue, const wf_gpu_rows *rows, const wf_gpu_search *search,
                   int32_t *fault) {
    launch(queue, point_into_array, search->count, *rows, *search, fault);
}

// ---- Hash tables

__device__ float *stand_in_for(uint64_t id, size_t u, const wf_stand_ins &stand_ins) {
    if (stand_ins.row)
        return stand_ins.row;
    float *row = stand_ins.room + u * stand_ins.dim;
    uint64_t key = wf_random(stand_ins.key, id);
    for (uint32_t column = 0; column < stand_ins.dim; column++)
        row[column] = random_weight(stand_ins.distribution, key, column);
    return row;
}

__global__ void probe(wf_gpu_index index, wf_gpu_search search, wf_stand_ins stand_ins,
                      int32_t *missing) {
    size_t u = thread_number();
    if (u >= search.count)
        return;
    uint64_t id = search.ids[u];
    float *row = find_row(index, id);
    missing[u] = row == nullptr;
    search.found[u] = row ? row : stand_in_for(id, u, stand_ins);
}

void find_in_index(wf_queue *queue, wf_gpu_index index, const wf_gpu_search *search,
                   const wf_stand_ins *stand_ins, int32_t *missing) {
    launch(queue, probe, search->count, index, *search, *stand_ins, missing);
    wf_cuda_scan(queue, missing, search->count,
                 wf_queue_scratch(queue, wf_cuda_scan_room(search->count)));
}

__global__ void fill_new_rows(wf_gpu_search search, const int32_t *missing, wf_gpu_rows fresh,
                              size_t dim, const float *blank, float **rows) {
    cell at = thread_cell(fresh.stride);
    size_t u = at.row;
    if (u >= search.count)
        return;
    int32_t before = u ? missing[u - 1] : 0;
    bool is_new = missing[u] != before;
    float *row = is_new ? fresh.first + before * fresh.stride : search.found[u];
    if (at.column == 0)
        rows[u] = row;
    if (at.column == 0 && is_new)
        fresh.ids[before] = search.ids[u];
    if (is_new)
        row[at.column] = at.column < dim ? search.found[u][at.column] : blank[at.column];
}

void create(wf_queue *queue, const wf_gpu_search *search, const int32_t *missing,
            const wf_gpu_rows *fresh, size_t dim, const float *blank, float **rows) {
    launch(queue, fill_new_rows, search->count * fresh->stride, *search, missing, *fresh, dim,
           blank, rows);
}

// Which slot an id gets depends on timing, but nothing else depends on that.
__global__ void claim_slots(wf_gpu_index index, wf_gpu_rows rows) {
    using address = unsigned long long;
    size_t n = thread_number();
    if (n >= rows.count)
        return;
    auto row = reinterpret_cast<address>(rows.first + n * rows.stride);
    size_t place = first_slot(index, rows.ids[n]);
    while (atomicCAS(reinterpret_cast<address *>(&index.slots[place].row), address{0}, row) != 0)
        place = next_slot(index, place);
    index.slots[place].id = rows.ids[n];
}

void enter(wf_queue *queue, wf_gpu_index index, const wf_gpu_rows *rows) {
    launch(queue, claim_slots, rows->count, index, *rows);
}

} // namespace

const wf_row_kernels wf_cuda_row_kernels = {find_in_array, find_in_index, create, enter};
