/* The names of a profile's facts. They are stored in .ptk files: never rename one. */
#pragma once

#include "model/profile.h"

/* The run. Times are in ns. */
#define FACT_TARGET "target"           /* text: a program without its arguments, "pid 12" */
#define FACT_PTK_VERSION "ptk_version" /* text */
#define FACT_MACHINE "machine"         /* text: a JSON object */
#define FACT_CALL_GRAPH "call_graph"   /* text: dwarf, fp, libunwind or none */
#define FACT_STACK_COPY "stack_copy_bytes"
#define FACT_RING_SIZE "ring_bytes"
#define FACT_STARTED "started_unix_ns"
#define FACT_ELAPSED "elapsed_ns"
#define FACT_USER "user_ns"
#define FACT_SYSTEM "system_ns"
#define FACT_EXIT_STATUS "exit_status" /* the command's own, or 128 + signal */

/* A snapshot or a part of a longer run. The other facts are then those of the slice alone. */
#define FACT_SLICE_REASON "slice_reason"    /* text: trigger, signal, end or part */
#define FACT_SLICE_OFFSET "slice_offset_ns" /* from the start of the whole run */
#define FACT_FRUGAL "frugal_wait_ns"        /* to save CPU time, few shorter waits got a stack */

#define FACT_HAS_GO "has_go" /* 1 if a process ran Go code */
/* The modules that hold the frames which ptk has read from a runtime. */
#define MODULE_PATH_JVM "[jvm]"
#define MODULE_PATH_NODE "[javascript]"

/* Health. */
#define FACT_LOST "lost_samples"
#define FACT_LOST_WITH_ROOM "lost_with_room" /* lost although the rings had room */
#define FACT_LOST_RECORDS "lost_records"     /* of mappings and tasks */
#define FACT_LOST_SWITCHES "lost_switches"   /* records of context switches */
#define FACT_THROTTLED "throttled"           /* times that the kernel paused sampling */
#define FACT_THROTTLED_TIME "throttled_ns"
/* If the time event is cycles: how many were counted, and the sum of their samples' periods. */
#define FACT_COUNTED_CYCLES "counted_cycles"
#define FACT_SAMPLED_CYCLES "sampled_cycles"
#define FACT_KERNEL_UNSEEN "kernel_unseen"   /* text: why the kernel was not sampled */
#define FACT_MODULE_PROBLEM "module_problem" /* text: why names are missing; subject: its path */
#define FACT_MODULE_REMEDY "module_remedy"   /* text: what to do about that; same subject */
#define FACT_NO_DESCRIPTORS "no_descriptors" /* text: ptk was at its limit on open files */

#define FACT_UNFOLLOWED                                                                            \
    "unfollowed" /* text: a program at whose exec the kernel dropped the events */

/* Inputs. */
#define FACT_PARTIAL "partial"     /* text: which input was read only in part, and why */
#define FACT_UNCOUNTED "uncounted" /* 1: an input did not say how many samples its weights are */
#define FACT_WEIGHT_SCALE "weight_scale" /* see model/weight_scale.h */
#define FACT_RECORDER "recorder"         /* text: "perf" if that made the recording */
#define FACT_SKIPPED "skipped" /* text: a list of what the input holds that ptk does not use */
#define SKIPPED_PREFIX "the input also holds what ptk does not use: "

/* --deep. */
#define FACT_DEEP_REPLACED "deep_replaced" /* truncated stacks that --deep replaced */
#define FACT_DEEP_MEAN_DELAY "deep_mean_delay_ns"
#define FACT_DEEP_LONGEST_DELAY "deep_longest_delay_ns"

/* Waits. */
#define FACT_ALL_WAITING "all_waiting_ns" /* elapsed time in which every thread was blocked */
#define FACT_WAIT_METHOD "wait_method"    /* text: traced or sampled */
#define FACT_WAKEUPS "wakeups"            /* text: traced or inferred; absent if none were sought */
#define FACT_LAST_PROCESS "last_process"  /* the pid whose exit ended the run, if one did */

/* `subject` may be NULL. Setting a fact to the value that it has adds no row. */
int fact_set_number(struct profile *profile, const char *name, const char *subject,
                    uint64_t number);
int fact_set_text(struct profile *profile, const char *name, const char *subject, const char *text);
/* These two are only for a profile that is not being written to a file. The second drops the rows
 * that a later one has replaced. */
void fact_remove(struct profile *profile, const char *name, const char *subject);
int facts_drop_outdated(struct profile *profile);

/* These return false or NULL if the fact was not measured. */
bool fact_number(const struct profile *profile, const char *name, const char *subject,
                 uint64_t *number);
const char *fact_text(const struct profile *profile, const char *name, const char *subject);

/* False if the weights came from a file that does not say how many samples they are. */
bool profile_counts_samples(const struct profile *profile);

/* Whether the profile has waits, and only a sample of them had their stacks taken. */
bool wait_kinds_are_estimated(const struct profile *profile);
/* Whether the profile has wake-ups, and the kernel did not report them. */
bool wakers_are_inferred(const struct profile *profile);

/* A reader calls this when samples are missing from its file, as from one that was cut short.
 * `message` names the file and the cause; `remedy` may be NULL. Every command then warns, every
 * output says that the profile is partial, and no gate judges it. */
int profile_mark_partial(struct profile *profile, const char *message, const char *remedy);
/* Outputs put this before the message, and readers know their own outputs' mark by it. */
#define PARTIAL_PREFIX "this profile is partial: "
/* The message that the profile was first marked with, or NULL if it is whole. */
const char *profile_why_partial(const struct profile *profile);
