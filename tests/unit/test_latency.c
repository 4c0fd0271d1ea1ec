#include "model/facts.h"
#include "model/latency.h"
#include "tests/unit/unit.h"

enum {
    VALUES = 5000
};

static int compare_values(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void assert_same(const struct latency *a, const struct latency *b)
{
    assert_int_equal(a->count, b->count);
    assert_int_equal(a->total, b->total);
    assert_int_equal(a->min, b->min);
    assert_int_equal(a->max, b->max);
    assert_int_equal(a->buckets.count, b->buckets.count);
    assert_memory_equal(a->buckets.items, b->buckets.items, a->buckets.count * sizeof(uint64_t));
}

static void percentiles_agree_with_sorting_and_survive_storage(UNUSED void **state)
{
    static uint64_t values[VALUES];
    CLEANUP(latency_deinit) struct latency all = {0};
    CLEANUP(latency_deinit) struct latency odd = {0};
    CLEANUP(latency_deinit) struct latency even = {0};
    uint64_t seed = 1;
    for (size_t i = 0; i < VALUES; i++) {
        values[i] = 3 + random_below(&seed, 1ULL << random_below(&seed, 40));
        OK(latency_add(&all, values[i]));
        OK(latency_add(i % 2 ? &odd : &even, values[i]));
    }
    qsort(values, VALUES, sizeof(*values), compare_values);
    for (size_t percent = 1; percent < 100; percent++) {
        uint64_t exact = values[VALUES * percent / 100 - 1];
        assert_in_range(latency_percentile(&all, (double)percent), exact - exact / 128,
                        exact + exact / 128);
    }
    assert_int_equal(latency_percentile(&all, 100), values[VALUES - 1]);
    assert_int_equal(all.min, values[0]);

    OK(latency_merge(&even, &odd));
    assert_same(&all, &even);

    CLEANUP(cleanup_profile) struct profile *profile = NULL;
    CLEANUP(latency_deinit) struct latency loaded = {0};
    OK(profile_create(&profile));
    OK(latency_store(profile, "times", "a", &all));
    assert_int_equal(latency_load(profile, "times", "b", &loaded), 0);
    assert_int_equal(latency_load(profile, "times", "a", &loaded), 1);
    assert_same(&all, &loaded);
}

static void buckets_cover_every_number_once(UNUSED void **state)
{
    CLEANUP(latency_deinit) struct latency latency = {0};
    assert_int_equal(latency_percentile(&latency, 50), 0);
    OK(latency_add(&latency, 0));
    OK(latency_add(&latency, UINT64_MAX));
    uint64_t next = 0;
    for (size_t i = 0; i < latency.buckets.count; i++) {
        struct latency_bucket bucket = latency_bucket(&latency, i);
        assert_int_equal(bucket.low, next);
        assert_true(bucket.high - bucket.low <= bucket.low / 64);
        next = bucket.high + 1;
    }
    assert_int_equal(next, 0);
}

static int load_text(const char *text, struct latency *latency)
{
    CLEANUP(cleanup_profile) struct profile *profile = NULL;
    OK(profile_create(&profile));
    OK(fact_set_text(profile, "times", NULL, text));
    return latency_load(profile, "times", NULL, latency);
}

#define STORED(buckets) "{\"total_ns\":1020,\"min_ns\":10,\"max_ns\":1000,\"buckets\":" buckets "}"

static void the_stored_form_is_read_and_checked(UNUSED void **state)
{
    CLEANUP(latency_deinit) struct latency latency = {0};
    OK(load_text(STORED("[[10,2],[1000,1]]"), &latency));
    assert_int_equal(latency.count, 3);
    assert_int_equal(latency_percentile(&latency, 50), 10);
    assert_int_equal(latency_percentile(&latency, 99), 1000);

    static const char *const bad[] = {"{",
                                      "[]",
                                      STORED("7"),
                                      STORED("[[10]]"),
                                      STORED("[[10,-1]]"),
                                      STORED("[[2000,1]]"),
                                      STORED("[[10,9223372036854775807],[11,1]]")};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        latency_deinit(&latency);
        assert_int_equal(load_text(bad[i], &latency), -EINVAL);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(percentiles_agree_with_sorting_and_survive_storage),
        cmocka_unit_test(buckets_cover_every_number_once),
        cmocka_unit_test(the_stored_form_is_read_and_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
