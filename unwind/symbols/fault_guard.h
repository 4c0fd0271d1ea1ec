/* Survives reading a mapped file that someone cuts short. libdw needs DWARF mapped to read it
 * lazily, and the kernel answers a read past a file's end with SIGBUS. While a thread is on guard,
 * such a page reads as zeros instead; every other SIGBUS goes to the handler that was there before.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* The handler is installed from the first retain to the last release. */
void fault_guard_retain(void);
void fault_guard_release(void);

struct fault_guard {
    sigset_t mask;
};

/* Puts the calling thread on guard. Guards do not nest. */
void fault_guard_enter(struct fault_guard *guard);
/* Returns whether any page was replaced, in which case nothing read meanwhile can be trusted. */
bool fault_guard_leave(struct fault_guard *guard);
