// Starting and ending MPI, and each group's own copy of a communicator.
#ifndef WF_BACKENDS_MPI_RANKS_H
#define WF_BACKENDS_MPI_RANKS_H

#include <mpi.h>

#include "backends/collectives.h"

struct wf_ranks {
    MPI_Comm communicator;
    int rank, size;
    MPI_Request *requests; // two for each rank
};

// As in wf_collectives.
wf_error *wf_mpi_open(const void *communicator, wf_ranks **ranks, int *rank, int *size);
void wf_mpi_close(wf_ranks *ranks, bool is_sound);

// NULL for MPI_SUCCESS, and otherwise "cannot ACTION" with MPI's own words.
wf_error *wf_mpi_check(int code, const char *action);

#endif
