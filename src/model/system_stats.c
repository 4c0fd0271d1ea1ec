#include "model/system_stats.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "model/facts.h"

#define SHORTEST_INTERVAL_NS (50 * NS_PER_MS)

/* These names are stored in .ptk files: never change one. */
static const char *const counter_names[READING_COUNT] = {
    [READING_USER_NS] = "target.user_ns",
    [READING_SYSTEM_NS] = "target.system_ns",
    [READING_MAJOR_FAULTS] = "target.major_faults",
    [READING_READ_BYTES] = "target.read_bytes",
    [READING_WRITTEN_BYTES] = "target.written_bytes",
    [READING_READ_CALL_BYTES] = "target.read_call_bytes",
    [READING_WRITE_CALL_BYTES] = "target.write_call_bytes",
    [READING_MACHINE_USER_NS] = "machine.user_ns",
    [READING_MACHINE_SYSTEM_NS] = "machine.system_ns",
    [READING_MACHINE_IDLE_NS] = "machine.idle_ns",
    [READING_MACHINE_IOWAIT_NS] = "machine.iowait_ns",
    [READING_MACHINE_STEAL_NS] = "machine.steal_ns",
    [READING_WAITING_NS] = "cpus.waiting_ns",
    [READING_DISPLACED_NS] = "cpus.displaced_ns",
    [READING_HOLDING_NS] = "cpus.holding_ns",
    [READING_RUNNING_NS] = "cpus.running_ns",
    [READING_STOLEN_NS] = "cpus.stolen_ns",
    [READING_IDLE_NS] = "cpus.idle_ns",
    [READING_OTHERS_NS] = "cpus.others_ns",
    [READING_PROFILER_NS] = "cpus.profiler_ns",
    [READING_THROTTLED_NS] = "cpus.throttled_ns",
    [READING_QUOTA_MILLICPUS] = "cpus.quota_millicpus",
    [READING_USABLE_CPUS] = "cpus.usable",
    [READING_RESIDENT_BYTES] = "target.resident_bytes",
};

static const char *const disk_counter_names[DISK_COUNTER_COUNT] = {
    [DISK_READS] = "disk.reads",
    [DISK_WRITES] = "disk.writes",
    [DISK_READ_BYTES] = "disk.read_bytes",
    [DISK_WRITTEN_BYTES] = "disk.written_bytes",
    [DISK_READ_WAIT_NS] = "disk.read_wait_ns",
    [DISK_WRITE_WAIT_NS] = "disk.write_wait_ns",
    [DISK_BUSY_NS] = "disk.busy_ns",
};

static int add_reading(struct profile *profile, uint64_t time, const char *name,
                       const char *subject, uint64_t value)
{
    struct profile_reading reading = {.time = time, .value = value};
    reading.name = TRY(profile_add_string(profile, name));
    reading.subject = TRY(profile_add_string(profile, subject));
    return vec_push(&profile->readings, reading);
}

int system_stats_add_reading(struct profile *profile, uint64_t time,
                             enum system_stats_counter counter, uint64_t value)
{
    return add_reading(profile, time, counter_names[counter], NULL, value);
}

int system_stats_add_disk_reading(struct profile *profile, uint64_t time, const char *disk,
                                  enum disk_counter counter, uint64_t value)
{
    return add_reading(profile, time, disk_counter_names[counter], disk, value);
}

static int find_name(const char *name, const char *const *names, int count)
{
    while (count-- && strcmp(name, names[count]) != 0)
        continue;
    return count;
}

bool system_stats_is_level(const char *name)
{
    return find_name(name, counter_names + READING_FIRST_LEVEL,
                     READING_COUNT - READING_FIRST_LEVEL) >= 0;
}

/* Sets `*series` to NULL if the reading is not one of the system's statistics. */
static int find_series(struct system_stats_log *log, struct map *disk_index,
                       const struct profile *profile, const struct profile_reading *reading,
                       struct system_stats_series **series)
{
    const char *name = profile_text(profile, reading->name);
    int counter = reading->subject ? find_name(name, disk_counter_names, DISK_COUNTER_COUNT)
                                   : find_name(name, counter_names, READING_COUNT);
    *series = counter >= 0 && !reading->subject ? &log->series[counter] : NULL;
    if (counter < 0 || !reading->subject)
        return 0;
    int disk = map_get(disk_index, reading->subject, 0);
    if (disk < 0) {
        struct system_stats_disk added = {.name = profile_text(profile, reading->subject)};
        disk = TRY(vec_push(&log->disks, added));
        TRY(map_put(disk_index, reading->subject, 0, disk));
    }
    *series = &log->disks.items[disk].series[counter];
    return 0;
}

static int add_point(struct system_stats_log *log, struct system_stats_series *series,
                     struct system_stats_point point)
{
    bool is_level = false;
    for (size_t level = READING_FIRST_LEVEL; level < READING_COUNT; level++)
        is_level |= series == &log->series[level];
    if (series->count && !is_level)
        point.value = MAX(point.value, vec_last(series)->value);
    TRY(vec_push(series, point));
    log->run.to = point.time;
    if (point.time - *vec_last(&log->moments) >= SHORTEST_INTERVAL_NS)
        TRY(vec_push(&log->moments, point.time));
    return 0;
}

static uint64_t last_value(const struct system_stats_series *series)
{
    return series->count ? vec_last(series)->value : 0;
}

static int compare_disks(const void *left, const void *right)
{
    const struct system_stats_disk *a = left, *b = right;
    int order = COMPARE(last_value(&b->series[DISK_BUSY_NS]), last_value(&a->series[DISK_BUSY_NS]));
    return order ? order : strcmp(a->name, b->name);
}

int system_stats_log_init(struct system_stats_log *log, const struct profile *profile)
{
    *log = (struct system_stats_log){0};
    TRY(vec_push(&log->moments, 0));
    CLEANUP(map_deinit) struct map disk_index = {0};
    vec_each(reading, &profile->readings) {
        struct system_stats_series *series;
        TRY(find_series(log, &disk_index, profile, reading, &series));
        if (series && reading->time >= log->run.to)
            TRY(add_point(log, series, (struct system_stats_point){reading->time, reading->value}));
    }
    /* Merge a short last interval into the one before it. */
    if (log->moments.count > 1)
        log->moments.count--;
    if (log->run.to)
        TRY(vec_push(&log->moments, log->run.to));
    vec_sort(&log->disks, compare_disks);
    return 0;
}

void system_stats_log_deinit(struct system_stats_log *log)
{
    for (size_t i = 0; i < READING_COUNT; i++)
        vec_deinit(&log->series[i]);
    vec_each(disk, &log->disks)
        for (size_t i = 0; i < DISK_COUNTER_COUNT; i++)
            vec_deinit(&disk->series[i]);
    vec_deinit(&log->disks);
    vec_deinit(&log->moments);
}

size_t system_stats_interval_count(const struct system_stats_log *log, size_t most)
{
    return MIN(log->moments.count - 1, most);
}

/* Readings get less frequent as a run goes on, so the array is searched for the reading nearest to
 * each edge. */
static uint64_t interval_edge(const struct system_stats_log *log, size_t count, size_t edge)
{
    const uint64_t *moments = log->moments.items;
    size_t last = log->moments.count - 1, index = 0;
    if (count == last || edge == count)
        return moments[count == last ? edge : last];
    for (size_t step = 1; step <= edge; step++) {
        uint64_t wanted = log->run.to / count * step;
        for (index++; index < last - (count - step); index++)
            if (moments[index] + (moments[index + 1] - moments[index]) / 2 >= wanted)
                break;
    }
    return moments[index];
}

struct time_range system_stats_interval(const struct system_stats_log *log, size_t most,
                                        size_t index)
{
    size_t count = system_stats_interval_count(log, most);
    return (struct time_range){interval_edge(log, count, index),
                               interval_edge(log, count, index + 1)};
}

static size_t count_until(const struct system_stats_series *series, uint64_t time)
{
    size_t low = 0, high = time ? series->count : 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (series->items[middle].time <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Returns the last point at or before `time`. Every series starts with an implicit zero. */
static struct system_stats_point point_at(const struct system_stats_series *series, uint64_t time)
{
    size_t count = count_until(series, time);
    return count ? series->items[count - 1] : (struct system_stats_point){0};
}

double system_stats_change(const struct system_stats_log *log, enum system_stats_counter counter,
                           struct time_range range)
{
    struct system_stats_point first = point_at(&log->series[counter], range.from);
    struct system_stats_point last = point_at(&log->series[counter], range.to);
    bool is_known = range.to > range.from && first.time == range.from && last.time == range.to;
    return is_known ? (double)(last.value - first.value) : NAN;
}

uint64_t system_stats_disk_change(const struct system_stats_disk *disk, enum disk_counter counter,
                                  struct time_range range)
{
    const struct system_stats_series *series = &disk->series[counter];
    return point_at(series, range.to).value - point_at(series, range.from).value;
}

double system_stats_peak(const struct system_stats_log *log, enum system_stats_counter level,
                         struct time_range range)
{
    const struct system_stats_series *series = &log->series[level];
    double peak = NAN;
    for (size_t i = count_until(series, range.from), end = count_until(series, range.to); i < end;
         i++)
        peak = fmax(peak, (double)series->items[i].value);
    return peak;
}

/* Boyer and Moore's majority vote. */
double system_stats_usual(const struct system_stats_log *log, enum system_stats_counter level,
                          struct time_range range)
{
    const struct system_stats_series *series = &log->series[level];
    double usual = NAN;
    int lead = 0;
    for (size_t i = count_until(series, range.from), end = count_until(series, range.to); i < end;
         i++) {
        if (!lead)
            usual = (double)series->items[i].value;
        lead += usual == (double)series->items[i].value ? 1 : -1;
    }
    return usual;
}

static double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : NAN;
}

struct system_stats_rates system_stats_rates(const struct system_stats_log *log,
                                             struct time_range range)
{
    double change[READING_MACHINE_END], all_cpus = 0;
    for (enum system_stats_counter counter = 0; counter < READING_MACHINE_END; counter++) {
        change[counter] = system_stats_change(log, counter, range);
        all_cpus += counter >= READING_TARGET_COUNT ? change[counter] : 0;
    }
    double ns = (double)(range.to - range.from), seconds = ns / NS_PER_S;
    if (range.to - range.from < SHORTEST_INTERVAL_NS)
        ns = all_cpus = 0;
    return (struct system_stats_rates){
        .user = ratio(change[READING_USER_NS], ns),
        .system = ratio(change[READING_SYSTEM_NS], ns),
        .machine_user = ratio(change[READING_MACHINE_USER_NS], all_cpus),
        .machine_system = ratio(change[READING_MACHINE_SYSTEM_NS], all_cpus),
        .idle = ratio(change[READING_MACHINE_IDLE_NS], all_cpus),
        .iowait = ratio(change[READING_MACHINE_IOWAIT_NS], all_cpus),
        .steal = ratio(change[READING_MACHINE_STEAL_NS], all_cpus),
        .read_bytes = ratio(change[READING_READ_BYTES], seconds),
        .written_bytes = ratio(change[READING_WRITTEN_BYTES], seconds),
        .major_faults = ratio(change[READING_MAJOR_FAULTS], seconds),
        .resident_bytes = system_stats_peak(log, READING_RESIDENT_BYTES, range),
    };
}

struct disk_rates system_stats_disk_rates(const struct system_stats_disk *disk,
                                          struct time_range range)
{
    double change[DISK_COUNTER_COUNT];
    for (enum disk_counter counter = 0; counter < DISK_COUNTER_COUNT; counter++)
        change[counter] = (double)system_stats_disk_change(disk, counter, range);
    double ns = (double)(range.to - range.from), seconds = ns / NS_PER_S;
    return (struct disk_rates){
        .reads = ratio(change[DISK_READS], seconds),
        .writes = ratio(change[DISK_WRITES], seconds),
        .read_bytes = ratio(change[DISK_READ_BYTES], seconds),
        .written_bytes = ratio(change[DISK_WRITTEN_BYTES], seconds),
        .wait_ns = ratio(change[DISK_READ_WAIT_NS] + change[DISK_WRITE_WAIT_NS],
                         change[DISK_READS] + change[DISK_WRITES]),
        .read_wait_ns = ratio(change[DISK_READ_WAIT_NS], change[DISK_READS]),
        .write_wait_ns = ratio(change[DISK_WRITE_WAIT_NS], change[DISK_WRITES]),
        /* The kernel counts busy time in whole ticks, so it can exceed the interval. */
        .utilisation = ratio(MIN(change[DISK_BUSY_NS], ns), ns),
    };
}

const char *system_stats_next_traced_disk(const struct profile *profile, size_t *cursor)
{
    while (*cursor < profile->facts.count) {
        const struct profile_fact *fact = &profile->facts.items[(*cursor)++];
        if (fact->subject && strcmp(profile_text(profile, fact->name), FACT_DISK_LATENCY) == 0)
            return profile_text(profile, fact->subject);
    }
    return NULL;
}

bool system_stats_has_latencies(const struct profile *profile, uint64_t *lost)
{
    uint64_t expected, found = 0;
    for (size_t cursor = 0; system_stats_next_traced_disk(profile, &cursor);)
        found++;
    return fact_number(profile, FACT_TRACED_DISKS, NULL, &expected) && found == expected &&
           fact_number(profile, FACT_LOST_BLOCK_RECORDS, NULL, lost);
}
