// Supplies: records, pass after pass. Some make records, and the others rearrange another's.
#ifndef WF_IO_SUPPLY_H
#define WF_IO_SUPPLY_H

#include "base/text.h"
#include "io/records.h"

// Each kind's struct starts with this.
typedef struct wf_supply wf_supply;
struct wf_supply {
    // Starts a pass, whose records depend on its number alone. It does not block.
    void (*begin)(wf_supply *supply, int64_t pass);
    // Adds records until `list` has `count` or the pass ends, and lines for the user to `notices`.
    wf_error *(*fill)(wf_supply *supply, wf_record_list *list, size_t count, wf_text *notices);
    // The share of the pass that is done, or -1 if that is unknown.
    double (*progress)(const wf_supply *supply);
    // Frees what the struct holds. May be NULL.
    void (*release)(wf_supply *supply);
    wf_supply *inner;     // where its records come from, or NULL
    uint64_t fingerprint; // without an inner supply: of what is known of the data unread
};

// Closes the inner supplies too. What records point to lives until then.
void wf_supply_close(wf_supply *supply);

// The numbers from 0 to below `count`, each a record of one uint64_t.
wf_error *wf_supply_numbers(uint64_t count, wf_supply **supply);

// These put a new supply round `*supply`, which is still for wf_supply_close after a failure.

// Every `count`th record, from the `index`th.
wf_error *wf_supply_shard(wf_supply **supply, uint64_t index, uint64_t count);
// Each record is drawn from the next `size`.
wf_error *wf_supply_shuffle(wf_supply **supply, size_t size, uint64_t key);

typedef struct {
    bool shuffles; // all records, afresh for each pass
    uint64_t key;
    bool keeps_parsed; // records come with a slot for io/parsed_rows.h
} wf_store_options;

// Reads one pass into memory, and serves every pass from there.
wf_error *wf_supply_store(wf_supply **supply, const wf_store_options *options);

// ---- For supplies that take another's records one at a time. A zeroed struct is ready.

typedef struct {
    wf_buffer text, items;
    size_t next, count;
    bool ended;
} wf_puller;

// Begins a pass of `from`.
void wf_puller_begin(wf_puller *puller, wf_supply *from, int64_t pass);
// `*record` is NULL at the end of the pass. It, and its `*bytes`, are valid until the next pull.
wf_error *wf_pull(wf_puller *puller, wf_supply *from, wf_text *notices, const wf_record **record,
                  const char **bytes);
void wf_puller_free(wf_puller *puller);

#endif
