#include "session/record/trigger_list.h"

#include <ctype.h>
#include <string.h>

#include "base/units.h"
#include "session/probes/probe_sites.h"

/* Each wait above a threshold needs a row of its own, which a flood of shorter ones cannot have. */
#define SHORTEST_WAIT NS_PER_MS

static char *trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (size_t length = strlen(text); length && isspace((unsigned char)text[length - 1]);)
        text[--length] = '\0';
    return text;
}

static int add_probes(struct trigger_list *list, const char *function, struct trigger *trigger)
{
    static const char *const kinds[] = {"uprobe", "uretprobe"};
    trigger->probe = list->probes.count;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        char name[4096];
        snprintf(name, sizeof(name), "%s:%s", kinds[i], function);
        TRY(event_list_parse_with_uprobes(&list->probes, name));
        if (list->probes.count != trigger->probe + i + 1)
            return error_set(EINVAL, "give each function a --trigger of its own");
    }
    return 0;
}

static int parse_subject(struct trigger_list *list, char *what, struct trigger *trigger)
{
    static const char probe[] = "uprobe:";
    static const enum wait_cause causes[] = {WAIT_LOCK, WAIT_DISK, WAIT_RUNQUEUE};
    if (strncasecmp(what, probe, strlen(probe)) == 0)
        return add_probes(list, what + strlen(probe), trigger);
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (strcasecmp(what, wait_cause_name(causes[i])) == 0)
            trigger->cause = causes[i];
    if (!trigger->cause)
        return error_set(EINVAL, "'%s' is not one of lock, disk, runqueue, uprobe:BINARY:SYMBOL",
                         what);
    if (trigger->threshold < SHORTEST_WAIT)
        return error_set(EINVAL, "the time for a wait is at least 1ms");
    return 0;
}

int trigger_list_add(struct trigger_list *list, const char *text)
{
    AUTO_FREE char *copy = strdup(text);
    if (!copy)
        return error_no_memory();
    /* A C++ name may have that sign too. */
    char *sign = strrchr(copy, '>');
    if (!sign)
        return error_remedy(error_set(EINVAL, "'%s' is not of the form WHAT > TIME", text),
                            "quote it for the shell, as in --trigger 'lock > 50ms'");
    *sign = '\0';
    char *what = trim(copy), *time = trim(sign + 1 + (sign[1] == '='));
    struct trigger trigger = {0};
    TRY(parse_duration(time, &trigger.threshold));
    TRY(parse_subject(list, what, &trigger));
    TRY(vec_reserve(list, list->count + 1));
    if (asprintf(&trigger.text, "%s > %s", trigger.cause ? wait_cause_name(trigger.cause) : what,
                 time) < 0)
        return error_no_memory();
    list->items[list->count++] = trigger;
    return 0;
}

void trigger_list_deinit(struct trigger_list *list)
{
    vec_each(trigger, list)
        free(trigger->text);
    vec_deinit(list);
    event_list_deinit(&list->probes);
}

const struct trigger *trigger_for_cause(const struct trigger_list *list, enum wait_cause cause)
{
    const struct trigger *lowest = NULL;
    vec_each(trigger, list)
        if (trigger->cause == cause && (!lowest || trigger->threshold < lowest->threshold))
            lowest = trigger;
    return lowest;
}

uint64_t trigger_shortest_wait(const struct trigger_list *list)
{
    uint64_t shortest = 0;
    for (size_t i = 0; list && i < list->count; i++)
        if (list->items[i].cause && (!shortest || list->items[i].threshold < shortest))
            shortest = list->items[i].threshold;
    return shortest;
}
