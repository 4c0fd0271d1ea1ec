/* Statistics about the system during a recording: the target's use of CPU and storage, the
 * machine's CPU time and each disk's activity, as totals and as rates over time. A value that was
 * not measured is NAN.
 *
 * They are stored as the profile's readings, which are counters that start at zero when the run
 * begins, or levels. The target's and the machine's get a row each time they are read. A disk's
 * counters get one only when they change. */
#pragma once

#include "model/view/view.h"

/* Facts whose subject is a disk's name. */
#define FACT_DISK_SCHEDULER "disk_scheduler"     /* text */
#define FACT_DISK_POLLING "disk_polling"         /* 0 or 1: queue/io_poll */
#define FACT_DISK_ROTATES "disk_rotates"         /* 0 or 1, as its driver claims */
#define FACT_DISK_FILE_SYSTEM "disk_file_system" /* text: "ext4, vfat" */
#define FACT_DISK_LATENCY "disk_latency"         /* a histogram of model/latency.h */
#define FACT_DISK_UNMATCHED "disk_unmatched"     /* completions that could not be timed */
#define FACT_DISK_UNFINISHED "disk_unfinished"   /* requests in flight at the end */
/* Facts of a run that traced block requests. */
#define FACT_TRACED_DISKS "traced_disks" /* how many have a histogram */
#define FACT_LOST_BLOCK_RECORDS "lost_block_records"

enum system_stats_counter {
    READING_USER_NS,
    READING_SYSTEM_NS,
    READING_MAJOR_FAULTS,
    READING_READ_BYTES,       /* fetched from storage */
    READING_WRITTEN_BYTES,    /* dirtied or sent to storage */
    READING_READ_CALL_BYTES,  /* through read() and similar calls, including caches and pipes */
    READING_WRITE_CALL_BYTES, /* through write() and similar calls */
    READING_TARGET_COUNT,
    /* Summed over the machine's CPUs. */
    READING_MACHINE_USER_NS = READING_TARGET_COUNT,
    READING_MACHINE_SYSTEM_NS,
    READING_MACHINE_IDLE_NS,
    READING_MACHINE_IOWAIT_NS,
    READING_MACHINE_STEAL_NS,
    READING_MACHINE_END,
    /* The target's threads and the CPUs that they may use. Times are summed over either. */
    READING_WAITING_NS = READING_MACHINE_END, /* ready, without a CPU */
    READING_DISPLACED_NS, /* the part of that which CPUs not held by the target could have served */
    READING_HOLDING_NS,   /* the target on those CPUs while some of its threads waited for them */
    READING_RUNNING_NS,   /* the target on any CPU */
    READING_STOLEN_NS,    /* the part of that which the hypervisor took */
    READING_IDLE_NS,
    READING_OTHERS_NS, /* neither idle, nor the target, nor ptk */
    READING_PROFILER_NS,
    READING_THROTTLED_NS, /* by a quota on the target's cgroup or one above it */
    /* The rest are levels, which may fall. */
    READING_FIRST_LEVEL,
    READING_QUOTA_MILLICPUS = READING_FIRST_LEVEL, /* 0 for none */
    READING_USABLE_CPUS,
    READING_SUPPLY_END,
    READING_RESIDENT_BYTES = READING_SUPPLY_END, /* summed over the target's processes */
    READING_COUNT,
};

enum disk_counter {
    DISK_READS,
    DISK_WRITES,
    DISK_READ_BYTES,
    DISK_WRITTEN_BYTES,
    DISK_READ_WAIT_NS, /* summed over requests, from queueing to completion */
    DISK_WRITE_WAIT_NS,
    DISK_BUSY_NS, /* while at least one request was in flight */
    DISK_COUNTER_COUNT,
};

/* Append a reading. `time` is in ns since the run began. */
int system_stats_add_reading(struct profile *profile, uint64_t time,
                             enum system_stats_counter counter, uint64_t value);
int system_stats_add_disk_reading(struct profile *profile, uint64_t time, const char *disk,
                                  enum disk_counter counter, uint64_t value);

/* Whether the readings of this name may fall, and so are no counter. */
bool system_stats_is_level(const char *name);

struct system_stats_point {
    uint64_t time, value;
};

struct system_stats_series {
    struct system_stats_point *items;
    size_t count, capacity;
};

struct system_stats_disk {
    const char *name;
    struct system_stats_series series[DISK_COUNTER_COUNT];
};

/* A profile's readings, grouped into one series for each counter. It borrows the profile's
 * strings. */
struct system_stats_log {
    struct time_range run; /* from 0 to the last reading; empty if there is none */
    VEC(uint64_t) moments; /* 0, then times of readings that are far enough apart for rates */
    struct system_stats_series series[READING_COUNT];
    VEC(struct system_stats_disk) disks; /* those that were active, the busiest first */
};

/* Deinit is safe on a zeroed log and after a failure. */
int system_stats_log_init(struct system_stats_log *log, const struct profile *profile);
void system_stats_log_deinit(struct system_stats_log *log);

/* Divides the run into at most `most` intervals of similar length; SIZE_MAX gives as many as
 * possible. The `range` of the functions below must be one of these intervals, or log->run. */
size_t system_stats_interval_count(const struct system_stats_log *log, size_t most);
struct time_range system_stats_interval(const struct system_stats_log *log, size_t most,
                                        size_t index);

/* By how much a counter grew. */
double system_stats_change(const struct system_stats_log *log, enum system_stats_counter counter,
                           struct time_range range);
uint64_t system_stats_disk_change(const struct system_stats_disk *disk, enum disk_counter counter,
                                  struct time_range range);

/* Of a level's readings in a range: the highest, and the value that most of them have. If there is
 * no such value, the second gives one of the others. */
double system_stats_peak(const struct system_stats_log *log, enum system_stats_counter level,
                         struct time_range range);
double system_stats_usual(const struct system_stats_log *log, enum system_stats_counter level,
                          struct time_range range);

/* The kernel gives CPU time in ticks, so over less than 50 ms the first two groups are NAN. */
struct system_stats_rates {
    double user, system; /* the target's, in CPUs: 2.0 is two kept busy */
    double machine_user, machine_system, idle, iowait, steal; /* shares of all CPUs, 0 to 1 */
    double read_bytes, written_bytes, major_faults;           /* the target's, per second */
    double resident_bytes;                                    /* the target's peak */
};

struct disk_rates {
    double reads, writes, read_bytes, written_bytes; /* per second */
    double wait_ns, read_wait_ns, write_wait_ns;     /* the mean for a request; NAN without one */
    double utilisation;                              /* 0 to 1 */
};

struct system_stats_rates system_stats_rates(const struct system_stats_log *log,
                                             struct time_range range);
struct disk_rates system_stats_disk_rates(const struct system_stats_disk *disk,
                                          struct time_range range);

/* Whether requests were traced and every histogram is there, which a merge does not preserve. If
 * so, `lost` is the number of block records that were lost. */
bool system_stats_has_latencies(const struct profile *profile, uint64_t *lost);
/* The disks that have a latency histogram, in the order in which they were stored. Start with
 * `*cursor` 0; NULL is the end. */
const char *system_stats_next_traced_disk(const struct profile *profile, size_t *cursor);
