#include "export/html/overview.h"

#include <string.h>

#include "base/clock.h"
#include "export/html/charts.h"
#include "export/viewer/about.h"
#include "export/viewer/tone.h"
#include "model/analysis/health.h"
#include "model/analysis/verdict.h"
#include "model/facts.h"
#include "model/triggers.h"

static int add_facts(json_t *about, const struct profile *profile)
{
    static const struct {
        const char *name, *caption;
    } times[] = {{FACT_ELAPSED, "elapsed"}, {FACT_USER, "user"}, {FACT_SYSTEM, "system"}};
    uint64_t number;
    if (profile_why_partial(profile))
        TRY(about_add_fact(about, "partial"));
    /* Where there are lives, the bar beside the verdict has the CPU times. */
    for (size_t i = 0; i < (profile->lives.count ? 1 : COUNT_OF(times)); i++)
        if (fact_number(profile, times[i].name, NULL, &number))
            TRY(about_add_fact(about, "%s %s", format_duration(number).text, times[i].caption));
    if (fact_number(profile, FACT_STARTED, NULL, &number)) {
        struct tm date;
        char text[64];
        if (gmtime_r(&(time_t){(time_t)(number / NS_PER_S)}, &date) &&
            strftime(text, sizeof(text), "%F %R UTC", &date))
            TRY(about_add_fact(about, "recorded %s", text));
    }
    return 0;
}

/* What a reader could not use. The profile's health has the notice that made it partial. */
static int add_input_problems(json_t *about, const struct profile *profile)
{
    const char *partial = profile_why_partial(profile);
    vec_each(notice, &profile->notices) {
        const char *message = profile_text(profile, notice->message);
        if (notice->kind == NOTICE_INPUT && !(partial && strcmp(partial, message) == 0))
            TRY(about_add_problem(about, "", message, profile_text(profile, notice->remedy)));
    }
    return 0;
}

static int add_health(json_t *about, const struct profile *profile)
{
    CLEANUP(health_deinit) struct health health = {0};
    TRY(health_init(&health, profile));
    json_t *phrases = json_array();
    TRY(about_set(about, "health", phrases));
    if (!health.samples)
        TRY(about_append(phrases, json_string("No samples of running code")));
    else if (health.knows_whole)
        TRY(about_append(phrases, json_sprintf("%s of %s stacks are whole",
                                               format_share(health.whole, health.samples).text,
                                               format_count(health.samples).text)));
    else
        TRY(about_append(phrases, json_string("Not known whether the stacks are whole")));
    uint64_t lost;
    if (fact_number(profile, FACT_LOST, NULL, &lost))
        TRY(about_append(phrases, json_sprintf("%s lost", format_count(lost).text)));
    TRY(add_input_problems(about, profile));
    return about_add_problems(about, profile, "");
}

static int add_time(json_t *times, enum tone tone, const char *caption, uint64_t ns)
{
    if (!ns)
        return 0;
    return about_append(times, json_pack("{ss ss sf}", "tone", tone_class(tone), "caption", caption,
                                         "ns", (double)ns));
}

static int add_times(json_t *about, const struct profile *profile)
{
    uint64_t in_state[STATE_COUNT] = {0}, kernel = 0;
    vec_each(life, &profile->lives) {
        for (size_t state = 0; state < STATE_COUNT; state++)
            in_state[state] += life->in_state[state];
        kernel += MIN(life->kernel, life->in_state[STATE_RUNNING]);
    }
    TRY(about_set(about, "waitsEstimated", json_boolean(wait_kinds_are_estimated(profile))));
    const char *wakeups = fact_text(profile, FACT_WAKEUPS, NULL);
    TRY(about_set(about, "wakeups", wakeups ? text_json(wakeups) : json_null()));
    json_t *times = json_array();
    TRY(about_set(about, "times", times));
    TRY(add_time(times, TONE_USER, "user", in_state[STATE_RUNNING] - kernel));
    TRY(add_time(times, TONE_KERNEL, "kernel", kernel));
    for (enum thread_state state = STATE_WAIT_DISK; state < STATE_COUNT; state++) {
        enum tone tone = tone_of_wait(state);
        TRY(add_time(times, tone, tone_caption(tone), in_state[state]));
    }
    return 0;
}

static int add_verdict(json_t *about, const struct profile *profile)
{
    struct verdict verdict;
    TRY(verdict_init(&verdict, profile));
    if (!verdict.known)
        return about_set(about, "verdict", json_null());
    int event = profile_time_event(profile);
    json_t *described =
        json_pack("{so so so ss so so}", "headline", text_json(verdict.headline), "path",
                  text_json(verdict.path.text), "waiterPath", text_json(verdict.waiter_path.text),
                  "view", verdict.view_name, "focus", text_json(verdict.path.focus), "event",
                  text_json(event < 0 ? "" : profile_event_name(profile, event)));
    TRY(about_set(about, "verdict", described));
    if (!verdict.path.depth)
        return 0;
    return about_set(
        described, "lead",
        json_sprintf("%.0f%% of %s is in", 100 * verdict.path_share, verdict.path_subject));
}

static int add_stalls(json_t *about, const struct profile *profile)
{
    enum {
        MOST_STALLS = 5
    };
    AUTO_VEC struct marked_stalls stalls = {0};
    TRY(marked_stalls_find(profile, &stalls));
    json_t *list = json_array();
    TRY(about_set(about, "markedStalls", list));
    TRY(about_set(about, "markedStallCount", json_integer((json_int_t)stalls.count)));
    stalls.count = MIN(stalls.count, MOST_STALLS);
    vec_each(stall, &stalls) {
        char text[512];
        marked_stall_describe(profile, stall, text, sizeof(text));
        TRY(about_append(list, json_pack("{so s{sI sI}}", "text", text_json(text), "span", "from",
                                         (json_int_t)(stall->start / NS_PER_US), "to",
                                         (json_int_t)(stall->end / NS_PER_US) + 1)));
    }
    return 0;
}

static int add_machine(json_t *about, const struct profile *profile)
{
    const char *text = fact_text(profile, FACT_MACHINE, NULL);
    CLEANUP(cleanup_json) json_t *machine = text ? json_loads(text, 0, NULL) : NULL;
    return about_set(about, "machine", json_is_object(machine) ? TAKE(machine) : json_null());
}

int overview_add(json_t *about, const struct profile *profile)
{
    TRY(add_facts(about, profile));
    TRY(add_health(about, profile));
    TRY(add_times(about, profile));
    TRY(add_verdict(about, profile));
    TRY(add_stalls(about, profile));
    TRY(charts_add(about, profile));
    return add_machine(about, profile);
}
