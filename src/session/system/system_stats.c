#include "session/system/system_stats.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/files.h"
#include "session/system/cpu_supply.h"
#include "session/system/disks.h"
#include "session/system/usage.h"

#define SHORTEST_INTERVAL_NS (100 * NS_PER_MS)
#define LONGEST_INTERVAL_NS (10 * NS_PER_S)
#define SLICE_NS (300 * NS_PER_US)
#define STEADY_SLICE_NS (2 * NS_PER_MS)

enum {
    RUN_PER_INTERVAL = 300,  /* an interval grows with the run, and so the rows only slowly */
    INTERVAL_PER_COST = 200, /* readings take at most 0.5% of a CPU */
    STEADY_INTERVAL_PER_COST = 2000, /* or a tenth of that in a run that goes on for ever */
};

struct system_stats {
    struct profile *profile;
    uint64_t origin, due;
    uint64_t shortest, longest; /* between readings; 0 for an interval that grows with the run */
    uint64_t cost;              /* CPU time of the readings that are under way */
    struct usage usage;
    struct disks disks;
    struct cpu_supply supply;
    bool follows_switches;
    char *stat_at_start; /* the text of /proc/stat, or NULL */
    uint64_t latest[READING_COUNT];
};

static bool parse_machine(const char *text, uint64_t values[READING_COUNT])
{
    uint64_t user, nice, system, idle, iowait, irq, softirq, steal;
    if (!text || sscanf(text,
                        "cpu %" SCNu64 " %" SCNu64 " %" SCNu64 " %" SCNu64 " %" SCNu64 " %" SCNu64
                        " %" SCNu64 " %" SCNu64,
                        &user, &nice, &system, &idle, &iowait, &irq, &softirq, &steal) != 8)
        return false;
    uint64_t tick = usage_tick_ns();
    values[READING_MACHINE_USER_NS] = (user + nice) * tick;
    values[READING_MACHINE_SYSTEM_NS] = (system + irq + softirq) * tick;
    values[READING_MACHINE_IDLE_NS] = idle * tick;
    values[READING_MACHINE_IOWAIT_NS] = iowait * tick;
    values[READING_MACHINE_STEAL_NS] = steal * tick;
    return true;
}

int system_stats_start(struct profile *profile, uint64_t origin_ns, struct system_stats **stats)
{
    CLEANUP(cleanup_system_stats) struct system_stats *started = calloc(1, sizeof(*started));
    if (!started)
        return error_no_memory();
    started->profile = profile;
    started->origin = origin_ns;
    started->due = origin_ns + SHORTEST_INTERVAL_NS;
    if (file_read_whole(&started->stat_at_start, "/proc/stat") == -ENOMEM)
        return -ENOMEM;
    usage_init(&started->usage);
    TRY(disks_init(&started->disks, "/proc", "/sys"));
    *stats = TAKE(started);
    return 0;
}

void system_stats_destroy(struct system_stats *stats)
{
    if (!stats)
        return;
    usage_deinit(&stats->usage);
    disks_deinit(&stats->disks);
    cpu_supply_deinit(&stats->supply);
    free(stats->stat_at_start);
    free(stats);
}

int system_stats_watch(struct system_stats *stats, pid_t pid)
{
    return usage_watch(&stats->usage, pid);
}

void system_stats_forget(struct system_stats *stats, pid_t pid)
{
    usage_forget(&stats->usage, pid);
}

int system_stats_follow_switches(struct system_stats *stats, pid_t tid)
{
    if (!stats->stat_at_start || EXCHANGE(stats->follows_switches, true))
        return 0;
    return cpu_supply_start(&stats->supply, stats->stat_at_start, stats->origin, tid);
}

int system_stats_take(struct system_stats *stats, const struct record *record)
{
    return stats->follows_switches ? run_queue_take(&stats->supply.queue, record) : 0;
}

/* The kernel's I/O wait may step back, and the target's sums may lag for one reading. */
static int add_rising(struct system_stats *stats, uint64_t time, enum system_stats_counter counter,
                      int64_t value)
{
    uint64_t *latest = &stats->latest[counter];
    *latest = MAX((int64_t)*latest, value);
    return system_stats_add_reading(stats->profile, time, counter, *latest);
}

static int add_supply(struct system_stats *stats, const char *stat, uint64_t now_ns, uint64_t time)
{
    int64_t values[READING_COUNT];
    if (!stats->follows_switches || !stat ||
        !TRY(cpu_supply_read(&stats->supply, stat, now_ns, values)))
        return 0;
    for (enum system_stats_counter counter = READING_MACHINE_END; counter < READING_SUPPLY_END;
         counter++)
        TRY(counter < READING_FIRST_LEVEL
                ? add_rising(stats, time, counter, values[counter])
                : system_stats_add_reading(stats->profile, time, counter, values[counter]));
    return 0;
}

static int add_readings(struct system_stats *stats, uint64_t now_ns)
{
    uint64_t time = now_ns > stats->origin ? now_ns - stats->origin : 1;
    struct usage_sums sums;
    enum system_stats_counter known = usage_sum(&stats->usage, &sums);
    for (enum system_stats_counter counter = 0; counter < known; counter++)
        TRY(add_rising(stats, time, counter, sums.of[counter]));
    uint64_t resident = usage_resident_bytes(&stats->usage);
    if (resident)
        TRY(system_stats_add_reading(stats->profile, time, READING_RESIDENT_BYTES, resident));

    AUTO_FREE char *stat = NULL;
    if (file_read_whole(&stat, "/proc/stat") == -ENOMEM)
        return -ENOMEM;
    uint64_t machine[READING_COUNT], at_start[READING_COUNT];
    if (parse_machine(stats->stat_at_start, at_start) && parse_machine(stat, machine))
        for (enum system_stats_counter counter = READING_TARGET_COUNT;
             counter < READING_MACHINE_END; counter++)
            TRY(add_rising(stats, time, counter, (int64_t)(machine[counter] - at_start[counter])));
    TRY(add_supply(stats, stat, now_ns, time));
    return disks_add_readings(&stats->disks, stats->profile, time);
}

int system_stats_poll(struct system_stats *stats, uint64_t now_ns)
{
    TRY(usage_end_start(&stats->usage));
    if (now_ns < stats->due)
        return 0;
    uint64_t cpu_before = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    bool is_whole = TRY(
        usage_read(&stats->usage, clock_now_ns() + (stats->shortest ? STEADY_SLICE_NS : SLICE_NS)));
    if (is_whole)
        TRY(add_readings(stats, now_ns));
    stats->cost += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
    if (is_whole && stats->shortest) {
        uint64_t for_cost = EXCHANGE(stats->cost, 0) * STEADY_INTERVAL_PER_COST;
        stats->due = now_ns + MIN(MAX(for_cost, stats->shortest), stats->longest);
    } else if (is_whole) {
        uint64_t for_length = (now_ns - stats->origin) / RUN_PER_INTERVAL;
        uint64_t for_cost = EXCHANGE(stats->cost, 0) * INTERVAL_PER_COST;
        uint64_t wanted = MAX(for_length, for_cost);
        stats->due = now_ns + MIN(MAX(wanted, SHORTEST_INTERVAL_NS), LONGEST_INTERVAL_NS);
    }
    return is_whole;
}

void system_stats_set_interval(struct system_stats *stats, uint64_t shortest, uint64_t longest)
{
    stats->shortest = shortest;
    stats->longest = longest;
}

uint64_t system_stats_ask(struct system_stats *stats, uint64_t latest_ns)
{
    return stats->due = MIN(stats->due, latest_ns);
}

int system_stats_name_file_systems(struct system_stats *stats)
{
    return disks_add_file_systems(&stats->disks, stats->profile);
}

int system_stats_finish(struct system_stats *stats, uint64_t now_ns)
{
    TRY(usage_end_start(&stats->usage));
    TRY(usage_read_final(&stats->usage));
    TRY(add_readings(stats, now_ns));
    return system_stats_name_file_systems(stats);
}
