/* Bounds what sampling every context switch may cost. While switches come too fast, their samples
 * are taken in short bursts only, at times that have nothing to do with what the threads wait for.
 */
#pragma once

#include "pmu/sampling/sampler.h"

/* A zeroed one samples every switch. */
struct thinning {
    bool is_frugal; /* it stops at a far lower rate, and takes no bursts */
    uint64_t window_start, window_switches;
    uint64_t last_cost; /* of stopping the events, in ns */
    bool is_thin, is_sparse;
    uint64_t next_burst; /* while it is thin */
};

/* When the next burst begins, or UINT64_MAX. */
static inline uint64_t thinning_next_burst(const struct thinning *thinning)
{
    return thinning->is_thin && !thinning->is_frugal ? thinning->next_burst : UINT64_MAX;
}

struct switch_load {
    uint64_t switches;           /* since the thinning was zeroed */
    uint64_t last_wanted_sample; /* see waits.h */
    const cpu_set_t *used_cpus;  /* those that had switches of late */
};

/* Call it after each drain. */
void thinning_update(struct thinning *thinning, struct sampler *sampler,
                     const struct switch_load *load, uint64_t now);
