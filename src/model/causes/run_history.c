#include "model/causes/run_history.h"

#include "model/causes/critical_path.h"
#include "model/facts.h"

int run_history_build(struct run_history *history)
{
    const struct profile *profile = history->profile;
    if (EXCHANGE(history->is_built, true))
        return 0;
    if (!schedule_is_possible(profile))
        return wait_causes_init(&history->schedule.causes, profile);
    TRY(schedule_init(&history->schedule, profile));
    charges_init(&history->path, &history->schedule, 0, 0);
    bool has_ended = fact_number(profile, FACT_LAST_PROCESS, NULL, &(uint64_t){0});
    return has_ended ? critical_path_charge(&history->path) : 0;
}

void run_history_deinit(struct run_history *history)
{
    charges_deinit(&history->path);
    schedule_deinit(&history->schedule);
}
