#include "session/pipeline/exits.h"

#include "base/clock.h"

#define POLL_INTERVAL (2 * NS_PER_MS)
#define BLOCKED_POLL_INTERVAL (50 * NS_PER_MS)

struct exiting {
    pid_t pid;
    struct exit_time time; /* between the polls so far */
    uint64_t unseen;       /* ns from the record to the first poll */
    uint64_t polled;       /* 0 before the first poll */
    uint64_t cpu_time;     /* at that poll */
};

void exits_deinit(struct exits *exits)
{
    vec_deinit(&exits->processes);
}

int exits_follow(struct exits *exits, const struct task *task, uint64_t time)
{
    exits->next_poll = 0;
    return vec_push(&exits->processes,
                    (struct exiting){task->pid, .time = {task->thread, .start = time}});
}

void exits_sweep_threads(struct exits *exits, struct thread_sweep *sweep)
{
    vec_each(process, &exits->processes)
        thread_sweep_visit(sweep, &process->time.thread);
}

static enum exit_state poll_process(struct exiting *process, const struct host *host, uint64_t now)
{
    uint64_t cpu_time = process->cpu_time;
    enum exit_state state = host->threads->poll_exit(process->pid, &cpu_time);
    now = MAX(now, process->polled ?: process->time.start);
    if (!process->polled) {
        process->unseen = state == EXIT_READY ? now - process->time.start : 0;
    } else {
        uint64_t used = cpu_time - MIN(cpu_time, process->cpu_time);
        process->time.running += used;
        process->time.ready += state == EXIT_READY ? now - process->polled : used;
    }
    process->polled = now;
    process->cpu_time = cpu_time;
    return state;
}

/* Before the first poll, the process is taken to have had the same share of a CPU as after it. A
 * brief exit that only waited for a CPU must not pass for a long one, so this at most doubles it.
 */
static struct exit_time whole_time(const struct exiting *process)
{
    struct exit_time time = process->time;
    time.ready = MAX(time.ready, time.running);
    double share = (double)time.running / (double)time.ready;
    time.running += MIN((uint64_t)(share * (double)process->unseen), time.running);
    time.ready += process->unseen;
    return time;
}

int exits_poll(struct exits *exits, const struct host *host, uint64_t now, uint64_t *next,
               exit_handler *handler, void *context)
{
    bool is_busy = false;
    if (!next || now >= exits->next_poll) {
        for (size_t i = exits->processes.count; i--;) {
            struct exiting *process = &exits->processes.items[i];
            enum exit_state state = poll_process(process, host, now);
            is_busy |= state == EXIT_READY;
            if (next && state != EXIT_OVER)
                continue;
            if (process->time.running >= NS_PER_MS) {
                struct exit_time time = whole_time(process);
                TRY(handler(context, &time));
            }
            *process = exits->processes.items[--exits->processes.count];
        }
        exits->next_poll = now + (is_busy ? POLL_INTERVAL : BLOCKED_POLL_INTERVAL);
    }
    if (next && exits->processes.count)
        *next = MIN(*next, exits->next_poll);
    return is_busy;
}
