#include "cli/options/event_options.h"

#include "cli/messages.h"
#include "session/probes/probe_sites.h"

void event_warn_of_probe(const struct event_spec *event)
{
    if (event->probe->caveat)
        say("'%s': %s", event->name, event->probe->caveat);
    if (event->probe->is_everywhere)
        say("'%s': on this kernel it also slows other processes' calls, though it does not count "
            "them",
            event->name);
}

int option_events(const char *text, void *field)
{
    struct event_list *events = field;
    TRY(event_list_parse_with_uprobes(events, text));
    for (size_t i = events->latest; i < events->count; i++)
        if (events->items[i].probe)
            event_warn_of_probe(&events->items[i]);
    return 0;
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
