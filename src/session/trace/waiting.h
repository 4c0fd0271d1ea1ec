/* Finds the call in which a thread is blocked, for one that made no record because it was blocked
 * all along. */
#pragma once

#include <sys/types.h>

#include "model/trace/call.h"

/* Fills the id and the arguments; false unless the thread is known to wait in a native call. */
bool waiting_call_read(pid_t tid, struct call *call);
