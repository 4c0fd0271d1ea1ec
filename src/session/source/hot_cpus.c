#include "session/source/hot_cpus.h"

#include "base/clock.h"
#include "base/common.h"
#include "session/run/scheduling.h"

#define WINDOW (10 * NS_PER_MS)

enum {
    HOT_PER_S = 30000
};

void hot_cpus_avoid(struct hot_cpus *cpus, uint64_t now)
{
    uint64_t span = now - cpus->window_start;
    if (span >= WINDOW) {
        cpus->window_start = now;
        CPU_ZERO(&cpus->hot);
        CPU_ZERO(&cpus->used);
        uint64_t many = span / (NS_PER_S / HOT_PER_S);
        for (size_t cpu = 0; cpu < cpus->count; cpu++) {
            uint32_t switches = EXCHANGE(cpus->switches[cpu], 0);
            if (switches)
                CPU_SET(cpu, &cpus->used);
            if (switches > many)
                CPU_SET(cpu, &cpus->hot);
        }
    }
    scheduling_step_aside(&cpus->hot);
}
