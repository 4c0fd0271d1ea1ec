/* Bounds what sampling every context switch may cost. While switches come too fast, their samples
 * are taken in short bursts only, at times that have nothing to do with what the threads wait for.
 */
#pragma once

#include "pmu/sampling/sampler.h"

/* A zeroed one samples every switch. */
struct thinning {
    bool is_frugal; /* it stops at a far lower rate, and takes no bursts */
    uint64_t window_start, window_switches;
    uint64_t rate;      /* switches a second, in the last window */
    uint64_t last_cost; /* of stopping the events, in ns */
    bool is_thin, paused;
    uint64_t next_burst; /* while it is thin */
};

/* When the next burst begins, or UINT64_MAX. */
static inline uint64_t thinning_next_burst(const struct thinning *thinning)
{
    return thinning->is_thin && !thinning->is_frugal ? thinning->next_burst : UINT64_MAX;
}

/* Call it after each drain, with the number of switches since it was zeroed, and the CPUs that
 * had any of late. */
void thinning_update(struct thinning *thinning, struct sampler *sampler, uint64_t switches,
                     const cpu_set_t *used_cpus, uint64_t now);
