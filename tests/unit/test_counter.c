/* Scaling, groups and hybrid CPUs, on a PMU that this file makes up: it defines syscall(), and a
 * counter is a file that holds its reading. */
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "session/stat/counting.h"
#include "tests/unit/unit.h"

enum {
    MAX_FDS = 256,
    TIME = 1000000
};

static struct {
    int counters; /* that a group may ask for */
    int free;     /* that it can really have */
    int members[MAX_FDS], leader[MAX_FDS];
    uint32_t kind[MAX_FDS];
} pmu;

static void set_reading(int fd, uint64_t value, uint64_t running)
{
    assert_int_equal(pwrite(fd, (uint64_t[]){value, TIME, running}, 24, 0), 24);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
long syscall(long number, ...)
{
    assert_int_equal(number, SYS_perf_event_open);
    va_list arguments;
    va_start(arguments, number);
    const struct perf_event_attr *attr = va_arg(arguments, void *);
    va_arg(arguments, int);
    va_arg(arguments, int);
    int leader = va_arg(arguments, int);
    va_end(arguments);
    uint32_t kind = attr->config >> 32;
    if (leader >= 0 && (pmu.members[leader] == pmu.counters || pmu.kind[leader] != kind)) {
        errno = EINVAL;
        return -1;
    }
    int fd = memfd_create("counter", MFD_CLOEXEC);
    assert_in_range(fd, 0, MAX_FDS - 1);
    pmu.members[fd] = 0;
    pmu.kind[fd] = kind;
    pmu.leader[fd] = leader = leader < 0 ? fd : leader;
    set_reading(fd, 1, TIME);
    if (++pmu.members[leader] > pmu.free)
        set_reading(leader, 0, 0);
    return fd;
}

struct run {
    struct event_list events;
    struct target target;
    struct counting counting;
    struct stat_result result;
};

static void run_deinit(struct run *run)
{
    stat_result_deinit(&run->result);
    counting_deinit(&run->counting);
    target_deinit(&run->target);
    event_list_deinit(&run->events);
}

/* Gives every event one encoding for each kind of core, whatever this machine has. */
static void run_start(struct run *run, const char *events, uint64_t kinds)
{
    *run = (struct run){.events.pmu_root = "/nonexistent"};
    OK(event_list_parse(&run->events, events));
    vec_each(event, &run->events) {
        struct perf_event_attr attr = event->encodings.items->attr;
        OK(vec_extend(&event->encodings, kinds));
        for (uint64_t kind = 0; kinds > 1 && kind < kinds; kind++) {
            struct event_encoding *encoding = &event->encodings.items[kind];
            encoding->attr = attr;
            encoding->attr.config |= kind << 32;
            OK(cpu_list_parse(kind ? "1-1023" : "0", &encoding->cpus));
        }
    }
    OK(target_init(&run->target, &(struct target_spec){0}));
    OK(target_set_command(&run->target, getpid(), "self"));
    OK(counting_init(&run->counting, &run->events, &run->target));
    stat_result_init(&run->result);
    OK(counting_describe(&run->counting, &run->result));
    OK(counting_start(&run->counting));
}

static int fd_of(const struct run *run, size_t event, size_t kind)
{
    return run->counting.set.counters.items[event].slots.items[kind].fd;
}

/* `expected` has a digit for each event: the index of the event that leads its group. */
static void check_groups(const char *events, int counters, int free, const char *expected)
{
    pmu.counters = counters;
    pmu.free = free;
    for (size_t kinds = 1; kinds <= 2; kinds++) {
        CLEANUP(run_deinit) struct run run;
        run_start(&run, events, kinds);
        for (size_t kind = 0; kind < kinds; kind++)
            for (size_t i = 0; i < strlen(expected); i++)
                assert_int_equal(pmu.leader[fd_of(&run, i, kind)],
                                 fd_of(&run, (size_t)(expected[i] - '0'), kind));
    }
}

static void the_events_of_a_ratio_stay_together(UNUSED void **state)
{
    const char *events = "cycles,branches,cache-misses,instructions,branch-misses,"
                         "cache-references,bus-cycles";
    check_groups(events, 6, 6, "0000006");
    check_groups(events, 4, 4, "0120126");
    check_groups(events, 6, 5, "0120126"); /* the watchdog holds one */
    check_groups(events, 1, 1, "0123456");
}

static void a_group_is_split_only_if_it_does_not_fit(UNUSED void **state)
{
    const char *events = "{bus-cycles,cycles,instructions},{r1,r2},r3";
    check_groups(events, 3, 3, "000335");
    check_groups(events, 2, 2, "011335");
    CLEANUP(run_deinit) struct run run;
    run_start(&run, events, 1);
    OK(counting_add_run(&run.counting, 1, NULL, &run.result));
    assert_non_null(strstr(run.result.whole.events.items[0].reason, "split"));
    assert_null(run.result.whole.events.items[3].reason);
}

static void a_hybrid_cpu_adds_its_cores_unscaled(UNUSED void **state)
{
    pmu.counters = pmu.free = 4;
    CLEANUP(run_deinit) struct run run;
    run_start(&run, "cycles,bus-cycles,branches", 2);
    set_reading(fd_of(&run, 0, 0), 900, TIME / 4);
    set_reading(fd_of(&run, 0, 1), 100, TIME * 3 / 4);
    set_reading(fd_of(&run, 1, 0), 900, TIME / 4);
    set_reading(fd_of(&run, 1, 1), 100, TIME / 4);
    set_reading(fd_of(&run, 2, 0), 0, 0);
    set_reading(fd_of(&run, 2, 1), 0, 0);
    OK(counting_add_run(&run.counting, 1, NULL, &run.result));
    const struct measure *events = run.result.whole.events.items;
    assert_true(events[0].status == MEASURE_COUNTED && events[0].values.items[0] == 1000);
    assert_true(events[1].status == MEASURE_SCALED && events[1].values.items[0] == 2000);
    assert_true(events[1].coverage == 0.5);
    assert_true(events[2].status == MEASURE_NOT_COUNTED && isnan(events[2].values.items[0]));
}

static void readings_combine(UNUSED void **state)
{
    static const struct {
        struct counter_reading readings[2];
        bool is_partial;
        struct count count;
    } cases[] = {
        /* The product needs more than 64 bits, and a double would lose the last digit. */
        {{{(1ULL << 61) + 1, 3ULL << 40, 1ULL << 40, false}},
         false,
         {(3ULL << 61) + 3, COUNT_SCALED, 1. / 3}},
        {{{UINT64_MAX, 4, 1, false}}, false, {UINT64_MAX, COUNT_SCALED, 0.25}},
        {{{10, 100, 50, false}, {1000, 100, 100, false}}, false, {1020, COUNT_SCALED, 0.75}},
        {{{10, 100, 100, false}, {0, 100, 0, false}}, false, {20, COUNT_SCALED, 0.5}},
        {{{10, 100, 25, false}}, true, {10, COUNT_EXACT, 0.25}},
        {{{0, 100, 0, false}}, false, {0, COUNT_MISSING, 0}},
        {{{0, 0, 0, false}}, false, {0, COUNT_EXACT, 1}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct count count = count_combine(cases[i].readings, 2, cases[i].is_partial);
        assert_int_equal(count.value, cases[i].count.value);
        assert_int_equal(count.quality, cases[i].count.quality);
        assert_true(count.coverage == cases[i].count.coverage);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_events_of_a_ratio_stay_together),
        cmocka_unit_test(a_group_is_split_only_if_it_does_not_fit),
        cmocka_unit_test(a_hybrid_cpu_adds_its_cores_unscaled),
        cmocka_unit_test(readings_combine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
