#include "session/run/scheduling.h"

#include <stdint.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/common.h"

/* The kernel's struct sched_attr, whose header clashes with the C library's. */
struct schedule {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
};

void scheduling_wake_promptly(void)
{
    /* A shorter slice means an earlier deadline. One round of work should fit in it. */
    enum {
        SLICE_NS = 300000,
        NICE_STEP = 10, /* nine tenths of a CPU that it shares with one other thread */
        RESET_ON_FORK = 1,
    };
    /* ptk stat --explain records many runs, and each would lower the nice value further. */
    static _Thread_local int calls;
    if (calls++)
        return;
    struct schedule schedule = {0};
    if (syscall(SYS_sched_getattr, 0, &schedule, sizeof(schedule), 0) < 0 ||
        schedule.policy != SCHED_OTHER)
        return;
    schedule.runtime = SLICE_NS;
    schedule.flags |= RESET_ON_FORK;
    syscall(SYS_sched_setattr, 0, &schedule, 0);
    /* The rest takes a privilege. */
    schedule.nice -= NICE_STEP;
    syscall(SYS_sched_setattr, 0, &schedule, 0);
}

void scheduling_preempt_at_once(void)
{
    enum {
        SHORTEST_SLICE_NS = 100000
    };
    struct schedule schedule = {0};
    if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1}) == 0 ||
        syscall(SYS_sched_getattr, 0, &schedule, sizeof(schedule), 0) < 0)
        return;
    schedule.policy = SCHED_OTHER;
    schedule.runtime = SHORTEST_SLICE_NS;
    syscall(SYS_sched_setattr, 0, &schedule, 0);
}

void scheduling_outweigh_crowd(void)
{
    if (sched_getscheduler(0) == (SCHED_OTHER | SCHED_RESET_ON_FORK))
        setpriority(PRIO_PROCESS, gettid(), PRIO_MIN);
}

void scheduling_step_aside(const cpu_set_t *busy)
{
    cpu_set_t usual, others;
    if (!CPU_ISSET(sched_getcpu(), busy) || sched_getaffinity(0, sizeof(usual), &usual) < 0)
        return;
    CPU_AND(&others, &usual, busy);
    CPU_XOR(&others, &usual, &others);
    if (CPU_COUNT(&others) && sched_setaffinity(0, sizeof(others), &others) == 0)
        sched_setaffinity(0, sizeof(usual), &usual);
}
