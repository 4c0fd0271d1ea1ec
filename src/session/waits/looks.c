/* Decides when to look at which blocked thread, and keeps what a look finds. */
#include "session/waits/timeline.h"

#define TRACED_INTERVAL (20 * NS_PER_MS)
#define EAGER_DURATION (50 * NS_PER_MS)
#define DISK_CHECK_INTERVAL (10 * NS_PER_MS)
/* Busy polling takes rounds without a pause, to catch a very short wait at its start. */
#define BUSY_POLL_LENGTH (500 * NS_PER_US)
#define BUSY_POLL_INTERVAL (20 * NS_PER_MS)
#define FALLBACK_LIFE (100 * NS_PER_MS)
/* A round of looks runs on the thread that drains the rings. */
#define ROUND_BUDGET (250 * NS_PER_US)
/* Among many threads ptk seldom gets a CPU, so a round that comes late may take longer. */
#define LATE_ROUND_BUDGET (2 * NS_PER_MS)

enum {
    /* Looks go through the threads in scattered order, so that any run of them is a fair sample. */
    PRIME_STRIDE = 15485863,
};

static int check_disk_hint(struct waits *waits, size_t index, uint64_t now)
{
    struct disk_hint *hint = &waits->timelines.items[index].disk;
    uint64_t bytes;
    if (!hint->waits || now - hint->checked < DISK_CHECK_INTERVAL)
        return 0;
    hint->checked = now;
    struct host *host = waits->parts.host;
    if (!host->threads->bytes_fetched(host, task_handle(tasks_at(waits->parts.tasks, index)),
                                      &bytes))
        return 0;
    hint->holds = (bytes - hint->bytes) / (uint64_t)getpagesize() >= hint->waits;
    hint->bytes = bytes;
    hint->waits = 0;
    if (hint->holds && now - hint->seen > FALLBACK_LIFE &&
        now > waits->busy_poll_until + BUSY_POLL_INTERVAL)
        waits->busy_poll_until = now + BUSY_POLL_LENGTH;
    if (hint->holds && !hint->fallback_stack.path.stack) {
        int stack = TRY(stack_add_marker(waits->parts.profile, 0, NO_STACK));
        hint->fallback_stack =
            (struct wait_stack){{stack, END_NOT_WALKED}, STATE_WAIT_DISK, .weight = 1};
    }
    return 0;
}

static int take_look(struct waits *waits, const struct task *task, struct timeline *timeline)
{
    struct host *host = waits->parts.host;
    struct thread_look look;
    if (!host->threads->look(host, task_handle(task), waits->traced, &look))
        return 0;
    struct wait_clues *clues = &timeline->clues;
    clues_take_look(clues, &waits->clue_reader, task, &look);
    if (!EXCHANGE(timeline->has_stack, true)) {
        timeline->look_ended = clues->object_seen;
        TRY(blocked_thread_stack(&waits->parts, task, &look, &waits->walk, &timeline->stack,
                                 &timeline->look_ended));
    }
    TRY(clues_find_flags(clues, &waits->clue_reader, task));
    /* A runtime's frames, and who owns a mutex, change while the registers stay the same. */
    const struct task *owner = tasks_find(waits->parts.tasks, clues->object.mutex_owner);
    bool may_repeat =
        timeline->stack.path.end == END_WHOLE && (!owner || owner->pid != task->pid) &&
        timeline->stack.state == STATE_WAIT_OTHER && !program_has_providers(task_program(task));
    timeline->last_look =
        (struct last_look){may_repeat ? look.place : 0, clues->began, clues->object, clues->flags};
    return 0;
}

/* A pool's thread waits for work in the same call again and again. A glance shows that for a tenth
 * of the cost of a look. Returns whether the wait is such a repeat. */
static bool repeat_last_look(struct waits *waits, const struct task *task, uint64_t *now)
{
    struct timeline *timeline = &waits->timelines.items[task->index];
    const struct last_look *last = &timeline->last_look;
    if (timeline->phase != PHASE_BLOCKED || timeline->has_stack || !last->place)
        return false;
    bool is_same = waits->parts.host->threads->glance(task->tid) == last->place;
    *now = clock_now_ns();
    if (!is_same)
        return false;
    struct wait_clues *clues = &timeline->clues;
    timeline->has_stack = true;
    timeline->stack.count = 1;
    timeline->look_ended = clues->object_seen = *now;
    clues->object = last->object;
    clues->flags = last->flags;
    if (clues->object.deadline != UINT64_MAX)
        clues->object.deadline += clues->began - last->began;
    return true;
}

static int look_at(struct waits *waits, size_t index, uint64_t *now)
{
    struct timeline *timeline = &waits->timelines.items[index];
    const struct task *task = tasks_at(waits->parts.tasks, index);
    bool may_have_run_unseen = timeline->cpu < 0 && timeline->since < waits->unsure_until;
    if (timeline->phase == PHASE_PREEMPTED && may_have_run_unseen &&
        task_state_now(waits, task) == RUN_BLOCKED)
        timeline_enter_phase(waits, timeline, PHASE_BLOCKED, *now);
    if (!is_traced(waits, timeline) && timeline->phase != PHASE_ENDED && *now < waits->eager_until)
        TRY(check_disk_hint(waits, index, *now));
    if (timeline->phase != PHASE_BLOCKED || *now < timeline->next_look)
        return 0;
    struct wait_clues *clues = &timeline->clues;
    if (!timeline->has_stack ||
        clues_want_look(clues, &waits->clue_reader, timeline->stack.path.stack))
        TRY(take_look(waits, task, timeline));
    else if (!TRY(clues_renew_flags(clues, &waits->clue_reader, task, *now)))
        return 0;
    *now = clock_now_ns();
    timeline->next_look = *now + (*now - MIN(timeline->since, *now)) / 4;
    return 0;
}

/* Looks at the waits that have lasted a while, and at a few others. Where a trigger needs to know
 * what each long wait is for, there is no budget for those. */
static int look_frugally(struct waits *waits, uint64_t now, uint64_t *next)
{
    enum {
        TIME_PER_SHORT_LOOKS = 4000
    };
    const struct wait_options *options = &waits->ledger.options;
    uint64_t interval = options->frugal_interval, began = now;
    if (now + interval / 2 >= waits->next_round) {
        for (size_t left = waits->timelines.count;
             left && (options->longest_pooled || now - began < ROUND_BUDGET); left--) {
            size_t index = waits->next_to_look_at++ * PRIME_STRIDE % waits->timelines.count;
            const struct timeline *timeline = &waits->timelines.items[index];
            bool is_short = began < timeline->clues.began + interval / 3;
            uint64_t before = now, *paid_until = &waits->short_looks_paid_until;
            if (timeline->phase == PHASE_ENDED || (is_short && began < *paid_until))
                continue;
            if (!repeat_last_look(waits, tasks_at(waits->parts.tasks, index), &now))
                TRY(look_at(waits, index, &now));
            if (is_short && now > before)
                *paid_until = began + MIN((now - before) * TIME_PER_SHORT_LOOKS, 4 * interval);
        }
        waits->next_to_look_at += hash_mix(now, 0) % (waits->timelines.count + 1);
        waits->next_round = began + interval - hash_mix(now, 1) % (interval / 8);
    }
    *next = MIN(*next, waits->next_round);
    return 0;
}

int waits_look(struct waits *waits, uint64_t now, uint64_t *next)
{
    enum {
        WORTH_EAGERNESS = 20
    }; /* one part in this many of the elapsed time */
    if (waits->ledger.options.frugal_interval)
        return look_frugally(waits, now, next);
    if (now < waits->next_round) {
        *next = MIN(*next, waits->next_round);
        return 0;
    }
    if (EXCHANGE(waits->missed, 0) * WORTH_EAGERNESS > now - waits->last_round)
        waits->eager_until = now + EAGER_DURATION;
    uint64_t budget = ROUND_BUDGET;
    if (waits->has_many_threads)
        budget = MIN(MAX((now - waits->last_round) / 4, budget), LATE_ROUND_BUDGET);
    waits->last_round = now;
    size_t left = waits->timelines.count;
    for (; left && now - waits->last_round < budget; left--)
        TRY(look_at(waits, waits->next_to_look_at++ * PRIME_STRIDE % waits->timelines.count, &now));
    /* Jitter keeps the looks from falling in step with a periodic program. */
    uint64_t interval = left || now < waits->eager_until ? EAGER_INTERVAL
                        : waits->traced                  ? TRACED_INTERVAL
                                                         : CALM_INTERVAL;
    waits->next_round =
        now < waits->busy_poll_until ? now : now + interval / 2 + hash_mix(now, 0) % interval;
    *next = MIN(*next, waits->next_round);
    return 0;
}
