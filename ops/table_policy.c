#include "ops/table_policy.h"

#include <string.h>

// Finding the coldest rows takes a pass over all, so a full table gives up an eighth at once.
enum { EVICTED_SHARE = 8, CHECKS_AN_EXPIRY = 8 };

static bool removes_rows(const wf_table_rules *rules) {
    return rules->expire_steps || rules->expire_periods || rules->max_bytes;
}

bool wf_rules_are_plain(const wf_table_rules *rules) {
    return wf_rules_admit_all(rules) && !removes_rows(rules);
}

wf_error *wf_rules_check(wf_table_rules *rules) {
    if (rules->admit_probability > 1)
        return wf_fail(WF_BAD_GRAPH, "\"admit_probability\" cannot be above 1");
    if (rules->admit_count > WF_MOST_SIGHTINGS)
        return wf_fail(WF_BAD_GRAPH, "\"admit_count\" cannot be above %d", WF_MOST_SIGHTINGS);
    if (rules->expire_every && !rules->expire_steps)
        return wf_fail(WF_BAD_GRAPH, "\"expire_every\" needs \"expire_steps\"");
    if (rules->period_steps && !rules->expire_periods)
        return wf_fail(WF_BAD_GRAPH, "\"period_steps\" needs \"expire_periods\"");
    if (WF_MAX(rules->expire_steps + rules->expire_every, rules->expire_periods) > INT32_MAX)
        return wf_fail(WF_BAD_GRAPH, "rows expire within 2^31 steps or periods");
    if (!rules->expire_every)
        rules->expire_every = WF_MAX(rules->expire_steps / CHECKS_AN_EXPIRY, 1);
    return NULL;
}

static size_t filter_bytes(const wf_table_rules *rules) {
    return rules->admit_count > 1 ? wf_sightings_bytes((size_t)rules->admit_bytes) : 0;
}

wf_footprint wf_rules_footprint(const wf_table_rules *rules, size_t row_bytes) {
    size_t stamps =
        (size_t)(rules->expire_steps || rules->max_bytes) + (rules->expire_periods != 0);
    return (wf_footprint){.bytes = filter_bytes(rules),
                          .id_bytes =
                              row_bytes + stamps * sizeof(int32_t) + WF_MOST_INDEX_BYTES_AN_ID,
                          .most_bytes = (size_t)rules->max_bytes};
}

// ---- State

// A rank's part of what the whole table may take.
static size_t own_bytes(const wf_table_policy *policy, int64_t bytes) {
    return WF_MAX((size_t)bytes / policy->rows->share.owners.ranks, 1);
}

static wf_error *set_cap(wf_table_policy *policy) {
    const wf_table_rules *rules = policy->rules;
    size_t most = own_bytes(policy, rules->max_bytes);
    size_t filter =
        rules->admit_count > 1 ? wf_sightings_bytes(own_bytes(policy, rules->admit_bytes)) : 0;
    size_t row =
        policy->rows->stride * sizeof(float) + WF_MOST_INDEX_BYTES_AN_ID + sizeof(uint32_t);
    if (most < filter + row)
        return wf_fail(
            WF_BAD_GRAPH, "\"max_bytes\" is %zu%s, but a row takes %zu and \"admit_bytes\" %zu",
            most, wf_row_share_is_all(&policy->rows->share) ? "" : " for each rank", row, filter);
    policy->most_rows = policy->rows->table.expected_rows = (most - filter) / row;
    return NULL;
}

static wf_type vector_type(wf_dtype dtype, size_t bytes) {
    return wf_dense_type(dtype, WF_SHAPE((int64_t)(bytes / wf_dtype_size(dtype))));
}

// What is absent stays zero: a setting may have added the rule that needs it.
static wf_error *restore(const wf_table_policy *policy, const wf_tensor_file *saved,
                         const char *name, wf_dtype dtype, void *out, size_t bytes) {
    if (!saved || !wf_tensor_file_has(saved, name))
        return NULL;
    wf_type type = vector_type(dtype, bytes);
    wf_value value;
    size_t rank = WF_MIN(policy->rows->share.rank, wf_tensor_file_ranks(saved) - 1);
    WF_TRY(wf_tensor_file_get_part(saved, name, &type, rank, &value));
    memcpy(out, value.data, bytes);
    return NULL;
}

// Counts cannot move to a filter of another size, or of other ids, which therefore starts empty.
static bool has_same_filter(const wf_table_policy *policy, const wf_tensor_file *saved) {
    size_t ranks = policy->rows->share.owners.ranks;
    const wf_type *type = saved ? wf_tensor_file_type(saved, policy->counters_name) : NULL;
    return type && wf_tensor_file_ranks(saved) == ranks &&
           wf_shape_count(&type->shape) * wf_dtype_size(type->dtype) ==
               ranks * WF_PARTITIONS * policy->sightings.partition_bytes;
}

static wf_error *open_sightings(wf_table_policy *policy, const wf_tensor_file *saved) {
    wf_rows *rows = policy->rows;
    wf_sightings *sightings = &policy->sightings;
    WF_TRY(wf_arena_format(&rows->memory, &policy->counters_name, "%s:sightings", rows->name));
    WF_TRY(wf_arena_format(&rows->memory, &policy->added_name, "%s:sightings_added", rows->name));
    WF_TRY(
        wf_sightings_init(sightings, own_bytes(policy, policy->rules->admit_bytes), &rows->homes));
    if (!has_same_filter(policy, saved))
        return NULL;
    WF_TRY(restore(policy, saved, policy->counters_name, WF_INT32, sightings->counters,
                   WF_PARTITIONS * sightings->partition_bytes));
    return restore(policy, saved, policy->added_name, WF_INT64, sightings->added,
                   sizeof sightings->added);
}

// A stamp is the low 32 bits of a time. Rows that were saved without one count as just updated.
static wf_error *add_stamp(wf_rows *rows, const char *part, int64_t now, size_t *offset) {
    wf_plane plane = {.dtype = WF_INT32, .width = 1};
    uint32_t stamp = (uint32_t)now;
    memcpy(&plane.initial, &stamp, sizeof stamp);
    return wf_rows_add_plane(rows, part, plane, offset);
}

wf_error *wf_policy_open(wf_table_policy *policy, const wf_table_rules *rules, wf_rows *rows,
                         const wf_environment *env, const wf_tensor_file *saved) {
    *policy = (wf_table_policy){.rules = rules, .rows = rows};
    WF_TRY(wf_arena_format(&rows->memory, &policy->clock_name, "%s:clock", rows->name));
    WF_TRY(
        restore(policy, saved, policy->clock_name, WF_INT64, &policy->clock, sizeof policy->clock));
    if (rules->expire_steps || rules->max_bytes)
        WF_TRY(add_stamp(rows, "last_step", policy->clock.steps - 1, &policy->step_at));
    if (rules->expire_periods)
        WF_TRY(add_stamp(rows, "last_period", policy->clock.periods, &policy->period_at));
    WF_TRY(wf_rows_open(rows, env, saved));
    if (rules->max_bytes)
        WF_TRY(set_cap(policy));
    return rules->admit_count > 1 && !env->read_only ? open_sightings(policy, saved) : NULL;
}

void wf_policy_free(wf_table_policy *policy) {
    wf_sightings_free(&policy->sightings);
    wf_buffer_free(&policy->doomed);
}

static wf_error *save_part(wf_tensor_writer *writer, const char *name, wf_dtype dtype,
                           const void *data, size_t bytes) {
    wf_type type = vector_type(dtype, bytes);
    return wf_tensor_writer_add_part(writer, name, &type, NULL, data, 0);
}

wf_error *wf_policy_save(const wf_table_policy *policy, wf_tensor_writer *writer) {
    const wf_sightings *sightings = &policy->sightings;
    const wf_type clock = vector_type(WF_INT64, sizeof policy->clock);
    if (!wf_rules_are_plain(policy->rules))
        WF_TRY(wf_tensor_writer_add(writer, policy->clock_name, &clock, NULL, &policy->clock, 0));
    if (!sightings->counters)
        return NULL;
    WF_TRY(save_part(writer, policy->counters_name, WF_INT32, sightings->counters,
                     WF_PARTITIONS * sightings->partition_bytes));
    return save_part(writer, policy->added_name, WF_INT64, sightings->added,
                     sizeof sightings->added);
}

// ---- Admission

bool wf_policy_admits(const wf_table_policy *policy, uint64_t id) {
    const wf_table_rules *rules = policy->rules;
    // The complement keeps these draws apart from those that initialize the row.
    uint64_t draw =
        wf_random(wf_random(~policy->rows->random_key, id), (uint64_t)policy->clock.steps);
    return (float)(draw >> 40) * 0x1p-24F < rules->admit_probability &&
           (rules->admit_count <= 1 ||
            wf_sightings_count(&policy->sightings, id) + 1 >= rules->admit_count);
}

void wf_policy_refuse(wf_table_policy *policy, uint64_t id) {
    if (policy->sightings.counters)
        wf_sightings_add(&policy->sightings, id);
}

// ---- Removal

static void stamp_rows(float *const *rows, size_t count, size_t at, int64_t now) {
    uint32_t stamp = (uint32_t)now;
    for (size_t i = 0; at && i < count; i++)
        memcpy(rows[i] + at, &stamp, sizeof stamp);
}

void wf_policy_stamp(const wf_table_policy *policy, float *const *rows, size_t count) {
    stamp_rows(rows, count, policy->step_at, policy->clock.steps);
    stamp_rows(rows, count, policy->period_at, policy->clock.periods);
}

void wf_policy_stamp_between_steps(const wf_table_policy *policy, float *const *rows,
                                   size_t count) {
    stamp_rows(rows, count, policy->step_at, policy->clock.steps - 1);
    stamp_rows(rows, count, policy->period_at, policy->clock.periods);
}

wf_error *wf_policy_reserve(wf_table_policy *policy, size_t more) {
    size_t rows = policy->rows->table.size + more;
    return removes_rows(policy->rules) ? wf_buffer_reserve(&policy->doomed, rows, sizeof(uint32_t))
                                       : NULL;
}

typedef struct {
    const wf_table *table;
    size_t at;
    uint32_t now;
    uint32_t *ages;
} age_job;

static void find_ages(void *context, size_t begin, size_t end) {
    const age_job *job = context;
    for (size_t r = begin; r < end; r++) {
        uint32_t stamp = 0;
        memcpy(&stamp, wf_table_row(job->table, r) + job->at, sizeof stamp);
        job->ages[r] = job->now - stamp;
    }
}

static uint32_t *list_ages(const wf_table_policy *policy, size_t at, int64_t now,
                           wf_workers *workers) {
    age_job job = {&policy->rows->table, at, (uint32_t)now, policy->doomed.data};
    wf_parallel_for(workers, job.table->size, wf_grain(1), find_ages, &job);
    return job.ages;
}

// The oldest rows: all that are older than `age`, and the first `ties` of those just that old.
typedef struct {
    uint32_t age;
    size_t ties;
} cutoff;

// A radix selection, from the highest byte in which the ages are not all 0.
static cutoff find_oldest(const uint32_t *ages, size_t count, size_t wanted) {
    uint32_t all_bits = 1;
    for (size_t r = 0; r < count; r++)
        all_bits |= ages[r];
    uint64_t prefix = 0;
    for (int shift = (31 - __builtin_clz(all_bits)) / 8 * 8; shift >= 0; shift -= 8) {
        size_t counts[256] = {0};
        for (size_t r = 0; r < count; r++)
            counts[(ages[r] >> shift) & 0xFF] += (uint64_t)ages[r] >> (shift + 8) == prefix;
        size_t digit = WF_COUNT(counts) - 1;
        for (; digit > 0 && counts[digit] < wanted; digit--)
            wanted -= counts[digit];
        prefix = prefix << 8 | digit;
    }
    return (cutoff){(uint32_t)prefix, wanted};
}

static void remove_oldest(wf_table_policy *policy, bool expires, wf_workers *workers) {
    wf_table *table = &policy->rows->table;
    uint32_t *ages = list_ages(policy, policy->step_at, policy->clock.steps, workers);
    cutoff oldest = {UINT32_MAX, 0};
    if (policy->most_rows && table->size > policy->most_rows)
        oldest = find_oldest(ages, table->size,
                             table->size - policy->most_rows + policy->most_rows / EVICTED_SHARE);
    if (expires && oldest.age >= policy->rules->expire_steps)
        oldest = (cutoff){(uint32_t)policy->rules->expire_steps - 1, 0};
    for (size_t r = 0; r < table->size; r++) {
        bool loses_tie = ages[r] == oldest.age && oldest.ties > 0;
        oldest.ties -= loses_tie;
        ages[r] = ages[r] > oldest.age || loses_tie;
    }
    wf_table_remove(table, ages, workers);
}

bool wf_policy_end_step(wf_table_policy *policy, wf_workers *workers) {
    const wf_table_rules *rules = policy->rules;
    int64_t done = policy->clock.steps + 1;
    bool expires = rules->expire_steps && done % rules->expire_every == 0;
    if (expires || (policy->most_rows && policy->rows->table.size > policy->most_rows))
        remove_oldest(policy, expires, workers);
    policy->clock.steps = done;
    return rules->period_steps && done % rules->period_steps == 0;
}

uint32_t *wf_policy_end_period(wf_table_policy *policy) {
    uint32_t *ages = list_ages(policy, policy->period_at, ++policy->clock.periods, NULL);
    for (size_t r = 0; r < policy->rows->table.size; r++)
        ages[r] = ages[r] > policy->rules->expire_periods;
    return ages;
}
