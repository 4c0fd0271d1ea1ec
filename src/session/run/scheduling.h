/* How the thread that drains the rings asks to be scheduled. */
#pragma once

#include <sched.h>

/* Asks that the calling thread preempt a busy target when it wakes (Linux 6.12 and later), since a
 * small ring lasts only a few milliseconds. With the privilege, it also gets most of a contended
 * CPU. Other threads and children keep their priority. */
void scheduling_wake_promptly(void);
/* For a thread that runs for microseconds at a time. With the privilege it preempts every ordinary
 * thread whenever it wakes, and without it most of the time. */
void scheduling_preempt_at_once(void);
/* After that, for a target with so many threads that they could starve this one: takes the lowest
 * nice value, if it has the privilege. */
void scheduling_outweigh_crowd(void);
/* If the calling thread is on one of these CPUs and may use another, moves it there. Its affinity
 * is left as it was. */
void scheduling_step_aside(const cpu_set_t *busy);
