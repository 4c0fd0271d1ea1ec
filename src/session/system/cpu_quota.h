/* Follows the CPU quotas on a thread's cgroup and on those above it, and the time for which they
 * throttled it. A zeroed value is ready for use. */
#pragma once

#include <sys/types.h>

#include "base/vec.h"
#include "session/system/cgroup.h"

struct cpu_quota {
    struct cgroup_folder folder;
    VEC(uint64_t) counters; /* each level's throttled time at the last reading, innermost first */

    uint64_t throttled_ns; /* summed over CPUs, since the first reading in each cgroup */
    /* The quota that last throttled, or else the smallest; 0 for none. */
    uint64_t millicpus;
    bool has_throttled; /* in this cgroup */
};

/* Looks up the thread's cgroup anew, or stays with the last one if the thread has ended. */
int cpu_quota_follow(struct cpu_quota *quota, pid_t tid);
/* The same for a given cgroup. */
int cpu_quota_read(struct cpu_quota *quota, const struct cgroup_folder *folder);
void cpu_quota_deinit(struct cpu_quota *quota);

/* How many whole CPUs the calling thread's affinity mask and its quotas give it; at least one. */
size_t cpu_quota_own_cpus(void);
