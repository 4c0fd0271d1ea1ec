#include "lib/thread_events.h"

#include "model/stat/result.h"

const char *thread_events_scope(const struct counter *counter)
{
    struct perf_event_attr attr = counter_attributes(counter, counter->event->encodings.items);
    if (counter->event->is_clock || (!attr.exclude_user && !attr.exclude_kernel))
        return SCOPE_ALL;
    return !attr.exclude_user ? SCOPE_USER : !attr.exclude_kernel ? "kernel" : "hypervisor";
}

int thread_events_plan(struct thread_events *events, size_t required)
{
    TRY(counter_set_init(&events->plan, &events->list));
    TRY(counter_set_plan(&events->plan, &SITE_THIS_THREAD, 1));
    for (size_t i = 0; i < events->plan.counters.count; i++) {
        struct counter *counter = &events->plan.counters.items[i];
        cleanup_close(&counter->probe_fd);
        if (counter->refusal && i < required)
            return counter_explain(counter);
    }
    return 0;
}

void thread_events_deinit(struct thread_events *events)
{
    counter_set_deinit(&events->plan);
    event_list_deinit(&events->list);
}
