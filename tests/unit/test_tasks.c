/* Forks, execs, mappings, exits and reused ids, from lists of records. */
#include <string.h>

#include "session/pipeline/pipeline_slices.h"
#include "tests/unit/feed.h"

enum {
    CODE = 0x10000,
    PAGE = 0x1000
};

static void assert_last(const struct feed *feed, const char *thread, const char *module)
{
    const struct profile_sample *sample = vec_last(&feed->profile->samples);
    assert_string_equal(profile_text(feed->profile, thread_of(feed, sample)->name), thread);
    assert_string_equal(module_of(feed, sample), module);
}

static void start_shell(struct feed *feed)
{
    feed_start(feed, false);
    feed_exec(feed, 0, 10, "sh");
    feed_map(feed, 0, 10, CODE, PAGE, "/bin/sh");
}

static void a_child_has_its_parents_code_until_its_exec(UNUSED void **state)
{
    CLEANUP(feed_deinit) struct feed feed;
    start_shell(&feed);
    feed_fork(&feed, 1, (struct record_task){11, 10, 11, 10});
    feed_map(&feed, 2, 10, CODE, PAGE, "/lib/later.so");
    feed_sample(&feed, 3, 11, 11, CODE);
    assert_last(&feed, "sh", "/bin/sh");
    feed_exec(&feed, 4, 11, "cc");
    feed_sample(&feed, 5, 11, 11, CODE);
    assert_last(&feed, "cc", "");
    feed_map(&feed, 6, 11, CODE, PAGE, "/bin/cc");
    feed_sample(&feed, 7, 11, 11, CODE);
    assert_last(&feed, "cc", "/bin/cc");
    feed_sample(&feed, 8, 10, 10, CODE);
    assert_last(&feed, "sh", "/lib/later.so");
}

static void an_exec_by_another_thread_takes_the_leaders_id(UNUSED void **state)
{
    CLEANUP(feed_deinit) struct feed feed;
    start_shell(&feed);
    feed_fork(&feed, 1, (struct record_task){10, 10, 11, 10});
    feed_exit(&feed, 2, 10, 10);
    feed_sample(&feed, 3, 10, 11, CODE);
    assert_last(&feed, "sh", "/bin/sh");
    feed_exec(&feed, 4, 10, "next");
    assert_null(pipeline_find_task(feed.pipeline, 11)->process);
    assert_true(task_is_alone(pipeline_find_task(feed.pipeline, 10)));
    assert_int_equal(pipeline_totals(feed.pipeline).live_processes, 1);
}

static void an_id_that_comes_back_without_its_fork_gets_none_of_the_old_code(UNUSED void **state)
{
    CLEANUP(feed_deinit) struct feed feed;
    start_shell(&feed);
    feed_sample(&feed, 1, 10, 10, CODE);
    feed_exit(&feed, 2, 10, 10);
    feed_take(&feed, (struct record){RECORD_LOST, 3, .loss = {LOSS_TASKS, 4}});
    feed_sample(&feed, 4, 10, 10, CODE);
    assert_last(&feed, "[unknown]", "");
    const struct profile_sample *samples = feed.profile->samples.items;
    assert_int_not_equal(thread_of(&feed, &samples[0])->first,
                         thread_of(&feed, &samples[1])->first);
    feed_finish(&feed, 5);
    assert_int_equal(fact_of(&feed, FACT_LOST_RECORDS), 4);
    assert_int_equal(fact_of(&feed, FACT_LOST), 0);
}

static void an_exit_inside_an_exec_is_reported_as_an_unfollowed_program(UNUSED void **state)
{
    CLEANUP(feed_deinit) struct feed feed;
    start_shell(&feed);
    feed_exec(&feed, 1, 10, "sudo");
    feed_exit(&feed, 2, 10, 10);
    feed_finish(&feed, 3);
    assert_int_equal(feed.profile->notices.count, 1);
    assert_non_null(strstr(profile_text(feed.profile, feed.profile->notices.items->message),
                           "'sudo' and its children were not recorded"));
}

static void long_ended_tasks_are_taken_over(UNUSED void **state)
{
    CLEANUP(feed_deinit) struct feed feed;
    start_shell(&feed);
    for (uint32_t second = 1; second <= 1000; second++) {
        uint32_t child = 10 + second;
        feed_fork(&feed, second * NS_PER_S, (struct record_task){child, 10, child, 10});
        assert_int_equal(pipeline_find_task(feed.pipeline, child)->pid, child);
        feed_exit(&feed, second * NS_PER_S, child, child);
        for (uint32_t ago = 0; ago < MIN(second, 10); ago++)
            assert_int_equal(pipeline_find_task(feed.pipeline, child - ago)->tid, child - ago);
    }
    assert_null(pipeline_find_task(feed.pipeline, 11));
    assert_non_null(pipeline_find_task(feed.pipeline, 10)->process);
    assert_non_null(pipeline_task_at(feed.pipeline, 10));
    assert_null(pipeline_task_at(feed.pipeline, 22));
}

/* Births come in uneven bursts, about a hundred a second, and the past is forgotten each second. */
static void memory_stays_level_while_processes_come_and_go(UNUSED void **state)
{
    CLEANUP(feed_deinit) struct feed feed = {0};
    feed_start(&feed, true);
    feed_exec(&feed, 0, 1, "server");
    uint64_t seed = 1, forgotten = 0;
    for (uint64_t pid = 2, time = MS; time < 200 * NS_PER_S; pid++) {
        feed_fork(&feed, time, (struct record_task){pid, 1, pid, 1});
        feed_switch(&feed, time + 1000, pid, pid, SWITCH_IN);
        feed_sample(&feed, time + 2000, pid, pid, 0x1000);
        feed_exit(&feed, time + 9000, pid, pid);
        time += random_below(&seed, 10) ? MS : random_below(&seed, 180 * MS) + MS;
        if (time < forgotten + NS_PER_S)
            continue;
        OK(pipeline_checkpoint(feed.pipeline, ORIGIN + time, ORIGIN + time));
        OK(profile_drop_before(feed.profile, forgotten));
        CLEANUP(thread_sweep_deinit) struct thread_sweep sweep;
        OK(thread_sweep_begin(&sweep, feed.profile));
        pipeline_sweep_threads(feed.pipeline, &sweep, forgotten);
        thread_sweep_compact(&sweep, feed.profile);
        pipeline_sweep_threads(feed.pipeline, &sweep, forgotten);
        forgotten = time;
        assert_int_equal(
            feed.profile->threads.items[pipeline_find_task(feed.pipeline, pid)->thread].pid, pid);
    }
    /* A task is taken over ten seconds after its end. */
    assert_null(pipeline_task_at(feed.pipeline, 1500));
    assert_in_range(feed.profile->threads.count, 500, 1500);
}

/* A plain model of the kernel's side, with few ids so that they are reused all the time. */
enum {
    IDS = 12,
    PAGES = 8,
    FILES = 5
};

struct model {
    uint32_t pid[IDS]; /* by thread; 0 if the id is free */
    char name[IDS][16];
    char file[IDS][PAGES][16]; /* by process */
};

static bool is_in_use(const struct model *model, uint32_t id)
{
    for (uint32_t tid = 1; tid < IDS; tid++)
        if (model->pid[tid] && (tid == id || model->pid[tid] == id))
            return true;
    return false;
}

static void model_fork(struct model *model, struct feed *feed, uint64_t time, uint32_t tid,
                       uint32_t child, bool is_thread)
{
    uint32_t pid = model->pid[tid];
    if (is_in_use(model, child))
        return;
    model->pid[child] = is_thread ? pid : child;
    memcpy(model->name[child], model->name[tid], sizeof(model->name[0]));
    memcpy(model->file[child], model->file[pid], sizeof(model->file[0]));
    feed_fork(feed, time, (struct record_task){model->pid[child], pid, child, tid});
}

/* The kernel ends the other threads first. */
static void model_exec(struct model *model, struct feed *feed, uint64_t time, uint32_t tid)
{
    uint32_t pid = model->pid[tid];
    for (uint32_t other = 1; other < IDS; other++)
        if (other != tid && model->pid[other] == pid)
            feed_exit(feed, time, EXCHANGE(model->pid[other], 0), other);
    model->pid[tid] = 0;
    model->pid[pid] = pid;
    snprintf(model->name[pid], sizeof(model->name[0]), "exec%u", (unsigned)(time / MS));
    memset(model->file[pid], 0, sizeof(model->file[0]));
    feed_exec(feed, time, pid, model->name[pid]);
    feed_map(feed, time, pid, CODE - PAGE, PAGE, "/lib/ld.so");
}

static void model_map(struct model *model, struct feed *feed, uint64_t time, uint32_t pid,
                      uint64_t *seed)
{
    size_t first = random_below(seed, PAGES), count = 1 + random_below(seed, PAGES - first);
    unsigned file = random_below(seed, FILES);
    for (size_t page = first; page < first + count; page++)
        snprintf(model->file[pid][page], sizeof(model->file[0][0]), "/file%u", file);
    feed_map(feed, time, pid, CODE + first * PAGE, count * PAGE, model->file[pid][first]);
}

static void every_sample_has_the_thread_and_the_file_of_its_moment(UNUSED void **state)
{
    for (uint64_t seed = 1, round = 0; round < 20; round++) {
        CLEANUP(feed_deinit) struct feed feed;
        feed_start(&feed, false);
        struct model model = {.pid[1] = 1};
        model_exec(&model, &feed, 0, 1);
        for (uint64_t time = 0; time < 300 * NS_PER_S; time += random_below(&seed, 200) * MS) {
            uint32_t tid = 1 + random_below(&seed, IDS - 1), pid = model.pid[tid];
            uint64_t choice = random_below(&seed, 12), page = random_below(&seed, PAGES);
            if (!pid)
                continue;
            if (choice < 3) {
                model_fork(&model, &feed, time, tid, 1 + random_below(&seed, IDS - 1), choice == 0);
            } else if (choice == 3) {
                model_exec(&model, &feed, time, tid);
            } else if (choice == 4 && tid != 1) {
                feed_exit(&feed, time, EXCHANGE(model.pid[tid], 0), tid);
            } else if (choice < 7) {
                model_map(&model, &feed, time, pid, &seed);
            } else {
                feed_sample(&feed, time, pid, tid, CODE + page * PAGE);
                assert_last(&feed, model.name[tid], model.file[pid][page]);
                assert_int_equal(thread_of(&feed, vec_last(&feed.profile->samples))->pid, pid);
            }
        }
        feed_finish(&feed, 300 * NS_PER_S);
        assert_true(feed.profile->samples.count > 100);
        assert_int_equal(feed.profile->notices.count, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_child_has_its_parents_code_until_its_exec),
        cmocka_unit_test(an_exec_by_another_thread_takes_the_leaders_id),
        cmocka_unit_test(an_id_that_comes_back_without_its_fork_gets_none_of_the_old_code),
        cmocka_unit_test(an_exit_inside_an_exec_is_reported_as_an_unfollowed_program),
        cmocka_unit_test(long_ended_tasks_are_taken_over),
        cmocka_unit_test(memory_stays_level_while_processes_come_and_go),
        cmocka_unit_test(every_sample_has_the_thread_and_the_file_of_its_moment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
