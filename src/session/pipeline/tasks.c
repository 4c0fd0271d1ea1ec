#include "session/pipeline/tasks.h"

#include <string.h>

#include "base/clock.h"

#define TELL(tasks, news, ...) (tasks)->observer.news((tasks)->observer.context, __VA_ARGS__)

/* Events on a CPU see a thread after its reported end, until it has freed all that it had. */
#define LONGEST_EXIT (10 * NS_PER_S)

struct process {
    pid_t pid;
    uint64_t began;      /* 0 if it existed before */
    size_t thread_count; /* that have not ended */
    struct program program;
    bool has_mapped; /* anything since its latest exec */
    /* If the kernel reported its end in the middle of an exec: when, and its row in the profile. */
    uint64_t dropped_at;
    uint32_t dropped_thread;
};

void tasks_init(struct tasks *tasks, struct profile *profile, struct host *host,
                struct images *images, struct task_observer observer,
                struct provider_process for_providers)
{
    *tasks =
        (struct tasks){profile, host, images, .observer = observer, .for_providers = for_providers};
}

struct program *task_program(const struct task *task)
{
    return task->process ? &task->process->program : NULL;
}

bool task_is_alone(const struct task *task)
{
    return task->process && task->process->thread_count == 1;
}

static struct process *find_process(const struct tasks *tasks, uint32_t pid)
{
    int index = map_get(&tasks->process_index, pid, 0);
    struct process *process = index < 0 ? NULL : tasks->processes.items[index];
    return process && process->thread_count ? process : NULL;
}

const struct program *tasks_find_program(const struct tasks *tasks, uint32_t pid)
{
    const struct process *process = find_process(tasks, pid);
    return process ? &process->program : NULL;
}

static struct program *program_to_change(const struct tasks *tasks, struct process *process)
{
    TELL(tasks, program_changing, &process->program);
    return &process->program;
}

static void queue_ended(struct tasks *tasks, struct task *task)
{
    if (EXCHANGE(task->is_queued, true))
        return;
    *(tasks->first_ended ? &tasks->last_ended->next_ended : &tasks->first_ended) = task;
    tasks->last_ended = task;
}

static int end_task(struct tasks *tasks, struct task *task, uint64_t time)
{
    struct process *process = task->process;
    if (!process)
        return 0;
    TRY(TELL(tasks, ending, task, time));
    task->process = NULL;
    task->ended = time;
    queue_ended(tasks, task);
    tasks->live_threads--;
    if (--process->thread_count)
        return 0;
    tasks->live_processes--;
    return program_end(program_to_change(tasks, process));
}

static int end_threads(struct tasks *tasks, const struct process *process,
                       const struct task *except, uint64_t time)
{
    for (size_t i = 0; i < tasks->all.count && process->thread_count > (except ? 1 : 0); i++)
        if (tasks->all.items[i]->process == process && tasks->all.items[i] != except)
            TRY(end_task(tasks, tasks->all.items[i], time));
    return 0;
}

static const char *thread_name(const struct tasks *tasks, uint32_t thread)
{
    return profile_text(tasks->profile, tasks->profile->threads.items[thread].name);
}

static const char *printable_name(const char *name)
{
    return name[0] ? name : "[unnamed]";
}

static int note_if_dropped(struct tasks *tasks, const struct process *process)
{
    if (!process->dropped_at)
        return 0;
    char message[256];
    snprintf(message, sizeof(message),
             "'%s' and its children were not recorded: the kernel stops measuring a process that "
             "runs a set-user-ID, privileged or unreadable program",
             thread_name(tasks, process->dropped_thread));
    return profile_add_notice(tasks->profile, NOTICE_RUN, message,
                              "run ptk as root ('sudo ptk record', not 'ptk record sudo'); if the "
                              "program changes to another user, use -p or -G");
}

static int begin_process(struct tasks *tasks, pid_t pid, uint64_t time, struct process **process)
{
    int index = map_get(&tasks->process_index, pid, 0);
    if (index < 0) {
        AUTO_FREE struct process *created = calloc(1, sizeof(*created));
        if (!created)
            return error_no_memory();
        index = TRY(vec_push(&tasks->processes, created));
        created = NULL;
        TRY(map_put(&tasks->process_index, pid, 0, index));
    }
    *process = tasks->processes.items[index];
    TRY(end_threads(tasks, *process, NULL, time));
    TRY(note_if_dropped(tasks, *process));
    **process = (struct process){.pid = pid, .began = time};
    tasks->live_processes++;
    return TELL(tasks, process_began, pid);
}

/* A leader that has ended is kept while its process lives, since an exec hands its id on. */
static struct task *find_spare(struct tasks *tasks, uint64_t time)
{
    enum {
        TRIES = 16
    };
    for (size_t left = TRIES; left && tasks->first_ended; left--) {
        struct task *task = tasks->first_ended;
        if (!task->process && time < task->ended + LONGEST_EXIT)
            return NULL;
        tasks->first_ended = TAKE(task->next_ended);
        task->is_queued = false;
        if (task->process)
            continue;
        if (!find_process(tasks, task->tid))
            return task;
        queue_ended(tasks, task);
    }
    return NULL;
}

static int forget_process(struct tasks *tasks, pid_t pid)
{
    int index = map_get(&tasks->process_index, pid, 0);
    if (index < 0)
        return 0;
    struct process **place = &tasks->processes.items[index];
    TRY(note_if_dropped(tasks, *place));
    TRY(map_put(&tasks->process_index, (*vec_last(&tasks->processes))->pid, 0, index));
    map_remove(&tasks->process_index, pid, 0);
    free(*place);
    *place = tasks->processes.items[--tasks->processes.count];
    return 0;
}

static int begin_task(struct tasks *tasks, struct process *process, pid_t tid, const char *name,
                      uint64_t time, struct task **task)
{
    *task = tasks_find(tasks, tid);
    if (!*task && (*task = find_spare(tasks, time))) {
        TRY(forget_process(tasks, (*task)->tid));
        map_remove(&tasks->task_index, (*task)->tid, 0);
        TRY(map_put(&tasks->task_index, tid, 0, (*task)->index));
    }
    if (!*task) {
        AUTO_FREE struct task *created = calloc(1, sizeof(*created));
        if (!created)
            return error_no_memory();
        created->index = TRY(vec_push(&tasks->all, created));
        *task = TAKE(created);
        TRY(map_put(&tasks->task_index, tid, 0, (*task)->index));
    }
    (*task)->pid = process->pid;
    (*task)->tid = tid;
    (*task)->thread = (*task)->first_thread =
        TRY(profile_add_thread(tasks->profile, MAX(process->pid, 0), MAX(tid, 0), name, -1));
    (*task)->process = process;
    process->thread_count++;
    tasks->live_threads++;
    return 0;
}

static struct provider_process for_providers(const struct tasks *tasks,
                                             const struct process *process)
{
    struct provider_process result = tasks->for_providers;
    result.pid = process->pid;
    result.began = process->began;
    return result;
}

struct mapper {
    struct tasks *tasks;
    struct process *process;
};

static int add_mapping(void *context, const struct record_mapping *record)
{
    const struct mapper *mapper = context;
    struct provider_process process = for_providers(mapper->tasks, mapper->process);
    return program_map(program_to_change(mapper->tasks, mapper->process), &process,
                       mapper->tasks->images, record);
}

int tasks_discover(struct tasks *tasks, pid_t pid, pid_t tid, const char *name, uint64_t time,
                   struct task **task)
{
    const struct host_threads *threads = tid > 0 ? tasks->host->threads : NULL;
    /* In a recording, a thread that has yet to show itself on a CPU is not on one. */
    struct host_thread thread = {.state = threads ? RUN_READY : RUN_BLOCKED};
    snprintf(thread.name, sizeof(thread.name), "%s", !tid ? "swapper" : name ?: "[unknown]");
    if (threads)
        threads->describe(tid, &thread);
    struct process *process = find_process(tasks, pid);
    bool is_new = !process;
    if (is_new) {
        TRY(begin_process(tasks, pid, time, &process));
        process->began = 0;
    }
    TRY(begin_task(tasks, process, tid, printable_name(thread.name), time, task));
    if (is_new && threads)
        TRY(threads->each_mapping(tid, add_mapping, &(struct mapper){tasks, process}));
    return TELL(tasks, began, *task, thread.state, time);
}

int tasks_fork(struct tasks *tasks, const struct record_task *record, uint64_t time)
{
    if (record->tid == record->parent_tid)
        return 0;
    struct task *task = tasks_find(tasks, record->tid);
    if (task)
        TRY(end_task(tasks, task, time));
    struct task *parent = tasks_find(tasks, record->parent_tid);
    if (!parent || !parent->process)
        TRY(tasks_discover(tasks, (pid_t)record->parent_pid, (pid_t)record->parent_tid, NULL, time,
                           &parent));
    struct process *process = parent->process;
    if (record->pid != (uint32_t)process->pid) {
        TRY(begin_process(tasks, (pid_t)record->pid, time, &process));
        struct provider_process child = for_providers(tasks, process);
        TRY(program_inherit(&process->program, &child, task_program(parent)));
    }
    uint32_t creator = parent->thread;
    TRY(begin_task(tasks, process, (pid_t)record->tid, thread_name(tasks, creator), time, &task));
    tasks->profile->threads.items[task->thread].creator = creator;
    return TELL(tasks, began, task, RUN_READY, time);
}

int tasks_exit(struct tasks *tasks, const struct record_task *record, uint64_t time)
{
    struct task *task = tasks_find(tasks, record->tid);
    if (!task || !task->process)
        return 0;
    /* At an exec that gains privileges, the kernel removes the task's events before anything is
     * mapped, and reports that as an exit. */
    struct process *process = task->process;
    if (program_is_loading(&process->program) && !process->has_mapped) {
        process->dropped_at = time;
        process->dropped_thread = task->thread;
    }
    return end_task(tasks, task, time);
}

static int set_name(struct tasks *tasks, struct task *task, const char *name, uint64_t time)
{
    struct profile *profile = tasks->profile;
    const struct profile_thread *row = &profile->threads.items[task->thread];
    if (strcmp(profile_text(profile, row->name), name) == 0)
        return 0;
    TRY(TELL(tasks, renaming, task, time));
    task->thread = TRY(profile_add_thread(profile, row->pid, row->tid, name, (int)task->thread));
    return 0;
}

int tasks_rename(struct tasks *tasks, const struct record_name *record, uint64_t time)
{
    const char *name = printable_name(record->name);
    struct task *task = tasks_find(tasks, record->tid);
    if (task && task->process) {
        TRY(set_name(tasks, task, name, time));
    } else if (record->existed) {
        return tasks_discover(tasks, (pid_t)record->pid, (pid_t)record->tid, name, time, &task);
    } else if (record->is_exec) {
        /* The launched command; or a thread that takes over its leader's id by its exec. */
        struct process *process = find_process(tasks, record->pid);
        if (!process)
            TRY(begin_process(tasks, (pid_t)record->pid, time, &process));
        TRY(begin_task(tasks, process, (pid_t)record->tid, name, time, &task));
        TRY(TELL(tasks, began, task, RUN_ON_CPU, time));
    }
    if (!record->is_exec)
        return 0;
    TRY(end_threads(tasks, task->process, task, time));
    task->process->has_mapped = false;
    TRY(program_end(program_to_change(tasks, task->process)));
    program_set_loading(task_program(task), true);
    return 0;
}

/* Events on a CPU or a cgroup go on seeing a process after the kernel has removed its own. */
static int resume_if_dropped(struct tasks *tasks, pid_t pid)
{
    int index = map_get(&tasks->process_index, pid, 0);
    struct process *process = index < 0 ? NULL : tasks->processes.items[index];
    if (!process || !process->dropped_at)
        return 0;
    uint64_t time = EXCHANGE(process->dropped_at, 0);
    const char *name = thread_name(tasks, process->dropped_thread);
    struct task *task;
    TRY(begin_process(tasks, pid, time, &process));
    program_set_loading(&process->program, true);
    TRY(begin_task(tasks, process, pid, name, time, &task));
    return TELL(tasks, began, task, RUN_ON_CPU, time);
}

int tasks_map(struct tasks *tasks, const struct record_mapping *record, uint64_t time)
{
    TRY(resume_if_dropped(tasks, (pid_t)record->pid));
    struct process *process = find_process(tasks, record->pid);
    struct task *leader = tasks_find(tasks, record->pid);
    /* A live host lists a process's mappings when it is first sampled, but a recording's cannot. */
    if (!process && !tasks->host->threads && !(leader && leader->process)) {
        TRY(tasks_discover(tasks, (pid_t)record->pid, (pid_t)record->pid, NULL, time, &leader));
        process = leader->process;
    }
    if (!process)
        return 0;
    process->has_mapped = true;
    return add_mapping(&(struct mapper){tasks, process}, record);
}

int tasks_end_unreported(struct tasks *tasks, const struct task *task, uint64_t time)
{
    return end_task(tasks, tasks->all.items[task->index], time);
}

static int add_if_missing(void *context, const struct record_mapping *record)
{
    const struct space *space = program_space(&((const struct mapper *)context)->process->program);
    bool is_known =
        space_find(space, record->start) && space_find(space, record->start + record->length - 1);
    return is_known ? 0 : add_mapping(context, record);
}

int tasks_add_missing_mappings(struct tasks *tasks, const struct task *task)
{
    return tasks->host->threads->each_mapping(task->tid, add_if_missing,
                                              &(struct mapper){tasks, task->process});
}

void tasks_sweep_threads(struct tasks *tasks, struct thread_sweep *sweep)
{
    vec_each(place, &tasks->all) {
        struct task *task = *place;
        /* Its creator tells whom its exit wakes. The sweep itself renumbers that field. */
        if (!sweep->has_compacted)
            thread_sweep_visit(sweep, &tasks->profile->threads.items[task->first_thread].creator);
        thread_sweep_visit(sweep, &task->thread);
        thread_sweep_visit(sweep, &task->first_thread);
    }
    vec_each(process, &tasks->processes)
        thread_sweep_visit(sweep, &(*process)->dropped_thread);
}

int tasks_finish(struct tasks *tasks, uint64_t time)
{
    vec_each(task, &tasks->all)
        TRY(end_task(tasks, *task, time));
    vec_each(process, &tasks->processes)
        TRY(note_if_dropped(tasks, *process));
    return 0;
}

void tasks_deinit(struct tasks *tasks)
{
    vec_each(task, &tasks->all)
        free(*task);
    vec_each(process, &tasks->processes) {
        program_deinit(&(*process)->program);
        free(*process);
    }
    vec_deinit(&tasks->all);
    vec_deinit(&tasks->processes);
    map_deinit(&tasks->task_index);
    map_deinit(&tasks->process_index);
}
