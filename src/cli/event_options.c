#include "cli/event_options.h"

int option_events(const char *text, void *field)
{
    return event_list_parse(field, text);
}

static int option_filter(const char *text, void *field)
{
    struct event_list *events = field;
    return event_list_set_filter(events, events->latest, text);
}

const struct option_spec event_option_specs[] = {
    {'e', "event", "EVENT[,EVENT]",
     "events that 'ptk list' shows; repeatable; {a,b} is a group, and :u user code only",
     option_events, 0},
    {0, "filter", "EXPR", "for the tracepoints of the -e before it, as in 'count > 4096'",
     option_filter, 0},
    {0},
};
