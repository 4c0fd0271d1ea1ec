/* The conditions of --trigger, such as "lock > 50ms". */
#pragma once

#include "model/causes/wait_causes.h"
#include "pmu/events/event.h"

struct trigger {
    char *text;
    uint64_t threshold;    /* ns */
    enum wait_cause cause; /* WAIT_UNKNOWN for a probed function */
    size_t probe;          /* for that: its entry in the list's probes; the next is its return */
};

/* A zeroed one is empty. */
struct trigger_list {
    struct trigger *items;
    size_t count, capacity;
    struct event_list probes;
};

int trigger_list_add(struct trigger_list *list, const char *text);
void trigger_list_deinit(struct trigger_list *list);

/* The trigger with the lowest threshold for waits of this cause, or NULL. */
const struct trigger *trigger_for_cause(const struct trigger_list *list, enum wait_cause cause);
/* The lowest threshold for any wait, or 0 if no trigger is for waits. `list` may be NULL. */
uint64_t trigger_shortest_wait(const struct trigger_list *list);
