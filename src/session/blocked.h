/* Looks at a blocked thread through /proc, which needs no right to sample the kernel. */
#pragma once

#include "session/stacks.h"

/* Returns whether the thread was found blocked. The result holds only if the thread has not run
 * since before the call, which the caller learns from the switch records. */
int blocked_inspect(struct stacks *stacks, const struct task *task, bool with_kernel_stack,
                    struct call_path *path, enum thread_state *state);
