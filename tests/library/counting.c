/* Counters and regions against known numbers of page faults. */
#include "tests/library/support.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>

#include "tests/fixtures/record/spin.h"

/* Faults of the test's own: first uses of code, stack and heap, and a sanitizer's. */
enum {
    SLACK = IS_SANITIZED ? 150 : 15
};

static uint64_t faults(ptk_counters *counters)
{
    uint64_t values[3] = {0};
    OK(ptk_counters_read(counters, values, 3));
    return values[0];
}

static void *touch_many(void *unused)
{
    touch_pages(2000);
    return unused;
}

static void run_thread(void *(*work)(void *), void *context)
{
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, work, context), 0);
    pthread_join(thread, NULL);
}

TEST(counts_are_of_the_calling_thread_in_the_order_of_the_list)
{
    ptk_counters *counters;
    OK(ptk_counters_open("faults, task-clock,{major-faults,minor-faults}", &counters));
    assert_int_equal(ptk_counters_count(counters), 4);
    uint64_t before[4], after[4];
    OK(ptk_counters_read(counters, before, 4));
    touch_pages(1000);
    run_thread(touch_many, NULL);
    spin(20);
    OK(ptk_counters_read(counters, after, 4));
    assert_in_range(after[0] - before[0], 1000, 1000 + SLACK);
    assert_in_range(after[1] - before[1], 15000000, 1000000000);
    assert_in_range(after[2] - before[2], 0, SLACK);
    assert_in_range(after[3] - before[3], 1000, 1000 + SLACK);

    struct ptk_counter_info info = {.size = sizeof(info)};
    OK(ptk_counters_describe(counters, 0, &info));
    assert_string_equal(info.name, "faults");
    assert_string_equal(info.canonical, "page-faults");
    assert_true(info.coverage == 1 && !info.is_scaled && info.method == PTK_READ_SYSCALL);
    ptk_counters_destroy(counters);
}

TEST(a_pause_counts_nothing)
{
    ptk_counters *counters;
    struct ptk_counters_options options = {sizeof(options), PTK_COUNTERS_PAUSED};
    OK(ptk_counters_open_with("page-faults:u", &options, &counters));
    touch_pages(500);
    assert_int_equal(faults(counters), 0);
    OK(ptk_counters_resume(counters));
    touch_pages(300);
    OK(ptk_counters_pause(counters));
    touch_pages(500);
    assert_in_range(faults(counters), 300, 300 + SLACK);
    ptk_counters_destroy(counters);
}

TEST(misuse_is_explained_and_leaves_nothing)
{
    int descriptors = count_descriptors();
    ptk_counters *counters;
    uint64_t value;
    FAILS(ptk_counters_open(NULL, &counters), EINVAL, "'events' is NULL");
    FAILS(ptk_counters_open("page-faults,nonesuch", &counters), ENOENT, "nonesuch");
    FAILS(ptk_counters_open("page-faults,cs:u", &counters), ENOTSUP, "cannot count 'cs:u'");
    FAILS(ptk_counters_open("", &counters), EINVAL, "missing");
    assert_null(counters);
    OK(ptk_counters_open("page-faults,task-clock", &counters));
    FAILS(ptk_counters_read(counters, &value, 1), ERANGE, "2 events");
    ptk_counters_destroy(counters);
    ptk_counters_destroy(NULL);
    assert_int_equal(count_descriptors(), descriptors);
}

TEST(structs_of_other_releases_work)
{
    ptk_counters *counters;
    uint64_t older[1] = {sizeof(older)}, newer[4] = {sizeof(newer)}, unset[2] = {0};
    FAILS(ptk_counters_open_with("faults", (void *)unset, &counters), EINVAL, "'size' is 0");
    OK(ptk_counters_open_with("faults", (void *)newer, &counters));
    ptk_counters_destroy(counters);
    newer[3] = 1;
    FAILS(ptk_counters_open_with("faults", (void *)newer, &counters), E2BIG, "does not know");
    struct ptk_counters_options flagged = {sizeof(flagged), 1ULL << 63};
    FAILS(ptk_counters_open_with("faults", &flagged, &counters), E2BIG, "does not know");
    OK(ptk_counters_open_with("faults", (void *)older, &counters));
    uint64_t short_info[3] = {2 * sizeof(uint64_t), 0, 77};
    OK(ptk_counters_describe(counters, 0, (void *)short_info));
    assert_true(short_info[1] != 0 && short_info[2] == 77);
    uint64_t long_info[32] = {sizeof(long_info), [31] = 77};
    OK(ptk_counters_describe(counters, 0, (void *)long_info));
    assert_true(long_info[0] == sizeof(struct ptk_counter_info) && long_info[31] == 0);
    ptk_counters_destroy(counters);
}

static struct ptk_region_summary summarize(ptk_regions *regions, const char *name,
                                           const char *event)
{
    struct ptk_region_summary summary = {.size = sizeof(summary)};
    OK(ptk_region_summarize(regions, name, event, &summary));
    return summary;
}

/* The calls of "inner" have 1 to 100 faults. */
static void *nest(void *regions)
{
    ptk_region_begin(regions, "outer");
    for (int i = 1; i <= 100; i++) {
        char name[] = "inner";
        ptk_region_begin(regions, name);
        touch_pages(i);
        ptk_region_end(regions, "inner");
    }
    touch_pages(450);
    ptk_region_end(regions, "outer");
    return NULL;
}

TEST(regions_nest_and_add_up_over_threads)
{
    ptk_regions *regions;
    OK(ptk_regions_create(NULL, &regions));
    int descriptors = count_descriptors();
    nest(regions);
    run_thread(nest, regions);
    assert_int_equal(count_descriptors(), descriptors);
    struct ptk_region_summary inner = summarize(regions, "inner", "page-faults");
    assert_int_equal(inner.calls, 200);
    assert_in_range(inner.total, 10100, 10100 + SLACK);
    assert_in_range(inner.p50, 50, 51);
    assert_in_range(inner.p99, 99, 100);
    assert_in_range(inner.max, 100, 100 + SLACK);
    assert_in_range(summarize(regions, "outer", "page-faults").total, 11000, 11000 + 4 * SLACK);
    assert_string_equal(ptk_regions_name(regions, 0), "outer");
    assert_string_equal(ptk_regions_name(regions, 1), "inner");
    assert_null(ptk_regions_name(regions, 2));
    ptk_regions_destroy(regions);
}

TEST(a_summary_tells_where_its_event_counted)
{
    const char *events[] = {"faults", "minor-faults:u"};
    for (size_t i = 0; i < sizeof(events) / sizeof(*events); i++) {
        ptk_counters *counters;
        ptk_regions *regions;
        struct ptk_counter_info info = {.size = sizeof(info)};
        OK(ptk_counters_open(events[i], &counters) || ptk_counters_describe(counters, 0, &info));
        OK(ptk_regions_create(&(struct ptk_regions_options){16, events[i]}, &regions));
        OK(ptk_region_begin(regions, "a") || ptk_region_end(regions, "a"));
        struct ptk_region_summary summary = summarize(regions, "a", events[i]);
        assert_string_equal(summary.scope, strchr(events[i], ':') ? "user" : info.scope);
        assert_true(summary.coverage == 1 && !summary.is_scaled);
        assert_string_equal(summarize(regions, "a", NULL).scope, "user+kernel");
        ptk_regions_destroy(regions);
        ptk_counters_destroy(counters);
    }
}

TEST(recursion_counts_once_in_the_total)
{
    ptk_regions *regions;
    OK(ptk_regions_create(&(struct ptk_regions_options){16, "faults"}, &regions));
    for (int i = 0; i < 50; i++)
        OK(ptk_region_begin(regions, "deep"));
    touch_pages(1000);
    for (int i = 0; i < 50; i++)
        OK(ptk_region_end(regions, "deep"));
    struct ptk_region_summary deep = summarize(regions, "deep", "faults");
    assert_int_equal(deep.calls, 50);
    assert_in_range(deep.total, 1000, 1000 + SLACK);
    ptk_regions_destroy(regions);
}

TEST(a_forgotten_end_hides_no_later_call)
{
    ptk_regions *regions;
    OK(ptk_regions_create(NULL, &regions));
    for (int i = 0; i < 10; i++) {
        OK(ptk_region_begin(regions, "step"));
        touch_pages(100);
        if (i != 1)
            OK(ptk_region_end(regions, "step"));
    }
    struct ptk_region_summary step = summarize(regions, "step", "FAULTS");
    assert_true(step.calls == 9 && step.unfinished == 1 && step.missed == 0);
    assert_in_range(step.total, 900, 900 + SLACK);
    ptk_regions_destroy(regions);
}

static void *call_once(void *regions)
{
    errno = EDOM;
    ptk_region_begin(regions, "once");
    ptk_region_end(regions, "once");
    return errno == EDOM ? NULL : regions;
}

/* On the smallest stack that a thread can have. */
static void call_on_new_thread(ptk_regions *regions)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (!IS_SANITIZED)
        pthread_attr_setstacksize(&attributes, (size_t)sysconf(_SC_THREAD_STACK_MIN));
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, &attributes, call_once, regions), 0);
    pthread_attr_destroy(&attributes);
    void *lost_errno;
    pthread_join(thread, &lost_errno);
    assert_null(lost_errno);
}

TEST(a_call_that_fails_is_counted_and_leaves_errno)
{
    ptk_regions *regions;
    OK(ptk_regions_create(NULL, &regions));
    call_on_new_thread(regions);
    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max});
    call_on_new_thread(regions);
    setrlimit(RLIMIT_NOFILE, &usual);
    struct ptk_region_summary once = summarize(regions, "once", NULL);
    assert_true(once.calls == 1 && once.missed == 1 && once.unfinished == 0);
    ptk_regions_destroy(regions);
}

TEST(misplaced_regions_are_refused)
{
    ptk_regions *regions;
    struct ptk_region_summary summary = {.size = sizeof(summary)};
    OK(ptk_region_begin(NULL, "off") || ptk_region_end(NULL, "off"));
    FAILS(ptk_regions_create(&(struct ptk_regions_options){16, "cs:u"}, &regions), ENOTSUP, "cs:u");
    OK(ptk_regions_create(&(struct ptk_regions_options){16, ""}, &regions));
    FAILS(ptk_region_end(regions, "a"), EINVAL, "none open");
    FAILS(ptk_region_begin(regions, ""), EINVAL, "1 to 255 bytes");
    OK(ptk_region_begin(regions, "a") || ptk_region_begin(regions, "b"));
    FAILS(ptk_region_end(regions, "a"), EINVAL, "innermost open one is 'b'");
    usleep(20000);
    OK(ptk_region_end(regions, "b") || ptk_region_end(regions, "a"));
    assert_true(summarize(regions, "a", NULL).total >= 19900000);
    FAILS(ptk_region_summarize(regions, "c", NULL, &summary), ENOENT, "'c'");
    FAILS(ptk_region_summarize(regions, "a", "faults", &summary), ENOENT, "do not count 'faults'");
    FAILS(ptk_regions_save(regions, "absent/a.json"), ENOENT, "absent/a.json");
    char name[16];
    for (int i = 2; i < 1000; i++) {
        snprintf(name, sizeof(name), "%d", i);
        OK(ptk_region_begin(regions, name) || ptk_region_end(regions, name));
    }
    FAILS(ptk_region_begin(regions, "one more"), E2BIG, "1000 already");
    ptk_regions_destroy(regions);
}

static pthread_barrier_t barrier;

static void *outlive(void *regions)
{
    ptk_region_begin(regions, "left open");
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return NULL;
}

TEST(a_thread_may_outlive_its_regions)
{
    int descriptors = count_descriptors();
    ptk_regions *regions;
    OK(ptk_regions_create(NULL, &regions));
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 2);
    assert_int_equal(pthread_create(&thread, NULL, outlive, regions), 0);
    pthread_barrier_wait(&barrier);
    ptk_regions_destroy(regions);
    assert_int_equal(count_descriptors(), descriptors);
    pthread_barrier_wait(&barrier);
    pthread_join(thread, NULL);
}

struct inheritance {
    int descriptors;
    ptk_counters *counters;
    ptk_regions *regions;
};

static int use_inheritance(void *context)
{
    const struct inheritance *parent = context;
    uint64_t value;
    if (count_descriptors() != parent->descriptors ||
        ptk_counters_read(parent->counters, &value, 1) != -ECHILD ||
        ptk_counters_pause(parent->counters) != -ECHILD ||
        ptk_region_begin(parent->regions, "child") != -ECHILD)
        return 1;
    ptk_counters_destroy(parent->counters);
    ptk_regions_destroy(parent->regions);
    ptk_regions *own;
    return ptk_regions_create(NULL, &own) || ptk_region_begin(own, "a") || ptk_region_end(own, "a");
}

TEST(a_child_inherits_no_descriptor_and_harms_nothing)
{
    struct inheritance parent = {.descriptors = count_descriptors()};
    OK(ptk_counters_open("page-faults", &parent.counters));
    OK(ptk_regions_create(NULL, &parent.regions));
    assert_int_equal(status_in_child(use_inheritance, &parent), 0);
    uint64_t before = faults(parent.counters);
    touch_pages(1000);
    assert_in_range(faults(parent.counters) - before, 1000, 1000 + SLACK);
    ptk_counters_destroy(parent.counters);
    ptk_regions_destroy(parent.regions);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_are_of_the_calling_thread_in_the_order_of_the_list),
        cmocka_unit_test(a_pause_counts_nothing),
        cmocka_unit_test(misuse_is_explained_and_leaves_nothing),
        cmocka_unit_test(structs_of_other_releases_work),
        cmocka_unit_test(regions_nest_and_add_up_over_threads),
        cmocka_unit_test(a_summary_tells_where_its_event_counted),
        cmocka_unit_test(recursion_counts_once_in_the_total),
        cmocka_unit_test(a_forgotten_end_hides_no_later_call),
        cmocka_unit_test(a_call_that_fails_is_counted_and_leaves_errno),
        cmocka_unit_test(misplaced_regions_are_refused),
        cmocka_unit_test(a_thread_may_outlive_its_regions),
        cmocka_unit_test(a_child_inherits_no_descriptor_and_harms_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
