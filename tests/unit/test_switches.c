/* Switches, losses, throttling and pauses, from lists of records. */
#include <string.h>

#include "tests/unit/feed.h"

enum {
    CODE = 0x10000,
    PID = 10
};

static void start_program(struct feed *feed)
{
    feed_start(feed, true);
    feed_exec(feed, 0, PID, "program");
    feed_map(feed, 0, PID, CODE, 0x1000, "/program");
}

static struct profile_life life_of(const struct feed *feed, uint32_t tid)
{
    vec_each(life, &feed->profile->lives)
        if (feed->profile->threads.items[life->thread].tid == tid)
            return *life;
    fail();
    return (struct profile_life){0};
}

/* In ns, with the leaf in this module. */
static uint64_t waited_in(const struct feed *feed, const char *module)
{
    uint64_t sum = 0;
    vec_each(sample, &feed->profile->samples)
        if (sample->state != STATE_RUNNING && strcmp(module_of(feed, sample), module) == 0)
            sum += sample->weight * NS_PER_US;
    return sum;
}

static void a_wait_gets_the_stack_that_came_before_its_switch(UNUSED void **state)
{
    CLEANUP(feed_deinit) struct feed feed;
    start_program(&feed);
    feed_wait_stack(&feed, 2 * MS, PID, PID, CODE);
    feed_switch(&feed, 2 * MS, PID, PID, SWITCH_BLOCKED);
    feed_switch(&feed, 32 * MS, PID, PID, SWITCH_IN);
    feed_switch(&feed, 33 * MS, PID, PID, SWITCH_BLOCKED);
    feed_switch(&feed, 53 * MS, PID, PID, SWITCH_IN);
    feed_switch(&feed, 54 * MS, PID, PID, SWITCH_PREEMPTED);
    feed_switch(&feed, 64 * MS, PID, PID, SWITCH_IN);
    feed_finish(&feed, 65 * MS);
    assert_int_equal(waited_in(&feed, "/program"), 30 * MS);
    struct profile_life life = life_of(&feed, PID);
    assert_int_equal(life.in_state[STATE_RUNNING], 5 * MS);
    assert_int_equal(life.in_state[STATE_WAIT_UNKNOWN], 50 * MS);
    assert_int_equal(life.in_state[STATE_RUNQUEUE], 10 * MS);
    assert_int_equal(fact_of(&feed, FACT_ALL_WAITING), 50 * MS);
}

static void a_checkpoint_does_not_book_a_woken_thread_as_blocked(UNUSED void **state)
{
    CLEANUP(feed_deinit) struct feed feed;
    start_program(&feed);
    feed_wait_stack(&feed, 2 * MS, PID, PID, CODE);
    feed_switch(&feed, 2 * MS, PID, PID, SWITCH_BLOCKED);
    OK(pipeline_checkpoint(feed.pipeline, ORIGIN + 20 * MS, ORIGIN + 20 * MS));
    feed_take(&feed, (struct record){RECORD_WAKEUP, 32 * MS, .wakeup = {PID, WAKEUP_IN_HARDIRQ}});
    OK(pipeline_checkpoint(feed.pipeline, ORIGIN + 200 * MS, ORIGIN + 200 * MS));
    feed_switch(&feed, 232 * MS, PID, PID, SWITCH_IN);
    feed_finish(&feed, 233 * MS);
    assert_int_equal(waited_in(&feed, "/program"), 30 * MS);
    assert_int_equal(life_of(&feed, PID).in_state[STATE_RUNQUEUE], 200 * MS);
    assert_int_equal(fact_of(&feed, FACT_ALL_WAITING), 30 * MS);
}

static void time_across_lost_switches_is_neither_running_nor_under_a_stack(UNUSED void **state)
{
    CLEANUP(feed_deinit) struct feed feed;
    start_program(&feed);
    feed_wait_stack(&feed, MS, PID, PID, CODE);
    feed_switch(&feed, MS, PID, PID, SWITCH_BLOCKED);
    feed_take(&feed, (struct record){RECORD_LOST, 40 * MS, .loss = {LOSS_SWITCHES, 6}});
    feed_switch(&feed, 41 * MS, PID, PID, SWITCH_IN);
    /* A second switch in: the one out is missing. */
    feed_switch(&feed, 61 * MS, PID, PID, SWITCH_IN);
    feed_finish(&feed, 62 * MS);
    assert_int_equal(waited_in(&feed, "/program"), 0);
    assert_int_equal(life_of(&feed, PID).in_state[STATE_RUNNING], 2 * MS);
    assert_int_equal(life_of(&feed, PID).in_state[STATE_WAIT_UNKNOWN], 60 * MS);
    assert_int_equal(fact_of(&feed, FACT_LOST_SWITCHES), 6);
}

static void throttled_time_is_summed_for_each_event(UNUSED void **state)
{
    CLEANUP(feed_deinit) struct feed feed;
    start_program(&feed);
    feed_take(&feed, (struct record){RECORD_THROTTLE, 1 * MS, .throttled = 7});
    feed_take(&feed, (struct record){RECORD_THROTTLE, 2 * MS, .throttled = 8});
    feed_take(&feed, (struct record){RECORD_UNTHROTTLE, 5 * MS, .throttled = 7});
    feed_take(&feed, (struct record){RECORD_UNTHROTTLE, 9 * MS, .throttled = 8});
    feed_take(&feed, (struct record){RECORD_UNTHROTTLE, 10 * MS, .throttled = 8});
    feed_finish(&feed, 11 * MS);
    assert_int_equal(fact_of(&feed, FACT_THROTTLED), 2);
    assert_int_equal(fact_of(&feed, FACT_THROTTLED_TIME), 11 * MS);
}

static void a_pause_is_left_out_of_every_time(UNUSED void **state)
{
    CLEANUP(feed_deinit) struct feed feed;
    start_program(&feed);
    OK(pipeline_pause(feed.pipeline, ORIGIN + 3 * MS));
    OK(pipeline_resume(feed.pipeline, ORIGIN + 503 * MS));
    feed_sample(&feed, 504 * MS, PID, PID, CODE);
    assert_int_equal(vec_last(&feed.profile->samples)->time, 4 * MS);
    feed_finish(&feed, 505 * MS);
    assert_int_equal(fact_of(&feed, FACT_ELAPSED), 5 * MS);
    assert_int_equal(life_of(&feed, PID).in_state[STATE_RUNNING], 5 * MS);
}

enum {
    THREADS = 5
};

struct true_thread {
    enum thread_state state;
    uint64_t since, in_state[STATE_COUNT];
};

static void enter(struct true_thread *thread, enum thread_state state, uint64_t time)
{
    thread->in_state[thread->state] += time - EXCHANGE(thread->since, time);
    thread->state = state;
}

static void take_random_step(struct feed *feed, struct true_thread *threads, uint64_t time,
                             uint64_t *seed)
{
    uint32_t index = random_below(seed, THREADS), tid = PID + index;
    uint64_t choice = random_below(seed, 5);
    if (threads[index].state != STATE_RUNNING) {
        feed_switch(feed, time, PID, tid, SWITCH_IN);
        enter(&threads[index], STATE_RUNNING, time);
    } else if (choice == 0) {
        feed_sample(feed, time, PID, tid, CODE);
    } else {
        if (choice > 2)
            feed_wait_stack(feed, time, PID, tid, CODE + choice);
        feed_switch(feed, time, PID, tid, choice == 1 ? SWITCH_PREEMPTED : SWITCH_BLOCKED);
        enter(&threads[index], choice == 1 ? STATE_RUNQUEUE : STATE_WAIT_UNKNOWN, time);
    }
}

/* Waits are pooled, booked in pieces at checkpoints and rounded to microseconds on the way. */
static void every_threads_time_adds_up_by_state(UNUSED void **state)
{
    for (uint64_t seed = 1, round = 0; round < 30; round++) {
        CLEANUP(feed_deinit) struct feed feed;
        start_program(&feed);
        struct true_thread threads[THREADS] = {0};
        for (uint32_t i = 1; i < THREADS; i++) {
            feed_fork(&feed, 0, (struct record_task){PID, PID, PID + i, PID});
            threads[i].state = STATE_RUNQUEUE;
        }
        uint64_t time = 0;
        for (int step = 0; step < 3000; step++) {
            time += NS_PER_US << random_below(&seed, 14);
            take_random_step(&feed, threads, time, &seed);
            if (random_below(&seed, 100) == 0)
                OK(pipeline_checkpoint(feed.pipeline, ORIGIN + time, ORIGIN + time));
        }
        feed_finish(&feed, time);
        for (uint32_t i = 0; i < THREADS; i++) {
            enter(&threads[i], STATE_RUNNING, time);
            struct profile_life life = life_of(&feed, PID + i);
            assert_int_equal(life.end - life.start, time);
            for (enum thread_state kind = 0; kind < STATE_COUNT; kind++)
                assert_in_range(life.in_state[kind] + 100 * NS_PER_US, threads[i].in_state[kind],
                                threads[i].in_state[kind] + 200 * NS_PER_US);
        }
    }
}

static void wait_unsampled(struct feed *feed, uint32_t tid, uint64_t *time, uint64_t length)
{
    feed_switch(feed, *time += NS_PER_US, PID, tid, SWITCH_BLOCKED);
    feed_switch(feed, *time += length, PID, tid, SWITCH_IN);
}

/* This decides whether bursts of samples may be sparse. */
static void only_short_waits_outside_a_flood_want_a_sample(UNUSED void **state)
{
    CLEANUP(feed_deinit) struct feed feed;
    start_program(&feed);
    feed_fork(&feed, 0, (struct record_task){PID, PID, PID + 1, PID});
    uint64_t time = 0;
    for (int i = 0; i < 100; i++)
        wait_unsampled(&feed, PID + 1, &time, 3 * NS_PER_US);
    wait_unsampled(&feed, PID + 1, &time, 200 * NS_PER_US);
    wait_unsampled(&feed, PID, &time, 20 * MS);
    assert_int_equal(pipeline_last_wanted_sample(feed.pipeline), 0);
    wait_unsampled(&feed, PID, &time, 200 * NS_PER_US);
    assert_int_equal(pipeline_last_wanted_sample(feed.pipeline), ORIGIN + time);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wait_gets_the_stack_that_came_before_its_switch),
        cmocka_unit_test(a_checkpoint_does_not_book_a_woken_thread_as_blocked),
        cmocka_unit_test(time_across_lost_switches_is_neither_running_nor_under_a_stack),
        cmocka_unit_test(throttled_time_is_summed_for_each_event),
        cmocka_unit_test(a_pause_is_left_out_of_every_time),
        cmocka_unit_test(every_threads_time_adds_up_by_state),
        cmocka_unit_test(only_short_waits_outside_a_flood_want_a_sample),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
