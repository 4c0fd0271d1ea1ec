/* The recent past of a recording that may run for ever. It hands out slices of that past as
 * profiles of their own, and forgets what is no longer wanted, so that memory stays level.
 *
 * A slice begins and ends at a mark: a moment at which the system's statistics were read and the
 * pipeline's counts were noted. Times are in ns since the run began. */
#pragma once

#include "session/pipeline/pipeline_slices.h"
#include "session/record/command_lines.h"
#include "session/source/live.h"
#include "session/system/system_stats.h"

/* A record may be published this long after its timestamp. */
#define PUBLICATION_DELAY NS_PER_MS

struct history;

/* All are borrowed. */
struct history_parts {
    struct live_source *source;
    struct system_stats *system_stats;
    struct command_lines *command_lines;
};

/* `origin` is the run's start, on clock_now_ns(). `slice_length` sets how far apart marks are. */
int history_create(const struct history_parts *parts, uint64_t origin, uint64_t slice_length,
                   struct history **history);
void history_destroy(struct history *history);

/* The recorder calls the first after each drain, and the second once the pipeline has stopped. */
int history_step(struct history *history, uint64_t drained, uint64_t *next);
/* In its place once the target has ended, so that no slice reaches past that end. */
void history_step_without_mark(struct history *history, uint64_t drained);
int history_stop(struct history *history, uint64_t end);

struct live_source *history_source(const struct history *history);
/* Of the latest step, or the run's end once it has stopped. */
uint64_t history_now(const struct history *history);
/* These convert from clock_now_ns() and to it. */
uint64_t history_time_of(const struct history *history, uint64_t on_clock);
uint64_t history_on_clock(const struct history *history, uint64_t time);
/* Lowers `next`, which is on that clock, to the time. */
void history_wake_at(const struct history *history, uint64_t time, uint64_t *next);

/* Returns the first mark from `time` on. If there is none yet, returns 0, and has one made as soon
 * as that time has come. Call it at each step until then. */
uint64_t history_await_mark(struct history *history, uint64_t time, uint64_t *next);
/* The last mark up to `time`, or else the oldest one. */
uint64_t history_mark_before(const struct history *history, uint64_t time);
/* Whether it holds so many rows that some should be forgotten ahead of their time. */
bool history_is_full(const struct history *history);

/* Returns whether the profile has all rows up to this mark, with their names. Call it at each step
 * until it has, and then take the slice in the same step. */
int history_complete(struct history *history, uint64_t mark, uint64_t *next);
/* The range goes from one mark to another. After history_stop, the pipeline must be finished. */
int history_slice(struct history *history, struct slice_range range, struct profile **slice);
/* Forgets what lies before the mark. Samples, stacks and threads may get other ids. */
int history_forget(struct history *history, uint64_t mark);
