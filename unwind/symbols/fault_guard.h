/* Survives the two ways in which libdw can end a process. It needs DWARF mapped to read it lazily,
 * and the kernel answers a read past the end of a file that someone cut short with SIGBUS. And it
 * exits when memory runs out. */
#pragma once

#include "base/error.h"

/* A handler is installed from the first retain to the last release. A SIGBUS from a thread that is
 * not on guard goes to the handler that was there before. */
void fault_guard_retain(void);
void fault_guard_release(void);

/* Calls work(context) on guard, where a page that is gone reads as zeros, and returns its result.
 * `has_faulted` tells whether nothing that it read can be trusted. Guards do not nest. */
int fault_guard_run(int (*work)(void *context), void *context, bool *has_faulted);
/* For dwarf_new_oom_handler: makes the calling thread's fault_guard_run fail for lack of memory. */
__attribute__((noreturn)) void fault_guard_abandon(void);
