/* Workers must not change the profile. Real stacks of this program are sampled in made-up processes
 * that fork, exec, map other files over their code and exit, while earlier samples are walked. */
#include <fcntl.h>
#include <link.h>
#include <stdatomic.h>

#include "model/profile_tables.h"
#include "session/pipeline/walk_load.h"
#include "tests/unit/feed.h"

enum {
    SNAPSHOTS = 64,
    SNAPSHOT_BYTES = 16 << 10,
    MOST_CALLS = 24,
    RECORDS = 20000,
    PROCESSES = 6,
};

static struct snapshot {
    uint64_t registers[ISA_MAX_REGISTERS + 1], mask;
    uint8_t stack[SNAPSHOT_BYTES];
    size_t size;
} snapshots[SNAPSHOTS];

static struct record_mapping own_code;

#define FRAME static __attribute__((noinline))

/* The caller's stack, as it is on return from here. It is read through /proc, since the sanitizers
 * forbid parts of it. */
FRAME void take_snapshot(struct snapshot *snapshot)
{
    const struct isa *isa = HOST_ISA;
    uint64_t sp = (uint64_t)__builtin_dwarf_cfa(), by_bit[64] = {0};
    by_bit[isa->sample_bits[isa->sp]] = sp;
    by_bit[isa->sample_bits[isa->fp]] = *(const uint64_t *)__builtin_frame_address(0);
    by_bit[isa->sample_bits[isa->register_count]] = (uint64_t)__builtin_return_address(0);
    snapshot->mask = registers_sample_mask(isa);
    size_t count = 0;
    for (uint64_t left = snapshot->mask; left; left &= left - 1)
        snapshot->registers[count++] = by_bit[__builtin_ctzll(left)];
    AUTO_CLOSE int memory = OK(open("/proc/self/mem", O_RDONLY));
    snapshot->size = OK(pread(memory, snapshot->stack, SNAPSHOT_BYTES, (off_t)sp));
}

/* Each bit of `turns` chooses one of two calls. */
FRAME void descend(uint64_t turns, struct snapshot *snapshot)
{
    static volatile int returns[2];
    if (turns == 1) {
        take_snapshot(snapshot);
    } else if (turns % 2) {
        descend(turns / 2, snapshot);
        returns[0]++;
    } else {
        descend(turns / 2, snapshot);
        returns[1]--;
    }
    returns[0] += 2;
}

static int find_own_code(struct dl_phdr_info *info, UNUSED size_t size, UNUSED void *context)
{
    for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
         part++)
        if (part->p_type == PT_LOAD && part->p_flags & PF_X)
            own_code = (struct record_mapping){.start = info->dlpi_addr + part->p_vaddr,
                                               .length = part->p_memsz,
                                               .file_offset = part->p_offset};
    return true;
}

static int take_snapshots(UNUSED void **state)
{
    uint64_t seed = 1;
    dl_iterate_phdr(find_own_code, NULL);
    for (size_t i = 0; i < SNAPSHOTS; i++)
        descend(1 + random_below(&seed, 1 << MOST_CALLS), &snapshots[i]);
    return 0;
}

static int open_self(struct host *host, const char *path, const struct record_mapping *mapping,
                     struct image *image)
{
    return strcmp(path, "/gone") == 0
               ? open_no_image(host, path, mapping, image)
               : image_open(open("/proc/self/exe", O_RDONLY), path, "", 0, NULL, image);
}

static int open_no_path(UNUSED struct host *host, UNUSED pid_t pid, UNUSED const char *path)
{
    return -1;
}

static struct host_process describe_no_process(UNUSED struct host *host, UNUSED pid_t pid,
                                               UNUSED uint64_t began)
{
    return (struct host_process){0};
}

static struct record make_mapping(uint32_t pid, uint64_t *seed)
{
    static const char *const paths[] = {"/first", "/second", "/third", "/gone", "//anon"};
    struct record record = {RECORD_MAPPING, .mapping = own_code};
    size_t choice = random_below(seed, COUNT_OF(paths));
    record.mapping.pid = pid;
    record.mapping.path = paths[choice];
    /* Generated code gives the process a frame provider, and mostly leaves its stacks alone. */
    if (choice == COUNT_OF(paths) - 1 && random_below(seed, 4))
        record.mapping.start = 4096;
    return record;
}

static struct record make_sample(uint64_t *seed)
{
    static const uint64_t kernel[] = {-100, -200, -300, -400};
    const struct snapshot *snapshot = &snapshots[random_below(seed, SNAPSHOTS)];
    size_t depth = random_below(seed, 4) ? 0 : random_below(seed, COUNT_OF(kernel) + 1);
    bool precedes_wait = !random_below(seed, 10), is_cut = !random_below(seed, 10);
    return (struct record){
        RECORD_SAMPLE, .event = precedes_wait ? RECORD_NO_EVENT : 0,
        .sample = {.period = 1500,
                   .mode = depth ? MODE_KERNEL : MODE_USER,
                   .has_call_graph = true,
                   .has_stack_copy = true,
                   .precedes_wait = precedes_wait,
                   .kernel_chain = kernel,
                   .kernel_depth = depth,
                   .width = REGISTERS_64,
                   .register_mask = snapshot->mask,
                   .registers = snapshot->registers,
                   .stack = snapshot->stack,
                   .stack_size = random_below(seed, 200) * is_cut ?: snapshot->size,
                   .stack_is_full = is_cut}};
}

/* One record in `calm` changes a process. A few name the wrong one, as damaged files do. */
static struct record make_record(uint64_t calm, uint64_t *seed)
{
    uint32_t pid = 100 + 128 * random_below(seed, PROCESSES);
    uint32_t other = 100 + 128 * random_below(seed, PROCESSES), tid = pid + random_below(seed, 2);
    struct record record;
    switch (random_below(seed, calm) ? UINT64_MAX : random_below(seed, 12)) {
    case UINT64_MAX:
        record = random_below(seed, 5)
                     ? make_sample(seed)
                     : (struct record){RECORD_SWITCH, .switched = random_below(seed, 3)};
        break;
    case 0:
        record = (struct record){RECORD_NAME, .name = {pid, pid, "program", .is_exec = true}};
        break;
    case 1:
        record = (struct record){RECORD_NAME, .name = {other, pid, "stray", .is_exec = true}};
        break;
    case 2:
        record = (struct record){RECORD_FORK, .task = {pid, other, pid, other}};
        break;
    case 3:
        record = (struct record){RECORD_FORK, .task = {pid, pid, pid + 1, pid}};
        break;
    case 4:
    case 5:
        record = (struct record){RECORD_EXIT, .task = {.pid = pid, .tid = tid}};
        break;
    default:
        record = make_mapping(pid, seed);
    }
    record.pid = random_below(seed, 500) ? pid : other;
    record.tid = tid;
    return record;
}

static _Thread_local bool is_taking;
static _Atomic size_t walks_ahead, walks_in_turn;

static int walk_and_count(const struct walk_input *input, struct walk *walk)
{
    ++*(is_taking ? &walks_in_turn : &walks_ahead);
    return walk_dwarf(input, walk);
}

struct run {
    struct feed feed;
    struct record *records;
    size_t taken, failing; /* the number of the record that fails, or SIZE_MAX */
};

static int take(void *context, struct record *record)
{
    struct run *run = context;
    assert_ptr_equal(record, &run->records[run->taken]);
    if (run->taken++ == run->failing)
        return error_set(EIO, "this one fails");
    is_taking = true;
    OK(pipeline_take(run->feed.pipeline, record));
    is_taking = false;
    /* A source reuses the memory at once. */
    memset(record, 0xff, sizeof(*record));
    return 0;
}

static void start_run(struct run *run, size_t workers, uint64_t calm, uint64_t seed)
{
    *run = (struct run){.records = calloc(RECORDS, sizeof(struct record)), .failing = SIZE_MAX};
    assert_non_null(run->records);
    for (size_t i = 0; i < RECORDS; i++) {
        run->records[i] = make_record(i < 100 ? 1 : calm, &seed);
        run->records[i].time = ORIGIN + i * MS;
    }
    run->feed.host =
        (struct host){HOST_ISA, .open_image = open_self, .open_kernel_symbols = open_no_symbols,
                      .open_path = open_no_path, .describe_process = describe_no_process};
    feed_start_with(&run->feed, true,
                    (struct pipeline_options){walk_and_count, 127, .first_workers = workers});
    walks_ahead = walks_in_turn = 0;
}

static void run_deinit(struct run *run)
{
    feed_deinit(&run->feed);
    free(run->records);
}

/* Without workers, the records do not even go through the queue. */
static void run_all(struct run *run, size_t workers, uint64_t calm, uint64_t seed)
{
    start_run(run, workers, calm, seed);
    struct record_taker taker = {take, run};
    for (size_t i = 0; i < RECORDS; i++) {
        OK(workers ? pipeline_queue(run->feed.pipeline, &taker, &run->records[i])
                   : take(run, &run->records[i]));
        assert_true(i + 1 - run->taken < PIPELINE_QUEUE_LENGTH);
        if (!random_below(&seed, 3000))
            OK(pipeline_flush(run->feed.pipeline, &taker));
    }
    OK(pipeline_flush(run->feed.pipeline, &taker));
    assert_int_equal(run->taken, RECORDS);
    assert_true(pipeline_totals(run->feed.pipeline).workers >= workers);
    feed_finish(&run->feed, RECORDS * MS);
}

/* Names arrive whenever they are ready, so only the ids of strings and symbols may differ. */
static void assert_same_profiles(const struct profile *a, const struct profile *b)
{
    static const enum table_id compared[] = {TABLE_MODULES, TABLE_THREADS, TABLE_FRAMES,
                                             TABLE_STACKS,  TABLE_SAMPLES, TABLE_LIVES};
    for (size_t i = 0; i < COUNT_OF(compared); i++) {
        const struct profile_table *table = table_by_id(compared[i]);
        size_t count = table_rows(table, a).count;
        assert_int_equal(count, table_rows(table, b).count);
        for (size_t row = 0; row < count; row++) {
            column_each(column, table) {
                uint64_t ours = column_get(column, table_row(table, a, row));
                uint64_t theirs = column_get(column, table_row(table, b, row));
                if (column->refers_to == TABLE_STRINGS)
                    assert_string_equal(profile_text(a, ours), profile_text(b, theirs));
                else
                    assert_int_equal(ours, theirs);
            }
        }
    }
}

static size_t count_deep_samples(const struct profile *profile)
{
    size_t count = 0;
    vec_each(sample, &profile->samples) {
        size_t depth = 0;
        for (uint32_t stack = sample->stack; stack; stack = profile->stacks.items[stack].parent)
            depth++;
        count += depth > MOST_CALLS / 2;
    }
    return count;
}

static void workers_change_nothing(UNUSED void **state)
{
    static const uint64_t calms[] = {5, 50, 500};
    for (uint64_t seed = 0; seed < 2 * COUNT_OF(calms); seed++) {
        uint64_t calm = calms[seed % COUNT_OF(calms)];
        CLEANUP(run_deinit) struct run alone;
        run_all(&alone, 0, calm, seed);
        assert_true(count_deep_samples(alone.feed.profile) > RECORDS / 20);
        CLEANUP(run_deinit) struct run together;
        run_all(&together, 1 + seed % 2 * 4, calm, seed);
        assert_same_profiles(alone.feed.profile, together.feed.profile);
        if (calm == 500)
            assert_true(walks_ahead > walks_in_turn);
    }
}

static void a_failure_leaves_no_walk_under_way(UNUSED void **state)
{
    CLEANUP(run_deinit) struct run run;
    start_run(&run, 3, 500, 7);
    run.failing = RECORDS / 2;
    struct record_taker taker = {take, &run};
    int code = 0;
    for (size_t i = 0; i < RECORDS && !code; i++)
        code = pipeline_queue(run.feed.pipeline, &taker, &run.records[i]);
    assert_int_equal(code, -EIO);
    assert_string_equal(error_message(), "this one fails");
    memset(run.records, 0xff, RECORDS * sizeof(*run.records));
    OK(pipeline_flush(run.feed.pipeline, &taker));
    assert_int_equal(run.taken, run.failing + 1);
}

/* How many workers there are after a hundred reviews, with these ms between two of them. */
static size_t workers_for(uint64_t cpu, uint64_t walking, uint64_t idle, size_t cpus)
{
    struct walk_load load = {.patience = 20 * MS, .cpus = cpus};
    size_t workers = 0;
    for (uint64_t review = 1, walked = 0; review <= 100; review++) {
        load.idle = idle * MS;
        walked += walking * MS / (workers + 1);
        workers = walk_load_review(&load, review * cpu * MS, walked, workers);
    }
    return workers;
}

static void workers_follow_the_load(UNUSED void **state)
{
    assert_int_equal(workers_for(4, 3, 250, 64), 0);
    assert_int_equal(workers_for(4, 3, 5, 64), 0);
    assert_int_equal(workers_for(10, 1, 0, 64), 0);
    assert_int_equal(workers_for(4, 3, 1, 1), 0);
    assert_int_equal(workers_for(4, 3, 1, 2), 1);
    assert_int_equal(workers_for(4, 3, 1, 64), 3);

    struct walk_load load = {.patience = 20 * MS, .cpus = 64};
    assert_int_equal(walk_load_review(&load, NS_PER_S, NS_PER_S, 0), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(workers_change_nothing),
        cmocka_unit_test(a_failure_leaves_no_walk_under_way),
        cmocka_unit_test(workers_follow_the_load),
    };
    return cmocka_run_group_tests(tests, take_snapshots, NULL);
}
