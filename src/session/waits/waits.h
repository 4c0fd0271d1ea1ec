/* Follows each thread on and off the CPU by the switch records, and finds stacks for its waits: a
 * sample of the switch where the kernel may be sampled, or else a look at the blocked thread. */
#pragma once

#include "session/pipeline/exits.h"
#include "session/waits/blocked.h"

struct waits;

/* Takes on the tasks that are already there. Call it once switches are recorded. */
int waits_create(const struct wait_parts *parts, const struct wait_options *options,
                 uint64_t origin, struct waits **waits);
void waits_destroy(struct waits *waits);

int waits_task_began(struct waits *waits, const struct task *task, enum run_state state,
                     uint64_t time);
/* Books the thread's time so far, as is needed before it takes another row in the profile. */
int waits_book_task(struct waits *waits, const struct task *task, uint64_t time);
int waits_task_ending(struct waits *waits, const struct task *task, uint64_t time);
/* The task ended at some time before this one, so its time since its last record is not booked. */
void waits_task_vanished(struct waits *waits, const struct task *task, uint64_t time);
/* A process that is still exiting was at work until `time`, so the run did not stand still. */
void waits_excuse_stall(struct waits *waits, uint64_t time);
/* `has_sample` says that the time event already has a row for its time on the CPU. */
int waits_book_exit(struct waits *waits, const struct exit_time *exit, struct call_path path,
                    bool has_sample);

int waits_switch(struct waits *waits, const struct task *task, const struct record *record);
/* `task` is the one that was woken. */
int waits_wakeup(struct waits *waits, const struct task *task, const struct record *record);
/* Any sample shows that the task is on a CPU. */
int waits_take_sample(struct waits *waits, const struct task *task, const struct record *record,
                      bool is_time_event);
/* The stack with which the task is about to leave the CPU. */
void waits_expect(struct waits *waits, const struct task *task, struct call_path path);
/* Instead of that, if the stack lacks frames that a look at the blocked thread will find. It
 * is used only for waits that no look has seen. */
void waits_rely_on_looks(struct waits *waits, const struct task *task, struct call_path path);
void waits_records_lost(struct waits *waits, int cpu);

/* Looks at blocked threads, if it is time. Call it just after a drain. Lowers `next` to when it
 * wants the next call. */
int waits_look(struct waits *waits, uint64_t now, uint64_t *next);
/* Books what is pooled or has lasted long, or `everything`, up to a time until which all records
 * were seen. */
int waits_checkpoint(struct waits *waits, uint64_t time, bool everything);

/* Between these two no task is followed. `origin` is the run's, moved on by the pause. */
int waits_pause(struct waits *waits, uint64_t time);
int waits_resume(struct waits *waits, uint64_t origin, uint64_t time);

/* When a wait last ended without a stack that only a sample was likely to give it, or 0. The brief
 * waits of a thread that does nothing but switch do not count: a few samples describe them all. */
uint64_t waits_last_wanted_sample(const struct waits *waits);
/* The ns so far in which every thread was blocked, with the standstill that lasts at `time`. */
uint64_t waits_standstill(const struct waits *waits, uint64_t time);
const struct wait_ledger *waits_ledger(const struct waits *waits);

/* See stack_table_keep, and the ledger's functions of these names. */
int waits_keep_stacks(struct waits *waits, struct stack_table *table);
void waits_sweep_threads(struct waits *waits, struct thread_sweep *sweep, uint64_t since);
uint64_t waits_running_time(const struct waits *waits);
int waits_finish(const struct waits *waits, struct profile *profile);
