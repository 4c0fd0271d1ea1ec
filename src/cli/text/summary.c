#include "cli/text/summary.h"

#include <string.h>
#include <sys/ioctl.h>

#include "base/text.h"
#include "cli/messages.h"
#include "cli/report/rows.h"
#include "cli/text/slice_text.h"
#include "cli/text/verdict_text.h"
#include "cli/text/waits_text.h"
#include "model/facts.h"
#include "session/target/own_threads.h"

enum {
    MOST_ROWS = 8,
    FEWEST_ROWS = 3,
    SCREEN_LINES = 24,  /* or the terminal's, if it has more */
    LINES_AFTER = 3,    /* the files that were written, and the prompt */
    SMALLEST_ROW = 250, /* rows below 1/250 of the total are left out */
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
    const char *name = profile_text(view->profile, event->name);
    size_t length = strlen(name);
    return strncmp(name, view->event, length) == 0 &&
           view->event[length] == (view->field_name ? '.' : '\0');
}

/* A sample whose runtime's frames were read also stands for those whose frames were not. */
static bool are_thinned(const struct view *view, const struct profile_event *event)
{
    return view->kind == VIEW_CPU && view->unit == UNIT_MICROSECONDS && view->samples &&
           (double)view->total * (double)event->frequency > 1.5e6 * (double)view->samples;
}

static int print_samples(const struct screen *screen, const struct view *view)
{
    struct short_text total = format_weight(view->unit, view->total);
    if (!view_counts_samples(view))
        return screen_paragraph(screen, STYLE_PLAIN, "", 2, "Total %s: %s",
                                view->unit == UNIT_UNKNOWN ? "weight" : view->event, total.text);
    struct phrase details = {0};
    bool is_estimate = false;
    /* perf script text may name no event, and is then said to hold "samples". */
    const char *what = strcmp(view->event, "samples") == 0 ? "" : view->event;
    vec_each(event, &view->profile->events) {
        is_estimate |= is_shown(view, event) && event->frequency && view->unit == UNIT_COUNT;
        if (is_shown(view, event) && event->frequency)
            phrase_add(&details, "at %s Hz", format_count(event->frequency).text);
        else if (is_shown(view, event) && event->period > 1)
            phrase_add(&details, "one in %s", format_count(event->period).text);
        if (is_shown(view, event) && are_thinned(view, event))
            phrase_add(&details, "each standing for %s on average",
                       format_weight(view->unit, view->total / view->samples).text);
    }
    if (view->unit != UNIT_SAMPLES && view->samples)
        phrase_add(&details, "%s%s in all", is_estimate ? "roughly " : "", total.text);
    if (view->kind != VIEW_CPU && wait_kinds_are_estimated(view->profile))
        phrase_add(&details, "%s", "its split among waits estimated");
    if (view_kind_follows_wakeups(view->kind) && wakers_are_inferred(view->profile))
        phrase_add(&details, "%s", "wakers inferred");
    return screen_paragraph(screen, STYLE_PLAIN, "", 2, "%s sample%s%s%s%s%s%s",
                            format_count(view->samples).text, view->samples == 1 ? "" : "s",
                            what[0] ? " of " : "", what, view->kind == VIEW_CPU ? "" : " time",
                            details.text[0] ? ", " : "", details.text);
}

static int print_other_events(const struct screen *screen, const struct view *view)
{
    const struct profile *profile = view->profile;
    if (view->kind != VIEW_CPU)
        return 0;
    AUTO_FREE uint64_t *samples = calloc(profile->events.count + 1, sizeof(*samples));
    if (!samples)
        return error_no_memory();
    vec_each(sample, &profile->samples)
        samples[sample->event] += sample->count;
    struct phrase others = {0};
    for (size_t i = 0; i < profile->events.count; i++) {
        const struct profile_event *event = &profile->events.items[i];
        if (event->role != EVENT_SAMPLED || is_shown(view, event))
            continue;
        const char *name = profile_text(profile, event->name);
        if (view_counts_samples(view))
            phrase_add(&others, "%s (%s sample%s)", name, format_count(samples[i]).text,
                       samples[i] == 1 ? "" : "s");
        else
            phrase_add(&others, "%s", name);
    }
    if (!others.text[0])
        return 0;
    return screen_paragraph(screen, STYLE_PLAIN, "", 2, "Also recorded, for --show-event: %s",
                            others.text);
}

int summary_print_run(const struct screen *screen, const struct view *view)
{
    TRY(print_times(screen, view->profile));
    TRY(slice_print(screen, view->profile));
    TRY(time_split_print(screen, view->profile, false));
    TRY(print_samples(screen, view));
    return print_other_events(screen, view);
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
    if (fact_text(profile, FACT_SKIPPED, NULL))
        phrase_add(&phrase, "skipped %s", fact_text(profile, FACT_SKIPPED, NULL));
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
                            "--deep read its stacks %s after the sample on average, and %s at most",
                            format_duration(mean).text, format_duration(longest).text);
}

static bool next_has_same_remedy(const struct health *health, const struct problem *problem,
                                 bool is_brief)
{
    return problem != vec_last(&health->problems) && problem[1].remedy &&
           (problem[1].is_warning || !is_brief) && strcmp(problem[1].remedy, problem->remedy) == 0;
}

/* With `is_brief`, only warnings are printed, and the other problems are counted. */
static int print_health(const struct screen *screen, const struct profile *profile,
                        const struct health *health, bool is_brief)
{
    fputc('\n', screen->out);
    TRY(screen_paragraph(screen, STYLE_BOLD, "Health: ", 2, "%s",
                         describe_health(health, profile).text));
    TRY(print_deep_delay(screen, profile));
    size_t left_out = 0;
    vec_each(problem, &health->problems) {
        if (is_brief && !problem->is_warning) {
            left_out++;
            continue;
        }
        TRY(screen_paragraph(screen, problem->is_warning ? STYLE_WARNING : STYLE_DIM,
                             problem->is_warning ? "  ! " : "  - ", 4, "%s", problem->message));
        if (problem->remedy && !next_has_same_remedy(health, problem, is_brief))
            TRY(screen_paragraph(screen, STYLE_GOOD, "    -> ", 7, "%s", problem->remedy));
    }
    if (!left_out)
        return 0;
    return screen_paragraph(screen, STYLE_DIM, "  - ", 4, "'ptk report' shows %zu more note%s",
                            left_out, left_out == 1 ? "" : "s");
}

int summary_print_health(const struct screen *screen, const struct profile *profile)
{
    CLEANUP(health_deinit) struct health health;
    TRY(health_init(&health, profile));
    return print_health(screen, profile, &health, false);
}

struct summary {
    struct view view;
    struct breakdown breakdown;
    struct row_list rows;
    struct health health;
    struct verdict verdict;
    const char *profile_path;
    bool is_brief;
};

static void summary_deinit(struct summary *summary)
{
    health_deinit(&summary->health);
    vec_deinit(&summary->rows);
    breakdown_deinit(&summary->breakdown);
    view_deinit(&summary->view);
}

static int summary_init(struct summary *summary, const struct profile *profile,
                        struct view_options options)
{
    unsigned keys = breakdown_table_keys(options.kind, BY_FUNCTION | BY_MODULE);
    options.with_entries = breakdown_needs_entries(keys);
    options.for_sums = !options.with_entries;
    TRY(view_init(&summary->view, profile, &options));
    TRY(breakdown_init(&summary->breakdown, &summary->view, keys));
    struct row_list *rows = &summary->rows;
    TRY(breakdown_rank(&summary->breakdown, false, rows));
    rows->count = MIN(rows->count, MOST_ROWS);
    while (rows->count > 1 && (*vec_last(rows))->self.weight <= summary->view.total / SMALLEST_ROW)
        rows->count--;
    TRY(health_init(&summary->health, profile));
    return verdict_init(&summary->verdict, profile);
}

static int print_below_verdict(const struct screen *screen, const struct summary *summary)
{
    TRY(summary_print_run(screen, &summary->view));
    struct screen for_table = *screen;
    if (!for_table.width)
        for_table.width = LOG_WIDTH;
    TRY(rows_print(&for_table, &summary->breakdown, &summary->rows, false));
    return print_health(screen, summary->view.profile, &summary->health, summary->is_brief);
}

/* Text that is laid out in memory, so that its lines can be counted. */
struct preview {
    struct screen screen;
    char *text;
    size_t size;
};

static void preview_deinit(struct preview *preview)
{
    cleanup_fclose(&preview->screen.out);
    free(preview->text);
}

static int preview_init(struct preview *preview, const struct screen *like)
{
    *preview = (struct preview){.screen = *like};
    preview->screen.out = open_memstream(&preview->text, &preview->size);
    return preview->screen.out ? 0 : error_no_memory();
}

static int preview_count_lines(struct preview *preview)
{
    if (fflush(preview->screen.out) != 0)
        return error_no_memory();
    int lines = 0;
    for (size_t i = 0; i < preview->size; i++)
        lines += preview->text[i] == '\n';
    return lines;
}

static int count_lines(const struct screen *screen, const struct summary *summary)
{
    CLEANUP(preview_deinit) struct preview preview;
    TRY(preview_init(&preview, screen));
    TRY(print_below_verdict(&preview.screen, summary));
    return preview_count_lines(&preview);
}

static int screen_lines(FILE *out)
{
    struct winsize size;
    return ioctl(fileno(out), TIOCGWINSZ, &size) == 0 ? MAX(size.ws_row, SCREEN_LINES)
                                                      : SCREEN_LINES;
}

/* Drops table rows until the summary fits in `room` lines. If fewer than FEWEST_ROWS would remain,
 * the notes that are not warnings are dropped first, provided that 'ptk report' can show them
 * later. */
static int fit_lines(const struct screen *screen, struct summary *summary, int room)
{
    int rows = (int)summary->rows.count, fewest = MIN(rows, FEWEST_ROWS);
    int excess = TRY(count_lines(screen, summary)) - room;
    if (rows - excess < fewest && screen->width && summary->profile_path) {
        summary->is_brief = true;
        excess = TRY(count_lines(screen, summary)) - room;
    }
    summary->rows.count = MAX(fewest, rows - MAX(excess, 0));
    return 0;
}

static int print_summary(FILE *out, struct summary *summary, const char *profile_path)
{
    summary->profile_path = profile_path;
    struct screen screen = screen_for(out);
    CLEANUP(preview_deinit) struct preview verdict;
    TRY(preview_init(&verdict, &screen));
    TRY(verdict_print_given(&verdict.screen, &summary->verdict, summary->view.profile,
                            profile_path));
    int used = TRY(preview_count_lines(&verdict));
    TRY(fit_lines(&screen, summary, screen_lines(out) - LINES_AFTER - used));
    fwrite(verdict.text, 1, verdict.size, out);
    return print_below_verdict(&screen, summary);
}

int summary_print(FILE *out, const struct profile *profile, const struct view_options *options,
                  const char *profile_path)
{
    CLEANUP(summary_deinit) struct summary summary = {0};
    TRY(summary_init(&summary, profile, *options));
    return print_summary(out, &summary, profile_path);
}

struct summary_draft {
    const struct profile *profile;
    const struct view_options *options;
    pthread_t thread;
    bool is_running, is_ready;
    struct summary summary;
};

static void *work_out_draft(void *context)
{
    struct summary_draft *draft = context;
    pthread_setname_np(pthread_self(), OWN_THREAD_NAME("summary"));
    draft->is_ready = summary_init(&draft->summary, draft->profile, *draft->options) >= 0;
    return NULL;
}

struct summary_draft *summary_draft_create(const struct profile *profile,
                                           const struct view_options *options)
{
    /* Rows of stacks. Fewer take no time, and more would double a peak of memory that matters. */
    enum {
        FEWEST_STACKS = 5000,
        MOST_STACKS = 200000,
    };
    if (profile->stacks.count < FEWEST_STACKS || profile->stacks.count > MOST_STACKS ||
        profile->samples.count > MOST_STACKS)
        return NULL;
    AUTO_FREE struct summary_draft *draft = malloc(sizeof(*draft));
    if (!draft)
        return NULL;
    *draft = (struct summary_draft){profile, options, .is_running = true};
    return own_thread_start(work_out_draft, draft, &draft->thread) < 0 ? NULL : TAKE(draft);
}

static void await_draft(struct summary_draft *draft)
{
    if (EXCHANGE(draft->is_running, false))
        pthread_join(draft->thread, NULL);
}

/* A failure's message stayed with the other thread, so the work is repeated to get it. */
int summary_draft_print(struct summary_draft *draft, FILE *out, const char *profile_path)
{
    await_draft(draft);
    return draft->is_ready ? print_summary(out, &draft->summary, profile_path)
                           : summary_print(out, draft->profile, draft->options, profile_path);
}

void summary_draft_destroy(struct summary_draft *draft)
{
    if (!draft)
        return;
    await_draft(draft);
    summary_deinit(&draft->summary);
    free(draft);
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
