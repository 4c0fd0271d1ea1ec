/* Keeps the reader off the CPUs on which the target switches very often. Their records take it a
 * tenth of a CPU to read, and the kernel tends to wake it where they were written, even while
 * another CPU is idle. */
#pragma once

#include <sched.h>
#include <stdint.h>

/* A zeroed one knows of no switches. */
struct hot_cpus {
    uint32_t switches[CPU_SETSIZE]; /* in this window */
    size_t count;                   /* no CPU from this one on has had a switch */
    uint64_t window_start;
    cpu_set_t hot, used; /* in the last window, they had many switches, or any */
};

static inline void hot_cpus_note_switch(struct hot_cpus *cpus, unsigned cpu)
{
    size_t place = cpu % CPU_SETSIZE;
    cpus->switches[place]++;
    if (place >= cpus->count)
        cpus->count = place + 1;
}

/* Call it before each drain. */
void hot_cpus_avoid(struct hot_cpus *cpus, uint64_t now);
