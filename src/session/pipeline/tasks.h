/* The target's processes and threads, kept up to date from the records. */
#pragma once

#include "model/thread_sweep.h"
#include "session/pipeline/program.h"
#include "session/pipeline/task.h"

/* Told after a task begins, and before it ends or takes another row. Also told before a
 * program changes or ends. */
struct task_observer {
    int (*began)(void *context, const struct task *task, enum run_state state, uint64_t time);
    int (*renaming)(void *context, const struct task *task, uint64_t time);
    int (*ending)(void *context, const struct task *task, uint64_t time);
    int (*process_began)(void *context, pid_t pid);
    void (*program_changing)(void *context, const struct program *program);
    void *context;
};

struct tasks {
    struct profile *profile;
    struct host *host;
    struct images *images;
    struct task_observer observer;
    struct provider_process for_providers; /* what is the same for every process */
    VEC(struct task *) all;
    VEC(struct process *) processes; /* a later process with the same pid takes its place */
    struct map task_index, process_index;
    size_t live_processes, live_threads;
    struct task *first_ended, *last_ended; /* a queue of those that a new thread may take over */
};

void tasks_init(struct tasks *tasks, struct profile *profile, struct host *host,
                struct images *images, struct task_observer observer,
                struct provider_process for_providers);
void tasks_deinit(struct tasks *tasks);

/* The latest thread with this id, which may have ended; or NULL. */
static inline struct task *tasks_find(const struct tasks *tasks, uint32_t tid)
{
    int index = map_get(&tasks->task_index, tid, 0);
    return index < 0 ? NULL : tasks->all.items[index];
}

/* NULL past the last one. */
static inline const struct task *tasks_at(const struct tasks *tasks, size_t index)
{
    return index < tasks->all.count ? tasks->all.items[index] : NULL;
}

static inline size_t tasks_count_processes(const struct tasks *tasks)
{
    return tasks->live_processes;
}

static inline size_t tasks_count_threads(const struct tasks *tasks)
{
    return tasks->live_threads;
}

/* NULL once the task has ended. */
struct program *task_program(const struct task *task);
/* NULL unless the process lives. */
const struct program *tasks_find_program(const struct tasks *tasks, uint32_t pid);

/* Asks the host about a thread that no record announced, and about its process's mappings. `name`
 * is for one that the host does not know, and may be NULL. */
int tasks_discover(struct tasks *tasks, pid_t pid, pid_t tid, const char *name, uint64_t time,
                   struct task **task);

int tasks_fork(struct tasks *tasks, const struct record_task *record, uint64_t time);
int tasks_exit(struct tasks *tasks, const struct record_task *record, uint64_t time);
int tasks_rename(struct tasks *tasks, const struct record_name *record, uint64_t time);
int tasks_map(struct tasks *tasks, const struct record_mapping *record, uint64_t time);

/* After a loss of records. The second asks a live host for the mappings that the process lacks. */
int tasks_end_unreported(struct tasks *tasks, const struct task *task, uint64_t time);
int tasks_add_missing_mappings(struct tasks *tasks, const struct task *task);

/* See thread_sweep_visit. */
void tasks_sweep_threads(struct tasks *tasks, struct thread_sweep *sweep);

/* Ends every task. */
int tasks_finish(struct tasks *tasks, uint64_t time);
