/* When switches are sampled in bursts, and how far apart. The sampler has no events. */
#include "base/clock.h"
#include "session/source/thinning.h"
#include "tests/unit/unit.h"

#define SPAN (10 * NS_PER_MS)
#define NOW (1000 * NS_PER_S)

static struct thinning after(uint64_t switches, uint64_t last_wanted_sample)
{
    struct thinning thinning = {.window_start = NOW - SPAN};
    struct sampler sampler = {0};
    thinning_update(&thinning, &sampler,
                    &(struct switch_load){switches, last_wanted_sample, .used_cpus = NULL}, NOW);
    return thinning;
}

static void only_a_flood_is_sampled_in_bursts(UNUSED void **state)
{
    struct thinning calm = after(250, 0), flood = after(350, 0);
    assert_int_equal(thinning_next_burst(&calm), UINT64_MAX);
    assert_true(flood.is_thin && thinning_next_burst(&flood) < UINT64_MAX);
}

static void bursts_are_sparse_unless_a_sample_was_wanted_of_late(UNUSED void **state)
{
    assert_true(after(1000, 0).is_sparse);
    assert_true(after(1000, NOW - 2 * NS_PER_S).is_sparse);
    assert_false(after(1000, NOW - NS_PER_S / 2).is_sparse);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_flood_is_sampled_in_bursts),
        cmocka_unit_test(bursts_are_sparse_unless_a_sample_was_wanted_of_late),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
