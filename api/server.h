// What a server's calls need of it.
#ifndef WF_API_SERVER_H
#define WF_API_SERVER_H

#include "api/call.h"

// Moves the call to call->newer, which is set. It takes no lock and frees nothing.
void wf_server_move_call(weft_call *call);
void wf_server_forget_call(weft_call *call);

#endif
