/* Finds who ended a wait: from the kernel's record of the wake-up if there is one, and otherwise
 * from what the thread waited on and which threads were running then. It names a waker only if just
 * one thread fits. docs/causes.md has the rules. */
#pragma once

#include "model/thread_sweep.h"
#include "session/waits/links.h"
#include "session/waits/wait_object.h"

/* As in struct profile_sample. A zeroed one is unknown. */
struct wait_end {
    enum wake wake;
    unsigned flags;
    uint32_t waker;
};

/* A stretch of one thread on one CPU. */
struct cpu_run {
    pid_t pid, tid; /* 0 for none */
    uint32_t thread;
    uint64_t start, end; /* `end` is UINT64_MAX while it lasts */
    bool ends_in_exit;
};

struct cpu_history {
    struct cpu_run runs[4]; /* a ring, whose size must be a power of two */
    size_t latest;
};

struct child_exit {
    pid_t parent; /* 0 once a wait has been put down to it */
    uint32_t thread;
    uint64_t time;
};

struct futex_wakeup {
    uint64_t key, time;
    uint32_t waker;
};

/* A zeroed one is ready once `tasks` is set. */
struct wakers {
    const struct tasks *tasks;
    struct links links;
    VEC(struct cpu_history) cpus;
    struct child_exit exits[64]; /* a ring of the latest */
    size_t exit_count;
    struct futex_wakeup futexes[64]; /* the latest of each, by a hash of its process and address */
};

void wakers_deinit(struct wakers *wakers);

/* See thread_sweep_visit. */
void wakers_sweep_threads(struct wakers *wakers, struct thread_sweep *sweep);

/* Tell it of every switch, after asking it about the wait that the switch ends. */
int wakers_note_switch(struct wakers *wakers, const struct task *task, const struct record *record);
void wakers_note_exit(struct wakers *wakers, const struct task *task, uint64_t time);
/* Call it while the thread still waits on the object. Returns enum wait_flag bits. It tries for
 * a list of sockets that is no older than `since`. */
int wakers_note_object(struct wakers *wakers, const struct task *task,
                       const struct wait_object *object, uint64_t since);
/* Whether what that call said may rest on an older list. */
static inline bool wakers_may_be_outdated(const struct wakers *wakers,
                                          const struct wait_object *object, uint64_t since)
{
    return (object->kind == OBJECT_POLL || object->kind == OBJECT_DESCRIPTOR) &&
           wakers->links.read_at < since;
}

/* From a RECORD_WAKEUP of the task. */
int wakers_trace(struct wakers *wakers, const struct task *task, const struct record *record,
                 struct wait_end *end);

struct ended_wait {
    uint64_t since, end;
    uint16_t cpu;                     /* that the thread has got */
    const struct wait_object *object; /* NULL if no look has seen it */
    enum wake known; /* what tracing has shown: WAKE_TIMER, WAKE_TIMER_OR_OUTSIDE or nothing */
};

struct wait_end wakers_infer(struct wakers *wakers, const struct task *task,
                             const struct ended_wait *wait);
