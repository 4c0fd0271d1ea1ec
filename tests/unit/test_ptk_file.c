/* The .ptk codec on seeded random profiles: whole, written in steps, cut and damaged. */
#include <string.h>
#include <sys/mman.h>

#include "unit.h"

#include "export/ptk/schema.h"
#include "export/ptk/writer.h"
#include "model/fields.h"
#include "model/profile_copy.h"

static uint64_t any_number(uint64_t *seed)
{
    uint64_t bits = random_below(seed, 1ULL << 32) << 32 | random_below(seed, 1ULL << 32);
    return random_below(seed, 8) ? bits >> random_below(seed, 64) : UINT64_MAX;
}

static uint32_t any_string(struct profile *profile, uint64_t *seed)
{
    char text[12] = "";
    for (size_t i = random_below(seed, sizeof(text)); i--;)
        text[i] = (char)(1 + random_below(seed, 255));
    return OK(profile_add_string(profile, text));
}

static void add_code(struct profile *profile, uint64_t *seed)
{
    const char *path = profile_text(profile, any_string(profile, seed));
    int module = OK(profile_add_module(profile, path, "ab12", random_below(seed, 4)));
    int frame = OK(profile_add_frame(profile, module, any_number(seed)));
    OK(profile_add_stack(profile, random_below(seed, profile->stacks.count), frame));
    /* Names come late, and may come again. */
    struct profile_symbol symbol = {.frame = 1 + random_below(seed, profile->frames.count - 1)};
    for (uint64_t count = random_below(seed, 4); symbol.depth < count; symbol.depth++) {
        symbol.function = any_string(profile, seed);
        symbol.file = any_string(profile, seed);
        symbol.line = any_number(seed);
        OK(profile_add_symbol(profile, symbol));
    }
}

static void add_sample(struct profile *profile, uint64_t *seed)
{
    OK(vec_extend(&profile->samples, profile->samples.count + 1));
    struct profile_sample *sample = vec_last(&profile->samples);
    sample->time = any_number(seed);
    sample->weight = any_number(seed);
    sample->stalled = any_number(seed);
    sample->thread = random_below(seed, profile->threads.count);
    sample->stack = random_below(seed, profile->stacks.count);
    sample->count = any_number(seed);
    sample->event = random_below(seed, profile->events.count);
    sample->cpu = any_number(seed);
    sample->end = random_below(seed, END_COUNT);
    sample->state = random_below(seed, STATE_COUNT);
    sample->wake = random_below(seed, WAKE_COUNT);
    sample->wait_flags = random_below(seed, WAIT_FLAGS_LIMIT);
    sample->waker = random_below(seed, profile->threads.count);
    sample->pooled = any_number(seed);
    sample->span = any_number(seed);
    uint64_t bytes = any_number(seed);
    struct details details = {(char *)&bytes, random_below(seed, sizeof(bytes) + 1)};
    sample->details = OK(details_add(profile, details));
}

/* Adds a row to every table. */
static void grow(struct profile *profile, uint64_t *seed)
{
    add_code(profile, seed);
    int earlier = (int)random_below(seed, profile->threads.count + 1) - 1;
    int thread = OK(profile_add_thread(profile, any_number(seed), any_number(seed), "t", earlier));
    OK(profile_add_event(profile, "e", random_below(seed, UNIT_UNKNOWN + 1), thread % 2));
    vec_last(&profile->events)->frequency = any_number(seed);
    vec_last(&profile->events)->period = any_number(seed);
    add_sample(profile, seed);
    struct profile_life life = {thread, any_number(seed), any_number(seed), .kernel = 7};
    for (size_t state = 0; state < STATE_COUNT; state++)
        life.in_state[state] = any_number(seed);
    OK(vec_push(&profile->lives, life));
    uint32_t a = any_string(profile, seed), b = any_string(profile, seed);
    struct profile_field field = {profile->events.count - 1, a, thread % 3, thread % 5};
    OK(vec_push(&profile->fields, field));
    OK(vec_push(&profile->facts, (struct profile_fact){a, b, a, any_number(seed)}));
    OK(vec_push(&profile->readings, (struct profile_reading){any_number(seed), a, b, *seed}));
    OK(vec_push(&profile->commands, (struct profile_command){thread, a}));
    OK(vec_push(&profile->notices, (struct profile_notice){NOTICE_RUN, a, b}));
}

#define SAME(table, field) assert_int_equal(read->table.items[i].field, whole->table.items[i].field)
#define EACH(table)                                                                                \
    assert_true(complete ? read->table.count == whole->table.count                                 \
                         : read->table.count <= whole->table.count);                               \
    for (size_t i = 0; i < read->table.count; i++)

/* Names the fields itself, so that one that the codec's table forgets is noticed. */
static void assert_begins(const struct profile *whole, const struct profile *read, bool complete)
{
    /* A reader's mark of a partial profile adds three strings and a fact. */
    size_t strings = read->strings.strings.count - (complete ? 0 : 3);
    assert_true(complete ? strings == whole->strings.strings.count : strings > 0);
    for (size_t i = 0; i < strings; i++)
        assert_string_equal(profile_text(read, i), profile_text(whole, i));
    /* clang-format off */
    EACH(modules) { SAME(modules, path); SAME(modules, build_id); SAME(modules, kind); }
    EACH(threads) { SAME(threads, pid); SAME(threads, tid); SAME(threads, name); SAME(threads, first); }
    EACH(commands) { SAME(commands, thread); SAME(commands, text); }
    EACH(events) {
        SAME(events, name); SAME(events, unit); SAME(events, role); SAME(events, frequency);
        SAME(events, period);
    }
    EACH(fields) { SAME(fields, event); SAME(fields, name); SAME(fields, kind); SAME(fields, unit); }
    EACH(frames) {
        SAME(frames, address); SAME(frames, module);
        if (complete) { SAME(frames, first_symbol); SAME(frames, symbol_count); }
    }
    EACH(symbols) {
        SAME(symbols, frame); SAME(symbols, depth); SAME(symbols, function); SAME(symbols, file);
        SAME(symbols, line);
    }
    EACH(stacks) { SAME(stacks, parent); SAME(stacks, frame); }
    EACH(samples) {
        SAME(samples, time); SAME(samples, weight); SAME(samples, stalled); SAME(samples, thread);
        SAME(samples, stack); SAME(samples, count); SAME(samples, event); SAME(samples, cpu);
        SAME(samples, end); SAME(samples, state); SAME(samples, wake); SAME(samples, wait_flags);
        SAME(samples, waker); SAME(samples, pooled); SAME(samples, span);
        struct details got = details_of(read, &read->samples.items[i]);
        struct details wanted = details_of(whole, &whole->samples.items[i]);
        assert_int_equal(got.size, wanted.size);
        assert_memory_equal(got.bytes, wanted.bytes, got.size);
    }
    EACH(lives) {
        SAME(lives, thread); SAME(lives, start); SAME(lives, end); SAME(lives, kernel);
        for (size_t state = 0; state < STATE_COUNT; state++) SAME(lives, in_state[state]);
    }
    size_t facts = read->facts.count - !complete;
    assert_in_range(facts, complete ? whole->facts.count : 0, whole->facts.count);
    for (size_t i = 0; i < facts; i++) {
        SAME(facts, name); SAME(facts, subject); SAME(facts, text); SAME(facts, number);
    }
    EACH(readings) {
        SAME(readings, time); SAME(readings, name); SAME(readings, subject); SAME(readings, value);
    }
    if (!complete)
        return;
    EACH(notices) { SAME(notices, kind); SAME(notices, message); SAME(notices, remedy); }
    /* clang-format on */
}

struct recording {
    struct profile *profile;
    char *bytes;
    size_t size;
};

static void recording_deinit(struct recording *recording)
{
    profile_destroy(recording->profile);
    free(recording->bytes);
}

static struct recording record(uint64_t seed, size_t appends, size_t rows, size_t more_samples)
{
    struct recording recording = {0};
    OK(profile_create(&recording.profile));
    FILE *out = open_memstream(&recording.bytes, &recording.size);
    CLEANUP(cleanup_profile_writer) struct profile_writer *writer = NULL;
    OK(profile_writer_create(out, &writer));
    while (appends--) {
        size_t first_sample = recording.profile->samples.count;
        for (size_t i = 0; i < rows; i++)
            grow(recording.profile, &seed);
        for (size_t i = 0; i < more_samples; i++)
            add_sample(recording.profile, &seed);
        OK(profile_writer_append(writer, recording.profile, first_sample));
    }
    OK(profile_writer_finish(writer));
    fclose(out);
    return recording;
}

static int read_back(const char *bytes, size_t size, struct profile **profile)
{
    AUTO_CLOSE int fd = memfd_create("profile", MFD_CLOEXEC);
    assert_int_equal(write(fd, bytes, size), size);
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    return import_from_path(path, profile);
}

static void assert_round_trip(struct recording recording)
{
    CLEANUP(cleanup_profile) struct profile *read = NULL;
    OK(read_back(recording.bytes, recording.size, &read));
    assert_begins(recording.profile, read, true);
    recording_deinit(&recording);
}

static void every_field_comes_back(UNUSED void **state)
{
    for (uint64_t seed = 0; seed < 30; seed++)
        assert_round_trip(record(seed, seed % 5, seed * 3, 0));
}

static void a_copy_has_every_field(UNUSED void **state)
{
    CLEANUP(recording_deinit) struct recording recording = record(1, 1, 50, 0);
    CLEANUP(cleanup_profile) struct profile *copy = NULL;
    OK(profile_copy(recording.profile, &copy));
    assert_begins(recording.profile, copy, true);
    const struct profile_stack stack = copy->stacks.items[1];
    assert_int_equal(profile_add_stack(copy, stack.parent, stack.frame), 1);
}

static void a_copy_catches_up_on_new_and_dropped_rows(UNUSED void **state)
{
    CLEANUP(cleanup_profile) struct profile *profile = NULL;
    CLEANUP(cleanup_profile) struct profile *copy = NULL;
    OK(profile_create(&profile));
    OK(profile_create(&copy));
    for (uint64_t seed = 1, step = 0; step < 50; step++) {
        if (step % 7 == 0) {
            profile_drop_rows(profile, TABLE_BIT(TABLE_SAMPLES));
            profile_drop_rows(copy, TABLE_BIT(TABLE_SAMPLES));
            assert_int_equal(profile->samples.count + profile->details.count, 0);
        }
        grow(profile, &seed);
        OK(profile_catch_up(copy, profile, ALL_TABLES));
        assert_begins(profile, copy, true);
    }
}

static void long_tables_take_several_chunks(UNUSED void **state)
{
    assert_round_trip(record(1, 1, 3, CHUNK_MAX_ROWS + 10));
}

/* Returns how many samples were saved. */
static size_t assert_sound_part(const struct recording *recording, size_t size)
{
    CLEANUP(cleanup_profile) struct profile *read = NULL;
    if (read_back(recording->bytes, size, &read) < 0) {
        assert_non_null(strstr(error_message(), "cannot read"));
        return 0;
    }
    assert_int_equal(vec_last(&read->notices)->kind, NOTICE_INPUT);
    assert_begins(recording->profile, read, false);
    return read->samples.count;
}

static void a_cut_at_any_byte_is_noticed(UNUSED void **state)
{
    CLEANUP(recording_deinit) struct recording recording = record(7, 3, 2, 0);
    size_t saved = 0;
    for (size_t size = 0; size < recording.size; size++) {
        size_t now = assert_sound_part(&recording, size);
        assert_true(now >= saved);
        saved = now;
    }
    assert_int_equal(saved, recording.profile->samples.count);
}

static void a_flip_in_any_byte_is_noticed(UNUSED void **state)
{
    CLEANUP(recording_deinit) struct recording recording = record(8, 3, 2, 0);
    size_t saved = 0;
    for (size_t i = 0; i < recording.size; i++) {
        const char masks[] = {(char)(1 << i % 8), (char)0xff};
        for (size_t m = 0; m < COUNT_OF(masks); m++) {
            recording.bytes[i] ^= masks[m];
            saved = assert_sound_part(&recording, recording.size);
            recording.bytes[i] ^= masks[m];
        }
    }
    assert_int_equal(saved, recording.profile->samples.count);
}

static void a_failed_write_is_never_followed_by_an_end_mark(UNUSED void **state)
{
    CLEANUP(recording_deinit) struct recording recording = record(9, 1, 50, 0);
    char room[256];
    AUTO_FCLOSE FILE *out = fmemopen(room, sizeof(room), "w");
    CLEANUP(cleanup_profile_writer) struct profile_writer *writer = NULL;
    OK(profile_writer_create(out, &writer));
    assert_true(profile_writer_append(writer, recording.profile, 0) < 0);
    rewind(out);
    assert_true(profile_writer_finish(writer) < 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_field_comes_back),
        cmocka_unit_test(a_copy_has_every_field),
        cmocka_unit_test(a_copy_catches_up_on_new_and_dropped_rows),
        cmocka_unit_test(long_tables_take_several_chunks),
        cmocka_unit_test(a_cut_at_any_byte_is_noticed),
        cmocka_unit_test(a_flip_in_any_byte_is_noticed),
        cmocka_unit_test(a_failed_write_is_never_followed_by_an_end_mark),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
