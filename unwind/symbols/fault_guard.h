/* Survives the SIGBUS that comes from reading a mapped file which someone has truncated. */
#pragma once

#include "base/error.h"

/* A handler is installed from the first retain to the last release. A SIGBUS from a thread that is
 * not inside fault_guard_run goes to the previous handler. */
void fault_guard_retain(void);
void fault_guard_release(void);

/* Calls work(context) and returns its result. Meanwhile, a page that was truncated away reads as
 * zeros. `has_faulted` is set if that happened or the work failed, and then its results must be
 * discarded. Calls must not be nested. */
int fault_guard_run(int (*work)(void *context), void *context, bool *has_faulted);
