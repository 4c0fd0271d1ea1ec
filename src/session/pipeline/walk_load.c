#include "session/pipeline/walk_load.h"

#include "base/clock.h"
#include "session/system/cpu_quota.h"

void walk_load_rest(struct walk_load *load)
{
    load->idle_since = load->idle_since ?: clock_now_ns();
}

void walk_load_resume(struct walk_load *load)
{
    if (load->idle_since)
        load->idle += clock_now_ns() - EXCHANGE(load->idle_since, 0);
}

size_t walk_load_review(struct walk_load *load, uint64_t cpu_clock, uint64_t walk_clock,
                        size_t workers)
{
    enum {
        WALKING_SHARE = 4 /* one part in this many is worth sharing */
    };
    uint64_t cpu = cpu_clock - MIN(load->cpu_clock, cpu_clock), idle = EXCHANGE(load->idle, 0);
    load->cpu_clock = cpu_clock;
    load->cpu += cpu;
    load->walking += MIN(walk_clock - load->walk_clock, cpu);
    load->walk_clock = walk_clock;
    /* One long stretch, such as the first reading of a large program's tables, is no load. */
    load->backlog = MIN(load->backlog + cpu, load->backlog + idle + load->patience / 2);
    load->backlog -= MIN(idle, load->backlog);
    if (load->backlog && load->backlog < load->patience)
        return workers;
    bool needs_more = load->backlog && load->walking * WALKING_SHARE >= load->cpu;
    load->backlog = load->cpu = load->walking = 0;
    if (!needs_more)
        return workers;
    load->cpus = load->cpus ?: cpu_quota_own_cpus();
    return MAX(MIN(2 * workers + 1, load->cpus - 1), workers);
}
