/* Walks the stack of a thread that is not running, by reading its memory. There is no limit to the
 * depth. The caller has to know that the thread stayed still meanwhile. */
#pragma once

#include "session/stacks.h"

/* Leaves the result in stacks->walk, and in `depth` how many bytes of stack it went through. */
int live_stack_walk(struct stacks *stacks, const struct task *task,
                    const struct registers *registers, size_t *depth);
