#include "cli/summary.h"

#include <string.h>

#include "base/text.h"
#include "cli/report/rows.h"
#include "cli/waits_text.h"
#include "model/facts.h"

enum {
    SUMMARY_ROWS = 8,
    SMALLEST_ROW = 250, /* one part in so many */
    LOG_WIDTH = 100,    /* for the table, when there is no terminal to ask */
};

/* A sentence that grows by parts. */
struct phrase {
    char text[512];
};

#define phrase_add(phrase, format, ...)                                                            \
    ({                                                                                             \
        size_t used = strlen((phrase)->text);                                                      \
        snprintf((phrase)->text + used, sizeof((phrase)->text) - used, "%s" format,                \
                 used ? ", " : "", __VA_ARGS__);                                                   \
    })

static int print_times(const struct screen *screen, const struct profile *profile)
{
    static const char *const times[][2] = {
        {FACT_ELAPSED, "elapsed"}, {FACT_USER, "user"}, {FACT_SYSTEM, "system"}};
    struct phrase phrase = {0};
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        uint64_t ns;
        if (fact_number(profile, times[i][0], NULL, &ns))
            phrase_add(&phrase, "%s %s", format_duration(ns).text, times[i][1]);
    }
    const char *target = fact_text(profile, FACT_TARGET, NULL);
    if (!target && !phrase.text[0])
        return 0;
    return screen_paragraph(screen, STYLE_BOLD, target ? target : "", 2, "%s%s",
                            target && phrase.text[0] ? ": " : "", phrase.text);
}

static bool is_shown(const struct view *view, const struct profile_event *event)
{
    return strcmp(profile_text(view->profile, event->name), view->event) == 0;
}

static int print_samples(const struct screen *screen, const struct view *view)
{
    struct short_text total = format_weight(view->unit, view->total);
    if (!view_counts_samples(view))
        return screen_paragraph(screen, STYLE_PLAIN, "", 2, "Total weight: %s", total.text);
    struct phrase details = {0};
    vec_each(event, &view->profile->events) {
        if (is_shown(view, event) && event->frequency)
            phrase_add(&details, "at %s Hz", format_count(event->frequency).text);
        else if (is_shown(view, event) && event->period > 1)
            phrase_add(&details, "one in %s", format_count(event->period).text);
    }
    if (view->unit != UNIT_SAMPLES && view->samples)
        phrase_add(&details, "%s in all", total.text);
    return screen_paragraph(
        screen, STYLE_PLAIN, "", 2, "%s sample%s%s%s%s%s%s", format_count(view->samples).text,
        view->samples == 1 ? "" : "s", view->event[0] ? " of " : "", view->event,
        view->kind == VIEW_CPU ? "" : " time", details.text[0] ? ", " : "", details.text);
}

static int print_other_events(const struct screen *screen, const struct view *view)
{
    const struct profile *profile = view->profile;
    if (view->kind != VIEW_CPU)
        return 0;
    AUTO_VEC VEC(uint64_t) samples = {0};
    TRY(vec_extend(&samples, profile->events.count));
    vec_each(sample, &profile->samples)
        samples.items[sample->event] += sample->count;
    struct phrase others = {0};
    for (size_t i = 0; i < samples.count; i++) {
        const struct profile_event *event = &profile->events.items[i];
        if (event->role == EVENT_SAMPLED && !is_shown(view, event))
            phrase_add(&others, "%s (%s samples)", profile_text(profile, event->name),
                       format_count(samples.items[i]).text);
    }
    if (!others.text[0])
        return 0;
    return screen_paragraph(screen, STYLE_PLAIN, "", 2, "Also recorded, for --show-event: %s",
                            others.text);
}

int summary_print_run(FILE *out, const struct view *view)
{
    struct screen screen = screen_for(out);
    TRY(print_times(&screen, view->profile));
    TRY(time_split_print(out, view->profile, false));
    TRY(print_samples(&screen, view));
    return print_other_events(&screen, view);
}

static struct phrase describe_health(const struct health *health, const struct profile *profile)
{
    struct phrase phrase = {0};
    if (health->knows_whole && health->samples)
        phrase_add(&phrase, "%s whole, %s truncated",
                   format_share(health->whole, health->samples).text,
                   format_count(health->truncated).text);
    else if (health->by_end[END_NOT_WALKED])
        phrase_add(&phrase, "%s", "no stacks recorded");
    uint64_t count;
    if (fact_number(profile, FACT_LOST, NULL, &count))
        phrase_add(&phrase, "%s lost", format_count(count).text);
    if (fact_number(profile, FACT_THROTTLED, NULL, &count))
        phrase_add(&phrase, "%s throttled", format_count(count).text);
    if (fact_number(profile, FACT_DEEP_REPLACED, NULL, &count))
        phrase_add(&phrase, "%s replaced by --deep", format_count(count).text);
    if (!phrase.text[0])
        phrase_add(&phrase, "%s", "this input does not say what was lost or truncated");
    else if (health->samples)
        phrase_add(&phrase, "%s unnamed frame%s", format_count(health->unnamed_frames).text,
                   health->unnamed_frames == 1 ? "" : "s");
    return phrase;
}

static int print_deep_delay(const struct screen *screen, const struct profile *profile)
{
    uint64_t replaced, mean, longest;
    if (!fact_number(profile, FACT_DEEP_REPLACED, NULL, &replaced) || !replaced ||
        !fact_number(profile, FACT_DEEP_MEAN_DELAY, NULL, &mean) ||
        !fact_number(profile, FACT_DEEP_LONGEST_DELAY, NULL, &longest))
        return 0;
    return screen_paragraph(screen, STYLE_DIM, "  - ", 4,
                            "the replacing stacks were taken %s late on average, and %s at most",
                            format_duration(mean).text, format_duration(longest).text);
}

static bool next_has_same_remedy(const struct health *health, const struct problem *problem)
{
    return problem != vec_last(&health->problems) && problem[1].remedy &&
           strcmp(problem[1].remedy, problem->remedy) == 0;
}

int summary_print_health(FILE *out, const struct profile *profile)
{
    struct screen screen = screen_for(out);
    CLEANUP(health_deinit) struct health health;
    TRY(health_init(&health, profile));
    fputc('\n', out);
    TRY(screen_paragraph(&screen, STYLE_BOLD, "Health: ", 2, "%s",
                         describe_health(&health, profile).text));
    TRY(print_deep_delay(&screen, profile));
    vec_each(problem, &health.problems) {
        TRY(screen_paragraph(&screen, problem->is_warning ? STYLE_WARNING : STYLE_DIM,
                             problem->is_warning ? "  ! " : "  - ", 4, "%s", problem->message));
        if (problem->remedy && !next_has_same_remedy(&health, problem))
            TRY(screen_paragraph(&screen, STYLE_GOOD, "    -> ", 7, "%s", problem->remedy));
    }
    return 0;
}

static int print_hottest(FILE *out, const struct view *view)
{
    CLEANUP(breakdown_deinit) struct breakdown breakdown;
    TRY(breakdown_init(&breakdown, view, BY_FUNCTION | BY_MODULE));
    AUTO_VEC struct row_list rows = {0};
    TRY(breakdown_rank(&breakdown, false, &rows));
    rows.count = MIN(rows.count, SUMMARY_ROWS);
    while (rows.count > 1 && (*vec_last(&rows))->self.weight <= view->total / SMALLEST_ROW)
        rows.count--;
    struct screen screen = screen_for(out);
    if (!screen.width)
        screen.width = LOG_WIDTH;
    return rows_print(&screen, &breakdown, &rows, false);
}

int summary_print(FILE *out, const struct profile *profile, const struct view_options *options,
                  const char *profile_path)
{
    CLEANUP(view_deinit) struct view view;
    TRY(view_init(&view, profile, options));
    TRY(verdict_print(out, profile, profile_path));
    TRY(summary_print_run(out, &view));
    TRY(print_hottest(out, &view));
    return summary_print_health(out, profile);
}

static void print_warning(FILE *out, const char *text)
{
    fputs("ptk: ", out);
    text_write(out, TEXT_PLAIN, text);
    fputc('\n', out);
}

int summary_print_warnings(FILE *out, const struct profile *profile)
{
    CLEANUP(health_deinit) struct health health;
    TRY(health_init(&health, profile));
    vec_each(problem, &health.problems) {
        if (problem->is_warning)
            print_warning(out, problem->message);
        if (problem->is_warning && problem->remedy)
            print_warning(out, problem->remedy);
    }
    return 0;
}
