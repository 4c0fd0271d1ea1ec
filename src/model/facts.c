#include "model/facts.h"

#include <string.h>

static const struct profile_fact *fact_find(const struct profile *profile, const char *name,
                                            const char *subject)
{
    int name_id = interner_find(&profile->strings, name, strlen(name));
    int subject_id = subject ? interner_find(&profile->strings, subject, strlen(subject)) : 0;
    if (name_id < 0 || subject_id < 0)
        return NULL;
    for (size_t i = profile->facts.count; i--;) {
        const struct profile_fact *fact = &profile->facts.items[i];
        if (fact->name == (uint32_t)name_id && fact->subject == (uint32_t)subject_id)
            return fact;
    }
    return NULL;
}

static int fact_set(struct profile *profile, const char *name, const char *subject,
                    const char *text, uint64_t number)
{
    struct profile_fact fact = {.number = number};
    fact.name = TRY(profile_add_string(profile, name));
    fact.subject = TRY(profile_add_string(profile, subject));
    fact.text = TRY(profile_add_string(profile, text));
    const struct profile_fact *known = fact_find(profile, name, subject);
    if (!known || known->text != fact.text || known->number != number)
        TRY(vec_push(&profile->facts, fact));
    return 0;
}

int fact_set_number(struct profile *profile, const char *name, const char *subject, uint64_t number)
{
    return fact_set(profile, name, subject, NULL, number);
}

int fact_set_text(struct profile *profile, const char *name, const char *subject, const char *text)
{
    return fact_set(profile, name, subject, text, 0);
}

bool fact_number(const struct profile *profile, const char *name, const char *subject,
                 uint64_t *number)
{
    const struct profile_fact *fact = fact_find(profile, name, subject);
    if (!fact || fact->text)
        return false;
    *number = fact->number;
    return true;
}

const char *fact_text(const struct profile *profile, const char *name, const char *subject)
{
    const struct profile_fact *fact = fact_find(profile, name, subject);
    return fact && fact->text ? profile_text(profile, fact->text) : NULL;
}

bool profile_counts_samples(const struct profile *profile)
{
    return !fact_find(profile, FACT_UNCOUNTED, NULL) &&
           (!profile->events.count || profile->events.items[0].unit != UNIT_UNKNOWN);
}

void fact_remove(struct profile *profile, const char *name, const char *subject)
{
    size_t kept = 0;
    vec_each(fact, &profile->facts)
        if (strcmp(profile_text(profile, fact->name), name) != 0 ||
            strcmp(profile_text(profile, fact->subject), subject ?: "") != 0)
            profile->facts.items[kept++] = *fact;
    profile->facts.count = kept;
}

int facts_drop_outdated(struct profile *profile)
{
    CLEANUP(map_deinit) struct map places = {0};
    size_t count = 0;
    vec_each(fact, &profile->facts) {
        int place = map_get(&places, fact->name, fact->subject);
        if (place < 0)
            place = TRY(map_put(&places, fact->name, fact->subject, count++));
        profile->facts.items[place] = *fact;
    }
    profile->facts.count = count;
    return 0;
}

bool wait_kinds_are_estimated(const struct profile *profile)
{
    const char *method = fact_text(profile, FACT_WAIT_METHOD, NULL);
    return method && strcmp(method, "traced") != 0;
}

bool wakers_are_inferred(const struct profile *profile)
{
    const char *method = fact_text(profile, FACT_WAKEUPS, NULL);
    return method && strcmp(method, "traced") != 0;
}

int profile_mark_partial(struct profile *profile, const char *message, const char *remedy)
{
    TRY(profile_add_notice(profile, NOTICE_INPUT, message, remedy));
    return profile_why_partial(profile) ? 0 : fact_set_text(profile, FACT_PARTIAL, NULL, message);
}

const char *profile_why_partial(const struct profile *profile)
{
    return fact_text(profile, FACT_PARTIAL, NULL);
}
