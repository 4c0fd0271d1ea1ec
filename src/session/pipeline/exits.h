/* Follows a process from the record of its exit until it is gone. Since Linux 6.16 a process's
 * events end before it frees its memory, which can take seconds, so its CPU clock is polled. */
#pragma once

#include "model/thread_sweep.h"
#include "session/host/host.h"
#include "session/pipeline/task.h"

/* What an exit took, in ns. */
struct exit_time {
    uint32_t thread; /* the row of the process's last thread */
    uint64_t start;
    uint64_t running;
    uint64_t ready; /* running, or waiting for a CPU */
};

typedef int exit_handler(void *context, const struct exit_time *exit);

/* A zeroed one is empty. */
struct exits {
    VEC(struct exiting) processes;
    uint64_t next_poll;
};

void exits_deinit(struct exits *exits);
/* `task` is the last thread of its process. */
int exits_follow(struct exits *exits, const struct task *task, uint64_t time);
/* See thread_sweep_visit. */
void exits_sweep_threads(struct exits *exits, struct thread_sweep *sweep);
/* Polls if that is due, and lowers `next` to when it is due again. Calls `handler` for each exit
 * that is over and took measurable time. With no `next`, it takes every exit to be over. Returns
 * whether an exit has kept a CPU busy, or waited for one, since the last poll. */
int exits_poll(struct exits *exits, const struct host *host, uint64_t now, uint64_t *next,
               exit_handler *handler, void *context);
