#include "session/waits/waits.h"

#include "model/facts.h"
#include "session/waits/timeline.h"

/* Neither a look nor a disk is faster than this. */
#define SHORTEST_VISIBLE (15 * NS_PER_US)
/* A shorter time from a wake-up until the thread has a CPU stays part of the wait. */
#define SHORTEST_QUEUEING (500 * NS_PER_US)

enum {
    BRIEF_HABIT = 32,  /* waits */
    MANY_THREADS = 64, /* looks keep up with fewer */
};

int waits_create(const struct wait_parts *parts, const struct wait_options *options,
                 uint64_t origin, struct waits **waits)
{
    struct waits *created = *waits = malloc(sizeof(*created));
    if (!created)
        return error_no_memory();
    *created = (struct waits){*parts,
                              .traced = options->has_wait_stacks,
                              .clue_reader.has_wakeups = options->has_wakeups,
                              .clue_reader.wakers.tasks = parts->tasks,
                              .clue_reader.wakers.links.is_frugal = options->frugal_interval,
                              .start_margin = options->start_margin,
                              .has_many_threads = options->frugal_interval,
                              .last_round = origin};
    TRY(wait_ledger_init(&created->ledger, parts->profile, options));
    return waits_resume(created, origin, origin);
}

void waits_destroy(struct waits *waits)
{
    if (!waits)
        return;
    vec_each(timeline, &waits->timelines)
        wait_pools_deinit(&timeline->pools);
    vec_deinit(&waits->timelines);
    walk_deinit(&waits->walk);
    similar_waits_deinit(&waits->similar);
    clue_reader_deinit(&waits->clue_reader);
    wait_ledger_deinit(&waits->ledger);
    free(waits);
}

static bool is_ready(enum phase phase)
{
    return phase == PHASE_RUNNING || phase == PHASE_PREEMPTED;
}

static uint64_t shortest_to_look_for(const struct waits *waits, const struct timeline *timeline)
{
    bool only_long_ones = is_traced(waits, timeline) || timeline->brief_waits > BRIEF_HABIT;
    return only_long_ones ? SHORTEST_WORTH_A_LOOK : SHORTEST_VISIBLE;
}

/* If nearly all of a thread's waits are too brief to see, the few others are such waits that an
 * interrupt has stretched. Eager looks would slow the thread down, and find nothing. */
static void count_brief_waits(struct timeline *timeline, uint64_t length)
{
    timeline->brief_waits = length < SHORTEST_VISIBLE
                                ? MIN(timeline->brief_waits + 1, 4 * BRIEF_HABIT)
                                : timeline->brief_waits / 2;
}

/* While every thread is blocked the whole run stands still. The wait that ends this is to blame,
 * and not a parent's that joins its workers or an idle pool's, since those end only by the others'
 * work. */
static uint64_t take_stall(struct waits *waits, uint64_t time)
{
    if (waits->ready || !waits->alive || time <= waits->stalled_since)
        return 0;
    uint64_t stall = time - EXCHANGE(waits->stalled_since, time);
    waits->all_waiting += stall;
    return stall;
}

static int renew_fallback(struct waits *waits, struct disk_hint *hint, struct call_path path,
                          uint64_t time)
{
    hint->seen = time;
    path.stack = TRY(stack_add_marker(waits->parts.profile, path.stack, INFERRED));
    hint->fallback_stack = (struct wait_stack){path, STATE_WAIT_DISK, .weight = 1};
    return 0;
}

/* Lets a wait that has a stack stand for others, or finds one to stand for it. */
static int share_stack(struct waits *waits, const struct task *task, struct wait *wait)
{
    struct seen_wait *own = &waits->timelines.items[task->index].latest_seen;
    const struct profile *profile = waits->parts.profile;
    if (wait->stack)
        return similar_waits_add(&waits->similar, profile, task, own, wait);
    if (!wait->fallback_stack)
        wait->fallback_stack =
            similar_waits_find(&waits->similar, profile, task, own, wait->length);
    return 0;
}

/* Books the present phase up to `time`. `end` matters only if the thread is blocked. */
static int book_phase(struct waits *waits, const struct task *task, uint64_t time, uint64_t stalled,
                      struct wait_end end)
{
    struct timeline *timeline = &waits->timelines.items[task->index];
    if (time <= timeline->since)
        return 0;
    struct wait wait = {timeline->since, time - timeline->since, stalled,
                        .is_long = timeline->is_long || timeline->uncertain};
    timeline->since = time;
    if (timeline->phase == PHASE_RUNNING && !timeline->uncertain)
        return wait_ledger_add_running(&waits->ledger, task->thread, wait.start, wait.length);
    wait.preempted = timeline->phase == PHASE_PREEMPTED && !timeline->uncertain;
    if (timeline->phase == PHASE_BLOCKED && !timeline->uncertain) {
        wait.end = end;
        wait.end.flags |= clues_flags(&timeline->clues, time);
    }
    if (timeline->has_stack && timeline->look_ended < time && !timeline->uncertain) {
        /* A look finds a short wait with a chance that grows with its length. */
        timeline->stack.weight = MAX(wait.length, timeline->look_ended ? EAGER_INTERVAL : 0);
        wait.stack = &timeline->stack;
        if (!is_traced(waits, timeline) && wait.stack->state == STATE_WAIT_DISK)
            TRY(renew_fallback(waits, &timeline->disk, wait.stack->path, time));
    }
    timeline->disk.waits += timeline->phase == PHASE_BLOCKED;
    if (timeline->disk.holds && timeline->phase == PHASE_BLOCKED)
        wait.fallback_stack = &timeline->disk.fallback_stack;
    if (timeline->native_stack.weight && !timeline->uncertain)
        wait.fallback_stack = &timeline->native_stack;
    if (waits->has_many_threads && timeline->phase == PHASE_BLOCKED && !wait.is_long)
        TRY(share_stack(waits, task, &wait));
    bool was_sampled = wait.stack && !timeline->look_ended;
    if (!wait.preempted && !was_sampled && wait.length >= shortest_to_look_for(waits, timeline) &&
        (wait.length < CALM_INTERVAL || !wait.stack))
        waits->missed += wait.length;
    if (timeline->phase == PHASE_BLOCKED && !wait.stack && timeline->brief_waits <= BRIEF_HABIT &&
        wait.length >= SHORTEST_VISIBLE && wait.length < CALM_INTERVAL)
        waits->last_wanted_sample = time;
    if (!wait.preempted)
        count_brief_waits(timeline, wait.length);
    /* A wait this long is booked alone, and cannot share the stacks of others. */
    if (!wait.stack && wait.length >= CALM_INTERVAL &&
        wait.fallback_stack == &timeline->native_stack)
        wait.stack = wait.fallback_stack;
    return wait_ledger_add_wait(&waits->ledger, task->thread, &timeline->pools, &wait);
}

void timeline_enter_phase(struct waits *waits, struct timeline *timeline, enum phase phase,
                          uint64_t time)
{
    if (waits->ready || !waits->alive)
        waits->stalled_since = time;
    waits->ready += is_ready(phase) - is_ready(timeline->phase);
    waits->alive += (phase != PHASE_ENDED) - (timeline->phase != PHASE_ENDED);
    waits->has_many_threads |= waits->alive >= MANY_THREADS;
    /* A sample of the switch comes just before the switch's own record. */
    timeline->has_stack &= timeline->phase == PHASE_RUNNING && !timeline->uncertain;
    if (timeline->phase != PHASE_RUNNING)
        timeline->native_stack.weight = 0;
    timeline->phase = phase;
    clues_begin(&timeline->clues, time);
    timeline->uncertain = timeline->is_long = false;
    timeline->next_look = time + (is_traced(waits, timeline) ? SHORTEST_WORTH_A_LOOK : 0);
}

int waits_task_began(struct waits *waits, const struct task *task, enum run_state state,
                     uint64_t time)
{
    TRY(vec_extend(&waits->timelines, (size_t)task->index + 1));
    struct timeline *timeline = &waits->timelines.items[task->index];
    timeline->since = MAX(time, waits->origin);
    timeline->cpu = -1;
    timeline->relies_on_looks = false;
    timeline->brief_waits = 0;
    timeline->last_look.place = 0;
    timeline->disk = (struct disk_hint){0};
    timeline->latest_seen = (struct seen_wait){0};
    take_stall(waits, time);
    timeline_enter_phase(waits, timeline,
                         state == RUN_ON_CPU  ? PHASE_RUNNING
                         : state == RUN_READY ? PHASE_PREEMPTED
                                              : PHASE_BLOCKED,
                         time);
    return 0;
}

enum run_state task_state_now(const struct waits *waits, const struct task *task)
{
    const struct host_threads *threads = waits->parts.host->threads;
    struct host_thread thread = {.state = threads ? RUN_READY : RUN_BLOCKED};
    if (threads)
        threads->describe(task->tid, &thread);
    return thread.state;
}

int waits_resume(struct waits *waits, uint64_t origin, uint64_t time)
{
    wait_ledger_set_origin(&waits->ledger, waits->origin = origin);
    const struct task *task;
    for (size_t i = 0; (task = tasks_at(waits->parts.tasks, i)); i++) {
        waits->unsure_until = time + waits->start_margin;
        if (task_is_live_thread(task))
            TRY(waits_task_began(waits, task, task_state_now(waits, task), time));
    }
    return 0;
}

int waits_book_task(struct waits *waits, const struct task *task, uint64_t time)
{
    TRY(book_phase(waits, task, time, 0, (struct wait_end){.wake = WAKE_NOT_YET}));
    return wait_ledger_flush(&waits->ledger, task->thread,
                             &waits->timelines.items[task->index].pools);
}

int waits_task_ending(struct waits *waits, const struct task *task, uint64_t time)
{
    struct timeline *timeline = &waits->timelines.items[task->index];
    take_stall(waits, time);
    TRY(waits_book_task(waits, task, time));
    wakers_note_exit(&waits->clue_reader.wakers, task, time);
    timeline_enter_phase(waits, timeline, PHASE_ENDED, time);
    timeline->has_stack = false;
    wait_pools_deinit(&timeline->pools);
    return 0;
}

void waits_task_vanished(struct waits *waits, const struct task *task, uint64_t time)
{
    waits->timelines.items[task->index].since = time;
}

void waits_excuse_stall(struct waits *waits, uint64_t time)
{
    waits->stalled_since = MAX(waits->stalled_since, time);
}

/* The exit takes a row of its own, so that the thread's samples are not scaled to its time. */
int waits_book_exit(struct waits *waits, const struct exit_time *exit, struct call_path path,
                    bool has_sample)
{
    struct profile *profile = waits->parts.profile;
    const struct profile_thread *last = &profile->threads.items[exit->thread];
    int thread = TRY(profile_add_thread(profile, last->pid, last->tid,
                                        profile_text(profile, last->name), (int)exit->thread));
    struct wait_stack stack = {path, .state = STATE_RUNNING};
    TRY(wait_ledger_add_exit(&waits->ledger, thread,
                             &(struct wait){exit->start, exit->running, .stack = &stack},
                             has_sample));
    struct wait wait = {exit->start + exit->running, exit->ready - exit->running, .preempted = true,
                        .is_long = true, .stack = &stack};
    return wait_ledger_add_wait(&waits->ledger, thread, NULL, &wait);
}

static void note_running(struct waits *waits, const struct task *task)
{
    /* The host does not know whether a ready thread is on a CPU; its first sample or switch does.
     */
    struct timeline *timeline = &waits->timelines.items[task->index];
    if (timeline->cpu < 0 && timeline->phase != PHASE_RUNNING)
        timeline_enter_phase(waits, timeline, PHASE_RUNNING, timeline->since);
}

int waits_pause(struct waits *waits, uint64_t time)
{
    for (size_t i = 0; i < waits->timelines.count; i++)
        if (waits->timelines.items[i].phase != PHASE_ENDED)
            TRY(waits_task_ending(waits, tasks_at(waits->parts.tasks, i), time));
    return 0;
}

int waits_take_sample(struct waits *waits, const struct task *task, const struct record *record,
                      bool is_time_event)
{
    note_running(waits, task);
    const struct timeline *timeline = &waits->timelines.items[task->index];
    bool agrees = timeline->phase == PHASE_RUNNING && !timeline->uncertain;
    if (agrees)
        TRY(book_phase(waits, task, record->time, 0, (struct wait_end){0}));
    return is_time_event ? wait_ledger_add_sample(&waits->ledger, task->thread, &record->sample)
                         : 0;
}

int waits_wakeup(struct waits *waits, const struct task *task, const struct record *record)
{
    struct timeline *timeline = &waits->timelines.items[task->index];
    return timeline->phase == PHASE_BLOCKED
               ? clues_take_wakeup(&timeline->clues, &waits->clue_reader, task, record)
               : 0;
}

/* Books a wait that ends with this switch. A traced wake-up may show that the thread spent the last
 * part of it waiting for a CPU. */
static int book_woken(struct waits *waits, const struct task *task, const struct record *record,
                      uint64_t stalled)
{
    struct timeline *timeline = &waits->timelines.items[task->index];
    const struct wait_clues *clues = &timeline->clues;
    uint64_t time = record->time, woken = MAX(clues->woken, timeline->since + NS_PER_US);
    TRY(clues_remember(clues, &waits->clue_reader, timeline->stack.path.stack, time,
                       waits->has_many_threads));
    struct wait_end end = clues_conclude(clues, &waits->clue_reader, task, record);
    if (!clues->woken || time < woken + SHORTEST_QUEUEING)
        return book_phase(waits, task, time, stalled, end);
    uint64_t stalled_in_queue = MIN(stalled, time - woken);
    waits->all_waiting -= stalled_in_queue;
    TRY(book_phase(waits, task, woken, stalled - stalled_in_queue, end));
    timeline_enter_phase(waits, timeline, PHASE_PREEMPTED, woken);
    return book_phase(waits, task, time, 0, end);
}

int waits_switch(struct waits *waits, const struct task *task, const struct record *record)
{
    static const enum phase phases[] = {[SWITCH_IN] = PHASE_RUNNING,
                                        [SWITCH_PREEMPTED] = PHASE_PREEMPTED,
                                        [SWITCH_BLOCKED] = PHASE_BLOCKED};
    struct timeline *timeline = &waits->timelines.items[task->index];
    enum phase phase = phases[record->switched];
    uint64_t time = record->time;
    if (phase != PHASE_RUNNING)
        note_running(waits, task);
    if (timeline->cpu >= 0 && (phase == PHASE_RUNNING) == (timeline->phase == PHASE_RUNNING))
        timeline->uncertain = true;
    timeline->cpu = record->cpu;
    if (phase != PHASE_RUNNING && !timeline->has_stack && !timeline->native_stack.weight)
        waits->clue_reader.last_unsampled = time;
    uint64_t stalled = take_stall(waits, time);
    TRY(timeline->phase == PHASE_BLOCKED && !timeline->uncertain
            ? book_woken(waits, task, record, stalled)
            : book_phase(waits, task, time, stalled, (struct wait_end){0}));
    timeline_enter_phase(waits, timeline, phase, time);
    return wakers_note_switch(&waits->clue_reader.wakers, task, record);
}

void waits_expect(struct waits *waits, const struct task *task, struct call_path path)
{
    struct timeline *timeline = &waits->timelines.items[task->index];
    note_running(waits, task);
    timeline->stack = (struct wait_stack){path, STATE_WAIT_UNKNOWN, .count = 1};
    timeline->has_stack = timeline->phase == PHASE_RUNNING;
    timeline->look_ended = timeline->last_look.place = 0;
    timeline->relies_on_looks = false;
}

void waits_rely_on_looks(struct waits *waits, const struct task *task, struct call_path path)
{
    struct timeline *timeline = &waits->timelines.items[task->index];
    note_running(waits, task);
    timeline->relies_on_looks = true;
    timeline->native_stack = (struct wait_stack){path, STATE_WAIT_UNKNOWN, .count = 1, .weight = 1};
}

void waits_records_lost(struct waits *waits, int cpu)
{
    vec_each(timeline, &waits->timelines)
        timeline->uncertain |=
            timeline->phase != PHASE_ENDED && timeline->cpu == cpu && !timeline->is_long;
}

uint64_t waits_last_wanted_sample(const struct waits *waits)
{
    return waits->last_wanted_sample;
}

uint64_t waits_standstill(const struct waits *waits, uint64_t time)
{
    bool stands_still = waits->alive && !waits->ready;
    return waits->all_waiting + (stands_still ? time - MIN(waits->stalled_since, time) : 0);
}

const struct wait_ledger *waits_ledger(const struct waits *waits)
{
    return &waits->ledger;
}

/* A thread that was woken and has yet to get a CPU is no longer blocked. */
static int book_until_woken(struct waits *waits, const struct task *task)
{
    struct timeline *timeline = &waits->timelines.items[task->index];
    uint64_t woken = MAX(timeline->clues.woken, timeline->since + NS_PER_US);
    struct wait_end end = clues_conclude(&timeline->clues, &waits->clue_reader, task,
                                         &(struct record){.time = woken, .cpu = timeline->cpu});
    TRY(book_phase(waits, task, woken, take_stall(waits, woken), end));
    timeline_enter_phase(waits, timeline, PHASE_PREEMPTED, woken);
    return 0;
}

int waits_checkpoint(struct waits *waits, uint64_t time, bool everything)
{
    map_deinit(&waits->clue_reader.known_objects);
    for (size_t i = 0; i < waits->timelines.count; i++) {
        struct timeline *timeline = &waits->timelines.items[i];
        const struct task *task = tasks_at(waits->parts.tasks, i);
        if (timeline->phase == PHASE_ENDED)
            continue;
        if (timeline->phase == PHASE_BLOCKED && !timeline->uncertain && timeline->clues.woken &&
            timeline->clues.woken < time)
            TRY(book_until_woken(waits, task));
        if (timeline->phase == PHASE_BLOCKED && timeline->has_stack &&
            MAX(timeline->since + (everything ? 0 : CALM_INTERVAL), timeline->look_ended) < time) {
            timeline->is_long = true;
            TRY(book_phase(waits, task, time, 0, (struct wait_end){.wake = WAKE_NOT_YET}));
            timeline->stack.count = 0;
        }
        TRY(waits_book_task(waits, task, everything ? time : 0));
    }
    /* A profile that is cut short needs this for its verdict, with the stall that still lasts. */
    TRY(fact_set_number(waits->parts.profile, FACT_ALL_WAITING, NULL,
                        waits_standstill(waits, time)));
    return wait_ledger_settle(&waits->ledger, waits->parts.stacks, waits->parts.no_kernel);
}

int waits_keep_stacks(struct waits *waits, struct stack_table *table)
{
    struct profile *profile = waits->parts.profile;
    map_deinit(&waits->clue_reader.known_objects);
    vec_each(timeline, &waits->timelines) {
        if (timeline->phase == PHASE_ENDED)
            *timeline = (struct timeline){.cpu = -1};
        TRY(stack_table_keep(table, profile, &timeline->stack.path.stack));
        TRY(stack_table_keep(table, profile, &timeline->native_stack.path.stack));
        TRY(stack_table_keep(table, profile, &timeline->disk.fallback_stack.path.stack));
        TRY(stack_table_keep(table, profile, &timeline->latest_seen.stack.path.stack));
        TRY(wait_pools_keep_stacks(&timeline->pools, table, profile));
    }
    TRY(similar_waits_keep_stacks(&waits->similar, table, profile));
    return wait_ledger_keep_stacks(&waits->ledger, table);
}

void waits_sweep_threads(struct waits *waits, struct thread_sweep *sweep, uint64_t since)
{
    vec_each(timeline, &waits->timelines) {
        thread_sweep_visit(sweep, &timeline->clues.traced.waker);
        wait_pools_sweep_threads(&timeline->pools, sweep);
    }
    wakers_sweep_threads(&waits->clue_reader.wakers, sweep);
    wait_ledger_sweep_threads(&waits->ledger, sweep, since);
}

uint64_t waits_running_time(const struct waits *waits)
{
    return wait_ledger_running_time(&waits->ledger);
}

int waits_finish(const struct waits *waits, struct profile *profile)
{
    TRY(fact_set_number(profile, FACT_ALL_WAITING, NULL, waits->all_waiting));
    return wait_ledger_finish(&waits->ledger, profile);
}
