/* What the pipeline shows its consumers: a thread of the target, and a stack. */
#pragma once

#include <sys/types.h>

#include "model/profile.h"
#include "session/runtimes/capture_outcome.h"

/* Only tasks.c changes one. */
struct task {
    pid_t pid, tid;          /* 0 for an idle CPU, and -1 where a record has no id */
    uint32_t index;          /* among the tasks; a later thread may take it over */
    uint32_t thread;         /* its present row in the profile */
    uint32_t first_thread;   /* its first row, which no other thread ever has */
    struct process *process; /* NULL once it has ended */
    uint64_t ended;
    struct task *next_ended;
    bool is_queued;
};

static inline bool task_is_live_thread(const struct task *task)
{
    return task->process && task->tid > 0;
}

/* Whether its process has no other thread. */
bool task_is_alone(const struct task *task);

struct call_path {
    uint32_t stack;
    enum stack_end end;
};
