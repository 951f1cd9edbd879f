// A loop's progress on standard error: one live line on a terminal, and plain lines elsewhere.
#ifndef CLI_PROGRESS_H
#define CLI_PROGRESS_H

#include "weft.h"

typedef struct {
    int64_t epochs;        // 0 if that is not known
    double report_seconds; // how often it wants a report
    double updated;        // the loop's seconds at the last update
    bool live;
    bool drawn; // a live line is on the screen
} progress;

progress progress_start(int64_t epochs);

// Shows a loop that is under way, at most once in `report_seconds`.
void progress_update(progress *self, const weft_report *report);
// Prints a lasting line for an epoch that has ended.
void progress_end_epoch(progress *self, const weft_report *report);
// Erases the live line, so that something else can be printed.
void progress_clear(progress *self);

#endif
