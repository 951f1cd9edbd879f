#include "backends/cpu/census.h"

#include <stdlib.h>

wf_error *wf_census_count(wf_census *census, wf_element token) {
    size_t known = census->tokens.keys.count;
    size_t number = 0;
    WF_TRY(WF_GROW(&census->tallies, &census->capacity, known + 1));
    WF_TRY(wf_dictionary_add(&census->tokens, token, &number));
    wf_tally *tally = &census->tallies[number];
    if (number == known)
        *tally = (wf_tally){0};
    tally->count++;
    tally->rows += tally->last_row != census->rows;
    tally->last_row = census->rows;
    return NULL;
}

static int commoner_first(const void *first, const void *second) {
    const wf_tally *a = first;
    const wf_tally *b = second;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    return wf_element_compare(b->token, a->token);
}

void wf_census_rank(wf_census *census) {
    const wf_element_list *tokens = &census->tokens.keys;
    for (size_t i = 0; i < tokens->count; i++)
        census->tallies[i].token = wf_element_list_at(tokens, i);
    if (tokens->count)
        qsort(census->tallies, tokens->count, sizeof *census->tallies, commoner_first);
}

void wf_census_free(wf_census *census) {
    wf_dictionary_free(&census->tokens);
    wf_free(census->tallies);
    *census = (wf_census){.tokens = census->tokens};
}
