// The troubles that a profile may show: how each is recognized, and what is advised.
#ifndef WF_REPORT_FINDERS_H
#define WF_REPORT_FINDERS_H

#include "report/report.h"

typedef struct {
    const char *kind; // NULL if nothing was found
    const char *node; // or NULL
    double share;     // the figure that the text leads with
    double weight;    // roughly the share of the wall time at stake, which orders the findings
    wf_text text;
} wf_finding;

// Leaves `found` zeroed unless the report, which has steps, shows its trouble.
typedef void wf_finder(const wf_report *report, wf_finding *found);

enum { WF_FINDER_COUNT = 11 };
extern wf_finder *const wf_finders[];

// What to say when none of them finds anything. Its kind is "none".
void wf_find_nothing(const wf_report *report, wf_finding *found);

#endif
