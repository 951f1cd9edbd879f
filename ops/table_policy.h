// Which ids get rows in a hash table, and which rows it gives up.
//
// Time is counted in the steps that train the table, and in periods, which end when it is shrunk.
// Nothing here changes outside a commit, so evaluating leaves no trace.
#ifndef WF_OPS_TABLE_POLICY_H
#define WF_OPS_TABLE_POLICY_H

#include "backends/cpu/sightings.h"
#include "ops/rows.h"
#include "runtime/state.h"

// A node's attributes. Zero turns a rule off.
typedef struct {
    float admit_probability;
    int64_t admit_count, admit_bytes;
    int64_t expire_steps, expire_every, expire_periods, period_steps;
    int64_t max_bytes;
} wf_table_rules;

static inline bool wf_rules_admit_all(const wf_table_rules *rules) {
    return rules->admit_probability >= 1 && rules->admit_count <= 1;
}

bool wf_rules_are_plain(const wf_table_rules *rules);
// Completes the defaults, too.
wf_error *wf_rules_check(wf_table_rules *rules);
// That of a hash table whose rows have `row_bytes` before the rules add to them.
wf_footprint wf_rules_footprint(const wf_table_rules *rules, size_t row_bytes);

// A zeroed struct is safe to free.
typedef struct {
    const wf_table_rules *rules;
    wf_rows *rows;
    struct {
        int64_t steps, periods;
    } clock;
    size_t step_at, period_at; // where a row holds the time of its last update; 0 if it does not
    size_t most_rows;          // 0 without a cap
    wf_sightings sightings;
    wf_buffer doomed;
    const char *clock_name, *counters_name, *added_name;
} wf_table_policy;

// Adds the planes that the rules need to `rows`, and opens it.
wf_error *wf_policy_open(wf_table_policy *policy, const wf_table_rules *rules, wf_rows *rows,
                         const wf_environment *env, const wf_tensor_file *saved);
void wf_policy_free(wf_table_policy *policy);
wf_error *wf_policy_save(const wf_table_policy *policy, wf_tensor_writer *writer);

// Whether the coming step gives this absent id a row.
bool wf_policy_admits(const wf_table_policy *policy, uint64_t id);
// For each id that a step turns away.
void wf_policy_refuse(wf_table_policy *policy, uint64_t id);
// Marks rows as updated by the step in hand.
void wf_policy_stamp(const wf_table_policy *policy, float *const *rows, size_t count);
// Marks them as updated by the last step, so that they are older than the next one's.
void wf_policy_stamp_between_steps(const wf_table_policy *policy, float *const *rows, size_t count);

// Before a commit that may add `more` rows, and then end a step or a period.
wf_error *wf_policy_reserve(wf_table_policy *policy, size_t more);

// Removes what has expired, and the coldest rows past the cap. Returns whether a period is over.
bool wf_policy_end_step(wf_table_policy *policy, wf_workers *workers);

// Returns a word for each row, which is 1 if it has now been unseen for too long. The caller may
// doom more, and passes them to wf_table_remove.
uint32_t *wf_policy_end_period(wf_table_policy *policy);

#endif
