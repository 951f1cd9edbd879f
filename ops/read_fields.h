// What a read node lowers to when it is fed raw fields.
#ifndef WF_OPS_READ_FIELDS_H
#define WF_OPS_READ_FIELDS_H

#include "graph/builder.h"
#include "io/format.h"

// Sets the needed ones among `outputs`. `fields` is from wf_builder_fields.
void wf_lower_fields(wf_builder *builder, const wf_node *reader, const wf_schema *schema,
                     const wf_fed_field *fields, wf_port *outputs);

#endif
