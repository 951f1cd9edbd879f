// Work along the lines of a tensor [outer, length, inner], which a team of threads does for each.
// Sums are taken in an order that depends only on the shape.
#ifndef WF_BACKENDS_CUDA_LINES_CUH
#define WF_BACKENDS_CUDA_LINES_CUH

#include "backends/cuda/elements.cuh"

// ---- Teams

// Neighboring threads are lanes, which take neighboring lines, so that their loads coalesce. Next
// come the members of a team. All the teams of one set of lanes are a crew, which fits in a block.
struct Lines {
    wf_fold shape;
    unsigned lanes, members; // powers of two
    size_t crews_across;     // for each index of the outer axis
    size_t blocks;
};

// A member gets about `share` elements, or more if the block is too small for that.
static inline Lines plan_lines(wf_fold shape, size_t share = 4) {
    unsigned lanes = 1U << bits_to_hold(WF_MIN(shape.inner, WARP));
    size_t wanted = wf_divide_up(shape.length, share);
    unsigned members = 1U << bits_to_hold(WF_MIN(wanted, BLOCK / lanes));
    size_t across = wf_divide_up(shape.inner, lanes);
    return {shape, lanes, members, across,
            wf_divide_up(shape.outer * across, BLOCK / (lanes * members))};
}

// A thread's line. One past the tensor's end has no length, but its threads join in every merge.
struct Line {
    size_t outer, index; // the latter in [outer, inner]
    size_t first, step, length;
    unsigned member;
    bool leads; // it is the one thread that writes the line's result

    __device__ size_t at(size_t place) const {
        return first + place * step;
    }
};

static inline __device__ Line line_of(const Lines &lines, size_t block) {
    const wf_fold &shape = lines.shape;
    unsigned crew_size = lines.lanes * lines.members;
    size_t crew = block * (BLOCK / crew_size) + threadIdx.x / crew_size;
    size_t outer = crew / lines.crews_across;
    size_t inner = (crew - outer * lines.crews_across) * lines.lanes + threadIdx.x % lines.lanes;
    unsigned member = threadIdx.x % crew_size / lines.lanes;
    bool exists = outer < shape.outer && inner < shape.inner;
    return {outer,
            outer * shape.inner + inner,
            outer * shape.length * shape.inner + inner,
            shape.inner,
            exists ? shape.length : 0,
            member,
            exists && member == 0};
}

// ---- Merging. Each kind of total has a value for no terms, a merge, and a way between threads.

template <typename Number> struct Sum {
    Number value;

    static __device__ Sum none() {
        return {0};
    }
    __device__ Sum with(Sum other) const {
        return {value + other.value};
    }
    __device__ Sum exchanged(int mask) const {
        return {__shfl_xor_sync(ALL_LANES, value, mask)};
    }
};

struct Largest {
    float value;

    static __device__ Largest none() {
        return {-INFINITY};
    }
    __device__ Largest with(Largest other) const {
        return {larger(value, other.value)};
    }
    __device__ Largest exchanged(int mask) const {
        return {__shfl_xor_sync(ALL_LANES, value, mask)};
    }
};

// Gives every member the whole team's total. All the threads of the block must call it.
template <typename Total> static __device__ Total merge_team(const Lines &lines, Total total) {
    __shared__ Total totals[BLOCK];
    unsigned crew_size = lines.lanes * lines.members;
    for (unsigned mask = lines.lanes; mask < WF_MIN(crew_size, WARP); mask *= 2)
        total = total.with(total.exchanged(static_cast<int>(mask)));
    if (crew_size <= WARP)
        return total;
    __syncthreads(); // An earlier merge may still be reading.
    totals[threadIdx.x] = total;
    __syncthreads();
    unsigned first = (threadIdx.x & ~(crew_size - 1)) + threadIdx.x % WARP;
    total = totals[first];
    for (unsigned next = WARP; next < crew_size; next += WARP)
        total = total.with(totals[first + next]);
    return total;
}

// ---- Folding lines. Few long ones are cut into pieces, for the whole chip to work on.

constexpr size_t FOLD_BLOCKS = WF_QUEUE_COUNTERS;
constexpr size_t FOLD_SCRATCH = FOLD_BLOCKS * WARP * 2 * sizeof(double);

// Scratch that folds leave alone.
template <typename Item> static Item *scratch_beside_folds(wf_queue *queue, size_t count) {
    char *all = static_cast<char *>(wf_queue_scratch(queue, FOLD_SCRATCH + count * sizeof(Item)));
    return all ? reinterpret_cast<Item *>(all + FOLD_SCRATCH) : nullptr;
}

struct Pieces {
    unsigned count;
    size_t length;
    void *totals; // [blocks, count, lanes]
    unsigned *counters;
};

// Whether this block is the last of `blocks` to get here. Then it sees all that they wrote.
static inline __device__ bool arrives_last(unsigned *counter, unsigned blocks) {
    __shared__ bool is_last;
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) {
        is_last = atomicAdd(counter, 1U) == blocks - 1;
        if (is_last)
            *counter = 0;
        __threadfence();
    }
    __syncthreads();
    return is_last;
}

template <typename Job>
static __device__ typename Job::Total fold_piece(const Job &job, const Line &line, unsigned members,
                                                 size_t begin, size_t end) {
    constexpr size_t TOGETHER = Job::TOGETHER;
    typename Job::Total total = Job::Total::none();
    size_t place = begin + line.member;
    for (; place + (TOGETHER - 1) * members < end; place += TOGETHER * members) {
        UNROLL_BY_8
        for (size_t i = 0; i < TOGETHER; i++)
            total = total.with(job.term(line, place + i * members));
    }
    for (; place < end; place += members)
        total = total.with(job.term(line, place));
    return total;
}

template <typename Job> static __global__ void fold_lines(Job job, Lines lines, Pieces pieces) {
    using Total = typename Job::Total;
    unsigned block = blockIdx.x / pieces.count;
    unsigned piece = blockIdx.x % pieces.count;
    Line line = line_of(lines, block);
    if (line.length)
        job.start(line);
    size_t begin = piece * pieces.length;
    size_t end = WF_MIN(begin + pieces.length, line.length);
    Total total = merge_team(lines, fold_piece(job, line, lines.members, begin, end));
    if (pieces.count > 1) {
        Total *totals = static_cast<Total *>(pieces.totals) + block * pieces.count * lines.lanes +
                        threadIdx.x % lines.lanes;
        if (line.member == 0)
            totals[piece * lines.lanes] = total;
        if (!arrives_last(pieces.counters + block, pieces.count))
            return;
        total = Total::none();
        UNROLL_BY_8
        for (unsigned other = line.member; other < pieces.count; other += lines.members)
            total = total.with(totals[other * lines.lanes]);
        total = merge_team(lines, total);
    }
    if (line.leads)
        job.finish(line, total);
}

// A job has a type of Total, and says how many terms a thread should load TOGETHER. For each line
// it is told to start(line), gives each term(line, place), and is told to finish(line, total).
template <typename Job> static void fold(wf_queue *queue, wf_fold shape, Job job) {
    static_assert(sizeof(typename Job::Total) * FOLD_BLOCKS * WARP <= FOLD_SCRATCH);
    Lines lines = plan_lines(shape);
    if (lines.blocks == 0)
        return;
    Pieces pieces = {1, shape.length, nullptr, nullptr};
    size_t round = lines.members * WF_MAX(Job::TOGETHER, size_t{4});
    // A line of several rounds has the whole block for its crew.
    if (shape.length > 2 * round && lines.blocks < FOLD_BLOCKS) {
        pieces.length = wf_round_up(wf_divide_up(shape.length, FOLD_BLOCKS / lines.blocks), round);
        pieces.count = static_cast<unsigned>(wf_divide_up(shape.length, pieces.length));
        pieces.totals = wf_queue_scratch(queue, FOLD_SCRATCH);
        pieces.counters = wf_queue_counters(queue);
    }
    launch_blocks(queue, fold_lines<Job>, lines.blocks * pieces.count, job, lines, pieces);
}

#endif
