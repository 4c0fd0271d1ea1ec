#include "session/source/thinning.h"

#include "base/clock.h"

/* A sample costs the target and the reader a few microseconds each. */
enum {
    TOO_FAST_PER_S = 30000,
    SLOW_ENOUGH_PER_S = 20000,
    WINDOW_SWITCHES = 300,
    FRUGAL_PER_S = 200,
};
#define WINDOW (10 * NS_PER_MS)
#define FRUGAL_WINDOW (2 * NS_PER_S)
#define BURST (300 * NS_PER_US)
#define PAUSE (10 * NS_PER_MS)
/* While all waits are brief, a burst takes many samples of each thread, so bursts are shorter and
 * further apart. The pause stays well below the time for which a pool of waits waits for a stack.
 */
#define SPARSE_BURST (150 * NS_PER_US)
#define SPARSE_PAUSE (40 * NS_PER_MS)
#define SPARSE_AFTER NS_PER_S
/* Starting and stopping the events of many threads takes time too: at most one part in this many.
 */
#define PAUSE_PER_COST 100

/* `cpus` is NULL for all. */
static void pause_samples(struct thinning *thinning, struct sampler *sampler, const cpu_set_t *cpus)
{
    uint64_t before = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    sampler_set_enabled_on(sampler, CHANNEL_WAIT_STACKS, cpus, false);
    uint64_t cost = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before;
    /* One slow command, as when the hypervisor held up a CPU, says nothing about the next. */
    uint64_t usual_cost = MIN(cost, thinning->last_cost);
    thinning->last_cost = cost;
    uint64_t pause = thinning->is_sparse ? SPARSE_PAUSE : PAUSE;
    thinning->next_burst = clock_now_ns() + MAX(pause, usual_cost * PAUSE_PER_COST);
}

static void set_thin(struct thinning *thinning, struct sampler *sampler, bool is_thin)
{
    if (EXCHANGE(thinning->is_thin, is_thin) == is_thin)
        return;
    if (is_thin)
        pause_samples(thinning, sampler, NULL);
    else
        sampler_set_enabled(sampler, CHANNEL_WAIT_STACKS, true);
}

/* The burst is waited out here. A round of draining before its end would make it several times as
 * long. */
static void take_burst(struct thinning *thinning, struct sampler *sampler,
                       const cpu_set_t *used_cpus)
{
    const cpu_set_t *cpus = thinning->is_sparse ? used_cpus : NULL;
    sampler_set_enabled_on(sampler, CHANNEL_WAIT_STACKS, cpus, true);
    nanosleep(&(struct timespec){.tv_nsec = thinning->is_sparse ? SPARSE_BURST : BURST}, NULL);
    pause_samples(thinning, sampler, cpus);
}

static void update_frugally(struct thinning *thinning, struct sampler *sampler, uint64_t count,
                            uint64_t now)
{
    set_thin(thinning, sampler,
             count * NS_PER_S / (now - thinning->window_start) >
                 (thinning->is_thin ? FRUGAL_PER_S / 2 : FRUGAL_PER_S));
    thinning->window_start = now;
    thinning->window_switches += count;
}

void thinning_update(struct thinning *thinning, struct sampler *sampler,
                     const struct switch_load *load, uint64_t now)
{
    uint64_t count = load->switches - thinning->window_switches,
             span = now - thinning->window_start;
    if (thinning->is_frugal) {
        if (span >= FRUGAL_WINDOW || (!thinning->is_thin && count >= FRUGAL_PER_S && span))
            update_frugally(thinning, sampler, count, now);
        return;
    }
    thinning->is_sparse =
        !load->last_wanted_sample || now > load->last_wanted_sample + SPARSE_AFTER;
    if (span >= WINDOW || (count >= WINDOW_SWITCHES && span)) {
        set_thin(thinning, sampler,
                 count * NS_PER_S / span >
                     (thinning->is_thin ? SLOW_ENOUGH_PER_S : TOO_FAST_PER_S));
        thinning->window_start = now;
        thinning->window_switches = load->switches;
    }
    if (thinning->is_thin && now >= thinning->next_burst)
        take_burst(thinning, sampler, load->used_cpus);
}
