/* How the thread that drains the rings asks to be scheduled. */
#pragma once

/* Asks that the calling thread preempt a busy target when it wakes, since a small ring lasts only a
 * few milliseconds. Its share of the CPU stays the same; so do threads that exist already. Kernels
 * before 6.12 ignore it. */
void scheduling_wake_promptly(void);
