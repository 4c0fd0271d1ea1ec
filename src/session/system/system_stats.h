/* Adds to a profile, as the run goes, what pidstat and iostat would have shown: see
 * model/system_stats.h. What cannot be read has no rows, so only a lack of memory is an error.
 * Times are clock_now_ns(). Not thread-safe. */
#pragma once

#include <sys/types.h>

#include "model/profile.h"
#include "pmu/sampling/record.h"

struct system_stats;

/* Counting starts at the call, so make it at `origin_ns`, the time at which the run begins. */
int system_stats_start(struct profile *profile, uint64_t origin_ns, struct system_stats **stats);
void system_stats_destroy(struct system_stats *stats);
DEFINE_CLEANUP(system_stats)

/* A whole process joins the target, or has ended. Those watched before the first poll are read at
 * once: watch a launched command while it is held, for its owner may not open a zombie's counters.
 * Later calls are cheap, and repeats harmless. With nothing watched, the target has no rows. */
int system_stats_watch(struct system_stats *stats, pid_t pid);
void system_stats_forget(struct system_stats *stats, pid_t pid);

/* If the target's context switches are recorded, pass every record to the second of these, for the
 * readings about its CPUs. The first begins those readings; `tid` is any thread of the target. */
int system_stats_follow_switches(struct system_stats *stats, pid_t tid);
int system_stats_take(struct system_stats *stats, const struct record *record);

/* Call it often. It takes readings every 100 ms, and less often in a long or crowded run; a reading
 * of many processes is spread over calls so that each stays short. Returns whether
 * this call completed one, which then has the time `now_ns`. */
int system_stats_poll(struct system_stats *stats, uint64_t now_ns);
/* Keeps readings `shortest` ns apart however long the run is, or up to `longest` if they are
 * costly.
 */
void system_stats_set_interval(struct system_stats *stats, uint64_t shortest, uint64_t longest);
/* Has the next reading begin by `latest_ns`, and returns when it is due. */
uint64_t system_stats_ask(struct system_stats *stats, uint64_t latest_ns);
/* Notes which file systems the active disks hold. The last readings include this. */
int system_stats_name_file_systems(struct system_stats *stats);
/* Takes the last readings. Call it before a launched command is reaped. */
int system_stats_finish(struct system_stats *stats, uint64_t now_ns);
