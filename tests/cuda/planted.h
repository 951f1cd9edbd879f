// Kernels that test the stand-in, some of them wrong on purpose. Each works in a turn at `queue`.
#ifndef WF_TESTS_CUDA_PLANTED_H
#define WF_TESTS_CUDA_PLANTED_H

#include "backends/accelerator.h"

enum { PLANTED_BLOCK = 256 };

// What each thread of a block learns from the others, when it offers its own number.
typedef struct {
    int broadcast, up, down, across, half_sum;
    unsigned odd_lanes;
    int multiples_of_three;
    uint64_t wide;
} planted_exchanges;

// weft-planted.so exports one, named stand_in_planted_table.
typedef struct {
    // Reverses each block's items through shared memory.
    void (*reverse)(wf_queue *queue, int *items, size_t blocks, bool with_barrier);
    // The threads from `staying` on end at once.
    void (*exchange)(wf_queue *queue, planted_exchanges *out, unsigned staying);
    void (*copy_floats)(wf_queue *queue, float *to, const float *from, size_t count);
    void (*copy_float4)(wf_queue *queue, float *to, const float *from);
    void (*deadlock)(wf_queue *queue);
    // Sorts by the keys' low byte.
    void (*sort)(wf_queue *queue, int keys[2][4], int values[2][4]);
    // c = a b', where all are two by two and lie column by column.
    void (*multiply)(wf_queue *queue, const float *a, const float *b, float *c);
} planted_kernels;

#endif
