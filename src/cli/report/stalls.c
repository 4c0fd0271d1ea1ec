#include "cli/report/stalls.h"

#include <string.h>

#include "cli/report/json.h"
#include "model/causes/longest_waits.h"

static const struct profile_thread *waiter_of(const struct profile *profile,
                                              const struct stall *stall)
{
    return &profile->threads.items[profile->samples.items[stall->sample].thread];
}

static const char *method_of(const struct stall *stall)
{
    return stall->is_traced ? "traced" : "inferred";
}

static int print_place(const struct screen *screen, const char *lead, const struct hot_path *path)
{
    struct short_path shortened;
    hot_path_shorten(path, &shortened);
    char place[96] = "";
    if (path->file)
        snprintf(place, sizeof(place), " (%.64s:%u)", basename(path->file), path->line);
    return screen_paragraph(screen, STYLE_PLAIN, lead, 6, "%s%s",
                            shortened.depth ? shortened.text : "code that no stack shows", place);
}

static int print_stall(const struct screen *screen, const struct profile *profile,
                       const struct stall *stall)
{
    static const char *const reasons[WAIT_CAUSE_COUNT] = {
        [WAIT_UNKNOWN] = "for something unknown",
        [WAIT_LOCK] = "for a lock",
        [WAIT_SLEEP] = "in a sleep",
        [WAIT_IO] = "on a pipe, socket or terminal",
        [WAIT_CHILD] = "for a child",
        [WAIT_DISK] = "for the disk",
        [WAIT_RUNQUEUE] = "for a CPU",
    };
    const struct profile_thread *waiter = waiter_of(profile, stall);
    char lead[48];
    snprintf(lead, sizeof(lead), "%s ", format_duration(stall->end - stall->start).text);
    TRY(screen_paragraph(screen, STYLE_BOLD, lead, 2, "%s, from %.3f s: %s %u",
                         reasons[stall->facts.cause], (double)stall->start / NS_PER_S,
                         profile_text(profile, waiter->name), waiter->tid));
    TRY(print_place(screen, "    in ", &stall->path));
    if (stall->facts.has_waker) {
        const struct profile_thread *holder = &profile->threads.items[stall->holder];
        TRY(screen_paragraph(screen, STYLE_PLAIN, "  ", 4, "held up by %s %u (%s)",
                             profile_text(profile, holder->name), holder->tid, method_of(stall)));
        TRY(print_place(screen, "    in ", &stall->holder_path));
    } else if (stall->facts.cause == WAIT_LOCK || stall->facts.cause == WAIT_CHILD) {
        TRY(screen_paragraph(screen, STYLE_PLAIN, "  ", 4, "who held it up is not known"));
    }
    return 0;
}

int stalls_print(const struct screen *screen, const struct profile *profile,
                 const struct view_options *options, size_t limit)
{
    CLEANUP(stalls_deinit) struct stalls stalls = {0};
    CLEANUP(run_history_deinit) struct run_history history = {.profile = profile};
    TRY(stalls_find(&history, options, limit, &stalls));
    TRY(screen_paragraph(screen, STYLE_PLAIN, "", 2,
                         "%s. Waits for work, for a child or on an idle timer are left out.",
                         stalls.count      ? "The longest waits"
                         : stalls.unjudged ? "No thread is known to have been held up"
                                           : "No thread was held up"));
    if (stalls.unjudged)
        TRY(screen_paragraph(screen, STYLE_PLAIN, "", 2,
                             "Also left out, though they may have been stalls: waits of an unknown "
                             "kind (%s, of up to %s).",
                             format_count(stalls.unjudged).text,
                             format_duration(stalls.longest_unjudged).text));
    vec_each(stall, &stalls) {
        fputc('\n', screen->out);
        TRY(print_stall(screen, profile, stall));
    }
    return 0;
}

/* Describes a thread and where it was. */
static void put_thread(json_t **object, const struct profile *profile,
                       const struct profile_thread *thread, const struct hot_path *path)
{
    json_put(object, "pid", json_count(thread->pid));
    json_put(object, "tid", json_count(thread->tid));
    json_put(object, "thread", text_json(profile_text(profile, thread->name)));
    json_t *functions = json_array();
    vec_each(function, &path->functions)
        json_push(&functions, text_json(function->name));
    json_put(object, "path", functions);
    json_put(object, "file", json_text_or_null(path->file));
    json_put(object, "line", json_count_if(path->file, path->line));
}

static json_t *waker_json(const struct profile *profile, const struct stall *stall)
{
    if (!stall->facts.has_waker)
        return json_null();
    json_t *waker = json_object();
    put_thread(&waker, profile, &profile->threads.items[stall->holder], &stall->holder_path);
    json_put(&waker, "method", json_string(method_of(stall)));
    json_put(&waker, "via_tid",
             json_count_if(thread_identity(profile, stall->facts.waker) !=
                               thread_identity(profile, stall->holder),
                           profile->threads.items[stall->facts.waker].tid));
    return waker;
}

int stalls_add_json(json_t *report, struct run_history *history, const struct view_options *options,
                    size_t limit)
{
    const struct profile *profile = history->profile;
    CLEANUP(stalls_deinit) struct stalls stalls = {0};
    if (schedule_is_possible(profile))
        TRY(stalls_find(history, options, limit, &stalls));
    json_t *list = schedule_is_possible(profile) ? json_array() : json_null();
    vec_each(stall, &stalls) {
        json_t *item = json_object();
        json_put(&item, "start_s", json_seconds_if(true, stall->start));
        json_put(&item, "duration_s", json_seconds_if(true, stall->end - stall->start));
        json_put(&item, "cause", json_string(wait_cause_name(stall->facts.cause)));
        put_thread(&item, profile, waiter_of(profile, stall), &stall->path);
        json_put(&item, "waker", waker_json(profile, stall));
        json_push(&list, item);
    }
    if (json_object_set_new(report, "longest_waits", list) < 0 ||
        json_object_set_new(report, "unjudged_waits",
                            json_count_if(schedule_is_possible(profile), stalls.unjudged)) < 0 ||
        json_object_set_new(report, "wakeup_method",
                            json_text_or_null(fact_text(profile, FACT_WAKEUPS, NULL))) < 0)
        return error_no_memory();
    return 0;
}
