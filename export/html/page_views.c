#include "export/html/page_views.h"

#include <string.h>

#include "export/html/path_series.h"
#include "export/viewer/brief_name.h"

enum {
    MOST_STALLS = 50,
    MB = 1000000,
    /* Rows are never summed over more than this part of the run. */
    FEWEST_SLICES = 16,
};

/* The parts of a view. The wall view then shares two of them with the CPU and the wait view. */
enum part {
    PART_SAMPLES,
    PART_WAITS,
    PART_UNSAMPLED,
    PART_COUNT,
};

/* The series of a view's parts; -1 for one that is empty. */
struct view_series {
    int of[PART_COUNT];
    enum unit unit;
};

static const struct view_series no_series = {{-1, -1, -1}, UNIT_UNKNOWN};

void page_views_deinit(struct page_views *views)
{
    page_tree_deinit(&views->tree);
    vec_deinit(&views->threads);
    stalls_deinit(&views->stalls);
    run_history_deinit(&views->history);
    map_deinit(&views->stall_pieces);
    map_deinit(&views->series_index);
}

/* In bytes. Together they hold a page of one event to about 20 MB. */
static size_t budget_of(enum view_kind kind, enum part part)
{
    if (view_kind_follows_wakeups(kind) || part == PART_UNSAMPLED)
        return MB / 2;
    return part == PART_SAMPLES ? 6 * MB : 8 * MB;
}

static void use_thread(struct page_views *views, uint32_t thread, enum thread_use use)
{
    uint8_t *uses = views->threads.items, *first = &uses[thread_identity(views->profile, thread)];
    uses[thread] = MAX(uses[thread], use);
    *first = MAX(*first, THREAD_NAMED);
}

/* Writes the series unless an equal one was written before, and returns its index. */
static int add_series(struct page_views *views, struct series *series, size_t budget)
{
    uint64_t hash = hash_bytes(series->rows.items, series->rows.count * sizeof(struct series_row));
    uint32_t count = series->rows.count;
    int index = map_get(&views->series_index, hash, count);
    if (index >= 0)
        return index;
    uint64_t end = 0;
    vec_each(row, &series->rows)
        end = MAX(end, row->time + MAX(row->duration, 1));
    views->end = MAX(views->end, end);
    TRY(series_sort(series, views->threads.count));
    TRY(series_fit(series, budget, end / FEWEST_SLICES));
    json_t *list = json_object_get(views->about, "series");
    index = (int)json_array_size(list);
    series_write(views->out, index, series);
    TRY(about_append(list, json_pack("{sb sI}", "hasDurations", series->has_durations, "grain",
                                     (json_int_t)series->grain)));
    return map_put(&views->series_index, hash, count, index);
}

static void set_times(const struct page_views *views, const struct profile_sample *sample,
                      enum part part, struct series_row *row)
{
    if (views->profile->untimed)
        return;
    struct time_range range = views->options->time;
    uint64_t start = MAX(sample->time, range.from);
    row->time = start / NS_PER_US;
    if (part == PART_SAMPLES)
        return;
    uint64_t end = sample_span_end(sample);
    end = range.to ? MIN(end, range.to) : end;
    row->duration = end > start ? (end - start) / NS_PER_US : 0;
    if (sample->span)
        row->pooled = MAX(sample->pooled * row->duration / sample->span, 1);
}

/* Gives the row its waker, and returns how the wait ended. A piece of a long wait stays one. */
static enum wait_ending set_waker(struct page_views *views, uint32_t id, struct series_row *row)
{
    static const enum wait_ending without_waker[WAKE_COUNT] = {
        [WAKE_NOT_YET] = ENDED_NOT_YET,
        [WAKE_TIMER] = ENDED_BY_TIMER,
        [WAKE_OUTSIDE] = ENDED_FROM_OUTSIDE,
        [WAKE_TIMER_OR_OUTSIDE] = ENDED_BY_EITHER,
    };
    const struct profile_sample *sample = &views->profile->samples.items[id];
    const struct wait_facts *facts = &views->history.schedule.causes.of.items[id];
    uint32_t thread = thread_identity(views->profile, sample->thread);
    row->is_pinned =
        sample->wake == WAKE_NOT_YET || map_get(&views->stall_pieces, sample->time, thread) >= 0;
    if (sample->wake == WAKE_NOT_YET || !facts->has_waker)
        return without_waker[sample->wake];
    row->waker = facts->waker + 1;
    use_thread(views, facts->waker, THREAD_NAMED);
    return facts->is_traced ? ENDED_TRACED : ENDED_INFERRED;
}

static enum part part_of(const struct profile *profile, const struct profile_sample *sample)
{
    if (profile->events.items[sample->event].role != EVENT_WAIT)
        return PART_SAMPLES;
    return sample_is_wait(sample) ? PART_WAITS : PART_UNSAMPLED;
}

static int add_part(struct page_views *views, const struct view *view, enum part part, int *index)
{
    CLEANUP(series_deinit) struct series series = {.has_durations = part != PART_SAMPLES};
    bool has_wakers =
        part == PART_WAITS && views->history.profile && !view_kind_follows_wakeups(view->kind);
    vec_each(entry, &view->entries) {
        const struct profile_sample *sample = view_sample(view, entry);
        if (part_of(views->profile, sample) != part)
            continue;
        struct series_row row = {
            .weight = entry->weight, .thread = sample->thread, .count = sample->count};
        set_times(views, sample, part, &row);
        enum wait_ending wake = has_wakers ? set_waker(views, entry->sample, &row) : ENDED_UNKNOWN;
        row.site = TRY(page_tree_site(&views->tree, view, entry, wake));
        use_thread(views, row.thread, THREAD_SHOWN);
        TRY(vec_push(&series.rows, row));
    }
    if (series.rows.count)
        *index = TRY(add_series(views, &series, budget_of(view->kind, part)));
    return 0;
}

static int add_parts(struct page_views *views, const struct view *view, struct view_series *series)
{
    *series = no_series;
    series->unit = view->unit;
    TRY(page_tree_add_view(&views->tree, view));
    for (enum part part = 0; part < PART_COUNT; part++)
        TRY(add_part(views, view, part, &series->of[part]));
    return 0;
}

static int open_view(const struct page_views *views, struct view_options options, struct view *view)
{
    options.with_entries = options.wait_causes = true;
    return view_init(view, views->profile, &options);
}

/* The view that was asked for must work; for another, the page says why it does not. */
static int add_view(struct page_views *views, enum view_kind kind, const char *event,
                    struct view_series *series)
{
    json_t *list = json_object_get(views->about, "views");
    struct view_options options = *views->options;
    options.kind = kind;
    options.event = event;
    *series = no_series;
    CLEANUP(view_deinit) struct view view = {0};
    int status = open_view(views, options, &view);
    if (status < 0 && (!json_array_size(list) || status == -ENOMEM))
        return status;
    if (status < 0)
        return about_set(json_object_get(views->about, "missingViews"), view_kind_names[kind],
                         text_json(error_message()));
    TRY(add_parts(views, &view, series));
    CLEANUP(cleanup_json) json_t *indexes = json_array();
    for (enum part part = 0; part < PART_COUNT; part++)
        if (series->of[part] >= 0)
            TRY(about_append(indexes, json_integer(series->of[part])));
    return about_append(list, json_pack("{ss so sO}", "kind", view_kind_names[kind], "measure",
                                        about_measure(&view), "series", indexes));
}

static bool has_event(const struct page_views *views, const char *name)
{
    CLEANUP(cleanup_json) json_t *wanted = text_json(name);
    const json_t *list = json_object_get(views->about, "views");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *measure = json_object_get(json_array_get(list, i), "measure");
        if (json_equal(json_object_get(measure, "event"), wanted))
            return true;
    }
    return false;
}

/* The first is the one that the options ask for. */
static int add_views(struct page_views *views, struct view_series by_kind[VIEW_KIND_COUNT])
{
    const struct view_options *options = views->options;
    TRY(add_view(views, options->kind, options->event, &by_kind[options->kind]));
    for (enum view_kind kind = 0; kind < VIEW_KIND_COUNT; kind++)
        if (kind != options->kind)
            TRY(add_view(views, kind, options->event, &by_kind[kind]));
    vec_each(event, &views->profile->events) {
        const char *name = profile_text(views->profile, event->name);
        if (event->role == EVENT_SAMPLED && !has_event(views, name))
            TRY(add_view(views, VIEW_CPU, name, &(struct view_series){0}));
    }
    return 0;
}

/* The timeline needs times, whatever --weight-by makes of the views' weights. */
static int weigh_by_time(struct page_views *views, struct view_series by_kind[VIEW_KIND_COUNT])
{
    struct view_options options = *views->options;
    options.weight_by = NULL;
    for (options.kind = 0; options.kind <= VIEW_WALL; options.kind++) {
        CLEANUP(view_deinit) struct view view = {0};
        int status = open_view(views, options, &view);
        if (status == -ENOMEM)
            return status;
        if (status >= 0)
            TRY(add_parts(views, &view, &by_kind[options.kind]));
    }
    return 0;
}

/* When the path was on each of the page's threads. */
static int add_path(struct page_views *views, int *index)
{
    CLEANUP(series_deinit) struct series series = {0};
    TRY(path_series_init(&series, &views->history.schedule, views->options->time));
    size_t kept = 0;
    vec_each(row, &series.rows)
        if (views->threads.items[row->thread])
            series.rows.items[kept++] = *row;
    series.rows.count = kept;
    if (kept)
        *index = TRY(add_series(views, &series, budget_of(VIEW_CRITICAL, PART_WAITS)));
    return 0;
}

/* A short path's focus is only the start of a long name, and the method comes at its end. */
static const char *whole_name(const struct hot_path *path, const char *focus)
{
    const char *name = focus;
    vec_each(function, &path->functions)
        if (strlen(focus) == SHORT_NAME_SIZE - 1 &&
            strncmp(function->name, focus, SHORT_NAME_SIZE - 1) == 0)
            name = function->name;
    return name;
}

static int add_stall(struct page_views *views, json_t *list, const struct stall *stall)
{
    CLEANUP(cleanup_json) json_t *holder = json_null();
    if (stall->facts.has_waker) {
        struct short_path path;
        hot_path_shorten(&stall->holder_path, &path);
        use_thread(views, stall->holder, THREAD_NAMED);
        const char *name = whole_name(&stall->holder_path, path.focus);
        holder = json_pack("{sI so s{so so}}", "thread", (json_int_t)stall->holder, "path",
                           text_json(path.text), "function", "name", text_json(name), "brief",
                           text_json(brief_name(name).text));
    }
    uint32_t thread = views->profile->samples.items[stall->sample].thread;
    uint64_t start = MAX(stall->start, views->options->time.from) / NS_PER_US;
    return about_append(list, json_pack("{sI sI sO}", "thread", (json_int_t)thread, "start",
                                        (json_int_t)start, "holder", holder));
}

static json_t *index_json(int index)
{
    return index < 0 ? json_null() : json_integer(index);
}

static int add_tracks(struct page_views *views, struct view_series by_kind[VIEW_KIND_COUNT])
{
    const struct view_options *options = views->options;
    if (options->weight_by && !views->profile->untimed)
        TRY(weigh_by_time(views, by_kind));
    int path = -1;
    if (views->history.profile && !options->focus && !options->weight_by)
        TRY(add_path(views, &path));
    CLEANUP(cleanup_json) json_t *longest = json_array();
    vec_each(stall, &views->stalls)
        TRY(add_stall(views, longest, stall));
    const struct view_series *running =
        &by_kind[by_kind[VIEW_WALL].of[PART_SAMPLES] >= 0 ? VIEW_WALL : VIEW_CPU];
    return about_set(
        views->about, "tracks",
        json_pack("{so ss so so so sO sb}", "samples", index_json(running->of[PART_SAMPLES]),
                  "sampleUnit", unit_name(running->unit), "waits",
                  index_json(by_kind[VIEW_WAIT].of[PART_WAITS]), "path", index_json(path),
                  "pathWaits", index_json(by_kind[VIEW_CRITICAL].of[PART_WAITS]), "longest",
                  longest, "isFocused", options->focus != NULL));
}

static int find_stalls(struct page_views *views)
{
    const struct profile *profile = views->profile;
    views->history.profile = profile;
    TRY(stalls_find(&views->history, views->options, MOST_STALLS, &views->stalls));
    vec_each(stall, &views->stalls) {
        const struct profile_sample *last = &profile->samples.items[stall->sample];
        TRY(map_put(&views->stall_pieces, last->time, thread_identity(profile, last->thread), 0));
    }
    return 0;
}

int page_views_add(struct page_views *views, json_t *about)
{
    views->about = about;
    TRY(about_set(about, "views", json_array()));
    TRY(about_set(about, "missingViews", json_object()));
    TRY(about_set(about, "series", json_array()));
    TRY(page_tree_init(&views->tree, views->profile));
    TRY(vec_extend(&views->threads, views->profile->threads.count));
    if (schedule_is_possible(views->profile))
        TRY(find_stalls(views));
    struct view_series by_kind[VIEW_KIND_COUNT];
    TRY(add_views(views, by_kind));
    return add_tracks(views, by_kind);
}
