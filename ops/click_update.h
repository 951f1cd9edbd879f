// The internal op that click_adagrad becomes, for each of its tables.
#ifndef WF_OPS_CLICK_UPDATE_H
#define WF_OPS_CLICK_UPDATE_H

#include "ops/click_table.h"

// `note` is the gradient by the table; see ops/table_gradient.h.
wf_port wf_emit_click_update(wf_builder *builder, const wf_click_rule *rule, wf_port table,
                             wf_port note, wf_port label);

#endif
