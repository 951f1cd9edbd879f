// What tests can ask of the stand-in for CUDA.
#ifndef WF_TESTS_CUDA_CONTROL_H
#define WF_TESTS_CUDA_CONTROL_H

#include <stddef.h>

// A process starts with those in its environment: WEFT_STAND_IN_GPUS, WEFT_STAND_IN_BYTES, and so
// on. Calls are counted from 1, so 0 is never. Those that only give something up are not counted.
typedef struct {
    size_t gpus;            // 1
    size_t bytes;           // on each: 2 GiB
    size_t no_driver;       // if not 0
    size_t fail_call;       // That call fails, and the next may succeed.
    size_t break_call;      // The device fails in that call, and so does every call after it.
    size_t fail_allocation; // That one of the calls that take memory finds none.
} stand_in_settings;

#define STAND_IN_DEFAULTS ((stand_in_settings){.gpus = 1, .bytes = (size_t)2 << 30})

typedef struct {
    size_t calls, allocations, launches; // since the last `configure`
    size_t objects; // that now exist: blocks of memory, pools, streams, events and handles
} stand_in_counts;

// The emulated module exports one, named stand_in_control_table.
typedef struct {
    // Also mends a device that has failed.
    void (*configure)(stand_in_settings settings);
    stand_in_counts (*counts)(void);
} stand_in_control;

#endif
