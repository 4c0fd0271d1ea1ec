/* Slices of made-up profiles: whatever the cuts, nothing is lost or counted twice. */
#include "model/slice.h"

#include "model/system_stats.h"
#include "model/thread_sweep.h"
#include "unit.h"

enum {
    THREADS = 40,
    ROWS = 400,
    RUN_US = 100000,
    CLOCK = 0,
    WAIT = 1,
};

/* Thread N has the tid N and one stack, whose function has the same name as the thread. It is woken
 * by the thread with half its number, which also created it. */
static struct profile *make_profile(uint64_t seed)
{
    struct profile *profile;
    assert_int_equal(profile_create(&profile), 0);
    profile_add_event(profile, "cpu-clock", UNIT_MICROSECONDS, EVENT_SAMPLED);
    profile_add_event(profile, "wait", UNIT_MICROSECONDS, EVENT_WAIT);
    int module = profile_add_module(profile, "/bin/x", NULL, MODULE_USER);
    for (uint32_t id = 0; id < THREADS; id++) {
        char name[16];
        snprintf(name, sizeof(name), "n%u", id);
        profile_add_thread(profile, 1, id, name, -1);
        profile->threads.items[id].creator = id / 2;
        profile_add_stack(
            profile, 0,
            profile_add_named_frame(profile, module, profile_add_string(profile, name)));
    }
    for (int i = 0; i < ROWS; i++) {
        uint32_t thread = random_below(&seed, THREADS),
                 length = 1 + random_below(&seed, RUN_US / 10);
        struct profile_sample row = {random_below(&seed, RUN_US - length) * NS_PER_US +
                                         random_below(&seed, 1000),
                                     length, .thread = thread, .stack = thread + 1, .count = 1};
        if (i % 3) {
            row.event = WAIT;
            row.state = STATE_WAIT_OTHER;
            row.wake = WAKE_TRACED;
            row.waker = thread / 2;
        }
        if (i % 3 == 2) {
            row.span = length;
            row.weight = 1 + random_below(&seed, length);
            row.pooled = 1 + random_below(&seed, 50);
        }
        assert_true(vec_push(&profile->samples, row) >= 0);
    }
    return profile;
}

struct totals {
    uint64_t weight[THREADS], count[THREADS];
};

static void add_up(const struct profile *profile, struct totals *totals)
{
    vec_each(row, &profile->samples) {
        const struct profile_thread *thread = &profile->threads.items[row->thread];
        const struct profile_frame *frame = profile_stack_frame(profile, row->stack);
        assert_string_equal(
            profile_text(profile, profile_frame_symbol(profile, frame, 0)->function),
            profile_text(profile, thread->name));
        if (row->wake == WAKE_TRACED)
            assert_int_equal(profile->threads.items[row->waker].tid, thread->tid / 2);
        assert_int_equal(thread->first, row->thread);
        if (thread->creator != row->thread)
            assert_int_equal(profile->threads.items[thread->creator].tid, thread->tid / 2);
        totals->weight[thread->tid] += row->weight;
        totals->count[thread->tid] += row->count;
    }
}

static void sweep(struct profile *profile)
{
    CLEANUP(thread_sweep_deinit) struct thread_sweep threads;
    assert_int_equal(thread_sweep_begin(&threads, profile), 0);
    thread_sweep_compact(&threads, profile);
}

static void parts_add_up_to_the_whole(UNUSED void **state)
{
    for (unsigned round = 1; round <= 100; round++) {
        uint64_t seed = round;
        CLEANUP(cleanup_profile) struct profile *profile = make_profile(seed);
        struct totals whole = {0}, parts = {0};
        add_up(profile, &whole);
        for (uint64_t from = 0, to; from <= RUN_US * NS_PER_US; from = to) {
            to = from + 1 + random_below(&seed, RUN_US * NS_PER_US / 8);
            CLEANUP(cleanup_profile) struct profile *part = NULL;
            assert_int_equal(profile_slice(profile, (struct slice_range){from, .to = to}, &part),
                             0);
            vec_each(row, &part->samples)
                assert_true((row->event == WAIT ? sample_span_end(row) : row->time) <
                            to - from + NS_PER_US);
            add_up(part, &parts);
            assert_int_equal(profile_drop_before(profile, to), 0);
            sweep(profile);
        }
        assert_memory_equal(&parts, &whole, sizeof(whole));
        assert_int_equal(profile->threads.count, 1);
    }
}

static void a_row_that_comes_late_goes_to_the_next_part(UNUSED void **state)
{
    CLEANUP(cleanup_profile) struct profile *profile = make_profile(1), *part = NULL;
    struct slice_range after_all = {NS_PER_S, 2 * NS_PER_S, .takes_earlier = true};
    assert_int_equal(profile_slice(profile, after_all, &part), 0);
    struct totals whole = {0}, late = {0};
    add_up(profile, &whole);
    add_up(part, &late);
    assert_memory_equal(&late, &whole, sizeof(whole));
}

static void counters_begin_at_zero_and_levels_do_not(UNUSED void **state)
{
    CLEANUP(cleanup_profile) struct profile *profile = NULL, *part = NULL;
    assert_int_equal(profile_create(&profile), 0);
    for (uint64_t second = 1; second <= 5; second++) {
        system_stats_add_reading(profile, second * NS_PER_S, READING_USER_NS, second * 100);
        system_stats_add_reading(profile, second * NS_PER_S, READING_RESIDENT_BYTES, second * 7);
        if (second == 1 || second == 4)
            system_stats_add_disk_reading(profile, second * NS_PER_S, "sda", DISK_READS, second);
    }
    assert_int_equal(profile_drop_before(profile, 2 * NS_PER_S), 0);
    assert_int_equal(profile->readings.count, 10);
    struct slice_range range = {2 * NS_PER_S, .to = 4 * NS_PER_S};
    assert_int_equal(profile_slice(profile, range, &part), 0);
    CLEANUP(system_stats_log_deinit) struct system_stats_log log = {0};
    assert_int_equal(system_stats_log_init(&log, part), 0);
    assert_int_equal(log.run.to, 2 * NS_PER_S);
    assert_int_equal(system_stats_change(&log, READING_USER_NS, log.run), 200);
    assert_int_equal(system_stats_peak(&log, READING_RESIDENT_BYTES, log.run), 28);
    assert_int_equal(system_stats_disk_change(log.disks.items, DISK_READS, log.run), 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parts_add_up_to_the_whole),
        cmocka_unit_test(a_row_that_comes_late_goes_to_the_next_part),
        cmocka_unit_test(counters_begin_at_zero_and_levels_do_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
