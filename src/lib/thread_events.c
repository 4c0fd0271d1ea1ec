#include "lib/thread_events.h"

#include "lib/boundary.h"
#include "session/stat/counting.h"

int thread_events_plan(struct thread_events *events, size_t required)
{
    TRY(counter_set_init(&events->plan, &events->list));
    counting_pair_ratios(&events->plan);
    TRY(counter_set_plan(&events->plan, &SITE_THIS_THREAD, 1));
    for (size_t i = 0; i < events->plan.counters.count; i++) {
        struct counter *counter = &events->plan.counters.items[i];
        cleanup_close(&counter->probe_fd);
        if (counter->refusal && i < required)
            return boundary_errno(counter_explain(counter));
    }
    return 0;
}

void thread_events_deinit(struct thread_events *events)
{
    counter_set_deinit(&events->plan);
    event_list_deinit(&events->list);
}
