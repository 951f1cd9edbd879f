// Devices, as graphs and options name them.
#ifndef WF_BASE_DEVICE_H
#define WF_BASE_DEVICE_H

#include "base/error.h"

typedef enum { WF_DEVICE_AUTO, WF_DEVICE_CPU, WF_DEVICE_CUDA } wf_device_kind;
enum { WF_ANY_UNIT = -1 };
enum { WF_HOST = -1, WF_MOST_GPUS = 16 }; // where a place is a GPU's number, or else the host

typedef struct {
    wf_device_kind kind;
    int unit; // the NUMA node or GPU, or WF_ANY_UNIT
} wf_device;

wf_error *wf_device_parse(const char *text, wf_device *device);
// For one that replaces every node's. WF_DEVICE_AUTO would stand for none, so "auto" gives the CPU.
wf_error *wf_device_parse_override(const char *text, wf_device *device);
wf_phrase wf_device_text(wf_device device);

#endif
