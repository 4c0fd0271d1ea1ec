#include "base/key_totals.h"

int key_totals_add(struct key_totals *sums, uint64_t key, uint64_t weight)
{
    int place = map_get(&sums->places, key, 0);
    if (place < 0)
        place = TRY(map_put(&sums->places, key, 0, TRY(vec_push(&sums->totals, 0))));
    uint64_t total = sums->totals.items[place] += weight;
    bool leads = total > sums->most;
    sums->most = MAX(sums->most, total);
    return leads;
}

void key_totals_deinit(struct key_totals *sums)
{
    map_deinit(&sums->places);
    vec_deinit(&sums->totals);
}
