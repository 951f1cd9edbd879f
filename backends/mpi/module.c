// What weft-mpi.so exports.
#include "backends/module.h"

#include "backends/mpi/exchange.h"
#include "backends/mpi/ranks.h"

static const wf_collectives collectives = {
    .open = wf_mpi_open,
    .close = wf_mpi_close,
    .swap_equal = wf_mpi_swap_equal,
    .swap = wf_mpi_swap,
    .add = wf_mpi_add,
};

__attribute__((visibility("default")))
const wf_module wf_this_module = {wf_module_stamp, &collectives};
