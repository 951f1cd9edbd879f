// The csv format: RFC 4180, with any delimiter, with or without a header.
#ifndef WF_IO_CSV_H
#define WF_IO_CSV_H

#include "io/format.h"

extern const wf_format wf_csv_format;

#endif
