#include "cli/report/overview.h"

#include "base/clock.h"
#include "cli/report/json.h"
#include "cli/text/slice_text.h"
#include "model/analysis/health.h"
#include "model/facts.h"
#include "model/weight_scale.h"

static json_t *seconds_fact(const struct profile *profile, const char *name)
{
    uint64_t ns;
    return fact_number(profile, name, NULL, &ns) ? json_real((double)ns / NS_PER_S) : json_null();
}

static json_t *text_fact(const struct profile *profile, const char *name, const char *subject)
{
    return json_text_or_null(fact_text(profile, name, subject));
}

static json_t *causes_json(const struct health *health)
{
    if (!health->knows_whole)
        return json_null();
    json_t *causes = json_object();
    for (enum stack_end end = END_COPY_FULL; end < END_COUNT; end++)
        if (health->by_end[end])
            json_put(&causes, stack_end_name(end), json_count(health->by_end[end]));
    return causes;
}

static json_t *unnamed_json(const struct health *health, const struct profile *profile)
{
    json_t *list = json_array();
    vec_each(unnamed, &health->unnamed) {
        const char *path = profile_module_path(profile, unnamed->module);
        json_t *item = json_object();
        json_put(&item, "module", json_text_or_null(profile_module_name(profile, unnamed->module)));
        json_put(&item, "path", json_text_or_null(path));
        json_put(&item, "frames", json_count(unnamed->frames));
        json_put(&item, "self_samples", json_count(unnamed->self));
        json_put(&item, "total_samples", json_count(unnamed->total));
        json_put(&item, "cause", text_fact(profile, FACT_MODULE_PROBLEM, path));
        json_put(&item, "remedy", text_fact(profile, FACT_MODULE_REMEDY, path));
        json_push(&list, item);
    }
    return list;
}

static json_t *problems_json(const struct health *health)
{
    json_t *list = json_array();
    vec_each(problem, &health->problems)
        json_push(&list, json_pack("{ss so so}", "kind", problem->kind, "message",
                                   text_json(problem->message), "remedy",
                                   json_text_or_null(problem->remedy)));
    return list;
}

static json_t *deep_json(const struct profile *profile)
{
    uint64_t replaced;
    if (!fact_number(profile, FACT_DEEP_REPLACED, NULL, &replaced))
        return json_null();
    return json_pack("{so so so}", "replaced", json_count(replaced), "mean_delay_s",
                     seconds_fact(profile, FACT_DEEP_MEAN_DELAY), "longest_delay_s",
                     seconds_fact(profile, FACT_DEEP_LONGEST_DELAY));
}

static json_t *health_json(const struct view *view)
{
    const struct profile *profile = view->profile;
    CLEANUP(health_deinit) struct health health;
    if (health_init(&health, profile) < 0)
        return NULL;
    bool counted = view_counts_samples(view), knows_whole = health.knows_whole && counted;
    json_t *object = json_object();
    json_put(&object, "partial", json_text_or_null(profile_why_partial(profile)));
    json_put(&object, "whole", json_count_if(knows_whole, health.whole));
    json_put(&object, "truncated", json_count_if(knows_whole, health.truncated));
    json_put(&object, "lost", json_number_fact(profile, FACT_LOST, NULL));
    json_put(&object, "unnamed_frames", json_count_if(counted, health.unnamed_frames));
    json_put(&object, "throttled", json_number_fact(profile, FACT_THROTTLED, NULL));
    json_put(&object, "throttled_s", seconds_fact(profile, FACT_THROTTLED_TIME));
    json_put(&object, "lost_with_room", json_number_fact(profile, FACT_LOST_WITH_ROOM, NULL));
    json_put(&object, "lost_records", json_number_fact(profile, FACT_LOST_RECORDS, NULL));
    json_put(&object, "lost_switches", json_number_fact(profile, FACT_LOST_SWITCHES, NULL));
    json_put(&object, "kernel_unseen", text_fact(profile, FACT_KERNEL_UNSEEN, NULL));
    json_put(&object, "truncated_by", causes_json(&health));
    json_put(&object, "deep", deep_json(profile));
    json_put(&object, "unnamed_modules", unnamed_json(&health, profile));
    json_put(&object, "problems", problems_json(&health));
    return object;
}

static json_t *state_seconds(const struct profile *profile, enum thread_state state)
{
    double ns = 0;
    vec_each(life, &profile->lives)
        ns += (double)life->in_state[state];
    return json_real_if(profile->lives.count, ns / NS_PER_S);
}

static json_t *time_json(const struct profile *profile)
{
    json_t *object = json_object();
    json_put(&object, "elapsed_s", seconds_fact(profile, FACT_ELAPSED));
    json_put(&object, "user_s", seconds_fact(profile, FACT_USER));
    json_put(&object, "system_s", seconds_fact(profile, FACT_SYSTEM));
    json_put(&object, "wait_disk_s", state_seconds(profile, STATE_WAIT_DISK));
    json_put(&object, "wait_other_s", state_seconds(profile, STATE_WAIT_OTHER));
    json_put(&object, "wait_unknown_s", state_seconds(profile, STATE_WAIT_UNKNOWN));
    json_put(&object, "runqueue_s", state_seconds(profile, STATE_RUNQUEUE));
    json_put(&object, "wait_method", text_fact(profile, FACT_WAIT_METHOD, NULL));
    return object;
}

static json_t *events_json(const struct profile *profile)
{
    json_t *list = json_array();
    vec_each(event, &profile->events)
        if (event->role == EVENT_SAMPLED)
            json_push(&list, json_pack("{so ss so so}", "name",
                                       json_text_or_null(profile_text(profile, event->name)),
                                       "unit", unit_name(event->unit), "frequency_hz",
                                       json_count_if(event->frequency, event->frequency), "period",
                                       json_count_if(event->period, event->period)));
    return list;
}

static json_t *machine_json(const struct profile *profile)
{
    const char *text = fact_text(profile, FACT_MACHINE, NULL);
    json_t *machine = text ? json_loads(text, 0, NULL) : NULL;
    return machine ? machine : json_null();
}

json_t *overview_json(const struct view *view)
{
    const struct profile *profile = view->profile;
    json_t *report = json_pack("{si}", "version", 1);
    json_put(&report, "target", text_fact(profile, FACT_TARGET, NULL));
    json_put(&report, "exit_status", json_number_fact(profile, FACT_EXIT_STATUS, NULL));
    json_put(&report, "event", json_text_or_null(view->event));
    json_put(&report, "samples", json_count_if(view_counts_samples(view), view->samples));
    json_put(&report, "unit", json_string(unit_name(view->unit)));
    json_put(&report, "total", json_count(view->total));
    json_put(&report, "weight_scale", json_count(weight_scale_of(profile)));
    json_put(&report, "health", health_json(view));
    json_put(&report, "time", time_json(profile));
    json_put(&report, "slice", slice_json(profile));
    json_put(&report, "events", events_json(profile));
    json_put(&report, "machine", machine_json(profile));
    return report;
}
