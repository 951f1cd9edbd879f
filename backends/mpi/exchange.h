// The exchanges of wf_collectives, over MPI.
#ifndef WF_BACKENDS_MPI_EXCHANGE_H
#define WF_BACKENDS_MPI_EXCHANGE_H

#include "backends/collectives.h"

wf_error *wf_mpi_swap_equal(wf_ranks *ranks, const uint64_t *sent, uint64_t *received,
                            size_t count);
wf_error *wf_mpi_swap(wf_ranks *ranks, const uint64_t *sent, const wf_words *to, uint64_t *received,
                      const wf_words *from);
wf_error *wf_mpi_add(wf_ranks *ranks, float *values, size_t count);

#endif
