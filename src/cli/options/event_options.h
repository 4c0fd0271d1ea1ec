/* -e and --filter, for every command that opens events. */
#pragma once

#include "cli/options/options.h"
#include "pmu/events/event.h"

/* Fills a struct event_list, which the command deinits. */
extern const struct option_spec event_option_specs[];

/* The parser of -e, whose field is a struct event_list. */
int option_events(const char *text, void *field);
/* Says what a probe may do to the target, or miss. */
void event_warn_of_probe(const struct event_spec *event);
