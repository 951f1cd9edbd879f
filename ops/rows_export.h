// Saving a table for serving: its weights at the precision asked for, its ids and their index.
#ifndef WF_OPS_ROWS_EXPORT_H
#define WF_OPS_ROWS_EXPORT_H

#include "ops/rows.h"

wf_error *wf_rows_export(const wf_rows *rows, wf_tensor_writer *writer);

#endif
