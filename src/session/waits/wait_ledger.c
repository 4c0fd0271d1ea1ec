#include "session/waits/wait_ledger.h"

#include "base/clock.h"
#include "model/facts.h"
#include "session/waits/wait_kinds.h"

#define SHORTEST_POOL_LIMIT (32 * NS_PER_US)
/* How long a pool gathers, and how long if it has no stack yet. */
#define POOL_SPAN (20 * NS_PER_MS)
#define POOL_SPAN_WITHOUT_STACK (100 * NS_PER_MS)
/* Waits of a pool keep their own rows if they are this long, at this rate, and in this burst. */
#define SHORTEST_MEMBER (512 * NS_PER_US)
#define MEMBER_INTERVAL NS_PER_MS
#define MEMBER_BURST NS_PER_S

enum {
    FRUGAL_STRETCH = 10,
    LONGEST_CYCLE_NS = 3,
    /* The least that a usual sample of cycles is taken to stand for. A run of very short threads
     * has only the tiny samples of their first moments. */
    LEAST_USUAL_NS = 250 * NS_PER_US,
};

int wait_ledger_init(struct wait_ledger *ledger, struct profile *profile,
                     const struct wait_options *options)
{
    *ledger = (struct wait_ledger){.profile = profile, .options = *options};
    ledger->event = TRY(profile_add_event(profile, "wait", UNIT_MICROSECONDS, EVENT_WAIT));
    return wait_ledger_describe(ledger);
}

int wait_ledger_describe(const struct wait_ledger *ledger)
{
    struct profile *profile = ledger->profile;
    const struct wait_options *options = &ledger->options;
    if (options->frugal_interval)
        TRY(fact_set_number(profile, FACT_FRUGAL, NULL, options->frugal_interval * 4 / 3));
    if (options->seeks_wakers) {
        TRY(fact_set_text(profile, FACT_WAKEUPS, NULL,
                          options->has_wakeups ? "traced" : "inferred"));
        /* The views that follow wake-ups need these, and cannot add to the profile. */
        TRY(stack_add_marker(profile, 0, NOT_SAMPLED));
        TRY(stack_add_marker(profile, 0, UNKNOWN_WAKER));
    }
    return fact_set_text(profile, FACT_WAIT_METHOD, NULL, "sampled");
}

void wait_ledger_set_origin(struct wait_ledger *ledger, uint64_t origin)
{
    ledger->origin = origin;
}

void wait_ledger_deinit(struct wait_ledger *ledger)
{
    vec_deinit(&ledger->accounts);
    vec_deinit(&ledger->unclassified);
}

void wait_pools_deinit(struct wait_pools *pools)
{
    for (size_t i = 0; i < POOL_COUNT; i++) {
        vec_deinit(&pools->pools[i].stacks);
        vec_deinit(&pools->pools[i].members);
    }
}

static uint64_t share_of(uint64_t amount, uint64_t part, uint64_t whole)
{
    return whole ? (uint64_t)((unsigned __int128)amount * part / whole) : 0;
}

static int extend_life(struct wait_ledger *ledger, uint32_t thread, uint64_t start, uint64_t length)
{
    TRY(vec_extend(&ledger->accounts, (size_t)thread + 1));
    struct profile_life *life = &ledger->accounts.items[thread].life;
    if (!life->end)
        *life = (struct profile_life){.thread = thread, .start = start - ledger->origin};
    life->end = start + length - ledger->origin;
    return 0;
}

/* Books time on the CPU that no sample stands for, so that the wall view adds up. */
static int book_unsampled(const struct wait_ledger *ledger, struct profile *profile,
                          const struct profile_life *life, uint64_t ns)
{
    const char *name = ledger->options.sees_kernel ? NOT_SAMPLED : "[not sampled, mostly kernel]";
    struct profile_sample sample = {.time = life->end - MIN(ns, life->end),
                                    .weight = ns / NS_PER_US,
                                    .thread = life->thread,
                                    .stack = TRY(stack_add_marker(profile, 0, name)),
                                    .event = ledger->event,
                                    .cpu = NO_CPU,
                                    .end = END_NOT_WALKED};
    return sample.weight ? vec_push(&profile->samples, sample) : 0;
}

static uint64_t sampled_weight(const struct thread_account *account)
{
    return account->user_weight + account->kernel_weight;
}

static uint64_t uncovered_time(const struct wait_ledger *ledger,
                               const struct thread_account *account)
{
    uint64_t running = account->life.in_state[STATE_RUNNING];
    uint64_t sampled_ns = ledger->options.interval ? sampled_weight(account) : 0;
    return running - MIN(running, sampled_ns + account->unsampled);
}

int wait_ledger_add_running(struct wait_ledger *ledger, uint32_t thread, uint64_t start,
                            uint64_t length)
{
    TRY(extend_life(ledger, thread, start, length));
    struct thread_account *account = &ledger->accounts.items[thread];
    account->life.in_state[STATE_RUNNING] += length;
    /* Samples for the latest few intervals, one on each CPU that it used, may still come. */
    uint64_t reserve = 4 * ledger->options.interval, uncovered = uncovered_time(ledger, account);
    if (!reserve || uncovered < 2 * reserve)
        return 0;
    account->unsampled += (uncovered - reserve) / NS_PER_US * NS_PER_US;
    return book_unsampled(ledger, ledger->profile, &account->life, uncovered - reserve);
}

/* A sample of cycles stands for the thread's time on the CPU since its previous one. The period
 * would not do, since cores differ in speed, and Intel's driver reports the period that follows a
 * sample. It does set a limit, though. At a frequency, the kernel starts a thread at a period of 1
 * on each CPU, and the burst of samples that follows lands in the kernel and stands for nothing. */
static uint64_t time_of_cycles(struct thread_account *account, uint64_t period)
{
    uint64_t running = account->life.in_state[STATE_RUNNING];
    uint64_t passed = running - EXCHANGE(account->running_at_sample, running);
    return MAX(passed / LONGEST_CYCLE_NS < period ? passed : period * LONGEST_CYCLE_NS, 1);
}

int wait_ledger_add_sample(struct wait_ledger *ledger, uint32_t thread,
                           const struct record_sample *sample)
{
    TRY(vec_extend(&ledger->accounts, (size_t)thread + 1));
    struct thread_account *account = &ledger->accounts.items[thread];
    uint64_t ns =
        ledger->options.interval ? sample->period : time_of_cycles(account, sample->period);
    /* The kernel books the time in a guest as user time, and so does this. */
    *(sample->mode == MODE_KERNEL ? &account->kernel_weight : &account->user_weight) += ns;
    ledger->squared_weights += (double)ns * (double)ns;
    return 0;
}

static int book(struct wait_ledger *ledger, uint32_t thread, const struct wait *wait)
{
    struct wait_stack none = {.path.end = END_NOT_WALKED, .state = STATE_WAIT_UNKNOWN, .count = 1};
    if (!wait->stack)
        none.path.stack = TRY(stack_add_marker(ledger->profile, 0, NO_STACK));
    const struct wait_stack *stack = wait->stack ? wait->stack : &none;
    uint64_t *carry = &ledger->accounts.items[thread].carry;
    struct profile_sample sample = {.time = wait->start - ledger->origin,
                                    .weight = (wait->length + *carry) / NS_PER_US,
                                    .stalled = wait->stalled / NS_PER_US,
                                    .thread = thread,
                                    .stack = stack->path.stack,
                                    .count = stack->count,
                                    .event = ledger->event,
                                    .cpu = NO_CPU,
                                    .end = stack->path.end,
                                    .state = wait->preempted ? STATE_RUNQUEUE : stack->state,
                                    .wake = wait->end.wake,
                                    .wait_flags = wait->end.flags,
                                    .waker = wait->end.waker,
                                    .pooled = wait->pooled,
                                    .span = wait->span / NS_PER_US};
    *carry = (wait->length + *carry) % NS_PER_US;
    struct booked_wait booked = {sample, stack->is_inferred};
    return sample.weight ? vec_push(&ledger->unclassified, booked) : 0;
}

int wait_ledger_add_exit(struct wait_ledger *ledger, uint32_t thread, const struct wait *running,
                         bool has_sample)
{
    TRY(extend_life(ledger, thread, running->start, running->length));
    struct thread_account *account = &ledger->accounts.items[thread];
    account->is_exit = true;
    account->life.kernel = running->length;
    account->life.in_state[STATE_RUNNING] = has_sample ? running->length : 0;
    return has_sample ? 0 : book(ledger, thread, running);
}

/* Books a row for each stack, with a share of the pool's time that follows the stack's weight. */
static int book_shares(struct wait_ledger *ledger, uint32_t thread, const struct wait_pool *pool,
                       uint64_t weight, bool preempted)
{
    struct wait rest = {pool->start,
                        pool->length,
                        pool->stalled,
                        .pooled = pool->count,
                        .span = pool->end - pool->start,
                        .preempted = preempted};
    if (pool->count == 1)
        rest.pooled = rest.span = 0;
    vec_each(stack, &pool->stacks) {
        struct wait part = rest;
        part.length = share_of(rest.length, stack->weight, weight);
        part.stalled = share_of(rest.stalled, stack->weight, weight);
        part.pooled = rest.pooled ? MAX(share_of(pool->count, part.length, pool->length), 1) : 0;
        part.stack = stack;
        part.end = stack->end;
        TRY(book(ledger, thread, &part));
        rest.length -= part.length;
        rest.stalled -= part.stalled;
        weight -= stack->weight;
    }
    return rest.length ? book(ledger, thread, &rest) : 0;
}

/* Of the stacks, the one that is owed most of its share. `weight` is that share by now. */
static struct wait_stack *most_owed(const struct wait_pool *pool)
{
    struct wait_stack *most = NULL;
    vec_each(stack, &pool->stacks)
        if (!most || stack->weight > most->weight)
            most = stack;
    return most;
}

/* Books a row for each wait. Those without a stack fill up the shares that book_shares would give.
 * They keep an unknown waker. */
static int book_members(struct wait_ledger *ledger, uint32_t thread, struct wait_pool *pool,
                        uint64_t weight, bool preempted)
{
    vec_each(stack, &pool->stacks) {
        stack->weight = share_of(pool->length, stack->weight, weight);
        stack->count = 1;
    }
    vec_each(member, &pool->members) {
        struct wait_stack *own = member->stack < 0 ? NULL : &pool->stacks.items[member->stack];
        if (own)
            own->weight -= MIN(member->length, own->weight);
    }
    vec_each(member, &pool->members) {
        struct wait_stack *stack =
            member->stack < 0 ? most_owed(pool) : &pool->stacks.items[member->stack];
        struct wait wait = {member->start, member->length,         member->stalled,
                            member->end,   .preempted = preempted, .stack = stack};
        if (stack && member->stack < 0) {
            stack->weight -= MIN(member->length, stack->weight);
            if (!wait.end.wake && stack->end.wake == WAKE_TIMER)
                wait.end.wake = WAKE_TIMER;
        }
        TRY(book(ledger, thread, &wait));
    }
    return 0;
}

static int flush_pool(struct wait_ledger *ledger, uint32_t thread, struct wait_pool *pool,
                      bool preempted)
{
    uint64_t weight = 0;
    vec_each(stack, &pool->stacks)
        weight += stack->weight;
    bool has_all_members = pool->members.count == pool->count;
    if (!weight && pool->fallback_stack.weight) {
        TRY(vec_push(&pool->stacks, pool->fallback_stack));
        weight = pool->length;
    }
    TRY(has_all_members ? book_members(ledger, thread, pool, weight, preempted)
                        : book_shares(ledger, thread, pool, weight, preempted));
    pool->length = pool->stalled = pool->fallback_stack.weight = 0;
    pool->count = pool->stacks.count = pool->members.count = 0;
    return 0;
}

int wait_ledger_flush(struct wait_ledger *ledger, uint32_t thread, struct wait_pools *pools)
{
    for (size_t i = 0; i < POOL_COUNT; i++)
        TRY(flush_pool(ledger, thread, &pools->pools[i], i >= BLOCKED_POOLS));
    return 0;
}

/* Returns the stack's place in the pool. Each wait's end has a chance to be the stack's that
 * follows the wait's weight. A known end is preferred, since a burst of tracing may stop during a
 * wait. */
static int add_stack(struct wait_pool *pool, const struct wait *wait)
{
    struct wait_stack added = *wait->stack;
    added.end = wait->end;
    vec_each(stack, &pool->stacks) {
        if (stack->path.stack != added.path.stack || stack->path.end != added.path.end ||
            stack->state != added.state)
            continue;
        stack->weight += added.weight;
        stack->count += added.count;
        bool wins = hash_mix(wait->start, 0) % MAX(stack->weight, 1) < added.weight;
        if (!stack->end.wake || (added.end.wake && wins))
            stack->end = added.end;
        return (int)(stack - pool->stacks.items);
    }
    return vec_push(&pool->stacks, added);
}

/* A frugal run keeps fewer rows. */
static uint64_t stretch(const struct wait_ledger *ledger, uint64_t ns)
{
    return ledger->options.frugal_interval ? ns * FRUGAL_STRETCH : ns;
}

static int add_member(struct wait_ledger *ledger, struct wait_pool *pool, const struct wait *wait,
                      int stack)
{
    bool has_all_so_far = pool->members.count == pool->count++;
    uint64_t paid_until =
        MAX(ledger->members_paid_until, pool->end) + stretch(ledger, MEMBER_INTERVAL);
    if (!has_all_so_far || wait->length < SHORTEST_MEMBER || paid_until > pool->end + MEMBER_BURST)
        return 0;
    ledger->members_paid_until = paid_until;
    return vec_push(&pool->members, (struct pool_member){wait->start, wait->length, wait->stalled,
                                                         wait->end, stack});
}

int wait_ledger_add_wait(struct wait_ledger *ledger, uint32_t thread, struct wait_pools *pools,
                         const struct wait *wait)
{
    TRY(extend_life(ledger, thread, wait->start, wait->length));
    if (!wait->preempted) {
        ledger->blocked += wait->length;
        ledger->blocked_without_stack += wait->stack ? 0 : wait->length;
    }
    size_t index = 0;
    while (index < BLOCKED_POOLS && wait->length >= SHORTEST_POOL_LIMIT << 2 * index)
        index++;
    if (index == BLOCKED_POOLS || wait->is_long ||
        wait->length > (ledger->options.longest_pooled ?: UINT64_MAX)) {
        struct wait alone = *wait;
        if (!wait->stack && wait->fallback_stack && wait->fallback_stack->is_inferred)
            alone.stack = wait->fallback_stack;
        return book(ledger, thread, &alone);
    }
    if (wait->preempted)
        index = BLOCKED_POOLS + (wait->length >= SHORTEST_MEMBER);
    struct wait_pool *pool = &pools->pools[index];
    bool lacks_stack = !pool->stacks.count && !wait->preempted;
    if (pool->length && wait->start - pool->start >=
                            stretch(ledger, lacks_stack ? POOL_SPAN_WITHOUT_STACK : POOL_SPAN))
        TRY(flush_pool(ledger, thread, pool, wait->preempted));
    if (!pool->length)
        pool->start = wait->start;
    pool->end = wait->start + wait->length;
    pool->length += wait->length;
    pool->stalled += wait->stalled;
    if (wait->fallback_stack) {
        uint64_t covered = pool->fallback_stack.weight + wait->length;
        pool->fallback_stack = *wait->fallback_stack;
        pool->fallback_stack.weight = covered;
    }
    int stack = wait->stack ? TRY(add_stack(pool, wait)) : -1;
    return add_member(ledger, pool, wait, stack);
}

/* Without names for the kernel frames, the kind stays unknown. */
static void classify(const struct profile *profile, bool no_kernel, struct profile_sample *sample)
{
    uint32_t stack = sample->stack;
    for (;; stack = profile->stacks.items[stack].parent) {
        const struct profile_frame *frame =
            &profile->frames.items[profile->stacks.items[stack].frame];
        if (profile->modules.items[frame->module].kind != MODULE_KERNEL)
            break;
        if (!frame->symbol_count || sample->state == STATE_WAIT_DISK)
            continue;
        uint32_t function = profile->symbols.items[frame->first_symbol].function;
        sample->state = function_waits_for_disk(profile_text(profile, function)) ? STATE_WAIT_DISK
                                                                                 : STATE_WAIT_OTHER;
    }
    if (no_kernel)
        sample->stack = stack;
}

int wait_ledger_settle(struct wait_ledger *ledger, const struct stacks *stacks, bool no_kernel)
{
    struct profile *profile = ledger->profile;
    TRY(vec_reserve(&profile->samples, profile->samples.count + ledger->unclassified.count));
    size_t kept = 0;
    vec_each(booked, &ledger->unclassified) {
        struct profile_sample *sample = &booked->sample;
        if (sample->state == STATE_WAIT_UNKNOWN &&
            stacks_await_names(stacks, sample->stack, true)) {
            ledger->unclassified.items[kept++] = *booked;
            continue;
        }
        if (sample->state == STATE_WAIT_UNKNOWN)
            classify(profile, no_kernel, sample);
        if (booked->is_inferred)
            sample->stack = TRY(stack_add_marker(profile, sample->stack, INFERRED));
        profile->samples.items[profile->samples.count++] = *sample;
        struct profile_life *life = &ledger->accounts.items[sample->thread].life;
        life->in_state[sample->state] += sample->weight * NS_PER_US;
    }
    ledger->unclassified.count = kept;
    return 0;
}

/* What the whole run looks like. */
struct usual {
    double kernel_share;
    double weight; /* of a sample */
};

static struct usual find_usual(const struct wait_ledger *ledger, const struct profile *profile)
{
    uint64_t user = 0, system = 0;
    vec_each(account, &ledger->accounts) {
        user += account->user_weight;
        system += account->kernel_weight;
    }
    double weight = ledger->squared_weights / (double)MAX(user + system, 1);
    uint64_t user_ns, system_ns;
    if (fact_number(profile, FACT_USER, NULL, &user_ns) &&
        fact_number(profile, FACT_SYSTEM, NULL, &system_ns)) {
        user = user_ns;
        system = system_ns;
    }
    return (struct usual){(double)system / (double)MAX(user + system, 1),
                          MAX(weight, ledger->options.interval ? 1 : LEAST_USUAL_NS)};
}

/* Time on the CPU is exact; its split is estimated from samples. The whole run's split counts as
 * one more sample, which steadies the estimate for a thread that has few. */
static uint64_t kernel_time(const struct wait_ledger *ledger, const struct thread_account *account,
                            struct usual usual)
{
    double running = (double)account->life.in_state[STATE_RUNNING];
    double all = (double)sampled_weight(account), kernel = (double)account->kernel_weight;
    if (!ledger->options.sees_kernel) {
        /* The time that a clock did not sample was the kernel's. Cycles cannot tell that. */
        kernel = ledger->options.interval && all ? MAX(running - all, 0) : 0;
        all = ledger->options.interval ? all + kernel : 0;
    }
    return (uint64_t)(running * (kernel + usual.kernel_share * usual.weight) /
                      (all + usual.weight));
}

static bool has_nearly_all_stacks(const struct wait_ledger *ledger)
{
    enum {
        NEGLIGIBLE = 200 /* one part in this many of the blocked time, or a millisecond */
    };
    return ledger->blocked_without_stack <= MAX(ledger->blocked / NEGLIGIBLE, NS_PER_MS);
}

int wait_ledger_finish(const struct wait_ledger *ledger, struct profile *profile)
{
    bool kernel_sampled = ledger->options.sees_kernel;
    if (ledger->options.has_wait_stacks && has_nearly_all_stacks(ledger))
        TRY(fact_set_text(profile, FACT_WAIT_METHOD, NULL, "traced"));
    struct usual usual = find_usual(ledger, profile);
    vec_each(account, &ledger->accounts) {
        struct profile_life life = account->life;
        if (!life.end)
            continue;
        if (account->is_exit) {
            TRY(vec_push(&profile->lives, life));
            continue;
        }
        life.kernel = kernel_time(ledger, account, usual);
        TRY(vec_push(&profile->lives, life));
        /* The wall view scales cycles to the time that they could have seen. */
        bool scaled = !ledger->options.interval && sampled_weight(account);
        TRY(book_unsampled(ledger, profile, &life,
                           !scaled          ? uncovered_time(ledger, account)
                           : kernel_sampled ? 0
                                            : life.kernel));
    }
    return 0;
}

int wait_ledger_keep_stacks(struct wait_ledger *ledger, struct stack_table *table)
{
    vec_each(booked, &ledger->unclassified)
        TRY(stack_table_keep(table, ledger->profile, &booked->sample.stack));
    return 0;
}

int wait_pools_keep_stacks(struct wait_pools *pools, struct stack_table *table,
                           struct profile *profile)
{
    for (struct wait_pool *pool = pools->pools; pool < pools->pools + POOL_COUNT; pool++) {
        TRY(stack_table_keep(table, profile, &pool->fallback_stack.path.stack));
        vec_each(stack, &pool->stacks)
            TRY(stack_table_keep(table, profile, &stack->path.stack));
    }
    return 0;
}

void wait_ledger_sweep_threads(struct wait_ledger *ledger, struct thread_sweep *sweep,
                               uint64_t since)
{
    vec_each(booked, &ledger->unclassified) {
        thread_sweep_visit(sweep, &booked->sample.thread);
        thread_sweep_visit(sweep, &booked->sample.waker);
    }
    size_t kept = 0;
    for (uint32_t row = 0; row < ledger->accounts.count; row++) {
        struct thread_account account = ledger->accounts.items[row];
        if (!sweep->has_compacted && account.life.end > since)
            thread_sweep_visit(sweep, &row);
        if (sweep->has_compacted && !thread_sweep_has_kept(sweep, row))
            continue;
        account.life.thread = kept;
        ledger->accounts.items[kept++] = account;
    }
    ledger->accounts.count = kept;
}

void wait_pools_sweep_threads(struct wait_pools *pools, struct thread_sweep *sweep)
{
    for (struct wait_pool *pool = pools->pools; pool < pools->pools + POOL_COUNT; pool++) {
        vec_each(member, &pool->members)
            thread_sweep_visit(sweep, &member->end.waker);
        vec_each(stack, &pool->stacks)
            thread_sweep_visit(sweep, &stack->end.waker);
    }
}

uint64_t wait_ledger_running_time(const struct wait_ledger *ledger)
{
    uint64_t sum = 0;
    vec_each(account, &ledger->accounts)
        sum += account->life.in_state[STATE_RUNNING];
    return sum;
}
