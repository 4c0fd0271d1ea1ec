#include "session/waits/slice_ledger.h"

int slice_ledger_list_lives(const struct wait_ledger *ledger, struct profile *profile)
{
    vec_each(account, &ledger->accounts)
        if (account->life.end)
            TRY(vec_push(&profile->lives, account->life));
    return 0;
}

static enum module_kind leaf_kind(const struct profile *slice, const struct profile_sample *row)
{
    return slice->modules.items[profile_stack_frame(slice, row->stack)->module].kind;
}

static bool is_unsampled(const struct wait_ledger *ledger, const struct profile_sample *row)
{
    return row->event == ledger->event && row->state == STATE_RUNNING &&
           leaf_kind(ledger->profile, row) == MODULE_MARKER;
}

/* How long a sample of the time event stands for. See time_of_cycles in wait_ledger.c. */
static uint64_t time_of_sample(const struct wait_ledger *ledger, const struct profile_sample *row)
{
    uint64_t frequency = ledger->profile->events.items[row->event].frequency;
    if (ledger->options.interval)
        return row->weight * NS_PER_US;
    return MAX(frequency ? MIN(row->weight, NS_PER_S / frequency) : row->weight, 1);
}

static void add_row(struct wait_ledger *ledger, const struct profile_sample *row, int time_event)
{
    struct thread_account *account = &ledger->accounts.items[row->thread];
    bool is_exit = row->state == STATE_RUNNING && !row->count; /* it stands for no sample */
    if (row->state != STATE_RUNNING || is_exit) {
        account->is_exit |= is_exit;
        account->life.in_state[row->state] += row->weight * NS_PER_US;
    } else if (row->event == time_event) {
        uint64_t ns = time_of_sample(ledger, row);
        bool is_in_kernel = leaf_kind(ledger->profile, row) == MODULE_KERNEL;
        *(is_in_kernel ? &account->kernel_weight : &account->user_weight) += ns;
        ledger->squared_weights += (double)ns * (double)ns;
    }
}

static void close_account(struct thread_account *account)
{
    struct profile_life *life = &account->life;
    uint64_t booked = 0;
    for (enum thread_state state = 0; state < STATE_COUNT; state++)
        booked += life->in_state[state];
    /* An exit is booked once it is over, which may be after the slice in which it began. */
    if (!life->end)
        life->end = booked;
    if (account->is_exit)
        life->kernel = life->in_state[STATE_RUNNING];
    else
        life->in_state[STATE_RUNNING] = life->end - MIN(life->start + booked, life->end);
}

/* The whole run's ledger books unsampled time some intervals late, so such a row may hold time that
 * an earlier slice has accounted for. */
static void limit_unsampled(struct wait_ledger *ledger)
{
    struct profile *slice = ledger->profile;
    size_t kept = 0;
    vec_each(row, &slice->samples) {
        struct thread_account *account = &ledger->accounts.items[row->thread];
        if (is_unsampled(ledger, row)) {
            uint64_t running = ledger->options.interval ? account->life.in_state[STATE_RUNNING] : 0;
            uint64_t covered = account->user_weight + account->kernel_weight + account->unsampled;
            row->weight = MIN(row->weight, (running - MIN(covered, running)) / NS_PER_US);
            account->unsampled += row->weight * NS_PER_US;
            if (!row->weight)
                continue;
        }
        slice->samples.items[kept++] = *row;
    }
    slice->samples.count = kept;
}

int slice_ledger_finish(const struct wait_ledger *ledger, uint64_t blocked, uint64_t without_stack,
                        struct profile *slice)
{
    CLEANUP(wait_ledger_deinit)
    struct wait_ledger own = {slice, ledger->options, .event = ledger->event, .blocked = blocked,
                              .blocked_without_stack = without_stack};
    TRY(wait_ledger_describe(&own));
    TRY(vec_extend(&own.accounts, slice->threads.count));
    if (!own.accounts.items)
        return wait_ledger_finish(&own, slice);
    for (uint32_t thread = 0; thread < own.accounts.count; thread++)
        own.accounts.items[thread].life.thread = thread;
    vec_each(life, &slice->lives)
        own.accounts.items[life->thread].life = *life;
    slice->lives.count = 0;
    int time_event = profile_time_event(slice);
    vec_each(row, &slice->samples)
        if (!is_unsampled(&own, row) && (row->event == own.event || row->event == time_event))
            add_row(&own, row, time_event);
    vec_each(account, &own.accounts)
        close_account(account);
    limit_unsampled(&own);
    return wait_ledger_finish(&own, slice);
}
