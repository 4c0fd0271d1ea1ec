/* Wakers, blame and the critical path, from made-up profiles. */
#include <string.h>

#include "model/analysis/verdict.h"
#include "model/causes/blame.h"
#include "model/causes/critical_path.h"
#include "model/causes/longest_waits.h"
#include "tests/unit/unit.h"

#define MS NS_PER_MS

enum {
    CLOCK,
    WAITS,
    PID = 100,
};

/* Thread 0 is the main thread, which creates the others. All of them live for the whole run. */
static struct profile *make_run(uint32_t threads, uint64_t elapsed)
{
    struct profile *profile;
    OK(profile_create(&profile));
    OK(profile_add_event(profile, "cpu-clock", UNIT_MICROSECONDS, EVENT_SAMPLED));
    OK(profile_add_event(profile, "wait", UNIT_MICROSECONDS, EVENT_WAIT));
    OK(fact_set_text(profile, FACT_WAKEUPS, NULL, "traced"));
    OK(fact_set_number(profile, FACT_ELAPSED, NULL, elapsed));
    OK(fact_set_number(profile, FACT_ALL_WAITING, NULL, 0));
    OK(fact_set_number(profile, FACT_EXIT_STATUS, NULL, 0));
    OK(fact_set_number(profile, FACT_LAST_PROCESS, NULL, PID));
    for (uint32_t i = 0; i < threads; i++) {
        OK(profile_add_thread(profile, PID, PID + i, "thread", -1));
        profile->threads.items[i].creator = 0;
        OK(vec_push(&profile->lives, (struct profile_life){i, 0, elapsed, .in_state = {elapsed}}));
    }
    return profile;
}

static uint32_t stack_of(struct profile *profile, const char *path, const char *function)
{
    int module = OK(profile_add_module(profile, path, NULL, MODULE_USER));
    int name = OK(profile_add_string(profile, function));
    int frame = OK(profile_add_named_frame(profile, module, name));
    return OK(profile_add_stack(profile, 0, frame));
}

static void add_work(struct profile *profile, uint32_t thread, uint64_t from, uint64_t to,
                     const char *function)
{
    uint32_t stack = stack_of(profile, "/program", function);
    for (uint64_t time = from + MS / 2; time < to; time += MS)
        OK(vec_push(&profile->samples, (struct profile_sample){time, 1000, .thread = thread,
                                                               .stack = stack, .count = 1}));
}

/* `waker` is -1 for a timer. */
static struct profile_sample *add_wait(struct profile *profile, uint32_t thread, uint64_t from,
                                       uint64_t to, const char *call, int waker)
{
    struct profile_sample wait = {from,
                                  (to - from) / NS_PER_US,
                                  .thread = thread,
                                  .stack = stack_of(profile, "/libc.so.6", call),
                                  .event = WAITS,
                                  .state = STATE_WAIT_OTHER,
                                  .wake = waker < 0 ? WAKE_TIMER : WAKE_TRACED,
                                  .waker = MAX(waker, 0)};
    OK(vec_push(&profile->samples, wait));
    return vec_last(&profile->samples);
}

/* In ms; NULL for the whole view. */
static uint64_t charged(const struct profile *profile, enum view_kind kind, const char *function)
{
    CLEANUP(view_deinit) struct view view;
    OK(view_init(&view, profile, &(struct view_options){kind, .focus = function}));
    return (view.total + 500) / 1000;
}

static void blame_passes_through_a_queue_to_the_holder(UNUSED void **state)
{
    CLEANUP(cleanup_profile) struct profile *profile = make_run(5, 200 * MS);
    add_wait(profile, 0, 0, 200 * MS, "pthread_join", 1);
    add_work(profile, 1, 0, 120 * MS, "hold");
    add_work(profile, 1, 120 * MS, 200 * MS, "other");
    for (uint32_t i = 2; i < 5; i++)
        add_wait(profile, i, 0, 120 * MS + i, "pthread_mutex_lock", (int)i - 1);
    assert_int_equal(charged(profile, VIEW_BLAME, "hold"), 360);
    assert_int_equal(charged(profile, VIEW_BLAME, "other"), 80);

    CLEANUP(run_history_deinit) struct run_history history = {.profile = profile};
    CLEANUP(stalls_deinit) struct stalls stalls = {0};
    OK(stalls_find(&history, &(struct view_options){0}, 10, &stalls));
    assert_int_equal(stalls.count, 3);
    vec_each(stall, &stalls) {
        assert_int_equal(stall->holder, 1);
        assert_string_equal(stall->holder_path.functions.items[0].name, "hold");
    }
}

static void the_pieces_of_a_long_wait_share_its_waker(UNUSED void **state)
{
    CLEANUP(cleanup_profile) struct profile *profile = make_run(2, 100 * MS);
    add_wait(profile, 0, NS_PER_US, 60 * MS, "read", -1)->wake = WAKE_NOT_YET;
    /* A pool may be flushed late, with a wait from before. */
    add_wait(profile, 0, 0, NS_PER_US, "read", -1);
    add_wait(profile, 0, 60 * MS, 90 * MS, "read", 1);
    add_work(profile, 0, 90 * MS, 100 * MS, "consume");
    add_work(profile, 1, 0, 100 * MS, "produce");
    assert_int_equal(charged(profile, VIEW_CRITICAL, "produce"), 90);
    assert_int_equal(charged(profile, VIEW_CRITICAL, "consume"), 10);
    assert_int_equal(charged(profile, VIEW_BLAME, NULL), 90);
}

static void a_timer_thread_is_followed_only_while_it_is_waited_for(UNUSED void **state)
{
    for (uint64_t beat = 10 * MS; beat < 100 * MS; beat *= 5) {
        CLEANUP(cleanup_profile) struct profile *profile = make_run(2, 100 * MS);
        add_work(profile, 0, 0, 94 * MS, "work");
        add_wait(profile, 0, 94 * MS, 100 * MS, "pthread_join", 1);
        for (uint64_t time = 0; time < 100 * MS; time += beat)
            add_wait(profile, 1, time, time + beat, "usleep", -1);
        assert_int_equal(charged(profile, VIEW_CRITICAL, "work"), 94);
        assert_int_equal(charged(profile, VIEW_CRITICAL, "usleep"), 6);
    }
}

static void pooled_waits_lead_to_the_stage_that_never_waits(UNUSED void **state)
{
    CLEANUP(cleanup_profile) struct profile *profile = make_run(2, 100 * MS);
    add_work(profile, 0, 0, 100 * MS, "quick");
    add_work(profile, 1, 0, 100 * MS, "slow");
    for (uint64_t time = 0; time < 100 * MS; time += 20 * MS) {
        struct profile_sample *pool = add_wait(profile, 0, time, time + 4 * MS, "read", 1);
        pool->pooled = 100;
        pool->span = 20000;
    }
    assert_int_equal(charged(profile, VIEW_CRITICAL, "slow"), 100);
    assert_int_equal(charged(profile, VIEW_BLAME, "slow"), 20);
}

static void a_semaphore_is_a_lock_only_among_peers(UNUSED void **state)
{
    for (int producer = 0; producer < 2; producer++) {
        CLEANUP(cleanup_profile) struct profile *profile = make_run(3, 100 * MS);
        for (uint32_t turn = 0; turn < 10; turn++)
            add_wait(profile, 1 + turn % 2, turn * (10 * MS), (turn + 1) * (10 * MS), "sem_wait",
                     producer ? 0 : 2 - (int)turn % 2);
        CLEANUP(wait_causes_deinit) struct wait_causes causes;
        OK(wait_causes_init(&causes, profile));
        vec_each(facts, &causes.of)
            assert_int_equal(facts->is_contention, !producer);
    }
}

static void a_pool_that_passes_its_wakeups_on_is_no_lock(UNUSED void **state)
{
    CLEANUP(cleanup_profile) struct profile *profile = make_run(5, 100 * MS);
    for (uint64_t time = 0; time < 100 * MS; time += 10 * MS)
        for (uint32_t i = 1; i < 5; i++)
            add_wait(profile, i, time, time + 9 * MS + i * NS_PER_US, "sem_wait", (int)i - 1);
    CLEANUP(wait_causes_deinit) struct wait_causes causes;
    OK(wait_causes_init(&causes, profile));
    vec_each(facts, &causes.of)
        assert_false(facts->is_contention);
}

static void a_thread_that_only_times_the_workers_is_not_the_verdict(UNUSED void **state)
{
    CLEANUP(cleanup_profile) struct profile *profile = make_run(2, 100 * MS);
    add_wait(profile, 0, 0, 100 * MS, "usleep", -1);
    add_work(profile, 1, 0, 100 * MS, "work");
    struct verdict verdict;
    OK(verdict_init(&verdict, profile));
    assert_int_equal(verdict.cause, CAUSE_CPU);
    assert_string_equal(verdict.path.text, "work");
}

static void add_random_row(struct profile *profile, uint64_t *seed, uint64_t elapsed)
{
    static const char *const calls[] = {
        "read", "usleep", "sem_wait", "pthread_mutex_lock", "pthread_join", "epoll_wait"};
    uint32_t threads = profile->threads.count, thread = random_below(seed, threads);
    uint64_t from = random_below(seed, elapsed + MS), to = from + random_below(seed, 9 * MS);
    if (random_below(seed, 4) == 0) {
        add_work(profile, thread, from, to, "work");
        return;
    }
    const char *call = calls[random_below(seed, COUNT_OF(calls))];
    struct profile_sample *wait =
        add_wait(profile, thread, from, to, call, (int)random_below(seed, threads));
    wait->wake = random_below(seed, WAKE_COUNT);
    wait->wait_flags = random_below(seed, WAIT_FLAGS_LIMIT);
    wait->state = 1 + random_below(seed, STATE_COUNT - 1);
    if (random_below(seed, 3) == 0) {
        wait->pooled = random_below(seed, 50);
        wait->span = random_below(seed, 20000);
    }
}

/* Overlapping waits and cycles of wakers cannot be recorded, but a damaged file may have them. */
static void any_profile_has_a_path_as_long_as_its_run(UNUSED void **state)
{
    const uint64_t elapsed = 50 * MS;
    for (uint64_t round = 0, seed = 1; round < 300; round++) {
        CLEANUP(cleanup_profile) struct profile *profile = make_run(1 + round % 5, elapsed);
        vec_each(life, &profile->lives) {
            life->start = life->thread ? random_below(&seed, elapsed) : 0;
            life->end = life->start + 1 + random_below(&seed, elapsed);
            profile->threads.items[life->thread].creator = random_below(&seed, life->thread + 1);
        }
        for (uint64_t left = random_below(&seed, 60); left; left--)
            add_random_row(profile, &seed, elapsed);
        assert_int_equal(charged(profile, VIEW_CRITICAL, NULL), elapsed / MS);
        uint64_t waited = 0;
        vec_each(sample, &profile->samples)
            waited += sample_is_wait(sample) ? sample->weight : 0;
        assert_true(charged(profile, VIEW_BLAME, NULL) <= waited / 1000 + 1);
        struct verdict verdict;
        OK(verdict_init(&verdict, profile));
        assert_true(verdict.share >= 0 && verdict.share <= 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blame_passes_through_a_queue_to_the_holder),
        cmocka_unit_test(the_pieces_of_a_long_wait_share_its_waker),
        cmocka_unit_test(a_timer_thread_is_followed_only_while_it_is_waited_for),
        cmocka_unit_test(pooled_waits_lead_to_the_stage_that_never_waits),
        cmocka_unit_test(a_semaphore_is_a_lock_only_among_peers),
        cmocka_unit_test(a_pool_that_passes_its_wakeups_on_is_no_lock),
        cmocka_unit_test(a_thread_that_only_times_the_workers_is_not_the_verdict),
        cmocka_unit_test(any_profile_has_a_path_as_long_as_its_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
