#include "unit.h"
#include "unwind/space.h"

enum {
    ADDRESSES = 64,
};

static void assert_matches(const struct space *space, const uint32_t *owners)
{
    for (uint64_t address = 0; address < ADDRESSES; address++) {
        const struct mapping *found = space_find(space, address);
        assert_int_equal(found ? found->id : 0, owners[address]);
        if (found) {
            assert_in_range(address, found->start, found->end - 1);
            assert_int_equal(found->bias, 1000 * found->id);
        }
    }
    assert_null(space_find(space, ADDRESSES));
}

static void the_last_mapping_of_an_address_wins(UNUSED void **state)
{
    uint64_t seed = 1;
    for (int round = 0; round < 200; round++) {
        CLEANUP(space_deinit) struct space space = {0};
        CLEANUP(space_deinit) struct space copy = {0};
        uint32_t owners[ADDRESSES] = {0};
        for (uint32_t id = 1; id < 30; id++) {
            uint64_t start = random_below(&seed, ADDRESSES);
            uint64_t end = start + random_below(&seed, MIN(ADDRESSES - start, 20) + 1);
            OK(space_copy(&copy, &space));
            OK(space_map(&space, &(struct mapping){start, end, .bias = 1000 * id, .id = id}));
            assert_matches(&copy, owners);
            for (uint64_t address = start; address < end; address++)
                owners[address] = id;
            assert_matches(&space, owners);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_last_mapping_of_an_address_wins)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
