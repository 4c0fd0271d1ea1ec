#include "session/waits/wakers.h"

#include "base/clock.h"

/* A thread usually gets an idle CPU within this time after its wake-up. */
#define WAKEUP_LATENCY (250 * NS_PER_US)
/* A thread that last ran longer ago than this is not taken for the waker. */
#define LONGEST_DELAY (20 * NS_PER_MS)
/* A process frees its memory between the record of its exit and its parent's wake-up. */
#define USUAL_EXIT (100 * NS_PER_MS)
#define STILL_RUNNING UINT64_MAX

void wakers_deinit(struct wakers *wakers)
{
    links_deinit(&wakers->links);
    vec_deinit(&wakers->cpus);
}

void wakers_sweep_threads(struct wakers *wakers, struct thread_sweep *sweep)
{
    vec_each(history, &wakers->cpus)
        for (size_t i = 0; i < COUNT_OF(history->runs); i++)
            thread_sweep_visit(sweep, &history->runs[i].thread);
    for (size_t i = 0; i < COUNT_OF(wakers->exits); i++)
        thread_sweep_visit(sweep, &wakers->exits[i].thread);
    for (size_t i = 0; i < COUNT_OF(wakers->futexes); i++)
        thread_sweep_visit(sweep, &wakers->futexes[i].waker);
}

int wakers_note_switch(struct wakers *wakers, const struct task *task, const struct record *record)
{
    if (record->cpu == RECORD_NO_CPU)
        return 0;
    TRY(vec_extend(&wakers->cpus, (size_t)record->cpu + 1));
    struct cpu_history *history = &wakers->cpus.items[record->cpu];
    struct cpu_run *run = &history->runs[history->latest];
    bool is_in = record->switched == SWITCH_IN;
    if (is_in || run->tid != task->tid) {
        uint64_t free_since = run->end = MIN(run->end, record->time);
        history->latest = (history->latest + 1) % COUNT_OF(history->runs);
        run = &history->runs[history->latest];
        *run = (struct cpu_run){task->pid, task->tid, .start = is_in ? record->time : free_since};
    }
    run->thread = task->thread;
    run->end = is_in ? STILL_RUNNING : record->time;
    return 0;
}

/* The process that created this one, or 0. */
static pid_t parent_of(const struct profile *profile, const struct task *leader)
{
    uint32_t creator = profile->threads.items[leader->first_thread].creator;
    return creator == leader->first_thread ? 0 : (pid_t)profile->threads.items[creator].pid;
}

void wakers_note_exit(struct wakers *wakers, const struct task *task, uint64_t time)
{
    vec_each(history, &wakers->cpus) {
        struct cpu_run *run = &history->runs[history->latest];
        if (run->tid == task->tid && run->end == STILL_RUNNING)
            *run = (struct cpu_run){task->pid, task->tid, task->thread, run->start, time, true};
    }
    const struct task *leader = tasks_find(wakers->tasks, task->pid);
    if (!task_is_alone(task) || !leader)
        return;
    /* The threads that an exit kills end last, so the main thread stands for the process. */
    bool has_lasted = leader->process || time < leader->ended + USUAL_EXIT;
    wakers->exits[wakers->exit_count++ % COUNT_OF(wakers->exits)] =
        (struct child_exit){parent_of(wakers->tasks->profile, leader),
                            has_lasted ? leader->thread : task->thread, time};
}

int wakers_note_object(struct wakers *wakers, const struct task *task,
                       const struct wait_object *object, uint64_t since)
{
    struct links *links = &wakers->links;
    if (object->kind != OBJECT_DESCRIPTOR && object->kind != OBJECT_POLL)
        return object->kind == OBJECT_ACCEPT ? WAIT_FOR_REQUEST : 0;
    bool is_poll = object->kind == OBJECT_POLL;
    TRY(links_refresh(links, wakers->tasks,
                      links->read_at < since ||
                          (!is_poll && !links_endpoint(links, task->pid, object->fd))));
    unsigned traits = links_traits(links, task->pid);
    if (is_poll)
        return traits & TRAIT_SERVES           ? WAIT_FOR_REQUEST
               : traits & TRAIT_TALKS_OUTWARDS ? WAIT_FOR_REPLY
                                               : 0;
    const struct endpoint *endpoint = links_endpoint(links, task->pid, object->fd);
    if (!endpoint || endpoint->kind == ENDPOINT_OTHER || endpoint->kind == ENDPOINT_TIMER)
        return 0;
    return endpoint->kind == ENDPOINT_CONNECTED ? WAIT_FOR_REPLY : WAIT_FOR_REQUEST;
}

int wakers_trace(struct wakers *wakers, const struct task *task, const struct record *record,
                 struct wait_end *end)
{
    enum wakeup_context context = record->wakeup.context;
    *end = (struct wait_end){.wake = context == WAKEUP_IN_HARDIRQ ? WAKE_TIMER : WAKE_OUTSIDE};
    const struct task *waker = tasks_find(wakers->tasks, record->tid);
    if (context == WAKEUP_IN_HARDIRQ || !waker || waker->tid <= 0 || waker == task)
        return 0;
    if (context == WAKEUP_IN_SOFTIRQ) {
        struct links *links = &wakers->links;
        TRY(links_refresh(links, wakers->tasks,
                          !(links_between(links, waker->pid, task->pid) & LINK_SOCKET)));
        if (!(links_between(links, waker->pid, task->pid) & LINK_SOCKET))
            return 0;
    }
    *end = (struct wait_end){context == WAKEUP_IN_THREAD ? WAKE_TRACED : WAKE_INFERRED,
                             waker->process ? 0 : WAIT_FOR_EXIT, waker->thread};
    return 0;
}

/* One search for the thread that ended a wait. */
struct search {
    const struct wakers *wakers;
    const struct task *task;
    const struct wait_object *object;
    uint64_t since, now;
    uint16_t cpu;
    bool only_exits; /* a thread that was still running would have been traced */
};

typedef bool run_filter(const struct search *search, const struct cpu_run *run);

static bool is_any(UNUSED const struct search *search, UNUSED const struct cpu_run *run)
{
    return true;
}

static bool is_sibling(const struct search *search, const struct cpu_run *run)
{
    return run->pid == search->task->pid;
}

static bool holds_other_end(const struct search *search, const struct cpu_run *run)
{
    const struct links *links = &search->wakers->links;
    const struct endpoint *own = links_endpoint(links, search->task->pid, search->object->fd);
    return own && own->peer && links_holds(links, run->pid, own->peer);
}

/* Many programs keep a pipe to themselves for their signals, so that one does not count. */
static bool is_linked(const struct search *search, const struct cpu_run *run)
{
    unsigned links = links_between(&search->wakers->links, search->task->pid, run->pid);
    return is_sibling(search, run) ? links & LINK_SOCKET : links;
}

/* The thread may have been ready for as long as another had its CPU. */
static uint64_t earliest_wakeup(const struct search *search)
{
    uint64_t ready = search->now;
    if (search->cpu < search->wakers->cpus.count) {
        const struct cpu_history *history = &search->wakers->cpus.items[search->cpu];
        const struct cpu_run *before = &history->runs[history->latest];
        if (before->tid && before->end >= search->now - WAKEUP_LATENCY / 10)
            ready = before->start;
    }
    return ready - MIN(WAKEUP_LATENCY, ready);
}

/* The latest run of a fitting thread other than `except` that lasted until `from` or later. */
static const struct cpu_run *latest_run(const struct search *search, run_filter *fits, pid_t except,
                                        uint64_t from)
{
    const struct cpu_run *latest = NULL;
    vec_each(history, &search->wakers->cpus) {
        for (size_t age = 0; age < COUNT_OF(history->runs); age++) {
            const struct cpu_run *run =
                &history->runs[(history->latest - age) % COUNT_OF(history->runs)];
            if (run->end >= MAX(from, search->since) && run->tid && run->tid != search->task->tid &&
                run->tid != except && (!latest || run->end > latest->end) &&
                (run->ends_in_exit || !search->only_exits) && fits(search, run))
                latest = run;
        }
    }
    return latest;
}

static struct wait_end sole_candidate(const struct search *search, run_filter *fits)
{
    const struct cpu_run *run = latest_run(search, fits, 0, search->now - LONGEST_DELAY);
    if (!run)
        return (struct wait_end){0};
    uint64_t from = MIN(earliest_wakeup(search), run->end - WAKEUP_LATENCY);
    if (latest_run(search, fits, run->tid, from))
        return (struct wait_end){0};
    return (struct wait_end){WAKE_INFERRED, run->ends_in_exit ? WAIT_FOR_EXIT : 0, run->thread};
}

/* If the wait turns out to be for a lock, then the only thread that was at work held it. */
static struct wait_end sole_holder(const struct search *search, run_filter *fits, enum wake wake)
{
    struct wait_end found = sole_candidate(search, fits);
    return (struct wait_end){wake, found.wake ? WAIT_HAS_SUSPECT : 0, found.waker};
}

static const struct task *find_sibling(const struct search *search, pid_t tid)
{
    const struct task *task = tid > 0 ? tasks_find(search->wakers->tasks, tid) : NULL;
    return task && task != search->task && task->pid == search->task->pid ? task : NULL;
}

/* Threads that leave one futex in quick succession all run, so only the first has a clear waker.
 * That one held up the others too, if most of their waits lie before its wake-up. */
static struct wait_end share_waker(struct wakers *wakers, const struct search *search,
                                   struct wait_end end)
{
    uint64_t key = hash_mix(search->object->address, search->task->pid);
    struct futex_wakeup *first = &wakers->futexes[key % COUNT_OF(wakers->futexes)];
    bool is_same_burst = first->key == key && search->now < first->time + LONGEST_DELAY &&
                         first->time > search->now - (search->now - search->since) / 2;
    if (!end.wake)
        return is_same_burst ? (struct wait_end){WAKE_INFERRED, 0, first->waker} : end;
    if (!is_same_burst)
        *first = (struct futex_wakeup){key, search->now, end.waker};
    return end;
}

static struct wait_end infer_futex(struct wakers *wakers, const struct search *search)
{
    const struct wait_object *object = search->object;
    const struct task *joined = find_sibling(search, object->joined);
    if (joined && !joined->process)
        return (struct wait_end){WAKE_INFERRED, WAIT_FOR_EXIT, joined->thread};
    bool is_private = joined || object->kind == OBJECT_PRIVATE_FUTEX;
    struct wait_end end = sole_candidate(search, is_private ? is_sibling : is_any);
    end = object->address && !search->only_exits ? share_waker(wakers, search, end) : end;
    const struct task *owner = find_sibling(search, object->mutex_owner);
    /* Only its stack shows that a futex is a mutex, whose owner that word then is. */
    return !end.wake && owner ? (struct wait_end){WAKE_UNKNOWN, WAIT_HAS_SUSPECT, owner->thread}
                              : end;
}

/* The latest exit of a child since `from`, or NULL. */
static struct child_exit *find_exit(struct wakers *wakers, pid_t parent, uint64_t from)
{
    size_t size = COUNT_OF(wakers->exits);
    for (size_t back = 1; back <= MIN(wakers->exit_count, size); back++) {
        struct child_exit *exit = &wakers->exits[(wakers->exit_count - back) % size];
        if (exit->time < from)
            break;
        if (exit->parent == parent)
            return exit;
    }
    return NULL;
}

/* An exit can end only one wait. */
static struct wait_end claim_exit(struct wakers *wakers, pid_t parent, uint64_t from)
{
    struct child_exit *exit = find_exit(wakers, parent, from);
    if (!exit)
        return (struct wait_end){0};
    exit->parent = 0;
    return (struct wait_end){WAKE_INFERRED, WAIT_FOR_EXIT, exit->thread};
}

static struct wait_end infer_poll(struct wakers *wakers, const struct search *search)
{
    pid_t pid = search->task->pid;
    struct wait_end end = {0};
    if (!(links_traits(&wakers->links, pid) & TRAIT_TALKS_OUTWARDS)) {
        end = claim_exit(wakers, pid, MAX(search->since, search->now - USUAL_EXIT));
        end = end.wake ? end : sole_candidate(search, is_linked);
    }
    /* PostgreSQL, for one, waits for its locks in a poll that a signal ends. */
    return end.wake ? end : sole_holder(search, is_any, WAKE_UNKNOWN);
}

static bool is_related(const struct search *search, const struct cpu_run *run)
{
    return is_sibling(search, run) || is_linked(search, run);
}

/* Nothing is known of the call, so the wait's stack must decide later whether a suspect counts. The
 * GIL and a Java monitor are waited for in steps that time out. */
static struct wait_end find_suspect(struct wakers *wakers, struct search search, enum wake wake)
{
    const struct child_exit *child =
        find_exit(wakers, search.task->pid, MAX(search.since, search.now - USUAL_EXIT));
    search.only_exits = true;
    const struct cpu_run *run = latest_run(&search, is_related, 0, search.now - LONGEST_DELAY);
    if (wake != WAKE_TIMER && (child || run))
        return (struct wait_end){wake, WAIT_HAS_SUSPECT | WAIT_FOR_EXIT,
                                 child && (!run || child->time >= run->end) ? child->thread
                                                                            : run->thread};
    search.only_exits = false;
    return sole_holder(&search, is_sibling, wake);
}

static struct wait_end infer_from_object(struct wakers *wakers, const struct search *search)
{
    switch (search->object->kind) {
    case OBJECT_CHILD:
        return claim_exit(wakers, search->task->pid,
                          search->since - MIN(USUAL_EXIT, search->since));
    case OBJECT_SIGNAL:
        return claim_exit(wakers, search->task->pid, search->now - USUAL_EXIT);
    case OBJECT_DESCRIPTOR:
        return sole_candidate(search, holds_other_end);
    case OBJECT_POLL:
        return infer_poll(wakers, search);
    case OBJECT_ACCEPT:
        return (struct wait_end){0};
    default:
        return infer_futex(wakers, search);
    }
}

struct wait_end wakers_infer(struct wakers *wakers, const struct task *task,
                             const struct ended_wait *wait)
{
    const struct wait_object *object = wait->object;
    bool is_not_by_target = wait->known != WAKE_UNKNOWN;
    struct search search = {wakers, task, object, wait->since, wait->end, .cpu = wait->cpu};
    if (!object || object->kind == OBJECT_UNKNOWN || wait->known == WAKE_TIMER)
        return find_suspect(wakers, search, wait->known);
    const struct endpoint *endpoint = object->kind == OBJECT_DESCRIPTOR
                                          ? links_endpoint(&wakers->links, task->pid, object->fd)
                                          : NULL;
    if (object->kind == OBJECT_TIMER || (endpoint && endpoint->kind == ENDPOINT_TIMER))
        return (struct wait_end){.wake = WAKE_TIMER};
    /* The call began its count a moment before the thread left its CPU. */
    if (wait->end + WAKEUP_LATENCY / 5 >= object->deadline)
        return sole_holder(&search, is_sibling, WAKE_TIMER);
    search.only_exits = is_not_by_target;
    struct wait_end end = infer_from_object(wakers, &search);
    return end.wake || !is_not_by_target ? end : (struct wait_end){.wake = WAKE_OUTSIDE};
}
